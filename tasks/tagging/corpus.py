"""Sentences as compact arrays."""

from __future__ import annotations

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from semiring import SemiringError
from semiring.loglinear import Array
from semiring.runs import joined_ranges, starts_of
from tasks.tagging.words import Words, require_strings

Tagged = Sequence[tuple[str, str]]

_TOKENS_A_RUN = 250_000  # what is worked out for each token is held for no more than this


@dataclass(frozen=True, eq=False)
class Text:
    """Token i is number `tokens[i]` of `words`. Each distinct word is listed once, and so is examined once."""

    words: Words
    tokens: Array
    lengths: Array

    @staticmethod
    def of(sentences: Sequence[Sequence[str]]) -> Text:
        if str in set(map(type, sentences)):
            raise SemiringError("expected each sentence as a list of words, found a string; split it into words")
        return Text(*Words.distinct(sentences), np.fromiter(map(len, sentences), np.int64, len(sentences)))

    @cached_property
    def starts(self) -> Array:
        return starts_of(self.lengths)

    def positions(self, sentences: Array) -> Array:
        """The tokens of these sentences."""
        return joined_ranges(self.starts[sentences], self.lengths[sentences])

    def runs(self, tokens: int | None = None) -> list[Array]:
        """The numbers of the sentences, in runs of about this many tokens."""
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // (tokens or _TOKENS_A_RUN))) + 1
        return np.split(np.arange(len(self.lengths)), cuts)

    def split(self, values: Any) -> list[Any]:
        """One value a token, as one slice a sentence."""
        starts = itertools.accumulate(self.lengths.tolist(), initial=0)
        return [values[start:stop] for start, stop in itertools.pairwise(starts)]

    def sentences(self) -> list[list[str]]:
        words = list(self.words)
        return self.split([words[word] for word in self.tokens.tolist()])


@dataclass(frozen=True, eq=False)
class Corpus:
    """A text whose token i has the tag `tags[gold[i]]`. Tags are sorted, and no sentence is empty."""

    text: Text
    tags: list[str]
    gold: Array

    @staticmethod
    def of(sentences: Iterable[Tagged]) -> Corpus:
        word_numbers, tag_numbers = numbering(), numbering()
        tokens, gold, lengths = array("i"), array("i"), array("q")
        for number, sentence in enumerate(sentences, 1):
            words, tags = words_and_tags(sentence, number)
            if words:
                tokens.extend(map(word_numbers.__getitem__, words))
                gold.extend(map(tag_numbers.__getitem__, tags))
                lengths.append(len(words))
        if not lengths:
            raise SemiringError("there are no tagged words to train on")
        names = list(tag_numbers)
        require_strings(names, "tag")
        ranks = np.argsort(sorted(range(len(names)), key=names.__getitem__)).astype(np.int32)
        text = Text(Words.of(list(word_numbers)), np.asarray(tokens), np.asarray(lengths))
        return Corpus(text, sorted(names), ranks[np.asarray(gold)])

    def cut(self, longest: int) -> Corpus:
        """The same tokens, with a longer sentence, such as a file without breaks, in pieces."""
        pieces = -(-self.text.lengths // longest)
        lengths = np.full(pieces.sum(), longest)
        lengths[pieces.cumsum() - 1] = self.text.lengths - (pieces - 1) * longest
        return Corpus(Text(self.text.words, self.text.tokens, lengths), self.tags, self.gold)

    @cached_property
    def pairs(self) -> tuple[Array, Array, Array]:
        """The word, the tag and the count of each distinct pair, in order."""
        codes, counts = pair_counts(self.text.tokens, self.gold, len(self.tags))
        return *np.divmod(codes, len(self.tags)), counts


def pair_counts(tokens: Array, gold: Array, tag_count: int) -> tuple[Array, Array]:
    """The `tally` of word · tag_count + tag."""
    runs = (slice(first, first + _TOKENS_A_RUN) for first in range(0, len(tokens) + 1, _TOKENS_A_RUN))
    return tally(tokens[run] * np.int64(tag_count) + gold[run] for run in runs)


def tally(parts: Iterable[Array]) -> tuple[Array, Array]:
    """The distinct numbers of all the parts, in order, and how often each occurs."""
    numbers, counts = map(np.concatenate, zip(*(np.unique(part, return_counts=True) for part in parts), strict=True))
    distinct, places = np.unique(numbers, return_inverse=True)
    return distinct, np.bincount(places, counts).astype(np.int64)


def earlier(values: Array, lengths: Array, distance: int, boundary: int) -> Array:
    """For each token, the value of the token `distance` before it in its sentence, or else `boundary`."""
    shifted, starts = np.roll(values, distance), lengths.cumsum() - lengths
    for offset in range(distance):
        shifted[starts[lengths > offset] + offset] = boundary
    return shifted


def words_and_tags(sentence: Tagged, number: int) -> tuple[Sequence[str], Sequence[str]]:
    try:
        if str in set(map(type, sentence)):  # a word of two letters would pass for a pair
            raise TypeError
        words, tags = zip(*sentence, strict=True) if len(sentence) else ((), ())
    except (TypeError, ValueError):
        raise SemiringError(f"sentence {number} is not a list of (word, tag) pairs") from None
    return words, tags


def numbering() -> defaultdict[Any, int]:
    """Gives each new key the next number."""
    return defaultdict(itertools.count().__next__)
