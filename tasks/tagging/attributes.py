"""The attributes of tokens: the built-in templates, and a user's own function."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from semiring import SemiringError
from semiring.loglinear import Array, Features, NameIndex, Rows
from tasks.files.model_file import SavedModel
from tasks.tagging.corpus import Text
from tasks.tagging.lexicon import Lexicon
from tasks.tagging.spelling import spell
from tasks.tagging.templates import OF_KNOWN_WORD, WITH_HISTORY, builtin_scores
from tasks.tagging.weights import Weights

FeatureFunction: TypeAlias = Callable[[Sequence[str], int], Features]
"""(words, position) -> the token's attributes. Each is paired with each tag."""


@dataclass(frozen=True, eq=False)
class Attributes:
    """With no lexicon there are no built-in attributes."""

    lexicon: Lexicon | None
    features: FeatureFunction | None

    def scores(self, text: Text, weights: Weights) -> Array:
        """scores[token, tag]."""
        if self.lexicon is None:
            scores = np.zeros((len(text.tokens), weights.layout.labels), np.float32)
        else:
            scores = builtin_scores(self.lexicon.describe(spell(text.words)), text.tokens, text.lengths, weights.model)
        if self.features is not None:
            own, keys = users_attributes(self.features, text)
            scores += weights.scores(Rows(own.starts, weights.index.find(keys)[own.columns], own.values))
        return scores

    def partners(self, text: Text) -> Array:
        """The keys of each token that an MEMM pairs with the previous tag."""
        if self.lexicon is None:
            return np.zeros((len(text.tokens), 0), np.uint64)
        return OF_KNOWN_WORD.keys_of_words(self.lexicon.describe(spell(text.words)))[:, WITH_HISTORY][text.tokens]

    def contents(self) -> dict[str, Any]:
        return {"features": self.features, **(self.lexicon.contents() if self.lexicon else {})}

    @staticmethod
    def load(saved: SavedModel, builtin: bool, features: FeatureFunction | None) -> Attributes:
        return Attributes(Lexicon.load(saved) if builtin else None, saved.function("features", features))


def users_attributes(features: FeatureFunction, text: Text) -> tuple[Rows, Array]:
    """A row for each token, and the key of each column."""
    names = NameIndex()
    rows = names.rows((features(words, i) for words in text.sentences() for i in range(len(words))), grow=True)
    return rows, np.fromiter(map(_key_of_name, names.columns), np.uint64, len(names))


@functools.lru_cache(maxsize=1 << 16, typed=True)
def _key_of_name(name: Hashable) -> int:
    """The same in every process, as Python's own hash is not."""
    try:
        spelt = json.dumps(name, default=np.generic.item)
    except TypeError:
        raise SemiringError(f"a feature's name must be a string, a number or a tuple of them, not {name!r}") from None
    return int.from_bytes(hashlib.blake2b(spelt.encode(), digest_size=8).digest(), "little")
