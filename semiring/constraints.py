"""Narrower hypergraphs, made where possible by forbidding cells: by a margin, or by conditions."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from semiring.engine.batch import Batch
from semiring.errors import CycleError, SemiringError
from semiring.hypergraph import Hypergraph
from semiring.language.packing import Packed
from semiring.outputs import Listing
from semiring.requiring import requiring

_CELL = tuple, list, np.ndarray


def own_inputs(graph: Hypergraph, names: Iterable[str]) -> Hypergraph:
    """The same graph, with these inputs present and, where the builder allows, separate for each member."""
    batch, layout = graph._batch, graph._batch.layout
    changed: dict[str, Any] = {}
    for name in names:
        if name not in layout.template.input_numbers or name in layout.keys:
            raise SemiringError(f"there is no input of weights named {name!r}")
        separate = graph.is_batch and layout.size > 0 and graph._may_be_batched(name) and batch.is_shared(name)
        if separate:
            changed[name] = _for_each_member(batch, name)
        elif name not in batch.arrays:
            changed[name] = np.zeros(batch.room_for(name))
    return graph.reweighted(**changed) if changed else graph


def _for_each_member(batch: Batch, name: str) -> np.ndarray | Packed:
    """A copy of a shared input, or zeros for an absent one; packed if their shapes differ."""
    shapes, lengths = batch.shapes_of(name), batch.layout.lengths
    if name in batch.arrays:
        values = np.concatenate([batch.of_member(name, batch.arrays[name], own) for own in range(len(shapes))], None)
    else:
        values = np.zeros(shapes.prod(axis=1).sum())
    if (shapes == batch.room_for(name)).all():
        return values.reshape(len(shapes), *shapes[0])
    return Packed(values, lengths[:, 0] if lengths.shape[1] == 1 else lengths)


def with_every_input(graph: Hypergraph) -> Hypergraph:
    """Optional inputs become zeros, so that their cells can be forbidden too."""
    batch = graph._batch
    return own_inputs(graph, [name for name in batch.layout.template.input_numbers if name not in batch.arrays])


def output_inputs(graph: Hypergraph) -> tuple[str, ...]:
    return (graph._reader.input,) if isinstance(graph._reader, Listing) else graph._batch.weights


def indicator(graph: Hypergraph, marks: Mapping[str, np.ndarray]) -> Hypergraph:
    """The same derivations, scored by these values alone."""
    return graph.reweighted(
        **{name: np.where(scores == -np.inf, scores, marks.get(name, 0.0)) for name, scores in graph.inputs.items()}
    )


def keeping(graph: Hypergraph, kept: Mapping[str, np.ndarray]) -> Hypergraph:
    return graph.reweighted(**{name: np.where(mask, graph.inputs[name], -np.inf) for name, mask in kept.items()})


def pruned(graph: Hypergraph, margin: float) -> Hypergraph:
    if not margin >= 0:
        raise SemiringError(f"the margin must be 0 or more, not {margin}")
    # Sums in another order round differently, and that must not cost the best derivation a cell.
    found, shortfalls = graph.best()._found, graph._max_marginals((), relative=True)
    rounding = 1e-13 * np.abs(found.scores).max(initial=0)
    near = (graph.inputs[name][gap > -1 - rounding] for name, gap in shortfalls.items())
    largest = max((np.abs(scores).max(initial=0) for scores in near), default=0)
    rounding += 1e-14 * largest * (1 + found.counts.max(initial=0))
    return keeping(graph, {name: (gap > -np.inf) & (gap >= -margin - rounding) for name, gap in shortfalls.items()})


def _mask(graph: Hypergraph, name: str, cells: Any) -> np.ndarray:
    """From a mask, a list of cells, or one cell."""
    batch = graph._batch
    mask = np.zeros(batch.arrays[name].shape, bool)
    cells = list(cells) if isinstance(cells, Iterator | Set) else cells
    try:
        given = np.asarray(cells)
    except ValueError:  # ragged, so no mask
        given = np.zeros(0)
    if given.dtype == bool:
        if given.shape != mask.shape:
            raise SemiringError(f"a mask for {name} must have the shape {mask.shape}, not {given.shape}")
        return given
    rank = batch.layout.template.input_ranks[name] + (not batch.is_shared(name))
    is_one = isinstance(cells, tuple) and len(cells) == rank and not any(isinstance(index, _CELL) for index in cells)
    for cell in [cells] if is_one or not np.iterable(cells) else cells:
        at = tuple(cell) if isinstance(cell, _CELL) else (cell,)
        try:
            view, within = (mask, at) if batch.is_shared(name) else (batch.of_member(name, mask, at[0]), at[1:])
            if len(within) != view.ndim or any(not isinstance(index, slice) and index < 0 for index in at):
                raise IndexError
            view[within] = True
        except (IndexError, TypeError):
            first = "" if batch.is_shared(name) else ", with the member first"
            raise SemiringError(f"{cell!r} is not a cell of {name}; give its indices{first}") from None
    return mask


def conditioned(graph: Hypergraph, require: Mapping[str, Any], forbid: Mapping[str, Any]) -> Hypergraph:
    if not (isinstance(require, Mapping) and isinstance(forbid, Mapping)):
        raise SemiringError('require and forbid map an input\'s name to its cells, as in {"arc": [(0, 2)]}')
    graph = own_inputs(graph, [name for name in (*require, *forbid) if name not in graph._batch.arrays])
    graph = with_every_input(graph) if require else graph
    graph = keeping(graph, {name: ~_mask(graph, name, cells) for name, cells in forbid.items()})
    return with_each_of(graph, {name: _mask(graph, name, cells) for name, cells in require.items()})


def with_each_of(graph: Hypergraph, masks: Mapping[str, np.ndarray]) -> Hypergraph:
    """To require a cell, forbid each cell that shares no derivation with it. Only if that is not enough, list edges."""
    marks = [(name, *pair) for name, mask in masks.items() for pair in _one_at_a_time(graph, name, mask)]
    with contextlib.suppress(CycleError):  # a cell on a cycle has no greatest number of uses
        for name, mark, members in marks:
            uses = indicator(graph, {name: mark}).max_marginals()
            graph = keeping(
                graph, {other: (most > 0) | of_others(graph, other, members) for other, most in uses.items()}
            )
    unmet = [
        (name, mark, members)
        for name, mark, members in marks
        if (np.atleast_1d(indicator(graph, {name: -1.0 * mark}).best_score())[members] == 0).any()
    ]
    if unmet:
        graph._refuse_cycles("an edge that derivations can do without cannot be required")
    return requiring(graph, unmet) if unmet else graph


def _one_at_a_time(graph: Hypergraph, name: str, mask: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """(a mask with at most one cell for each member, which members have one), until all are done."""
    batch, left = graph._batch, np.array(mask, order="C")
    while left.any():
        mark, members = np.zeros_like(left), np.full(graph.size, batch.is_shared(name))
        if batch.is_shared(name):
            mark.flat[left.argmax()] = True
        for member in range(0 if batch.is_shared(name) else graph.size):
            own = batch.of_member(name, left, member)
            if own.any():
                members[member] = batch.of_member(name, mark, member).flat[own.argmax()] = True
        if not members.any():
            raise SemiringError(f"a required cell of {name} lies in the padding")
        left &= ~mark
        yield mark, members


def of_others(graph: Hypergraph, name: str, members: np.ndarray) -> np.ndarray:
    """The cells of an input that belong to other members than these."""
    batch = graph._batch
    mask = np.full(batch.arrays[name].shape, batch.is_shared(name) and not members.all())
    for member in () if batch.is_shared(name) else np.flatnonzero(~members).tolist():
        batch.of_member(name, mask, member)[...] = True
    return mask
