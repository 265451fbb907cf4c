"""The k best derivations, by Huang and Chiang's (2005) lazy algorithm, in a Viterbi chart.

An item's derivations are a linked list of candidates, whose last one is the top of the heap of those still to come.
A successor advances one operand, never an earlier one than its parent did, so none is made twice.
"""

from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.linking import array_at, signed
from semiring.engine.records import CALL, HEADER, NO_ROOM, SEARCH
from semiring.engine.searches import edges_in, is_item, operand_of, record, runs_into, score_of

_UNKNOWN, _NONE = -2, -1
_NEXT, _LEFT, _RIGHT, _ITEM, _PIVOT, _OPERANDS = range(6)
"""A candidate: the next best of its item; its heap's branches; its item; the first operand that may advance; then
its operands' cells, and the candidate chosen for each (_UNKNOWN for the best)."""


def pool_width(operands: int) -> int:
    return _OPERANDS + 2 * operands


@inner
def _meld(pool: Any, scores: Any, a: int, b: int) -> int:
    """Join two skew heaps. Of equal scores the earlier candidate is on top."""
    top = parent = _NONE
    while a != _NONE or b != _NONE:
        if a == _NONE or (b != _NONE and (scores[b] > scores[a] or (scores[b] == scores[a] and b < a))):
            a, b = b, a
        if parent == _NONE:
            top = a
        else:
            pool[parent, _LEFT] = a
        if b == _NONE:
            break
        parent, a = a, signed(pool[a, _RIGHT])
        pool[parent, _RIGHT] = pool[parent, _LEFT]
    return top


@inner
def _offer(header: Any, call: Any, pool: Any, scores: Any, new: int, top: int) -> int:
    """Score a candidate whose operands are filled in, and put it in a heap unless it is forbidden."""
    width, score = (pool.shape[1] - _OPERANDS) // 2, 0.0
    for operand in range(_OPERANDS, _OPERANDS + width):
        chosen = pool[new, operand + width]
        score += score_of(header, call, signed(pool[new, operand])) if chosen < 0 else scores[chosen]
    scores[new], pool[new, _NEXT], pool[new, _LEFT], pool[new, _RIGHT] = score, _UNKNOWN, _NONE, _NONE
    return _meld(pool, scores, top, new) if score > -np.inf else top


@inner
def _chosen(pool: Any, firsts: Any, candidate: int, operand: int) -> int:
    """The candidate that stands for a tail; -1 if that is the best of an item not yet visited."""
    chosen = pool[candidate, _OPERANDS + (pool.shape[1] - _OPERANDS) // 2 + operand]
    return signed(firsts[pool[candidate, _OPERANDS + operand]] - 1 if chosen == _UNKNOWN else chosen)


@inner
def _open(search: Any, header: Any, call: Any, pool: Any, scores: Any, firsts: Any, item: int, size: int) -> int:
    """Put each of an item's edges in its heap, with the best of each tail. Returns the pool's size, or -1 if full."""
    runs, width, top = runs_into(search, header, item), search.width, _NONE
    for run in range(runs):
        if size + edges_in(search, run) + width > len(pool):
            return -1
        for edge in range(edges_in(search, run)):
            pool[size, _ITEM], pool[size, _PIVOT] = item, 0
            for operand in range(width):
                pool[size, _OPERANDS + operand] = operand_of(search, run, edge, operand)
                pool[size, _OPERANDS + width + operand] = _UNKNOWN
            top = _offer(header, call, pool, scores, size, signed(top))
            size += scores[size] > -np.inf
    firsts[item] = top + 1
    return size if runs > 0 else -1


@inner
def _succeed(header: Any, call: Any, pool: Any, scores: Any, firsts: Any, candidate: int, size: int) -> int:
    """Find a candidate's next best, once those of its tails are known. Returns the pool's size."""
    width = (pool.shape[1] - _OPERANDS) // 2
    top = _meld(pool, scores, signed(pool[candidate, _LEFT]), signed(pool[candidate, _RIGHT]))
    for operand in range(pool[candidate, _PIVOT], width):
        if is_item(header, signed(pool[candidate, _OPERANDS + operand])):
            following = pool[_chosen(pool, firsts, candidate, operand), _NEXT]
            if following != _NONE:
                for field in range(pool.shape[1]):
                    pool[size, field] = pool[candidate, field]
                pool[size, _PIVOT], pool[size, _OPERANDS + width + operand] = operand, following
                top = _offer(header, call, pool, scores, size, top)
                size += 1
    pool[candidate, _NEXT] = top
    return size


def kbest(search_address: int, plan: int, goal: int, call_address: int) -> None:
    """A search that does not recurse. `firsts` has each visited item's best candidate, plus 1."""
    search, header = array_at(search_address, 1, SEARCH)[0], array_at(plan, 1, HEADER)[0]
    call, room, width = array_at(call_address, 1, CALL)[0], search.room, search.width
    pool, scores = (
        array_at(search.pool, (room, _OPERANDS + 2 * width), np.int32),
        array_at(search.totals, room, np.float64),
    )
    stack, cells = array_at(search.stack, (room, 2), np.int64), array_at(search.cells, room, np.int64)
    firsts, size, latest = array_at(search.firsts, header.goal_end, np.int32), 0, _UNKNOWN
    for _ in range(search.wanted if score_of(header, call, goal) > -np.inf else 0):
        # Stack entries are (cell, candidate). First find the goal's next derivation; then read it out.
        stack[0, 0], stack[0, 1], depth, end, reading = goal, latest, 1, 0, latest == _UNKNOWN
        while depth:
            cell, candidate = stack[depth - 1, 0], stack[depth - 1, 1]
            if is_item(header, cell) and not firsts[cell]:
                size = _open(search, header, call, pool, scores, firsts, cell, signed(size))
            if size < 0 or max(end, depth, size) + width > room:
                call.problem = NO_ROOM
                return
            if not is_item(header, cell):
                cells[end] = cell
                end, depth = end + (cell != header.members_end), depth - 1
                continue
            candidate = firsts[cell] - 1 if candidate < 0 else candidate
            if reading:
                depth, latest = depth - 1, candidate if cell == goal else latest
                for operand in range(_OPERANDS + width - 1, _OPERANDS - 1, -1):
                    stack[depth, 0], stack[depth, 1] = pool[candidate, operand], pool[candidate, operand + width]
                    depth += 1
                continue
            if pool[candidate, _NEXT] == _UNKNOWN:
                waiting = depth
                for operand in range(pool[candidate, _PIVOT], width):
                    tail = signed(pool[candidate, _OPERANDS + operand])
                    if is_item(header, tail):
                        chosen = _chosen(pool, firsts, candidate, operand)
                        if chosen < 0 or pool[chosen, _NEXT] == _UNKNOWN:
                            stack[depth, 0], stack[depth, 1] = tail, chosen
                            depth += 1
                if depth > waiting:
                    continue
                size = _succeed(header, call, pool, scores, firsts, candidate, signed(size))
            depth -= 1
            if not depth:
                latest = pool[candidate, _NEXT]
                if latest != _NONE:
                    stack[0, 0], stack[0, 1], depth, reading = goal, latest, 1, True
        if latest == _NONE:
            break
        record(search, header, call_address, signed(end), scores[latest])
        if call.problem:
            return
    for candidate in range(size):
        firsts[pool[candidate, _ITEM]] = 0
