"""A rough count of cycles, which decides whether members share lanes and how work is cut up for threads."""

from typing import Any

import numpy as np

from semiring.compilation import brief
from semiring.engine.agenda import inside_job
from semiring.engine.algebra import built_in
from semiring.engine.lanes import LANES
from semiring.engine.linking import array_at
from semiring.engine.plan import Plan
from semiring.engine.records import HEADER, RULE
from semiring.engine.schedule import lanes_axis
from semiring.semirings import Real

NEVER = 2**62
"""The cycles of a block that is too large."""
_CALL = 50
_CACHE_BYTES, _LAST_CACHE_BYTES = 2**20, 10 * 2**20
_CYCLES_A_BYTE = 0.35  # of a chart, past what the last cache holds
_LARGEST_BLOCK_BYTES = 2**28


def estimate_costs(plan: Plan) -> None:
    template = plan.template
    if "lanes" not in template.derived:
        jobs = [inside_job(template, bundle, built_in(Real)) for bundle in template.lowered.written]
        axes = [list(job.bundle.axes).index(axis) if (axis := lanes_axis(job)) else -1 for job in jobs]
        template.derived["lanes"] = np.array(axes, np.int64)
    _note_cycles(plan.address, template.derived["lanes"])


@brief
def _note_cycles(plan: int, lanes_axes: Any) -> None:
    header = array_at(plan, 1, HEADER)[0]
    rules = array_at(header.rules, header.written_rules, RULE)
    inputs, cells = header.members_end - header.shared_end, header.goal_end - header.shared_end
    block_bytes, fixed = 16 * LANES * cells, 300.0 + header.shared_end
    alone, together = fixed + 3 * inputs, fixed + 2.5 * LANES * inputs + cells
    for number in range(len(rules)):
        rule, edges, vectors, grows = rules[number], 1.0, 1.0, False
        for axis in range(rule.axes):
            slope = rule.extents[2 * axis + 1]
            extent = max(1.0, rule.extents[2 * axis] + slope * (rule.start + rule.stop - 1) / 2)
            edges, grows = edges * extent, grows or slope != 0
            vectors *= (extent + LANES - 1) / LANES if axis == lanes_axes[number] and not rule.interleaved else extent
        # Rules that grow with the step read the whole chart again and again, which is slow once it leaves the cache.
        spills = grows and block_bytes > 2 * _CACHE_BYTES
        alone += (rule.stop - rule.start) * (_CALL + 1.3 * vectors)
        together += (rule.stop - rule.start) * (_CALL + edges * (1.3 if spills else 1.0))
    # With few edges to a cell, a large chart waits for memory, and a block's is the first to be large.
    together = max(together, _CYCLES_A_BYTE * (block_bytes - _LAST_CACHE_BYTES))
    header.alone_cycles = alone
    header.together_cycles = together if block_bytes <= _LARGEST_BLOCK_BYTES else NEVER
