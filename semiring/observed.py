"""The derivations that have a given output.

Cells that the output does not use are forbidden. That is not always enough, since a fold with no pairs is made of no
forbidden cell. So the output's cells get random whole marks: a derivation uses those very cells, each as often as the
output does, when its marks have the same total. Two Viterbi passes give the least total and the greatest.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from semiring.constraints import indicator, keeping, of_others, own_inputs, with_each_of, with_every_input
from semiring.derivations import Cells
from semiring.engine.marking import LEAST_MARK
from semiring.errors import CycleError, InexpressibleError, SemiringError
from semiring.hypergraph import Arrays, Hypergraph, Posterior
from semiring.outputs import Listing, Output
from semiring.runs import starts_of
from semiring.scaling import scaled_marginals
from semiring.tallies import Tally
from semiring.unique import Rows, can_list, only_derivations


class _Uses(NamedTuple):
    """An output's cells of one input: their indices[use, k] on `axes[k]`, and any index on the other axes."""

    axes: Sequence[int]
    indices: np.ndarray


class _Narrowed(NamedTuple):
    graph: Hypergraph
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
    outputs, reader = list(_outputs(graph, output)), graph._reader
    if reader is not None and not isinstance(reader, Listing | Output):
        raise SemiringError("this hypergraph's output has no way back to cells; give it semiring.Output(read, cells)")
    narrowed, ordered = _narrow(graph, outputs, requires=True)
    kept, possible = narrowed.graph, narrowed.possible
    if (possible & ~narrowed.exact).any():
        kept.count()  # names the cycle, if that is the cause
        raise InexpressibleError("this output")
    for member in np.flatnonzero(possible & ~ordered).tolist():
        same = {_same(graph, found.output, outputs[member]) for found in _member(kept, member).derivations()}
        if len(same) > 1:
            raise InexpressibleError("this output")
        possible[member] = True in same
    if (~possible & (narrowed.most > -math.inf)).any():
        kept = own_inputs(kept, kept._batch.layout.template.input_numbers.keys() - kept._batch.layout.keys)
        kept = keeping(kept, {name: of_others(kept, name, ~possible) for name in kept.inputs})
        if (np.atleast_1d(kept.best_score())[~possible] > -math.inf).any():
            raise InexpressibleError("this output, which has no derivation,")
    return kept


def scored(graph: Hypergraph, output: Any, names: Sequence[str] = ()) -> "Scored | _OneEach":
    """`names` are the inputs whose gradient will be wanted."""
    batch, listing, outputs = graph._batch, graph._reader, _outputs(graph, output)
    if isinstance(listing, Listing) and graph.size and graph._follows_its_rules and can_list(batch, listing):
        keys = _joined_keys(graph, listing) if listing.hidden_axes else None
        tally = only_derivations(batch, listing, outputs, keys) if keys or not listing.hidden_axes else None
        if tally and ((quick := _OneEach(tally)).scores < math.inf).all():  # the general way names a bad cell
            return quick
    return Scored(graph, list(outputs) if graph.is_batch else outputs[0], names)


def _joined_keys(graph: Hypergraph, listing: Listing) -> Rows | None:
    if known := graph._batch.derived.get(_joined_keys):
        return known
    by_rules = _keys_by_rules(graph, listing)
    keys = by_rules or [own for own in _keys_in_use(graph, listing) if own is not None]
    if len(keys) < graph.size:
        return None
    joined = starts_of(list(map(len, keys))), np.concatenate(keys)
    if by_rules:  # so they hold whatever the weights are
        graph._batch.derived[_joined_keys] = joined
    return joined


class _OneEach:
    """As `Scored`, where each output has one derivation."""

    def __init__(self, tally: Tally) -> None:
        self._tally, self.scores = tally, tally.scores()

    def add_gradient(self, arrays: Arrays, factors: np.ndarray) -> Arrays:
        factors = np.where(self.scores > -math.inf, factors, 0.0)
        return {name: self._tally.add_to(name, array, factors) for name, array in arrays.items()}


