"""Which (attribute, label) pairs have a weight, and the scores that they give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semiring.compilation import compiled, inner
from semiring.engine.linking import prefetch
from semiring.errors import SemiringError
from semiring.loglinear.rows import Array, Rows


@dataclass(frozen=True, eq=False)
class Layout:
    """The features of a model: each is an attribute of x paired with a label y.

    With no `pairs`, every pair is a feature, and the weights are a flat [attributes, labels] table. Otherwise row a of
    `pairs` lists the labels that attribute a has weights for, and the weights follow that order.
    Features f(x, y) of any other form are attributes of a row for each (x, y), with one label.
    """

    attributes: int
    labels: int = 1
    pairs: Rows | None = None

    def __post_init__(self) -> None:
        if self.attributes < 0 or self.labels < 1:
            raise SemiringError("a layout needs at least one label")
        if self.pairs is not None:
            labels = self.pairs.columns
            if len(self.pairs) != self.attributes or ((labels < 0) | (labels >= self.labels)).any():
                raise SemiringError("a layout's pairs do not fit its attributes and labels")
            if not np.isin(np.flatnonzero(labels[1:] <= labels[:-1]) + 1, self.pairs.starts, kind="table").all():
                raise SemiringError("a layout must list each attribute's labels in rising order")

    @staticmethod
    def of_pairs(attributes: int, labels: int, attribute: Array, label: Array) -> Layout:
        """Weights for just these pairs, which may repeat."""
        codes = np.sort((attribute.astype(np.int64) * labels + label)[attribute >= 0])
        codes = codes[np.diff(codes, prepend=-1) != 0]
        starts = np.searchsorted(codes, np.arange(attributes + 1) * labels)
        return Layout(attributes, labels, Rows(starts, codes % labels))

    @staticmethod
    def seen(attributes: int, labels: int, rows: Rows, targets: ArrayLike, *, frequent: float = np.inf) -> Layout:
        """Weights for the pairs of a row's attributes with its target, and for every label of an attribute that
        occurs at least `frequent` times."""
        full = np.flatnonzero(np.bincount(rows.columns[rows.columns >= 0]) >= frequent)
        attribute = np.concatenate([rows.columns, np.repeat(full, labels)])
        label = np.concatenate([np.repeat(targets, np.diff(rows.starts)), np.tile(np.arange(labels), len(full))])
        return Layout.of_pairs(attributes, labels, attribute, label)

    @property
    def size(self) -> int:
        return self.attributes * self.labels if self.pairs is None else len(self.pairs.columns)

    def coordinates(self, weights: Array) -> tuple[Array, Array]:
        """The attribute and the label of the weights with these indices."""
        if self.pairs is None:
            return np.divmod(weights, self.labels)
        return np.searchsorted(self.pairs.starts, weights, side="right") - 1, self.pairs.columns[weights]

    def only(self, weights: Array) -> tuple[Array, Layout]:
        """The attributes that have one of the weights with these rising indices, and the layout of just those."""
        attribute, label = self.coordinates(weights)
        kept, attribute = np.unique(attribute, return_inverse=True)
        return kept, Layout.of_pairs(len(kept), self.labels, attribute, label)

    def scores(self, weights: Array, rows: Rows) -> Array:
        """scores[row, label] = v · f(row, label), in the weights' own precision."""
        self.check(weights)
        scores = np.zeros((len(rows), self.labels), weights.dtype)
        if self.pairs is None:
            score_table(rows.starts, rows.columns, rows.values, weights.reshape(-1, self.labels), scores)
        else:
            pairs = self.pairs
            score_pairs(rows.starts, rows.columns, rows.values, pairs.starts, pairs.columns, weights, scores)
        return scores

    def check(self, weights: Array) -> None:
        if weights.shape != (self.size,) or weights.dtype.kind != "f" or not weights.flags.c_contiguous:
            raise SemiringError(f"expected {self.size:,} weights in a flat float array, found shape {weights.shape}")


_AHEAD = 32
_AT_ONCE = 4  # most attributes have no more labels than this

# Indices are unsigned: that spares numba's test for negative ones, and turns the column -1 into one that is too large.


