"""The records that Python fills in and compiled code reads. Every field has 64 bits.

A plan is one array of them: a header, then its tables, rules, references, input shapes and lists.
Cells are numbered across all tables: first the shared ones, then the chart, then absent inputs, which have no memory.
"""

import ctypes
import functools
from typing import Any

import numpy as np

from semiring.language.cells import MAX_RANK

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_after_header: Any = ctypes.cast(object.__basicsize__, ctypes.POINTER(ctypes.c_int64))


def fields(names: str, **vectors: int) -> np.dtype[np.void]:
    scalars: list[Any] = [(name, np.int64) for name in names.split()]
    return np.dtype(scalars + [(name, np.int64, (size,)) for name, size in vectors.items()], align=True)


LINE = 8
"""The floats in a cache line."""
SHARED, MEMBER, ONE, PEAK, TOTAL, ITEMS, GOAL, PART, ABSENT = range(9)
"""The kinds of table, in the order of their cells.

SHARED and MEMBER hold inputs, for the batch and for each member. ONE is the semiring's one. PEAK and TOTAL hold what
was taken out of inputs and items to keep them in range. PART holds the sums that the outside pass reuses.
"""
INSIDE, OUTSIDE, SHARED_INSIDE, SHARED_OUTSIDE = range(4)
"""The spaces."""
PLAIN, LISTED, SCANNED = range(3)
"""What a rule's first axis is."""

HEADER = fields(
    "address size always always_stop tables table_count bases rules rule_count written_rules references "
    "reference_count shapes input_count shared_end members_end no_slope goal goal_end chart_end cell_count used "
    "beams runs goal_items choice_ranges template alone_cycles together_cycles",
    edges=4,
    choices=4,
)
"""Of one plan. The names of sections hold their addresses; `used` has a byte for each input cell.
`always` is the steps, 0 to 1, of what runs once for every plan. The cell `members_end` holds one. For `beams`,
see `depths`. `runs` is the plan whose rules have measured runs, which for a guest is its host.
`template` is the `id` of that. A pass takes roughly so many cycles, for one member and for a block.

Explicit `edges` are those that passes run. `choices` are those that searches list, the same ones unless there is a
cycle, and `choice_ranges` has where each item's start and stop. Either list is (heads, tails, weights, count): see
`edge_lists`.
"""
TABLE = fields(
    "kind input form first_stream first_rule base size rank dense ends alignment padded",
    assigned=2,
    dims=MAX_RANK,
    strides=MAX_RANK,
    lows=MAX_RANK,
)
"""A cell is base + sum of strides * (coordinates - lows).

`dense` is whether rules use every cell. The rules that derive its items are linked by `next_rule`, as
positions in the plan, to 0.
`ends` is 0, except in a large table of spans: there the first coordinate plus the last is from 0 to less than `ends`.
`assigned` is the range of first coordinates whose inside values need not be zeroed. Its size is a multiple of its
`alignment`, and if it is `padded` its rows have an odd size.
"""
RULE = fields(
    "start stop loop interleaved next_rule after_run least_head most_head form axes first_axis references "
    "reference_count",
    extents=2 * MAX_RANK,
)
"""Its steps, and each extent as (at step 0, per step). Its references are the head, then the operands.
For its run, see `skipping`."""
REFERENCE = fields("table first_rule cell cell_slope least_listed most_listed", strides=MAX_RANK, origin=MAX_RANK)
"""On a listed axis, the stride is where the plan lists the offsets. `origin` is its coordinates where all is 0."""
SHAPE, BASES = np.dtype((np.int64, MAX_RANK)), np.dtype((np.uint64, MAX_RANK))
"""An input's shape, and some of the tables' bases. They differ only so as to name their sections."""
SECTIONS = {"address": HEADER, "tables": TABLE, "rules": RULE, "references": REFERENCE, "shapes": SHAPE, "bases": BASES}
"""By the header's field that holds the address of each."""

ARRAY = fields("size rank member_stride member_starts", shape=MAX_RANK)
"""A caller's input. A packed one has `member_starts`, an address, and takes its shape from each plan."""
BASE, PLANE, LOW, HIGH, SPACE_FIELDS = range(5)
"""A space: its address, the floats from one plane to the next, and the bounds of its indices."""
ALONE, TOGETHER, HOSTED = range(3)
"""The kinds of block: one member; members of one shape, a lane each; and guests in a longer plan, a lane each."""
BAD_SCORE, BAD_KEY, OUT_OF_RANGE, NO_ROOM = range(1, 5)
"""The problems that stop the driver."""
CALL = np.dtype(
    [("spaces", np.int64, (4 * SPACE_FIELDS,))]
    + [(name, np.int64, (8,)) for name in ("members", "plans", "strays")]
    + fields(
        "problem input next_block lanes lane host guest_count search is_suspect all_used all_used_too "
        "planes value_planes offsets_plane outside shifted rescaled zero test_flags clear_flags flags overflow_flag "
        "targets alone together hosted "
        "blocks block_count guests charts "
        "order own_plans arrays parameter factors scratch goals"
    ).descr,
    align=True,
)
"""One call of the driver, which `calls` fills in. The address of each plane of each input follows it, and then, from
`targets` on, that of its marginals. Its own arrays are addresses too.

`members` are those of the block in hand, with the first repeated in empty lanes. Guests have their own `plans`,
and one each over the `host`, which lie `guests` words into the scratch. A `problem` stops the driver at
`next_block`; a bad cell is in `input`, at the offsets in `strays` that are not -1. If there is a `search`, it is run
on each `lane` of each block. For `is_suspect`, see `borrowing`.
"""
SEARCH = fields(
    "address kernel detour_kernel streams room found stack pool detours waiting options ranked queue "
    "entries wanted seed owner count kept forgotten pool_size detour_count option_count score"
)
"""What a search works with. For each input there follow the address of its uses, and how many those are so far.

`kernel` is called as (search, plan, goal, call), and each buffer has `room` rows. A row of `found` is a derivation's
owner, its score, and where its uses of each input end; row 0 is zeros. There are `count` derivations, and `kept` of
them are of finished blocks. `entries` has, for each cell, 1 + `forgotten` + its place in the pool; so raising
`forgotten` by `pool_size` empties the pool. The rest belongs to `detours` and `kbest`.
"""
BLOCK = fields("plan first count kind chart cycles")
"""Members that run together: a run of the batch's order, and where in the scratch their chart is.

With `chart` 0 it is the one that blocks take turns to use. With `plan` 0 it is the first member's own plan.
"""


@functools.cache
def position(record: np.dtype[np.void], name: str) -> int:
    """Where a field is in its record, counted in integers."""
    assert record.fields is not None
    return record.fields[name][1] // 8


def address(array: np.ndarray) -> int:
    """What C's PyArray_DATA reads: the field after the object's header. `array.ctypes.data` takes ten times as long."""
    return _after_header[id(array) >> 3]


def tagged_address(array: np.ndarray) -> int:
    """Of an input or its marginals; negated for float32, which kernels widen and narrow as they copy."""
    return -_after_header[id(array) >> 3] if array.dtype is SINGLE else _after_header[id(array) >> 3]
