"""What `best`, `kbest`, `sample` and `derivations` return. Cells stay in arrays until someone asks for them."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from semiring.engine.lists import in_bulk, lists_of
from semiring.errors import SemiringError

Cells = dict[str, list[Any]]
"""For each input, the indices that a derivation uses: tuples, or plain integers for an input with one axis."""


class Uses(NamedTuple):
    """The cells of one input that derivations use: the i-th has `indices[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    indices: np.ndarray


class Found:
    """Derivations in bulk, in the order in which they were found. Each has an owner: a member of the batch."""

    reader: Any = None
    _cells: list[Cells] | None = None
    _outputs: list[Any] | None = None

    def __init__(self, members: int, owners: np.ndarray, scores: np.ndarray, used: Mapping[str, Uses]) -> None:
        self.members, self.owners, self.scores, self.used = members, owners, scores, used

    @staticmethod
    def joined(members: int, parts: Sequence["Found"], ranks: Mapping[str, int]) -> "Found":
        """`ranks` has how many axes each input of weights has."""
        used = {}
        for name, rank in ranks.items():
            starts, indices, before = [np.zeros(1, np.int64)], [np.zeros((0, rank), np.int32)], 0
            for part in parts:
                starts.append(part.used[name].starts[1:] + before)
                indices.append(part.used[name].indices)
                before += len(indices[-1])
            used[name] = Uses(np.concatenate(starts), np.concatenate(indices))
        owners = np.concatenate([np.zeros(0, np.int64), *(part.owners for part in parts)])
        return Found(members, owners, np.concatenate([[], *(part.scores for part in parts)]), used)

    def uses(self, name: str) -> Uses:
        if name not in self.used:
            raise SemiringError(f"there is no input of weights named {name!r}; there are {', '.join(self.used)}")
        return self.used[name]

    def uses_by_member(self, name: str) -> Uses:
        """For derivations of which each member has at most one."""
        owners, (starts, indices) = self.owners, self.uses(name)
        if len(owners) == self.members == 1:
            return self.used[name]
        counts = np.zeros(self.members + 1, np.int64)
        counts[owners + 1] = lengths = starts[1:] - starts[:-1]
        in_order = (owners[1:] > owners[:-1]).all()
        return Uses(counts.cumsum(), indices if in_order else indices[owners.repeat(lengths).argsort(kind="stable")])

    @property
    def counts(self) -> np.ndarray:
        """How many cells each derivation uses."""
        return sum((np.diff(starts) for starts, _ in self.used.values()), np.zeros(len(self.owners), np.int64))

    def cells(self) -> list[Cells]:
        if self._cells is None:
            with in_bulk(len(self.owners)):
                cells: list[Cells] = [{} for _ in range(len(self.owners))]
                for name, (starts, indices) in self.used.items():
                    for own, used in zip(cells, lists_of(indices, starts, np.arange(indices.shape[1])), strict=True):
                        own[name] = used
            self._cells = cells
        return self._cells

    def outputs(self) -> list[Any]:
        if self._outputs is None:
            if hasattr(self.reader, "read_all"):
                self._outputs = self.reader.read_all(self)
            else:
                self._outputs = self.cells() if self.reader is None else list(map(self.reader, self.cells()))
        return self._outputs

    def by_member(self) -> list[list["Derivation"]]:
        with in_bulk(len(self.owners)):
            lists: list[list[Derivation]] = [[] for _ in range(self.members)]
            for number, owner in enumerate(self.owners.tolist()):
                derivation = Derivation()  # an __init__ would take longer than drawing a short sample does
                derivation._found = self
                derivation._number = number
                lists[owner].append(derivation)
        return lists


class Derivation:
    """A tree of edges that ends in the goal."""

    __slots__ = ("_found", "_number")
    _found: Found
    _number: int

    @property
    def score(self) -> float:
        return self._found.scores.item(self._number)

    @property
    def cells(self) -> Cells:
        """In the written order of operands, from left to right."""
        return self._found.cells()[self._number]

    @property
    def output(self) -> Any:
        return (self._found._outputs or self._found.outputs())[self._number]

    def __repr__(self) -> str:
        return f"Derivation(score={self.score!r}, output={self.output!r})"


class Best:
    """One derivation for each member. With none, its score is -inf, and its output and cells are None.

    For a batch, `score` is an array and the others are lists.
    """

    _output: Any = None

    def __init__(self, found: Found, is_batch: bool) -> None:
        self._found, self._is_batch = found, is_batch

    @functools.cached_property
    def score(self) -> Any:
        if not self._is_batch:
            return self._found.scores.item(0) if len(self._found.scores) else -math.inf
        scores = np.full(self._found.members, -np.inf)
        scores[self._found.owners] = self._found.scores
        return scores

    def _of_members(self, values: list[Any]) -> Any:
        if not self._is_batch:
            return values[0] if values else None
        owners, members = self._found.owners, self._found.members
        if owners.tobytes() == np.arange(members).tobytes():
            return values
        placed: list[Any] = [None] * members
        for owner, value in zip(owners.tolist(), values, strict=True):
            placed[owner] = value
        return placed

    @property
    def output(self) -> Any:
        if self._output is None:  # cached_property takes a lock, which is a microsecond of a small call
            self._output = self._of_members(self._found.outputs())
        return self._output

    @functools.cached_property
    def cells(self) -> Any:
        return self._of_members(self._found.cells())

    def uses(self, name: str) -> Uses:
        """The cells of one input as arrays, member by member, with no Python object for each."""
        return self._found.uses_by_member(name)

    def __repr__(self) -> str:
        return f"Best(score={self.score!r}, output={self.output!r})"
