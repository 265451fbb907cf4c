"""A call's arrays, and its members sorted by their lengths."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring.compilation import brief
from semiring.engine.jobs import Job, jobs_of
from semiring.engine.plan import Plan
from semiring.engine.records import DOUBLE, MEMBER, SINGLE, address, tagged_address
from semiring.language.affine import Affine
from semiring.language.cells import MAX_RANK


@dataclass(frozen=True, eq=False)
class Grouping:
    """The members of a batch, sorted by their lengths."""

    shapes: list[tuple[int, ...]]
    counts: list[int]
    order: np.ndarray
    is_batch: bool

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def alike(shape: tuple[int, ...], batch: int | None) -> "Grouping":
        count = 1 if batch is None else batch
        return Grouping([shape], [count], np.arange(count), batch is not None)

    @staticmethod
    def by_lengths(lengths: np.ndarray, is_batch: bool) -> "Grouping":
        order, groups = np.lexsort(lengths.T), np.empty((1 + lengths.shape[1], len(lengths)), np.int64)
        counts, *columns = groups[:, : _find_groups(lengths, order, groups)].tolist()
        shapes = list(zip(*columns, strict=True))
        if len(shapes) == 1:
            return Grouping.alike(shapes[0], len(order) if is_batch else None)
        return Grouping(shapes, counts, order, is_batch)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """[member, which length]."""
        lengths = np.empty((len(self.order), len(self.shapes[0])), np.int64)
        lengths[self.order] = np.repeat(self.shapes, self.counts, axis=0)
        return lengths

    def planned(self, plan: Callable[[tuple[int, ...]], Plan]) -> "Layout":
        plans = tuple(map(plan, self.shapes))
        return _layout_of_alike(self, plans) if len(plans) == 1 else Layout(self, plans)


@brief
def _find_groups(lengths: Any, order: Any, groups: Any) -> int:
    """Each run of the order that has the same lengths gets a column: its size, then those. Returns how many."""
    count = 0
    for member in order:
        is_new = count == 0
        for which in range(lengths.shape[1]):
            is_new = is_new or lengths[member, which] != groups[1 + which, count - 1]
            groups[1 + which, count] = lengths[member, which]
        groups[0, count] = 0
        count += is_new
        groups[0, count - 1] += 1
    return count


class Layout:
    """All of a batch but its arrays."""

    def __init__(self, grouping: Grouping, plans: tuple[Plan, ...]) -> None:
        self.grouping, self.plans = grouping, plans
        self.size, self.order = len(grouping.order), grouping.order
        self._own_plans = np.array([p.address for p in plans]).repeat(grouping.counts) if plans[1:] else self.order
        self.addresses = address(self.order), address(self._own_plans)
        """Of its order, and of its members' plans in that order, which only guests and blocks with no plan need."""
        self.template = plans[-1].template
        self.goal_count = plans[0].goal_count
        self.keys, self.looked_up = self.template.keys, self.template.looked_up
        for plan in plans:
            if plan.template is not self.template:
                self.keys, self.looked_up = self.keys | plan.template.keys, self.looked_up | plan.template.looked_up
        ranks = self.template.input_ranks
        self.weights = {name: (number, ranks[name]) for number, name in enumerate(ranks) if name not in self.keys}
        """The number and the rank of each input of weights, given or not."""
        self._jobs: dict[tuple[int, bool, bool], list[Job]] = {}

    @functools.cached_property
    def groups(self) -> np.ndarray:
        """Each member's plan, by its number."""
        return np.repeat(np.arange(len(self.plans)), self.grouping.counts)[self.order.argsort()]

    @functools.cached_property
    def lookups(self) -> dict[str, int]:
        """For each input that is only looked up, or copied to every member, how many cells that takes in all."""
        cells, direct = Counter[str](), set()
        for plan, count in zip(self.plans, self.grouping.counts, strict=True) if self.keys else ():
            for store, size in zip(plan.template.stores, plan.tables["size"].tolist(), strict=True):
                is_copied_often = store.name not in plan.template.lowered.batched and not store.shifted
                if store.kind == MEMBER and (len(store.streams) > 1 or is_copied_often):
                    cells[store.name] += size * count
                elif store.streams:
                    direct.add(store.name)
        return {name: count for name, count in cells.items() if name not in direct}

    def jobs(self, least_cycles: int = 0, hosted: bool = True, in_lanes: bool = True) -> list[Job]:
        """Unless `hosted`, each member has a chart of its own lengths. Unless `in_lanes`, it runs alone."""
        if (jobs := self._jobs.get(key := (least_cycles, hosted, in_lanes))) is None:
            hosted = hosted and len(self.plans) > 1
            jobs = self._jobs[key] = jobs_of(self.plans, self.grouping.counts, hosted, least_cycles, in_lanes)
        return jobs


_layout_of_alike = functools.lru_cache(maxsize=256)(Layout)


