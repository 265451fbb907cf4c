"""What the engine does behind its queries: compiling once, racing threads, deferred steps, and the exact fallback."""

import itertools
import math
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import grammars
import semiring
from semiring.engine import execution, finding, lanes


def run_python(code, **environment):
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_second_process_compiles_nothing():
    code = """
import numba.core.event, numpy as np, grammars
with numba.core.event.install_recorder("numba:compile") as passes:
    graph = grammars.tag_sequences(np.zeros((9, 3, 2)), np.zeros((2, 2)))
    graph.marginals(), graph.best()
print(len(passes.buffer))
"""
    run_python(code)
    assert run_python(code) == "0\n"


@pytest.mark.skipif("+avx512f" in lanes.CPU_FEATURES, reason="its kernels need AVX-512")
def test_a_processor_with_no_rounding_instruction_gets_the_same_results():
    code = """
import numpy as np, grammars
from semiring.engine import machine_code
machine_code._CPU_NAME, machine_code.CPU_FEATURES = "generic", ""
print(grammars.tag_sequences(np.ones((3, 2)), np.zeros((2, 2))).log_partition())
"""
    assert float(run_python(code)) == pytest.approx(3 + math.log(8), rel=1e-14)


def test_a_users_compiled_function_runs_from_the_cache(tmp_path):
    (tmp_path / "words.py").write_text("import semiring\n@semiring.compiled\ndef same(a, b): return hash(a) == hash(b)")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import words; print(words.same('a', 'a'))"
    assert run_python(code) == run_python(code) == "True\n"


def test_threads_that_meet_a_new_builder_together_get_right_answers():
    emit, transition = np.zeros((64, 30, 3)), np.zeros((3, 3))
    for _ in range(20):
        fresh = semiring.builder(emit="batch n tags", transition="tags tags")(grammars.tag_sequences.function)
        graph, gate = fresh(emit, transition), threading.Barrier(4)

        def query(_, graph=graph, gate=gate):
            gate.wait()
            return [graph.inside_outside().log_partition for _ in range(5)]

        with ThreadPoolExecutor(4) as pool:
            assert np.allclose(list(pool.map(query, range(4))), 30 * math.log(3), rtol=1e-13)


def test_a_processor_that_keeps_no_flags_gets_the_same_results(monkeypatch):
    arc = np.random.default_rng(0).normal(size=(9, 6, 6))
    usual = grammars.dependency_trees(arc).inside_outside()
    monkeypatch.setattr(execution, "float_flags", lambda: None)
    wide = grammars.dependency_trees(arc).inside_outside()
    assert np.allclose(wide.log_partition, usual.log_partition, rtol=1e-13)
    assert np.allclose(wide.marginals["arc"], usual.marginals["arc"], rtol=1e-12)


def test_long_chains_of_ordinary_scores_stay_in_plain_reals(monkeypatch):
    monkeypatch.setattr(execution, "_run_wide", None)  # the fallback would fail to call it
    random = np.random.default_rng(0)
    graph = grammars.tag_sequences(random.normal(size=(9, 5000, 5)) + 900, random.normal(size=(5, 5)))
    assert np.allclose(graph.marginals()["emit"].sum(axis=2), 1, rtol=1e-10)


