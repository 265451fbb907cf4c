"""The k best derivations, by Lawler's (1972) partition. `detours` has the terms, and reads each one out.

Every derivation but the best has a parent, which lacks its last detour and is no worse. So the next best is always an
option of one that has been found, and a queue holds each of those under the loss of its best option.
"""

from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.detours import COUNT, EDGES, ENDLESS, ENTRY, LOSS, OPTION_WORDS, RANK, UNRANKED, VISIT
from semiring.engine.linking import array_at, call_kernel, signed
from semiring.engine.records import CALL, SEARCH

_LOSS, _PARENT, _VISIT, _EDGE, _FIRST, _STOP, _OPTION, _WORDS = range(8)
"""A derivation: its loss, its parent, its last detour, where its options start and stop, and the best of those."""
BUFFERS = {"detours": 2, "options": OPTION_WORDS, "ranked": _WORDS, "queue": 2}
"""The words in a row of each."""


@inner
def _is_before(heap: Any, a: int, b: int) -> bool:
    """A heap's rows are (loss, number), and the least is on top."""
    return heap[a, 0] < heap[b, 0] or (heap[a, 0] == heap[b, 0] and heap[a, 1] < heap[b, 1])


@inner
def _swap(heap: Any, a: int, b: int) -> None:
    heap[a, 0], heap[a, 1], heap[b, 0], heap[b, 1] = heap[b, 0], heap[b, 1], heap[a, 0], heap[a, 1]


@inner
def _sink(heap: Any, at: int, size: int) -> None:
    while 2 * at + 1 < size:
        child = 2 * at + 1 + (2 * at + 2 < size and _is_before(heap, 2 * at + 2, 2 * at + 1))
        if not _is_before(heap, child, at):
            return
        _swap(heap, child, at)
        at = child


@inner
def _edge_of_rank(address: int, rank: int) -> tuple[int, int]:
    """(loss, number). An entry's edges are sorted only as far as they are asked for, into the end of their heap."""
    entry = array_at(address, EDGES, np.int64)
    edges, count = array_at(address + 8 * EDGES, (entry[COUNT], 2), np.int64), entry[COUNT]
    if rank == count:
        return ENDLESS, 0
    if entry[UNRANKED] < 0:
        entry[UNRANKED] = count
        for at in range(count // 2 - 1, -1, -1):
            _sink(edges, at, count)
    while entry[UNRANKED] >= count - rank:
        last = entry[UNRANKED] = entry[UNRANKED] - 1
        _swap(edges, signed(0), last)
        _sink(edges, signed(0), last)
    return edges[count - 1 - rank, 0], edges[count - 1 - rank, 1]


@inner
def _best_option(ranked: Any, options: Any, number: int) -> Any:
    """Note which of a derivation's options is best. Returns the loss of the derivation that takes it."""
    least, best = ENDLESS, 0
    for option in range(np.uint64(ranked[number, _FIRST]), np.uint64(ranked[number, _STOP])):
        if options[option, LOSS] < least:
            least, best = options[option, LOSS], signed(option)
    ranked[number, _OPTION] = best
    return np.float64(signed(ranked[number, _LOSS]).view(np.float64) + signed(least).view(np.float64)).view(np.int64)


def kbest(search_address: int, plan: int, goal: int, call_address: int) -> None:
    search, call = array_at(search_address, 1, SEARCH)[0], array_at(call_address, 1, CALL)[0]
    detours = array_at(search.detours, (search.room, 2), np.int64)
    queue = array_at(search.queue, (search.room, 2), np.int64)
    options = array_at(search.options, (search.room, OPTION_WORDS), np.int64)
    ranked = array_at(search.ranked, (search.room, _WORDS), np.int64)
    detours[0, 0], ranked[0, _LOSS], search.option_count = -1, 0, 0
    for number in range(search.wanted):
        if number:
            if queue[0, 0] == ENDLESS:
                return
            parent = queue[0, 1]
            option = ranked[parent, _OPTION]
            entry, rank = options[option, ENTRY], options[option, RANK]
            ranked[number, _LOSS], ranked[number, _PARENT] = queue[0, 0], parent
            ranked[number, _VISIT], ranked[number, _EDGE] = options[option, VISIT], _edge_of_rank(entry, rank)[1]
            options[option, LOSS], options[option, RANK] = _edge_of_rank(entry, rank + 1)[0], rank + 1
            queue[0, 0] = _best_option(ranked, options, parent)
            _sink(queue, signed(0), number)
        count, ancestor = 0, number
        while ancestor:
            count += 1
            detours[count, 0], detours[count, 1] = ranked[ancestor, _VISIT], ranked[ancestor, _EDGE]
            ancestor = ranked[ancestor, _PARENT]
        search.detour_count, search.loss, found = count, ranked[number, _LOSS], search.count
        ranked[number, _FIRST] = search.option_count
        call_kernel(search.detour_kernel, search_address, plan, goal, call_address)
        if search.count == found or call.problem:
            return
        ranked[number, _STOP], at = search.option_count, number
        queue[at, 0], queue[at, 1] = _best_option(ranked, options, number), number
        while at and _is_before(queue, at, (at - 1) // 2):
            _swap(queue, at, (at - 1) // 2)
            at = (at - 1) // 2
