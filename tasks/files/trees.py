"""Penn-style bracketed trees. Nothing here recurses, so a tree may be far deeper than Python's stack."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from semiring import limits
from tasks.files.text import FilePath, InputError, place, read_lines

Value = TypeVar("Value")

ROOT = "ROOT"
ROOT_LABELS = frozenset({"", ROOT, "TOP", "VROOT"})

_TRACE = "-NONE-"
_NO_BREAK_SPACE = "\u00a0"
_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-"} | dict.fromkeys(" \t\r\n", _NO_BREAK_SPACE))
_WORD = r"[^\s()]+(?:[^\S \t\r\n]+[^\s()]+)*"  # only ASCII white space ends a word
_TOKEN = re.compile(rf"\(\s*([^\s()]+)\s+({_WORD}|[^\S \t\r\n])\s*\)|(\()\s*([^\s()]*)|(\))|({_WORD})")
REMARK = re.compile(r"\s*(?:#|%%|;;|\*x\*|<[^()]*>\s*$)")  # what treebanks put between their trees


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Tree:
    """A label over subtrees and words. A tag is a tree over one word: `Tree("NN", ("dog",))`."""

    label: str
    children: tuple[Tree | str, ...] = ()

    @staticmethod
    def from_string(text: str) -> Tree:
        """The one tree in `text`, read as `read_trees` reads a file."""
        trees = [tree for _, tree in parse_trees(enumerate(text.split("\n"), 1), "<string>", tagged=False)]
        if len(trees) != 1:
            raise InputError("<string>", None, f"expected one tree, found {len(trees)}")
        return trees[0]

    @property
    def is_tag(self) -> bool:
        return len(self.children) == 1 and isinstance(self.children[0], str)

    def walk(self) -> Iterator[Tree | str | None]:
        """In written order: each subtree as it opens, each word, and None as a subtree closes."""
        pending: list[Tree | str | None] = [self]
        while pending:
            node = pending.pop()
            yield node
            if isinstance(node, Tree):
                pending.append(None)
                pending.extend(node.children[::-1])

    def fold(self, combine: Callable[[Tree, list[Value | str]], Value]) -> Value:
        """Call `combine(subtree, its children's values)` bottom up and left to right. A word is its own value."""
        opened: list[Tree] = []
        values: list[list[Value | str]] = [[]]
        for node in self.walk():
            if node is None:
                value = combine(opened.pop(), values.pop())
                values[-1].append(value)
            elif isinstance(node, str):
                values[-1].append(node)
            else:
                opened.append(node)
                values.append([])
        return value

    def words(self) -> list[str]:
        words = []
        pending: list[Tree | str] = [self]
        while pending:
            node = pending.pop()
            if isinstance(node, str):
                words.append(node)
            else:
                pending += node.children[::-1]
        return words

    def tagged(self) -> list[tuple[str, str]]:
        """(word, the label just above it) for each word."""
        pairs = []
        pending: list[tuple[Tree | str, str]] = [(self, "")]
        while pending:
            node, above = pending.pop()
            if isinstance(node, str):
                pairs.append((node, above))
            else:
                pending += [(child, node.label) for child in node.children[::-1]]
        return pairs

    def retagged(self, tags: Iterable[str]) -> Tree:
        """The same tree with these tags, in order."""
        remaining = iter(tags)
        return self.fold(lambda node, children: Tree(next(remaining) if node.is_tag else node.label, tuple(children)))

    def __str__(self) -> str:
        """One line. Round brackets in a word become -LRB- and -RRB-, and its spaces become no-break spaces."""
        pieces = [
            ")" if node is None else " " + escape(node) if isinstance(node, str) else " (" + escape(node.label)
            for node in self.walk()
        ]
        return "".join(pieces)[1:]

    def __repr__(self) -> str:
        return f"Tree.from_string({str(self)!r})"

    def _flat(self) -> tuple[tuple[str, int] | str, ...]:
        return tuple(
            node if isinstance(node, str) else (node.label, len(node.children))
            for node in self.walk()
            if node is not None
        )

    def __eq__(self, other: object) -> bool:
        return self._flat() == other._flat() if isinstance(other, Tree) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._flat())

    def __reduce__(self) -> tuple[Callable[..., Tree | str], tuple[object]]:
        return _unflatten, (self._flat(),)


def _unflatten(flat: tuple[tuple[str, int] | str, ...]) -> Tree | str:
    built: list[Tree | str] = []
    for node in reversed(flat):
        built.append(node if isinstance(node, str) else Tree(node[0], tuple(built.pop() for _ in range(node[1]))))
    return built[0]


@functools.lru_cache(maxsize=1 << 14)
def escape(word: str) -> str:
    return word.translate(_ESCAPES)


def unescape(word: str) -> str:
    return word.replace("-LRB-", "(").replace("-RRB-", ")").replace(_NO_BREAK_SPACE, " ")


@functools.lru_cache(maxsize=1 << 12)
def category(label: str) -> str:
    """A phrase's label without its function tags and indices: NP-SBJ-1 and NP=2 are NP."""
    return label if label.startswith(("-", "=")) else re.split("[-=]", label, maxsplit=1)[0]


