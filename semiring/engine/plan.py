"""Plans: the numbers that a builder's bundles take at given lengths. A template holds what all its plans share."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from semiring import limits
from semiring.engine import records
from semiring.engine.forms import outline_of
from semiring.engine.lanes import LANES
from semiring.engine.lowering import Bundle, Lowered, Reference
from semiring.engine.records import ABSENT, GOAL, HEADER, LINE, MEMBER, REFERENCE, RULE, SHARED, TABLE
from semiring.language.affine import Affine, Role
from semiring.language.rules import MAX_RANK, Cell, Table

_FAR = 2**60
_BOUNDS = np.array([records.position(HEADER, name) for name in ("shared_end", "goal", "goal_end", "chart_end")])
_SMALL_TABLE = 200  # up to here a table of spans is quicker to zero whole
_LONG_ROW = 55  # from here a row is padded to whole cache lines, an odd number of them
SHAPE, _BASES = np.dtype((np.int64, MAX_RANK)), np.dtype((np.uint64, MAX_RANK))
SECTIONS = {
    "address": HEADER,
    "tables": TABLE,
    "rules": RULE,
    "references": REFERENCE,
    "shapes": SHAPE,
    "bases": _BASES,
}
"""The header's fields that hold their addresses."""


@dataclass(eq=False)
class Plan:
    template: "Template"
    lengths: tuple[int, ...]
    numbers: np.ndarray
    held: list[np.ndarray] = field(default_factory=list)
    """Arrays whose addresses are among the numbers."""
    costs: tuple[float, float] = (0.0, 0.0)
    """Roughly the cycles that a pass takes, for one member alone and for a block."""
    used: Any = None
    """For each cell of an input, whether a rule uses it. If all are used, only the shared ones are kept."""
    hosts: dict[tuple[int, ...], bool] = field(default_factory=dict)
    """Whether it fits in the plans of these lengths; see `hosting`."""

    def __post_init__(self) -> None:
        self.address = records.address(self.numbers)
        self.numbers[self.template.address_fields] = self.template.section_bytes + self.address

    header = functools.cached_property(lambda self: self.section(HEADER)[0])
    tables = functools.cached_property(lambda self: self.section(TABLE))
    rules = functools.cached_property(lambda self: self.section(RULE))
    references = functools.cached_property(lambda self: self.section(REFERENCE))

    def measure(self) -> "Plan":
        """Call this once its tables are placed."""
        self.shared_cells, goal, goal_end, chart_end = self.numbers[_BOUNDS].tolist()
        self.chart_cells, self.goal_count = chart_end - self.shared_cells, goal_end - goal
        return self

    def section(self, record: np.dtype[Any]) -> np.ndarray:
        start, stop = self.template.sections[record]
        return self.numbers[start:stop].view(record) if record.names else self.numbers[start:stop].reshape(-1, MAX_RANK)

    @functools.cached_property
    def edge_count(self) -> int:
        """With the one that leads to each goal."""
        total = int(self.header["choices"][-1]) + self.goal_count * bool(self.template.edge_width)
        for rule in self.rules[: self.header["written_rules"]]:
            at_0, slopes = rule["extents"][: 2 * rule["axes"]].reshape(-1, 2).T
            total += int((at_0 + slopes * np.arange(rule["start"], rule["stop"])[:, None]).prod(axis=1).sum())
        return total


