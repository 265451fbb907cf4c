"""Training a first-order chain of tags, as a CRF or as a perceptron."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import semiring
from grammars import tag_sequences
from semiring.loglinear import Array, Layout, Rows, Structures
from semiring.runs import starts_of

_LANES = 8


@dataclass(eq=False)
class _Chains:
    """Builds a batch's graph. It is planned once, over zeros that all batches share, and then only reweighted."""

    lengths: Array
    blank: semiring.Hypergraph | None = None

    def __call__(self, emit: Array, transition: Array) -> semiring.Hypergraph:
        if self.blank is None:
            no_emit, no_transition = (
                _zeros(x.size.bit_length())[: x.size].reshape(x.shape) for x in (emit, transition)
            )
            self.blank = tag_sequences(semiring.Packed(no_emit, self.lengths), no_transition)
        return self.blank.reweighted(emit=emit, transition=transition)


@functools.cache
def _zeros(bits: int) -> Array:
    return np.zeros(1 << bits)


@dataclass(frozen=True, eq=False)
class _PerceptronChains(Structures):
    def rivals(self, graph: semiring.Hypergraph) -> tuple[float, Mapping[str, Array]]:
        best = graph.best()
        uses, size = best.uses("emit"), len(self.rows["transition"])
        cells = gold_cells(uses.indices[:, 1], np.diff(uses.starts), size)
        counts = {name: np.bincount(cells[name], minlength=len(rows) * size) for name, rows in self.rows.items()}
        return float(best.score.sum()), {name: table.astype(np.float64) for name, table in counts.items()}


def gold_cells(tags: Array, lengths: Array, tag_count: int) -> dict[str, Array]:
    """The flat cells of emit[token, tag] and transition[previous, next] that a tagging uses."""
    follows = np.ones(len(tags), bool)
    follows[starts_of(lengths)[:-1][lengths > 0]] = False
    pairs = tags[:-1].astype(np.int64) * tag_count + tags[1:]
    return {"emit": np.arange(len(tags)) * tag_count + tags, "transition": pairs[follows[1:]]}


def with_transitions(layout: Layout, pairs: Array | None = None) -> tuple[Layout, Rows]:
    """Adds an attribute for each previous tag, with weights for these flat pairs or for all; and their rows."""
    size = layout.labels
    rows = Rows.fixed(layout.attributes + np.arange(size)[:, None])
    if layout.pairs is None and pairs is None:
        return Layout(layout.attributes + size, size), rows
    own = layout.pairs or Rows.fixed(np.tile(np.arange(size), (layout.attributes, 1)))
    added = Layout.of_pairs(size, size, *np.divmod(np.arange(size * size) if pairs is None else pairs, size)).pairs
    assert added is not None
    return Layout(layout.attributes + size, size, Rows.joined([own, added])), rows


def chain_groups(lengths: Array, tokens: int, seed: int = 0) -> list[Array]:
    """Groups of about this many tokens. Sentences of one length go together, because they share vector lanes."""
    order = np.random.default_rng(seed).permutation(len(lengths))
    order = order[np.argsort(lengths[order], kind="stable")]
    groups, done = [], 0
    while done < len(order):
        count = max(tokens // max(lengths[order[done]], 1), 1)
        count = max(count // _LANES, 1) * _LANES if 2 * count >= _LANES else count
        count = max(int(lengths[order[done : done + count]].cumsum().searchsorted(2 * tokens, "right")), 1)
        groups.append(order[done : done + count])
        done += count
    return groups


def chain_batch(
    rows: Rows, tags: Array, lengths: Array, transitions: Rows, *, margin: float, perceptron: bool
) -> Structures:
    kind, gold = _PerceptronChains if perceptron else Structures, gold_cells(tags, lengths, len(transitions))
    return kind(_Chains(lengths), {"emit": rows, "transition": transitions}, gold, margin)
