"""What a beam search must know of a plan: which items compete, and for rules, the edges that each item sets off.

An item's depth is its longest way down to an edge with no tails. Those of one depth that lead to one goal make a beam.
An item that leads to several goals belongs to the first.
"""

from typing import Any

import numpy as np

from semiring.compilation import lean
from semiring.engine.fans import by_deepest_tail, fans_of
from semiring.engine.plan import Plan
from semiring.engine.records import HEADER, address, fields, position

BEAMS = fields("advance walk items bounds firsts fans fan_starts")
"""All are addresses. The 32-bit cells of beam b are `items[bounds[b] : bounds[b + 1]]`, and those of goal g start at
beam `firsts[g]`. The kernels are those of `advancing` and `best`.

The `fans` of which a cell is the deepest tail start at `fan_starts[cell]`. Explicit edges have none.
"""
_BEAMS, _GOAL = (position(HEADER, name) for name in ("beams", "goal"))
u, short = np.uint64, np.uint32


def index_beams(plan: Plan, advance: int, walk: int) -> None:
    """Put a BEAMS in the plan's header, unless it has one."""
    if plan.numbers.item(_BEAMS):
        return
    is_explicit, goal = bool(plan.template.edge_width), plan.numbers.item(_GOAL)
    items = plan.lengths[1] if is_explicit else goal + 1
    depths, owners = np.full(items + 1, -1, np.int32), np.full(items + 1, plan.goal_count, np.int32)
    firsts, pushed = np.zeros(plan.goal_count + 1, np.int64), tuple[np.ndarray, ...]()
    if is_explicit:
        goals, heads, tails, *_ = plan.held
        _measure(heads, tails, goals, depths, owners, firsts)
    else:
        fans, order = fans_of(plan)
        _measure_fans(fans, order, plan.input_cells, depths[1:], owners[1:])
        firsts[1], pushed = depths[-1] + 1, by_deepest_tail(plan, fans, depths[1:])
    cells, bounds = np.empty(items, np.int32), np.zeros(firsts.item(-1) + 2, np.int64)
    _sort(depths[1:], owners[1:], firsts, (plan.input_cells + 1) * is_explicit, cells, bounds)
    arrays = cells, bounds, firsts, *pushed
    record = np.array([advance, walk, *map(address, arrays), 0, 0], np.int64)
    plan.held += record, *arrays
    plan.numbers[_BEAMS] = address(record)


@lean
def _measure(heads: Any, tails: Any, goals: Any, depths: Any, owners: Any, firsts: Any) -> None:
    """`depths` and `owners` start with a place for no tail. An item with no edges keeps the depth of that, -1."""
    latest, depth = -1, 0
    for edge in range(len(heads)):
        depth, latest = depth * (heads[edge] == latest), heads[edge]
        for k in range(tails.shape[1]):
            depth = max(depth, depths[short(tails[edge, k] + 1)] + 1)
        depths[short(latest + 1)] = depth
    for goal in range(len(goals) - 1, -1, -1):
        owners[goals[goal] + 1] = goal
    for done in range(len(heads)):
        last = u(len(heads) - 1 - done)
        owner = owners[short(heads[last] + 1)]
        for k in range(tails.shape[1]):
            tail = short(tails[last, k] + 1)
            owners[tail] = min(owners[tail], owner)
    for goal in range(len(goals)):
        firsts[goal + 1] = firsts[goal] + (depths[goals[goal] + 1] + 1) * (owners[goals[goal] + 1] == goal)


@lean
def _measure_fans(fans: Any, order: Any, one: int, depths: Any, owners: Any) -> None:
    """The one goal is the last item."""
    before, reached = fans[order[0]], -1
    for number in range(len(order)):
        fan, depth = fans[order[number]], 0
        for column in range(3, len(fan), 2):
            depth = max(depth, depths[fan[column]] + 1 if fan[column] > one else 0)
        if depth > reached or fan[0] != before[0] or fan[1] != before[1] or fan[2] != before[2]:  # seldom, in a chain
            before, reached = fan, depth
            for edge in range(fan[0]):
                depths[fan[1] + edge * fan[2]] = max(depths[fan[1] + edge * fan[2]], depth)
    owners[-1] = 0
    for number in range(len(order) - 1, -1, -1):
        fan, edge = fans[order[number]], 0
        while edge < fan[0] and owners[fan[1] + edge * fan[2]]:
            edge += 1
        for column in range(3, len(fan) * (edge < fan[0]), 2):
            owners[fan[column]] = 0


@lean
def _sort(depths: Any, owners: Any, firsts: Any, first_cell: int, cells: Any, bounds: Any) -> None:
    for item in range(len(depths)):
        if depths[item] >= 0 and owners[item] < len(firsts) - 1:
            bounds[u(firsts[short(owners[item])] + depths[item] + 2)] += 1
    for beam in range(2, len(bounds)):
        bounds[beam] += bounds[beam - 1]
    for item in range(len(depths)):
        if depths[item] >= 0 and owners[item] < len(firsts) - 1:
            place = u(firsts[short(owners[item])] + depths[item] + 1)
            cells[u(bounds[place])] = first_cell + item
            bounds[place] += 1
