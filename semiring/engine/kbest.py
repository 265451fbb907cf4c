"""The k best derivations, by Lawler's (1972) partition. `detours` has the terms, and reads each one out.

Every derivation but the best has a parent, which lacks its last detour and is no worse. So the next best is always an
option of one that has been found, and a queue holds each of those under the score of its best option.
"""

from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.detours import ENTRY, OPTION, SCORED
from semiring.engine.linking import array_at, call_kernel, signed
from semiring.engine.records import CALL, SEARCH, fields, position

_RANKED = fields("parent visit edge first stop option")
"""A derivation: its parent, its last detour, where its options start and stop, and the best of those."""
_ENTRY_BYTES, _SCORE_BYTE = ENTRY.itemsize, 8 * position(SEARCH, "score")
BUFFERS = {"detours": 2, "waiting": 1} | {
    name: row.itemsize // 8 for name, row in (("options", OPTION), ("ranked", _RANKED), ("queue", SCORED))
}
"""The words in a row of each."""
u = np.uint64


@inner
def _is_before(heap: Any, a: int, b: int) -> bool:
    """The greatest score is on top, and then the least number."""
    first, second = heap[u(a)], heap[u(b)]
    return first.score > second.score or (first.score == second.score and first.number < second.number)


@inner
def _swap(heap: Any, a: int, b: int) -> None:
    first, second = heap[u(a)], heap[u(b)]
    first.score, first.number, second.score, second.number = second.score, second.number, first.score, first.number


@inner
def _sink(heap: Any, at: int, size: int) -> None:
    while 2 * at + 1 < size:
        child = 2 * at + 1 + (2 * at + 2 < size and _is_before(heap, 2 * at + 2, 2 * at + 1))
        if not _is_before(heap, child, at):
            return
        _swap(heap, child, at)
        at = child


@inner
def _edge_of_rank(address: int, rank: int) -> tuple[float, int]:
    """(score, number). An entry's edges are sorted only as far as they are asked for, into the end of their heap."""
    entry = array_at(address, 1, ENTRY)[0]
    edges, count = array_at(address + _ENTRY_BYTES, entry.count, SCORED), entry.count
    if rank == count:
        return -np.inf, 0
    if entry.unranked < 0:
        entry.unranked = count
        for at in range(count // 2 - 1, -1, -1):
            _sink(edges, at, count)
    while entry.unranked >= count - rank:
        last = entry.unranked = entry.unranked - 1
        _swap(edges, signed(0), last)
        _sink(edges, signed(0), last)
    return edges[count - 1 - rank].score, edges[count - 1 - rank].number


@inner
def _best_option(derivation: Any, options: Any) -> float:
    """Note which of a derivation's options is best, and return its score."""
    highest, best = -np.inf, 0
    for option in range(u(derivation.first), u(derivation.stop)):
        if options[option].score > highest:
            highest, best = options[option].score, signed(option)
    derivation.option = best
    return highest


def kbest(search_address: int, plan: int, goal: int, call_address: int) -> None:
    search, call = array_at(search_address, 1, SEARCH)[0], array_at(call_address, 1, CALL)[0]
    detours, queue = array_at(search.detours, (search.room, 2), np.int64), array_at(search.queue, search.room, SCORED)
    options, ranked = array_at(search.options, search.room, OPTION), array_at(search.ranked, search.room, _RANKED)
    score = array_at(search_address + _SCORE_BYTE, 1, np.float64)
    detours[0, 0], search.option_count = -1, 0
    for number in range(search.wanted):
        own = ranked[number]
        if number:
            if queue[0].score == -np.inf:
                return
            own.parent, score[0] = queue[0].number, min(score[0], queue[0].score)  # rounding must not make it rise
            option = options[ranked[own.parent].option]
            own.visit, own.edge = option.visit, _edge_of_rank(option.entry, option.rank)[1]
            option.rank += 1
            option.score = option.rest + _edge_of_rank(option.entry, option.rank)[0]
            queue[0].score = _best_option(ranked[own.parent], options)
            _sink(queue, signed(0), number)
        count, ancestor = 0, number
        while ancestor:
            count += 1
            detours[count, 0], detours[count, 1] = ranked[ancestor].visit, ranked[ancestor].edge
            ancestor = ranked[ancestor].parent
        search.detour_count, own.first, found = count, search.option_count, search.count
        call_kernel(search.detour_kernel, search_address, plan, goal, call_address)
        if search.count == found or call.problem:
            return
        own.stop, at = search.option_count, number
        queue[at].score, queue[at].number = _best_option(own, options), number
        while at and _is_before(queue, at, (at - 1) // 2):
            _swap(queue, at, (at - 1) // 2)
            at = (at - 1) // 2
