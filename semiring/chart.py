"""What `inside` and `outside` return."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring.engine.charts import MemberChart, value_at
from semiring.engine.records import ITEMS
from semiring.semirings import Semiring, widened


@dataclass(frozen=True)
class Numbered:
    """Explicit items whose names are their numbers."""

    count: int

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, slice):
            return range(self.count)[item]
        if not isinstance(item, int | np.integer) or not 0 <= item < self.count:
            raise KeyError(f"{item!r} is not in this chart, whose items are numbered from 0 to {self.count - 1}")
        return item


Numbers = Mapping[Hashable, int] | Numbered
"""From an explicit item to its number."""


class Chart:
    """Each item's value: `chart["span", i, j]` for a builder's items, and `chart[item]` for explicit ones.

    `chart["span"]` and `chart["span", 0, :]` are arrays. For a batch of inputs the result is a list, in which a member
    that is too short to have an item gives zero.
    """

    def __init__(self, semiring: Semiring, members: list[MemberChart], is_batch: bool, numbers: Numbers | None) -> None:
        self.semiring, self._members, self._is_batch, self._numbers = semiring, members, is_batch, numbers

    def __getitem__(self, item: Any) -> Any:
        if self._numbers is not None:
            name, *indices = "item", self._numbers[item]
        else:
            name, *indices = item if isinstance(item, tuple) else (item,)
        if not all(isinstance(index, int | np.integer | slice | range) for index in indices):
            raise KeyError(f"{item!r}: a chart takes a table's name, and then whole numbers or slices")
        found = [_cells(member, name, indices) for member in self._members]
        if found and not any(has_them for _, has_them in found):
            shapes = (f"{table}{list(shape)}" for table, (_, shape) in _tables(self._members[0]).items())
            raise KeyError(f"{item!r} is not in this chart, whose tables are {', '.join(shapes)}")
        values = [self._values(member, cells) for member, (cells, _) in zip(self._members, found, strict=True)]
        return values if self._is_batch else values[0]

    def _values(self, member: MemberChart, cells: np.ndarray) -> Any:
        semiring = self.semiring
        if not cells.ndim:
            return value_at(member, int(cells), semiring)
        if isinstance(member.values, np.ndarray) and type(semiring.zero) is float and widened(semiring) is semiring:
            return np.where(cells < 0, semiring.zero, member.values[cells, 0])
        table = as_table([value_at(member, cell, semiring) for cell in cells.ravel().tolist()], semiring)
        return table.reshape(cells.shape + table.shape[1:])

    @property
    def goal(self) -> Any:
        """The goal's value; a list for a batch."""
        goals = [(m, m.plan.header["goal"] + g) for m in self._members for g in range(m.plan.goal_count)]
        values = [value_at(member, cell, self.semiring) for member, cell in goals]
        return values if self._is_batch or len(values) != 1 else values[0]


def as_table(values: Sequence[Any], semiring: Semiring) -> np.ndarray:
    """Floats and booleans make an array of their kind, and tuples of floats one more axis. The rest stay objects."""
    zero = semiring.zero
    if isinstance(zero, bool) or all(isinstance(p, float) for p in (zero if isinstance(zero, tuple) else [zero])):
        return np.array([zero, *values])[1:]
    return np.fromiter(values, object, len(values))


def _tables(member: MemberChart) -> dict[str, tuple[int, tuple[int, ...]]]:
    """Each table of items, with its number among the stores and its shape."""
    plan = member.plan
    return {
        store.name: (number, tuple(size.at(plan.lengths) for size in store.shape))
        for number, store in enumerate(plan.template.stores)
        if store.kind == ITEMS
    }


def _cells(member: MemberChart, name: str, indices: Sequence[Any]) -> tuple[np.ndarray, bool]:
    """(the cells of these items, with -1 for one that is not stored; whether the member has such items)."""
    number, shape = _tables(member).get(name, (-1, ()))
    if number < 0 or len(indices) > len(shape):
        return np.array(-1), False
    indices = [*indices, *[slice(None)] * (len(shape) - len(indices))]
    axes = [np.array(range(n)[i] if isinstance(i, slice) else i, int) for i, n in zip(indices, shape, strict=True)]
    result = [len(axis) for axis in axes if axis.ndim]
    if not all(axis.ndim or 0 <= axis < size for axis, size in zip(axes, shape, strict=True)):
        return np.full(result, -1), False
    table, skew, grid = (
        member.plan.tables[number],
        member.plan.template.stores[number].skew,
        np.ix_(*map(np.ravel, axes)),
    )
    coordinates = grid if skew is None else [sum(c * axis for c, axis in zip(row, grid, strict=True)) for row in skew]
    cells, stored = table["base"], np.True_
    for at, low, size, stride in zip(coordinates, table["lows"], table["dims"], table["strides"], strict=False):
        cells, stored = cells + (at - low) * stride, stored & (low <= at) & (at < low + size)
    return np.where(stored, cells, -1).reshape(result), True
