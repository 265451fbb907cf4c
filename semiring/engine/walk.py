"""Emits the walk from the goal down that reads out one derivation. Each search chooses the edge at an item.

The derivation is read from right to left, which for most rules leaves little waiting on the stack.
"""

import functools
from collections.abc import Sequence
from typing import Any

from semiring.engine.control import Fields, Int, Slot
from semiring.engine.edges import Cell, item_at, table_at
from semiring.engine.forms import Outline
from semiring.engine.kernels import Space, Value
from semiring.engine.lanes import Emitter
from semiring.engine.records import ABSENT, CALL, INSIDE, SHARED, SHARED_INSIDE
from semiring.engine.uses import Record


def stack_width(outline: Outline) -> int:
    """An entry is an item (its first rule, cell and coordinates), or a use (-1 - its input, and its indices)."""
    return 1 + max([1 + outline.item_rank, *outline.input_ranks])


class ChartReader:
    """Of the member in hand, whose values have so many planes."""

    def __init__(self, code: Emitter, planes: int) -> None:
        self.code, self.planes, call = code, planes, Fields(CALL, code.call)
        self.space, self._shared = (Space(code, code.integer(space)) for space in (INSIDE, SHARED_INSIDE))
        self._lanes, self._lane = call["lanes"], call["lane"]

    def value(self, cell: Cell) -> Value:
        if cell.kind == SHARED:
            return self._shared.load(self.planes, self._shared.base, cell.number, 0)
        return self.space.load(self.planes, self.space.base, cell.number * self._lanes + self._lane, 0)

    def score_of(self, operands: Sequence[Cell]) -> Any:
        """Of an edge in a Viterbi chart. Every kernel adds in the written order, so this is exactly what they got."""
        scores = [self.value(cell)[0] for cell in operands if cell.kind != ABSENT]
        return functools.reduce(self.code.added, scores) if scores else self.code.constant(0)


class Walk(ChartReader):
    """For a kernel (search, plan, goal, call)."""

    def __init__(self, code: Emitter, outline: Outline, planes: int) -> None:
        super().__init__(code, planes)
        self.outline, self.record = outline, Record(code, outline)
        self.goal = item_at(code, outline, code.step)
        self._stack, self.depth = self.record.search["stack"], Slot(code)
        self._item = [Slot(code) for _ in range(2 + outline.item_rank)]
        self._visit, self._pop = code.label(), code.label()

    def choose_edge(self, item: Cell) -> None:
        """Emit what calls `follow` on one of the item's edges."""
        raise NotImplementedError

    def use(self, input_number: int, indices: Sequence[Int]) -> None:
        self.record.add(input_number, indices)

    def leave_if_goal_is(self, zero: float) -> None:
        with self.code.when(self.code.equal(self.value(self.goal)[0], self.code.constant(zero)).any()):
            self.code.leave()

    def follow(self, operands: list[Cell]) -> None:
        last_item = max((k for k, cell in enumerate(operands) if not cell.sources), default=-1)
        for k in (*range(last_item), *range(len(operands) - 1, max(last_item, 0) - 1, -1)):
            cell = operands[k]
            with self.code.when(cell.is_real or self.code.integer(0).is_zero()):
                if k > last_item:
                    self.use(cell.sources[0].input, self._entry(cell)[1:])
                elif k == last_item:
                    self._go_to(self._entry(cell))
                else:
                    self.push(cell)
        self.code.jump(self._pop)

    def read_derivation(self, score: Any) -> None:
        """`score` is a variable that holds the derivation's score by the end. Emit this only once."""
        code = self.code
        self._go_to(self._entry(self.goal))
        code.place(self._visit)
        first_rule, number, *coordinates = (slot.get() for slot in self._item)
        self.choose_edge(Cell(number, coordinates, first_rule))
        code.place(self._pop)
        with code.when(~self.depth.get().is_zero()):
            self._take_top()
        self.record.reverse()
        self.record.finish(code.read(score))

    def _entry(self, cell: Cell) -> list[Int]:
        if not cell.sources:
            return [cell.first_rule, cell.number, *cell.coordinates]
        indices = self.record.indices(table_at(self.code, cell.table), cell.sources, cell.coordinates)
        return [self.code.integer(-1 - cell.sources[0].input), *indices]

    def _top(self) -> Int:
        return self._stack + self.depth.get() * (8 * stack_width(self.outline))

    def push(self, cell: Cell) -> None:
        self.record.require_room(self.depth.get() + 1)
        top = self._top()
        for column, field in enumerate(self._entry(cell)):
            top[column] = field
        self.depth.set(self.depth.get() + 1)

    def _go_to(self, entry: list[Int]) -> None:
        for slot, field in zip(self._item, entry, strict=False):
            slot.set(field)
        self.code.jump(self._visit)

    def _take_top(self) -> None:
        code = self.code
        self.depth.set(self.depth.get() - 1)
        top = self._top()
        with code.when(~top[0].less(0)):
            self._go_to([top[column] for column in range(len(self._item))])
        for number in code.cases(top[0] * -1 - 1, range(len(self.outline.input_ranks))):
            if number in self.record.inputs:
                self.use(number, [top[1 + axis] for axis in range(self.outline.input_ranks[number])])
        code.jump(self._pop)