def test_marginals_that_underflow_need_no_fallback(monkeypatch):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(40, 40)) - 4, np.full(40, -10.0), np.full(40, -10.0)  # a corner is e^-800 as likely
    graph = grammars.edit_scripts(*inputs)
    with monkeypatch.context() as patch:
        patch.setattr(execution, "float_flags", lambda: None)
        exact = graph.marginals()
    monkeypatch.setattr(execution, "_run_wide", None)
    assert exact["substitute"].min() < 1e-250
    for name, marginals in graph.marginals().items():
        np.testing.assert_allclose(marginals, exact[name], rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize(("score", "scale"), [(-600, 1e100), (700, 1e-30), (700, 1e-9)])
def test_an_underflow_in_the_goals_outside_value_is_not_let_pass(score, scale):
    graph = semiring.Hypergraph.from_edges([("S", (), score), ("S", (), score + np.log(3))], "S")
    assert graph.marginals(factors=scale)["weight"] / scale == pytest.approx([1 / 4, 3 / 4], rel=1e-11)
    gradient = graph.expectation_gradient({"weight": [scale, 0]})["weight"]
    assert gradient / scale == pytest.approx([3 / 16, -3 / 16], rel=1e-11)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_an_underflow_that_a_third_factor_would_undo_is_not_let_pass(order):
    scores = np.array([-300.0, 480.0, 480.0])[list(order)]  # the goal's outside value, times the first, underflows
    graph = semiring.Hypergraph.from_edges(
        [("S", ("A", "B"), scores[0]), ("A", (), scores[1]), ("B", (), scores[2])], "S"
    )
    assert np.allclose(graph.marginals()["weight"], 1, rtol=1e-12)

    @semiring.builder
    def product(g, x):
        g.rule(goal := g.items("goal"), x[0], x[1], x[2])
        return goal

    assert np.allclose(product(scores).marginals()["x"], 1, rtol=1e-12)


def test_an_input_is_a_key_even_where_there_is_nothing_to_look_up():
    graph = grammars.dmv(np.zeros((0, 1), int), np.zeros(2), np.zeros((2, 2, 2)), np.zeros((2, 2, 2, 2)))
    assert list(graph.marginals()) == ["root", "attach", "decide"]


def test_keys_cannot_be_reweighted():
    graph = grammars.ctc(np.zeros((3, 3)), [1, 2])  # what it forbids was worked out from this target
    with pytest.raises(semiring.SemiringError, match="target is a key"):
        graph.reweighted(target=[1, 1])


@semiring.builder(emit="batch n 2")
def change_point(g, emit, loops=2):
    """Every derivation has one state at each position, but two loops derive them."""
    n = emit.shape[0]
    state, either = g.items("state", n, 2), g.index(2)
    g.rule(state[0, 0], emit[0, 0])
    for t in g.steps(1, n):
        g.rule(state[t, 0], state[t - 1, 0], emit[t, 0])
        g.rule(state[t, 1], state[t - 1, either], emit[t, 1], where=loops == 1)
    for t in g.steps(1, n) if loops == 2 else ():
        g.rule(state[t, 1], state[t - 1, either], emit[t, 1])
    g.exactly_one(state, axis=0)
    return state[n - 1, 1]


@pytest.mark.parametrize("loops", [1, 2])
def test_a_slice_is_rescaled_only_before_anything_reads_it(loops):
    for n in (15, 20, 47):
        assert change_point(np.ones((n, 2)), loops=loops).log_partition() == pytest.approx(n + math.log(n - 1), 1e-13)


def test_steps_may_run_down():
    @semiring.builder(emit="batch n tags")
    def backward(g, emit):
        n, tags = emit.shape
        rest, tag = g.items("rest", n + 1), g.index(tags)
        g.rule(rest[n])
        for t in g.steps(n - 1, -1, -1):
            g.rule(rest[t], emit[t, tag], rest[t + 1])
        g.exactly_one(rest, axis=0)
        return rest[0]

    assert backward(np.full((2000, 3), 2.0)).log_partition() == pytest.approx(2000 * (2 + math.log(3)), 1e-13)


def test_an_empty_batch_asks_nothing_of_a_builder_that_needs_a_word():
    for emit, lengths in [(np.zeros((0, 5, 2)), None), (np.zeros((0, 5, 2)), []), (semiring.Packed.of([]), None)]:
        assert change_point(emit, lengths=lengths).log_partition().shape == (0,)


def test_a_misspelt_input_is_named():
    with pytest.raises(TypeError, match="emit"):
        change_point(emitt=np.zeros((3, 2)))


@pytest.mark.parametrize("members", [1, 11])
def test_searches_that_run_out_of_room_give_what_they_would_with_plenty(members, monkeypatch):
    arc = np.random.default_rng(0).normal(size=(members, 13, 13))

    def search(room):
        monkeypatch.setattr(finding, "_FIRST_ROOM", room)
        graph = semiring.builder(arc="batch n+1 n+1")(grammars.dependency_trees.function)(arc)
        lists = [*graph.kbest(60), *graph.sample(60, seed=0)]
        return graph.best().cells, graph.beam(40).cells, [[(d.score, d.cells) for d in own] for own in lists]

    assert search(2) == search(2**16)


@pytest.mark.parametrize("lengths", [None, [5, 2, 0, 5, 5, 5, 5, 5, 5]])
def test_float32_gives_what_its_values_would_as_float64(lengths):
    span = np.random.default_rng(0).normal(size=(9, 5, 6, 3)).astype(np.float32)
    single, double = (grammars.span_trees(array, lengths) for array in (span, span.astype(float)))
    assert single.marginals()["span"].dtype == single.inputs["span"].dtype == np.float64
    assert np.array_equal(single.marginals()["span"], double.marginals()["span"])
    assert np.array_equal(single.entropy(), double.entropy())
    assert [own[0].score for own in single.sample(1, seed=0)] == [own[0].score for own in double.sample(1, seed=0)]


def test_counts_past_the_range_of_floats_are_exact():
    lengths, emit = [0, 40, 700, 699, 3], np.zeros((5, 700, 3))
    emit[3, :100, 1:], emit[4, 1] = -np.inf, -np.inf
    assert grammars.tag_sequences(emit, np.zeros((3, 3)), lengths).count() == [1, 3**40, 3**700, 3**599, 0]
    assert grammars.dependency_trees(np.zeros((81, 81)), single_root=False).count() == math.comb(240, 80) // 161
    doubling = [(level, (level - 1, level - 1, "two"), 0.0) for level in range(1, 13)]
    edges = [(0, (), 0.0), ("two", (), 1.0), ("two", (), 2.0), *doubling]
    assert semiring.Hypergraph.from_edges(edges, 12).count() == 2 ** (2**12 - 1)


def test_samples_of_scores_that_leave_the_range_of_plain_reals_are_exact():
    emit = np.zeros((9, 2, 2))
    emit[4, 0] = 0, -900  # the transition gives it back
    transition = np.zeros((9, 2, 2))
    transition[4, 1] = 900 + np.log(3)
    drawn = grammars.tag_sequences(emit, transition).sample(4000, seed=0)
    shares = [np.mean([found.output[0] for found in own]) for own in drawn]
    assert np.allclose(shares, [0.5] * 4 + [0.75] + [0.5] * 4, atol=0.03)


def test_every_derivation_of_one_wide_item_comes_in_order():
    weight = np.random.default_rng(0).integers(0, 5000, 20_000).astype(float)
    graph = semiring.Hypergraph.from_arrays(np.zeros(len(weight), int), np.full(len(weight), -1), weight, 0)
    assert [found.cells["weight"][0] for found in graph.kbest(10**5)] == np.argsort(-weight, kind="stable").tolist()


def test_calls_with_one_member_are_told_apart_by_their_lengths():
    emit, transition = np.zeros((6, 2)), np.zeros((2, 2))
    for _ in range(2):
        counts = [grammars.tag_sequences(emit, transition, lengths).count() for lengths in (None, 3, [3], [4])]
        assert counts == [64, 8, [8], [16]]
        assert grammars.tag_sequences(semiring.Packed(emit, [6]), transition).count() == [64]
        for bad in (semiring.Packed(emit, [5]), None), (emit, [3.0]), (emit, [[3], [2, 1]]):
            with pytest.raises((semiring.SemiringError, ValueError)):
                grammars.tag_sequences(bad[0], transition, bad[1])


@pytest.mark.parametrize("item", [2**32, 2**32 - 1, -(2**32)])
def test_an_item_that_32_bits_cannot_hold_is_refused(item):
    with pytest.raises(semiring.SemiringError):
        semiring.Hypergraph.from_arrays([0, 1], [-1, item], [0.0, 0.0], 1)


@pytest.mark.parametrize("arity", [1, 2])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
@pytest.mark.parametrize("swapped", [0, 511, 512, 1022])
def test_one_pair_of_edges_out_of_order_is_noticed(arity, dtype, swapped):
    heads = np.arange(1024, dtype=dtype)
    heads[[swapped, swapped + 1]] = swapped + 1, swapped
    tails = np.stack([np.full_like(heads, -1), heads - 1], axis=1)[:, -arity:]
    assert semiring.Hypergraph.from_arrays(heads, tails, np.ones(1024), 1023).log_partition() == pytest.approx(1024)


def test_explicit_graphs_of_near_sizes_keep_their_own_edges():
    sizes = [*range(1, 20), 2**15 - 2, 2**15 - 1, 2**15]
    graphs = [semiring.Hypergraph.from_arrays(np.arange(n), np.arange(n) - 1, np.ones(n), n - 1) for n in sizes]
    for n, graph in zip(sizes, graphs, strict=True):
        assert graph.best().score == graph.kbest(2)[0].score == graph.inside(semiring.Viterbi)[n - 1] == n
        np.testing.assert_allclose(graph.marginals()["weight"], np.ones(n))


@pytest.mark.parametrize("mask", [-1e16, -1e30, np.finfo(float).min, 1e30])
def test_a_vast_score_in_every_derivation_is_refused_where_it_would_spoil_probabilities(mask):
    span = np.random.default_rng(0).normal(size=(5, 6, 2))
    span[4, 5] = mask
    graph = grammars.span_trees(span)
    assert graph.best_score() == pytest.approx(mask)
    for query in (graph.marginals, graph.entropy, lambda: graph.expectation(span=np.ones_like(span))):
        with pytest.raises(semiring.SemiringError, match="forbid cells with -inf"):
            query()


def test_a_vast_mask_that_can_be_avoided_forbids():
    masked, forbidden = np.random.default_rng(0).normal(size=(2, 5, 6, 2))[[0, 0]]
    masked[1, 3], forbidden[1, 3] = -1e30, -np.inf
    ours, expected = grammars.span_trees(masked), grammars.span_trees(forbidden)
    assert ours.marginals()["span"] == pytest.approx(expected.marginals()["span"])
    assert ours.entropy() == pytest.approx(expected.entropy())
