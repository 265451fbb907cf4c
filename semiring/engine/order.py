"""Walks a plan's cells once, to find an item that is read before it is complete and the input cells that are used."""

from typing import Any

import numpy as np

from semiring.compilation import inner, lean
from semiring.engine.linking import array_at
from semiring.engine.plan import Plan
from semiring.engine.records import HEADER, LINE, LISTED, MEMBER, PLAIN, REFERENCE, RULE, SCANNED, TABLE, address
from semiring.language.rules import MAX_RANK


def check_order(plan: Plan) -> None:
    """Raises BuilderError for an item read too early; otherwise fills in what the plan says of used cells."""
    inputs_end = int(plan.header["members_end"])
    used = np.zeros(inputs_end + 2 * LINE, np.uint8)  # kernels read several vectors' marks at a time
    exact = np.zeros(len(plan.tables), np.bool_)
    hulls, counter = np.empty((len(plan.tables), 2), np.int64), np.zeros(MAX_RANK, np.int64)
    _walk(plan.address, used, exact, hulls, counter)
    if exact.any():
        rule, cell = _walk(plan.address, np.zeros(plan.header["goal_end"], np.uint8), exact, hulls, counter)
        if rule >= 0:
            written = plan.template.bundles[rule].rule
            assert written
            raise written.site.error(
                f"{item_name(plan, cell)} is read before it is complete: this rule adds to it, "
                "but it, or an earlier rule or step, has read it"
            )
    inputs = plan.tables[plan.tables["kind"] <= MEMBER]
    dense = [used[base : base + size].all() for base, size in zip(inputs["base"], inputs["size"], strict=True)]
    plan.tables["dense"][: len(dense)] = dense
    plan.used = used[: plan.shared_cells].copy() if all(dense) else used
    plan.header["used"] = address(plan.used)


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
def _walk(plan: int, read: Any, exact: Any, hulls: Any, counter: Any) -> tuple[int, int]:
    """Returns (rule, cell) of the first write to a cell that was read, in a table that is to be followed exactly.

    Other tables keep only the interval that holds all their reads, which takes no time for each edge; one that is
    written within that interval is marked for an exact walk.
    """
    header = array_at(plan, 1, HEADER)[0]
    numbers = array_at(plan, header.size, np.int64)
    tables = array_at(header.tables, header.table_count, TABLE)
    rules = array_at(header.rules, header.written_rules, RULE)
    references = array_at(header.references, header.reference_count, REFERENCE)
    following = False
    for number in range(len(tables)):
        following |= exact[number]
    for number in range(len(tables)):
        hulls[number, 0], hulls[number, 1] = header.cell_count, -1
    first = 0
    while first < len(rules):
        last, start, stop = first, 2**60, -(2**60)
        while last < len(rules) and rules[last].loop == rules[first].loop:
            if rules[last].count:
                start, stop = min(start, rules[last].start), max(stop, rules[last].stop)
            last += 1
        for step in range(start, stop):
            for number in range(first, last):
                rule = rules[number]
                if not rule.start <= step < rule.stop:
                    continue
                serial = rule.extents[0] + rule.extents[1] * step if rule.first_axis != PLAIN else 1
                for scan in range(serial if following and rule.first_axis == SCANNED else 1):
                    for k in range(rule.reference_count - 1, -1, -1):
                        reference = references[rule.references + k]
                        table, cell = reference.table, reference.cell + reference.cell_slope * step
                        if exact[table] if following else tables[table].kind <= MEMBER:
                            if not following and step > rule.start and _stands_still(rule, reference):
                                continue
                            alone = following and rule.first_axis == SCANNED
                            for s in range(scan, scan + 1 if alone else serial):
                                if rule.first_axis == LISTED:
                                    offset = numbers[reference.strides[0] + s]
                                else:
                                    offset = reference.strides[0] * s
                                clash = _visit(read, cell + offset, rule, reference, step, k == 0, counter)
                                if clash >= 0:
                                    return number, clash
                        elif not following:
                            low, high = cell + reference.least_listed, cell + reference.most_listed
                            for axis in range(rule.first_axis == LISTED, rule.axes):
                                extent = rule.extents[2 * axis] + rule.extents[2 * axis + 1] * step
                                span = reference.strides[axis] * (extent - 1)
                                low, high = low + min(span, 0), high + max(span, 0)
                            if k:
                                hulls[table, 0], hulls[table, 1] = min(hulls[table, 0], low), max(hulls[table, 1], high)
                            elif low <= hulls[table, 1] and high >= hulls[table, 0]:
                                exact[table] = True
        first = last
    return -1, -1


@inner
def _stands_still(rule: Any, reference: Any) -> bool:
    """Whether a reference has the same cells at every step."""
    moves = reference.cell_slope != 0
    for axis in range(rule.axes):
        moves |= rule.extents[2 * axis + 1] != 0 and reference.strides[axis] != 0
    return not moves


@inner
def _visit(read: Any, cell: int, rule: Any, reference: Any, step: int, writing: bool, counter: Any) -> int:
    """Mark a reference's cells as read; or, if `writing`, return one that is so marked. `counter` stays all 0."""
    first = int(rule.first_axis != PLAIN)
    while True:
        if not writing:
            read[cell] = 1
        elif read[cell]:
            return cell
        axis = rule.axes - 1
        while axis >= first:
            stride = reference.strides[axis]
            if stride and counter[axis] + 1 < rule.extents[2 * axis] + rule.extents[2 * axis + 1] * step:
                counter[axis] += 1
                cell += stride
                break
            cell -= stride * counter[axis]
            counter[axis] = 0
            axis -= 1
        if axis < first:
            return -1
