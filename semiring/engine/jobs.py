"""Cuts a batch into blocks, whose members share vector lanes, and into jobs for threads."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semiring.engine.hosting import closing_rules, fits
from semiring.engine.lanes import LANES
from semiring.engine.plan import Plan
from semiring.engine.planning import host_of
from semiring.engine.records import ALONE, BLOCK, HOSTED, TOGETHER
from semiring.engine.template import Template

_LEAST_JOB_CYCLES = 1_000_000
_MOST_JOBS = 64
_BEAM_CYCLES_A_CELL = 10.0
_HOSTING_COST = 1.25  # beside a block of members that are alike

_Run = tuple[Plan, int, int, int, float]
"""(plan, the kind of its blocks, first member, members, the cycles of a block)."""


class Job(NamedTuple):
    """Blocks of one template. What a job holds depends on the data alone, never on the number of threads."""

    template: Template
    blocks: np.ndarray
    kinds: frozenset[int]
    """Of its blocks."""
    largest: Plan
    lanes: int
    """The plan and the lanes of its largest chart."""
    most_cells: int
    plans: dict[int, Plan]
    """By address."""
    setups: dict[Any, Any]
    """For each pass, what `calls` has worked out."""

    def of_blocks(self, blocks: np.ndarray) -> "Job":
        return self._replace(blocks=blocks, kinds=frozenset(blocks["kind"].tolist()), setups={})

    def of_members(self, marks: np.ndarray) -> "Job":
        """The blocks that have a marked member. The marks are in the batch's order."""
        before, first = np.concatenate([[0], marks.cumsum()]), self.blocks["first"]
        return self.of_blocks(self.blocks[before[first + self.blocks["count"]] > before[first]])


def jobs_of(plans: Sequence[Plan], counts: Sequence[int], hosted: bool, least_cycles: int, in_lanes: bool) -> list[Job]:
    """`counts` members have each plan, in the batch's order. If `hosted`, a block's lengths may differ."""
    runs, total = _runs(plans, counts, hosted, in_lanes)
    least_cycles = max(_LEAST_JOB_CYCLES, least_cycles)
    if total <= 2 * least_cycles:
        return [_job(list(own)) for _, own in itertools.groupby(runs, _template_of)]
    allowance = total / min(_MOST_JOBS, total // least_cycles // 2 * 2)
    jobs: list[list[_Run]] = []
    left = 0.0
    for plan, kind, first, count, cost in runs:
        lanes = 1 if kind == ALONE else LANES
        while count:
            if not jobs or left < cost / 2 or plan.template is not jobs[-1][0][0].template:
                jobs.append([])
                left = allowance
            taken = min(count, lanes * max(1, round(left / cost)))
            jobs[-1].append((plan, kind, first, taken, cost))
            first, count, left = first + taken, count - taken, left - cost * -(-taken // lanes)
    return list(map(_job, jobs))


def _template_of(run: _Run) -> Template:
    return run[0].template


def _runs(plans: Sequence[Plan], counts: Sequence[int], hosted: bool, in_lanes: bool) -> tuple[list[_Run], float]:
    """With their total cycles. They are chosen from the longest members down, so that those are the hosts."""
    runs: list[_Run] = []
    starts, total = [0, *itertools.accumulate(counts)], 0.0
    group, stop = len(plans) - 1, starts[-1]
    while stop:
        while starts[group] >= stop:
            group -= 1
        plan, count = plans[group], stop - starts[group]
        alone, together = plan.costs
        if not in_lanes:
            kind, cost = ALONE, _BEAM_CYCLES_A_CELL * plan.chart_cells
        elif count >= LANES and together < LANES * alone:
            kind, count, cost = TOGETHER, count - count % LANES, together
        elif count < LANES and hosted and (block := _hosted(plans, counts, group, count)):
            kind, (plan, count, cost) = HOSTED, block
        else:
            kind, cost = (TOGETHER, together) if count < LANES and together < count * alone else (ALONE, alone)
        stop -= count
        runs.append((plan, kind, stop, count, cost))
        total += cost * (count if kind == ALONE else -(-count // LANES))
    return runs[::-1], total


def _hosted(plans: Sequence[Plan], counts: Sequence[int], group: int, count: int) -> tuple[Plan, int, float] | None:
    """(host, members, cycles) of a block of a group's last `count` and those before them, if that is quicker."""
    host, first = plans[group], group
    template, (alone, together) = host.template, host.costs
    apart = count * alone if count * alone < together else together
    while count < LANES and first and plans[first - 1].template is template:
        first -= 1
        taken = counts[first] if count + counts[first] < LANES else LANES - count
        count, apart = count + taken, apart + taken * plans[first].costs[0]
    if together * _HOSTING_COST >= apart or closing_rules(template) is None:
        return None
    guests = plans[first : group + 1]
    if len(host.lengths) > 1:
        if not (roomy := host_of(guests)):
            return None
        host = roomy
    for guest in guests:
        if not (guest is host or guest.hosts.get(host.lengths) or fits(guest, host)):
            return None
    return (host, count, cost) if (cost := host.costs[1] * _HOSTING_COST) < apart else None


def _job(runs: list[_Run]) -> Job:
    fields: list[int] = []
    largest, widest, most_cells, plans = runs[0][0], 0, 0, {}
    for plan, kind, first, count, _ in runs:
        lanes = 1 if kind == ALONE else LANES
        for start in range(first, first + count, lanes):
            fields += plan.address, start, lanes, kind, 0
        fields[-3] = first + count - fields[-4]
        if plan.chart_cells * lanes > largest.chart_cells * widest:
            largest, widest = plan, lanes
        if plan.chart_cells > most_cells:
            most_cells = plan.chart_cells
        plans[plan.address] = plan
    blocks, kinds = np.frombuffer(np.array(fields, np.int64), BLOCK), frozenset(fields[3::5])
    return Job(largest.template, blocks, kinds, largest, widest, largest.shared_cells + most_cells, plans, {})
