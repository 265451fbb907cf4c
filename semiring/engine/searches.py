"""How code that numba compiles reads a chart, lists an item's edges, and records a derivation."""

from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.linking import ANY_SIZE, array_at, call_kernel
from semiring.engine.records import BASE, INSIDE, SHARED_INSIDE, SPACE_FIELDS

u = np.uint64


@inner
def is_item(header: Any, cell: int) -> bool:
    return header.members_end < cell < header.chart_end


@inner
def score_of(header: Any, call: Any, cell: int) -> float:
    """In a Viterbi chart, for the member in hand. An absent input has the score of the one."""
    space, index = INSIDE, (cell if cell < header.chart_end else header.members_end) * call.lanes + call.lane
    if cell < header.shared_end:
        space, index = SHARED_INSIDE, cell
    return array_at(call.spaces[u(space * SPACE_FIELDS + BASE)], ANY_SIZE, np.float64)[u(index)]


@inner
def runs_into(search: Any, header: Any, item: int) -> int:
    """List an item's edges; see `edges.lister`. Returns how many runs they make, or -1 if there is no room."""
    call_kernel(search.lister, search.address, header.address, item, 0)
    return search.run_count


@inner
def edges_in(search: Any, run: int) -> int:
    return array_at(search.runs, ANY_SIZE, np.int64)[u(run * (1 + 2 * search.width))]


@inner
def operand_of(search: Any, run: int, edge: int, operand: int) -> int:
    runs, at = array_at(search.runs, ANY_SIZE, np.int64), run * (1 + 2 * search.width) + 2 * operand
    return runs[u(at + 1)] + edge * runs[u(at + 2)]


@inner
def record(search: Any, header: Any, call_address: int, cells: int, score: float) -> None:
    search.score = score
    call_kernel(search.recorder, search.address, header.address, cells, call_address)
