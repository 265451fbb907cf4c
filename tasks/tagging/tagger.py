"""What every tagger can do. A model only says how it scores taggings; the engine does the rest."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar, get_args

import numpy as np

from semiring import SemiringError, limits, parallel_map
from semiring.loglinear import Array
from semiring.training import History
from tasks.files.conll import TagColumn, column_for
from tasks.files.model_file import save_model
from tasks.files.text import FilePath
from tasks.tagging.corpus import Text
from tasks.tagging.lattices import Lattice
from tasks.tagging.options import Options

Decoder: TypeAlias = Literal["viterbi", "posterior", "beam", "greedy"]
Sentences: TypeAlias = Iterable[Sequence[str]]
Job = TypeVar("Job")
Sentence = TypeVar("Sentence", bound=Sized)
Result = TypeVar("Result")

BEAM = 5
_DECODERS = get_args(Decoder)
TOKENS_A_CHUNK = 32_768  # so that words repeat within a chunk, and sentences of one length share vector lanes
_TOKENS_FOR_PAIRS = 512


@dataclass(frozen=True)
class Tagging:
    """`log_probability` is that of the tags given the words."""

    tags: list[str]
    score: float
    log_probability: float


@dataclass(frozen=True, eq=False)
class Tagger(abc.ABC):
    """Sentences are lists of words. Arrays over tags follow the order of `tags`."""

    tags: list[str]

    @property
    def tokens_a_chunk(self) -> int:
        return TOKENS_A_CHUNK

    @abc.abstractmethod
    def lattice(self, text: Text) -> Lattice:
        """All the taggings of a text that the model allows, with their scores."""

    def knows(self, words: Iterable[str]) -> Array:
        """Whether training showed each word."""
        return np.array([True for _ in words], bool)

    def tag(self, sentences: Sentences, decoder: Decoder = "viterbi", *, beam: int = BEAM) -> list[list[str]]:
        """A list of tags for each sentence."""
        if isinstance(sentences, list) and len(sentences) == 1:  # spares the fixed costs of streaming
            limits.SEQUENCE.check(len(sentences[0]), "a sentence")
            return [self._names.take(decode(self.lattice(Text.of(sentences)), decoder, beam)).tolist()]
        return list(self.stream(sentences, decoder, beam=beam))

    def stream(self, sentences: Sentences, decoder: Decoder = "viterbi", *, beam: int = BEAM) -> Iterator[list[str]]:
        """As `tag`, but lazily, in memory that does not grow with the input."""
        return self._each(sentences, lambda lattice: self.named(lattice.text, decode(lattice, decoder, beam)))

    def nbest(self, sentences: Sentences, n: int) -> list[list[Tagging]]:
        """The n best taggings of each sentence, best first; fewer if the model allows fewer."""

        def taggings(lattice: Lattice) -> Iterator[list[Tagging]]:
            graph = lattice.graph()
            for found, total in zip(graph.kbest(n), graph.log_partition().tolist(), strict=True):
                yield [
                    Tagging([self.tags[tag] for tag in lattice.tags_of(one)], one.score, min(one.score - total, 0.0))
                    for one in found
                ]

        return list(self._each(sentences, lambda lattice: list(taggings(lattice))))

    def marginals(self, sentences: Sentences) -> list[Array]:
        """For each sentence, p[position, tag]."""
        return list(self._each(sentences, lambda lattice: lattice.text.split(lattice.marginals())))

    def pair_marginals(self, sentences: Sentences) -> list[Array]:
        """For each sentence, p[position, its tag, the next position's tag]."""
        found = self._each(sentences, lambda lattice: lattice.text.split(lattice.pair_marginals()), _TOKENS_FOR_PAIRS)
        return [pairs[1:] for pairs in found]

    def scores(self, sentences: Sentences, taggings: Iterable[Sequence[str]]) -> list[float]:
        """The score of a tagging of each sentence: -inf if the model rules out one of its tags."""
        sentences, taggings = list(sentences), list(taggings)
        if list(map(len, sentences)) != list(map(len, taggings)):
            raise SemiringError("each sentence needs one tagging, with one tag for each word")
        remaining, scores = itertools.chain.from_iterable(taggings), []
        for text in map(Text.of, chunks(sentences, self.tokens_a_chunk)):
            scores += self.lattice(text).scores(self.numbered(itertools.islice(remaining, len(text.tokens)))).tolist()
        return scores

    def named(self, text: Text, tags: Array) -> list[list[str]]:
        return text.split(self._names.take(tags).tolist())

    def numbered(self, tags: Iterable[str]) -> Array:
        """-1 for a tag that the model does not have."""
        return np.fromiter(map(self._numbers.get, tags, itertools.repeat(-1)), np.int64)

    @property
    def calls_user_code(self) -> bool:
        """A user's function is never called from other threads."""
        return False

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        return map(function, jobs) if self.calls_user_code else parallel_map(function, jobs)

    @cached_property
    def _names(self) -> Array:
        return np.array(self.tags, object)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {tag: number for number, tag in enumerate(self.tags)}

    def _each(
        self, sentences: Sentences, answer: Callable[[Lattice], list[Result]], size: int | None = None
    ) -> Iterator[Result]:
        answers = self.map(
            lambda chunk: answer(self.lattice(Text.of(chunk))), chunks(sentences, size or self.tokens_a_chunk)
        )
        return itertools.chain.from_iterable(answers)


@dataclass(frozen=True, eq=False)
class TrainedTagger(Tagger):
    """`history` has the objective of each iteration, for the models that iterate."""

    vocabulary: list[str]
    options: Options
    history: History | None

    @abc.abstractmethod
    def emission_scores(self, text: Text) -> Array:
        """scores[token, tag], with the neighbours' tags left out."""

    @abc.abstractmethod
    def transition_scores(self) -> Array:
        """scores[earlier, previous, next], with the words left out. The last index is the boundary."""

    @abc.abstractmethod
    def contents(self) -> dict[str, Any]:
        """What the model file holds for this kind of model."""

    def save(self, path: FilePath) -> None:
        shared = {"tags": self.tags, "vocabulary": self.vocabulary, "options": self.options, "history": self.history}
        save_model(path, "tagging", shared | self.contents())

    @property
    def column(self) -> TagColumn:
        """Where this model's tags stand in a CoNLL file."""
        return self.options.column or column_for(self.tags)

    def knows(self, words: Iterable[str]) -> Array:
        return np.fromiter(map(self._known.__contains__, words), bool)

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.vocabulary)

    def __repr__(self) -> str:
        return f"<{self.options.model} tagger: {len(self.tags):,} tags, {len(self.vocabulary):,} words>"


