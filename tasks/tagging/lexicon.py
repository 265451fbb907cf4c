"""Which tags training showed for a word, for its other casings, and for its relatives."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from semiring import compiled
from semiring.loglinear import Array, KeyIndex, find_keys
from tasks.files.model_file import SavedModel
from tasks.tagging import spelling
from tasks.tagging.corpus import pair_counts
from tasks.tagging.spelling import CUTS, FOLDED, LAST_PART, STEM, SUFFIX, WORD
from tasks.tagging.words import mix, mixed

# The columns that `Lexicon.describe` adds to those of the spelling.
(
    TAGS,  # the set of tags that the word has had
    FOLDED_TAGS,  # the same, in any casing
    LIKELIEST,  # its commonest tag, or that of another casing, or else its last two letters
    CONFIDENCE,  # its commonest tag, with how often the word was seen and how often it had that tag
    STEM_TAGS,  # the tags of the longest known word that it extends, with the ending
    LONGER_TAGS,  # the tags of the words that extend it
    SIBLING_TAGS,  # the tags of the words that share its stem, with its ending
    PART_TAGS,  # the tags of its last part, as in "well-known"
    SEEN,  # whether it was seen as it is, and in any casing
) = range(spelling.COLUMNS, spelling.COLUMNS + 9)
COLUMNS = SEEN + 1

_FOLDS = 10
_UNSEEN = np.uint64(2)
_EXTENDED = np.uint64(0x452821E638D01377)  # turns the key of a word into the key of the words that extend it
_RARE_TAG = 0.04  # a smaller share of a word's tokens is more likely a slip than a use


@dataclass(frozen=True, eq=False)
class Lexicon:
    """summaries[entry]: keys for the entry's set of tags, its commonest tag and the confidence in it; 0 if unseen."""

    entries: KeyIndex
    summaries: Array

    def describe(self, spelt: Array) -> Array:
        """keys[word, column]: the spelling's columns, then the lexicon's."""
        return _describe(spelt, self.entries.slots, self.summaries)

    def contents(self) -> dict[str, Any]:
        return {"lexicon_keys": self.entries.keys, "lexicon_summaries": self.summaries}

    @staticmethod
    def load(saved: SavedModel) -> Lexicon:
        keys = saved.array("lexicon_keys", np.uint64)
        return Lexicon(KeyIndex(keys), saved.array("lexicon_summaries", np.uint64, (len(keys) + 1, 3)))


def folds_of(count: int) -> Array:
    """Folds are runs, so that a document's own words are held out together."""
    return (np.arange(count) * min(_FOLDS, count) // count).astype(np.int8)


@compiled
def _relatives(spelt: Array) -> Array:
    """The entries that bear on each word, in the order in which `_describe` reads them."""
    asked = np.empty((len(spelt), 4 + 2 * CUTS), np.uint64)
    for word in range(len(spelt)):
        asked[word, 0], asked[word, 1] = spelt[word, WORD], spelt[word, FOLDED]
        asked[word, 2], asked[word, 3] = spelt[word, FOLDED] * _EXTENDED, spelt[word, LAST_PART]
        for cut in range(CUTS):
            asked[word, 4 + cut] = spelt[word, STEM + cut]
            asked[word, 4 + CUTS + cut] = spelt[word, STEM + cut] * _EXTENDED
    return asked


@compiled
def _describe(spelt: Array, slots: Array, summaries: Array) -> Array:
    """The last summary is all 0, which serves the entry -1."""
    asked, keys = _relatives(spelt), np.empty((len(spelt), COLUMNS), np.uint64)
    found = find_keys(asked.ravel(), slots, np.bool_(False)).reshape(asked.shape)
    for word in range(len(keys)):
        for column in range(spelling.COLUMNS):
            keys[word, column] = spelt[word, column]
        keys[word, STEM_TAGS] = keys[word, SIBLING_TAGS] = 0
        exact, folded = found[word, 0], found[word, 1]
        seen, seen_folded = summaries[exact, 0] != 0, summaries[folded, 0] != 0
        keys[word, SEEN] = 2 + seen + 2 * seen_folded
        keys[word, TAGS] = summaries[exact, 0] if seen else mix(summaries[folded, 0], keys[word, spelling.SHAPE])
        keys[word, FOLDED_TAGS] = summaries[folded, 0] if seen_folded else _UNSEEN
        keys[word, CONFIDENCE] = summaries[exact, 2] if seen else mix(summaries[folded, 2], _UNSEEN)
        if seen_folded:
            keys[word, LIKELIEST] = summaries[exact if seen else folded, 1]
        else:
            keys[word, LIKELIEST] = mix(keys[word, SUFFIX], keys[word, spelling.SHAPE])
        keys[word, LONGER_TAGS] = max(summaries[found[word, 2], 0], _UNSEEN)
        keys[word, PART_TAGS] = summaries[found[word, 3], 0]
        for cut in range(CUTS - 1, -1, -1):
            stem, siblings = summaries[found[word, 4 + cut], 1], summaries[found[word, 4 + CUTS + cut], 0]
            if stem != 0:
                keys[word, STEM_TAGS] = mix(stem, keys[word, SUFFIX + cut])
            if siblings != 0:
                keys[word, SIBLING_TAGS] = mix(siblings, keys[word, SUFFIX])
    return keys


class LexiconCounter:
    """Makes lexicons from all of a corpus or from parts of it."""

    def __init__(self, spelt: Array, tokens: Array, gold: Array, tag_count: int) -> None:
        self._tokens, self._gold = tokens, gold
        self._pairs, self._pair_counts = pair_counts(tokens, gold, tag_count)
        words, tags = np.divmod(self._pairs, tag_count)
        keys = np.column_stack([spelt[:, WORD], spelt[:, FOLDED], spelt[:, STEM : STEM + CUTS - 1] * _EXTENDED])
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
