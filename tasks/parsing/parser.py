"""What both parsers offer: sentences in, trees out, in batches of bounded size."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np

from semiring import Hypergraph, SemiringError, limits, parallel_map
from semiring.runs import as_lists
from tasks.files.text import FilePath
from tasks.files.trees import ROOT, Tree

TASK = "parsing"
NO_TAG = "X"

Words = Iterable[Sequence[str]]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sentence:
    """`tags`, if given, are kept. `place` names the sentence in messages."""

    words: Sequence[str]
    tags: Sequence[str] | None = None
    place: str = "the sentence"

    def __post_init__(self) -> None:
        for name in ("words",) if self.tags is None else ("words", "tags"):
            given = getattr(self, name)
            strings = list(given)
            if isinstance(given, str) or not all(isinstance(string, str) and string for string in strings):
                raise SemiringError(f"{self.place}: its {name} must be a list of strings, none of them empty")
            object.__setattr__(self, name, strings)
        if self.tags is not None and len(self.tags) != len(self.words):
            raise SemiringError(f"{self.place}: it has {len(self.words)} words but {len(self.tags)} tags")


@dataclass(frozen=True)
class Parse:
    """A tree and the log of its probability. The flat tree of a sentence with no parse has the score -inf."""

    tree: Tree
    score: float


class Parser(ABC):
    """Where a method takes `tags`, one list for each sentence, the trees keep them."""

    batch_words = 1024
    length_limit = limits.SENTENCE

    def parse(self, word_lists: Words, tags: Words | None = None) -> list[Tree]:
        """The best tree of each sentence."""
        return [parse.tree for parse in self.best(word_lists, tags)]

    def best(self, word_lists: Words, tags: Words | None = None) -> list[Parse]:
        """The best tree of each sentence, with its score."""
        return [parses[0] for parses in self.stream(sentences_of(word_lists, tags))]

    def kbest(self, word_lists: Words, k: int, tags: Words | None = None) -> list[list[Parse]]:
        """Up to `k` trees for each sentence, best first."""
        return list(self.stream(sentences_of(word_lists, tags), k))

    def stream(self, sentences: Iterable[Sentence], k: int = 1) -> Iterator[list[Parse]]:
        """`kbest`, lazily and in constant memory. Warnings at the end count unknown tags and failed sentences."""
        if k < 1:
            raise SemiringError(f"k must be 1 or more, not {k}")
        failures, first, known, unknown, example = 0, "", set(self.tags), 0, ""
        for batch, results in parallel_map(lambda batch: (batch, self._parses(batch, k)), self._batches(sentences, k)):
            for sentence, parses in zip(batch, results, strict=True):
                for tag in filterfalse(known.__contains__, sentence.tags or ()):
                    unknown, example = unknown + 1, example or tag
                if not parses:
                    failures, first = failures + 1, first or sentence.place
                yield parses or [Parse(self._flat_tree(sentence), -np.inf)]
        if unknown and known:
            logger.warning("The parser does not know %d of the given tags (the first: %r)", unknown, example)
        if failures:
            many = "1 sentence has" if failures == 1 else f"{failures:,} sentences have"
            logger.warning("%s no parse and got a flat tree (the first: %s)", many, first)

    @property
    @abstractmethod
    def tags(self) -> list[str]:
        """The tags that the parser knows."""

    @abstractmethod
    def save(self, path: FilePath) -> None: ...

    @abstractmethod
    def _parses(self, batch: Sequence[Sentence], k: int) -> list[list[Parse]]:
        """Either all of the batch has tags, or none of it."""

    def _flat_tree(self, sentence: Sentence) -> Tree:
        tags = sentence.tags or [NO_TAG] * len(sentence.words)
        return Tree(ROOT, tuple(Tree(tag, (word,)) for word, tag in zip(sentence.words, tags, strict=True)))

    def _batches(self, sentences: Iterable[Sentence], k: int = 1) -> Iterator[list[Sentence]]:
        batch: list[Sentence] = []
        size, longest = 0, self.length_limit.value
        for sentence in sentences:
            if len(sentence.words) > longest:
                self.length_limit.check(len(sentence.words), sentence.place)
            if batch and (size >= self.batch_words or (sentence.tags is None) != (batch[0].tags is None)):
                yield batch
                batch, size = [], 0
            batch.append(sentence)
            size += (len(sentence.words) + 1) * (1 + k // 8)
        if batch:
            yield batch


def best_parses(
    graph: Hypergraph, batch: Sequence[Sentence], k: int, tree_of: Callable[[Sentence, list[int]], Tree]
) -> list[list[Parse]]:
    """Each sentence's k best derivations, as trees made from the cells of "weight" that they use."""
    if k > 1:
        return [
            [Parse(tree_of(sentence, derivation.cells["weight"]), derivation.score) for derivation in derivations]
            for sentence, derivations in zip(batch, graph.kbest(k), strict=True)
        ]
    best = graph.best()
    starts, used = best.uses("weight")
    found = zip(batch, as_lists(used[:, 0], starts), best.score.tolist(), strict=True)
    return [[Parse(tree_of(sentence, cells), score)] if cells else [] for sentence, cells, score in found]


def sentences_of(word_lists: Words, tags: Words | None = None) -> Iterator[Sentence]:
    tag_lists = iter(() if tags is None else tags)
    for number, words in enumerate(word_lists, 1):
        if isinstance(words, Tree):
            raise SemiringError(f"sentence {number}: expected a list of words; for a tree, pass tree.words()")
        given = next(tag_lists, None)
        if tags is not None and given is None:
            raise SemiringError(f"sentence {number}: there is no list of tags for it")
        yield Sentence(words, given, f"sentence {number}")
    if next(tag_lists, None) is not None:
        raise SemiringError("there are more lists of tags than sentences")