class Scored:
    """The log of the total weight of each member's derivations with its output, and the gradient of that."""

    def __init__(self, graph: Hypergraph, output: Any, names: Sequence[str] = ()) -> None:
        """`names` are the inputs whose gradient will be wanted."""
        self._graph, outputs = graph, list(_outputs(graph, output))
        narrowed, ordered = _narrow(graph, outputs)
        self._narrowed, self._settled, self._outputs = narrowed.graph, narrowed.exact & ordered, outputs
        self._names, self._posterior = names, Posterior(0.0, {})
        if self._settled.any() and names:
            self._posterior = narrowed.graph.inside_outside(*names)
        elif self._settled.any():
            self._posterior = Posterior(narrowed.graph.log_partition(), {})
        self.scores = np.where(self._settled, self._posterior.log_partition, -math.inf)
        self._listed: list[tuple[float, Cells]] = []
        for member in np.flatnonzero(narrowed.possible & ~self._settled).tolist():
            if graph.is_batch:
                self.scores[member] = Scored(graph[member], outputs[member]).scores[0]
            else:
                self._listed = list(_enumerated(narrowed, output))
                self.scores[member] = np.logaddexp.reduce([score for score, _ in self._listed])

    def add_gradient(self, arrays: Arrays, factors: np.ndarray) -> Arrays:
        for name, uses in self.gradient(factors).items():
            arrays[name] += uses
        return arrays

    def gradient(self, factors: np.ndarray) -> Arrays:
        """The expected uses of the named inputs' cells among those derivations, each member's times its factor."""
        graph, narrowed, names = self._graph, self._narrowed, self._names
        at_once = self._settled & all(narrowed.inputs[name].shape == graph.inputs[name].shape for name in names)
        if at_once.any():
            uses = scaled_marginals(
                narrowed, {name: self._posterior.marginals[name].copy() for name in names}, factors * at_once
            )
        else:
            uses = {name: np.zeros(graph.inputs[name].shape) for name in names}
        for member in np.flatnonzero(~at_once & (self.scores > -math.inf)).tolist() if graph.is_batch else ():
            for name, own in Scored(graph[member], self._outputs[member], names).gradient(factors[[member]]).items():
                _part(graph, name, uses[name], member, ())[...] += own
        for (score, cells), name in itertools.product(self._listed, names):
            for cell in cells[name]:
                uses[name][cell] += factors[0] * math.exp(score - self.scores[0])
        return uses


def _enumerated(narrowed: _Narrowed, output: Any) -> Iterator[tuple[float, Cells]]:
    """List derivations in the order of their marks' totals, from the nearer end, until the output's is passed."""
    graph, wanted = narrowed.graph, narrowed.wanted[0]
    sign = 1.0 if narrowed.most[0] - wanted <= wanted - narrowed.least[0] else -1.0
    inputs = graph.inputs
    for found in indicator(graph, {name: sign * marks for name, marks in narrowed.marks.items()}).derivations():
        if found.score < sign * wanted:
            break
        if found.score == sign * wanted and _same(graph, found.output, output):
            yield math.fsum(inputs[name][cell] for name in inputs for cell in found.cells[name]), found.cells


def _outputs(graph: Hypergraph, output: Any) -> Any:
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


def _member(graph: Hypergraph, member: int) -> Hypergraph:
    return graph[member] if graph.is_batch else graph


