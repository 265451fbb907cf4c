"""The derivations that have a given output.

It is quickest if forbidding cells leaves just those (`narrowing`), or leaves them the fullest (`grading`). Otherwise a
few derivations are listed; or if there are many, the edges are, and `spelling` sifts them.
"""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from semiring.constraints import indicator, keeping, of_others, own_inputs, with_every_input
from semiring.derivations import Best, Cells, Derivation
from semiring.errors import CycleError, InexpressibleError, SemiringError
from semiring.grading import MODERATE, Fullest
from semiring.hypergraph import Arrays, Hypergraph, Posterior
from semiring.narrowing import Narrowed, narrow, without_short_ways
from semiring.ordering import in_order, listed_ways
from semiring.output_cells import Named, joined_keys, named_by_cells, outputs_of, part_of
from semiring.outputs import Listing, Output
from semiring.requiring import Restricted, as_restricted
from semiring.scaling import scaled_marginals
from semiring.spelling import spelling
from semiring.tallies import Tally
from semiring.unfolding import Unfolded
from semiring.unique import can_list, only_derivations


def given(graph: Hypergraph, output: Any) -> Hypergraph:
    outputs, reader = list(outputs_of(graph, output)), graph._reader
    if reader is not None and not isinstance(reader, Listing | Output):
        raise SemiringError("this hypergraph's output has no way back to cells; give it semiring.Output(read, cells)")
    if (kept := _by_forbidding(without_short_ways(narrow(graph, outputs)), outputs)) is not None:
        return kept
    parts = []
    for member, own in enumerate(outputs):
        spelt, is_sure = _spelt(without_short_ways(narrow(_member(graph, member), [own])), own)
        same = {True} if is_sure else {_same(graph, found.output, own) for found in spelt.derivations()}
        if len(same) > 1:
            raise InexpressibleError(
                "this output cannot be enforced, because other derivations can be made of the same cells; "
                "let the rules that differ each use a cell of an optional input"
            )
        parts.append(spelt._unfolded if True in same else Unfolded.empty())
    return Restricted(with_every_input(graph), Unfolded.joined(parts, graph._batch.layout.goal_count))


def _by_forbidding(narrowed: Narrowed, outputs: list[Any]) -> Hypergraph | None:
    kept, possible = narrowed.graph, narrowed.possible
    if (possible & ~narrowed.exact).any():
        return None
    for member in np.flatnonzero(possible & ~in_order(narrowed)).tolist():
        alone = _member(kept, member)
        few = list(itertools.islice(alone.derivations(), _few(alone) + 1))
        same = {_same(kept, found.output, outputs[member]) for found in few}
        if len(same) > 1 or len(few) > _few(alone):
            return None
        possible[member] = True in same
    if (~possible & (narrowed.most > -math.inf)).any():
        kept = own_inputs(kept, kept._batch.layout.weights)
        kept = keeping(kept, {name: of_others(kept, name, ~possible) for name in kept.inputs})
        if (np.atleast_1d(kept.best_score())[~possible] > -math.inf).any():
            return None
    return kept


def _few(graph: Hypergraph) -> int:
    """How many derivations of one member are about as quick to list as its edges."""
    return 15 + graph._batch.layout.longest.edge_count // 1000


