import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semiring.loglinear import Decisions, KeyIndex, Layout, NameIndex, Options, Rows, log_softmax, normalise, train

KEYS = st.lists(st.integers(0, 40) | st.integers(0, 2**64 - 1))


@given(KEYS, KEYS, st.integers(1, 3))
def test_a_key_index_finds_just_the_frequent_keys(held, asked, min_count):
    index = pickle.loads(pickle.dumps(KeyIndex.of(np.array(held, np.uint64), min_count)))
    kept = sorted(key for key, count in Counter(held).items() if key and count >= min_count)
    expected = [kept.index(key) if key in kept else -1 for key in held + asked]
    assert index.find(np.array(held + asked, np.uint64)).tolist() == expected


def test_binary_and_real_features_mix_and_new_names_are_skipped():
    index = NameIndex()
    rows = index.rows([["a", "b"], {"b": 2.5}, [], ("c",)], grow=True)
    assert Layout(3).scores(np.array([1.0, 10, 100]), rows).ravel().tolist() == [11, 25, 0, 100]
    assert index.rows([["c", "new"]]).columns.tolist() == [2, -1]
    assert index.names == ["a", "b", "c"]


def test_a_layout_of_seen_pairs():
    layout = Layout.seen(3, 3, Rows.fixed([[0, 1], [0, -1], [0, 2]]), [2, 2, 0], frequent=3)
    attributes, labels = layout.coordinates(np.arange(layout.size))
    assert list(zip(attributes, labels, strict=True)) == [(0, 0), (0, 1), (0, 2), (1, 2), (2, 0)]


@pytest.mark.parametrize("labels", [1, 2, 7, 460])
def test_the_compiled_softmax_is_numpys(labels):
    random = np.random.default_rng(labels)
    scores = np.float32(random.normal(size=(40, labels)) * np.geomspace(1e-3, 1e3, 40)[:, None])
    scores[:, 1:][random.random((40, labels - 1)) < 0.3] = scores[5] = -np.inf
    assert normalise(scores.copy()) == pytest.approx(log_softmax(np.float64(scores)), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("labels", [1, 4, 5, 30])
def test_listed_pairs_score_and_learn_as_the_table_that_they_fill(labels):
    random = np.random.default_rng(labels)
    has = random.random((12, labels)) < np.linspace(0, 1.2, 12)[:, None]
    table = random.normal(size=has.shape) * has
    rows = Rows(np.arange(0, 201, 10), random.integers(-2, 14, 200), random.normal(size=200))
    some, every = (Layout.of_pairs(12, labels, *np.nonzero(mask)) for mask in (has, np.ones_like(has)))
    assert some.scores(table[has], rows) == pytest.approx(Layout(12, labels).scores(table.ravel(), rows))
    batches, options = [Decisions(rows, random.integers(labels, size=20))], Options(method="adagrad", iterations=1)
    moved = train(batches, Layout(12, labels), options).weights
    assert train(batches, every, options).weights == pytest.approx(moved)
    assert train(batches, some, options).weights == pytest.approx(moved[has.ravel()])
