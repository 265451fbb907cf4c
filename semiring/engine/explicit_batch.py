"""Explicit edges as a batch with one plan.

Their sizes seldom repeat, so a cache by shape would not help. Instead one compiled call writes the plan, and all the
rest is shared by a class of sizes.
"""

import functools
from typing import Any

import numpy as np

from semiring import limits
from semiring.compilation import brief, lean
from semiring.engine.batch import Batch
from semiring.engine.costs import NEVER
from semiring.engine.explicit import Edges
from semiring.engine.jobs import Job, jobs_of
from semiring.engine.layouts import Layout, layout_of_alike
from semiring.engine.linking import signed
from semiring.engine.lowering import Lowered, Reference, Store, whole_input
from semiring.engine.plan import Plan
from semiring.engine.records import ARRAY, GOAL, HEADER, ITEMS, MEMBER, ONE, address, position
from semiring.engine.template import Template
from semiring.language.affine import Affine, Role, Variable
from semiring.language.cells import Table

_MOST_EDGES_IN_LANES = 2**20
_MOST_CELLS_OF_A_CLASS = 2**16
_GOAL_ITEMS, _RANGES, _RUN, _CHOICES = (
    position(HEADER, name) for name in ("goal_items", "choice_ranges", "edges", "choices")
)
_ALONE, _TOGETHER = (position(HEADER, name) for name in ("alone_cycles", "together_cycles"))
_SIZE, _RANK, _MEMBER_STRIDE, _SHAPE = (position(ARRAY, name) for name in ("size", "rank", "member_stride", "shape"))
_ARRAY_WORDS = ARRAY.itemsize // 8
_WEIGHT, _OWN_NUMBERS = ("weight",), np.zeros(0, np.int32)


def batch_of(
    edges: Edges, weight: np.ndarray, is_batch: bool, order: np.ndarray | None, choices: np.ndarray | None = None
) -> Batch:
    """Passes run the edges of `order`, or all as they stand. Searches list the same, or else those of `choices`."""
    heads, tails, weights, items, goals = edges
    limits.EDGES.check(len(heads), "the hypergraph")
    members, cells = len(weight) if weight.ndim == 2 else 1, weights + 1 + items + len(goals)
    like, matrix = _pattern(tails.shape[1], members, is_batch, min(cells, _MOST_CELLS_OF_A_CLASS).bit_length())
    run = listed = (heads, tails, _OWN_NUMBERS) if order is None else _listed(edges, order)
    numbers = np.empty(matrix.shape[1] + _ARRAY_WORDS + 1, np.int64)
    start = _fill(numbers, matrix, members, weights, items, goals, *run)
    if choices is not None:
        _note_list(numbers, _CHOICES, *(listed := _listed(edges, choices)))
    plan = _Plan(like.template, (weights, items, len(goals)), numbers, start, [goals, *listed, *run])
    return _Batch(_Layout(like, plan), weight, start + 8 * matrix.shape[1])


