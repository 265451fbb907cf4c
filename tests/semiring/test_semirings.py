"""Built-in semirings obey the laws, and a user's own run compiled where they can, and interpreted where not."""

import math
import subprocess
import sys
from fractions import Fraction
from math import exp
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings

import grammars
import semiring
from semiring import Hypergraph, Semiring
from semiring.engine import charts
from semiring.testing import check_hypergraph, check_semiring, hypergraphs


class UserLog(Semiring):
    zero, one = -math.inf, 0.0

    def plus(self, a, b):
        if min(a, b) == -math.inf:
            return max(a, b)
        return max(a, b) + math.log1p(exp(-abs(a - b)))

    def times(self, a, b):
        return a + b


class TwoBest(Semiring):
    zero, one = (-math.inf, -math.inf), (0.0, -math.inf)

    def plus(self, a, b):
        return (a[0], max(a[1], b[0])) if a[0] > b[0] else (b[0], max(a[0], b[1]))

    def times(self, a, b):
        return a[0] + b[0], max(a[0] + b[1], a[1] + b[0])

    def lift(self, log_weight):
        return log_weight, -math.inf


class Triangle(NamedTuple):
    first: float
    corner: float
    last: float


class Matrices(Semiring):
    """Upper triangular, 2 by 2."""

    zero, one, commutative = Triangle(0.0, 0.0, 0.0), Triangle(1.0, 0.0, 1.0), False

    def plus(self, a, b):
        return Triangle(a.first + b.first, a.corner + b.corner, a.last + b.last)

    def times(self, a, b):
        return Triangle(a.first * b.first, a.first * b.corner + a.corner * b.last, a.last * b.last)

    def lift(self, log_weight):
        weight = np.exp(log_weight)
        return Triangle(weight, weight * weight, weight / (1 + weight))


class Fractions(Semiring):
    zero, one = Fraction(0), Fraction(1)

    def plus(self, a, b):
        return a + b

    def times(self, a, b):
        return a * b

    def lift(self, log_weight):
        return Fraction(math.exp(log_weight)).limit_denominator(1000)


class Strings(Semiring):
    zero, one, commutative, extra_values = frozenset(), frozenset({""}), False, 1

    def plus(self, a, b):
        return a | b

    def times(self, a, b):
        return frozenset(x + y for x in a for y in b)

    def lift(self, log_weight, text):
        return frozenset({str(text)})


class Unrecordable(UserLog):
    """Over floats, but through a function that cannot be compiled."""

    def plus(self, a, b):
        return float(np.logaddexp.reduce([a, b]))


BUILT_IN = [
    semiring.Real(),
    semiring.Log(),
    semiring.Viterbi(),
    semiring.Counting(),
    semiring.Boolean(),
    semiring.MinPlus(),
    semiring.MaxMin(),
    semiring.Entropy(),
    semiring.Expectation(),
    semiring.Expectation(2),
    semiring.Expectation(base=semiring.Expectation()),
    semiring.Product(semiring.Viterbi, semiring.Counting),
]
COMPILED = [UserLog(), TwoBest(), Matrices(), semiring.Product(TwoBest, semiring.Real)]
INTERPRETED = [Fractions(), Strings(), Unrecordable(), semiring.Product(Fractions, semiring.Viterbi)]


def name_of(ring):
    return type(ring).__name__


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize("ring", BUILT_IN + COMPILED + INTERPRETED, ids=name_of)
def test_laws(ring):
    check_semiring(ring, examples=40)


@settings(max_examples=40)
@given(hypergraphs())
def test_inside_and_outside_of_explicit_edges(graph):
    check_hypergraph(graph, semirings=BUILT_IN)


@pytest.mark.parametrize("ring", [semiring.Real(), *COMPILED[1:3], *INTERPRETED], ids=name_of)
def test_inside_and_outside_of_rules(ring):
    arc = np.log(np.random.default_rng(0).integers(1, 5, (4, 4)) / 4)
    arc[1, 3] = -math.inf
    check_hypergraph(grammars.dependency_trees(arc), semirings=[ring])


