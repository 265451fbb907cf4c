"""Arithmetic written in plain Python, recorded as a formula that a kernel can replay on any number of lanes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

LN2 = math.log(2)
_LN2_HIGH = round(LN2 * 2**32) / 2**32  # its products with exponents up to 2^21 are exact
_LN2_LOW = -4.2009150726810846e-11  # ln 2 - _LN2_HIGH, to full precision
_MOST_PATHS = 512
_EXP_TAIL = (
    0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062, 0.0013888888917213717,
    0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06, 2.7620088445409746e-07,
    2.510038549551032e-08,
)  # fmt: skip
"""Chebyshev's interpolant of (e^x - 1 - x) / x^2 for |x| <= ln 2 / 2. It gives e^x to 2e-17."""


class Formula(NamedTuple):
    """Straight-line code. A step is ("argument", i), ("constant", hex) or (operation, earlier step, ...)."""

    steps: tuple[tuple[Any, ...], ...]
    results: tuple[int, ...]


class _Recording:
    def __init__(self) -> None:
        self.steps: dict[tuple[Any, ...], int] = {}
        self.answers: dict[int, bool] = {}  # what each `if` on the path in hand was told

    def add(self, *step: Any) -> "Traced":
        return Traced(self.steps.setdefault(step, len(self.steps)))


_recording: ContextVar[_Recording] = ContextVar("recording")


def _traced(value: Any) -> "Traced":
    if isinstance(value, Traced):
        return value
    if not is_number(value):
        raise TypeError(f"{value!r} is not a float")
    return _recording.get().add("constant", float(value).hex())


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating | np.bool_)


def _apply(operation: str, *values: Any) -> "Traced":
    return _recording.get().add(operation, *(_traced(value).step for value in values))


def _operator(operation: str, swapped: bool = False) -> Callable[..., "Traced"]:
    return lambda *values: _apply(operation, *(values[::-1] if swapped else values))


def _logical(operation: str) -> Callable[..., "Traced"]:
    def combine(*values: Any) -> "Traced":
        steps = list(_recording.get().steps)
        if not all(isinstance(v, Traced) and steps[v.step][0] in ("<", "<=", "==", "!=", "and", "or") for v in values):
            raise TypeError("& and | can be compiled only between comparisons")
        return _apply(operation, *values)

    return combine


class Traced:
    """Stands for a float, or for the truth of a comparison, while a function is recorded."""

    def __init__(self, step: int) -> None:
        self.step = step

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __lt__, __gt__ = _operator("<"), _operator("<", swapped=True)
    __le__, __ge__ = _operator("<="), _operator("<=", swapped=True)
    __and__, __or__ = _logical("and"), _logical("or")
    __neg__, __abs__ = _operator("negative"), _operator("fabs")

    def __eq__(self, other: object) -> Any:
        return _apply("==", self, other)

    def __ne__(self, other: object) -> Any:
        return _apply("!=", self, other)

    def __pow__(self, power: Any) -> Any:
        if not isinstance(power, int) or power < 1:
            raise TypeError("only a positive whole power can be compiled")
        return self if power == 1 else self * self ** (power - 1)

    def __bool__(self) -> bool:
        return _recording.get().answers.setdefault(self.step, True)

    def __array_ufunc__(self, function: np.ufunc, method: str, *values: Any) -> Any:
        if function.__name__ not in FUNCTIONS:
            return NotImplemented
        return FUNCTIONS[function.__name__](*map(_traced, values))

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        return where(*values) if function is np.where else NotImplemented


def parameter() -> Traced:
    """A whole number that is given only when a kernel is called."""
    return _apply("parameter")


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice with no branch."""
    if isinstance(condition, Traced):
        return _apply("select", condition, if_true, if_false)
    return if_true if condition else if_false


def maximum(a: Any, b: Any) -> Any:
    """The larger; `b` if either is NaN, as in the processor's own instruction."""
    return where(a > b, a, b)


def minimum(a: Any, b: Any) -> Any:
    return where(a < b, a, b)


def power_of_two(exponent: Any) -> Any:
    """2^exponent for a whole exponent from -1022 to 1023, and 0 for -1023."""
    if isinstance(exponent, Traced):
        return _apply("power_of_two", exponent)
    return 2.0**exponent if exponent > -1023 else 0.0


def exponent_of(x: Any) -> Any:
    """floor(log2 |x|), and -1023 for zero."""
    if isinstance(x, Traced):
        return _apply("exponent_of", abs(x))
    return float(max(math.frexp(x)[1] - 1, -1023)) if x else -1023.0


def scaled(mantissa: Any, exponent: Any) -> Any:
    """mantissa * 2^exponent for a whole exponent, which overflows and underflows as a true product does."""
    exponent = minimum(maximum(exponent, -2000.0), 2000.0)
    if isinstance(mantissa, Traced) or isinstance(exponent, Traced):
        return _apply("scaled", mantissa, exponent)
    return np.ldexp(mantissa, int(exponent))


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _reduced(x: Any) -> tuple[Any, Any]:
    """(r, k) with x = r + k ln 2."""
    exponent = np.rint(x * (1 / LN2))
    return x - exponent * _LN2_HIGH - exponent * _LN2_LOW, exponent


