"""Groups of shards kept on the workers of a Dask cluster."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import distributed

from semiring.errors import SemiringError
from semiring.training.counts import add_up

_ATTEMPTS = 10
_WAIT_FOR_A_WORKER_SECONDS = 60
_POLL_SECONDS = 2
_GROUPS_PER_TASK = 16

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sealed:
    """Dask looks inside lists, tuples and dicts for tasks and keys; it leaves this alone."""

    contents: Any


def _group_totals(job: _Sealed, *groups: _Sealed) -> _Sealed:
    function, parameters = job.contents
    totals = []
    for group in groups:
        try:
            parts = (function(parameters, shard) for shard in group.contents)
            totals.append(next(parts) if len(group.contents) == 1 else add_up(parts))
        except (OSError, KeyError, SemiringError) as error:  # returned, so as not to pass for a failure of the cluster
            totals.append(error)
    return _Sealed(totals)


class RemoteGroups:
    """Sends each group to one worker and runs it there. It is sent again only when workers come or go."""

    def __init__(self, groups: Sequence[Sequence[Any]], client: Any) -> None:
        self._groups, self._client = groups, client
        self._held: dict[int, tuple[str, Any]] = {}  # a group's worker, and its future

    def release(self) -> None:
        self._held.clear()

    def totals(self, function: Callable[[Any, Any], Any], parameters: Any) -> Iterator[Any]:
        """Each group's total, in order."""
        for total in self._despite_losses(_Sealed((function, parameters))):
            if isinstance(total, Exception):
                raise total
            yield total

    def _despite_losses(self, job: _Sealed) -> Iterator[Any]:
        done = 0
        for attempt in range(_ATTEMPTS):
            try:
                for total in self._attempt(job, done):
                    yield total
                    done += 1
                return
            # The scheduler raises KeyError when it is told to send to a worker that has just gone.
            except (CancelledError, OSError, KeyError, distributed.KilledWorker) as error:
                if self._client.status != "running":
                    raise SemiringError("the connection to the Dask scheduler was lost") from error
                logger.warning("A worker was lost (%r); its shards will be sent again.", error)
                time.sleep(0.1 * 1.5**attempt)  # for the scheduler to learn of it
        raise SemiringError(f"the cluster lost a worker {_ATTEMPTS} times in one iteration; see the workers' logs")

    def _attempt(self, job: _Sealed, start: int) -> Iterator[Any]:
        threads = self._threads_of_workers()
        self._place_groups(sorted(threads))
        # Dask's memory manager may drop these copies at any time; a worker then fetches one from a peer.
        (sent,) = self._scatter([job], broadcast=True)
        name, running = f"counts-{uuid.uuid4().hex}", {}
        for worker, indices in self._tasks(start, threads):
            groups, first = [self._held[index][1] for index in indices], indices[0]
            # Pinned, or the scheduler would move shards about to even out the last few tasks.
            options = {"key": (name, first), "workers": [worker], "priority": -first}
            running[first] = worker, indices, self._client.submit(_group_totals, sent, *groups, **options)
        arrived: dict[int, Any] = {}
        for index in range(start, len(self._groups)):
            if index in running:  # popping lets the worker free its totals once we have them
                worker, indices, future = running.pop(index)
                arrived.update(zip(indices, self._result(worker, future).contents, strict=True))
            yield arrived.pop(index)

    def _scatter(self, things: list[_Sealed], **options: Any) -> list[Any]:
        try:
            return self._client.scatter(things, hash=False, **options)
        except Exception as error:
            # A worker that is closing raises RuntimeError, which the scheduler may pass on as a bare Exception.
            if type(error) in (Exception, RuntimeError):
                raise ConnectionError(error) from error
            raise

    def _tasks(self, start: int, threads: dict[str, int]) -> Iterator[tuple[str, list[int]]]:
        """A task costs milliseconds, so each takes as many of a worker's groups as leaves none of its threads idle."""
        waiting: dict[str, list[int]] = {}
        for index in range(start, len(self._groups)):
            waiting.setdefault(self._held[index][0], []).append(index)
        for worker, indices in waiting.items():
            size = min(max(len(indices) // threads[worker], 1), _GROUPS_PER_TASK)
            yield from ((worker, indices[at : at + size]) for at in range(0, len(indices), size))

    def _result(self, worker: str, future: Any) -> _Sealed:
        while True:
            try:
                return future.result(timeout=None if future.done() else _POLL_SECONDS)
            except TimeoutError:
                if worker not in self._client.nthreads():  # it retired, and a pinned task would wait for ever
                    raise CancelledError from None

    def _place_groups(self, workers: list[str]) -> None:
        """Give every worker an equal share, and move as few groups as that allows."""
        least, extra = divmod(len(self._groups), len(workers))
        kept: dict[str, list[int]] = {worker: [] for worker in workers}
        for index, (worker, future) in self._held.items():
            if worker in kept and future.status == "finished":
                kept[worker].append(index)
        workers.sort(key=lambda worker: -len(kept[worker]))
        shares = {worker: least + (rank < extra) for rank, worker in enumerate(workers)}
        self._held = {index: self._held[index] for worker in workers for index in kept[worker][: shares[worker]]}
        # Dealt in turn, because neighbouring groups tend to cost the same.
        seats = sorted((seat, worker) for worker in workers for seat in range(len(kept[worker]), shares[worker]))
        missing = [index for index in range(len(self._groups)) if index not in self._held]
        dealt: dict[str, list[int]] = {}
        for index, (_, worker) in zip(missing, seats, strict=True):
            dealt.setdefault(worker, []).append(index)
        for worker, indices in dealt.items():
            sent = self._scatter([_Sealed(self._groups[i]) for i in indices], workers=[worker])
            self._held.update((index, (worker, future)) for index, future in zip(indices, sent, strict=True))

    def _threads_of_workers(self) -> dict[str, int]:
        deadline = time.monotonic() + _WAIT_FOR_A_WORKER_SECONDS
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise SemiringError("the Dask scheduler has no workers; start one with `dask worker ADDRESS`")
            time.sleep(0.1)
        return threads
