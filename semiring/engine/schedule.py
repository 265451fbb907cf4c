"""How a bundle's loops are run: which axis fills the lanes, which are tiled in registers, and in what order."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from semiring.engine import records
from semiring.engine.formulas import Formula
from semiring.engine.kernels import STILL, STRIDED, UNIT, Arithmetic, Axis, Operand, Pattern, Share
from semiring.engine.lanes import LANES, REGISTERS
from semiring.engine.lowering import Bundle, Reference, typical
from semiring.engine.template import Template
from semiring.language.affine import Variable

_MOST_HEADS = 10  # each may need an address in a register


class Use(NamedTuple):
    """A reference, in the inside chart or the outside one."""

    reference: Reference
    planes: int
    outside: bool = False


class Job(NamedTuple):
    """One kernel's work over one bundle's edges."""

    bundle: Bundle
    work: Arithmetic | Formula
    head: Use
    sources: tuple[Use, ...]
    keeps_order: bool = False
    """Whether the sources must be multiplied as they are written."""
    all_steps: bool = False
    """Whether the steps are one more axis, rather than one call each."""
    backward: bool = False
    assigns: bool = False
    """Whether nothing has added to its heads before."""
    shares: tuple["Job", ...] = ()
    """The jobs that it does at once, if it is several; see `joined`."""


def joined(jobs: list[Job]) -> list[Job]:
    """Of a bundle's outside jobs, those that sum over nothing become one, which loads each source once for all."""
    plain = [job for job in jobs if not job.all_steps and extents_of(job).keys() <= job.head.reference.variables]
    bundle = jobs[0].bundle if jobs else None
    if len(plain) < 2 or not bundle or bundle.listed or bundle.scanned or bundle.deferrals:
        return jobs
    sources = tuple(dict.fromkeys(use for job in plain for use in job.sources))
    return [plain[0]._replace(sources=sources, shares=tuple(plain)), *(job for job in jobs if job not in plain)]


def space_of(kind: int, outside: bool) -> int:
    return (records.SHARED_INSIDE if kind == records.SHARED else records.INSIDE) + outside


def extents_of(job: Job) -> dict[Variable, int]:
    """A job's axes, and their typical extents. One that is always 1 needs no loop."""
    bundle = job.bundle
    extents = {bundle.steps.step: 32} if job.all_steps and bundle.steps else {}
    for number, (variable, extent) in enumerate(bundle.axes.items()):
        if extent.terms or extent.constant != 1 or (bundle.listed and number == 0):
            extents[variable] = typical(extent)
    return extents


def _serial_axis(job: Job, extents: dict[Variable, int]) -> Variable | None:
    """The axis that runs outermost and in order."""
    bundle = job.bundle
    scans = bundle.scanned and job.head.reference.store is bundle.head.store
    return next(iter(bundle.axes)) if (bundle.listed or scans) and next(iter(bundle.axes)) in extents else None


def _carried(job: Job, axes: list[Variable]) -> Use | None:
    """In a scan with no other axis, the source that is the head of the edge before."""
    head = job.head.reference
    for use in job.sources if len(axes) == 1 and job.bundle.scanned and isinstance(job.work, Arithmetic) else ():
        if use.reference.store is head.store and use.outside == job.head.outside:
            way = 1 if job.backward else -1
            pairs = zip(head.coordinates, use.reference.coordinates, strict=True)
            if all((own + way * own.terms.get(axes[0], 0)).is_same(other) for own, other in pairs):
                return use if axes[0] in head.variables else None
    return None


