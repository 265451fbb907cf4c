"""Explicit edges as a plan: sorted so that tails come before heads, with no more than two tails each."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from semiring import limits
from semiring.compilation import lean
from semiring.engine.lowering import Lowered, Reference, Store, whole_input
from semiring.engine.plan import Plan
from semiring.engine.records import GOAL, HEADER, ITEMS, MEMBER, ONE, address, position
from semiring.engine.template import Template
from semiring.language.affine import Affine, Role, Variable
from semiring.language.cells import Table

_MOST_EDGES_IN_LANES = 2**20
_RANGES = position(HEADER, "choice_ranges")
_EXPLICIT = slice(position(HEADER, "goal_items"), HEADER.itemsize // 8)


class Edges(NamedTuple):
    """Items are numbered from 0. The first `weighted` edges have a weight each; the rest only join long tails."""

    heads: np.ndarray
    tails: np.ndarray
    """[edge, 1 or 2], with -1 for none."""
    weighted: int
    items: int
    goals: np.ndarray


def binarised(heads: np.ndarray, arities: np.ndarray, tails: np.ndarray, items: int, goals: np.ndarray) -> Edges:
    """From all edges' tails, one after another. A new item stands for each run of an edge's first two or more."""
    ends = arities.cumsum()
    positions = np.arange(len(tails)) - np.repeat(ends - arities, arities)
    inner = np.flatnonzero((positions > 0) & (positions < np.repeat(arities, arities) - 1))
    prefixes, tails = np.append(tails, -1), np.append(tails, -1)  # prefixes[i] stands for the tails up to tails[i]
    prefixes[inner] = items + np.arange(len(inner))
    last = np.concatenate([np.where(arities > 0, ends - 1, -1), inner])
    before = np.concatenate([np.where(arities > 1, ends - 2, -1), inner - 1])
    pairs = np.stack([prefixes[before], tails[last]], axis=1)[:, int(arities.max(initial=0) < 2) :]
    return Edges(np.concatenate([heads, prefixes[inner]]), pairs, len(heads), items + len(inner), goals)


@functools.cache
def _template(edge_width: int) -> tuple[Template, np.ndarray]:
    """With the matrix that gives a plan's numbers, which are linear in (1, weights, items, goals)."""
    weights, items, goals = (Affine({Variable(Role.LENGTH, order): 1}) for order in range(3))
    weight, one = Table("weight", (weights,), is_input=True), Store("one", ONE, ())
    stores = [whole_input(weight, MEMBER), one, Store("item", ITEMS, (items,)), Store("", GOAL, (goals,))]
    template = Template(Lowered(stores, [], Reference(one, ())), [weight], 3, edge_width)
    plans = [template.plan(lengths) for lengths in ((1, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 2))]
    for plan in plans:
        plan.tables["dense"], plan.numbers[template.address_fields] = 1, 0
    slopes = [plan.numbers - plans[0].numbers for plan in plans[1:]]
    return template, np.stack([plans[0].numbers - sum(slopes), *slopes], axis=1)


def in_order(edges: Edges) -> tuple[np.ndarray | None, int]:
    """(the edges' numbers with tails before heads, or None if they are so already; an item on a cycle, or -1).

    The edges into one item stay together and in their order. With a cycle the order is only nearly that.
    """
    if edges.tails.shape[1] <= 2 and _is_sorted(edges.heads, edges.tails):
        return None, -1
    order, by_head = np.empty((2, len(edges.heads)), np.int32)
    starts, cursors, stack = np.zeros((3, edges.items + 2), np.int32)
    return order, _sort(edges.heads, edges.tails, order, by_head, starts, cursors, stack)


def plan_of(edges: Edges, order: np.ndarray | None, choices: np.ndarray | None = None) -> Plan:
    """Passes run the edges of `order`, or all as they stand. Searches list the same, or else those of `choices`."""
    limits.EDGES.check(len(edges.heads), "the hypergraph")
    (template, matrix), lengths = _template(2 + edges.tails.shape[1]), (edges.weighted, edges.items, len(edges.goals))
    plan = Plan(template, lengths, matrix.dot((1, *lengths))).measure()
    run = _listed(edges, order)
    listed, count = run if choices is None else _listed(edges, choices), len(run[0])
    plan.held += *listed, *run, edges.goals
    plan.numbers[_EXPLICIT] = address(edges.goals), 0, *_fields(*run), *_fields(*listed)
    plan.costs = 300.0 + 8 * count, 300.0 + 30 * count if count < _MOST_EDGES_IN_LANES else math.inf
    return plan


