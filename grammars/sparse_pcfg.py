"""CKY for a sparse weighted grammar of binary and unary rules, such as one read off a treebank.

    phrase[c, i, j, A]   words i to j - 1 are the phrase A, which tops a chain of at most c rules from phrase to phrase
    part[i, j, A]        words i to j - 1 are A, one of the parts that binarising a long rule leaves behind

A tag covers one word, so a rule with a tag as a child has one split point. Time is O(n^3) for each of the other binary
rules and O(n^2) for the rest; memory is O(n^2) for each phrase and part.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import semiring
from semiring import Recurrence, Table

TAG, PHRASE, PART, NOTHING = range(4)


@dataclass(frozen=True, eq=False)
class SparseGrammar:
    """Symbols are numbered: the tags, then the phrases, then the parts.

    `rules[r]` is (parent, left, right), with -1 for the right of a unary rule. Parts occur in binary rules only.
    """

    tags: int
    phrases: int
    parts: int
    rules: NDArray[np.int32]
    max_unary: int = 3

    def __post_init__(self) -> None:
        rules = np.array(self.rules, np.int32).reshape(-1, 3)
        object.__setattr__(self, "rules", rules)
        if self.phrases < 1 or min(self.tags, self.parts, self.max_unary) < 0:
            raise semiring.SemiringError("a grammar needs a phrase, and no size below 0")
        lowest, symbols = np.array([self.tags, 0, -1]), self.tags + self.phrases + self.parts
        wrong = ((rules < lowest) | (rules >= symbols)).any(axis=1)
        wrong |= (rules[:, 2] < 0) & (rules >= symbols - self.parts).any(axis=1)
        if wrong.any():
            raise semiring.SemiringError(
                f"rule {wrong.argmax()} has a symbol out of range, a tag as its parent, or a part and only one child"
            )

    @cached_property
    def groups(self) -> dict[tuple[int, ...], NDArray[np.int64]]:
        """For each mix of kinds of (parent, left, right), rows of: rule numbers, then each symbol within its kind."""
        firsts = np.array([0, self.tags, self.tags + self.phrases, -1])
        kinds = np.where(self.rules < 0, NOTHING, np.searchsorted(firsts[:3], self.rules, side="right") - 1)
        table = np.column_stack([np.arange(len(self.rules)), self.rules - firsts[kinds]])
        order = np.argsort(self.rules[:, 0], kind="stable")
        return {
            mix: table[order[(kinds[order] == mix).all(axis=1)]].T for mix in sorted(set(map(tuple, kinds.tolist())))
        }


@semiring.builder(emit="batch n tags", weight="rules", root="phrases", span="batch n n+1 phrases")
def sparse_pcfg(
    g: Recurrence,
    emit: Table,
    weight: Table,
    root: Table,
    grammar: SparseGrammar,
    lengths: Any = None,
    span: Any = None,
) -> Any:
    """`emit[position, tag]`, `weight[rule]` and `root[phrase]` are log weights; each phrase adds `span[i, j, phrase]`.

    A derivation's `cells["weight"]` lists its rules bottom up and left to right, which fixes its tree.
    """
    if (emit.shape[1], weight.shape[0], root.shape[0]) != (grammar.tags, len(grammar.rules), grammar.phrases):
        raise semiring.SemiringError("emit, weight and root must have the grammar's numbers of tags, rules and phrases")
    n, top = emit.shape[0], grammar.max_unary
    phrase = g.items("phrase", top + 1, n + 1, n + 1, grammar.phrases)
    part = g.items("part", n + 1, n + 1, grammar.parts)

    def item(kind: int, i: Any, j: Any, symbol: Any, chain: int = top) -> Any:
        return emit[i, symbol] if kind == TAG else phrase[chain, i, j, symbol] if kind == PHRASE else part[i, j, symbol]

    def derive(kinds: tuple[int, ...], w: Any, split: Any, chain: int = 0, where: Any = True) -> None:
        i, r = g.index(n + 1 - w), g.index(grammar.groups[kinds].shape[1])
        number, parent, left, right = (g.listed(column)[r] for column in grammar.groups[kinds])
        if kinds[2] == NOTHING:
            children = [item(kinds[1], i, i + w, left, chain - 1)]
        else:
            children = [item(kinds[1], i, i + split, left), item(kinds[2], i + split, i + w, right)]
        bracket = [span[i, i + w, parent]] if kinds[0] == PHRASE else []
        g.rule(item(kinds[0], i, i + w, parent, chain), *children, *bracket, weight[number], where=where)

    for w in g.steps(1, n + 1):
        for kinds in grammar.groups:
            if kinds[1] == TAG and kinds[2] in (TAG, NOTHING):
                derive(kinds, w, 1, where=w == (2 if kinds[2] == TAG else 1))
            elif kinds[2] != NOTHING:
                derive(kinds, w, 1 if kinds[1] == TAG else w - 1 if kinds[2] == TAG else g.index(1, w), where=w >= 2)
        for chain in range(1, top + 1):
            i, symbol = g.index(n + 1 - w), g.index(grammar.phrases)
            g.rule(phrase[chain, i, i + w, symbol], phrase[0, i, i + w, symbol])
            if (PHRASE, PHRASE, NOTHING) in grammar.groups:
                derive((PHRASE, PHRASE, NOTHING), w, w, chain)
    goal, symbol = g.items("goal"), g.index(grammar.phrases)
    g.rule(goal, phrase[top, 0, n, symbol], root[symbol])
    g.exactly_one(emit, axis=0)
    return goal
