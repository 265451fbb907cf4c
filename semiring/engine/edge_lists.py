"""Emits the code that reads explicit edges, and the kernel that runs a pass over them.

A list of edges is 32-bit heads[edge] and tails[edge, k], which number items from 0 and have -1 for no tail; and the
number of each edge's weight, unless that is its own. An item's edges are together, after those of its tails.
The chart holds the weights, then the one, the items, and a cell for each goal.
"""

import functools

from semiring.engine.control import Code, Fields, Int, Slot
from semiring.engine.kernels import Arithmetic, Space, Value
from semiring.engine.lanes import Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import HEADER, INSIDE, OUTSIDE


class EdgeList:
    """The plan's `edges` or `choices`. Each has `width` cells."""

    def __init__(self, code: Code, name: str, width: int) -> None:
        self._code, self._header, self._arity = code, Fields(HEADER, code.numbers), width - 2
        self._heads, self._tails, self._weights, self.count = (self._header[name, field] for field in range(4))
        self.one = self._header["members_end"]

    def cells(self, edge: Int) -> list[Int]:
        """(head, tails, weight). The one stands for what an edge lacks."""
        code, is_own = self._code, self._weights.is_zero()
        items = [self._heads.int32(edge), *(self._tails.int32(edge * self._arity + k) for k in range(self._arity))]
        listed = code.choose(is_own, self._heads, self._weights).int32(edge)  # any array will do if there is none
        return [*(item + self.one + 1 for item in items), code.least(code.choose(is_own, edge, listed), self.one)]

    def item_of_goal(self, goal: Int) -> Int:
        return self._header["goal_items"].int32(goal - self._header["goal"]) + self.one + 1


class _Pass:
    def __init__(self, code: Emitter, work: Arithmetic, width: int) -> None:
        self.code, self.work, self.edges = code, work, EdgeList(code, "edges", width)
        self.inner, self.outer = (Space(code, code.integer(space)) for space in (INSIDE, OUTSIDE))
        header = Fields(HEADER, code.numbers)
        self.goals = header["goal"], header["goal_end"]

    def _get(self, space: Space, cell: Int) -> Value:
        return space.load(len(self.work.zero), space.base, cell * self.code.width, 1)

    def _set(self, space: Space, cell: Int, value: Value) -> None:
        space.store(self.code.replay(self.work.normal_form, value), space.base, cell * self.code.width, 1)

    def _add(self, space: Space, cell: Int, term: Value) -> None:
        self._set(space, cell, self.code.replay(self.work.plus, term, self._get(space, cell)))

    def _product(self, factors: list[Value]) -> Value:
        return functools.reduce(functools.partial(self.code.replay, self.work.times), factors)

    def inside(self) -> None:
        """A head's total stays in a register: reading it back would make each edge wait for the store before it."""
        code, zero = self.code, [self.code.constant(part) for part in self.work.zero]
        totals, latest = [code.variable(part) for part in zero], Slot(code, -1)
        with code.loop(code.integer(0), self.edges.count) as edge:
            head, *operands = self.edges.cells(edge)
            goes_on = head.equals(latest.get())
            before = [code.blended(goes_on, code.read(total), part) for total, part in zip(totals, zero, strict=True)]
            term = self._product([self._get(self.inner, cell) for cell in operands])
            after = code.replay(self.work.plus, list(map(code.fenced, term)), before)  # an addition waits less
            for total, part in zip(totals, after, strict=True):
                code.write(total, part)
            self._set(self.inner, head, after)
            latest.set(head)
        with code.loop(*self.goals) as goal:
            self._set(self.inner, goal, self._get(self.inner, self.edges.item_of_goal(goal)))

    def outside(self) -> None:
        code = self.code
        with code.loop(*self.goals) as goal:
            self._add(self.outer, self.edges.item_of_goal(goal), self._get(self.outer, goal))
        with code.loop(code.integer(0), self.edges.count) as done:
            head, *operands = self.edges.cells(self.edges.count - done - 1)
            weight = operands[-1]
            above, values = self._get(self.outer, head), [self._get(self.inner, cell) for cell in operands]
            for k, cell in enumerate(operands):
                term = self._product([above, *values[:k], *values[k + 1 :]])
                if cell is not weight:
                    # Sums for missing tails would wait for one another, so they go where the weight's is about to.
                    term = code.replay(self.work.plus, term, self._get(self.outer, cell))
                    cell = code.choose(cell.equals(self.edges.one), weight, cell, predictable=False)
                self._set(self.outer, cell, term)


@functools.cache
def edges_kernel(work: Arithmetic, lanes: int, width: int, outside: bool) -> int:
    method = _Pass.outside if outside else _Pass.inside
    return compile_kernel(f"edges {work, lanes, width, outside}", lanes, lambda code: method(_Pass(code, work, width)))
