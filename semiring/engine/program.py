"""Programs: the kernels that one kind of pass calls, in order."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from semiring.compilation import c_function
from semiring.engine import records
from semiring.engine.agenda import Agenda
from semiring.engine.algebra import built_in, constant, identity
from semiring.engine.borrowing import AFTER_STENCILS, AT_ONCE, IN_STENCILS, borrowing_columns
from semiring.engine.copying import copying_kernel
from semiring.engine.deferral import RUN
from semiring.engine.edge_lists import edges_kernel
from semiring.engine.formulas import Formula
from semiring.engine.guests import guest_row
from semiring.engine.kernels import ROW_HEADER, bundle_kernel
from semiring.engine.lanes import LANES
from semiring.engine.lookups import lookup_kernel
from semiring.engine.lowering import Bundle, Store
from semiring.engine.marking import mark_cells
from semiring.engine.passes import Outside, Pass
from semiring.engine.records import GOAL, ITEMS, MEMBER, ONE, PEAK, SHARED, TOTAL
from semiring.engine.schedule import Job, Use, joined, schedule, space_of
from semiring.engine.stencil_kernels import stencil_kernel
from semiring.engine.stencils import Stencil
from semiring.engine.tables import tables_kernel
from semiring.engine.template import Template
from semiring.engine.transfer import Transfer
from semiring.semirings import Real, Viterbi
from semiring.threads import preparing

KERNEL, STEPS, DIRECTION, LOOP_END, PERIOD, PHASE, UNLESS, EACH_GUEST = range(ROW_HEADER)
"""A row's first columns: its kernel; where its steps are; 1 or -1 within a loop, else 0; where its loop's rows end;
a mask of a step's low bits, and what they must be; where the starts are of runs of steps that it sits out; and whether
it runs for each guest in turn."""
SHARE, LOAD, FORWARD, BACKWARD, HARMLESS, FINISH, END, WIDTH = range(8)
"""A program's first row: where each of its stages starts, and how long a row is. HARMLESS is the end of the way back,
where no product has over two factors, so that underflow cannot matter; see `Algebra.raised_seed`."""
_RESCALING_PERIOD = 16


class _Row(NamedTuple):
    kernel: int
    columns: list[int]
    steps: int | None = None
    loop: object = None
    period: int = 1
    phase: int = 0
    unless: int = 0
    each_guest: bool = False
    must_not_underflow: bool = False
    """On the way back; see HARMLESS."""


def program_of(template: Template, run: Pass, kind: int) -> np.ndarray:
    """The rows for one kind of block. The first call compiles their kernels, or loads them."""
    key = (run, kind)
    if key not in template.derived:
        with preparing:
            if key not in template.derived:  # never replaced, because calls point to it
                template.derived[key] = _Writer(template, run, kind).program()
    return template.derived[key]


def _has_long_products(jobs: Iterable[Job]) -> bool:
    return any(len(job.sources) > 2 for job in jobs)


def _each_once(stencils: dict[Job, Stencil]) -> list[Stencil]:
    return [stencil for job, stencil in stencils.items() if job == stencil.jobs[0]]


def _stencil_rows(stencils: dict[Job, Stencil], steps: object) -> Iterator[_Row]:
    """The one of that loop, if it has one."""
    for jobs, grid, columns, _ in _each_once(stencils):
        if jobs[0].bundle.steps is steps:
            yield _Row(stencil_kernel(grid), [0, *columns], must_not_underflow=_has_long_products(jobs))


class _Writer(Agenda):
    def program(self) -> np.ndarray:
        backward = list(self._backward()) if self.run.outside is not Outside.NONE else []
        harmless = len(backward)
        for _, group in itertools.groupby(backward[::-1], lambda row: row.loop or object()):
            rows = list(group)
            if self.run.outside is not Outside.MARGINALS or any(row.must_not_underflow for row in rows):
                break
            harmless -= len(rows)
        stages = [
            [self._transfer(store) for store in self._stores(SHARED)],
            list(self._load()),
            list(self._forward()) if self.run.derives else [],
            backward[:harmless],
            backward[harmless:],
            [self._transfer(store, outward=True) for store in self._wanted(SHARED) + self._wanted(MEMBER)],
        ]
        rows = [row for stage in stages for row in stage]
        program = np.zeros((1 + len(rows), ROW_HEADER + max(len(row.columns) for row in rows)), np.int64)
        number, width, once = 1, program.shape[1], self.template.position(records.HEADER, 0, "always")
        program[0, : WIDTH + 1] = [
            *(width * start for start in itertools.accumulate(map(len, stages), initial=1)),
            width,
        ]
        for stage, stage_rows in enumerate(stages):
            for loop, group in itertools.groupby(stage_rows, lambda row: row.loop):
                together = list(group)
                direction, end = (1 if stage < BACKWARD else -1) if loop else 0, number + len(together)
                for row in together:
                    when = row.steps or once, direction, end * width, row.period - 1, row.phase, row.unless
                    program[number, : ROW_HEADER + len(row.columns)] = row.kernel, *when, row.each_guest, *row.columns
                    number += 1
        return program

    def _stores(self, *kinds: int) -> list[Store]:
        return [store for store in self.template.stores if store.kind in kinds]

    def _wanted(self, kind: int) -> list[Store]:
        return [store for store in self._stores(kind) if store.name in self.run.wanted]

    def _steps_of(self, bundle: Bundle) -> int:
        return self.template.position(records.RULE, self.template.bundle_numbers[bundle], "start")

    def _row(self, job: Job, period: int = 1, phase: int = -1) -> _Row:
        closes, loop = job.bundle in self.closing, None if job.all_steps else job.bundle.steps
        pattern, columns = schedule(self.template, job, self.members, closes)
        row = _Row(bundle_kernel(pattern), columns, self._steps_of(job.bundle), loop, period, phase % period)
        return row._replace(each_guest=closes, must_not_underflow=_has_long_products(job.shares or [job]))

    def _map(self, stores: Sequence[Store], formula: Formula, outside: bool, source_planes: int = 0) -> Iterator[_Row]:
        """Set every cell of some tables, from so many planes of the same cell's inside value."""
        numbers = self.template.store_numbers
        for _, run in itertools.groupby(enumerate(stores), lambda pair: numbers[pair[1]] - pair[0]):
            first, *others = (store for _, store in run)
            kernel = tables_kernel(formula, source_planes, LANES if self.members and first.kind != SHARED else 1)
            bounds = (self.template.position(records.TABLE, numbers[first] + k, "kind") for k in (0, 1 + len(others)))
            yield _Row(kernel, [space_of(first.kind, outside), space_of(first.kind, False), *bounds, not outside])

    def _fill(self, stores: Sequence[Store], value: tuple[float, ...], outside: bool = False) -> Iterator[_Row]:
        return self._map(stores, constant(value), outside)

    def _lift(self, store: Store) -> tuple[Formula, tuple[float, ...]]:
        """What makes the values that an input's table is loaded with, and what it is given for a forbidden cell."""
        if store.name in self.run.lifted:
            return identity(self.planes), self.algebra.zero
        blanks = (-math.inf, *self.algebra.scores_and_values[1:])
        return identity(len(blanks)) if store.shifted and self.run.relative else self.algebra.lift, blanks

    def _transfer(self, store: Store, outward: bool = False, is_late: bool = False) -> _Row:
        template, algebra = self.template, self.algebra
        formula, blanks = (algebra.marginal, algebra.zero * 2) if outward else self._lift(store)
        varying = [axis for axis, size in enumerate(store.shape) if size.terms or len(store.streams) > 1]
        streams = tuple((stream.indexed_axis, stream.coordinates) for stream in store.streams)
        kind = records.ALONE if store.kind == SHARED else self.kind
        greatest = outward and type(algebra.semiring) is Viterbi
        every_cell = store.name in template.written_whole if outward else store.shifted or kind == records.HOSTED
        rank = max(varying, default=0) + 1
        borrows = store is self.borrowed
        transfer = Transfer(rank, streams, kind, formula, blanks, outward, greatest, every_cell, borrows, store.slope)
        columns = [space_of(store.kind, False), template.position(records.TABLE, template.store_numbers[store], "kind")]
        if store.name == self.run.marked:
            return _Row(c_function(mark_cells).address, [*columns, store.slope, template.input_numbers[store.name]])
        for stream in store.streams:
            columns += [template.input_numbers[stream.input], template.shape_position(stream.input), *stream.offsets]
        if borrows:
            check = AFTER_STENCILS if is_late else IN_STENCILS if self.is_watched else AT_ONCE
            columns += borrowing_columns(template, store, check)
        if len(streams) == 1:
            return _Row(copying_kernel(transfer), columns)
        return _Row(lookup_kernel(transfer), columns, each_guest=kind == records.HOSTED)

    def _load(self) -> Iterator[_Row]:
        algebra, shifts = self.algebra, self.template.lowered.shifts if self.run.relative else []
        if self.hosted:
            yield _Row(*guest_row(self.template), each_guest=True)
            yield from self._fill([store for store in self._stores(MEMBER) if len(store.streams) > 1], algebra.zero)
        yield from map(self._transfer, self._stores(MEMBER))
        if self.run.relative:
            yield from self._fill(self._stores(PEAK), (-math.inf,))
        for measure, apply in shifts:
            cells, peak = measure.operands[0], Use(measure.head, 1)
            yield self._row(Job(measure, built_in(Viterbi).arithmetic, peak, (Use(cells, 1),)))
            scores = Use(cells, len(algebra.scores_and_values))
            yield self._row(Job(apply, algebra.shifted_lift, Use(cells, self.planes), (scores, peak)))
        yield from self._fill(self._stores(ONE), algebra.one)
        if self.run.derives:
            derived = self._stores(*((TOTAL,) if self.rescales else ()), ITEMS, GOAL)
            yield from self._clear(derived, self.stencils, False)

    def _clear(self, stores: list[Store], stencils: dict[Job, Stencil], outside: bool) -> Iterator[_Row]:
        own = [stencil for stencil in _each_once(stencils) if stencil.assigned]
        rest = [store for store in stores if not any(store in stencil.assigned for stencil in own)]
        yield from self._fill(rest, self.algebra.zero, outside)
        yield from (_Row(stencil_kernel(stencil.grid), [1, *stencil.columns]) for stencil in own)

    def _rescale(self, bundle: Bundle, outside: bool) -> Iterator[_Row]:
        if not (self.rescales and bundle.rescaling):
            return
        measure, apply = bundle.rescaling
        cells, total = Use(apply.head, self.planes, outside), Use(measure.head, 1)
        if not outside:
            yield self._row(Job(measure, built_in(Real).arithmetic, total, (Use(apply.head, 1),)), _RESCALING_PERIOD)
        yield self._row(Job(apply, self.algebra.rescale, cells, (cells, total)), _RESCALING_PERIOD)

    def _edges(self, outside: bool) -> Iterable[_Row]:
        if not self.template.edge_width:
            return []
        lanes, width = LANES if self.members else 1, self.template.edge_width
        return [_Row(edges_kernel(self.algebra.arithmetic, lanes, width, outside), [], must_not_underflow=width > 3)]

    def _forward(self) -> Iterator[_Row]:
        yield from self._edges(outside=False)
        for steps, loop in itertools.groupby(self.inside_jobs, lambda bundle: bundle.steps):
            yield from _stencil_rows(self.stencils, steps)
            for bundle in loop:
                for job in self.inside_jobs[bundle]:
                    yield from () if job in self.stencils else self._deferred(job)
                yield from self._rescale(bundle, outside=False)
        if self.borrowed and self.is_watched:
            yield self._transfer(self.borrowed, is_late=True)

    def _backward(self) -> Iterator[_Row]:
        algebra, every, stencils = self.algebra, self.every_outside_job, self.outside_stencils
        assigned = {job.head.reference.store for job in every if job.assigns}
        # An explicit edge sets its weight's outside value, and reads those of its tails, even if they are the one.
        added_to = self._stores(ONE) if self.template.edge_width else self._wanted(MEMBER)
        for stores in (self._wanted(SHARED), added_to):
            yield from self._fill([store for store in stores if store not in assigned], algebra.zero, outside=True)
        yield from self._clear(self._stores(ITEMS), stencils, outside=True)
        if self.run.outside is Outside.MARGINALS:
            (seed,) = self._map(self._stores(GOAL), algebra.raised_seed, True, self.planes)
            yield seed._replace(must_not_underflow=True)  # the goal is divided and inverted before it is raised
        else:
            yield from self._fill(self._stores(GOAL), algebra.one, outside=True)
        yield from self._edges(outside=True)
        # Nothing reads an input's outside value, so its steps can wait, and then run as one large product.
        last: list[_Row] = []
        for steps, loop in itertools.groupby(self.outside_jobs, lambda bundle: bundle.steps):
            yield from _stencil_rows(stencils, steps)
            for bundle in loop:
                yield from self._rescale(bundle, outside=True)
                for own in self.outside_jobs[bundle]:
                    for job in joined([job for job in own if job not in stencils]):
                        if job.all_steps:
                            last.append(self._row(job))
                        else:
                            yield from self._deferred(job)
        yield from last

    def _deferred(self, job: Job) -> Iterator[_Row]:
        parts = job.bundle.deferrals.get(job.head.reference, [])
        yield self._row(job)._replace(unless=self._steps_of(parts[0].bundle) if parts else 0)
        for phase, part, is_first in parts:
            twins = dict(zip(job.bundle.references, part.references, strict=True))
            head, *sources = (use._replace(reference=twins[use.reference]) for use in (job.head, *job.sources))
            own = Job(part, job.work, head, tuple(sources), job.keeps_order, assigns=job.assigns and is_first)
            yield self._row(own, RUN, phase)
