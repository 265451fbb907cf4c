"""Beam search: depth by depth, only the best few items survive to be built upon."""

import functools
import math
import weakref
from typing import Any

import numpy as np

from semiring.compilation import inner, lean
from semiring.engine.control import Int
from semiring.engine.edges import Cell, item_at, runs_into
from semiring.engine.expansion import expand
from semiring.engine.forms import Outline
from semiring.engine.jobs import Job
from semiring.engine.lanes import LANES, Emitter
from semiring.engine.linking import array_at, call_kernel, signed
from semiring.engine.machine_code import compile_kernel
from semiring.engine.plan import Plan
from semiring.engine.records import ABSENT, ALONE, HEADER, SHARED

_BEAMS: "weakref.WeakKeyDictionary[Plan, tuple[np.ndarray, np.ndarray]]" = weakref.WeakKeyDictionary()


def narrow_to_beam(job: Job, scratch: np.ndarray, width: int) -> None:
    """Rewrite Viterbi charts as a beam would have left them."""
    kernel = _rescoring_kernel(job.template.outline)
    for plan_address, _, count, kind, chart in job.blocks.tolist():
        plan, lanes = job.plans[plan_address], 1 if kind == ALONE else LANES
        if plan not in _BEAMS:
            _BEAMS[plan] = _beams_of(plan)
        (items, bounds), first = _BEAMS[plan], chart - plan.shared_cells * lanes
        top = np.empty(min(width, len(items)) + 2, np.int64)
        for lane in range(count):
            _narrow(kernel, plan_address, scratch, first + lane, lanes, items, bounds, top)


def _beams_of(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """(the items that lead to a goal, beam by beam; where each beam starts, and the last one ends).

    An item's depth is its longest way down to an edge with no tails. Each goal's items have their own beams.
    """
    cells = int(plan.header["goal_end"])
    depths, goals = np.zeros(cells, np.int64), np.full(cells, -1)
    _find_depths(plan.address, *expand(plan), depths, goals)
    items = np.flatnonzero(goals >= 0)
    beams = depths[items] * cells + goals[items]
    order = beams.argsort(kind="stable")
    return items[order], np.flatnonzero(np.diff(beams[order], prepend=-1, append=-1))


@inner
def _is_item(header: Any, cell: int) -> bool:
    return header.members_end < cell < header.chart_end


@lean
def _find_depths(plan: int, heads: Any, operands: Any, depths: Any, goals: Any) -> None:
    header = array_at(plan, 1, HEADER)[0]
    for edge in range(len(heads)):
        for k in range(operands.shape[1]):
            if _is_item(header, operands[edge, k]):
                depths[heads[edge]] = max(depths[heads[edge]], depths[operands[edge, k]] + 1)
    for edge in range(len(heads) - 1, -1, -1):
        head = heads[edge]
        goals[head] = head if head >= header.goal else goals[head]
        for k in range(operands.shape[1]):
            if _is_item(header, operands[edge, k]):
                goals[operands[edge, k]] = max(goals[operands[edge, k]], goals[head])


@functools.cache
def _rescoring_kernel(outline: Outline) -> int:
    """A kernel (shared tables, plan, item, (where the member's cell 0 would be, lanes)) that scores the item anew."""

    def emit(code: Emitter) -> None:
        chart, lanes, best = code.call[0], code.call[1], code.variable(code.constant(-math.inf))

        def place(cell: Cell) -> tuple[Int, Int]:
            return (code.row, cell.number) if cell.kind == SHARED else (chart, cell.number * lanes)

        for run in runs_into(code, outline, item := item_at(code, outline, code.step)):
            with code.loop(code.integer(0), run.size) as edge:
                scores = [code.load(*place(cell), 0) for cell in run.operands(edge) if cell.kind != ABSENT]
                code.write(
                    best, code.larger(functools.reduce(code.added, scores or [code.constant(0)]), code.read(best))
                )
        code.store(code.read(best), *place(item), 0)

    return compile_kernel(f"rescore {outline}", 1, emit)


@lean
def _narrow(kernel: int, plan: int, scratch: Any, chart: int, lanes: int, items: Any, bounds: Any, top: Any) -> None:
    """One member, whose cell 0 would be at `chart`. `top` has room for a beam's cells, and then for two words.

    Of items that tie, the earlier survive.
    """
    width, start = len(top) - 2, signed(scratch.ctypes.data)
    top[width], top[width + 1] = start + 8 * chart, lanes
    for beam in range(len(bounds) - 1):
        kept = 0
        for number in range(bounds[beam], bounds[beam + 1]):
            call_kernel(kernel, start, plan, items[number], signed(top.ctypes.data) + 8 * width)
            cell = chart + items[number] * lanes
            if scratch[cell] > -np.inf and bounds[beam + 1] - bounds[beam] > width:
                if kept == width and scratch[cell] <= scratch[top[kept - 1]]:
                    scratch[cell] = -np.inf
                    continue
                if kept == width:
                    kept -= 1
                    scratch[top[kept]] = -np.inf
                at, kept = kept, kept + 1
                while at and scratch[top[at - 1]] < scratch[cell]:
                    top[at], at = top[at - 1], at - 1
                top[at] = cell
