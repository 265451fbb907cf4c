"""The best paths of lattices, and their best distinct strings."""

from collections.abc import Iterable, Sequence

import numpy as np

import semiring
from grammars.composition import Lattice, Transducer, paths

Paths = list[tuple[Sequence[int], float]]  # labels and scores


def best_paths(lattices: list[Lattice], k: int) -> list[Paths]:
    try:
        return [[(path.output, path.score) for path in found] for found in paths(lattices).kbest(k)]
    except semiring.CycleError:
        raise semiring.CycleError("no path is best: a cycle that writes nothing has a weight above 1") from None


def best_strings(lattices: list[Lattice], k: int) -> list[Paths]:
    """One string may have endless paths, so each round takes the strings found so far out of the lattice."""
    strings: list[dict[Sequence[int], float]] = [{} for _ in lattices]
    unfinished = dict(enumerate(lattices))
    while unfinished:
        rounds, unfinished = zip(unfinished, best_paths(list(unfinished.values()), 2 * k), strict=True), {}
        for member, found in rounds:
            for labels, score in found:
                strings[member].setdefault(tuple(labels), score)
            if len(found) == 2 * k and len(strings[member]) < k:
                unfinished[member] = lattices[member].through(_all_but(strings[member]))
    return [list(found.items())[:k] for found in strings]


def _all_but(strings: Iterable[Sequence[int]]) -> Transducer:
    """Accepts every other string: a trie, which anything else leaves for a state that accepts all."""
    children: dict[tuple[int, int], int] = {}
    ends = []
    for string in strings:
        state = 0
        for label in string:
            state = children.setdefault((state, label), len(children) + 1)
        ends.append(state)
    final = np.zeros(len(children) + 2)
    final[ends] = -np.inf
    source, label_of = np.array(list(children), np.int64).reshape(-1, 2).T
    target = np.arange(1, len(children) + 1)
    return Transducer.of(source, target, label_of, label_of, np.zeros(len(target)), final, otherwise=len(final) - 1)
