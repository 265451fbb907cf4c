"""From the keys of attributes to log probabilities, in calls that compiled code can make too."""

from __future__ import annotations

from typing import Any

import numpy as np

from semiring.compilation import compiled, inner
from semiring.loglinear.keys import KeyIndex, find_keys
from semiring.loglinear.layout import Layout, score_pairs, score_table
from semiring.loglinear.rows import Array


def keyed_model(index: KeyIndex, layout: Layout, weights: Array) -> tuple[Any, ...]:
    """What `score_keys` needs. The index's keys are the layout's first attributes."""
    layout.check(weights)
    if layout.pairs is None:
        return index.slots, layout.labels, weights, weights.reshape(-1, layout.labels), None
    return index.slots, layout.labels, weights, None, (layout.pairs.starts, layout.pairs.columns)


@compiled
def score_keys(model: tuple[Any, ...], starts: Array, keys: Array, values: Array | None) -> Array:
    """scores[row, label] in the weights' precision, where row r has `keys[starts[r]:starts[r + 1]]`.

    Each key is worth its entry in `values`, or else 1. The starts are not checked.
    """
    return _score_keys(starts, keys, values, *model)


@compiled
def _score_keys(
    starts: Array, keys: Array, values: Any, slots: Array, labels: int, weights: Array, table: Any, pairs: Any
) -> Array:
    """numba leaves out the branch whose argument is None."""
    columns, scores = find_keys(keys, slots, np.bool_(False)), np.zeros((len(starts) - 1, labels), weights.dtype)
    if table is not None:
        score_table(starts, columns, values, table, scores)
    if pairs is not None:
        score_pairs(starts, columns, values, pairs[0], pairs[1], weights, scores)
    return scores


@compiled
def normalise(scores: Array) -> Array:
    """`log_softmax` of scores[row, label], in place and to single precision. A row of -inf stays so."""
    width = scores.shape[1]
    terms = np.zeros(width + 3)
    for row in range(len(scores)):
        peak = scores[row, 0]
        for label in range(width):
            peak = scores[row, label] if scores[row, label] > peak else peak
        if peak == -np.inf:
            continue
        for label in range(width):
            scores[row, label] -= peak
            terms[label] = _exp(np.float64(scores[row, label]))
        total = 0.0
        for i in range((width + 3) // 4):
            total += (terms[4 * i] + terms[4 * i + 1]) + (terms[4 * i + 2] + terms[4 * i + 3])
        log_total = np.float32(np.log(total))
        for label in range(width):
            scores[row, label] -= log_total
    return scores


@inner
def _exp(score: np.float64) -> Any:
    """Within 1e-10 for a score of at most 0, as the 64th power of a series. Unlike libm's, it runs in vectors."""
    x = (score if score > -32 else -32.0) * (1 / 64)
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(6):
        power *= power
    return power
