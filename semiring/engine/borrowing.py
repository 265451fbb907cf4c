"""Emits the code with which a lone member reads a large input where it lies, if its values are just its scores.

The block then runs on a copy of its plan, whose references to that table lead to the caller's array. If only stencils
read it, they check its scores as they go, and the copier runs after them to name a bad one if they suspect any.
"""

import functools
from collections.abc import Iterator

import numba

from semiring.engine.control import Fields, Int
from semiring.engine.guests import copy_words, link_sections
from semiring.engine.lanes import Emitter
from semiring.engine.lowering import Store
from semiring.engine.records import CALL, HEADER, LINE, MEMBER, REFERENCE, address, position
from semiring.engine.template import Template
from semiring.engine.transfer import Mover

AT_ONCE, IN_STENCILS, AFTER_STENCILS = range(3)
"""When a row of a program has the scores checked."""
_LEAST_CELLS = 4096  # for which a copy of the plan is the smaller job
_WATCHED_AT_ONCE = 4
_SLOPE, _STRIDES = position(REFERENCE, "cell_slope"), position(REFERENCE, "strides")


def borrowed_store(template: Template) -> Store | None:
    """Of the inputs that rules index directly, the one with the most axes."""
    listed = {reference.store for bundle, reference in template.references if bundle.listed}
    stores = [s for s in template.stores if s.kind == MEMBER and len(s.streams) == 1 and s not in listed]
    if template.edge_width or numba.config.BOUNDSCHECK:  # whose bounds are the chart's
        return None
    return max(stores, key=lambda store: len(store.shape), default=None)


def borrowing_columns(template: Template, store: Store, check: int) -> list[int]:
    slopes, table = template.slopes, template.store_numbers[store]
    return [check, _LEAST_CELLS, table, template.plan_size - LINE, address(slopes), template.rank, slopes.shape[1]]


def borrow(mover: Mover, columns: Iterator[Int]) -> Int:
    """Returns whether it could. It leaves the kernel if there is nothing to copy or check."""
    code, weights, call = mover.emitter, mover.weights, Fields(CALL, mover.call)
    check, least, table, words, slopes, rank, variables = (next(columns) for _ in range(7))
    with code.when((is_late := check.equals(AFTER_STENCILS)) & call["is_suspect"].is_zero()):
        code.leave()
    call["is_suspect"] = 0
    distance, zero = weights.memory - mover.inside.base, code.integer(0)
    is_double = zero.less(weights.memory) & (distance & code.integer(7)).is_zero()
    with code.when(can := is_double & ~is_late & ~mover.table["size"].less(least)):
        plan, own = Fields(HEADER, code.numbers), Fields(HEADER, call["scratch"] + call["guests"] * 8)
        copy_words(code, plan, own, zero, words)
        link_sections(own, plan)
        call["host"] = own.address
        with code.loop(zero, own["reference_count"]) as number:
            reference = Fields(REFERENCE, own["references"]).after(number)
            with code.when(reference["table"].equals(table)):
                origins = (reference["origin", axis] * stride for axis, stride in weights.strides.items())
                reference["cell"] = sum(origins, distance // 8 + weights.lane_starts[0])
                with code.loop(zero, variables) as variable:  # the step, and then the rule's axes
                    parts = (slopes[(number * rank + a) * variables + variable] * s for a, s in weights.strides.items())
                    field = code.choose(variable.is_zero(), _SLOPE, variable + (_STRIDES - 1))
                    reference.address[field] = sum(parts, zero)
        with code.when(check.equals(IN_STENCILS)):
            code.leave()
    return can


class Watch:
    """Totals the scores that a stencil reads. Only a NaN, +inf or an overflow leaves that not below infinity."""

    def __init__(self, code: Emitter) -> None:
        self._code = code.widened(_WATCHED_AT_ONCE)
        self._total = self._code.variable(self._code.constant(0))

    def note(self, origin: Int, stride: Int | int, indices: set[int]) -> None:
        """Those at the address `origin`, and so many strides on."""
        code, scores, left = self._code, [], set(indices)
        while left:
            index = min(left)
            runs = (range(first, first + code.width) for first in range(index, index - code.width, -1))
            if stride in (1, -1) and (run := next((run for run in runs if indices.issuperset(run)), None)):
                scores.append(code.load(origin, stride * (run[0] if stride == 1 else run[-1]), 1))
                left.difference_update(run)
            else:
                scores.append(code.load(origin, stride * index, 0))
                left.remove(index)
        code.write(self._total, functools.reduce(code.added, [*scores, code.read(self._total)]))

    def report(self) -> None:
        with self._code.when((~self._code.below_infinity(self._code.read(self._total))).any(), likely=False):
            Fields(CALL, self._code.call)["is_suspect"] = 1
