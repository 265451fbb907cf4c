"""How many alignments pairs have, and how many differ between two sets."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import tee, zip_longest

import numpy as np

import grammars
import semiring
from tasks.alignment.notation import given_shapes
from tasks.alignment.pairs import Pair, Record, check_pair, place_of
from tasks.alignment.ranges import Range, Ranges
from tasks.alignment.streams import in_blocks
from tasks.files.text import refuse_path


def count_alignments(pairs: Iterable[Pair], *, source: Range = (1, 1), target: Range = (1, 3)) -> list[int]:
    """Each pair's exact number of alignments, when every link within the ranges is allowed."""
    return [count for _, count in with_counts(pairs, Ranges(source, target))]


def most_alignments(
    pairs: Iterable[Pair], top: int = 5, *, source: Range = (1, 1), target: Range = (1, 3)
) -> list[tuple[Pair, int]]:
    """The `top` pairs with the most alignments, and their numbers."""
    return heapq.nlargest(top, with_counts(pairs, Ranges(source, target)), key=lambda entry: entry[1])


def with_counts(pairs: Iterable[Pair], ranges: Ranges) -> Iterator[tuple[Pair, int]]:
    counts: dict[tuple[int, int], int] = {}  # a count depends only on the two lengths
    refuse_path(pairs, "pairs", "alignment.read_pairs")
    pairs, again = tee(pairs)
    for block in in_blocks(again, ranges):
        for (n, m), pair in zip(block.lengths.tolist(), pairs, strict=False):
            if (n, m) not in counts:
                segment = np.zeros((n + 1, m + 1, len(ranges.shapes)), np.int32)
                graph = grammars.alignments(np.zeros(1), segment, source=ranges.source, target=ranges.target)
                counts[n, m] = int(graph.count())
            yield pair, counts[n, m]


def count_differences(aligned: Iterable[Pair], others: Iterable[Pair]) -> int:
    """How many of the same pairs, in the same order, are aligned differently. A blank differs from an alignment."""
    for pairs in aligned, others:
        refuse_path(pairs, "pairs", "alignment.read_pairs")
    differences = 0
    for number, (one, other) in enumerate(zip_longest(aligned, others), 1):
        if one is None or other is None:
            raise semiring.SemiringError(f"{place_of(one or other, number)}: the other set of pairs ends before this")
        check_pair(one, number)
        check_pair(other, number)
        if [list(side) for side in one[:2]] != [list(side) for side in other[:2]]:
            elsewhere = f" as {place_of(other, number)}" if isinstance(other, Record) else " in both sets"
            raise semiring.SemiringError(f"{place_of(one, number)}: this is not the same pair{elsewhere}")
        first, second = (None if _is_blank(pair) else given_shapes(pair, number) for pair in (one, other))
        differences += first != second
    return differences


def _is_blank(pair: Pair) -> bool:
    return len(pair) < 3 or pair[2] is None or (isinstance(pair[2], str) and not pair[2].strip())
