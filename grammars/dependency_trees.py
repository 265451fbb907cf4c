"""Projective dependency trees (Eisner 1996; Eisner and Satta 1999).

Over words i to j, `right[i, j]` is i with all its right dependents, and `left[i, j]` is j with all its left ones.
`rightward[i, j]` and `leftward[i, j]` have the arc between i and j, and lack the dependent's far half. Both are made
from `halves[i, j]`, two halves that face each other. Time O(n^3), memory O(n^2).
"""

from typing import Any

import semiring


@semiring.builder(arc="batch n+1 n+1", output=semiring.Listing("arc", value=0, key=1))
def dependency_trees(g: semiring.Recurrence, arc: semiring.Table, lengths: Any = None, single_root: bool = True) -> Any:
    """arc[head, dependent], where position 0 is the root. The output lists each word's head."""
    first = 1 if single_root else 0  # items count from this position; a single root joins the words' tree at the end
    n = arc.shape[0] - first
    right, left, halves = (g.items(name, n, n) for name in ("right", "left", "halves"))
    rightward, leftward, tree = g.items("rightward", n, n), g.items("leftward", n, n), g.items("tree")
    i = g.index(n)
    g.rule(right[i, i])
    g.rule(left[i, i])
    for w in g.steps(1, n):
        i, k, word = g.index(n - w), g.index(w), g.index(1 - first, n - w)
        j = i + w
        g.rule(halves[i, j], right[i, i + k], left[i + k + 1, j])
        g.rule(rightward[i, j], halves[i, j], arc[first + i, first + j])
        g.rule(leftward[word, word + w], halves[word, word + w], arc[first + word + w, first + word])
        g.rule(right[i, j], rightward[i, i + k + 1], right[i + k + 1, j])
        g.rule(left[i, j], left[i, i + k], leftward[i + k, j])
    if single_root:
        root = g.index(n)
        g.rule(tree, left[0, root], right[root, n - 1], arc[0, 1 + root])
        g.rule(tree, where=n == 0)
    else:
        g.rule(tree, right[0, n - 1])
    g.exactly_one(arc, axis=1)
    return tree
