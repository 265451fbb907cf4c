"""Beam search over many sentences at once. It only explores: the engine reads the trees from the edges that it leaves.

States compete with those that have got as far: through the same pass, to the same word. Each round takes every
sentence's least advanced states, scores them all together, and keeps the best of what they lead to. States that no
feature can tell apart become one item.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiring import compiled, limits
from semiring.loglinear import Array
from tasks.parsing.history.features import Plan, action_scores
from tasks.parsing.history.forest import (
    CURRENT,
    END,
    ITEM,
    OPEN,
    SENTENCE,
    STAGE,
    STATE_COLUMNS,
    advance,
    grown,
    legal_actions,
    same_future,
)
from tasks.parsing.history.inventory import BUILD, CHECK, DONE, LEAVE, Tables

HEAD, TAIL, EDGE_STAGE, ACTION = range(4)

_LONGEST_CHAIN = 8  # of unary phrases. Each link costs two rounds at every word, and real treebanks stack about three

Adjuster = Callable[[Array, Array, Array], Array]
"""(states, log_probabilities[state, action], the edges so far) -> new log probabilities."""


@dataclass(frozen=True, eq=False)
class Explored:
    """One edge for each action taken. Sentence s has the item s as its goal, and -1 is every first state.

    Any other item is the number of sentences plus the first edge that led to it.
    """

    edges: Array  # [edge, column]
    log_weights: Array


def explore(
    rows: Array,
    pool: Array,
    tables: Tables,
    plan: Plan,
    model: Any,
    adjust: Adjuster | None,
    *,
    width: int,
    margin: float,
) -> Explored:
    """Keep at most `width` states of a sentence at a time, and none that is `margin` below its best.

    With `adjust`, the loop runs in Python, and each item has one history, which that function may then look at.
    """
    words = len(rows) // 2
    tables = tables._replace(max_unary=min(tables.max_unary, _LONGEST_CHAIN))
    limits.CHART_BYTES.check(16 * width * words * rows[0].nbytes, f"a beam of {width:,} over {words:,} words")
    search = _search if adjust is None else _search.py_func  # type: ignore[attr-defined]
    return Explored(*search(rows, pool, words, tables, plan, model, adjust, width, margin))


@compiled
def _search(
    rows: Array, pool: Array, words: int, tables: Tables, plan: Plan, model: Any, adjust: Any, width: int, margin: float
) -> tuple[Array, Array]:
    sentences, used, count, merge = len(pool), len(rows), 0, adjust is None
    scores, finished = np.zeros(sentences), np.full(sentences, -np.inf)
    edges, log_weights = np.empty((0, 4), np.int32), np.empty(0)
    while len(pool):
        chosen, states = _choose(rows, pool, scores, finished, width, margin)
        log_probabilities, contexts = action_scores(
            rows, states, legal_actions(rows, states, tables), plan, model, merge
        )
        if adjust is not None:
            log_probabilities = adjust(states, log_probabilities, edges[:count])
        rows = grown(rows, used, used + width * (words + sentences))
        edges = grown(edges, count, count + width * sentences)
        log_weights = grown(log_weights, count, count + width * sentences)
        pool, scores, used, count = _expand(
            rows, used, pool, scores, chosen, log_probabilities, contexts, finished, edges, log_weights, count,
            tables, width, margin, merge,
        )  # fmt: skip
    return edges[:count], log_weights[:count]


@compiled
def _offer(best: Array, keys: Array, count: int, score: float, key: int) -> int:
    """Insert into a list in order of score, dropping the worst if it is full. Of equals, the earlier stays ahead."""
    place = min(count, len(best) - 1)
    if count == len(best) and score <= best[place]:
        return count
    while place and best[place - 1] < score:
        best[place], keys[place] = best[place - 1], keys[place - 1]
        place -= 1
    best[place], keys[place] = score, key
    return min(count + 1, len(best))


@compiled
def _progress(rows: Array, pool: Array, state: int) -> int:
    return (min(pool[state, STAGE], BUILD) << 32) + rows[pool[state, CURRENT], END]


@compiled
def _choose(rows: Array, pool: Array, scores: Array, finished: Array, width: int, margin: float) -> tuple[Array, Array]:
    """The places of the states to expand now, and those states. Rivals that fall off the beam get the score -inf."""
    chosen, states, taken = np.empty(len(pool), np.int64), np.empty_like(pool), 0
    best, keys = np.empty(width), np.empty(width, np.int64)
    first = 0
    while first < len(pool):
        sentence = pool[first, SENTENCE]
        stop, least, top = first, _progress(rows, pool, first), finished[sentence]
        while stop < len(pool) and pool[stop, SENTENCE] == sentence:
            least, top = min(least, _progress(rows, pool, stop)), max(top, scores[stop])
            stop += 1
        count = 0
        for state in range(first, stop):
            if _progress(rows, pool, state) == least:
                if scores[state] >= top - margin:
                    count = _offer(best, keys, count, scores[state], state)
                scores[state] = -np.inf
        for place in range(count):
            chosen[taken], scores[keys[place]] = keys[place], best[place]
            for column in range(STATE_COLUMNS):
                states[taken, column] = pool[keys[place], column]
            taken += 1
        first = stop
    return chosen[:taken], states[:taken]


@compiled
def _expand(
    rows: Array,
    used: int,
    pool: Array,
    scores: Array,
    chosen: Array,
    log_probabilities: Array,
    contexts: Array,
    finished: Array,
    edges: Array,
    log_weights: Array,
    edge: int,
    tables: Tables,
    width: int,
    margin: float,
    merge: bool,
) -> tuple[Array, Array, int, int]:
    """The next pool: the states that wait, and the best successors of the chosen ones."""
    actions = log_probabilities.shape[1]
    room = len(pool) + min(len(chosen) * actions, len(finished) * width)
    after, after_scores, size = np.empty((room, STATE_COLUMNS), np.int32), np.empty(room), 0
    best, keys = np.empty(width), np.empty(width, np.int64)
    waiting = turn = 0
    while waiting < len(pool):
        sentence = pool[waiting, SENTENCE]
        first, top, count = size, finished[sentence], 0
        while turn < len(chosen) and pool[chosen[turn], SENTENCE] == sentence:
            before, context = scores[chosen[turn]], contexts[turn]
            for action in range(actions):
                score = before + log_probabilities[context, action]
                if (score > -np.inf) & (score >= top - margin):
                    count = _offer(best, keys, count, score, turn * actions + action)
                    top = max(top, score)
            scores[chosen[turn]] = -np.inf
            turn += 1
        while waiting < len(pool) and pool[waiting, SENTENCE] == sentence:
            if scores[waiting] > -np.inf:
                for column in range(STATE_COLUMNS):
                    after[size, column] = pool[waiting, column]
                after_scores[size], top = scores[waiting], max(top, scores[waiting])
                size += 1
            waiting += 1
        for place in range(count):
            score = best[place]
            if score < top - margin:
                break
            source, action = divmod(keys[place], actions)
            for column in range(STATE_COLUMNS):
                after[size, column] = pool[chosen[source], column]
            stage, tail = after[size, STAGE], after[size, ITEM]
            used = advance(rows, used, after, size, action, tables)
            after[size, ITEM], after_scores[size] = len(finished) + edge, score
            twin = size
            if after[size, STAGE] == DONE:
                after[size, ITEM], finished[sentence] = sentence, max(finished[sentence], score)
            elif merge and stage == CHECK and tables.moves[stage, action] == LEAVE:
                twin = _twin(rows, after, first, size)
                after_scores[twin] = max(after_scores[twin], score)
            edges[edge, HEAD], edges[edge, TAIL] = after[twin, ITEM], tail
            edges[edge, EDGE_STAGE], edges[edge, ACTION] = stage, action
            log_weights[edge] = log_probabilities[contexts[source], action]
            edge += 1
            size += twin == size and after[size, STAGE] != DONE
    return after[:size], after_scores[:size], used, edge


@compiled
def _twin(rows: Array, pool: Array, first: int, state: int) -> int:
    """The earliest state from `first` on that has the same future as this one."""
    for other in range(first, state):
        same_place = pool[other, CURRENT] == pool[state, CURRENT] and pool[other, STAGE] == pool[state, STAGE]
        if same_place and same_future(rows, pool[other, OPEN], pool[state, OPEN]):
            return other
    return state