def _spelt(narrowed: Narrowed, output: Any) -> tuple[Restricted, bool]:
    """Of one member: (what keeps all its derivations with the output, whether it is sure to keep no others)."""
    whole, reader, (named,) = with_every_input(narrowed.graph), narrowed.graph._reader, narrowed.named
    if named is None or not narrowed.possible[0]:
        return Restricted(whole, Unfolded.empty()), True
    whole._refuse_cycles("those with this output cannot be set apart")
    restricted = as_restricted(whole)
    unfolded, weights = restricted._unfolded, whole._batch.layout.weights

    def keep(graph: Unfolded, named: Mapping[str, Named], any_order: bool = False) -> Restricted:
        return Restricted(whole, spelling(graph, {weights[name][0]: own for name, own in named.items()}, any_order))

    if reader is None:
        return keep(unfolded, named_by_cells(whole, {name: [] for name in weights}) | named), True
    if isinstance(reader, Listing) and not narrowed.ordered[0] and (way := listed_ways(restricted, reader)[0]):
        return keep(unfolded, {name: Named(axes, indices[::way]) for name, (axes, indices) in named.items()}), True
    kept = keep(unfolded, named, any_order=True)
    if narrowed.ordered[0] or (best := kept.best()).cells is None:
        return kept, True
    # If all have the same cells of the inputs that the output is read from, one speaks for all.
    cells = {name: best.cells[name] for name in _read_from(reader, best, named)}
    if keep(kept._unfolded, named_by_cells(whole, cells)).count() < kept.count():
        return kept, False
    return kept if _same(whole, best.output, output) else Restricted(whole, Unfolded.empty()), True


def _read_from(reader: Any, derivation: Best, named: Collection[str]) -> Collection[str]:
    with contextlib.suppress(LookupError):
        if _plain(reader({name: derivation.cells[name] for name in named})) == _plain(derivation.output):
            return named
    return derivation.cells.keys()


def scored(graph: Hypergraph, output: Any, names: Sequence[str] = ()) -> "Scored | _OneEach":
    """`names` are the inputs whose gradient will be wanted."""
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
            elif isinstance(found := _with_output(without_short_ways(narrowed), outputs[0]), Hypergraph):
                self._settle(found, np.ones(1, bool))
            else:
                self._note_listed(found)

    def _settle(self, kept: Hypergraph, members: np.ndarray) -> None:
        self._kept, self._settled, self._marginals = kept, members, {}
        if members.any():
            posterior = kept.inside_outside(*self._names) if self._names else Posterior(kept.log_partition(), {})
            if isinstance(kept, Fullest):
                self._settled = members & (np.abs(posterior.log_partition) < MODERATE)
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
    if (ordered & ~narrowed.exact & (narrowed.most == narrowed.wanted)).any() and graph._follows_its_rules:
        fullest = Fullest(narrowed)
        return fullest, fullest.has_output & ordered
    return graph, narrowed.exact & ordered


def _with_output(narrowed: Narrowed, output: Any) -> Hypergraph | list[Cells]:
    """The derivations of one member that have it."""
    graph, few = narrowed.graph, _few(narrowed.graph)
    listed = list(itertools.islice(candidates := _candidates(narrowed), few + 1))
    if len(listed) > few and narrowed.named[0]:
        with contextlib.suppress(CycleError):
            kept, is_sure = _spelt(narrowed, output)
            if is_sure:
                return kept
            listed, candidates = [], kept.derivations()
    return [found.cells for found in itertools.chain(listed, candidates) if _same(graph, found.output, output)]


def _candidates(narrowed: Narrowed) -> Iterator[Derivation]:
    """In the order of their marks' totals, from the nearer end, until the output's is passed."""
    graph, wanted = narrowed.graph, narrowed.wanted[0]
    sign = 1.0 if narrowed.most[0] - wanted <= wanted - narrowed.least[0] else -1.0
    marked = indicator(graph, {name: sign * marks for name, marks in narrowed.marks.items()})
    return itertools.takewhile(lambda found: found.score >= sign * wanted, marked.derivations())


def _member(graph: Hypergraph, member: int) -> Hypergraph:
    return graph[member] if graph.is_batch else graph


def _plain(value: Any) -> Any:
    """Lists for tuples and arrays, so that an output is equal however it is spelt."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {key: plain for key, part in value.items() if (plain := _plain(part)) != []}
    return [_plain(part) for part in value] if isinstance(value, list | tuple) else value


def _same(graph: Hypergraph, derived: Any, wanted: Any) -> bool:
    reader = graph._reader
    if isinstance(reader, Listing) and reader.key is not None and not reader.hidden_axes:
        return sorted(_plain(derived)) == sorted(_plain(wanted))  # the entries fix their own order
    return bool(_plain(derived) == _plain(wanted))
