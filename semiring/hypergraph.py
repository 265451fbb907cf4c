"""A batch of weighted hypergraphs, and every query on it. Each is written once, for rules and explicit edges alike."""

import functools
import importlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from semiring import limits
from semiring.chart import Chart, Numbers
from semiring.derivations import Best, Derivation, Found
from semiring.engine import finding
from semiring.engine.algebra import Algebra, algebra_of, built_in
from semiring.engine.batch import Batch
from semiring.engine.charts import charts_of
from semiring.engine.counting import counts_of
from semiring.engine.execution import Outcome, Values, execute
from semiring.engine.passes import Outside, Pass
from semiring.errors import SemiringError
from semiring.language.axes import as_array
from semiring.language.packing import Packed
from semiring.language.snapshots import Snapshot
from semiring.outputs import OutputReader
from semiring.semirings import Entropy, Expectation, Real, Semiring, Viterbi, instance_of
from semiring.tallies import Tally
from semiring.values import components_of

if TYPE_CHECKING:
    import networkx

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Posterior:
    """What one inside pass and one outside pass give."""

    log_partition: Any
    marginals: Arrays


class Hypergraph:
    """Made by a builder, `from_edges` or `from_arrays`. It keeps the caller's arrays, and reads them at each query.

    For a batch, a query gives an array or a list with an entry for each member.
    """

    _follows_its_rules = True
    """Whether a pass over its batch's plans goes through just its derivations."""
    _snapshot = Snapshot([])
    """Of the globals and such that its builder read."""

    def __init__(
        self, batch: Batch, make: Callable[..., "Hypergraph"], arguments: Mapping[str, Any], reader: OutputReader | None
    ) -> None:
        """`make(**arguments)` makes it again."""
        self._batch, self._make, self._arguments, self._reader = batch, make, arguments, reader
        self.is_batch = batch.layout.is_batch
        self._item_numbers: Mapping[Hashable, int] | None = None

    @staticmethod
    def from_edges(
        edges: Iterable[tuple[Hashable, Iterable[Hashable], float]],
        goal: Hashable,
        *,
        output: OutputReader | None = None,
    ) -> "Hypergraph":
        """From (head, tails, log weight) in any order, over any hashable items. Its input "weight" has that order."""
        return _explicit().from_edges(edges, goal, output)

    @staticmethod
    def from_arrays(
        heads: ArrayLike, tails: ArrayLike, weight: ArrayLike, goal: ArrayLike, *, output: OutputReader | None = None
    ) -> "Hypergraph":
        """From integer items: heads[edge], tails[edge] or tails[edge, k] with -1 for none, and weight[edge].

        It is a batch if `weight` is [member, edge], or if `goal` lists one item for each member.
        """
        return _explicit().from_arrays(heads, tails, weight, goal, output)

    @staticmethod
    def from_networkx(
        graph: "networkx.DiGraph",
        goal: Hashable = None,
        *,
        sources: Iterable[Hashable] | None = None,
        log_weight: str | Callable[[Mapping[str, Any]], float] = "log_weight",
    ) -> "Hypergraph":
        """The inverse of `to_networkx`; or, for a plain directed graph, its paths from `sources` to `goal`.

        The sources are by default the nodes that no arc leads to. `log_weight` is an attribute, or a function of all.
        """
        from semiring.interchange import from_networkx

        return from_networkx(graph, goal, sources, log_weight)

    # Inputs

    @property
    def size(self) -> int:
        """How many members it has."""
        return self._batch.layout.size * self._batch.layout.goal_count

    @property
    def inputs(self) -> Arrays:
        """The inputs that hold log weights, as float64."""
        return {name: np.asarray(self._batch.arrays[name], np.float64) for name in self._batch.weights}

    def reweighted(self, **inputs: ArrayLike) -> "Hypergraph":
        """The same hypergraph with other log weights for some inputs."""
        if keys := inputs.keys() & self._batch.layout.keys:
            raise SemiringError(f"{keys.pop()} is a key, not a weight; for other keys, call the builder again")
        if unknown := inputs.keys() - self._batch.layout.template.input_numbers.keys():
            raise SemiringError(f"there is no input named {unknown.pop()!r}; there are {', '.join(self._batch.arrays)}")
        arguments, arrays = dict(self._arguments), {}
        for name, given in inputs.items():
            arrays[name] = as_array(name, Packed.values_of(given))
            before = arguments[name]
            repacked = isinstance(before, Packed) and not isinstance(given, Packed)
            arguments[name] = replace(before, values=given) if repacked else given
        same_shapes = all(
            name in self._batch.arrays and self._batch.arrays[name].shape == a.shape for name, a in arrays.items()
        )
        if not same_shapes or any(isinstance(given, Packed) for given in inputs.values()):
            return self._maker()(**arguments)
        return self._twin(_batch=self._batch.with_arrays(arrays), _arguments=arguments)

    def _maker(self) -> Callable[..., "Hypergraph"]:
        if name := self._snapshot.changed():
            raise SemiringError(
                f"this needs the builder again, but {name} has changed since it made this hypergraph; "
                "make that an argument of the builder"
            )
        return self._make

    def _twin(self, **changes: Any) -> "Hypergraph":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **changes)
        return twin

    def __getitem__(self, member: int) -> "Hypergraph":
        """One member of a batch, alone."""
        batch, member = self._batch, self._member_number(member)
        arrays = {name: batch.of_member(name, array, member) for name, array in batch.arrays.items()}
        return self._maker()(**{**self._arguments, **arrays, "lengths": None})

    def _member_number(self, member: int) -> int:
        if not hasattr(member, "__index__") or np.ndim(member):
            raise SemiringError(
                f"graph[i] takes one member's number, not {member!r}; for several, give the builder their inputs"
            )
        if not -self.size <= member < self.size:
            raise IndexError(f"there is no member {member} in a batch of {self.size}")
        return member % self.size

    def _refuse_cycles(self, consequence: str) -> None:
        """Raises CycleError if a derivation can go round a cycle."""

    def _may_be_batched(self, name: str) -> bool:
        axes = getattr(self._make, "axes", {})
        return name in axes and axes[name].may_be_batched

    def __reduce__(self) -> tuple[Any, ...]:
        return _make_again, (self._maker(), self._arguments)

    def __repr__(self) -> str:
        layout = self._batch.layout
        edges = sum(plan.edge_count * count for plan, count in layout.plans.items())
        inputs = ", ".join(f"{name}{list(array.shape)}" for name, array in self._batch.arrays.items())
        members = f"{self.size} members, " if self.is_batch else ""
        source = getattr(self._make, "__name__", "from edges")
        return f"<Hypergraph {source}: {members}{edges - self.size:,} edges; {inputs}>"

    def _result(self, values: Any) -> Any:
        """Without the batch axis if the inputs had none."""
        if self.is_batch:
            return values
        return float(values[0]) if isinstance(values[0], np.floating) else values[0]

    def _wanted(self, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in self._batch.weights:
                raise SemiringError(
                    f"no input of weights named {name!r} was given; there are {', '.join(self._batch.weights)}"
                )
        return tuple(dict.fromkeys(names)) or self._batch.weights

    # Sums

    def _sum(
        self, semiring: Semiring, values: Values = (), wanted: tuple[str, ...] = (), factors: Any = None
    ) -> Outcome:
        """A pass in the reals or an expectation semiring. Goals come back as [member, plane], the log total first."""
        run = _summing(algebra_of(semiring), wanted)
        return execute(self._batch, run, values, self._factors(factors))

    def _factors(self, factors: ArrayLike | None) -> np.ndarray | None:
        if factors is None:
            return None
        if np.shape(factors) not in ((), (1,), (self.size,)):
            raise SemiringError(f"factors must have one number for each of {self.size} members")
        return np.ascontiguousarray(np.broadcast_to(factors, self.size), np.float64)

    def log_partition(self) -> Any:
        """The log of the total weight of all derivations."""
        return self._result(self._sum(_REAL).goals[:, 0])

    def inside_outside(self, *names: str, factors: ArrayLike | None = None) -> Posterior:
        """`log_partition` and `marginals` from one pass."""
        goals, marginals = self._inside_outside(names, factors)
        return Posterior(self._result(goals[:, 0]), marginals)

    def marginals(self, *names: str, factors: ArrayLike | None = None) -> Arrays:
        """The expected uses of each cell of the named inputs, or of all: the gradient of `log_partition`.

        For a shared input they are summed over the batch. Each member's are first multiplied by its `factors`.
        """
        return self._inside_outside(names, factors)[1]

    def _inside_outside(self, names: tuple[str, ...], factors: ArrayLike | None) -> tuple[np.ndarray, Arrays]:
        batch = self._batch
        goals, marginals = self._sum(_REAL, (), self._wanted(names) if names else batch.weights, factors)
        for name, planes in marginals.items():
            marginals[name] = uses = planes[0, ...]
            # Lookups add several probabilities into one cell, and their rounding must not put it above 1.
            if batch.layout.keys and (self.size == 1 or not batch.is_shared(name)) and uses.max(initial=0) > 1:
                uses[(uses > 1) & (uses < 1 + 1e-12)] = 1
        return goals, marginals

    def entropy(self) -> Any:
        """Of the distribution over derivations, in nats."""
        layout = self._batch.layout
        total, mean = self._sum(Expectation(), [self.inputs]).goals.T
        entropy = np.where(total > -np.inf, total - mean, 0.0)
        # That difference is cheap, but loses digits unless it is large. Local posteriors lose none.
        unsure = (total > -np.inf) & ~(entropy > 0.01 * (1 + np.abs(total) + np.abs(mean)))
        if unsure.any():
            members = unsure.reshape(layout.size, -1).any(axis=1)
            local = execute(self._batch, Pass(built_in(Entropy), relative=True), only=members).goals[:, 1]
            entropy[unsure] = local[unsure]
        return self._result(entropy)

    def count(self) -> Any:
        """How many derivations use no cell of -inf: an exact integer, or a list of them."""
        return self._result(counts_of(self._batch))

    def _values(self, given: Mapping[str, ArrayLike], any_objects: bool = False) -> tuple[list[Arrays], bool]:
        shapes = {name: self._batch.arrays[name].shape for name in self._wanted(tuple(given))}
        return components_of(given, shapes, any_objects)

    def _moments(
        self, semiring: Expectation, values: Values, wanted: tuple[str, ...] = (), factors: Any = None
    ) -> Outcome:
        outcome = self._sum(semiring, values, wanted, factors)
        if not np.isfinite(outcome.goals[:, 1:]).all():
            for name, array in (pair for plane in values for pair in plane.items()):
                for at in np.argwhere(~np.isfinite(array) & (self.max_marginals(name)[name] > -np.inf))[:1].tolist():
                    raise SemiringError(f"the value for {name}{at} is {array[tuple(at)]}, but must be finite")
            finite = [{name: np.where(np.isfinite(a), a, 0.0) for name, a in plane.items()} for plane in values]
            return self._sum(semiring, finite, wanted, factors)  # they were in cells that no derivation uses
        return outcome

    def expectation(self, **values: ArrayLike) -> Any:
        """The expected sum of `values` over the cells that a derivation uses.

        Values have their input's shape, or one more axis at the end, which the result then has too.
        """
        planes, vector = self._values(values)
        groups = [planes[first : first + _COMPONENTS] for first in range(0, len(planes), _COMPONENTS)]
        means = np.hstack([self._moments(Expectation(len(group)), group).goals[:, 1:] for group in groups])
        return self._result(means if vector else means[:, 0])

    def covariance(self, first: Mapping[str, ArrayLike], second: Mapping[str, ArrayLike] | None = None) -> Any:
        """Of two such sums, or of one with itself, by the second-order expectation semiring: a matrix for vectors."""
        (rows, many_rows), (columns, many_columns) = (
            self._values(first),
            self._values(first if second is None else second),
        )
        matrix = np.empty((self.size, len(rows), len(columns)))
        for i, j in np.ndindex(matrix.shape[1:]):
            _, a, b, product = self._moments(Expectation(base=Expectation()), [rows[i], columns[j]]).goals.T
            matrix[:, i, j] = np.maximum(product - a * b, 0) if second is None and i == j else product - a * b
        return self._result(matrix[:, slice(None) if many_rows else 0, slice(None) if many_columns else 0])

    def expectation_gradient(self, values: Mapping[str, ArrayLike], *, factors: ArrayLike | None = None) -> Arrays:
        """The gradient of `expectation(**values)`, such as an expected risk, with respect to the log weights."""
        planes, vector = self._values(values)
        parts = [self._moments(Expectation(), [plane], self._batch.weights, factors).marginals for plane in planes]
        return {
            name: np.stack([part[name][1] for part in parts], -1) if vector else parts[0][name][1] for name in parts[0]
        }

    def entropy_gradient(self, *, factors: ArrayLike | None = None) -> Arrays:
        """Each cell's is minus the covariance of its uses with the score."""
        return self.expectation_gradient({name: -scores for name, scores in self.inputs.items()}, factors=factors)

    def kl_divergence(self, other: "Hypergraph") -> Any:
        """KL(self || other) in nats, where `other` is this hypergraph with other weights; inf if it forbids more."""
        mine, theirs = self.inputs, other.inputs
        if not self._has_structure_of(other):
            raise SemiringError("the two hypergraphs must have the same inputs, and differ in their weights alone")
        other_total = np.atleast_1d(other.log_partition())
        with np.errstate(invalid="ignore"):
            gaps = {name: np.where(theirs[name] > -np.inf, mine[name] - theirs[name], 0.0) for name in mine}
            total, gap = self._moments(Expectation(), [gaps]).goals.T
            divergence = np.where(total > -np.inf, np.maximum(gap - total + other_total, 0), 0.0)
        lost = {name: (theirs[name] == -np.inf) & (mine[name] > -np.inf) for name in mine}
        if any(cells.any() for cells in lost.values()):
            divergence[self._may_use(lost)] = np.inf
        return self._result(divergence)

    def _has_structure_of(self, other: "Hypergraph") -> bool:
        def parts(graph: Hypergraph) -> list[Any]:
            batch = graph._batch
            not_options = {*batch.layout.template.input_numbers, "lengths"}
            options = {name: value for name, value in graph._arguments.items() if name not in not_options}
            described = [getattr(graph._make, "function", None), options, {n: a.shape for n, a in graph.inputs.items()}]
            keys = [batch.arrays[key] for key in sorted(batch.layout.keys)]
            return [described, batch.layout.lengths, *keys, *getattr(graph, "_edges", ())]

        (mine, *my_arrays), (theirs, *their_arrays) = parts(self), parts(other)
        kinds_agree = self._follows_its_rules == other._follows_its_rules
        return kinds_agree and mine == theirs and all(map(np.array_equal, my_arrays, their_arrays))

    def _may_use(self, cells: Arrays) -> np.ndarray:
        """Which members have a derivation that uses one of the marked cells."""
        from semiring.constraints import indicator

        return np.atleast_1d(indicator(self, cells).best_score()) > 0

    def cross_entropy(self, other: "Hypergraph") -> Any:
        """The expected surprise, under `other`, of this hypergraph's derivations."""
        return self.entropy() + self.kl_divergence(other)

    # Maxima

    def _searched(self, find: Callable[..., Found], *options: int) -> Found:
        found = find(self._batch, *options)
        found.reader = self._reader
        return found

    def best(self) -> Best:
        """The derivation with the highest score. In a tie, the earliest rule and then the lowest indices win."""
        return Best(self._searched(finding.find_best), self.is_batch)

    def best_score(self) -> Any:
        """`best().score`, without finding the derivation."""
        return self._result(finding.best_scores(self._batch))

    def tally(self, best: Best, *names: str, factors: ArrayLike | None = None) -> Arrays:
        """How often the derivations of `best` use each cell of the named inputs, or of all: like `marginals`."""
        names, scales = self._wanted(names), self._factors(factors)
        tally = Tally(self._batch)
        tally.note_found(best._found, names)
        return {name: tally.add_to(name, np.zeros(self._batch.arrays[name].shape), scales) for name in names}

    def kbest(self, k: int) -> Any:
        """A list of the k best derivations, best first, or of as many as there are."""
        return self._result(self._searched(finding.find_kbest, _at_least(0, k, "k")).by_member())

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Any:
        """A list of n derivations, drawn independently and exactly. One seed gives one result."""
        return self._result(self._searched(finding.find_samples, _at_least(0, n, "n"), _state(seed)).by_member())

    def derivations(self) -> Any:
        """A lazy iterator over all derivations, best first."""
        lists: dict[int, list[list[Derivation]]] = {}

        def of_member(member: int) -> Iterator[Derivation]:
            done, k = 0, 16
            while True:
                if k not in lists:
                    lists[k] = self._searched(finding.find_kbest, k).by_member()
                yield from lists[k][member][done:]
                if len(lists[k][member]) < k:
                    return
                limits.ENUMERATION.check(k, "the enumeration")
                done, k = k, min(8 * k, limits.ENUMERATION.value + 1)

        return self._result([of_member(member) for member in range(self.size)])

    def beam(self, width: int) -> Best:
        """The best derivation that survives when, at each depth above the leaves, only the `width` best items do."""
        return Best(self._searched(finding.find_in_beam, _at_least(1, width, "width")), self.is_batch)

    def max_marginals(self, *names: str) -> Arrays:
        """For each cell, the score of the best derivation that uses it, or -inf."""
        return self._max_marginals(names, relative=False)

    def _max_marginals(self, names: tuple[str, ...], relative: bool) -> Arrays:
        """If `relative`, less each member's best score."""
        outside = Outside.MARGINALS if relative else Outside.TOTALS
        outcome = execute(self._batch, Pass(built_in(Viterbi), False, outside, self._wanted(names)))
        return {name: planes[0] for name, planes in outcome.marginals.items()}

    def minimum_risk(self, *names: str) -> Best:
        """The derivation whose cells have the greatest total of marginals, which is its score here.

        The cells are those of the named inputs: by default, of the one that gives the output, or else of all.
        """
        from semiring.constraints import indicator, output_inputs, own_inputs

        names = names or output_inputs(self)
        graph = own_inputs(self, names)
        if shared := [name for name in names if graph._batch.is_shared(name) and graph._batch.layout.size > 1]:
            raise SemiringError(
                f"the batch shares {shared[0]}, so its marginals are totals; decode each member, graph[i], alone"
            )
        return indicator(graph, graph.marginals(*names)).best()

    # Narrower hypergraphs

    def prune(self, margin: float) -> "Hypergraph":
        """Forbid each cell whose best derivation is more than `margin` below the best of all, which is always kept.

        A cell of an input that the batch shares is kept if any member keeps it.
        """
        from semiring.constraints import pruned

        return pruned(self, margin)

    def condition(
        self, *, require: Mapping[str, Any] | None = None, forbid: Mapping[str, Any] | None = None
    ) -> "Hypergraph":
        """Keep the derivations that use every required cell and no forbidden one.

        For each input, give a list of indices, with the member first in a batch, or a mask of the input's shape.
        """
        from semiring.constraints import conditioned

        return conditioned(self, require or {}, forbid or {})

    def given(self, output: Any) -> "Hypergraph":
        """Keep the derivations with this output (a list of outputs for a batch). Its marginals are observed counts."""
        from semiring.observed.keeping import given

        return given(self, output)

    def score(self, output: Any) -> Any:
        """The log of the total weight of the derivations with this output: its score, if it has just one."""
        from semiring.observed.scoring import scored

        return self._result(scored(self, output).scores)

    def log_probability(self, output: Any) -> Any:
        """-inf for an output that the model cannot derive."""
        scores, total = np.atleast_1d(self.score(output)), np.atleast_1d(self.log_partition())
        return self._result(np.minimum(scores - np.where(scores > -np.inf, total, 0), 0))

    # Charts

    @property
    def _chart_numbers(self) -> Numbers | None:
        return None

    def _chart_values(self, semiring: Semiring, given: Mapping[str, ArrayLike]) -> Values:
        values = self._values(given, any_objects=True)[0] if given else [self.inputs] * semiring.extra_values
        if len(values) != semiring.extra_values:
            raise SemiringError(f"this semiring takes {semiring.extra_values} values for each cell, not {len(values)}")
        return values

    def _chart(self, semiring: Semiring, outside: bool, given: Mapping[str, ArrayLike]) -> Chart:
        members = charts_of(self._batch, semiring, outside, self._chart_values(semiring, given))
        return Chart(
            semiring, members, bool(self._batch.batched or self._batch.starts) or len(members) != 1, self._chart_numbers
        )

    def inside(self, semiring: Semiring | type[Semiring], /, **values: ArrayLike) -> Chart:
        """Each item's total over its derivations. `values` go to a semiring that takes some; by default, the scores."""
        return self._chart(instance_of(semiring), False, values)

    def outside(self, semiring: Semiring | type[Semiring], /, **values: ArrayLike) -> Chart:
        """Each item's total over the ways to complete it to the goal."""
        if not instance_of(semiring).commutative:
            raise SemiringError("outside needs a semiring whose times commutes")
        return self._chart(instance_of(semiring), True, values)

    # Other forms

    def to_networkx(self, member: int = 0) -> "networkx.MultiDiGraph":
        """One member, with a node for each item and each edge."""
        from semiring.interchange import to_networkx

        return to_networkx(self, member)

    def _repr_svg_(self) -> str | None:
        from semiring.drawing import notebook_picture

        return notebook_picture(self)


_COMPONENTS = 4  # of a vector of values in one pass; more would not fit in registers
_REAL = Real()


@functools.lru_cache(maxsize=1024)
def _summing(algebra: Algebra, wanted: tuple[str, ...]) -> Pass:
    return Pass(algebra, algebra.semiring.commutative, Outside.MARGINALS if wanted else Outside.NONE, wanted)


@functools.cache
def _explicit() -> Any:
    """That module needs this one, and an import statement takes two microseconds at each call."""
    return importlib.import_module("semiring.explicit")


def _make_again(make: Callable[..., Hypergraph], arguments: Mapping[str, Any]) -> Hypergraph:
    return make(**arguments)


def _state(seed: int | np.random.Generator | None) -> int:
    """Members' streams follow on from it, so near seeds are spread apart. Making a generator takes 30 microseconds."""
    if type(seed) is int and 0 <= seed < 2**62:
        return seed * 0x9E3779B97F4A7C15 % 2**62
    return int(np.random.default_rng(seed).integers(2**62))


def _at_least(least: int, number: int, name: str) -> int:
    if not isinstance(number, int | np.integer) or number < least:
        raise SemiringError(f"{name} must be a whole number of {least} or more, not {number!r}")
    return min(int(number), 2**62)