def decode(lattice: Lattice, decoder: Decoder, beam: int = BEAM) -> Array:
    """One tag for each token."""
    if decoder not in _DECODERS or beam < 1:
        raise SemiringError(f"the decoder must be one of {', '.join(_DECODERS)}, with a beam of 1 or more")
    if decoder == "posterior":
        marginals = lattice.marginals()
        tags = marginals.argmax(axis=1)
        if len(lost := np.flatnonzero(marginals[np.arange(len(tags)), tags] == 0)):
            raise _no_tagging(lattice.text, lattice.text.starts.searchsorted(lost[0], "right") - 1, decoder)
        return tags
    graph = lattice.graph()
    best = graph.best() if decoder == "viterbi" else graph.beam(beam if decoder == "beam" else 1)
    tags = lattice.tags_of_best(best)
    if len(tags) < len(lattice.text.tokens):
        raise _no_tagging(lattice.text, best.score.argmin(), decoder)
    return tags


def _no_tagging(text: Text, sentence: Any, decoder: Decoder) -> SemiringError:
    words = text.sentences()[sentence]
    return SemiringError(f"the {decoder} decoder finds no allowed tagging of {' '.join(words[:12])!r}")


def chunks(sentences: Iterable[Sentence], tokens: int = TOKENS_A_CHUNK) -> Iterator[list[Sentence]]:
    """Runs of sentences of about this many tokens."""
    chunk, room = [], tokens
    for sentence in sentences:
        chunk.append(sentence)
        room -= len(sentence) or 1
        if room <= 0:
            limits.SEQUENCE.check(len(sentence), "a sentence")
            yield chunk
            chunk, room = [], tokens
    if chunk:
        limits.SEQUENCE.check(max(map(len, chunk)), "a sentence")
        yield chunk
