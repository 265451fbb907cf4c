"""The memory of a search: its record and then its buffers, in room that the thread keeps."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from semiring.derivations import Found, Uses
from semiring.engine import kbest
from semiring.engine.layouts import Layout
from semiring.engine.memory import Memory
from semiring.engine.records import DOUBLE, SEARCH, address, position
from semiring.engine.template import Template
from semiring.engine.walk import stack_width

_LISTS, _KEPT = SEARCH.itemsize // 8, position(SEARCH, "kept")
_MOST_PLACED = 32
_new_uses = functools.partial(tuple.__new__, Uses)  # a named tuple's own constructor is slow


class _Memory(Memory):
    used: np.ndarray | None = None
    placed: "dict[Workspace, Placed]"
    """In the words that are `used`."""


_memory = _Memory()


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
        self._record = np.zeros(starts[0] + self._width, np.int64)  # with the first row of `found`
        self._record[self._addresses[1:]] = np.multiply(starts, 8)
        search = self._record[:_LISTS].view(SEARCH)
        search[["streams", "room", *Kernels._fields]] = address(template.stream_offsets), room, *kernels

    def larger(self) -> "Workspace":
        return Workspace(self._template, self._kernels, 4 * self.room)

    def start(self) -> "Placed":
        """In this thread's memory, with nothing found yet."""
        words, start = _memory.at_least(self._size, "a search for derivations")
        if words is not _memory.used or len(_memory.placed) > _MOST_PLACED:
            _memory.used, _memory.placed = _memory.kept[0], {}
        if not (placed := _memory.placed.get(self)):
            placed = self._placed_in(words, start)
            if words is _memory.used:
                _memory.placed[self] = placed
        placed.head[...] = placed.record
        return placed

    def _placed_in(self, words: np.ndarray, start: int) -> "Placed":
        record, ranks = self._record.copy(), self._template.outline.input_ranks
        record[self._addresses] += start
        rows = words[self.starts["found"] :][: self.room * self._width].reshape(self.room, -1)
        uses = [
            words[first:].view(np.int32)[: self.room * rank].reshape(self.room, rank)
            for first, rank in zip(self._use_starts, ranks, strict=True)
        ]
        return Placed(words, start, words[: len(record)], record, rows.T, uses)


class Placed(NamedTuple):
    """A workspace at an address. Its views are kept, since making them takes as long as a small search."""

    words: np.ndarray
    address: int
    head: np.ndarray
    record: np.ndarray
    """What the `head` of its words starts as."""
    columns: np.ndarray
    uses: list[np.ndarray]

    def found(self, layout: Layout) -> Found:
        """A copy of the derivations that are kept."""
        count, used = self.words.item(_KEPT), {}
        columns = self.columns[:, : count + 1].copy()
        for name, (number, _) in layout.weights.items():
            starts = columns[2 + number]
            used[name] = _new_uses((starts, self.uses[number][: starts.item(count)].copy()))
        return Found(layout.size * layout.goal_count, columns[0, 1:], columns[1, 1:].view(DOUBLE), used)
