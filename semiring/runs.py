"""Runs of different sizes that lie end to end in one array, as the words of sentences do."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["as_lists", "joined_ranges", "starts_of"]


def starts_of(sizes: ArrayLike) -> NDArray[np.int64]:
    """Where each run starts, and where the last one ends."""
    sizes = np.asarray(sizes, np.int64)
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=starts[1:])
    return starts


def joined_ranges(firsts: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.int64]:
    """`range(first, first + size)` for each pair, joined."""
    shifts = (firsts + sizes - sizes.cumsum()).repeat(sizes)
    shifts += np.arange(len(shifts))
    return shifts


def as_lists(values: NDArray[Any], starts: NDArray[Any]) -> list[list[Any]]:
    """The runs of a flat array, as lists."""
    joined = values.tolist()
    return [joined[start:stop] for start, stop in pairwise(starts.tolist())]
