"""Walks a plan's rules, to find an item that is read before it is complete and the input cells that are used."""

from typing import Any

import numpy as np

from semiring.compilation import inner, lean
from semiring.engine.linking import array_at, signed, truth
from semiring.engine.plan import Plan
from semiring.engine.records import (
    HEADER,
    LINE,
    LISTED,
    MEMBER,
    REFERENCE,
    RULE,
    SCANNED,
    TABLE,
    address,
    fields,
    position,
)
from semiring.language.cells import MAX_RANK

_NOTE = fields("is_read low high is_suspect")
"""Of a table: the interval that holds all its reads so far, and whether it has been written within that."""
_USED = position(HEADER, "used")
u = np.uint64


def check_order(plan: Plan) -> None:
    """Raises BuilderError for an item read too early; otherwise fills in what the plan says of used cells."""
    used = np.empty(plan.input_cells + 2 * LINE, np.uint8)  # kernels read several vectors' marks at a time
    notes, counter = np.zeros(len(plan.template.stores), _NOTE), np.zeros(MAX_RANK, np.int64)
    sides = np.zeros(len(plan.template.references), np.int64)
    if _walk(plan.address, used, notes, sides, counter, False)[0] >= 0:
        rule, cell = _walk(plan.address, np.zeros(plan.header["goal_end"], np.uint8), notes, sides, counter, True)
        if rule >= 0:
            written = plan.template.bundles[rule].rule
            assert written
            raise written.site.error(
                f"{item_name(plan, cell)} is read before it is complete: this rule adds to it, "
                "but it, or an earlier rule or step, has read it"
            )
    plan.used = used[: plan.shared_cells].copy() if _mark_inputs(plan.address, used, counter) else used
    plan.numbers[_USED] = address(plan.used)


