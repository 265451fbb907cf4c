"""Samples and beams

Arrays in, lists out, beside the hand-written numba of `tests/benchmarks/hand_searches.py`. Each row first checks that
the two sides agree: beams exactly, and samples in how often they give each value.
"""

import itertools
from functools import partial

import numpy as np

import grammars
from tests.benchmarks import hand_searches
from tests.benchmarks.bench_models import normal
from tests.benchmarks.bench_sweep import global_alignments, outputs
from tests.benchmarks.harness import Row, benchmark, duration, seconds, side_by_side, speed_row


def race_samples(what, graph, yardstick, count):
    def ours(count):
        return outputs(graph().sample(count, 0))

    counts = (np.bincount([*itertools.chain(*draw(4000)[0])], minlength=100) for draw in (ours, yardstick))
    np.testing.assert_allclose(*counts, rtol=0.05, atol=200)
    times = side_by_side(partial(ours, count), partial(yardstick, count))
    return speed_row(f"Samples of {what}, {count:,} each", *times, "hand-written", 1)


@benchmark
def samples():
    for batch, n, count in [(16, 25, 50), (1, 60, 1000)]:
        arc, match, gap = normal(batch, n + 1, n + 1), normal(batch, 2 * n, 2 * n) - 1, np.array(-1.0)
        trees, grids = (
            partial(grammars.dependency_trees, arc, single_root=False),
            partial(global_alignments, match, gap),
        )
        yield race_samples(f"trees, {batch} × {n} words", trees, partial(hand_searches.sampled_heads, arc), count)
        yardstick = partial(hand_searches.sampled_matches, match, gap)
        yield race_samples(f"a user's grid, {batch} × {2 * n} by {2 * n}", grids, yardstick, count)


@benchmark
def beams():
    for batch, n, tags, width in [(64, 25, 17, 1), (64, 25, 50, 5), (16, 50, 257, 5), (1, 1000, 50, 20)]:
        inputs = normal(batch, n, tags), normal(tags, tags)
        graph, theirs = partial(grammars.tag_sequences, *inputs), partial(hand_searches.beam_tags, *inputs, width)

        def ours(graph=graph, width=width):
            return graph().beam(width).output

        assert ours() == theirs()
        own, other, exact = side_by_side(ours, theirs, lambda graph=graph: graph().best().output)
        row = speed_row(f"A beam of {width}, {batch} × {n:,} words, {tags} tags", own, other, "hand-written", 1)
        yield Row(row.what, f"{row.figure}; {exact / own:.2f}× our `best`", row.target, row.met)
    emit, lengths = normal(60, 257), itertools.count(20)
    transition = normal(257, 257)
    times = [seconds(lambda: grammars.tag_sequences(emit[: next(lengths)], transition).beam(5)) for _ in range(21)]
    yield Row("A beam of 5 with 257 tags, the first call on a new length of 20 to 40", duration(np.median(times)))
