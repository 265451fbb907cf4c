"""Charts over cycles. An outside chart is the inside chart of a larger hypergraph, with a second copy of each item."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semiring.chart import Chart, Numbers, as_table
from semiring.cycles.components import Components, Graph, NoFiniteAnswer, components_of
from semiring.cycles.maxima import maxima_of
from semiring.cycles.moments import Moments
from semiring.cycles.sums import sums_of
from semiring.engine.formulas import flattened
from semiring.semirings import Boolean, Entropy, Expectation, Log, MinPlus, Product, Real, Semiring, Viterbi

Reader = Callable[[int], Any]
"""From a live item to its value."""
_MOST_EVALUATIONS = 500_000  # of edges, while a component is given time to settle in a user's semiring


class MemberChart:
    """If some item has no finite value, each is solved for when it is read, so that only such items raise."""

    def __init__(
        self, graph: Graph, weighted: int, goals: np.ndarray, semiring: Semiring, outside: bool, values: Sequence[Any]
    ) -> None:
        """`values` has an array for each that the semiring takes, with an entry for each of the `weighted` edges."""
        self._offset, sources = graph.items * outside, np.arange(len(graph.heads))
        if outside:
            graph, sources = _with_outside(graph, goals)
        self._graph, self._semiring, self._outside = graph, semiring, outside
        self._has_weight = (sources >= 0) & (sources < weighted)
        self._values = [np.append(array, 0)[np.where(self._has_weight, sources, -1)] for array in values]
        try:
            self._solved = self._solve(np.arange(self._offset, graph.items))
        except NoFiniteAnswer:
            self._solved = self._solve(goals + self._offset)
        self.goals = [semiring.one] * len(goals) if outside else None

    def _solve(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray, Reader]:
        live = components_of(self._graph, roots)
        values = [array[live.old_edges] for array in self._values]
        known = live.new_items >= 0
        known[roots] = True
        return known, live.new_items, _reader(live, self._semiring, values, self._has_weight[live.old_edges])

    def __getitem__(self, item: int) -> Any:
        item += self._offset
        _, numbers, read = self._solved if self._solved[0][item] else self._solve(np.array([item]))
        return read(numbers[item]) if numbers[item] >= 0 else self._semiring.zero


class CyclicChart(Chart):
    def __init__(
        self,
        semiring: Semiring,
        members: list[MemberChart],
        is_batch: bool,
        numbers: Numbers,
        goals: np.ndarray,
        naming: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        super().__init__(semiring, [], is_batch, numbers)
        self._charts, self._number_of, self._goals, self._naming = members, numbers.__getitem__, goals, naming

    def __getitem__(self, item: Any) -> Any:
        def read(chart: MemberChart, at: Any) -> Any:
            return (
                as_table([chart[number] for number in at], self.semiring) if isinstance(at, range) else chart[int(at)]
            )

        with self._naming():
            values = [read(chart, self._number_of(item)) for chart in self._charts]
        return values if self._is_batch else values[0]

    @property
    def goal(self) -> Any:
        values = [value for chart in self._charts for value in chart.goals or map(chart.__getitem__, self._goals)]
        return values if self._is_batch or len(values) != 1 else values[0]


def _with_outside(graph: Graph, goals: np.ndarray) -> tuple[Graph, np.ndarray]:
    """(the graph, where outside(tail) <- outside(head), the other tail; which edge each one copies, or -1)."""
    edges, sides = np.nonzero(graph.tails >= 0)
    heads = [graph.heads, graph.items + graph.tails[edges, sides], graph.items + goals]
    turned = np.stack([graph.items + graph.heads[edges], graph.tails[edges, 1 - sides]], axis=1)
    sources = np.concatenate([np.arange(len(graph.heads)), edges, np.full(len(goals), -1)])
    tails = np.concatenate([graph.tails, turned, np.full((len(goals), 2), -1)])
    return Graph(np.concatenate(heads), tails, np.append(graph.scores, 0.0)[sources], 2 * graph.items), sources


def _reader(live: Components, semiring: Any, values: list[np.ndarray], has_weight: np.ndarray) -> Reader:
    kind = type(semiring)
    if kind is Boolean:
        return lambda item: True
    if kind is Product:
        cut = semiring.first.extra_values
        first = _reader(live, semiring.first, values[:cut], has_weight)
        second = _reader(live, semiring.second, values[cut:], has_weight)
        return lambda item: (first(item), second(item))
    if kind in (Viterbi, MinPlus):
        scores = maxima_of(live).scores
        return (scores if kind is Viterbi else 0.0 - scores).item
    if kind is Log:
        return sums_of(live).log_totals.item
    if kind is Real:
        log_totals = sums_of(live).log_totals
        return lambda item: _real(log_totals[item])
    if kind is Entropy:
        sums = sums_of(live)
        entropies = Moments(live, sums).entropies()
        return lambda item: (sums.log_totals.item(item), entropies.item(item))
    if kind is Expectation and type(semiring.base) is Real and all(array.dtype != object for array in values):
        sums = sums_of(live)
        means = list(map(Moments(live, sums).means, values))
        return lambda item: tuple(_real(sums.log_totals[item]) * m for m in (1, *(m.item(item) for m in means)))
    return _iterated(live, semiring, values, has_weight).__getitem__


def _real(log_total: float) -> float:
    if not -708 < log_total < 709:
        raise FloatingPointError(f"a weight near e^{log_total:.0f} is out of the range of floats; use semiring.Log")
    return math.exp(log_total)


def _iterated(live: Components, semiring: Semiring, values: list[np.ndarray], has_weight: np.ndarray) -> list[Any]:
    """Any semiring, interpreted: a component's items are computed again and again until they no longer change.

    Only floats are sure to stay small meanwhile, and whole numbers if adding never increases them.
    """
    cells = zip(has_weight.tolist(), live.scores.tolist(), *(array.tolist() for array in values), strict=True)
    weights = [[semiring.lift(*cell)] if weighted else [] for weighted, *cell in cells]
    tails, starts = [[tail for tail in row if tail >= 0] for row in live.tails.tolist()], live.starts.tolist()
    chart, zero, one = [semiring.zero] * len(live.old_items), semiring.zero, semiring.one
    limits = {leaf for leaf in flattened((zero, one)) if isinstance(leaf, float)}

    def total(item: int) -> Any:
        terms = ([chart[tail] for tail in tails[e]] + weights[e] or [one] for e in range(*starts[item : item + 2]))
        products = (functools.reduce(semiring.times, term) for term in terms)
        return semiring.normal_form(functools.reduce(semiring.plus, products, zero))

    def is_small(value: Any) -> bool:
        return all(
            math.isfinite(leaf) or leaf in limits
            if isinstance(leaf, float)
            else isinstance(leaf, int) and abs(leaf) < 2**63
            for leaf in flattened(value)
        )

    def settles(first: int, stop: int) -> bool:
        for sweep in range(max(20, _MOST_EVALUATIONS // (starts[stop] - starts[first]))):
            before = chart[first:stop]
            for item in range(first, stop)[:: -1 if sweep % 2 else 1]:
                chart[item] = total(item)
                if not is_small(chart[item]):
                    return False
            if chart[first:stop] == before:
                return True
        return False

    counts = all(type(leaf) is int for leaf in flattened(one)) and semiring.plus(one, one) not in (zero, one)
    for first, stop, cyclic in zip(live.bounds.tolist(), live.bounds[1:].tolist(), live.cyclic.tolist(), strict=False):
        if not cyclic:
            chart[first] = total(first)
            continue
        with np.errstate(all="ignore"), contextlib.suppress(OverflowError):
            if not counts and settles(first, stop):
                continue
        cause = (
            f"the cycle through {{}} gives endless derivations, whose sum does not settle in {type(semiring).__name__}"
        )
        raise NoFiniteAnswer(live.old_items[first], cause)
    return chart
