"""Projective dependency trees with a label on each arc.

`link[head, dependent]` is an arc with any one label, and the rules of `dependency_trees` join links into trees.
Time O(n^3 + n^2 labels), memory O(n^2 labels).
"""

from typing import Any

import semiring
from grammars.dependency_trees import dependency_trees


@semiring.builder(arc="batch n+1 n+1 labels", output=semiring.Listing("arc", value=(0, 2), key=1))
def labelled_dependency_trees(
    g: semiring.Recurrence, arc: semiring.Table, lengths: Any = None, single_root: bool = True
) -> Any:
    """arc[head, dependent, label], where position 0 is the root. The output lists each word's (head, label)."""
    size, _, labels = arc.shape
    link, label = g.items("link", size, size), g.index(labels)
    for w in g.steps(1, size):
        i, j = g.index(size - w), g.index(1, size - w)
        g.rule(link[i, i + w], arc[i, i + w, label])
        g.rule(link[j + w, j], arc[j + w, j, label])
    g.exactly_one(arc, axis=1)
    return dependency_trees.function(g, link, single_root=single_root)
