"""The search for the best derivation in a Viterbi chart, as a kernel for each builder.

Every kernel adds an edge's operands in written order, so the best edge into an item is the first whose score equals
the item's.
"""

import functools
import math

from semiring.engine.edges import Cell, runs_into
from semiring.engine.forms import Outline
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import ABSENT
from semiring.engine.walk import Walk


class _Best(Walk):
    def choose_edge(self, item: Cell) -> None:
        code, (wanted,) = self.code, self.value(item)
        for run in runs_into(code, self.outline, item):
            with code.loop(code.integer(0), run.size) as edge:
                operands = run.operands(edge)
                scores = [self.value(cell)[0] for cell in operands if cell.kind != ABSENT] or [code.constant(0)]
                with code.when(code.equal(functools.reduce(code.added, scores), wanted).any(), likely=False):
                    self.follow(operands)

    def emit(self) -> None:
        self.leave_if_goal_is(-math.inf)
        self.read_derivation(self.code.variable(*self.value(self.goal)))


@functools.cache
def best_kernel(outline: Outline) -> int:
    return compile_kernel(f"best {outline}", 1, lambda code: _Best(code, outline, 1).emit())
