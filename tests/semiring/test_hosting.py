"""Members of different lengths that share a block give what each gives alone."""

import random

import numpy as np
import pytest

import grammars
import semiring
from semiring.engine import hosting, jobs, layouts
from semiring.engine.records import HOSTED
from tests.benchmarks.bench_sweep import global_alignments, warpings
from tests.semiring.test_shortcuts import folds


@semiring.builder(move="batch n tags", last="batch n tags", step="tags tags", final="tags", empty="")
def stops_early(g, move, last, step, final, empty):
    """The last row of `move` and all others of `last` are unused, and some shared cells serve only closing rules."""
    n, tags = move.shape
    state, goal = g.items("state", n, tags), g.items("goal")
    tag, before = g.index(tags), g.index(tags)
    g.rule(goal, empty, where=n == 0)
    g.rule(state[0, tag], where=n > 0)
    for t in g.steps(1, n):
        g.rule(state[t, tag], state[t - 1, before], step[before, tag], move[t - 1, tag])
    g.rule(goal, state[n - 1, tag], last[n - 1, tag], final[tag], where=n > 0)
    g.exactly_one(move, axis=0)
    g.exactly_one(state, axis=0)
    return goal


@semiring.builder(word="batch n")
def best_prefix(g, word):
    """Every prefix reaches the goal, so a guest's items past its end must not."""
    n = word.shape[0]
    prefix, goal = g.items("prefix", n + 1), g.items("goal")
    g.rule(prefix[0])
    for t in g.steps(n):
        g.rule(prefix[t + 1], prefix[t], word[t])
        g.rule(prefix[t + 1], prefix[t])
    g.rule(goal, prefix[g.index(n + 1)])
    return goal


# Each has a member's own inputs, and then the shared ones.
MODELS = {
    "trees": (grammars.dependency_trees, lambda n, m: [(n + 1, n + 1)], []),
    "labelled": (grammars.labelled_dependency_trees, lambda n, m: [(n + 1, n + 1, 2)], []),
    "chains": (grammars.tag_sequences, lambda n, m: [(n, 3)], [(3, 3)]),
    "chains of more tags": (grammars.tag_sequences, lambda n, m: [(n, 7)], [(7, 7)]),
    "own transitions": (grammars.tag_sequences, lambda n, m: [(n, 3), (3, 3)], []),
    "spans": (grammars.span_trees, lambda n, m: [(n, n + 1, 2)], []),
    "pcfg": (grammars.dense_pcfg, lambda n, m: [(n, 2)], [(2, 4, 4), (2,)]),
    "folds": (folds, lambda n, m: [(n, n)], []),
    "stops early": (stops_early, lambda n, m: [(n, 2), (n, 2)], [(2, 2), (2,), ()]),
    "prefix": (best_prefix, lambda n, m: [(n,)], []),
    "dmv": (grammars.dmv, lambda n, m: [(n, 2)], [(3,), (3, 2, 3), (3, 2, 2, 2)]),
    "edits": (grammars.edit_scripts, lambda n, m: [(n, m), (n,), (m,)], []),
}
KEYS = {"dmv": 0}


def batch_of(model, longest, scale, packed):
    """(the batch, its members alone)."""
    (builder, own_shapes, shared_shapes), random = MODELS[model], np.random.default_rng(longest)
    lengths = np.maximum(longest - random.integers(0, 7, (11, 2)), 0) // (1, 2)
    members = [[scale * random.normal(size=shape) for shape in own_shapes(*pair)] for pair in lengths]
    for arrays in members if model in KEYS else ():
        arrays[KEYS[model]] = random.integers(0, 3, arrays[KEYS[model]].shape)
    shared, own = [scale * random.normal(size=shape) for shape in shared_shapes], []
    room, lengths = own_shapes(*lengths.max(axis=0)), lengths if len(builder.length_names) > 1 else lengths[:, 0]
    for shape, arrays in zip(room, zip(*members, strict=True), strict=True):
        padded = np.full((len(arrays), *shape), np.nan)
        for row, array in zip(padded, arrays, strict=True):
            row[tuple(map(slice, array.shape))] = array
        own.append(semiring.Packed(np.concatenate(arrays, axis=None), lengths) if packed else padded)
    return builder(*own, *shared, lengths=lengths), [builder(*arrays, *shared) for arrays in members]


