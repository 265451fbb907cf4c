"""What holds for every command: it streams, it stops cleanly, and it loses nothing."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import time

import pytest

from tasks.files.conll import HEAD, UPOS, sentence_of
from tests.conftest import COMMAND
from tests.tasks.jobs import JOBS, pairs_text

NAMES = ["dmv", "hmm", "aligner", "pcfg"]  # one for each command
MACHINE = "F\n(F (F yes a 0.5))\n"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    class Trained(dict):
        def __missing__(self, name):
            self[name] = tmp_path_factory.mktemp(name) / "model"
            self[name].write_text(MACHINE) if name == "decoder" else JOBS[name].train().save(self[name])
            return self[name]

    return Trained()


def using(name, models):
    """The arguments that use a model on standard input, and some input."""
    if name == "decoder":
        return ["decode", models[name]], "a a a a a a a a\n" * 200
    return [JOBS[name].command, JOBS[name].verb, models[name], "-"], JOBS[name].text(200)


@contextlib.contextmanager
def started(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], bufsize=0, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("name", [*NAMES, "history", "decoder"])
def test_output_starts_before_endless_input_ends_and_a_closed_pipe_is_quiet(name, models, tmp_path):
    arguments, text = using(name, models)
    (tmp_path / "input").write_text(text, "utf-8")
    endless = subprocess.Popen(["sh", "-c", "while cat input; do :; done"], cwd=tmp_path, stdout=subprocess.PIPE)
    with endless, started(*arguments, stdin=endless.stdout) as process:
        endless.stdout.close()
        assert select.select([process.stdout], [], [], 300)[0]
        assert process.stdout.read(1)
        process.stdout.close()
        process.wait(120)
        assert process.stderr.read() == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_the_output_is_an_error(models):
    arguments, text = using("dmv", models)
    with open("/dev/full", "wb") as full, started(*arguments, stdout=full) as process:
        assert process.communicate(text.encode())[1] == b"semiring: No space left on device\n"
        assert process.returncode == 1


@pytest.mark.parametrize("name", NAMES)
def test_outputs_are_checked_before_the_data_is_read(name, command, tmp_path):
    (tmp_path / "data").write_bytes(b"\xff not data")
    assert "also an input" in command(JOBS[name].command, "train", "data", "-o", "./data", status=1).stderr
    assert "cannot be written" in command(JOBS[name].command, "train", "data", "-o", "no/model", status=1).stderr
    assert "--encoding" in command(JOBS[name].command, "train", "data", "-o", "model", status=1).stderr
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("data", b"\xff not data")]


@pytest.mark.parametrize("name", NAMES)
def test_a_model_that_is_cut_or_another_tasks(name, models, command, tmp_path):
    job = JOBS[name]
    (tmp_path / "cut").write_bytes(models[name].read_bytes()[:-100])
    assert "cut short" in command(job.command, job.verb, "cut", "-", status=1).stderr
    other = NAMES[NAMES.index(name) - 1]
    assert f"for the task {JOBS[other].task!r}" in command(job.command, job.verb, models[other], "-", status=1).stderr


@pytest.mark.parametrize("name", ["dmv", "aligner", "pcfg", "history"])
def test_80000_words_are_refused_under_a_memory_cap(name, models):
    words = ["a"] * 80_000
    text = {
        "dmv": sentence_of(words).format({UPOS: ["NOUN"] * len(words)}),
        "aligner": f"{' '.join(words)}\t{' '.join(words)}\n",
    }.get(name, " ".join(words))
    with started(*using(name, models)[0]) as process:
        resource.prlimit(process.pid, resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))
        message = process.communicate(text.encode(), timeout=120)[1].decode()
    assert process.returncode == 1
    assert all(part in message for part in ("line 1", "80,000", "SEMIRING_MAX_SENTENCE")), message


def test_results_keep_the_inputs_encoding(models, tmp_path):
    arguments, text = using("dmv", models)
    with started(*arguments, "--encoding", "utf-16") as process:
        assert "\tcafé\t" in process.communicate(text.encode("utf-16"))[0].decode("utf-16")


def test_ctrl_c_says_how_to_resume_and_other_settings_are_refused(command, tmp_path):
    (tmp_path / "pairs").write_text(pairs_text(300), "utf-8")
    (tmp_path / "model").write_text("earlier")
    arguments = ["align", "train", "pairs", "-o", "model", "--tolerance", 0, "--iterations"]
    # A test runner in the background ignores SIGINT, and its children would too.
    with started(
        *arguments, 10**9, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        while not list(tmp_path.glob("model.checkpoint/*.stage")):
            assert run.poll() is None
            time.sleep(0.02)
        run.send_signal(signal.SIGINT)
        assert (
            run.communicate(timeout=60)[1] == b"Stopped. To resume from model.checkpoint, run the same command again.\n"
        )
        assert run.returncode == 130
    assert "other data or settings" in command(*arguments, 2, status=1).stderr
    assert (tmp_path / "model").read_text() == "earlier"
    command(*arguments, 2, "--restart")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "pairs"]


def test_scheduler(client, command, tmp_path):
    arguments = ["align", "train", "-", "--iterations", 3, "-o"]
    command(*arguments, "here", stdin=pairs_text(100))
    command(*arguments, "there", "--scheduler", client.scheduler.address, stdin=pairs_text(100))
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 3


def test_the_demo_runs_three_tasks_and_writes_nothing(command, tmp_path):
    sections = command("demo").stdout.split("\n====")
    assert len(sections) == 4
    assert all(section.count("\n") > 4 for section in sections[1:])
    assert list(tmp_path.iterdir()) == []


def test_threads_may_be_the_first_to_use_a_kernel(tmp_path):
    """Parallel restarts all reach the engine at once, in a process that has loaded nothing yet."""
    arguments = ["dmv", "train", "-", "--restarts", 4, "--iterations", 3, "-o"]
    for threads in "41":
        with started(*arguments, tmp_path / threads, env=os.environ | {"SEMIRING_THREADS": threads}) as process:
            process.communicate(JOBS["dmv"].text(200).encode(), timeout=300)
            assert process.returncode == 0
    assert (tmp_path / "4").read_bytes() == (tmp_path / "1").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("decode -", MACHINE),
        ("align diff - -", pairs_text(2)),
        ("dmv eval - -", sentence_of(["Hi"]).format({HEAD: [0]})),
        ("parse eval - -", JOBS["pcfg"].text(2)),
        ("tag train - --dev - -o model", JOBS["hmm"].text(2)),
    ],
    ids=["decode", "align", "dmv", "parse", "tag"],
)
def test_standard_input_serves_only_one_input(arguments, text, command):
    assert "can be read only once" in command(*arguments.split(), stdin=text, status=1).stderr
