"""Forests drawn as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from tasks.files.trees import Tree

_GAP = 2


@dataclass(frozen=True)
class _Block:
    """Lines of one width, from the words up, and the column of the top label's middle."""

    lines: list[str]
    width: int
    middle: int


def draw_forest(trees: Sequence[Tree | str], marks: Sequence[str]) -> str:
    """The trees side by side, with the marks in a row above the first of them."""
    blocks = [_text(tree) if isinstance(tree, str) else tree.fold(_phrase) for tree in trees]
    height = max((len(block.lines) for block in blocks), default=0)
    marked = [
        _labelled(_raised(block, height, " "), mark)
        for block, mark in zip(blocks, chain(marks, repeat("")), strict=False)
    ]
    return "\n".join(line.rstrip() for line in reversed(_side_by_side(marked))).lstrip("\n")


def _text(text: str) -> _Block:
    from rich.cells import cell_len

    return _Block([text], cell_len(text), max(cell_len(text) - 1, 0) // 2)


def _labelled(block: _Block, text: str) -> _Block:
    """With the text on top, middle over middle."""
    label = _text(text)
    middle = max(block.middle, label.middle)
    width = middle + max(block.width - block.middle, label.width - label.middle)
    lines = [
        " " * (middle - part.middle) + line + " " * (width - middle + part.middle - part.width)
        for part in (block, label)
        for line in part.lines
    ]
    return _Block(lines, width, middle)


def _raised(block: _Block, height: int, stem: str) -> _Block:
    """Made up to this height, with a stem above its middle."""
    line = (" " * block.middle + stem).ljust(block.width)
    return _Block(block.lines + [line] * (height - len(block.lines)), block.width, block.middle)


def _side_by_side(blocks: Sequence[_Block]) -> list[str]:
    return [(" " * _GAP).join(row) for row in zip(*(block.lines for block in blocks), strict=True)]


def _phrase(node: Tree, children: list[_Block | str]) -> _Block:
    blocks = [_text(child) if isinstance(child, str) else child for child in children] or [_text(" ")]
    if node.is_tag:
        return _labelled(blocks[0], node.label)
    height = max(len(block.lines) for block in blocks)
    lines = _side_by_side([_raised(block, height, "│") for block in blocks])
    bar = _bar(blocks)
    return _labelled(_Block([*lines, *bar.lines], bar.width, bar.middle), node.label)


def _bar(blocks: Sequence[_Block]) -> _Block:
    """The line that joins the stems of blocks that stand side by side."""
    stems, width = [], -_GAP
    for block in blocks:
        stems.append(width + _GAP + block.middle)
        width += _GAP + block.width
    first, last = stems[0], stems[-1]
    middle = (first + last) // 2
    bar = [" "] * first + ["─"] * (last + 1 - first) + [" "] * (width - last - 1)
    for stem in stems:
        bar[stem] = "┌" if stem == first else "┐" if stem == last else "┬"
    bar[middle] = "│" if first == last else "┼" if middle in stems else "┴"
    return _Block(["".join(bar)], width, middle)
