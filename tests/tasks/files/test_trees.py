import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semiring import LimitError, SemiringError
from tasks.files.trees import Tree, read_trees
from tests.tasks.parsing.strategies import trees

CLEAN = "(ROOT (S (NP (PRP It)) (VP (VBD rained)) (. .)))"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "trees.ptb"
        path.write_bytes(text.encode(encoding))
        return [str(tree) for tree in read_trees(path)]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "( (S (NP-SBJ-1 (PRP It)) (VP=2 (VBD rained) (SBAR (-NONE- 0) (S (-NONE- *T*-1)))) (. .)) )\n\n\n",
        "((S(NP(PRP It))(VP(VBD rained))(. .)))",
        "\ufeff(TOP\r\n\t(S (NP ( PRP It ) )  \r\n\r\n (\nVP (VBD\nrained)) (. .)))\r\n",
        "*x* Copyright (C) 1990 *x*\n# sentence (1)\n<S ID=1>\n" + CLEAN + "\n</S>",
        CLEAN.replace(" (", "\u00a0("),
    ],
)
def test_trees_are_read_as_the_treebank_means_them(read, text):
    assert read(text) == [CLEAN]


def test_several_trees_may_share_a_line(read):
    assert read(f"{CLEAN} {CLEAN}(NN a)") == [CLEAN, CLEAN, "(NN a)"]


def test_brackets_are_words_in_memory_and_escapes_in_files():
    text = "(NP (-LRB- -LRB-) (SYM :-RRB-) (# #) (NN-HL a-b))"
    tree = Tree.from_string(text)
    assert tree.tagged() == [("(", "-LRB-"), (":)", "SYM"), ("#", "#"), ("a-b", "NN-HL")]
    assert str(tree) == text
    assert str(tree.retagged("ABCD")) == "(NP (A -LRB-) (B :-RRB-) (C #) (D a-b))"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{CLEAN}\n{CLEAN[:-1]}", "line 2: the tree that starts here is never closed"),
        (f"{CLEAN[:-1]}\n{CLEAN}", "line 2: a new tree starts, but the one from line 1 lacks"),
        ("( (NP (NN a))\n( (NP (NN b)))", "line 2: a bracket has no label; does the tree from line 1"),
        (f"{CLEAN}\n{CLEAN})", "line 2: a '\\)' closes nothing"),
        ("It rained .", "line 1: expected a tree in brackets, found 'It'"),
        ("(NP\n(NNP New York))", "line 2: the word 'New' is not alone under a tag"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(read, text, message):
    with pytest.raises(SemiringError, match=f"trees.ptb, {message}"):
        read(text)


def test_another_encoding_is_refused(read):
    with pytest.raises(SemiringError, match="--encoding"):
        read("(NN café)", "cp1252")


def test_a_tree_2000_deep(read, monkeypatch):
    text = "(X " * 2000 + "(NN a)" + ")" * 2000
    assert read(text) == [text]
    tree = Tree.from_string(text)
    assert {pickle.loads(pickle.dumps(tree))} == {tree}
    assert tree.retagged(["T"]).tagged() == [("a", "T")]
    monkeypatch.setenv("SEMIRING_MAX_NESTING", "1000")
    with pytest.raises(LimitError, match=r"line 1.*SEMIRING_MAX_NESTING"):
        read(text)


@given(trees())
def test_writing_then_reading_is_the_identity(tree):
    assert Tree.from_string(str(tree)) == tree


@given(st.lists(st.sampled_from(["(", "(", ")", ")", " ", "\n", "NP", "-NONE-", "ROOT", "a", "="])).map("".join))
def test_any_text_gives_a_tree_or_our_error(text):
    try:
        tree = Tree.from_string(text)
    except SemiringError:
        return
    assert Tree.from_string(str(tree)).words() == tree.words()


@pytest.mark.parametrize("word", ["\u3000", " "])
def test_a_word_may_be_a_space(word):
    tree = Tree("S", (Tree("NN", ("a",)), Tree("PU", (word,))))
    assert Tree.from_string(str(tree)) == tree


def test_bare_brackets_as_words_are_refused_but_a_failed_parse_is_not(read):
    with pytest.raises(SemiringError, match=r"line 2: .*-LRB-"):
        read("(S (NN a)\n(-LRB- () (NN b) (-RRB- )))")
    assert read("(())\n(ROOT ())") == ["(ROOT)"] * 2
