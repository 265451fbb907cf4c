"""The compiled loop over blocks, which calls a program's kernels. It knows nothing of any semiring.

Scratch memory holds the shared tables, the plans of guests, and then each block's chart. Tables are laid out as their
inside planes, their outside planes, and a plane of the offsets at which lookups found their weights.
"""

import math
from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.deferral import RUN
from semiring.engine.kernels import STEPS_AT_ONCE
from semiring.engine.lanes import LANES
from semiring.engine.linking import ANY_SIZE, array_at, call_int_function, call_kernel
from semiring.engine.program import (
    BACKWARD,
    DIRECTION,
    EACH_GUEST,
    FINISH,
    HARMLESS,
    KERNEL,
    LOAD,
    LOOP_END,
    PERIOD,
    PHASE,
    SHARE,
    STEPS,
    UNLESS,
    WIDTH,
)
from semiring.engine.records import (
    ALONE,
    BASE,
    BLOCK,
    CALL,
    HEADER,
    HIGH,
    HOSTED,
    INSIDE,
    LINE,
    LOW,
    OUT_OF_RANGE,
    PEAK,
    PLANE,
    SEARCH,
    SHARED,
    SHARED_INSIDE,
    SPACE_FIELDS,
    TABLE,
    TOTAL,
)

_STEPS_BETWEEN_TESTS = 63
u = np.uint64  # an unsigned index needs no test for wrapping round


