"""What the kernels share that move scores from the caller's arrays into a chart, and marginals back out.

Their rows have the table's inside space, where its record is, and then for each of its streams: the input, where
that input's shape is, and the offset on each of its axes.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from semiring.engine.control import Fields, Int
from semiring.engine.formulas import Formula
from semiring.engine.kernels import ROW_HEADER, Space
from semiring.engine.lanes import LANES, Emitter
from semiring.engine.records import ALONE, ARRAY, CALL, HEADER, HOSTED, TABLE, TOGETHER, position


class Transfer(NamedTuple):
    rank: int
    """How many of the table's axes are looped over. In a plain copy, the last of them takes in all that follow."""
    streams: tuple[tuple[int, tuple[int, ...]], ...]
    """Each one's indexed axis and coordinates; see `lowering.Stream`."""
    kind: int
    """Of the block. The lanes are its members if they are TOGETHER, and otherwise consecutive cells of one."""
    formula: Formula
    """In: a cell's value, from its score and further values. Out: plain numbers, from its inside and outside values."""
    blanks: tuple[float, ...]
    """What the formula is given for a cell that is unused or forbidden. Scores, whose blank is -inf, are checked."""
    outward: bool = False
    greatest: bool = False
    """Whether what goes out replaces a lesser value, rather than adding to it."""
    every_cell: bool = False
    """Whether a plain copy sets the cells that no rule uses too. Going out, it then reads nothing that was there."""
    borrows: bool = False
    """Whether a large input is only checked; see `borrowing`."""
    slope: int = 0
    """Of a band, whose unused cells may lie outside the input; see `bands`."""


class Stream(NamedTuple):
    input: Int
    size: Int
    starts: Int
    """For each lane, the offset of its member's first cell."""
    lane_starts: list[Int]
    memory: Int
    strides: dict[int, Int]
    """By the table's axis."""
    own_strides: list[Int]
    own_sizes: list[Int]


class Place(NamedTuple):
    cell: Int
    """Counted from the table's first."""
    slot: Int
    """In floats, from the start of the chart."""
    left: Int
    """How many cells its row has from here on."""
    indices: list[Int]

    def after(self, cells: Int, pitch: int) -> "Place":
        *outer, last = self.indices
        return Place(self.cell + cells, self.slot + cells * pitch, self.left - cells, [*outer, last + cells])


Body = Callable[[Place], None]


def own_plan(emitter: Emitter) -> Int:
    """Of the guest in hand."""
    return emitter.call[emitter.call[position(CALL, "lane")] + position(CALL, "plans")]


