"""Outputs that many derivations have, and that no forbidding of cells can set apart from others."""

import copy
import math
from collections import defaultdict

import numpy as np
import pytest

import semiring
from semiring import Listing, Output
from semiring.observed import scoring, sifting
from semiring.testing import check_hypergraph
from tests.benchmarks.bench_sweep import global_alignments


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def alignments(output, backwards=False):
    @semiring.builder(match="batch n m", gap="", lengths="n m", output=output)
    def aligned(g, match, gap):
        n, m = match.shape
        table = g.items("table", n + 1, m + 1)
        g.rule(table[0, 0])
        for i in g.steps(n + 1):
            for j in g.steps(m + 1):
                operands = table[i - 1, j - 1], match[i - 1, j - 1]
                g.rule(table[i, j], *operands[:: -1 if backwards else 1], where=(i > 0) & (j > 0))
                g.rule(table[i, j], table[i - 1, j], gap, where=i > 0)
                g.rule(table[i, j], table[i, j - 1], gap, where=j > 0)
        return table[n, m]

    return aligned


def trees(output):
    """A node's cell is written between its children, so no axis gives the order."""

    @semiring.builder(word="batch n", leaf="words 2", node="2", output=output)
    def labelled(g, word, leaf, node):
        (n,), label = word.shape, g.index(2)
        span, i = g.items("span", n + 1, n + 1), g.index(n)
        g.rule(span[i, i + 1], leaf[word[i], label])
        for w in g.steps(2, n + 1):
            i, k = g.index(n + 1 - w), g.index(1, w)
            g.rule(span[i, i + w], span[i, i + k], node[label], span[i + k, i + w])
        return span[0, n]

    return labelled


_MATCHES = Output(lambda cells: sorted(cells["match"]), lambda pairs: {"match": pairs})
_GAPS = Output(lambda cells: (cells["match"], len(cells["gap"])), lambda both: {"match": both[0]})
_LABELS = Output(lambda cells: cells["leaf"], lambda leaves: {"leaf": leaves})
_GRID, _WORDS = (normal(2, 3, 4), -0.5, [(3, 4), (2, 2)]), ([[0, 1, 0], [1, 1, 0]], normal(2, 2), normal(2), [3, 2])
_CASES = {
    "cells": (alignments(None), _GRID),
    "columns": (alignments(Listing("match", 1)), _GRID),
    "pairs, written backwards": (alignments(Listing("match", (0, 1)), backwards=True), _GRID),
    "sorted pairs": (alignments(Listing("match", (0, 1), key=0)), _GRID),
    "columns by rows": (alignments(Listing("match", 1, key=0)), _GRID),
    "columns by rows, written backwards": (alignments(Listing("match", 1, key=0), backwards=True), _GRID),
    "functions": (alignments(_MATCHES), _GRID),
    "functions that read more than they name": (alignments(_GAPS), _GRID),
    "cells of trees": (trees(None), _WORDS),
    "labels": (trees(Listing("leaf", 1)), _WORDS),
    "a bag of labels": (trees(Listing("node", 0, key=0)), _WORDS),
}


@pytest.fixture
def listing_none(monkeypatch):
    monkeypatch.setattr(sifting, "few_of", lambda _: 0)


def check_outputs(graph, enforces=True):
    """Against the sums over each member's derivations with each of some outputs."""
    groups = [defaultdict(list) for _ in range(graph.size)]
    for own, derivations in zip(groups, graph.derivations(), strict=True):
        for found in derivations:
            own[repr(found.output)].append(found)
    random, factors = np.random.default_rng(0), np.arange(1.0, graph.size + 1)
    for _ in range(6):
        chosen = [list(own.values())[random.integers(len(own))] for own in groups]
        outputs, totals = (
            [same[0].output for same in chosen],
            [np.logaddexp.reduce([d.score for d in s]) for s in chosen],
        )
        uses = {name: np.zeros(scores.shape) for name, scores in graph.inputs.items()}
        for member, found in ((member, found) for member, same in enumerate(chosen) for found in same):
            for name, cell in ((name, cell) for name, cells in found.cells.items() for cell in cells):
                own = uses[name] if graph._batch.is_shared(name) else uses[name][member]
                own[cell] += factors[member] * math.exp(found.score - totals[member])
        assert graph.score(outputs) == pytest.approx(totals)
        gradient = scoring.Scored(graph, outputs, list(uses)).gradient(factors)
        assert all(np.allclose(gradient[name], uses[name]) for name in uses)
        if isinstance(graph._reader, Listing) and (graph._reader.key is None or graph._reader.hidden_axes):
            others = [own[repr(output[::-1])] for own, output in zip(map(copy.copy, groups), outputs, strict=True)]
            backwards = [np.logaddexp.reduce([found.score for found in same]) for same in others]
            assert graph.score([output[::-1] for output in outputs]) == pytest.approx(backwards)
        if enforces:
            kept = graph.given(outputs)
            assert kept.count() == list(map(len, chosen))
            assert kept.best().output == outputs
            assert all(np.allclose(kept.marginals(factors=factors)[name], uses[name]) for name in uses)


@pytest.mark.parametrize("case", _CASES)
def test_an_output_keeps_just_its_derivations(case, listing_none):
    build, inputs = _CASES[case]
    check_outputs(build(*inputs))


