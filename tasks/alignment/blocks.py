"""A stream of pairs as blocks of arrays, with no Python object for each symbol."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from semiring import SemiringError
from semiring.runs import as_lists, joined_ranges, starts_of
from tasks.alignment.pairs import Layout, Pair, Record, check_pair
from tasks.files.text import place
from tasks.files.tokens import tokenise


@dataclass(frozen=True)
class Side:
    """The sources of some pairs, or their targets."""

    symbols: list[str]  # distinct, in the order in which they occur
    joined: NDArray[np.int32]  # each symbol of each string, by its place in `symbols`
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, strings: Sequence[Sequence[str]]) -> Self:
        lengths, places = np.fromiter(map(len, strings), np.int64), defaultdict[str, int](count().__next__)
        try:
            joined = np.fromiter(map(places.__getitem__, chain.from_iterable(strings)), np.int32)
        except TypeError as error:
            raise SemiringError(f"a symbol must be a string ({error})") from None
        for symbol in places:
            if not isinstance(symbol, str) or not symbol:
                raise SemiringError(f"a symbol must be a string with something in it, not {symbol!r}")
        return cls(list(places), joined, lengths)

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Self:
        """From strings whose symbols are between spaces."""
        if not "".join(texts).isprintable():  # the tokeniser's idea of white space differs from Python's
            return cls.of([text.split() for text in texts])
        tokens = tokenise("", "\n".join(texts), carmel=False)
        lengths = np.bincount(tokens.lines, minlength=len(texts) + 1)[1:]
        return cls(tokens.spelled(np.arange(len(tokens.spans))), tokens.numbers, lengths)

    def only(self, members: NDArray[np.int64]) -> "Side":
        lengths = self.lengths[members]
        return Side(self.symbols, self.joined[joined_ranges(starts_of(self.lengths)[members], lengths)], lengths)

    @cached_property
    def strings(self) -> list[list[str]]:
        return as_lists(np.fromiter(self.symbols, object)[self.joined], starts_of(self.lengths))


@dataclass(frozen=True)
class Block:
    """Some pairs of a stream."""

    source: Side
    target: Side
    numbers: NDArray[np.int64]  # in the stream, from 1
    files: NDArray[np.object_]  # None for a pair that came from no file
    lines: NDArray[np.int64]
    layout: Layout

    @classmethod
    def of(cls, pairs: Sequence[Pair], first_number: int) -> Self:
        def check() -> None:
            """Slow, and so only for a block that shows some sign of a fault."""
            for number, pair in enumerate(pairs, first_number):
                check_pair(pair, number)

        try:
            source, target = (Side.of(list(map(itemgetter(side), pairs))) for side in (0, 1))
        except (TypeError, LookupError):
            check()
            raise
        kinds = set(map(type, pairs))
        if kinds - {Record, tuple, list} or " " in source.symbols + target.symbols:
            check()
        files, lines = np.full(len(pairs), None, object), np.zeros(len(pairs), np.int64)
        if Record in kinds:
            files = np.fromiter([getattr(pair, "file", None) for pair in pairs], object)
            lines = np.fromiter([getattr(pair, "line", 0) for pair in pairs], np.int64)
        numbers = np.arange(first_number, first_number + len(pairs))
        return cls(source, target, numbers, files, lines, getattr(pairs[0], "layout", "tabs"))

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """[pair, side]."""
        return np.array([self.source.lengths, self.target.lengths]).T.copy()

    def only(self, members: NDArray[np.int64]) -> "Block":
        """The members are in order."""
        if len(members) == len(self):
            return self
        columns: dict[str, Any] = {name: getattr(self, name)[members] for name in ("numbers", "files", "lines")}
        return dataclasses.replace(self, source=self.source.only(members), target=self.target.only(members), **columns)

    def pair(self, member: int) -> tuple[list[str], list[str]]:
        return self.source.strings[member], self.target.strings[member]

    def place_of(self, member: int) -> str:
        file = self.files[member]
        return f"pair {self.numbers[member]}" if file is None else place(file, int(self.lines[member]))
