"""The contract that every builder joins: its rules derive what its definition does, and every query is right."""

import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import grammars
import semiring
from grammars.composition import Transducer
from semiring.testing import arguments, check_builder, log_weights
from tests.grammars import definitions

# Each size of an axis that is not a length has kernels of its own, so few are tried here; test_tiles.py has the rest.
GRAMMAR = grammars.SparseGrammar(2, 2, 1, [(2, 0, -1), (3, 1, -1), (3, 2, -1), (2, 2, 4), (4, 3, 1), (3, 2, 3)], 1)


@st.composite
def ctc_arguments(draw):
    blank = draw(st.sampled_from([0, 2]))
    target = draw(st.lists(st.sampled_from([2 - blank, 1]), max_size=3))
    return {"emit": draw(log_weights((draw(st.integers(0, 5)), 3))), "target": np.array(target, int), "blank": blank}


@st.composite
def cascades(draw):
    steps = [(source, target) for source in range(3) for target in range(source + 1, 3)]
    arcs = [(*step, read, written) for step in steps for read, written in [(1, 1), (2, 1), (0, 1), (1, 2), (1, 0)]]
    machines = [
        Transducer.of(*zip(*arcs, strict=True), draw(log_weights(len(arcs))), draw(log_weights(3))) for _ in "ab"
    ]
    return {"machines": machines, "string": draw(st.lists(st.integers(1, 2), max_size=2))}


@st.composite
def candidates(draw):
    counts = draw(st.lists(st.integers(1, 3), max_size=4))
    trellis = grammars.candidate_trellis(counts, [len(counts)], draw(st.integers(1, 2)))
    return {"trellis": trellis, "weight": draw(log_weights(len(trellis.heads)))}


CONTRACTS = {
    "alignments": arguments(
        grammars.alignments, {"n": range(4), "m": range(4), "links": 3, "shapes": 5}, source=(0, 2), target=(0, 1)
    ),
    "candidate_trellis": candidates(),
    "composition": cascades(),
    "ctc": ctc_arguments(),
    "dense_pcfg": arguments(grammars.dense_pcfg, {"phrases": 2, "tags": 2, "symbols": 4}),
    "dependency_trees": arguments(grammars.dependency_trees, single_root=st.booleans()),
    "dmv": arguments(grammars.dmv, {"n": range(4), "choices": 2, "tags": 2, "slots": [2, 4]}),
    "edit_scripts": arguments(grammars.edit_scripts, {"n": range(4), "m": range(4)}),
    "labelled_dependency_trees": arguments(
        grammars.labelled_dependency_trees, {"n": range(4), "labels": 2}, single_root=st.booleans()
    ),
    "placed_tag_sequences": arguments(grammars.placed_tag_sequences, {"tags": 3}),
    "segmentations": arguments(grammars.segmentations, {"n": range(5), "widths": [2, 3], "labels": 2}),
    "span_trees": arguments(grammars.span_trees, {"labels": 2}),
    "sparse_pcfg": arguments(grammars.sparse_pcfg, {"tags": 2, "phrases": 2, "rules": 6}, grammar=GRAMMAR),
    "tag_sequences": arguments(grammars.tag_sequences, {"tags": 3}),
    "trigram_trellis": arguments(grammars.trigram_trellis, {"tags": 2}),
}
BUILDERS = vars(grammars) | {"candidate_trellis": lambda trellis, weight: trellis.graph(weight)[0]}


@pytest.mark.parametrize("name", CONTRACTS)
def test_contract(name):
    """A builder that is not in `definitions` has its brute force in its own test file."""
    check_builder(BUILDERS[name], getattr(definitions, name, None), inputs=CONTRACTS[name], examples=25)


@pytest.mark.parametrize("name", sorted(CONTRACTS.keys() - {"alignments", "composition"}))
@settings(max_examples=10)
@given(data=st.data())
def test_an_output_can_be_singled_out(name, data):
    """The two left out have outputs that do not say where in the input each part lies."""
    graph = BUILDERS[name](**data.draw(CONTRACTS[name]))
    for found in graph.kbest(2):
        assert graph.given(found.output).best().output == found.output


def test_every_builder_has_joined():
    public = {name for name in grammars.__all__ if not inspect.isclass(BUILDERS[name])}
    assert public - {"ctc_paths"} == CONTRACTS.keys()


@pytest.mark.parametrize("name", [name for name in grammars.__all__ if isinstance(BUILDERS[name], semiring.Builder)])
def test_a_builder_pickles_by_its_name(name):
    assert pickle.loads(pickle.dumps(BUILDERS[name])) is BUILDERS[name]
