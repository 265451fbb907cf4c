"""A template: what a builder's plans for all lengths share, and how to make one of them."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from semiring import limits
from semiring.engine import records
from semiring.engine.forms import Script, outline_of
from semiring.engine.lanes import LANES
from semiring.engine.lowering import Bundle, Lowered, Reference, Store
from semiring.engine.placing import ASSIGNMENT, BOUND, CONDITION, FAR, bound_rules, place_cells
from semiring.engine.plan import Plan
from semiring.engine.records import BASES, GOAL, HEADER, REFERENCE, RULE, SECTIONS, SHAPE, TABLE
from semiring.language.affine import Affine, Role
from semiring.language.cells import MAX_RANK, Cell, Table

_MOST_SCRIPTED_RULES, _MOST_TRIED_RULES = 12, 16


class Template:
    """Every size, bound and coordinate as a row of coefficients, over (1, the lengths, the step, a bundle's axes)."""

    def __init__(self, lowered: Lowered, inputs: Sequence[Table], length_count: int, edge_width: int = 0) -> None:
        self.lowered, self.inputs, self.edge_width = lowered, list(inputs), edge_width
        self.input_numbers = {table.name: number for number, table in enumerate(inputs)}
        self.input_ranks = {table.name: len(table.shape) for table in inputs}
        self.keys = {stream.input for store in lowered.stores for stream in store.streams[1:]}
        self.looked_up = {store.name for store in lowered.stores if len(store.streams) > 1}
        self.banded = {store.name for store in lowered.stores if store.streams and store.slope}
        holders = Counter(store.name for store in lowered.stores if store.streams)
        self.written_whole = {name for name in lowered.batched if holders[name] == 1} - self.looked_up - self.banded
        """The inputs whose marginals a pass sets in every cell within the lengths, whatever was there."""
        self.stores, self.bundles = lowered.stores, lowered.bundles
        self.store_numbers = {store: number for number, store in enumerate(self.stores)}
        self.bundle_numbers = {bundle: number for number, bundle in enumerate(self.bundles)}
        self.references = [(bundle, reference) for bundle in self.bundles for reference in bundle.references]
        self.reference_numbers = {pair: number for number, pair in enumerate(self.references)}
        self.outline, rule_forms, table_forms = outline_of(lowered, self.input_ranks, edge_width)
        offsets = [stream.offsets for store in self.stores for stream in store.streams]
        self.stream_offsets = np.array([own + (0,) * (MAX_RANK - len(own)) for own in offsets], np.int64)
        self.derived: dict[Any, Any] = {}
        """What other modules have worked out from it, such as programs."""
        self.rank = max(len(store.shape) for store in self.stores) or 1
        self._step, self._axes = 1 + length_count, max([1, *(len(bundle.axes) for bundle in self.bundles)])
        self._rows: list[list[int]] = []
        self._linear: dict[int, int] = {}
        """The positions in a plan that start as the value of a row, and that row."""
        self.rules_by_table: dict[Store, list[int]] = {}
        """In the order in which they were stated."""
        for number, own in sorted(enumerate(lowered.written), key=lambda p: p[1].rule.order if p[1].rule else 0):
            self.rules_by_table.setdefault(own.head.store, []).append(number)
        blank = self._blank_plan()
        self._tabulate_references(blank)
        self._tabulate_tables(blank, table_forms)
        self._tabulate_rules(blank, rule_forms)
        self._tabulate_bounds(blank)
        skips = any(len(numbers) > _MOST_TRIED_RULES for numbers in self.rules_by_table.values())
        self.outline = self.outline._replace(script=self._script(blank), skips=skips)
        rows = np.array(self._rows, np.int64)
        self._at_step_0, self.slopes = rows[:, : self._step].copy(), rows[:, self._step :].copy()
        self._positions, self._linear_rows = np.array(list(self._linear.items())).T.copy()

    @property
    def roles(self) -> tuple[set[str], set[str]]:
        """The inputs that are keys, and those that keys look up."""
        return self.keys, self.looked_up

    def position(self, record: np.dtype[np.void], number: int, name: str) -> int:
        """Where in a plan's numbers a field is."""
        return self.sections[record][0] + number * record.itemsize // 8 + records.position(record, name)

    def reference_position(self, bundle: Bundle, reference: Reference, name: str) -> int:
        if reference is self.lowered.one:
            return self.position(HEADER, 0, "members_end")  # it has a cell, and does not move
        return self.position(REFERENCE, self.reference_numbers[bundle, reference], name)

    def shape_position(self, name: str) -> int:
        return self.sections[SHAPE][0] + MAX_RANK * self.input_numbers[name]

    def _row(self, expression: Affine | int, bundle: Bundle | None = None, position: int | None = None) -> int:
        """Adds a row, and returns its number. A plan's number at `position` is to start as its value."""
        expression = Affine.of(expression)
        row = [expression.constant] + [0] * (self._step + self._axes)
        for variable, coefficient in expression.terms.items():
            if variable.role is Role.INDEX:
                assert bundle
                row[self._step + 1 + list(bundle.axes).index(variable)] = coefficient
            else:
                row[self._step if variable.role is Role.STEP else 1 + variable.order] = coefficient
        if position is not None:
            self._linear[position] = len(self._rows)
        self._rows.append(row)
        return len(self._rows) - 1

    def _blank_plan(self) -> Plan:
        self._lists = {
            number: np.array([_listed_values(c, bundle) for c in reference.coordinates or [Affine({})]])
            for number, (bundle, reference) in enumerate(self.references)
            if bundle.listed
        }
        counts = {HEADER: 1, TABLE: len(self.stores), RULE: len(self.bundles)}
        counts |= {REFERENCE: len(self.references), SHAPE: len(self.inputs), BASES: len(self.stores) // MAX_RANK + 1}
        ends = list(itertools.accumulate(count * record.itemsize // 8 for record, count in counts.items()))
        self.sections = dict(zip(counts, itertools.pairwise([0, *ends]), strict=True))
        self.address_fields = np.array([records.position(HEADER, name) for name in SECTIONS])
        self.section_bytes = np.array([8 * self.sections[record][0] for record in SECTIONS.values()])
        *starts, end = itertools.accumulate((v.shape[1] for v in self._lists.values()), initial=ends[-1])
        self.plan_size = end + records.LINE  # so that it can be copied in whole vectors
        self._list_starts = dict(zip(self._lists, starts, strict=True))
        blank = Plan(self, (), np.zeros(self.plan_size, np.int64))
        header, self._blank = blank.header, blank.numbers
        header["size"], header["always_stop"], header["input_count"] = self.plan_size, 1, len(self.inputs)
        header["template"] = id(self)
        header["table_count"], header["reference_count"] = len(self.stores), len(self.references)
        header["rule_count"], header["written_rules"] = len(self.bundles), len(self.lowered.written)
        return blank

    def _tabulate_references(self, blank: Plan) -> None:
        """Theirs are the first rows."""
        blank.references["table"] = [self.store_numbers[reference.store] for _, reference in self.references]
        for number, (bundle, reference) in enumerate(self.references):
            origin = self.position(REFERENCE, number, "origin")
            for axis, coordinate in enumerate((*reference.coordinates, *[Affine({})] * self.rank)[: self.rank]):
                self._row(coordinate, bundle, origin + axis)

    def _tabulate_tables(self, blank: Plan, forms: list[int]) -> None:
        tables = blank.tables
        tables["kind"], tables["rank"] = [s.kind for s in self.stores], [len(s.shape) for s in self.stores]
        tables["input"] = [self.input_numbers[store.name] if store.streams else -1 for store in self.stores]
        tables["first_stream"] = np.cumsum([0, *(len(store.streams) for store in self.stores[:-1])])
        tables["form"], tables["dims"][:, : self.rank] = forms, 1
        tables["alignment"] = np.where((tables["kind"] == GOAL) | bool(self.edge_width), 1, LANES)
        for number, (store, table) in enumerate(zip(self.stores, tables, strict=True)):
            for axis, size in enumerate(sizes := store.sizes):
                if size is None:
                    table["lows"][axis], table["dims"][axis] = FAR, -FAR
                else:
                    self._row(size, None, self.position(TABLE, number, "dims") + axis)
            if store.span_ends is not None:
                self._row(store.span_ends, None, self.position(TABLE, number, "ends"))
            if len(sizes) > 1 and not store.streams:  # odd rows keep a column out of any one set of the cache
                row = sizes[-1]
                table["padded"] = row is None or bool(row.terms) or (row.constant >= 16 and row.constant % 16 == 0)
        blank.section(SHAPE)[:] = 1
        for given in self.inputs:
            for axis, size in enumerate(given.shape):
                self._row(size, None, self.shape_position(given.name) + axis)

    def _tabulate_rules(self, blank: Plan, forms: list[int]) -> None:
        rules, written, conditions = blank.rules, self.lowered.written, []
        loops: dict[object, int] = {}
        rules["loop"] = [loops.setdefault(bundle.steps or bundle, len(loops)) for bundle in self.bundles]
        interleaved = self.lowered.interleaved
        rules["interleaved"] = [bundle.steps in interleaved for bundle in self.bundles]
        rules["axes"], rules["form"][: len(written)] = [len(bundle.axes) for bundle in self.bundles], forms
        rules["first_axis"] = [records.LISTED * b.listed + records.SCANNED * b.scanned for b in self.bundles]
        rules["reference_count"] = [len(bundle.references) for bundle in self.bundles]
        rules["references"] = np.cumsum(rules["reference_count"]) - rules["reference_count"]
        rules["extents"][:, : 2 * self._axes : 2] = 1
        for number, (bundle, rule) in enumerate(zip(self.bundles, rules, strict=True)):
            rule["start"], rule["stop"] = (-FAR, FAR) if bundle.steps else (0, 1)
            conditions += [(number, self._row(least)) for least in bundle.step_conditions]
            for axis, extent in enumerate(bundle.axes.values()):
                row = self._row(extent, None, self.position(RULE, number, "extents") + 2 * axis)
                rule["extents"][2 * axis + 1] = self._rows[row][self._step]
        for store, numbers in self.rules_by_table.items():
            links = [*(self.position(RULE, number, "start") for number in numbers), 0]
            blank.tables[self.store_numbers[store]]["first_rule"], rules["next_rule"][numbers] = links[0], links[1:]
            rules["after_run"][numbers] = [links[min(k + (k & -k) - 1, len(numbers))] for k in range(1, len(links))]
        blank.references["first_rule"] = blank.tables["first_rule"][blank.references["table"]]
        assignments = [
            (number, self.reference_numbers[b, b.head], self.store_numbers[b.head.store], row.terms[b.steps.step])
            for number, b in enumerate(written)
            if b.assigns and b.steps
            for row in b.head.coordinates[:1]
        ]
        self._conditions, self._assignments = np.array(conditions, CONDITION), np.array(assignments, ASSIGNMENT)

    def _tabulate_bounds(self, blank: Plan) -> None:
        """For the indices as they were written, and then for the coordinates that size the skewed tables."""
        self._written: list[tuple[Bundle, Cell, int]] = [
            (bundle, cell, axis)
            for bundle in self.lowered.written
            if bundle.rule
            for whole in (bundle.rule.head, *bundle.rule.operands)
            for cell in (whole, *whole.keys)
            for axis, index in enumerate(cell.indices)
            if isinstance(index, Affine)
        ]

        def bound(bundle: Bundle, index: Affine, size_row: int, table: int, axis: int) -> tuple[int, ...]:
            row, listed = self._row(index, bundle), (0, 0)
            if bundle.listed and len(values := _listed_values(index, bundle)):
                listed, self._rows[row][self._step + 1] = (values.min(), values.max()), 0
            return self.bundle_numbers[bundle], row, *listed, size_row, table, axis

        bounds = [bound(b, cell.indices[a], self._row(cell.table.shape[a]), 0, a) for b, cell, a in self._written]
        is_fitted = (blank.tables["lows"] == FAR).tolist()
        for bundle, reference in self.references:
            table, axes = self.store_numbers[reference.store], enumerate(reference.coordinates)
            bounds += [bound(bundle, coordinate, -1, table, a) for a, coordinate in axes if is_fitted[table][a]]
        self._bounds = np.array(bounds, BOUND)

    def _script(self, blank: Plan) -> Script | None:
        written, rules, numbers = self.lowered.written, dict[Store, list[tuple[int, int, int]]](), []
        if not 0 < len(written) <= _MOST_SCRIPTED_RULES:
            return None
        for number in itertools.chain(*self.rules_by_table.values()):
            bundle = written[number]
            head = self.reference_position(bundle, bundle.head, "table")
            own = self.position(RULE, number, "start"), int(blank.rules["form"][number]), head
            rules.setdefault(bundle.head.store, []).append(own)
            fixed = [self.position(RULE, number, "extents") + 2 * axis + 1 for axis in range(len(bundle.axes))]
            for reference in bundle.references:
                fixed.append(self.reference_position(bundle, reference, "first_rule"))
                origin, sizes = self.reference_position(bundle, reference, "origin"), reference.store.sizes
                for axis, (coordinate, size) in enumerate(zip(reference.coordinates, sizes, strict=True)):
                    is_fixed = size is not None and all(v.role is not Role.LENGTH for v in coordinate.terms)
                    if is_fixed and abs(coordinate.constant) < 2:  # a greater one may come from a shape
                        numbers.append((origin + axis, coordinate.constant))
            numbers += zip(fixed, blank.numbers[fixed].tolist(), strict=True)
        return Script(tuple(map(tuple, rules.values())), tuple(numbers))

    def plan(self, lengths: tuple[int, ...]) -> Plan:
        """Raises BuilderError for an index out of range."""
        plan, values = Plan(self, lengths, self._blank.copy()), self._at_step_0.dot((1, *lengths))
        plan.numbers[self._positions] = values[self._linear_rows]
        stray, reached = bound_rules(plan.address, values, self.slopes, self._conditions, self._bounds)
        if stray >= 0:
            bundle, cell, axis = self._written[stray]
            assert bundle.rule
            shape = tuple(Affine.of(size).at(lengths) for size in cell.table.shape)
            raise bundle.rule.site.error(
                f"index {reached} is out of range for axis {axis} of {cell.table.name}, whose shape is {shape}"
            )
        cells = place_cells(plan.address, self.rank, self.slopes, self._assignments)
        limits.CHART_BYTES.check(8 * int(cells), "the chart")
        for number, coordinates in self._lists.items():
            reference, start = plan.references[number], self._list_starts[number]
            offsets = plan.tables["strides"][reference["table"], : len(coordinates)] @ coordinates
            plan.numbers[start : start + len(offsets)], reference["strides"][0] = offsets, start
            if len(offsets):
                reference["least_listed"], reference["most_listed"] = offsets.min(), offsets.max()
        return plan.measure()


def _listed_values(index: Affine, bundle: Bundle) -> np.ndarray:
    """What a bundle's listed axis adds to this index, for each of its values."""
    variable, extent = next(iter(bundle.axes.items()))
    return index.terms.get(variable, 0) * np.arange(int(extent)) + (index.listed[1] if index.listed else 0)
