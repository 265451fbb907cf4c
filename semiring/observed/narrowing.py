"""Narrows a hypergraph toward the derivations with an output, and measures how near that comes.

Cells that the output does not use are forbidden. That is not always enough, since a fold with no pairs is made of no
forbidden cell. So the output's cells get random whole marks: a derivation uses those very cells, each as often as the
output does, when its marks have the same total. Two Viterbi passes give the least total and the greatest.
"""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from semiring.constraints import indicator, keeping, own_inputs, with_every_input
from semiring.errors import CycleError
from semiring.hypergraph import Arrays, Hypergraph
from semiring.observed.naming import Named, named_by_cells, named_by_lists, new_marks, part_of
from semiring.outputs import Listing, Output


class Narrowed(NamedTuple):
    graph: Hypergraph
    named: list[dict[str, Named] | None]
    ordered: np.ndarray
    """For which members the cells that a derivation uses settle its output, whatever their order."""
    marks: Arrays
    wanted: np.ndarray
    """For each member, the total of its output's marks; NaN for an output that names no cells of the graph."""
    least: np.ndarray
    most: np.ndarray

    @property
    def possible(self) -> np.ndarray:
        return (self.least <= self.wanted) & (self.wanted <= self.most)

    @property
    def exact(self) -> np.ndarray:
        return (self.least == self.wanted) & (self.wanted == self.most)


def narrow(graph: Hypergraph, outputs: list[Any]) -> Narrowed:
    reader = graph._reader
    if isinstance(reader, Listing):
        graph = own_inputs(graph, [reader.input])
        named, ordered = named_by_lists(graph, reader, outputs)
    else:
        back = (lambda cells: cells) if reader is None else reader.cells if isinstance(reader, Output) else lambda _: {}
        named = [None if output is None else named_by_cells(graph, back(output)) for output in outputs]
        graph, ordered = own_inputs(graph, {name for own in named for name in own or ()}), np.zeros(graph.size, bool)
    marks, wanted = marked(graph, named, functools.partial(new_marks, np.random.default_rng(0)))
    kept = keeping(graph, {name: own > 0 for name, own in marks.items()})
    return Narrowed(kept, named, ordered, marks, wanted, *_extremes(kept, marks))


def marked(
    graph: Hypergraph, named: list[dict[str, Named] | None], draw: Callable[[int], np.ndarray]
) -> tuple[Arrays, np.ndarray]:
    """(marks on the named cells, each member's total of them). Only a packed input is marked a member at a time."""
    batch = graph._batch
    groups: dict[tuple[str, tuple[int, ...], int | None], dict[int, np.ndarray]] = {}
    for member, own in enumerate(named):
        for name, (axes, indices) in (own or {}).items():
            groups.setdefault((name, tuple(axes), member if name in batch.starts else None), {})[member] = indices
    marks = {name: np.zeros(batch.arrays[name].shape) for name in {name for name, _, _ in groups}}
    placed, wanted = [], np.where([own is None for own in named], math.nan, 0.0)
    for (name, axes, alone), uses in groups.items():
        members, indices = np.repeat(list(uses), list(map(len, uses.values()))), np.concatenate(list(uses.values()))
        if alone is None:
            whole = marks[name] if name in batch.batched else marks[name][np.newaxis]
            view = np.moveaxis(whole, [axis + 1 for axis in axes], range(1, len(axes) + 1))
        else:
            view = part_of(graph, name, marks[name], alone, axes)[np.newaxis]
        within = ((indices >= 0) & (indices < view.shape[1 : 1 + len(axes)])).all(axis=1) & (view.size > 0)
        wanted[members[~within]] = math.nan
        if len(members := members[within]):
            at = (members * (name in batch.batched), *indices[within].T)
            view[at] = draw(len(members)).reshape(-1, *[1] * (view.ndim - len(at)))
            placed.append((members, view, at + (0,) * (view.ndim - len(at))))
    for members, view, at in placed:  # only now, since members may share a cell
        np.add.at(wanted, members, view[at])
    return marks, wanted


def _extremes(graph: Hypergraph, marks: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """The least total of marks that each member's derivations have, and the greatest."""
    least = -np.atleast_1d(indicator(graph, {name: -own for name, own in marks.items()}).best_score())
    most = np.full(graph.size, math.inf)
    with contextlib.suppress(CycleError):
        most = np.atleast_1d(indicator(graph, marks).best_score())
    return least, most


def without_short_ways(narrowed: Narrowed) -> Narrowed:
    """Forbid the cells of any input whose derivations all fall short of the output's total."""
    if not (narrowed.possible & ~narrowed.exact).any() or (narrowed.most == math.inf).any():
        return narrowed
    graph = with_every_input(narrowed.graph)
    kept, wanted = {}, np.where(narrowed.possible, narrowed.wanted, math.inf)
    for name, most in indicator(graph, narrowed.marks).max_marginals().items():
        floor = np.full(most.shape, wanted.min())
        for member in () if graph._batch.is_shared(name) else range(graph.size):
            part_of(graph, name, floor, member, ())[...] = wanted[member]
        kept[name] = most >= floor
    least, most = _extremes(graph := keeping(graph, kept), narrowed.marks)
    return narrowed._replace(graph=graph, least=least, most=most)
