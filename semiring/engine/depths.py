"""What a beam search must know of a plan: which items compete, and for rules, the edges that each item sets off.

An item's depth is its longest way down to an edge with no tails. Those of one depth that lead to one goal make a beam.
An item that leads to several goals belongs to the first.
"""

from typing import Any

import numpy as np

from semiring.compilation import inner, lean
from semiring.engine.expansion import expand
from semiring.engine.plan import Plan
from semiring.engine.records import HEADER, address, fields, position

BEAMS = fields("advance walk items bounds firsts runs run_starts")
"""All are addresses. The 32-bit cells of beam b are `items[bounds[b] : bounds[b + 1]]`, and those of goal g start at
beam `firsts[g]`. Explicit edges have no `runs`. The kernels are those of `advancing` and `best`.

A cell's runs start at `run_starts[cell]`: they are the edges of which it is the deepest tail, or for the cell that
holds one, those with no tail. A run has 32-bit numbers: how many edges, and then for its head and for each of its
operands, the first cell and the stride.
"""
_BEAMS, _ONE, _GOAL = (position(HEADER, name) for name in ("beams", "members_end", "goal"))
u, short = np.uint64, np.uint32


def index_beams(plan: Plan, advance: int, walk: int) -> None:
    """Put a BEAMS in the plan's header, unless it has one."""
    if plan.numbers.item(_BEAMS):
        return
    one, goal = plan.numbers.item(_ONE), plan.numbers.item(_GOAL)
    if plan.template.edge_width:
        goals, heads, tails, *_ = plan.held
        arrays = _beams(heads, tails, goals, plan.lengths[1], one + 1)[1:]
    else:
        heads, operands = (part.astype(np.int32) for part in expand(plan))
        operands[operands >= plan.header["chart_end"]] = one  # inputs that were not given
        tails = np.where(operands > one, operands, np.int32(-1))
        depths, *beams = _beams(heads, tails, np.array([goal], np.int32), goal + 1, 0)
        arrays = (*beams, *_runs(heads, operands, depths, (plan.shared_cells, one)))
    record = np.array([advance, walk, *map(address, arrays), 0, 0], np.int64)
    plan.held += record, *arrays
    plan.numbers[_BEAMS] = address(record)


def _beams(heads: np.ndarray, tails: np.ndarray, goals: np.ndarray, items: int, first_cell: int) -> tuple[Any, ...]:
    """(each item's depth, and then the `items`, `bounds` and `firsts` of a BEAMS)."""
    depths, owners = np.full(items + 1, -1, np.int32), np.full(items + 1, len(goals), np.int32)
    firsts = np.zeros(len(goals) + 1, np.int64)
    _measure(heads, tails, goals, depths, owners, firsts)
    cells, bounds = np.empty(items, np.int32), np.zeros(firsts.item(-1) + 2, np.int64)
    _sort(depths[1:], owners[1:], firsts, first_cell, cells, bounds)
    return depths[1:], cells, bounds, firsts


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


def _runs(
    heads: np.ndarray, operands: np.ndarray, depths: np.ndarray, ends: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The `runs` and `run_starts` of a BEAMS. `ends` are those of the shared cells and of all inputs."""
    runs, sources = np.empty((len(heads), 3 + 2 * operands.shape[1]), np.int32), np.empty(len(heads), np.int32)
    sources = sources[: _find_runs(heads, operands, depths, ends, np.full(len(depths), -1), runs, sources)]
    return runs[sources.argsort(kind="stable")], np.bincount(sources + 1, minlength=len(depths) + 1).cumsum()


@inner
def _extends(run: Any, head: int, operands: Any, shared_end: int) -> bool:
    """Whether an edge comes next in a run. The second one sets the strides. Shared cells lie apart from the rest."""
    follows = True
    for k in range(len(operands) + 1):
        cell, first = operands[k - 1] if k else head, run[2 * k + 1]
        if run[0] == 1:
            run[2 * k + 2] = cell - first
        follows &= cell == first + run[0] * run[2 * k + 2] and (cell < shared_end) == (first < shared_end)
    return follows


@lean
def _find_runs(heads: Any, operands: Any, depths: Any, ends: Any, latest: Any, runs: Any, sources: Any) -> int:
    count, (shared_end, one) = 0, ends
    for edge in range(len(heads)):
        source, own = one, operands[edge]
        for cell in own:
            if cell > one and (source == one or depths[cell] > depths[source]):
                source = cell
        if latest[source] >= 0 and _extends(runs[latest[source]], heads[edge], own, shared_end):
            runs[latest[source], 0] += 1
            continue
        latest[source], sources[count], runs[count, 0] = count, source, 1
        for k in range(len(own) + 1):
            runs[count, 2 * k + 1], runs[count, 2 * k + 2] = own[k - 1] if k else heads[edge], 0
        count += 1
    return count
