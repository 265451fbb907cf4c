"""Numbers for the symbols of one side of the pairs, and for the chunks that are made of them."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

import semiring
from grammars.numbering import Numbering, find_slot
from tasks.alignment.blocks import Side
from tasks.alignment.pairs import Chunk

EMPTY_CHUNK = 0


class Chunks:
    """A chunk's key holds the number of the chunk without its last symbol, and below it that symbol's number."""

    def __init__(self, symbols: Iterable[str] = (), keys: NDArray[np.int64] | None = None) -> None:
        self.symbols = {symbol: number for number, symbol in enumerate(symbols)}
        self.numbering = Numbering.of(np.array([-1]) if keys is None else keys)

    @property
    def keys(self) -> NDArray[np.int64]:
        return self.numbering.held

    def number_symbols(self, side: Side, *, add: bool) -> NDArray[np.int32]:
        """The strings' symbols, joined. An unknown one is -1."""
        for symbol in side.symbols if add else ():
            self.symbols.setdefault(symbol, len(self.symbols))
        return np.fromiter(map(self.symbols.get, side.symbols, repeat(-1)), np.int32, len(side.symbols))[side.joined]

    def number_chunks(
        self, symbols: NDArray[np.int32], lengths: NDArray[np.int64], longest: int, *, add: bool
    ) -> NDArray[np.int32]:
        """At [place, length], the chunk that starts there; -1 if it is unknown or runs past its string's end.

        A last row holds the empty chunk that follows the last symbol.
        """
        chunks, table = np.full((len(symbols) + 1, longest + 1), -1, np.int32), self.numbering
        table.reserve(len(symbols) * longest if add else 0)
        table.size = _number_chunks(
            chunks, symbols, np.ascontiguousarray(lengths), table.slots, table.keys, table.size, add
        )
        return chunks

    def add(self, chunks: Sequence[Sequence[str]]) -> NDArray[np.int64]:
        """The number of each whole chunk."""
        side = Side.of(chunks)
        lengths, longest = side.lengths, int(side.lengths.max(initial=0))
        table = self.number_chunks(self.number_symbols(side, add=True), lengths, longest, add=True)
        return table[np.cumsum(lengths) - lengths, lengths].astype(np.int64)

    def lengths(self) -> NDArray[np.int64]:
        lengths, chunk, keys = np.zeros(len(self.keys), np.int64), np.arange(len(self.keys)), self.keys
        while (longer := chunk != EMPTY_CHUNK).any():
            lengths += longer
            chunk = np.maximum(keys[chunk] >> 32, EMPTY_CHUNK)
        return lengths

    def spelled(self) -> list[Chunk]:
        symbols = list(self.symbols)
        chunks: list[Chunk] = [()]
        for key in self.keys[1:].tolist():
            chunks.append((*chunks[key >> 32], symbols[key & 0xFFFFFFFF]))
        return chunks

    def symbols_of(self, single_chunks: NDArray[np.int32]) -> list[str]:
        symbols = list(self.symbols)
        return [symbols[key] for key in self.keys[single_chunks].tolist()]


@semiring.compiled
def _number_chunks(
    chunks: NDArray[np.int32],
    symbols: NDArray[np.int32],
    lengths: NDArray[np.int64],
    slots: NDArray[np.int32],
    keys: NDArray[np.int64],
    size: int,
    add: bool,
) -> int:
    """Returns the numbering's new size."""
    for place in range(len(chunks)):
        chunks[place, 0] = EMPTY_CHUNK
    for last in range(chunks.shape[1] - 1):
        start = 0
        for length in lengths:
            for place in range(start, start + length - last):
                key = chunks[place, last] << 32 | symbols[place + last]
                if key >= 0:
                    slot = find_slot(slots, keys, key)
                    if add and slots[slot] < 0:
                        slots[slot], keys[size] = size, key
                        size += 1
                    chunks[place, last + 1] = slots[slot]
            start += length
    return size
