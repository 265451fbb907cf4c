"""`score`: the total weight of the derivations with an output, and its gradient."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from semiring.derivations import Cells
from semiring.hypergraph import Arrays, Hypergraph, Posterior
from semiring.observed.grading import Fullest
from semiring.observed.naming import joined_keys, outputs_of, part_of, with_listed_input
from semiring.observed.narrowing import Narrowed, narrow, without_short_ways
from semiring.observed.ordering import in_order
from semiring.observed.sifting import with_output
from semiring.observed.unique import can_list, only_derivations
from semiring.outputs import Listing
from semiring.scaling import scaled_marginals
from semiring.tallies import Tally


def scored(graph: Hypergraph, output: Any, names: Sequence[str] = ()) -> "Scored | _OneEach":
    """`names` are the inputs whose gradient will be wanted."""
    graph = with_listed_input(graph)
    batch, listing, outputs = graph._batch, graph._reader, outputs_of(graph, output)
    if isinstance(listing, Listing) and graph.size and graph._follows_its_rules and can_list(batch, listing):
        keys = joined_keys(graph, listing) if listing.hidden_axes else None
        tally = only_derivations(batch, listing, outputs, keys) if keys or not listing.hidden_axes else None
        if tally and ((quick := _OneEach(tally)).scores < math.inf).all():  # the general way names a bad cell
            return quick
    return Scored(graph, list(outputs), names)


class _OneEach:
    """As `Scored`, where each output has one derivation."""

    def __init__(self, tally: Tally) -> None:
        self._tally, self.scores = tally, tally.scores()

    def add_gradient(self, arrays: Arrays, factors: np.ndarray) -> Arrays:
        factors = np.where(self.scores > -math.inf, factors, 0.0)
        return {name: self._tally.add_to(name, array, factors) for name, array in arrays.items()}


class Scored:
    """The log of the total weight of each member's derivations with its output, and the gradient of that."""

    def __init__(self, graph: Hypergraph, outputs: list[Any], names: Sequence[str] = ()) -> None:
        """`names` are the inputs whose gradient will be wanted."""
        self._graph, self._names, self.scores = graph, names, np.full(graph.size, -math.inf)
        self._apart: list[tuple[int, str, Any, Any]] = []
        """Of members that are not settled together: (one, an input, some of its cells, their expected uses)."""
        narrowed = narrow(graph, outputs)
        kept, settled = _at_once(narrowed)
        own, arrays = kept._batch.arrays, graph._batch.arrays
        self._settle(kept, settled & all(own[name].shape == arrays[name].shape for name in names))
        for member in np.flatnonzero(narrowed.possible & ~self._settled).tolist():
            if graph.is_batch:
                self._note(member, Scored(graph[member], [outputs[member]], names))
            elif isinstance(found := with_output(without_short_ways(narrowed), outputs[0]), Hypergraph):
                self._settle(found, np.ones(1, bool))
            else:
                self._note_listed(found)

    def _settle(self, kept: Hypergraph, members: np.ndarray) -> None:
        self._kept, self._settled, self._marginals = kept, members, {}
        if members.any():
            posterior = kept.inside_outside(*self._names) if self._names else Posterior(kept.log_partition(), {})
            self.scores = np.where(self._settled, posterior.log_partition, -math.inf)
            self._marginals = posterior.marginals

    def _note(self, member: int, alone: "Scored") -> None:
        self.scores[member] = alone.scores[0]
        for name, uses in alone.gradient(np.ones(1)).items():
            self._apart.append((member, name, np.flatnonzero(uses), uses[uses != 0]))

    def _note_listed(self, derivations: list[Cells]) -> None:
        inputs = self._graph.inputs
        scores = [math.fsum(inputs[name][cell] for name in inputs for cell in own[name]) for own in derivations]
        self.scores[0] = np.logaddexp.reduce(scores)
        for name in self._names:
            uses = np.zeros(inputs[name].shape)
            for score, cells in zip(scores, derivations, strict=True):
                for cell in cells[name]:
                    uses[cell] += math.exp(score - self.scores[0])
            self._apart.append((0, name, np.flatnonzero(uses), uses[uses != 0]))

    def add_gradient(self, arrays: Arrays, factors: np.ndarray) -> Arrays:
        for name, uses in self.gradient(factors).items():
            arrays[name] += uses
        return arrays

    def gradient(self, factors: np.ndarray) -> Arrays:
        """The expected uses of the named inputs' cells among those derivations, each member's times its factor."""
        if self._marginals:
            copies = {name: np.array(self._marginals[name]) for name in self._names}
            uses = scaled_marginals(self._kept, copies, factors * self._settled)
        else:
            uses = {name: np.zeros(self._graph._batch.arrays[name].shape) for name in self._names}
        for member, name, cells, amounts in self._apart:
            part_of(self._graph, name, uses[name], member, ()).flat[cells] += factors[member] * amounts
        return uses


def _at_once(narrowed: Narrowed) -> tuple[Hypergraph, np.ndarray]:
    """(a graph, the members whose derivations in that are just those with their outputs)."""
    graph, ordered = narrowed.graph, in_order(narrowed)
    are_fullest = ordered & (narrowed.most == narrowed.wanted)
    if (are_fullest & ~narrowed.exact).any() and graph._follows_its_rules:
        return Fullest(narrowed), are_fullest
    return graph, narrowed.exact & ordered
