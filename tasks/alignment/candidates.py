"""The links that training starts from: each source chunk with each target chunk anywhere in the same pair."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import semiring
from grammars.numbering import Numbering
from tasks.alignment.chunks import EMPTY_CHUNK
from tasks.alignment.lattices import Batch
from tasks.alignment.links import Links


def candidate_links(links: Links, batches: Sequence[Batch]) -> NDArray[np.int64]:
    """Their keys, in order. The batches must hold all the chunks that `links` numbers."""
    ranges, hashed, met = links.ranges, Numbering.of(), np.zeros(links.grid_shape, np.bool_)
    least_source, least_target = max(ranges.source[0], 1), max(ranges.target[0], 1)
    for batch in batches:
        keys = np.empty(0 if met.size else ranges.segments(batch.lengths).sum(), np.int64)
        others = np.empty(batch.target.size, np.uint32)  # room for the target chunks of one pair
        count = _meet(met, keys, others, batch.lengths, batch.source, batch.target, least_source, least_target)
        hashed.number(keys[:count], add=True)
    sources, targets = np.nonzero(met[1:, 1:])
    parts = [hashed.held, sources << 32 | targets]
    if ranges.source[0] == 0:
        parts.append(EMPTY_CHUNK << 32 | np.flatnonzero(links.target.lengths() >= least_target))
    if ranges.target[0] == 0:
        parts.append(np.flatnonzero(links.source.lengths() >= least_source) << 32 | EMPTY_CHUNK)
    return np.sort(np.concatenate(parts))


@semiring.compiled
def _meet(
    met: NDArray[np.bool_],
    keys: NDArray[np.int64],
    others: NDArray[np.uint32],
    lengths: NDArray[np.int64],
    source: NDArray[np.int32],
    target: NDArray[np.int32],
    least_source: int,
    least_target: int,
) -> int:
    """Marks links in `met`, which is laid out as `Links.grid`. With no grid it lists `keys`, and returns how many."""
    listed = source_start = target_start = 0
    for pair in range(len(lengths)):
        n, m, count = lengths[pair, 0], lengths[pair, 1], 0
        for b in range(least_target, target.shape[1]):
            for j in range(m + 1 - b):
                others[count] = target[target_start + j, b]
                count += 1
        for a in range(least_source, source.shape[1]):
            for i in range(n + 1 - a):
                own = np.int64(source[source_start + i, a])
                if met.size:
                    for other in range(count):
                        met[np.uint64(own + 1), np.uint64(others[other] + 1)] = True
                else:
                    for other in range(count):
                        keys[listed + other] = own << 32 | others[other]
                    listed += count
        source_start, target_start = source_start + n, target_start + m
    return listed