@compiled
def score_table(starts: Array, columns: Array, values: Array | None, table: Array, scores: Array) -> None:
    """Known attributes are listed with no branch, and added four at a time, so that their cache misses overlap."""
    attributes, labels = table.shape
    known = np.empty(len(columns) + 1, np.uint32)
    for row in range(len(scores)):
        count = 0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            attribute = np.uint32(columns[entry])
            if values is None:
                coming = max(columns[min(entry + np.uint64(_AHEAD), np.uint64(len(columns) - 1))], 0) * table.strides[0]
                for line in range(4):
                    prefetch(table, coming + min(64 * line, table.strides[0] - 1))
                known[np.uint64(count)] = attribute
                count += attribute < attributes
            elif attribute < attributes:
                for label in range(labels):
                    scores[row, label] += table[attribute, label] * values[entry]
        for i in range(count // 4):
            a, b, c, d = known[4 * i], known[4 * i + 1], known[4 * i + 2], known[4 * i + 3]
            for label in range(labels):
                scores[row, label] += (table[a, label] + table[b, label]) + (table[c, label] + table[d, label])
        for i in range(count - count % 4, count):
            a = known[i]
            for label in range(labels):
                scores[row, label] += table[a, label]


@compiled
def score_pairs(
    starts: Array, columns: Array, values: Array | None, firsts: Array, labels: Array, weights: Array, scores: Array
) -> None:
    width = scores.shape[1]
    partial, whole = room_for_pairs(starts, width)
    for row in range(len(scores)):
        pairs, wholes = list_pairs(
            columns, starts[row], starts[row + 1], firsts, labels, weights, width, partial, whole
        )
        for i in range(wholes):
            first, entry = whole[i, 0], whole[i, 1]
            for label in range(np.uint64(width)):
                scores[row, label] += (
                    weights[first + label] if values is None else weights[first + label] * values[entry]
                )
        for i in range(pairs):
            pair, entry = partial[i, 0], partial[i, 1]
            scores[row, np.uint32(labels[pair])] += weights[pair] if values is None else weights[pair] * values[entry]


@compiled
def room_for_pairs(starts: Array, width: int) -> tuple[Array, Array]:
    longest = 0
    for row in range(len(starts) - 1):
        longest = max(longest, starts[row + 1] - starts[row])
    return np.empty((longest * width + _AT_ONCE, 2), np.uint64), np.empty((longest, 2), np.uint64)


@inner
def list_pairs(
    columns: Array,
    start: int,
    stop: int,
    firsts: Array,
    labels: Array,
    weights: Array,
    width: int,
    partial: Array,
    whole: Array,
) -> tuple[Any, Any]:
    """Fills `partial` with (weight, entry) for a row's pairs, and `whole` with (first weight, entry) for those of its
    attributes that have many labels and lack none; returns both counts.

    A loop over each attribute's own labels would cost a wrongly foreseen branch, and wait for each cache miss.
    """
    unknown, last, one = np.uint64(len(firsts) - 1), np.uint64(len(columns) - 1), np.uint64(1)
    pairs = wholes = np.uint64(0)
    for entry in range(np.uint64(start), np.uint64(stop)):
        prefetch(firsts, 8 * np.int64(columns[min(entry + np.uint64(_AHEAD), last)]))
        coming = firsts[min(np.uint64(columns[min(entry + np.uint64(_AHEAD // 2), last)]), unknown)]
        prefetch(labels, coming * labels.itemsize)
        prefetch(weights, coming * weights.itemsize)
        attribute = min(np.uint64(columns[entry]), unknown)
        first = np.uint64(firsts[attribute])
        count = np.uint64(firsts[min(attribute + one, unknown)]) - first
        for i in range(np.uint64(_AT_ONCE)):
            partial[pairs + i, 0], partial[pairs + i, 1] = first + i, entry
        if count > _AT_ONCE:
            if count == width:
                whole[wholes, 0], whole[wholes, 1] = first, entry
                wholes += one
                continue
            for i in range(np.uint64(_AT_ONCE), count):
                partial[pairs + i, 0], partial[pairs + i, 1] = first + i, entry
        pairs += count
    return np.int64(pairs), np.int64(wholes)