def described(derivations):
    return [(pytest.approx(found.score, rel=1e-12), found.cells) for found in derivations]


def has_guests(graph):
    return any(((job.blocks["kind"] == HOSTED) & (job.blocks["count"] > 1)).any() for job in graph._batch.layout.jobs())


def assert_as_alone(graph, members):
    assert has_guests(graph)
    assert np.allclose(graph.log_partition(), [own.log_partition() for own in members], rtol=1e-12)
    for query, combine in ("marginals", np.sum), ("max_marginals", np.max):
        alone = [getattr(own, query)() for own in members]
        for name, array in getattr(graph, query)().items():
            if graph._batch.is_shared(name):
                assert np.allclose(array, combine([own[name] for own in alone], axis=0), rtol=1e-9)
            for member, own in enumerate(() if graph._batch.is_shared(name) else alone):
                assert np.allclose(graph._batch.of_member(name, array, member), own[name], rtol=1e-9)
    best = graph.best()
    assert list(zip(best.score, best.cells, strict=True)) == [(own.best().score, own.best().cells) for own in members]


@pytest.fixture(autouse=True)
def host_wherever_possible(monkeypatch):
    monkeypatch.setattr(jobs, "_HOSTING_COST", 0.01)


@pytest.mark.parametrize("model", MODELS)
def test_guests_give_what_they_would_alone(model):
    for longest, scale in (6, 1), (44, 1), (19, 300):
        assert_as_alone(*batch_of(model, longest, scale, packed=False))


@pytest.mark.parametrize("model", ["trees", "dmv", "edits"])
def test_packed_guests_and_other_queries(model):
    graph, members = batch_of(model, 8, 1, packed=model != "dmv")
    assert_as_alone(graph, members)
    assert np.allclose(graph.entropy(), [own.entropy() for own in members], rtol=1e-9)
    assert graph.count() == [own.count() for own in members]
    assert list(map(described, graph.kbest(9))) == [described(own.kbest(9)) for own in members]
    assert described(graph.sample(9, seed=0)[0]) == described(members[0].sample(9, seed=0))


def test_a_bad_cell_of_a_guest_is_named():
    emit = np.zeros((4, 6, 2))
    emit[1, 2, 1] = np.nan
    with pytest.raises(semiring.SemiringError, match=r"emit\[1, 2, 1\] is nan"):
        grammars.tag_sequences(emit, np.zeros((2, 2)), [6, 3, 4, 5]).log_partition()


def test_rules_that_would_give_a_guest_more_derivations_are_not_shared():
    @semiring.builder(word="batch n")
    def counts_steps(g, word):
        start, goal = g.items("start"), g.items("goal")
        g.rule(start)
        for _ in g.steps(word.shape[0]):
            g.rule(goal, start)
        return goal

    graph = counts_steps(np.zeros((4, 6)), [6, 3, 4, 5])
    assert hosting.closing_rules(graph._batch.layout.template) is None
    assert graph.count() == [6, 3, 4, 5]


def random_rules(seed):
    """A square of items, whose margins, bounds and closing rules now and then differ from the usual ones."""

    def rules(g, x, key, w):
        n = x.shape[0] - 2

        def rarely(draw, usual, *others):
            return draw.choice(others) if draw.random() < 0.2 else usual

        def weights(draw, i, j):
            return draw.sample([x[i, j], x[j, i], x[i, 0], x[0, 0], w[0], w[key[j]]], draw.randint(0, 3))

        def columns(draw, t):
            return g.index(draw.randint(0, 1), rarely(draw, n + 2, t, t + 1, n + 1, n + 2 - t, 2))

        draw = random.Random(seed)
        a, sums = g.items("a", *(n + rarely(draw, 2, 3) for _ in "ij")), g.items("sums", n + rarely(draw, 2, 3))
        for _ in range(2):
            j = draw.choice([0, n, columns(draw, 1), g.index(n + 2)])
            g.rule(a[0, j], *weights(draw, 0, j))
        for t in g.steps(1, n + rarely(draw, 2, 1, 0)):
            draw = random.Random(-seed)  # one from outside would unroll the loop
            for _ in range(2):
                j = columns(draw, t)
                tail = a[t - 1, rarely(draw, j, 0, columns(draw, t))]
                g.rule(a[t, j], tail, *weights(draw, t, j), where=rarely(draw, True, t < n, t <= n + 1, t > 2))
            j = columns(draw, t)
            g.rule(sums[t], a[t, j], *weights(draw, t, j))
        draw, goal = random.Random(seed + 0.5), g.items("goal")
        for _ in range(3):
            i, j = draw.choice([n, n + 1, 1, g.index(n + 2)]), columns(draw, 1)
            g.rule(goal, draw.choice([a[i, j], a[i, n], sums[i]]), *weights(draw, i, j))
        return goal

    return semiring.builder(x="batch n+2 n+2", key="batch n+2", w="3")(rules)


