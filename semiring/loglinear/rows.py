"""Sparse rows of attributes: what a log-linear model sees of its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semiring.errors import SemiringError
from semiring.runs import joined_ranges, starts_of

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Rows:
    """Row r holds the attributes `columns[starts[r]:starts[r + 1]]`, each worth its entry in `values`, or else 1.

    A column that the model does not have, such as -1, is skipped.
    """

    starts: Array
    columns: Array
    values: Array | None = None

    def __post_init__(self) -> None:
        starts = np.ascontiguousarray(self.starts, np.int64)
        columns = np.ascontiguousarray(self.columns, np.int32)
        object.__setattr__(self, "starts", starts)
        object.__setattr__(self, "columns", columns)
        if starts.ndim != 1 or columns.ndim != 1 or not len(starts) or starts[0] or starts[-1] != len(columns):
            raise SemiringError("the starts of rows must run from 0 to the number of columns")
        if np.count_nonzero(starts[1:] < starts[:-1]):
            raise SemiringError("the starts of rows must not decrease")
        if self.values is not None:
            values = np.ascontiguousarray(self.values, np.float64)
            if values.shape != columns.shape or np.count_nonzero(np.isfinite(values)) < len(values):
                raise SemiringError("each attribute needs one finite value")
            object.__setattr__(self, "values", values)

    @staticmethod
    def fixed(columns: ArrayLike) -> Rows:
        """Binary rows from columns[row, template]."""
        table = np.ascontiguousarray(columns, np.int32)
        count, width = table.shape
        starts = np.arange(0, table.size + 1, width) if width else np.zeros(count + 1, np.int64)
        return _trusted(starts, table.ravel(), None)

    @staticmethod
    def from_matrix(matrix: ArrayLike) -> Rows:
        """The entries of matrix[row, attribute] that are not zero."""
        dense = np.asarray(matrix, np.float64)
        rows, columns = np.nonzero(dense)
        return Rows(np.searchsorted(rows, np.arange(len(dense) + 1)), columns, dense[rows, columns])

    @staticmethod
    def joined(parts: Sequence[Rows]) -> Rows:
        """The rows of each part, one after another."""
        starts = starts_of(np.concatenate([part.sizes for part in parts]))
        binary = all(part.values is None for part in parts)
        values = None if binary else np.concatenate([part.amounts for part in parts])
        return _trusted(starts, np.concatenate([part.columns for part in parts]), values)

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def amounts(self) -> Array:
        """The values, with ones for binary rows."""
        return np.ones(len(self.columns)) if self.values is None else self.values

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, rows: ArrayLike) -> Rows:
        """These rows, in this order."""
        rows = np.asarray(rows, np.int64)
        firsts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - firsts
        return self._entries(starts_of(sizes), joined_ranges(firsts, sizes))

    def beside(self, other: Rows) -> Rows:
        """Each row followed by the same row of `other`."""
        both = Rows.joined([self, other]).take(np.arange(2 * len(self)).reshape(2, -1).T.ravel())
        return _trusted(both.starts[::2].copy(), both.columns, both.values)

    def without_unknown(self) -> Rows:
        """The same rows, less the column -1."""
        kept = np.flatnonzero(self.columns >= 0)
        return self._entries(np.searchsorted(kept, self.starts), kept)

    def _entries(self, starts: Array, entries: Array) -> Rows:
        return _trusted(starts, self.columns[entries], None if self.values is None else self.values[entries])


def _trusted(starts: Array, columns: Array, values: Array | None) -> Rows:
    """Rows made from rows need no checks, which would cost more than a small batch's work."""
    rows = object.__new__(Rows)
    vars(rows).update(starts=starts, columns=columns, values=values)
    return rows
