"""Every derivation of a small hypergraph, listed in plain Python from its rules or edges, without the engine."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from semiring.builders import Builder
from semiring.derivations import Cells
from semiring.errors import CycleError, LimitError
from semiring.hypergraph import Hypergraph
from semiring.language.affine import Affine, Variable
from semiring.language.cells import Cell, Table
from semiring.language.rules import Recurrence, as_cell

MOST_DERIVATIONS = 1000


class Place(NamedTuple):
    """An item, or a cell of an input."""

    table: str
    indices: tuple[int, ...]
    is_input: bool

    def __str__(self) -> str:
        return f"{self.table}{list(self.indices) or ''}"


@dataclass(frozen=True)
class Tree:
    """A derivation. Its input cells are in written order."""

    uses: tuple[Place, ...]
    items: tuple[Place, ...]
    log_weights: tuple[float, ...]
    cells: Cells
    output: Any

    @functools.cached_property
    def score(self) -> float:
        return math.fsum(self.log_weights)

    @functools.cached_property
    def key(self) -> Hashable:
        return frozen(self.cells)


@dataclass
class Forest:
    """One hypergraph's edges: for each head, the operands of each."""

    goal: Place
    edges: dict[Place, list[tuple[Place, ...]]]
    promises: list[tuple[Table, int]] = field(default_factory=list)

    def derivations(self) -> list[tuple[Place, ...]]:
        """The items and cells of each, from the top down and from left to right."""
        counts: dict[Place, int | None] = {}

        def count(place: Place) -> int:
            if place not in counts:
                counts[place] = None
                edges = self.edges.get(place, ())
                counts[place] = 1 if place.is_input else sum(math.prod(map(count, edge)) for edge in edges)
            if (known := counts[place]) is None:
                raise CycleError(f"{place} is on a cycle, so the derivations cannot be listed")
            return known

        @functools.cache
        def below(place: Place) -> list[tuple[Place, ...]]:
            edges = [()] if place.is_input else [edge for edge in self.edges.get(place, ()) if all(map(count, edge))]
            return [sum(parts, (place,)) for edge in edges for parts in itertools.product(*map(below, edge))]

        if count(self.goal) > MOST_DERIVATIONS:
            raise LimitError(f"a check lists up to {MOST_DERIVATIONS:,} derivations, not {count(self.goal):,}")
        return below(self.goal)


def unrolled(
    builder: Builder, shapes: Mapping[str, tuple[int, ...]], options: Mapping[str, Any]
) -> tuple[Recurrence, Cell]:
    """A builder's rules and goal, with plain numbers for its lengths and steps."""
    recurrence = Recurrence(is_unrolled=lambda loop: True)
    tables = {name: Table(name, shapes[name], is_input=True) for name in builder.inputs}
    named = {
        size.name: actual - size.extra
        for name, axes in builder.axes.items()
        for size, actual in zip(axes.sizes, shapes[name], strict=True)
    }
    arguments = builder._with_lengths({**tables, **options}, [named[name] for name in builder.length_names])
    return recurrence, as_cell(builder.function(recurrence, **arguments))


def forest_of(graph: Hypergraph) -> Forest:
    """Of a hypergraph that is not a batch."""
    if not isinstance(graph._make, Builder):
        return _explicit_forest(graph._edges)  # type: ignore[attr-defined]
    builder, batch = graph._make, graph._batch
    shapes = {name: tuple(batch.shapes_of(name)[0].tolist()) for name in builder.inputs}
    options = {name: value for name, value in graph._arguments.items() if name not in (*shapes, "lengths")}
    recurrence, goal = unrolled(builder, shapes, options)
    keys = {name: batch.of_member(name, batch.arrays[name], 0) for name in batch.layout.keys}

    def place(cell: Cell, values: Mapping[Variable, int]) -> Place:
        indices = (
            int(keys[index.table.name][place(index, values).indices]) if isinstance(index, Cell) else _at(index, values)
            for index in cell.indices
        )
        return Place(cell.table.name, tuple(indices), cell.table.is_input)

    edges = defaultdict(list)
    for rule in recurrence.rules:
        if all(int(condition) >= 0 for condition in rule.conditions):
            for point in itertools.product(*(range(extent) for extent in rule.axes.values())):
                values = dict(zip(rule.axes, point, strict=True))
                operands = tuple(place(operand, values) for operand in rule.operands)
                if not any(-1 in operand.indices for operand in operands):
                    edges[place(rule.head, values)].append(operands)
    return Forest(place(goal, {}), edges, recurrence.promises)


def _at(index: Affine, values: Mapping[Variable, int]) -> int:
    listed = int(index.listed[1][values[index.listed[0]]]) if index.listed else 0
    return index.constant + listed + sum(factor * values[variable] for variable, factor in index.terms.items())


def _explicit_forest(explicit: Any) -> Forest:
    edges = defaultdict(list)
    for number, (head, tails) in enumerate(zip(explicit.heads.tolist(), explicit.tails.tolist(), strict=True)):
        weight = [Place("weight", (number,), True)] * (number < explicit.weighted)
        edges[Place("item", (head,), False)].append((*(Place("item", (t,), False) for t in tails if t >= 0), *weight))
    return Forest(Place("item", (int(explicit.goals[0]),), False), edges)


def trees_of(graph: Hypergraph, forest: Forest) -> Iterator[Tree]:
    """With those whose score is -inf. An input that was not given weighs one."""
    inputs = {name: graph._batch.of_member(name, array, 0) for name, array in graph.inputs.items()}
    names = [name for name in graph._batch.layout.template.input_numbers if name not in graph._batch.layout.keys]
    for places in forest.derivations():
        uses = tuple(place for place in places if place.is_input)
        cells: Cells = {name: [] for name in names}
        for table, indices, _ in uses:
            cells[table].append(indices[0] if len(indices) == 1 else indices)
        weights = tuple(float(inputs[use.table][use.indices]) if use.table in inputs else 0.0 for use in uses)
        items = tuple(place for place in places if not place.is_input)
        yield Tree(uses, items, weights, cells, graph._reader(cells) if graph._reader else cells)


def frozen(value: Any) -> Hashable:
    """A hashable form, in which lists, tuples and arrays are alike, and a dictionary has no empty lists."""
    if isinstance(value, np.ndarray):
        return frozen(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, dict):
        return frozenset(pair for pair in zip(value, map(frozen, value.values()), strict=True) if pair[1] != ())
    return frozenset(value) if isinstance(value, set) else value
