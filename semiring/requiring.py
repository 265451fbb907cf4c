"""Hypergraphs whose derivations must use certain cells, where forbidding other cells cannot bring that about."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semiring.chart import Chart
from semiring.derivations import Found, Uses
from semiring.engine.execution import Outcome, Values
from semiring.explicit import hypergraph_of
from semiring.hypergraph import Arrays, Hypergraph
from semiring.semirings import Semiring
from semiring.unfolding import INDICES, INPUT, MEMBER, Unfolded


def requiring(graph: Hypergraph, requirements: Iterable[tuple[str, np.ndarray, np.ndarray]]) -> "Restricted":
    """Each is (an input, a mask of it, the members that must use a cell of the mask). Every input must be present."""
    graph = as_restricted(graph)
    for name, mask, members in requirements:
        graph = Restricted(graph, graph._unfolded.requiring(graph._gathered({name: mask}) > 0, members))
    return graph


def as_restricted(graph: Hypergraph) -> "Restricted":
    return graph if isinstance(graph, Restricted) else Restricted(graph, Unfolded.of(graph))


class Restricted(Hypergraph):
    """It has the inputs of the whole hypergraph, and puts each query to explicit edges that draw on them."""

    _follows_its_rules = False

    def __init__(self, whole: Hypergraph, unfolded: Unfolded) -> None:
        super().__init__(whole._batch, whole._make, whole._arguments, whole._reader)
        self._whole: Hypergraph = whole._whole if isinstance(whole, Restricted) else whole
        self._unfolded, self._edges = unfolded, unfolded.edges

    def _twin(self, **changes: Any) -> Hypergraph:
        return Restricted(self._whole._twin(**changes), self._unfolded)

    def reweighted(self, **inputs: ArrayLike) -> Hypergraph:
        return Restricted(self._whole.reweighted(**inputs), self._unfolded)

    def __getitem__(self, member: int) -> Hypergraph:
        return Restricted(self._whole[member], self._unfolded.of_member(self._member_number(member)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Restricted, (self._whole, self._unfolded)

    @functools.cached_property
    def _places(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each input, its leaves, and where their cells are in it."""
        places, leaves = {}, self._unfolded.leaves
        for name, (number, rank) in self._batch.layout.weights.items():
            own = np.flatnonzero(leaves[:, INPUT] == number)
            places[name] = own, self._batch.offsets(name, leaves[own, MEMBER], leaves[own, INDICES : INDICES + rank])
        return places

    def _gathered(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """A value for each leaf; 0 where its input has no array."""
        values = np.zeros(len(self._unfolded.leaves), np.result_type(float, *arrays.values()))
        for name, array in arrays.items():
            leaves, offsets = self._places[name]
            values[leaves] = array.take(offsets)
        return values

    def _scattered(self, name: str, values: np.ndarray, combine: np.ufunc, blank: float) -> np.ndarray:
        array, (leaves, offsets) = np.full(self._batch.arrays[name].shape, blank), self._places[name]
        combine.at(array.reshape(-1), offsets, values[leaves])
        return array

    @functools.cached_property
    def _planned(self) -> Hypergraph:
        return hypergraph_of(self._edges, self.is_batch, np.zeros(self._edges.weighted))

    def _flat(self) -> Hypergraph:
        return self._planned.reweighted(weight=self._gathered(self.inputs))

    def as_edges(self) -> Hypergraph:
        """With numbered items, and a weight for every edge."""
        weight = np.append(self._gathered(self.inputs), np.zeros(len(self._edges.heads) - self._edges.weighted))
        return hypergraph_of(self._edges._replace(weighted=len(weight)), self.is_batch, weight)

    def _sum(
        self, semiring: Semiring, values: Values = (), wanted: tuple[str, ...] = (), factors: Any = None
    ) -> Outcome:
        planes = [{"weight": self._gathered(plane)} for plane in values]
        goals, uses = self._flat()._sum(semiring, planes, ("weight",) * bool(wanted), factors)
        return Outcome(
            goals, {n: np.stack([self._scattered(n, own, np.add, 0.0) for own in uses["weight"]]) for n in wanted}
        )

    def entropy(self) -> Any:
        return self._flat().entropy()

    def count(self) -> Any:
        return self._flat().count()

    def best_score(self) -> Any:
        return self._flat().best_score()

    def _may_use(self, cells: Arrays) -> np.ndarray:
        return self._flat()._may_use({"weight": self._gathered(cells) > 0})

    def _max_marginals(self, names: tuple[str, ...], relative: bool) -> Arrays:
        scores = self._flat()._max_marginals((), relative)["weight"]
        return {name: self._scattered(name, scores, np.maximum, -np.inf) for name in self._wanted(names)}

    def _searched(self, find: Callable[..., Found], *options: int) -> Found:
        found = self._flat()._searched(find, *options)
        starts, numbers = found.uses("weight")
        leaves, used = self._unfolded.leaves[numbers[:, 0]], {}
        for name, (number, rank) in self._batch.layout.weights.items():
            own = np.flatnonzero(leaves[:, INPUT] == number)
            used[name] = Uses(own.searchsorted(starts), leaves[own, INDICES : INDICES + rank].astype(np.int32))
        found.used, found.reader = used, self._reader
        return found

    def _chart(self, semiring: Semiring, outside: bool, given: Mapping[str, ArrayLike]) -> Chart:
        planes = [self._gathered(plane) for plane in self._chart_values(semiring, given)]
        flat = self._flat()._twin(_item_numbers={})  # its items are not the builder's, so only the goal can be read
        return flat._chart(semiring, outside, {"weight": np.stack(planes, axis=-1)} if planes else {})
