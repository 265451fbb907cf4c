"""Finds the loops that are stencils: each cell of a grid is a sum over neighbours that lie a fixed distance behind it.

One kernel runs all the rules and steps of such a loop, a tile of cells at a time. Its neighbours then stay in
registers, and a scan along one row need not wait for its own last sum, since the rows below give other work.
"""

import graphlib
import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from semiring.engine.kernels import Arithmetic
from semiring.engine.lowering import Bundle, Reference, Store
from semiring.engine.records import REFERENCE, RULE, SHARED, position
from semiring.engine.schedule import Job, Use, cost_of, extents_of, space_of
from semiring.engine.stencil_kernels import ACROSS, DOWN, Factor, Grid, Neighbour, Term
from semiring.engine.template import Template
from semiring.language.affine import Affine, Variable

_NARROW = 2  # rows or columns, up to which a rule is part of the border
_MOST_TERMS, _STEEPEST, _LONGEST_OVERHANG = 24, 2, 4
_TILES = {24: (5, 8), 72: (3, 4), math.inf: (2, 1)}
"""(rows, columns), by the most operations in a point. Dear ones need the registers, and hide their own waits."""

_Layer = tuple[Store, bool, tuple[int, ...]]
"""A table, whether its values are the outside ones, and its coordinates between the first and the last."""


class Stencil(NamedTuple):
    jobs: list[Job]
    grid: Grid
    columns: list[int]
    assigned: set[Store]
    """The tables that its kernel clears, since most of their cells need no clearing."""


class NoStencil(Exception):
    pass


def find_stencils(
    template: Template,
    jobs: Sequence[Job],
    members: bool,
    closing: Collection[Bundle],
    rescaled: Collection[object],
    watched: Store | None,
) -> dict[Job, Stencil]:
    """For each job that is part of one, its stencil. The other jobs of its loop can follow it, as nothing there reads
    their heads. `jobs` are all those of one direction, in order.

    Raises NoStencil for a loop that has interleaved rules, and is none.
    """
    found, earlier, interleaved = dict[Job, Stencil](), list[Job](), template.lowered.interleaved
    for steps, group in itertools.groupby(jobs, lambda job: job.bundle.steps):
        loop = list(group)
        read = {_table(use) for job in loop for use in job.sources}
        recurrent = [job for job in loop if _table(job.head) in read]
        # A lone member with no scan is quicker with lanes along its rows.
        pays = steps and steps not in rescaled and any(members or job.bundle.scanned for job in recurrent)
        try:
            if pays or steps in interleaved:
                found |= dict.fromkeys(
                    recurrent, _Finder(template, recurrent, members, watched).stencil(earlier, closing)
                )
        except NoStencil:
            if steps in interleaved:
                raise
        earlier += loop
    return found


def _table(use: Use) -> tuple[Store, bool]:
    return use.reference.store, use.outside


def _layer(use: Use) -> _Layer:
    middle = use.reference.coordinates[1:-1]
    _require(len(use.reference.coordinates) > 1 and not any(coordinate.variables for coordinate in middle))
    return *_table(use), tuple(coordinate.constant for coordinate in middle)


def _is_grid(store: Store) -> bool:
    return len(store.shape) == 2 if store.slope else all(size is not None for size in store.sizes)


def _require(condition: object) -> None:
    if not condition:
        raise NoStencil


def _variables(job: Job) -> tuple[Variable, Variable | None]:
    """What takes its head down the grid, and what takes it across."""
    bundle, axes = job.bundle, list(extents_of(job))
    _require(len(axes) < 2 and not bundle.listed)
    assert bundle.steps
    return bundle.steps.step, axes[0] if axes else None


def _slopes(job: Job, coordinate: Affine) -> list[int]:
    return [coordinate.terms.get(variable, 0) if variable else 0 for variable in _variables(job)]


def _narrow_side(job: Job) -> int | None:
    extents, bounds = (job.bundle.axes[axis] for axis in extents_of(job)), job.bundle.step_bounds
    if all(not extent.terms and extent.constant <= _NARROW for extent in extents):
        return ACROSS
    is_narrow = any(a.terms and not (a + b).terms and (a + b).constant < _NARROW for a in bounds for b in bounds)
    return DOWN if is_narrow else None


