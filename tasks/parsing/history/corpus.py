"""A treebank as compact arrays of words and actions."""

from __future__ import annotations

import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semiring.loglinear import Array
from semiring.runs import joined_ranges, starts_of
from tasks.files.trees import Tree
from tasks.parsing.heads import Production
from tasks.parsing.history.inventory import BUILD, CHECK, CHUNK, TAG, Inventory
from tasks.parsing.history.transitions import Action, to_actions
from tasks.parsing.treebank import subtrees


@dataclass(frozen=True, eq=False)
class Derivations:
    """Sentence s has `lengths[s]` of the tokens, and `counts[s]` of the actions, each numbered within its stage."""

    tokens: Array
    lengths: Array
    actions: Array
    counts: Array

    def runs(self, order: Array, size: int) -> list[Array]:
        """The sentences in this order, in runs of about `size` actions."""
        return np.split(order, np.flatnonzero(np.diff(starts_of(self.counts[order])[:-1] // size)) + 1)

    def take(self, sentences: Array) -> Derivations:
        token_starts, action_starts = self._starts
        lengths, counts = self.lengths[sentences], self.counts[sentences]
        actions = self.actions[joined_ranges(action_starts[sentences], counts)].astype(np.int32)
        return Derivations(self.tokens[joined_ranges(token_starts[sentences], lengths)], lengths, actions, counts)

    def gold_tags(self) -> Array:
        return self.actions[joined_ranges(self._starts[1][:-1], self.lengths)].astype(np.int32)

    @cached_property
    def _starts(self) -> tuple[Array, Array]:
        return starts_of(self.lengths), starts_of(self.counts)


def read_corpus(trees: Iterable[Tree]) -> tuple[Inventory, list[str], Derivations]:
    """The inventory, the vocabulary that the tokens index, and the derivations."""
    vocabulary: dict[str, int] = defaultdict(itertools.count().__next__)
    steps: dict[tuple[int, Action], int] = defaultdict(itertools.count().__next__)
    tokens, lengths, actions, counts = (array("i") for _ in range(4))
    productions: Counter[Production] = Counter()
    max_unary = 0
    for tree in trees:
        words, derivation = tree.words(), to_actions(tree)
        stages = itertools.chain([TAG] * len(words), [CHUNK] * len(words), itertools.cycle((BUILD, CHECK)))
        tokens.extend(map(vocabulary.__getitem__, words))
        actions.extend(map(steps.__getitem__, zip(stages, derivation, strict=False)))
        lengths.append(len(words))
        counts.append(len(derivation))
        max_unary = max(max_unary, _count_productions(tree, productions))
    taken = {stage: {action for at, action in steps if at == stage} for stage in (TAG, CHUNK, BUILD)}
    inventory = Inventory.of(productions, taken, max_unary)
    numbers = np.array(
        [inventory.numbers[stage][action] for stage, action in steps], np.min_scalar_type(inventory.width)
    )
    derivations = Derivations(np.asarray(tokens), np.asarray(lengths), numbers[np.asarray(actions)], np.asarray(counts))
    return inventory, list(vocabulary), derivations


def _count_productions(tree: Tree, productions: Counter[Production]) -> int:
    """Returns the longest chain of phrases, under the top, that each have one phrase as their only child."""
    longest, pending = 0, [(tree, 0)]
    while pending:
        node, chain = pending.pop()
        longest, children = max(longest, chain), subtrees(node)
        productions[node.label, tuple([child.label for child in children])] += 1
        chain = chain + 1 if len(children) == 1 and node is not tree else 0
        pending += [(child, chain) for child in children if not child.is_tag]
    return longest
