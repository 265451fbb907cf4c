"""The kernel that loads an input from a list of its cells: each gets a mark, and all others are forbidden.

A mark is a whole number that looks random, so other cells than these, or these more or less often, have another total.
The kernel's row has the table's space, where its record is, its slope, and its input, whose address is that of
LISTED_CELLS.
"""

from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.kernels import ROW_HEADER
from semiring.engine.linking import ANY_SIZE, array_at, signed
from semiring.engine.records import ARRAY, BASE, BLOCK, CALL, HEADER, INSIDE, SPACE_FIELDS, TABLE, fields
from semiring.language.cells import MAX_RANK

LISTED_CELLS = fields("starts indices offsets totals")
"""Addresses. Member m lists `indices[starts[m] : starts[m + 1]]`. The kernel fills in where each of those is in the
caller's array, and each member's total of marks, which is NaN if it lists what is no cell."""
LEAST_MARK = 2**29  # totals of a few million marks are still exact
_CALL_BYTES = CALL.itemsize
u = np.uint64


@inner
def _mark(offset: int) -> float:
    bits = (u(offset) + u(1)) * u(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> u(31))) * u(0xD6E8FEB86659FD93)
    return float(LEAST_MARK + signed(bits >> u(35)))


@inner
def _offset(indices: Any, use: int, sizes: Any) -> int:
    """In an array of these sizes, or -1 if it has no such cell."""
    offset = 0
    for axis in range(indices.shape[1]):
        if not 0 <= indices[use, axis] < sizes[axis]:
            return -1
        offset = offset * sizes[axis] + indices[use, axis]
    return offset


@inner
def _cell(indices: Any, use: int, table: Any, slope: int) -> int:
    """In a table, which may hold only a band; or -1 if it has no such cell."""
    cell = 0
    for axis in range(indices.shape[1]):
        coordinate = indices[use, axis] - table.lows[axis] - slope * indices[use, 0] * (axis == 1)
        if not 0 <= coordinate < table.dims[axis]:
            return -1
        cell += coordinate * table.strides[axis]
    return cell


def mark_cells(row_address: int, plan: int, _: int, call_address: int) -> None:
    call, row = array_at(call_address, 1, CALL)[0], array_at(row_address + 8 * ROW_HEADER, 4, np.int64)
    space, table, slope, number = row[0], array_at(plan + 8 * row[1], 1, TABLE)[0], row[2], row[3]
    array = array_at(call.arrays, ANY_SIZE, ARRAY)[number]
    listed = array_at(array_at(call_address + _CALL_BYTES, ANY_SIZE, np.int64)[number], 1, LISTED_CELLS)[0]
    starts, offsets = array_at(listed.starts, ANY_SIZE, np.int64), array_at(listed.offsets, ANY_SIZE, np.int64)
    indices, totals = (
        array_at(listed.indices, (ANY_SIZE, table.rank), np.int64),
        array_at(listed.totals, ANY_SIZE, np.float64),
    )
    blocks, order = array_at(call.blocks, call.block_count, BLOCK), array_at(call.order, ANY_SIZE, np.int64)
    lanes, block, before = (
        call.lanes if space == INSIDE else 1,
        blocks[call.next_block],
        blocks[max(call.next_block - 1, 0)],
    )
    cells = array_at(call.spaces[space * SPACE_FIELDS + BASE] + 8 * lanes * table.base, table.size * lanes, np.float64)
    # It is much quicker to take back the marks of the block before, where that had the same table.
    if call.next_block and before.plan == block.plan and before.kind == block.kind:
        for lane in range(before.count):
            for use in range(starts[order[before.first + lane]], starts[order[before.first + lane] + 1]):
                cells[max(_cell(indices, use, table, slope), 0) * lanes + lane] = -np.inf
    else:
        for cell in range(u(len(cells))):
            cells[cell] = -np.inf
    for lane in range(block.count):
        member, own, total = call.members[lane], array_at(call.plans[lane], 1, HEADER)[0], 0.0
        shape = array_at(own.shapes + 8 * MAX_RANK * number, MAX_RANK, np.int64)
        for use in range(starts[member], starts[member + 1]):
            offset, cell = _offset(indices, use, shape), _cell(indices, use, table, slope)
            if min(offset, cell) < 0:
                total = np.nan
                break
            if array.member_starts:
                offsets[use] = array_at(array.member_starts, ANY_SIZE, np.int64)[member] + offset
            else:
                offsets[use] = member * array.member_stride + _offset(indices, use, array.shape)
            cells[cell * lanes + lane] = _mark(offset)
            total += _mark(offset)
        totals[member] = total
