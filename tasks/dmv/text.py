"""Sentences as compact arrays of tokens, and of the words among them."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from semiring import SemiringError, limits
from semiring.runs import starts_of
from tasks.dmv.tagsets import NO_TAG, is_punctuation, separates
from tasks.files.text import refuse_path

Token = str | tuple[str, str]
"""A tag, or (word, tag). Where word clusters stand in for tags, a plain string is a word."""
Sentence = Sequence[Token]
Integers = NDArray[np.integer[Any]]
Item = TypeVar("Item", bound=Sized)

_SENTENCES = "sentences", "tasks.files.conll.read_conll"
_FIRST_BATCH_TOKENS = 8_000
_BATCH_TOKENS = 64_000


class Located(list[tuple[str, str]]):
    """A sentence that knows its file and line, so that a refusal can name them."""

    def __init__(self, tokens: Iterable[tuple[str, str]], place: str) -> None:
        super().__init__(tokens)
        self.place = place


@dataclass(frozen=True)
class Text:
    """Words are the tokens that are not punctuation. A fragment is a run of words between boundaries."""

    types: list[tuple[str, str]]
    """The distinct (word, tag) pairs; a word that was not given is empty."""
    tokens: Integers
    token_counts: Integers
    places: dict[int, str]

    @staticmethod
    def of(sentences: Iterable[Sentence], *, untagged: bool = False) -> "Text":
        refuse_path(sentences, *_SENTENCES)
        numbers: defaultdict[Token, int] = defaultdict(count().__next__)
        tokens, token_counts = array("i"), array("i")
        places = {}
        for sentence in sentences:
            if isinstance(sentence, str) or not hasattr(sentence, "__len__"):
                raise SemiringError(f"a sentence is a list of tags or of (word, tag) pairs, not {sentence!r:.40}")
            try:
                tokens.fromlist(list(map(numbers.__getitem__, sentence)))
            except TypeError:  # lists are not hashable
                tokens.extend(numbers[_as_pair(token, untagged)] for token in sentence)
            if isinstance(sentence, Located):
                places[len(token_counts)] = sentence.place
            token_counts.append(len(sentence))
        return Text(
            [_as_pair(token, untagged) for token in numbers], np.asarray(tokens), np.asarray(token_counts), places
        )

    @cached_property
    def token_starts(self) -> Integers:
        return starts_of(self.token_counts)

    @cached_property
    def word_starts(self) -> Integers:
        return self.is_word.nonzero()[0].searchsorted(self.token_starts)

    @cached_property
    def is_word(self) -> NDArray[np.bool_]:
        return np.array([not is_punctuation(*pair) for pair in self.types], bool)[self.tokens]

    @cached_property
    def words(self) -> Integers:
        """Each word's place in `types`."""
        return self.tokens[self.is_word]

    @cached_property
    def lengths(self) -> Integers:
        """The number of words in each sentence."""
        return self.word_starts[1:] - self.word_starts[:-1]

    @cached_property
    def opens_fragment(self) -> NDArray[np.bool_]:
        """For each word, whether it starts a sentence or follows a boundary."""
        (marks,) = (~self.is_word).nonzero()
        boundary = np.array([separates(*pair) for pair in self.types], bool)[self.tokens[marks]]
        opens = np.zeros(len(self.words) + 1, bool)
        opens[(marks - np.arange(len(marks)))[boundary]] = True
        opens[self.word_starts] = True
        return opens[:-1]

    def check_lengths(self, max_length: int | None = None, first: int = 0) -> None:
        """Refuse a sentence that would be parsed and is past the limit. `first` sentences came before this text."""
        for index in (self.lengths > limits.SENTENCE.value).nonzero()[0].tolist():
            if max_length is None or self.lengths[index] <= max_length:
                name = (
                    f"{self.places[index]}: the sentence" if index in self.places else f"sentence {first + index + 1:,}"
                )
                limits.SENTENCE.check(int(self.lengths[index]), name)

    def flat_heads(self, head_lists: Iterable[Sequence[int]]) -> Integers:
        """A caller's heads, one list a sentence, checked and joined."""
        lists = list(head_lists)
        if len(lists) != len(self.token_counts):
            raise SemiringError(f"there are {len(self.token_counts):,} sentences, but {len(lists):,} lists of heads")
        for number, (heads, tokens) in enumerate(zip(lists, self.token_counts.tolist(), strict=True), 1):
            if len(heads) != tokens or (tokens and not 0 <= min(heads) <= max(heads) <= tokens):
                raise SemiringError(f"sentence {number:,} needs {tokens} heads, each from 0 to {tokens}")
        return np.fromiter(chain.from_iterable(lists), np.int32, len(self.tokens))


def in_batches(sentences: Iterable[Item], copies: int = 1) -> Iterator[list[Item]]:
    """Runs of sentences with a bounded number of tokens, so that using a model streams. The first runs are short.

    Each sentence counts as `copies` of itself.
    """
    refuse_path(sentences, *_SENTENCES)
    batch: list[Item] = []
    tokens, limit = 0, _FIRST_BATCH_TOKENS
    for sentence in sentences:
        batch.append(sentence)
        tokens += copies * (len(sentence) + 1)
        if tokens >= limit:
            yield batch
            batch, tokens, limit = [], 0, min(4 * limit, _BATCH_TOKENS)
    if batch:
        yield batch


def _as_pair(token: object, untagged: bool) -> tuple[str, str]:
    if isinstance(token, str):
        return (token, NO_TAG) if untagged else ("", token)
    if isinstance(token, tuple | list) and len(token) == 2 and isinstance(token[0], str) and isinstance(token[1], str):
        return token[0], token[1]
    raise SemiringError(f"a token is a tag or a (word, tag) pair of strings, not {token!r}")
