"""Beam search: depth by depth, only the best few items survive to be built upon. `depths` has the terms."""

from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.depths import BEAMS
from semiring.engine.linking import ANY_SIZE, array_at, call_kernel, signed
from semiring.engine.records import BASE, CALL, HEADER, NO_ROOM, SEARCH

_LOWEST = float(np.finfo(float).min)
u = np.uint64


@inner
def _floor(chart: Any, cells: Any, width: int) -> float:
    """A score that `width` of the cells reach, and not many more: the least of the best scores of so many groups."""
    floor, size = np.inf, u(len(cells)) // u(width)
    for group in range(u(width)):
        highest = _LOWEST
        for number in range(group * size, group * size + size):
            highest = max(highest, chart[cells[number]])
        floor = min(floor, highest)
    return floor


@inner
def _partition(scores: Any, start: Any, stop: Any, least: float) -> Any:
    """Move those of `least` or more to the front, with no branch. Returns where they stop."""
    for place in range(start, stop):
        score = scores[place]
        scores[place], scores[start] = scores[start], score
        start += u(score >= least)
    return start


@inner
def _score_of_rank(scores: Any, rank: Any) -> float:
    """By quickselect. The best has rank 0."""
    start, stop = u(0), u(len(scores))
    while stop - start > 1:
        a, b, c = scores[start], scores[(start + stop) >> u(1)], scores[stop - u(1)]
        pivot = max(min(a, b), min(max(a, b), c))
        reached = _partition(scores, start, stop, pivot)
        if reached == stop:  # the pivot is the least, so set aside all that equal it
            reached = _partition(scores, start, stop, np.nextafter(pivot, np.inf))
            if rank >= reached:
                return pivot
        start, stop = (reached, stop) if rank >= reached else (start, reached)
    return scores[start]


@inner
def _prune(chart: Any, cells: Any, width: int, kept: Any, scores: Any) -> int:
    """Forbid all but the best few cells, and list those in `kept`. Of those that tie, the earlier survive."""
    floor, count = _floor(chart, cells, width) if len(cells) > width else _LOWEST, u(0)
    for number in range(u(len(cells))):
        cell = cells[number]
        score = chart[cell]
        kept[count], scores[count], chart[cell] = cell, score, -np.inf
        count += u(score >= floor)
    for number in range(count):
        chart[kept[number]] = scores[number]
    if signed(count) <= width:
        return signed(count)
    least, ties, listed = _score_of_rank(scores[:count], u(width - 1)), width, u(0)
    for number in range(count):
        ties -= scores[number] > least
    for number in range(count):
        cell = kept[listed] = kept[number]
        score = chart[cell]
        ties -= score == least
        survives = (score > least) | ((score == least) & (ties >= 0))
        chart[cell], listed = score if survives else -np.inf, listed + u(survives)
    return width


def beam(search_address: int, plan: int, goal: int, call_address: int) -> None:
    """In a chart that has only its inputs. The call's `parameter` is the width. It borrows the walk's buffers."""
    search, call = array_at(search_address, 1, SEARCH)[0], array_at(call_address, 1, CALL)[0]
    header, chart = array_at(plan, 1, HEADER)[0], array_at(call.spaces[BASE], ANY_SIZE, np.float64)
    beams, kept = array_at(header.beams, 1, BEAMS)[0], array_at(search.stack, ANY_SIZE, np.uint32)
    bounds, firsts = array_at(beams.bounds, ANY_SIZE, np.int64), array_at(beams.firsts, ANY_SIZE, np.int64)
    for cell in range(u(header.members_end + 1), u(header.goal_end if goal == header.goal else 0)):
        chart[cell] = -np.inf
    kept[0], count = header.members_end, 1
    for number in range(firsts[goal - header.goal], firsts[goal - header.goal + 1]):
        first, size = beams.items + 4 * bounds[number], bounds[number + 1] - bounds[number]
        if size > search.room:
            call.problem = NO_ROOM
            return
        cells, count = (search.stack, count) if beams.fans else (first, size)
        call_kernel(beams.advance, cells, plan, count, call_address)
        if beams.fans or size > call.parameter:
            scores = array_at(search.pool, size, np.float64)
            count = _prune(chart, array_at(first, size, np.uint32), call.parameter, kept, scores)
    kept[0] = goal
    call_kernel(beams.advance, search.stack, plan, 1, call_address)
    call_kernel(beams.walk, search_address, plan, goal, call_address)
