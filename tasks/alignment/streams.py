"""Cuts pairs, from a file or from Python, into blocks whose lattices are of bounded size."""

from collections.abc import Iterable, Iterator
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from semiring import limits
from tasks.alignment.blocks import Block
from tasks.alignment.pairs import Pair
from tasks.alignment.ranges import Ranges
from tasks.alignment.reading import PairFile
from tasks.files.text import refuse_path

BLOCK_PAIRS = 1 << 13
_BLOCK_SEGMENTS = 1 << 21
_SEGMENT_BYTES = 24  # while the links of one pair are looked up


def in_blocks(pairs: Iterable[Pair], ranges: Ranges) -> Iterator[Block]:
    """Refuses a pair that is past the limits."""
    refuse_path(pairs, "pairs", "alignment.read_pairs")
    for block in pairs.blocks(BLOCK_PAIRS) if isinstance(pairs, PairFile) else _blocks(iter(pairs)):
        longest, sizes = np.maximum(block.source.lengths, block.target.lengths), ranges.segments(block.lengths)
        for member in ((longest > limits.SENTENCE.value) | (sizes > _BLOCK_SEGMENTS)).nonzero()[0].tolist():
            limits.SENTENCE.check(int(longest[member]), f"{block.place_of(member)}: one side")
            limits.CHART_BYTES.check(_SEGMENT_BYTES * int(sizes[member]), f"{block.place_of(member)}: the lattice")
        yield from map(block.only, runs(sizes))


def runs(sizes: NDArray[np.int64], most: int | None = None) -> list[NDArray[np.int64]]:
    """The places of pairs of these sizes, cut into runs of about `most` in all, or a block's worth of segments."""
    places, run = np.arange(len(sizes)), sizes.cumsum() // (most or _BLOCK_SEGMENTS)
    return np.split(places, np.flatnonzero(np.diff(run)) + 1) if run[-1] else [places]


def _blocks(pairs: Iterator[Pair]) -> Iterator[Block]:
    return map(Block.of, iter(lambda: list(islice(pairs, BLOCK_PAIRS)), []), count(1, BLOCK_PAIRS))
