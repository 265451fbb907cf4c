"""Scores and their gradient, arranged for a search that goes over the same rows again and again."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from semiring.compilation import compiled
from semiring.loglinear.layout import Layout
from semiring.loglinear.rows import Array, Rows
from semiring.runs import joined_ranges, starts_of

_NONE = np.zeros(0, np.uint32)


class Unrolled:
    """The layout's weight i is at `places[i]` here. Attributes with many labels come first, as a table with them all.

    Each use of another attribute is listed as its weights and the cells of the scores that they go to. So no loop has
    a length that the processor cannot foresee. Those lists last as long as their rows do.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, self.labels, self.size, self._table = layout, layout.labels, layout.size, layout
        self.places: Array | slice = slice(None)
        self._listed: WeakKeyDictionary[Rows, tuple[Any, ...]] = WeakKeyDictionary()
        if layout.pairs is None:
            return
        sizes, labels = layout.pairs.sizes, layout.pairs.columns
        wide = sizes >= max(self.labels / 4, 4)
        in_table = wide.repeat(sizes)
        self._table = Layout(int(wide.sum()), self.labels)
        self._table_row = np.where(wide, wide.cumsum() - 1, -1).astype(np.int32)
        self._starts, self._labels = starts_of(sizes * ~wide), labels[~in_table]
        self.size = self._table.size + len(self._labels)
        table_places = self._table_row.repeat(sizes) * np.int64(self.labels) + labels
        self.places = np.where(in_table, table_places, self._table.size + joined_ranges(self._starts[:-1], sizes))

    def __reduce__(self) -> tuple[type[Unrolled], tuple[Layout]]:
        return Unrolled, (self.layout,)

    def scores(self, weights: Array, rows: Rows) -> Array:
        in_table, cells, others, values = self._uses(rows)
        scores = self._table.scores(weights[: self._table.size], in_table)
        _add_at(scores.reshape(-1), cells, weights[self._table.size :], others, values)
        return scores

    def add_gradient(self, gradient: Array, rows: Rows, amounts: Array) -> None:
        """Add the sum of amounts[row, label] · f(row, label) to `gradient`."""
        in_table, cells, others, values = self._uses(rows)
        amounts = np.ascontiguousarray(amounts, gradient.dtype).reshape(len(rows), self.labels)
        table = gradient[: self._table.size].reshape(-1, self.labels)
        _spread_table(in_table.starts, in_table.columns, in_table.values, table, amounts)
        _add_at(gradient[self._table.size :], others, amounts.reshape(-1), cells, values)

    def _uses(self, rows: Rows) -> tuple[Any, ...]:
        """The rows over the table; and the cell, the weight and the value, if any, of each use of another weight."""
        if self.layout.pairs is None:
            return rows, _NONE, _NONE, None
        if rows not in self._listed:
            kind = np.uint32 if max(self.size, len(rows) * self.labels) < 2**32 else np.uint64
            spans, use_count = _spans(rows.columns, self._table_row, self._starts)
            cells, others = np.empty((2, use_count), kind)
            starts, columns = _list_uses(rows.starts, spans, self._labels, self.labels, cells, others)
            in_table = Rows(starts, columns, None if rows.values is None else rows.values[spans[:, 0] >= 0])
            values = None if rows.values is None else rows.values.repeat(spans[:, 2] - spans[:, 1])
            self._listed[rows] = in_table, cells, others, values
        return self._listed[rows]


@compiled
def _spans(columns: Array, table_row: Array, starts: Array) -> tuple[Array, int]:
    """Each entry's row of the table or -1, and where its other weights start and stop; and how many those are."""
    spans, count = np.empty((len(columns), 3), np.int64), 0
    for entry in range(len(columns)):
        attribute = np.uint32(columns[entry])
        if attribute < len(table_row):
            spans[entry, 0] = table_row[attribute]
            spans[entry, 1], spans[entry, 2] = starts[attribute], starts[attribute + np.uint32(1)]
        else:
            spans[entry, 0], spans[entry, 1], spans[entry, 2] = -1, 0, 0
        count += spans[entry, 2] - spans[entry, 1]
    return spans, count


@compiled
def _list_uses(
    starts: Array, spans: Array, labels: Array, width: int, cells: Array, weights: Array
) -> tuple[Array, Array]:
    """Fills `cells` and `weights`, and returns the starts and the columns of the rows over the table."""
    table_starts, columns = np.zeros(len(starts), np.int64), np.empty(len(spans), np.int32)
    use = kept = 0
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            columns[np.uint64(kept)] = spans[entry, 0]
            kept += spans[entry, 0] >= 0
            for weight in range(np.uint64(spans[entry, 1]), np.uint64(spans[entry, 2])):
                cells[np.uint64(use)], weights[np.uint64(use)] = row * width + labels[weight], weight
                use += 1
        table_starts[row + 1] = kept
    return table_starts, columns[:kept].copy()


@compiled
def _spread_table(starts: Array, columns: Array, values: Array | None, table: Array, amounts: Array) -> None:
    attributes, labels = table.shape
    for row in range(len(amounts)):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            attribute = np.uint32(columns[entry])
            if attribute < attributes:
                for label in range(labels):
                    amount = amounts[row, label]
                    table[attribute, label] += amount if values is None else amount * values[entry]


@compiled
def _add_at(target: Array, targets: Array, source: Array, sources: Array, values: Array | None) -> None:
    for i in range(len(targets)):
        target[targets[i]] += source[sources[i]] if values is None else source[sources[i]] * values[i]
