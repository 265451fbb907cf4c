"""From a derivation's cells to what it means, and back."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring.derivations import Cells, Found
from semiring.engine.lists import lists_of
from semiring.engine.sorting import sorted_rows


@dataclass(frozen=True)
class Output:
    """A function each way. `cells(output)` may leave out whole inputs, but gives every use of those that it names."""

    read: Callable[[Cells], Any]
    cells: Callable[[Any], Cells]

    def __call__(self, cells: Cells) -> Any:
        return self.read(cells)


@dataclass(frozen=True)
class Listing:
    """A list with an entry for each cell of `input` that is used: its index on the axis `value`, or on several.

    The list is sorted by the cells' indices on the axis `key`, or on several; with no key it is in written order.
    So `Listing("arc", value=0, key=1)` lists the head of each dependent.
    """

    input: str
    value: int | tuple[int, ...]
    key: int | tuple[int, ...] | None = None

    def __call__(self, cells: Cells) -> list[Any]:
        used = [cell if isinstance(cell, tuple) else (cell,) for cell in cells[self.input]]
        if self.key is not None:
            used.sort(key=operator.itemgetter(*_axes(self.key)))
        return list(map(operator.itemgetter(*_axes(self.value)), used))

    @functools.cached_property
    def value_axes(self) -> list[int]:
        return _axes(self.value)

    @functools.cached_property
    def hidden_axes(self) -> list[int]:
        """Those that order the list, but are not shown in it."""
        return [] if self.key is None else [axis for axis in _axes(self.key) if axis not in _axes(self.value)]

    def read_all(self, found: Found) -> list[Any]:
        starts, indices = found.uses(self.input)
        keys, shown = self.columns
        if len(keys):
            return lists_of(sorted_rows(starts, indices, keys, shown), starts, self._every_column)
        return lists_of(indices, starts, shown)

    @functools.cached_property
    def _every_column(self) -> np.ndarray:
        return np.arange(len(self.value_axes))

    @functools.cached_property
    def columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The axes of its key and of its value."""
        return np.array(_axes(() if self.key is None else self.key), np.int64), np.array(self.value_axes, np.int64)


def _axes(axes: int | tuple[int, ...]) -> list[int]:
    return [axes] if isinstance(axes, int) else list(axes)


OutputReader = Listing | Callable[[Cells], Any]
