"""Emits the code that lists the edges into one item, when a search visits it. Rules and explicit edges look alike here.

A rule's head is solved for its variables, and those that it leaves free are tried in turn. So edges come by earliest
rule and then lowest indices, in runs along the last free variable.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from semiring.engine.control import Code, Fields, Int, Slot
from semiring.engine.edge_lists import EdgeList
from semiring.engine.forms import Form, Outline, Place, Source, solutions
from semiring.engine.records import HEADER, ITEMS, MEMBER, REFERENCE, RULE, TABLE


class Cell(NamedTuple):
    number: Int
    coordinates: Sequence[Int]
    first_rule: Int
    """Of an item; see `records.TABLE`."""
    table: Int | int = 0
    kind: int = ITEMS
    sources: tuple[Source, ...] = ()
    """Of an input."""
    is_real: Int | None = None
    """Of an explicit edge's operand: whether it is more than the cell that holds one."""


class Run(NamedTuple):
    size: Int
    operands: Callable[[Int], list[Cell]]
    """Of one of its edges."""


def table_at(code: Code, number: Int | int) -> Fields:
    return Fields(TABLE, Fields(HEADER, code.numbers)["tables"]).after(number)


def table_of(code: Code, cell: Int) -> Fields:
    header, number = Fields(HEADER, code.numbers), Slot(code)
    with code.loop(code.integer(1), header["table_count"]) as later:
        number.set(number.get() + code.choose(cell.less(header["bases"][later]), 0, 1))
    return table_at(code, number.get())


