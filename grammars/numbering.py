"""A hash table that numbers integer keys in the order that they are first seen, for compiled code.

`keys[number]` is the key with that number. `slots` holds numbers, or -1; its length is a power of two, and it is
never more than half full.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import semiring

_GOLDEN_RATIO = -0x61C8864680B583EB  # 2^64 / phi, as a signed integer


@semiring.compiled
def find_slot(slots: NDArray[np.int32], keys: NDArray[np.int64], key: int) -> np.uint64:
    """The slot that holds the key's number, or the free one that would."""
    mask = np.uint64(len(slots) - 1)  # an unsigned index needs no test for wrapping round
    slot = np.uint64((key ^ (key >> 29)) * _GOLDEN_RATIO >> 32) & mask
    while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@semiring.compiled
def _number(
    slots: NDArray[np.int32],
    keys: NDArray[np.int64],
    size: int,
    wanted: NDArray[np.int64],
    numbers: NDArray[np.int32],
    add: bool,
) -> tuple[int, int]:
    """Returns the table's new size, and how many keys were numbered before it was full."""
    for place in range(len(wanted)):
        slot = find_slot(slots, keys, wanted[place])
        if slots[slot] < 0 and add:
            if size == len(keys):
                return size, place
            slots[slot] = size
            keys[size] = wanted[place]
            size += 1
        numbers[place] = slots[slot]
    return size, len(wanted)


@dataclass
class Numbering:
    slots: NDArray[np.int32]
    keys: NDArray[np.int64]
    size: int = 0

    @classmethod
    def of(cls, keys: NDArray[np.int64] | None = None, room: int = 0) -> Self:
        """A table that holds `keys`, with room for at least `room` in all."""
        room = 1 << max(room, 0 if keys is None else len(keys), 255).bit_length()
        table = cls(np.full(2 * room, -1, np.int32), np.zeros(room, np.int64))
        if keys is not None:
            table.number(keys, add=True)
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.held,)

    @property
    def held(self) -> NDArray[np.int64]:
        """The keys, by number."""
        return self.keys[: self.size]

    def reserve(self, more: int) -> None:
        """Make room for so many new keys."""
        if self.size + more > len(self.keys):
            larger = self.of(self.held, room=self.size + more)
            self.slots, self.keys = larger.slots, larger.keys

    def number(self, wanted: NDArray[np.int64], *, add: bool) -> NDArray[np.int32]:
        """Each key's number. A new key gets the next one if `add`, and otherwise -1."""
        wanted = np.require(wanted, np.int64, ["C", "W"])
        numbers = np.empty(len(wanted), np.int32)
        start = 0
        while True:
            self.size, done = _number(self.slots, self.keys, self.size, wanted[start:], numbers[start:], add)
            start += done
            if start == len(wanted):
                return numbers
            self.reserve(self.size)
