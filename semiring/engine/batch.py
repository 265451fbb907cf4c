"""A call's arrays, as kernels read them."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from semiring.engine.layouts import Layout
from semiring.engine.plan import Plan
from semiring.engine.records import DOUBLE, SINGLE, address, tagged_address
from semiring.language.affine import Affine
from semiring.language.cells import MAX_RANK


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
        layout = self.layout
        fills = not layout.shelf and name in self.batched and name in layout.template.written_whole
        return fills and layout.size > 0 and self._shape_in(layout.longest, name) == self.arrays[name].shape[1:]

    def shapes_of(self, name: str) -> np.ndarray:
        """[member, axis]: an input's shape within each member's lengths."""
        if (shapes := self.derived.get(name)) is None:
            layout = self.layout
            lengths: Any = layout.lengths.T if layout.shelf else layout.longest.lengths
            shapes = np.empty((layout.size, layout.template.input_ranks[name]), np.int64)
            for axis, size in enumerate(layout.template.inputs[layout.template.input_numbers[name]].shape):
                shapes[:, axis] = Affine.of(size).at(lengths)
            self.derived[name] = shapes
        return shapes

    @staticmethod
    def _shape_in(plan: Plan, name: str) -> tuple[int, ...]:
        return tuple(
            Affine.of(size).at(plan.lengths) for size in plan.template.inputs[plan.template.input_numbers[name]].shape
        )

    def room_for(self, name: str) -> tuple[int, ...]:
        """An input's shape at the lengths that the padded inputs have room for, or else at the greatest."""
        template = self.layout.template
        room = self.layout.lengths.max(axis=0, initial=0).tolist()
        for table in template.inputs:
            if table.name in self.arrays and table.name not in self.starts:
                for size, actual in zip(table.shape[::-1], self.arrays[table.name].shape[::-1], strict=False):
                    for length in Affine.of(size).terms:
                        room[length.order] = actual - size.constant
        return tuple(Affine.of(size).at(tuple(room)) for size in template.inputs[template.input_numbers[name]].shape)

    def of_member(self, name: str, array: np.ndarray, member: int) -> np.ndarray:
        """A view of one member's part of a contiguous array that is shaped like an input."""
        shape = self.shapes_of(name)[member].tolist()
        if name in self.starts:
            return array.reshape(-1)[self.starts[name][member] :][: math.prod(shape)].reshape(shape)
        within: Any = (*map(slice, shape), ...)
        return (array[member, ...] if name in self.batched else array)[within]

    def offsets(self, name: str, members: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Where cells are in an input, flattened. Each has its member, and a row of indices."""
        sizes: Any = self.arrays[name].shape[name in self.batched :]
        if name in self.starts:
            sizes = self.shapes_of(name)[members].T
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
