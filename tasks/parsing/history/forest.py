"""The parser's states as integers, for compiled code: what each action records, and which actions are legal.

Words and trees are rows of one table, and refer to each other by row. Row 0 is all zeros and stands for nothing, so
any path through the table is safe to follow. A row never changes once a state uses it, and states share their rows.
A state is its stage and two trees: `open`, the latest that this pass has marked, with its children so far; and
`current`, the leftmost that is not marked.
"""

from __future__ import annotations

import numpy as np

from semiring import compiled
from semiring.loglinear import Array
from tasks.parsing.history.inventory import (
    BRACKET,
    BUILD,
    CHECK,
    CHUNK,
    CLOSE,
    DONE,
    JOIN,
    LEAVE,
    PREPOSITION,
    ROOT_LABEL,
    START,
    SUBORDINATOR,
    TAG,
    VERB,
    VERB_PHRASE,
    Tables,
)

# A tree's columns. A leaf is a tag over a word.
TREE_COLUMNS = {
    "below": 0,  # the tree to the left: for an open phrase, the open phrase that it lies in
    "next": 1,  # the tree to the right, as the pass found it
    "label": 2,
    "head": 3,  # a leaf, as are the next five
    "first": 4,
    "last": 5,
    "last_head": 6,  # of the last child
    "verb": 7,  # the head of the nearest open verb phrase
    "object": 8,  # for a preposition, the head of the phrase that follows it
    "word": 9,  # for a leaf, the row of its word
    "end": 10,  # the number of words up to its end
    "size": 11,  # about twice the logarithm of its number of words
    "first_child": 12,  # a label, as are the next three
    "head_child": 13,
    "last_child": 14,
    "prior_child": 15,  # the one before the last
    "rule": 16,  # a hash of its label and its children's
    "children": 17,  # counted up to 4; 0 for a leaf
    "traits": 18,  # of its children's labels; the bit for brackets is on while one is unmatched
    "chain": 19,  # how many unary phrases the third pass has stacked here
    "flat": 20,  # whether every child is a leaf
    "phrase_ahead": 21,  # whether a chunk lies anywhere to the right
    "verb_ahead": 22,  # the tag of the next verb or subordinator to the right
}
(
    BELOW, NEXT, LABEL, HEAD, FIRST, LAST, LAST_HEAD, NEAREST_VERB, OBJECT, WORD, END, SIZE, FIRST_CHILD, HEAD_CHILD,
    LAST_CHILD, PRIOR_CHILD, RULE, CHILDREN, TRAITS, CHAIN, FLAT, PHRASE_AHEAD, VERB_AHEAD,
) = TREE_COLUMNS.values()  # fmt: skip
COLUMNS = len(TREE_COLUMNS)

# A state's columns.
STAGE, OPEN, CURRENT, SENTENCE, ITEM = range(5)
STATE_COLUMNS = 5


def first_states(words: Array, lengths: Array, tags: Array | None, tables: Tables) -> tuple[Array, Array]:
    """The table and each sentence's first state, from words[token, column]. With tags, the first pass is over."""
    count = len(words)
    rows = np.zeros((1 + 2 * count, COLUMNS), np.int32)
    rows[1 : 1 + count, : words.shape[1]] = words
    states = np.zeros((len(lengths), STATE_COLUMNS), np.int32)
    states[:, STAGE] = TAG if tags is None else CHUNK
    states[:, CURRENT] = 1 + count + np.cumsum(lengths) - lengths
    states[:, SENTENCE] = np.arange(len(lengths))
    states[:, ITEM] = -1
    rows[1 + count :, WORD] = np.arange(1, 1 + count)
    rows[1 + count :, LABEL] = 0 if tags is None else tags
    _link_sentences(rows, states, lengths, tables.traits)
    return rows, states


@compiled
def _link_sentences(rows: Array, states: Array, lengths: Array, traits: Array) -> None:
    for sentence in range(len(states)):
        _link(rows, states[sentence, CURRENT], lengths[sentence], True, traits)