class Mover:
    """A guest's cells are those of its own plan's `table`, and lie in the chart as the `host` table says."""

    def __init__(self, transfer: Transfer, emitter: Emitter) -> None:
        self.transfer, self.emitter, self.call = transfer, emitter, emitter.call
        self.columns = (emitter.row[column] for column in itertools.count(ROW_HEADER))
        self.members, self.is_guest = transfer.kind == TOGETHER, transfer.kind == HOSTED
        space, table = next(self.columns), next(self.columns) * 8
        plan = own_plan(emitter) if self.is_guest else emitter.numbers
        self.table, self.host = Fields(TABLE, plan + table), Fields(TABLE, emitter.numbers + table)
        self.inside, self.outside = Space(emitter, space), Space(emitter, space + 1)
        self.pitch, self.stride = 1 if transfer.kind == ALONE else LANES, LANES if self.is_guest else 1
        """In the chart, the floats from one cell to the next, and from one of a vector's lanes to the next."""
        self.lane = self._field("lane") if self.is_guest else emitter.integer(0)
        self.sources = self.call + CALL.itemsize
        self.streams = [self._stream(coordinates) for _, coordinates in transfer.streams]
        self.weights = self.streams[0]
        arrays = self.sources + self._field("targets") * 8 if transfer.outward else self.sources
        planes = range(1 if transfer.outward else len(transfer.blanks))
        self.memories = [
            arrays[emitter.numbers[position(HEADER, "input_count")] * plane + self.weights.input] for plane in planes
        ]
        self.sparse, marks = self.table["dense"] * -1 + 1, plan[position(HEADER, "used")] + self.table["base"]
        self.marks = emitter.choose(self.sparse.is_zero(), self.call + 8 * position(CALL, "all_used"), marks)

    def _field(self, name: str) -> Int:
        return self.call[position(CALL, name)]

    def _stream(self, coordinates: tuple[int, ...]) -> Stream:
        emitter, number, shape = self.emitter, next(self.columns), next(self.columns)
        array = self._field("arrays") + number * ARRAY.itemsize
        packed, members = (
            array[position(ARRAY, "member_starts")],
            emitter.load_ints(self.call, position(CALL, "members")),
        )
        if self.is_guest:
            members = emitter.lane_numbers * 0 + self.call[self.lane + position(CALL, "members")]
        starts = members * array[position(ARRAY, "member_stride")] + emitter.gather_ints(
            packed, members, ~packed.is_zero()
        )
        sizes = [emitter.numbers[shape + axis] for axis in range(len(coordinates))]
        stride, own_strides, strides = emitter.integer(1), list[Int](), dict[int, Int]()
        for axis, offset in reversed(list(enumerate(itertools.islice(self.columns, len(coordinates))))):
            starts += offset * stride
            own_strides.insert(0, stride)
            if coordinates[axis] >= 0:
                strides[coordinates[axis]] = stride + strides.get(coordinates[axis], 0)
            stride *= emitter.choose(packed.is_zero(), array[position(ARRAY, "shape") + axis], sizes[axis])
        if self.transfer.slope and 1 in strides:
            strides[0] = strides[1] * self.transfer.slope + strides.get(0, 0)
            starts += strides[1] * self.table["lows", 1]
        lanes = [starts.lane(lane).opaque() for lane in range(LANES)]
        return Stream(
            number, array[position(ARRAY, "size")], starts, lanes, self.sources[number], strides, own_strides, sizes
        )

    def _extents(self) -> list[Int]:
        """Of each loop. The last takes in the table's later axes."""
        *outer, last = range(self.transfer.rank)
        return [*(self.table["dims", axis] for axis in outer), self.table["dims", last] * self.table["strides", last]]

    def _joined(self, extents: list[Int]) -> list[Int]:
        """The last loop takes in those before it for as long as every stream steps evenly through them all."""
        emitter, last, zero = self.emitter, self.transfer.rank - 1, self.emitter.integer(0)
        even = zero.is_zero()
        for axis in reversed(range(last)):
            even &= self.host["strides", axis].equals(extents[last])
            for stream in self.streams:
                each = stream.strides.get(last, zero) if len(self.streams) > 1 else 1
                even &= stream.strides.get(axis, zero).equals(extents[last] * each)
            extents[last] *= emitter.choose(even, extents[axis], 1)
            extents[axis] = emitter.choose(even, 1, extents[axis])
        return extents

    @contextlib.contextmanager
    def _rows(self, extents: list[Int]) -> Iterator[tuple[list[Int], Int, Int, Int]]:
        """Within loops over the rows: one's indices, its first cell and slot, and its size."""
        emitter, zero, (*outer, size) = self.emitter, self.emitter.integer(0), extents
        with contextlib.ExitStack() as nest:
            indices = [nest.enter_context(emitter.loop(zero, extent)).opaque() for extent in outer]
            cell, in_host = (
                sum((index * table["strides", axis] for axis, index in enumerate(indices)), zero)
                for table in (self.table, self.host)
            )
            yield indices, cell, (self.host["base"] + in_host) * self.pitch + self.lane, size

    def _loops(self, step: int, body: Body, shortcut: Callable[[Place], Int] | None = None) -> None:
        """Call `body` on every `step`-th cell of each row, unless `shortcut` says that it has done that row."""
        emitter, zero = self.emitter, self.emitter.integer(0)
        with self._rows(self._joined(self._extents())) as (indices, cell, slot, size):
            first = Place(cell, slot, size, [*indices, zero])
            with emitter.loop(zero, emitter.choose(shortcut(first), 0, size) if shortcut else size, step) as index:
                body(first.after(index.opaque() if shortcut else index, self.pitch))

    def _used(self, cell: Int, count: int) -> Int:
        return self.emitter.marked(self.marks + cell * self.sparse, count)

    def _put(self, arguments: Sequence[Any], slot: Int, mask: Int | None) -> None:
        self.inside.store(
            self.emitter.replay(self.transfer.formula, arguments), self.inside.base, slot, self.stride, mask
        )

    def _blanks(self) -> list[Any]:
        return [self.emitter.constant(blank) for blank in self.transfer.blanks]

    def _marginals(self, slot: Int, mask: Int | None) -> list[Any]:
        planes = len(self.transfer.blanks) // 2
        values = (space.load(planes, space.base, slot, self.stride, mask) for space in (self.inside, self.outside))
        return self.emitter.replay(self.transfer.formula, *values)

    def _report(self, bad: Int, problem: int, stream: Stream, offsets: Int) -> None:
        with self.emitter.when(bad.any(), likely=False):
            self.emitter.store_ints(self.emitter.choose(bad, offsets, -1), self.call, position(CALL, "strays"))
            self.call[position(CALL, "problem")], self.call[position(CALL, "input")] = problem, stream.input

    def _combined(self, before: Any, value: Any) -> Any:
        return self.emitter.larger(before, value) if self.transfer.greatest else self.emitter.added(before, value)
