"""`semiring demo`."""

import importlib
import subprocess
import sys

import semiring
from tasks.cli.compiling import at_first_compilation
from tasks.cli.options import application, example

app = application("Train and run three tasks on small samples.", "semiring demo")

_PARTS = {
    "dmv": "Dependency grammar induction (semiring dmv)",
    "tag": "Part-of-speech tagging (semiring tag)",
    "align": "English to Katakana alignment (semiring align)",
}
_REHEARSED = "tag"


@app.command(epilog=example("semiring demo"))
def demo() -> None:
    """Train and run a dependency parser, a tagger and an aligner on the small samples in the package."""
    rehearsal: subprocess.Popen[bytes] | None = None

    def rehearse() -> None:
        nonlocal rehearsal
        rehearsal = _rehearsal(_REHEARSED)

    if semiring.thread_count() > 1:
        at_first_compilation(rehearse)
    for name, heading in _PARTS.items():
        print(heading, "=" * len(heading), sep="\n", flush=True)
        if rehearsal is not None and name == _REHEARSED:
            rehearsal.wait()
        importlib.import_module(f"tasks.cli.{name}").demo()
        print(flush=True)
    print("To use your own data, start from `semiring --help`.")


def _rehearsal(name: str) -> "subprocess.Popen[bytes]":
    """Another process fills the cache with a part's kernels, since one process compiles on only one core."""
    command = [sys.executable, "-P", "-c", f"import tasks.cli.{name} as part; part.demo()"]  # -P: not a user's tasks.py
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
