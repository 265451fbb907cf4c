"""Grammar induction

Accuracy is the unlabelled attachment score without punctuation, on sentences of up to 10 words / on all. English runs
train on the sentences of up to 15 words in UD English EWT train, with UPOS tags, and are scored on its test file. Each
method is added to the textbook model, unless its row says otherwise. Russian and Chinese have only one file, so they
train on its tags and are scored on its trees. An iteration is an E-step and an M-step, with graphs built anew.
"""

import sys
from functools import cache, partial

import numpy as np

from semiring.runs import starts_of
from semiring.training import Shards
from tasks import dmv
from tasks.dmv import conll
from tasks.dmv.charts import Scores, best_counts, expected_counts
from tasks.dmv.comparison import METHODS
from tasks.dmv.grammar import Grammar
from tasks.dmv.recipe import Recipe
from tasks.files.conll import read_conll
from tests.benchmarks.hand_dmv import hand_e_step
from tests.benchmarks.harness import (
    Row,
    benchmark,
    data_folder,
    duration,
    megabytes,
    run_process,
    seconds,
    side_by_side,
    speed_row,
    threads,
)

TRAIN, TEST = "ewt/train", "ewt/test"
LANGUAGES = {
    "Vietnamese": ("ud/vi_vtb-ud-train", "ud/vi_vtb-ud-test"),
    "Telugu": ("ud/te_mtg-ud-train", "ud/te_mtg-ud-test"),
    "Chinese": ("ud/zh_pud-ud-test",) * 2,
    "Russian": ("ud/ru_pud-ud-test",) * 2,
}


def path_of(name):
    return data_folder() / f"{name}.conllu"


@cache
def corpus(name):
    sentences = list(read_conll(path_of(name)))
    return list(conll.tokens(sentences, "upos")), [sentence.heads() for sentence in sentences]


def scored(model, name, decoder="viterbi", words=True):
    sentences, heads = corpus(name)
    given = sentences if words else [[tag for _, tag in sentence] for sentence in sentences]
    return dmv.evaluate(sentences, heads, model.parse(given, decoder))


def both(result, who="system"):
    return f"{getattr(result.short_no_punctuation, who):.1f} / {getattr(result.no_punctuation, who):.1f}"


@cache
def textbook(max_length):
    """A grammar ten iterations in, and its batches."""
    options = {"prior": "none", "max_length": max_length, "iterations": 10}
    sentences, _ = corpus(TRAIN)
    return dmv.train(sentences, **options).grammar, Recipe.choose(sentences, dmv.Options(**options)).batches()


def iteration(grammar, batches):
    total, counts = Shards(batches).add(expected_counts, Scores.of(grammar))
    Grammar.from_counts(counts)
    return total, counts


@benchmark
def one_iteration():
    grammar, batches = textbook(40)
    tags = np.concatenate([batch.ravel() for batch in batches])
    starts = starts_of(np.concatenate([np.full(*batch.shape) for batch in batches]))
    ours, by_hand = partial(iteration, grammar, batches), partial(hand_e_step, tags, starts, *grammar.probabilities)
    (total, counts), (expected_total, expected) = ours(), by_hand()
    assert np.isclose(total, expected_total, rtol=1e-12) and all(map(np.allclose, counts, expected))

    def on_two_threads():
        with threads(2):
            return ours()

    assert all(map(np.array_equal, on_two_threads()[1], counts))
    one, theirs, two = side_by_side(ours, by_hand, on_two_threads, rounds=20)
    yield speed_row("One iteration, EWT train up to 40 words", one, theirs, "a hand-written numba E-step", 2)
    yield speed_row("The same on two threads, with the same bits", two, one, "one thread", 1.7)


