"""Start-up.

Whole commands in new processes, on 60 made-up sentences, with the kernel cache warm unless a row says otherwise. The
unit is the time of `python -c "import numba"`, measured in turn with each command. Python's own bytecode is cached,
as it is after an install.
"""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.harness import SEMIRING, Row, benchmark, duration, run_process
from tests.tasks.jobs import JOBS, words

ROUNDS = 3


def import_numba():
    return run_process(sys.executable, "-c", "import numba").seconds


def row(what, elapsed, unit, target):
    figure = f"**{elapsed / unit:.1f}** imports of numba ({duration(elapsed)} against {duration(unit)})"
    return Row(what, figure, f"at most {target}", elapsed <= target * unit)


def warm(what, *arguments, **streams):
    run_process(SEMIRING, *arguments, **streams)
    rounds = [(run_process(SEMIRING, *arguments, **streams).seconds, import_numba()) for _ in range(ROUNDS)]
    return row(what, *map(min, zip(*rounds, strict=True)), target=4)


@benchmark
def small_jobs():
    yield warm("`semiring demo`", "demo")
    with tempfile.TemporaryDirectory() as folder:
        data, lines = Path(folder, "data"), Path(folder, "lines")
        for name, job in JOBS.items():
            model, kind = Path(folder, name), f", {name}" if "model" in job.options else ""
            data.write_text(job.text(60), "utf-8")
            yield warm(f"`{job.command} train`{kind}", job.command, "train", data, "-o", model, *job.arguments)
            yield warm(f"`{job.command} {job.verb}`{kind}", job.command, job.verb, model, data)
        lines.write_text("".join(" ".join(word[0] for word in line) + "\n" for line in words(60)), "utf-8")
        yield warm("`decode`", "decode", Path(folder, "aligner"), "-k", 5, stdin=lines)


@benchmark
def first_demo():
    unit = min(import_numba() for _ in range(ROUNDS))
    for threads, what in [
        ("2", "The first `semiring demo`, with an empty cache and two cores"),
        ("1", "The same on one"),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            elapsed = run_process(SEMIRING, "demo", env={"NUMBA_CACHE_DIR": cache, "SEMIRING_THREADS": threads}).seconds
        yield row(what, elapsed, unit, target=60)
