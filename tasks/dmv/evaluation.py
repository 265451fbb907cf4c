"""Unlabelled attachment scores, beside those of attaching each word to a neighbour."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from semiring import SemiringError
from tasks.dmv.text import Integers, Sentence, Text

SHORT = 10


@dataclass(frozen=True)
class Accuracy:
    """Percentages of `tokens` with the gold head; None if there are no tokens."""

    tokens: int
    system: float | None
    right_neighbour: float | None
    left_neighbour: float | None


@dataclass(frozen=True)
class Evaluation:
    """A sentence is short if it has at most 10 words besides punctuation."""

    all_tokens: Accuracy
    """As the CoNLL 2007 scorer counts."""
    no_punctuation: Accuracy
    short_all_tokens: Accuracy
    short_no_punctuation: Accuracy

    @staticmethod
    def from_counts(counts: Integers) -> "Evaluation":
        if not counts[0, 0]:
            raise SemiringError("there are no tokens to score")
        return Evaluation(
            *(
                Accuracy(tokens, *(100 * x / tokens if tokens else None for x in right))
                for tokens, *right in counts.tolist()
            )
        )

    def __str__(self) -> str:
        titles = (
            "all tokens",
            "no punctuation",
            f"up to {SHORT} words, all tokens",
            f"up to {SHORT} words, no punctuation",
        )
        lines = [
            f"{'Unlabelled attachment score':32}{'tokens':>9}{'system':>9}{'right neighbour':>17}{'left neighbour':>16}"
        ]
        for title, row in zip(titles, vars(self).values(), strict=True):
            system, right, left = map(percent, (row.system, row.right_neighbour, row.left_neighbour))
            lines.append(f"{title:32}{row.tokens:9}{system:>9}{right:>17}{left:>16}")
        return "\n".join(lines)


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def evaluate(
    sentences: Iterable[Sentence], gold: Iterable[Sequence[int]], system: Iterable[Sequence[int]]
) -> Evaluation:
    """Score the system's heads against the gold ones. The sentences tell which tokens are punctuation."""
    return Evaluation.from_counts(correct_counts(sentences, gold, system))


def correct_counts(
    sentences: Iterable[Sentence], gold: Iterable[Sequence[int]], system: Iterable[Sequence[int]]
) -> Integers:
    """[field of Evaluation, field of Accuracy], as counts that add up over parts of a file."""
    text = Text.of(sentences)
    gold_heads, system_heads = text.flat_heads(gold), text.flat_heads(system)
    sentence = np.repeat(np.arange(len(text.token_counts)), text.token_counts)
    position = np.arange(len(sentence)) - text.token_starts[sentence] + 1
    rows = []
    for sentences_kept in (np.ones(len(sentence), bool), (text.lengths <= SHORT)[sentence]):
        for kept in (sentences_kept, sentences_kept & text.is_word):
            # A neighbour is the next token that is scored; the one with no neighbour is the root.
            follows = np.diff(sentence[kept]) == 0
            right, left = np.zeros((2, kept.sum()), int)
            right[:-1], left[1:] = position[kept][1:] * follows, position[kept][:-1] * follows
            rows.append(
                [kept.sum(), *((heads == gold_heads[kept]).sum() for heads in (system_heads[kept], right, left))]
            )
    return np.array(rows)
