"""The search for the best derivation in a Viterbi chart, as a kernel for each builder.

The best edge into an item is the first whose score equals the item's.
"""

import functools
import math

from semiring.engine.edges import Cell, runs_into
from semiring.engine.forms import Outline
from semiring.engine.machine_code import compile_kernel
from semiring.engine.walk import Walk


class _Best(Walk):
    def choose_edge(self, item: Cell) -> None:
        code, (wanted,) = self.code, self.value(item)
        for run in runs_into(code, self.outline, item):
            with code.loop(code.integer(0), run.size) as edge:
                operands = run.operands(edge)
                with code.when(code.equal(self.score_of(operands), wanted).any(), likely=False):
                    self.follow(operands)

    def emit(self) -> None:
        self.leave_if_goal_is(-math.inf)
        self.read_derivation(self.code.variable(*self.value(self.goal)))


@functools.cache
def best_kernel(outline: Outline) -> int:
    return compile_kernel(f"best {outline}", 1, lambda code: _Best(code, outline, 1).emit())
