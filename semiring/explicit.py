"""Hypergraphs from explicit edges."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semiring import limits
from semiring.chart import Numbered, Numbers
from semiring.engine.explicit import Edges, binarised, copy_items, in_order
from semiring.engine.explicit_batch import batch_of
from semiring.engine.records import address
from semiring.errors import SemiringError
from semiring.hypergraph import Hypergraph
from semiring.language.axes import as_array
from semiring.outputs import OutputReader

_ITEM, _LONG = np.dtype(np.int32), np.dtype(np.int64)
_FEW_ITEMS = 2**10  # whose chart takes less time to make than the limit takes to read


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
    count, many_goals, arity = len(heads), goals.ndim == 1, 1 if tails.ndim == 1 else tails.shape[1]
    # Copies, so that what the caller does to their arrays later cannot send a kernel astray.
    own_heads, own_tails = np.empty(count, _ITEM), np.empty((count, arity), _ITEM)
    own_goals = np.empty(goals.size, _ITEM)
    sources = address(heads), heads.itemsize, address(tails), tails.itemsize, address(goals), goals.itemsize
    too_low, greatest, is_sorted = copy_items(own_heads, own_tails, own_goals, sources)
    if too_low >= 0:
        name, least = (("heads", 0), ("tails", -1), ("goal", 0))[too_low]
        raise SemiringError(f"{name} must hold whole numbers of {least} or more")
    if greatest > _FEW_ITEMS:
        limits.CHART_BYTES.check(32 * (greatest + 1), f"a chart of items numbered up to {greatest}")
    if arity in (1, 2):
        edges = Edges(own_heads, own_tails, count, greatest + 1, own_goals)
        return _hypergraph(edges, many_goals, None, output, weight, is_sorted)
    is_real = own_tails >= 0
    edges = binarised(own_heads, is_real.sum(axis=1), own_tails[is_real], greatest + 1, own_goals)
    return _hypergraph(_compact(edges), many_goals, None, output, weight)


def _items(name: str, items: ArrayLike) -> np.ndarray:
    """Contiguous, and of 32 or 64 bits."""
    array = np.array(items) if type(items) is int and abs(items) < 2**63 else items
    if type(array) is np.ndarray and (array.dtype is _LONG or array.dtype is _ITEM) and array.flags.c_contiguous:
        return array
    array = as_array(name, items)
    if array.size and array.dtype.kind not in "iu":
        raise SemiringError(f"{name} must hold whole numbers, not {array.dtype}")
    return np.asarray(array, _LONG, "C")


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
    is_sorted: bool = False,
) -> Hypergraph:
    scores = as_array("weight", weight)
    if scores.shape[-1:] != (edges.weighted,) or scores.ndim > 2 - many_goals:
        wanted = "[edge]" if many_goals else "[edge] or [member, edge]"
        raise SemiringError(f"weight must be {wanted}, for {edges.weighted} edges, but its shape is {scores.shape}")
    order, on_cycle = (None, -1) if is_sorted else in_order(edges)
    batch = batch_of(edges, scores, many_goals or scores.ndim == 2, order)
    make = functools.partial(_hypergraph, edges, many_goals, numbers, output)
    kind = ExplicitHypergraph
    if on_cycle >= 0:
        from semiring.cycles import CyclicHypergraph

        kind = CyclicHypergraph
    graph = kind(batch, make, {"weight": weight}, output)
    graph._edges, graph._item_numbers = edges, numbers
    return graph
