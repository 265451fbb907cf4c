"""The taggers that count: the hidden Markov model, and the baseline, which is one with no transitions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from grammars import candidate_trellis
from semiring import compiled, limits
from semiring.loglinear import Array, KeyIndex, Rows
from semiring.runs import starts_of
from tasks.files.model_file import SavedModel
from tasks.tagging.corpus import Corpus, Text
from tasks.tagging.guessers import CLASSED, CountingGuesser, LogLinearGuesser
from tasks.tagging.lattices import Trellis, likeliest
from tasks.tagging.options import Options
from tasks.tagging.spelling import CAPITAL, INITIAL, spell
from tasks.tagging.tagger import TrainedTagger
from tasks.tagging.transitions import Transitions
from tasks.tagging.weights import finite
from tasks.tagging.words import Words

_GUESS_COUNT = 1.0  # the guesser's opinion of a known word counts as this many tokens
_LEAST_LEXICALISED = 10  # tokens
_KNOWN_SHARE = 0.004  # a tag is ruled out if it is this much less likely than the word's likeliest
_UNKNOWN_SHARE = 0.01
_MOST_GUESSES = 12
_NO_GUESSES = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0)


@dataclass(frozen=True, eq=False, repr=False)
class HiddenMarkovTagger(TrainedTagger):
    """By Bayes' rule, p(word | state) = count(word) · p(tag | word) / count(state), and an unknown word counts 1.

    Row w of `emissions` has the states of `vocabulary[w]` and their scores; an empty row leaves it to the guesser.
    """

    transitions: Transitions
    emissions: Rows
    guesser: CountingGuesser | LogLinearGuesser
    open_states: Array  # [tag, capitalised]: the state of a word that has none of its own
    state_counts: Array

    @property
    def tokens_a_chunk(self) -> int:
        return 8192  # a longer trellis leaves the cache

    @staticmethod
    def train(corpus: Corpus, options: Options) -> HiddenMarkovTagger:
        text, tag_count = corpus.text, len(corpus.tags)
        limits.CHART_BYTES.check(16 * len(text.words) * tag_count, "the table of words and tags")
        seen_words, seen_tags, seen_counts = corpus.pairs
        counts = np.zeros((len(text.words), tag_count), np.float32)
        counts[seen_words, seen_tags] = seen_counts
        totals = counts.sum(axis=1)
        baseline = options.model == "baseline"
        classes = np.zeros(len(counts), np.int64) if baseline else _word_classes(text, totals, options.lexicalised)
        guesser: CountingGuesser | LogLinearGuesser
        if options.unknown == "loglinear" and not baseline:
            guesser, guesses = LogLinearGuesser.train(corpus, options.seed)
            counts += _GUESS_COUNT * guesses * (classes < 2)[:, None]
        else:
            guesser = CountingGuesser.train(corpus, "none" if baseline else options.unknown)
        # States are sorted by tag. Every tag has the open classes, so that any word can take it.
        width, opened = max(classes.max() + 1, 2), 1 if baseline else 2
        open_codes = np.arange(tag_count)[:, None] * width + np.arange(2) % opened
        seen_codes = seen_tags * width + classes[seen_words]
        codes = np.union1d(open_codes, seen_codes)
        open_states = codes.searchsorted(open_codes).astype(np.int32)

        def states_of(tokens: Array) -> Array:
            return codes.searchsorted(corpus.gold[tokens] * width + classes[text.tokens[tokens]])

        state_counts: Array
        if baseline:
            transitions, state_counts = Transitions.flat(corpus, options.seen_trigrams), np.ones(tag_count)
            totals[:] = 1
        else:
            tag_of_state = np.append(codes // width, tag_count).astype(np.int32)
            transitions = Transitions.estimate(text, states_of, tag_of_state, options.order, options.smoothing)
            state_counts = np.bincount(codes.searchsorted(seen_codes), seen_counts, len(codes)) + 0.5
        shares = counts / counts.sum(axis=1, keepdims=True)
        word, tag = likeliest(shares, _KNOWN_SHARE, _MOST_GUESSES)
        if options.unknown == "classes":
            word, tag = word[totals[word] > CLASSED], tag[totals[word] > CLASSED]
        state = np.searchsorted(codes, tag * width + classes[word])
        scores = np.log(totals[word] * shares[word, tag] / state_counts[state])
        emissions = Rows(starts_of(np.bincount(word, minlength=len(counts))), state, scores)
        return HiddenMarkovTagger(
            corpus.tags, list(text.words), options, None, transitions, emissions, guesser, open_states, state_counts
        )

    def lattice(self, text: Text) -> Trellis:
        counts, states, emit = self._candidates(text)
        baseline = self.options.model == "baseline"
        order = 2 if self.options.seen_trigrams else 1 if baseline else self.options.order - 1
        trellis = candidate_trellis(counts, text.lengths, order)
        weight = self.transitions.edge_scores(trellis, states, emit)
        return Trellis(text, trellis, weight, counts, self.transitions.tag_of_state.take(states), len(self.tags))

    def emission_scores(self, text: Text) -> Array:
        counts, states, emit = self._candidates(text)
        scores = np.full((len(counts), len(self.tags)), -np.inf)
        cells = np.arange(len(counts)).repeat(counts), self.transitions.tag_of_state[states]
        scores[cells] = emit + np.log(self.state_counts[states])
        return scores

    def transition_scores(self) -> Array:
        return self.transitions.among_tags(self.state_counts)

    @cached_property
    def _rows_of_words(self) -> KeyIndex:
        return KeyIndex(Words.of(self.vocabulary).keys * (self.emissions.sizes > 0))

    def _candidates(self, text: Text) -> tuple[Array, Array, Array]:
        """How many candidates each token has; and the state and the emission score of each candidate."""
        found, known = self._rows_of_words.find(text.words.keys), self.emissions
        (unknown,) = (found < 0).nonzero()
        guessed = self._guess(text.words.take(unknown)) if len(unknown) else _NO_GUESSES
        return _listed(text.tokens, found, known.starts, known.columns, known.amounts, *guessed)

    def _guess(self, words: Words) -> tuple[Array, Array, Array]:
        """The word, the state and the emission score of each guess."""
        spelt = spell(words)
        shares = self.guesser.probabilities(words, spelt)
        word, state, scores = _guesses(shares, spelt, self.open_states, self.state_counts)
        return word, state, np.zeros(len(state)) if self.options.unknown == "none" else scores

    def contents(self) -> dict[str, Any]:
        return {
            **self.transitions.contents(),
            **self.guesser.contents(),
            "emission_starts": self.emissions.starts,
            "emission_states": self.emissions.columns,
            "emission_scores": self.emissions.values,
            "open_states": self.open_states,
            "state_counts": self.state_counts,
        }

    @staticmethod
    def load(saved: SavedModel, tags: list[str], vocabulary: list[str], options: Options) -> HiddenMarkovTagger:
        transitions = Transitions.load(saved, len(tags))
        size = len(transitions.tag_of_state) - 1
        states = saved.indices("emission_states", np.int32, stop=size)
        starts = saved.offsets("emission_starts", np.int64, rows=len(vocabulary), total=len(states))
        emissions = Rows(starts, states, finite(saved, "emission_scores", np.float64, (len(states),)))
        kind = "none" if options.model == "baseline" else options.unknown
        guesser = (
            LogLinearGuesser.load(saved, len(tags))
            if kind == "loglinear"
            else CountingGuesser.load(saved, kind, len(tags))
        )
        open_states = saved.indices("open_states", np.int32, (len(tags), 2), stop=size)
        state_counts = saved.array("state_counts", np.float64, (size,))
        saved.require((state_counts > 0).all(), "a state has no count")
        return HiddenMarkovTagger(
            tags, vocabulary, options, None, transitions, emissions, guesser, open_states, state_counts
        )


def _guesses(shares: Array, spelt: Array, open_states: Array, state_counts: Array) -> tuple[Array, Array, Array]:
    words, tags = likeliest(shares.astype(np.float32), _UNKNOWN_SHARE, _MOST_GUESSES)  # compiled just once
    states = open_states[tags, (spelt[words, INITIAL] == CAPITAL).view(np.uint8)]
    return words, states, np.log(shares[words, tags] / state_counts[states])


@compiled
def _listed(
    tokens: Array,
    found: Array,
    starts: Array,
    states: Array,
    scores: Array,
    guessed: Array,
    guessed_states: Array,
    guessed_scores: Array,
) -> tuple[Array, Array, Array]:
    """Word w takes the row `found[w]` of (starts, states, scores), or if that is -1, the next run of guesses."""
    firsts, sizes = np.empty((2, len(found)), np.int64)
    guess = unknown = total = 0
    for word, row in enumerate(found):
        if row >= 0:
            firsts[word], sizes[word] = starts[row], starts[row + 1] - starts[row]
        else:
            firsts[word] = guess
            while guess < len(guessed) and guessed[guess] == unknown:
                guess += 1
            sizes[word] = guess - firsts[word]
            unknown += 1
    counts = np.empty(len(tokens), np.int64)
    for token, word in enumerate(tokens):
        counts[token] = sizes[word]
        total += sizes[word]
    all_states, all_scores, done = np.empty(total, np.int32), np.empty(total), 0
    for word in tokens:
        for entry in range(firsts[word], firsts[word] + sizes[word]):
            all_states[done] = states[entry] if found[word] >= 0 else guessed_states[entry]
            all_scores[done] = scores[entry] if found[word] >= 0 else guessed_scores[entry]
            done += 1
    return counts, all_states, all_scores


def _word_classes(text: Text, totals: Array, lexicalised: int) -> Array:
    """0 or 1 for a word that is small or capitalised, and from 2 up for the commonest words."""
    classes = (spell(text.words)[:, INITIAL] == CAPITAL).astype(np.int64)
    commonest = np.argsort(-totals, kind="stable")[:lexicalised]
    commonest = commonest[totals[commonest] >= _LEAST_LEXICALISED]
    classes[commonest] = 2 + np.arange(len(commonest))
    return classes
