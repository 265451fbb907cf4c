"""Runs a pass over a batch: on the threads, in plain reals where they are enough, and again in wide ones where not."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from semiring.compilation import brief
from semiring.engine.batch import Batch
from semiring.engine.calls import NEXT_BLOCK, Call, setup_of
from semiring.engine.float_flags import float_flags
from semiring.engine.jobs import Job
from semiring.engine.passes import Pass
from semiring.engine.records import DOUBLE, SINGLE, address, tagged_address
from semiring.errors import SemiringError
from semiring.semirings import Real, Viterbi
from semiring.threads import parallel_map

Result = TypeVar("Result")
Arrays = dict[str, np.ndarray]
Values = Sequence[Mapping[str, np.ndarray]]
"""What a semiring's `lift` takes after the log weight: contiguous arrays, shaped like the inputs; 0 where missing."""

_PIECE = 2**16  # floats of chart that wait in the cache for a visit


class Outcome(NamedTuple):
    goals: np.ndarray
    """[member and goal, plane]: each goal's value; for reals, the log of the total and then expectations."""
    marginals: Arrays
    """[plane, the input's shape]."""


class _Work:
    """What is the same whenever a pass runs over arrays of the same shapes."""

    def __init__(self, batch: Batch, run: Pass) -> None:
        layout, algebra = batch.layout, run.algebra
        self.greatest = type(algebra.semiring) is Viterbi
        self.goals = (layout.size * layout.goal_count, algebra.planes + 1)
        self.marginals: list[tuple[str, Any, tuple[int, ...]]] = []
        """Each one's name, what makes its array, and its shape."""
        for name in run.wanted:
            make = np.empty if batch.is_written_whole(name) else _minus_infinity if self.greatest else np.zeros
            self.marginals.append((name, make, (len(algebra.marginal.results), *batch.arrays[name].shape)))
        self.summed = [entry for entry in self.marginals if batch.is_shared(entry[0])]
        # Each job has its own totals, and must be long enough to pay for them.
        self.jobs = layout.jobs(20 * sum([batch.arrays[name].size for name, _, _ in self.summed]))
        self.may_lift = bool(layout.keys) and type(algebra.semiring) is Real
        batch.derived[run] = self


def _sources(batch: Batch, values: Values) -> list[int]:
    names = batch.layout.template.input_numbers
    return batch.addresses + [address(plane[name]) if name in plane else 0 for plane in values for name in names]


@brief
def _is_moderate(scores: Any) -> bool:
    moderate = True
    for cell in range(len(scores)):
        moderate &= (abs(scores[cell]) < 690) | (scores[cell] == -np.inf)
    return moderate


def _lifted(batch: Batch, run: Pass) -> tuple[Batch, Pass]:
    """A table that is looked up far more often than it has cells is cheaper to lift whole, if all of it is in range."""
    lifted = {}
    for name, lookups in batch.layout.lookups.items():
        scores = batch.arrays[name]
        if 5 * scores.size < lookups and lookups > 2000 and _is_moderate(scores := np.asarray(scores, DOUBLE).ravel()):
            lifted[name] = run.algebra.semiring.lift(scores).reshape(batch.arrays[name].shape)
    return (batch.with_arrays(lifted), run._replace(lifted=tuple(lifted))) if lifted else (batch, run)


def execute(
    batch: Batch, run: Pass, values: Values = (), factors: np.ndarray | None = None, only: np.ndarray | None = None
) -> Outcome:
    """Each member's marginals are multiplied by its entry in `factors`. `only` marks the members that must be run."""
    work = batch.derived.get(run) or _Work(batch, run)
    goals, marginals, jobs = np.zeros(work.goals), {}, work.jobs
    for name, make, shape in work.marginals:
        marginals[name] = make(shape, SINGLE if name in batch.single_marginals else DOUBLE)
    if only is not None:
        jobs = _with_members(jobs, only[batch.layout.order])
    scales = 0 if factors is None else address(factors)
    arguments = batch, run, _lifted(batch, run) if work.may_lift else (batch, run), values, goals, scales
    if len(jobs) == 1:
        _run_job(jobs[0], marginals, *arguments)
    else:
        _run_jobs(jobs, work, marginals, arguments)
    return Outcome(goals[:, :-1], marginals)


def _with_members(jobs: list[Job], marks: np.ndarray) -> list[Job]:
    return [part for job in jobs if len((part := job.of_members(marks)).blocks)]


