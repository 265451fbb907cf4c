"""Keeps the derivations whose leaves spell some texts, by splitting items (Bar-Hillel, Perles and Shamir 1961).

A leaf is a letter of one text, or else is free. A *state* is how much of each text has been spelt, and an item gets a
twin for each state that it can start at and each that it can then end at.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from semiring import limits
from semiring.compilation import compiled, lean
from semiring.engine.explicit import Edges, in_order
from semiring.engine.explicit_batch import find_ranges
from semiring.engine.linking import signed
from semiring.observed.naming import Named
from semiring.runs import starts_of
from semiring.unfolding import BYTES_AN_EDGE, INDICES, INPUT, Unfolded

_FREE, _NO_LEAF = -1, -2


def spelling(unfolded: Unfolded, named: Mapping[int, Named], any_order: bool) -> Unfolded:
    """Of one member: the derivations that use just these cells of the inputs with these numbers."""
    _, _, count, items, goals = unfolded.edges
    leaf_items, leaves = unfolded.edges.heads[:count], unfolded.leaves
    texts, letters = np.full(items + 1, _NO_LEAF), np.zeros(items + 1, np.int64)  # the last is for no tail
    texts[leaf_items] = texts[-1] = _FREE
    sizes, wanted = list[int](), [np.zeros(0, np.int64)]
    for number, (axes, indices) in named.items():
        own = leaves[:, INPUT] == number
        ranks = _ranks(np.vstack([indices, leaves[own, INDICES:][:, axes]]))
        text, letters[leaf_items[own]] = np.split(ranks, [len(indices)])
        # With no order to keep, each letter makes a text of its own.
        texts[leaf_items[own]] = len(sizes) + letters[leaf_items[own]] * any_order
        sizes += np.bincount(text, minlength=len(ranks)).tolist() if any_order else [len(text)]
        wanted.append(np.sort(text) if any_order else text)
    heads, tails = _sorted_pairs(unfolded.edges)
    ahead, ranges = np.zeros(items + 1, np.int64), np.zeros((items + 1, 2), np.int32)
    _count_ahead(heads, tails, (texts >= 0).astype(np.int64), ahead)
    find_ranges(heads, ranges)
    starts, room = starts_of(sizes), limits.CHART_BYTES.value // BYTES_AN_EDGE
    hashes = np.random.default_rng(0).integers(-(2**63), 2**63, len(sizes))
    spelt = texts, letters, np.concatenate(wanted), starts, hashes
    rows, goal, items, size = _split(ranges, tails, ahead, int(goals[0]), spelt, room)
    limits.CHART_BYTES.check(size * BYTES_AN_EDGE, "listing the edges that have this output")
    heads, tails = np.append(leaf_items, rows[:, 0]), np.vstack([np.full((count, 2), -1), rows[:, 1:]])
    return Unfolded(Edges(heads, tails, count, items, np.array([goal])), leaves).trimmed()


def _ranks(rows: np.ndarray) -> np.ndarray:
    """Of rows of indices, among the distinct ones."""
    offsets = np.zeros(len(rows), np.int64)
    for column in rows.T:
        offsets = offsets * (column.max(initial=0) + 1) + column
    return np.unique(offsets, return_inverse=True)[1]


def _sorted_pairs(edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The heads and the two tails of all edges but the leaves: tails first, and those of one head together."""
    heads, tails = (np.ascontiguousarray(part[edges.weighted :], np.int32) for part in (edges.heads, edges.tails))
    tails = np.pad(tails, ((0, 0), (2 - tails.shape[1], 0)), constant_values=-1)
    order, _ = in_order(edges._replace(heads=heads, tails=tails))
    return (heads, tails) if order is None else (heads[order], tails[order])


