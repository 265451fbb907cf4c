import math

import numpy as np
import pytest

from semiring import SemiringError
from semiring.training import StopReason, em
from tests.semiring.training import coins


def scripted(objectives, **options):
    """The parameters count the M-steps."""
    options.setdefault("iterations", len(objectives))
    return em(0, [None], lambda step, _: (objectives[step], None), lambda step, _: step + 1, **options)


def test_a_mixture_is_recovered():
    trained = coins.train(iterations=200, tolerance=1e-9)
    assert trained.history.converged
    assert (np.diff(trained.history.objectives) > 0).all()
    np.testing.assert_allclose(trained.parameters.bias, [0.2, 0.7], atol=0.02)


@pytest.mark.parametrize(
    ("objectives", "options", "reason", "steps"),
    [
        ([-9, -5, -5, -1], {}, StopReason.CONVERGED, 3),
        ([-9, -5, -5, -1], {"tolerance": 0}, StopReason.ITERATIONS, 4),
        ([-9, -5, -6, -1], {}, StopReason.FELL, 3),
        ([-1, -5, -9, -8, -8], {"warm_up": 2}, StopReason.CONVERGED, 5),
        ([-9, -5, math.nan, -1], {"tolerance": 0}, StopReason.NOT_FINITE, 1),
        ([-math.inf, -math.inf], {}, StopReason.NOT_FINITE, 0),
        ([-1], {"iterations": 0}, StopReason.ITERATIONS, 0),
    ],
)
def test_why_training_stops(objectives, options, reason, steps):
    trained = scripted(objectives, **options)
    assert (trained.history.reason, trained.parameters) == (reason, steps)


def test_schedule_prior_and_trace():
    seen = []
    trained = em(
        1.0,
        ["a", "b"],
        lambda scaled, shard: (scaled, [shard]),
        lambda parameters, counts: parameters + 1,
        iterations=2,
        prepare=lambda parameters, number: parameters * 10**number,
        log_prior=lambda parameters: -parameters,
        on_iteration=seen.append,
    )
    assert trained.history.objectives == (1.0, 38.0)
    assert [(i.number, i.counts, i.before, i.after) for i in seen] == [(0, ["a", "b"], 1, 2), (1, ["a", "b"], 2, 3)]


def test_no_data():
    with pytest.raises(SemiringError, match="nothing to train on"):
        em(coins.START, [], coins.e_step, coins.m_step)


@pytest.mark.parametrize(
    ("e_step", "m_step", "message"),
    [
        (lambda _, size: (np.zeros(size), 1), max, r"not an array of shape \(2,\); return its \.sum"),
        (lambda *_: ({"counts": 1}, 0.0), max, "the first is a dict"),
        (lambda *_: 0.0, max, r"must return \(objective, counts\)"),
        (lambda *_: (0.0, 1), lambda *_: None, "m_step must return"),
    ],
)
def test_a_step_that_returns_the_wrong_thing_is_explained(e_step, m_step, message):
    with pytest.raises(SemiringError, match=message):
        em(0, [2, 3], e_step, m_step)