class Batch:
    """Weights are float64 or float32, and keys int32, all contiguous. They are the caller's own arrays if those are."""

    single_marginals: Collection[str] = ()
    parameter = 0
    """See `formulas.parameter`."""

    def __init__(
        self,
        layout: Layout,
        arrays: Mapping[str, np.ndarray],
        batched: Collection[str],
        starts: Mapping[str, np.ndarray],
    ) -> None:
        self.layout, self.batched, self.starts = layout, batched, starts
        self.arrays: dict[str, np.ndarray] = {}
        self.addresses = [0] * len(layout.template.inputs)
        self._hold(arrays)
        self.weights = tuple([name for name in arrays if name not in layout.keys])
        self._records = self._describe_arrays()
        self.records_address = address(self._records)
        self.derived: dict[Any, Any] = {}
        """What other modules have worked out from its shapes."""

    def _hold(self, arrays: Mapping[str, np.ndarray]) -> None:
        layout = self.layout
        for name, given in arrays.items():
            stays_single = given.dtype is SINGLE and name not in layout.looked_up
            own = _as_keys(given) if name in layout.keys else np.asarray(given, SINGLE if stays_single else DOUBLE, "C")
            self.arrays[name], self.addresses[layout.template.input_numbers[name]] = own, tagged_address(own)

    def _describe_arrays(self) -> np.ndarray:
        """An ARRAY for each input."""
        rows = []
        for name, rank in self.layout.template.input_ranks.items():
            array = self.arrays.get(name, _NOTHING)
            shape = (
                array.shape[name in self.batched :] if name in self.arrays and name not in self.starts else (0,) * rank
            )
            member_stride = array.size // max(self.layout.size, 1) if name in self.batched else 0
            start = address(self.starts[name]) if name in self.starts else 0
            rows += [array.size, rank, member_stride, start, *shape, *(0,) * (MAX_RANK - rank)]
        return np.array(rows, np.int64)

    def is_shared(self, name: str) -> bool:
        return name not in self.batched and name not in self.starts

    def is_written_whole(self, name: str) -> bool:
        """Whether a pass sets every cell of an input's marginals, which has no padding then."""
        plans = self.layout.plans
        fills = len(plans) == 1 and name in self.batched and name in plans[0].template.written_whole
        return fills and self.layout.size > 0 and self.shape_of(name, 0) == self.arrays[name].shape[1:]

    def plan_of(self, member: int) -> Plan:
        return self.layout.plans[self.layout.groups[member]]

    def shape_of(self, name: str, member: int) -> tuple[int, ...]:
        """An input's shape within a member's lengths."""
        plan = self.plan_of(member)
        return tuple(
            Affine.of(size).at(plan.lengths) for size in plan.template.inputs[plan.template.input_numbers[name]].shape
        )

    def room_for(self, name: str) -> tuple[int, ...]:
        """An input's shape at the lengths that the padded inputs have room for, or else at the greatest."""
        template = self.layout.template
        room = self.layout.grouping.lengths.max(axis=0, initial=0).tolist()
        for table in template.inputs:
            if table.name in self.arrays and table.name not in self.starts:
                for size, actual in zip(table.shape[::-1], self.arrays[table.name].shape[::-1], strict=False):
                    for length in Affine.of(size).terms:
                        room[length.order] = actual - size.constant
        return tuple(Affine.of(size).at(tuple(room)) for size in template.inputs[template.input_numbers[name]].shape)

    def of_member(self, name: str, array: np.ndarray, member: int) -> np.ndarray:
        """A view of one member's part of a contiguous array that is shaped like an input."""
        shape = self.shape_of(name, member)
        if name in self.starts:
            return array.reshape(-1)[self.starts[name][member] :][: math.prod(shape)].reshape(shape)
        within: Any = (*map(slice, shape), ...)
        return (array[member, ...] if name in self.batched else array)[within]

    def offsets(self, name: str, members: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Where cells are in an input, flattened. Each has its member, and a row of indices."""
        array, layout = self.arrays[name], self.layout
        sizes: Any = array.shape[name in self.batched :]
        if name in self.starts:
            sizes = np.array([self.shape_of(name, member) for member in range(layout.size)])[members].T
        offsets = np.zeros(len(members), np.int64)
        for size, column in zip(sizes, indices.T, strict=True):
            offsets *= size
            offsets += column
        if name in self.batched:
            offsets += members * math.prod(sizes)
        return offsets + self.starts[name][members] if name in self.starts else offsets

    def with_arrays(self, arrays: Mapping[str, np.ndarray]) -> "Batch":
        """The same, with other arrays of the same shapes."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        twin.arrays, twin.addresses = self.arrays.copy(), self.addresses.copy()
        twin._hold(arrays)
        return twin

    def with_single_marginals(self) -> "Batch":
        """The same, but members' own inputs that are float32 get marginals that are float32 too."""
        twin, singles = self.with_arrays({}), (name for name in self.weights if self.arrays[name].dtype is SINGLE)
        twin.single_marginals = [name for name in singles if not self.is_shared(name)]
        return twin

    def emptied(self) -> "Batch":
        """One to call `with_arrays` on later, which keeps none of the caller's arrays alive."""
        return self.with_arrays(dict.fromkeys(self.arrays, _NOTHING))


_NOTHING = np.zeros(0)


def _as_keys(array: np.ndarray) -> np.ndarray:
    """What is no int32, and so may only be padding, becomes -2, which is refused if it is used."""
    if array.dtype == np.int32:
        return np.asarray(array, order="C")
    with np.errstate(invalid="ignore"):
        keys = array.astype(np.int32, order="C")
    keys[keys != array] = -2
    return keys