def index_choices(plan: Plan) -> None:
    """Before a search, note where each item's edges are. Sums do not need that, and rules have no such list."""
    if plan.template.edge_width and not plan.numbers.item(_RANGES):
        ranges = np.zeros((plan.lengths[1], 2), np.int32)
        _find_ranges(plan.held[0], ranges)
        plan.held.append(ranges)
        plan.numbers[_RANGES] = address(ranges)


def _listed(edges: Edges, numbers: np.ndarray | None) -> tuple[np.ndarray, ...]:
    if numbers is None:
        return edges.heads, edges.tails
    return edges.heads.take(numbers), edges.tails.take(numbers, axis=0), numbers.astype(np.int32, copy=False)


def _fields(heads: np.ndarray, tails: np.ndarray, numbers: np.ndarray | None = None) -> tuple[int, ...]:
    """See `edge_lists`."""
    return address(heads), address(tails), 0 if numbers is None else address(numbers), len(heads)


@lean
def narrow(items: Any, copy: Any) -> tuple[int, int]:
    """Copy to 32 bits. Returns the least item and the greatest, counting 0.

    They are sought among the copies, which AVX2 compares eight at a time, unless some item does not fit.
    """
    least = greatest = np.int32(0)
    lost = 0
    for place in range(len(items)):
        copy[place] = item = np.int32(items[place])
        least, greatest, lost = min(least, item), max(greatest, item), lost | (item ^ items[place])
    low, high = np.int64(least), np.int64(greatest)
    for place in range(len(items) if lost else 0):
        low, high = min(low, items[place]), max(high, items[place])
    return int(low), int(high)


@lean
def _is_sorted(heads: Any, tails: Any) -> bool:
    ordered, last = True, np.uint64(tails.shape[1] - 1)
    for edge in range(len(heads)):
        head = heads[edge]
        ordered &= (heads[np.uint64(max(edge - 1, 0))] <= head) & (tails[edge, 0] < head) & (tails[edge, last] < head)
    return ordered


@lean
def _sort(heads: Any, tails: Any, order: Any, by_head: Any, starts: Any, cursors: Any, stack: Any) -> int:
    """A depth-first search. An item's cursor is 0 before its visit, 1 + the tails seen during it, and -1 after."""
    for edge in range(len(heads)):
        starts[heads[edge] + 2] += 1
    for item in range(2, len(starts)):
        starts[item] += starts[item - 1]
    for edge in range(len(heads)):
        by_head[starts[heads[edge] + 1]] = edge
        starts[heads[edge] + 1] += 1
    done, on_cycle, width = 0, -1, np.uint32(tails.shape[1])
    for root in range(len(starts) - 2):
        stack[0], depth = root, int(cursors[root] == 0)
        while depth:
            item = stack[depth - 1]
            seen, first, stop = max(cursors[item] - 1, 0), starts[item], starts[item + 1]
            cursors[item] = 1
            while seen < (stop - first) * width:
                tail = tails[by_head[first + np.uint32(seen) // width], np.uint32(seen) % width]
                seen += 1
                if tail >= 0 and cursors[tail] == 0:
                    cursors[item], stack[depth] = seen + 1, tail
                    depth += 1
                    break
                if tail >= 0 and cursors[tail] > 0:
                    on_cycle = tail
            else:
                for place in range(first, stop):
                    order[done] = by_head[place]
                    done += 1
                cursors[item] = -1
                depth -= 1
    return on_cycle


@lean
def _find_ranges(heads: Any, ranges: Any) -> None:
    """Where each item's edges start and stop, with no branch, which would be mispredicted."""
    for edge in range(len(heads)):
        last = np.uint64(len(heads) - 1 - edge)
        ranges[np.uint32(heads[last]), 0], ranges[np.uint32(heads[edge]), 1] = last, edge + 1
