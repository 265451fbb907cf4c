"""Batched inputs with no padding."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semiring.errors import SemiringError
from semiring.language.axes import Axes, as_array


@dataclass(frozen=True, eq=False)
class Packed:
    """A batched input with no padding: each member's own array, flattened, one after another.

    For the axes "batch n tags", `values` may keep its last axis, as [tokens, tags]. Marginals have its shape.
    `lengths` are this input's own or all the builder's: [member] for one, and otherwise [member, which length].
    """

    values: ArrayLike
    lengths: ArrayLike
    shapes: np.ndarray | None = None
    """[member, axis]. `of` gives these, and the builder then reads its lengths from them, by the input's axes."""

    @staticmethod
    def values_of(given: Any) -> Any:
        """The array of an input that may or may not be packed."""
        return given.values if isinstance(given, Packed) else given

    @staticmethod
    def of(members: Iterable[Any]) -> "Packed":
        """From each member's own list or array. Any of their axes may differ."""
        members = list(members)
        lengths = np.fromiter(map(len, members), np.int64, len(members))
        first = next((member for member in members if len(member)), None)
        if isinstance(first, list | tuple) and np.isscalar(first[0]):
            return Packed(as_array("a member", list(chain.from_iterable(members))), lengths, lengths[:, None])
        arrays = [as_array("a member", member) for member in members]
        rank = max((array.ndim for array in arrays), default=1)
        if any(array.size and array.ndim < rank for array in arrays):
            raise SemiringError("the members of a packed input must all have the same number of axes")
        shapes = np.array([a.shape + (0,) * (rank - a.ndim) for a in arrays], np.int64).reshape(-1, rank)
        filled = [array for array in arrays if array.size] or arrays[:1] or [np.zeros(0)]
        rows_agree = len({array.shape[1:] for array in filled}) == 1
        return Packed(np.concatenate(filled, axis=0 if rows_agree else None), lengths, shapes)


def packed_lengths(
    packed: Mapping[str, Packed], axes: Mapping[str, Axes], names: Sequence[str], given: Any, room: Mapping[str, int]
) -> Any:
    """The `lengths` of a call with packed inputs. A length that none of them has is that of the padded inputs."""
    some, *others = packed.values()
    if not names or (len(names) == 1 and given is None and not others and some.shapes is None):
        return some.lengths  # there is nothing to match
    told = [] if given is None else [("lengths", *pair) for pair in _columns("lengths", given, names, names)]
    for source, each in packed.items():
        sizes = axes[source].sizes
        if each.shapes is None:
            own = [name for name in names if any(size.name == name for size in sizes)]
            told += [(source, *pair) for pair in _columns(f"the lengths of {source}", each.lengths, names, own)]
        else:
            pairs = zip(sizes, each.shapes.T, strict=False)
            told += [(source, size.name, actual - size.extra) for size, actual in pairs if size.name in names]
    found: dict[str, tuple[str, np.ndarray]] = {}
    for source, name, column in told:
        other, first = found.setdefault(name, (source, column))
        if first is not column and not np.array_equal(first, column):
            raise SemiringError(f"the lengths must agree, but {name} is {column} in {source} and {first} in {other}")
        if column.shape != told[0][2].shape:
            raise SemiringError(f"{source} has {column.size} members, but {told[0][0]} has {told[0][2].size}")
    if missing := [name for name in names if name not in found and name not in room]:
        raise SemiringError(f"no input tells {missing[0]}; give lengths")
    members = np.shape(told[0][2] if told else some.lengths)
    columns = [found[name][1] if name in found else np.full(members, room[name]) for name in names]
    return columns[0] if len(names) == 1 else np.stack(columns, axis=-1)


def _columns(what: str, lengths: Any, names: Sequence[str], own: Sequence[str]) -> Iterable[tuple[str, np.ndarray]]:
    table = np.asarray(lengths)
    if len(names) == 1 or (len(own) == 1 and table.ndim == 1):
        return [((own or names)[0], table)]
    for which in (names, own):
        if table.ndim in (1, 2) and (table.shape[-1] == len(which) or not table.size):
            return zip(which, table.reshape(-1, len(which)).T if not table.size else table.T, strict=True)
    raise SemiringError(f"{what} must give {' and '.join(own or names)} for each member, not the shape {table.shape}")


def packed_starts(
    name: str,
    axes: Axes,
    values: np.ndarray,
    shapes: np.ndarray | None,
    lengths: Mapping[str, np.ndarray],
    named: dict[str, int],
) -> np.ndarray:
    """Where each member starts in packed values. Sizes that only these values tell are added to `named`."""
    for size, actual in zip(axes.sizes, () if shapes is None else shapes.T, strict=False):
        if size.name not in lengths and (filled := actual[np.all(shapes, axis=1)]).size:
            wanted = size.extra + (named.setdefault(size.name, int(filled[0]) - size.extra) if size.name else 0)
            if (filled != wanted).any():
                raise SemiringError(f"{name} has the axes {axes}, so {size} must be {wanted} in every member")
    for size, actual in zip(axes.sizes[::-1], values.shape[:0:-1], strict=False):
        if size.name and size.name not in lengths:
            named.setdefault(size.name, actual - size.extra)
    unknown = [size for size in axes.sizes if size.name and size.name not in lengths and size.name not in named]
    known: dict[str, Any] = {"": 0, **named, **lengths}
    ones = np.ones(len(next(iter(lengths.values()))), np.int64)
    cells: Any = math.prod((known[size.name] + size.extra for size in axes.sizes if size not in unknown), start=ones)
    if len(unknown) == 1:
        factor = values.size // max(int(cells.sum()), 1)
        named[unknown[0].name], cells = factor - unknown[0].extra, cells * factor
    if len(unknown) > 1 or cells.sum() != values.size or not axes.may_be_batched or (cells < 0).any():
        raise SemiringError(
            f"{name} is packed with the axes {axes}, but its {values.size} values do not fit its lengths"
        )
    return np.cumsum(cells) - cells
