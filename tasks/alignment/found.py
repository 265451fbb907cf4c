"""The alignments of a block of pairs, as arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, repeat
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tasks.alignment.blocks import Block
from tasks.alignment.pairs import Alignment, Link, shape_of
from tasks.alignment.ranges import Shape

Value = TypeVar("Value")


@dataclass(frozen=True)
class Found:
    """Alignment i belongs to the pair `owners[i]`, and has the links that `used[starts[i] : stops[i]]` number."""

    block: Block
    links: list[Link]
    used: NDArray[np.integer]
    owners: NDArray[np.int64]  # never falling; a pair's best alignment comes first
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    scores: NDArray[np.float64]
    posteriors: NDArray[np.float64] | None

    def along(self, of_link: Callable[[Link], Value]) -> list[tuple[Value, ...]]:
        """For each alignment, what `of_link` gives for each of its links. It is asked only once about each."""
        joined = tuple(np.fromiter(map(of_link, self.links), object, len(self.links))[self.used].tolist())
        return [joined[start:stop] for start, stop in zip(self.starts.tolist(), self.stops.tolist(), strict=True)]

    def shapes(self) -> list[tuple[Shape, ...]]:
        return self.along(shape_of)

    def alignments(self) -> list[Alignment]:
        posteriors = repeat(None) if self.posteriors is None else self.posteriors.tolist()
        return list(map(Alignment, self.along(lambda link: link), self.scores.tolist(), posteriors))

    def counts(self) -> NDArray[np.int64]:
        """How many alignments each pair has."""
        return np.bincount(self.owners, minlength=len(self.block))

    def by_pair(self, values: list[Value]) -> Iterator[list[Value]]:
        """A value for each alignment, as a list for each pair."""
        return map(list, map(islice, repeat(iter(values)), self.counts().tolist()))

    def one_each(self, values: list[Value]) -> list[Value] | list[Value | None]:
        """The same where no pair has several: its value, or None."""
        return values if len(values) == len(self.block) else [own[0] if own else None for own in self.by_pair(values)]

    def joined(self, other: "Found", members: NDArray[np.int64]) -> "Found":
        """With what was found for `block.only(members)`."""
        owners = np.concatenate([self.owners, members[other.owners]])
        order, past = owners.argsort(kind="stable"), len(self.used)
        return Found(
            self.block,
            self.links + other.links,
            np.concatenate([self.used, other.used + len(self.links)]),
            owners[order],
            np.concatenate([self.starts, other.starts + past])[order],
            np.concatenate([self.stops, other.stops + past])[order],
            np.concatenate([self.scores, other.scores])[order],
            None if self.posteriors is None else np.concatenate([self.posteriors, other.posteriors])[order],
        )