def lanes_axis(job: Job) -> Variable | None:
    """For one member alone, the axis along which vectors cost the fewest cycles an edge; None if scalars cost less."""
    extents, head = extents_of(job), job.head.reference
    extents.pop(_serial_axis(job, extents), None)  # type: ignore[arg-type]
    summed = {variable for variable in extents if variable not in head.variables}
    terms = math.prod(extents[variable] for variable in summed)
    working = len(job.work.steps) / 2 if isinstance(job.work, Formula) else 0

    def cycles(axis: Variable | None) -> float:
        def access(reference: Reference) -> float:
            return 0.5 if axis is None or axis not in reference.variables else 1 if reference.is_contiguous(axis) else 6

        sources = (access(use.reference) / (1 if use.reference.variables & summed else terms) for use in job.sources)
        each = max(1.0, sum(sources)) + 2 * access(head) / terms + working
        if axis is None:
            return each
        return each * math.ceil(extents[axis] / LANES) / extents[axis] + (6 / terms if axis in summed else 0)

    return min(
        [None, *(axis for axis in extents if isinstance(job.work, Arithmetic) or axis not in summed)], key=cycles
    )


def _tiles(
    job: Job, kept: Sequence[Variable], inner: Sequence[Use], lanes: Variable | None
) -> dict[Variable, tuple[int, ...]]:
    """Take several heads at a time: it hides the latency of each sum, and shares the loads that they have in common."""
    work = job.work
    if not kept:
        return {}
    if isinstance(work, Formula):
        return {kept[-1]: _fitted(job, kept[-1], lanes, (4, 2, 1))} if 12 < len(work.steps) < 60 else {}
    cost = cost_of(job)
    room = REGISTERS * 3 // 4 if cost <= 8 else 4 if cost <= 20 else 2 if cost <= 40 else 1
    sharing = [axis for axis in kept if any(axis not in use.reference.variables for use in inner)]
    main = lanes if lanes in kept else (sharing or kept)[-1]
    assert main
    second, others = ([axis for axis in axes if axis is not main] for axes in (sharing, kept))
    wished: dict[Variable, tuple[int, ...]]
    if job.shares:
        wished = dict.fromkeys({main, kept[-1]} if lanes else kept[-2:], (2, 1))
    elif not inner:
        wished = {main: (4, 1) if main is kept[-1] else (4, 2, 1)}
        if lanes is None and len(kept) == 2 and room >= 12 and _grows(job, kept[0]):  # rows may be very short
            wished[kept[0]] = (2, 1)
    elif second and room >= 12:
        wished = {main: (3, 2, 1) if main is lanes or room < 16 else (4, 2, 1), second[-1]: (4, 1)}
    elif main is lanes and _grows(job, main):
        wished = {main: (4, 3, 2, 1)}
    elif main is not lanes and others and room >= 12 and _is_short(job, main):
        wished = {main: (4,), others[-1]: (3, 1)}
    else:
        wished = {main: (_MOST_HEADS, 4, 2, 1) if sharing else (4, 2, 1)}
    return {axis: _fitted(job, axis, lanes, [size for size in sizes if size <= room]) for axis, sizes in wished.items()}


def cost_of(job: Job) -> int:
    """The operations in an edge."""
    assert isinstance(job.work, Arithmetic)
    return len(job.work.plus.steps) + len(job.work.times.steps)


def _grows(job: Job, axis: Variable) -> bool:
    return axis in job.bundle.axes and bool(job.bundle.axes[axis].terms)


def _is_short(job: Job, axis: Variable) -> bool:
    extent = job.bundle.axes.get(axis)
    return extent is not None and not extent.terms and extent.constant <= 4


def _fitted(job: Job, axis: Variable, lanes: Variable | None, sizes: Sequence[int]) -> tuple[int, ...]:
    """A constant extent is cut evenly instead: a small last tile waits on its own sums, and others would never run."""
    extent = job.bundle.axes.get(axis)
    if extent is None or extent.terms:
        return tuple(min(size, 8) for size in sizes)
    count = max(1, math.ceil(extent.constant / (LANES if axis is lanes else 1)))
    size = math.ceil(count / math.ceil(count / sizes[0]))
    return (size, count % size) if count % size else (size,)


def _movement(reference: Reference, axis: Variable, listed: bool) -> int:
    return (
        STILL if axis not in reference.variables else UNIT if reference.is_contiguous(axis) and not listed else STRIDED
    )


