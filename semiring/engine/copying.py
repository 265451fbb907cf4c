"""The kernels for an input that rules index directly, whose rows are contiguous."""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from semiring.engine.borrowing import borrow
from semiring.engine.control import Fields, Int, Slot
from semiring.engine.lanes import LANES, Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import ARRAY, BAD_SCORE, CALL, HEADER, HOSTED, TABLE, TOGETHER, position
from semiring.engine.transfer import Mover, Place, Transfer

_CELLS_AT_ONCE, _READ_AHEAD = 16, 256


class _Run(NamedTuple):
    """A vector's worth of an input, and a vector of the chart."""

    offset: Int
    within: Int | None
    used: Int | None
    slot: Int
    in_chart: Int | None


class _Copier(Mover):
    _is_borrowed: Int | None = None

    def copy(self) -> None:
        """Takes several vectors at a time: one of each member, to be transposed; or else consecutive ones."""
        emitter, weights, members = self.emitter, self.weights, self.members
        cells, vectors = (LANES, LANES) if members else (_CELLS_AT_ONCE, _CELLS_AT_ONCE // LANES)
        if self.transfer.borrows:
            self._is_borrowed = borrow(self, self.columns)

        def runs(cell: Int, slot: Int, offset: Int, count: int, left: Int | None = None) -> list[_Run]:
            """With no cells `left`, all are there, and are alike in being used."""
            within = emitter.first_lanes(left) if left else None
            used, listed = within & self._used(cell, LANES) if within else None, []
            for k in range(count):
                start = offset + (weights.lane_starts[k] if members else weights.lane_starts[0] + k * LANES)
                in_chart = emitter.integer(k).less(left) if members and left else within
                listed.append(_Run(start, within, used, slot + k * LANES, in_chart))
            return listed

        def move_some(place: Place, offset: Int) -> None:
            with emitter.loop(emitter.integer(0), emitter.least(place.left, cells), LANES) as done:
                slot, count = place.slot + done * self.pitch, LANES if members else 1
                some = runs(place.cell + done, slot, offset + done, count, place.left - done)
                assert some[0].used
                self._move_if(some[0].used, some)

        def offset_of(place: Place) -> Int:
            return sum((index * weights.strides[a] for a, index in enumerate(place.indices[:-1])), place.indices[-1])

        def move_row(row: Place) -> Int:
            """Whole, with a last step that overlaps the one before. It gives up at a score that may be bad."""
            offset, is_done, other = offset_of(row), Slot(emitter), emitter.label()
            may = emitter.integer(0).less(weights.memory) & ~row.left.less(cells)
            for start in weights.lane_starts[: LANES if members else 1] if self.transfer.slope else ():
                may &= (start + offset).below(weights.size) & ~weights.size.less(start + offset + row.left)
            with emitter.when(may if self.transfer.slope else may & self.sparse.is_zero()):
                with emitter.loop(emitter.integer(0), row.left, cells) as index:
                    place = row.after(emitter.least(index, row.left - cells), self.pitch)
                    some = runs(place.cell, place.slot, offset_of(place), vectors)
                    for run in some:
                        self._check(run, None)
                    scores = [emitter.load(weights.memory, run.offset, 1) for run in some]
                    with emitter.when(self._may_be_bad(scores), likely=False):
                        emitter.jump(other)
                    self._put_runs(some, [scores])
                is_done.set(1)
            emitter.place(other)
            return ~is_done.get().is_zero()

        def move(place: Place) -> None:
            (cell, slot, left, _), offset, used = place, offset_of(place), self._used(place.cell, cells)
            with emitter.either(left.less(cells) | (used.any() & (~used).any())) as (mixed, alike):
                with mixed:
                    move_some(place, offset)
                with alike:
                    self._move_if(used, runs(cell, slot, offset, vectors))

        # With no formula to work out, the tests of what is used and how it is stored would take most of the time.
        is_plain = not self.transfer.outward and len(self.transfer.formula.steps) == 1
        self._loops(cells, move, move_row if is_plain else None)

    def _check(self, run: _Run, mask: Int | None) -> None:
        self.emitter.check_bounds(run.offset, 1, mask, self.emitter.integer(0), self.weights.size)

    def _move(self, runs: list[_Run]) -> None:
        (self._copy_out if self.transfer.outward else self._copy_in)(runs)

    def _move_if(self, used: Int, runs: list[_Run]) -> None:
        with self.emitter.either(used.any()) as (any_used, none_used):
            with any_used:
                self._move(runs)
            with none_used:
                if self.transfer.every_cell:
                    self._blank(runs)

    def _turned(self, vectors: Sequence[Any]) -> Sequence[Any]:
        """From runs of an input to vectors of the chart, or back."""
        return self.emitter.transposed(list(vectors)) if self.members else vectors

    def _load(self, runs: list[_Run], memory: Int, blank: float) -> list[Any]:
        emitter = self.emitter
        rows = [emitter.variable(emitter.constant(blank)) for _ in runs]
        with emitter.when(~memory.is_zero()):
            for single, array in emitter.precisions(memory):
                for row, run in zip(rows, runs, strict=True):
                    emitter.write(row, emitter.load_run(single, array, run.offset, run.used, blank))
        return list(map(emitter.read, rows))

    def _may_be_bad(self, scores: list[Any]) -> Int:
        return (~self.emitter.below_infinity(functools.reduce(self.emitter.added, scores))).any()

    def _copy_in(self, runs: list[_Run]) -> None:
        emitter = self.emitter
        for run in runs:
            self._check(run, run.used)
        planes = [self._load(runs, *pair) for pair in zip(self.memories, self.transfer.blanks, strict=True)]
        with emitter.when(self._may_be_bad(planes[0]), likely=False):
            for run, row in zip(runs[::-1], planes[0][::-1], strict=True):
                self._report(~emitter.below_infinity(row), BAD_SCORE, self.weights, emitter.lane_numbers + run.offset)
        self._put_runs(runs, planes)

    def _put_runs(self, runs: list[_Run], planes: list[list[Any]]) -> None:
        emitter = self.emitter
        with emitter.when(~self._is_borrowed) if self._is_borrowed else contextlib.nullcontext():
            calls = [[cell] for cell in zip(*map(self._turned, planes), strict=True)]
            for run, value in zip(runs, emitter.replay_each(self.transfer.formula, calls), strict=True):
                self.inside.store(value, self.inside.base, run.slot, 1, run.in_chart)

    def _copy_out(self, runs: list[_Run]) -> None:
        masks = [run.in_chart if self.members else run.used for run in runs]
        values = [self._marginals(run.slot, mask) for run, mask in zip(runs, masks, strict=True)]
        for plane, cells in enumerate(zip(*values, strict=True)):
            self._write(plane, runs, self._turned(cells))

    def _write(self, plane: int, runs: list[_Run], rows: Sequence[Any] | None) -> None:
        """The first member goes last, because empty lanes repeat it."""
        emitter, blank = self.emitter, self.emitter.constant(-math.inf if self.transfer.greatest else 0)
        for single, array in emitter.precisions(self.memories[0]):
            for k, run in reversed(list(enumerate(runs))):
                offset = run.offset + self.weights.size * plane
                if self.transfer.every_cell:
                    value, mask = emitter.where(run.used, rows[k], blank) if rows else blank, run.within
                elif rows:
                    value, mask = self._combined(emitter.load_run(single, array, offset, run.used), rows[k]), run.used
                self._check(run, mask)
                emitter.store(emitter.as_singles(value) if single else value, array, offset, 1, mask)

    def _blank(self, runs: list[_Run]) -> None:
        for plane in range(len(self.transfer.formula.results)) if self.transfer.outward else ():
            self._write(plane, runs, None)
        for run in () if self.transfer.outward else runs:
            self._put(self._blanks(), run.slot, run.in_chart)


class _Row(NamedTuple):
    """Of one guest."""

    offset: Int
    size: Int
    marks: Int


class _GuestCopier(_Copier):
    """Goes through the host's table for all lanes at once. What a guest lacks is blank."""

    def __init__(self, transfer: Transfer, emitter: Emitter) -> None:
        super().__init__(transfer._replace(kind=TOGETHER), emitter)
        plans = [self.call[position(CALL, "plans") + lane] for lane in range(LANES)]
        self.guests = [(plan, Fields(TABLE, self.host.address - emitter.numbers + plan)) for plan in plans]
        self.gaps = [table["dense"] * -1 + 1 for _, table in self.guests]

    def _prefetched(self, run: _Run) -> _Run:
        if not self.transfer.outward:  # processors do not foresee these short, masked reads
            (self.weights.memory + (run.offset + _READ_AHEAD) * 8).prefetch()
        return run

    def _guest_row(self, lane: int, indices: list[Int]) -> _Row:
        emitter, (plan, table), last = self.emitter, self.guests[lane], self.transfer.rank - 1
        exists, cell, in_padded = emitter.integer(lane).less(self._field("guest_count")), *[emitter.integer(0)] * 2
        for axis, index in enumerate(indices):
            exists &= index.less(table["dims", axis])
            cell, in_padded = cell + index * table["strides", axis], in_padded + index * self.weights.strides[axis]
        packed = Fields(ARRAY, self._field("arrays")).after(self.weights.input)["member_starts"]
        marks = plan[position(HEADER, "used")] + table["base"] + emitter.choose(exists, cell, 0)
        return _Row(
            self.weights.lane_starts[lane] + emitter.choose(packed.is_zero(), in_padded, cell),
            emitter.choose(exists, table["dims", last] * table["strides", last], 0),
            emitter.choose(self.gaps[lane].is_zero(), self.call + 8 * position(CALL, "all_used"), marks),
        )

    def copy(self) -> None:
        emitter, zero = self.emitter, self.emitter.integer(0)
        with self._rows(self._extents()) as (indices, _, first_slot, size):
            rows, reached = [self._guest_row(lane, indices) for lane in range(LANES)], list[Int]()
            # As far as each guest that has this row goes, masks do not change. Stores are slow with any.
            masks = [None if self.transfer.outward else emitter.first_lanes(row.size * LANES) for row in rows]
            ends = (
                emitter.choose(row.size.is_zero(), size, row.size) if mask else row.size
                for row, mask in zip(rows, masks, strict=True)
            )
            common = emitter.choose(sum(self.gaps, zero).is_zero(), functools.reduce(emitter.least, ends), 0)
            with emitter.loop(zero, common - (LANES - 1), LANES, reached) as index:
                slots = (first_slot + (index + k) * LANES for k in range(LANES))
                runs = [_Run(r.offset + index, m, m, next(slots), None) for r, m in zip(rows, masks, strict=True)]
                self._move(list(map(self._prefetched, runs)))
            with emitter.loop(reached[0], size, LANES) as index:
                runs = []
                for k, (row, gaps) in enumerate(zip(rows, self.gaps, strict=True)):
                    within = emitter.first_lanes(row.size - index)
                    used = within & emitter.marked(row.marks + emitter.least(index, row.size) * gaps, LANES)
                    slot, in_chart = first_slot + (index + k) * LANES, (index + k).less(size)
                    runs.append(self._prefetched(_Run(row.offset + index, within, used, slot, in_chart)))
                self._move_if(functools.reduce(Int.__or__, (run.used for run in runs if run.used)), runs)


@functools.cache
def copying_kernel(transfer: Transfer) -> int:
    copier = _GuestCopier if transfer.kind == HOSTED else _Copier
    return compile_kernel(repr(transfer), LANES, lambda emitter: copier(transfer, emitter).copy())
