"""A chain CRF over named attributes, with the features and the objective that CRFsuite gives it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from grammars import tag_sequences
from semiring import SemiringError, limits, loglinear
from semiring.loglinear import Array, KeyIndex, Layout, NameIndex, Rows
from semiring.training import History
from tasks.files.model_file import load_model, save_model
from tasks.files.text import FilePath
from tasks.tagging.chains import chain_batch, chain_groups, gold_cells, with_transitions
from tasks.tagging.corpus import Text
from tasks.tagging.crfsuite.hashing import hashed_items
from tasks.tagging.crfsuite.items import Item, listed, read_items
from tasks.tagging.lattices import Chain
from tasks.tagging.weights import finite, layout_contents, load_layout
from tasks.tagging.words import Words, require_strings

_TASK = "tagging estimator"
_NO_WORDS = Words.of([""])  # the features stand for them
_PIECE = 1024  # tokens whose features stay in the cache


@dataclass(frozen=True)
class FeatureRules:
    """Which pairs get a weight, beyond those of the training data whose values add up to `min_frequency`."""

    min_frequency: float | None
    all_states: bool
    all_transitions: bool


@dataclass(frozen=True, eq=False)
class NamedChain:
    """The layout has a row for each attribute, and then one for each previous label."""

    labels: list[str]
    attributes: NameIndex
    layout: Layout
    weights: Array
    history: History

    @staticmethod
    def train(
        sequences: Iterable[Iterable[Item]],
        labellings: Iterable[Iterable[str]],
        rules: FeatureRules,
        options: loglinear.Options,
        perceptron: bool,
    ) -> NamedChain:
        attributes, sizes = NameIndex(), list[int]()

        def items() -> Iterator[Item]:
            for sequence in map(listed, sequences):
                sizes.append(len(sequence))
                yield from sequence

        rows, lengths = read_items(items(), attributes, grow=True), np.array(sizes, np.int64)
        given = list(map(list, labellings))
        require_strings(chain.from_iterable(given), "label")
        gold = Text.of(given)
        if not np.array_equal(lengths, gold.lengths):
            raise SemiringError("X and y must have as many sequences, and each sequence one label for each token")
        if not len(rows):
            raise SemiringError("there are no labelled tokens to train on")
        size, least = len(gold.words), rules.min_frequency
        layout = Layout(len(attributes), size)
        if not rules.all_states or least:
            cells = _frequent(rows.columns * np.int64(size) + gold.tokens.repeat(rows.sizes), rows.values, least)
            layout = Layout.of_pairs(len(attributes), size, *np.divmod(cells, size))
        pairs = _frequent(gold_cells(gold.tokens, lengths, size)["transition"], None, least)
        layout, transitions = with_transitions(layout, None if rules.all_transitions and not least else pairs)
        if rows.values is not None:  # a False has given its pair a weight, and has no more to do
            rows = Rows(rows.starts, np.where(rows.values == 0, -1, rows.columns), rows.values).without_unknown()
            rows = Rows(rows.starts, rows.columns) if (rows.amounts == 1).all() else rows
        tokens = 4096 if options.method == "lbfgs" else int(np.clip(len(rows) // 200, 8, 384))
        batches = []
        for group in chain_groups(lengths, tokens):
            own = gold.positions(group)
            batch = rows.take(own), gold.tokens[own], lengths[group], transitions
            batches.append(chain_batch(*batch, margin=float(perceptron), perceptron=perceptron))
        fit = loglinear.train(batches, layout, options, description="CRF")
        return NamedChain(list(gold.words), attributes, layout, fit.weights.astype(np.float64), fit.history)

    def lattice(self, sequences: Sequence[Sequence[Item]]) -> Chain:
        emit = self._scores(list(chain.from_iterable(sequences)))
        text = Text(_NO_WORDS, np.zeros(len(emit), np.int32), np.array(list(map(len, sequences))))
        return Chain(text, emit, self._transition)

    def best_labels(self, sequence: Sequence[Item]) -> list[str]:
        """Of one sequence, without the fixed costs of a batch."""
        limits.SEQUENCE.check(len(sequence), "a sentence")
        best = tag_sequences(self._scores(sequence), self._transition).best().output
        if best is None:
            raise SemiringError("the features' values are so large that no labelling has a finite score")
        return list(map(self.labels.__getitem__, best))

    def _scores(self, items: Sequence[Item]) -> Array:
        """scores[token, label]."""
        if len(items) > _PIECE:
            return np.vstack([self._scores(items[first : first + _PIECE]) for first in range(0, len(items), _PIECE)])
        if (rows := hashed_items(items)) is not None:
            return loglinear.score_keys(self._keyed, *rows)
        return self.layout.scores(self.weights, read_items(items, self.attributes))

    @cached_property
    def _keyed(self) -> tuple[Any, ...]:
        """An L1 penalty leaves few weights that are not zero, and by themselves those stay in the cache."""
        keys, used = Words.of(list(map(str, self.attributes.columns))).keys, np.flatnonzero(self.weights)
        if 2 * len(used) > len(self.weights):
            return loglinear.keyed_model(KeyIndex(keys), self.layout, self.weights)
        kept, layout = self.layout.only(used)
        return loglinear.keyed_model(KeyIndex(keys[kept[kept < len(keys)]]), layout, self.weights[used])

    @cached_property
    def _transition(self) -> Array:
        return self.layout.scores(self.weights, Rows.fixed(len(self.attributes) + np.arange(len(self.labels))[:, None]))

    def named_weights(self, transitions: bool) -> dict[tuple[str, str], float]:
        """The weights that are not zero, by (attribute, label) or by (previous label, label)."""
        used = np.flatnonzero(self.weights)
        rows, labels = self.layout.coordinates(used)
        names = [*map(str, self.attributes.names), *self.labels]
        return {
            (names[row], self.labels[label]): weight
            for row, label, weight in zip(rows.tolist(), labels.tolist(), self.weights[used].tolist(), strict=True)
            if (row >= len(self.attributes)) == transitions
        }

    def save(self, path: FilePath) -> None:
        contents = {"labels": self.labels, "attributes": self.attributes.names, "history": self.history}
        save_model(path, _TASK, contents | {"weights": self.weights} | layout_contents(self.layout))

    @staticmethod
    def load(path: FilePath) -> NamedChain:
        saved = load_model(path, _TASK)
        labels, attributes = saved.field("labels", list[str]), NameIndex(saved.field("attributes", list[str]))
        saved.require(labels, "it has no labels")
        layout = load_layout(saved, len(attributes) + len(labels), len(labels))
        weights = finite(saved, "weights", np.float64, (layout.size,))
        return NamedChain(labels, attributes, layout, weights, saved.field("history", History))


def _frequent(cells: Array, values: Array | None, least: float | None) -> Array:
    if not least:
        return cells
    distinct, numbers = np.unique(cells, return_inverse=True)
    return distinct[np.bincount(numbers, values) >= least]
