"""The dependency model with valence (Klein and Manning 2004), on split-head items.

The root draws one word. On each side, a head decides to stop or go on, given its tag, the side and whether it has a
dependent there yet; each time it goes on it draws a dependent's tag, given its own tag and the side.

A head's two halves are independent, so each is an item of its own. For a half from head h to word e:

    grown[h, e]     it has one or more dependents, and has not yet decided on another
    sealed[h, e]    it has stopped
    linked[h, d]    it has just taken d, and holds d's inner half

Time is O(n^3 choices^2) and memory O(n^2 choices^2).
"""

from typing import Any

import semiring
from semiring import Recurrence, Table

LEFT, RIGHT = 0, 1
FIRST, LATER = 0, 1
STOP, GO = 0, 1


@semiring.builder(
    tag="batch n choices",
    root="tags",
    attach="tags slots tags",
    decide="tags 2 2 2",
    arc="batch n+1 n+1",
    output=semiring.Listing("arc", value=0, key=1),
)
def dmv(
    g: Recurrence, tag: Table, root: Table, attach: Table, decide: Table, lengths: Any = None, arc: Any = None
) -> Any:
    """Projective trees with one root, over words that each take one of their tags. Output: each word's head.

    tag[batch, word, choice]: the tags that a word may have, or -1; a tagged word has one choice
    root[tag], attach[head tag, side, dependent tag], decide[head tag, side, FIRST or LATER, STOP or GO]: log weights
    arc[batch, head, dependent]: optional further scores, by position; position 0 is the root

    With extended valence (Headden et al. 2009), `attach` has four slots for its two sides: `side` for a head's first
    dependent there, and `2 + side` for the later ones.
    """
    if attach.shape[1] not in (2, 4):
        raise semiring.SemiringError(f"the second axis of attach must have 2 or 4 slots, not {attach.shape[1]}")
    n, choices = tag.shape
    grown_left, grown_right = g.items("grown left", n, n, choices), g.items("grown right", n, n, choices)
    sealed_left, sealed_right = g.items("sealed left", n, n, choices), g.items("sealed right", n, n, choices)
    linked_left = g.items("linked left", n, n, choices, choices)
    linked_right = g.items("linked right", n, n, choices, choices)
    goal = g.items("goal")
    if n == 0:
        g.rule(goal)
        return goal

    h, a, b = g.index(n), g.index(choices), g.index(choices)
    g.rule(sealed_left[h, h, a], decide[tag[h, a], LEFT, FIRST, STOP])
    g.rule(sealed_right[h, h, a], decide[tag[h, a], RIGHT, FIRST, STOP])

    def draw(head: Any, a: Any, side: int, valence: int, dependent: Any, b: Any) -> tuple[Any, ...]:
        """The head, with its choice a, goes on and draws the dependent, with its choice b."""
        slot = side + valence * (attach.shape[1] - 2)
        going = decide[tag[head, a], side, valence, GO]
        return going, attach[tag[head, a], slot, tag[dependent, b]], arc[head + 1, dependent + 1]

    for width in g.steps(1, n):
        i = g.index(n - width)
        j, k, m = i + width, i + g.index(width), i + g.index(1, width)  # i <= k < j, and i < m < j

        g.rule(linked_right[i, j, a, b], sealed_left[j, i + 1, b], *draw(i, a, RIGHT, FIRST, j, b))
        g.rule(
            linked_right[i, j, a, b], grown_right[i, m, a], sealed_left[j, m + 1, b], *draw(i, a, RIGHT, LATER, j, b)
        )
        g.rule(grown_right[i, j, a], linked_right[i, k + 1, a, b], sealed_right[k + 1, j, b])
        g.rule(sealed_right[i, j, a], grown_right[i, j, a], decide[tag[i, a], RIGHT, LATER, STOP])

        g.rule(linked_left[j, i, b, a], sealed_right[i, j - 1, a], *draw(j, b, LEFT, FIRST, i, a))
        g.rule(linked_left[j, i, b, a], sealed_right[i, m - 1, a], grown_left[j, m, b], *draw(j, b, LEFT, LATER, i, a))
        g.rule(grown_left[j, i, b], sealed_left[k, i, a], linked_left[j, k, b, a])
        g.rule(sealed_left[j, i, b], grown_left[j, i, b], decide[tag[j, b], LEFT, LATER, STOP])

    g.rule(goal, sealed_left[h, 0, a], sealed_right[h, n - 1, a], root[tag[h, a]], arc[0, h + 1])
    return goal
