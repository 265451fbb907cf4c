"""Derivations that have been found, as sums over their inputs' cells."""

from collections.abc import Iterable

import numpy as np

from semiring.derivations import Found
from semiring.engine.batch import Batch


class Tally:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._size = batch, batch.layout.size * batch.layout.goal_count
        self._cells: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        """For each use of an input, its owner and its offset."""

    def note_found(self, found: Found, names: Iterable[str]) -> None:
        batch = self._batch
        for name in names:
            starts, indices = found.uses(name)
            owners = found.owners.repeat(starts[1:] - starts[:-1])
            members = owners if batch.layout.goal_count == 1 else owners // batch.layout.goal_count
            self.note(name, owners, batch.offsets(name, members, indices))

    def note(self, name: str, owners: np.ndarray, offsets: np.ndarray) -> None:
        self._cells[name] = owners, offsets

    def scores(self) -> np.ndarray:
        """Each owner's total of log weights."""
        totals = np.zeros(self._size)
        for name, (owners, offsets) in self._cells.items():
            totals += np.bincount(owners, self._batch.arrays[name].take(offsets), self._size)
        return totals

    def add_to(self, name: str, array: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        """Add each use, times its owner's factor, to a contiguous array of the input's shape."""
        owners, offsets = self._cells[name]
        amounts = array.dtype.type(1) if factors is None else factors.astype(array.dtype)[owners]
        np.add.at(array.reshape(-1), offsets, amounts)
        return array
