import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semiring import SemiringError
from semiring.runs import as_lists
from tasks import dmv
from tasks.dmv.punctuation import with_punctuation, without_punctuation
from tasks.dmv.tagsets import is_punctuation
from tasks.dmv.text import Text
from tests.grammars.test_dmv import projective_trees
from tests.tasks.dmv.conftest import is_projective_tree


@pytest.mark.parametrize(
    ("word", "tag", "expected"),
    [
        (",", "PUNCT", True),
        ("", "punct", True),
        ("", "``", True),
        ("", "-LRB-", True),
        ("", ":", True),
        ("", "$,", True),
        ("。", "Z", True),
        ("?!", "_", True),
        ("%", "SYM", False),
        ("&", "CC", False),
        ("'", "POS", False),
        ("#", "#", False),
        ("$", "$", False),
        ("dog", "_", False),
    ],
)
def test_what_is_punctuation(word, tag, expected):
    assert is_punctuation(word, tag) == expected


@given(st.lists(st.lists(st.sampled_from(["X", "PUNCT"]), max_size=9).filter(lambda s: s.count("X") <= 5)), st.data())
def test_attaching_punctuation_gives_one_projective_tree_and_keeps_the_words_heads(sentences, data):
    text = Text.of(sentences)
    trees = [data.draw(st.sampled_from(projective_trees(sentence.count("X")))) for sentence in sentences]
    heads = np.array([head for tree in trees for head in tree], int)
    attached = with_punctuation(text, heads)
    assert all(map(is_projective_tree, as_lists(attached, text.token_starts)))
    assert without_punctuation(text, attached).tolist() == heads.tolist()


def test_a_comma_joins_the_phrase_that_it_sets_off():
    text = Text.of([["ADV", ",", "VERB", ",", "VERB", "."]])
    assert with_punctuation(text, np.array([2, 0, 2])).tolist() == [3, 1, 0, 5, 3, 3]


def test_a_hyphen_is_no_boundary():
    text = Text.of([[("a", "X"), ("-", "PUNCT"), ("b", "X"), (",", "PUNCT"), ("c", "X")], [("d", "X")]])
    assert text.opens_fragment.tolist() == [True, False, True, True]


@pytest.mark.parametrize("sentences", [["DET NOUN"], [[1, 2]], [[("a", "b", "c")]], [None]])
def test_other_shapes_of_input_are_refused(sentences):
    with pytest.raises(SemiringError, match="tag"):
        Text.of(sentences)


def test_pairs_may_be_lists_as_json_gives_them():
    assert Text.of([[("a", "X"), ["a", "X"], ["b", "X"]]]).tokens.tolist() == [0, 0, 1]


def test_evaluation_counts_by_hand():
    sentences = [["DET", "NOUN", "PUNCT", "VERB", "PUNCT"], ["NOUN"] * 11]
    gold = [[2, 4, 2, 0, 4], list(range(11))]
    result = dmv.evaluate(sentences, gold, [[2, 0, 2, 2, 2], gold[1]])
    assert result.all_tokens == dmv.Accuracy(16, 100 * 13 / 16, 100 * 1 / 16, 100 * 13 / 16)
    assert result.no_punctuation == dmv.Accuracy(14, 100 * 12 / 14, 100 * 3 / 14, 100 * 11 / 14)
    assert result.short_all_tokens == dmv.Accuracy(5, 40.0, 20.0, 40.0)
    assert result.short_no_punctuation == dmv.Accuracy(3, 100 / 3, 100.0, 0.0)


def test_evaluation_without_short_sentences_has_no_score_for_them():
    heads = [list(range(11))]
    assert dmv.evaluate([["X"] * 11], heads, heads).short_all_tokens == dmv.Accuracy(0, None, None, None)
    with pytest.raises(SemiringError, match="sentence 1 needs 11 heads"):
        dmv.evaluate([["X"] * 11], heads, [[0]])
