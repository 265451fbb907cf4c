"""CKY for a sparse weighted grammar of binary and unary rules, such as one read off a treebank.

    phrase[i, j, A]      words i to j - 1 are the phrase A
    link[c, i, j, A]     the same, at the top of at most c rules from phrase to phrase; only for the phrases in those
    part[i, j, A]        words i to j - 1 are A, one of the parts that binarising a long rule leaves behind
    pair[i, j, (B, C)]   words i to j - 1 are a B and then a C, each a phrase or a part

Rules with the same children share their pair, and a tag covers one word, so only pairs search for a split point. Time
is O(n^3) for each pair and O(n^2) for each rule; memory is O(n^2) for each item's symbol.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import semiring
from semiring import Recurrence, Table

TAG, PHRASE, PART, PAIR, LINK, NOTHING = range(6)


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
    def pairs(self) -> NDArray[np.int32]:
        """The distinct (left, right) of the binary rules that have no tag."""
        return np.unique(self.rules[(self.rules[:, 1:] >= self.tags).all(axis=1), 1:], axis=0)

    @cached_property
    def links(self) -> NDArray[np.int32]:
        """The symbols of the rules from phrase to phrase."""
        return np.unique(self.rules[(self.rules[:, 1] >= self.tags) & (self.rules[:, 2] < 0), :2])

    @cached_property
    def groups(self) -> dict[tuple[int, ...], NDArray[np.int64]]:
        """Steps by the kinds of their (head, left, right), with those that make pairs first.

        The rows are the rule's number, its parent among the phrases, and each of the three within its kind.
        """
        firsts = 0, self.tags, self.tags + self.phrases
        sizes = self.tags, self.phrases, self.parts
        plain = {firsts[kind] + i: (kind, i) for kind in (TAG, PHRASE, PART) for i in range(sizes[kind])}
        plain[-1] = nothing = NOTHING, 0
        linked = plain | {symbol: (LINK, i) for i, symbol in enumerate(self.links.tolist())}
        pairs = {(left, right): (PAIR, i) for i, (left, right) in enumerate(self.pairs.tolist())}
        steps = [(0, 0, pair, plain[left], plain[right]) for (left, right), pair in pairs.items()]
        for number, (parent, left, right) in sorted(enumerate(self.rules.tolist()), key=lambda rule: rule[1][0]):
            children = (linked if right < 0 else plain)[left], plain[right]
            children = (pairs[left, right], nothing) if (left, right) in pairs else children
            steps.append((number, parent - self.tags, linked[parent], *children))
        groups = defaultdict(list)
        for number, parent, *symbols in steps:
            kinds, places = zip(*symbols, strict=True)
            groups[kinds].append((number, parent, *places))
        return {kinds: np.array(groups[kinds]).T for kinds in sorted(groups, key=lambda mix: (mix[0] != PAIR, mix))}

    def chart_cells(self, words: int) -> int:
        return (words + 1) ** 2 * (self.phrases + self.parts + len(self.pairs) + (self.max_unary + 1) * len(self.links))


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
    phrase, link = (
        g.items("phrase", n + 1, n + 1, grammar.phrases),
        g.items("link", top + 1, n + 1, n + 1, len(grammar.links)),
    )
    part, pair = g.items("part", n + 1, n + 1, grammar.parts), g.items("pair", n + 1, n + 1, len(grammar.pairs))

    def item(kind: int, i: Any, j: Any, symbol: Any, chain: int = 0) -> Any:
        if kind == LINK:
            return link[chain, i, j, symbol]
        return emit[i, symbol] if kind == TAG else {PHRASE: phrase, PART: part, PAIR: pair}[kind][i, j, symbol]

    def derive(kinds: tuple[int, ...], w: Any, split: Any, chain: int = 0, where: Any = True) -> None:
        i, r = g.index(n + 1 - w), g.index(grammar.groups[kinds].shape[1])
        number, parent, head, left, right = (g.listed(row)[r] for row in grammar.groups[kinds])
        if kinds[2] == NOTHING:
            operands = [item(kinds[1], i, i + w, left, chain - 1)]
        else:
            operands = [item(kinds[1], i, i + split, left), item(kinds[2], i + split, i + w, right)]
        if kinds[0] in (PHRASE, LINK):
            operands.append(span[i, i + w, parent])
        if kinds[0] != PAIR:
            operands.append(weight[number])
        g.rule(item(kinds[0], i, i + w, head, chain), *operands, where=where)

    for w in g.steps(1, n + 1):
        for kinds in grammar.groups:
            if kinds[1] == TAG and kinds[2] in (TAG, NOTHING):
                derive(kinds, w, 1, where=w == (2 if kinds[2] == TAG else 1))
            elif kinds[1] != LINK:
                derive(kinds, w, g.index(1, w) if kinds[0] == PAIR else 1 if kinds[1] == TAG else w - 1, where=w >= 2)
        if len(grammar.links):
            i, symbol = g.index(n + 1 - w), g.index(len(grammar.links))
            for chain in range(1, top + 1):
                g.rule(link[chain, i, i + w, symbol], link[0, i, i + w, symbol])
                derive((LINK, LINK, NOTHING), w, w, chain)
            g.rule(phrase[i, i + w, g.listed(grammar.links - grammar.tags)[symbol]], link[top, i, i + w, symbol])
    goal, symbol = g.items("goal"), g.index(grammar.phrases)
    g.rule(goal, phrase[0, n, symbol], root[symbol])
    g.exactly_one(emit, axis=0)
    return goal
