"""Runs a search over a batch, with as much room as it turns out to need."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semiring import limits
from semiring.compilation import c_function
from semiring.derivations import Found
from semiring.engine.algebra import Algebra, built_in
from semiring.engine.batch import Batch
from semiring.engine.best import best_kernel
from semiring.engine.calls import NEXT_BLOCK, SEARCHING, Call, setup_of
from semiring.engine.detours import detour_kernel
from semiring.engine.execution import execute
from semiring.engine.explicit_batch import index_choices
from semiring.engine.float_flags import float_flags
from semiring.engine.forms import Outline
from semiring.engine.jobs import Job
from semiring.engine.kbest import kbest
from semiring.engine.linking import run_kernel
from semiring.engine.passes import Pass
from semiring.engine.plan import Plan
from semiring.engine.records import CALL, OUT_OF_RANGE, SEARCH, address, position
from semiring.engine.sampling import sampling_kernel
from semiring.engine.uses import recorder
from semiring.engine.workspace import Kernels, Workspace
from semiring.semirings import Real, Viterbi, Wide
from semiring.threads import parallel_map

_FIRST_ROOM, _MOST_KEPT_ROOM = 2**12, 2**20
_LIGHT_JOB_CYCLES = 4_000_000  # estimates are for marginals, which take several times as long as the best
_OPTIONS = slice(position(SEARCH, "entries"), position(SEARCH, "seed") + 1)


class _Method(NamedTuple):
    run: Pass
    """The pass whose chart is searched."""
    kernels: Callable[[Outline, Algebra], Kernels]


def _best(outline: Outline, _: Algebra) -> Kernels:
    return Kernels(best_kernel(outline))


def _kbest(outline: Outline, _: Algebra) -> Kernels:
    return Kernels(c_function(kbest).address, detour_kernel(outline))


def _beam(outline: Outline, _: Algebra) -> Kernels:
    from semiring.engine.beam import beam

    return Kernels(c_function(beam).address)


def _samples(outline: Outline, algebra: Algebra) -> Kernels:
    return Kernels(sampling_kernel(outline, algebra))


_VITERBI = Pass(built_in(Viterbi), borrows=True)
_BEST, _KBEST = _Method(_VITERBI, _best), _Method(_VITERBI, _kbest)
_BEAM = _Method(_VITERBI._replace(derives=False, borrows=False), _beam)


def _search(job: Job, call: Call, method: _Method, options: tuple[int, ...] = ()) -> tuple[list[Found], list[int]]:
    """(what it found, the blocks that left the range of plain reals). `options` are (wanted, seed).

    A search stops when it has no room, because the size of a derivation cannot be told from the chart.
    """
    template, pieces = job.template, []
    failed: list[int] = []
    index_choices(call.batch.layout.longest)
    if not (workspace := template.derived.get(method)):
        workspace = Workspace(template, method.kernels(template.outline, method.run.algebra), _FIRST_ROOM)
        template.derived[method] = workspace
    while True:
        first_block = call.words[NEXT_BLOCK]
        placed = workspace.start()
        call.words[SEARCHING] = placed.address
        if options:
            entries = np.zeros(job.most_cells, np.int64)
            placed.words[_OPTIONS] = address(entries), *options
        problem = call.run()
        pieces.append(placed.found(call.batch.layout))
        if not problem:
            return pieces, failed
        if problem == OUT_OF_RANGE:
            failed.append(call.words[NEXT_BLOCK])
            call.words[NEXT_BLOCK] += 1
        elif call.words[NEXT_BLOCK] - first_block < (32 if workspace.room < 2**17 else 1):
            limits.EDGES.check(workspace.room, "a search for derivations")
            workspace = workspace.larger()
            if workspace.room <= _MOST_KEPT_ROOM:
                template.derived[method] = workspace


def _run_job(batch: Batch, method: _Method, options: tuple[int, ...], job: Job) -> list[Found]:
    pieces, failed = _search(job, Call(batch, setup_of(job, method.run), batch.addresses), method, options)
    if not failed:
        return pieces
    return pieces + _run_job(
        batch, method._replace(run=method.run.widened()), options, job.of_blocks(job.blocks[failed])
    )


def _find(batch: Batch, method: _Method, *options: int) -> Found:
    jobs = batch.layout.jobs(0 if options else _LIGHT_JOB_CYCLES, in_lanes=method.run.derives)
    if len(jobs) == 1:
        return _joined(batch, _run_job(batch, method, options, jobs[0]))
    return _joined(batch, [*itertools.chain(*parallel_map(functools.partial(_run_job, batch, method, options), jobs))])


def _joined(batch: Batch, pieces: list[Found]) -> Found:
    if len(pieces) == 1:
        return pieces[0]
    layout = batch.layout
    return Found.joined(
        layout.size * layout.goal_count, pieces, {name: rank for name, (_, rank) in layout.weights.items()}
    )


def best_scores(batch: Batch) -> np.ndarray:
    return execute(batch, _VITERBI).goals[:, 0].copy()


def find_best(batch: Batch) -> Found:
    return _find(batch, _BEST)


def find_best_in(batch: Batch, run: Pass) -> Found:
    """In the chart of a semiring that is like Viterbi's."""
    return _find(batch, _Method(run, _best))


def find_kbest(batch: Batch, k: int) -> Found:
    return _find(batch, _KBEST, k, 0)


def find_samples(batch: Batch, n: int, seed: int) -> Found:
    return _find(batch, _Method(Pass(built_in(Real if float_flags() else Wide), relative=True), _samples), n, seed)


def find_in_beam(batch: Batch, width: int) -> Found:
    from semiring.engine.advancing import advancing_kernel
    from semiring.engine.depths import index_beams

    for plan in batch.layout.plans:
        outline, derived = plan.template.outline, plan.template.derived
        if index_beams not in derived:  # an outline is slow to hash
            derived[index_beams] = advancing_kernel(outline), best_kernel(outline)
        index_beams(plan, *derived[index_beams])
    batch = batch.with_arrays({})
    batch.parameter = width
    return _find(batch, _BEAM)


def input_cells(batch: Batch, plan: Plan, member: int, cells: np.ndarray) -> list[tuple[str, tuple[int, ...]]]:
    """The input and the indices that each of these cells stands for."""
    placed = {
        cell: (name, tuple(at))
        for name, (own, indices) in cells_by_input(batch, plan, member, cells).items()
        for cell, at in zip(own.tolist(), indices.tolist(), strict=True)
    }
    return [placed[cell] for cell in cells.tolist()]


def cells_by_input(batch: Batch, plan: Plan, member: int, cells: np.ndarray) -> dict[str, tuple[np.ndarray, ...]]:
    """For each input of weights, those of the cells that stand for one of its own, and the indices of that."""
    record = recorder(plan.template.outline)
    workspace = Workspace(plan.template, Kernels(record), len(cells) + 2)
    placed = workspace.start()
    placed.words[workspace.starts["pool"] :][: len(cells)] = cells
    call = np.zeros(1, CALL)
    call["members"], call["arrays"] = member, batch.records_address
    call = np.append(call.view(np.int64), batch.addresses)
    run_kernel(record, placed.address, plan.address, len(cells), address(call))
    placed.words[position(SEARCH, "kept")] = 1
    found, weights = placed.found(batch.layout), batch.layout.weights
    inputs = plan.tables["input"][plan.tables["base"].searchsorted(cells, side="right") - 1]
    return {name: (cells[inputs == number], found.uses(name).indices) for name, (number, _) in weights.items()}
