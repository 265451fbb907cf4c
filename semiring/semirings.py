"""Semirings, each defined once. The same `plus` and `times` run on Python values, on scalars and on vector lanes.

An input holds log weights; `lift` turns one into a semiring's value, and takes -inf to `zero`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring.engine import formulas
from semiring.engine.formulas import maximum, minimum, where
from semiring.errors import SemiringError


class Semiring:
    """Subclass this, and give `zero`, `one`, `plus` and `times`; `lift` too unless your values are log weights.

    Over a float or a tuple of floats, arithmetic, comparisons, `if`, `min`, `max` and the usual functions of `math`
    and numpy are compiled. Anything else runs interpreted.
    """

    zero: Any
    one: Any
    commutative = True
    """Whether `times` commutes. If not, operands keep their written order and `outside` is refused."""
    extra_values = 0
    """How many values `lift` takes after the log weight."""

    def plus(self, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def times(self, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def lift(self, log_weight: Any, *values: Any) -> Any:
        """The value of a cell with this log weight."""
        return where(log_weight > -math.inf, log_weight, self.zero)

    def normal_form(self, a: Any) -> Any:
        """An equal value, as it is to be kept in a chart."""
        return a


def instance_of(semiring: Semiring | type[Semiring]) -> Semiring:
    """A semiring that takes no arguments may be named by its class."""
    if not issubclass(semiring if isinstance(semiring, type) else type(semiring), Semiring):
        raise SemiringError(f"a semiring is a subclass of semiring.Semiring, or an instance of one, not {semiring!r}")
    ring = semiring() if isinstance(semiring, type) else semiring
    for name in ("zero", "one", "plus", "times"):
        if not hasattr(ring, name) or getattr(getattr(ring, name), "__func__", None) in (Semiring.plus, Semiring.times):
            raise SemiringError(f"{type(ring).__name__} has no {name}; a semiring needs zero, one, plus and times")
    return ring


@dataclass(frozen=True)
class Real(Semiring):
    """Total weight."""

    zero = 0.0
    one = 1.0

    def plus(self, a: Any, b: Any) -> Any:
        return a + b

    def times(self, a: Any, b: Any) -> Any:
        return a * b

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return np.exp(log_weight)

    def number(self, x: Any) -> Any:
        """The value that stands for the real number x."""
        return x

    def inverse(self, a: Any) -> Any:
        """1 / a; and zero for zero, so that a graph with no derivation has marginals of 0."""
        return where(a == 0.0, 0.0, 1.0 / where(a == 0.0, 1.0, a))

    def floats(self, a: Any) -> Any:
        """The plain numbers that a value stands for."""
        return a


@dataclass(frozen=True)
class Wide(Real):
    """Reals as (mantissa, exponent of two), which neither underflow nor overflow, and need no exp for each edge."""

    zero: Any = (0.0, -math.inf)
    one: Any = (1.0, 0.0)

    def plus(self, a: Any, b: Any) -> Any:
        first = a[1] > b[1]
        gap = -abs(a[1] - b[1])  # NaN for two zeros, which the comparison below discards
        scale = formulas.power_of_two(where(gap > -900.0, gap, -1023.0))
        return where(first, a[0], b[0]) + where(first, b[0], a[0]) * scale, where(first, a[1], b[1])

    def times(self, a: Any, b: Any) -> Any:
        return a[0] * b[0], a[1] + b[1]

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return self.normal_form(formulas.split_exp(log_weight))

    def normal_form(self, a: Any) -> Any:
        exponent = minimum(formulas.exponent_of(a[0]), 1022.0)
        return a[0] * formulas.power_of_two(-exponent), where(a[0] == 0.0, -math.inf, a[1] + exponent)

    def number(self, x: Any) -> Any:
        return self.normal_form((x, 0.0))

    def inverse(self, a: Any) -> Any:
        return super().inverse(a[0]), where(a[0] == 0.0, -math.inf, -a[1])

    def floats(self, a: Any) -> Any:
        return formulas.scaled(*a)


@dataclass(frozen=True)
class Log(Semiring):
    """Log of the total weight. -inf is zero, and stays -inf under `times` because no value is +inf."""

    zero = -math.inf
    one = 0.0

    def plus(self, a: Any, b: Any) -> Any:
        return np.logaddexp(a, b)

    def times(self, a: Any, b: Any) -> Any:
        return a + b

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return log_weight


@dataclass(frozen=True)
class Viterbi(Log):
    """The best score."""

    def plus(self, a: Any, b: Any) -> Any:
        return maximum(a, b)

    def inverse(self, a: Any) -> Any:
        return where(a > -math.inf, -a, a)


@dataclass(frozen=True)
class MinPlus(Semiring):
    """The least cost, where a cell's cost is minus its log weight: the tropical semiring of OpenFst."""

    zero = math.inf
    one = 0.0

    def plus(self, a: Any, b: Any) -> Any:
        return minimum(a, b)

    def times(self, a: Any, b: Any) -> Any:
        return a + b

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return 0.0 - log_weight


