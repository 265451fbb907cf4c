"""Explicit edges as arrays: of 32 bits, with no more than two tails each, and sorted so that tails come first."""

from typing import Any, NamedTuple

import numpy as np

from semiring.compilation import inner, lean
from semiring.engine.linking import array_at, signed

_EDGES_IN_CACHE = 512
u = np.uint64


class Edges(NamedTuple):
    """Items are numbered from 0. The first `weighted` edges have a weight each; the rest only join long tails."""

    heads: np.ndarray
    tails: np.ndarray
    """[edge, 1 or 2], with -1 for none."""
    weighted: int
    items: int
    goals: np.ndarray


def binarised(heads: np.ndarray, arities: np.ndarray, tails: np.ndarray, items: int, goals: np.ndarray) -> Edges:
    """From all edges' tails, one after another. A new item stands for each run of an edge's first two or more."""
    ends = arities.cumsum()
    positions = np.arange(len(tails)) - np.repeat(ends - arities, arities)
    middle = np.flatnonzero((positions > 0) & (positions < np.repeat(arities, arities) - 1))
    prefixes, tails = np.append(tails, -1), np.append(tails, -1)  # prefixes[i] stands for the tails up to tails[i]
    prefixes[middle] = items + np.arange(len(middle))
    last = np.concatenate([np.where(arities > 0, ends - 1, -1), middle])
    before = np.concatenate([np.where(arities > 1, ends - 2, -1), middle - 1])
    pairs = np.stack([prefixes[before], tails[last]], axis=1)[:, int(arities.max(initial=0) < 2) :]
    return Edges(np.concatenate([heads, prefixes[middle]]), pairs, len(heads), items + len(middle), goals)


def in_order(edges: Edges) -> tuple[np.ndarray | None, int]:
    """(the edges' numbers with tails before heads, or None if they are so already; an item on a cycle, or -1).

    The edges into one item stay together and in their order. With a cycle the order is only nearly that.
    """
    heads, tails = edges.heads, edges.tails
    if _is_sorted(heads, tails.reshape(-1), tails.shape[1], 0, len(heads)):
        return None, -1
    order, by_head = np.empty(len(heads), np.int32), np.empty(len(heads), np.int32)
    return order, _sort(heads, tails, order, by_head, np.zeros((3, edges.items + 2), np.int32))


@lean
def _is_sorted(heads: Any, tails: Any, arity: int, start: int, stop: int) -> bool:
    """Of some of the edges, whose `tails` are flat. One and two tails have loops that can be vectorised."""
    ordered = True
    for edge in range(u(max(start, 1)), u(stop)):
        ordered &= heads[edge - u(1)] <= heads[edge]
    for edge in range(u(start), u(stop if arity == 1 else 0)):
        ordered &= tails[edge] < heads[edge]
    for edge in range(u(start), u(stop if arity == 2 else 0)):
        ordered &= max(tails[edge + edge], tails[edge + edge + u(1)]) < heads[edge]
    for wide in range(start, stop if arity > 2 else 0):
        for k in range(arity):
            ordered &= tails[u(wide * arity + k)] < heads[u(wide)]
    return ordered


@inner
def _narrow(source: int, size: int, start: int, stop: int, copy: Any, bounds: tuple[int, int]) -> tuple[int, int]:
    """Copy some of the integers of `size` bytes at an address. Returns the bounds, widened to take them in.

    Those are sought among the copies, which AVX2 compares eight at a time, unless some item does not fit.
    """
    short, long = array_at(source, stop, np.int32), array_at(source, stop, np.int64)
    least = greatest = np.int32(0)
    lost = 0
    for place in range(u(start), u(stop if size == 4 else 0)):
        copy[place] = item = short[place]
        least, greatest = min(least, item), max(greatest, item)
    for place in range(u(start), u(stop if size == 8 else 0)):
        copy[place] = item = np.int32(long[place])
        least, greatest, lost = min(least, item), max(greatest, item), lost | (item ^ long[place])
    low, high = min(bounds[0], int(least)), max(bounds[1], int(greatest))
    for place in range(start, stop if lost else 0):
        low, high = min(low, long[place]), max(high, long[place])
    return low, high


@lean
def copy_items(heads: Any, tails: Any, goals: Any, sources: tuple[int, ...]) -> tuple[int, int, bool]:
    """Fill three arrays, each from an address and the size of the integers there, reading those only once.

    Returns (the first array with too low an item, or -1; the greatest item; whether the edges are sorted).
    """
    arity, tails = tails.shape[1], array_at(signed(tails.ctypes.data), tails.size, np.int32)
    of_heads = of_tails = signed(0), signed(0)
    of_goals, ordered = _narrow(sources[4], sources[5], signed(0), len(goals), goals, of_heads), True
    for start in range(0, len(heads), _EDGES_IN_CACHE):
        stop = min(start + _EDGES_IN_CACHE, len(heads))
        of_heads = _narrow(sources[0], sources[1], start, stop, heads, of_heads)
        of_tails = _narrow(sources[2], sources[3], start * arity, stop * arity, tails, of_tails)
        ordered = ordered and _is_sorted(heads, tails, arity, start, stop)
    too_low = 0 if of_heads[0] < 0 else 1 if of_tails[0] < -1 else 2 if of_goals[0] < 0 else -1
    return too_low, max(of_heads[1], of_tails[1], of_goals[1]), ordered


@lean
def _sort(heads: Any, tails: Any, order: Any, by_head: Any, work: Any) -> int:
    """A depth-first search. An item's cursor is 0 before its visit, 1 + the tails seen during it, and -1 after."""
    starts, cursors, stack = work[0], work[1], work[2]
    for edge in range(len(heads)):
        starts[heads[edge] + 2] += 1
    for item in range(2, len(starts)):
        starts[item] += starts[item - 1]
    for edge in range(len(heads)):
        by_head[starts[heads[edge] + 1]] = edge
        starts[heads[edge] + 1] += 1
    done, on_cycle, width = 0, -1, np.uint32(tails.shape[1])
    for root in range(len(starts) - 2):
        stack[0], depth = root, int(cursors[root] == 0)
        while depth:
            item = stack[depth - 1]
            seen, first, stop = max(cursors[item] - 1, 0), starts[item], starts[item + 1]
            cursors[item] = 1
            while seen < (stop - first) * width:
                tail = tails[by_head[first + np.uint32(seen) // width], np.uint32(seen) % width]
                seen += 1
                if tail >= 0 and cursors[tail] == 0:
                    cursors[item], stack[depth] = seen + 1, tail
                    depth += 1
                    break
                if tail >= 0 and cursors[tail] > 0:
                    on_cycle = tail
            else:
                for place in range(first, stop):
                    order[done] = by_head[place]
                    done += 1
                cursors[item] = -1
                depth -= 1
    return on_cycle
