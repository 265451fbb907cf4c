import functools
import itertools
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from semiring import SemiringError
from semiring.training import Shards, SparseCounts
from tests.semiring.training import coins


@dataclass
class Counted:
    """A shard that counts how often it is sent."""

    heads: np.ndarray
    sent: int = 0

    def __reduce__(self):
        self.sent += 1
        return np.array, (self.heads,)


def dying_e_step(marker, parameters, heads):
    """Kills its own worker once, after the first iteration."""
    if parameters.bias[0] != coins.START.bias[0]:
        try:
            Path(marker).touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return coins.e_step(parameters, heads)


def refuse(parameters, shard):
    raise SemiringError("line 3 is wrong")


def sparse_part(scale, shard):
    return SparseCounts((3,), np.array([shard % 3]), np.array([scale / (shard + 1)])), [shard]


@pytest.mark.parametrize("count", [1, 70])
def test_a_cluster_gives_the_same_bits(client, count):
    assert coins.bits(coins.train(coins.shards(count), client=client)) == coins.bits(coins.train(coins.shards(count)))
    here, there = (Shards(range(count), where).add(sparse_part, 0.1) for where in (None, client))
    assert (here[0].tobytes(), here[1]) == (there[0].tobytes(), there[1])


def test_shards_are_sent_once(client):
    shards = [Counted(heads) for heads in coins.shards(5)]
    coins.train(shards, client=client)
    assert [shard.sent for shard in shards] == [1] * 5


def test_an_error_on_a_worker_reaches_the_caller(client):
    with pytest.raises(SemiringError, match="line 3 is wrong"):
        coins.train(e_step=refuse, client=client)


def test_a_worker_killed_in_mid_iteration(client, tmp_path):
    trained = coins.train(e_step=functools.partial(dying_e_step, tmp_path / "killed"), client=client)
    assert (tmp_path / "killed").exists()
    assert coins.bits(trained) == coins.bits(coins.train())


@pytest.mark.parametrize("failing_call", [0, 4])
@pytest.mark.parametrize("kind", [Exception, RuntimeError])
def test_a_worker_that_closes_while_it_is_sent_something(client, monkeypatch, failing_call, kind):
    calls, scatter = itertools.count(), client.scatter

    def failing_once(*arguments, **options):
        if next(calls) == failing_call:
            raise kind("ConnectionPool is closed")
        return scatter(*arguments, **options)

    monkeypatch.setattr(client, "scatter", failing_once)
    assert coins.bits(coins.train(client=client)) == coins.bits(coins.train())
    assert next(calls) > failing_call


def test_workers_may_retire_and_join(client):
    def resize(iteration):
        if iteration.number in (1, 3):
            client.cluster.scale(1 if iteration.number == 1 else 2)
        if iteration.number == 4:
            client.wait_for_workers(2)
        if iteration.number == 7:
            held.extend(sum(str(key).startswith("_Sealed") for key in keys) for keys in client.has_what().values())

    held = []
    client.wait_for_workers(2)
    trained = coins.train(coins.shards(8), client=client, on_iteration=resize)
    assert coins.bits(trained) == coins.bits(coins.train(coins.shards(8)))
    assert len(held) == 2 and min(held) >= 4