@pytest.mark.parametrize("ring", COMPILED[:3], ids=name_of)
def test_numbers_are_compiled_and_agree_with_the_interpreter(ring, monkeypatch):
    graph = grammars.tag_sequences(normal(9, 4, 9) - 1, normal(9, 9) - 1)
    wanted = [chart.values[chart.plan.header["goal"]] for chart in charts.interpreted(graph._batch, ring, False, ())]
    monkeypatch.delattr(charts, "interpreted")
    np.testing.assert_allclose(graph.inside(ring).goal, wanted, rtol=1e-12)
    np.testing.assert_allclose(graph[0].inside(ring).goal, wanted[0], rtol=1e-12)


def test_two_best_agrees_with_kbest():
    graph = grammars.dependency_trees(normal(20, 20))
    assert graph.inside(TwoBest).goal == pytest.approx([tree.score for tree in graph.kbest(2)])


def test_fractions_are_exact():
    graph = grammars.tag_sequences(np.log([[1 / 3, 1 / 7]] * 3), np.log([[1, 1 / 2], [1 / 2, 1]]))
    a, b = Fraction(1, 3), Fraction(1, 7)
    assert graph.inside(Fractions).goal == a**3 + b**3 + (a * a * b + a * b * b) * Fraction(5, 4)
    assert graph.outside(Fractions)["state", 1, 0] == a + b / 2


def test_times_follows_the_written_order_and_outside_needs_it_to_commute():
    edges = [("S", ("A", "B", "A"), 0), ("A", (), 0), ("A", (), 0), ("B", (), 0), ("B", (), -math.inf)]
    graph = Hypergraph.from_edges(edges, "S")
    assert graph.inside(Strings, weight=list("!axbz"))["S"] == {"aba!", "abx!", "xba!", "xbx!"}
    with pytest.raises(semiring.SemiringError, match="commutes"):
        graph.outside(Strings)
    with pytest.raises(AssertionError, match="unless commutative = False"):
        check_semiring(type("Careless", (Matrices,), {"commutative": True}))


def test_sympy_expressions():
    sympy = pytest.importorskip("sympy")

    class Symbolic(Fractions):
        zero, one, extra_values = sympy.S.Zero, sympy.S.One, 1

        def lift(self, log_weight, symbol):
            return symbol

    s, a, b = sympy.symbols("s a b")
    graph = Hypergraph.from_edges([("S", ("A", "A"), 0), ("A", (), 0), ("A", (), 0)], "S")
    assert graph.inside(Symbolic, weight=[s, a, b])["S"] == s * (a + b) ** 2
    assert sympy.expand(graph.outside(Symbolic, weight=[s, a, b])["A"] - 2 * s * (a + b)) == 0


def test_a_real_that_no_float_holds_is_an_error_and_not_zero():
    chart = grammars.tag_sequences(np.full((3, 1), -400), [[0]]).inside(semiring.Real)
    assert chart["state", 0, 0] == pytest.approx(math.exp(-400))
    with pytest.raises(FloatingPointError, match=r"semiring\.Log"):
        chart["state", 2, 0]


def test_a_users_semiring_and_builder_are_not_compiled_again_in_a_second_process(tmp_path):
    (tmp_path / "mine.py").write_text("""
import numba.core.event, numpy, semiring

class Cheapest(semiring.Semiring):
    zero, one = 1e300, 0.0
    def plus(self, a, b): return min(a, b)
    def times(self, a, b): return a + b

@semiring.builder(cost="n")
def choice(g, cost):
    chosen = g.items("chosen")
    g.rule(chosen, cost[g.index(cost.shape[0])])
    return chosen

with numba.core.event.install_recorder("numba:compile") as compiles:
    print(choice([3, 2, 5]).inside(Cheapest).goal, len(compiles.buffer))
""")
    _, second = (subprocess.check_output([sys.executable, "mine.py"], cwd=tmp_path, text=True) for _ in range(2))
    assert second.split() == ["2.0", "0"]


@pytest.mark.parametrize("name", ["zero", "one", "plus", "times"])
def test_a_missing_part_is_named(name):
    parts = {"zero": 0.0, "one": 1.0, "plus": lambda _, a, b: a + b, "times": lambda _, a, b: a * b}
    del parts[name]
    with pytest.raises(semiring.SemiringError, match=f"Partial has no {name};"):
        grammars.dependency_trees(np.zeros((3, 3))).inside(type("Partial", (semiring.Semiring,), parts))