def item_at(plan: Plan, cell: int) -> tuple[Any, ...]:
    """(table's name, indices...) of an item's cell."""
    number = int(np.searchsorted(plan.tables["base"], cell, side="right")) - 1
    table, store = plan.tables[number], plan.template.stores[number]
    rest, coordinates = cell - table["base"], []
    for stride, low in zip(table["strides"][: table["rank"]], table["lows"], strict=False):
        coordinates.append(rest // stride + low)
        rest %= stride
    indices = coordinates if store.skew is None else np.linalg.solve(store.skew, coordinates).round()
    return (store.name, *map(int, indices))


def item_name(plan: Plan, cell: int) -> str:
    name, *indices = item_at(plan, cell)
    return f"{name}{indices}" if indices else name


@lean
def _mark_inputs(plan: int, used: Any, counter: Any) -> bool:
    """Returns whether all their cells are used. A member's table that one reference fills needs no marks."""
    header, all_dense = array_at(plan, 1, HEADER)[0], True
    rules = array_at(header.rules, header.written_rules, RULE)
    tables = array_at(header.tables, header.table_count, TABLE)
    references = array_at(header.references, header.reference_count, REFERENCE)
    for number in range(len(rules)):
        for k in range(1, rules[number].reference_count):
            reference = references[rules[number].references + k]
            table = tables[reference.table]
            table.dense |= table.kind == MEMBER and _run_length(rules[number], reference) == table.size
    for number in range(len(tables)):
        table = tables[number]
        for cell in range(u(table.base), u(table.base + table.size * (table.kind <= MEMBER and not table.dense))):
            used[cell] = 0
    for number in range(len(rules)):
        rule = rules[number]
        for k in range(1, rule.reference_count):
            reference = references[rule.references + k]
            table = tables[reference.table]
            steps = (rule.stop - rule.start) * (table.kind <= MEMBER and not table.dense)
            for step in range(rule.start, rule.start + (steps if _moves(rule, reference) else steps > 0)):
                _visit(header, used, rule, reference, step, signed(-1), truth(False), counter)
    for number in range(len(tables)):
        table, dense = tables[number], np.uint8(tables[number].kind <= MEMBER)
        for cell in range(u(table.base), u(table.base + table.size * (dense and not table.dense))):
            dense &= used[cell]
        table.dense, all_dense = dense, all_dense and (dense == 1 or table.kind > MEMBER)
    return all_dense


@inner
def _run_length(rule: Any, reference: Any) -> int:
    """Of consecutive cells that a reference is sure to reach."""
    length = signed(rule.start < rule.stop and rule.first_axis != LISTED)
    for _ in range(rule.axes + 1):
        length *= rule.stop - rule.start if abs(reference.cell_slope) == length else 1
        for axis in range(rule.axes):
            is_next = abs(reference.strides[axis]) == length and not rule.extents[2 * axis + 1]
            length *= rule.extents[2 * axis] if is_next else 1
    return length


@lean
def _walk(plan: int, read: Any, notes: Any, sides: Any, counter: Any, exact: bool) -> tuple[int, int]:
    """Note each table of items that may be written after it is read, which takes no time for each edge or step. Or if
    `exact`, follow the cells of those suspects, and mark those that are `read`.

    Returns (rule, cell) of a write that is, or may be, at fault; or -1.
    """
    header, suspect = array_at(plan, 1, HEADER)[0], -1
    rules, first = array_at(header.rules, header.written_rules, RULE), 0
    while first < len(rules):
        last, start, stop = first, 2**60, -(2**60)
        while last < len(rules) and rules[last].loop == rules[first].loop:
            if rules[last].start < rules[last].stop:
                start, stop = min(start, rules[last].start), max(stop, rules[last].stop)
            last += 1
        # A stencil keeps its own order, so all its writes may be taken to come before all its reads.
        for turn in range(1 + rules[first].interleaved):
            writes, reads = turn == 0, turn == rules[first].interleaved
            step = start
            while step < stop:
                since, until = start, stop
                for number in range(first, last):
                    rule = rules[number]
                    for end in range(2):
                        change = rule.stop if end else rule.start
                        since = change if since < change <= step else since
                        until = change if step < change < until else until
                    runs = rule.start <= step < rule.stop
                    if runs and exact:
                        clash = _follow(header, rule, step, read, notes, counter, writes, reads)
                        if clash >= 0:
                            return number, clash
                    elif runs and _may_clash(header, rule, step, notes, sides, writes, reads):
                        suspect = number
                # While the same rules run, each interval is linear in the step. So a write that is on the same side
                # of a read at the second step and at the last is so in between.
                step = until - 2 if not exact and since < step < until - 2 else step + 1
        first = last
    return suspect, -1


@inner
def extent_at(rule: Any, axis: int, step: int) -> int:
    return rule.extents[2 * axis] + rule.extents[2 * axis + 1] * step


@inner
def interval(rule: Any, reference: Any, step: int, first_axis: int) -> tuple[int, int]:
    """The least and the greatest of a reference's cells, as the axes from `first_axis` on vary."""
    cell = reference.cell + reference.cell_slope * step
    low, high = cell + reference.least_listed, cell + reference.most_listed
    for axis in range(first_axis, rule.axes):
        span = reference.strides[axis] * (extent_at(rule, axis, step) - 1)
        low, high = low + min(span, 0), high + max(span, 0)
    return low, high


@inner
def _meets(low: int, high: int, least: int, most: int, sides: Any, number: int) -> bool:
    """Whether one interval overlaps another, or has passed it since their side was last noted."""
    before, sides[number] = sides[number], signed(low > most) - signed(high < least)
    return sides[number] == 0 or sides[number] == -before


@inner
def _may_clash(header: Any, rule: Any, step: int, notes: Any, sides: Any, writes: bool, reads: bool) -> bool:
    """Note a step's reads. Those of a scan that stay behind its writes count only once it is over.

    `sides` has, for a head, on which side of all earlier reads it last was; and for an operand, on which side of that.
    """
    references = array_at(header.references, header.reference_count, REFERENCE)
    head, is_listed = references[rule.references], signed(rule.first_axis == LISTED)
    note, (low, high) = notes[head.table], interval(rule, head, step, is_listed)
    clashes = writes and note.is_read == 1 and _meets(low, high, note.low, note.high, sides, rule.references)
    for k in range(1, rule.reference_count * reads):
        operand = references[rule.references + k]
        own, (least, most) = notes[operand.table], interval(rule, operand, step, is_listed)
        own.low, own.high = (min(own.low, least), max(own.high, most)) if own.is_read else (least, most)
        own.is_read = 1
        if writes and operand.table == head.table and _meets(low, high, least, most, sides, rule.references + k):
            written, was_read = interval(rule, head, step, signed(1)), interval(rule, operand, step, signed(1))
            is_behind = was_read[1] < written[0] if head.strides[0] > 0 else was_read[0] > written[1]
            keeps_pace = operand.strides[0] == head.strides[0] and operand.cell_slope == head.cell_slope
            clashes |= not (rule.first_axis == SCANNED and keeps_pace and is_behind)
    note.is_suspect |= clashes
    return clashes


@inner
def _follow(header: Any, rule: Any, step: int, read: Any, notes: Any, counter: Any, writes: bool, reads: bool) -> int:
    """Mark a step's reads of suspects. Returns a marked cell that it writes, or -1."""
    references, is_scan = array_at(header.references, header.reference_count, REFERENCE), rule.first_axis == SCANNED
    for turn in range(-signed(not is_scan), extent_at(rule, signed(0), step) * is_scan):
        for k in range((rule.reference_count - 1) * reads, -signed(writes), -1):
            reference = references[rule.references + k]
            if notes[reference.table].is_suspect:
                clash = _visit(header, read, rule, reference, step, turn, k == 0, counter)
                if clash >= 0:
                    return clash
    return -1


@inner
def _moves(rule: Any, reference: Any) -> bool:
    """Whether a reference's cells differ from step to step."""
    moves = reference.cell_slope != 0
    for axis in range(rule.axes):
        moves |= rule.extents[2 * axis + 1] != 0 and reference.strides[axis] != 0
    return moves


@inner
def _visit(header: Any, read: Any, rule: Any, reference: Any, step: int, turn: int, writing: bool, counter: Any) -> int:
    """Mark a reference's cells at a step as read; or, if `writing`, return one that is so marked. Unless `turn` is -1,
    it is the index on the first axis."""
    numbers, is_listed = array_at(header.address, header.size, np.int64), rule.first_axis == LISTED
    cell, first_axis = reference.cell + reference.cell_slope * step, signed(is_listed or turn >= 0)
    for entry in range(extent_at(rule, signed(0), step) if is_listed else 1):
        offset = numbers[reference.strides[0] + entry] if is_listed else reference.strides[0] * turn * first_axis
        clash = _sweep(read, cell + offset, rule, reference, step, first_axis, writing, counter)
        if clash >= 0:
            return clash
    return -1


@inner
def _sweep(read: Any, cell: int, rule: Any, reference: Any, step: int, first: int, writing: bool, counter: Any) -> int:
    """As `_visit`, over the axes from `first` on. `counter` stays all 0."""
    row_axis, row = -1, 1
    for axis in range(first, rule.axes):
        if reference.strides[axis] == 1:
            row_axis, row = axis, extent_at(rule, axis, step)
    while True:
        for own in range(u(cell), u(cell + row * writing)):
            if read[own]:
                return signed(own)
        for own in range(u(cell), u(cell + row * (not writing))):
            read[own] = 1
        axis = rule.axes - 1
        while axis >= first:
            stride = reference.strides[axis]
            if stride and axis != row_axis and counter[axis] + 1 < extent_at(rule, axis, step):
                counter[axis] += 1
                cell += stride
                break
            cell -= stride * counter[axis]
            counter[axis] = 0
            axis -= 1
        if axis < first:
            return -1
