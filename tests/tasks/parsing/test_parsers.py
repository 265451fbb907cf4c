"""What both parsers promise."""

import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from semiring import LimitError, SemiringError
from semiring.storage import Archive, read_archive, write_archive
from tasks import parsing
from tasks.parsing import Sentence, Tree
from tests.tasks.parsing.conftest import TREEBANK, tags_of

WORDS = [tree.words() for tree in TREEBANK]
MODELS = pytest.mark.parametrize("model", ["history", "pcfg"])


def test_unknown_words_and_tags_get_a_full_tree(parser):
    words = ["the", "Zyx", "questioned", "the", "(1)"]
    assert parser.parse([words])[0].words() == words
    tags = ["DT", "NEW", "VBD", "DT", "NN"]
    (parse,) = parser.best([words], [tags])
    assert parse.tree.tagged() == list(zip(words, tags, strict=True))
    assert math.isfinite(parse.score)


def test_results_do_not_depend_on_the_batch_or_the_thread(parser):
    together = parser.best([[], *WORDS])
    assert together[0].tree == Tree("ROOT")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda words: parser.best([words])[0], WORDS)) == together[1:]
    assert parser.parse([]) == []


def test_kbest_is_distinct_and_in_order(parser):
    (parses,) = parser.kbest(WORDS[:1], 5)
    assert parses[0] == parser.best(WORDS[:1])[0]
    assert 2 <= len({parse.tree for parse in parses}) == len(parses) <= 5
    assert all(better.score >= worse.score for better, worse in itertools.pairwise(parses))


def test_an_endless_input_streams(parser):
    parses = parser.stream(itertools.repeat(Sentence(WORDS[0])))
    assert next(parses)[0].tree.words() == WORDS[0]


def test_a_sentence_of_200_words(parser):
    words = ["the", "ink"] + ["in", "ink"] * 99
    (parse,) = parser.best([words])
    assert len(words) == 200 and parse.tree.words() == words and math.isfinite(parse.score)


def test_a_sentence_past_the_limit_is_refused(parser):
    with pytest.raises(LimitError, match=r"sentence 2 comes to 80,000 words.*SEMIRING_MAX_SENTENCE"):
        parser.parse([["a"], ["a"] * 80_000])


@pytest.mark.parametrize(
    ("words", "tags", "message"),
    [
        (["the judge"], None, "must be a list of strings"),
        ([["a", ""]], None, "none of them empty"),
        ([[("a", "DT")]], None, "must be a list of strings"),
        ([["a"]], [["DT", "NN"]], "1 words but 2 tags"),
        ([["a"]], [], "no list of tags"),
        (TREEBANK, None, "tree.words"),
    ],
)
def test_bad_sentences_are_refused(history, words, tags, message):
    with pytest.raises(SemiringError, match=message):
        history.parse(words, tags)


@MODELS
def test_the_smallest_treebanks(model):
    with pytest.raises(SemiringError, match="no trees"):
        parsing.train(["( (S (-NONE- *)))"], model=model)
    with pytest.raises(SemiringError, match="tree 2: the word 'b'"):
        parsing.train(["(T a)", "(S b (T a))"], model=model)
    assert str(parsing.train(["(T a)"], model=model).parse([["b"]])[0]) == "(ROOT (T b))"


@MODELS
def test_a_tree_2000_deep_is_trained_on(model):
    parser = parsing.train(["(X (T a) " * 2000 + ")" * 2000], model=model)
    assert any(str(parse.tree) == "(ROOT (X (T a) (X (T a) (X (T a)))))" for parse in parser.kbest([["a"] * 3], 20)[0])


def test_nltk_trees_are_accepted():
    nltk = pytest.importorskip("nltk")
    parser = parsing.train([nltk.Tree.fromstring(str(tree)) for tree in TREEBANK], model="pcfg")
    assert parser.parse(WORDS[-2:]) == TREEBANK[-2:]


def test_saved_and_pickled_parsers_agree(parser, tmp_path):
    parser.save(tmp_path / "model")
    for copy in (parsing.load(tmp_path / "model"), pickle.loads(pickle.dumps(parser))):
        assert copy.best(WORDS) == parser.best(WORDS)
        assert copy.history == parser.history


def test_a_model_whose_arrays_do_not_fit_is_refused(parser, tmp_path):
    parser.save(tmp_path / "model")
    archive = read_archive(tmp_path / "model")
    for name, array in archive.arrays.items():
        changes = [array[:-1], *[array + 10**6] * (array.dtype.kind == "i"), np.zeros(array.shape, np.float16)]
        for changed in changes:
            write_archive(tmp_path / "bad", Archive(archive.kind, archive.fields, {**archive.arrays, name: changed}))
            with pytest.raises(SemiringError, match="not a valid parsing model"):
                parsing.load(tmp_path / "bad")


@pytest.mark.parametrize(("model", "least"), [("history", 68), ("pcfg", 60)])
def test_accuracy_on_a_part_of_gum(data, model, least):
    train, dev = (list(parsing.read_trees(data / "gum" / f"{part}.ptb")) for part in ("train", "dev"))
    dev = [tree for tree in dev if len(tree.words()) <= 20]
    found = parsing.train(train[::4], model=model).parse([tree.words() for tree in dev], map(tags_of, dev))
    assert parsing.evaluate(dev, found).f1 > least


def test_a_deep_unary_chain_in_the_treebank_does_not_stall_the_search():
    deep = parsing.Tree.from_string("(ROOT (S " + "(A " * 500 + "(N a)" + ")" * 500 + " (V b)))")
    parser = parsing.train([deep], model="history", iterations=2)
    assert parser.score(deep) > -math.inf
    for parse in parser.kbest([["a", "b"]], 3)[0]:
        assert parse.tree.words() == ["a", "b"] and str(parse.tree).count("(") < 40


def test_a_saved_pcfg_with_endless_unary_chains_is_refused(tmp_path):
    parsing.train(["(T a)"], model="pcfg").save(tmp_path / "model")
    archive = read_archive(tmp_path / "model")
    archive.fields["sizes"][-1] = 99_999
    write_archive(tmp_path / "model", archive)
    with pytest.raises(SemiringError, match="sizes do not fit"):
        parsing.load(tmp_path / "model")


@pytest.mark.parametrize("form", [np.array, tuple, iter])
def test_words_and_tags_may_be_any_iterables(parser, form):
    words, tags = ["the", "judge", "read"], ["DT", "NN", "VBD"]
    assert parser.best([form(words)], [form(tags)]) == parser.best([words], [tags])
