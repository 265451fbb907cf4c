"""A builder's declared axes, and how a call's arrays are matched to them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from semiring.errors import BuilderError, SemiringError


def as_array(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise SemiringError(f"{name} is ragged: pad it and give lengths, or pass semiring.Packed.of({name})") from None
    except (RuntimeError, TypeError) as error:
        if "tensor" not in f"{type(values)} {error}".lower():
            raise
        raise SemiringError(
            f"{name} is a tensor that numpy cannot read, as when it requires a gradient; "
            "call semiring.torch.differentiable(builder) in place of the builder"
        ) from error
    if array.dtype.kind not in "fiub":
        raise SemiringError(f"{name} must be an array of real numbers, not of {array.dtype}")
    return array


class Size(NamedTuple):
    """An axis whose size is `name` + `extra`; or just `extra`, if it has no name."""

    name: str
    extra: int

    def __str__(self) -> str:
        return f"{self.name}{self.extra:+}" if self.name and self.extra else self.name or str(self.extra)


class Axes(NamedTuple):
    may_be_batched: bool
    sizes: tuple[Size, ...]

    @staticmethod
    def parse(name: str, text: str) -> "Axes":
        words = text.split()
        batched = words[:1] == ["batch"]
        matches = [re.fullmatch(r"(?!batch\b)([A-Za-z_]\w*)([+-]\d+)?|(\d+)", word) for word in words[batched:]]
        if not all(matches):
            raise BuilderError(f'the axes of {name} must be like "batch n+1 tags 2", not {text!r}')
        return Axes(batched, tuple(Size(m[1] or "", int(m[2] or m[3] or 0)) for m in matches if m))

    def __str__(self) -> str:
        return "[" + ", ".join(["batch"] * self.may_be_batched + list(map(str, self.sizes))) + "]"


class Sizes(NamedTuple):
    """What a call's shapes say."""

    named: tuple[tuple[str, int], ...]
    """Each named size that the shapes give. A length's is the most that the arrays have room for."""
    batch: int | None
    batched: frozenset[str]


def match_shapes(axes: Mapping[str, Axes], shapes: Mapping[str, tuple[int, ...]]) -> Sizes:
    """Raises SemiringError, naming both inputs, where two disagree."""
    found: dict[str, tuple[int, str]] = {}
    batched = set()
    for name, shape in shapes.items():
        sizes = axes[name].sizes
        if axes[name].may_be_batched and len(shape) == len(sizes) + 1:
            batched.add(name)
            sizes = (Size("batch", 0), *sizes)
        if len(shape) != len(sizes):
            raise SemiringError(f"{name} must have the axes {axes[name]}, but its shape is {shape}")
        for size, actual in zip(sizes, shape, strict=True):
            value, source = found.setdefault(size.name, (actual - size.extra, name)) if size.name else (0, name)
            if value < 0 or value + size.extra != actual:
                other = f", while {size.name} is {value} in {source}" if source != name else ""
                raise SemiringError(f"{name} must have the axes {axes[name]}, but its shape is {shape}{other}")
    batch = found.pop("batch", (None,))[0]
    return Sizes(tuple((name, value) for name, (value, _) in found.items()), batch, frozenset(batched))


def read_lengths(lengths: ArrayLike, names: Sequence[str], sizes: Sizes) -> tuple[np.ndarray, bool]:
    """([member, which length], whether that makes a batch)."""
    given = np.asarray(lengths)
    if given.size and given.dtype.kind not in "iu":
        raise SemiringError(f"lengths must be whole numbers, not {given.dtype}")
    if not names:
        raise SemiringError('this builder has no axis that lengths cut; name one "n", or give @builder lengths="name"')
    table = given[..., None] if len(names) == 1 else given.reshape(0, len(names)) if not given.size else given
    if table.ndim > 2 or table.shape[-1:] != (len(names),) or sizes.batch not in (None, table.size // len(names)):
        wanted = f"{' and '.join(names)} for each of the batch's {sizes.batch or 1} members"
        raise SemiringError(f"lengths must give {wanted}, but its shape is {given.shape}")
    is_batch = table.ndim == 2 or sizes.batch is not None
    table = np.array(table, np.int64, order="C", ndmin=2)
    room, unsigned = dict(sizes.named), table.view(np.uint64)  # so negative lengths are too large as well
    for column, member in enumerate(unsigned.argmax(axis=0).tolist() if len(table) else ()):
        if unsigned.item(member, column) > room.get(name := names[column], 2**40):
            limit = f"from 0 to {room[name]}, which the inputs have room for" if name in room else "0 or more"
            raise SemiringError(f"lengths[{member}] is {table[member, column]}, but must be {limit}")
    return table, is_batch
