"""All of a plan's edges, one by one, for what cannot run over bundles: Python objects and drawings."""

import functools
from typing import NamedTuple

import numpy as np

from semiring import limits
from semiring.engine.control import Fields, Slot
from semiring.engine.edges import item_at, runs_into
from semiring.engine.explicit import Edges, in_order
from semiring.engine.explicit_batch import index_choices
from semiring.engine.forms import Outline
from semiring.engine.lanes import Emitter
from semiring.engine.linking import run_kernel
from semiring.engine.machine_code import compile_kernel
from semiring.engine.plan import Plan
from semiring.engine.records import HEADER, address


class Expansion(NamedTuple):
    """Tails come before heads, and an item's edges are together, in their order."""

    heads: np.ndarray
    operands: np.ndarray
    """[edge, operand]: cells, filled up with the one that holds one."""


def expand(plan: Plan) -> Expansion:
    template, header = plan.template, plan.header
    limits.EDGES.check(plan.edge_count, "the hypergraph, listed edge by edge,")
    heads, operands = np.empty(plan.edge_count, np.int64), np.empty((plan.edge_count, template.outline.width), np.int64)
    count = np.zeros(1, np.int64)
    index_choices(plan)
    run_kernel(_lister(template.outline), address(heads), plan.address, address(operands), address(count))
    heads, operands = heads[: count[0]], operands[: count[0]]
    tails = np.where((operands > header["members_end"]) & (operands < header["chart_end"]), operands, -1)
    order, _ = in_order(Edges(heads, tails, 0, int(header["goal_end"]), heads[:0]))
    return Expansion(heads, operands) if order is None else Expansion(heads[order], operands.take(order, axis=0))


@functools.cache
def _lister(outline: Outline) -> int:
    """A kernel (heads, plan, operands, where to put how many edges there are)."""

    def emit(code: Emitter) -> None:
        header, heads, operands, count = Fields(HEADER, code.numbers), code.row, code.step, Slot(code)
        with code.loop(header["members_end"] + 1, header["goal_end"]) as item:
            for run in runs_into(code, outline, item_at(code, outline, item)):
                with code.loop(code.integer(0), run.size) as edge:
                    cells = [cell.number for cell in run.operands(edge)] + [header["members_end"]] * outline.width
                    heads[count.get()] = item
                    for k in range(outline.width):
                        operands[count.get() * outline.width + k] = cells[k]
                    count.set(count.get() + 1)
        code.call[0] = count.get()

    return compile_kernel(f"lister {outline}", 1, emit)
