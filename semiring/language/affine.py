"""Index expressions: whole multiples of lengths, steps and indices, plus a constant."""

import enum
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semiring.errors import BuilderError

_HINTS = {
    **dict.fromkeys((slice, range), "; for a range of values, write g.index(start, stop)"),
    **dict.fromkeys((list, np.ndarray), "; for several values, write g.listed(values)[g.index(len(values))]"),
}


class Role(enum.Enum):
    LENGTH = enum.auto()
    STEP = enum.auto()
    INDEX = enum.auto()


class Guard(NamedTuple):
    """What a builder learnt of the lengths while it was traced. Its rules hold for all lengths that agree."""

    difference: "Affine"
    compare: Callable[[int, int], bool]
    outcome: bool


@dataclass(eq=False)
class Variable:
    role: Role
    order: int
    """A length's position among the lengths; otherwise when it was made."""
    extent: "Affine | None" = None
    """An index runs from 0 to this."""
    example: int = 0
    """A length's value in the input that is being traced."""
    guards: list[Guard] = field(default_factory=list)
    holds: Callable[["Affine"], bool] | None = None
    """While a step's loop is traced: whether an expression in it is 0 or more, on the branch being taken."""


@dataclass(frozen=True, eq=False)
class Condition:
    """A comparison with a step: all of these are 0 or more."""

    at_least_zero: tuple["Affine", ...]

    def __and__(self, other: Any) -> Any:
        if not isinstance(other, Condition | bool):
            return bool(self) & other
        return Condition(self.at_least_zero + Condition.of(other).at_least_zero)

    __rand__ = __and__

    def __bool__(self) -> bool:
        return all(difference.is_at_least_zero() for difference in self.at_least_zero)

    def __or__(self, other: "Condition | bool") -> "Condition | bool":
        return bool(self) or other

    __ror__ = __or__

    def __eq__(self, other: object) -> bool:
        return bool(self) == other

    def __hash__(self) -> int:
        return hash(bool(self))

    @staticmethod
    def of(condition: "Condition | bool") -> "Condition":
        return condition if isinstance(condition, Condition) else Condition(() if condition else (Affine({}, -1),))


def _as_number(apply: Callable[..., Any]) -> Callable[..., Any]:
    """A method that works on the plain number that a length stands for."""
    return lambda self, *others: apply(int(self), *others)


