"""Cuts a batch into blocks, whose members share vector lanes, and into jobs for threads."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from semiring.compilation import brief
from semiring.engine.hosting import can_host
from semiring.engine.lanes import LANES
from semiring.engine.linking import array_at, signed
from semiring.engine.plan import Plan
from semiring.engine.records import ALONE, BLOCK, HEADER, HOSTED, TOGETHER, fields
from semiring.engine.shelves import NO_HOST, Shelf, slot_of
from semiring.engine.template import Template

if TYPE_CHECKING:
    from semiring.engine.layouts import Layout

_LEAST_JOB_CYCLES = 1_000_000
_MOST_JOBS = 64
_BEAM_CYCLES_A_CELL = 10
_HOSTING_COST = 1.25  # beside a block of members that are alike
_JOB = fields("start stop kinds largest lanes most_cells")
_NO_SLOTS = np.zeros((0, 0), np.int64)


class Job(NamedTuple):
    """Blocks of one template. What a job holds depends on the data alone, never on the number of threads."""

    template: Template
    blocks: np.ndarray
    kinds: int
    """A bit for each kind of block that it may have."""
    largest: Plan
    lanes: int
    """The plan and the lanes of its largest chart."""
    most_cells: int
    setups: dict[Any, Any]
    """For each pass, what `calls` has worked out."""

    def of_blocks(self, blocks: np.ndarray) -> "Job":
        kinds = sum(1 << kind for kind in set(blocks["kind"].tolist()))
        return self._replace(blocks=blocks, kinds=kinds, setups={})

    def of_members(self, marks: np.ndarray) -> "Job":
        """The blocks that have a marked member. The marks are in the batch's order."""
        before, first = np.concatenate([[0], marks.cumsum()]), self.blocks["first"]
        return self.of_blocks(self.blocks[before[first + self.blocks["count"]] > before[first]])


def jobs_of(layout: "Layout", hosts: Shelf | None, least_cycles: int, in_lanes: bool) -> list[Job]:
    """With `hosts`, a block's lengths may differ."""
    blocks, key = np.empty(layout.size, BLOCK), np.empty(1 + layout.lengths.shape[1], np.int64)
    members, left, first = (layout.own_plans, layout.order, layout.lengths), layout.size, layout.size
    while left:
        slots = hosts.slots if hosts else _NO_SLOTS
        left, first = _cut(*members, left, blocks, first, slots, key, in_lanes, _HOSTING_COST)
        if left and hosts:
            hosts.add(key)
    blocks, jobs = blocks[first:], []
    rows = np.zeros(len(blocks), _JOB)
    count = _divide(blocks, max(_LEAST_JOB_CYCLES, least_cycles), rows)
    for start, stop, kinds, largest, lanes, most_cells in rows[:count].tolist():
        plan = layout.known_plans[largest]
        jobs.append(Job(plan.template, blocks[start:stop], kinds, plan, lanes, most_cells, {}))
    return jobs


@brief
def _cut(
    plans: Any,
    order: Any,
    lengths: Any,
    left: int,
    blocks: Any,
    first: int,
    slots: Any,
    key: Any,
    in_lanes: bool,
    toll: float,
) -> tuple[int, int]:
    """Make blocks of the members that are `left`, and put them before the `first` so far. Returns those two anew.

    They are chosen from the longest members down, so that those are the hosts. It stops where it lacks the plan of a
    host, and leaves its key.
    """
    while left:
        plan, alike, near, apart, dearest = plans[left - 1], 0, 0, 0.0, 0
        header = array_at(plan, 1, HEADER)[0]
        while near < LANES and near < left:
            other = array_at(plans[left - 1 - near], 1, HEADER)[0]
            if other.template != header.template:
                break
            alike += alike == near and other.address == plan  # others may lie between those of one plan
            near, apart = near + 1, apart + other.alone_cycles
            dearest = max(dearest, other.together_cycles)
        kind, count, cycles = ALONE, 1, header.alone_cycles
        if not in_lanes:
            cycles = _BEAM_CYCLES_A_CELL * (header.chart_end - header.shared_end)
        elif header.together_cycles < alike * cycles:
            apart -= alike * cycles - header.together_cycles
            kind, count, cycles = TOGETHER, alike, header.together_cycles
        if in_lanes and len(slots) and alike < LANES and dearest * toll < apart:
            key[0] = header.template
            for k in range(1, len(key)):
                key[k] = 0
                for place in range(left - near, left):
                    key[k] = max(key[k], lengths[order[place], k - 1])
            host = slots[slot_of(slots, key), 0]
            if not host:
                break
            hosted = array_at(host, 1, HEADER)[0].together_cycles * toll if host != NO_HOST else apart
            if hosted < apart and can_host(host, plans[left - near : left]):
                plan, kind, count, cycles = host, HOSTED, near, signed(hosted)
        left, first = left - count, first - 1
        block = blocks[first]
        block.plan, block.first, block.count, block.kind, block.chart, block.cycles = plan, left, count, kind, 0, cycles
    return left, first


@brief
def _divide(blocks: Any, least_cycles: int, jobs: Any) -> int:
    """Into an even number of about equal jobs, for each template. Returns how many."""
    total = 0.0
    for number in range(len(blocks)):
        total += blocks[number].cycles
    parts = min(_MOST_JOBS, signed(total / least_cycles) & -2)
    count, template, left, room = 0, 0, 0.0, 0
    for number in range(len(blocks)):
        block = blocks[number]
        header, lanes = array_at(block.plan, 1, HEADER)[0], 1 if block.kind == ALONE else LANES
        if header.template != template or left < block.cycles / 2:
            jobs[count].start = number
            count, template, left, room = count + 1, header.template, total / parts if parts else np.inf, -1
        job, cells = jobs[count - 1], (header.chart_end - header.shared_end) * lanes
        job.stop, job.kinds, left = number + 1, job.kinds | 1 << block.kind, left - block.cycles
        job.most_cells = max(job.most_cells, header.chart_end)
        if cells > room:
            job.largest, job.lanes, room = block.plan, lanes, cells
    return count
