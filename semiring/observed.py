"""The derivations that have a given output.

Cells that the output does not use are forbidden. That is not always enough, since a fold with no pairs is made of no
forbidden cell. So the output's cells get random whole marks: a derivation uses those very cells, each as often as the
output does, when its marks have the same total. Two Viterbi passes give the least total and the greatest.
Where those leave it open, a few derivations are listed; or if there are many, edges are, and `spelling` sifts them.
"""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from semiring.constraints import indicator, keeping, of_others, own_inputs, with_every_input
from semiring.derivations import Best, Cells, Derivation
from semiring.errors import CycleError, InexpressibleError, SemiringError
from semiring.hypergraph import Arrays, Hypergraph, Posterior
from semiring.output_cells import Named, joined_keys, named_by_cells, named_by_lists, new_marks, outputs_of, part_of
from semiring.outputs import Listing, Output
from semiring.requiring import Restricted, as_restricted
from semiring.scaling import scaled_marginals
from semiring.spelling import spelling, written_way
from semiring.tallies import Tally
from semiring.unfolding import Unfolded
from semiring.unique import can_list, only_derivations


class _Narrowed(NamedTuple):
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


def given(graph: Hypergraph, output: Any) -> Hypergraph:
    outputs, reader = list(outputs_of(graph, output)), graph._reader
    if reader is not None and not isinstance(reader, Listing | Output):
        raise SemiringError("this hypergraph's output has no way back to cells; give it semiring.Output(read, cells)")
    if (kept := _by_forbidding(_narrow(graph, outputs), outputs)) is not None:
        return kept
    parts = []
    for member, own in enumerate(outputs):
        narrowed = _narrow(_member(graph, member), [own])
        spelt, is_sure = _spelt(narrowed, own)
        same = {True} if is_sure else {_same(graph, found.output, own) for found in spelt.derivations()}
        if len(same) > 1:
            raise InexpressibleError(
                "this output cannot be enforced, because other derivations can be made of the same cells; "
                "let the rules that differ each use a cell of an optional input"
            )
        parts.append(spelt._unfolded if True in same else Unfolded.empty())
    return Restricted(with_every_input(graph), Unfolded.joined(parts, graph._batch.layout.goal_count))


def _by_forbidding(narrowed: _Narrowed, outputs: list[Any]) -> Hypergraph | None:
    kept, possible = narrowed.graph, narrowed.possible
    if (possible & ~narrowed.exact).any():
        return None
    for member in np.flatnonzero(possible & ~narrowed.ordered).tolist():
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


def _spelt(narrowed: _Narrowed, output: Any) -> tuple[Restricted, bool]:
    """Of one member: (what keeps all its derivations with the output, whether it is sure to keep no others)."""
    whole, reader, (named,) = with_every_input(narrowed.graph), narrowed.graph._reader, narrowed.named
    if named is None or not narrowed.possible[0]:
        return Restricted(whole, Unfolded.empty()), True
    whole._refuse_cycles("those with this output cannot be set apart")
    unfolded, weights = as_restricted(whole)._unfolded, whole._batch.layout.weights

    def keep(graph: Unfolded, named: Mapping[str, Named], any_order: bool = False) -> Restricted:
        return Restricted(whole, spelling(graph, {weights[name][0]: own for name, own in named.items()}, any_order))

    if reader is None:
        return keep(unfolded, named_by_cells(whole, {name: [] for name in weights}) | named), True
    if isinstance(reader, Listing) and not narrowed.ordered[0]:
        (axes, indices), keys = named[reader.input], reader.columns[0]
        if way := written_way(unfolded, weights[reader.input][0], keys):
            return keep(unfolded, {reader.input: Named(axes, indices[::way])}), True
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
        narrowed = _narrow(graph, outputs)
        kept, settled = narrowed.graph, narrowed.exact & narrowed.ordered
        settled &= all(kept._batch.arrays[name].shape == graph._batch.arrays[name].shape for name in names)
        self._graph, self._names, self.scores = graph, names, np.full(graph.size, -math.inf)
        self._apart: list[tuple[int, str, Any, Any]] = []
        """Of members that are not settled together: (one, an input, some of its cells, their expected uses)."""
        for member in np.flatnonzero(narrowed.possible & ~settled).tolist():
            if graph.is_batch:
                self._note(member, Scored(graph[member], [outputs[member]], names))
            elif isinstance(found := _with_output(narrowed, outputs[0]), Hypergraph):
                kept, settled = found, ~settled
            else:
                self._note_listed(found)
        self._kept, self._settled, self._marginals = kept, settled, {}
        if settled.any():
            posterior = kept.inside_outside(*names) if names else Posterior(kept.log_partition(), {})
            self.scores, self._marginals = np.where(settled, posterior.log_partition, self.scores), posterior.marginals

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


