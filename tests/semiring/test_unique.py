"""The quick way to score outputs: that it is taken, and that it accepts only what can be derived."""

import numpy as np
import pytest

import grammars
import semiring
from semiring.observed import scoring

LENGTHS = {"alike": [6] * 19, "mixed": [6, 5, 6, 4, 6, 5, 6, 6, 6, 5, 4, 6, 6, 6, 6, 6, 5, 5, 2], "one": [6]}
MODELS = {
    "spans": (grammars.span_trees, lambda n: (n, n + 1, 3), []),
    "heads": (grammars.dependency_trees, lambda n: (n + 1, n + 1), []),
    "tags": (grammars.tag_sequences, lambda n: (n, 4), [np.arange(16.0).reshape(4, 4) / 9]),
}


def graph_of(model, lengths, packed=False):
    (builder, shape, others), random = MODELS[model], np.random.default_rng(0)
    if packed:
        return builder(semiring.Packed.of([random.normal(size=shape(n)) for n in lengths]), *others)
    return builder(random.normal(size=(len(lengths), *shape(7))), *others, lengths)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
@pytest.mark.parametrize("model", MODELS)
def test_outputs_with_one_derivation_need_no_other_way(model, lengths, packed, monkeypatch):
    monkeypatch.delattr(scoring, "Scored")
    graph = graph_of(model, lengths, packed)
    for samples in zip(*graph.sample(3, seed=0), strict=True):
        np.testing.assert_allclose(graph.score([s.output for s in samples]), [s.score for s in samples], atol=1e-12)


@pytest.mark.parametrize("lengths", ["alike", "mixed"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda cells: cells[1:],
        lambda cells: [*cells, cells[0]],
        lambda cells: [*cells, (3, 1, 0)],
        lambda cells: [*cells, (6, 7, 0)],
        lambda cells: [*cells[:-1], (*cells[-1][:2], -1)],
        lambda cells: [*cells[:-1], (*cells[-1][:2], cells[-1][2] + 2**32)],
        lambda cells: [*cells, (0, 1, (cells[0][2] + 1) % 3)],
    ],
)
def test_a_tree_with_a_cell_too_few_or_too_many_has_no_score(lengths, spoil):
    graph = graph_of("spans", LENGTHS[lengths])
    best = graph.best()
    for member in range(0, graph.size, 3):
        outputs = [spoil(own) if number == member else own for number, own in enumerate(best.output)]
        np.testing.assert_allclose(graph.score(outputs), np.where(np.arange(graph.size) == member, -np.inf, best.score))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_cell_in_an_output_is_named(bad):
    arc = np.zeros((3, 3))
    arc[1, 2] = bad
    with pytest.raises(semiring.SemiringError, match=r"arc\[1, 2\]"):
        grammars.dependency_trees(arc).score([0, 1])


@pytest.mark.parametrize(("model", "padding"), [("tags", 0), ("tags", -100), ("heads", 1), ("spans", -1)])
def test_outputs_may_be_one_padded_array(model, padding):
    graph = graph_of(model, LENGTHS["mixed"])
    best = graph.best()
    padded = np.full((graph.size, 13, *np.shape(best.output[0][0])), padding)
    for row, output in zip(padded, best.output, strict=True):
        row[: len(output)] = output
    assert graph.score(padded) == pytest.approx(best.score)
    assert graph.given(padded).log_partition() == pytest.approx(best.score)
    padded[3, 0] = -1
    assert np.flatnonzero(graph.score(padded) == -np.inf).tolist() == [3]


def test_an_optional_input_may_carry_the_outputs(monkeypatch):
    monkeypatch.delattr(scoring, "Scored")
    random, lengths = np.random.default_rng(0), [4, 2, 3]
    tags, tables = random.integers(3, size=(3, 4, 1)), [random.normal(size=s) for s in (3, (3, 2, 3), (3, 2, 2, 2))]
    edits = [random.normal(size=shape) for shape in ((3, 4, 4), (3, 4), (3, 4))]
    for graph in (grammars.dmv(tags, *tables, lengths), grammars.edit_scripts(*edits, [(n, 5 - n) for n in lengths])):
        best = graph.best()
        assert graph.score(best.output) == pytest.approx(best.score)
    heads = np.array([[*own, 0, 0][:4] for own in grammars.dmv(tags, *tables, lengths).best().output])
    assert grammars.dmv(tags, *tables, lengths).log_probability(heads).min() > -np.inf
