"""`given`: a hypergraph of just the derivations with an output."""

import itertools
import math
from typing import Any

import numpy as np

from semiring.constraints import keeping, of_others, own_inputs, with_every_input
from semiring.errors import InexpressibleError, SemiringError
from semiring.hypergraph import Hypergraph
from semiring.observed import sifting
from semiring.observed.naming import outputs_of, with_listed_input
from semiring.observed.narrowing import Narrowed, narrow, without_short_ways
from semiring.observed.ordering import in_order
from semiring.observed.sifting import has_way_back, is_same, spelt
from semiring.requiring import Restricted
from semiring.unfolding import Unfolded


def given(graph: Hypergraph, output: Any) -> Hypergraph:
    graph = with_listed_input(graph)
    outputs = list(outputs_of(graph, output))
    if not has_way_back(graph):
        raise SemiringError("this hypergraph's output has no way back to cells; give it semiring.Output(read, cells)")
    if (kept := _by_forbidding(without_short_ways(narrow(graph, outputs)), outputs)) is not None:
        return kept
    parts = []
    for member, own in enumerate(outputs):
        sifted, is_sure = spelt(without_short_ways(narrow(_member(graph, member), [own])), own)
        same = {True} if is_sure else {is_same(graph, found.output, own) for found in sifted.derivations()}
        if len(same) > 1:
            raise InexpressibleError(
                "this output cannot be enforced, because other derivations can be made of the same cells; "
                "let the rules that differ each use a cell of an optional input"
            )
        parts.append(sifted._unfolded if True in same else Unfolded.empty())
    return Restricted(with_every_input(graph), Unfolded.joined(parts, graph._batch.layout.goal_count))


def _by_forbidding(narrowed: Narrowed, outputs: list[Any]) -> Hypergraph | None:
    kept, possible = narrowed.graph, narrowed.possible
    if (possible & ~narrowed.exact).any():
        return None
    for member in np.flatnonzero(possible & ~in_order(narrowed)).tolist():
        alone = _member(kept, member)
        few = list(itertools.islice(alone.derivations(), sifting.few_of(alone) + 1))
        same = {is_same(kept, found.output, outputs[member]) for found in few}
        if len(same) > 1 or len(few) > sifting.few_of(alone):
            return None
        possible[member] = True in same
    if (~possible & (narrowed.most > -math.inf)).any():
        kept = own_inputs(kept, kept._batch.layout.weights)
        kept = keeping(kept, {name: of_others(kept, name, ~possible) for name in kept.inputs})
        if (np.atleast_1d(kept.best_score())[~possible] > -math.inf).any():
            return None
    return kept


def _member(graph: Hypergraph, member: int) -> Hypergraph:
    return graph[member] if graph.is_batch else graph
