import logging
import math
import random

import numpy as np
import pytest

from semiring import LimitError, SemiringError
from tasks import parsing
from tests.tasks.parsing.conftest import TREEBANK

GRAMMAR = """
# Long rules, words among symbols, and a symbol that has both words and phrases.
S -> NP VP [1.0]
NP -> 'I' [0.3] | Det N [0.5] | NP PP [0.2]
VP -> V NP [0.6] | V NP PP [0.3] \\
    | V [0.1]
PP -> "with" NP [1.0]
Det -> 'a' [1.0]
N -> 'man' [.5] | 'telescope' [5e-1]
V -> 'saw' [1]
"""
WORDS = ["I", "saw", "a", "man", "with", "a", "telescope"]
ON_VERB, ON_NOUN = 0.3 * 0.3 * 0.25**2, 0.3 * 0.6 * 0.2 * 0.25**2


def test_a_written_grammar_answers_every_query(tmp_path):
    parsing.grammar_from_string(GRAMMAR).save(tmp_path / "model")
    parser = parsing.load(tmp_path / "model")
    (parses,) = parser.kbest([WORDS], 5)
    assert str(parses[0].tree) == "(S (NP I) (VP (V saw) (NP (Det a) (N man)) (PP with (NP (Det a) (N telescope)))))"
    assert [math.exp(parse.score) for parse in parses] == pytest.approx([ON_VERB, ON_NOUN])
    assert parser.log_probability([WORDS, ["man"]]) == pytest.approx([math.log(ON_VERB + ON_NOUN), -math.inf])
    certain = [("S", 0, 7), ("NP", 0, 1), ("VP", 1, 7), ("NP", 2, 4), ("PP", 4, 7), ("NP", 5, 7)]
    expected = dict.fromkeys(certain, 1) | {("NP", 2, 7): ON_NOUN / (ON_VERB + ON_NOUN)}
    assert parser.span_marginals([WORDS]) == [pytest.approx(expected)]


def test_a_sentence_with_no_parse_gets_a_flat_tree_and_is_reported(caplog):
    with caplog.at_level(logging.WARNING):
        parses = parsing.grammar_from_string(GRAMMAR).best([WORDS, ["man", "bites"], ["a"]])
    assert (str(parses[1].tree), parses[1].score) == ("(S (N man) (X bites))", -math.inf)
    assert "2 sentences have no parse" in caplog.text and "sentence 2" in caplog.text


def test_unary_cycles_are_summed_and_long_chains_are_followed():
    cycle = parsing.grammar_from_string("S -> A [1]\nA -> S [0.5] | 'a' [0.5]")
    assert cycle.log_probability([["a"]]) == pytest.approx([0], abs=1e-9)
    assert [str(parse.tree) for parse in cycle.kbest([["a"]], 2)[0]] == ["(S (A a))", "(S (A (S (A a))))"]
    chain = "\n".join(f"A{i} -> A{i + 1} [0.001] | 'b' [0.999]" for i in range(9)) + "\nA9 -> 'a' [1]"
    assert parsing.grammar_from_string(chain).best([["a"]])[0].score == pytest.approx(9 * math.log(0.001))
    with pytest.raises(SemiringError, match="unary rules from S"):
        parsing.grammar_from_string("S -> S [0.999] | 'a' [0.001]")


@pytest.mark.parametrize("seed", range(10))
def test_the_best_scores_are_nltks(seed):
    nltk = pytest.importorskip("nltk")
    draw = random.Random(seed)
    symbols, lines = ["S", "A", "B", "'a'", "'b'"], []
    for parent in symbols[:3]:
        sides = sorted({" ".join(draw.choices(symbols, k=draw.randint(1, 4))) for _ in range(5)} | {"'a'", "A B"})
        shares = np.array([draw.random() + 0.5 for _ in sides])
        lines += [f"{parent} -> {side} [{share:.6f}]" for side, share in zip(sides, shares / shares.sum(), strict=True)]
    sentences = [draw.choices("aab", k=length) for length in range(1, 7)]
    peer = nltk.ViterbiParser(nltk.PCFG.fromstring("\n".join([*lines, "Z -> 'b' [1.0]"])))
    expected = [max((math.log(tree.prob()) for tree in peer.parse(words)), default=-math.inf) for words in sentences]
    assert [parse.score for parse in parsing.grammar_from_string("\n".join(lines)).best(sentences)] == pytest.approx(
        expected
    )


def test_each_tag_has_a_distribution_over_words_and_classes(pcfg):
    lexicon = pcfg.lexicon
    known = lexicon.probabilities(lexicon.words).sum(axis=0)
    classes = lexicon._smoothed(np.arange(len(lexicon.classes)) + len(lexicon.words)).sum(axis=0) / lexicon.totals
    assert known + classes == pytest.approx(1)
    assert (lexicon.probabilities(["wig", "Unheard-0f"]) > 0).all()


def test_parents_and_siblings_limit_the_grammar():
    def parses(tree, words, **options):
        parser = parsing.train([tree], model="pcfg", refine=False, **options)
        return math.isfinite(parser.best([list(words)], [list(words.upper())])[0].score)

    flat = "(S (A a) (B b) (B b) (B b) (C c))"
    assert parses(flat, "abbbbbc", siblings=1) and not parses(flat, "abbbbbc", siblings=3)
    nested = "(S (N (A a)) (V (N (B b))))"
    assert parses(nested, "ba", parents=False) and not parses(nested, "ba", parents=True)


def test_kbest_lists_a_tree_once_however_its_symbols_are_split():
    parser = parsing.train(["(S (VP (RB a) (RB a) (VB b)))", "(S (VP (RB a) (RB a) (VBD c)))"], model="pcfg")
    words, tags = [["a", "a", "b"]], [["RB", "RB", "VB"]]
    assert parser.hypergraph(words, tags).count() == [2]
    assert parser.kbest(words, 5, tags) == [parser.best(words, tags)]


def test_a_chart_past_the_limit_is_refused(pcfg, monkeypatch):
    monkeypatch.setenv("SEMIRING_MAX_CHART_BYTES", "1M")
    with pytest.raises(LimitError, match=r"sentence 2: the chart of its 400 words.*SEMIRING_MAX_CHART_BYTES"):
        pcfg.parse([TREEBANK[0].words(), ["the"] * 400])


@pytest.mark.parametrize("length", [1, 2, 70, 200])
def test_a_long_sentence_has_its_closed_form_probability_in_any_batch(length):
    parser = parsing.grammar_from_string("S -> S S [0.001] | 'a' [0.999]")
    trees = math.comb(2 * length - 2, length - 1) // length
    expected = math.log(trees) + (length - 1) * math.log(0.001) + length * math.log(0.999)
    assert parser.log_probability([["a"] * length, [], ["a"]]) == pytest.approx(
        [expected, -math.inf, math.log(0.999)], abs=1e-9
    )
    assert sum(parser.span_marginals([["a"] * length])[0].values()) == pytest.approx(2 * length - 1)
