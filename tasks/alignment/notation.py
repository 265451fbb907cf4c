"""Symbols and alignments as text."""

import functools
from collections.abc import Sequence

from tasks.alignment.pairs import REMEMBERED, positions_of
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
