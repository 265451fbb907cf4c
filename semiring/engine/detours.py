"""The kernel that reads out one of the k best derivations in a Viterbi chart. `kbest` tells it which.

A derivation takes the best edge into each item that it visits, except at its detours: the visits, counted from 0, at
which it takes another. Nothing is ever subtracted, so a huge weight costs no digits to a derivation that lacks it.
"""

import functools
import math
from typing import Any

import numpy as np

from semiring.engine.control import Fields, Int, Slot
from semiring.engine.edges import Cell
from semiring.engine.forms import Outline
from semiring.engine.lanes import Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.pooling import PooledWalk
from semiring.engine.records import SEARCH, position

SCORED = np.dtype([("score", float), ("number", np.int64)], align=True)
ENTRY = np.dtype([("count", np.int64), ("best", np.int64), ("unranked", np.int64), ("second", float)], align=True)
"""Of an item: how many edges it has, the best one, how many `kbest` has yet to rank (-1 before it starts), and the
score of the second best. Each edge follows, as SCORED."""
OPTION = np.dtype([("score", float), ("rest", float), *((n, np.int64) for n in ("visit", "entry", "rank"))], align=True)
"""A further detour that a derivation could take: the best edge of that entry not yet tried. The derivation would then
have this `score`, of which the `rest` lies outside the item."""


class _Detours(PooledWalk):
    """The search's `detours` are (visit, edge), latest first, after a row with no visit. Later visits add `options`.

    `waiting` has, for each depth of the stack, the total score of the items on it.
    """

    header_words, edge_words = ENTRY.itemsize // 8, SCORED.itemsize // 8

    def __init__(self, code: Emitter, outline: Outline) -> None:
        super().__init__(code, outline, 1)
        search = self.record.search
        self._detours, self._left, self._visit_count = search["detours"], Slot(code, search["detour_count"]), Slot(code)
        self._options, self._option_count = search["options"], Slot(code, search["option_count"])
        self._waiting, self._weights_so_far = search["waiting"], code.variable(code.constant(0))
        code.store(code.constant(0), self._waiting, 0, 0)

    def open(self, item: Cell, entry: Int) -> None:
        code, fields, best = self.code, Fields(ENTRY, entry), Slot(self.code)
        highest, second = (code.variable(code.constant(-math.inf)) for _ in range(2))
        for edge, operands in self.edges(item, entry):
            score, row = self.score_of(operands), Fields(SCORED, entry + ENTRY.itemsize).after(edge)
            row["score"], row["number"] = code.bits_of(score), edge
            is_best = code.greater(score, before := code.read(highest))
            best.set(code.choose(is_best.any(), edge, best.get(), predictable=False))
            code.write(second, code.larger(code.smaller(score, before), code.read(second)))
            code.write(highest, code.larger(score, before))
        fields["best"], fields["unranked"], fields["second"] = best.get(), -1, code.bits_of(code.read(second))

    def _waiting_score(self) -> Any:
        return self.code.load(self._waiting, self.depth.get(), 0)

    def push(self, cell: Cell) -> None:
        below = self._waiting_score()
        super().push(cell)
        total = below if cell.sources else self.code.added(below, *self.value(cell))
        self.code.store(total, self._waiting, self.depth.get(), 0)

    def follow(self, operands: list[Cell]) -> None:
        weights = self.score_of([cell for cell in operands if cell.sources])
        self.code.write(self._weights_so_far, self.code.added(self.code.read(self._weights_so_far), weights))
        super().follow(operands)

    def choose_edge(self, item: Cell) -> None:
        code, entry = self.code, self.entry_of(item)
        visit, left, count = self._visit_count.get(), self._left.get(), self._option_count.get()
        self._visit_count.set(visit + 1)
        with code.when(left.is_zero()):
            self.record.require_room(count)
            option, second = Fields(OPTION, self._options).after(count), code.load(entry, position(ENTRY, "second"), 0)
            rest = code.added(code.read(self._weights_so_far), self._waiting_score())
            option["score"], option["rest"] = code.bits_of(code.added(rest, second)), code.bits_of(rest)
            option["visit"], option["entry"], option["rank"] = visit, entry, 1
            self._option_count.set(count + code.choose(code.greater(second, code.constant(-math.inf)).any(), 1, 0))
        is_detour = visit.equals(self._detours[left * 2])
        self._left.set(left - code.choose(is_detour, 1, 0))
        self.follow_edge(item, code.choose(is_detour, self._detours[left * 2 + 1], Fields(ENTRY, entry)["best"]))

    def emit(self) -> None:
        code, search = self.code, self.record.search
        self.leave_if_goal_is(-math.inf)
        with code.when(self._left.get().is_zero()):
            search["score"] = code.bits_of(*self.value(self.goal))
        self.read_derivation(code.variable(code.load(code.row, position(SEARCH, "score"), 0)))
        search["option_count"] = self._option_count.get()


@functools.cache
def detour_kernel(outline: Outline) -> int:
    return compile_kernel(f"detours {outline}", 1, lambda code: _Detours(code, outline).emit())
