"""Pairs and their alignments, as Python values."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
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


def given_shapes(pair: Pair, number: int) -> list[Shape]:
    """The alignment that comes third in a pair: positions or shapes, as a list or as text (`1 2 2`, `1:1 1:2`)."""
    n, m = len(pair[0]), len(pair[1])
    given = pair[2] if len(pair) > 2 else ""
    try:
        if isinstance(given, str):
            given = [tuple(map(int, word.split(":"))) if ":" in word else int(word) for word in given.split()]
        if all(not isinstance(link, Sequence) for link in given):
            if len(given) == m and all(earlier <= later for earlier, later in pairwise([1, *given, n])):
                return [(1, list(given).count(position)) for position in range(1, n + 1)]
        elif all(min(a, b) >= 0 and a + b for a, b in given) and [*map(sum, zip(*given, strict=True))] == [n, m]:
            return [(a, b) for a, b in given]
    except (TypeError, ValueError):
        pass
    raise SemiringError(
        f"{place_of(pair, number)}: the alignment should be {m} positions from 1 to {n} that never fall, one for "
        f"each target symbol, or else shapes such as 2:1 that add up to {n}:{m}"
    )