@pytest.mark.parametrize("output", [_LABELS, Listing("leaf", 1, key=0)])
def test_outputs_that_the_order_of_the_same_cells_tells_apart(output, listing_none):
    graph = trees(output)(*_WORDS)
    check_outputs(graph, enforces=False)
    with pytest.raises(semiring.InexpressibleError):
        graph[0].given([(0, 0), (1, 0), (0, 1)] if output is _LABELS else [0, 1, 0])


def test_after_a_condition_and_on_explicit_edges(listing_none):
    graph = trees(Listing("leaf", 1))(*_WORDS).condition(require={"node": [1]})
    check_outputs(graph)
    check_hypergraph(graph.given([[1, 0, 0], [0, 1]]))
    edges = [("S", ("A", "A", "A"), 0.1), ("S", ("A",), 0.3), ("A", (), 0.2), ("A", (), -1.0)]
    looped = semiring.Hypergraph.from_edges([*edges, ("A", ("S",), -math.inf)], "S", output=Listing("weight", 0))
    assert looped.score([2, 3, 2, 0]) == pytest.approx(-0.5)
    three = semiring.Hypergraph.from_edges(edges, "S")
    assert three.given({"weight": [2, 3, 2, 0]}).count() == 1
    assert three.given({"weight": [2, 3, 0, 2]}).count() == 0


@semiring.builder(word="batch n", emit="words tags", output=Listing("emit", 1, key=0))
def tags_by_word(g, word, emit):
    (n,), tag = word.shape, g.index(emit.shape[1])
    read = g.items("read", n + 1)
    g.rule(read[0])
    for t in g.steps(n):
        g.rule(read[t + 1], read[t], emit[word[t], tag])
    return read[n]


def test_hidden_indices_that_are_looked_up():
    emit = np.arange(6.0).reshape(3, 2)
    assert [tags_by_word([word], emit).score([1]) for word in (2, 0, 1)] == [5, 1, 3]
    assert tags_by_word([[1, 1], [1, 2]], emit).score([[1, 1], [1, 1]]).tolist() == [6, 8]


def test_members_of_different_lengths_may_share_the_listed_input():
    @semiring.builder(bias="batch n", choice="n kinds", output=Listing("choice", 1))
    def one_of(g, bias, choice):
        chosen, place = g.items("chosen"), g.index(bias.shape[0])
        g.rule(chosen, choice[place, g.index(choice.shape[1])], bias[place])
        return chosen

    bias = np.array([[-np.inf, -np.inf, 0], [0, 0, 0]])
    assert one_of(bias, np.arange(6.0).reshape(3, 2), [3, 1]).score([[1], [1]]) == pytest.approx([5, 1])


def test_a_member_with_no_such_derivation_leaves_the_rest(listing_none):
    graph = alignments(Listing("match", 1))(*_GRID)
    assert graph.given([[1, 0], [0]]).count() == [0, graph[1].given([0]).count()]
    assert graph.given([None, [9]]).count() == [0, 0]


def test_astronomically_many_derivations_have_one_output():
    n, gap = 60, -0.25
    graph, diagonal = global_alignments(np.zeros((n, n)), gap), list(range(n))
    assert graph.given([]).count() == math.comb(2 * n, n)
    assert graph.score([]) == pytest.approx(math.log(math.comb(2 * n, n)) + 2 * n * gap)
    assert graph.score(diagonal) == 0
    pairs = alignments(Listing("match", (0, 1), key=0))(np.zeros((n, n)), gap)
    ways = math.comb(50, 20) * math.comb(39 + 29, 29)
    assert pairs.score([(20, 30)]) == pytest.approx(math.log(ways) + (2 * n - 2) * gap)


@pytest.mark.parametrize("score", [-1e30, -5e10, -1e6, 1e6, 5e10, 1e30])
def test_no_score_makes_up_for_a_missing_match(score):
    match = np.zeros((2, 2))
    match[0, 0] = score
    build = alignments(Listing("match", (0, 1), key=0))
    assert build(match, 0.0).score([(0, 0), (1, 1)]) == pytest.approx(score, rel=1e-15)
    assert build(np.zeros((2, 2)), score).score([(0, 0), (1, 1)]) == 0


def test_alignments_are_scored_with_no_edge_listed(monkeypatch):
    monkeypatch.delattr(scoring, "with_output")
    for case in ("columns", "pairs, written backwards", "sorted pairs", "columns by rows, written backwards"):
        build, inputs = _CASES[case]
        graph = build(*inputs)
        assert (graph.score(graph.best().output) >= graph.best_score() - 1e-12).all()


def test_sifting_past_the_limit_is_refused(monkeypatch):
    graph = trees(Listing("node", 0, key=0))(np.zeros(24, int), normal(2, 2), normal(2))
    monkeypatch.setenv("SEMIRING_MAX_CHART_BYTES", "5M")
    with pytest.raises(semiring.LimitError, match="edges that have this output"):
        graph.given([0, 1] * 11 + [0])


def test_the_gradient_of_a_vast_score_is_refused():
    graph = alignments(Listing("match", (0, 1), key=0))(np.zeros((3, 3)), -1e30)
    with pytest.raises(semiring.SemiringError, match="forbid cells with -inf"):
        scoring.Scored(graph, [[(1, 1)]], ["match"])
