"""From the outputs that a caller gives to the cells that they name."""

import contextlib
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semiring.constraints import indicator, own_inputs
from semiring.derivations import Cells
from semiring.engine.marking import LEAST_MARK
from semiring.engine.plan import Plan
from semiring.errors import SemiringError
from semiring.hypergraph import Hypergraph
from semiring.observed.unique import Rows
from semiring.outputs import Listing
from semiring.runs import starts_of

_keys_of_plans = weakref.WeakKeyDictionary[Plan, np.ndarray | None]()


class Named(NamedTuple):
    """An output's cells of one input: their indices[use, k] on `axes[k]`, and any index on the other axes."""

    axes: Sequence[int]
    indices: np.ndarray


def with_listed_input(graph: Hypergraph) -> Hypergraph:
    """An optional input that carries the output becomes zeros."""
    listing = graph._reader
    if isinstance(listing, Listing) and listing.input not in graph._batch.arrays:
        return own_inputs(graph, [listing.input])
    return graph


def outputs_of(graph: Hypergraph, output: Any) -> Any:
    """A list, or an array with a row for each member."""
    outputs: Any = output if graph.is_batch else [output]
    outputs = outputs if isinstance(outputs, np.ndarray) else list(outputs)
    if len(outputs) != graph.size:
        raise SemiringError(f"a batch of {graph.size} needs as many outputs, not {len(outputs)}")
    may_be_padded = isinstance(outputs, np.ndarray) and outputs.ndim > 1 and outputs.dtype.kind in "iu" and outputs.size
    return _unpadded(graph, graph._reader, outputs) if may_be_padded and isinstance(graph._reader, Listing) else outputs


def _unpadded(graph: Hypergraph, listing: Listing, outputs: np.ndarray) -> Any:
    """Where lengths fix how long a member's list is, its padding may hold anything. Otherwise that is negative."""
    is_cut = graph._arguments.get("lengths") is not None or graph._batch.starts
    if is_cut and listing.hidden_axes and (keys := _keys_by_rules(graph, listing)):
        return [row[: len(own)] for row, own in zip(outputs, keys, strict=True)]
    if outputs[:, -1].min() >= 0:
        return outputs
    is_entry = (outputs >= 0).reshape(*outputs.shape[:2], -1).all(axis=2)
    sizes = (is_entry * np.arange(1, outputs.shape[1] + 1)).max(axis=1)
    return [row[:size] for row, size in zip(outputs, sizes.tolist(), strict=True)]


def part_of(graph: Hypergraph, name: str, array: np.ndarray, member: int, first_axes: Sequence[int]) -> np.ndarray:
    """A view of one member's part of an array that is shaped like an input, with these axes first."""
    view = graph._batch.of_member(name, array, member // graph._batch.layout.goal_count)
    return view.transpose(*first_axes, *(axis for axis in range(view.ndim) if axis not in first_axes))


def new_marks(random: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
    return random.integers(LEAST_MARK, 2 * LEAST_MARK, shape)


def _indices(entries: Any, width: int, name: str) -> np.ndarray:
    with contextlib.suppress(ValueError):
        indices = np.asarray(entries)
        if indices.ndim and (indices.dtype.kind in "iu" or not indices.size):
            return indices.astype(np.int64).reshape(len(indices), width)
    wanted = "whole numbers" if width == 1 else f"tuples of {width} whole numbers"
    raise SemiringError(f"an output here is a list of {wanted} that index {name}, not {entries!r}")


def named_by_cells(graph: Hypergraph, cells: Cells) -> dict[str, Named]:
    ranks = graph._batch.layout.template.input_ranks
    if not isinstance(cells, dict) or not cells.keys() <= ranks.keys():
        raise SemiringError(f"an output here is a dictionary from inputs ({', '.join(ranks)}) to cells, not {cells!r}")
    return {name: Named(range(ranks[name]), _indices(own, ranks[name], name)) for name, own in cells.items()}


def named_by_lists(graph: Hypergraph, listing: Listing, outputs: list[Any]) -> tuple[list[Any], np.ndarray]:
    name, axes, hidden = listing.input, listing.value_axes, listing.hidden_axes
    keys = _keys_by_rules(graph, listing) or _keys_in_use(graph, listing) if hidden else [None] * graph.size
    if graph._batch.is_shared(name) and any(own is None for own in keys):  # so that all mark it along the same axes
        keys = [None] * graph.size
    named: list[dict[str, Named] | None] = []
    for output, own_keys in zip(outputs, keys, strict=True):
        indices = None if output is None else _indices(output, len(axes), name)
        if indices is None or (own_keys is not None and len(own_keys) != len(indices)):
            named.append(None)
        else:
            uses = Named(axes, indices) if own_keys is None else Named(axes + hidden, np.hstack([indices, own_keys]))
            named.append({name: uses})
    return named, np.array([own is not None or (listing.key is not None and not hidden) for own in keys], bool)


def _keys_by_rules(graph: Hypergraph, listing: Listing) -> list[np.ndarray]:
    """As `_keys_in_use`, if the rules alone fix them, as is usual; they are then found once for each length."""
    batch, layout = graph._batch, graph._batch.layout
    if not graph._follows_its_rules or layout.template.edge_width:
        return []
    if not all(plan in _keys_of_plans for plan in layout.plans):
        stores = (store for plan in layout.plans for store in plan.template.stores if store.name == listing.input)
        if any(stream.indexed_axis in listing.hidden_axes for store in stores for stream in store.streams[1:]):
            return []
        if not all(batch.arrays[name].size for name in layout.looked_up & batch.arrays.keys()):
            return []
        zeros = {
            name: np.zeros(array.shape) for name, array in batch.arrays.items()
        }  # which as keys too forbid nothing
        free = graph._twin(_batch=batch.with_arrays(zeros))
        _keys_of_plans.update(zip(layout.member_plans, _keys_in_use(free, listing), strict=True))
    known = [keys for plan in layout.member_plans if (keys := _keys_of_plans[plan]) is not None]
    return known if len(known) == layout.size else []


def _keys_in_use(graph: Hypergraph, listing: Listing) -> list[np.ndarray | None]:
    """For each member, the hidden indices of its list in order, if they are the same in every derivation."""
    name, hidden = listing.input, listing.hidden_axes
    if listing.key not in (*hidden, tuple(hidden)):
        return [None] * graph.size
    marks, random = np.zeros(graph.inputs[name].shape), np.random.default_rng(1)
    for member in range(graph.size):
        view = part_of(graph, name, marks, member, hidden)
        view.T[...] = new_marks(random, view.shape[: len(hidden)]).T
    best = indicator(graph, {name: marks}).best()
    fixed = np.atleast_1d(best.score == -indicator(graph, {name: -marks}).best_score())
    starts, indices = best.uses(name)
    keys = [own[np.lexsort(own.T[::-1])] for own in np.split(indices[:, hidden], starts[1:-1])]
    return [
        own if (own[1:] != own[:-1]).any(axis=1).all() and sure else None
        for own, sure in zip(keys, fixed, strict=False)
    ]


def joined_keys(graph: Hypergraph, listing: Listing) -> Rows | None:
    if known := graph._batch.derived.get(joined_keys):
        return known
    by_rules = _keys_by_rules(graph, listing)
    keys = by_rules or [own for own in _keys_in_use(graph, listing) if own is not None]
    if len(keys) < graph.size:
        return None
    joined = starts_of(list(map(len, keys))), np.concatenate(keys)
    if by_rules:  # so they hold whatever the weights are
        graph._batch.derived[joined_keys] = joined
    return joined
