"""The kernels (cells, plan, count, call) that take a beam search a step further, in the chart of one member.

For rules, the cells are a beam's survivors, and only their edges run. Explicit edges would take longer to list by their
tails than to run, so there the cells are the items of a beam, and all their edges run.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from semiring.engine.control import Fields, Int
from semiring.engine.depths import BEAMS
from semiring.engine.edges import Cell, runs_into
from semiring.engine.forms import Outline
from semiring.engine.kernels import Space
from semiring.engine.lanes import LANES, Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import CALL, HEADER, INSIDE, SEARCH, SHARED_INSIDE
from semiring.engine.walk import ChartReader


def _pull(code: Emitter, outline: Outline) -> None:
    chart = ChartReader(code, 1)
    with code.loop(code.integer(0), code.step) as number:
        item, best = code.row.int32(number), code.variable(code.constant(-math.inf))
        for run in runs_into(code, outline, Cell(item, [], item)):
            with code.loop(code.integer(0), run.size) as edge:
                code.write(best, code.larger(chart.score_of(run.operands(edge)), code.read(best)))
        chart.space.store([code.read(best)], chart.space.base, item, 0)


class _Push:
    def __init__(self, code: Emitter, outline: Outline) -> None:
        self.code, self.width, self.header = code, outline.width, Fields(HEADER, code.numbers)
        self.chart, self.shared = (Space(code, code.integer(space)).base for space in (INSIDE, SHARED_INSIDE))
        self.copies = Fields(SEARCH, Fields(CALL, code.call)["search"])["pool"]

    def _fans(self) -> Iterator[tuple[Int, list[Int], list[Int]]]:
        """Within a loop over the survivors' fans: one's size, and its head's and operands' addresses and strides."""
        code, beams, shared_end = self.code, Fields(BEAMS, self.header["beams"]), self.header["shared_end"]
        fans, starts, places = beams["fans"], beams["fan_starts"], range(self.width + 1)
        with code.loop(code.integer(0), code.step) as number:
            survivor = code.row.int32(number)
            with code.loop(starts[survivor], starts[survivor + 1]) as row:
                fan = fans + row * (4 * (3 + 2 * self.width))
                cells, strides = ([fan.int32(2 * k + column) for k in places] for column in (1, 2))
                firsts = [code.choose(cell.less(shared_end), self.shared, self.chart) + cell * 8 for cell in cells]
                yield fan.int32(0), firsts, strides

    def emit(self) -> None:
        for _, firsts, _ in self._fans():  # so that their cache misses overlap
            for first in firsts[1:]:
                first.prefetch()
        for fan in self._fans():
            self._fan(*fan)

    def _improve(self, head: Int, scores: Sequence[Any], stride: int) -> None:
        """Operands are added in the written order, as `ChartReader.score_of` adds them."""
        code = self.code
        code.store(code.larger(functools.reduce(code.added, scores), code.load(head, 0, stride)), head, 0, stride)

    def _fan(self, count: Int, starts: list[Int], strides: list[Int]) -> None:
        code, zero = self.code, self.code.integer(0)
        is_contiguous = strides[0].equals(1) & functools.reduce(Int.__or__, strides).below(2) & ~count.less(LANES)
        with code.either(is_contiguous) as (in_lanes, one_by_one):
            with in_lanes:
                sources = []
                for k, (start, stride) in enumerate(zip(starts[1:], strides[1:], strict=True)):
                    copy = self.copies + 8 * LANES * k  # of an operand that stays still, so that one loop serves all
                    code.store(code.load(start, 0, 0), copy, 0, 1)
                    sources.append((code.choose(stride.is_zero(), copy, start), stride * 8))

                def improve_lanes(edge: Int) -> None:
                    self._improve(starts[0] + edge * 8, [code.load(at + edge * step, 0, 1) for at, step in sources], 1)

                with code.loop(zero, count - LANES, LANES) as edge:
                    improve_lanes(edge)
                improve_lanes(count - LANES)  # a maximum may take an edge twice
            with one_by_one, code.loop(zero, count) as edge:
                head, *operands = (start + edge * stride * 8 for start, stride in zip(starts, strides, strict=True))
                self._improve(head, [code.load(operand, 0, 0) for operand in operands], 0)


@functools.cache
def advancing_kernel(outline: Outline) -> int:
    if outline.edge_width:
        return compile_kernel(f"pull {outline}", 1, lambda code: _pull(code, outline))
    return compile_kernel(f"push {outline.width}", LANES, lambda code: _Push(code, outline).emit())
