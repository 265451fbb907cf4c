"""Searches that pass over runs of an unrolled loop's rules find what those that try every rule find."""

import numpy as np
import pytest

import semiring
from semiring.engine import template


def knapsacks(by_columns):
    @semiring.builder(value="batch kinds", end="batch n+1")
    def packed(g, value, end):
        (kinds,), n = value.shape, end.shape[0] - 1
        table = g.items("filled", *(kinds + 2, n + 1)[:: -1 if by_columns else 1])

        def filled(kind, room):
            return table[room, kind] if by_columns else table[kind, room]

        g.rule(filled(0, 0))
        for kind in range(kinds):
            room, rest = g.index(n + 1), g.index(size := 1 + kind % 3, n + 1)
            g.rule(filled(kind + 1, room), filled(kind, room))
            g.rule(filled(kind + 1, rest), filled(kind, rest - size), value[kind])
        g.rule(filled(kinds + 1, n), filled(kinds, room), end[room])  # another cell for each guest
        return filled(kinds + 1, n)

    return packed


@pytest.mark.parametrize("by_columns", [False, True])
def test_skipping_changes_no_search(by_columns, monkeypatch):
    random, results = np.random.default_rng(0), []
    inputs = random.normal(size=(9, 21)).round(), random.normal(size=(9, 31)).round(), [30, 29, 28, 27] * 2 + [0]
    for most in (16, 1000):
        monkeypatch.setattr(template, "_MOST_TRIED_RULES", most)
        graph = knapsacks(by_columns)(*inputs)
        assert graph._batch.layout.template.outline.skips == (most == 16)
        found = (derivation for own in (*graph.kbest(5), *graph.sample(5, seed=0)) for derivation in own)
        results.append([graph.best().cells, graph.to_networkx(1).size(), *(own.cells for own in found)])
    assert results[0] == results[1]
