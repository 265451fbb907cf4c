"""The EM loop."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, SupportsFloat, TypeVar

from semiring.errors import SemiringError
from semiring.progress import Progress
from semiring.training.checkpoints import Checkpoint, CheckpointLike
from semiring.training.history import History, StopReason
from semiring.training.shards import Client, Shards

Parameters = TypeVar("Parameters")
Shard = TypeVar("Shard")

_ROUNDING = 1e-10  # a smaller fall than this, relative to the objective, is only rounding


@dataclass(frozen=True)
class Iteration(Generic[Parameters]):
    """One iteration, numbered from 0. The objective and the counts are those of `before`."""

    number: int
    objective: float
    counts: Any
    before: Parameters
    after: Parameters


@dataclass(frozen=True)
class Trained(Generic[Parameters]):
    parameters: Parameters
    history: History


def em(
    parameters: Parameters,
    shards: Shards[Shard] | Iterable[Shard],
    e_step: Callable[[Any, Shard], tuple[float, Any]],
    m_step: Callable[[Parameters, Any], Parameters],
    *,
    iterations: int = 100,
    tolerance: float = 1e-5,
    prepare: Callable[[Parameters, int], Any] | None = None,
    warm_up: int = 0,
    log_prior: Callable[[Parameters], float] | None = None,
    on_iteration: Callable[[Iteration[Parameters]], None] | None = None,
    description: str = "EM",
    client: Client | None = None,
    checkpoint: CheckpointLike = None,
) -> Trained[Parameters]:
    """Maximise an objective by EM, from `parameters`.

    `e_step(parameters, shard)` returns (objective, counts), which are summed as by `Shards.add`.
    `m_step(parameters, counts)` returns new parameters; they must hold all that later iterations depend on.
    `prepare(parameters, iteration)` makes what the E-step gets in place of the parameters, such as annealed weights.
    `log_prior(parameters)` is added to the objective, for an M-step that smooths.

    Training stops when the objective gains at most `tolerance` of its size, or falls; `tolerance=0` runs every
    iteration. The first `warm_up` iterations, in which a schedule may move the objective, are not judged. An objective
    that is not finite always stops training, with the last parameters that had a finite one.

    `client` is a Dask client; ready-made `Shards` bring their own. `checkpoint` is a folder to save to and resume from.
    """
    if iterations < 0 or not tolerance >= 0:
        raise SemiringError(f"iterations and tolerance must be 0 or more, not {iterations} and {tolerance}")
    with contextlib.ExitStack() as stack:
        if not isinstance(shards, Shards):
            shards = stack.enter_context(Shards(shards, client))
        settings = (description, parameters, iterations, tolerance, warm_up, e_step, m_step, prepare, log_prior)
        stage = Checkpoint.of(checkpoint, shards.pieces, settings).stage(settings)
        previous, parameters, objectives = stage.load(default=(parameters, parameters, list[float]()))
        bar = stack.enter_context(Progress(description, iterations, done=len(objectives)))
        while (reason := _reason_to_stop(objectives, iterations, tolerance, warm_up)) is None:
            number = len(objectives)
            prepared = prepare(parameters, number) if prepare else parameters
            objective, counts = shards.add(functools.partial(_expect, e_step), prepared)
            objectives.append(float(objective + (log_prior(parameters) if log_prior else 0.0)))
            if not math.isfinite(objectives[-1]):
                parameters = previous
                continue
            previous, parameters = parameters, m_step(parameters, counts)
            if parameters is None and previous is not None:
                raise SemiringError("m_step must return the new parameters, but returned None")
            if on_iteration:
                on_iteration(Iteration(number, objectives[-1], counts, previous, parameters))
            stage.save((previous, parameters, objectives))
            bar.advance(note=f"objective {objectives[-1]:.8g}")
        stage.save((parameters, parameters, objectives), final=True)
    return Trained(parameters, History(tuple(objectives), reason, tolerance))


def _expect(e_step: Callable[[Any, Shard], Any], parameters: Any, shard: Shard) -> Any:
    result = e_step(parameters, shard)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise SemiringError(f"e_step must return (objective, counts), not this {type(result).__name__}")
    if shape := getattr(result[0], "shape", ()):
        raise SemiringError(f"e_step's objective must be one number, not an array of shape {shape}; return its .sum()")
    if not isinstance(result[0], SupportsFloat):
        raise SemiringError(f"e_step must return (objective, counts), but the first is a {type(result[0]).__name__}")
    return tuple(result)


def _reason_to_stop(objectives: Sequence[float], iterations: int, tolerance: float, warm_up: int) -> StopReason | None:
    if objectives and not math.isfinite(objectives[-1]):
        return StopReason.NOT_FINITE
    if tolerance and len(objectives) >= warm_up + 2:
        gain, size = objectives[-1] - objectives[-2], abs(objectives[-2])
        if gain < -_ROUNDING * max(size, 1.0):
            return StopReason.FELL
        if gain <= tolerance * size:
            return StopReason.CONVERGED
    return StopReason.ITERATIONS if len(objectives) >= iterations else None
