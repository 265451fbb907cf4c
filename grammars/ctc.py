"""Connectionist temporal classification: the ways to give each of n frames a symbol so that merging repeats, and then
dropping blanks, leaves a target of m labels.

`state[t, kind, j]` is all such paths through t frames that have spelt j labels, and whose last frame is a BLANK or a
LABEL. `ready[t, j]` is those that may give their next frame the j-th label. Time and memory O(n m).
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import semiring
from semiring import Packed, Recurrence, Table

BLANK, LABEL = range(2)


@semiring.builder(
    emit="batch n symbols",
    target="batch m",
    adjoin="batch m",
    lengths="n m",
    output=semiring.Listing("emit", value=1, key=0),
)
def ctc_paths(g: Recurrence, emit: Table, target: Table, adjoin: Table, lengths: Any = None, blank: int = 0) -> Any:
    """`adjoin[j]` scores target[j] where it follows the label before with no blank between."""
    n, m = emit.shape[0], target.shape[0]
    state, ready, path = g.items("state", n + 1, 2, m + 1), g.items("ready", n, m), g.items("path")
    kind, spelt, j, later = g.index(2), g.index(m + 1), g.index(m), g.index(1, m)
    g.rule(state[0, BLANK, 0])
    for t in g.steps(n):
        g.rule(ready[t, j], state[t, LABEL, j + 1])
        g.rule(ready[t, j], state[t, BLANK, j])
        g.rule(ready[t, later], state[t, LABEL, later], adjoin[later])
        g.rule(state[t + 1, BLANK, spelt], state[t, kind, spelt], emit[t, blank])
        g.rule(state[t + 1, LABEL, j + 1], ready[t, j], emit[t, target[j]])
    g.rule(path, state[n, kind, m])
    g.exactly_one(state, axis=0)
    return path


def ctc(
    emit: ArrayLike | Packed, target: ArrayLike | Packed, lengths: ArrayLike | None = None, blank: int = 0
) -> semiring.Hypergraph:
    """emit[batch, frame, symbol], target[batch, label] and lengths[batch] = (frames, labels).

    The CTC loss is minus `log_partition()`. The output lists each frame's symbol.
    """
    labels = np.asarray(Packed.values_of(target))
    adjoin = np.where(labels == np.roll(labels, 1), -np.inf, 0.0)
    graph = ctc_paths(
        emit, target, replace(target, values=adjoin) if isinstance(target, Packed) else adjoin, lengths, blank
    )
    blanks = labels == blank
    if lengths is not None and not isinstance(target, Packed):
        blanks = blanks & (np.arange(labels.shape[-1]) < np.asarray(lengths).reshape(-1, 2)[:, 1:])
    if blanks.any():
        raise semiring.SemiringError(f"a target holds the blank, {blank}; if that is padding, give lengths")
    return graph
