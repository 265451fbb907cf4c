"""Writes many lines of one layout, so that Python spells each distinct field only once."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import semiring
from grammars.numbering import Numbering
from semiring.runs import starts_of

_BYTES_AT_ONCE = 1 << 18
_MOST_DIGITS = 10
_ZERO = ord("0")
_TEN = np.uint64(10)

Spelling = Callable[[NDArray[np.float64]], list[str]]


class Spelled(NamedTuple):
    """A column whose row r reads `texts[which[r]]`."""

    texts: Sequence[str]
    which: NDArray[np.integer]

    @classmethod
    def of(cls, values: NDArray[np.float64], spell: Spelling) -> "Spelled":
        distinct = Numbering.of()
        which = distinct.number(np.asarray(values, np.float64).view(np.int64), add=True)
        return cls(spell(distinct.held.view(np.float64)), which)


def laid_out(layout: str, *columns: Spelled | NDArray[np.integer]) -> Iterator[str]:
    """`layout.format(*row)` for each row, many at a time. A column is `Spelled`, or numbers from 0 to 2^31 - 1."""
    texts, cells = layout.split("{}"), []
    firsts: dict[int, int] = {}  # columns may share their texts
    for column in columns:
        if isinstance(column, Spelled) and id(column.texts) not in firsts:
            firsts[id(column.texts)] = len(texts)
            texts += column.texts
        cells.append(np.int32(~firsts[id(column.texts)]) - column.which if isinstance(column, Spelled) else column)
    table = np.array(cells, np.int32)
    joined = "".join(texts)
    sizes = np.fromiter(map(len, texts if joined.isascii() else map(str.encode, texts)), np.int64, len(texts))
    text, starts = np.frombuffer(joined.encode(), np.uint8), starts_of(sizes).astype(np.uint64)
    longest = (2 * len(columns) + 1) * max(sizes.max(), _MOST_DIGITS)
    lines, row = np.empty(_BYTES_AT_ONCE + longest, np.uint8), 0
    while row < table.shape[1]:
        row, size = _fill(lines, table, row, text, starts)
        yield str(lines[:size].data, "utf-8")


@semiring.compiled
def _fill(
    lines: NDArray[np.uint8], cells: NDArray[np.int32], row: int, text: NDArray[np.uint8], starts: NDArray[np.uint64]
) -> tuple[int, int]:
    """A cell is a number, or else ~i for the i-th text. Returns the next row, and how many bytes were written."""
    size, one = np.uint64(0), np.uint64(1)  # an unsigned index needs no test for wrapping round
    while row < cells.shape[1] and size < _BYTES_AT_ONCE:
        for field in range(2 * len(cells) + 1):
            cell = cells[field >> 1, row] if field & 1 else ~(field >> 1)
            if cell < 0:
                for place in range(starts[np.uint64(~cell)], starts[np.uint64(-cell)]):
                    lines[size] = text[place]
                    size += one
                continue
            rest, first = np.uint64(cell), size
            size += one
            while rest >= _TEN:
                rest, size = rest // _TEN, size + one
            rest = np.uint64(cell)
            for back in range(size - first):
                lines[size - one - back], rest = _ZERO + rest % _TEN, rest // _TEN
        row += 1
    return row, int(size)
