"""Cuts text into numbered tokens, so that Python sees each distinct one only once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import semiring
from grammars.numbering import find_slot
from tasks.files.text import InputError

OPEN, CLOSE = -1, -2
_BASE = 0x100000001B3  # of a token's hash
_LEFT, _RIGHT, _QUOTE, _STAR, _BACKSLASH, _NEWLINE, _SPACE, _PERCENT, _HASH, _ZERO = b'()"*\\\n %#0'
_MOST_DIGITS = 18


@dataclass(frozen=True)
class Tokens:
    source: str
    text: bytes
    numbers: NDArray[np.int32]  # for each token: `OPEN`, `CLOSE`, or its row of `spans`
    lines: NDArray[np.int32]
    spans: NDArray[np.int64]  # where each distinct token first starts and stops

    def spelled(self, numbers: NDArray[np.integer]) -> list[str]:
        starts, stops = self.spans[numbers].T.tolist()
        return [self.text[start:stop].decode() for start, stop in zip(starts, stops, strict=True)]

    def integers(self, numbers: NDArray[np.integer]) -> NDArray[np.int64]:
        """The value of each token of 1 to 18 digits, and -1 for any other."""
        text, (starts, stops) = np.frombuffer(self.text, np.uint8), self.spans[numbers].T
        values, wrong = np.zeros(len(starts), np.int64), stops - starts > _MOST_DIGITS
        for back in range(min((stops - starts).max(initial=0), _MOST_DIGITS)):
            places = stops - back - 1
            digits = (text.take(places, mode="clip") - np.uint8(_ZERO)).astype(np.int64) * (places >= starts)
            values += digits * 10**back
            wrong |= digits > 9
        return np.where(wrong, -1, values)

    def distinct(self, places: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """The distinct tokens at these places, and for each place which of them it holds."""
        numbers = self.numbers[places]
        present = np.zeros(len(self.spans), np.bool_)
        present[numbers] = True
        return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[numbers]

    def error(self, place: int | np.integer, cause: str) -> InputError:
        """`{}` in the cause stands for the token."""
        number = self.numbers[place]
        token = "(" if number == OPEN else ")" if number == CLOSE else self.spelled(np.array([number]))[0]
        return InputError(self.source, int(self.lines[place]), cause.format(repr(token[:60])))


def tokenise(source: str, text: str, *, carmel: bool) -> Tokens:
    """Tokens end at white space. For carmel there are also parentheses, quotes, asterisks and comments."""
    encoded = text.encode()
    # Pages of these arrays that are never written take no memory.
    numbers, lines = np.empty((2, len(encoded)), np.int32)
    spans, keys = np.empty((len(encoded), 2), np.int64), np.empty(len(encoded), np.int64)
    count, distinct, unclosed = _tokenise(np.frombuffer(encoded, np.uint8), carmel, numbers, lines, spans, keys)
    if unclosed:
        raise InputError(source, unclosed, "a quote opens here and is never closed")
    return Tokens(source, encoded, numbers[:count], lines[:count], spans[:distinct])


@semiring.compiled
def _enclosed_end(text: NDArray[np.uint8], start: int) -> int:
    """Just past the quote or the asterisk that matches the one at the start; or -1."""
    stop = start + 1
    if text[start] == _QUOTE:
        while stop < len(text) and text[stop] != _QUOTE:
            stop += 2 if text[stop] == _BACKSLASH else 1
        return stop + 1 if stop < len(text) else -1
    while stop < len(text) and text[stop] != _STAR and text[stop] >= _SPACE and text[stop] != _RIGHT:
        stop += 1
    return stop + 1 if stop < len(text) and text[stop] == _STAR and text[start + 1] != _SPACE else -1


@semiring.compiled
def _tokenise(
    text: NDArray[np.uint8],
    carmel: bool,
    numbers: NDArray[np.int32],
    lines: NDArray[np.int32],
    spans: NDArray[np.int64],
    keys: NDArray[np.int64],
) -> tuple[int, int, int]:
    """Returns how many tokens there are, how many distinct ones, and the line of an unclosed quote or 0."""
    slots = np.full(1024, -1, np.int32)
    tokens = distinct = depth = place = 0
    line = 1
    while place < len(text):
        byte, stop = text[place], place + 1
        if byte <= _SPACE:
            line, place = line + (byte == _NEWLINE), stop
            continue
        if carmel and depth == 0 and (byte == _PERCENT or byte == _HASH):  # noqa: SIM109 - faster compiled
            while place < len(text) and text[place] != _NEWLINE:
                place += 1
            continue
        lines[tokens] = line
        if carmel and _LEFT <= byte <= _RIGHT:
            numbers[tokens] = OPEN if byte == _LEFT else CLOSE
            tokens, depth, place = tokens + 1, depth + (1 if byte == _LEFT else -1), stop
            continue
        end = _enclosed_end(text, place) if carmel and (byte == _QUOTE or byte == _STAR) else -1  # noqa: SIM109
        if end < 0 and carmel and byte == _QUOTE:
            return tokens, distinct, line
        while stop < len(text) and text[stop] > _SPACE and not (carmel and _LEFT <= text[stop] <= _RIGHT):
            stop += 1
        stop, key = stop if end < 0 else end, 0
        for inside in range(place, stop):
            key = key * _BASE + text[inside]
            line += text[inside] == _NEWLINE
        slot = find_slot(slots, keys, key)
        while slots[slot] >= 0:
            first, last = spans[slots[slot], 0], spans[slots[slot], 1]
            same = last - first == stop - place
            for offset in range(stop - place if same else 0):
                same &= text[first + offset] == text[place + offset]
            if same:
                break
            key += 1  # another token has this key
            slot = find_slot(slots, keys, key)
        if slots[slot] < 0:
            slots[slot], keys[distinct], spans[distinct, 0], spans[distinct, 1] = distinct, key, place, stop
            distinct += 1
        numbers[tokens] = slots[slot]
        if 2 * distinct > len(slots):
            slots = np.full(4 * len(slots), -1, np.int32)
            for number in range(distinct):
                slots[find_slot(slots, keys, keys[number])] = number
        tokens, place = tokens + 1, stop
    return tokens, distinct, 0