def _with_output(narrowed: _Narrowed, output: Any) -> Hypergraph | list[Cells]:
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


def _candidates(narrowed: _Narrowed) -> Iterator[Derivation]:
    """In the order of their marks' totals, from the nearer end, until the output's is passed."""
    graph, wanted = narrowed.graph, narrowed.wanted[0]
    sign = 1.0 if narrowed.most[0] - wanted <= wanted - narrowed.least[0] else -1.0
    marked = indicator(graph, {name: sign * marks for name, marks in narrowed.marks.items()})
    return itertools.takewhile(lambda found: found.score >= sign * wanted, marked.derivations())


def _member(graph: Hypergraph, member: int) -> Hypergraph:
    return graph[member] if graph.is_batch else graph


def _narrow(graph: Hypergraph, outputs: list[Any]) -> _Narrowed:
    reader = graph._reader
    if isinstance(reader, Listing):
        graph = own_inputs(graph, [reader.input])
        named, ordered = named_by_lists(graph, reader, outputs)
    else:
        back = (lambda cells: cells) if reader is None else reader.cells if isinstance(reader, Output) else lambda _: {}
        named = [None if output is None else named_by_cells(graph, back(output)) for output in outputs]
        graph, ordered = own_inputs(graph, {name for own in named for name in own or ()}), np.zeros(graph.size, bool)
    marks, wanted = _marked(graph, named)
    kept = keeping(graph, {name: own > 0 for name, own in marks.items()})
    narrowed = _Narrowed(kept, named, ordered, marks, wanted, *_extremes(kept, marks))
    if (narrowed.possible & ~narrowed.exact).any() and (narrowed.most < math.inf).all():
        kept = _without_short_ways(narrowed)
        narrowed = _Narrowed(kept, named, ordered, marks, wanted, *_extremes(kept, marks))
    return narrowed


def _marked(graph: Hypergraph, named: list[dict[str, Named] | None]) -> tuple[Arrays, np.ndarray]:
    """(marks on the named cells, each member's total of them). The members of a padded input are marked at once."""
    padded, random = graph._batch.batched, np.random.default_rng(0)
    groups: dict[tuple[str, tuple[int, ...], int | None], dict[int, np.ndarray]] = {}
    for member, own in enumerate(named):
        for name, (axes, indices) in (own or {}).items():
            groups.setdefault((name, tuple(axes), None if name in padded else member), {})[member] = indices
    marks = {name: np.zeros(graph.inputs[name].shape) for name in {name for name, _, _ in groups}}
    placed, wanted = [], np.where([own is None for own in named], math.nan, 0.0)
    for (name, axes, alone), uses in groups.items():
        members, indices = np.repeat(list(uses), list(map(len, uses.values()))), np.concatenate(list(uses.values()))
        if alone is None:
            view = np.moveaxis(marks[name], [axis + 1 for axis in axes], range(1, len(axes) + 1))
        else:
            view = part_of(graph, name, marks[name], alone, axes)[np.newaxis]
        within = ((indices >= 0) & (indices < view.shape[1 : 1 + len(axes)])).all(axis=1) & (view.size > 0)
        wanted[members[~within]] = math.nan
        if len(members := members[within]):
            at = (members * (alone is None), *indices[within].T)
            view[at] = new_marks(random, (len(members),), view.ndim - len(axes))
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


def _without_short_ways(narrowed: _Narrowed) -> Hypergraph:
    """Forbid the cells of any input whose derivations all fall short of the output's total."""
    graph = with_every_input(narrowed.graph)
    kept, wanted = {}, np.where(narrowed.possible, narrowed.wanted, math.inf)
    for name, most in indicator(graph, narrowed.marks).max_marginals().items():
        floor = np.full(most.shape, wanted.min())
        for member in () if graph._batch.is_shared(name) else range(graph.size):
            part_of(graph, name, floor, member, ())[...] = wanted[member]
        kept[name] = most >= floor
    return keeping(graph, kept)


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