def plane_size(cells: int, lanes: int) -> int:
    """An odd number of cache lines, so that the planes of one cell fall in different sets."""
    return ((cells * lanes + LINE - 1) // LINE | 1) * LINE


compiled_plane_size = inner(plane_size)


@inner
def _is_raised(call: Any, flags: int) -> bool:
    return flags != 0 and call_int_function(call.test_flags, np.int32(flags)) != 0


@inner
def _plan_of(call: Any, lane: int) -> int:
    """The address of the plan that has a member's own rules, over the tables of the block in hand."""
    size = array_at(call.host, 1, HEADER)[0].size
    return call.scratch + 8 * (call.guests + lane * size) if call.guest_count else call.host


@inner
def _run_stage(rows: int, stage: int, plan: int, call: Any, call_address: int) -> bool:
    """Returns whether all stayed in range."""
    program, numbers = array_at(rows, ANY_SIZE, np.int64), array_at(plan, ANY_SIZE, np.int64)
    first, width, flags = program[stage], program[WIDTH], call.overflow_flag if stage == HARMLESS else call.flags
    if first == program[stage + 1]:
        return True
    while first < program[stage + 1]:
        end, direction, start, stop = program[first + LOOP_END], program[first + DIRECTION], 2**60, -(2**60)
        for row in range(first, end, width):
            at = program[row + STEPS]
            if program[row + EACH_GUEST]:
                for lane in range(call.guest_count):
                    call.lane, own = lane, array_at(call.plans[lane], ANY_SIZE, np.int64)
                    if own[at] < own[at + 1]:
                        call_kernel(program[row + KERNEL], rows + 8 * row, _plan_of(call, lane), 0, call_address)
                continue
            if direction and numbers[at] < numbers[at + 1]:
                start, stop = min(start, numbers[at]), max(stop, numbers[at + 1])
            for step in range(numbers[at], numbers[at] if direction else numbers[at + 1], STEPS_AT_ONCE):
                call_kernel(program[row + KERNEL], rows + 8 * row, plan, step, call_address)
        for done in range(stop - start):
            step, row = start + done if direction > 0 else stop - 1 - done, first
            while row < end:
                at, unless = program[u(row + STEPS)], program[u(row + UNLESS)]
                if (
                    step & program[u(row + PERIOD)] == program[u(row + PHASE)]
                    and numbers[u(at)] <= step < numbers[u(at + 1)]
                    and not (unless and numbers[u(unless)] <= step & -RUN < numbers[u(unless + 1)])
                ):
                    call_kernel(program[u(row + KERNEL)], rows + 8 * row, plan, step, call_address)
                row += width
            if done & _STEPS_BETWEEN_TESTS == _STEPS_BETWEEN_TESTS and _is_raised(call, flags):
                return False  # early, because subnormal numbers are very slow
        first = end
    return not _is_raised(call, flags)


@inner
def _read_goals(header: Any, count: int, lanes: int, call: Any) -> None:
    """goals[member, goal] is the goal's value, then the log of what was taken out of it.

    For plain reals that becomes the log of the total, and the other planes' ratios to the total.
    Marginals are over the goal that is left in the chart: so it is divided by a member's factor, or made zero.
    """
    chart, plane_floats = array_at(call.spaces[BASE], ANY_SIZE, np.float64), call.spaces[PLANE]
    goals, factors = array_at(call.goals, ANY_SIZE, np.float64), array_at(call.factors, ANY_SIZE, np.float64)
    planes, goal_count = call.value_planes, header.goal_end - header.goal
    zero, tables = array_at(call.zero, planes, np.float64), array_at(header.tables, header.table_count, TABLE)
    for lane in range(lanes):
        for goal in range(goal_count):
            owner = call.members[lane] * goal_count + goal
            factor = 0.0 if lane >= count else factors[owner] if call.factors else 1.0
            for plane in range(planes):
                slot = plane * plane_floats + (header.goal + goal) * lanes + lane
                if lane < count:
                    goals[owner * (planes + 1) + plane] = chart[slot]
                if factor == 0 or zero[plane] == 0:
                    chart[slot] = chart[slot] / factor if factor else zero[plane]
    for number in range(len(tables)):
        table = tables[number]
        for lane in range(
            count if (table.kind == PEAK and call.shifted) or (table.kind == TOTAL and call.rescaled) else 0
        ):
            log_scale, own = 0.0, array_at(call.plans[lane], 1, HEADER)[0]
            for cell in range(table.base, table.base + array_at(own.tables, len(tables), TABLE)[number].size):
                size = chart[u(cell * lanes + lane)]
                if table.kind == PEAK:
                    log_scale += size if size > -np.inf else 0.0
                elif size > 0:
                    log_scale += min(math.frexp(size)[1] - 1, 1022) * math.log(2)
            goals[call.members[lane] * (planes + 1) + planes] += log_scale
    for lane in range(count if call.rescaled else 0):
        for goal in range(goal_count):
            first = (call.members[lane] * goal_count + goal) * (planes + 1)
            for plane in range(1, planes):
                goals[first + plane] /= goals[first] if goals[first] else 1.0
            goals[first] = math.log(goals[first]) + goals[first + planes]


@inner
def _search(header: Any, count: int, call: Any, call_address: int) -> None:
    search = array_at(call.search, 1, SEARCH)[0]
    for lane in range(count):
        for goal in range(header.goal, header.goal_end):
            call.lane, search.owner = lane, call.members[lane] * (header.goal_end - header.goal) + goal - header.goal
            search.forgotten, search.pool_size = search.forgotten + search.pool_size, 0
            call_kernel(search.kernel, call.search, _plan_of(call, lane), goal, call_address)
            if call.problem:
                return
    if _is_raised(call, call.flags):
        call.problem = OUT_OF_RANGE
    else:
        search.kept = search.count


def run_blocks(call_address: int) -> None:
    """A block that leaves the range of plain reals adds nothing to the targets."""
    call, shared_is_loaded = array_at(call_address, 1, CALL)[0], False
    blocks, order = array_at(call.blocks, call.block_count, BLOCK), array_at(call.order, ANY_SIZE, np.int64)
    own_plans = array_at(call.own_plans, ANY_SIZE, np.int64)
    for number in range(call.next_block, len(blocks)):
        block = blocks[number]
        plan = block.plan or own_plans[block.first]
        header, lanes = array_at(plan, 1, HEADER)[0], 1 if block.kind == ALONE else LANES
        call.next_block, call.lanes, call.host = number, lanes, plan
        call.guest_count = block.count if block.kind == HOSTED else 0
        rows = call.alone if block.kind == ALONE else call.hosted if call.guest_count else call.together
        tables = array_at(header.tables, header.table_count, TABLE)
        for lane in range(LANES):
            call.members[lane] = order[block.first + (lane if lane < block.count else 0)]
            call.plans[lane] = own_plans[block.first + lane] if lane < call.guest_count else plan
        for space in range(INSIDE, SHARED_INSIDE + 2):
            memory, first, end, width = call.scratch, 0, header.shared_end, 1
            if space < SHARED_INSIDE:
                memory, first, width = memory + 8 * (block.chart or call.charts), end, lanes
                end = header.chart_end if call.outside else header.goal_end
            at, plane = space * SPACE_FIELDS, compiled_plane_size(end - first, width)
            call.spaces[at + BASE] = memory + 8 * ((space & 1) * call.planes * plane - first * width)
            call.spaces[at + PLANE], call.spaces[at + LOW], call.spaces[at + HIGH] = plane, first * width, end * width
        if _is_raised(call, call.flags):  # testing the flags is much quicker than clearing them
            call_int_function(call.clear_flags, np.int32(call.flags))
        # Plans that use all of the shared tables can keep them as they were loaded for the block before.
        uses_all_shared = True
        for table in range(len(tables)):
            uses_all_shared &= tables[table].kind != SHARED or tables[table].dense == 1
        for stage in range(LOAD if shared_is_loaded and uses_all_shared else SHARE, FINISH + 1):
            if stage == BACKWARD and call.goals:
                _read_goals(header, block.count, lanes, call)
            in_range = _run_stage(rows, stage, call.host, call, call_address)
            if not (in_range or call.problem or stage == FINISH):
                call.problem = OUT_OF_RANGE
            if call.problem:
                return
        shared_is_loaded = uses_all_shared
        if call.search:
            _search(header, block.count, call, call_address)
        if call.problem:
            return
