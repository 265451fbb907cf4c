"""The taggings of some sentences as a hypergraph, and how to read tags from the engine's answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

import semiring
from grammars import CandidateTrellis, placed_tag_sequences, tag_sequences
from semiring.loglinear import Array
from tasks.tagging.corpus import Text


@dataclass(frozen=True, eq=False)
class Trellis:
    """Token i has `counts[i]` candidates, candidate c is the tag `tags[c]`, and edge e weighs `weight[e]`."""

    text: Text
    edges: CandidateTrellis
    weight: Array
    counts: Array
    tags: Array
    tag_count: int

    def graph(self) -> semiring.Hypergraph:
        return self.edges.graph(self.weight)

    def tags_of_best(self, best: Any) -> Array:
        return self._tags_along(best.uses("weight").indices[:, 0])

    def tags_of(self, derivation: Any) -> Sequence[int]:
        return self._tags_along(np.sort(derivation.cells["weight"])).tolist()

    def marginals(self) -> Array:
        """[token, tag]."""
        cells = self._cell_of_candidate[self.edges.current[self.edges.heads]]
        return self._added(cells, self.tag_count)

    def pair_marginals(self) -> Array:
        """[token, the tag before it, its tag], with zeros for a sentence's first token."""
        before, after = self.edges.current[self.edges.tails], self.edges.current[self.edges.heads]
        token, tag = np.divmod(self._cell_of_candidate[after], self.tag_count)
        cells = (token * self.tag_count + np.append(self.tags, 0)[before]) * self.tag_count + tag
        added = self._added(np.where((before < 0) | (after < 0), -1, cells), self.tag_count**2)
        return added.reshape(-1, self.tag_count, self.tag_count)

    def allows(self, tags: Array) -> Array:
        """For each token, whether this tag is one of its candidates."""
        return np.bincount(self._token_of_candidate, self._chosen(tags), len(tags)) > 0

    def scores(self, tags: Array) -> Array:
        """The score of each sentence under these tags."""
        chosen = np.append(self._chosen(tags), True)
        on_path = chosen[self.edges.previous] & chosen[self.edges.current]
        used = np.flatnonzero(on_path[self.edges.heads] & on_path[self.edges.tails] & (self.edges.tails >= 0))
        sentence, size = np.searchsorted(self.edges.openings, used) - 1, len(self.text.lengths)
        whole = np.bincount(sentence, minlength=size) == self.text.lengths + 1
        return np.where(whole, np.bincount(sentence, self.weight[used], size), -np.inf)

    @cached_property
    def _token_of_candidate(self) -> Array:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def _cell_of_candidate(self) -> Array:
        return np.append(self._token_of_candidate * self.tag_count + self.tags, -1)

    def _chosen(self, tags: Array) -> Array:
        return self.tags == tags[self._token_of_candidate]

    def _tags_along(self, edges: Array) -> Array:
        return _tags_along(edges, self.edges.heads, self.edges.current, self.tags)

    def _added(self, cells: Array, width: int) -> Array:
        """The edges' marginals, added up by cell. The cell -1 is left out."""
        totals = np.bincount(cells + 1, self.graph().marginals()["weight"], 1 + len(self.counts) * width)
        return np.minimum(totals[1:], 1.0).reshape(-1, width)


@dataclass(frozen=True, eq=False)
class Chain:
    """Every tag at every token: emit[token, tag] and transition[previous, next]."""

    text: Text
    emit: Array
    transition: Array

    def graph(self) -> semiring.Hypergraph:
        lengths = self.text.lengths
        emit = self.emit[None] if len(lengths) == 1 else semiring.Packed(self.emit, lengths)  # one needs no packing
        return tag_sequences(emit, self.transition)

    def tags_of_best(self, best: Any) -> Array:
        return best.uses("emit").indices[:, 1]

    def tags_of(self, derivation: Any) -> Sequence[int]:
        return derivation.output

    def marginals(self) -> Array:
        return self.graph().marginals("emit")["emit"].reshape(self.emit.shape)

    def pair_marginals(self) -> Array:
        shape, lengths = (len(self.emit), *self.transition.shape), self.text.lengths
        transition = semiring.Packed(np.broadcast_to(self.transition, shape), lengths)
        graph = placed_tag_sequences(semiring.Packed(self.emit, lengths), transition)
        return graph.marginals("transition")["transition"]

    def allows(self, tags: Array) -> Array:
        return tags >= 0

    def scores(self, tags: Array) -> Array:
        sentence = np.repeat(np.arange(len(self.text.lengths)), self.text.lengths)
        scores = np.where(tags >= 0, self.emit[np.arange(len(tags)), tags], -np.inf).astype(np.float64)
        scores[1:] += np.where(sentence[1:] == sentence[:-1], self.transition[tags[:-1], tags[1:]], 0)
        return np.bincount(sentence, scores, len(self.text.lengths))


Lattice: TypeAlias = Trellis | Chain


@semiring.compiled
def _tags_along(edges: Array, heads: Array, current: Array, tags: Array) -> Array:
    found, count = np.empty(len(edges), np.int64), 0
    for edge in edges:
        candidate = current[heads[edge]]
        if candidate >= 0:
            found[count] = tags[candidate]
            count += 1
    return found[:count]


@semiring.compiled
def likeliest(shares: Array, least: float, most: int) -> tuple[Array, Array]:
    """The (row, column) of each share that is `least` times its row's greatest, but of only the `most` greatest."""
    width = shares.shape[1]
    rows, columns = np.empty((2, len(shares) * min(most, width) + width), np.int64)
    stop = 0
    for row in range(len(shares)):
        first, greatest = stop, shares[row, 0]
        for column in range(width):
            greatest = max(greatest, shares[row, column])
        for column in range(width):
            rows[stop], columns[stop] = row, column
            stop += shares[row, column] >= least * greatest
        while stop - first > most:
            worst = first
            for kept in range(first, stop):
                worst = kept if shares[row, columns[kept]] <= shares[row, columns[worst]] else worst
            stop -= 1
            for kept in range(worst, stop):
                columns[kept] = columns[kept + 1]
    return rows[:stop], columns[:stop]
