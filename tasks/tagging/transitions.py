"""An HMM's step from two states to the next: p(tag | earlier tag, previous state) · p(state | tag, previous state)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from grammars import CandidateTrellis
from semiring import compiled, limits
from semiring.loglinear import Array
from tasks.files.model_file import SavedModel
from tasks.tagging.corpus import Corpus, Text, earlier, tally
from tasks.tagging.weights import finite

_STRIP = 1024
_UNSEEN_TRIGRAM = -1000.0  # finite, so that a sentence which needs unseen trigrams takes the fewest


@dataclass(frozen=True, eq=False)
class Transitions:
    """A state is a tag with a class of words. The last state and the last tag are the boundary."""

    tag_of_state: Array
    row_of_context: Array  # [previous state, earlier tag]
    tag_scores: Array  # [row, tag]
    state_scores: Array  # [previous state, state]

    @staticmethod
    def estimate(
        text: Text, states_of: Callable[[Array], Array], tag_of_state: Array, order: int, smoothing: float
    ) -> Transitions:
        """From the states of tokens. Every estimate leans on a shorter context, as Witten and Bell's does."""
        size, tag_count = len(tag_of_state), int(tag_of_state[-1]) + 1
        limits.MODEL_BYTES.check(4 * size * size, "the table of transitions")
        histories, state, times = _steps(text, states_of, tag_of_state)
        previous, tag = histories // tag_count, tag_of_state[state]
        contexts, context = np.unique(histories, return_inverse=True)
        limits.MODEL_BYTES.check(4 * (size * size + len(contexts) * tag_count), "the table of transitions")

        def tags_after(given: Array, rows: int, shorter: Array) -> Array:
            counts = _table(given, tag, times, rows, tag_count)
            return _interpolate(counts, counts.sum(1, keepdims=True), (counts > 0).sum(1, keepdims=True), shorter)

        def states_after(given: Array, rows: int, shorter: Array) -> Array:
            counts = _table(given, state, times, rows, size)
            firsts = np.searchsorted(tag_of_state, np.arange(tag_count))
            totals, kinds = (np.add.reduceat(x, firsts, axis=1)[:, tag_of_state] for x in (counts, 1 * (counts > 0)))
            return _interpolate(counts, totals, kinds, shorter)

        def _interpolate(counts: Array, totals: Array, kinds: Array, shorter: Array) -> Array:
            weight = smoothing * np.maximum(kinds, 1)
            return (counts + weight * shorter) / (totals + weight)

        after_tag = tags_after(tag_of_state[previous], tag_count, np.bincount(tag, times) / times.sum())
        tag_table = tags_after(previous, size, after_tag[tag_of_state])
        rows = np.repeat(np.arange(size, dtype=np.int32), tag_count)
        if order == 3:
            rows[contexts] = size + np.arange(len(contexts))
            tag_table = np.concatenate(
                [tag_table, tags_after(context, len(contexts), tag_table[contexts // tag_count])]
            )
        counts = np.bincount(state, times, size) + 0.5
        within_tag = counts / np.bincount(tag_of_state, counts)[tag_of_state]
        after_tag = states_after(tag_of_state[previous], tag_count, within_tag)
        state_table = states_after(previous, size, after_tag[tag_of_state])
        tag_scores, state_scores = (np.log(table).astype(np.float32) for table in (tag_table, state_table))
        return Transitions(tag_of_state, rows.reshape(size, tag_count), tag_scores, state_scores)

    @staticmethod
    def flat(corpus: Corpus, seen_trigrams: bool) -> Transitions:
        """One state a tag, and no preference, unless it is for the trigrams that the corpus has."""
        size = len(corpus.tags) + 1
        tags = np.arange(size, dtype=np.int32)
        rows, scores = np.zeros(size * size, np.int32), np.zeros((1, size), np.float32)
        if seen_trigrams:
            histories, tag, _ = _steps(corpus.text, corpus.gold.take, tags)
            contexts, context = np.unique(histories, return_inverse=True)
            rows[contexts] = 1 + np.arange(len(contexts))
            scores = np.full((1 + len(contexts), size), _UNSEEN_TRIGRAM, np.float32)
            scores[1 + context, tag] = 0
        return Transitions(tags, rows.reshape(size, size), scores, np.zeros((size, size), np.float32))

    def edge_scores(self, trellis: CandidateTrellis, states: Array, emit: Array) -> Array:
        """The log weight of each edge, from the state and the emission score of each candidate."""
        weight = _score_edges(
            trellis.heads, trellis.tails, trellis.previous, trellis.current, states, emit,
            self.tag_of_state, self.row_of_context, self.tag_scores, self.state_scores,
        )  # fmt: skip
        weight[trellis.openings] = 0
        return weight

    def among_tags(self, state_counts: Array) -> Array:
        """scores[earlier, previous, next] for tags alone, with each tag's states weighted by their counts."""
        counts = np.append(state_counts, 1.0)
        shares = counts / np.bincount(self.tag_of_state, counts)[self.tag_of_state]
        table = np.full((self.row_of_context.shape[1],) * 3, -np.inf)
        for state, tag in enumerate(self.tag_of_state):
            scores = np.log(shares[state]) + self.tag_scores[self.row_of_context[state]]
            table[:, tag] = np.logaddexp(table[:, tag], scores)
        return table

    def contents(self) -> dict[str, Any]:
        return dict(vars(self))

    @staticmethod
    def load(saved: SavedModel, tag_count: int) -> Transitions:
        tag_of_state = saved.indices("tag_of_state", np.int32, stop=tag_count + 1)
        size = len(tag_of_state)
        saved.require(np.flatnonzero(tag_of_state == tag_count).tolist() == [size - 1], "its last state is no boundary")
        tag_scores = finite(saved, "tag_scores", np.float32, (None, tag_count + 1))
        rows = saved.indices("row_of_context", np.int32, (size, tag_count + 1), stop=len(tag_scores))
        return Transitions(tag_of_state, rows, tag_scores, finite(saved, "state_scores", np.float32, (size, size)))


def _steps(text: Text, states_of: Callable[[Array], Array], tag_of_state: Array) -> tuple[Array, Array, Array]:
    """The history, as a cell of `row_of_context`, the state and the count of each distinct step."""
    size, tag_count = len(tag_of_state), int(tag_of_state[-1]) + 1

    def codes(sentences: Array) -> Array:
        lengths = text.lengths[sentences]
        states = np.insert(states_of(text.positions(sentences)).astype(np.int64), lengths.cumsum(), size - 1)
        before, previous = (earlier(states, lengths + 1, distance, size - 1) for distance in (2, 1))
        return (previous * tag_count + tag_of_state[before]) * size + states

    steps, times = tally(map(codes, text.runs()))
    return *np.divmod(steps, size), times


def _table(row: Array, column: Array, times: Array, rows: int, columns: int) -> Array:
    return np.bincount(row.astype(np.int64) * columns + column, times, rows * columns).reshape(rows, columns)


@compiled
def _score_edges(
    heads: Array,
    tails: Array,
    previous: Array,
    current: Array,
    states: Array,
    emit: Array,
    tag_of_state: Array,
    row_of_context: Array,
    tag_scores: Array,
    state_scores: Array,
) -> Array:
    """The large tables are read in a loop of their own, so that their cache misses overlap."""
    size = len(states) + 1  # candidate c is at c + 1
    state_of, tag_of, emit_of = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.float64)
    state_of[0], tag_of[0], emit_of[0] = len(tag_of_state) - 1, tag_of_state[-1], 0.0
    for i, state in enumerate(states):
        state_of[i + 1], tag_of[i + 1], emit_of[i + 1] = state, tag_of_state[np.uint32(state)], emit[i]
    rows, weight = np.empty(len(current), np.uint32), np.empty(len(heads), np.float64)
    for item in range(len(current)):
        rows[item] = row_of_context[state_of[np.uint32(current[item] + 1)], tag_of[np.uint32(previous[item] + 1)]]
    cells, flat_states, flat_tags = np.empty((2, _STRIP), np.uint64), state_scores.ravel(), tag_scores.ravel()
    for first in range(0, len(heads), _STRIP):
        count = min(len(heads) - first, _STRIP)
        for i in range(count):
            edge = np.uint64(first + i)
            tail, c = np.uint32(max(tails[edge], 0)), np.uint32(current[np.uint32(heads[edge])] + 1)
            cells[0, i] = state_of[np.uint32(current[tail] + 1)] * state_scores.shape[1] + state_of[c]
            cells[1, i] = rows[tail] * tag_scores.shape[1] + tag_of[c]
            weight[edge] = emit_of[c]
        for i in range(count):
            weight[np.uint64(first + i)] += np.float64(flat_states[cells[0, i]]) + flat_tags[cells[1, i]]
    return weight
