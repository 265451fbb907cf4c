"""Plans that are ready to run: checked, and with their costs."""

import functools
from collections.abc import Sequence

from semiring.engine.costs import estimate_costs
from semiring.engine.order import check_order
from semiring.engine.plan import Plan
from semiring.engine.template import Template
from semiring.errors import SemiringError


def checked_plan(template: Template, lengths: tuple[int, ...]) -> Plan:
    """Raises BuilderError for rules that are unsound at these lengths."""
    plan = template.plan(lengths)
    check_order(plan)
    estimate_costs(plan)
    return plan


def host_of(guests: Sequence[Plan]) -> Plan | None:
    """A plan of their own rules with the greatest of each length. The builder is never asked for such lengths."""
    template = guests[0].template
    if not (plan := template.derived.get(host_of)):
        plan = template.derived[host_of] = functools.lru_cache(maxsize=1024)(functools.partial(checked_plan, template))
    try:
        host = plan(tuple(map(max, guests[0].lengths, *[guest.lengths for guest in guests])))
    except SemiringError:
        return None
    for guest in guests:
        if guest.shared_uses == host.shared_uses:  # a NaN where no guest looks must not be met
            return host
    return None
