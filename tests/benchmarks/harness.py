"""What a benchmark is written with.

An area is a module `bench_<area>.py`. The first line of its docstring is its heading in docs/figures.md, and the rest
says how it measures. Each function marked `@benchmark` yields rows, and runs on one thread unless it asks for more:

    @benchmark
    def tree_marginals():
        ours, theirs = side_by_side(lambda: ..., lambda: ...)
        yield speed_row("Tree marginals, 40 words", ours, theirs, "hand-written numba", target=3)
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

SEMIRING = str(Path(sys.executable).with_name("semiring"))


class Unavailable(Exception):
    """A benchmark lacks its data or its peer. The page says that it was not measured."""


@dataclass(frozen=True)
class Row:
    """`met` says whether the figure reaches the target, if there is one."""

    what: str
    figure: str
    target: str = ""
    met: bool | None = None


def benchmark(function):
    function.is_benchmark = True
    return function


def data_folder():
    if not os.environ.get("SEMIRING_DATA"):
        raise Unavailable("SEMIRING_DATA is not set")
    return Path(os.environ["SEMIRING_DATA"]).resolve()


def seconds(function):
    """The time of one call, for jobs too slow to repeat."""
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def side_by_side(*functions, rounds=5, least_seconds=0.05):
    """The best seconds a call of each function. They are warmed up, then take turns, so that noise falls on all."""
    for function in functions:
        function()
    best = [float("inf")] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            calls, started = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - started) < least_seconds or not calls:
                function()
                calls += 1
            best[index] = min(best[index], elapsed / calls)
    return best


def threads(count):
    """`with threads(2): ...`"""
    return mock.patch.dict(os.environ, SEMIRING_THREADS=str(count))


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int
    cpu_seconds: float


# A child's peak counts the memory that its parent had at the fork, so a small process starts it and reports.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[2:])
elapsed, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as report:
    print(elapsed, used.ru_maxrss, used.ru_utime + used.ru_stime, file=report)
sys.exit(status)
"""


def run_process(*arguments, stdin=os.devnull, stdout=os.devnull, env=None, cwd=None):
    """The time and peak memory of a command, such as `run_process(SEMIRING, "demo")`. Its streams are paths."""
    with contextlib.ExitStack() as stack:
        report = stack.enter_context(tempfile.NamedTemporaryFile("r"))
        result = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, report.name, *map(str, arguments)],
            stdin=stack.enter_context(open(stdin, "rb")),
            stdout=stack.enter_context(open(stdout, "wb")),
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {}),  # an install caches bytecode
            cwd=cwd,
        )
        if result.returncode:
            raise RuntimeError(f"{arguments} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
        elapsed, peak, cpu = report.read().split()
    return Usage(float(elapsed), int(peak) * (1 if sys.platform == "darwin" else 1024), float(cpu))


def duration(elapsed):
    scale, unit = (1, "s") if elapsed >= 1 else (1e3, "ms") if elapsed >= 1e-3 else (1e6, "µs")
    return f"{float(f'{elapsed * scale:.3g}'):g} {unit}"


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


def speed_row(what, ours, theirs, peer, target=None):
    """How many times as fast as `peer` we are, from the seconds of each."""
    ratio = theirs / ours
    figure = f"**{ratio:,.{2 if ratio < 10 else 1}f}×** {peer} ({duration(ours)} against {duration(theirs)})"
    return Row(what, figure) if target is None else Row(what, figure, f"{target:g}×", ratio >= target)


def score_row(what, score, target=None, digits=2):
    """A figure such as an accuracy, of which more is better."""
    figure = f"{score:.{digits}f}"
    return Row(what, figure) if target is None else Row(what, figure, f"{target:g}", score >= target)
