"""The kernel that reads out one of the k best derivations in a Viterbi chart. `kbest` tells it which.

A derivation takes the best edge into each item that it visits, except at its detours: the visits, counted from 0, at
which it takes another. An edge's loss is how far its score is below its item's, and a derivation's is its detours' sum.
Losses are kept as the bits of floats, which are in the same order.
"""

import functools
import math

import numpy as np

from semiring.engine.control import Int, Slot
from semiring.engine.edges import Cell
from semiring.engine.forms import Outline
from semiring.engine.lanes import Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.pooling import PooledWalk
from semiring.engine.records import SEARCH, position

COUNT, BEST, UNRANKED, SECOND_LOSS, EDGES = range(5)
"""An item's entry: how many edges it has, the best one, how many `kbest` has yet to rank (-1 before it starts), the
loss of the second best, and then each one's (loss, number)."""
LOSS, VISIT, ENTRY, RANK, OPTION_WORDS = range(5)
"""An option, which is a further detour that a derivation could take: the best edge of that entry not yet tried."""
ENDLESS = int(np.float64(math.inf).view(np.int64))


class _Detours(PooledWalk):
    """The search's `detours` are (visit, edge), latest first, after a row with no visit. Later visits add `options`."""

    header_words, edge_words = EDGES, 2

    def __init__(self, code: Emitter, outline: Outline) -> None:
        super().__init__(code, outline, 1)
        search = self.record.search
        self._detours, self._left, self._visit_count = search["detours"], Slot(code, search["detour_count"]), Slot(code)
        self._options, self._option_count = search["options"], Slot(code, search["option_count"])

    def open(self, item: Cell, entry: Int) -> None:
        code, (score,) = self.code, self.value(item)
        best, least, second = Slot(code), Slot(code, ENDLESS), Slot(code, ENDLESS)
        for edge, values in self.edges(item, entry):
            scores = [value[0] for value in values] or [code.constant(0)]
            loss = code.bits_of(code.subtracted(score, functools.reduce(code.added, scores)))
            entry[edge * 2 + EDGES], entry[edge * 2 + EDGES + 1] = loss, edge
            best.set(code.choose(loss.less(least.get()), edge, best.get(), predictable=False))
            second.set(code.least(second.get(), code.greatest(least.get(), loss)))
            least.set(code.least(least.get(), loss))
        entry[BEST], entry[UNRANKED], entry[SECOND_LOSS] = best.get(), -1, second.get()

    def choose_edge(self, item: Cell) -> None:
        code, entry = self.code, self.entry_of(item)
        visit, left, count = self._visit_count.get(), self._left.get(), self._option_count.get()
        self._visit_count.set(visit + 1)
        with code.when(left.is_zero()):
            self.record.require_room(count)
            option = self._options + count * (8 * OPTION_WORDS)
            option[LOSS], option[VISIT], option[ENTRY], option[RANK] = entry[SECOND_LOSS], visit, entry, 1
            self._option_count.set(count + code.choose(entry[SECOND_LOSS].less(ENDLESS), 1, 0))
        is_detour = visit.equals(self._detours[left * 2])
        self._left.set(left - code.choose(is_detour, 1, 0))
        self.follow_edge(item, code.choose(is_detour, self._detours[left * 2 + 1], entry[BEST]))

    def emit(self) -> None:
        code = self.code
        self.leave_if_goal_is(-math.inf)
        loss = code.load(code.row, code.integer(position(SEARCH, "loss")), 0)
        self.read_derivation(code.variable(code.subtracted(self.value(self.goal)[0], loss)))
        self.record.search["option_count"] = self._option_count.get()


@functools.cache
def detour_kernel(outline: Outline) -> int:
    return compile_kernel(f"detours {outline}", 1, lambda code: _Detours(code, outline).emit())
