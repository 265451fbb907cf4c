"""The quick way to score outputs: most have just one derivation, and one pass over marks proves that."""

import itertools
import math
from typing import Any

import numpy as np

from semiring.engine.algebra import built_in
from semiring.engine.batch import Batch
from semiring.engine.execution import execute
from semiring.engine.finding import find_best_in
from semiring.engine.formulas import maximum, minimum, where
from semiring.engine.passes import Pass
from semiring.engine.records import address
from semiring.outputs import Listing
from semiring.runs import starts_of
from semiring.semirings import Viterbi
from semiring.tallies import Tally

Rows = tuple[np.ndarray, np.ndarray]
"""(where each member's rows start, and the last one's end; the rows)."""
_ABOVE_ALL_TOTALS = 2.0**60


class _LoneTotal(Viterbi):
    """The total of marks of the only derivation; -inf for none, and huge for several. A search can walk its chart."""

    def plus(self, a: Any, b: Any) -> Any:
        return where(minimum(a, b) > -math.inf, _ABOVE_ALL_TOTALS, maximum(a, b))

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return where(log_weight > -math.inf, 0.0, -math.inf)


def can_list(batch: Batch, listing: Listing) -> bool:
    """Whether an output names whole cells, of an input that each member has to itself and that rules index."""
    name, layout = listing.input, batch.layout
    is_own = name in batch.weights and (layout.size == 1 or not batch.is_shared(name)) and name not in layout.looked_up
    axes = sorted(listing.value_axes + listing.hidden_axes)
    return is_own and not layout.template.edge_width and axes == list(range(layout.template.input_ranks[name]))


def only_derivations(batch: Batch, listing: Listing, outputs: Any, keys: Rows | None) -> Tally | None:
    """Each member's one derivation with its output; None if some member may have none, or several.

    `keys` are the hidden indices, if the listing has any.
    """
    name, shown = listing.input, listing.columns[1]
    if (listed := _rows(outputs, len(shown))) is None or (keys and keys[0].tobytes() != listed[0].tobytes()):
        return None
    starts, entries = listed
    rows = np.empty((len(entries), len(shown) + len(listing.hidden_axes)), np.int64)
    rows[:, shown] = entries
    if keys:
        rows[:, listing.hidden_axes] = keys[1]
    offsets, wanted = np.empty(len(rows), np.int64), np.full(len(outputs), np.nan)
    record = np.array([address(starts), address(rows), address(offsets), address(wanted)])
    marked, run = batch.with_arrays({}), Pass(built_in(_LoneTotal), marked=name)
    marked.addresses[batch.layout.template.input_numbers[name]] = address(record)
    others, tally = [other for other in batch.weights if other != name], Tally(batch)
    if others or listing.key is None:
        found = find_best_in(marked, run)
        if len(found.owners) < len(wanted) or (found.scores != wanted[found.owners]).any():
            return None
        if listing.key is None and (found.uses_by_member(name).indices != rows).any():
            return None
        tally.note_found(found, others)
    elif (execute(marked, run).goals[:, 0] != wanted).any():
        return None
    tally.note(name, np.arange(len(wanted)).repeat(starts[1:] - starts[:-1]), offsets)
    return tally


def _rows(outputs: Any, width: int) -> Rows | None:
    """A row for each entry; None if the outputs are not lists of whole numbers."""
    try:
        if isinstance(outputs, np.ndarray):
            starts, entries = np.arange(len(outputs) + 1) * len(outputs[0]), outputs
        else:
            starts, is_array = starts_of(list(map(len, outputs))), isinstance(outputs[0], np.ndarray)
            entries = np.concatenate(outputs) if is_array else np.array([*itertools.chain.from_iterable(outputs)])
        return (starts, entries.reshape(starts[-1], width)) if entries.dtype.kind == "i" else None
    except (TypeError, ValueError):
        return None
