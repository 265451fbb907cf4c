"""What holds for every kind of model: threads, processes, clusters and resuming change nothing."""

import functools
import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from semiring import SemiringError
from semiring.training import Stage, checkpoints
from tests.tasks.jobs import JOBS

FULL_BATCH = {"dmv": {}, "aligner": {}, "crf": {"method": "lbfgs"}, "memm": {"method": "lbfgs"}}
LOOPS = [
    *FULL_BATCH.items(),
    *((name, {}) for name in ("crf", "perceptron", "history")),
    ("dmv", {"restarts": 3}),
    ("dmv", {"baby_steps": True, "stage_iterations": 1}),
    ("dmv", {"splits": 1, "features": True, "stage_iterations": 2}),
]


@functools.cache
def trained(name):
    return JOBS[name].train()


def use(name, model):
    return JOBS[name].use(model)


@pytest.fixture
def saved(tmp_path):
    def contents(model):
        model.save(tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    return contents


@pytest.mark.parametrize("name", JOBS)
def test_a_loaded_model_is_the_same_and_serves_eight_threads_at_once(name, saved, tmp_path):
    contents = saved(trained(name))
    model = JOBS[name].module.load(tmp_path / "model")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(JOBS[name].use, [model] * 16)) == [use(name, trained(name))] * 16
    assert saved(model) == contents


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["spawn", "fork"])
def test_other_processes_get_the_same_results(start, monkeypatch):
    monkeypatch.setenv("SEMIRING_THREADS", "2")
    models = list(map(trained, JOBS))
    alone = list(map(use, JOBS, models))
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        assert list(pool.map(use, JOBS, models, timeout=300)) == alone


@pytest.mark.parametrize("name", JOBS)
def test_the_number_of_threads_does_not_change_a_model(name, saved, monkeypatch):
    models = set()
    for threads in "13":
        monkeypatch.setenv("SEMIRING_THREADS", threads)
        models.add(saved(JOBS[name].train(300 if name == "history" else 3000)))
    assert len(models) == 1


@pytest.mark.parametrize(("name", "options"), FULL_BATCH.items())
def test_a_cluster_trains_the_same_model(name, options, client, saved):
    def tasks_run():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_run()
    assert saved(JOBS[name].train(1500, client=client, **options)) == saved(JOBS[name].train(1500, **options))
    assert tasks_run() > before


@pytest.mark.parametrize(("name", "options"), LOOPS, ids=str)
def test_a_run_that_is_stopped_again_and_again_ends_with_the_same_model(name, options, saved, tmp_path, monkeypatch):
    def save_and_stop(stage, state, *, final=False):
        save(stage, state, final=final)
        if not final and (number := next(saves)) & (number - 1) == 0:  # after 1, 2, 4, 8, ... iterations
            raise KeyboardInterrupt

    job, save, saves = JOBS[name], Stage.save, itertools.count(1)
    unbroken = saved(job.train(**options))
    monkeypatch.setattr(checkpoints, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(Stage, "save", save_and_stop)
    for stops in range(15):
        try:
            assert saved(job.train(checkpoint=tmp_path / "checkpoint", **options)) == unbroken
            assert stops >= 2
            break
        except KeyboardInterrupt:
            continue
    else:
        pytest.fail("resumed runs make no progress")
    with pytest.raises(SemiringError, match="other data or settings"):
        job.train(seed=2, checkpoint=tmp_path / "checkpoint", **options)


@pytest.mark.parametrize("name", ["dmv", "aligner", "pcfg"])
def test_a_path_in_place_of_examples_says_how_to_read_it(tmp_path, name):
    for path in (tmp_path, str(tmp_path)):
        with pytest.raises(SemiringError, match="read_"):
            JOBS[name].module.train(path)


@pytest.mark.parametrize(
    ("name", "option", "wrong", "right"),
    [
        ("hmm", "order", 2.0, np.int64(2)),
        ("hmm", "smoothing", "1", np.float32(1)),
        ("crf", "iterations", 2.0, None),
        ("history", "attachment", 0, np.False_),
        ("pcfg", "siblings", 1.5, np.int32(2)),
        ("dmv", "clusters", {"DET": 0}, np.int64(2)),
    ],
)
def test_an_option_is_refused_before_training_or_else_its_model_loads(name, option, wrong, right, saved, tmp_path):
    with pytest.raises(SemiringError, match="must be"):
        JOBS[name].train(**{option: wrong})
    contents = saved(JOBS[name].train(**{option: right}))
    assert saved(JOBS[name].module.load(tmp_path / "model")) == contents
