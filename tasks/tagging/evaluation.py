"""How well a tagger does on gold sentences."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grammars import trigram_trellis
from semiring import Packed, SemiringError, limits
from tasks.files.text import refuse_path
from tasks.tagging.corpus import Tagged, Text, words_and_tags
from tasks.tagging.tagger import BEAM, Decoder, Tagger, TrainedTagger, chunks, decode

_ROUNDING = 1e-9
_EXAMPLES = 5
_CONTEXT = 4


@dataclass(frozen=True)
class Evaluation:
    """Accuracies are percentages, or None where there are no such words.

    `suboptimal` counts the sentences whose gold tagging scores above the decoder's. A gold tagging with a tag that the
    model rules out has the score -inf, so it is never one of them: the last two fields say how often that happens.
    """

    sentences: int
    words: int
    unknown_words: int
    accuracy: float | None
    known_accuracy: float | None
    unknown_accuracy: float | None
    sentence_accuracy: float | None
    suboptimal: int
    ruled_out_sentences: int
    ruled_out_words: int


@dataclass(frozen=True)
class Mistake:
    before: list[str]
    word: str
    after: list[str]


@dataclass(frozen=True)
class Errors:
    """Counts for each (gold tag, chosen tag, whether the word is known), and the first few mistakes of each."""

    counts: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    examples: dict[tuple[str, str, bool], list[Mistake]] = field(default_factory=dict)

    def add(self, words: Sequence[str], gold: Sequence[str], chosen: Sequence[str], known: Sequence[bool]) -> None:
        for i, kind in enumerate(zip(gold, chosen, known, strict=True)):
            self.counts[kind] += 1
            if kind[0] != kind[1] and self.counts[kind] <= _EXAMPLES:
                before, after = words[max(i - _CONTEXT, 0) : i], words[i + 1 : i + 1 + _CONTEXT]
                self.examples.setdefault(kind, []).append(Mistake(list(before), words[i], list(after)))


@dataclass(frozen=True)
class Ablation:
    """Accuracy with the whole model, without the neighbours' tags, and without the words."""

    whole: float
    emissions_only: float
    transitions_only: float

    @property
    def matters_more(self) -> str:
        return "emissions" if self.emissions_only >= self.transitions_only else "transitions"


def evaluate(
    tagger: Tagger,
    gold: Iterable[Tagged],
    decoder: Decoder = "viterbi",
    *,
    beam: int = BEAM,
    errors: Errors | None = None,
) -> Evaluation:
    """Score a tagger on lists of (word, tag), streaming. The mistakes are added to `errors`, if it is given."""

    def judge(chunk: tuple[Text, list[str]]) -> tuple[dict[str, int], Iterable[Any]]:
        text, names = chunk
        lattice, tags = tagger.lattice(text), tagger.numbered(names)
        chosen, known = decode(lattice, decoder, beam), tagger.knows(text.words)[text.tokens]
        gold_score, right = lattice.scores(tags), chosen == tags
        events = {
            "right": right,
            "unknown": ~known,
            "unknown right": right & ~known,
            "perfect": np.logical_and.reduceat(right, text.starts[:-1]),
            "suboptimal": gold_score - _ROUNDING * np.maximum(np.abs(gold_score), 1) > lattice.scores(chosen),
            "sentence ruled out": gold_score == -np.inf,
            "word ruled out": ~lattice.allows(tags),
        }
        counts = {name: int(happened.sum()) for name, happened in events.items()}
        counts |= {"sentences": len(text.lengths), "words": len(tags)}
        if errors is None:
            return counts, []
        columns = text.sentences(), text.split(names), tagger.named(text, chosen), text.split(known.tolist())
        return counts, zip(*columns, strict=True)

    total = Counter[str]()
    for counts, sentences in tagger.map(judge, _gold_chunks(tagger, gold)):
        total.update(counts)
        if errors is not None:
            for sentence in sentences:
                errors.add(*sentence)
    return Evaluation(
        sentences=total["sentences"],
        words=total["words"],
        unknown_words=total["unknown"],
        accuracy=_percentage(total["right"], total["words"]),
        known_accuracy=_percentage(total["right"] - total["unknown right"], total["words"] - total["unknown"]),
        unknown_accuracy=_percentage(total["unknown right"], total["unknown"]),
        sentence_accuracy=_percentage(total["perfect"], total["sentences"]),
        suboptimal=total["suboptimal"],
        ruled_out_sentences=total["sentence ruled out"],
        ruled_out_words=total["word ruled out"],
    )


def _percentage(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def accuracy(tagger: Tagger, gold: Iterable[Tagged]) -> float:
    """The percentage of words that Viterbi tags rightly."""
    score = evaluate(tagger, gold).accuracy
    if score is None:
        raise SemiringError("there are no tagged words to score")
    return score


def ablate(tagger: TrainedTagger, gold: Iterable[Tagged]) -> Ablation:
    """Which matters more, the emissions or the transitions? Each is left out of the trained model in turn."""
    gold = list(gold)
    whole, size = accuracy(tagger, gold), len(tagger.tags)
    limits.CHART_BYTES.check(8 * (size + 1) ** 3, "the ablation's table of trigrams")
    # Without the words, each position's likeliest tag depends on nothing but the length.
    lengths = np.unique([len(sentence) for sentence in gold if len(sentence)])
    blind = trigram_trellis(Packed(np.zeros((lengths.sum(), size)), lengths), tagger.transition_scores())
    likeliest = blind.marginals("emit")["emit"].argmax(axis=1)
    by_length = dict(zip(lengths.tolist(), np.split(likeliest, lengths.cumsum()[:-1]), strict=True))
    words = by_emissions = by_transitions = 0
    for text, names in _gold_chunks(tagger, gold):
        tags = tagger.numbered(names)
        words += len(tags)
        by_emissions += int((tagger.emission_scores(text).argmax(axis=1) == tags).sum())
        by_transitions += int((np.concatenate([by_length[n] for n in text.lengths.tolist()]) == tags).sum())
    return Ablation(whole, 100 * by_emissions / words, 100 * by_transitions / words)


def _gold_chunks(tagger: Tagger, gold: Iterable[Tagged]) -> Iterable[tuple[Text, list[str]]]:
    refuse_path(gold, "tagged sentences", "tagging.read")
    numbers = itertools.count(1)
    for chunk in chunks(gold, tagger.tokens_a_chunk):
        pairs = [words_and_tags(sentence, next(numbers)) for sentence in chunk]
        if sentences := [words for words, _ in pairs if words]:
            yield Text.of(sentences), [tag for _, tags in pairs for tag in tags]