def schedule(template: Template, job: Job, members: bool, guest: bool = False) -> tuple[Pattern, list[int]]:
    """The job's pattern and the columns of its row, for a block of members, for one guest in it, or for one alone."""
    bundle, head = job.bundle, job.head.reference
    extents = extents_of(job)
    serial, lanes = _serial_axis(job, extents), None if members else lanes_axis(job)

    def depth_in_head(axis: Variable) -> tuple[bool, int]:
        return axis is lanes, min(c for c, coordinate in enumerate(head.coordinates) if axis in coordinate.variables)

    kept = sorted((axis for axis in extents if axis in head.variables and axis is not serial), key=depth_in_head)
    along = [use for use in job.sources if lanes in use.reference.variables]
    if len(kept) == len(extents) == 2 and lanes and any(kept[0] not in use.reference.variables for use in along):
        kept.reverse()  # that source then stays in registers, and so does the mask
    summed = [axis for axis in extents if axis not in head.variables and axis is not serial]
    summed.sort(key=lambda axis: axis is lanes)
    axes = [*([serial] if serial else []), *kept, *summed]

    def depth(use: Use) -> tuple[int, int]:
        moving = [number for number, axis in enumerate(axes) if axis in use.reference.variables]
        return max(moving, default=-1), len(moving)

    sources, carried = list(job.sources), _carried(job, axes)
    if isinstance(job.work, Arithmetic) and not job.keeps_order:
        sources.sort(key=lambda use: (not use.reference.variables.intersection(summed), use == carried, *depth(use)))
    varying = [number for number, use in enumerate(sources) if use.reference.variables.intersection(summed)]
    inner = sources[: max(varying, default=0) + 1] if summed else []
    tiles = _tiles(job, kept, inner, lanes)
    if carried and cost_of(job) <= 40:
        tiles = {axes[0]: (8, 2, 1)}

    def operand(use: Use) -> Operand:
        reference = use.reference
        moves = tuple(_movement(reference, axis, bundle.listed and axis is serial) for axis in axes)
        return Operand(use.planes, moves, members and reference.store.kind != records.SHARED)

    def loop(axis: Variable) -> Axis:
        sizes, last = tiles.get(axis, (1,)), 0
        if axis is lanes and axis in bundle.axes and not _grows(job, axis) and (size := bundle.axes[axis].constant) > 0:
            last = (size - 1) % (sizes[0] * LANES) + 1
            sizes = sizes[: last < size]
        is_serial = axis is serial
        return Axis(
            sizes, axis is lanes, is_serial and bundle.listed, is_serial and job.backward, axis not in bundle.axes, last
        )

    pattern = Pattern(
        job.work,
        LANES if (members and not guest) or lanes else 1,
        tuple(map(loop, axes)),
        len(axes) - len(summed),
        operand(job.head),
        tuple(map(operand, sources)),
        len(inner),
        job.assigns,
        tuple(
            Share(operand(own.head), sources.index(own.head._replace(outside=False)), own.assigns) for own in job.shares
        ),
        sources.index(carried) if carried else None,
    )
    uses = [job.head, *sources, *(own.head for own in job.shares[1:])]
    return pattern, _columns(template, bundle, axes, [(use, operand(use)) for use in uses])


def _columns(template: Template, bundle: Bundle, axes: list[Variable], uses: list[tuple[Use, Operand]]) -> list[int]:
    number, slots = template.bundle_numbers[bundle], {axis: slot for slot, axis in enumerate(bundle.axes)}
    extents, steps = (template.position(records.RULE, number, name) for name in ("extents", "stop"))
    columns = [extents + 2 * slots[axis] if axis in slots else steps for axis in axes]
    for (reference, _, outside), operand in uses:
        columns.append(space_of(reference.store.kind, outside))
        cell, slope, strides = (
            template.reference_position(bundle, reference, f) for f in ("cell", "cell_slope", "strides")
        )
        strided = (axis for axis, how in zip(axes, operand.moves, strict=True) if how == STRIDED)
        columns += [cell, *(strides + slots[axis] if axis in slots else slope for axis in strided)]
    return columns
