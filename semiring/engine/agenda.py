"""The jobs that a pass must do for each rule. Outside is inside, reversed and transposed."""

from collections import Counter
from collections.abc import Sequence

from semiring.engine import records
from semiring.engine.algebra import Algebra, built_in
from semiring.engine.borrowing import borrowed_store
from semiring.engine.hosting import closing_rules
from semiring.engine.lowering import Bundle
from semiring.engine.passes import Outside, Pass
from semiring.engine.records import ABSENT, PART
from semiring.engine.schedule import Job, Use
from semiring.engine.stencils import NoStencil, find_stencils
from semiring.engine.template import Template
from semiring.language.affine import Role
from semiring.semirings import Real


def inside_job(template: Template, bundle: Bundle, algebra: Algebra, keeps_order: bool = False) -> Job:
    operands = [operand for operand in bundle.operands if operand.store.kind != ABSENT] or [template.lowered.one]
    sources = tuple(Use(operand, algebra.planes) for operand in operands)
    return Job(
        bundle, algebra.arithmetic, Use(bundle.head, algebra.planes), sources, keeps_order, assigns=bundle.assigns
    )


class Agenda:
    """For one kind of block."""

    def __init__(self, template: Template, run: Pass, kind: int) -> None:
        self.template, self.run, self.kind = template, run, kind
        self.members, self.hosted = kind != records.ALONE, kind == records.HOSTED
        self.closing = (self.hosted and closing_rules(template)) or frozenset()
        self.algebra, self.planes = run.algebra, run.algebra.planes
        self._readers = Counter(cell.store for bundle in template.lowered.written for cell in bundle.operands)
        self.rescales = run.relative and run.algebra.may_leave_range
        keeps_order, written = not run.relative and run.outside is Outside.NONE, template.lowered.written
        self.inside_jobs = {
            bundle: [inside_job(template, part, self.algebra, keeps_order) for part in self._parts(bundle)]
            for bundle in written
        }
        self.outside_jobs = {
            bundle: [self._transposes(part) for part in reversed(self._parts(bundle))]
            for bundle in reversed(written if run.outside is not Outside.NONE else [])
        }
        """For each part of each rule."""
        self.every_outside_job = [job for parts in self.outside_jobs.values() for own in parts for job in own]
        rescaled = {bundle.steps for bundle in written if bundle.rescaling and self.rescales}
        self.borrowed = borrowed_store(template) if run.borrows and not self.members else None
        self.stencils, self.outside_stencils = (
            find_stencils(template, jobs, self.members, self.closing, rescaled, self.borrowed)
            for jobs in ([job for own in self.inside_jobs.values() for job in own], self.every_outside_job)
        )
        unwatched = (job for own in self.inside_jobs.values() for job in own if job not in self.stencils)
        self.is_watched = not any(use.reference.store is self.borrowed for job in unwatched for use in job.sources)
        """Whether only stencils read what is borrowed."""

    def _parts(self, bundle: Bundle) -> Sequence[Bundle]:
        is_factored = bundle.factored and self.run.outside is not Outside.NONE and bundle not in self.closing
        return bundle.factored if is_factored else [bundle]

    def _transposes(self, bundle: Bundle) -> list[Job]:
        present = [operand for operand in bundle.operands if operand.store.kind != ABSENT]
        rectangular = bundle.steps is not None and all(extent.is_size for extent in bundle.axes.values())
        jobs = []
        for number, operand in enumerate(present):
            is_input = bool(operand.store.streams)
            if not is_input or operand.store.name in self.run.wanted:
                siblings = (Use(sibling, self.planes) for sibling in present[:number] + present[number + 1 :])
                head, above = Use(operand, self.planes, outside=True), Use(bundle.head, self.planes, outside=True)
                job = Job(
                    bundle,
                    self.algebra.arithmetic,
                    head,
                    (above, *siblings),
                    backward=True,
                    assigns=operand.store.kind == PART,
                )
                jobs.append(self._into_input(job, rectangular) if is_input else job)
        # A scan completes its own table's outside values, which the other operands then read.
        return sorted(jobs, key=lambda job: job.head.reference.store is not bundle.head.store)

    def _into_input(self, job: Job, all_steps: bool) -> Job:
        bundle, cell = job.bundle, job.head.reference
        moving = {variable for variable in cell.variables if variable.role is not Role.LENGTH}
        moving.update([bundle.steps.step] if bundle.steps else [])
        alone = self._readers[cell.store] == 1 and not bundle.listed and cell.tells_apart(moving)
        return job._replace(all_steps=all_steps, assigns=bool(alone) and bundle not in self.closing)


def has_its_stencils(template: Template) -> bool:
    """Whether each loop with interleaved rules is one, both ways."""
    try:
        Agenda(template, Pass(built_in(Real), outside=Outside.MARGINALS), records.ALONE)
    except NoStencil:
        return False
    return True