def _part(graph: Hypergraph, name: str, array: np.ndarray, member: int, first_axes: Sequence[int]) -> np.ndarray:
    """A view of one member's part of an array that is shaped like an input, with these axes first."""
    view = graph._batch.of_member(name, array, member // graph._batch.layout.goal_count)
    return view.transpose(*first_axes, *(axis for axis in range(view.ndim) if axis not in first_axes))


def _new_marks(random: np.random.Generator, shape: tuple[int, ...], rank: int) -> np.ndarray:
    return random.integers(LEAST_MARK, 2 * LEAST_MARK, shape).reshape(shape + (1,) * (rank - len(shape)))


def _narrow(graph: Hypergraph, outputs: list[Any], requires: bool = False) -> tuple[_Narrowed, np.ndarray]:
    """Also tells for which members the cells that a derivation uses settle its output, whatever their order.

    If forbidding cells is not enough, it `requires` the output's cells too, where it knows which they are.
    """
    reader = graph._reader
    if isinstance(reader, Listing):
        graph = own_inputs(graph, [reader.input])
        told, ordered = _listed_uses(graph, reader, outputs)
    else:
        back = (lambda cells: cells) if reader is None else reader.cells if isinstance(reader, Output) else lambda _: {}
        told = [None if output is None else _cell_uses(graph, back(output)) for output in outputs]
        graph, ordered = own_inputs(graph, {name for own in told for name in own or ()}), np.zeros(graph.size, bool)
    marks, wanted = _marked(graph, told)
    narrowed = _measured(keeping(graph, {name: own > 0 for name, own in marks.items()}), marks, wanted)
    if (narrowed.possible & ~narrowed.exact).any() and (narrowed.most < math.inf).all():
        narrowed = _measured(_without_short_ways(narrowed), marks, wanted)
    if requires and (narrowed.possible & ~narrowed.exact).any() and _names_own_cells(graph, told):
        masks = {name: own > 0 for name, own in marks.items()}
        narrowed = _measured(with_each_of(with_every_input(narrowed.graph), masks), marks, wanted)
    return narrowed, ordered


def _names_own_cells(graph: Hypergraph, told: list[dict[str, _Uses] | None]) -> bool:
    ranks, pairs = graph._batch.layout.template.input_ranks, [pair for own in told for pair in (own or {}).items()]
    return all(
        len(uses.axes) == ranks[name] and (graph.size == 1 or not graph._batch.is_shared(name)) for name, uses in pairs
    )


def _marked(graph: Hypergraph, told: list[dict[str, _Uses] | None]) -> tuple[Arrays, np.ndarray]:
    """(marks on the told cells, each member's total of them). The members of a padded input are marked at once."""
    padded, random = graph._batch.batched, np.random.default_rng(0)
    groups: dict[tuple[str, tuple[int, ...], int | None], dict[int, np.ndarray]] = {}
    for member, own in enumerate(told):
        for name, (axes, indices) in (own or {}).items():
            groups.setdefault((name, tuple(axes), None if name in padded else member), {})[member] = indices
    marks = {name: np.zeros(graph.inputs[name].shape) for name in {name for name, _, _ in groups}}
    placed, wanted = [], np.where([own is None for own in told], math.nan, 0.0)
    for (name, axes, alone), uses in groups.items():
        members, indices = np.repeat(list(uses), list(map(len, uses.values()))), np.concatenate(list(uses.values()))
        if alone is None:
            view = np.moveaxis(marks[name], [axis + 1 for axis in axes], range(1, len(axes) + 1))
        else:
            view = _part(graph, name, marks[name], alone, axes)[np.newaxis]
        within = ((indices >= 0) & (indices < view.shape[1 : 1 + len(axes)])).all(axis=1) & (view.size > 0)
        wanted[members[~within]] = math.nan
        if len(members := members[within]):
            at = (members * (alone is None), *indices[within].T)
            view[at] = _new_marks(random, (len(members),), view.ndim - len(axes))
            placed.append((members, view, at + (0,) * (view.ndim - len(at))))
    for members, view, at in placed:  # only now, since members may share a cell
        np.add.at(wanted, members, view[at])
    return marks, wanted


def _measured(graph: Hypergraph, marks: Arrays, wanted: np.ndarray) -> _Narrowed:
    least = -np.atleast_1d(indicator(graph, {name: -own for name, own in marks.items()}).best_score())
    most = np.full(graph.size, math.inf)
    with contextlib.suppress(CycleError):
        most = np.atleast_1d(indicator(graph, marks).best_score())
    return _Narrowed(graph, marks, wanted, least, most)


def _without_short_ways(narrowed: _Narrowed) -> Hypergraph:
    """Forbid the cells of any input whose derivations all fall short of the output's total."""
    graph = with_every_input(narrowed.graph)
    kept, wanted = {}, np.where(narrowed.possible, narrowed.wanted, math.inf)
    for name, most in indicator(graph, narrowed.marks).max_marginals().items():
        floor = np.full(most.shape, wanted.min())
        for member in () if graph._batch.is_shared(name) else range(graph.size):
            _part(graph, name, floor, member, ())[...] = wanted[member]
        kept[name] = most >= floor
    return keeping(graph, kept)


def _indices(entries: Any, width: int, name: str) -> np.ndarray:
    with contextlib.suppress(ValueError):
        indices = np.asarray(entries)
        if indices.ndim and (indices.dtype.kind in "iu" or not indices.size):
            return indices.astype(np.int64).reshape(len(indices), width)
    wanted = "whole numbers" if width == 1 else f"tuples of {width} whole numbers"
    raise SemiringError(f"an output here is a list of {wanted} that index {name}, not {entries!r}")


def _cell_uses(graph: Hypergraph, cells: Cells) -> dict[str, _Uses]:
    ranks = graph._batch.layout.template.input_ranks
    if not isinstance(cells, dict) or not cells.keys() <= ranks.keys():
        raise SemiringError(f"an output here is a dictionary from inputs ({', '.join(ranks)}) to cells, not {cells!r}")
    return {name: _Uses(range(ranks[name]), _indices(own, ranks[name], name)) for name, own in cells.items()}


def _listed_uses(graph: Hypergraph, listing: Listing, outputs: list[Any]) -> tuple[list[Any], np.ndarray]:
    name, axes, hidden = listing.input, listing.value_axes, listing.hidden_axes
    keys = _keys_by_rules(graph, listing) or _keys_in_use(graph, listing) if hidden else [None] * graph.size
    told: list[dict[str, _Uses] | None] = []
    for output, own_keys in zip(outputs, keys, strict=True):
        indices = None if output is None else _indices(output, len(axes), name)
        if indices is None or (own_keys is not None and len(own_keys) != len(indices)):
            told.append(None)
        else:
            uses = _Uses(axes, indices) if own_keys is None else _Uses(axes + hidden, np.hstack([indices, own_keys]))
            told.append({name: uses})
    return told, np.array([own is not None or (listing.key is not None and not hidden) for own in keys], bool)


def _keys_by_rules(graph: Hypergraph, listing: Listing) -> list[np.ndarray]:
    """As `_keys_in_use`, if the rules alone fix them, as is usual; they are then found once for each length."""
    layout = graph._batch.layout
    if not graph._follows_its_rules or layout.keys or layout.template.edge_width:
        return []
    if any(plan.listed_keys is ... for plan in layout.member_plans):
        free = graph.reweighted(**{name: np.zeros(scores.shape) for name, scores in graph.inputs.items()})
        for plan, keys in zip(layout.member_plans, _keys_in_use(free, listing), strict=True):
            plan.listed_keys = keys
    known = [plan.listed_keys for plan in layout.member_plans if plan.listed_keys is not None]
    return known if len(known) == layout.size else []


def _keys_in_use(graph: Hypergraph, listing: Listing) -> list[np.ndarray | None]:
    """For each member, the hidden indices of its list in order, if they are the same in every derivation."""
    name, hidden = listing.input, listing.hidden_axes
    if listing.key not in (*hidden, tuple(hidden)):
        return [None] * graph.size
    marks, random = np.zeros(graph.inputs[name].shape), np.random.default_rng(1)
    for member in range(graph.size):
        view = _part(graph, name, marks, member, hidden)
        view[...] = _new_marks(random, view.shape[: len(hidden)], view.ndim)
    best = indicator(graph, {name: marks}).best()
    fixed = np.atleast_1d(best.score == -indicator(graph, {name: -marks}).best_score())
    starts, indices = best.uses(name)
    keys = [own[np.lexsort(own.T[::-1])] for own in np.split(indices[:, hidden], starts[1:-1])]
    return [
        own if (own[1:] != own[:-1]).any(axis=1).all() and sure else None
        for own, sure in zip(keys, fixed, strict=False)
    ]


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