class Template:
    """Every size, bound and coordinate as a row of coefficients, over (1, the lengths, the step, a bundle's axes)."""

    def __init__(self, lowered: Lowered, inputs: Sequence[Table], length_count: int, edge_width: int = 0) -> None:
        self.lowered, self.inputs, self.edge_width = lowered, list(inputs), edge_width
        self.input_numbers = {table.name: number for number, table in enumerate(inputs)}
        self.input_ranks = {table.name: len(table.shape) for table in inputs}
        self.keys = {stream.input for store in lowered.stores for stream in store.streams[1:]}
        self.looked_up = {store.name for store in lowered.stores if len(store.streams) > 1}
        holders = Counter(store.name for store in lowered.stores if store.streams)
        self.written_whole = {name for name in lowered.batched if holders[name] == 1 and name not in self.looked_up}
        """The inputs whose marginals a pass sets in every cell within the lengths, whatever was there."""
        self.stores, self.bundles = lowered.stores, lowered.bundles
        self.store_numbers = {store: number for number, store in enumerate(self.stores)}
        self.bundle_numbers = {bundle: number for number, bundle in enumerate(self.bundles)}
        self.references = [(bundle, reference) for bundle in self.bundles for reference in bundle.references]
        self.reference_numbers = {pair: number for number, pair in enumerate(self.references)}
        self.outline, self._rule_forms, self._table_forms = outline_of(lowered, self.input_ranks, edge_width)
        self.derived: dict[Any, Any] = {}
        """What other modules have worked out from it, such as programs."""
        self._step = 1 + length_count
        self.rank = max(len(store.shape) for store in self.stores) or 1
        self._axes = max([1, *(len(bundle.axes) for bundle in self.bundles)])
        self._tabulate_stores()
        self._tabulate_bundles()
        self._tabulate_references()
        self._lay_out_numbers()

    def _row(self, expression: Affine, bundle: Bundle | None = None) -> list[int]:
        row = [expression.constant] + [0] * (self._step + self._axes)
        for variable, coefficient in expression.terms.items():
            if variable.role is Role.INDEX:
                assert bundle
                row[self._step + 1 + list(bundle.axes).index(variable)] = coefficient
            else:
                row[self._step if variable.role is Role.STEP else 1 + variable.order] = coefficient
        return row

    def _matrix(self, lists: Sequence[tuple[Sequence[Affine], Bundle | None]], width: int, padding: int) -> np.ndarray:
        matrix = np.zeros((len(lists), width, self._step + 1 + self._axes), np.int64)
        matrix[:, :, 0] = padding
        for number, (expressions, bundle) in enumerate(lists):
            if expressions:
                matrix[number, : len(expressions)] = [self._row(expression, bundle) for expression in expressions]
        return matrix

    def _tabulate_stores(self) -> None:
        shapes = [(store.shape, None) for store in self.stores]
        declared = self._matrix(shapes, self.rank, 1)[:, :, : self._step]
        self._tight = np.zeros((len(self.stores), self.rank), bool)
        self._padded, self._ends = np.zeros_like(self._tight), np.zeros((len(self.stores), self._step), np.int64)
        for number, store in enumerate(self.stores):
            rank = len(store.shape)
            if store.skew is not None:
                self._tight[number, :rank] = np.abs(store.skew).sum(axis=1) > 1
                if store.span_ends is not None:
                    self._ends[number] = self._row(store.span_ends)[: self._step]
                declared[number, :rank] = declared[number, np.abs(store.skew).argmax(axis=1)]
            if rank > 1 and not store.streams:  # odd rows keep a column out of any one set of the cache
                row = declared[number, rank - 1]
                self._padded[number, rank - 1] = row[1:].any() or (row[0] >= 16 and row[0] % 16 == 0)
        self._dims = declared
        self._kinds = np.array([store.kind for store in self.stores])
        self._alignments = np.where((self._kinds == GOAL) | bool(self.edge_width), 1, LANES)
        input_shapes = [([Affine.of(size) for size in table.shape], None) for table in self.inputs]
        self._input_shapes = self._matrix(input_shapes, MAX_RANK, 1)[:, :, : self._step]
        self._kind_starts = np.searchsorted(self._kinds, np.arange(ABSENT + 2))
        offsets = [stream.offsets for store in self.stores for stream in store.streams]
        self.stream_offsets = np.array([own + (0,) * (MAX_RANK - len(own)) for own in offsets], np.int64)

    def _tabulate_bundles(self) -> None:
        conditions = []
        for bundle in self.bundles:
            step = Affine({bundle.steps.step: 1}) if bundle.steps else None
            bounds = (
                [step - bundle.steps.start, bundle.steps.stop - 1 - step] if bundle.steps and step is not None else []
            )
            conditions.append(([*bounds, *bundle.conditions, *(extent - 1 for extent in bundle.axes.values())], None))
        self._conditions = self._matrix(conditions, max([1, *(len(c) for c, _ in conditions)]), 0)
        self._looped = np.array([bundle.steps is not None for bundle in self.bundles], bool)
        self._extents = self._matrix([(list(bundle.axes.values()), None) for bundle in self.bundles], self._axes, 1)

    def _tabulate_references(self) -> None:
        """Bounds are found for coordinates, which size the skewed tables, and for the indices as they were written."""
        self._coordinates = self._matrix([(r.coordinates, bundle) for bundle, r in self.references], self.rank, 0)
        self._stores_of = np.array([self.store_numbers[r.store] for _, r in self.references], np.int64)
        self._written: list[tuple[Bundle, Cell, int]] = [
            (bundle, cell, axis)
            for bundle in self.lowered.written
            if bundle.rule
            for whole in (bundle.rule.head, *bundle.rule.operands)
            for cell in (whole, *whole.keys)
            for axis, index in enumerate(cell.indices)
            if isinstance(index, Affine)
        ]
        tight = [
            (bundle, coordinate, self.store_numbers[reference.store] * self.rank + axis)
            for bundle, reference in self.references
            for axis, coordinate in enumerate(reference.coordinates)
            if self._tight[self.store_numbers[reference.store], axis]
        ]
        self._tight_axes = np.array([axis for _, _, axis in tight], np.int64)
        bounded = [(bundle, cell.indices[axis]) for bundle, cell, axis in self._written] + [t[:2] for t in tight]
        self._bounded = self._matrix([([index], bundle) for bundle, index in bounded], 1, 0)[:, 0]
        self._bounded_bundles = np.array([self.bundle_numbers[bundle] for bundle, _ in bounded], np.int64)
        self._listed_bounds = np.zeros((2, len(bounded)), np.int64)
        for number, (bundle, index) in enumerate(bounded):
            if bundle.listed and len(values := _listed_values(index, bundle)):
                self._listed_bounds[:, number] = values.min(), values.max()
                self._bounded[number, self._step + 1] = 0
        sizes = [([Affine.of(cell.table.shape[axis])], None) for _, cell, axis in self._written]
        self._written_sizes = self._matrix(sizes, 1, 0)[:, 0, : self._step]
        self._assignments = [
            (
                number,
                self.reference_numbers[b, b.head],
                self.store_numbers[b.head.store],
                b.head.coordinates[0].terms[b.steps.step],
            )
            for number, b in enumerate(self.lowered.written)
            if b.assigns and b.steps
        ]
        self._lists = {
            number: np.array(
                [_listed_values(c, bundle) for c in reference.coordinates] or [_listed_values(Affine({}), bundle)]
            )
            for number, (bundle, reference) in enumerate(self.references)
            if bundle.listed
        }

    def _lay_out_numbers(self) -> None:
        counts = {HEADER: 1, TABLE: len(self.stores), RULE: len(self.bundles)}
        counts |= {REFERENCE: len(self.references), SHAPE: len(self.inputs), _BASES: len(self.stores) // MAX_RANK + 1}
        ends = list(itertools.accumulate(count * record.itemsize // 8 for record, count in counts.items()))
        self.sections = dict(zip(counts, itertools.pairwise([0, *ends]), strict=True))
        self.address_fields = np.array([records.position(HEADER, name) for name in SECTIONS])
        self.section_bytes = np.array([8 * self.sections[record][0] for record in SECTIONS.values()])
        list_starts = list(itertools.accumulate((values.shape[1] for values in self._lists.values()), initial=ends[-1]))
        self._list_starts = dict(zip(self._lists, list_starts, strict=False))
        blank = Plan(self, (), np.zeros(list_starts[-1], np.int64))
        self._blank, self.plan_size = blank.numbers, len(blank.numbers)
        header, tables, rules = blank.header, blank.tables, blank.rules
        header["size"], header["table_count"] = len(self._blank), len(self.stores)
        header["written_rules"], header["reference_count"] = len(self.lowered.written), len(self.references)
        header["always_stop"], header["input_count"] = 1, len(self.inputs)
        tables["kind"], tables["rank"] = self._kinds, [len(store.shape) for store in self.stores]
        tables["input"] = [self.input_numbers[store.name] if store.streams else -1 for store in self.stores]
        tables["first_stream"] = np.cumsum([0, *(len(store.streams) for store in self.stores[:-1])])
        loops: dict[object, int] = {}
        rules["loop"] = [loops.setdefault(bundle.steps or bundle, len(loops)) for bundle in self.bundles]
        rules["axes"] = [len(bundle.axes) for bundle in self.bundles]
        rules["first_axis"] = [records.LISTED * b.listed + records.SCANNED * b.scanned for b in self.bundles]
        rules["reference_count"] = [len(bundle.references) for bundle in self.bundles]
        rules["references"] = np.cumsum(rules["reference_count"]) - rules["reference_count"]
        for number, bundle in reversed(list(enumerate(self.lowered.written))):
            table = tables[self.store_numbers[bundle.head.store]]
            rules[number]["next_rule"], table["first_rule"] = table["first_rule"], self.position(RULE, number, "start")
        rules["form"][: len(self.lowered.written)] = self._rule_forms
        tables["form"] = self._table_forms
        blank.references["table"], blank.references["first_rule"] = (
            self._stores_of,
            tables["first_rule"][self._stores_of],
        )

    def position(self, record: np.dtype[np.void], number: int, name: str) -> int:
        """Where in a plan's numbers a field is."""
        return self.sections[record][0] + number * record.itemsize // 8 + records.position(record, name)

    def reference_position(self, bundle: Bundle, reference: Reference, name: str) -> int:
        return self.position(REFERENCE, self.reference_numbers[bundle, reference], name)

    def shape_position(self, name: str) -> int:
        return self.sections[SHAPE][0] + MAX_RANK * self.input_numbers[name]

    def plan(self, lengths: tuple[int, ...]) -> Plan:
        """Raises BuilderError for an index out of range."""
        point = np.array([1, *lengths])
        plan = Plan(self, lengths, self._blank.copy())
        extents = self._extents[:, :, : self._step] @ point, self._extents[:, :, self._step]
        start, stop = self._steps(point)
        plan.rules["start"], plan.rules["stop"], plan.rules["count"] = start, stop, stop - start
        plan.rules["extents"][:, 0 : 2 * self._axes : 2], plan.rules["extents"][:, 1 : 2 * self._axes : 2] = extents
        least, most = self._bounds(point, start, stop, extents)
        self._check_ranges(point, least, most)
        self._place_tables(plan, point, least[len(self._written) :], most[len(self._written) :])
        self._place_references(plan, point)
        for rule, head, table, direction in self._assignments:
            origin = plan.references[head]["origin"][0]
            bounds = (
                (origin + start[rule], origin + stop[rule])
                if direction > 0
                else (origin - stop[rule] + 1, origin - start[rule] + 1)
            )
            plan.tables["assigned"][table] = bounds
        plan.section(SHAPE)[:] = self._input_shapes @ point
        return plan.measure()

    def _steps(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps at which each bundle has edges. One outside a loop has the single step 0."""
        offset, slope = self._conditions[:, :, : self._step] @ point, self._conditions[:, :, self._step]
        reach = offset // np.maximum(np.abs(slope), 1)
        start = np.where(self._looped, np.where(slope > 0, -reach, -_FAR).max(axis=1), 0)
        stop = np.where(self._looped, np.where(slope < 0, reach + 1, _FAR).min(axis=1), 1)
        return start, np.where(((slope == 0) & (offset < 0)).any(axis=1), start, np.maximum(start, stop))

    def _bounds(
        self, point: np.ndarray, start: np.ndarray, stop: np.ndarray, extents: tuple[np.ndarray, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest value of each bounded index; being linear, they lie at the first or last step."""
        bundles, rows = self._bounded_bundles, self._bounded
        steps = np.stack([start, stop - 1])[:, bundles]
        corner = rows[:, : self._step] @ point + rows[:, self._step] * steps
        spans = rows[:, self._step + 1 :] * (extents[0][bundles] + extents[1][bundles] * steps[:, :, None] - 1)
        least = (corner + np.minimum(spans, 0).sum(axis=2)).min(axis=0) + self._listed_bounds[0]
        most = (corner + np.maximum(spans, 0).sum(axis=2)).max(axis=0) + self._listed_bounds[1]
        active = steps[0] <= steps[1]
        return np.where(active, least, _FAR), np.where(active, most, -_FAR)

    def _check_ranges(self, point: np.ndarray, least: np.ndarray, most: np.ndarray) -> None:
        sizes = self._written_sizes @ point
        for number in np.flatnonzero((least[: len(sizes)] < 0) | (most[: len(sizes)] >= sizes)):
            bundle, cell, axis = self._written[number]
            assert bundle.rule
            shape = tuple(Affine.of(size).at(tuple(point[1:].tolist())) for size in cell.table.shape)
            reached = least[number] if least[number] < 0 else most[number]
            raise bundle.rule.site.error(
                f"index {reached} is out of range for axis {axis} of {cell.table.name}, whose shape is {shape}"
            )

    def _place_tables(self, plan: Plan, point: np.ndarray, least: np.ndarray, most: np.ndarray) -> None:
        lows, highs = np.full((2, self._tight.size), [[_FAR], [-_FAR]])
        np.minimum.at(lows, self._tight_axes, least)
        np.maximum.at(highs, self._tight_axes, most)
        lows, highs = lows.reshape(self._tight.shape), highs.reshape(self._tight.shape)
        dims = np.maximum(np.where(self._tight, highs + 1 - lows, self._dims @ point), 0)
        pitches = np.where(self._padded, np.where(dims > _LONG_ROW, (-(-dims // LINE) | 1) * LINE, dims | 1), dims)
        limits.CHART_BYTES.check(8 * int(pitches.prod(axis=1, dtype=float)[self._kinds != ABSENT].sum()), "the chart")
        spans = np.cumprod(pitches[:, ::-1], axis=1)[:, ::-1]
        bases = np.concatenate([[0], np.cumsum(-(-spans[:, 0] // self._alignments) * self._alignments)])
        tables, header = plan.tables, plan.header
        plan.section(_BASES).ravel()[: len(bases)] = bases
        tables["base"], tables["size"] = bases[:-1], spans[:, 0]
        tables["dims"][:, : self.rank], tables["strides"][:, : self.rank] = dims, spans // np.maximum(pitches, 1)
        tables["lows"][:, : self.rank] = np.where(self._tight & (dims > 0), lows, 0)
        tables["ends"] = (self._ends @ point) * (spans[:, 0] > _SMALL_TABLE)
        starts = bases[self._kind_starts].tolist()
        header["shared_end"], header["members_end"] = starts[SHARED + 1], starts[MEMBER + 1]
        header["goal"], header["goal_end"] = starts[GOAL], starts[GOAL + 1]
        header["chart_end"], header["cell_count"] = starts[ABSENT], starts[ABSENT + 1]

    def _place_references(self, plan: Plan, point: np.ndarray) -> None:
        tables, references = plan.tables, plan.references
        strides = tables["strides"][self._stores_of, : self.rank]
        origin = self._coordinates[:, :, : self._step] @ point - tables["lows"][self._stores_of, : self.rank]
        slopes = np.einsum("rc,rcv->rv", strides, self._coordinates[:, :, self._step :])
        references["origin"][:, : self.rank] = origin
        references["cell"] = tables["base"][self._stores_of] + (strides * origin).sum(axis=1)
        references["cell_slope"], references["strides"][:, : self._axes] = slopes[:, 0], slopes[:, 1:]
        for number, values in self._lists.items():
            start, offsets = self._list_starts[number], strides[number, : len(values)] @ values
            plan.numbers[start : start + len(offsets)] = offsets
            reference = references[number]
            reference["strides"][0] = start
            if len(offsets):
                reference["least_listed"], reference["most_listed"] = offsets.min(), offsets.max()


def _listed_values(index: Affine, bundle: Bundle) -> np.ndarray:
    """What a bundle's listed axis adds to this index, for each of its values."""
    variable, extent = next(iter(bundle.axes.items()))
    return index.terms.get(variable, 0) * np.arange(int(extent)) + (index.listed[1] if index.listed else 0)
