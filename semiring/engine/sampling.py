"""Exact samples from a chart of plain or wide reals, as a kernel for each builder.

At an item's first visit, the running totals of its edges' shares go in the search's `totals`, after the item's cell and
their number; `firsts` has where. A draw is then a binary search. Each member has its own stream of random numbers.
"""

import functools
from collections.abc import Sequence

from semiring.engine.algebra import Algebra
from semiring.engine.control import Fields, Int, Slot
from semiring.engine.edges import Cell, runs_into
from semiring.engine.forms import Outline
from semiring.engine.lanes import Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import ABSENT, HEADER
from semiring.engine.walk import Walk

_ITEM, _COUNT = -2, -1
_GOLDEN_STEP = 0x9E3779B97F4A7C15


def _mixed(state: Int) -> Int:
    """The output function of SplitMix64."""
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return state ^ (state >> 31)


class _Sampler(Walk):
    def __init__(self, code: Emitter, outline: Outline, algebra: Algebra) -> None:
        super().__init__(code, outline, algebra.planes)
        search, goal_number = self.record.search, code.step - Fields(HEADER, code.numbers)["goal"]
        self._algebra, self._totals, self._firsts = algebra, search["totals"], search["firsts"]
        self._size, self._score = Slot(code), code.variable(code.constant(0))
        self._state = Slot(code, _mixed(_mixed(search["seed"] + self.record.member) + goal_number))

    def use(self, input_number: int, indices: Sequence[Int]) -> None:
        super().use(input_number, indices)
        self.record.add_score(self._score, input_number, indices)

    def _open(self, item: Cell) -> None:
        code, algebra, first = self.code, self._algebra, self._size.get() - _ITEM
        end, total = Slot(code, first), code.variable(code.constant(0))
        inverse, times = code.replay(algebra.seed, self.value(item)), algebra.arithmetic.times
        for run in runs_into(code, self.outline, item):
            start = end.get()
            end.set(start + run.size)
            self.record.require_room(end.get())
            with code.loop(code.integer(0), run.size) as edge:
                values = [self.value(cell) for cell in run.operands(edge) if cell.kind != ABSENT]
                share = functools.reduce(functools.partial(code.replay, times), [*values, inverse])
                code.write(total, code.added(code.read(total), *code.replay(algebra.floats, share)))
                code.store(code.read(total), self._totals, start + edge, 0)
        self._totals[first + _ITEM], self._totals[first + _COUNT] = item.number, end.get() - first
        self._firsts.set_int32(item.number, first)
        self._size.set(end.get())

    def _draw(self, first: Int) -> Int:
        """The number of the first edge whose running total is above a random share of all. No branch depends on it."""
        code, count = self.code, self._totals[first + _COUNT]
        low, left = Slot(code, first), Slot(code, count)
        with code.when(code.integer(1).less(count)):
            self._state.set(self._state.get() + _GOLDEN_STEP)
            uniform = code.multiplied(code.as_floats(_mixed(self._state.get()) >> 11), code.constant(2.0**-53))
            # Floats that are not negative are in the order of their bits, and integers are quicker to compare.
            target = code.bits_of(code.multiplied(uniform, code.load(self._totals, first + count - 1, 0)))
            again, half = code.place(code.label()), left.get() >> 1
            is_past = ~target.less(self._totals[low.get() + half - 1])
            low.set(code.choose(is_past, low.get() + half, low.get(), predictable=False))
            left.set(left.get() - half)
            with code.when(code.integer(1).less(left.get())):
                code.jump(again)
        return low.get() - first

    def choose_edge(self, item: Cell) -> None:
        code = self.code
        with code.when(self._firsts.int32(item.number).is_zero()):
            self._open(item)
        edge = Slot(code, self._draw(self._firsts.int32(item.number)))
        for run in runs_into(code, self.outline, item):
            with code.when(edge.get().less(run.size)):
                self.follow(run.operands(edge.get()))
            edge.set(edge.get() - run.size)

    def emit(self) -> None:
        code = self.code
        with code.when(code.equal(self.value(self.goal)[0], code.constant(0)).any()):
            code.leave()
        with code.loop(code.integer(0), self.record.search["wanted"]):
            code.write(self._score, code.constant(0))
            self.read_derivation(self._score)
        place = Slot(code, -_ITEM)
        again = code.place(code.label())
        with code.when(place.get().less(self._size.get())):
            self._firsts.set_int32(self._totals[place.get() + _ITEM], code.integer(0))
            place.set(place.get() + self._totals[place.get() + _COUNT] - _ITEM)
            code.jump(again)


@functools.cache
def sampling_kernel(outline: Outline, algebra: Algebra) -> int:
    description = f"sample {outline} {algebra.arithmetic} {algebra.seed} {algebra.floats}"
    return compile_kernel(description, 1, lambda code: _Sampler(code, outline, algebra).emit())
