"""Whether all of a hypergraph's derivations write a listing's cells in one order."""

import math
from typing import Any

import numpy as np

from semiring.engine.formulas import maximum, minimum, where
from semiring.hypergraph import Arrays, Hypergraph
from semiring.observed.naming import part_of
from semiring.observed.narrowing import Narrowed, marked
from semiring.outputs import Listing
from semiring.semirings import Semiring

_FAR = 2.0**60


class _Order(Semiring):
    """Of the numbers above 0 that cells have: (1 if there is a derivation; the least; the greatest; the least rise from
    one to another that is written later; the least fall)."""

    zero, one = (0.0, math.inf, -math.inf, math.inf, math.inf), (1.0, _FAR, -_FAR, _FAR, _FAR)
    commutative, extra_values = False, 1

    def plus(self, a: Any, b: Any) -> Any:
        return maximum(a[0], b[0]), minimum(a[1], b[1]), maximum(a[2], b[2]), minimum(a[3], b[3]), minimum(a[4], b[4])

    def times(self, a: Any, b: Any) -> Any:
        _, least, most, rise, fall = self.plus(a, b)
        return self._if(a[0] * b[0] > 0, (1.0, least, most, minimum(rise, b[1] - a[2]), minimum(fall, a[1] - b[2])))

    def lift(self, log_weight: Any, *values: Any) -> Any:
        least, most = (where(values[0] > 0, values[0], none) for none in (_FAR, -_FAR))
        return self._if(log_weight > -math.inf, (1.0, least, most, _FAR, _FAR))

    def _if(self, exists: Any, value: Any) -> Any:
        return tuple(where(exists, *pair) for pair in zip(value, self.zero, strict=True))


def _rises_and_falls(graph: Hypergraph, numbers: Arrays) -> np.ndarray:
    return graph._sum(_Order(), [numbers]).goals.T[3:]


def listed_ways(graph: Hypergraph, listing: Listing) -> np.ndarray:
    """For each member: 1 if its lists are always in written order, -1 if always against it, or else 0."""
    if listing.key is None:
        return np.ones(graph.size, int)
    keys, axes = np.zeros(graph._batch.arrays[listing.input].shape), listing.columns[0].tolist()
    for member in range(graph.size):
        view = part_of(graph, listing.input, keys, member, axes)
        view.T[...] = 1 + np.arange(math.prod(sizes := view.shape[: len(axes)])).reshape(sizes).T
    rises, falls = _rises_and_falls(graph, {listing.input: keys})
    return np.where(rises >= 0, 1, np.where(falls > 0, -1, 0))


def in_order(narrowed: Narrowed) -> np.ndarray:
    """For which members a derivation with the output's cells is sure to list them as the output does."""
    graph, listing = narrowed.graph, narrowed.graph._reader
    if not isinstance(listing, Listing) or not (narrowed.possible & ~narrowed.ordered).any():
        return narrowed.ordered
    if not graph._follows_its_rules or (graph.size > 1 and graph._batch.is_shared(listing.input)):
        return narrowed.ordered
    places, _ = marked(graph, narrowed.named, lambda count: 1 + np.arange(count))
    (rises, falls), ways = _rises_and_falls(graph, places), listed_ways(graph, listing)
    return narrowed.ordered | np.where(ways > 0, rises > 0, (ways < 0) & (falls > 0))
