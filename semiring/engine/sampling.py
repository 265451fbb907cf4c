"""Exact samples from a chart of plain or wide reals, as a kernel for each builder.

An item's entry has the running totals of its edges' shares, so that a draw is a binary search. Each edge is drawn one
visit before it is taken, so that the walk need not wait for that. Each member has its own stream of random numbers.
"""

import functools
from collections.abc import Sequence

from semiring.engine.algebra import Algebra
from semiring.engine.control import Fields, Int, Slot
from semiring.engine.edges import Cell
from semiring.engine.forms import Outline
from semiring.engine.lanes import Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.pooling import PooledWalk
from semiring.engine.records import ABSENT, HEADER

_NEXT_EDGE, _TOTALS = 1, 2
_COUNTED = 10  # so few totals are quicker to count than to halve, since no step waits for the one before
_GOLDEN_STEP = 0x9E3779B97F4A7C15


def _mixed(state: Int) -> Int:
    """The output function of SplitMix64."""
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return state ^ (state >> 31)


class _Sampler(PooledWalk):
    header_words = _TOTALS

    def __init__(self, code: Emitter, outline: Outline, algebra: Algebra) -> None:
        super().__init__(code, outline, algebra.planes)
        search, goal_number = self.record.search, code.step - Fields(HEADER, code.numbers)["goal"]
        self._algebra, self._score = algebra, code.variable(code.constant(0))
        self._state = Slot(code, _mixed(_mixed(search["seed"] + self.record.member) + goal_number))

    def use(self, input_number: int, indices: Sequence[Int]) -> None:
        super().use(input_number, indices)
        self.record.add_score(self._score, input_number, indices)

    def open(self, item: Cell, entry: Int) -> None:
        code, algebra = self.code, self._algebra
        total, inverse = code.variable(code.constant(0)), code.replay(algebra.seed, self.value(item))
        for edge, operands in self.edges(item, entry):
            values = [self.value(cell) for cell in operands if cell.kind != ABSENT]
            share = functools.reduce(functools.partial(code.replay, algebra.arithmetic.times), [*values, inverse])
            code.write(total, code.added(code.read(total), *code.replay(algebra.floats, share)))
            code.store(code.read(total), entry, edge + _TOTALS, 0)
        entry[_NEXT_EDGE] = 0
        self._draw(entry)

    def choose_edge(self, item: Cell) -> None:
        entry = self.entry_of(item)
        edge = entry[_NEXT_EDGE]
        self._draw(entry)
        self.follow_edge(item, edge)

    def _draw(self, entry: Int) -> None:
        """The first edge whose running total is above a random share of all. No branch depends on the draw."""
        code, totals = self.code, entry + 8 * _TOTALS
        edge, left = Slot(code), Slot(code, count := entry[0])
        with code.when(code.integer(1).less(count)):
            self._state.set(self._state.get() + _GOLDEN_STEP)
            uniform = code.multiplied(code.as_floats(_mixed(self._state.get()) >> 11), code.constant(2.0**-53))
            # Floats that are not negative are in the order of their bits, and integers are quicker to compare.
            target = code.bits_of(code.multiplied(uniform, code.load(totals, count - 1, 0)))
            again = code.place(code.label())
            with code.when(code.integer(_COUNTED).less(left.get())):
                half = left.get() >> 1
                middle = edge.get() + half
                edge.set(code.choose(target.less(totals[middle - 1]), edge.get(), middle, predictable=False))
                left.set(left.get() - half)
                code.jump(again)
            with code.loop(first := edge.get(), first + left.get() - 1) as passed:
                edge.set(edge.get() + code.choose(target.less(totals[passed]), 0, 1))
            entry[_NEXT_EDGE] = edge.get()

    def emit(self) -> None:
        code = self.code
        self.leave_if_goal_is(0.0)
        with code.loop(code.integer(0), self.record.search["wanted"]):
            code.write(self._score, code.constant(0))
            self.read_derivation(self._score)


@functools.cache
def sampling_kernel(outline: Outline, algebra: Algebra) -> int:
    description = f"sample {outline} {algebra.arithmetic} {algebra.seed} {algebra.floats}"
    return compile_kernel(description, 1, lambda code: _Sampler(code, outline, algebra).emit())
