"""Whole charts in any semiring: compiled where its values are numbers, and otherwise interpreted, edge by edge."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from semiring.engine.algebra import Algebra, algebra_of, built_in
from semiring.engine.batch import Batch
from semiring.engine.calls import Call
from semiring.engine.counting import EXACT_INTEGERS
from semiring.engine.driver import plane_size
from semiring.engine.execution import Values, over_charts
from semiring.engine.expansion import expand
from semiring.engine.finding import input_cells
from semiring.engine.formulas import flattened, is_number, shaped_like
from semiring.engine.jobs import Job
from semiring.engine.lanes import LANES
from semiring.engine.passes import Outside, Pass
from semiring.engine.plan import Plan
from semiring.engine.records import ALONE
from semiring.semirings import Expectation, Product, Real, Semiring, Viterbi, widened


class MemberChart(NamedTuple):
    plan: Plan
    values: Any
    """By cell: a list of the semiring's values, or an array [cell, plane] of those of its wide twin."""


def charts_of(batch: Batch, semiring: Semiring, outside: bool, values: Values) -> list[MemberChart]:
    leaves = list(flattened(semiring.zero))
    if all(map(is_number, leaves)) and all(array.dtype == np.float64 for plane in values for array in plane.values()):
        try:
            algebra = algebra_of(widened(semiring))
        except TypeError:
            return interpreted(batch, semiring, outside, values)
        charts = compiled_charts(batch, algebra, outside, values)
        whole = [plane for plane, leaf in enumerate(flattened(algebra.semiring.zero)) if not isinstance(leaf, float)]
        items = (chart.values[chart.plan.header["members_end"] + 1 :, whole] for chart in charts)
        if all((np.abs(part) < EXACT_INTEGERS).all() for part in items):
            return charts
    return interpreted(batch, semiring, outside, values)


def compiled_charts(batch: Batch, algebra: Algebra, outside: bool = False, values: Values = ()) -> list[MemberChart]:
    def visit(job: Job, call: Call) -> list[tuple[int, MemberChart]]:
        return list(_copies(batch, job, call.scratch.view(np.float64), algebra, outside))

    pieces = over_charts(batch, Pass(algebra, outside=Outside.CHART if outside else Outside.NONE), visit, values)
    return [chart for _, chart in sorted((pair for piece in pieces for pair in piece), key=lambda pair: pair[0])]


def _copies(
    batch: Batch, job: Job, scratch: np.ndarray, algebra: Algebra, outside: bool
) -> Iterator[tuple[int, MemberChart]]:
    def planes(start: int, cells: int, lanes: int) -> np.ndarray:
        size = plane_size(cells, lanes)
        start += outside * algebra.room * size
        return scratch[start : start + algebra.planes * size].reshape(algebra.planes, -1, lanes)[:, :cells].T

    for address, first, count, kind, start, _ in job.blocks.tolist():
        plan, lanes = batch.layout.known_plans[address], 1 if kind == ALONE else LANES
        end = int(plan.header["goal_end"])
        chart = planes(start, plan.chart_cells if outside else end - plan.shared_cells, lanes)
        for lane in range(count):
            cells = np.concatenate([planes(0, plan.shared_cells, 1)[0], chart[lane]])[:end]
            yield batch.layout.order[first + lane], MemberChart(plan, cells)


def interpreted(batch: Batch, semiring: Semiring, outside: bool, values: Values) -> list[MemberChart]:
    plus, times, charts = semiring.plus, semiring.times, []
    for member, (plan, scores) in enumerate(compiled_charts(batch, built_in(Viterbi))):
        one, end = int(plan.header["members_end"]), int(plan.header["chart_end"])
        heads, operands = expand(plan)
        inside = [semiring.zero] * int(plan.header["goal_end"])
        used = np.unique(operands[(operands >= 0) & (operands < one)])
        used = used[scores[used, 0] > -math.inf]
        for cell, (name, at) in zip(used.tolist(), input_cells(batch, plan, member, used), strict=True):
            extras = (batch.of_member(name, plane[name], member)[at] if name in plane else 0.0 for plane in values)
            inside[cell] = semiring.lift(float(scores[cell, 0]), *extras)
        edges = [[cell for cell in row if 0 <= cell < end and cell != one] for row in operands.tolist()]
        for head, cells in zip(heads.tolist(), edges, strict=True):
            term = functools.reduce(times, [inside[cell] for cell in cells] or [semiring.one])
            inside[head] = semiring.normal_form(plus(inside[head], term))
        chart = inside
        if outside:
            chart = [semiring.zero] * int(plan.header["goal"]) + [semiring.one] * plan.goal_count
            for head, cells in zip(heads[::-1].tolist(), edges[::-1], strict=True):
                for k, cell in enumerate(cells):
                    if cell > one:
                        term = functools.reduce(
                            times, (inside[other] for other in cells[:k] + cells[k + 1 :]), chart[head]
                        )
                        chart[cell] = semiring.normal_form(plus(chart[cell], term))
        charts.append(MemberChart(plan, chart))
    return charts


def value_at(chart: MemberChart, cell: int, semiring: Semiring) -> Any:
    """Raises FloatingPointError for a real that a float cannot hold."""
    if cell < 0:
        return semiring.zero
    if isinstance(chart.values, list):
        return chart.values[cell]
    return _narrowed(semiring, shaped_like(widened(semiring).zero, iter(chart.values[cell].tolist())))


def _narrowed(semiring: Any, value: Any) -> Any:
    if type(semiring) is Real:
        if value[0] and not -1022 <= value[1] <= 1023:
            raise FloatingPointError(f"a weight near 2^{value[1]:.0f} is out of the range of floats; use semiring.Log")
        return math.ldexp(value[0], int(value[1])) if value[0] else 0.0
    if type(semiring) is Expectation:
        return tuple(_narrowed(semiring.base, part) for part in value)
    if type(semiring) is Product:
        return _narrowed(semiring.first, value[0]), _narrowed(semiring.second, value[1])
    pairs = zip(flattened(semiring.zero), flattened(value), strict=True)
    return shaped_like(
        semiring.zero, (type(zero)(x) if x.is_integer() and type(zero)(x) == x else x for zero, x in pairs)
    )
