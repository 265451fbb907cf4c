"""Random recurrences on a grid, whose loops run as one kernel, give what the same rules give in plain loops."""

import numpy as np
import pytest

import semiring
from semiring.engine import calls, program


def random_grid(seed):
    """A builder, given what it is to loop with. Its cells are (layer, row, column), counted from some corner."""
    random = np.random.default_rng(seed)
    layers, in_one_table, flips = random.integers(1, 3), random.random() < 0.3, random.random(2) < 0.25
    starts, ends = random.choice(["corner", "edges", "anywhere"]), random.choice(["corner", "anywhere"])
    moves = [(0, 0, 0, 1, 0, None)]
    for layer in range(layers):
        for _ in range(random.integers(1, 4)):
            source, (down, across) = random.integers(layers), random.integers(0, 3, 2).tolist()
            border = random.choice([None, "row", "column"], p=[0.7, 0.15, 0.15])
            moves.append((layer, source, down + (not across and source >= layer), across, random.integers(6), border))
    moves.sort(key=lambda move: move[0])

    def grid(g, steps, x, by_row, by_column, shared):
        n, m = x.shape[0] - 1, x.shape[1] - 1
        tables = [g.items(f"layer {k}", n + 1, *[layers] * in_one_table, m + 1) for k in range(layers)]
        goal = g.items("goal")

        def cell(layer, i, j):
            i, j = n - i if flips[0] else i, m - j if flips[1] else j
            return tables[0][i, layer, j] if in_one_table else tables[layer][i, j]

        g.rule(cell(0, 0, 0))
        if starts == "edges":
            g.rule(cell(0, i := g.index(1, n + 1), 0), by_row[i])
            g.rule(cell(0, 0, j := g.index(1, m + 1)), by_column[j])
        for i in steps(n + 1):
            for j in steps(m + 1):
                if starts == "anywhere":
                    g.rule(cell(0, i, j))
                for layer, source, down, across, kind, border in moves:
                    factors = [[x[i, j]], [by_row[i]], [by_column[m - j]], [shared[0]], [], [shared[1], x[i, j]]][kind]
                    on_border = {None: True, "row": i < down + 1, "column": j > m - 1}[border]
                    allowed = (i >= down) & (j >= across) & on_border
                    g.rule(cell(layer, i, j), cell(source, i - down, j - across), *factors, where=allowed)
                if ends == "anywhere":
                    g.rule(goal, cell(layers - 1, i, j))
        g.rule(goal, cell(0, n, m))
        return goal

    def with_loops(plain):
        @semiring.builder(x="batch n+1 m+1", by_row="batch n+1", by_column="batch m+1", shared="2", lengths="n m")
        def made(g, x, by_row, by_column, shared):
            return grid(g, range if plain else g.steps, x, by_row, by_column, shared)

        return made

    return with_loops


def on_dirty_memory(query):
    calls._scratch.kept[0].view(float)[:] = 1e300
    return query()


def check_grid(seed, batches):
    (traced, plain), random = map(random_grid(seed), (False, True)), np.random.default_rng(seed)
    for lengths in map(np.array, batches):
        size, (n, m) = len(lengths), lengths.max(axis=0) + 1
        inputs = [random.normal(size=shape).round(1) for shape in [(size, n, m), (size, n), (size, m), 2]]
        graph, wanted = traced(*inputs, lengths), plain(*inputs, lengths)
        assert on_dirty_memory(graph.best_score).tolist() == wanted.best_score().tolist()
        assert np.allclose(on_dirty_memory(graph.log_partition), wanted.log_partition(), rtol=1e-12)
        for own, other in zip(on_dirty_memory(graph.marginals).values(), wanted.marginals().values(), strict=True):
            assert np.allclose(own, other, rtol=1e-11)


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_stencils_agree_with_plain_loops(seed, monkeypatch):
    grids, kernel = [], program.stencil_kernel
    monkeypatch.setattr(program, "stencil_kernel", lambda grid: grids.append(grid) or kernel(grid))
    check_grid(seed, [[(0, 0)], [(1, 5)], [(6, 2)], [(11, 15)], [(9, 14), (8, 14), (9, 13), (7, 12)] * 2])
    assert grids