class _Finder:
    def __init__(self, template: Template, jobs: list[Job], members: bool, watched: Store | None) -> None:
        self.watched = watched
        self.template, self.members, self.tables = template, members, {_table(job.head) for job in jobs}
        _require(len(jobs) <= _MOST_TERMS and all(_is_grid(store) for store, _ in self.tables))
        self.layers = list(dict.fromkeys(_layer(job.head) for job in jobs))
        self.factors: dict[object, int] = {}
        self.gaps = {(job, use): gap for job in jobs for use in job.sources if (gap := self._gap(job, use))}
        signs = [{gap[side] < 0 for gap in self.gaps.values() if gap[side]} for side in (DOWN, ACROSS)]
        is_worth_it = any(_narrow_side(job) is None or job.bundle.interleaved for job in jobs)
        _require(all(len(own) < 2 for own in signs) and is_worth_it)
        self.ways = [-1 if own == {False} else 1 for own in signs]
        """Which way the kernel goes along the first coordinate, and along the last."""
        order = graphlib.TopologicalSorter[_Layer]({layer: [] for layer in self.layers})
        for job in jobs:
            order.add(_layer(job.head), *(_layer(use) for use in job.sources if self.gaps.get((job, use)) == (0, 0)))
        try:
            self.layers = list(order.static_order())
        except graphlib.CycleError:
            raise NoStencil from None
        self.jobs = sorted(jobs, key=lambda job: self.layers.index(_layer(job.head)))

    def _gap(self, job: Job, use: Use) -> tuple[int, int] | None:
        """From a job's head to a source that the stencil derives."""
        if _table(use) not in self.tables or _layer(use) not in self.layers:
            return None
        down, across = (use.reference.upright[end] - job.head.reference.upright[end] for end in (0, -1))
        _require(not down.terms and not across.terms)
        return down.constant, across.constant

    def stencil(self, earlier: list[Job], closing: Collection[Bundle]) -> Stencil:
        wide, assigned = {job.head.reference.store for job in self.jobs if _narrow_side(job) is None}, set()
        obstacles: list[tuple[Job, int]] = []
        (left, before), (right, after) = self._edge(0), self._edge(1)
        if any(slants := (left, right)):
            # The way back through a band is no quicker as a stencil, and slow to compile.
            _require(self.jobs[0].bundle.interleaved or not self.jobs[0].backward)
            _require(all(_narrow_side(job) != ACROSS for job in self.jobs))
        terms = tuple(self._term(job, (before[job], after[job])) for job in self.jobs)
        for store, outside in dict.fromkeys(layer[:2] for layer in self.layers if not layer[2] and layer[0] in wide):
            # What was added to a table before must stay, so it has to lie in rows or columns of the border.
            writers = [
                (job, _fixed_side(job.head.reference))
                for job in earlier
                if _table(job.head) == (store, outside) and not (left and self._has_other_rows(job))
            ]
            fixed = [(job, side) for job, side in writers if side is not None and job.bundle not in closing]
            if (
                fixed == writers
                and left == right
                and (left or not store.slope)
                and not (left and ACROSS in dict(fixed).values())
            ):
                assigned.add(store)
                obstacles += fixed
        _require(all(job.head.reference.store in assigned for job in self.jobs if job.assigns))
        work, cost = self.jobs[0].work, sum(map(cost_of, self.jobs))
        assert isinstance(work, Arithmetic)
        grid = Grid(
            work,
            self.members,
            (self.ways[DOWN], self.ways[ACROSS]),
            next(tile for most, tile in _TILES.items() if cost <= most),
            tuple(store in assigned for store, _, _ in self.layers),
            terms,
            tuple(side for _, side in obstacles),
            slants,
        )
        columns = [column for job in self.jobs for column in self._columns(job)]
        columns += [self._position(job, job.head) for job, _ in obstacles]
        return Stencil(self.jobs, grid, columns, assigned)

    def _has_other_rows(self, job: Job) -> bool:
        """Whether it is of another branch of the same loop, and its head is level with all of these."""
        row = job.head.reference.coordinates[0]
        return all(row.is_same(own.head.reference.coordinates[0]) for own in self.jobs)

    def _edge(self, side: int) -> tuple[int, dict[Job, int]]:
        """Of the first points of rows, or of the last: their slant, and if they have one, each job's `overhangs`."""
        ends, slants = {job: self._ends(job)[side] for job in self.jobs}, set()
        for job, end in ends.items():
            slants.add(slant := _slopes(job, end)[DOWN] * self._signs(job)[DOWN])
            ends[job] = (end - job.head.reference.coordinates[0] * (slant * self.ways[DOWN])) * (1 if side else -1)
        _require(len(slants) == 1 and abs(slant) <= _STEEPEST)
        if not slant:
            return 0, dict.fromkeys(ends, 0)
        gaps = {job: end - ends[self.jobs[0]] for job, end in ends.items()}
        _require(not any(gap.terms or abs(gap.constant) > _LONGEST_OVERHANG for gap in gaps.values()))
        least = min((gap.constant for job, gap in gaps.items() if _narrow_side(job) is None), default=0)
        return slant, {job: gap.constant - least for job, gap in gaps.items()}

    def _ends(self, job: Job) -> list[Affine]:
        """How far across are the first and the last point that it reaches at a step."""
        axis, across = _variables(job)[ACROSS], job.head.reference.upright[-1] * self.ways[ACROSS]
        if not axis:
            return [across, across]
        sign = self._signs(job)[ACROSS]
        at_0 = across - Affine({axis: sign})
        return [at_0, at_0 + (job.bundle.axes[axis] - 1) * sign][::sign]

    def _signs(self, job: Job) -> tuple[int, int]:
        """See `Term`."""
        (down, sideways), (_, across) = (_slopes(job, job.head.reference.upright[end]) for end in (0, -1))
        _require(abs(down) == 1 and abs(across) == bool(_variables(job)[ACROSS]) and not sideways)
        return down * self.ways[DOWN], (across or 1) * self.ways[ACROSS]

    def _term(self, job: Job, overhangs: tuple[int, int]) -> Term:
        head, axis, signs = job.head.reference, _variables(job)[ACROSS], self._signs(job)
        drift = _slopes(job, head.upright[-1])[DOWN] * self.ways[ACROSS] * signs[DOWN]

        def source(use: Use) -> Factor | Neighbour:
            if gap := self.gaps.get((job, use)):
                return Neighbour(self.layers.index(_layer(use)), *map(abs, gap))
            reference = use.reference
            stride = 0 if axis not in reference.variables else 1 if axis and reference.is_contiguous(axis) else None
            moves = _variables(job)[DOWN] in reference.variables or bool(drift and stride != 0)
            placing = (*reference.coordinates, *(head.upright if reference.variables else ()))
            cell = _table(use), *((frozenset(own.terms.items()), own.constant) for own in placing)
            members = self.members and reference.store.kind != SHARED
            number = self.factors.setdefault(cell, len(self.factors))
            return Factor(moves, stride, members, number, reference.store is self.watched)

        return Term(
            self.layers.index(_layer(job.head)),
            len(head.coordinates),
            head.store.slope,
            list(job.bundle.axes).index(axis) if axis else None,
            signs,
            drift,
            overhangs,
            _narrow_side(job),
            tuple(map(source, job.sources)),
        )

    def _position(self, job: Job, use: Use) -> int:
        """Of a reference's record."""
        return self.template.reference_position(job.bundle, use.reference, "cell") - position(REFERENCE, "cell")

    def _columns(self, job: Job) -> list[int]:
        template = self.template
        columns = [template.position(RULE, template.bundle_numbers[job.bundle], "start")]
        for use in (job.head, *(use for use in job.sources if (job, use) not in self.gaps)):
            columns += [space_of(use.reference.store.kind, use.outside), self._position(job, use)]
        return columns


def _fixed_side(reference: Reference) -> int | None:
    """DOWN if all its cells are in one row, or ACROSS if they are in one column."""
    return next((side for side in (DOWN, ACROSS) if reference.coordinates[side].is_size), None)
