"""All of a plan's edges, one by one, for what cannot run over bundles: Python objects, beams and drawings."""

from typing import Any, NamedTuple

import numpy as np

from semiring import limits
from semiring.compilation import lean
from semiring.engine.edges import lister
from semiring.engine.explicit import Edges, in_order
from semiring.engine.linking import array_at
from semiring.engine.plan import Plan
from semiring.engine.records import HEADER, SEARCH, address
from semiring.engine.searches import edges_in, operand_of, runs_into


class Expansion(NamedTuple):
    """Tails come before heads, and an item's edges are together, in their order."""

    heads: np.ndarray
    operands: np.ndarray
    """[edge, operand]: cells, filled up with the one that holds one."""


def expand(plan: Plan) -> Expansion:
    template, header = plan.template, plan.header
    limits.EDGES.check(plan.edge_count, "the hypergraph, listed edge by edge,")
    width, search = template.outline.width, np.zeros(1, SEARCH)
    heads, operands = np.empty(plan.edge_count, np.int64), np.empty((plan.edge_count, width), np.int64)
    runs = np.empty((plan.edge_count + 1, 1 + 2 * width), np.int64)
    search[["address", "lister", "width", "room", "runs"]] = (
        address(search), lister(template.outline), width, len(runs), address(runs)
    )  # fmt: skip
    count = _list_all(address(search), plan.address, heads, operands)
    heads, operands = heads[:count], operands[:count]
    tails = np.where((operands > header["members_end"]) & (operands < header["chart_end"]), operands, -1)
    order, _ = in_order(Edges(heads, tails, 0, int(header["goal_end"]), heads[:0]))
    return Expansion(heads, operands) if order is None else Expansion(heads[order], operands[order])


@lean
def _list_all(search_address: int, plan: int, heads: Any, operands: Any) -> int:
    search, header, count = array_at(search_address, 1, SEARCH)[0], array_at(plan, 1, HEADER)[0], 0
    for cell in range(header.members_end + 1, header.goal_end):
        runs = runs_into(search, header, cell)
        for run in range(runs):
            for edge in range(edges_in(search, run)):
                heads[count] = cell
                for operand in range(operands.shape[1]):
                    operands[count, operand] = operand_of(search, run, edge, operand)
                count += 1
    return count
