"""Running steps together, and leaving rows unzeroed, change no result."""

import random

import numpy as np
import pytest

import grammars
import semiring
from semiring.engine import calls, deferral


@semiring.builder(pair="batch n n")
def folds(g, pair):
    """One operand's step moves with the split and the other's against it, each with its own lag."""
    n = pair.shape[0]
    span, i = g.items("span", n + 1, n + 1), g.index(n + 1)
    g.rule(span[i, i])
    for w in g.steps(1, n + 1):
        i, k = g.index(n + 1 - w), g.index(w - 1)
        g.rule(span[i, i + w], span[i + 1, i + w])
        g.rule(span[i, i + w], pair[i, i + 1 + k], span[i + 1, i + 1 + k], span[i + 2 + k, i + w])
    return span[0, n]


@pytest.mark.parametrize("builder", [folds, grammars.dependency_trees])
@pytest.mark.parametrize("members", [1, 8])
@pytest.mark.parametrize("size", [deferral.LONG + 1, deferral.LONG + 2, deferral.LONG + 3, 60])
def test_deferred_outside_passes_agree_with_expectations_from_the_inside(builder, members, size):
    random = np.random.default_rng(size)
    scores, values = random.normal(size=(2, members, size, size))
    graph = builder(scores)
    assert any(bundle.deferrals for bundle in graph._batch.layout.template.bundles)
    ((name, marginals),) = graph.marginals().items()
    assert np.allclose((marginals * values).sum(axis=(1, 2)), graph.expectation(**{name: values}), rtol=1e-11)


SPANS = {
    "folds": (folds, lambda r, b, n: [r.normal(size=(b, n, n))]),
    "trees": (grammars.dependency_trees, lambda r, b, n: [r.normal(size=(b, n + 1, n + 1))]),
    "cky": (grammars.span_trees, lambda r, b, n: [r.normal(size=(b, n, n + 1, 2))]),
    "pcfg": (grammars.dense_pcfg, lambda r, b, n: [r.normal(size=shape) for shape in [(b, n, 2), (2, 4, 4), 2]]),
    "dmv": (
        grammars.dmv,
        lambda r, b, n: [r.integers(3, size=(b, n, 2)), *(r.normal(size=s) for s in [3, (3, 2, 3), (3, 2, 2, 2)])],
    ),
}


def compare(builder, arrays, monkeypatch):
    """With the same rules run plainly, and whatever the scratch memory held. Returns the bundles."""
    axes = {
        name: " ".join(["batch"] * own.may_be_batched + list(map(str, own.sizes))) for name, own in builder.axes.items()
    }
    with monkeypatch.context() as patch:
        patch.setattr("semiring.builders.LONG", 1000)
        patch.setattr("semiring.builders.find_assignments", lambda _: None)
        plain = semiring.builder(**axes)(builder.function)(*arrays)
    assert not any(bundle.deferrals for bundle in plain._batch.layout.template.bundles)
    graph, marginals, best = builder(*arrays), plain.marginals(), plain.best()

    def dirty():
        calls._scratch.kept[0].view(float)[: 2**21] = np.nan
        return graph

    assert all(np.allclose(own, marginals[name], rtol=1e-11) for name, own in dirty().marginals().items())
    assert np.allclose(dirty().log_partition(), plain.log_partition(), rtol=1e-13)
    assert np.array_equal(dirty().best_score(), best.score)
    assert dirty().best().cells == best.cells
    return graph._batch.layout.template.bundles


@pytest.mark.parametrize("model", SPANS)
@pytest.mark.parametrize("members", [1, 8])
def test_models_of_spans(model, members, monkeypatch):
    builder, inputs = SPANS[model]
    for n in range(deferral.LONG + 1, deferral.LONG + 1 + deferral.RUN):
        bundles = compare(builder, inputs(np.random.default_rng(n), members, n), monkeypatch)
        assert any(bundle.deferrals for bundle in bundles)


def random_rules(seed):
    """Two tables of spans, either way round, with all sorts of margins, lags and conditions."""

    def rules(g, x):
        draw, n = random.Random(seed), x.shape[0] - 1
        tables = [(g.items(name, n + draw.randint(1, 2), n + 1), draw.choice([1, 1, -1])) for name in "ab"]

        def span(i, j, which):
            table, way = tables[which]
            return table[(i, j)[::way]]

        first, downward = draw.randint(1, 3), draw.random() < 0.3
        for which, w in np.ndindex(2, first):
            i = g.index(n + 1 - w)
            g.rule(span(i, i + w, which), x[i, i + w])
        for step in g.steps(n - first, -1, -1) if downward else g.steps(first, n + 1):
            w, draw = n - step if downward else step, random.Random(-seed)  # one from outside would unroll the loop
            for which in (0, 1, draw.randint(0, 1)):
                i, gap = g.index(draw.choice([0, 0, 1]), n + 1 - w), draw.randint(0, 1)
                k = g.index(draw.randint(1, 2) - gap, w - draw.randint(1 - gap, 2) - gap + 1)
                j, middle = i + w, draw.choice([i + k, i + w - gap - k])
                if gap == 0 or draw.random() < 0.5:
                    halves = span(i, middle, draw.randint(0, 1)), span(middle + gap, j, draw.randint(0, 1))
                    operands = [*halves, *draw.choice([[], [x[i, j]], [x[i, middle]]])]
                else:
                    operands = [x[i, j], span(i + 1, j, draw.randint(0, 1))]
                g.rule(span(i, j, which), *operands, where=draw.choice([True, True, w >= 5, w < 22]))
        goal = g.items("goal")
        for which, margin in np.ndindex(2, 2):
            g.rule(goal, span(margin, n, which))
        return goal

    return semiring.builder(x="batch n+1 n+1")(rules)


def test_random_rules(monkeypatch):
    bundles = []
    for seed in range(20):
        scores = np.random.default_rng(seed).normal(size=(5, *[deferral.LONG + 2 + seed % 4] * 2))
        bundles += compare(random_rules(seed), [scores], monkeypatch)
    assert any(bundle.head in bundle.deferrals for bundle in bundles)
    assert any(bundle.rule and bundle.assigns for bundle in bundles)


@semiring.builder(weight="links", key="batch n m 3", lengths="n m")
def _one_key_of_each_row(g, weight, key):
    n, m, _ = key.shape
    done, j, k = g.items("done", n + 1), g.index(m), g.index(3)
    g.rule(done[0])
    for i in g.steps(n):
        g.rule(done[i + 1], done[i], weight[key[i, j, k]])
    return done[n]


@pytest.mark.parametrize("members", [1, 8])
@pytest.mark.parametrize("padding", [0, 2])
def test_a_lookup_merges_only_the_axes_that_padding_does_not_part(members, padding):
    random = np.random.default_rng(0)
    weight, key = random.normal(size=7), np.full((members, 4, 5 + padding, 3), 99)
    key[:, :, :5] = random.integers(-1, 7, (members, 4, 5, 3))
    rows = np.append(np.exp(weight), 0)[key[:, :, :5]].sum(axis=(2, 3))
    graph = _one_key_of_each_row(weight, key, [(4, 5)] * members)
    assert graph.log_partition() == pytest.approx(np.log(rows).sum(axis=1), rel=1e-12)
