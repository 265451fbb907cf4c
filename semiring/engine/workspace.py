"""The memory of a search: its record and then its buffers, in room that the thread keeps."""

import itertools
from typing import NamedTuple

import numpy as np

from semiring.derivations import Found, Uses
from semiring.engine import kbest
from semiring.engine.batch import Layout
from semiring.engine.calls import Memory
from semiring.engine.records import DOUBLE, SEARCH, address, position
from semiring.engine.template import Template
from semiring.engine.walk import stack_width

_LISTS, _KEPT = SEARCH.itemsize // 8, position(SEARCH, "kept")
_memory = Memory()


class Kernels(NamedTuple):
    """Their addresses; see `records.SEARCH`."""

    kernel: int
    detour_kernel: int = 0


class Workspace:
    """Each buffer has `room` rows."""

    def __init__(self, template: Template, kernels: Kernels, room: int) -> None:
        self._template, self._kernels, self.room = template, kernels, room
        outline, ranks = template.outline, template.outline.input_ranks
        self._width = 2 + len(ranks)
        words_a_row = {"found": self._width, "stack": stack_width(outline), "pool": 1}
        words_a_row |= kbest.BUFFERS if kernels.detour_kernel else {}
        sizes = [room * words for words in (*words_a_row.values(), *((rank + 1) // 2 for rank in ranks))]
        *starts, self._size = itertools.accumulate(sizes, initial=_LISTS + 2 * len(ranks))
        self.starts, self._use_starts = dict(zip(words_a_row, starts, strict=False)), starts[len(words_a_row) :]
        self._addresses = [
            *(position(SEARCH, name) for name in ("address", *words_a_row)),
            *range(_LISTS, starts[0], 2),
        ]
        self._found_byte = 8 * starts[0]
        self._record = np.zeros(starts[0] + self._width, np.int64)  # with the first row of `found`
        self._record[self._addresses[1:]] = np.multiply(starts, 8)
        search = self._record[:_LISTS].view(SEARCH)
        search[["streams", "room", *Kernels._fields]] = address(template.stream_offsets), room, *kernels
        self._placed = 0, self._record

    def larger(self) -> "Workspace":
        return Workspace(self._template, self._kernels, 4 * self.room)

    def start(self) -> tuple[np.ndarray, int]:
        """(its words, their address), with nothing found yet."""
        (words, start), (last_start, record) = _memory.at_least(self._size, "a search for derivations"), self._placed
        if start != last_start:
            record = self._record.copy()
            record[self._addresses] += start
            self._placed = start, record
        words[: len(record)] = record
        return words, start

    def found(self, layout: Layout, words: np.ndarray) -> Found:
        """A copy of the derivations that are kept."""
        count, used = words.item(_KEPT), {}
        columns = np.ndarray((self._width, count + 1), np.int64, words, self._found_byte, (8, 8 * self._width)).copy()
        for name, (number, rank) in layout.weights.items():
            starts = columns[2 + number]
            indices = np.ndarray((starts.item(count), rank), np.int32, words, 8 * self._use_starts[number])
            used[name] = Uses(starts, indices.copy())
        return Found(layout.size * layout.goal_count, columns[0, 1:], columns[1, 1:].view(DOUBLE), used)
