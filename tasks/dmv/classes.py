"""The word classes that a grammar generates: tags or clusters, which a prior may refine."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grammars.dmv import LEFT, RIGHT
from tasks.dmv.brown import path_of
from tasks.dmv.prior import COMPOUND, Prior
from tasks.dmv.text import Integers, Text
from tasks.dmv.word_order import infer_orders

_LEAST_USES = 50
_MOST_WORDS = 100


@dataclass(frozen=True, order=True)
class WordClass:
    """A tag; or one frequent word of that tag; or that tag within a compound, where it is not the head."""

    tag: str
    word: str = ""
    in_compound: bool = False

    def __str__(self) -> str:
        return f"{self.tag}:{self.word}" if self.word else f"{self.tag}+" if self.in_compound else self.tag


@dataclass(frozen=True)
class Classes:
    members: list[WordClass]
    orders: dict[str, int] = field(default_factory=dict)
    """The word order that the training text showed."""
    nouns: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Adjacent nouns and names are a compound, unless both are names."""
    clusters: dict[str, str] | None = None

    def __len__(self) -> int:
        return len(self.members)

    @staticmethod
    def induce(text: Text, prior: Prior, clusters: Mapping[str, str] | None) -> "Classes":
        plain = Classes([], clusters=None if clusters is None else dict(clusters))
        tag_of_type = plain._tags(text)
        uses = np.bincount(text.words, minlength=len(text.types)).tolist()
        tags = sorted({tag for tag, count in zip(tag_of_type, uses, strict=True) if count})
        plain = replace(plain, members=[WordClass(tag) for tag in tags])
        if not prior.rows:
            return plain

        frequent: Counter[WordClass] = Counter()
        for (word, _), tag, count in zip(text.types, tag_of_type, uses, strict=True):
            if word and tag.upper() in prior.lexicalised:
                frequent[WordClass(tag, word.lower())] += count
        members = plain.members + [
            member for member, count in frequent.most_common(_MOST_WORDS) if count >= _LEAST_USES
        ]
        roles = prior.roles
        nouns, names = (sorted(roles.nouns), sorted(roles.names)) if COMPOUND in prior.named else ([], [])
        members += [WordClass(tag, in_compound=True) for tag in tags if tag.upper() in nouns + names]
        orders = infer_orders(text, tags, plain.of(text), roles)
        return Classes(sorted(members), orders, tuple(nouns), tuple(names), plain.clusters)

    def of(self, text: Text) -> NDArray[np.int32]:
        """Each word's class. A tag that training never saw gets `len(self)`."""
        numbers, unknown = self._numbers, len(self)
        of_type = []
        for (word, _), tag in zip(text.types, self._tags(text), strict=True):
            if (tag, "", False) not in numbers:
                tag = self._spellings.get(tag.upper(), tag)
            of_type.append(numbers.get((tag, word.lower(), False), numbers.get((tag, "", False), unknown)))
        classes = np.array(of_type, np.int32)[text.words]
        return self._mark_compounds(classes, text) if self.nouns else classes

    @cached_property
    def tag_numbers(self) -> Integers:
        """For each class, the class of its bare tag."""
        return np.array([self._numbers[member.tag, "", False] for member in self.members])

    def _tags(self, text: Text) -> list[str]:
        if self.clusters is None:
            return [tag for _, tag in text.types]
        return [path_of(word, self.clusters) or self._largest_cluster for word, _ in text.types]

    def _mark_compounds(self, classes: NDArray[np.int32], text: Text) -> NDArray[np.int32]:
        kind, marked = self._compound_tables
        kinds = kind[classes]
        joined = (kinds[:-1] * kinds[1:] >= 2) & ~text.opens_fragment[1:]
        modifiers = joined.nonzero()[0] + {LEFT: 0, RIGHT: 1}[self.orders["compound-side"]]
        classes[modifiers] = marked[classes[modifiers]]
        return classes

    @cached_property
    def _compound_tables(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """By class: 2 for a noun and 1 for a name; and its class within a compound."""
        tags = [member.tag for member in self.members]
        kind = [2 if tag.upper() in self.nouns else int(tag.upper() in self.names) for tag in tags]
        marked = [self._numbers.get((tag, "", True), number) for number, tag in enumerate(tags)]
        return np.array([*kind, 0], np.int8), np.array(marked)

    @cached_property
    def _numbers(self) -> dict[tuple[str, str, bool], int]:
        return {(member.tag, member.word, member.in_compound): number for number, member in enumerate(self.members)}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {member.tag.upper(): member.tag for member in self.members}

    @cached_property
    def _largest_cluster(self) -> str:
        """Where the most rare words are, and so the best guess for a new one."""
        return Counter((self.clusters or {}).values()).most_common(1)[0][0]
