"""p(tag | word) from the spelling alone, for the words that training showed rarely or never."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring import loglinear
from semiring.loglinear import Array, Decisions, KeyIndex, Layout, NameIndex, Rows, normalise
from tasks.files.model_file import SavedModel
from tasks.tagging.corpus import Corpus
from tasks.tagging.lexicon import COLUMNS, Lexicon
from tasks.tagging.lexicon_counts import LexiconCounter, folds_of
from tasks.tagging.spelling import spell
from tasks.tagging.templates import OF_WORD
from tasks.tagging.weights import Weights, finite, layout_contents, load_layout
from tasks.tagging.words import Words

# A guesser learns from the words that were seen at most this often.
CLASSED, _SUFFIXED, _LEARNED_FROM = 5, 10, 20
_LONGEST_SUFFIX = 10
_ANY = ""


def _rare_pairs(corpus: Corpus, most: int) -> list[Array]:
    """The corpus's pairs for the words seen at most this often, or for the rarest words if there are none."""
    words, _, counts = corpus.pairs
    totals = np.bincount(words, counts)
    return [column[totals[words] <= max(most, totals.min())] for column in corpus.pairs]


def word_class(word: str) -> str:
    if any(map(str.isdigit, word)):
        if word.isdigit():
            return f"{len(word)} digits" if len(word) in (2, 4) else "digits"
        return "digits and letters" if any(map(str.isalpha, word)) else "digits and marks"
    if not any(map(str.isalpha, word)):
        return "marks"
    case = "capitals" if word.isupper() else "capitalised" if word[0].isupper() else "small"
    return case + (" with a hyphen" if "-" in word else " with a stop" if "." in word else "")


def _contexts(kind: str, word: str) -> list[str]:
    """What a word has in common with others, from the least that it can to the most."""
    if kind == "classes":
        return [_ANY, word_class(word)]
    if kind == "suffixes":
        case = "X" if word[:1].isupper() else "x"
        return [_ANY, case, *(case + word[-size:] for size in range(1, min(len(word), _LONGEST_SUFFIX) + 1))]
    return [_ANY]


@dataclass(frozen=True, eq=False)
class CountingGuesser:
    """Relative frequencies in ever narrower contexts, each mixed with the estimate so far (Brants 2000):

    p(tag | context) = (frequency(tag | context) + theta · p(tag | wider context)) / (1 + theta)
    """

    kind: str
    contexts: NameIndex
    layout: Layout
    frequencies: Array
    theta: float

    @staticmethod
    def train(corpus: Corpus, kind: str) -> CountingGuesser:
        tag_count = len(corpus.tags)
        words, tags, counts = _rare_pairs(corpus, {"classes": CLASSED, "suffixes": _SUFFIXED}.get(kind, 1))
        contexts = NameIndex()
        rows = contexts.rows((_contexts(kind, word) for word in corpus.text.words.take(words)), grow=True)
        sizes = np.diff(rows.starts)
        pairs, pair_of = np.unique(rows.columns * np.int64(tag_count) + np.repeat(tags, sizes), return_inverse=True)
        totals = np.bincount(pair_of, np.repeat(counts, sizes))
        context, tag = np.divmod(pairs, tag_count)
        theta = float(np.std(np.bincount(*corpus.pairs[1:]) / len(corpus.gold), ddof=1)) if tag_count > 1 else 0.0
        layout = Layout.of_pairs(len(contexts), tag_count, context, tag)
        frequencies = totals / np.bincount(context, totals)[context]
        return CountingGuesser(kind, contexts, layout, frequencies, theta if kind == "suffixes" else 0.0)

    def probabilities(self, words: Words, spelt: Array) -> Array:
        rows = self.contexts.rows(_contexts(self.kind, word) for word in words).without_unknown()
        sizes = np.diff(rows.starts)
        narrower = np.repeat(rows.starts[1:] - 1, sizes) - np.arange(len(rows.columns))
        shares = (self.theta / (1 + self.theta)) ** narrower / (1 + self.theta)
        shares[rows.starts[:-1]] *= 1 + self.theta
        return self.layout.scores(self.frequencies, Rows(rows.starts, rows.columns, shares))

    def contents(self) -> dict[str, Any]:
        return {
            "contexts": self.contexts.names,
            "frequencies": self.frequencies,
            "theta": self.theta,
            **layout_contents(self.layout),
        }

    @staticmethod
    def load(saved: SavedModel, kind: str, tag_count: int) -> CountingGuesser:
        contexts, theta = NameIndex(saved.field("contexts", list[str])), saved.field("theta", float)
        layout = load_layout(saved, len(contexts), tag_count)
        frequencies = finite(saved, "frequencies", np.float64, (layout.size,))
        saved.require(_ANY in contexts.columns and 0 <= theta <= 1, "its guesser of unknown words is not whole")
        return CountingGuesser(kind, contexts, layout, frequencies, theta)


@dataclass(frozen=True, eq=False)
class LogLinearGuesser:
    """A classifier over affixes, shape, and the tags of the word's other casings and relatives."""

    lexicon: Lexicon
    weights: Weights

    @staticmethod
    def train(corpus: Corpus, seed: int) -> tuple[LogLinearGuesser, Array]:
        """The guesser, and its p(tag | word) for the corpus's own words, each as if it were unknown."""
        spelt = spell(corpus.text.words)
        counter = LexiconCounter(spelt, corpus.text.tokens, corpus.gold, len(corpus.tags))
        # Words, not sentences, are held out, so that each is described as an unknown word would be.
        folds = np.random.default_rng(seed).permutation(folds_of(len(spelt)))
        described = np.empty((len(spelt), COLUMNS), np.uint64)
        for fold, lexicon in enumerate(counter.held_out(folds[corpus.text.tokens])):
            described[folds == fold] = lexicon.describe(spelt[folds == fold])
        keys = OF_WORD.keys_of_words(described)
        words, tags, counts = _rare_pairs(corpus, _LEARNED_FROM)
        index = KeyIndex.of(keys[words.repeat(np.minimum(counts, 2))], 2 if counts.sum() > 5000 else 1)
        columns, layout = index.find(keys), Layout(len(index), len(corpus.tags))
        batches = Decisions(Rows.fixed(columns[words.repeat(counts)]), tags.repeat(counts)).split(128, seed)
        passes = int(np.clip(300_000 // counts.sum(), 3, 30))
        options = loglinear.Options(method="adagrad", iterations=passes, rate=0.1, dropout=0.2, seed=seed)
        fit = loglinear.train(batches, layout, options, description="Guesser")
        guesser = LogLinearGuesser(counter.lexicon(), Weights.trained(index, layout, fit.weights))
        return guesser, np.exp(normalise(guesser.weights.scores_of_keys(keys)))

    def probabilities(self, words: Words, spelt: Array) -> Array:
        return np.exp(normalise(self.weights.scores_of_keys(OF_WORD.keys_of_words(self.lexicon.describe(spelt)))))

    def contents(self) -> dict[str, Any]:
        return self.lexicon.contents() | self.weights.contents()

    @staticmethod
    def load(saved: SavedModel, tag_count: int) -> LogLinearGuesser:
        return LogLinearGuesser(Lexicon.load(saved), Weights.load(saved, tag_count))
