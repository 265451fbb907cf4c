import math
import pickle
from types import MappingProxyType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semiring import SemiringError
from semiring.loglinear import KeyIndex, Layout, NameIndex, keyed_model, score_keys
from tasks.tagging.crfsuite import CRF, metrics
from tasks.tagging.crfsuite.hashing import hashed_items
from tasks.tagging.crfsuite.items import read_items
from tasks.tagging.words import Words
from tests.tasks.tagging.conftest import SENTENCES, tags_of, words_of


def flat(words, i):
    word = words[i]
    return {"bias": 1.0, "word": word.lower(), "end": word[-2:], "title": word.istitle(), "size": len(word) / 5}


def nested(words, i):
    return {"own": flat(words, i), "near": words[max(i - 1, 0) : i + 2], "letters": set(words[i])}


def listed(words, i):
    return ["word=" + words[i], "end=" + words[i][-1]]


def described(features):
    return [[features(words, i) for i in range(len(words))] for words in words_of(SENTENCES)]


X, Y = described(flat), tags_of(SENTENCES)


@pytest.mark.parametrize(
    ("features", "options"),
    [
        (flat, {}),
        (flat, {"c1": 0.1, "c2": 0.1, "all_possible_transitions": True}),
        (nested, {"c2": 0.3, "all_possible_states": True}),
        (listed, {"c2": 0.5, "min_freq": 2}),
    ],
)
def test_it_finds_crfsuites_model(features, options):
    peer, items = pytest.importorskip("sklearn_crfsuite"), described(features)
    theirs, ours = (kind(delta=1e-9, epsilon=1e-8, **options).fit(items, Y) for kind in (peer.CRF, CRF))
    assert ours.training_log_.last_iteration["loss"] == pytest.approx(theirs.training_log_.last_iteration["loss"])
    assert ours.classes_ == theirs.classes_
    assert ours.transition_features_ == pytest.approx(theirs.transition_features_, abs=2e-3)
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=2e-3)
    assert ours.predict(items).tolist() == theirs.predict(items).tolist()
    assert ours.predict_marginals(items)[3][1] == pytest.approx(theirs.predict_marginals(items)[3][1], abs=1e-3)


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap"])
def test_each_algorithm_learns_and_can_be_kept(algorithm, tmp_path):
    model = CRF(algorithm, c2=0.01, max_iterations=10, model_filename=str(tmp_path / "model")).fit([*X, []], [*Y, []])
    assert model.score(X, Y) > 0.9
    for copy in (pickle.loads(pickle.dumps(model)), CRF(model_filename=model.model_filename)):
        assert copy.predict([*X, []]).tolist() == [*map(model.predict_single, X), []]


def test_it_works_under_clone_and_grid_search():
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.base import clone

    from tasks.tagging.crfsuite import scorers

    assert repr(clone(CRF(c1=0.5).fit(X, Y))) == "CRF(c1=0.5)"
    for scoring in (None, scorers.flat_accuracy):
        search = selection.GridSearchCV(CRF(max_iterations=20), {"c1": [100, 0.01]}, scoring=scoring, cv=2).fit(X, Y)
        assert search.best_params_ == {"c1": 0.01}
    assert metrics.flat_f1_score(Y, search.predict(X), average="weighted") > 0.8


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: CRF().predict(X),
        lambda: CRF().fit(X, Y[1:]),
        lambda: CRF().fit([], []),
        lambda: CRF().fit(words_of(SENTENCES), Y),
        lambda: CRF().fit([[{"a": None}]], [["X"]]),
        lambda: CRF().fit([[{"a": float("nan")}]], [["X"]]),
        lambda: CRF().fit([[{1: "a"}]], [["X"]]),
        lambda: CRF(max_iterations=1).fit(X, Y).predict([[{"size": float("inf")}]]),
        lambda: CRF(max_iterations=1).fit(X, Y).predict_single([{"new": None}]),
        lambda: CRF(max_iterations=1).fit(X, Y).predict(X[0]),
        lambda: CRF("newton").fit(X, Y),
        lambda: CRF().set_params(c3=1),
    ],
)
def test_mistakes_are_named(mistake):
    with pytest.raises(SemiringError):
        mistake()


def test_every_form_of_features_names_the_same_attributes():
    forms = (
        [{"w": "a", "on": True}],
        [{"w": b"a", "on": 1}],
        [["w:a", "on"]],
        [{"w": ["a"], "on": 1.0}],
        [("w:a", "on")],
    )
    rows = read_items([item for (item,) in forms], index := NameIndex(), grow=True)
    assert (index.names, rows.values, rows.sizes.tolist()) == (["w:a", "on"], None, [2] * 5)
    assert rows.columns.tolist() == [0, 1] * 5


NAMES = st.text("a:\0é1", max_size=3)
VALUES = NAMES | st.sampled_from([True, False, 1, 0, 2, -0.5, np.True_, np.float32(3), np.str_("1"), ["a"]])
NESTED = st.recursive(VALUES | st.sets(NAMES, max_size=2), lambda inner: st.dictionaries(NAMES, inner, max_size=3))
ITEMS = st.lists(st.dictionaries(NAMES, NESTED, max_size=4) | st.lists(NAMES) | st.tuples(NAMES), max_size=4)


@given(ITEMS, ITEMS)
def test_prediction_reads_features_as_training_does(trained, new):
    read_items(trained, index := NameIndex(), grow=True)
    layout, weights = Layout(len(index)), np.sqrt(2.0 + np.arange(len(index)))
    model = keyed_model(KeyIndex(Words.of(index.names).keys), layout, weights)
    for items in (trained + new, *([item] for item in trained + new)):
        assert score_keys(model, *hashed_items(items)) == pytest.approx(
            layout.scores(weights, read_items(items, index))
        )


def test_unusual_types_predict_as_the_usual_ones_do():
    crf = CRF(max_iterations=20).fit(X, Y)
    for change in (MappingProxyType, lambda token: token | {"word": token["word"].encode()}):
        marginals = crf.predict_marginals_single(list(map(change, X[0])))
        assert marginals == [pytest.approx(row) for row in crf.predict_marginals_single(X[0])]


def test_labels_are_strings_and_a_string_stands_for_its_letters():
    items = [[{"a": 1}, {"b": 1}]]
    assert CRF().fit(items, ["BI"]).predict_single(items[0]) == ["B", "I"]
    with pytest.raises(SemiringError, match="a label must be a string, not 0"):
        CRF().fit(items, [[0, 1]])


@pytest.mark.parametrize("options", [{"c1": 2}, {"c1": 2, "all_possible_states": True}, {"c1": 1e6}])
def test_leaving_out_the_weights_of_zero_changes_no_score(options):
    crf = CRF(max_iterations=20, **options).fit(X, Y)
    model, tokens = crf.model_, [token for sequence in X for token in sequence] * 5
    assert np.mean(model.weights == 0) > 0.5
    expected = model.layout.scores(model.weights, read_items(tokens, model.attributes))
    assert model.lattice([tokens]).emit == pytest.approx(expected)
    assert list(map(crf.predict_single, X)) == crf.predict(X).tolist()


@pytest.mark.parametrize("amount", [math.nan, 10**400])
def test_an_amount_that_is_no_float_is_named(amount):
    model = CRF(max_iterations=1).fit([[{"size": 1.0}]], [["a"]])
    with pytest.raises(SemiringError, match="size"):
        model.predict_single([{"size": amount}])
