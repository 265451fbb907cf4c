"""Steps within steps give what plain nested loops do, ties included, and are traced once where that can be."""

import numpy as np
import pytest

import semiring


def scan_first(g, steps, a, x, n, m):
    for i in steps(n + 1):
        for j in steps(m + 1):
            g.rule(a[i, j], a[i, j - 1], x[i, j, 0], where=j > 0)
            g.rule(a[i, j], a[i - 1, j], x[i, j, 1], where=i > 0)
            g.rule(a[i, j], a[i - 1, j - 1], x[i, j, 2], where=(i > 0) & (j > 0))


def with_ifs(g, steps, a, x, n, m):
    for i in steps(n + 1):
        for j in steps(m + 1):
            if i > 0 and j > 0:
                g.rule(a[i, j], a[i - 1, j - 1], x[i, j, 2])
            if i > 0 and j <= i + 2:
                g.rule(a[i, j], a[i - 1, j], x[i, j, 1])
            g.rule(a[i, j], a[i, j - 1], x[i, j, 0], where=j > 0)


def affine_gaps(g, steps, a, x, n, m):
    down, across = g.items("down", n + 1, m + 1), g.items("across", n + 1, m + 1)
    for i in steps(n + 1):
        for j in steps(m + 1):
            for table in (a, down, across):
                g.rule(a[i, j], table[i - 1, j - 1], x[i, j, 2], where=(i > 0) & (j > 0))
                g.rule(down[i, j], table[i - 1, j], x[i, j, 1], where=i > 0)
            for table in (across, a, down):
                g.rule(across[i, j], table[i, j - 1], x[i, j, 0], where=j > 0)


def a_scan_for_each_kind_of_row(g, steps, a, x, n, m):
    for i in steps(n + 1):
        for j in steps(m + 1):
            g.rule(a[i, j], a[i - 1, m - j], x[i, j, 1], where=i > 0)
            g.rule(a[i, j], a[i, j - 1], x[i, j, 0], where=(j > 0) & (i < 2))
            g.rule(a[i, j], a[i, j - 2], x[i, j, 2], where=(j > 1) & (i >= 2))


def leftward(g, steps, a, x, n, m):
    for i in steps(1, n + 1):
        for j in steps(m, -1, -1):
            g.rule(a[i, j], a[i, j + 1], x[i, j, 0], where=j < m)
            g.rule(a[i, j], a[i - 1, g.index(m + 1)], x[i, j, 1])


def through_a_gap_table(g, steps, a, x, n, m):
    gap = g.items("gap", n + 1, m + 1)
    for i in steps(n + 1):
        for j in steps(m + 1):
            g.rule(gap[i, j], a[i, j - 1], x[i, j, 0], where=j > 0)
            g.rule(gap[i, j], gap[i, j - 1], x[i, j, 1], where=j > 0)
            g.rule(a[i, j], a[i - 1, j], x[i, j, 2], where=i > 0)
            g.rule(a[i, j], gap[i, j])


def in_a_band(g, steps, a, x, n, m, slope=1):
    gap = g.items("gap", n + 1, m + 1)
    for i in steps(n + 1):
        for j in steps(min(m, slope * i + 10) + 1):
            g.rule(gap[i, j], a[i, j - 1], x[i, j, 0], where=j > 0)
            g.rule(a[i, j], a[i - 1, j], x[i, j, 2], where=i > 0)
            g.rule(a[i, j], gap[i, j])


def in_a_steep_band(*arguments):
    in_a_band(*arguments, slope=3)


def builder_of(rules, plain):
    def grid(g, x):
        n, m = x.shape[0] - 1, x.shape[1] - 1
        a = g.items("a", n + 1, m + 1)
        g.rule(a[0, 0])
        rules(g, range if plain else g.steps, a, x, n, m)
        return a[n, m]

    return semiring.builder(x="batch n+1 m+1 3", lengths="n m")(grid)


TRACED_ONCE = [scan_first, with_ifs, affine_gaps, a_scan_for_each_kind_of_row, leftward, through_a_gap_table]


@pytest.mark.parametrize("rules", [*TRACED_ONCE, in_a_band, in_a_steep_band])
def test_grids_agree_with_plain_loops(rules):
    traced, plain, random = builder_of(rules, False), builder_of(rules, True), np.random.default_rng(0)
    for n, m in [(0, 0), (0, 3), (2, 0), (1, 1), (3, 12), (5, 4)]:
        x = random.integers(0, 2, (n + 1, m + 1, 3)).astype(float)
        graph, wanted = traced(x), plain(x)
        assert np.allclose(graph.marginals()["x"], wanted.marginals()["x"], rtol=1e-12)
        assert (graph.best().score, graph.best().cells) == (wanted.best().score, wanted.best().cells)
    templates = {traced(np.zeros((n, n + 9, 3)))._batch.layout.template for n in (11, 12)}
    assert len(templates) == (2 if rules is in_a_steep_band else 1)


@pytest.mark.parametrize("scale", [1, 500])
def test_long_scans_agree_with_expectations_from_the_inside(scale):
    x, values = np.random.default_rng(0).normal(size=(2, 5, 4, 300, 3))
    graph = builder_of(scan_first, False)(scale * x)
    assert np.allclose((graph.marginals()["x"] * values).sum(axis=(1, 2, 3)), graph.expectation(x=values), rtol=1e-9)
    assert np.allclose(graph.log_partition(), graph.inside(semiring.Log).goal, rtol=1e-12)