@compiled
def _link(rows: Array, first: int, count: int, leaves: bool, traits: Array) -> None:
    """Make `count` rows the forest that a pass starts from, and note what lies ahead of each tree."""
    following = verb_ahead = phrase_ahead = 0
    for tree in range(first + count - 1, first - 1, -1):
        rows[tree, NEXT] = following
        rows[tree, BELOW] = tree - 1 if tree > first else 0
        rows[tree, CHAIN] = 0
        rows[tree, PHRASE_AHEAD] = phrase_ahead
        rows[tree, VERB_AHEAD] = verb_ahead
        if leaves:
            rows[tree, HEAD] = rows[tree, FIRST] = rows[tree, LAST] = tree
            rows[tree, END] = tree - first + 1
        if traits[rows[tree, LABEL]] & PREPOSITION and not rows[tree, CHILDREN]:
            noun = following
            for nearby in range(min(tree + 3, first + count - 1), tree, -1):
                if rows[nearby, CHILDREN]:
                    noun = nearby
            rows[tree, OBJECT] = rows[noun, HEAD]
        head_tag = rows[rows[tree, HEAD], LABEL]
        if traits[head_tag] & (VERB | SUBORDINATOR):
            verb_ahead = head_tag
        if rows[tree, CHILDREN]:
            phrase_ahead = 1
        following = tree


@compiled
def _copy(rows: Array, source: int, target: int) -> None:
    for column in range(COLUMNS):
        rows[target, column] = rows[source, column]


@compiled
def _add_child(rows: Array, tree: int, child: int, tables: Tables) -> None:
    label, child_label, is_first = rows[tree, LABEL], rows[child, LABEL], rows[tree, CHILDREN] == 0
    is_leaf = rows[child, CHILDREN] == 0
    rank, best = tables.ranks[label, child_label], tables.ranks[label, rows[tree, HEAD_CHILD]]
    if is_first or rank < best or (rank == best and is_leaf and tables.rightmost[label]):
        rows[tree, HEAD] = rows[child, HEAD]
        rows[tree, HEAD_CHILD] = child_label
    if is_first:
        rows[tree, FIRST] = rows[child, FIRST]
        rows[tree, FIRST_CHILD] = child_label
        rows[tree, RULE] = label
        rows[tree, FLAT] = 1
    for column in (NEXT, LAST, END, PHRASE_AHEAD, VERB_AHEAD):
        rows[tree, column] = rows[child, column]
    words = rows[tree, END] - rows[rows[tree, FIRST], END] + 1
    rows[tree, SIZE] = words if words < 5 else 5 + (words > 6) + (words > 9) + (words > 14) + (words > 22)
    rows[tree, LAST_HEAD] = rows[child, HEAD]
    rows[tree, PRIOR_CHILD] = rows[tree, LAST_CHILD]
    rows[tree, LAST_CHILD] = child_label
    rows[tree, RULE] = (rows[tree, RULE] * 1000003 + child_label) & 0x7FFFFFFF
    rows[tree, CHILDREN] = min(rows[tree, CHILDREN] + 1, 4)
    traits = tables.traits[child_label]
    rows[tree, TRAITS] = (rows[tree, TRAITS] | (traits & (BRACKET - 1))) ^ (traits & BRACKET)
    rows[tree, CHAIN] = rows[child, CHAIN] + 1 if is_first else 0
    rows[tree, FLAT] &= is_leaf
    is_verbal = tables.traits[label] & VERB_PHRASE
    rows[tree, NEAREST_VERB] = rows[tree, HEAD] if is_verbal else rows[rows[tree, BELOW], NEAREST_VERB]


