"""Averaged AdaGrad: a step after each batch, with a rate of its own for each weight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring.compilation import compiled, inner
from semiring.engine.linking import prefetch
from semiring.loglinear.batches import Batch
from semiring.loglinear.layout import Layout, list_pairs, room_for_pairs
from semiring.loglinear.options import Options
from semiring.loglinear.rows import Array, Rows

_NEGLIGIBLE = 0.003  # smaller residuals move no weight, which spares nearly all the writes
_DAMPING = 0.05  # added to the sum of squares, so that a weight's first small gradient makes a small step


@dataclass(frozen=True, eq=False)
class Walk:
    """The arrays that each pass updates in place, in single precision, because memory traffic sets the speed."""

    weights: Array
    past: Array  # [weight, 2]: its sum of squared gradients, and its sum of steps, each times the clock at that step

    @staticmethod
    def start(layout: Layout, weights: Array | None, damping: Array | None) -> Walk:
        first = np.zeros(layout.size, np.float32) if weights is None else np.array(weights, np.float32)
        past = np.zeros((layout.size, 2), np.float32)
        if damping is not None:
            past[:, 0] = np.float32(damping).repeat(layout.labels if layout.pairs is None else layout.pairs.sizes)
        return Walk(first, past)

    def result(self, passes: int, options: Options) -> Array:
        """The weights averaged over all steps, step t counting t times. Averaging would spoil L1's exact zeros."""
        if options.l1 or not passes:
            return self.weights
        averaged = self.past[:, 1] / np.float32(-(passes**2))
        averaged += self.weights
        return averaged


def run_pass(walk: Walk, number: int, batches: Sequence[Batch], layout: Layout, options: Options) -> float:
    """Pass `number`, from 0, over the batches in a seeded order. Returns the sum of their log-likelihoods."""
    random = np.random.default_rng([options.seed, number])
    total = 0.0
    for done, index in enumerate(random.permutation(len(batches))):
        batch = batches[index]
        features = list(batch.features)
        if options.dropout:
            features[0] = _thinned(features[0], options.dropout, random)
        scores = [layout.scores(walk.weights, rows) for rows in features]
        if options.dropout:
            scores[0] *= 1 / (1 - options.dropout)
        log_likelihood, residuals = batch.residuals(scores)
        total += log_likelihood
        clock = (number + done / len(batches)) ** 2
        for rows, residual in zip(features, residuals, strict=True):
            amounts = np.ascontiguousarray(residual, np.float64).reshape(len(rows), layout.labels)
            walked = walk.weights, walk.past, np.float32(options.rate), np.float32(clock)
            if layout.pairs is None:
                _step_table(rows.starts, rows.columns, rows.values, amounts, *walked)
            else:
                pairs = layout.pairs
                _step_pairs(rows.starts, rows.columns, rows.values, amounts, pairs.starts, pairs.columns, *walked)
    if options.l1 or options.l2:
        _shrink(walk.weights, walk.past, options.l1, options.l2, options.rate, (number + 1.0) ** 2)
    return total


def _thinned(rows: Rows, dropout: float, random: np.random.Generator) -> Rows:
    count = len(rows.columns)
    draws = random.bit_generator.random_raw(count // 4 + 1).view(np.uint16)[:count]
    dropped = (draws < int(dropout * 65536)).view(np.int8)
    return Rows(rows.starts, rows.columns | -dropped, rows.values)


@inner
def _step(weight: np.uint64, gradient: Any, weights: Array, past: Array, rate: Any, clock: Any) -> None:
    squares = past[weight, 0] + gradient * gradient
    step = rate * gradient / np.sqrt(squares + np.float32(_DAMPING))
    weights[weight] += step
    past[weight, 0] = squares
    past[weight, 1] += clock * step


@compiled
def _step_table(
    starts: Array,
    columns: Array,
    values: Array | None,
    amounts: Array,
    weights: Array,
    past: Array,
    rate: Any,
    clock: Any,
) -> None:
    width = amounts.shape[1]
    attributes = len(weights) // width
    for row in range(len(amounts)):
        for label in range(width):
            amount = amounts[row, label]
            if abs(amount) < _NEGLIGIBLE:
                continue
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                attribute = np.int64(np.uint32(columns[entry]))
                if attribute < attributes:
                    gradient = np.float32(amount if values is None else amount * values[entry])
                    _step(np.uint64(attribute * width + label), gradient, weights, past, rate, clock)


@compiled
def _step_pairs(
    starts: Array,
    columns: Array,
    values: Array | None,
    amounts: Array,
    firsts: Array,
    labels: Array,
    weights: Array,
    past: Array,
    rate: Any,
    clock: Any,
) -> None:
    width = amounts.shape[1]
    partial, whole = room_for_pairs(starts, width)
    moving = np.empty(width + 1, np.uint64)
    for row in range(len(amounts)):
        count = 0
        for label in range(width):
            moving[count] = label
            count += not abs(amounts[row, label]) < _NEGLIGIBLE
        if not count:
            continue
        pairs, wholes = list_pairs(
            columns, starts[row], starts[row + 1], firsts, labels, weights, width, partial, whole
        )
        kept = np.uint64(0)
        for i in range(pairs):
            pair, entry = partial[i, 0], partial[i, 1]
            partial[kept, 0], partial[kept, 1] = pair, entry
            kept += np.uint64(not abs(amounts[row, np.uint32(labels[pair])]) < _NEGLIGIBLE)
        for i in range(wholes):
            for j in range(count):
                partial[kept, 0], partial[kept, 1] = whole[i, 0] + moving[j], whole[i, 1]
                kept += np.uint64(1)
        for k in range(kept):
            prefetch(past, 8 * np.int64(partial[k, 0]))
        for k in range(kept):
            amount = amounts[row, np.uint32(labels[partial[k, 0]])]
            gradient = np.float32(amount if values is None else amount * values[partial[k, 1]])
            _step(partial[k, 0], gradient, weights, past, rate, clock)


@compiled
def _shrink(weights: Array, past: Array, l1: float, l2: float, rate: float, clock: float) -> None:
    """The penalty is one more term of the sum, taken once a pass by a proximal step."""
    for i in range(len(weights)):
        weight = weights[i]
        if weight != 0:
            own_rate = rate / np.sqrt(past[i, 0] + _DAMPING)
            size = max(abs(weight) - own_rate * l1, 0.0) / (1 + own_rate * l2)
            weights[i] = size if weight > 0 else -size
            past[i, 1] += clock * (weights[i] - weight)
