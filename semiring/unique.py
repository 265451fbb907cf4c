"""The quick way to score outputs: most have just one derivation, and one pass finds it and proves that."""

import itertools
from typing import Any

import numpy as np

from semiring.derivations import Found
from semiring.engine.finding import find_if_alone
from semiring.engine.sorting import sorted_rows
from semiring.hypergraph import Hypergraph
from semiring.outputs import Listing


def only_derivations(graph: Hypergraph, listing: Listing, outputs: Any, keys: list[Any]) -> Found | None:
    """Each member's one derivation with its output; None if some member may have none, or several.

    `keys` has each member's hidden indices. All other cells of the listed input are forbidden.
    """
    batch, name, axes = graph._batch, listing.input, listing.value_axes + listing.hidden_axes
    if (listed := _rows(outputs, len(listing.value_axes))) is None:
        return None
    (counts, rows), members = listed, np.arange(graph.size)
    if listing.hidden_axes:
        if any(own is None or len(own) != count for own, count in zip(keys, counts.tolist(), strict=True)):
            return None
        rows = np.hstack([rows, np.concatenate(keys)])
    rows = rows[:, np.argsort(axes)]
    if not len(rows) or rows.min() < 0 or rows.max() >= batch.arrays[name].size:
        return None
    allowed = np.full(batch.arrays[name].shape, -np.inf, np.float32)
    offsets = batch.offsets(name, members.repeat(counts), rows)
    allowed.put(offsets, np.where(batch.arrays[name].take(offsets, mode="clip") < np.inf, 0, -np.inf), mode="clip")
    found = find_if_alone(batch.with_arrays({name: allowed}))
    if len(found.owners) < graph.size or found.scores.any():
        return None
    starts, derived = found.uses_by_member(name)
    if (starts[1:] - starts[:-1] != counts).any():
        return None
    if len(order := listing.columns[0]):
        both = (np.ascontiguousarray(own, np.int32) for own in (rows, derived))
        rows, derived = (sorted_rows(starts, own, order, np.arange(len(axes))) for own in both)
    return found if (rows == derived).all() else None


def _rows(outputs: Any, width: int) -> tuple[np.ndarray, np.ndarray] | None:
    """(how many entries each output has, a row for each entry); None if they are not lists of whole numbers."""
    try:
        counts = np.fromiter(map(len, outputs), np.int64, len(outputs))
        if isinstance(outputs, np.ndarray) or isinstance(outputs[0], np.ndarray):
            entries = outputs if isinstance(outputs, np.ndarray) else np.concatenate(outputs)
        else:
            entries = np.array(list(itertools.chain.from_iterable(outputs)))
        return (counts, entries.reshape(counts.sum(), width)) if entries.dtype.kind == "i" else None
    except (TypeError, ValueError):
        return None