@compiled
def advance(rows: Array, used: int, states: Array, state: int, action: int, tables: Tables) -> int:
    """Change `states[state]` by a legal action. Returns the number of rows used, which grows by at most words + 1."""
    stage, opened, current = states[state, STAGE], states[state, OPEN], states[state, CURRENT]
    move, label = tables.moves[stage, action], tables.labels[stage, action]
    if stage == CHECK:
        states[state, STAGE] = DONE if move == CLOSE and rows[opened, LABEL] == ROOT_LABEL else BUILD
        states[state, OPEN] = rows[opened, BELOW] if move == CLOSE else opened
        states[state, CURRENT] = opened if move == CLOSE else rows[opened, NEXT]
        return used
    tree = used
    used += 1
    if stage == TAG or move == LEAVE:
        _copy(rows, current, tree)
        rows[tree, BELOW] = opened
        if stage == TAG:
            rows[tree, LABEL] = label
    else:
        _copy(rows, opened if move == JOIN else 0, tree)
        if move == START:
            rows[tree, LABEL], rows[tree, BELOW] = label, opened
        _add_child(rows, tree, current, tables)
    states[state, OPEN] = tree
    if stage == BUILD:
        states[state, STAGE] = CHECK
    elif rows[current, NEXT]:
        states[state, CURRENT] = rows[current, NEXT]
    else:
        count, marked = 0, tree
        while marked:
            count, marked = count + 1, rows[marked, BELOW]
        for place in range(used + count - 1, used - 1, -1):
            _copy(rows, tree, place)
            tree = rows[tree, BELOW]
        _link(rows, used, count, stage == TAG, tables.traits)
        states[state, STAGE], states[state, OPEN], states[state, CURRENT] = stage + 1, 0, used
        used += count
    return used


@compiled
def legal_actions(rows: Array, states: Array, tables: Tables) -> Array:
    """legal[state, action]. Each tree has one legal derivation, and every legal action leads on to some tree.

    Phrases of leaves alone are made only by the second pass, so the third may open a phrase on a leaf only if a chunk
    lies ahead. At the last tree, no phrase may be opened that could not be closed.
    """
    legal = np.zeros((len(states), tables.moves.shape[1]), np.bool_)
    for state in range(len(states)):
        stage, opened, current = states[state, STAGE], states[state, OPEN], states[state, CURRENT]
        is_last = rows[current, NEXT] == 0
        if stage == CHECK:
            closable = not rows[opened, FLAT] and rows[opened, CHAIN] <= tables.max_unary
            legal[state, 0] = not is_last
            legal[state, 1] = is_last if rows[opened, LABEL] == ROOT_LABEL else closable
            continue
        if stage != BUILD:
            may_start = True
        elif rows[current, CHILDREN]:
            may_start = not is_last or rows[current, CHAIN] < tables.max_unary
        else:
            may_start = rows[current, PHRASE_AHEAD] != 0
        for action in range(legal.shape[1]):
            move, label = tables.moves[stage, action], tables.labels[stage, action]
            if move == START:
                legal[state, action] = opened == 0 if label == ROOT_LABEL else may_start
            else:
                legal[state, action] = label == rows[opened, LABEL] if move == JOIN else move == LEAVE
    return legal


@compiled
def same_future(rows: Array, left: int, right: int) -> bool:
    """Whether two stacks of open phrases are alike in all that a feature can see."""
    while left != right:
        for column in range(BELOW + 1, COLUMNS):
            if rows[left, column] != rows[right, column]:
                return False
        left, right = rows[left, BELOW], rows[right, BELOW]
    return True


@compiled
def grown(table: Array, used: int, size: int) -> Array:
    """The table, or else a copy of its used part with room for at least `size` rows."""
    if size <= len(table):
        return table
    larger = np.empty((2 * size, *table.shape[1:]), table.dtype)
    source, target = table.reshape(-1), larger.reshape(-1)
    for cell in range(table[:used].size):
        target[cell] = source[cell]
    return larger


def follow(rows: Array, firsts: Array, actions: Array, counts: Array, tables: Tables) -> tuple[Array, Array]:
    """The table, and the state before each action, where sentence s takes the next `counts[s]` actions.

    The actions must be ones that `State.apply` accepts.
    """
    used = len(rows)
    rows = grown(rows, used, 2 * used + len(actions))
    states = np.empty((len(actions), STATE_COLUMNS), np.int32)
    _follow(rows, used, firsts, actions, counts, tables, states)
    return rows, states


@compiled
def _follow(
    rows: Array, used: int, firsts: Array, actions: Array, counts: Array, tables: Tables, states: Array
) -> None:
    step = 0
    for sentence in range(len(firsts)):
        for taken in range(counts[sentence]):
            for column in range(STATE_COLUMNS):
                states[step, column] = states[step - 1, column] if taken else firsts[sentence, column]
            if taken:
                used = advance(rows, used, states, step, actions[step - 1], tables)
            step += 1
