"""The kernels for an input that rules index directly, whose rows are contiguous."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from semiring.engine.control import Int
from semiring.engine.lanes import LANES
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import BAD_SCORE
from semiring.engine.transfer import Mover, Place, Transfer

_CELLS_AT_ONCE = 16


class _Run(NamedTuple):
    """A vector's worth of an input, and a vector of the chart."""

    offset: Int
    within: Int | None
    used: Int | None
    slot: Int
    in_chart: Int | None


class _Copier(Mover):
    def copy(self) -> None:
        """Takes several vectors at a time: one of each member, to be transposed; or else consecutive ones."""
        emitter, weights, members = self.emitter, self.weights, self.members
        cells = LANES if members else _CELLS_AT_ONCE

        def runs(cell: Int, slot: Int, offset: Int, count: int, left: Int | None = None) -> list[_Run]:
            """With no cells `left`, all are there, and are alike in being used."""
            within = emitter.first_lanes(left) if left else None
            used, listed = within & self._used(cell, LANES) if within else None, []
            for k in range(count):
                start = offset + (weights.lane_starts[k] if members else weights.lane_starts[0] + k * LANES)
                in_chart = emitter.integer(k).less(left) if members and left else within
                listed.append(_Run(start, within, used, slot + k * LANES * self.stride, in_chart))
                emitter.check_bounds(start, 1, within, emitter.integer(0), weights.size)
            return listed

        def move_runs(some: list[_Run], used: Int) -> None:
            with emitter.either(used.any()) as (any_used, none_used):
                with any_used:
                    (self._copy_out if self.transfer.outward else self._copy_in)(some)
                with none_used:
                    if self.transfer.every_cell:
                        self._blank(some)

        def move_some(place: Place, offset: Int) -> None:
            with emitter.loop(emitter.integer(0), emitter.least(place.left, cells), LANES) as done:
                slot, count = place.slot + done * self.pitch, LANES if members else 1
                some = runs(place.cell + done, slot, offset + done, count, place.left - done)
                assert some[0].used
                move_runs(some, some[0].used)

        def move(place: Place) -> None:
            cell, slot, left, indices = place
            offset = sum((index * weights.strides[a] for a, index in enumerate(indices[:-1])), indices[-1])
            used, count = self._used(cell, cells), LANES if members else cells // LANES
            with emitter.either(left.less(cells) | (used.any() & (~used).any())) as (mixed, alike):
                with mixed:
                    move_some(place, offset)
                with alike:
                    move_runs(runs(cell, slot, offset, count), used)

        self._loops(cells, move)

    def _turned(self, vectors: Sequence[Any]) -> Sequence[Any]:
        """From runs of an input to vectors of the chart, or back."""
        return self.emitter.transposed(list(vectors)) if self.members else vectors

    def _copy_in(self, runs: list[_Run]) -> None:
        emitter, planes = self.emitter, []
        for memory, blank in zip(self.memories, self.transfer.blanks, strict=True):
            rows = [emitter.variable(emitter.constant(blank)) for _ in runs]
            with emitter.when(~memory.is_zero()):
                for single, array in emitter.precisions(memory):
                    for row, run in zip(rows, runs, strict=True):
                        emitter.write(row, emitter.load_run(single, array, run.offset, run.used, blank))
            planes.append(list(map(emitter.read, rows)))
        unsound = [~emitter.below_infinity(row) for row in planes[0]]
        with emitter.when(functools.reduce(Int.__or__, unsound).any(), likely=False):
            for run, bad in zip(runs[::-1], unsound[::-1], strict=True):
                self._report(bad, BAD_SCORE, self.weights, emitter.lane_numbers + run.offset)
        calls = [[cell] for cell in zip(*map(self._turned, planes), strict=True)]
        for run, value in zip(runs, emitter.replay_each(self.transfer.formula, calls), strict=True):
            self.inside.store(value, self.inside.base, run.slot, self.stride, run.in_chart)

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
                    value = emitter.where(run.used, rows[k], blank) if rows else blank
                elif rows:
                    before = emitter.load_run(single, array, offset, run.within)
                    value = emitter.where(run.used, self._combined(before, rows[k]), before)
                emitter.store(emitter.as_singles(value) if single else value, array, offset, 1, run.within)

    def _blank(self, runs: list[_Run]) -> None:
        for plane in range(len(self.transfer.formula.results)) if self.transfer.outward else ():
            self._write(plane, runs, None)
        for run in () if self.transfer.outward else runs:
            self._put(self._blanks(), run.slot, run.in_chart)


@functools.cache
def copying_kernel(transfer: Transfer) -> int:
    return compile_kernel(repr(transfer), LANES, lambda emitter: _Copier(transfer, emitter).copy())
