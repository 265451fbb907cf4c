"""The kernel that writes a guest's plan: its own rules and shapes, over its host's tables. See `hosting`.

Only the written rules are copied. Its row has (from, to) for each part of the plan, and then how many references those
rules have.
"""

import functools
import itertools

from semiring.engine.control import Fields, Int
from semiring.engine.kernels import ROW_HEADER
from semiring.engine.lanes import LANES, Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import CALL, HEADER, LINE, REFERENCE, RULE, SECTIONS, SHAPE, TABLE
from semiring.engine.template import Template
from semiring.engine.transfer import own_plan


def guest_row(template: Template) -> tuple[int, list[int]]:
    """The kernel, and its row's columns."""
    written, sections = template.lowered.written, template.sections
    references = sum(len(bundle.references) for bundle in written)
    rules, first_reference = sections[RULE][0], sections[REFERENCE][0]
    parts = (0, rules), (rules, template.position(RULE, len(written), "start"))
    later = (first_reference, template.position(REFERENCE, references, "table")), sections[SHAPE]
    bounds = itertools.chain(*parts, *later, (sections[SHAPE][1], template.plan_size - LINE))
    return _kernel(template.rank), [*bounds, references]


def copy_words(code: Emitter, source: Fields, plan: Fields, start: Int, stop: Int) -> None:
    """In whole vectors, so it may go past the stop."""
    with code.loop(start, stop, LANES) as word:
        code.store_ints(code.load_ints(source.address, word), plan.address, word)


def link_sections(copy: Fields, plan: Fields) -> None:
    for name in SECTIONS:
        copy[name] = plan[name] - plan.address + copy.address


@functools.cache
def _kernel(rank: int) -> int:
    def emit(code: Emitter) -> None:
        columns, call = (code.row[column] for column in itertools.count(ROW_HEADER)), Fields(CALL, code.call)
        guest, host = (Fields(HEADER, plan) for plan in (code.numbers, call["host"]))
        own = Fields(HEADER, own_plan(code))
        for source in (host, own, host, own, host):  # in order, so that each mends what the one before overran
            copy_words(code, source, guest, next(columns), next(columns))
        link_sections(guest, host)
        with code.loop(code.integer(0), next(columns)) as number:
            reference, as_own = (Fields(REFERENCE, plan["references"]).after(number) for plan in (guest, own))
            table, own_table = (Fields(TABLE, plan["tables"]).after(reference["table"]) for plan in (guest, own))
            cell = table["base"]
            for axis in range(rank):
                origin = as_own["origin", axis] + own_table["lows", axis] - table["lows", axis]
                reference["origin", axis] = origin
                cell += origin * table["strides", axis]
            reference["cell"] = cell

    return compile_kernel(f"guest {rank}", LANES, emit)
