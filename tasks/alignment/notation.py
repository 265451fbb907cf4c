"""Symbols and alignments as text, and back."""

import functools
from collections.abc import Sequence
from itertools import pairwise
from operator import index

from semiring import SemiringError
from tasks.alignment.pairs import REMEMBERED, Pair, place_of, positions_of
from tasks.alignment.ranges import Range, Shape


def is_quoted(text: str) -> bool:
    return len(text) > 2 and text[0] == '"' == text[-1]


def symbols_text(symbols: Sequence[str]) -> str:
    """Readers take quotes off, so a line that has any is quoted throughout."""
    text = " ".join(symbols)
    return " ".join(f'"{symbol}"' for symbol in symbols) if text.count('"') > 1 else text


@functools.lru_cache(REMEMBERED)
def alignment_text(shapes: tuple[Shape, ...], source: Range) -> str:
    """Positions where each link has one source symbol. Elsewhere they would lose something, so shapes."""
    return " ".join(map(str, positions_of(shapes)) if source == (1, 1) else (f"{a}:{b}" for a, b in shapes))


def split_symbols(text: str) -> list[str]:
    """Each symbol may be in double quotes, and so may the whole field, as a spreadsheet saves it."""
    symbols = text.split()
    if '"' not in text:
        return symbols
    if len(symbols) > 1 and text.count('"') == 2 and is_quoted(text.strip()) and '"' not in symbols:
        return text.strip()[1:-1].split()
    return [symbol[1:-1] if is_quoted(symbol) else symbol for symbol in symbols if symbol != '""']


def given_shapes(pair: Pair, number: int) -> list[Shape]:
    """The alignment that comes third in a pair: positions or shapes, as a list or as text (`1 2 2`, `1:1 1:2`)."""
    n, m = len(pair[0]), len(pair[1])
    given = pair[2] if len(pair) > 2 else ""
    try:
        if isinstance(given, str):
            given = [tuple(map(int, word.split(":"))) if ":" in word else int(word) for word in given.split()]
        if not any(hasattr(link, "__len__") for link in given):
            given = list(map(index, given))
            if len(given) == m and all(earlier <= later for earlier, later in pairwise([1, *given, n])):
                return [(1, given.count(position)) for position in range(1, n + 1)]
        elif all(min(a, b) >= 0 and a + b for a, b in given) and [*map(sum, zip(*given, strict=True))] == [n, m]:
            return [(index(a), index(b)) for a, b in given]
    except (TypeError, ValueError):
        pass
    raise SemiringError(
        f"{place_of(pair, number)}: the alignment should be {m} positions from 1 to {n} that never fall, one for "
        f"each target symbol, or else shapes such as 2:1 that add up to {n}:{m}"
    )
