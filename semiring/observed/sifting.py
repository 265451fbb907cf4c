"""One member's derivations with an output, where passes over the batch cannot set them apart."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from semiring.constraints import indicator, with_every_input
from semiring.derivations import Best, Cells, Derivation
from semiring.errors import CycleError
from semiring.hypergraph import Hypergraph
from semiring.observed.naming import Named, named_by_cells
from semiring.observed.narrowing import Narrowed
from semiring.observed.ordering import listed_ways
from semiring.observed.spelling import spelling
from semiring.outputs import Listing, Output
from semiring.requiring import Restricted, as_restricted
from semiring.unfolding import Unfolded


def with_output(narrowed: Narrowed, output: Any) -> Hypergraph | list[Cells]:
    """The derivations of one member that have it."""
    graph, few = narrowed.graph, few_of(narrowed.graph)
    listed = list(itertools.islice(candidates := _candidates(narrowed), few + 1))
    if len(listed) > few and has_way_back(graph):
        with contextlib.suppress(CycleError):
            kept, is_sure = spelt(narrowed, output)
            if is_sure:
                return kept
            listed, candidates = [], kept.derivations()
    return [found.cells for found in itertools.chain(listed, candidates) if is_same(graph, found.output, output)]


def has_way_back(graph: Hypergraph) -> bool:
    """From an output to cells."""
    return graph._reader is None or isinstance(graph._reader, Listing | Output)


def few_of(graph: Hypergraph) -> int:
    """How many derivations of one member are about as quick to list as its edges."""
    return 15 + graph._batch.layout.longest.edge_count // 1000


def _candidates(narrowed: Narrowed) -> Iterator[Derivation]:
    """In the order of their marks' totals, from the nearer end, until the output's is passed."""
    graph, wanted = narrowed.graph, narrowed.wanted[0]
    sign = 1.0 if narrowed.most[0] - wanted <= wanted - narrowed.least[0] else -1.0
    marked = indicator(graph, {name: sign * marks for name, marks in narrowed.marks.items()})
    return itertools.takewhile(lambda found: found.score >= sign * wanted, marked.derivations())


def spelt(narrowed: Narrowed, output: Any) -> tuple[Restricted, bool]:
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
    return kept if is_same(whole, best.output, output) else Restricted(whole, Unfolded.empty()), True


def _read_from(reader: Any, derivation: Best, named: Collection[str]) -> Collection[str]:
    with contextlib.suppress(LookupError):
        if _plain(reader({name: derivation.cells[name] for name in named})) == _plain(derivation.output):
            return named
    return derivation.cells.keys()


def _plain(value: Any) -> Any:
    """Lists for tuples and arrays, so that an output is equal however it is spelt."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {key: plain for key, part in value.items() if (plain := _plain(part)) != []}
    return [_plain(part) for part in value] if isinstance(value, list | tuple) else value


def is_same(graph: Hypergraph, derived: Any, wanted: Any) -> bool:
    reader = graph._reader
    if isinstance(reader, Listing) and reader.key is not None and not reader.hidden_axes:
        return sorted(_plain(derived)) == sorted(_plain(wanted))  # the entries fix their own order
    return bool(_plain(derived) == _plain(wanted))