def coordinates_of(code: Code, table: Fields, cell: Int, rank: int) -> list[Int]:
    """Any past the table's own rank are 0."""
    rest, coordinates = cell - table["base"], []
    for axis in range(rank - 1):
        stride = code.greatest(table["strides", axis], 1)
        coordinates.append(rest // stride)
        rest -= coordinates[-1] * stride
    return [*coordinates, rest][:rank]


def item_at(code: Code, outline: Outline, cell: Int) -> Cell:
    if outline.edge_width:
        return Cell(cell, [], cell)
    table = table_of(code, cell)
    return Cell(cell, coordinates_of(code, table, cell, outline.item_rank), table["first_rule"])


def runs_into(code: Code, outline: Outline, item: Cell) -> Iterator[Run]:
    """What the caller emits for a run lies within the loops that find it."""
    runs = _explicit_runs if outline.edge_width else _scripted_runs if outline.script else _linked_runs
    return runs(code, outline, item)


def _linked_runs(code: Code, outline: Outline, item: Cell) -> Iterator[Run]:
    position, done = Slot(code, item.first_rule), code.label()
    again = code.place(code.label())
    with code.when(position.get().is_zero()):
        code.jump(done)
    record = Fields(RULE, code.numbers + position.get() * 8)
    if outline.skips:
        run = Fields(RULE, Fields(HEADER, code.numbers)["runs"] + position.get() * 8)
        with code.when(item.number.less(run["least_head"]) | run["most_head"].less(item.number)):
            position.set(run["after_run"])
            code.jump(again)
    head = Fields(REFERENCE, Fields(HEADER, code.numbers)["references"]).after(record["references"])
    for number in code.cases(record["form"], range(len(outline.forms))):
        with contextlib.ExitStack() as nest:
            yield _Rule(code, outline.forms[number], record, head).run_into(item, nest)
    position.set(record["next_rule"])
    code.jump(again)
    code.place(done)


class _Scripted(Fields):
    """A record at a known position in the plan."""

    def __init__(self, code: Code, fixed: dict[int, int], record: Any, start: int) -> None:
        super().__init__(record, code.numbers + 8 * start)
        self._code, self._fixed, self._start = code, fixed, start

    def __getitem__(self, key: str | tuple[str, int]) -> Int:
        fixed = self._fixed.get(self._start + self._position(key))
        return super().__getitem__(key) if fixed is None else self._code.integer(fixed)

    def after(self, count: Int | int) -> Fields:
        assert isinstance(count, int)
        return _Scripted(self._code, self._fixed, self.record, self._start + count * self.record.itemsize // 8)


def _scripted_runs(code: Code, outline: Outline, item: Cell) -> Iterator[Run]:
    assert outline.script
    at = functools.partial(_Scripted, code, dict(outline.script.numbers))
    tables = {rules[0][0]: rules for rules in outline.script.tables} | {0: ()}
    for first_rule in code.cases(item.first_rule, list(tables)):
        for rule, form, head in tables[first_rule]:
            with contextlib.ExitStack() as nest:
                yield _Rule(code, outline.forms[form], at(RULE, rule), at(REFERENCE, head)).run_into(item, nest)


def _explicit_runs(code: Code, outline: Outline, item: Cell) -> Iterator[Run]:
    header, ((_, sources),) = Fields(HEADER, code.numbers), outline.input_tables
    choices, one, ranges = EdgeList(code, "choices", outline.edge_width), header["members_end"], header["choice_ranges"]
    with code.either(item.number.less(header["goal"])) as (is_item, is_goal):
        with is_item:
            first, stop = (ranges.int32((item.number - one - 1) * 2 + side) for side in range(2))

            def operands(edge: Int) -> list[Cell]:
                _, *tails, weight = choices.cells(first + edge)
                cells = [Cell(tail, [], tail, is_real=one.less(tail)) for tail in tails]
                return [*cells, Cell(weight, [weight], weight, 0, MEMBER, sources, weight.less(one))]

            yield Run(stop - first, operands)
        with is_goal:
            tail = choices.item_of_goal(item.number)
            yield Run(code.integer(1), lambda _: [Cell(tail, [], tail)])


class _Rule:
    def __init__(self, code: Code, form: Form, record: Fields, head: Fields) -> None:
        self.code, self.form, self.record, self.head = code, form, record, head

    def _range(self, variable: int, values: dict[int, Int]) -> tuple[Int, Int]:
        if not variable:
            return self.record["start"], self.record["stop"]
        at_0, slope = (self.record["extents", 2 * variable - k] for k in (2, 1))
        return self.code.integer(0), at_0 + slope * values[0]

    def _number(self, place: Place, reference: Fields, values: dict[int, Int]) -> Int:
        number = reference["cell"]
        for variable in (v for v in values if any(slopes[v] for slopes in place.slopes)):
            if self.form.listed and variable == 1:
                number += self.code.numbers[reference["strides", 0] + values[1]]
            else:
                number += self._stride(place, reference, variable) * values[variable]
        return number

    def _stride(self, place: Place, reference: Fields, variable: int) -> Int:
        *outer, last = [slopes[variable] for slopes in place.slopes] or [0]
        if not any(outer):
            return self.code.integer(last)
        return reference["strides", variable - 1] if variable else reference["cell_slope"]

    def _cell(self, place: Place, reference: Fields, values: dict[int, Int], number: Int) -> Cell:
        code = self.code
        if self.form.listed:
            coordinates = coordinates_of(code, table_at(code, reference["table"]), number, len(place.slopes))
        else:
            coordinates = [
                sum((values[v] * slope for v, slope in enumerate(slopes) if slope), reference["origin", axis])
                for axis, slopes in enumerate(place.slopes)
            ]
        return Cell(number, coordinates, reference["first_rule"], reference["table"], place.kind, place.sources)

    def run_into(self, item: Cell, nest: contextlib.ExitStack) -> Run:
        code, form, (solved, divisor) = self.code, self.form, solutions(self.form)
        gaps = [item.coordinates[axis] - self.head["origin", axis] for axis in range(len(form.head.slopes))]
        moving = {v for slopes in form.head.slopes for v, slope in enumerate(slopes) if slope}
        order = sorted(range(len(form.varies)), key=lambda v: (v > 0, v not in solved))
        last = order[-1]
        along = last if last > form.listed and last not in solved and last not in moving else None
        values: dict[int, Int] = {}
        checked = False
        for variable in (v for v in order if v != along):
            start, stop = self._range(variable, values)
            if variable in solved:
                terms = (gap * factor for gap, factor in zip(gaps, solved[variable], strict=True) if factor)
                values[variable] = value = sum(terms, code.integer(0)) // divisor
                if form.varies[variable] or not variable:
                    nest.enter_context(code.when((value - start).below(stop - start)))
            else:
                values[variable] = nest.enter_context(code.loop(start, stop))
            if not checked and moving <= values.keys():
                nest.enter_context(code.when(self._is_head(item, values)))
                checked = True

        # Loaded here, since LLVM cannot tell that what a caller stores for each edge leaves the plan as it is.
        places = [(place, self.head.after(k)) for k, place in enumerate(form.operands, 1)]
        firsts = [self._number(*pair, values) for pair in places]
        strides = [self._stride(*pair, along) if along else code.integer(0) for pair in places]

        def operands(edge: Int) -> list[Cell]:
            bound = values if along is None else values | {along: edge}
            numbers = (first + stride * edge for first, stride in zip(firsts, strides, strict=True))
            return [self._cell(*pair, bound, number) for pair, number in zip(places, numbers, strict=True)]

        return Run(code.integer(1) if along is None else self._range(along, values)[1], operands)

    def _is_head(self, item: Cell, values: dict[int, Int]) -> Int:
        head = self._cell(self.form.head, self.head, values, self._number(self.form.head, self.head, values))
        if self.form.listed or not head.coordinates:
            return head.number.equals(item.number)
        return functools.reduce(Int.__and__, map(Int.equals, head.coordinates, item.coordinates))
