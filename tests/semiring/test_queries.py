"""What `semiring.testing` does not ask of each query: larger samples, exact beams, batches of conditions, bad input."""

import gc
import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.special import softmax
from scipy.stats import chisquare

import grammars
import semiring
from semiring import Hypergraph, SemiringError
from semiring.testing import check_hypergraph, edge_lists, hypergraphs
from tests.grammars import definitions


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@semiring.builder(item="batch n", skip="batch n", output=semiring.Listing("item", value=0, key=0))
def subsets(g, item, skip=None, marks_skips=True):
    """Derivations that differ in how many cells they use."""
    n = item.shape[0]
    chosen = g.items("chosen", n + 1)
    g.rule(chosen[0])
    for t in g.steps(n):
        g.rule(chosen[t + 1], chosen[t], *[skip[t]] * marks_skips)
        g.rule(chosen[t + 1], chosen[t], item[t])
    return chosen[n]


@settings(max_examples=100)
@given(hypergraphs())
def test_every_query_on_explicit_edges(graph):
    check_hypergraph(graph)


@settings(max_examples=25)
@given(edge_lists())
def test_every_query_on_a_batch_of_goals(graph):
    edges, goal = graph
    tails = np.array([[*tails, -1, -1, -1][:3] for _, tails, _ in edges], int).reshape(-1, 3)
    heads, weight = np.array([edge[0] for edge in edges], int), [edge[2] for edge in edges]
    check_hypergraph(Hypergraph.from_arrays(heads, tails, weight, [goal, 0, goal]))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_samples_pass_a_chi_squared_test(offset):
    arc, count = 0.5 * normal(5, 5), 20_000
    trees = list(definitions.dependency_trees(arc))
    drawn = grammars.dependency_trees(np.stack([arc + offset] * 9)).sample(count // 8, seed=0)
    seen = Counter(tuple(tree.output) for member in drawn[:8] for tree in member)
    expected = count * softmax([tree.score for tree in trees])
    assert chisquare([seen[tuple(tree.output)] for tree in trees], expected).pvalue > 0.001


def test_samples_are_independent_and_follow_the_seed():
    graph = grammars.tag_sequences(np.zeros((2, 1, 3)), np.zeros((3, 3)))

    def draw(seed):
        return [[each.output[0] for each in member] for member in graph.sample(5000, seed=seed)]

    first, second = draw(7)
    for pairs in (zip(first, second, strict=True), itertools.pairwise(first), zip(first, draw(8)[0], strict=True)):
        assert chisquare(list(Counter(pairs).values())).pvalue > 0.001
    assert draw(7) == [first, second] != draw(None)


def test_derivations_are_lazy_and_in_order():
    graph = grammars.dependency_trees(normal(41, 41))
    found = list(itertools.islice(graph.derivations(), 300))
    assert [tree.score for tree in found] == sorted((tree.score for tree in found), reverse=True)
    assert len({tuple(tree.output) for tree in found}) == 300
    assert graph.score(found[-1].output) == pytest.approx(found[-1].score)


def test_kbest_of_a_chain_equals_sorting():
    emit, transition = normal(7, 3), normal(3, 3)
    wanted = sorted(definitions.tag_sequences(emit, transition), key=lambda tags: -tags.score)
    found = grammars.tag_sequences(emit, transition).kbest(10**9)
    assert [tuple(tags.output) for tags in found] == [tags.output for tags in wanted]


@pytest.mark.parametrize("huge", [1e9, 1e18, -1e18])
@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("cell", [(0, 1), (2, 3), (4, 2)])
def test_a_huge_weight_costs_no_digits_to_the_derivations_without_it(huge, explicit, cell):
    arc = normal(6, 6)
    arc[cell] = huge
    graph = grammars.dependency_trees(arc)
    graph = Hypergraph.from_networkx(graph.to_networkx()) if explicit else graph
    found = graph.kbest(10**6)
    sums = [math.fsum(graph.inputs[name][c] for name, cells in tree.cells.items() for c in cells) for tree in found]
    assert len(found) == graph.count()
    assert [tree.score for tree in found] == pytest.approx(sums, rel=1e-14, abs=1e-14)
    assert sums == pytest.approx(sorted(sums, reverse=True), rel=1e-14, abs=1e-14)


def beam_by_definition(edges, goal, width):
    """The goal's score. Items are numbers, which are greater than their tails', and all lead to the goal."""
    depths, scores = {}, dict.fromkeys(range(goal + 1), -math.inf)
    for head, tails, _ in sorted(edges):
        depths[head] = max(depths.get(head, 0), *(depths[tail] + 1 for tail in tails), 0)
    for depth in range(depths[goal] + 1):
        for head, tails, weight in edges:
            if depths[head] == depth:
                scores[head] = max(scores[head], sum(scores[tail] for tail in tails) + weight)
        beam = [item for item in range(goal + 1) if depths[item] == depth]
        for item in sorted(beam, key=scores.get, reverse=True)[width:]:
            scores[item] = -math.inf
    return scores[goal]


@pytest.mark.parametrize("width", [1, 2, 3, 7, 30])
def test_a_beam_over_explicit_edges_keeps_the_earlier_of_items_that_tie(width):
    random = np.random.default_rng(width)
    for _ in range(20):
        edges = [(item, (), float(random.integers(3))) for item in range(40)]
        edges += [
            (item, tuple(random.integers(item // 40 * 40, size=random.integers(1, 3)).tolist()), random.integers(3))
            for item in range(40, 120)
            for _ in range(6)
        ]
        edges += [(120, (item,), random.normal()) for item in range(120)]
        heads, tails, weight = zip(*((h, (*t, -1, -1)[:2], w) for h, t, w in edges), strict=True)
        found = Hypergraph.from_arrays(heads, tails, weight, [120, 120]).beam(width)
        assert found.score.tolist() == [beam_by_definition(edges, 120, width)] * 2


@pytest.mark.parametrize("width", [1, 3, 8])
def test_a_beam_over_rules_is_that_over_their_edges(width):
    for graph in (
        grammars.tag_sequences(normal(9, 21), normal(21, 21)),
        grammars.trigram_trellis(normal(6, 5), normal(6, 6, 6)),
        grammars.dependency_trees(normal(7, 7), single_root=False),
        subsets(normal(9)),
        grammars.alignments(normal(3), np.arange(4 * 6 * 5).reshape(4, 6, 5) % 3, source=(0, 1), target=(0, 2)),
        grammars.span_trees(normal(5, 6, 3)),
    ):
        edges = Hypergraph.from_networkx(graph.to_networkx())
        assert graph.beam(width).score == pytest.approx(edges.beam(width).score)


def test_a_beam_over_a_chain_lists_no_edge_by_itself(monkeypatch):
    monkeypatch.setenv("SEMIRING_MAX_EDGES", "20000")
    graph = grammars.tag_sequences(normal(31, 100), normal(100, 100))
    assert graph.beam(100).output == graph.best().output


def test_a_beam_may_have_more_items_than_a_search_has_room_for_at_first():
    emit = normal(10_000)
    heads, tails = [*range(10_000), *[10_000] * 10_000], [*[-1] * 10_000, *range(10_000)]
    found = Hypergraph.from_arrays(heads, tails, np.append(emit, -2 * emit), 10_000).beam(6000)
    assert found.score == -np.sort(emit)[-6000]


@pytest.mark.parametrize("width", [1, 2, 4])
def test_a_beam_keeps_the_best_items_at_each_position(width):
    emit, transition = normal(11, 12, 6), 2 * normal(6, 6)
    found = grammars.tag_sequences(emit, transition).beam(width)
    for own, output in zip(emit, found.output, strict=True):
        beam = [(score, [tag]) for tag, score in enumerate(own[0])]
        for scores in own[1:]:
            kept = sorted(beam, reverse=True)[:width]
            beam = [max((s + transition[p[-1], tag] + scores[tag], [*p, tag]) for s, p in kept) for tag in range(6)]
        assert output == max(beam)[1]


def test_minimum_risk_differs_from_best():
    graph = grammars.tag_sequences(np.zeros((2, 3)), np.log([[0.3, 0.01, 0.01], [0.1, 0.25, 0.2], [0.01, 0.11, 0.01]]))
    assert (graph.best().output, graph.minimum_risk().output) == ([0, 0], [1, 0])
    assert graph.minimum_risk().score == pytest.approx(0.55 + 0.41)


def test_vectors_longer_than_one_pass_takes_and_their_covariance_matrix():
    emit, transition, features = normal(2, 4, 3), normal(3, 3), normal(2, 4, 3, 5)
    graph = grammars.tag_sequences(emit, transition)
    means, matrices = graph.expectation(emit=features), graph.covariance({"emit": features})
    for member in range(2):
        listed = list(definitions.tag_sequences(emit[member], transition))
        totals = np.array([features[member, range(4), tags.output].sum(axis=0) for tags in listed])
        chances = softmax([tags.score for tags in listed])
        assert means[member] == pytest.approx(chances @ totals)
        assert matrices[member] == pytest.approx(np.cov(totals.T, aweights=chances, ddof=0))


def test_factors_scale_each_members_gradient():
    emit, transition, factors = normal(11, 4, 3), normal(3, 3), np.arange(11.0) - 3
    graph = grammars.tag_sequences(emit, transition)
    for query in (Hypergraph.marginals, Hypergraph.entropy_gradient):
        found, alone = query(graph, factors=factors), [query(graph[member]) for member in range(11)]
        assert found["emit"] == pytest.approx(
            np.array([f * own["emit"] for f, own in zip(factors, alone, strict=True)])
        )
        assert found["transition"] == pytest.approx(np.tensordot(factors, [own["transition"] for own in alone], 1))


def test_conditions_on_some_members_of_a_batch():
    arc, lengths = normal(3, 5, 5), [4, 3, 4]
    graph = grammars.dependency_trees(arc, lengths)
    narrowed = graph.condition(require={"arc": [(0, 2, 1), (0, 2, 4), (1, 0, 3)]}, forbid={"arc": [(1, 3, 1)]})
    tests = [lambda heads: heads[0] == heads[3] == 2, lambda heads: heads[2] == 0 and heads[0] != 3, lambda _: True]
    for found, n, test in zip(narrowed.derivations(), lengths, tests, strict=True):
        assert sorted(tree.output for tree in found) == list(filter(test, definitions.projective_trees(n, True)))
    assert graph.condition(require={"arc": [(0, 1, 2), (0, 2, 1)]}).count() == [0, 7, 30]


def test_an_output_with_few_cells_is_told_from_those_with_fewer():
    item, chosen = -1 - normal(2, 60) ** 2, [list(range(0, 60, 2)), []]
    wanted = [item[0, ::2].sum(), 0]
    assert subsets(item).score(chosen) == pytest.approx(wanted)
    assert subsets(item, marks_skips=False).score(chosen) == pytest.approx(wanted)
    assert subsets(item).given(chosen).count() == [1, 1]
    assert subsets(item[0]).condition(require={"item": [3, 5]}).count() == 2**58


def test_conditions_that_forbidding_cells_cannot_enforce():
    item = normal(2, 60)
    graph = subsets(item, marks_skips=False)
    assert graph.given([[1], [0, 7]]).count() == [1, 1]
    narrow = graph.condition(require={"item": [(0, 3), (0, 5), (1, 9)]})
    assert narrow.count() == [2**58, 2**59] == pickle.loads(pickle.dumps(narrow)).count()
    chances = 1 / (1 + np.exp(-item))
    chances[0, 3] = chances[0, 5] = chances[1, 9] = 1
    assert np.allclose(narrow.marginals()["item"], chances)
    assert np.allclose(narrow.reweighted(item=0 * item).entropy(), np.log([2.0**58, 2.0**59]))
    assert narrow[1].best().output == np.flatnonzero(chances[1] > 0.5).tolist()
    assert narrow.condition(require={"item": [(1, 0)]}).inside(semiring.Counting).goal == [2**58, 2**58]
    assert narrow[0].log_probability([3]) == -np.inf < narrow[0].log_probability([3, 5])
    assert semiring.Hypergraph.from_networkx(narrow.to_networkx(1)).count() == 2**59
    with pytest.raises(semiring.SemiringError, match="same inputs"):
        graph.kl_divergence(narrow)


def test_a_cell_that_may_be_used_many_times_can_be_required():
    emit, transition = normal(3, 5, 3), normal(3, 3)
    graph = grammars.tag_sequences(emit, transition, [5, 1, 4])
    narrow = graph.condition(require={"transition": [(0, 1), (2, 2)]})
    for kept, every in zip(narrow.kbest(300), graph.kbest(300), strict=True):
        wanted = [tree for tree in every if {(0, 1), (2, 2)} <= set(tree.cells["transition"])]
        assert [tree.cells for tree in kept] == [tree.cells for tree in wanted]


def test_a_listing_whose_positions_vary():
    @semiring.builder(x="n k", skip="n", output=semiring.Listing("x", value=1, key=0))
    def subsequences(g, x, skip):
        n, k = x.shape
        read = g.items("read", n + 1)
        g.rule(read[0])
        for t in g.steps(n):
            g.rule(read[t + 1], read[t], skip[t])
            g.rule(read[t + 1], read[t], x[t, g.index(k)])
        return read[n]

    graph = subsequences(np.zeros((4, 2)), np.zeros(4))
    assert graph.score([1, 0]) == pytest.approx(math.log(6))
    check_hypergraph(subsequences(normal(3, 2), normal(3)))


def test_an_output_of_the_users_own():
    def read(cells):
        return "".join("ab"[tag] for _, tag in cells["emit"])

    def cells(text):
        return {"emit": [(position, "ab".index(letter)) for position, letter in enumerate(text)]}

    axes = {"emit": "batch n tags", "transition": "batch tags tags"}
    for output in (semiring.Output(read, cells), read):
        graph = semiring.builder(**axes, output=output)(grammars.tag_sequences.function)(normal(3, 2), normal(2, 2))
        check_hypergraph(graph)
        assert graph.score("ab") == graph.score("abab") == -math.inf < graph.score("aba")
    with pytest.raises(SemiringError, match=r"semiring\.Output"):
        graph.given("aba")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda graph: graph.kbest(-1), "k must be a whole number"),
        (lambda graph: graph.sample(2.5), "n must be a whole number"),
        (lambda graph: graph.beam(0), "width must be"),
        (lambda graph: graph.prune(math.nan), "margin"),
        (lambda graph: graph.marginals("emits"), "no input of weights named 'emits'"),
        (lambda graph: graph.marginals(factors=[1, 2, 3]), "factors"),
        (lambda graph: graph.reweighted(emits=0), "no input named 'emits'"),
        (lambda graph: graph.expectation(emit=np.zeros((5, 7))), "must have its shape"),
        (lambda graph: graph.expectation(emit=math.nan), r"emit\[0, 0, 0\] is nan"),
        (lambda graph: graph.kl_divergence(graph[0]), "differ in their weights alone"),
        (lambda graph: graph.condition(forbid={"emit": [(0, 1)]}), "with the member first"),
        (lambda graph: graph.condition(require={"emit": [(5, 0, 0)]}), "not a cell of emit"),
        (lambda graph: graph.score([[0, 0, 0, 0]]), "needs as many outputs"),
        (lambda graph: graph.score(["abcd", "abcd"]), "list of whole numbers"),
        (lambda graph: graph.inside(float), "semiring"),
    ],
)
def test_a_bad_argument_is_explained(query, message):
    with pytest.raises(SemiringError, match=message):
        query(grammars.tag_sequences(normal(2, 4, 3), normal(3, 3)))


def test_divergence_needs_the_same_structure():
    arc = normal(4, 4)
    with pytest.raises(SemiringError, match="weights alone"):
        grammars.dependency_trees(arc).kl_divergence(grammars.dependency_trees(arc, single_root=False))
    line, fork = ([("S", tails, 0), ("A", (), 0), ("A", (), 1)] for tails in (("A",), ("A", "A")))
    with pytest.raises(SemiringError, match="weights alone"):
        Hypergraph.from_edges(line, "S").kl_divergence(Hypergraph.from_edges(fork, "S"))
    assert Hypergraph.from_edges(line, "S").kl_divergence(Hypergraph.from_edges(line, "S")) == pytest.approx(0)


def test_a_condition_is_a_cell_a_list_of_cells_or_a_mask():
    trees, sets = grammars.dependency_trees(np.zeros((4, 4))), subsets(np.zeros(3))
    assert [trees.condition(require={"arc": cells}).count() for cells in ((0, 1), [(0, 1)], {(0, 1)})] == [3] * 3
    assert [sets.condition(forbid={"item": cells}).count() for cells in (1, (0, 1), [False, True, False])] == [4, 2, 4]
    with pytest.raises(SemiringError, match=r"must have the shape \(3,\)"):
        sets.condition(forbid={"item": [True]})
    with pytest.raises(SemiringError, match="map an input's name"):
        sets.condition(forbid=[1])


def test_a_slice_of_a_batch_is_refused():
    with pytest.raises(SemiringError, match="one member's number"):
        subsets(np.zeros((3, 2)))[:2]


@pytest.mark.parametrize("was_on", [True, False])
def test_many_derivations_leave_the_collector_as_it_was(was_on):
    graph = grammars.tag_sequences(np.zeros((3, 2)), np.zeros((2, 2)))
    (gc.enable if was_on else gc.disable)()
    try:
        drawn = graph.sample(2000, seed=0)
        assert len({tuple(own.output) for own in drawn}) == len({tuple(own.cells["emit"]) for own in drawn}) == 8
        assert gc.isenabled() == was_on
    finally:
        gc.enable()