@dataclass(frozen=True)
class MaxMin(Semiring):
    """The bottleneck: the greatest, over derivations, of the least log weight that one uses."""

    zero = -math.inf
    one = math.inf

    def plus(self, a: Any, b: Any) -> Any:
        return maximum(a, b)

    def times(self, a: Any, b: Any) -> Any:
        return minimum(a, b)


@dataclass(frozen=True)
class Counting(Semiring):
    """The number of derivations that use no cell of -inf, as an exact integer."""

    zero = 0
    one = 1

    def plus(self, a: Any, b: Any) -> Any:
        return a + b

    def times(self, a: Any, b: Any) -> Any:
        return a * b

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return where(log_weight > -math.inf, self.one, self.zero)


@dataclass(frozen=True)
class Boolean(Counting):
    """Whether there is a derivation that uses no cell of -inf."""

    zero = False
    one = True

    def plus(self, a: Any, b: Any) -> Any:
        return maximum(a, b)


@dataclass(frozen=True)
class Entropy(Semiring):
    """(log of the total weight, entropy). `plus` mixes its two sides by their posteriors, so nothing large cancels."""

    zero = (-math.inf, 0.0)
    one = (0.0, 0.0)

    def plus(self, a: Any, b: Any) -> Any:
        ratio, log_ratio = formulas.ratio_of_logs(a[0], b[0])
        log_growth = formulas.log1p_of_ratio(ratio)
        likelier, other = where(a[0] > b[0], a[1], b[1]), where(a[0] > b[0], b[1], a[1])
        mixed = (likelier + ratio * (other - log_ratio)) / (1.0 + ratio)
        return maximum(a[0], b[0]) + log_growth, mixed + log_growth

    def times(self, a: Any, b: Any) -> Any:
        return a[0] + b[0], a[1] + b[1]

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return log_weight, 0.0

    def normal_form(self, a: Any) -> Any:
        return a[0], where(a[0] > -math.inf, a[1], 0.0)


@dataclass(frozen=True)
class Expectation(Semiring):
    """(p, r1, ..., r_size): total weight, and the weighted total of each of `size` values (Li and Eisner 2009).

    Over another expectation semiring it is of second order: `Expectation(base=Expectation())` has ((p, r), (s, t)).
    """

    size: int = 1
    base: "Real | Expectation" = Real()

    def __post_init__(self) -> None:
        object.__setattr__(self, "zero", self.number(0.0))
        object.__setattr__(self, "one", self.number(1.0))
        object.__setattr__(self, "extra_values", self.base.extra_values + self.size)

    def plus(self, a: Any, b: Any) -> Any:
        return tuple(map(self.base.plus, a, b))

    def times(self, a: Any, b: Any) -> Any:
        plus, times = self.base.plus, self.base.times
        return times(a[0], b[0]), *(plus(times(a[0], s), times(r, b[0])) for r, s in zip(a[1:], b[1:], strict=True))

    def lift(self, log_weight: Any, *values: Any) -> Any:
        p = self.base.lift(log_weight, *values[: -self.size])
        own = (where(log_weight > -math.inf, value, 0.0) for value in values[-self.size :])
        return p, *(self.base.times(p, self.base.number(value)) for value in own)

    def normal_form(self, a: Any) -> Any:
        return tuple(map(self.base.normal_form, a))

    def number(self, x: Any) -> Any:
        return self.base.number(x), *[self.base.zero] * self.size

    def inverse(self, a: Any) -> Any:
        times, inverse = self.base.times, self.base.inverse(a[0])
        negated = times(inverse, self.base.number(-1.0))
        return inverse, *(times(times(r, inverse), negated) for r in a[1:])

    def floats(self, a: Any) -> Any:
        return tuple(map(self.base.floats, a))


class Product(Semiring):
    """Two semirings side by side: values are pairs."""

    def __init__(self, first: Semiring | type[Semiring], second: Semiring | type[Semiring]) -> None:
        self.first, self.second = instance_of(first), instance_of(second)
        self.zero, self.one = (self.first.zero, self.second.zero), (self.first.one, self.second.one)
        self.commutative = self.first.commutative and self.second.commutative
        self.extra_values = self.first.extra_values + self.second.extra_values

    def plus(self, a: Any, b: Any) -> Any:
        return self.first.plus(a[0], b[0]), self.second.plus(a[1], b[1])

    def times(self, a: Any, b: Any) -> Any:
        return self.first.times(a[0], b[0]), self.second.times(a[1], b[1])

    def lift(self, log_weight: Any, *values: Any) -> Any:
        cut = self.first.extra_values
        return self.first.lift(log_weight, *values[:cut]), self.second.lift(log_weight, *values[cut:])

    def normal_form(self, a: Any) -> Any:
        return self.first.normal_form(a[0]), self.second.normal_form(a[1])


def widened(semiring: Any) -> Any:
    """The same semiring with wide reals in place of plain ones."""
    if type(semiring) is Real:
        return Wide()
    if type(semiring) is Expectation:
        return Expectation(semiring.size, widened(semiring.base))
    if type(semiring) is Product:
        return Product(widened(semiring.first), widened(semiring.second))
    return semiring
