"""From the keys of attributes to log probabilities, in calls that compiled code can make too."""

from __future__ import annotations

from typing import Any

import numpy as np

from semiring.compilation import compiled
from semiring.loglinear.keys import KeyIndex, find_keys
from semiring.loglinear.layout import Layout, score_rows
from semiring.loglinear.rows import Array


def keyed_model(index: KeyIndex, layout: Layout, weights: Array) -> tuple[Any, ...]:
    """What `score_keys` needs. The index's keys are the layout's first attributes."""
    return index.slots, *layout.arguments(weights)


@compiled
def score_keys(model: tuple[Any, ...], starts: Array, keys: Array) -> Array:
    """scores[row, label], where row r has `keys[starts[r]:starts[r + 1]]`. The starts are not checked."""
    slots, weights, width, firsts, labels = model
    return score_rows(starts, find_keys(keys, slots, np.bool_(False)), None, weights, width, firsts, labels)


@compiled
def normalise(scores: Array) -> Array:
    """`log_softmax` of scores[row, label], in place. A row of -inf stays so."""
    for row in range(len(scores)):
        peak = scores[row, 0]
        for label in range(scores.shape[1]):
            peak = max(peak, scores[row, label])
        if peak > -np.inf:
            total = peak - peak
            for label in range(scores.shape[1]):
                scores[row, label] -= peak
                total += np.exp(scores[row, label])
            total = np.log(total)
            for label in range(scores.shape[1]):
                scores[row, label] -= total
    return scores
