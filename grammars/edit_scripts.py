"""Edit scripts that turn a source of n symbols into a target of m. With minus the costs as scores, the best one's
score is minus the edit distance.

`edited[i, j]` is all scripts that turn the first i source symbols into the first j target symbols.
Time and memory O(n m).
"""

from typing import Any

import semiring
from semiring import Recurrence, Table

SUBSTITUTE, DELETE, INSERT = range(3)


@semiring.builder(
    substitute="batch n m",
    delete="batch n",
    insert="batch m",
    edit="batch n+1 m+1 3",
    lengths="n m",
    output=semiring.Listing("edit", value=(0, 1, 2), key=(0, 1)),
)
def edit_scripts(
    g: Recurrence, substitute: Table, delete: Table, insert: Table, lengths: Any = None, edit: Any = None
) -> Any:
    """substitute[i, j], delete[i] and insert[j], and optional further scores edit[i, j, kind].

    The output lists each edit as (source symbols before it, target symbols before it, SUBSTITUTE, DELETE or INSERT).
    """
    n, m = substitute.shape
    edited = g.items("edited", n + 1, m + 1)
    g.rule(edited[0, 0])
    for i in g.steps(n + 1):
        j, k = g.index(m), g.index(m + 1)
        g.rule(edited[i, j + 1], edited[i - 1, j], substitute[i - 1, j], edit[i - 1, j, SUBSTITUTE], where=i > 0)
        g.rule(edited[i, k], edited[i - 1, k], delete[i - 1], edit[i - 1, k, DELETE], where=i > 0)
        for j in g.steps(m):
            g.rule(edited[i, j + 1], edited[i, j], insert[j], edit[i, j, INSERT])
    return edited[n, m]
