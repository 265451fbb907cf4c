"""Plans that are ready to run: checked, and with their costs."""

from semiring.engine.costs import estimate_costs
from semiring.engine.hosting import closing_rules
from semiring.engine.order import check_order
from semiring.engine.plan import Plan
from semiring.engine.skipping import measure_runs
from semiring.engine.template import Template
from semiring.errors import SemiringError


def checked_plan(template: Template, lengths: tuple[int, ...]) -> Plan:
    """Raises BuilderError for rules that are unsound at these lengths."""
    plan = template.plan(lengths)
    check_order(plan)
    estimate_costs(plan)
    measure_runs(plan)
    return plan


def host_plan(template: Template, lengths: tuple[int, ...], known: Plan | None) -> Plan | None:
    """Of the guests' own rules, if they allow one. The builder is never asked for such lengths."""
    if closing_rules(template) is None:
        return None
    try:
        return known if known and known.template is template else checked_plan(template, lengths)
    except SemiringError:
        return None
