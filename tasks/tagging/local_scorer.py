"""A tagger from a user's own function of (sentence, position, the two previous tags)."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from grammars import candidate_trellis
from semiring import SemiringError, limits
from semiring.loglinear import Array
from tasks.tagging.corpus import Text
from tasks.tagging.lattices import Trellis
from tasks.tagging.tagger import Tagger

LocalScorer: TypeAlias = Callable[
    [Sequence[str], int, tuple[str | None, str | None]], Mapping[str, float] | Sequence[float]
]
"""Log scores of the tag at a position: one for each tag, or a mapping in which a missing tag is ruled out.
Before the sentence's start, a previous tag is None."""


@dataclass(frozen=True, eq=False)
class LocalTagger(Tagger):
    """A tagging's score is the sum of its local scores. The scorer is called once for each history that is reached."""

    scorer: LocalScorer

    @property
    def tokens_a_chunk(self) -> int:
        return 256  # a scorer may allow every trigram

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", list(self.tags))
        if not self.tags or len(set(self.tags)) != len(self.tags):
            raise SemiringError("a tagger needs one or more tags, all different")

    @property
    def calls_user_code(self) -> bool:
        return True

    def lattice(self, text: Text) -> Trellis:
        size, most_edges = len(self.tags) + 1, limits.EDGES.value
        names = [*self.tags, None]
        contexts: list[int] = []  # rising codes of (token, earlier tag, previous tag)
        tables, reached = [np.zeros((0, size - 1))], np.zeros((len(text.tokens), size - 1), bool)
        token = 0
        for words in text.sentences():
            histories = [(size - 1, size - 1)]
            for position in range(len(words)):
                table = np.array([self._scores(words, position, (names[a], names[b])) for a, b in histories])
                tables.append(table.reshape(len(histories), size - 1))
                contexts += [(token * size + a) * size + b for a, b in histories]
                if len(contexts) * size > most_edges:
                    limits.EDGES.check(len(contexts) * size, "the local scorer's trellis")
                rows, tags = np.nonzero(tables[-1] != -np.inf)
                reached[token, tags] = True
                histories = sorted({(histories[row][1], tag) for row, tag in zip(rows, tags.tolist(), strict=True)})
                token += 1
        tokens, tags = np.nonzero(reached)
        counts = reached.sum(axis=1)
        edges = candidate_trellis(counts, text.lengths)
        inside = np.flatnonzero(edges.current[edges.heads] >= 0)
        candidate, tails, padded = edges.current[edges.heads[inside]], edges.tails[inside], np.append(tags, size - 1)
        codes = (tokens[candidate] * size + padded[edges.previous[tails]]) * size + padded[edges.current[tails]]
        known = np.array(contexts, np.int64)
        row = np.minimum(np.searchsorted(known, codes), len(known) - 1)
        weight = np.zeros(len(edges.heads))
        weight[inside] = np.where(known[row] == codes, np.concatenate(tables)[row, tags[candidate]], -np.inf)
        return Trellis(text, edges, weight, counts, tags, len(self.tags))

    def _scores(self, words: Sequence[str], position: int, history: tuple[str | None, str | None]) -> Array:
        given = self.scorer(words, position, history)
        if isinstance(given, Mapping):
            if not given.keys() <= self._numbers.keys():
                stranger = next(tag for tag in given if tag not in self._numbers)
                raise SemiringError(f"the scorer gave a score for {stranger!r}, which is not one of the tags")
            given = [given.get(tag, -np.inf) for tag in self.tags]
        scores = np.asarray(given, np.float64)
        if scores.shape != (len(self.tags),) or not scores.max() < np.inf:
            raise SemiringError(
                f"at {words[position]!r} after the tags {history}, the scorer must give a number or -inf for each tag"
            )
        return scores
