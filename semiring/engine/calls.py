"""One call of the driver: its record, and the error for a bad cell that it meets."""

import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semiring.compilation import c_function
from semiring.engine.batch import Batch
from semiring.engine.driver import plane_size, run_blocks
from semiring.engine.float_flags import Flags, float_flags
from semiring.engine.jobs import Job
from semiring.engine.lanes import LANES
from semiring.engine.memory import Memory
from semiring.engine.passes import Outside, Pass
from semiring.engine.program import program_of
from semiring.engine.records import ALONE, BAD_KEY, BAD_SCORE, CALL, HOSTED, TOGETHER, address, position
from semiring.engine.template import Template
from semiring.errors import SemiringError

PROBLEM, NEXT_BLOCK, SEARCHING = (position(CALL, name) for name in ("problem", "next_block", "search"))
_scratch = Memory()


class Setup(NamedTuple):
    """What is the same whenever a job runs a pass."""

    words: "array.array[int]"
    """The start of a CALL."""
    first_chart: int
    """Where in the scratch it is, after the shared tables and the copies of plans."""
    chart_floats: int


def _start_of_call(template: Template, run: Pass, kinds: int) -> "array.array[int]":
    if (key := (_start_of_call, run, kinds)) not in template.derived:
        algebra, outside = run.algebra, run.outside is not Outside.NONE
        flags = (algebra.may_leave_range and float_flags()) or Flags(0, 0, 0, 0)
        fields = {
            **dict.fromkeys(("all_used", "all_used_too"), 0x0101010101010101),
            "planes": algebra.room,
            "value_planes": algebra.planes,
            "offsets_plane": algebra.room * (1 + outside),
            "outside": outside,
            "shifted": run.relative,
            "rescaled": run.relative and algebra.may_leave_range,
            "zero": address(algebra.zero_array),
            "test_flags": flags.test,
            "clear_flags": flags.clear,
            "flags": flags.out_of_range,
            "overflow_flag": flags.overflow,
            "targets": len(template.inputs) * len(algebra.scores_and_values),
            **{
                name: address(program_of(template, run, kind)) if kinds >> kind & 1 else 0
                for kind, name in ((ALONE, "alone"), (TOGETHER, "together"), (HOSTED, "hosted"))
            },
        }
        template.derived[key] = array.array("q", [0] * position(CALL, "all_used") + list(fields.values()))
    return template.derived[key]


def setup_of(job: Job, run: Pass) -> Setup:
    if not (setup := job.setups.get(run)):
        planes = run.algebra.room * (1 + (run.outside is not Outside.NONE))
        shared = planes * plane_size(job.largest.shared_cells, 1)
        chart = (planes + bool(job.template.keys)) * plane_size(job.largest.chart_cells, job.lanes)
        copies = LANES if job.kinds >> HOSTED & 1 else int(run.borrows)  # of the plan
        first_chart = shared + (plane_size(job.template.plan_size, copies) if copies else 0)
        own = array.array("q", (address(job.blocks), len(job.blocks), shared, first_chart))
        setup = job.setups[run] = Setup(_start_of_call(job.template, run, job.kinds) + own, first_chart, chart)
    return setup


class Call:
    """`addresses` are those that follow a CALL. The caller keeps alive what they point to, and the job.

    With no address for `goals`, they are only left in the chart.
    """

    __slots__ = ("address", "batch", "scratch", "words")

    def __init__(
        self, batch: Batch, setup: Setup, addresses: Sequence[int], goals: int = 0, factors: int = 0, charts: int = 1
    ) -> None:
        self.scratch, scratch = _scratch.at_least(setup.first_chart + charts * setup.chart_floats, "the chart")
        own = [*batch.layout.addresses, batch.records_address, batch.parameter, factors, scratch, goals, *addresses]
        self.words = setup.words + array.array("q", own)
        self.batch, self.address = batch, self.words.buffer_info()[0]

    def run(self) -> int:
        """From `next_block` on. Returns the problem that stopped it, or 0; but raises one of a bad cell."""
        words = self.words
        words[PROBLEM] = 0
        c_function(run_blocks).ctypes(self.address)
        if words[PROBLEM] in (BAD_SCORE, BAD_KEY):
            raise _bad_cell(self.batch, np.frombuffer(words, CALL, 1)[0])
        return words[PROBLEM]


def _bad_cell(batch: Batch, call: np.void) -> SemiringError:
    name = list(batch.layout.template.input_numbers)[call["input"]]
    values, offset = batch.arrays[name], call["strays"][call["strays"] >= 0][0]
    cell = f"{name}[{', '.join(map(str, np.unravel_index(offset, values.shape)))}]"
    if call["problem"] == BAD_KEY:
        return SemiringError(
            f"{cell} is out of range: a key is a whole number that indexes its weights, or -1 to forbid"
        )
    return SemiringError(f"{cell} is {values.flat[offset]}; a log weight must be finite, or -inf to forbid")
