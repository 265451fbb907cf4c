"""Each query of one hypergraph, against the same thing worked out from a list of its derivations."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from semiring.errors import InexpressibleError
from semiring.hypergraph import Arrays, Hypergraph
from semiring.outputs import Listing, Output
from semiring.semirings import Semiring
from semiring.testing.definition import tolerance_of
from semiring.testing.enumeration import Place, Tree, frozen
from semiring.testing.failures import CheckError, expect

_LEAST_EXPECTED = 20  # in a bin of the chi-squared test, for its far tail to be trusted
_FALSE_ALARMS = 1e-8


def _posterior(scores: np.ndarray) -> tuple[float, np.ndarray]:
    """(the log of the total weight, each one's log probability)."""
    if scores.max(initial=-math.inf) == -math.inf:
        return -math.inf, scores
    relative = scores - scores.max()
    log_sum = math.log(math.fsum(np.exp(relative)))
    return float(scores.max()) + log_sum, relative - log_sum


class Comparison:
    def __init__(self, graph: Hypergraph, trees: Iterable[Tree]) -> None:
        self.graph, self.every_tree = graph, list(trees)
        self.trees = [tree for tree in self.every_tree if tree.score > -math.inf]
        self.scores = np.array([tree.score for tree in self.trees])
        self.log_partition, self.log_probabilities = _posterior(self.scores)
        self.probabilities, self.tolerance = np.exp(self.log_probabilities), tolerance_of(self.trees)
        self.is_extreme = any((np.isfinite(array) & (np.abs(array) > 20)).any() for array in graph.inputs.values())
        self.by_key = {tree.key: tree for tree in self.trees}
        self.random = np.random.default_rng(len(self.trees))
        self.uses = {name: np.zeros((len(self.trees), *array.shape)) for name, array in graph.inputs.items()}
        """For each input, how often each derivation uses each cell."""
        for number, tree in enumerate(self.trees):
            for use in (use for use in tree.uses if use.table in self.uses):
                self.uses[use.table][number, *use.indices] += 1

    def _noise(self, *components: int) -> Arrays:
        return {name: self.random.normal(size=(*uses.shape[1:], *components)) for name, uses in self.uses.items()}

    def _totals(self, values: Arrays) -> Any:
        """Each derivation's sum of values."""
        return sum(np.tensordot(uses, values[name], uses.ndim - 1) for name, uses in self.uses.items())

    def _by_cell(self, weights: np.ndarray) -> Arrays:
        return {name: np.tensordot(weights, uses, 1) for name, uses in self.uses.items()}

    def _expect(self, what: str, found: Any, wanted: Any, slack: float = 1.0) -> None:
        expect(what, found, wanted, slack * self.tolerance)

    def _expect_tree(self, what: str, found: Any) -> Tree:
        """The derivation exists, and has its own score and output."""
        tree = self.by_key.get(frozen(found.cells))
        if tree is None:
            raise CheckError(f"{what} gives the cells {found.cells!r}, which are those of no derivation")
        expect(f"the output of {what}", frozen(found.output), frozen(tree.output))
        return tree

    def _expect_trees(self, what: str, graph: Hypergraph, wanted: Iterable[Tree]) -> None:
        found = Counter(frozen(derivation.cells) for derivation in graph.derivations())
        expected = Counter(tree.key for tree in wanted)
        for key in (found - expected) + (expected - found):
            raise CheckError(f"{what} has {found[key]} derivations with the cells {dict(key)}, not {expected[key]}")  # type: ignore[call-overload]

    def sums(self) -> None:
        graph = self.graph
        self._expect("log_partition()", graph.log_partition(), self.log_partition)
        expect("count()", graph.count(), len(self.trees))
        self._expect("entropy()", graph.entropy(), -float(self.probabilities @ self.log_probabilities), 10)
        marginals = graph.marginals()
        self._expect("marginals()", marginals, self._by_cell(self.probabilities))
        for name, uses in self.uses.items():
            if (marginals[name] < 0).any() or (marginals[name] > uses.max(axis=0, initial=0) * (1 + 1e-8)).any():
                raise CheckError(f"marginals() of {name} are below 0, or above a cell's most uses: {marginals[name]!r}")
            if (marginals[name][uses.max(axis=0, initial=0) == 1] > 1).any():
                raise CheckError(f"marginals() of {name} has a probability above 1: {marginals[name]!r}")

    def finite_differences(self) -> None:
        step, marginals = 1e-4, self.graph.marginals()
        for name, direction in self._noise().items() if self.trees else ():
            above, below = (
                self.graph.reweighted(**{name: self.graph.inputs[name] + signed * direction}).log_partition()
                for signed in (step, -step)
            )
            slope, tolerance = float(np.sum(marginals[name] * direction)), self.tolerance / step
            expect(
                f"the slope along marginals() of {name}", slope, (above - below) / (2 * step), tolerance, "a difference"
            )

    def maxima(self) -> None:
        graph, ranked = self.graph, sorted(self.scores.tolist(), reverse=True)
        top = ranked[0] if ranked else -math.inf
        self._expect("best_score()", graph.best_score(), top)
        listed = list(graph.derivations())
        self._expect_trees("derivations()", graph, self.trees)
        self._expect("the scores of derivations()", [derivation.score for derivation in listed], ranked)
        for k in (1, 3, len(ranked) + 2):
            expect(f"kbest({k})", [d.cells for d in graph.kbest(k)], [d.cells for d in listed[:k]], 0, "derivations()")
        for what, found in (("best()", graph.best()), ("a wide beam", graph.beam(10**6))):
            self._expect(f"the score of {what}", found.score, top)
            expect(what, found.cells, listed[0].cells if listed else None, 0, "kbest(1)")
        for what, found in (*(("derivations()", each) for each in listed), ("beam(1)", graph.beam(1))):
            if found.cells is not None:
                self._expect(f"the score of {what}", found.score, self._expect_tree(what, found).score)
        self._expect("max_marginals()", graph.max_marginals(), self._max_marginals)

    @functools.cached_property
    def _max_marginals(self) -> Arrays:
        return {
            name: np.where(uses.T > 0, self.scores, -math.inf).T.max(axis=0, initial=-math.inf)
            for name, uses in self.uses.items()
        }

    def minimum_risk(self) -> None:
        reader = self.graph._reader
        names = {reader.input} if isinstance(reader, Listing) else self.uses.keys()
        marginals: dict[Place, float] = Counter()  # type: ignore[assignment]
        for tree, probability in zip(self.trees, self.probabilities, strict=True):
            for use in (use for use in tree.uses if use.table in names):
                marginals[use] += probability
        gains = {tree.key: float(sum(marginals[use] for use in tree.uses)) for tree in self.trees}
        found = self.graph.minimum_risk()
        self._expect("the score of minimum_risk()", found.score, max(gains.values(), default=-math.inf), 10)
        if self.trees:
            self._expect("minimum_risk()", found.score, gains[self._expect_tree("minimum_risk()", found).key], 10)

    def samples(self, count: int = 200) -> None:
        from scipy.special import chdtrc

        drawn = self.graph.sample(count, seed=self.random)
        expect(f"the length of sample({count})", len(drawn), count if self.trees else 0)
        keys = [frozen(derivation.cells) for derivation in drawn]
        for derivation in dict(zip(keys, drawn, strict=True)).values():
            self._expect("a sample's score", derivation.score, self._expect_tree("sample()", derivation).score)
        seen, twins, bins = Counter(keys), Counter(tree.key for tree in self.trees), np.zeros((1, 2))
        chances = {tree.key: twins[tree.key] * p for tree, p in zip(self.trees, self.probabilities, strict=True)}
        for key in sorted(chances, key=chances.__getitem__):
            if bins[-1, 1] >= _LEAST_EXPECTED:
                bins = np.vstack([bins, [0, 0]])
            bins[-1] += seen[key], count * chances[key]
        if len(bins) > 1 and bins[-1, 1] < _LEAST_EXPECTED:
            bins = np.vstack([bins[:-2], bins[-2:].sum(axis=0)])
        found, expected = bins.T
        if len(bins) > 1 and chdtrc(len(bins) - 1, ((found - expected) ** 2 / expected).sum()) < _FALSE_ALARMS:
            raise CheckError(
                f"sample({count}) fails a chi-squared test: it drew {found} where {expected} were expected"
            )

    def moments(self) -> None:
        graph, vectors = self.graph, self._noise(2)
        if not self.uses:
            return
        totals = self._totals(vectors)
        means = self.probabilities @ totals
        first, second = ({name: values[..., k] for name, values in vectors.items()} for k in range(2))
        self._expect("expectation()", graph.expectation(**first), float(means[0]), 10)
        if self.is_extreme:
            return  # the rest would compile the largest kernels again, in wide reals, and tell no more of the builder
        self._expect("expectation() of vectors", graph.expectation(**vectors), means, 10)
        centred = (totals - means).T * self.probabilities
        self._expect("covariance()", graph.covariance(first, second), float(centred[0] @ (totals - means)[:, 1]), 100)
        self._expect("expectation_gradient()", graph.expectation_gradient(first), self._by_cell(centred[0]), 100)
        surprise = self.probabilities @ self.log_probabilities - self.log_probabilities
        self._expect("entropy_gradient()", graph.entropy_gradient(), self._by_cell(self.probabilities * surprise), 100)

    def divergences(self) -> None:
        if not self.uses:
            return
        graph, noise = self.graph, self._noise()
        other = graph.reweighted(**{name: scores + noise[name] for name, scores in graph.inputs.items()})
        _, log_others = _posterior(self.log_probabilities + self._totals(noise))
        divergence = float(self.probabilities @ (self.log_probabilities - log_others))
        self._expect("kl_divergence()", graph.kl_divergence(other), divergence, 10)
        self._expect("cross_entropy()", graph.cross_entropy(other), -float(self.probabilities @ log_others), 10)
        for cell in self._some(sorted({use for tree in self.trees for use in tree.uses if use.table in self.uses}), 1):
            narrower = graph.condition(forbid={cell.table: [cell.indices]})
            expect(f"kl_divergence() from a graph that forbids {cell}", graph.kl_divergence(narrower), math.inf)

    def _some(self, choices: Sequence[Any], count: int) -> list[Any]:
        return [choices[number] for number in self.random.permutation(len(choices))[:count]]

    def outputs(self) -> None:
        graph, reader = self.graph, self.graph._reader
        for output in (tree.output for tree in self._some(self.every_tree, 3)):
            same = [tree for tree in self.trees if frozen(tree.output) == frozen(output)]
            score, _ = _posterior(np.array([tree.score for tree in same]))
            self._expect(f"score({output!r})", graph.score(output), score)
            chance = score - self.log_partition if same else -math.inf
            self._expect(f"log_probability({output!r})", graph.log_probability(output), chance)
            if reader is None or isinstance(reader, Listing | Output):
                may_refuse = isinstance(reader, Output) or (reader is not None and reader.hidden_axes)
                with contextlib.suppress(*[InexpressibleError] * bool(may_refuse)):
                    self._expect_trees(f"given({output!r})", graph.given(output), same)

    def conditions(self) -> None:
        graph, cells = self.graph, sorted({use for tree in self.every_tree for use in tree.uses})
        for cell in self._some(cells, 2):
            at = {cell.table: [cell.indices]}
            without, with_it = ([tree for tree in self.trees if (cell in tree.uses) == side] for side in (False, True))
            self._expect_trees(f"condition(forbid={at})", graph.condition(forbid=at), without)
            self._expect_trees(f"condition(require={at})", graph.condition(require=at), with_it)

    def pruning(self) -> None:
        gaps = sorted({float(gap) for gap in self.scores.max(initial=-math.inf) - self.scores} | {0.0})
        between = [
            (a + b) / 2
            for a, b in zip(gaps, [*gaps[1:], 2 * gaps[-1] + 1], strict=True)
            if b - a > 1e4 * self.tolerance
        ]
        for margin in self._some(between, 1):
            floor = self.scores.max(initial=-math.inf) - margin
            lost = self._totals({name: 1.0 * (best < floor) for name, best in self._max_marginals.items()})
            kept = [tree for number, tree in enumerate(self.trees) if not self.uses or not lost[number]]
            self._expect_trees(f"prune({margin})", self.graph.prune(margin), kept)
        expect("the best of prune(0)", self.graph.prune(0).best().cells, self.graph.best().cells, 0, "best()")

    def charts(
        self, semiring: Semiring, item_names: Mapping[Place, Any], equal: Callable[[Any, Any], bool] | None = None
    ) -> None:
        """The goal is the sum over derivations; and an item's inside times its outside, that over those with it."""
        name = type(semiring).__name__

        def total(values: Iterable[Any]) -> Any:
            return functools.reduce(lambda a, b: semiring.normal_form(semiring.plus(a, b)), values, semiring.zero)

        def value(tree: Tree) -> Any:
            given = (w for use, w in zip(tree.uses, tree.log_weights, strict=True) if use.table in self.uses)
            lifted = (semiring.lift(weight, *[weight] * semiring.extra_values) for weight in given)
            return functools.reduce(semiring.times, lifted, semiring.one)

        try:
            with np.errstate(over="raise", under="raise"):
                values = list(map(value, self.trees))
            inside = self.graph.inside(semiring)
            if not (equal and equal(inside.goal, total(values))):
                self._expect(f"inside({name})", inside.goal, total(values), 10)
            outside = self.graph.outside(semiring) if semiring.commutative and item_names else None
            for item in self._some(sorted(item_names), 3) if outside else ():
                through = total(v for tree, v in zip(self.trees, values, strict=True) for i in tree.items if i == item)
                found = semiring.normal_form(semiring.times(inside[item_names[item]], outside[item_names[item]]))  # type: ignore[index]
                self._expect(f"inside({name}) times outside({name}) of {item_names[item]}", found, through, 10)
        except (FloatingPointError, OverflowError):
            if not self.is_extreme:
                raise


QUERIES: tuple[Callable[[Comparison], None], ...] = (
    Comparison.sums,
    Comparison.finite_differences,
    Comparison.maxima,
    Comparison.minimum_risk,
    Comparison.samples,
    Comparison.moments,
    Comparison.divergences,
    Comparison.outputs,
    Comparison.conditions,
    Comparison.pruning,
)
