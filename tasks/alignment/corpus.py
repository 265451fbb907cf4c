"""Training pairs as compact arrays, cut into shards of like lengths."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from semiring import Hypergraph, SemiringError
from semiring.progress import Progress
from semiring.runs import joined_ranges
from tasks.alignment.candidates import candidate_links
from tasks.alignment.lattices import Batch, Weights
from tasks.alignment.links import Links
from tasks.alignment.pairs import Pair
from tasks.alignment.ranges import Ranges
from tasks.alignment.reading import PairFile
from tasks.alignment.streams import in_blocks, runs
from tasks.files.text import FilePath, place

_KEPT_SEGMENTS = 1 << 26  # of four bytes each; the lattices of a larger corpus's other pairs are built for each use

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shard:
    batch: Batch
    places: NDArray[np.int64]  # each pair's line if the corpus is a file, and otherwise its number
    file: FilePath | None
    keeps: bool
    _kept: dict[int, Hypergraph] = field(default_factory=dict)

    def lattices(self, weights: Weights) -> Hypergraph:
        """Training numbers its links anew only when it drops some, so their count tells the numbering."""
        numbering = len(weights.links.keys)
        if (graph := self._kept.get(numbering)) is not None:
            return graph.reweighted(weight=weights.log_weight)
        self._kept.clear()
        graph = self.batch.lattices(weights)
        if self.keeps:
            self._kept[numbering] = graph
        return graph

    def place_of(self, member: int) -> str:
        number = int(self.places[member])
        return f"pair {number}" if self.file is None else place(self.file, number)


@dataclass(frozen=True)
class Corpus:
    links: Links
    shards: list[Shard]
    skipped: int

    @classmethod
    def of(cls, pairs: Iterable[Pair], ranges: Ranges) -> Self:
        """A pair that the ranges cannot align is named, left out and counted."""
        links, parts, skipped = Links(ranges), [], 0
        files: set[FilePath | None] = set()
        with Progress("Reading pairs") as bar:
            for block in in_blocks(pairs, ranges):
                bar.advance(len(block))
                fits = ranges.fit(block.lengths)
                for member in np.flatnonzero(~fits).tolist():
                    logger.warning("%s: %s", block.place_of(member), ranges.misfit(*block.lengths[member]))
                    skipped += 1
                kept = block.only(np.flatnonzero(fits))
                files.update(kept.files[:1] if isinstance(pairs, PairFile) else kept.files)
                parts.append((kept.numbers, kept.lines, kept.lengths, *links.number_symbols(kept, add=True)))
        if not parts:
            raise SemiringError("there are no pairs to train on")
        numbers, lines, lengths, source, target = map(np.concatenate, zip(*parts, strict=True))
        del parts
        _report(len(lengths), skipped, lengths.any())
        file = files.pop() if len(files) == 1 else None
        order = np.lexsort(lengths.T[::-1])  # pairs of the same lengths lie together, and so fill the engine's lanes
        sizes, starts = ranges.segments(lengths[order]), lengths.cumsum(axis=0) - lengths
        shards, room = [], _KEPT_SEGMENTS
        for run in runs(sizes):
            members, room = order[run], room - sizes[run].sum()
            own = lengths[members]
            sources = source[joined_ranges(starts[members, 0], own[:, 0])]
            targets = target[joined_ranges(starts[members, 1], own[:, 1])]
            places = (numbers if file is None else lines)[members]
            shards.append(Shard(Batch.of(links, own, sources, targets, add=True), places, file, bool(room >= 0)))
        links.numbering.number(candidate_links(links, [shard.batch for shard in shards]), add=True)
        return cls(links, shards, skipped)

    def pair(self, shard: Shard, member: int) -> tuple[list[str], list[str]]:
        """A pair's symbols again."""
        lengths = shard.batch.lengths
        sides = zip((self.links.source, self.links.target), (shard.batch.source, shard.batch.target), strict=True)
        source, target = (
            chunks.symbols_of(numbers[start : start + length, 1])
            for (chunks, numbers), start, length in zip(sides, lengths[:member].sum(0), lengths[member], strict=True)
        )
        return source, target


def _report(kept: int, skipped: int, any_symbol: object) -> None:
    advice = "widen --source or --target, or give --input-format lexicon if words are not split into letters"
    if not any_symbol:
        raise SemiringError(f"no pair can be aligned; {advice}")
    if skipped:
        ending = f"; to keep them, {advice}" if skipped > kept // 10 else ""
        logger.warning("Left out %s of %s pairs%s", f"{skipped:,}", f"{kept + skipped:,}", ending)
