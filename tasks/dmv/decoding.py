"""Trees, and confidence in their arcs, for the sentences of one text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

import grammars
from semiring import Hypergraph, SemiringError, parallel_map
from semiring.runs import as_lists
from tasks.dmv.charts import Scores, by_length
from tasks.dmv.grammar import Reals
from tasks.dmv.punctuation import with_punctuation, without_punctuation
from tasks.dmv.text import Integers, Text

DECODERS = "viterbi", "minimum-risk"

Result = TypeVar("Result")


@dataclass(frozen=True)
class Parse:
    heads: list[int]
    log_probability: float
    """Among the sentence's trees."""


@dataclass(frozen=True, eq=False)
class Decoder:
    text: Text
    encoded: NDArray[np.int32]
    scores: Scores
    punctuation: float

    def heads(self, decoder: str) -> list[list[int]]:
        if decoder not in DECODERS:
            raise SemiringError(f"there is no decoder {decoder!r}; choose from {', '.join(DECODERS)}")

        def decode(cells: Integers) -> Integers:
            trees = self._trees(cells) if decoder == "viterbi" else grammars.dependency_trees(self._posteriors(cells))
            head, dependent = trees.best().uses("arc").indices.T
            heads = np.empty(cells.shape, np.int32)
            heads[np.arange(len(cells)).repeat(cells.shape[1]), dependent - 1] = head
            return heads

        heads = np.empty(len(self.encoded), np.int32)
        for _, cells, found in self._each_batch(decode):
            heads[cells] = found
        return self._token_heads(heads)

    def kbest(self, k: int) -> list[list[Parse]]:
        if k < 1:
            raise SemiringError(f"k must be 1 or more, not {k}")

        def decode(cells: Integers) -> list[list[Parse]]:
            trees = self._trees(cells)
            return [
                [Parse(tree.output, min(tree.score - total, 0.0)) for tree in best]
                for best, total in zip(trees.kbest(k), trees.log_partition().tolist(), strict=True)
            ]

        of_words = [[Parse([], 0.0)] for _ in self.text.lengths]
        for sentences, _, found in self._each_batch(decode):
            for sentence, parses in zip(sentences, found, strict=True):
                of_words[sentence] = parses
        of_tokens: list[list[Parse]] = [[] for _ in of_words]
        for rank in range(max(map(len, of_words))):
            # A sentence with too few trees repeats its last, which is then dropped.
            heads = [head for parses in of_words for head in parses[min(rank, len(parses) - 1)].heads]
            for parses, result, tree in zip(of_words, of_tokens, self._token_heads(np.array(heads, int)), strict=True):
                if rank < len(parses):
                    result.append(Parse(tree, parses[rank].log_probability))
        return of_tokens

    def confidences(self, token_heads: Integers) -> list[list[float | None]]:
        heads = without_punctuation(self.text, token_heads)

        def look_up(cells: Integers) -> Reals:
            return self._posteriors(cells)[np.arange(len(cells))[:, None], heads[cells], np.arange(cells.shape[1]) + 1]

        of_words = np.empty(len(heads))
        for _, cells, found in self._each_batch(look_up):
            of_words[cells] = found
        of_tokens = np.full(len(token_heads), None)
        of_tokens[self.text.is_word] = of_words
        return as_lists(of_tokens, self.text.token_starts)

    def _each_batch(self, function: Callable[[Integers], Result]) -> Iterator[tuple[Integers, Integers, Result]]:
        return parallel_map(lambda batch: (*batch, function(batch[1])), by_length(self.text.lengths))

    def _token_heads(self, word_heads: Integers) -> list[list[int]]:
        return as_lists(with_punctuation(self.text, word_heads), self.text.token_starts)

    def _arcs(self, cells: Integers) -> Reals:
        size, n = cells.shape
        arc = self.scores.arcs(n)[None].repeat(size, axis=0)
        if self.punctuation:
            fragment = self.text.opens_fragment[cells].cumsum(1)
            between_words = arc[:, 1:, 1:]
            np.add(between_words, self.punctuation, out=between_words, where=fragment[:, :, None] != fragment[:, None])
        return arc

    def _posteriors(self, cells: Integers) -> Reals:
        return self.scores.graph(self.encoded[cells], self._arcs(cells)).marginals("arc")["arc"]

    def _trees(self, cells: Integers) -> Hypergraph:
        """One derivation a tree. Subclasses are summed out of each arc, and a tree weighs the product of its arcs."""
        if self.scores.states_of_class.shape[1] > 1:
            return grammars.dependency_trees(np.log(np.maximum(self._posteriors(cells), 1e-300)))
        return self.scores.graph(self.encoded[cells], self._arcs(cells) if self.punctuation else None)
