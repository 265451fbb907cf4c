"""Puts the cells of many derivations in the order of their outputs."""

from typing import Any

import numpy as np

from semiring.compilation import brief, lean

u = np.uint64


def sorted_rows(starts: np.ndarray, rows: np.ndarray, keys: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The `shown` columns of the rows between each start and the next, sorted stably by the columns `keys`."""
    result = np.empty((len(rows), len(shown)), np.int32)
    if not _placed(starts, rows, keys, shown, result):
        work = np.zeros((3, max(len(rows), len(starts), rows.max() + 1) + 1), np.int64)
        _sort(starts, rows, keys, shown, work, result)
    return result


@brief
def _placed(starts: Any, rows: Any, keys: Any, shown: Any, result: Any) -> bool:
    """The usual case, in which a run's first keys are consecutive numbers in some order, needs no sorting."""
    key, first = u(keys[0]), u(shown[0])
    for run in range(len(starts) - 1):
        start, stop, least = u(starts[run]), u(starts[run + 1]), 2**31
        done, lag = start, rows[start, key] - starts[run] if start < stop else 0
        while done < stop and rows[done, key] == np.int64(done) + lag and len(shown) == 1:  # as along a chain
            result[done, 0], done = rows[done, first], done + u(1)
        if done == stop:
            continue
        for row in range(start, stop):
            least, result[row, 0] = min(least, rows[row, key]), -1
        for row in range(start, stop):
            place = start + u(rows[row, key] - least)
            if place >= stop or result[place, 0] >= 0:
                return False
            result[place, 0] = rows[row, first]
            for k in range(1, len(shown)):
                result[place, k] = rows[row, u(shown[k])]
    return True


@lean
def _sort(starts: Any, rows: Any, keys: Any, shown: Any, work: Any, result: Any) -> None:
    """A radix sort of all rows: by each key from the last, then by their runs. `work` has two orders, and counts."""
    source = 0
    for row in range(len(rows)):
        work[0, row] = row
    for k in range(len(keys) - 1, -1, -1):
        column = u(keys[k])
        for key in range(work.shape[1]):
            work[2, key] = 0
        for row in range(len(rows)):
            work[2, u(rows[row, column] + 1)] += 1
        for key in range(1, work.shape[1]):
            work[2, key] += work[2, key - 1]
        for place in range(len(rows)):
            moved = work[u(source), place]
            bucket = u(rows[u(moved), column])
            work[u(1 - source), u(work[2, bucket])] = moved
            work[2, bucket] += 1
        source = 1 - source
    for run in range(len(starts) - 1):
        work[2, run] = starts[run]
        for row in range(u(starts[run]), u(starts[run + 1])):
            work[u(1 - source), row] = run
    for place in range(len(rows)):
        moved = work[u(source), place]
        bucket = u(work[u(1 - source), u(moved)])
        for k in range(len(shown)):
            result[u(work[2, bucket]), k] = rows[u(moved), u(shown[k])]
        work[2, bucket] += 1