@benchmark
def memory_of_an_iteration():
    script = "from tasks import dmv; dmv.train([list('abcd') * {}] * {}, prior='none', init='uniform', iterations=1)"
    run_process(sys.executable, "-c", script.format(5, 100))
    for size, n in ((2_000, 20), (1_000, 40), (250, 160)):
        peak = run_process(sys.executable, "-c", script.format(n // 4, size)).peak_bytes
        edges = size * 2 * (n**3 - n) // 3
        yield Row(
            f"Peak memory of training on 40,000 words in sentences of {n} ({edges / 1e6:.0f} million edges)",
            megabytes(peak),
        )


@benchmark
def e_step_of_each_method():
    grammar, batches = textbook(15)
    plain = [[tag for _, tag in sentence] for sentence in corpus(TRAIN)[0]]
    recipe, model = Recipe.choose(plain, dmv.Options()), dmv.train(plain, iterations=10, extended_valence=False)
    default = dmv.train(plain, iterations=10)
    jobs = {
        "textbook": (batches, expected_counts, Scores.of(grammar)),
        "deterministic annealing": (batches, expected_counts, Scores.of(grammar, temperature=2)),
        "structural annealing": (batches, expected_counts, Scores.of(grammar, locality=0.6)),
        "Viterbi EM": (batches, best_counts, Scores.of(grammar)),
        "extended valence": (batches, expected_counts, Scores.of(grammar.with_extended_valence())),
        "the universal prior": (recipe.batches(), expected_counts, Scores.of(model.grammar, model.factors)),
        "both, as in the default": (recipe.batches(), expected_counts, Scores.of(default.grammar, default.factors)),
    }
    base, *others = side_by_side(*(partial(Shards(pieces).add, *job) for pieces, *job in jobs.values()))
    for name, elapsed in zip(list(jobs)[1:], others, strict=True):
        yield Row(
            f"E-step with {name}", f"{elapsed / base:.2f}× the textbook's time", "at most 1.3×", elapsed <= 1.3 * base
        )


@benchmark
def brown_clustering():
    ours, one = side_by_side(
        lambda: dmv.brown_clusters(corpus(TRAIN)[0], 100), partial(iteration, *textbook(40)), rounds=1
    )
    figure = f"{duration(ours)}, the time of {ours / one:.0f} iterations"
    yield Row("Brown clustering of EWT train, 100 classes", figure, "under 200", ours < 200 * one)


@benchmark
def accuracy_of_each_method():
    sentences, heads = corpus(TRAIN)
    tags = [[tag for _, tag in sentence] for sentence in sentences]
    words = [[word for word, _ in sentence] for sentence in sentences]
    runs = {name: partial(dmv.train, sentences, max_length=15, **options) for name, options in METHODS.items()}
    runs |= {
        "textbook, sentences of up to 40 words": partial(dmv.train, sentences, prior="none", max_length=40),
        "default, given tags but no words": partial(dmv.train, tags),
        "untagged text: 50 Brown clusters, generic prior": partial(dmv.train, words, clusters=50),
        "supervised, textbook model": partial(dmv.estimate, sentences, heads, prior="none"),
        "supervised, with the default's classes and prior": partial(dmv.estimate, sentences, heads),
    }
    dmv.train(sentences[:50], init="model1", features=True, splits=1, viterbi=True, clusters=5, iterations=1)
    models = {}
    for name, run in runs.items():
        elapsed = seconds(lambda name=name, run=run: models.update({name: run()}))
        result = scored(models[name], TEST, words="no words" not in name)
        met = result.short_no_punctuation.system >= 70 and result.no_punctuation.system >= 65
        target = ("70 / 65", met) if name == "default" else ()
        yield Row(f"English: {name}", f"{both(result)}, trained in {duration(elapsed)}", *target)
    yield Row("English: default, minimum-risk decoding", both(scored(models["default"], TEST, "minimum-risk")))
    yield Row(
        "English: right neighbour; left neighbour",
        f"{both(result, 'right_neighbour')}; {both(result, 'left_neighbour')}",
    )


@benchmark
def other_languages():
    for language, (train, test) in LANGUAGES.items():
        trained, alone = (scored(dmv.train(corpus(train)[0], **options), test) for options in ({}, {"iterations": 0}))
        better = max(("right_neighbour", "left_neighbour"), key=partial(getattr, trained.no_punctuation))
        parts = trained.no_punctuation, trained.short_no_punctuation
        met = all(part.system > max(part.right_neighbour, part.left_neighbour) for part in parts)
        figure = f"{both(trained)} (prior alone {both(alone)})"
        yield Row(f"{language}: default", figure, f"{better.replace('_', ' ')}, {both(trained, better)}", met)