def test_random_rules():
    hosted, lengths = 0, [7, 2, 6, 1, 4, 8, 3, 5]
    for seed in range(25):
        builder, numbers = random_rules(seed), np.random.default_rng(seed)
        graph = builder(numbers.normal(size=(8, 10, 10)), numbers.integers(3, size=(8, 10)), [0.3, -1, 1], lengths)
        if has_guests(graph):
            assert_as_alone(graph, [graph[member] for member in range(8)])
            hosted += 1
    assert hosted >= 3


@pytest.mark.parametrize("rescaled", [False, True])
def test_a_chain_that_starts_from_its_end(rescaled):
    @semiring.builder(emit="batch n tags", step="tags tags")
    def backward(g, emit, step):
        n, tags = emit.shape
        rest, tag, following = g.items("rest", n + 2, tags), g.index(tags), g.index(tags)
        g.rule(rest[n + 1, tag])
        g.rule(rest[n, tag], step[tag, following], rest[n + 1, following])
        for t in reversed(g.steps(n)):
            g.rule(rest[t, tag], emit[t, tag], step[tag, following], rest[t + 1, following])
        if rescaled:
            g.exactly_one(rest, axis=0)
        return rest[0, 0]

    lengths = np.array([16, 18, 19, 20])
    assert np.allclose(
        backward(np.zeros((4, 20, 5)), np.zeros((5, 5)), lengths).log_partition(), (lengths + 1) * np.log(5)
    )


def test_lengths_that_no_member_has_are_no_concern_of_the_builder():
    @semiring.builder(match="batch n m", late="size", lengths="n m")
    def grid(g, match, late):
        n, m = match.shape
        if n + m > 9:
            raise ValueError("too long")
        path, goal, j = g.items("path", n + 1, m + 1), g.items("goal"), g.index(m)
        g.rule(path[0, 0])
        for i in g.steps(n):
            g.rule(path[i + 1, j + 1], path[i, j], match[i, j], late[i + j])
            g.rule(path[i + 1, j], path[i, j], match[i, j])
        g.rule(goal, path[n, g.index(m + 1)])
        return goal

    for late in np.zeros(8), np.append(np.zeros(8), [np.nan] * 8):
        graph = grid(np.zeros((4, 6, 6)), late, [(3, 6), (4, 5), (5, 4), (6, 3)])
        assert np.allclose(graph.log_partition(), [graph[member].log_partition() for member in range(4)])


@pytest.mark.parametrize(
    "lengths", [np.random.default_rng(0).integers(0, 9, (70, 2)), np.array([(5, 0)] + [(2, 8)] * 47)], ids=len
)
def test_many_members_that_differ_in_two_lengths(lengths):
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(len(lengths), *shape)) for shape in ((8, 8), (8,), (8,))]
    graph = grammars.edit_scripts(*inputs, lengths=lengths)
    members = [graph[member] for member in range(graph.size)]
    assert graph.log_partition() == pytest.approx([alone.log_partition() for alone in members], rel=1e-12)
    assert graph.best().output == [alone.best().output for alone in members]


@pytest.mark.parametrize("model", [warpings, global_alignments], ids=["with no guests", "with guests"])
def test_members_may_be_in_any_order(model, monkeypatch):
    random = np.random.default_rng(0)
    monkeypatch.setattr(layouts, "_by_nearness", lambda lengths: random.permutation(len(lengths)))
    lengths = np.array([(8, 8)] * 80 + [(7, 8), (8, 7), (6, 6), (3, 4)] * 4)
    graph = model(random.normal(size=(len(lengths), 8, 8)), 4, lengths=lengths)
    assert graph.log_partition() == pytest.approx([graph[k].log_partition() for k in range(graph.size)], rel=1e-12)
