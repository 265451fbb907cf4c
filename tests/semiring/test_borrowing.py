"""An input that Viterbi reads where it lies gives what a copy gives, and the same error for a bad cell."""

from functools import partial

import numpy as np
import pytest

import grammars
import semiring
from semiring.engine import borrowing
from tests.semiring.test_bands import random_band
from tests.semiring.test_stencils import random_grid


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_large_input_that_is_read_in_place_gives_the_same_best(dtype):
    random, lengths = np.random.default_rng(0), [70, 90]
    arc, emit = (random.normal(size=(2, 100, 100)).astype(dtype) for _ in range(2))
    transition = random.normal(size=(100, 100))
    arc[:, 91:] = arc[:, :, 0] = emit[:, 90:] = np.nan
    for make in (partial(grammars.dependency_trees, arc), partial(grammars.tag_sequences, emit, transition)):
        graph, copied = make(lengths), [make(lengths)[member].inside(semiring.Viterbi).goal for member in range(2)]
        assert graph.best_score().tolist() == [best[0].score for best in graph.kbest(1)] == pytest.approx(copied)
        assert graph.score(graph.best().output) == pytest.approx(copied)
    arc[1, 50, 60] = np.nan
    with pytest.raises(semiring.SemiringError, match=r"arc\[1, 50, 60\] is nan"):
        grammars.dependency_trees(arc, lengths).best()


def outcome(graph):
    try:
        best = graph.best()
    except semiring.SemiringError as error:
        return str(error)
    return best.score, best.cells


def check_each_cell(make, shape):
    """Kernels never read float32 in place."""
    scores = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    wanted, refused = outcome(make(scores)), 0
    assert outcome(make(scores.astype(float))) == wanted
    for number, cell in enumerate(np.ndindex(shape)):
        spoilt = scores.copy()
        spoilt[cell] = (np.nan, np.inf, -np.nan)[number % 3]
        copied = outcome(make(spoilt))
        assert outcome(make(spoilt.astype(float))) == copied
        refused += copied != wanted
    return refused


def grid_of(seed, n, m):
    build = random_grid(seed)(False)
    return lambda x: build(x, np.arange(n) / 7, np.arange(m) / 9, [0.5, -1])


def band_of(seed, n):
    made, _, slope = random_band(seed)
    build, m = made(True), slope * (n - 1) + 1
    return (lambda x: build(x, np.arange(n) % 3, np.arange(m) % 3, np.eye(3))), (n, m)


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_a_grid_names_each_bad_cell(seed, monkeypatch):
    monkeypatch.setattr(borrowing, "_LEAST_CELLS", 0)
    assert check_each_cell(grid_of(seed, 14, 25), (14, 25)) > 200


@pytest.mark.parametrize("seed", [0, 47])
def test_a_band_names_each_bad_cell_within_it(seed, monkeypatch):
    monkeypatch.setattr(borrowing, "_LEAST_CELLS", 0)
    make, shape = band_of(seed, 33)
    assert 33 < check_each_cell(make, shape) < np.prod(shape) / 2


def test_scores_whose_total_overflows_are_not_bad():
    make, scores = grid_of(1, 70, 70), np.full((70, 70), 1e305)
    assert make(scores).best_score() == make(scores).inside(semiring.Viterbi).goal < np.inf