def _exp_of_small(x: Any) -> Any:
    """Odd and even terms are summed apart, which halves the chain of steps that wait on one another."""
    square = x * x
    return 1.0 + (x + square * (_polynomial(square, _EXP_TAIL[::2]) + x * _polynomial(square, _EXP_TAIL[1::2])))


def split_exp(x: Any) -> tuple[Any, Any]:
    """(mantissa, exponent) of e^x for any finite x, and (0, 0) for -inf."""
    allowed = x > -math.inf
    rest, exponent = _reduced(minimum(maximum(where(allowed, x, 0.0), -1e300), 1e300))
    # Past 2^53 the rounding of x leaves no meaningful remainder; the clamp keeps the mantissa positive.
    return where(allowed, _exp_of_small(minimum(maximum(rest, -0.5), 0.5)), 0.0), exponent


def _exp(x: Traced) -> Any:
    """-inf gives 0 with no underflow."""
    rest, exponent = _reduced(minimum(maximum(x, -1000.0), 1000.0))
    return _apply("scaled", where(x > -math.inf, _exp_of_small(rest), 0.0), exponent)


def _log_ratio(z: Traced) -> Any:
    """log((1 + z) / (1 - z)) for |z| <= 0.172."""
    return z * _polynomial(z * z, [2 / (2 * k + 1) for k in range(11)])


def _log(x: Traced) -> Any:
    tiny = x < 2.0**-1000
    normal = x * where(tiny, 2.0**100, 1.0)
    exponent = exponent_of(normal * math.sqrt(0.5)) + 1.0
    mantissa = scaled(normal, -exponent)
    result = (exponent - where(tiny, 100.0, 0.0)) * LN2 + _log_ratio((mantissa - 1.0) / (mantissa + 1.0))
    return where(x > 0.0, where(x < math.inf, result, x), where(x == 0.0, -math.inf, math.nan))


def _log1p(x: Traced) -> Any:
    rounded = 1.0 + x  # the quotient below cancels this sum's rounding
    return where((rounded == 1.0) | (x == math.inf), x, _log(rounded) * (x / (rounded - 1.0)))


def log1p_of_ratio(ratio: Any) -> Any:
    """log(1 + ratio) for a ratio from 0 to 1, at half the cost of the general function."""
    high = ratio > math.sqrt(2) - 1
    return where(high, LN2, 0.0) + _log_ratio(where(high, ratio - 1.0, ratio) / (ratio + where(high, 3.0, 2.0)))


def ratio_of_logs(a: Any, b: Any) -> tuple[Any, Any]:
    """(smaller / larger, its log) of two log weights; both 0 where the smaller is negligible or is -inf."""
    gap = minimum(a, b) - maximum(a, b)
    matters = gap > -700.0
    gap = where(matters, gap, 0.0)
    rest, exponent = _reduced(gap)
    return where(matters, _exp_of_small(rest) * power_of_two(exponent), 0.0), gap


def logaddexp(a: Any, b: Any) -> Any:
    return maximum(a, b) + log1p_of_ratio(ratio_of_logs(a, b)[0])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _operator(name) for name in ("add", "subtract", "multiply", "divide", "negative")},
    **{name: _operator(name) for name in ("fabs", "sqrt", "rint", "floor", "ceil")},
    "absolute": abs,
    "less": Traced.__lt__,
    "less_equal": Traced.__le__,
    "greater": Traced.__gt__,
    "greater_equal": Traced.__ge__,
    "equal": Traced.__eq__,
    "not_equal": Traced.__ne__,
    "maximum": maximum,
    "minimum": minimum,
    "exp": _exp,
    "log": _log,
    "log1p": _log1p,
    "logaddexp": logaddexp,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
}
"""The numpy and `math` functions that can be recorded, by name."""


def flattened(value: Any) -> Iterator[Any]:
    """The leaves of nested tuples, in order."""
    if isinstance(value, tuple):
        for part in value:
            yield from flattened(part)
    else:
        yield value


def shaped_like(example: Any, leaves: Iterator[Any]) -> Any:
    """The inverse of `flattened`."""
    if not isinstance(example, tuple):
        return next(leaves)
    parts = [shaped_like(part, leaves) for part in example]
    return example._make(parts) if hasattr(example, "_make") else tuple(parts)


def record(function: Callable[..., Any], *examples: Any) -> Formula:
    """Record `function` on arguments shaped like `examples`. Every way through its `if`s is run, and then joined.

    Raises TypeError for a function that does something else with its arguments than arithmetic.
    """
    recording = _Recording()
    token = _recording.set(recording)
    leaves = (recording.add("argument", i) for i, _ in enumerate(flattened(examples)))
    arguments = shaped_like(examples, leaves)
    paths = iter(range(_MOST_PATHS))

    def joined(given: dict[int, bool]) -> list[Traced]:
        if next(paths, None) is None:
            raise TypeError("too many branches to compile")
        answers = recording.answers = dict(given)
        results = [_traced(leaf) for leaf in flattened(function(*arguments))]
        asked = list(answers)
        for position in reversed(range(len(given), len(asked))):
            otherwise = joined({step: answers[step] for step in asked[:position]} | {asked[position]: False})
            results = [
                a if a.step == b.step else where(Traced(asked[position]), a, b)
                for a, b in zip(results, otherwise, strict=True)
            ]
        return results

    try:
        results = joined({})
    finally:
        _recording.reset(token)
    return Formula(tuple(recording.steps), tuple(result.step for result in results))
