import functools
import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import grammars
import semiring
from grammars.alignments import link_shapes

LINKS = 5
RANGES = [((1, 1), (1, 3)), ((1, 2), (0, 2)), ((0, 1), (0, 1)), ((0, 2), (1, 2)), ((2, 3), (1, 1)), ((1, 2), (2, 3))]


def enumerate_alignments(segment, shapes):
    """Every sequence of shapes that adds up to the two lengths, as (its rank in a tie, links)."""
    n, m = segment.shape[0] - 1, segment.shape[1] - 1
    for length in range(n + m + 1):
        for sequence in product(range(len(shapes)), repeat=length):
            if sum(shapes[k][0] for k in sequence) == n and sum(shapes[k][1] for k in sequence) == m:
                starts = np.cumsum([(0, 0), *(shapes[k] for k in sequence)], axis=0)
                links = [int(segment[i, j, k]) for (i, j), k in zip(starts, sequence, strict=False)]
                if -1 not in links:
                    yield [(shapes[k][0] == 0, k) for k in sequence], links


@st.composite
def problems(draw, members=1):
    source, target = draw(st.sampled_from(RANGES))
    shapes = link_shapes(source, target)
    scale = draw(st.sampled_from([2.0**-20, 1.0, 256.0, 2.0**20]))  # powers of two, so that ties are exact
    values = st.sampled_from([-math.inf, -2.0, -1.0, -0.5, 0.0, 0.0, 0.25, 1.0])
    weight = scale * np.array(draw(st.lists(values, min_size=LINKS, max_size=LINKS)))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    segments = []
    for _ in range(members):
        n = draw(st.integers(0, 3))
        m = draw(st.integers(0, min(5, 6 - n) if len(shapes) == 3 else 5 - n))
        segments.append(random.integers(-1, LINKS, (n + 1, m + 1, len(shapes)), np.int32))
    return {"source": source, "target": target}, weight, segments


@given(problems())
def test_every_query_equals_enumeration(problem):
    ranges, weight, (segment,) = problem
    shapes = link_shapes(**ranges)
    scored = [(sum(weight[links]), sequence, links) for sequence, links in enumerate_alignments(segment, shapes)]
    scored = sorted((entry for entry in scored if entry[0] > -math.inf), key=lambda entry: (-entry[0], entry[1]))
    graph = grammars.alignments(weight, segment, **ranges)

    assert graph.count() == len(scored)
    assert Counter(tuple(found.output) for found in graph.derivations()) == Counter(tuple(e[2]) for e in scored)
    if not scored:
        assert graph.log_partition() == -math.inf
        assert graph.best().output is None
        assert not graph.marginals()["weight"].any()
        return
    best = scored[0][0]
    shares = np.exp([score - best for score, _, _ in scored])
    posteriors = shares / shares.sum()
    counts = sum(p * np.bincount(links, minlength=LINKS) for p, (_, _, links) in zip(posteriors, scored, strict=True))
    assert graph.log_partition() == pytest.approx(best + math.log(shares.sum()), rel=1e-9, abs=1e-9)
    assert graph.marginals()["weight"] == pytest.approx(counts, abs=1e-8)
    assert graph.entropy() == pytest.approx(-sum(p * math.log(p) for p in posteriors if p), abs=1e-8)
    assert graph.expectation(weight=np.arange(LINKS)) == pytest.approx(counts @ np.arange(LINKS), abs=1e-7)
    assert (graph.best().score, graph.best().output) == (best, scored[0][2])


@given(problems(members=10))
def test_a_packed_batch_equals_its_members(problem):
    ranges, weight, segments = problem
    lengths = np.array([segment.shape[:2] for segment in segments]) - 1
    packed = semiring.Packed(np.concatenate([segment.reshape(-1, segment.shape[2]) for segment in segments]), lengths)
    batch = grammars.alignments(weight, packed, **ranges)
    alone = [grammars.alignments(weight, segment, **ranges) for segment in segments]
    assert batch.log_partition() == pytest.approx([graph.log_partition() for graph in alone], rel=1e-12, abs=1e-12)
    assert batch.marginals()["weight"] == pytest.approx(sum(graph.marginals()["weight"] for graph in alone), abs=1e-8)
    assert batch.best().output == [graph.best().output for graph in alone]


def test_in_a_tie_earlier_symbols_take_shorter_runs():
    segment = np.broadcast_to(np.arange(3, dtype=np.int32), (4, 7, 3))
    assert grammars.alignments(np.zeros(3), segment).best().output == [0, 1, 2]


@pytest.mark.parametrize(("source", "target"), RANGES)
def test_the_band_leaves_out_no_alignment(source, target):
    shapes = link_shapes(source, target)

    @functools.cache
    def count(n, m):
        return int(n == m == 0) + sum(count(n - a, m - b) for a, b in shapes if a <= n and b <= m)

    lengths = list(product(range(9), range(13)))
    segment = np.zeros((len(lengths), 9, 13, len(shapes)), np.int32)
    graph = grammars.alignments(np.zeros(1), segment, lengths, source=source, target=target)
    assert graph.count() == [count(n, m) for n, m in lengths]


def test_segment_must_have_every_shape():
    with pytest.raises(semiring.BuilderError, match="segment has 2 shapes, but the ranges allow 3"):
        grammars.alignments(np.zeros(1), np.zeros((2, 2, 2), np.int32))
