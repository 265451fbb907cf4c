"""Recurrences in a band give what the whole grid gives with the rest forbidden, in memory that follows the band."""

import numpy as np
import pytest

import semiring
from semiring.engine import program
from semiring.observed import scoring
from tests.benchmarks import bench_sweep
from tests.semiring.test_stencils import on_dirty_memory


def random_band(seed):
    """(a builder, given whether to keep to the band; which cells those are)."""
    random = np.random.default_rng(seed)
    slope, (before, after) = int(random.choice([1, 1, 2])), random.integers(0, 7, 2).tolist()
    flips, layers, opens_right = random.random(2) < 0.25, int(random.integers(1, 3)), random.random() < 0.15
    moves = [(0, 0, 0, 1, 0), (0, 0, 1, slope, 1)]
    for layer in range(layers):
        moves += [(layer, 0, 1, int(random.integers(3)), int(random.integers(4))) for _ in range(random.integers(1, 3))]
    moves += [(0, 1, int(random.integers(2)), 1, 0)] * (layers - 1)
    moves += [(1, 0, 0, 1, 2)] * (layers - 1) * int(random.integers(2))  # so rules may have to take turns

    def made(banded):
        @semiring.builder(x="batch n+1 m+1", a="batch n+1", b="batch m+1", pair="3 3", lengths="n m")
        def grid(g, x, a, b, pair):
            n, m = x.shape[0] - 1, x.shape[1] - 1
            tables = [g.items(f"layer {k}", n + 1, m + 1) for k in range(layers)]

            def at(i, j):
                return n - i if flips[0] and flips[1] else i, m - j if flips[0] and flips[1] else j

            g.rule(tables[0][at(0, 0)])
            for i in g.steps(n + 1):
                start = max(0, slope * i - before) if banded else 0
                stop = min(m, slope * i + after) + 1 if banded and not opens_right else m + 1
                for j in g.steps(start, stop):
                    for layer, source, down, across, kind in sorted(moves, key=lambda move: move[0]):
                        more = [[], [pair[a[i], b[j]]], [pair[0, 1]], [pair[b[j], 0]]][kind]
                        tail, allowed = tables[source][at(i - down, j - across)], (i >= down) & (j >= across)
                        g.rule(tables[layer][at(i, j)], tail, x[i, j], *more, where=allowed)
            return tables[0][at(n, m)]

        return grid

    def inside(n, m):
        offsets = np.arange(m + 1) - slope * np.arange(n + 1)[:, None]
        return (offsets >= -before) & ((offsets <= after) | opens_right)

    return made, inside, slope


def check_band(seed, batches):
    (made, inside, slope), random = random_band(seed), np.random.default_rng(seed)
    banded, whole = made(True), made(False)
    for rows in map(np.array, batches):
        lengths = np.stack([rows, np.maximum(slope * rows + random.integers(-1, 2), 0)], axis=1)
        size, (n, m) = len(rows), lengths.max(axis=0)
        x = random.normal(size=(size, n + 1, m + 1)).round(1)
        others = random.integers(3, size=(size, n + 1)), random.integers(3, size=(size, m + 1)), random.random((3, 3))
        graph, wanted = (
            build(np.where(inside(n, m), x, blank), *others, lengths)
            for build, blank in ((banded, np.nan), (whole, -np.inf))
        )
        assert on_dirty_memory(graph.best_score).tolist() == wanted.best_score().tolist()
        assert np.allclose(on_dirty_memory(graph.log_partition), wanted.log_partition(), rtol=1e-12)
        for own, other in zip(on_dirty_memory(graph.marginals).values(), wanted.marginals().values(), strict=True):
            assert np.allclose(own, other, rtol=1e-10)
        assert graph.best().cells == wanted.best().cells


@pytest.mark.parametrize("seed", [0, 47])
def test_a_band_is_the_whole_grid_with_the_rest_forbidden(seed):
    check_band(seed, [[0], [3], [41], [30] * 4 + [29] * 8 + [2]])


@semiring.builder(match="batch n m", lengths="n m", output=semiring.Listing("match", (0, 1)))
def warpings(g, match, band=4):
    return bench_sweep.warpings.function(g, match, band)


