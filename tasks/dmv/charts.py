"""From a grammar and sentences to hypergraphs, and from those to counts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import grammars
from semiring import Hypergraph, parallel_map
from semiring.runs import starts_of
from tasks.dmv.factors import Factors
from tasks.dmv.grammar import Grammar, Reals, Tables
from tasks.dmv.text import Integers

Batch = NDArray[np.int32]
"""[sentence, word]: the classes of some sentences of one length."""

_WORK = 5_000_000  # some milliseconds
_LANES = 8


def by_length(lengths: Integers, longest: int | None = None) -> Iterator[tuple[Integers, Integers]]:
    """(sentences, their words' places as [sentence, word]) in batches of one length. Empty sentences are left out."""
    if len(lengths) == 1 and lengths[0] and longest is None:  # spares a call on one sentence the sorting
        yield np.zeros(1, np.int64), np.arange(lengths[0])[None]
        return
    order, starts = np.argsort(lengths, kind="stable"), starts_of(lengths)
    counts = np.bincount(lengths)[: None if longest is None else longest + 1]
    bounds = starts_of(counts)
    for n in (np.flatnonzero(counts[1:]) + 1).tolist():
        size = _LANES * max(1, _WORK // (n * n * (n + 20) * _LANES))
        for first in range(bounds[n], bounds[n + 1], size):
            sentences = order[first : min(first + size, bounds[n + 1])]
            yield sentences, starts[sentences, None] + np.arange(n)


@dataclass(frozen=True, eq=False)
class Scores:
    """A grammar and factors as the builder takes them."""

    tables: Tables
    states_of_class: NDArray[np.int32]
    distance: float
    temperature: float

    @staticmethod
    def of(grammar: Grammar, factors: Factors | None = None, locality: float = 0, temperature: float = 1) -> "Scores":
        root, attach, decide = grammar.probabilities.map(np.log)
        distance = -locality
        if factors is not None:
            owner = grammar.owner
            root += factors.root[owner]
            by_side = factors.attach[owner][:, :, owner] if grammar.is_split else factors.attach
            attach += np.tile(by_side, (1, attach.shape[1] // 2, 1))
            distance += factors.distance
        tables = Tables(root, attach, decide).map(lambda table: table / temperature)
        return Scores(tables, grammar.states_of_class, distance / temperature, temperature)

    def arcs(self, n: int) -> Reals:
        """[head, dependent]: the score of each arc's length."""
        position = np.arange(n + 1)
        arc = self.distance * (np.abs(position[:, None] - position) - 1.0)
        arc[0] = 0
        return arc

    def graph(self, batch: Batch, arc: Reals | None = None) -> Hypergraph:
        """`arc` stands in place of `arcs`."""
        if arc is None and self.distance:
            arc = self.arcs(batch.shape[1])
        return grammars.dmv(self.states_of_class[batch], *self.tables, arc=arc)


def expected_counts(scores: Scores, batch: Batch) -> tuple[float, Tables]:
    """The E-step. Its objective is what EM raises at this temperature: T log of the sum of weights^(1/T)."""
    result = scores.graph(batch).inside_outside(*Tables._fields)
    return result.log_partition.sum() * scores.temperature, Tables(*(result.marginals[name] for name in Tables._fields))


def best_counts(scores: Scores, batch: Batch) -> tuple[float, Tables]:
    """The E-step of Viterbi EM."""
    graph = scores.graph(batch)
    best = graph.best()
    return best.score.sum() * scores.temperature, Tables(**graph.tally(best, *Tables._fields))


def total_score(scores: Scores, batch: Batch) -> float:
    return float(scores.graph(batch).log_partition().sum())


def log_likelihood(grammar: Grammar, batches: Iterable[Batch]) -> float:
    """Under the grammar alone, with no factors."""
    scores = Scores.of(grammar)
    return sum(parallel_map(lambda batch: total_score(scores, batch), batches), 0.0)
