"""Sums over just the derivations that use as many of an output's cells as there are, with no edge listed.

An alignment that lacks one of the output's matches is made of no forbidden cell. But if each match multiplies its
weight by a vast power of two, which wide reals hold exactly, then it vanishes beside those that have them all.
"""

import math
from typing import Any

import numpy as np

from semiring.constraints import indicator
from semiring.engine.algebra import built_in
from semiring.engine.execution import Outcome, Values, execute
from semiring.engine.marking import LEAST_MARK
from semiring.engine.passes import Outside, Pass
from semiring.hypergraph import Arrays, Hypergraph
from semiring.observed.narrowing import Narrowed
from semiring.semirings import Semiring, Wide

MODERATE = 2.0**32
"""Scores within this of 0 cannot make up for a cell."""
_GRADE, _MOST_CELLS = 2.0**36, 2**16
_ABOVE_MARKS = 4 * LEAST_MARK


class _Graded(Wide):
    extra_values = 1

    def lift(self, log_weight: Any, *values: Any) -> Any:
        mantissa, exponent = super().lift(log_weight)
        return mantissa, exponent + values[0]


class Fullest(Hypergraph):
    """It answers only `log_partition` and the marginals; and rightly where the former is MODERATE."""

    def __init__(self, narrowed: Narrowed) -> None:
        graph = narrowed.graph
        super().__init__(graph._batch, graph._make, graph._arguments, None)
        self._grades: Arrays = {name: np.where(marks > 0, _GRADE, 0.0) for name, marks in narrowed.marks.items()}
        self._counts = np.array([sum(len(cells.indices) for cells in (own or {}).values()) for own in narrowed.named])
        # With `most`, this shows that no derivation has more cells than the output, or as many but other ones.
        rests = {name: np.where(marks > 0, _ABOVE_MARKS - marks, 0) for name, marks in narrowed.marks.items()}
        most_rest = indicator(graph, rests).best_score()
        is_full = (narrowed.most == narrowed.wanted) & (most_rest == self._counts * _ABOVE_MARKS - narrowed.wanted)
        self.has_output = is_full & (self._counts <= _MOST_CELLS) & (graph.best_score() < MODERATE)
        """For which members the fullest derivations are those with the output's cells."""

    def _sum(
        self, semiring: Semiring, values: Values = (), wanted: tuple[str, ...] = (), factors: Any = None
    ) -> Outcome:
        run = Pass(built_in(_Graded), False, Outside.MARGINALS if wanted else Outside.NONE, wanted)
        goals, marginals = execute(self._batch, run, [self._grades], self._factors(factors))
        with np.errstate(divide="ignore"):
            totals = np.log(goals[:, 0]) + (goals[:, 1] - self._counts * _GRADE) * math.log(2)
        return Outcome(totals[:, None], marginals)
