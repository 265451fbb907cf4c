"""Beam search: depth by depth, only the best few items survive to be built upon."""

from collections.abc import Callable
from typing import Any

import numpy as np

from semiring.compilation import compiled, inner
from semiring.engine.expansion import Expansion
from semiring.engine.jobs import Job
from semiring.engine.lanes import LANES
from semiring.engine.linking import array_at
from semiring.engine.plan import Plan
from semiring.engine.records import ALONE, HEADER


def narrow_to_beam(job: Job, scratch: np.ndarray, width: int, edges_of: Callable[[Plan], Expansion]) -> None:
    """Rewrite Viterbi charts as a beam would have left them."""
    for block in job.blocks:
        heads, operands = edges_of(job.plans[block["plan"]])
        lanes = 1 if block["kind"] == ALONE else LANES
        _narrow(block["plan"], block["chart"], block["count"], lanes, scratch, heads, operands, width)


@inner
def _is_item(header: Any, cell: int) -> bool:
    return header.members_end < cell < header.chart_end


@compiled
def _narrow(plan: int, first: int, count: int, lanes: int, scratch: Any, heads: Any, operands: Any, width: int) -> None:
    """An item's depth is its longest way down to an edge with no tails. Each goal's items have their own beams."""
    header = array_at(plan, 1, HEADER)[0]
    starts, depths = np.zeros(header.goal_end, np.int64), np.zeros(header.goal_end, np.int64)
    for edge in range(len(heads)):
        head = heads[edge]
        if edge == 0 or head != heads[edge - 1]:
            starts[head] = edge
        for tail in operands[edge]:
            if _is_item(header, tail):
                depths[head] = max(depths[head], depths[tail] + 1)
    owners = np.full(header.goal_end, -1)
    for edge in range(len(heads) - 1, -1, -1):
        head = heads[edge]
        owners[head] = head if head >= header.goal else owners[head]
        for tail in operands[edge]:
            if _is_item(header, tail):
                owners[tail] = max(owners[tail], owners[head])
    items = np.flatnonzero(owners >= 0)
    beams = depths[items] * header.goal_end + owners[items]
    by_beam = np.argsort(beams, kind="mergesort")
    items, beams, scores = items[by_beam], beams[by_beam], np.empty(len(items))
    for chart in range(first, first + count):
        start = 0
        for number in range(len(items)):
            item, edge = items[number], starts[items[number]]
            scores[number] = -np.inf
            while edge < len(heads) and heads[edge] == item:
                score = 0.0
                for cell in operands[edge]:
                    if cell < header.chart_end:  # an absent input weighs one
                        score += scratch[
                            cell if cell < header.shared_end else chart + (cell - header.shared_end) * lanes
                        ]
                scores[number] = max(scores[number], score)
                edge += 1
            if number + 1 == len(items) or beams[number + 1] != beams[number]:
                for rank, at in enumerate(np.argsort(-scores[start : number + 1], kind="mergesort")):
                    cell = items[start + at] - header.shared_end
                    scratch[chart + cell * lanes] = scores[start + at] if rank < width else -np.inf
                start = number + 1
