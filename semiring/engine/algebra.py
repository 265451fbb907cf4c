"""A semiring as kernels need it: each of its operations recorded as a formula."""

import copy
import functools
import math
import types
from collections.abc import Callable, Hashable
from typing import Any, cast

import numpy as np

from semiring.engine import formulas
from semiring.engine.formulas import Formula, flattened, record
from semiring.engine.kernels import Arithmetic
from semiring.semirings import Expectation, Real, Semiring, widened

_NEARLY_ONE = 1 + 5e-10  # up to here it is rounding that puts a probability above 1
_HEADROOM = 2.0**64


class Algebra:
    def __init__(self, semiring: Semiring) -> None:
        self.semiring = semiring
        self._recordable = recordable = _with_recordable_math(semiring)
        zero = semiring.zero
        self.zero, self.one = (tuple(map(float, flattened(value))) for value in (zero, semiring.one))
        self.planes, self.zero_array = len(self.zero), np.array(self.zero)
        self.scores_and_values = (0.0,) * (1 + semiring.extra_values)
        self.room = max(self.planes, len(self.scores_and_values))
        """The planes of a chart, whose cells hold a score and its values before they are lifted."""
        self.arithmetic = Arithmetic(
            self.zero,
            record(recordable.plus, zero, zero),
            record(recordable.times, zero, zero),
            record(recordable.normal_form, zero),
        )
        self.lift = record(recordable.lift, *self.scores_and_values)
        results = (self.one, self.lift.results, *(formula.results for formula in self.arithmetic[1:]))
        if any(len(result) != self.planes for result in results):
            raise TypeError("a compiled semiring's values all have the shape of its zero")
        self.may_leave_range = widened(semiring) != semiring
        """Whether it has plain reals, which can underflow or overflow."""
        self._headroom = _HEADROOM if self.may_leave_range else 1.0

    @functools.cached_property
    def shifted_lift(self) -> Formula:
        def lift(cell: tuple[Any, ...], peak: Any) -> Any:
            return self._recordable.lift(cell[0] - formulas.where(peak > -math.inf, peak, 0.0), *cell[1:])

        return record(lift, self.scores_and_values, 0.0)

    @functools.cached_property
    def rescale(self) -> Formula:
        def rescale(value: tuple[Any, ...], total: Any) -> Any:
            exponent = formulas.where(total > 0.0, formulas.minimum(formulas.exponent_of(total), 1022.0), 0.0)
            return tuple(part * formulas.power_of_two(-exponent) for part in value)

        return record(rescale, self.zero, 0.0)

    @functools.cached_property
    def seed(self) -> Formula:
        """The goal's outside value from its inside value: the inverse, so that results come out normalised."""
        return record(self._recordable.inverse, self.semiring.zero)

    @functools.cached_property
    def raised_seed(self) -> Formula:
        """Outside values of plain reals carry a factor that `marginal` takes out. Where one underflows, it loses under
        2^-1074, which an inside value multiplies by under 2^1024; so that costs a marginal no more than 2^-114."""
        return record(lambda goal: _scaled(self._recordable.inverse(goal), self._headroom), self.semiring.zero)

    @functools.cached_property
    def floats(self) -> Formula:
        return record(self._recordable.floats, self.semiring.zero)

    @functools.cached_property
    def marginal(self) -> Formula:
        """Plain numbers from a cell's inside and outside values."""
        semiring = self.semiring

        def marginal(inside: Any, outside: Any) -> Any:
            if not isinstance(semiring, Real | Expectation):
                return semiring.times(inside, outside)
            uses, *moments = _scaled(semiring.floats(semiring.times(inside, outside)), 1 / self._headroom)
            return formulas.where(uses < _NEARLY_ONE, formulas.minimum(uses, 1.0), uses), *moments

        return record(marginal, semiring.zero, semiring.zero)


def _scaled(value: Any, factor: float) -> tuple[Any, ...]:
    return tuple(part if factor == 1 else part * factor for part in flattened(value))


@functools.cache
def constant(value: tuple[float, ...]) -> Formula:
    return record(lambda: value)


@functools.cache
def identity(planes: int) -> Formula:
    return record(lambda value: value, (0.0,) * planes)


_by_formulas: dict[object, Algebra] = {}


def algebra_of(semiring: Semiring) -> Algebra:
    """Raises TypeError for one that cannot be compiled. Semirings that record alike share their compiled programs."""
    if type(semiring) is Real:  # the commonest, and worth a microsecond
        return built_in(Real)
    try:
        return _remembered(cast(Hashable, type(semiring)), tuple(vars(semiring).items()))
    except TypeError:
        return _interned(semiring)


@functools.lru_cache(maxsize=256)
def _remembered(kind: Any, state: tuple[tuple[str, Any], ...]) -> Algebra:
    semiring = object.__new__(kind)
    vars(semiring).update(state)
    return _interned(semiring)


def _interned(semiring: Semiring) -> Algebra:
    algebra = Algebra(semiring)
    return _by_formulas.setdefault((type(semiring), algebra.arithmetic, algebra.lift, algebra.one), algebra)


def _with_recordable_math(semiring: Semiring) -> Any:
    """A copy whose methods call recordable functions where they name those of `math`, which take only floats."""
    functions = {name: _or_recorded(name) for name in formulas.FUNCTIONS if hasattr(math, name)}
    replacements: dict[int, Any] = {id(getattr(math, name)): function for name, function in functions.items()}
    replacements[id(math)] = types.SimpleNamespace(**(vars(math) | functions))

    def replaced(value: Any, module: str) -> Any:
        if id(value) not in replacements and isinstance(value, types.FunctionType) and value.__module__ == module:
            names = dict(value.__globals__)
            twin = types.FunctionType(value.__code__, names, None, value.__defaults__, value.__closure__)
            twin.__kwdefaults__, replacements[id(value)] = value.__kwdefaults__, twin
            names.update({name: replaced(names[name], module) for name in value.__code__.co_names if name in names})
        return replacements.get(id(value), value)

    twin = copy.copy(semiring)
    for name in dir(semiring):
        value = getattr(semiring, name)
        function = getattr(value, "__func__", value)
        if isinstance(value, Semiring):
            vars(twin)[name] = _with_recordable_math(value)
        elif isinstance(function, types.FunctionType) and function.__module__ != Semiring.__module__:
            function = replaced(function, function.__module__)
            vars(twin)[name] = function.__get__(twin) if getattr(value, "__self__", None) is semiring else function
    return twin


def _or_recorded(name: str) -> Callable[[Any], Any]:
    return lambda x: formulas.FUNCTIONS[name](x) if isinstance(x, formulas.Traced) else getattr(math, name)(x)


@functools.cache
def built_in(kind: type[Semiring]) -> Algebra:
    return _interned(kind())