def test_every_query_on_a_band(monkeypatch):
    grids, kernel = [], program.stencil_kernel
    monkeypatch.setattr(program, "stencil_kernel", lambda grid: grids.append(grid) or kernel(grid))
    match = np.random.default_rng(0).normal(size=(30, 28))
    inside = np.abs(np.subtract.outer(range(30), range(28))) <= 4
    graph, wanted = warpings(match), warpings(np.where(inside, match, -np.inf), band=99)
    assert graph._batch.layout.template.banded == {"match"}
    assert [found.output for found in graph.kbest(5)] == [found.output for found in wanted.kbest(5)]
    assert any(grid.slants == (1, 1) for grid in grids)
    assert graph.beam(3).output == wanted.beam(3).output
    for found in graph.sample(3, seed=0):
        assert graph.score(found.output) == pytest.approx(sum(match[cell] for cell in found.output))
        assert found.score == pytest.approx(graph.score(found.output))
    for chart in ("inside", "outside"):
        own, other = (getattr(each, chart)(semiring.Log)["path"][1:, 1:] for each in (graph, wanted))
        assert np.allclose(own[inside], other[inside])
    packed = warpings(semiring.Packed.of([match.astype(np.float32), match[:22, :25].astype(np.float32)]))
    assert np.allclose(packed.marginals()["match"][: match.size], wanted.marginals()["match"].ravel(), atol=1e-5)
    match[20, 17] = np.nan
    with pytest.raises(semiring.SemiringError, match=r"match\[20, 17\] is nan"):
        graph.best()


def test_paths_in_a_band_are_scored_the_quick_way(monkeypatch):
    @semiring.builder(line="batch n+1 n+1", output=semiring.Listing("line", (0, 1)))
    def breaks(g, line):
        n = line.shape[0] - 1
        broken = g.items("broken", n + 1)
        g.rule(broken[0])
        for stop in g.steps(1, n + 1):
            start = g.index(max(0, stop - 5), stop)
            g.rule(broken[stop], broken[start], line[start, stop])
        return broken[n]

    graph = breaks(np.random.default_rng(0).normal(size=(9, 81, 81)), [80] * 8 + [70])
    assert graph._batch.layout.template.banded == {"line"}
    best = graph.best()
    assert graph.score([[(0, 80)], *best.output[1:]])[0] == -np.inf
    monkeypatch.delattr(scoring, "Scored")
    assert graph.score(best.output) == pytest.approx(best.score)


def test_long_sequences_in_a_band_need_no_whole_grid():
    @semiring.builder(a="n", b="m", pair="2 2", lengths="n m")
    def aligned(g, a, b, pair):
        (n,), (m,) = a.shape, b.shape
        path = g.items("path", n + 1, m + 1)
        g.rule(path[0, 0])
        for i in g.steps(n):
            for j in g.steps(max(0, i - 3), min(m, i + 4)):
                for before in (path[i, j], path[i, j + 1], path[i + 1, j]):
                    g.rule(path[i + 1, j + 1], before, pair[a[i], b[j]])
        return path[n, m]

    symbols, pair = np.arange(200_000) % 2, np.array([[-1.0, -9], [-9, -1]])
    assert aligned(symbols, symbols, pair).best().score == -200_000
    assert aligned(symbols, symbols[:20], pair).best().output is None


@pytest.mark.parametrize("band", [0, 1, 2])
def test_rules_that_take_turns_run_in_branches_of_a_row_or_two(band):
    def made(plain):
        @semiring.builder(x="n m", lengths="n m")
        def affine(g, x):
            (n, m), steps = x.shape, range if plain else g.steps
            aligned, gap = g.items("aligned", n + 1, m + 1), g.items("gap", n + 1, m + 1)
            g.rule(aligned[0, 0])
            for i in steps(n):
                for j in steps(max(0, i - band), min(m, i + band + 1)):
                    g.rule(gap[i + 1, j + 1], aligned[i + 1, j])
                    g.rule(aligned[i + 1, j + 1], gap[i + 1, j + 1])
                    g.rule(aligned[i + 1, j + 1], aligned[i, j], x[i, j])
                    g.rule(aligned[i + 1, j + 1], aligned[i, j + 1])
            return aligned[n, m]

        return affine(np.random.default_rng(0).normal(size=(8, 8)))

    assert on_dirty_memory(made(False).best_score) == made(True).best_score() > -np.inf


def test_a_band_may_run_against_the_diagonal():
    @semiring.builder(x="batch n m", lengths="n m")
    def walks(g, x):
        n, m = x.shape
        at = g.items("at", n, m)
        g.rule(at[0, 72])
        for i in g.steps(1, n):
            j = g.index(70 - i, 75 - i)
            g.rule(at[i, j], at[i - 1, j + g.index(3)], x[i, j])
        return at[n - 1, 73 - n]

    x = np.random.default_rng(0).normal(size=(5, 20, 80))
    assert walks(x)._batch.layout.template.banded == {"x"}
    scores = np.where(np.arange(80) == 72, np.zeros((5, 1)), -np.inf)
    for i in range(1, 20):
        before, scores = scores, np.full((5, 80), -np.inf)
        for j in range(70 - i, 75 - i):
            scores[:, j] = before[:, j : j + 3].max(axis=1) + x[:, i, j]
    best = walks(x).best()
    assert best.score.tolist() == scores[:, 53].tolist()
    assert [sum(own[cell] for cell in cells["x"]) for own, cells in zip(x, best.cells, strict=True)] == list(best.score)
