"""p(word | tag), for a grammar's tags."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semiring.loglinear import Array, Rows
from semiring.runs import starts_of
from tasks.files.trees import unescape

_RARE = 3  # words seen this often or less show what unknown words are like
_LEAST_SIGNATURE = 3  # a signature needs this many rare tokens
_SIGNATURE_PRIOR = 3.0  # in tokens: how far a signature's tags are pulled towards those of its shorter signature
_WORD_PRIOR = 0.3  # the same for a word's tags, towards its signature's
_SPLIT_PRIOR = 2.0  # the same for the annotation of a word's tag, towards that tag's in general
_CHUNK = 4096


def signatures(word: str) -> list[str]:
    """Classes of a word from the widest to the narrowest: any word, its shape, then its shape and last letters."""
    case = "U" if word.isupper() else "T" if word[0].isupper() else "L" if any(map(str.isalpha, word)) else "N"
    shape = case + "d" * any(map(str.isdigit, word)) + "-" * ("-" in word)
    return ["", shape, *(f"{shape} {word[-size:].lower()}" for size in range(1, min(len(word), 4)))]


def _dense(table: Rows, rows: Array, width: int) -> Array:
    taken = table.take(rows)
    dense = np.zeros((len(rows), width))
    dense[np.arange(len(rows)).repeat(taken.sizes), taken.columns] = taken.values
    return dense


def sparse_table(rows: Sequence[Mapping[int, float]]) -> Rows:
    columns = [column for row in rows for column in row]
    values = [value for row in rows for value in row.values()]
    return Rows(starts_of([len(row) for row in rows]), np.array(columns), np.array(values))


@dataclass(frozen=True, eq=False)
class ListedLexicon:
    """Row w of `table` has the probability of `words[w]` under each tag. Other words have no tag."""

    words: list[str]
    table: Rows
    tags: int

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def probabilities(self, words: Sequence[str]) -> Array:
        """[word, tag]."""
        numbers = np.array([self._numbers.get(word, self._numbers.get(unescape(word), -1)) for word in words], np.int64)
        probabilities = np.zeros((len(words), self.tags))
        probabilities[numbers >= 0] = _dense(self.table, numbers[numbers >= 0], self.tags)
        return probabilities

    def likeliest(self, words: Sequence[str]) -> Array:
        """A tag for each word, or -1."""
        probabilities = self.probabilities(words)
        return np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), -1)


@dataclass(frozen=True, eq=False)
class SmoothedLexicon:
    """For each tag, a distribution over the known words and the classes of unknown ones. Every pair is possible.

    `table` counts the annotated tags of each word, and then of the rare words in each class. `plain[tag]` numbers the
    tag without its annotation. A row's smoothed counts, over `totals`, are its probabilities.
    """

    words: list[str]
    classes: list[str]
    table: Rows
    plain: Array
    totals: Array

    @staticmethod
    def estimate(counts: Mapping[str, Counter[int]], plain: Array) -> SmoothedLexicon:
        rare: defaultdict[str, Counter[int]] = defaultdict(Counter, {"": Counter(range(len(plain)))})
        for word, tags in counts.items():
            if tags.total() <= _RARE:
                for signature in signatures(word):
                    rare[signature].update(tags)
        classes = [signature for signature, tags in rare.items() if tags.total() >= _LEAST_SIGNATURE or not signature]
        table = sparse_table([*counts.values(), *map(rare.__getitem__, classes)])
        lexicon = SmoothedLexicon(list(counts), classes, table, plain, np.zeros(len(plain)))
        for rows in np.split(np.arange(len(table)), range(_CHUNK, len(table), _CHUNK)):
            lexicon.totals[:] += lexicon._smoothed(rows).sum(axis=0)
        return lexicon

    def probabilities(self, words: Sequence[str]) -> Array:
        """[word, tag]. An unknown word stands for its narrowest class."""
        places: dict[int, int] = {}
        which = [places.setdefault(self._row(unescape(word)), len(places)) for word in words]
        return (self._smoothed(np.array(list(places), np.int64)) / self.totals).take(which, axis=0)

    def likeliest(self, words: Sequence[str]) -> Array:
        """A tag for each word."""
        return (self.probabilities(words) * self.totals @ self._merge)[:, self.plain].argmax(axis=1)

    def _row(self, word: str) -> int:
        return self._word_rows[word] if word in self._word_rows else len(self.words) + self._class_of(word)

    def _class_of(self, word: str) -> int:
        return max(self._class_numbers.get(signature, 0) for signature in signatures(word))

    @cached_property
    def _word_rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    @cached_property
    def _class_numbers(self) -> dict[str, int]:
        return {signature: number for number, signature in enumerate(self.classes)}

    @cached_property
    def _merge(self) -> Array:
        """[tag, plain tag]."""
        return np.eye(self.plain.max() + 1)[self.plain]

    @cached_property
    def _split(self) -> Array:
        """p(tag | its plain tag)."""
        known = slice(self.table.starts[len(self.words)])
        assert self.table.values is not None
        counts = np.bincount(self.table.columns[known], self.table.values[known], len(self.plain))
        return counts / np.maximum(counts @ self._merge, 1)[self.plain]

    @cached_property
    def _class_tags(self) -> Array:
        """p(plain tag | class). Wider classes come earlier."""
        tags = _dense(self.table, np.arange(len(self.words), len(self.table)), len(self.plain)) @ self._merge
        for number, signature in enumerate(self.classes):
            shape, _, ending = signature.partition(" ")
            wider = f"{shape} {ending[1:]}".rstrip() if ending else ""
            if signature:
                tags[number] += _SIGNATURE_PRIOR * tags[self._class_numbers.get(wider, 0)]
            tags[number] /= max(tags[number].sum(), 1)
        return tags

    def _smoothed(self, rows: Array) -> Array:
        """count(row) · p(plain tag | row) · p(tag | plain tag, row)."""
        is_word = (rows < len(self.words))[:, None]
        classes = [self._class_of(self.words[row]) if row < len(self.words) else row - len(self.words) for row in rows]
        counts = _dense(self.table, rows, len(self.plain)) * is_word
        plain_counts = counts @ self._merge
        seen = plain_counts.sum(axis=1, keepdims=True)
        plain = (plain_counts + _WORD_PRIOR * self._class_tags[classes]) / (seen + _WORD_PRIOR)
        split = (counts + _SPLIT_PRIOR * self._split) / (plain_counts + _SPLIT_PRIOR)[:, self.plain]
        return np.maximum(seen, 1) * plain[:, self.plain] * split
