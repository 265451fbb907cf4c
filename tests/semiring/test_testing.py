"""The checker catches wrong builders, wrong engines and wrong semirings, and shows the smallest example."""

import functools
import itertools
import math

import numpy as np
import pytest
from hypothesis import Phase, find, settings
from hypothesis import strategies as st

import grammars
import semiring
from semiring import Hypergraph
from semiring.testing import (
    CheckError,
    arguments,
    check_builder,
    check_hypergraph,
    check_semiring,
    edge_lists,
    hypergraphs,
    log_weights,
)
from tests.grammars import definitions


@semiring.builder(pair="batch n n", output=semiring.Listing("pair", value=(0, 1), key=0))
def folds(g, pair, mistake=None):
    n = pair.shape[0]
    span, i = g.items("span", n + 1, n + 1), g.index(n + 1)
    g.rule(span[i, i])
    for w in g.steps(1, n + 1):
        i, k = g.index(n + 1 - w), g.index(1, w - (mistake == "stops short"))
        g.rule(span[i, i + w], span[i + 1, i + w])
        g.rule(span[i, i + w], span[i, i + w - 1], where=mistake == "skips at both ends")
        g.rule(span[i, i + w], pair[i, i + k], span[i + 1, i + k], span[i + k + (mistake != "reuses a base"), i + w])
    return span[0, n]


def all_folds(pair, mistake=None):
    cells = list(itertools.combinations(range(len(pair)), 2))
    for pairs in (pairs for size in range(3) for pairs in itertools.combinations(cells, size)):
        if len({*itertools.chain(*pairs)}) == 2 * len(pairs) and not any(
            a < c < b < d for a, b in pairs for c, d in pairs
        ):
            yield pairs


@semiring.builder(emit="batch n tags", transition="tags tags", output=semiring.Listing("emit", value=1, key=0))
def chains(g, emit, transition, mistake=None):
    n, tags = emit.shape
    state, goal, tag, previous = g.items("state", n, tags), g.items("goal"), g.index(tags), g.index(tags)
    g.rule(goal, where=n == 0 and mistake != "forgets length 0")
    g.rule(state[0, tag], emit[0, tag], where=n > 0)
    for t in g.steps(1, n):
        step = transition[tag, previous] if mistake == "transposes" else transition[previous, tag]
        g.rule(state[t, tag], state[t - 1, previous], step, emit[t, tag])
    g.rule(goal, state[n - 1, tag], where=n > 0)
    g.exactly_one(emit, axis=int(mistake == "promises too much"))
    return goal


def all_chains(emit, transition, mistake=None):
    return definitions.tag_sequences(emit, transition)


@pytest.mark.parametrize(
    ("builder", "generator", "mistake", "problem", "smallest"),
    [
        (folds, all_folds, "stops short", r"the output \(\(0, 1\),\) is missing", (2, 2)),
        (folds, all_folds, "reuses a base", r"the output \[\(0, 1\), \(1, 2\)\] is extra", (3, 3)),
        (folds, all_folds, "skips at both ends", r"the output \[\] is derived twice, not once", (1, 1)),
        (chains, all_chains, "forgets length 0", r"the output \(\) is missing", (0, 1)),
        (
            chains,
            all_chains,
            "transposes",
            r"the output \[., .\] scores .* by the rules, but .* by the generator",
            (2, 2),
        ),
        (chains, all_chains, "promises too much", r"the promise g.exactly_one\(emit, axis=1\) is broken", (1, 2)),
    ],
)
def test_a_wrong_builder_is_caught(builder, generator, mistake, problem, smallest):
    with pytest.raises(CheckError, match=problem) as caught:
        check_builder(builder, generator, inputs=arguments(builder, mistake=mistake))
    name, first = next((name, value) for name, value in caught.value.example.items() if name != "mistake")
    assert first.shape == smallest
    assert f"The smallest example found:\n    mistake = {mistake!r}\n    {name} = " in str(caught.value)


def test_a_right_builder_passes_on_the_same_examples_every_time():
    seen = [[], []]
    for calls in seen:
        check_builder(folds, lambda pair, calls=calls: calls.append(pair.tobytes()) or all_folds(pair), examples=10)
    assert seen[0] == seen[1]
    assert len(set(seen[0])) > 5


def test_a_mistake_in_the_rules_is_reported_at_its_line():
    @semiring.builder(x="n")
    def overruns(g, x):
        goal = g.items("goal")
        g.rule(goal, x[g.index(x.shape[0] + 1)])
        return goal

    with pytest.raises(semiring.BuilderError, match=r"(?s)test_testing.py:\d+: index 0 is out of range.*g.rule\(goal"):
        check_builder(overruns)


