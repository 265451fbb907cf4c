"""Emits the walk of a search for many derivations of one member, which lists each item's edges only once."""

from collections.abc import Iterator

from semiring.engine.control import Int, Slot
from semiring.engine.edges import Cell, runs_into
from semiring.engine.forms import Outline
from semiring.engine.lanes import Emitter
from semiring.engine.walk import Walk


class PooledWalk(Walk):
    """At its first visit an item gets an entry in the search's `pool`.

    That is `header_words`, of which the first is how many edges it has, and then `edge_words` for each edge.
    """

    header_words = edge_words = 1

    def __init__(self, code: Emitter, outline: Outline, planes: int) -> None:
        super().__init__(code, outline, planes)
        self._pool, self._entries, self._forgotten = (self.record.search[f] for f in ("pool", "entries", "forgotten"))

    def open(self, item: Cell, entry: Int) -> None:
        """Emit what fills in the entry at this address, by going through `edges`."""
        raise NotImplementedError

    def edges(self, item: Cell, entry: Int) -> Iterator[tuple[Int, list[Cell]]]:
        """Within a loop over the item's edges: one's number, and its operands."""
        code, search, count = self.code, self.record.search, Slot(self.code)
        start = search["pool_size"] + self.header_words
        for run in runs_into(code, self.outline, item):
            first = count.get()
            count.set(first + run.size)
            self.record.require_room(start + count.get() * self.edge_words)
            with code.loop(code.integer(0), run.size) as edge:
                yield first + edge, run.operands(edge)
        entry[0], search["pool_size"] = count.get(), start + count.get() * self.edge_words

    def entry_of(self, item: Cell) -> Int:
        """Its address."""
        with self.code.when(~self._forgotten.less(self._entries[item.number])):
            size = self.record.search["pool_size"]
            self._entries[item.number] = self._forgotten + size + 1
            self.open(item, self._pool + size * 8)
        return self._pool + (self._entries[item.number] - self._forgotten - 1) * 8

    def follow_edge(self, item: Cell, number: Int) -> None:
        left = Slot(self.code, number)
        for run in runs_into(self.code, self.outline, item):
            with self.code.when(left.get().less(run.size)):
                self.follow(run.operands(left.get()))
            left.set(left.get() - run.size)