@lean
def _count_ahead(heads: Any, tails: Any, within: Any, ahead: Any) -> None:
    """The most letters that can follow each item. `within` starts with those of the leaves."""
    for edge in range(len(heads)):
        within[heads[edge]] = max(within[heads[edge]], within[tails[edge, 0]] + within[tails[edge, 1]])
    for edge in range(len(heads) - 1, -1, -1):
        after, left, right = ahead[heads[edge]], tails[edge, 0], tails[edge, 1]
        ahead[right] = max(ahead[right], after)
        ahead[left] = max(ahead[left], after + within[right])


@compiled
def _after(state: int, text: int, letter: int, spelt: Any, states: Any, by_hash: Any) -> int:
    """The state that a letter leads to, or -1. One is (the one before, a text, its letters, all letters, a hash)."""
    _, _, wanted, starts, hashes = spelt
    latest = state
    while latest and states[latest][1] != text:
        latest = states[latest][0]
    done = states[latest][2]
    if starts[text] + done == starts[text + 1] or wanted[starts[text] + done] != letter:
        return -1
    total = states[state][4] + hashes[text]
    if total not in by_hash:
        by_hash[total] = len(states)
        states.append((state, text, done + 1, states[state][3] + 1, total))
    return by_hash[total]


@compiled
def _split(ranges: Any, tails: Any, ahead: Any, goal: int, spelt: Any, room: int) -> tuple[np.ndarray, int, int, int]:
    """Returns (the head and tails of each new edge; the goal; how many items there are; the room that it took).

    A question is an item and a state to start at. It waits on the stack for those of the tails. Its answers are
    (a state to end at, the twin that does so), and start at its entry in `firsts`. Leaves need no twins.
    """
    texts, letters, length, width = spelt[0], spelt[1], len(spelt[2]), len(ahead)
    states, by_hash, twins, items = [(0, -1, 0, 0, 0)], {0: 0}, {0: -1}, width - 1
    asked, firsts, answers = {-1: 0}, [0, 1], [(0, -1)]
    stack, edges = [(goal, 0)], [(0, 0, 0) for _ in range(0)]
    while stack and len(edges) + len(asked) <= room:
        (item, start), waiting, first_edge = stack[-1], len(stack), len(edges)
        if start * width + item in asked:
            stack.pop()
            continue
        end = start if texts[item] < 0 else _after(start, texts[item], letters[item], spelt, states, by_hash)
        if texts[item] != _NO_LEAF and end >= 0:
            answers.append((end, item))
        for edge in range(ranges[item, 0], ranges[item, 1]):
            for one in _answers(signed(tails[edge, 0]), start, width, asked, firsts, stack):
                for other in _answers(signed(tails[edge, 1]), answers[one][0], width, asked, firsts, stack):
                    if states[answers[other][0]][3] + ahead[item] >= length:
                        edges.append((answers[other][0], answers[one][1], answers[other][1]))
        if len(stack) > waiting:
            while len(edges) > first_edge:
                edges.pop()
            continue
        first_twin = items
        for edge in range(first_edge, len(edges)):
            end, left, right = edges[edge]
            if end not in twins or twins[end] < first_twin:
                twins[end], items = items, items + 1
                answers.append((end, twins[end]))
            edges[edge] = twins[end], left, right
        asked[start * width + item] = len(firsts) - 1
        firsts.append(len(answers))
    is_whole = firsts[-2] < firsts[-1] and states[answers[-1][0]][3] == length
    rows = np.empty((len(edges), 3), np.int64)
    for edge in range(len(edges)):
        rows[edge, 0], rows[edge, 1], rows[edge, 2] = edges[edge]
    return rows, answers[-1][1] if is_whole else items, items + 1, len(edges) + len(asked)


@compiled
def _answers(item: int, start: int, width: int, asked: Any, firsts: Any, stack: Any) -> range:
    """Where they are; or nowhere, if the question must first be put on the stack."""
    question = asked.get(start * width + item, -1)
    if question < 0:
        stack.append((item, start))
        return range(0)
    return range(firsts[question], firsts[question + 1])
