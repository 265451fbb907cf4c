"""A grammar read off a treebank by relative frequency, after annotation and Markov binarisation."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from grammars.sparse_pcfg import PART, PHRASE, TAG
from semiring import SemiringError
from semiring.progress import track
from semiring.training import History, StopReason
from tasks.files.model_file import check_types
from tasks.files.trees import ROOT, Tree
from tasks.parsing.pcfg.lexicon import SmoothedLexicon
from tasks.parsing.pcfg.model import PcfgParser
from tasks.parsing.pcfg.rules import NamedRule, Symbol, number_rules
from tasks.parsing.treebank import is_flat, subtrees

_MAX_UNARY = 4  # each step of a chain costs a layer of every chart
_KEPT_IN_PARTS = ("flat", "possessive")
_VERB_FORMS = {"VBD": "finite", "VBP": "finite", "VBZ": "finite", "MD": "finite"} | {
    tag: tag for tag in ("VB", "VBG", "VBN", "TO")
}


@dataclass(frozen=True, kw_only=True)
class PcfgOptions:
    parents: bool = True  # split each phrase by its parent
    siblings: int = 1  # how many earlier children a child depends on
    refine: bool = True  # also split tags by their parent, and phrases by what they hold

    def __post_init__(self) -> None:
        check_types(self)
        if self.siblings < 0:
            raise SemiringError(f"siblings must be 0 or more, not {self.siblings}")


Child = tuple[str, str | None]
"""A label, and what its phrase holds; None for a tag."""
Expansion = tuple[str | None, Child, tuple[Child, ...]]
"""The label above a phrase, or None at the top; the phrase; and its children."""


def train_pcfg(trees: Iterable[Tree], options: PcfgOptions) -> PcfgParser:
    expansions, tagged, max_unary = _count(trees)
    start = Symbol(PHRASE, ROOT)
    rules: Counter[NamedRule] = Counter()
    for (above, (label, contents), children), count in expansions.items():
        parent = start if above is None else _symbol((label, contents), above, options)
        family = label, options.refine and contents in _KEPT_IN_PARTS and contents
        symbols = [_symbol(child, label, options) for child in children]
        for rule in _binarised(parent, family, symbols, options.siblings):
            rules[rule] += count
    words: defaultdict[str, Counter[Symbol]] = defaultdict(Counter)
    for (above, tag, word), count in tagged.items():
        words[word][_symbol((tag, None), above, options)] += count
    totals: Counter[Symbol] = Counter()
    for rule, count in rules.items():
        totals[rule[0]] += count
    numbered = number_rules(start, (), {rule: count / totals[rule[0]] for rule, count in rules.items()}, max_unary)
    labels = [symbol.label for symbol in numbered.symbols]
    numbers = {symbol: number for number, symbol in enumerate(numbered.symbols)}
    lexicon = SmoothedLexicon.estimate(
        {word: Counter({numbers[tag]: count for tag, count in tags.items()}) for word, tags in words.items()},
        np.unique(labels[: numbered.grammar.tags], return_inverse=True)[1].astype(np.int32),
    )
    log_likelihood = float(numbered.log_weights @ np.array(list(rules.values())))
    history = History((log_likelihood,), StopReason.CONVERGED)
    return PcfgParser(numbered.grammar, numbered.log_weights, labels, lexicon, history)


def _count(trees: Iterable[Tree]) -> tuple[Counter[Expansion], Counter[tuple[str, str, str]], int]:
    """Each expansion; each (label above, tag, word); and the longest unary chain that the grammar is to allow."""
    expansions: Counter[Expansion] = Counter()
    tagged: Counter[tuple[str, str, str]] = Counter()
    longest = 0
    for tree in track(trees, "Counting rules"):
        pending: list[tuple[str | None, Tree, Child, int]] = [(None, tree, (tree.label, _contents(tree)), 0)]
        while pending:
            above, node, phrase, chain = pending.pop()
            longest = max(longest, chain)
            children: list[Child] = []
            for child in subtrees(node):
                if child.is_tag:
                    children.append((child.label, None))
                    tagged[node.label, child.label, str(child.children[0])] += 1
                else:
                    children.append((child.label, _contents(child)))
                    pending.append((node.label, child, children[-1], chain + 1 if len(node.children) == 1 else 0))
            expansions[above, phrase, tuple(children)] += 1
    return expansions, tagged, min(longest, _MAX_UNARY)


def _symbol(child: Child, above: str, options: PcfgOptions) -> Symbol:
    label, contents = child
    if contents is None:
        return Symbol(TAG, label, above if options.refine else None)
    return Symbol(PHRASE, label, (above if options.parents else None, contents if options.refine else None))


def _contents(node: Tree) -> str:
    """Some of Klein and Manning's (2003) splits. Those that name no Penn label serve any treebank."""
    children = subtrees(node)
    if node.label == "VP":
        for child in children:
            if child.label in _VERB_FORMS:
                return _VERB_FORMS[child.label]
        return ""
    if children[-1].label == "POS":
        return "possessive"
    if is_flat(children):
        return "flat"
    return "unary" if len(children) == 1 else ""


def _binarised(parent: Symbol, family: Hashable, children: list[Symbol], siblings: int) -> Iterator[NamedRule]:
    """Each part is the rest of a phrase's children. It remembers the labels just before it, and the phrase's `family`.

    A family is coarser than the phrase's symbol: with parts of their own, rare symbols leave sentences with no parse.
    """
    above = parent
    for place in range(len(children) - 2):
        remembered = tuple(child.label for child in children[max(0, place + 1 - siblings) : place + 1])
        part = Symbol(PART, "", (family, remembered))
        yield above, children[place], part
        above = part
    yield above, *children[-2:]
