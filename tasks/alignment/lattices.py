"""From pairs, held as chunk numbers, to their alignment lattices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import grammars
import semiring
from grammars.alignments import Range, band
from grammars.numbering import find_slot
from tasks.alignment.links import Links
from tasks.alignment.ranges import Ranges

_STEPS_PER_NAT = 2.0**36
_STAND_INS = 32  # for each shape; counts that all went to one cell would each wait for the last
_TABLE_SIZES = 1 << 10, 1 << 13, 1 << 16, 1 << 19  # few, because the engine plans every lattice again for each size


def table_size(ranges: Ranges, links: int) -> int:
    needed = links + _STAND_INS * len(ranges.shapes)
    return next((size for size in _TABLE_SIZES if needed <= size), 1 << (needed - 1).bit_length())


@dataclass(frozen=True)
class Weights:
    """The links' log weights, and then those of stand-ins for links that have no number, shape by shape in turn.

    The engine looks a stand-in up faster than it forbids an edge.
    """

    links: Links
    log_weight: NDArray[np.float64]

    @classmethod
    def of(cls, links: Links, log_weight: NDArray[np.float64], unseen: ArrayLike = -np.inf) -> Self:
        """`unseen` weighs a link of each shape that has no number."""
        shapes, known = len(links.ranges.shapes), len(log_weight)
        end = known + _STAND_INS * shapes
        table = np.full(table_size(links.ranges, known), -np.inf)
        table[:known], table[known:end].reshape(-1, shapes)[:] = log_weight, unseen
        return cls(links, table)

    @cached_property
    def with_exact_ties(self) -> "Weights":
        """Rounded so that sums are exact: the same links in another order, as for a doubled letter, then tie."""
        return Weights(self.links, np.round(self.log_weight * _STEPS_PER_NAT) / _STEPS_PER_NAT)

    @cached_property
    def shapes(self) -> NDArray[np.int64]:
        """Of each link and each stand-in."""
        return np.concatenate([self.links.shapes(), np.tile(self.links.ranges.shapes, (_STAND_INS, 1))])


@dataclass(frozen=True)
class Batch:
    """Pairs, in memory that follows their symbols."""

    lengths: NDArray[np.int64]  # [pair, side]
    source: NDArray[np.int32]  # from `Chunks.number_chunks`
    target: NDArray[np.int32]

    @classmethod
    def of(
        cls,
        links: Links,
        lengths: NDArray[np.int64],
        source: NDArray[np.int32],
        target: NDArray[np.int32],
        *,
        add: bool,
    ) -> Self:
        """From numbered symbols. `add` numbers the chunks that are new."""
        return cls(
            lengths,
            links.source.number_chunks(source, lengths[:, 0], links.ranges.source[1], add=add),
            links.target.number_chunks(target, lengths[:, 1], links.ranges.target[1], add=add),
        )

    def lattices(self, weights: Weights) -> semiring.Hypergraph:
        links, ranges = weights.links, weights.links.ranges
        sizes = ranges.segments(self.lengths)
        segment, cells = np.empty(sizes.sum(), np.int32), np.empty((sizes.max(), 4), np.uint32)
        stand_ins = len(links.keys) + np.arange(len(cells), dtype=np.int32) % (_STAND_INS * len(ranges.shapes))
        shapes, sides = np.array(ranges.shapes), (ranges.source, ranges.target)
        table = (links.grid, links.numbering.slots, links.numbering.keys)
        _fill(segment, cells, stand_ins, self.lengths, self.source, self.target, shapes, sides, *table)
        packed = semiring.Packed(segment.reshape(-1, len(shapes)), self.lengths)
        return grammars.alignments(weights.log_weight, packed, source=ranges.source, target=ranges.target)


_band = semiring.compiled(band)


@semiring.compiled
def _fill(
    segment: NDArray[np.int32],
    cells: NDArray[np.uint32],
    stand_ins: NDArray[np.int32],
    lengths: NDArray[np.int64],
    source: NDArray[np.int32],
    target: NDArray[np.int32],
    shapes: NDArray[np.int64],
    ranges: tuple[Range, Range],
    grid: NDArray[np.int32],
    slots: NDArray[np.int32],
    keys: NDArray[np.int64],
) -> None:
    """Writes each known link that the band leaves a way into and out of, and a stand-in elsewhere."""
    sources, targets, dense, width = source.reshape(-1), target.reshape(-1), grid.reshape(-1), grid.shape[1]
    n = m = -1
    live = 0
    start = source_start = target_start = np.uint64(0)  # an unsigned index needs no test for wrapping round
    for pair in range(len(lengths)):
        if lengths[pair, 0] != n or lengths[pair, 1] != m:  # pairs of the same lengths share their list of cells
            n, m, live = lengths[pair, 0], lengths[pair, 1], 0
            for k in range(len(shapes)):
                a, b = shapes[k, 0], shapes[k, 1]
                for i in range(n + 1 - a):
                    (first, stop), (next_first, next_stop) = _band(n, m, i, *ranges), _band(n, m, i + a, *ranges)
                    for j in range(max(first, next_first - b), min(stop, next_stop - b)):
                        cells[live, 0] = place = (i * (m + 1) + j) * len(shapes) + k
                        cells[live, 1], cells[live, 2] = i * source.shape[1] + a, j * target.shape[1] + b
                        cells[live, 3] = stand_ins[place]
                        live += 1
        size = np.uint64((n + 1) * (m + 1) * len(shapes))
        for cell in range(size):  # here, and not beforehand, because the pair's cells are then in the cache
            segment[start + cell] = stand_ins[cell]
        # An unknown chunk is -1: the grid's first row or column, or a negative key, which no link has.
        for cell in range(live):
            own, other = sources[source_start + cells[cell, 1]], targets[target_start + cells[cell, 2]]
            if width:
                link = dense[np.uint64((own + 1) * width + other + 1)]
            else:
                link = slots[find_slot(slots, keys, own << 32 | other)]
            segment[start + cells[cell, 0]] = min(np.uint32(link), cells[cell, 3])
        start += size
        source_start += np.uint64(n * source.shape[1])
        target_start += np.uint64(m * target.shape[1])
