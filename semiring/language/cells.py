"""What rules are made of: tables, their cells, and the lines that state them."""

import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from semiring.errors import BuilderError
from semiring.language.affine import Affine, Variable
from semiring.language.steps import Steps

MAX_RANK = 8
"""The most axes that a table may have, and the most indices that a rule may."""


class Site(NamedTuple):
    """A line of a builder."""

    file: str
    line: int

    def error(self, cause: str) -> BuilderError:
        source = linecache.getline(self.file, self.line).strip()
        return BuilderError(f"{self.file}:{self.line}: {cause}" + (f"\n    {source}" if source else ""))


@dataclass(eq=False)
class Table:
    """An input, or a table of items. Indexing it names a cell for every value of the indices."""

    name: str
    shape: tuple[Any, ...]
    is_input: bool

    def __getitem__(self, indices: Any) -> "Cell":
        indices = indices if isinstance(indices, tuple) else (indices,)
        if len(indices) != len(self.shape):
            raise BuilderError(f"{self.name} takes {len(self.shape)} indices, not {len(indices)}")
        for key in indices:
            if isinstance(key, Cell) and not (self.is_input and key.table.is_input and not key.keys):
                raise BuilderError("a lookup indexes an input by a cell of an integer input, as in weight[tag[i]]")
        return Cell(self, tuple(index if isinstance(index, Cell) else Affine.of(index) for index in indices))

    def __len__(self) -> int:
        raise BuilderError(f"use {self.name}.shape[0], which serves every length, in place of len({self.name})")

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        raise BuilderError(f"a builder sees the shape of {self.name}, not its values")

    def __setitem__(self, indices: Any, value: Any) -> None:
        raise BuilderError(f"items are derived, not assigned: write g.rule({self.name}[...], operands)")


@dataclass(eq=False)
class Cell:
    table: Table
    indices: tuple[Any, ...]
    """Each is an Affine or, in a lookup, a cell of an integer input."""

    @property
    def keys(self) -> list["Cell"]:
        return [index for index in self.indices if isinstance(index, Cell)]

    @property
    def expressions(self) -> list[Affine]:
        return [part for index in self.indices for part in (index.indices if isinstance(index, Cell) else [index])]

    def _refuse(self, *_: object) -> Any:
        raise BuilderError(
            f"a builder sees the shape of {self.table.name}, not its values; give a rule several operands to add their "
            "scores, and work out anything else in an array beforehand"
        )

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __hash__ = object.__hash__


@dataclass(eq=False)
class Rule:
    """head <- operands, for every step at which all `conditions` are 0 or more, and every value of `axes`."""

    head: Cell
    operands: tuple[Cell, ...]
    axes: dict[Variable, Affine]
    """Each index and its extent. A listed or scanned index comes first."""
    steps: Steps | None
    conditions: tuple[Affine, ...]
    site: Site
    order: int
    """Rules with a lower one were written earlier, and win ties."""
    listed: bool = False
    scanned: bool = False
    interleaved: bool = False
    """Whether it must take turns with other rules from cell to cell of a row."""
    branch: int = 0
    """Which way through its loop it was stated on. Later ways have later steps."""
