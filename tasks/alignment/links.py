"""Numbers for the links that a model knows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from grammars.numbering import Numbering
from tasks.alignment.blocks import Block
from tasks.alignment.chunks import Chunks
from tasks.alignment.pairs import Chunk, Link
from tasks.alignment.ranges import Ranges
from tasks.files.model_file import SavedModel

_GRID_CELLS = 1 << 23


@dataclass(frozen=True, eq=False)
class Links:
    """A link's key holds its source chunk's number, and below it its target chunk's."""

    ranges: Ranges
    source: Chunks = field(default_factory=Chunks)
    target: Chunks = field(default_factory=Chunks)
    numbering: Numbering = field(default_factory=Numbering.of)

    @classmethod
    def of(cls, links: Sequence[Link]) -> Self:
        """Distinct links, numbered in order, with the narrowest ranges that hold them."""
        sources, targets = zip(*links, strict=True)
        lengths = ([len(chunk) for chunk in side] for side in (sources, targets))
        made = cls(Ranges(*((min(side), max(1, *side)) for side in lengths)))
        made.numbering.number(made.source.add(sources) << 32 | made.target.add(targets), add=True)
        return made

    @property
    def keys(self) -> NDArray[np.int64]:
        return self.numbering.held

    @property
    def sources(self) -> NDArray[np.int64]:
        return self.keys >> 32

    @property
    def targets(self) -> NDArray[np.int64]:
        return self.keys & 0xFFFFFFFF

    @property
    def grid_shape(self) -> tuple[int, int]:
        rows, columns = len(self.source.keys) + 1, len(self.target.keys) + 1
        return (rows, columns) if rows * columns <= _GRID_CELLS else (0, 0)

    @cached_property
    def grid(self) -> NDArray[np.int32]:
        """`grid[source + 1, target + 1]` is a link's number, or -1. Faster than hashing; empty for large alphabets."""
        grid = np.full(self.grid_shape, -1, np.int32)
        if grid.size:
            grid[self.sources + 1, self.targets + 1] = np.arange(len(self.keys))
        return grid

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what it has worked out."""
        return Links, (self.ranges, self.source, self.target, self.numbering)

    def shapes(self) -> NDArray[np.int64]:
        return np.stack([self.source.lengths()[self.sources], self.target.lengths()[self.targets]], axis=1)

    def spelled(self, numbers: NDArray[np.int64]) -> list[Link]:
        sources, targets = self._spelled_chunks
        return [(sources[key >> 32], targets[key & 0xFFFFFFFF]) for key in self.keys[numbers].tolist()]

    @cached_property
    def _spelled_chunks(self) -> tuple[list[Chunk], list[Chunk]]:
        return self.source.spelled(), self.target.spelled()

    def only(self, kept: NDArray[np.int64]) -> "Links":
        return Links(self.ranges, self.source, self.target, Numbering.of(self.keys[kept]))

    def number_symbols(self, block: Block, *, add: bool) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Each side's symbols, joined."""
        sides = (self.source, block.source), (self.target, block.target)
        source, target = (chunks.number_symbols(side, add=add) for chunks, side in sides)
        return source, target

    def to_save(self) -> dict[str, Any]:
        contents = {"ranges": self.ranges, "links": self.keys}
        for side, chunks in (("source", self.source), ("target", self.target)):
            contents |= {f"{side}_symbols": list(chunks.symbols), f"{side}_chunks": chunks.keys}
        return contents

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        ranges = saved.field("ranges", Ranges)
        keys = saved.array("links", np.int64)
        links = cls(ranges, _saved_chunks(saved, "source"), _saved_chunks(saved, "target"), Numbering.of(keys))
        saved.require(len(links.keys) == len(keys) > 0 and keys.min() > 0, "its links are repeated, empty or negative")
        known = links.sources.max() < len(links.source.keys) and links.targets.max() < len(links.target.keys)
        saved.require(known, "a link has a chunk that the model lacks")
        shortest, longest = np.array([ranges.source, ranges.target]).T
        shapes = links.shapes()
        saved.require(((shortest <= shapes) & (shapes <= longest)).all(), "a link is outside the model's ranges")
        return links


def _saved_chunks(saved: SavedModel, side: str) -> Chunks:
    symbols, keys = saved.field(f"{side}_symbols", list[str]), saved.array(f"{side}_chunks", np.int64)
    chunks = Chunks(symbols, keys)
    shorter, last = keys[1:] >> 32, keys[1:] & 0xFFFFFFFF
    saved.require(
        len(chunks.symbols) == len(symbols)
        and len(chunks.keys) == len(keys) > 0
        and keys[0] == -1
        and ((shorter >= 0) & (shorter <= np.arange(len(shorter))) & (last < len(symbols))).all(),
        f"its {side} chunks are not made of its symbols",
    )
    return chunks
