"""Numbers for features that compiled code names by 64-bit keys."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from semiring.compilation import compiled
from semiring.engine.linking import prefetch
from semiring.loglinear.rows import Array

_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: the top bits of a product with it are even
_UNMERGED = 1_000_000
_AHEAD = 24


class KeyIndex:
    """A hash table from each of `keys` to its position. The key 0 means "no feature" and is never found."""

    def __init__(self, keys: ArrayLike) -> None:
        self.keys = np.ascontiguousarray(keys, np.uint64)
        bits = max(4, (3 * len(self.keys)).bit_length())
        self.slots = np.zeros((1 << bits, 2), np.uint64)  # key and position side by side, on one cache line
        find_keys(self.keys, self.slots, True)

    @staticmethod
    def of(keys: Array, min_count: int = 1) -> KeyIndex:
        """The distinct keys that occur at least `min_count` times."""
        return KeyIndex.of_parts([keys], min_count)

    @staticmethod
    def of_parts(parts: Iterable[Array], min_count: int = 1) -> KeyIndex:
        """As `of`, for keys that come in parts, in memory that follows the distinct keys."""
        held = [np.zeros(0, np.uint64)]
        for part in parts:
            held.append(_at_most(np.asarray(part, np.uint64), min_count))
            if sum(map(len, held)) > 3 * max(len(held[0]), _UNMERGED):
                held = [_at_most(np.concatenate(held), min_count)]
        ordered = _at_most(np.concatenate(held), min_count)
        later = ordered[min_count - 1 :]
        return KeyIndex(later[(later == ordered[: len(later)]) & (later != 0)])

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[type[KeyIndex], tuple[Array]]:
        return KeyIndex, (self.keys,)

    def find(self, keys: Array) -> Array:
        """The position of each key, or -1, in an array of the same shape."""
        return find_keys(keys.astype(np.uint64, copy=False).ravel(), self.slots, False).reshape(keys.shape)


def _at_most(keys: Array, copies: int) -> Array:
    """The keys in order, with no more than this many copies of each."""
    ordered = np.sort(keys, axis=None)
    kept = np.ones(len(ordered), bool)
    kept[copies:] = ordered[copies:] != ordered[:-copies]
    return ordered[kept]


@compiled
def find_keys(keys: Array, slots: Array, insert: bool | np.bool_) -> Array:
    """`KeyIndex.find` for compiled code, from the index's `slots`."""
    found, last = np.empty(len(keys), np.int32), np.uint64(len(slots) - 1)
    shift = np.uint64(65 - math.frexp(float(len(slots)))[1])
    for i in range(len(keys)):  # no branch here, so that the cache misses overlap; it settles most keys
        prefetch(
            slots, np.int64((keys[np.uint64(min(i + _AHEAD, len(keys) - 1))] * _SPREAD) >> shift) * slots.strides[0]
        )
        slot = (keys[i] * _SPREAD) >> shift
        slot = (slot + np.uint64((slots[slot, 0] != keys[i]) & (slots[slot, 0] != 0))) & last
        held = slots[slot, 0]
        settled = ((held == keys[i]) | (held == 0)) & (not insert)
        found[i] = np.int64(settled) * (np.int64(slots[slot, 1]) + 1) - 2
    for i in range(len(keys)):
        if found[i] == -2:
            key = keys[i]
            slot = (key * _SPREAD) >> shift
            while slots[slot, 0] != key and slots[slot, 0] != 0:
                slot = (slot + np.uint64(1)) & last
            if insert and key != 0:
                slots[slot, 0] = key
                slots[slot, 1] = i + 1
            found[i] = np.int64(slots[slot, 1]) - 1
    return found
