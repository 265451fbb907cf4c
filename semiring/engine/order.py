"""Walks a plan's cells once, to find an item that is read before it is complete and the input cells that are used."""

from typing import Any

import numpy as np

from semiring.compilation import brief, inner, lean
from semiring.engine.linking import array_at, signed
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


def check_order(plan: Plan) -> None:
    """Raises BuilderError for an item read too early; otherwise fills in what the plan says of used cells."""
    used = np.zeros(plan.input_cells + 2 * LINE, np.uint8)  # kernels read several vectors' marks at a time
    notes, counter = np.zeros(len(plan.template.stores), _NOTE), np.zeros(MAX_RANK, np.int64)
    if _walk(plan.address, used, notes, counter, False)[0] >= 0:
        rule, cell = _walk(plan.address, np.zeros(plan.header["goal_end"], np.uint8), notes, counter, True)
        if rule >= 0:
            written = plan.template.bundles[rule].rule
            assert written
            raise written.site.error(
                f"{item_name(plan, cell)} is read before it is complete: this rule adds to it, "
                "but it, or an earlier rule or step, has read it"
            )
    plan.used = used[: plan.shared_cells].copy() if _find_dense(plan.address, used) else used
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


@brief
def _find_dense(plan: int, used: Any) -> bool:
    """Returns whether all the tables of inputs are."""
    header, all_dense = array_at(plan, 1, HEADER)[0], True
    tables = array_at(header.tables, header.table_count, TABLE)
    for number in range(len(tables)):
        table, dense = tables[number], np.uint8(tables[number].kind <= MEMBER)
        for cell in range(np.uint64(table.base), np.uint64(table.base + table.size * dense)):
            dense &= used[cell]
        table.dense, all_dense = dense, all_dense and (dense == 1 or table.kind > MEMBER)
    return all_dense


@lean
def _walk(plan: int, read: Any, notes: Any, counter: Any, exact: bool) -> tuple[int, int]:
    """Mark the input cells that are `read`, and note each table of items that may be written after it is read, which
    takes no time for each edge. Or if `exact`, follow the cells of those suspects.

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
            for step in range(start, stop):
                for number in range(first, last):
                    if rules[number].start <= step < rules[number].stop:
                        if not exact and _may_clash(header, rules[number], step, notes, writes, reads):
                            suspect = number
                        clash = _follow(header, rules[number], step, read, notes, counter, exact, writes, reads)
                        if clash >= 0:
                            return number, clash
        first = last
    return suspect, -1


@inner
def _extent(rule: Any, axis: int, step: int) -> int:
    return rule.extents[2 * axis] + rule.extents[2 * axis + 1] * step


@inner
def _interval(rule: Any, reference: Any, step: int, first_axis: int) -> tuple[int, int]:
    """The least and the greatest of a reference's cells, as the axes from `first_axis` on vary."""
    cell = reference.cell + reference.cell_slope * step
    low, high = cell + reference.least_listed, cell + reference.most_listed
    for axis in range(first_axis, rule.axes):
        span = reference.strides[axis] * (_extent(rule, axis, step) - 1)
        low, high = low + min(span, 0), high + max(span, 0)
    return low, high


@inner
def _may_clash(header: Any, rule: Any, step: int, notes: Any, writes: bool, reads: bool) -> bool:
    """Note a step's reads. Those of a scan that stay behind its writes count only once it is over."""
    references = array_at(header.references, header.reference_count, REFERENCE)
    head, is_listed = references[rule.references], signed(rule.first_axis == LISTED)
    note, (low, high) = notes[head.table], _interval(rule, head, step, is_listed)
    clashes = writes and note.is_read == 1 and low <= note.high and high >= note.low
    for k in range(1, rule.reference_count * reads):
        operand = references[rule.references + k]
        own, (least, most) = notes[operand.table], _interval(rule, operand, step, is_listed)
        own.low, own.high = (min(own.low, least), max(own.high, most)) if own.is_read else (least, most)
        own.is_read = 1
        if writes and operand.table == head.table and low <= most and high >= least:
            written, was_read = _interval(rule, head, step, signed(1)), _interval(rule, operand, step, signed(1))
            is_behind = was_read[1] < written[0] if head.strides[0] > 0 else was_read[0] > written[1]
            clashes |= not (rule.first_axis == SCANNED and operand.strides[0] == head.strides[0] and is_behind)
    note.is_suspect |= clashes
    return clashes


@inner
def _follow(
    header: Any, rule: Any, step: int, read: Any, notes: Any, counter: Any, exact: bool, writes: bool, reads: bool
) -> int:
    """Mark a step's reads of suspects if `exact`, and else of inputs. Returns a marked cell that it writes, or -1."""
    references = array_at(header.references, header.reference_count, REFERENCE)
    tables, numbers = array_at(header.tables, len(notes), TABLE), array_at(header.address, header.size, np.int64)
    in_turn, is_listed = exact and rule.first_axis == SCANNED, rule.first_axis == LISTED
    first_axis = signed(in_turn or is_listed)
    for turn in range(_extent(rule, signed(0), step) if in_turn else 1):
        for k in range((rule.reference_count - 1) * reads, -signed(writes), -1):
            reference = references[rule.references + k]
            cell = reference.cell + reference.cell_slope * step + reference.strides[0] * turn
            is_new_input = tables[reference.table].kind <= MEMBER and (step == rule.start or _moves(rule, reference))
            if notes[reference.table].is_suspect if exact else is_new_input:
                for entry in range(_extent(rule, signed(0), step) if is_listed else 1):
                    first = cell + (numbers[reference.strides[0] + entry] if is_listed else 0)
                    clash = _visit(read, first, rule, reference, step, first_axis, k == 0, counter)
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
def _visit(read: Any, cell: int, rule: Any, reference: Any, step: int, first: int, writing: bool, counter: Any) -> int:
    """Over the axes from `first` on, mark a reference's cells as read; or, if `writing`, return one that is so marked.

    `counter` stays all 0.
    """
    row_axis, row = -1, 1
    for axis in range(first, rule.axes):
        if reference.strides[axis] == 1:
            row_axis, row = axis, _extent(rule, axis, step)
    while True:
        for own in range(np.uint64(cell), np.uint64(cell + row * writing)):
            if read[own]:
                return signed(own)
        for own in range(np.uint64(cell), np.uint64(cell + row * (not writing))):
            read[own] = 1
        axis = rule.axes - 1
        while axis >= first:
            stride = reference.strides[axis]
            if stride and axis != row_axis and counter[axis] + 1 < _extent(rule, axis, step):
                counter[axis] += 1
                cell += stride
                break
            cell -= stride * counter[axis]
            counter[axis] = 0
            axis -= 1
        if axis < first:
            return -1
