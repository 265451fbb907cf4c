"""What a beam search must know of a plan: which items compete, and for rules, the edges that each item sets off.

An item's depth is its longest way down to an edge with no tails. Those of one depth that lead to one goal make a beam.
An item that leads to several goals belongs to the first.
"""

from typing import Any

import numpy as np

from semiring.compilation import lean
from semiring.engine.fans import by_deepest_tail, fans_of
from semiring.engine.linking import signed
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
        _measure(heads, tails, None, goals, depths, owners, firsts)
    else:
        fans, order = fans_of(plan)
        ordered = fans.take(order, axis=0)
        _measure(ordered[:, 1], ordered[:, 3::2], ordered[:, :3:2], np.array([goal]), depths, owners, firsts)
        pushed = by_deepest_tail(plan, fans, depths)
    cells, bounds = np.empty(items, np.int32), np.zeros(firsts.item(-1) + 2, np.int64)
    _sort(depths, owners, firsts, (plan.input_cells + 1) * is_explicit, cells, bounds)
    arrays = cells, bounds, firsts, *pushed
    record = np.array([advance, walk, *map(address, arrays), 0, 0], np.int64)
    plan.held += record, *arrays
    plan.numbers[_BEAMS] = address(record)


@lean
def _measure(heads: Any, tails: Any, spreads: Any, goals: Any, depths: Any, owners: Any, firsts: Any) -> None:
    """Of edges whose tails come first; or with `spreads`, (how many, the stride of their heads), of such fans.

    `depths` and `owners` end with a place for no tail. What has no edges keeps the depth of that, -1.
    """
    before, reached = (0, 0, 0), -1
    for fan in range(len(heads)):
        depth, (count, stride) = 0, (1, 0) if spreads is None else (spreads[fan, 0], spreads[fan, 1])
        for k in range(tails.shape[1]):
            depth = max(depth, depths[tails[fan, k]] + 1)
        if spreads is None or depth > reached or (signed(heads[fan]), signed(count), signed(stride)) != before:
            before, reached = (signed(heads[fan]), signed(count), signed(stride)), depth  # seldom, in a chain
            for edge in range(count):
                head = u(heads[fan] + edge * stride)
                depths[head] = max(depths[head], depth)
    for goal in range(len(goals) - 1, -1, -1):
        owners[goals[goal]] = goal
    for fan in range(len(heads) - 1, -1, -1):
        owner, edge = owners[u(heads[u(fan)])], 1
        while spreads is not None and owner and edge < spreads[fan, 0]:
            owner, edge = min(owner, owners[heads[fan] + edge * spreads[fan, 1]]), edge + 1
        for k in range(tails.shape[1]):
            owners[tails[u(fan), k]] = min(owners[tails[u(fan), k]], owner)
    for goal in range(len(goals)):
        firsts[goal + 1] = firsts[goal] + (depths[goals[goal]] + 1) * (owners[goals[goal]] == goal)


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
