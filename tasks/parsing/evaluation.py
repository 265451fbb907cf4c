"""Bracket scores, as EVALB gives them under COLLINS.prm."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from semiring import SemiringError
from tasks.files.trees import ROOT_LABELS, Tree, category
from tasks.parsing.treebank import TreeLike, as_tree, require_list

_PUNCTUATION = frozenset({",", ":", "``", "''", "."})
_SAME_LABEL = {"PRT": "ADVP"}
SHORT = 40

Bracket = tuple[str, int, int]


class MismatchError(SemiringError):
    """The gold and the system trees are not over the same sentences."""


@dataclass(frozen=True)
class BracketScores:
    """Percentages, but for the count of sentences and the mean number of crossing brackets."""

    sentences: int
    precision: float
    recall: float
    f1: float
    exact_match: float
    crossing_brackets: float
    no_crossing: float
    two_or_fewer_crossing: float
    tagging_accuracy: float


@dataclass(frozen=True)
class Evaluation(BracketScores):
    """Scores of all sentences and of the short ones. Sentences of punctuation alone are skipped, as in EVALB."""

    up_to_40_words: BracketScores
    skipped: int


def evaluate(gold: Iterable[TreeLike], system: Iterable[TreeLike]) -> Evaluation:
    """Compare trees pair by pair. The gold tags say which words are punctuation."""
    require_list(gold)
    require_list(system)
    every: Counter[str] = Counter()
    short: Counter[str] = Counter()
    number = 0
    for number, (gold_tree, system_tree) in enumerate(zip_longest(gold, system), 1):
        if gold_tree is None or system_tree is None:
            ended = "gold" if gold_tree is None else "system"
            raise MismatchError(f"sentence {number}: the {ended} trees end before it")
        counts = _compare(as_tree(gold_tree), as_tree(system_tree), number)
        every.update(counts)
        if counts["length"] <= SHORT:
            short.update(counts)
    if not number:
        raise SemiringError("there are no trees to score")
    return Evaluation(**vars(_scores(every)), up_to_40_words=_scores(short), skipped=number - every["sentences"])


def _compare(gold: Tree, system: Tree, number: int) -> Counter[str]:
    gold_words, system_words = gold.tagged(), system.tagged()
    for position, (expected, found) in enumerate(zip_longest(gold_words, system_words), 1):
        if expected is None or found is None or expected[0] != found[0]:
            left, right = ("missing" if pair is None else repr(pair[0]) for pair in (expected, found))
            raise MismatchError(
                f"sentence {number}: word {position} is {left} in gold but {right} in the system's tree"
            )
    counted = [tag not in _PUNCTUATION for _, tag in gold_words]
    if not any(counted):
        return Counter()
    boundaries = [0, *accumulate(counted)]
    wanted, given = _brackets(gold, boundaries), _brackets(system, boundaries)
    matched = (Counter(wanted) & Counter(given)).total()
    crossing = _crossing(wanted, given, boundaries[-1])
    return Counter(
        sentences=1,
        length=len(counted),
        words=boundaries[-1],
        tags=sum(count and left == right for count, left, right in zip(counted, gold_words, system_words, strict=True)),
        gold=len(wanted),
        system=len(given),
        matched=matched,
        exact=int(matched == len(wanted) == len(given)),
        crossing=crossing,
        no_crossing=int(crossing == 0),
        few_crossing=int(crossing <= 2),
    )


def _brackets(tree: Tree, boundaries: list[int]) -> list[Bracket]:
    """Inner brackets first. `boundaries` turns a position among all words into one among those that count."""
    brackets = []
    opened: list[tuple[Tree, int]] = []
    position = 0
    for node in tree.walk():
        if isinstance(node, Tree):
            opened.append((node, boundaries[position]))
        elif node is not None:
            position += 1
        else:
            closed, start = opened.pop()
            label = category(closed.label)
            if not closed.is_tag and label not in ROOT_LABELS and start < boundaries[position]:
                brackets.append((_SAME_LABEL.get(label, label), start, boundaries[position]))
    return brackets


def _crossing(gold: list[Bracket], system: list[Bracket], words: int) -> int:
    """A bracket crosses a gold one just when it leaves the innermost gold bracket around one of its ends."""
    around = [(0, words)] * (words + 1)
    unenclosed: list[int] = []
    reached = 0
    for _, start, end in gold:
        unenclosed.extend(range(reached, end))
        reached = max(reached, end)
        while unenclosed and unenclosed[-1] > start:
            around[unenclosed.pop()] = start, end
    return sum(around[start][1] < end or around[end][0] > start for _, start, end in system)


def _scores(counts: Counter[str]) -> BracketScores:
    def percent(part: int, whole: int) -> float:
        return 100 * part / whole if whole else 0.0

    sentences = counts["sentences"]
    return BracketScores(
        sentences=sentences,
        precision=percent(counts["matched"], counts["system"]),
        recall=percent(counts["matched"], counts["gold"]),
        f1=percent(2 * counts["matched"], counts["gold"] + counts["system"]),
        exact_match=percent(counts["exact"], sentences),
        crossing_brackets=counts["crossing"] / max(sentences, 1),
        no_crossing=percent(counts["no_crossing"], sentences),
        two_or_fewer_crossing=percent(counts["few_crossing"], sentences),
        tagging_accuracy=percent(counts["tags"], counts["words"]),
    )
