"""Which tags training showed for a word, for its other casings, and for its relatives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring import compiled
from semiring.loglinear import Array, KeyIndex, find_keys
from tasks.files.model_file import SavedModel
from tasks.tagging import spelling
from tasks.tagging.spelling import CUTS, FOLDED, LAST_PART, STEM, SUFFIX, WORD
from tasks.tagging.words import mix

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

_UNSEEN = np.uint64(2)
EXTENDED = np.uint64(0x452821E638D01377)  # turns the key of a word into the key of the words that extend it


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


@compiled
def _relatives(spelt: Array) -> Array:
    """The entries that bear on each word, in the order in which `_describe` reads them."""
    asked = np.empty((len(spelt), 4 + 2 * CUTS), np.uint64)
    for word in range(len(spelt)):
        asked[word, 0], asked[word, 1] = spelt[word, WORD], spelt[word, FOLDED]
        asked[word, 2], asked[word, 3] = spelt[word, FOLDED] * EXTENDED, spelt[word, LAST_PART]
        for cut in range(CUTS):
            asked[word, 4 + cut] = spelt[word, STEM + cut]
            asked[word, 4 + CUTS + cut] = spelt[word, STEM + cut] * EXTENDED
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
