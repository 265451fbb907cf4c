import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import grammars
import semiring
from grammars.composition import Lattice, Transducer

SCORES = st.sampled_from([-math.inf, -800.0, -2.0, -1.0, 0.0, 0.0, 0.5, 900.0])
LABELS = st.sampled_from([0, 0, 1, 1, 64])  # 1 and 64 share a look-ahead bit


@st.composite
def acyclic_machines(draw):
    states = draw(st.integers(1, 4))
    steps = [(source, target) for source in range(states) for target in range(source + 1, states)]
    arcs = draw(st.lists(st.tuples(st.sampled_from(steps), LABELS, LABELS, SCORES), max_size=9)) if steps else []
    return [(*step, *rest) for step, *rest in arcs], draw(st.lists(SCORES, min_size=states, max_size=states))


def transducer(arcs, final):
    return Transducer.of(*(list(zip(*arcs, strict=True)) or [[]] * 5), final)


def paths(arcs, final, state=0):
    """Each path of one machine: (input string, output string, score)."""
    yield (), (), final[state]
    for source, target, read, written, score in arcs:
        if source == state:
            for reads, writes, rest in paths(arcs, final, target):
                yield (read,) * (read > 0) + reads, (written,) * (written > 0) + writes, score + rest


@settings(max_examples=200)
@given(st.lists(acyclic_machines(), min_size=1, max_size=3), st.lists(st.sampled_from([1, 1, 64]), max_size=2))
def test_each_choice_of_one_path_a_machine_is_one_derivation(machines, string):
    expected = []
    for choice in product(*(list(paths(*machine)) for machine in machines)):
        following = [*(reads for reads, _, _ in choice[1:]), tuple(string)]
        score = sum(score for _, _, score in choice)
        if [writes for _, writes, _ in choice] == following and score > -math.inf:
            expected.append((score, list(choice[0][0])))

    graph = grammars.composition([transducer(*machine) for machine in machines], string)
    assert sorted((found.score, found.output) for found in graph.derivations()) == sorted(expected)
    assert graph.count() == len(expected)
    assert graph.log_partition() == pytest.approx(np.logaddexp.reduce([-math.inf, *(e[0] for e in expected)]))


def test_empty_arcs_on_both_sides_interleave_in_only_one_way():
    deletes = transducer([(0, 1, 1, 0, 0.0), (1, 2, 2, 0, 0.0)], [-math.inf, -math.inf, 0.0])
    inserts = transducer([(0, 1, 0, 3, 0.0), (1, 2, 0, 4, 0.0)], [-math.inf, -math.inf, 0.0])
    assert [found.output for found in grammars.composition([deletes, inserts], [3, 4]).derivations()] == [[1, 2]]


def test_a_cycle_that_writes_nothing_has_endless_paths():
    loop = transducer([(0, 0, 1, 0, math.log(0.5)), (0, 1, 2, 2, 0.0)], [-math.inf, 0.0])
    best = grammars.composition([loop], [2]).kbest(3)
    assert [found.output for found in best] == [[2], [1, 2], [1, 1, 2]]
    assert [math.exp(found.score) for found in best] == pytest.approx([1, 0.5, 0.25])


def test_a_long_string_outgrows_the_first_arrays_and_then_the_limit(monkeypatch):
    either = transducer([(0, 0, 1, 1, -1.0), (0, 0, 2, 1, -2.0)], [0.0])
    assert grammars.composition([either], [1] * 50_000).best().score == -50_000
    monkeypatch.setenv("SEMIRING_MAX_EDGES", "1000")
    with pytest.raises(semiring.LimitError, match="SEMIRING_MAX_EDGES"):
        grammars.composition([either], [1] * 501)


@pytest.mark.parametrize("arc", [(0, 1, 1, 1, 0.0), (0, 0, -1, 1, 0.0), (0, 0, 1, 1, math.nan)])
def test_an_impossible_arc_is_refused(arc):
    with pytest.raises(semiring.SemiringError):
        transducer([arc], [0.0])


@pytest.mark.parametrize("lengths", [[], [1], [3], [3, -1], [1, 1, 1]])
def test_lengths_must_add_up_to_the_labels(lengths):
    with pytest.raises(semiring.SemiringError, match="add up to the 2 labels"):
        Lattice.of_strings([1, 2], lengths)
