"""A table of links, and the alignments that it gives."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from semiring import SemiringError
from semiring.training import History
from tasks.alignment.links import Links
from tasks.alignment.pairs import Alignment, Link, Pair, positions_of
from tasks.alignment.search import Search
from tasks.files.model_file import load_model, save_model
from tasks.files.text import FilePath

Normalisation = Literal["conditional", "joint"]
Table = dict[str, dict[str, float]]

SHOWN = 0.01  # the least probability in a printed table


def exponents(links: Links, length_penalty: bool) -> NDArray[np.float64]:
    """A link weighs its probability to this power: the mean of its two lengths, and at least 1."""
    return np.maximum(links.shapes().mean(axis=1), 1.0) if length_penalty else np.ones(len(links.keys))


@dataclass(frozen=True, eq=False, repr=False)
class Aligner:
    """Made by `train`, `estimate`, `from_table`, `read_table` or `load`.

    A pair is a source and a target, each a list of symbols or a string of letters.
    """

    links: Links
    log_probability: NDArray[np.float64]
    normalisation: Normalisation = "conditional"
    length_penalty: bool = False
    history: History | None = None  # of its training, if it had any
    skipped: int = 0  # training pairs that had no alignment

    def __repr__(self) -> str:
        return f"<Aligner: {len(self.log_probability):,} links, {self.normalisation}>"

    def align(self, pairs: Iterable[Pair]) -> list[list[int] | None]:
        """Each pair's best alignment, as `Alignment.positions`; or None if it has none. `best` gives the links too."""
        return [
            None if shapes is None else list(positions_of(shapes))
            for found in self.search.best(pairs)
            for shapes in found.one_each(found.shapes())
        ]

    def best(self, pairs: Iterable[Pair]) -> Iterator[Alignment | None]:
        """Streams each pair's best alignment, or None."""
        return chain.from_iterable(found.one_each(found.alignments()) for found in self.search.best(pairs))

    def nbest(self, pairs: Iterable[Pair], n: int | None = None) -> Iterator[list[Alignment]]:
        """Streams each pair's `n` best alignments, or all that have any weight, best first, with their posteriors."""
        return chain.from_iterable(found.by_pair(found.alignments()) for found in self.search.nbest(pairs, n))

    def table(self, threshold: float = SHOWN) -> Table:
        """`table[source][target]`, with each chunk's symbols joined by spaces: by source, the likeliest first."""
        table: Table = {}
        for (source, target), log_probability in self.entries(threshold):
            table.setdefault(" ".join(source), {})[" ".join(target)] = math.exp(log_probability)
        return table

    def entries(self, threshold: float) -> list[tuple[Link, float]]:
        """The links that `likely` keeps, with their log probabilities."""
        kept = np.flatnonzero(self.likely(threshold))
        entries = zip(self.links.spelled(kept), self.log_probability[kept].tolist(), strict=True)
        return sorted(entries, key=lambda entry: (entry[0][0], -round(entry[1], 12), entry[0][1]))

    def likely(self, threshold: float) -> NDArray[np.bool_]:
        """Which links have a probability of at least `threshold`, given their source."""
        probability, sources = np.exp(self.log_probability), self.links.sources
        whole = np.bincount(sources, probability)[sources] if self.normalisation == "joint" else 1.0
        return (probability >= threshold * (1 - 1e-12) * whole) & (self.log_probability > -np.inf)

    def save(self, path: FilePath) -> None:
        names = ("log_probability", "normalisation", "length_penalty", "history", "skipped")
        save_model(path, "alignment", self.links.to_save() | {name: getattr(self, name) for name in names})

    @cached_property
    def search(self) -> Search:
        weight = exponents(self.links, self.length_penalty) * self.log_probability
        return Search(self.links, weight, guesses=self.history is not None)


def from_table(table: Mapping[str, Mapping[str, float]]) -> Aligner:
    """The aligner with these probabilities, as `Aligner.table` has them. They are not normalised again."""
    return from_links(
        {
            (tuple(source.split()), tuple(target.split())): probability
            for source, targets in table.items()
            for target, probability in targets.items()
        }
    )


def from_links(probabilities: Mapping[Link, float], normalisation: Normalisation = "conditional") -> Aligner:
    if not probabilities:
        raise SemiringError("the table has no entries")
    for (source, target), probability in probabilities.items():
        if not 0 <= probability < math.inf:
            raise SemiringError(f"{probability} is no probability for {' '.join(source)} : {' '.join(target)}")
        if not source and not target:
            raise SemiringError("a link cannot be empty on both sides")
    with np.errstate(divide="ignore"):
        return Aligner(Links.of(list(probabilities)), np.log(np.fromiter(probabilities.values(), float)), normalisation)


def load(path: FilePath) -> Aligner:
    saved = load_model(path, "alignment")
    links = Links.from_saved(saved)
    return Aligner(
        links,
        saved.array("log_probability", np.float64, (len(links.keys),)),
        saved.field("normalisation", Normalisation),
        saved.field("length_penalty", bool),
        saved.field("history", History | None),
        saved.field("skipped", int),
    )
