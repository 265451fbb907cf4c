"""The attributes of a training corpus, made for a few sentences at a time: all together they would be large."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from semiring import SemiringError, parallel_map
from semiring.loglinear import Array, KeyIndex, Rows
from tasks.tagging.attributes import Attributes, FeatureFunction, users_attributes
from tasks.tagging.corpus import Corpus
from tasks.tagging.lexicon_counts import HeldOut
from tasks.tagging.spelling import spell
from tasks.tagging.templates import IN_CONTEXT, OF_KNOWN_WORD, WITH_HISTORY

HistoryKeys: TypeAlias = Callable[[Array, Array, Array], Array]
"""keys[token, template] that depend on earlier tags, from some sentences' tags, lengths and `Attributes.partners`."""

_TOKENS_A_PIECE = 10_000
_LARGE = 50_000  # from this many tokens up, an attribute seen once adds nothing but size


class TrainingRows:
    """Each fold is described by the lexicon of the others, so it has unknown words too.

    An entry is a word within a fold. What depends on the word alone is kept once for each entry.
    """

    def __init__(
        self, corpus: Corpus, builtin: bool, features: FeatureFunction | None, history: HistoryKeys | None
    ) -> None:
        if not builtin and features is None:
            raise SemiringError("without the built-in features, a tagger needs a function of your own as `features`")
        self._corpus, self._history, lexicon = corpus, history, None
        if builtin:
            text = corpus.text
            held_out = HeldOut.of(spell(text.words), text.tokens, text.lengths, corpus.gold, len(corpus.tags))
            lexicon, self._described, _, self._entries = held_out
            word_keys = OF_KNOWN_WORD.keys_of_words(self._described)
        else:
            self._entries, word_keys = np.zeros(len(corpus.gold), np.int32), np.zeros((1, 0), np.uint64)
        self.attributes = Attributes(lexicon, features)
        self._partners = word_keys[:, WITH_HISTORY if builtin else []]
        own, own_keys = (None, np.zeros(0, np.uint64)) if features is None else users_attributes(features, corpus.text)
        least = 2 if len(corpus.gold) >= _LARGE else 1

        def keys() -> Iterator[Array]:
            yield np.tile(own_keys, least)
            yield word_keys
            yield word_keys[np.bincount(self._entries) > 1]
            yield from parallel_map(self._context_keys, corpus.text.runs(_TOKENS_A_PIECE))

        self.index = KeyIndex.of_parts(keys(), least)
        self._word_columns, own_columns = self.index.find(word_keys), self.index.find(own_keys)
        self._own = None if own is None else Rows(own.starts, own_columns[own.columns], own.values)
        self.is_context = np.ones(len(self.index), bool)
        for columns in (self._word_columns, own_columns):
            self.is_context[columns[columns >= 0]] = False

    def of(self, sentences: Array) -> tuple[Rows, Array]:
        """A row and a tag for each token of these sentences."""
        tokens = self._corpus.text.positions(sentences)
        of_words = self._word_columns.take(self._entries[tokens], axis=0)
        rows = Rows.fixed(np.hstack([of_words, self.index.find(self._context_keys(sentences))]))
        return rows if self._own is None else rows.beside(self._own.take(tokens)), self._corpus.gold[tokens]

    def _context_keys(self, sentences: Array) -> Array:
        tokens, lengths = self._corpus.text.positions(sentences), self._corpus.text.lengths[sentences]
        entries = self._entries[tokens]
        keys = np.zeros((len(tokens), 0), np.uint64)
        if self.attributes.lexicon is not None:
            keys = IN_CONTEXT.keys(self._described, entries, lengths)
        if self._history is None:
            return keys
        return np.hstack([keys, self._history(self._corpus.gold[tokens], lengths, self._partners[entries])])
