"""Many words as one array of characters, so that compiled code can read them with no Python object for each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from grammars.numbering import find_slot
from semiring import SemiringError, compiled
from semiring.loglinear import Array

SEED = np.uint64(0x243F6A8885A308D3)  # the key of the empty sequence

_ODD = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
_CODEC = "utf-32-le", "surrogatepass"


@dataclass(frozen=True, eq=False)
class Words:
    """Word i is `codes[spans[i, 0]:spans[i, 1]]`. Words are told apart by their `keys`, which are 64-bit hashes."""

    codes: Array
    spans: Array
    keys: Array

    @staticmethod
    def of(words: Sequence[str]) -> Words:
        distinct, places = Words.distinct([words])
        return distinct.take(places)

    @staticmethod
    def distinct(sentences: Sequence[Sequence[str]]) -> tuple[Words, Array]:
        """Each word once, in the order of first sight; and the place among them of each token."""
        codes, marks = encoded(sentences)
        spans, keys, places = _distinct(codes, marks)
        return Words(codes, spans, keys), places

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[str]:
        joined = self.codes.tobytes().decode(*_CODEC)
        return (joined[first:stop] for first, stop in self.spans.tolist())

    def take(self, words: Array) -> Words:
        return Words(self.codes, self.spans.take(words, axis=0), self.keys.take(words))


def encoded(sentences: Sequence[Sequence[str]]) -> tuple[Array, Array]:
    """The words' characters, with a NUL after each word; and marks that are 0 just there."""
    try:
        joined = "\0".join([*map("\0".join, filter(len, sentences)), ""])
    except TypeError:
        require_strings(itertools.chain(*sentences), "word")
        raise
    codes = marks = np.frombuffer(joined.encode(*_CODEC), np.uint32)
    if len(codes) - np.count_nonzero(codes) != sum(map(len, sentences)):  # some word holds a NUL of its own
        marks = np.ones_like(codes)
        marks[np.cumsum([len(word) + 1 for word in itertools.chain(*sentences)]) - 1] = 0
    return codes, marks


def require_strings(things: Iterable[object], kind: str) -> None:
    for thing in things:
        if not isinstance(thing, str):
            raise SemiringError(f"a {kind} must be a string, not {thing!r}") from None


@compiled
def mix(key: np.uint64, part: np.uint64) -> np.uint64:
    """The key of a sequence, from the key of all but its last part."""
    key = (key ^ part) * _ODD
    return key ^ (key >> _HALF)


def mixed(keys: Array, parts: Array | int) -> Array:
    """`mix` for arrays."""
    return mix.py_func(keys, np.asarray(parts).astype(np.uint64))  # type: ignore[attr-defined]


@compiled
def extended(key: np.uint64, codes: Array, marks: Array, first: Any) -> tuple[np.uint64, Any]:
    """The key with the word at `first` mixed in, and where the next word starts."""
    while marks[np.uint64(first)]:
        key = mix(key, np.uint64(codes[np.uint64(first)]))
        first += 1
    return key, first + 1


@compiled
def _distinct(codes: Array, marks: Array) -> tuple[Array, Array, Array]:
    tokens, size = 0, 16
    for mark in marks:
        tokens += mark == 0
    while size < 2 * tokens:
        size *= 2
    spans, keys, places = np.empty((tokens, 2), np.int64), np.empty(tokens, np.uint64), np.empty(tokens, np.int32)
    slots, count, first = np.full(size, -1, np.int32), 0, np.int64(0)
    for token in range(tokens):
        key, following = extended(SEED, codes, marks, first)
        slot = find_slot(slots, keys.view(np.int64), int(np.int64(~key)))
        if slots[slot] < 0:
            slots[slot], keys[count], spans[count, 0], spans[count, 1] = count, ~key, first, following - 1
            count += 1
        places[token], first = slots[slot], following
    return spans[:count], keys[:count], places
