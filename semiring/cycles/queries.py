"""The primitives that a Hypergraph's queries rest on, for explicit edges with a cycle."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semiring.chart import Chart
from semiring.cycles import maxima
from semiring.cycles.charts import CyclicChart, MemberChart
from semiring.cycles.components import Components, Graph, NoFiniteAnswer, components_of
from semiring.cycles.moments import Moments
from semiring.cycles.sums import sums_of
from semiring.derivations import Best, Found
from semiring.engine import finding
from semiring.engine.counting import counts_of
from semiring.engine.execution import Outcome, Values
from semiring.engine.explicit_batch import batch_of
from semiring.errors import CycleError, SemiringError
from semiring.explicit import ExplicitHypergraph
from semiring.hypergraph import Arrays
from semiring.outputs import Listing, Output
from semiring.semirings import Expectation, Semiring


class CyclicHypergraph(ExplicitHypergraph):
    """Each row of weights is solved alone, because the weights decide which cycles are live."""

    _follows_its_rules = False

    def _graphs(self) -> Iterator[Graph]:
        edges, weight = self._edges, self.inputs["weight"]
        for at in np.argwhere(~(weight < np.inf))[:1].tolist():
            raise SemiringError(f"weight{at} is {weight[tuple(at)]}; a log weight must be finite, or -inf to forbid")
        return (Graph.of(edges, scores) for scores in np.atleast_2d(weight))

    def _each(self, solve: Callable[[int, Components, np.ndarray], Any]) -> list[Any]:
        """`solve(row, its live part, the goals in that or -1)` for each row of weights."""
        with self._naming():
            lives = (components_of(graph, self._edges.goals) for graph in self._graphs())
            return [solve(row, live, live.new_items[self._edges.goals]) for row, live in enumerate(lives)]

    def _per_member(self, solve: Callable[[Components], np.ndarray], otherwise: float) -> Any:
        rows = self._each(lambda _, live, goals: np.where(goals >= 0, solve(live)[goals], otherwise))
        return self._result(np.array(rows, float).ravel())

    def _placed(self, live: Components, values: np.ndarray, otherwise: float) -> np.ndarray:
        """Values for live edges, as a row of the input."""
        row = np.full(len(self._edges.heads), otherwise)
        row[live.old_edges] = values
        return row[: self._edges.weighted]

    @contextlib.contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except NoFiniteAnswer as error:
            edges = self._edges
            item = error.item % edges.items
            while item in edges.heads[edges.weighted :]:  # it only joins the tails of a longer edge
                item = int(edges.heads[(edges.tails == item).any(axis=1).argmax()])
            name = f"item {item}" if self._item_numbers is None else repr(list(self._item_numbers)[item])
            raise CycleError(error.cause.format(name)) from None

    def _refuse_cycles(self, consequence: str) -> None:
        self._each(lambda _, live, __: _require_acyclic(live, consequence))

    # Sums

    def _sum(
        self, semiring: Semiring, values: Values = (), wanted: tuple[str, ...] = (), factors: Any = None
    ) -> Outcome:
        second_order = isinstance(semiring, Expectation) and isinstance(semiring.base, Expectation)
        shape, goal_count = self.inputs["weight"].shape, len(self._edges.goals)
        totals = np.zeros((self.size, 1 + len(values) + second_order))
        marginals = np.zeros((1 + len(values), *np.atleast_2d(self.inputs["weight"]).shape)) if wanted else np.zeros(0)
        factors = np.broadcast_to(np.asarray(1.0 if factors is None else factors, float), self.size)

        def solve(row: int, live: Components, goals: np.ndarray) -> None:
            members, sums = slice(row * goal_count, (row + 1) * goal_count), sums_of(live)
            totals[members, 0] = np.where(goals >= 0, sums.log_totals[goals], -np.inf)
            if not values and not wanted:
                return
            cells = np.minimum(live.old_edges, self._edges.weighted)
            given = [
                np.append(np.atleast_2d(plane.get("weight", np.zeros(shape)))[row], 0.0)[cells] for plane in values
            ]
            if not np.isfinite(given).all():
                totals[members, 1:] = np.nan  # the caller names the cell
                return
            moments = Moments(live, sums)
            for plane, means in enumerate(moments.products(*given) if second_order else map(moments.means, given), 1):
                totals[members, plane] = means[goals]
            if wanted:
                uses = moments.uses(goals, factors[members])
                planes = [uses, *(moments.gradient(uses, own) for own in given)]
                marginals[:, row] = [self._placed(live, plane, 0.0) for plane in planes]

        self._each(solve)
        return Outcome(totals, {name: marginals.reshape(len(marginals), *shape) for name in wanted})

    def entropy(self) -> Any:
        return self._per_member(lambda live: Moments(live, sums_of(live)).entropies(), 0.0)

    def count(self) -> Any:
        def solve(row: int, live: Components, _: np.ndarray) -> list[int]:
            _require_acyclic(live, "the derivations cannot be counted")
            weight = np.atleast_2d(self.inputs["weight"])[row]
            return counts_of(batch_of(self._edges, weight, False, live.old_edges))

        return self._result([count for counts in self._each(solve) for count in counts])

    def _chart(self, semiring: Semiring, outside: bool, given: Mapping[str, ArrayLike]) -> Chart:
        edges, values = self._edges, [np.atleast_2d(plane["weight"]) for plane in self._chart_values(semiring, given)]
        with self._naming():
            members = [
                MemberChart(graph, edges.weighted, edges.goals, semiring, outside, [plane[row] for plane in values])
                for row, graph in enumerate(self._graphs())
            ]
        is_batch = self.inputs["weight"].ndim == 2
        return CyclicChart(semiring, members, is_batch, self._chart_numbers, edges.goals, self._naming)

    # Maxima

    def best_score(self) -> Any:
        return self._per_member(lambda live: maxima.maxima_of(live).scores, -np.inf)

    def _max_marginals(self, names: tuple[str, ...], relative: bool) -> Arrays:
        (name,) = self._wanted(names)
        rows = self._each(
            lambda _, live, goals: self._placed(live, maxima.max_marginals(live, goals, relative), -np.inf)
        )
        return {name: np.array(rows, float).reshape(self.inputs[name].shape)}

    def _may_use(self, cells: Arrays) -> np.ndarray:
        marks, edges = np.atleast_2d(cells["weight"]), self._edges

        def solve(row: int, live: Components, goals: np.ndarray) -> np.ndarray:
            """The marked edges' heads, and all items that depend on them, are what can be derived here."""
            seeds = live.heads[np.append(marks[row], False)[np.minimum(live.old_edges, edges.weighted)]]
            used, sides = np.nonzero(live.tails >= 0)
            heads, tails = np.append(live.heads[used], seeds), np.full((len(used) + len(seeds), 2), -1)
            tails[: len(used), 0] = live.tails[used, sides]
            above = components_of(Graph(heads, tails, np.zeros(len(heads)), len(live.old_items)), goals[goals >= 0])
            return above.new_items[goals] >= 0

        return np.array(self._each(solve), bool).ravel()

    def _searched(self, find: Callable[..., Found], *options: int) -> Found:
        """The engine runs edges with no cycle that give the right chart, and its searches then list all live edges."""
        edges = self._edges

        def search(row: int, live: Components, _: np.ndarray) -> Found:
            if find is finding.find_samples:
                return self._sampled(row, live, *options)
            if find is finding.find_in_beam:
                _require_acyclic(live, "items have no depth for a beam")
                return find(batch_of(edges, self._placed(live, live.scores, 0), False, live.old_edges), *options)
            best = maxima.maxima_of(live)
            run = listed = live.old_edges[best.edges[best.order]]
            scores = live.scores
            if find is not finding.find_best:
                listed, scores = live.old_edges[maxima.best_first(live, best)], maxima.never_gaining(live, best)
            return find(batch_of(edges, self._placed(live, scores, 0.0), False, run, listed), *options)

        found = _joined(self._each(search), len(edges.goals))
        found.reader = self._reader
        return found

    def _sampled(self, row: int, live: Components, n: int, seed: int) -> Found:
        """Each item gets a total of one from an edge of its own, and the live edges weigh their shares."""
        edges, count = self._edges, len(live.old_items)
        log_shares = self._placed(live, Moments(live, sums_of(live)).log_shares, 0.0)
        with_units = edges._replace(
            heads=np.append(edges.heads, live.old_items.astype(np.int32)),
            tails=np.vstack([edges.tails, np.full((count, edges.tails.shape[1]), -1, np.int32)]),
        )
        batch = batch_of(with_units, log_shares, False, len(edges.heads) + np.arange(count), live.old_edges)
        found = finding.find_samples(batch, n, seed + row)
        scores = np.atleast_2d(self.inputs["weight"])[row, found.uses("weight").indices[:, 0]]
        found.scores = np.bincount(np.repeat(np.arange(len(found.counts)), found.counts), scores, len(found.counts))
        return found

    # Queries that go by which cells a derivation uses, and not by how often

    def minimum_risk(self, *names: str) -> Best:
        self._refuse_cycles("a longer derivation always has a greater total of marginals")
        return super().minimum_risk(*names)

    def score(self, output: Any) -> Any:
        if self._reader is not None and not isinstance(self._reader, Listing | Output):
            self._refuse_cycles("those with an output cannot be listed; give semiring.Output(read, cells)")
        return super().score(output)


def _require_acyclic(live: Components, consequence: str) -> None:
    if (item := live.item_on_cycle()) is not None:
        raise NoFiniteAnswer(item, f"the cycle through {{}} gives endless derivations, so {consequence}")


def _joined(rows: list[Found], goal_count: int) -> Found:
    if len(rows) == 1:
        return rows[0]
    for row, found in enumerate(rows):
        found.owners = found.owners + row * goal_count
    return Found.joined(len(rows) * goal_count, rows, {"weight": 1})
