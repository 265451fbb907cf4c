"""Sequences of tags, each scored with the one before: the trellis of an HMM or a linear-chain CRF.

`state[t, tag]` is all taggings of positions 0 to t that end in that tag. Time O(n tags^2), memory O(n tags).
"""

from typing import Any

import semiring


@semiring.builder(emit="batch n tags", transition="batch tags tags", output=semiring.Listing("emit", value=1, key=0))
def tag_sequences(g: semiring.Recurrence, emit: semiring.Table, transition: semiring.Table) -> Any:
    """emit[position, tag] and transition[previous, next], which a batch usually shares. The output lists the tags."""
    n, tags = emit.shape
    state, tagging = g.items("state", n, tags), g.items("tagging")
    tag, previous = g.index(tags), g.index(tags)
    g.rule(tagging, where=n == 0)
    g.rule(state[0, tag], emit[0, tag], where=n > 0)
    for t in g.steps(1, n):
        step = transition[previous, tag] if len(transition.shape) == 2 else transition[t, previous, tag]
        g.rule(state[t, tag], state[t - 1, previous], step, emit[t, tag])
    g.rule(tagging, state[n - 1, tag], where=n > 0)
    g.exactly_one(emit, axis=0)
    g.exactly_one(state, axis=0)
    return tagging


@semiring.builder(emit="batch n tags", transition="batch n tags tags", output=semiring.Listing("emit", value=1, key=0))
def placed_tag_sequences(g: semiring.Recurrence, emit: semiring.Table, transition: semiring.Table) -> Any:
    """The same with transition[position, previous, next], a table for the step into each position but the first."""
    return tag_sequences.function(g, emit, transition)