def read_trees(source: FilePath, encoding: str = "utf-8") -> Iterator[Tree]:
    """Stream a treebank's trees, without traces or function tags. An unlabelled or TOP top becomes ROOT."""
    for _, tree in parse_trees(read_lines(source, encoding), source):
        yield tree


def parse_trees(
    lines: Iterable[tuple[int, str]], source: FilePath, *, tagged: bool = True
) -> Iterator[tuple[int, Tree]]:
    """(first line, tree) for the trees in numbered lines. With `tagged`, each word must be alone under its tag."""
    labels: list[str] = []
    children: list[list[Tree | str]] = []
    first, deepest = 0, limits.NESTING.value
    for number, line in lines:
        if not labels and REMARK.match(line):
            continue
        for tag, tag_word, opens, label, closes, word in _TOKEN.findall(line):
            if not labels:
                first = number
            elif tag:
                if tag != _TRACE:
                    children[-1].append(_tag(tag, tag_word))
                continue
            if opens:
                if labels and children[-1] and label in ROOT_LABELS and label:
                    raise InputError(source, number, f"a new tree starts, but the one from line {first} lacks a ')'")
                labels.append(label)
                if len(labels) > deepest:
                    limits.NESTING.check(len(labels), f"{place(source, number)}: the tree")
                children.append([])
                continue
            if tag:
                tree = _subtree(tag, [unescape(tag_word)])
            elif not labels:
                cause = "a ')' closes nothing" if closes else f"expected a tree in brackets, found {word!r}"
                raise InputError(source, number, cause)
            elif word:
                if labels[-1] or children[-1]:
                    children[-1].append(unescape(word))
                else:  # the line ended between a bracket and its label
                    labels[-1] = word
                continue
            else:
                label, below = labels.pop(), children.pop()
                if not label and labels and below:
                    cause = f"a bracket has no label; does the tree from line {first} lack a ')'?"
                    raise InputError(source, number, cause)
                if not label and labels and labels[-1] not in ROOT_LABELS:  # at the top, it is a failed parse
                    raise InputError(source, number, "a bracket that is a word must be written -LRB- or -RRB-")
                if tagged and len(below) > 1 and str in map(type, below):
                    loose = next(child for child in below if isinstance(child, str))
                    raise InputError(source, number, f"the word {loose!r} is not alone under a tag, as in (NN dog)")
                tree = _subtree(label, below)
            if not labels:
                yield first, _top(tree)
            elif tree is not None:
                children[-1].append(tree)
    if labels:
        raise InputError(source, first, f"the tree that starts here is never closed: it lacks {len(labels)} ')'")


@functools.lru_cache(maxsize=1 << 14)
def _tag(tag: str, word: str) -> Tree:
    """A tree never changes, so one serves every use of a common word."""
    return Tree(tag, (unescape(word),))


def _subtree(label: str, children: list[Tree | str]) -> Tree | None:
    """None for a trace, or for a phrase that held only traces."""
    if label == _TRACE or not children:
        return None
    is_tag = len(children) == 1 and isinstance(children[0], str)
    return Tree(label if is_tag else category(label), tuple(children))


def _top(tree: Tree | None) -> Tree:
    if tree is None:
        return Tree(ROOT)
    return Tree(ROOT, tree.children) if tree.label in ROOT_LABELS and not tree.is_tag else tree
