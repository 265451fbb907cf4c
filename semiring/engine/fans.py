"""A plan's edges in *fans*, for a beam to push along: edges whose head and operands each move by a fixed stride.

A fan has 32-bit numbers: how many edges, and then for its head and for each operand, the first cell and the stride.
A rule's axis that moves its head and no tail makes fans at once, so a chain's edges are never listed one by one.
"""

from typing import Any

import numpy as np

from semiring import limits
from semiring.compilation import inner, lean
from semiring.engine.explicit import Edges, in_order
from semiring.engine.linking import array_at, signed
from semiring.engine.order import extent_at
from semiring.engine.plan import Plan
from semiring.engine.records import ABSENT, HEADER, ITEMS, LISTED, PLAIN, REFERENCE, RULE, TABLE

u = np.uint64


def fans_of(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """With an order of them in which tails come before heads. The edges of each have the same tails."""
    columns, one = 3 + 2 * plan.template.outline.width, plan.input_cells
    count = _list(plan.address, np.empty((0, columns), np.int32), np.empty(0, np.int64))
    limits.EDGES.check(count, "what a beam must list of the hypergraph")
    fans, times = np.empty((count, columns), np.int32), np.empty(count, np.int64)
    _list(plan.address, fans, times)
    if not plan.template.lowered.interleaved:
        return fans, times.argsort(kind="stable")
    heads, operands = fans[:, 1].copy(), fans[:, 3::2]
    tails = np.where(operands > one, operands, np.int32(-1))
    order, _ = in_order(Edges(heads, tails, 0, int(plan.header["goal_end"]), heads[:0]))
    return fans, np.arange(count) if order is None else order


@inner
def _spreading_axis(rule: Any, references: Any, tables: Any) -> int:
    """One that moves the head and no tail, by the least stride; or -1."""
    chosen, head = -1, references[0]
    for axis in range(rule.first_axis != PLAIN, rule.axes):
        spreads = head.strides[axis] != 0 and (chosen < 0 or head.strides[axis] < head.strides[chosen])
        for k in range(1, len(references)):
            spreads &= references[k].strides[axis] == 0 or not ITEMS <= tables[references[k].table].kind < ABSENT
        chosen = axis if spreads else chosen
    return chosen


@lean
def _list(plan: int, fans: Any, times: Any) -> int:
    """Rule by rule, with when each runs. Returns how many there are, and with no room for them does no more."""
    header, count, may_spread = array_at(plan, 1, HEADER)[0], 0, True
    rules, numbers = array_at(header.rules, header.written_rules, RULE), array_at(plan, header.size, np.int64)
    tables = array_at(header.tables, header.table_count, TABLE)
    for number in range(len(rules)):
        may_spread &= not rules[number].interleaved  # their order is found edge by edge
    for number in range(len(rules)):
        rule = rules[number]
        own = array_at(header.references, header.reference_count, REFERENCE)[rule.references :][: rule.reference_count]
        spreading = _spreading_axis(rule, own, tables) if may_spread else -1
        for step in range(rule.start, rule.stop):
            points = 1
            for axis in range(rule.axes):
                points *= 1 if axis == spreading else extent_at(rule, axis, step)
            for point in range(points if len(fans) else 0):
                fan, rest = fans[count + point], point
                fan[0] = 1 if spreading < 0 else extent_at(rule, spreading, step)
                times[count + point] = (rule.loop << 40) + step
                for k in range(len(fan) // 2):
                    is_given = k < len(own) and tables[own[k].table].kind != ABSENT
                    fan[2 * k + 1] = own[k].cell + own[k].cell_slope * step if is_given else header.members_end
                    fan[2 * k + 2] = own[k].strides[spreading] if is_given and spreading >= 0 else 0
                for axis in range(rule.axes - 1, -1, -1):
                    extent = u(1 if axis == spreading else extent_at(rule, axis, step))
                    index, rest = signed(u(rest) % extent), signed(u(rest) // extent)
                    for k in range(len(own)):
                        stride, is_listed = own[k].strides[axis], axis == 0 and rule.first_axis == LISTED
                        if tables[own[k].table].kind != ABSENT:
                            fan[2 * k + 1] += numbers[stride + index] if is_listed else stride * index
            count += points
    return count


def by_deepest_tail(plan: Plan, fans: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(the fans, with lone edges joined where they can be; where those of each cell start).

    Those with no tail belong to the cell that holds one.
    """
    sources, latest = np.empty(len(fans), np.int32), np.full(len(depths), -1)
    sources = sources[: _join(fans, depths, plan.shared_cells, plan.input_cells, latest, sources)]
    starts = np.bincount(sources + 1, minlength=len(depths) + 1).cumsum()
    return fans.take(sources.argsort(kind="stable"), axis=0), starts


@inner
def _extends(fan: Any, edge: Any, shared_end: int) -> bool:
    """Whether a lone edge comes next in a fan, whose second sets the strides. Shared cells lie apart from the rest."""
    follows = True
    for column in range(1, len(fan), 2):
        cell, first = edge[column], fan[column]
        if fan[0] == 1:
            fan[column + 1] = cell - first
        follows &= cell == first + fan[0] * fan[column + 1] and (cell < shared_end) == (first < shared_end)
    return follows


@lean
def _join(fans: Any, depths: Any, shared_end: int, one: int, latest: Any, sources: Any) -> int:
    count = 0
    for number in range(len(fans)):
        source, fan = one, fans[number]
        for column in range(3, len(fan), 2):
            if fan[column] > one and (source == one or depths[fan[column]] > depths[source]):
                source = signed(fan[column])
        if fan[0] == 1 and latest[source] >= 0 and _extends(fans[latest[source]], fan, shared_end):
            fans[latest[source], 0] += 1
            continue
        for column in range(len(fan)):
            fans[count, column] = fan[column]
        latest[source], sources[count], count = count, source, count + 1
    return count
