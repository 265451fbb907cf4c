"""Pairs and their alignments, as Python values."""

import functools
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from semiring import SemiringError
from tasks.alignment.ranges import Shape
from tasks.files.text import FilePath, place

Pair = Sequence[Any]  # a source and a target, each a sequence of symbols; anything after them is ignored
Chunk = tuple[str, ...]
Link = tuple[Chunk, Chunk]
Layout = Literal["records", "tabs"]

REMEMBERED = 1 << 14  # a corpus repeats few sequences of shapes


class Record(NamedTuple):
    """A pair that was read from a file."""

    source: list[str]
    target: list[str]
    alignment: str  # the third line or column, as it was written
    layout: Layout
    file: FilePath
    line: int


@dataclass(frozen=True, slots=True)
class Alignment:
    links: tuple[Link, ...]
    score: float = 0.0
    posterior: float | None = None  # its share of the weight of all the pair's alignments, where that was asked for

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """Each link's (source length, target length)."""
        return tuple(map(shape_of, self.links))

    @property
    def positions(self) -> list[int]:
        """For each target symbol, where its link's source starts, counting from 1; or 0 if the link has none."""
        return list(positions_of(self.shapes))


def shape_of(link: Link) -> Shape:
    return len(link[0]), len(link[1])


@functools.lru_cache(REMEMBERED)
def positions_of(shapes: tuple[Shape, ...]) -> tuple[int, ...]:
    positions, i = [], 1
    for a, b in shapes:
        positions += [i if a else 0] * b
        i += a
    return tuple(positions)


def cut(pair: Pair, shapes: Iterable[Shape]) -> tuple[Link, ...]:
    source, target = iter(pair[0]), iter(pair[1])
    return tuple([(tuple(islice(source, a)), tuple(islice(target, b))) for a, b in shapes])


def place_of(pair: Pair, number: int) -> str:
    return place(pair.file, pair.line) if isinstance(pair, Record) else f"pair {number}"


def check_pair(pair: Pair, number: int) -> None:
    if isinstance(pair, str | Mapping | Set) or not hasattr(pair, "__len__") or len(pair) < 2:
        raise SemiringError(f"pair {number} should be a source and a target, not {pair!r}")
    for side in pair[0], pair[1]:
        if not hasattr(side, "__len__"):
            raise SemiringError(f"pair {number}: a side is a list of symbols or a string of letters, not {side!r}")
        if isinstance(side, str) and " " in side:
            raise SemiringError(
                f"pair {number}: a string stands for its letters, but {side!r} has a space; give a list of symbols"
            )
