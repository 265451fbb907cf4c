"""Monotone alignments: a source of n symbols and a target of m are cut into the same number of chunks, in order.

A link joins a source chunk to a target chunk, and its shape (a, b) is their two lengths. `source` and `target` give
the shortest and the longest chunk on each side, and `link_shapes` lists the shapes that they allow. `segment[i, j, k]`
names the link of the k-th shape that starts at source symbol i and target symbol j, or is -1 to forbid it.
The item rest[i, j] aligns what follows those two places:

    rest[n, m]
    rest[i, j] <- weight[segment[i, j, k]]  rest[i + a, j + b]        (a, b) is the k-th shape

The goal is rest[0, 0], so in a tie earlier links take earlier shapes; shapes with no source come last.
The output is the list of links. Time is O(n m shapes), and rules cover only the band of places that links can reach
from both ends.
"""

from itertools import product
from typing import Any

import semiring

Range = tuple[int, int]


def link_shapes(source: Range, target: Range) -> tuple[tuple[int, int], ...]:
    """Each (source length, target length), in order. No link is empty on both sides."""
    return tuple(filter(any, product(range(source[0], source[1] + 1), range(target[0], target[1] + 1))))


@semiring.builder(weight="links", segment="batch n+1 m+1 shapes", lengths="n m", output=semiring.Listing("weight", 0))
def alignments(
    g: semiring.Recurrence,
    weight: semiring.Table,
    segment: semiring.Table,
    lengths: Any = None,
    source: Range = (1, 1),
    target: Range = (1, 3),
) -> Any:
    n, m, shapes = segment.shape[0] - 1, segment.shape[1] - 1, link_shapes(source, target)
    if segment.shape[2] != len(shapes):
        raise semiring.BuilderError(f"segment has {segment.shape[2]} shapes, but the ranges allow {len(shapes)}")
    insertions = [b for a, b in shapes if a == 0]
    (a0, b0), targets = shapes[len(insertions)], target[1] - target[0] + 1
    rest = g.items("rest", n + source[1], m + 1 + target[1])  # a link that runs past an end finds no item there
    g.rule(rest[n, m])
    for i in g.steps(n, -1, -1):
        j, a, b = g.index(*band(n, m, i, source, target)), g.index(a0, source[1] + 1), g.index(b0, target[1] + 1)
        k = len(insertions) + (a - a0) * targets + b - b0
        g.rule(rest[i, j], weight[segment[i, j, k]], rest[i + a, j + b], where=i < n)
        for j in g.steps(m - 1, -1, -1) if insertions else ():
            b = g.index(insertions[0], insertions[-1] + 1)
            g.rule(rest[i, j], weight[segment[i, j, b - insertions[0]]], rest[i, j + b])
    return rest[0, 0]


def band(n: Any, m: Any, i: Any, source: Range, target: Range) -> tuple[Any, Any]:
    """The range of j that can go with i."""
    fewest = target[0] // source[1]  # target symbols for each source symbol
    first, last = fewest * i, m - fewest * (n - i)
    if source[0] > 0:
        most = -(-target[1] // source[0])
        first, last = max(first, m - most * (n - i)), min(last, most * i)
    return first, last + 1
