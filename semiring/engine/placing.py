"""The numbers of a plan that are not linear in its lengths: its rules' steps, and where its tables and cells lie.

Each expression is a row of `values`, which is what it comes to at step 0 with every index 0, and of `slopes`, by the
step and then by each of its bundle's axes.
"""

from typing import Any

import numpy as np

from semiring.compilation import brief
from semiring.engine.linking import array_at
from semiring.engine.records import (
    ABSENT,
    GOAL,
    HEADER,
    LINE,
    MEMBER,
    REFERENCE,
    RULE,
    SHARED,
    TABLE,
    fields,
)

FAR = 2**60
CONDITION = fields("rule row")
"""A rule has edges at the steps at which all of its conditions are 0 or more."""
BOUND = fields("rule row least_listed most_listed size_row table axis")
"""An index as it was written, which must be below the value of `size_row`; or if that is -1, a coordinate of a table
that has room for just what its coordinates reach."""
ASSIGNMENT = fields("rule head table direction")
"""A rule that sets whole rows of a table."""
_SMALL_TABLE = 200  # up to here a table of spans is quicker to zero whole
_LONG_ROW = 55  # from here a row is padded to whole cache lines, an odd number of them


@brief
def bound_rules(plan: int, values: Any, slopes: Any, conditions: Any, bounds: Any) -> tuple[int, int]:
    """Narrow each rule's steps, and widen each table to its coordinates, keeping their greatest in its `dims`.

    Returns the number of the first bound that is out of range and what it reaches, or -1.
    """
    header = array_at(plan, 1, HEADER)[0]
    rules, tables = array_at(header.rules, header.rule_count, RULE), array_at(header.tables, header.table_count, TABLE)
    for number in range(len(conditions)):
        rule, row = rules[conditions[number].rule], conditions[number].row
        if slopes[row, 0] > 0:
            rule.start = max(rule.start, -(values[row] // slopes[row, 0]))
        elif slopes[row, 0] < 0 or values[row] < 0:
            rule.stop = min(rule.stop, values[row] // -slopes[row, 0] + 1 if slopes[row, 0] else -FAR)
    for number in range(len(rules)):
        rules[number].stop = max(rules[number].start, rules[number].stop)
    for number in range(len(bounds)):
        bound = bounds[number]
        rule, row = rules[bound.rule], bound.row
        for end in range(2 if rule.start < rule.stop else 0):  # being linear, it is extreme at the first or last step
            step = rule.stop - 1 if end else rule.start
            corner = values[row] + slopes[row, 0] * step
            least, most = corner + bound.least_listed, corner + bound.most_listed
            for axis in range(rule.axes):
                span = slopes[row, 1 + axis] * (rule.extents[2 * axis] + rule.extents[2 * axis + 1] * step - 1)
                least, most = least + min(span, 0), most + max(span, 0)
            if bound.size_row < 0:
                table = tables[bound.table]
                table.lows[bound.axis] = min(table.lows[bound.axis], least)
                table.dims[bound.axis] = max(table.dims[bound.axis], most + 1)
            elif least < 0 or most >= values[bound.size_row]:
                return number, least if least < 0 else most
    return -1, 0


@brief
def place_cells(plan: int, rank: int, slopes: Any, assignments: Any) -> float:
    """`slopes` starts with `rank` rows for each reference. Returns how many cells need memory."""
    header = array_at(plan, 1, HEADER)[0]
    rules, tables = array_at(header.rules, header.rule_count, RULE), array_at(header.tables, header.table_count, TABLE)
    references = array_at(header.references, header.reference_count, REFERENCE)
    bases, base, cells = array_at(header.bases, len(tables) + 1, np.int64), 0, 0.0
    for number in range(len(tables)):
        table, size, rough_size = tables[number], 1, 1.0
        for axis in range(rank - 1, -1, -1):
            table.dims[axis] = pitch = max(table.dims[axis] - table.lows[axis], 0)
            table.lows[axis], table.strides[axis] = table.lows[axis] if pitch else 0, size
            if table.padded and axis == table.rank - 1:
                pitch = ((pitch + LINE - 1) // LINE | 1) * LINE if pitch > _LONG_ROW else pitch | 1
            size, rough_size = size * pitch, rough_size * pitch
        bases[number] = table.base = base
        table.size, table.ends = size, table.ends if size > _SMALL_TABLE else 0
        base += (size + table.alignment - 1) // table.alignment * table.alignment
        cells += rough_size if table.kind != ABSENT else 0.0
        header.shared_end = base if table.kind <= SHARED else header.shared_end
        header.members_end = base if table.kind <= MEMBER else header.members_end
        header.goal = base if table.kind < GOAL else header.goal
        header.goal_end = base if table.kind <= GOAL else header.goal_end
        header.chart_end = base if table.kind < ABSENT else header.chart_end
    bases[len(tables)] = header.cell_count = base
    for number in range(len(references)):
        reference = references[number]
        table = tables[reference.table]
        reference.cell = table.base
        for axis in range(rank):
            row, stride = number * rank + axis, table.strides[axis]
            reference.origin[axis] -= table.lows[axis]
            reference.cell += stride * reference.origin[axis]
            reference.cell_slope += stride * slopes[row, 0]
            for variable in range(1, slopes.shape[1]):
                reference.strides[variable - 1] += stride * slopes[row, variable]
    for number in range(len(assignments)):
        assignment = assignments[number]
        rule, origin, table = rules[assignment.rule], references[assignment.head].origin[0], tables[assignment.table]
        table.assigned[0] = origin + rule.start if assignment.direction > 0 else origin - rule.stop + 1
        table.assigned[1] = table.assigned[0] + rule.stop - rule.start
    return cells
