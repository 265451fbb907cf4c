"""A trained table of weights over keyed attributes, as a model file holds it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from semiring import compiled
from semiring.loglinear import Array, KeyIndex, Layout, Rows, keyed_model, score_keys
from tasks.files.model_file import SavedModel

_NEGLIGIBLE = 0.15  # the length of a row of weights; dropping the shorter ones halves a model and costs no accuracy


@dataclass(frozen=True, eq=False)
class Weights:
    index: KeyIndex
    layout: Layout
    values: Array

    @staticmethod
    def trained(index: KeyIndex, layout: Layout, values: Array) -> Weights:
        """The weights of the attributes in `index`, which come first in `layout`, less those that hardly count."""
        values = values.astype(np.float32, copy=False)
        if layout.pairs is None:
            table = values.reshape(-1, layout.labels)[: len(index)]
            sizes = np.einsum("ij,ij->i", table, table)
            kept = np.flatnonzero(sizes > min(_NEGLIGIBLE, 0.04 * np.sqrt(sizes.max(initial=0))) ** 2)
            return Weights(KeyIndex(index.keys[kept]), Layout(len(kept), layout.labels), table[kept].ravel())
        used = np.flatnonzero(values[: layout.pairs.starts[len(index)]])
        kept, pairs = layout.only(used)
        return Weights(KeyIndex(index.keys[kept]), pairs, values[used])

    def scores(self, rows: Rows) -> Array:
        return self.layout.scores(self.values, rows)

    def scores_of_keys(self, keys: Array) -> Array:
        """scores[row, tag] from keys[row, template]."""
        return score_templates(self.model, keys)

    @cached_property
    def model(self) -> tuple[Any, ...]:
        """For compiled code."""
        return keyed_model(self.index, self.layout, self.values)

    def contents(self) -> dict[str, Any]:
        return {"keys": self.index.keys, "weights": self.values, **layout_contents(self.layout)}

    @staticmethod
    def load(saved: SavedModel, labels: int) -> Weights:
        keys = saved.array("keys", np.uint64)
        layout = load_layout(saved, len(keys), labels)
        return Weights(KeyIndex(keys), layout, finite(saved, "weights", np.float32, (layout.size,)))


@compiled
def score_templates(model: tuple[Any, ...], keys: Array) -> Array:
    return score_keys(model, np.arange(len(keys) + 1) * keys.shape[1], keys.ravel(), None)


def layout_contents(layout: Layout) -> dict[str, Any]:
    return {} if layout.pairs is None else {"pair_starts": layout.pairs.starts, "pair_labels": layout.pairs.columns}


def load_layout(saved: SavedModel, attributes: int, labels: int) -> Layout:
    if "pair_labels" not in saved:
        return Layout(attributes, labels)
    columns = saved.indices("pair_labels", np.int32, stop=labels)
    starts = saved.offsets("pair_starts", np.int64, rows=attributes, total=len(columns))
    with saved.blamed():
        return Layout(attributes, labels, Rows(starts, columns))


def finite(saved: SavedModel, name: str, dtype: type, shape: tuple[int | None, ...]) -> Array:
    array = saved.array(name, dtype, shape)
    saved.require(array.min(initial=0) > -np.inf, f"its {name!r} holds -inf")
    return array
