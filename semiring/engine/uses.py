"""Emits the code that records a derivation: its score, and the indices of the input cells that it uses."""

import functools
from collections.abc import Sequence
from typing import Any

from semiring.engine.control import Fields, Int, Slot
from semiring.engine.edges import coordinates_of, table_of
from semiring.engine.forms import Outline, Source
from semiring.engine.lanes import Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import ARRAY, CALL, HEADER, NO_ROOM, SEARCH, position
from semiring.language.cells import MAX_RANK


class Record:
    """The derivation in hand, in a kernel (search, plan, anything, call)."""

    def __init__(self, code: Emitter, outline: Outline) -> None:
        self.code, self.ranks = code, outline.input_ranks
        self.search, self.call, lists = Fields(SEARCH, code.row), Fields(CALL, code.call), code.row + SEARCH.itemsize
        self._lists, self.inputs = lists, sorted({sources[0].input for _, sources in outline.input_tables})
        """Those that rules use as weights."""
        self._counts = {number: Slot(code, lists[2 * number + 1]) for number in self.inputs}
        self._starts = {number: lists[2 * number] for number in self.inputs}
        self.room, self.member = self.search["room"], code.call[self.call["lane"] + position(CALL, "members")]
        self._layouts = [self._layout(number) for number in range(len(self.ranks))]

    def require_room(self, used: Int) -> None:
        with self.code.when(~used.less(self.room), likely=False):
            self.call["problem"] = NO_ROOM
            self.code.leave()

    def _layout(self, number: int) -> tuple[Int, list[Int]]:
        """Where the member's first cell is in an input, and the sizes of its axes."""
        code, array = self.code, Fields(ARRAY, self.call["arrays"]).after(number)
        starts, own_shape = array["member_starts"], Fields(HEADER, code.numbers)["shapes"] + 8 * MAX_RANK * number
        padded = starts.is_zero()
        packed_start = code.choose(padded, code.call, starts + self.member * 8)[0]  # any address will do for the other
        sizes = [code.choose(padded, array["shape", axis], own_shape[axis]) for axis in range(self.ranks[number])]
        return code.choose(padded, self.member * array["member_stride"], packed_start), sizes

    def _offset(self, number: int, indices: Sequence[Int]) -> Int:
        (start, sizes), offset = self._layouts[number], self.code.integer(0)
        for size, index in zip(sizes, indices, strict=True):
            offset = offset * size + index
        return start + offset

    def _array(self, number: int) -> Int:
        return (self.code.call + CALL.itemsize)[number]

    def indices(self, table: Fields, sources: Sequence[Source], coordinates: Sequence[Int]) -> list[Int]:
        """Of the cell of an input that a table's cell holds."""
        if slope := sources[0].slope:
            coordinates = [coordinates[0], coordinates[0] * slope + coordinates[1] + table["lows", 1], *coordinates[2:]]
        if len(sources) == 1:
            return list(coordinates)
        offsets = self.search["streams"] + table["first_stream"] * (8 * MAX_RANK)
        weights, *keys = (
            [offsets[k * MAX_RANK + axis] + (coordinates[c] if c >= 0 else 0) for axis, c in enumerate(own.coordinates)]
            for k, own in enumerate(sources)
        )
        for source, at in zip(sources[1:], keys, strict=True):
            weights[source.indexed_axis] = self._array(source.input).int32(self._offset(source.input, at))
        return weights

    def add_score(self, total: Any, number: int, indices: Sequence[Int]) -> None:
        """Add a cell's log weight to a variable, unless its input was not given."""
        code, offset, tagged = self.code, self._offset(number, indices), self._array(number)
        with code.when(~tagged.is_zero()):
            for single, array in code.precisions(tagged):
                code.write(total, code.added(code.read(total), code.load_run(single, array, offset, None)))

    def _row(self, number: int, row: Int) -> Int:
        return self._starts[number] + row * (4 * self.ranks[number])

    def add(self, number: int, indices: Sequence[Int]) -> None:
        count = self._counts[number].get()
        self.require_room(count)
        row = self._row(number, count)
        for axis, index in enumerate(indices):
            row.set_int32(axis, index)
        self._counts[number].set(count + 1)

    def reverse(self) -> None:
        """For a derivation that was read from right to left."""
        for number in self.inputs:
            first, stop = self._lists[2 * number + 1], self._counts[number].get()
            with self.code.loop(self.code.integer(0), (stop - first) // 2) as k:
                low, high = self._row(number, first + k), self._row(number, stop - 1 - k)
                for axis in range(self.ranks[number]):
                    early, late = low.int32(axis), high.int32(axis)
                    low.set_int32(axis, late)
                    high.set_int32(axis, early)

    def finish(self, score: Any) -> None:
        count = self.search["count"] + 1
        self.require_room(count)
        row = self.search["found"] + count * (8 * (2 + len(self.ranks)))
        self.search["count"], row[0] = count, self.search["owner"]
        self.code.store(score, row, 1, 0)
        for number in range(len(self.ranks)):
            self._lists[2 * number + 1] = row[2 + number] = self._counts[number].get() if number in self._counts else 0


@functools.cache
def recorder(outline: Outline) -> int:
    """A kernel (search, plan, count, call) that records so many cells from the search's `pool` as one derivation."""

    def emit(code: Emitter) -> None:
        record = Record(code, outline)
        with code.loop(code.integer(0), code.step) as use:
            cell = record.search["pool"][use]
            table = table_of(code, cell)
            for form in code.cases(table["form"], range(len(outline.input_tables))):
                rank, sources = outline.input_tables[form]
                record.add(sources[0].input, record.indices(table, sources, coordinates_of(code, table, cell, rank)))
        record.finish(code.constant(0))

    return compile_kernel(f"recorder {outline}", 1, emit)