@pytest.mark.parametrize(
    ("query", "spoil"),
    [
        ("log_partition", lambda value: value + 1e-7),
        ("entropy", lambda value: value + 1e-6),
        ("count", lambda value: value + 1),
        ("marginals", lambda arrays: {name: array * (1 - 1e-7) for name, array in arrays.items()}),
        ("max_marginals", lambda arrays: {name: array.T for name, array in arrays.items()}),
        ("kbest", lambda found: found[::-1]),
        ("sample", lambda drawn: [max(drawn, key=lambda each: each.score)] * len(drawn)),
        ("expectation", lambda value: value + 1e-6),
        ("covariance", lambda value: -value),
        ("kl_divergence", lambda value: value * 1.001),
        ("score", lambda value: value - 1e-6),
        ("prune", lambda graph: graph.reweighted(arc=np.zeros((4, 4)))),
    ],
)
def test_a_wrong_query_is_caught(query, spoil, monkeypatch):
    graph, right = grammars.dependency_trees(np.random.default_rng(0).normal(size=(4, 4))), getattr(Hypergraph, query)
    check_hypergraph(graph)
    monkeypatch.setattr(Hypergraph, query, lambda *given, **named: spoil(right(*given, **named)))
    with pytest.raises(CheckError, match=query):
        check_hypergraph(graph)


def test_a_batch_that_differs_from_its_members_is_caught(monkeypatch):
    right = Hypergraph.entropy
    monkeypatch.setattr(Hypergraph, "entropy", lambda graph: right(graph) + 1e-6 * graph.is_batch)
    with pytest.raises(CheckError, match=r"entropy\(\) of member 0 of a batch"):
        check_hypergraph(grammars.dependency_trees(np.zeros((3, 3))))


@pytest.mark.parametrize(
    ("changes", "law"),
    [
        ({"plus": lambda _, a, b: (a + b) / 2}, r"plus\(a, zero\) = a"),
        ({"one": 1.0}, r"times\(a, one\) = a"),
        (
            {"times": lambda _, a, b: a + b if abs(a * b) < 4 or -math.inf in (a, b) else 2.0},
            r"times\((times|plus|a, plus)",
        ),
    ],
)
def test_a_broken_law_is_named(changes, law):
    with pytest.raises(CheckError, match=f"the law ({law}).* fails"):
        check_semiring(type("Broken", (semiring.Viterbi,), changes))


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(semiring.CycleError):
        check_hypergraph(Hypergraph.from_edges([("S", ("S",), -1), ("S", (), 0)], "S"))
    with pytest.raises(semiring.LimitError, match="up to 1,000 derivations"):
        check_hypergraph(grammars.dependency_trees(np.zeros((9, 9))))
    with pytest.raises(semiring.LimitError, match="give smaller sizes"):
        check_builder(chains, inputs=arguments(chains, {"n": 7, "tags": 3}), examples=2)
    with pytest.raises(semiring.SemiringError, match="no axis named 'words'"):
        arguments(chains, {"words": 3})
    with pytest.raises(semiring.SemiringError, match="declared axes"):
        check_builder(semiring.builder(folds.function))


def test_a_builder_with_no_declared_axes_is_checked_on_the_users_strategy():
    inputs = st.integers(0, 4).flatmap(lambda n: st.fixed_dictionaries({"pair": log_weights((n, n))}))
    check_builder(semiring.builder(folds.function), inputs=inputs, examples=8)


def test_the_strategies_reach_the_hard_cases():
    reaches = functools.partial(find, settings=settings(phases=[Phase.generate], max_examples=1000))
    reaches(log_weights(4), lambda weights: np.isinf(weights).any() and np.isfinite(weights).any())
    reaches(log_weights(4), lambda weights: weights.max() > 1e5 and len(set(weights)) == 3)
    reaches(edge_lists(), lambda graph: any(len(set(tails)) < len(tails) for _, tails, _ in graph[0]))
    reaches(hypergraphs(), lambda graph: graph.count() > 10)
    reaches(arguments(grammars.dmv, {"slots": 2}), lambda example: (example["tag"] == -1).any() and "arc" in example)


def test_a_builder_need_not_take_an_empty_input():
    @semiring.builder(emit="batch n")
    def runs(g, emit):
        so_far = g.items("so far", emit.shape[0])
        g.rule(so_far[0], emit[0])
        for t in g.steps(1, emit.shape[0]):
            g.rule(so_far[t], so_far[t - 1], emit[t])
        return so_far[emit.shape[0] - 1]

    with pytest.raises(semiring.BuilderError, match="out of range"):
        runs(np.zeros(0))
    check_hypergraph(runs(np.arange(3.0)))
