"""Steps within steps, as on a grid. Each rule of the inner loop is run over all its steps before the next one.

Most then become vector work, with the inner step as one more index. A rule that reads what it derived at an earlier
inner step is a *scan*, which takes them in order. Rules that read each other's items within a row have no such order,
and are *interleaved*.
"""

import graphlib
import itertools
from dataclasses import replace

from semiring.errors import BuilderError
from semiring.language.affine import Affine, Role, Variable
from semiring.language.cells import Cell, Rule


def along_rows(rules: list[Rule], step: Variable, may_interleave: bool) -> list[Rule]:
    """The inner loop's rules, in an order to run them in."""
    try:
        return _one_after_another(rules, step)
    except BuilderError:
        if not may_interleave:
            raise
    return [replace(own, interleaved=True) for rule in rules for own in _narrowed(rule, step, scanned=False)]


def _one_after_another(rules: list[Rule], step: Variable) -> list[Rule]:
    """Raises BuilderError if each step must run them all."""
    feeders = [[k for k, other in enumerate(rules) if _feeds(other, rule, step)] for rule in rules]
    sorter = graphlib.TopologicalSorter({k: set(own) - {k} for k, own in enumerate(feeders)})
    try:
        sorter.prepare()
    except graphlib.CycleError:
        raise BuilderError("the rules of the steps within them read each other's items") from None
    ordered: list[Rule] = []
    ready: list[int] = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()])
        sorter.done(number := ready.pop(0))
        ordered += _narrowed(rules[number], step, scanned=number in feeders[number])
    return ordered


def _feeds(writer: Rule, reader: Rule, step: Variable) -> bool:
    """Whether one may derive an item that the other reads at the same outer step."""
    for a, b in itertools.product(writer.conditions, reader.conditions):
        if not (a + b).terms and (a + b).constant < 0 and a.terms.get(step, 0) >= 0:
            return False  # they have no outer step in common, or the writer's inner steps all come later
    return any(cell.table is writer.head.table and not _are_apart(cell, writer.head) for cell in reader.operands)


def _are_apart(a: Cell, b: Cell) -> bool:
    return any(
        own.same_terms(other)
        and own.constant != other.constant
        and all(v.role is not Role.INDEX for v in own.variables)
        for own, other in zip(a.indices, b.indices, strict=True)
    )


def _narrowed(rule: Rule, step: Variable, scanned: bool) -> list[Rule]:
    """With the inner step as an index over the values that its conditions allow; nothing if there are surely none."""
    if scanned and (rule.listed or sum(cell.table is rule.head.table for cell in rule.operands) > 1):
        raise BuilderError("a rule of the steps within them reads its own table twice, or through a list")
    start, stop, alone = Affine({}), rule.axes[step], Affine({step: 1})
    for condition in (condition for condition in rule.conditions if step in condition.terms):
        if abs(condition.terms[step]) != 1:
            raise BuilderError("a multiple of the inner step is compared")
        if condition.terms[step] > 0:
            start = max(start, alone - condition)
        else:
            stop = min(stop, alone + condition + 1)
    if not (stop - start).terms and stop.constant <= start.constant:
        return []

    def moved(cell: Cell) -> Cell:
        indices = (moved(i) if isinstance(i, Cell) else i + start * i.terms.get(step, 0) for i in cell.indices)
        return Cell(cell.table, tuple(indices))

    axes = {step: stop} | rule.axes if scanned else rule.axes  # a scanned index comes first
    return [
        replace(
            rule,
            head=moved(rule.head),
            operands=tuple(map(moved, rule.operands)),
            axes=axes | {step: stop - start},
            conditions=tuple(condition for condition in rule.conditions if step not in condition.terms),
            scanned=scanned,
        )
    ]
