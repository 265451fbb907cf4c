"""Lexicons counted from a corpus: from all of it, and with each fold held out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from semiring.loglinear import Array, KeyIndex
from tasks.tagging.corpus import pair_counts
from tasks.tagging.lexicon import EXTENDED, Lexicon
from tasks.tagging.spelling import CUTS, FOLDED, STEM, WORD
from tasks.tagging.words import mixed

_FOLDS = 10
_RARE_TAG = 0.04  # a smaller share of a word's tokens is more likely a slip than a use


def folds_of(count: int) -> Array:
    """Folds are runs, so that a document's own words are held out together."""
    return (np.arange(count) * min(_FOLDS, count) // count).astype(np.int8)


class LexiconCounter:
    """Makes lexicons from all of a corpus or from parts of it."""

    def __init__(self, spelt: Array, tokens: Array, gold: Array, tag_count: int) -> None:
        self._tokens, self._gold = tokens, gold
        self._pairs, self._pair_counts = pair_counts(tokens, gold, tag_count)
        words, tags = np.divmod(self._pairs, tag_count)
        keys = np.column_stack([spelt[:, WORD], spelt[:, FOLDED], spelt[:, STEM : STEM + CUTS - 1] * EXTENDED])
        self._entries = KeyIndex.of(keys)
        entries = self._entries.find(keys)[words].astype(np.int64)
        self._sources, columns = np.nonzero(entries >= 0)
        cells = entries[self._sources, columns] * tag_count + tags[self._sources]
        cells, self._cell_of_source = np.unique(cells, return_inverse=True)
        self._entry, self._tag = np.divmod(cells, tag_count)
        self._firsts = np.flatnonzero(np.diff(self._entry, prepend=-1))
        self._tag_count = tag_count

    def lexicon(self) -> Lexicon:
        return self._summarised(self._pair_counts)

    def held_out(self, folds: Array) -> Iterator[Lexicon]:
        """For each fold, the lexicon of the tokens in all the others: there, its words look as new text's will."""
        for fold in range(folds.max() + 1):
            pairs, counts = pair_counts(self._tokens[folds == fold], self._gold[folds == fold], self._tag_count)
            yield self._summarised(
                self._pair_counts - np.bincount(self._pairs.searchsorted(pairs), counts, len(self._pairs))
            )

    def _summarised(self, counts_of_pairs: Array) -> Lexicon:
        counts = np.bincount(self._cell_of_source, counts_of_pairs[self._sources]).astype(np.int64)
        totals = np.add.reduceat(counts, self._firsts)
        usual = (counts > 0) & (counts >= _RARE_TAG * totals[self._entry])
        tag_keys = mixed(mixed(np.arange(1, self._tag_count + 1, dtype=np.uint64), 0), 0)
        most, commonest = np.divmod(
            np.maximum.reduceat(counts * self._tag_count + self._tag, self._firsts), self._tag_count
        )
        often = np.searchsorted([2, 4, 10], totals, side="right")
        share = np.searchsorted([0.6, 0.8, 0.95], most / np.maximum(totals, 1))
        summaries = np.zeros((len(totals) + 1, 3), np.uint64)
        summaries[:-1, 0] = np.add.reduceat(tag_keys[self._tag] * usual, self._firsts) | np.uint64(4)
        summaries[:-1, 1] = tag_keys[commonest]
        summaries[:-1, 2] = mixed(tag_keys[commonest], 4 * often + share)
        summaries[:-1][totals == 0] = 0
        return Lexicon(self._entries, summaries)


class HeldOut(NamedTuple):
    """A corpus in which each fold's words are described as the other folds know them. An entry is a word in a fold."""

    lexicon: Lexicon
    """Of the whole corpus."""
    described: Array
    """[entry, column]."""
    words: Array
    """Each entry's word."""
    entries: Array
    """Each token's entry."""

    @staticmethod
    def of(spelt: Array, tokens: Array, lengths: Array, gold: Array, tag_count: int) -> HeldOut:
        counter = LexiconCounter(spelt, tokens, gold, tag_count)
        folds, entries = folds_of(len(lengths)).repeat(lengths), np.empty(len(tokens), np.int32)
        described, words = list[Array](), list[Array]()
        for fold, lexicon in enumerate(counter.held_out(folds)):
            own, numbers = np.unique(tokens[folds == fold], return_inverse=True)
            entries[folds == fold] = numbers + sum(map(len, words))
            described.append(lexicon.describe(spelt[own]))
            words.append(own)
        return HeldOut(counter.lexicon(), np.concatenate(described), np.concatenate(words), entries)
