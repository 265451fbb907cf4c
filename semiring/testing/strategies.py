"""Hypothesis strategies for log weights, for a builder's arguments, and for explicit hypergraphs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st

from semiring.builders import Builder
from semiring.errors import SemiringError
from semiring.hypergraph import Hypergraph
from semiring.language.cells import Cell
from semiring.testing.enumeration import unrolled

SCALES = (1.0, 2.0**-20, 256.0, 2.0**20)
"""Powers of two, under which ties stay exact."""
_LENGTHS, _OTHER_SIZES = range(5), range(1, 4)

Edge = tuple[int, tuple[int, ...], float]


@st.composite
def log_weights(
    draw: st.DrawFn, shape: int | tuple[int, ...], *, scales: Sequence[float] = SCALES, forbid: bool = True
) -> np.ndarray:
    """Arrays of small whole numbers, which tie, or of normal ones; times a scale, and with some cells -inf.

    They shrink towards zeros.
    """
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    kind = draw(st.sampled_from(["zeros", "whole", "normal", "whole", "normal", "alike"]))
    if kind == "whole":
        weights = random.integers(-2, 3, shape).astype(np.float64)
    else:
        weights = random.normal(size=shape) if kind != "zeros" else np.zeros(shape)
    weights = np.array(
        weights * draw(st.sampled_from(scales)) if kind != "alike" else weights - 3 * draw(st.sampled_from(scales))
    )
    weights[random.random(shape) < draw(st.sampled_from([0.0, 0.0, 0.1, 0.3] if forbid else [0.0]))] = -math.inf
    return weights


def arguments(
    builder: Any, sizes: Mapping[str, int | Sequence[int]] | None = None, /, **given: Any
) -> st.SearchStrategy[dict[str, Any]]:
    """The arguments of one member, made from a builder's declared axes.

    `sizes` gives an axis its size, or the sizes to try: by default 0 to 4 for a length, and 1 to 3 for the rest.
    A keyword gives an argument a value or a strategy. An input that is used in a lookup gets indices and -1.
    """
    if not isinstance(builder, Builder) or not builder.axes:
        raise SemiringError("arguments need declared axes; give check_builder a strategy of your own as inputs=")
    choices: dict[str, Sequence[int]] = {
        size.name: _LENGTHS if size.name in builder.length_names else _OTHER_SIZES
        for axes in builder.axes.values()
        for size in axes.sizes
        if size.name
    }
    if unknown := (sizes or {}).keys() - choices.keys():
        raise SemiringError(f"there is no axis named {unknown.pop()!r}; there are {', '.join(choices)}")
    choices |= {name: [size] if isinstance(size, int) else size for name, size in (sizes or {}).items()}

    def shapes_at(named: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
        return {
            name: tuple(named.get(size.name, 0) + size.extra for size in axes.sizes)
            for name, axes in builder.axes.items()
        }

    @st.composite
    def examples(draw: st.DrawFn) -> dict[str, Any]:
        named = {name: draw(st.sampled_from(sizes)) for name, sizes in choices.items()}
        example = {name: draw(v) if isinstance(v, st.SearchStrategy) else v for name, v in given.items()}
        options = {name: value for name, value in example.items() if name not in builder.axes}
        longest = named | {name: max(choices[name]) for name in builder.length_names}
        shapes, lookups = shapes_at(named), _lookups(builder, shapes_at(longest), options)
        scale = draw(st.sampled_from(SCALES[:1] + SCALES))
        for name in (name for name in builder.inputs if name not in given):
            if name in lookups:
                size = min(shapes[table][axis] for table, axis in lookups[name])
                keys = st.sampled_from([*range(size), *range(size), -1])
                flat = draw(st.lists(keys, min_size=math.prod(shapes[name]), max_size=math.prod(shapes[name])))
                example[name] = np.array(flat, np.int32).reshape(shapes[name])
            elif name not in builder.defaults or draw(st.booleans()):
                example[name] = draw(log_weights(shapes[name], scales=[1.0, scale, scale]))
        return example

    return examples()


def _lookups(
    builder: Builder, shapes: Mapping[str, tuple[int, ...]], options: Mapping[str, Any]
) -> dict[str, set[tuple[str, int]]]:
    """For each integer input, the (input, axis) that it indexes."""
    lookups: dict[str, set[tuple[str, int]]] = {}
    for cell in (cell for rule in unrolled(builder, shapes, options)[0].rules for cell in rule.operands):
        for axis, index in enumerate(cell.indices):
            if isinstance(index, Cell):
                lookups.setdefault(index.table.name, set()).add((cell.table.name, axis))
    return lookups


@st.composite
def edge_lists(
    draw: st.DrawFn, *, max_items: int = 5, max_tails: int = 3, scales: Sequence[float] = SCALES
) -> tuple[list[Edge], int]:
    """(edges, goal) for `from_edges`: acyclic, in any order, and with repeated tails, twin edges and dead items."""
    names = draw(st.permutations(range(draw(st.integers(1, max_items)))))
    shapes, counts = [], [0] * len(names)
    for head in range(len(names)):
        for _ in range(draw(st.sampled_from([1, 0, 2, 2, 3]))):
            tails = draw(st.lists(st.integers(0, head - 1), max_size=max_tails)) if head else []
            if counts[head] + (added := math.prod(counts[tail] for tail in tails)) <= 200:
                counts[head] += added
                shapes.append((names[head], tuple(names[tail] for tail in tails)))
    weights = draw(log_weights(len(shapes), scales=scales)).tolist()
    return draw(st.permutations([(*shape, weight) for shape, weight in zip(shapes, weights, strict=True)])), names[-1]


def hypergraphs(*, max_items: int = 5, max_tails: int = 3) -> st.SearchStrategy[Hypergraph]:
    """Those of `edge_lists`."""
    return edge_lists(max_items=max_items, max_tails=max_tails).map(lambda pair: Hypergraph.from_edges(*pair))
