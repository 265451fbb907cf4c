"""Sizes too large to enumerate, which reach every tile and tail of the kernels, against plain numpy in log space."""

import numpy as np
import pytest
from scipy.special import logsumexp

import grammars
import semiring

BATCHES = pytest.mark.parametrize("batch", [1, 11])
SCALES = pytest.mark.parametrize("scale", [1, 300])  # in plain reals, and in wide ones


def chain(emit, transition, add):
    forward = emit[..., 0, :]
    for t in range(1, emit.shape[-2]):
        forward = add(forward[..., None] + transition, axis=-2) + emit[..., t, :]
    return add(forward, axis=-1)


def trees(arc, add):
    """With any number of roots. whole[h, e] is h with its dependents as far as e, and joined[h, d] has just taken d."""
    size = arc.shape[-1]
    whole, joined = np.zeros_like(arc), np.zeros_like(arc)
    for width in range(1, size):
        i = np.arange(size - width)
        first, j, k = i[:, None], i + width, i[:, None] + np.arange(width)
        last, inner = j[:, None], add(whole[..., first, k] + whole[..., j[:, None], k + 1], axis=-1)
        joined[..., i, j], joined[..., j, i] = inner + arc[..., i, j], inner + arc[..., j, i]
        whole[..., i, j] = add(joined[..., first, k + 1] + whole[..., k + 1, last], axis=-1)
        whole[..., j, i] = add(whole[..., k, first] + joined[..., last, k], axis=-1)
    return whole[..., 0, -1]


def check(graph, program, scale):
    """Marginals are checked along one random direction, by a complex step, which cancels nothing."""

    def log_sum(values, axis):
        top = values.real.max(axis, keepdims=True)
        return np.log(np.exp(values - top).sum(axis)) + top.squeeze(axis)

    inputs, random = graph.inputs, np.random.default_rng(0)
    direction = {name: random.normal(size=array.shape) for name, array in inputs.items()}
    stepped = program(*(inputs[name] + 1e-20j * direction[name] for name in inputs), log_sum)
    total, slopes, close = stepped.real, stepped.imag * 1e20, {"rel": 1e-9, "abs": 1e-9 * scale}
    posterior = graph.inside_outside()
    assert posterior.log_partition == pytest.approx(total, rel=1e-12)
    assert sum((posterior.marginals[name] * direction[name]).sum() for name in inputs) == pytest.approx(
        slopes.sum(), **close
    )
    assert graph.expectation(**direction) == pytest.approx(slopes, **close)
    mean_scores = program(*(array * (1 + 1e-20j) for array in inputs.values()), log_sum).imag * 1e20
    assert graph.entropy() == pytest.approx(total - mean_scores, abs=1e-9 * scale)
    best = graph.best()
    assert best.score == pytest.approx(program(*inputs.values(), np.max), rel=1e-13)
    assert graph.score(best.output) == pytest.approx(best.score, rel=1e-12)
    assert (graph[0].best().score, graph[0].best().output) == (best.score[0], best.output[0])
    assert graph[0].log_partition() == pytest.approx(posterior.log_partition[0], rel=1e-12)
    name = next(iter(inputs))
    assert graph.max_marginals(name)[name].max(axis=(1, 2)) == pytest.approx(best.score, rel=1e-12)


@BATCHES
@SCALES
@pytest.mark.parametrize("n", [7, 8, 9, 17, 33, 43])
def test_trees(n, batch, scale):
    arc = scale * np.random.default_rng(n).normal(size=(batch, n + 1, n + 1))
    check(grammars.dependency_trees(arc, single_root=False), trees, scale)


@BATCHES
@SCALES
@pytest.mark.parametrize(("n", "tags"), [(70, 1), (40, 3), (20, 6), (20, 7), (18, 8), (35, 9), (9, 17), (17, 39)])
def test_chains(n, tags, batch, scale):
    random = np.random.default_rng(n)
    emit, transition = scale * random.normal(size=(batch, n, tags)), scale * random.normal(size=(tags, tags))
    check(grammars.tag_sequences(emit, transition), chain, scale)


def test_chains_with_a_transition_for_each_member():
    random = np.random.default_rng(0)
    check(grammars.tag_sequences(random.normal(size=(11, 20, 9)), random.normal(size=(11, 9, 9))), chain, 1)


def test_one_member_out_of_range_leaves_the_others_in_its_block_right():
    random = np.random.default_rng(0)
    emit, transition = random.normal(size=(19, 40, 9)), random.normal(size=(9, 9))
    emit[[3, 17]] *= 1000
    check(grammars.tag_sequences(emit, transition), chain, 1000)


def test_the_log_semiring_in_long_rows():
    arc = np.random.default_rng(0).normal(size=(9, 36, 36))
    for own in (arc, arc[0]):
        chart = grammars.dependency_trees(own, single_root=False).inside(semiring.Log)
        assert chart.goal == pytest.approx(trees(own, logsumexp), rel=1e-12)
