"""Lets a search pass over a table's rules in runs, where an unrolled loop has given it many.

Counted from 1, a table's k-th rule starts a run of as many rules as the lowest bit of k is worth. Its record has the
least and the greatest cell that the run derives, and the rule after the run. So an item is tried against a
logarithmic number of rules that cannot derive it.
"""

from typing import Any

import numpy as np

from semiring.compilation import brief
from semiring.engine.hosting import closing_rules
from semiring.engine.linking import array_at, signed
from semiring.engine.order import interval
from semiring.engine.placing import FAR
from semiring.engine.plan import Plan
from semiring.engine.records import HEADER, LISTED, REFERENCE, RULE


def measure_runs(plan: Plan) -> None:
    template = plan.template
    if not template.outline.skips:
        return
    if measure_runs not in template.derived:
        written, closing = template.lowered.written, closing_rules(template) or ()
        backwards = [number for numbers in template.rules_by_table.values() for number in numbers[::-1]]
        template.derived[measure_runs] = np.array([(number, written[number] in closing) for number in backwards])
    _measure(plan.address, template.derived[measure_runs])


@brief
def _measure(plan: int, backwards: Any) -> None:
    """Each row has a rule's number, and whether a guest's own may derive other cells than this plan's does."""
    header = array_at(plan, 1, HEADER)[0]
    rules = array_at(header.rules, header.written_rules, RULE)
    references = array_at(header.references, header.reference_count, REFERENCE)
    header.runs = plan
    for row in range(len(backwards)):
        rule = rules[backwards[row, 0]]
        least, most = (-FAR, FAR) if backwards[row, 1] else (FAR, -FAR)
        for end in range(2 if rule.start < rule.stop else 0):
            step, first_axis = rule.stop - 1 if end else rule.start, signed(rule.first_axis == LISTED)
            low, high = interval(rule, references[rule.references], step, first_axis)
            least, most = min(least, low), max(most, high)
        later = rule.next_rule
        while later != rule.after_run:
            other = array_at(plan + 8 * later, 1, RULE)[0]
            least, most, later = min(least, other.least_head), max(most, other.most_head), other.after_run
        rule.least_head, rule.most_head = least, most
