"""When members of different lengths may share a block: as guests in the chart of a host, which is no shorter.

A guest's inputs are filled out with zeros. Most rules then run at the host's lengths for all lanes at once, since each
edge that a guest lacks either has one of those zeros, or derives an item that the guest does not have. The rest, such
as the rule that reads the goal from span[0, n], are *closing* rules, and run for one guest at a time.

A step that a guest lacks may still clear a row or rescale one. So loops must start at the same step for all, which puts
those steps after the guest's own; and what is rescaled must hold no item that the guest lacks beside ones that it has.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from semiring.compilation import inner
from semiring.engine.linking import ANY_SIZE, array_at
from semiring.engine.lowering import Bundle
from semiring.engine.records import HEADER, MEMBER, SHARED, TABLE
from semiring.engine.template import Template
from semiring.language.affine import Affine, Role


def closing_rules(template: Template) -> frozenset[Bundle] | None:
    """None if it can have no guests, as when one of those rules would be in a loop."""
    if closing_rules not in template.derived:
        written = template.lowered.written
        closing = frozenset(bundle for bundle in written if not _suits_guests(bundle))
        rescaled = (size for own in written if own.rescaling for size in own.rescaling.measure.axes.values())
        hosts = not any(bundle.steps for bundle in closing) and not any(map(_length_slopes, rescaled))
        template.derived[closing_rules] = closing if hosts and not any(s.slope for s in template.stores) else None
    return template.derived[closing_rules]


def _length_slopes(expression: Affine) -> list[int]:
    return [slope for variable, slope in expression.terms.items() if variable.role is Role.LENGTH]


def _suits_guests(bundle: Bundle) -> bool:
    if any(_length_slopes(c) for reference in bundle.references for c in reference.coordinates):
        return False
    if bundle.steps and _length_slopes(bundle.steps.start):
        return False
    bounds = [*bundle.step_bounds, *(extent - 1 - Affine({axis: 1}) for axis, extent in bundle.axes.items())]
    return all(
        min(slopes) > 0 and any(_never_negative(excess + bound + 1, bundle) for excess in _excesses(bundle))
        for bound in bounds
        if (slopes := _length_slopes(bound))
    )


def _excesses(bundle: Bundle) -> Iterator[Affine]:
    """Each is 0 or more only if the head, or a cell of the member's own inputs, is past the end of its table."""
    assert bundle.rule
    yield from (index - size for index, size in zip(bundle.rule.head.indices, bundle.head.store.shape, strict=True))
    for operand in (operand for operand in bundle.operands if operand.store.kind == MEMBER):
        yield from (index - size for index, size in zip(operand.coordinates, operand.store.shape, strict=True))


def _never_negative(expression: Affine, bundle: Bundle) -> bool:
    if bundle.steps and (slope := expression.terms.get(bundle.steps.step, 0)) > 0:
        expression += (bundle.steps.start - Affine({bundle.steps.step: 1})) * slope
    rises = all(variable.role is Role.INDEX and slope > 0 for variable, slope in expression.terms.items())
    return rises and expression.constant >= 0 and not expression.listed


@inner
def can_host(host: int, guests: Any) -> bool:
    """Whether a plan of their template has tables that take in those of the guests, and loads each shared cell that
    they use. One of them must use just those, since a NaN where no guest looks must not be met."""
    header, is_matched = array_at(host, 1, HEADER)[0], False
    tables, loaded = array_at(header.tables, header.table_count, TABLE), array_at(header.used, ANY_SIZE, np.uint8)
    for lane in range(len(guests)):
        guest, lacking, beyond = array_at(guests[lane], 1, HEADER)[0], False, False
        own_tables, used = array_at(guest.tables, len(tables), TABLE), array_at(guest.used, ANY_SIZE, np.uint8)
        for number in range(len(tables)):
            own, table = own_tables[number], tables[number]
            for axis in range(own.rank if own.size else 0):
                beyond |= not 0 <= own.lows[axis] - table.lows[axis] <= table.dims[axis] - own.dims[axis]
            may_differ = own.kind == SHARED and not own.dense & table.dense
            for cell in range(np.uint64(own.base), np.uint64(own.base + own.size * may_differ)):
                lacking, beyond = lacking | (used[cell] < loaded[cell]), beyond | (used[cell] > loaded[cell])
        if beyond:
            return False
        is_matched |= not lacking
    return is_matched
