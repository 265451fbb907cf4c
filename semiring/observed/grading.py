"""Sums over just the derivations with the greatest total of marks, with no edge listed.

An alignment that lacks one of the output's matches is made of no forbidden cell, but its total of marks falls short.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring.engine.algebra import built_in
from semiring.engine.execution import Outcome, Values, execute, refuse_vast
from semiring.engine.formulas import maximum, where
from semiring.engine.passes import Outside, Pass
from semiring.hypergraph import Hypergraph
from semiring.observed.narrowing import Narrowed
from semiring.semirings import Semiring, Wide


@dataclass(frozen=True)
class _Graded(Wide):
    """(mantissa, exponent, the greatest total of marks): the weight is that of the derivations with that total."""

    zero: Any = (0.0, -math.inf, -math.inf)
    one: Any = (1.0, 0.0, 0.0)
    extra_values = 1

    def plus(self, a: Any, b: Any) -> Any:
        kept = ((own[0], where(own[2] < other[2], -math.inf, own[1])) for own, other in ((a, b), (b, a)))
        return *super().plus(*kept), maximum(a[2], b[2])

    def times(self, a: Any, b: Any) -> Any:
        return *super().times(a, b), a[2] + b[2]

    def lift(self, log_weight: Any, *values: Any) -> Any:
        return *Wide().lift(log_weight), where(log_weight > -math.inf, values[0], -math.inf)

    def normal_form(self, a: Any) -> Any:
        return *super().normal_form(a), a[2]

    def inverse(self, a: Any) -> Any:
        return *super().inverse(a), where(a[0] == 0.0, -math.inf, -a[2])

    def floats(self, a: Any) -> Any:
        """Of a marginal, whose marks are less the goal's."""
        return where(a[2] == 0.0, super().floats(a[:2]), 0.0)


class Fullest(Hypergraph):
    """It answers only `log_partition` and the marginals."""

    def __init__(self, narrowed: Narrowed) -> None:
        graph, self._marks = narrowed.graph, narrowed.marks
        super().__init__(graph._batch, graph._make, graph._arguments, None)

    def _sum(
        self, semiring: Semiring, values: Values = (), wanted: tuple[str, ...] = (), factors: Any = None
    ) -> Outcome:
        run = Pass(built_in(_Graded), False, Outside.MARGINALS if wanted else Outside.NONE, wanted)
        goals, marginals = execute(self._batch, run, [self._marks], self._factors(factors))
        if wanted:
            refuse_vast(goals[:, 1])
        with np.errstate(divide="ignore"):
            return Outcome(np.log(goals[:, :1]) + goals[:, 1:2] * math.log(2), marginals)
