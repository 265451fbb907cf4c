"""What holds for every kind of tagger."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from semiring import LimitError, SemiringError
from semiring.storage import read_archive, write_archive
from tasks import tagging
from tests.tasks.tagging.conftest import KINDS, SENTENCES, trained, words_of

DECODERS = ["viterbi", "posterior", "beam", "greedy"]
ODD = [["Zorbs", "glimmered", "7", "times"], [], ["watch"], ["", "İß ΟΔΟΣ", "\u2028", "猫", "\ud800", "x" * 5000]]


def test_it_learns_the_sample(tagger):
    result = tagging.evaluate(tagger, SENTENCES)
    assert result.accuracy > (75 if tagger.options.unknown == "classes" else 93)
    assert (result.suboptimal, result.unknown_words, result.unknown_accuracy) == (0, 0, None)


@pytest.mark.parametrize("decoder", DECODERS)
def test_any_words_get_a_full_tagging_alone_as_in_a_batch(tagger, decoder):
    found = tagger.tag(ODD, decoder)
    assert list(map(len, found)) == list(map(len, ODD))
    assert found == [tagger.tag([words], decoder)[0] for words in ODD]
    assert tagger.tag([], decoder) == []


def test_every_query_equals_enumeration(tagger):
    words = ["They", "light", "zorbs"]
    numbered = list(itertools.product(range(len(tagger.tags)), repeat=3))
    named = [[tagger.tags[tag] for tag in tags] for tags in numbered]
    scores = np.array(tagger.scores([words] * len(named), named))
    log_joint = (scores - np.logaddexp.reduce(scores)).reshape((len(tagger.tags),) * 3)
    joint = np.exp(log_joint)
    single = [joint.sum(axis=(1, 2)), joint.sum(axis=(0, 2)), joint.sum(axis=(0, 1))]
    np.testing.assert_allclose(tagger.marginals([[], words])[1], single, atol=1e-9)
    np.testing.assert_allclose(
        tagger.pair_marginals([["a"], words])[1], [joint.sum(axis=2), joint.sum(axis=0)], atol=1e-9
    )
    assert tagger.scores([words], tagger.tag([words])) == pytest.approx([scores.max()])
    assert tagger.tag([words], "beam", beam=1000) == tagger.tag([words])
    assert tagger.tag([words], "posterior") == [[tagger.tags[row.argmax()] for row in single]]
    (best,) = tagger.nbest([words], 6)
    assert [one.score for one in best] == pytest.approx(sorted(scores[scores > -np.inf], reverse=True)[:6])
    for one in best:
        assert one.log_probability == pytest.approx(log_joint.flat[named.index(one.tags)], abs=1e-9)


def test_it_survives_saving_pickling_and_threads(tagger, tmp_path):
    sentences = words_of(SENTENCES) + ODD
    expected = tagger.nbest(sentences, 2)
    tagger.save(tmp_path / "model")
    loaded = tagging.load(tmp_path / "model")
    assert (loaded.options, loaded.history) == (tagger.options, tagger.history)
    assert pickle.loads(pickle.dumps(tagger)).nbest(sentences, 2) == expected
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: loaded.tag(sentences), range(8))) == [tagger.tag(sentences)] * 8


def test_an_array_of_the_wrong_size_or_range_is_refused_on_loading(tagger, tmp_path):
    tagger.save(tmp_path / "model")
    archive = read_archive(tmp_path / "model")
    for name, array in dict(archive.arrays).items():
        for spoilt in [array[1:], *([array + 10**6] if array.dtype.kind == "i" else [])]:
            changed = type(archive)(archive.kind, archive.fields, {**archive.arrays, name: spoilt})
            write_archive(tmp_path / "spoilt", changed)
            with pytest.raises(SemiringError, match="not a valid tagging model"):
                tagging.load(tmp_path / "spoilt")


@pytest.mark.parametrize("kind", KINDS)
def test_one_sentence_or_one_tag_is_enough_and_nothing_is_not(kind):
    assert tagging.train([[("a", "X")]], **KINDS[kind]).tag([["a", "b"]]) == [["X", "X"]]
    model = tagging.train([[], [("dogs", "N"), ("bark", "V")]], **KINDS[kind])
    assert model.tag([["dogs", "bark"]]) == [["N", "V"]]
    with pytest.raises(SemiringError, match="no tagged words"):
        tagging.train([[]], **KINDS[kind])


def test_tagging_reads_only_a_little_ahead():
    endless = itertools.cycle(words_of(SENTENCES))
    assert len(next(trained("hmm").stream(endless))) == len(SENTENCES[0])


def test_a_sentence_past_the_limit_is_refused(monkeypatch):
    model = trained("hmm")
    monkeypatch.setenv("SEMIRING_MAX_SEQUENCE", "10")
    with pytest.raises(LimitError):
        model.tag([["a"] * 11, ["a"]])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: tagging.train([["an", "ox"]]), "sentence 1 is not a list of"),
        (lambda: tagging.train([[("a", 1)]]), "a tag must be a string"),
        (lambda: tagging.train(SENTENCES, "svm"), "model must be one of"),
        (lambda: tagging.train(SENTENCES, "crf", order=2), "order is an option of hmm and memm"),
        (lambda: tagging.train(SENTENCES, "hmm", features=len), "features are for"),
        (lambda: tagging.train(SENTENCES, builtin_features=False), "needs a function"),
        (lambda: trained("hmm").tag(["dogs bark"]), "split it into words"),
        (lambda: trained("hmm").tag([[1]]), "a word must be a string"),
        (lambda: trained("hmm").tag([["a"]], "best"), "decoder must be one of"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(SemiringError, match=message):
        mistake()


@pytest.mark.parametrize("path", ["train.conllu", Path("train.conllu")])
def test_a_path_in_place_of_sentences_names_the_reader(path):
    tagger = tagging.train(SENTENCES, "baseline")
    for call in (tagging.train, lambda dev: tagging.train(SENTENCES, dev=dev), partial(tagging.evaluate, tagger)):
        with pytest.raises(SemiringError, match=r"tagging\.read"):
            call(path)
