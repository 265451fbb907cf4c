"""Hypergraphs from explicit edges."""

import functools
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semiring import limits
from semiring.chart import Numbered, Numbers
from semiring.engine.batch import Batch, Grouping, Layout
from semiring.engine.explicit import Edges, binarised, in_order, narrow, plan_of
from semiring.errors import SemiringError
from semiring.hypergraph import Hypergraph
from semiring.language.axes import as_array
from semiring.outputs import OutputReader


class ExplicitHypergraph(Hypergraph):
    _edges: Edges

    @property
    def _chart_numbers(self) -> Numbers:
        joins = len(self._edges.heads) - self._edges.weighted  # each has an item, which the caller never named
        return self._item_numbers or Numbered(self._edges.items - joins)

    def __getitem__(self, member: int) -> Hypergraph:
        weight, member = self.inputs["weight"], self._member_number(member)
        edges = self._edges if weight.ndim == 2 else self._edges._replace(goals=self._edges.goals[member : member + 1])
        return _hypergraph(
            edges, False, self._item_numbers, self._reader, weight[member] if weight.ndim == 2 else weight
        )


def from_edges(edges: Iterable[Any], goal: Hashable, output: OutputReader | None) -> Hypergraph:
    numbers: dict[Hashable, int] = {}
    heads, arities, tails, weight = list[int](), list[int](), list[int](), list[float]()
    for position, edge in enumerate(edges):
        try:
            head, own, log_weight = edge
            if isinstance(own, str):
                raise TypeError
            before = len(tails)
            tails += [numbers.setdefault(tail, len(numbers)) for tail in own]
            heads.append(numbers.setdefault(head, len(numbers)))
            arities.append(len(tails) - before)
            weight.append(float(log_weight))
        except (TypeError, ValueError):
            raise SemiringError(
                f"edge {position} must be (head, a tuple of tails, log weight), but is {edge!r}"
            ) from None
    goals = np.array([numbers.setdefault(goal, len(numbers))])
    short = binarised(np.array(heads, int), np.array(arities, int), np.array(tails, int), len(numbers), goals)
    return _hypergraph(_compact(short), False, numbers, output, np.array(weight))


def from_arrays(
    heads: ArrayLike, tails: ArrayLike, weight: ArrayLike, goal: ArrayLike, output: OutputReader | None
) -> Hypergraph:
    heads, tails, goals = _items("heads", heads), _items("tails", tails), _items("goal", goal)
    if heads.ndim != 1 or tails.ndim not in (1, 2) or len(tails) != len(heads) or goals.ndim > 1:
        raise SemiringError(
            f"expected heads[edge], tails[edge] or tails[edge, k], and one goal or a list; "
            f"but the shapes are {heads.shape}, {tails.shape} and {goals.shape}"
        )
    many_goals, items = goals.ndim == 1, 1
    # Copies, so that what the caller does to their arrays later cannot send a kernel astray.
    copies = []
    for name, array, allowed in (("heads", heads, 0), ("tails", tails, -1), ("goal", goals, 0)):
        copies.append(np.empty(array.size, np.int32))
        least, greatest = narrow(array.ravel(), copies[-1])
        if least < allowed:
            raise SemiringError(f"{name} must hold whole numbers of {allowed} or more")
        items = max(items, greatest + 1)
    limits.CHART_BYTES.check(32 * items, f"a chart of items numbered up to {items - 1}")
    heads, tails, goals = copies[0], copies[1].reshape(len(heads), math.prod(tails.shape[1:])), copies[2]
    if tails.shape[1] in (1, 2):
        edges = Edges(heads, tails, len(heads), items, goals)
    else:
        edges = _compact(binarised(heads, (tails >= 0).sum(axis=1), tails[tails >= 0], items, goals))
    return _hypergraph(edges, many_goals, None, output, weight)


def _items(name: str, items: ArrayLike) -> np.ndarray:
    array = as_array(name, items)
    if array.size and array.dtype.kind not in "iu":
        raise SemiringError(f"{name} must hold whole numbers, not {array.dtype}")
    return array if array.dtype.char == "i" and array.dtype.isnative else array.astype(np.int64, copy=False)


def hypergraph_of(edges: Edges, is_batch: bool, weight: np.ndarray) -> Hypergraph:
    """Of edges that are known to be sound, with a member for each goal."""
    return _hypergraph(_compact(edges), is_batch, None, None, weight)


def _compact(edges: Edges) -> Edges:
    """One type for every caller, so that one compiled function serves."""
    heads, tails, goals = (np.ascontiguousarray(part, np.int32) for part in (edges.heads, edges.tails, edges.goals))
    return edges._replace(heads=heads, tails=tails, goals=goals)


def _hypergraph(
    edges: Edges,
    many_goals: bool,
    numbers: Mapping[Hashable, int] | None,
    output: OutputReader | None,
    weight: ArrayLike,
) -> Hypergraph:
    scores = as_array("weight", weight)
    if scores.shape[-1:] != (edges.weighted,) or scores.ndim > 2 - many_goals:
        wanted = "[edge]" if many_goals else "[edge] or [member, edge]"
        raise SemiringError(f"weight must be {wanted}, for {edges.weighted} edges, but its shape is {scores.shape}")
    order, on_cycle = in_order(edges)
    plan, members = plan_of(edges, order), len(scores) if scores.ndim == 2 else 1
    grouping = Grouping([plan.lengths], [members], np.arange(members), many_goals or scores.ndim == 2)
    batch = Batch(Layout(grouping, (plan,)), {"weight": scores}, {"weight"} if scores.ndim == 2 else (), {})
    make = functools.partial(_hypergraph, edges, many_goals, numbers, output)
    kind = ExplicitHypergraph
    if on_cycle >= 0:
        from semiring.cycles import CyclicHypergraph

        kind = CyclicHypergraph
    graph = kind(batch, make, {"weight": weight}, output)
    graph._edges, graph._item_numbers = edges, numbers
    return graph
