"""Reading a chart by tables and slices."""

import numpy as np
import pytest

import grammars
import semiring
from semiring import Hypergraph
from tests.semiring.test_language import normal


@pytest.mark.parametrize(
    "ring", [semiring.Log, semiring.Real, semiring.Counting, semiring.Boolean, semiring.Expectation]
)
def test_a_table_holds_its_items(ring):
    chart = grammars.dependency_trees(normal(5, 5)).inside(ring)
    wanted = np.array([[chart["right", i, j] for j in range(4)] for i in range(4)])
    assert np.array_equal(chart["right"], wanted)
    assert np.array_equal(chart["right", 1], wanted[1])
    assert np.array_equal(chart["right", ::-2, 3], wanted[::-2, 3])
    assert chart["right", 2:2].shape == wanted[2:2].shape


def test_each_member_has_a_table_of_its_own_size():
    chart = grammars.tag_sequences(np.zeros((2, 3, 2)), np.zeros((2, 2)), [3, 1]).inside(semiring.Counting)
    assert [table.tolist() for table in chart["state", :, 0]] == [[1, 2, 4], [1]]
    assert [row.tolist() for row in chart["state", 2]] == [[4, 4], [0, 0]]
    for item in "states", ("state", 3), ("state", -1, 0), ("state", 0, 0, 0):
        with pytest.raises(KeyError, match=r"whose tables are state\[3, 2\]"):
            chart[item]


@pytest.mark.parametrize(("loop", "wanted"), [(-1, [2.5, 15.625]), (0, [4, 64])])
def test_numbered_items_are_sliced(loop, wanted):
    tails = [[-1, -1, -1], [loop, -1, -1], [0, 0, 0]]
    chart = Hypergraph.from_arrays([0, 0, 1], tails, np.log([2, 0.5, 1]), goal=1).inside(semiring.Real)
    assert np.allclose(chart[:], wanted)
    assert np.allclose(chart[::-1], wanted[::-1])
    with pytest.raises(KeyError, match="from 0 to 1"):
        chart[2]
