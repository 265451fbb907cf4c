"""A grammar in words, and pictures of a grammar and of a parse."""

from collections.abc import Sequence

import numpy as np

from grammars.dmv import FIRST, GO, LATER, LEFT, RIGHT, STOP
from semiring.storage import FilePath
from tasks.dmv.grammar import Reals
from tasks.dmv.model import Model
from tasks.dmv.text import Sentence, Text

_MOST_STATES = 40
_LEAST_DEPENDENTS = 0.1  # a leaf gets no row
_LEAST_PROBABILITY = 0.005  # less would print as 0.00
_SIDES = {"left": LEFT, "right": RIGHT}


def describe(model: Model, top: int = 4) -> str:
    """For each head, commonest first: how often it takes a dependent on each side, and its likeliest ones."""
    names, expected = _state_names(model), _expected_dependents(model)
    root, _, decide = model.grammar.probabilities

    def likeliest(probabilities: Reals) -> str:
        order = np.argsort(-probabilities, kind="stable")[:top]
        shown = order[probabilities[order] >= _LEAST_PROBABILITY]
        return "  ".join(f"{names[state]} {probabilities[state]:.2f}" for state in shown)

    width = max(4, *map(len, names))
    lines = [f"root: {likeliest(root)}", "", f"{'head':{width}}  side   P(first)  P(another)  dependents"]
    for state in _commonest(model):
        for name, side in _SIDES.items():
            first, later = decide[state, side, FIRST, GO], decide[state, side, LATER, GO]
            line = f"{names[state] if side == LEFT else '':{width}}  {name:5}  {first:8.2f}"
            if first >= _LEAST_PROBABILITY:
                line += f"  {later:10.2f}  {likeliest(expected[state, side] / expected[state, side].sum())}"
            lines.append(line)
    return "\n".join(lines)


def draw_grammar(model: Model, path: FilePath) -> None:
    """For the commonest classes: how many dependents of each class a head expects on each side. SVG, PNG or PDF."""
    from matplotlib.colors import PowerNorm

    from semiring import drawing

    names, states = _state_names(model), _commonest(model)[:_MOST_STATES]
    root, expected = model.grammar.probabilities.root, _expected_dependents(model)
    heads = [state for state in states if expected[state].sum() >= _LEAST_DEPENDENTS]
    picture = drawing.picture(3.5 + 0.17 * len(states), 3.5 + 0.34 * len(heads))
    for axes, (name, side) in zip(picture.figure.subplots(2), _SIDES.items(), strict=True):
        drawing.heat_map(
            np.vstack((root[states], expected[heads, side][:, states])),
            ["(root)", *(names[state] for state in heads)],
            [names[state] for state in states],
            row_title="head",
            column_title=f"dependent on the {name}",
            legend="expected dependents",
            norm=PowerNorm(0.5, 0, 1),
            axes=axes,
        )
    picture.save(path)


def draw_parse(
    sentence: Sentence, heads: Sequence[int], path: FilePath, confidences: Sequence[float | None] | None = None
) -> None:
    """Arcs from heads to dependents over the tokens, each labelled with its confidence if given. SVG, PNG or PDF."""
    from semiring import drawing

    text = Text.of([sentence])
    words = ["\n".join(filter(None, text.types[token])) for token in text.tokens]
    labels = None if confidences is None else [None if value is None else f"{value:.2f}" for value in confidences]
    drawing.dependency_tree(words, heads, labels).save(path)


def _expected_dependents(model: Model) -> Reals:
    """[head, side, dependent]: how many the grammar would generate."""
    _, attach, decide = model.grammar.probabilities
    first = decide[:, :, FIRST, GO]
    later = first * decide[:, :, LATER, GO] / decide[:, :, LATER, STOP]
    return first[:, :, None] * attach[:, :2] + later[:, :, None] * attach[:, -2:]


def _commonest(model: Model) -> list[int]:
    return np.argsort(-model.grammar.uses, kind="stable").tolist()


def _state_names(model: Model) -> list[str]:
    """A state is a class; or, where that was split, one of its subclasses, as in NOUN/2."""
    return [
        f"{member}/{choice + 1}" if (states >= 0).sum() > 1 else str(member)
        for member, states in zip(model.classes.members, model.grammar.states_of_class, strict=True)
        for choice in np.flatnonzero(states >= 0)
    ]