def _listed(edges: Edges, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return edges.heads.take(numbers), edges.tails.take(numbers, axis=0), np.ascontiguousarray(numbers, np.int32)


@brief
def _note_list(numbers: Any, field: int, heads: Any, tails: Any, weights: Any) -> None:
    """See `edge_lists`."""
    numbers[field], numbers[field + 1], numbers[field + 3] = heads.ctypes.data, tails.ctypes.data, len(heads)
    numbers[field + 2] = weights.ctypes.data if len(weights) else 0


@brief
def _fill(
    numbers: Any, matrix: Any, members: int, weights: int, items: int, goals: Any, heads: Any, tails: Any, order: Any
) -> int:
    """With a plan, then the ARRAY of its weights, and last its own address, which is returned."""
    start, array = signed(numbers.ctypes.data), numbers[matrix.shape[1] :]
    for k in range(matrix.shape[1]):
        numbers[k] = matrix[0, k] + weights * matrix[1, k] + items * matrix[2, k] + len(goals) * matrix[3, k]
        numbers[k] += start * matrix[4, k]
    for field in (_RUN, _CHOICES):
        _note_list(numbers, field, heads, tails, order)
    for k in range(_ARRAY_WORDS):
        array[k] = 0
    array[_SIZE], array[_RANK], array[_MEMBER_STRIDE], array[_SHAPE] = members * weights, 1, weights, weights
    numbers[_GOAL_ITEMS], array[_ARRAY_WORDS] = goals.ctypes.data, start
    return start


@functools.cache
def _template(arity: int) -> tuple[Template, np.ndarray]:
    """With the matrix that gives a plan's numbers, which are linear in (1, weights, items, goals, its address)."""
    weights, items, goals = (Affine({Variable(Role.LENGTH, order): 1}) for order in range(3))
    weight, one = Table("weight", (weights,), is_input=True), Store("one", ONE, ())
    stores = [whole_input(weight, MEMBER), one, Store("item", ITEMS, (items,)), Store("", GOAL, (goals,))]
    template = Template(Lowered(stores, [], Reference(one, ()), _WEIGHT), [weight], 3, 2 + arity)
    plans = [template.plan(lengths) for lengths in ((1, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 2))]
    for plan in plans:
        plan.tables["dense"], plan.numbers[template.address_fields] = 1, template.section_bytes
    slopes = [plan.numbers - plans[0].numbers for plan in plans[1:]]
    is_address = np.isin(np.arange(template.plan_size), template.address_fields)
    return template, np.stack([plans[0].numbers - sum(slopes), *slopes, is_address])


@functools.lru_cache(maxsize=256)
def _pattern(arity: int, members: int, is_batch: bool, cell_bits: int) -> tuple[Layout, np.ndarray]:
    """The layout of a class of sizes, and its template's matrix. One small member's job has room for any of them."""
    template, matrix = _template(arity)
    layout = layout_of_alike(template.plan((1, 2**cell_bits, 1)), members if is_batch else None)
    if members == 1 and 2**cell_bits <= _MOST_CELLS_OF_A_CLASS:
        (job,) = vars(layout)["jobs_of_class"] = layout.jobs()  # a `_Layout` copies its attributes
        job.blocks["plan"] = 0
    return layout, matrix


class _Plan(Plan):
    shared_cells = 0

    def __init__(
        self, template: Template, lengths: tuple[int, ...], numbers: np.ndarray, start: int, held: list[np.ndarray]
    ) -> None:
        self.template, self.lengths, self.numbers, self.address, self.held = template, lengths, numbers, start, held
        self.input_cells, self.chart_cells, self.goal_count = lengths[0], sum(lengths) + 1, lengths[2]


class _Layout(Layout):
    jobs_of_class: list[Job] | None = None

    def __init__(self, like: Layout, plan: Plan) -> None:
        self.__dict__ = like.__dict__.copy()
        self.longest, self.goal_count = plan, plan.goal_count
        self.addresses = like.addresses[0], plan.address + plan.numbers.nbytes - 8

    def jobs(self, least_cycles: int = 0, hosted: bool = True, in_lanes: bool = True) -> list[Job]:
        if hosted and self.jobs_of_class:  # their chart is larger than this plan's own, as a host's is
            return self.jobs_of_class
        plan, edges = self.longest, self.longest.numbers.item(_RUN + 3)
        plan.numbers[_ALONE] = 300 + 8 * edges
        plan.numbers[_TOGETHER] = 300 + 30 * edges if edges < _MOST_EDGES_IN_LANES else NEVER
        self.own_plans, self.known_plans = np.full(self.size, plan.address), {plan.address: plan}
        return jobs_of(self, None, least_cycles, in_lanes)


class _Batch(Batch):
    weights = _WEIGHT

    def __init__(self, layout: Layout, weight: np.ndarray, record: int) -> None:
        self.layout, self.batched, self.starts = layout, _WEIGHT if weight.ndim == 2 else (), {}
        self.arrays, self.addresses, self.derived, self.records_address = {}, [0], {}, record
        self._hold({"weight": weight})

    def is_written_whole(self, name: str) -> bool:
        return True


def index_choices(plan: Plan) -> None:
    """Before a search, note where each item's edges are. Sums do not need that, and rules have no such list."""
    if plan.template.edge_width and not plan.numbers.item(_RANGES):
        ranges = np.zeros((plan.lengths[1], 2), np.int32)
        find_ranges(plan.held[1], ranges)
        plan.held.append(ranges)
        plan.numbers[_RANGES] = address(ranges)


@lean
def find_ranges(heads: Any, ranges: Any) -> None:
    """Where each item's edges start and stop, with no branch, which would be mispredicted."""
    for edge in range(len(heads)):
        last = np.uint64(len(heads) - 1 - edge)
        ranges[np.uint32(heads[last]), 0], ranges[np.uint32(heads[edge]), 1] = last, edge + 1