def _both_ways(apply: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _as_number(apply), _as_number(lambda number, other: apply(other, number))


def _or_as_number(apply: Callable[[Any, Any], Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A method for whole numbers. With anything else, such as 0.5, a list or an array, a length is a plain number."""

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        def either(self: "Affine", other: Any) -> Any:
            if isinstance(other, (Affine, int, np.integer)) or not self.is_size:
                return method(self, other)
            return apply(int(self), other)

        return either

    return decorate


class Affine:
    """constant + sum of coefficient * variable; and, for a listed index, + listed[1][listed[0]].

    One that the lengths fix does all that an `int` does, though what is not affine ties a trace to those lengths.
    """

    __slots__ = ("constant", "listed", "terms")
    __array_priority__ = 1.0  # so that a numpy integer on the left defers to this class

    def __init__(
        self, terms: Mapping[Variable, int], constant: int = 0, listed: tuple[Variable, NDArray[Any]] | None = None
    ) -> None:
        self.terms = {variable: coefficient for variable, coefficient in terms.items() if coefficient}
        self.constant, self.listed = constant, listed

    @staticmethod
    def of(value: Any) -> "Affine":
        if isinstance(value, Affine):
            return value
        try:
            return Affine({}, operator.index(value))
        except TypeError:
            hint = _HINTS.get(type(value), "")
            raise BuilderError(f"an index is a whole number or a sum of indices, not {value!r}{hint}") from None

    @property
    def variables(self) -> set[Variable]:
        return {*self.terms, *(self.listed[:1] if self.listed else ())}

    @property
    def is_size(self) -> bool:
        """Whether the lengths alone fix it."""
        return all(variable.role is Role.LENGTH for variable in self.variables)

    def at(self, lengths: tuple[int, ...]) -> int:
        return self.constant + sum(coefficient * lengths[length.order] for length, coefficient in self.terms.items())

    @_or_as_number(operator.add)
    def __add__(self, other: Any) -> "Affine":
        other = Affine.of(other)
        terms = dict(self.terms)
        for variable, coefficient in other.terms.items():
            terms[variable] = terms.get(variable, 0) + coefficient
        listed = self.listed or other.listed
        if self.listed and other.listed:
            if self.listed[0] is not other.listed[0]:
                raise BuilderError("a rule may have one listed index")
            listed = (self.listed[0], self.listed[1] + other.listed[1])
        return Affine(terms, self.constant + other.constant, listed)

    __radd__ = __add__

    @_or_as_number(operator.mul)
    def __mul__(self, other: Any) -> "Affine":
        other = Affine.of(other)
        if other.variables and (not self.variables or not other.is_size):
            if not self.is_size:
                raise BuilderError("an index may be multiplied by a number or a length, but not by another index")
            return other * int(self)
        return self._times(int(other))

    __rmul__ = __mul__

    def _times(self, factor: int) -> "Affine":
        listed = (self.listed[0], self.listed[1] * factor) if self.listed and factor else None
        return Affine({v: c * factor for v, c in self.terms.items()}, self.constant * factor, listed)

    def __neg__(self) -> "Affine":
        return self._times(-1)

    @_or_as_number(operator.sub)
    def __sub__(self, other: Any) -> "Affine":
        return self + -Affine.of(other)

    def __rsub__(self, other: Any) -> "Affine":
        return -self + other

    def __pos__(self) -> "Affine":
        return self

    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __divmod__, __rdivmod__ = _both_ways(divmod)
    __pow__, __rpow__ = _both_ways(pow)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __invert__, __round__, __format__ = _as_number(operator.invert), _as_number(round), _as_number(format)
    bit_length, bit_count = _as_number(int.bit_length), _as_number(int.bit_count)

    def _example(self) -> int:
        return self.constant + sum(coefficient * length.example for length, coefficient in self.terms.items())

    def _decide(self, compare: Callable[[int, int], bool]) -> bool:
        outcome = compare(self._example(), 0)
        for length in list(self.terms)[:1]:
            length.guards.append(Guard(self, compare, outcome))
        return outcome

    def is_at_least_zero(self) -> bool:
        if self.is_size:
            return self._decide(operator.ge)
        moving = [variable for variable in self.variables if variable.role is not Role.LENGTH]
        step = max(moving, key=lambda variable: variable.order)  # an inner step is tested within the outer one's branch
        if not (step.holds and all(variable.holds for variable in moving)):
            raise BuilderError(
                "an index has many values at once, so it cannot be compared, as by if, min, max or abs; "
                "give each range of it a g.index(start, stop) and a rule of its own"
            )
        return step.holds(self)

    def __index__(self) -> int:
        if not self.is_size:
            if all(variable.holds or variable.role is Role.LENGTH for variable in self.variables) and not self.listed:
                raise BuilderError("a step is needed as a number")
            raise BuilderError(
                "an index has many values at once, but one number is needed here; make an array of weights an input, "
                "wrap a list of integers in g.listed, or loop over range()"
            )
        Affine(self.terms, self.constant - self._example())._decide(operator.eq)
        return self._example()

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        """numpy hides an error from `__index__`, and then tries this."""
        return np.array(int(self), dtype)

    def __hash__(self) -> int:
        return hash(int(self))

    def __iter__(self) -> Iterator[Any]:
        raise BuilderError("g.index is all its values at once, so use it with no loop; to loop, use g.steps or range")

    def __abs__(self) -> "Affine":
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    @_or_as_number(operator.ge)
    def __ge__(self, other: Any) -> Any:
        difference = self - other
        return difference._decide(operator.ge) if difference.is_size else Condition((difference,))

    @_or_as_number(operator.gt)
    def __gt__(self, other: Any) -> Any:
        return self - 1 >= other

    @_or_as_number(operator.le)
    def __le__(self, other: Any) -> Any:
        return Affine.of(other) >= self

    @_or_as_number(operator.lt)
    def __lt__(self, other: Any) -> Any:
        return self + 1 <= other

    @_or_as_number(operator.eq)
    def __eq__(self, other: object) -> Any:
        difference = self - other
        return difference._decide(operator.eq) if difference.is_size else Condition((difference, -difference))

    def __ne__(self, other: object) -> Any:
        return not self == other

    def same_terms(self, other: "Affine") -> bool:
        """Whether the two differ by a constant."""
        return self.terms == other.terms and self.listed is other.listed

    def is_same(self, other: "Affine") -> bool:
        return self.same_terms(other) and self.constant == other.constant

    def __str__(self) -> str:
        return str(int(self))

    def __repr__(self) -> str:
        return str(int(self)) if self.is_size else "<index>"
