"""The trees that a caller gives, brought to the one form that both parsers train on."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Protocol

from semiring import SemiringError
from tasks.files.text import refuse_path
from tasks.files.trees import ROOT, ROOT_LABELS, Tree

_IS_TAG = attrgetter("is_tag")


class Printable(Protocol):
    """NLTK's trees are."""

    def pformat(self) -> str: ...


TreeLike = Tree | str | Printable


def as_tree(tree: TreeLike) -> Tree:
    if isinstance(tree, Tree):
        return tree
    if isinstance(tree, str):
        return Tree.from_string(tree)
    if hasattr(tree, "pformat"):
        return Tree.from_string(tree.pformat())
    raise SemiringError(f"expected a Tree, a bracketed string or an NLTK tree, not a {type(tree).__name__}")


def require_list(trees: object) -> None:
    refuse_path(trees, "trees", "parsing.read_trees")
    if isinstance(trees, Tree):
        raise SemiringError("expected a list of trees, not one tree")


def training_trees(trees: Iterable[TreeLike]) -> Iterator[Tree]:
    """Each tree that has words, with ROOT at its top and nowhere else."""
    require_list(trees)
    found = False
    for number, tree in enumerate(trees, 1):
        try:
            tree = as_tree(tree)
            children = tree.children if _is_in_form(tree) else tree.fold(_without_roots)
        except SemiringError as error:
            raise SemiringError(f"tree {number}: {error}") from None
        if children:
            found = True
            yield Tree(ROOT, children)
    if not found:
        raise SemiringError("there are no trees to train on")


def _is_in_form(tree: Tree) -> bool:
    """Most are, and looking takes a fraction of the time that rebuilding does."""
    nodes = list(tree.children)
    for node in nodes:
        if isinstance(node, str):
            return False
        if not node.is_tag:
            if node.label in ROOT_LABELS or not node.children:
                return False
            nodes += node.children
    return tree.label in ROOT_LABELS


def _without_roots(node: Tree, parts: list[tuple[Tree, ...] | str]) -> tuple[Tree, ...]:
    if node.is_tag:
        return (node,)
    children: list[Tree] = []
    for part in parts:
        if isinstance(part, str):
            raise SemiringError(f"the word {part!r} is not alone under a tag, as in (NN dog)")
        children += part
    return tuple(children) if node.label in ROOT_LABELS or not children else (Tree(node.label, tuple(children)),)


def subtrees(node: Tree) -> tuple[Tree, ...]:
    """The children of a phrase in a training tree, none of which is a bare word."""
    return node.children  # type: ignore[return-value]


def is_flat(children: Iterable[Tree]) -> bool:
    return all(map(_IS_TAG, children))