def _minus_infinity(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return np.full(shape, -np.inf, dtype)


def _run_jobs(jobs: list[Job], work: _Work, marginals: Arrays, arguments: tuple[Any, ...]) -> None:
    """Each job has its own totals for the inputs that members share, and they are added in order."""

    def run_job(job: Job) -> Arrays:
        own = {name: make(shape, DOUBLE) for name, make, shape in work.summed}
        _run_job(job, marginals | own, *arguments)
        return own

    for own in parallel_map(run_job, jobs):
        for name, part in own.items():
            (np.maximum if work.greatest else np.add)(marginals[name], part, out=marginals[name])


def _run_job(
    job: Job,
    marginals: Arrays,
    batch: Batch,
    run: Pass,
    quick: tuple[Batch, Pass],
    values: Values,
    goals: np.ndarray,
    factors: int,
) -> None:
    """`quick` is the batch and the pass to try first."""
    numbers, failed = job.template.input_numbers, []
    targets = [0] * len(numbers)
    for name, array in marginals.items():
        targets[numbers[name]] = tagged_address(array)
    if run.algebra.may_leave_range and not float_flags():
        failed = list(range(len(job.blocks)))
    else:
        sources = _sources(batch, values) if values else quick[0].addresses
        call = Call(quick[0], setup_of(job, quick[1]), sources + targets, address(goals), factors)
        while call.run():
            failed.append(call.words[NEXT_BLOCK])
            call.words[NEXT_BLOCK] += 1
    if failed:
        _run_wide(batch, job.of_blocks(job.blocks[failed]), run, _sources(batch, values) + targets, goals, factors)


def _run_wide(batch: Batch, job: Job, run: Pass, addresses: list[int], goals: np.ndarray, factors: int) -> None:
    """In (mantissa, exponent) pairs. The goals become what the driver gives for plain reals."""
    run, order = run.widened(), batch.layout.order
    wide = np.zeros((batch.layout.size, batch.layout.goal_count, run.algebra.planes + 1))
    Call(batch, setup_of(job, run), addresses, address(wide), factors).run()
    members = np.concatenate([order[first : first + count] for _, first, count, *_ in job.blocks.tolist()])
    mantissas, exponents, taken_out = wide[members, :, :-1:2], wide[members, :, 1:-1:2], wide[members, :, -1:]
    total, exponent = mantissas[..., :1], exponents[..., :1]
    if run.wanted or run.algebra.planes > 2:
        refuse_vast(exponent)
    with np.errstate(all="ignore"):
        ratios = np.where(total > 0, mantissas[..., 1:] / total * np.exp2(exponents[..., 1:] - exponent), 0)
        log_total = np.log(total) + (exponent * math.log(2) + taken_out)
    goals.reshape(*wide.shape[:2], -1)[members] = np.concatenate([log_total, ratios, taken_out], axis=-1)


def refuse_vast(exponents: np.ndarray) -> None:
    """Of totals. Past 2^53 they are rounded, so that a ratio to a total may be out by any power of two."""
    for exponent in exponents[np.isfinite(exponents) & (np.abs(exponents) >= 2.0**52)][:1]:
        raise SemiringError(
            f"even the best derivation has a score near {exponent * math.log(2):.0e}, which is too far from 0 for "
            "probabilities to be worked out; forbid cells with -inf, and give lengths for padding"
        )


def over_charts(batch: Batch, run: Pass, visit: Callable[[Job, Call], Result], values: Values = ()) -> list[Result]:
    """Run a pass whose values cannot leave their range, and visit a few blocks' charts at a time, in scratch."""
    sources = _sources(batch, values)

    def run_job(job: Job) -> list[Result]:
        _, shared, size = setup_of(job, run)
        at_once, results = max(1, _PIECE // size), []
        for first in range(0, len(job.blocks), at_once):
            part = job.of_blocks(job.blocks[first : first + at_once].copy())
            part.blocks["chart"] = range(shared, shared + len(part.blocks) * size, size)
            call = Call(batch, setup_of(part, run), sources, charts=len(part.blocks))
            call.scratch[: shared + len(part.blocks) * size] = 0  # a visit may look at cells that no rule reaches
            call.run()
            results.append(visit(part, call))
        return results

    return [result for results in parallel_map(run_job, batch.layout.jobs(hosted=False)) for result in results]
