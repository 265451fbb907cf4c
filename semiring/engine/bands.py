"""Rules that reach only the cells near a diagonal: their loops are cut into trapezoids, and their tables to that band.

Cell [i, j] then has the coordinates [i, j - slope * i], and the table has room for just what those reach.
"""

import itertools
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from semiring.language.affine import Affine, Role

if TYPE_CHECKING:
    from semiring.engine.lowering import Bundle, Reference, Store

_LEAST_ROW = 64  # with no scan, shorter rows are better off whole, so that different lengths may share a block
_LEAST_SERIAL_ROW = 16
_TIMES = (1, 2, 3)  # multiples of a condition that may cancel an offset's terms

_Use = tuple["Bundle", "Reference"]


def split_loops(bundles: list["Bundle"], promised: Collection[str]) -> None:
    """Make a loop of each branch of one whose rows widen, so that it can be a stencil. Later ones have later steps.

    A table that `exactly_one` is `promised` of is rescaled within one loop, which so stays whole.
    """
    for steps, group in itertools.groupby(bundles, lambda bundle: bundle.steps):
        loop = list(group)
        sizes = (size for bundle in filter(_is_serial, loop) for size in bundle.axes.values())
        may_split = not any(bundle.head.store.name in promised for bundle in loop)
        if steps and may_split and any(steps.step in size.terms for size in sizes):
            for _, branch in itertools.groupby(loop, lambda bundle: bundle.rule and bundle.rule.branch):
                own_steps = replace(steps)
                for bundle in branch:
                    bundle.steps = own_steps


def _is_serial(bundle: "Bundle") -> bool:
    return bundle.scanned or bundle.interleaved


def narrow_tables(bundles: list["Bundle"], promised: Collection[str]) -> None:
    """But for those that `exactly_one` is `promised` of, which are rescaled by whole rows."""
    uses: dict[Store, list[_Use]] = {}
    for bundle in bundles:
        for reference in bundle.references:
            uses.setdefault(reference.store, []).append((bundle, reference))
    for store, own in uses.items():
        is_grid = len(store.shape) > 1 and store.skew is None and store.name not in promised
        if is_grid and (slope := _slope(own)) and _pays(own, slope, store.shape[1]):
            store.slope, store.skew = slope, np.eye(len(store.shape), dtype=np.int64)
            store.skew[1, 0] = -slope
            for _, reference in own:
                reference.move_to(store.coordinates(reference.coordinates))


def _slope(uses: list[_Use]) -> int:
    """Of the first reference that slides along with the step; or 0."""
    for bundle, reference in uses:
        down, across = (c.terms.get(bundle.steps.step, 0) if bundle.steps else 0 for c in reference.coordinates[:2])
        if abs(down) == 1 and across:
            return across * down
    return 0


def _pays(uses: list[_Use], slope: int, row: Affine) -> bool:
    """Whether the band has a fixed width, under half of a row, and no lone cell makes it much wider than a row.

    Comparisons of lengths become guards, as a builder's own do.
    """
    reached, ends = list[int](), list[Affine]()
    for bundle, reference in uses:
        offset = reference.coordinates[1] - reference.coordinates[0] * slope
        if offset.terms and offset.is_size:  # such as the goal, which may lie outside the band
            ends.append(offset)
        elif (most := _most(offset, bundle)) is None or (least := _most(-offset, bundle)) is None:
            return False
        else:
            reached += most, -least
    if not reached or not row.terms:
        return False
    low, high = min(reached), max(reached)
    least = max(2 * (high - low), _LEAST_SERIAL_ROW if any(_is_serial(bundle) for bundle, _ in uses) else _LEAST_ROW)
    return row >= least and all(end - low < row and high - end < row for end in ends)


def _most(expression: Affine, bundle: "Bundle") -> int | None:
    """A number that it never exceeds at a rule's edges, if one of the rule's conditions shows that."""
    if expression.listed:
        return None
    for variable, factor in list(expression.terms.items()):
        if variable.role is Role.INDEX:
            expression += ((bundle.axes[variable] - 1) * (factor > 0) - Affine({variable: 1})) * factor
    bounds = (expression + least * times for least in (Affine({}), *bundle.step_conditions) for times in _TIMES)
    return min((bound.constant for bound in bounds if not bound.terms), default=None)
