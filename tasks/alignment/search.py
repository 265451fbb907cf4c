"""Asks the engine for the alignments of a stream of pairs, a block at a time."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

import semiring
from grammars.numbering import Numbering
from semiring import Hypergraph, limits
from tasks.alignment.blocks import Block
from tasks.alignment.found import Found
from tasks.alignment.lattices import Batch, Weights
from tasks.alignment.links import Links
from tasks.alignment.pairs import Pair, cut
from tasks.alignment.streams import BLOCK_PAIRS, in_blocks, runs

_UNSEEN_LOG_WEIGHT = -50.0  # for each symbol of a link that training never saw
_FEW_LINKS = 64  # fewer are spelled sooner than their repeats are found

logger = logging.getLogger(__name__)


class Search:
    """With `guesses`, a pair that has no alignment is tried again, with every unseen link allowed at a low weight."""

    def __init__(self, links: Links, log_weight: NDArray[np.float64], *, guesses: bool) -> None:
        self._links = links
        unseen = [-np.inf, _UNSEEN_LOG_WEIGHT * np.sum(links.ranges.shapes, axis=1)][: 1 + guesses]
        self._tries = [Weights.of(links, log_weight, own) for own in unseen]

    def best(self, pairs: Iterable[Pair], *, warn: bool = True) -> Iterator[Found]:
        return self._stream(in_blocks(pairs, self._links.ranges), self._best, warn)

    def nbest(self, pairs: Iterable[Pair], n: int | None, *, warn: bool = True) -> Iterator[Found]:
        if n is not None and n < 1:
            raise semiring.SemiringError(f"n must be 1 or more, not {n}")
        ranges, most = self._links.ranges, min(n or BLOCK_PAIRS, BLOCK_PAIRS)

        def smaller(block: Block) -> Iterator[Block]:
            """So that the alignments in hand stay few."""
            return map(block.only, runs(ranges.bound_on_alignments(block.lengths, most), BLOCK_PAIRS))

        return self._stream(chain.from_iterable(map(smaller, in_blocks(pairs, ranges))), partial(self._nbest, n), warn)

    def _stream(self, blocks: Iterator[Block], query: Callable[[Block, Weights], Found], warn: bool) -> Iterator[Found]:
        """Pairs that the table cannot align are named, in order."""

        def search(block: Block) -> tuple[Found, NDArray[np.int64]]:
            found = query(block, self._tries[0])
            (failed,) = (found.counts() == 0).nonzero()
            for weights in self._tries[1:] if len(failed) else ():
                found = found.joined(query(block.only(failed), weights), failed)
            return found, failed

        for found, failed in semiring.parallel_map(search, blocks):
            if warn and len(failed):
                for member, guesses in zip(failed.tolist(), found.counts()[failed].tolist(), strict=True):
                    logger.warning("%s: %s", found.block.place_of(member), self._cause(found.block, member, guesses))
            yield found

    def _best(self, block: Block, weights: Weights) -> Found:
        best = self._lattices(block, weights).best()
        starts, used = best.uses("weight")
        (owners,) = (best.score > -np.inf).nonzero()
        return self._found(block, weights, owners, (starts[1:] - starts[:-1])[owners], used[:, 0])

    def _nbest(self, n: int | None, block: Block, weights: Weights) -> Found:
        graph = self._lattices(block, weights)
        listed = every_alignment(graph, block.place_of) if n is None or n > limits.ENUMERATION.value else graph.kbest(n)
        outputs = [[derivation.output for derivation in own] for own in listed]
        owners, each = np.repeat(np.arange(len(block)), list(map(len, outputs))), list(chain.from_iterable(outputs))
        lengths, used = np.fromiter(map(len, each), np.int64), np.fromiter(chain.from_iterable(each), np.int64)
        log_partitions = graph.reweighted(weight=weights.log_weight).log_partition()
        return self._found(block, weights, owners, lengths, used, log_partitions)

    def _lattices(self, block: Block, weights: Weights) -> Hypergraph:
        symbols = self._links.number_symbols(block, add=False)
        return Batch.of(self._links, block.lengths, *symbols, add=False).lattices(weights.with_exact_ties)

    def _found(
        self,
        block: Block,
        weights: Weights,
        owners: NDArray[np.int64],
        lengths: NDArray[np.int64],
        used: NDArray[np.int64],
        log_partitions: NDArray[np.float64] | None = None,
    ) -> Found:
        """From each alignment's pair and its number of links, and all their numbers."""
        stops = lengths.cumsum()
        starts = stops - lengths
        alignments = np.arange(len(owners)).repeat(lengths)
        scores = np.bincount(alignments, weights.log_weight[used], len(owners)).astype(float)
        posteriors = None if log_partitions is None else np.exp(np.minimum(scores - log_partitions[owners], 0))
        if weights is self._tries[0] and len(used) < _FEW_LINKS:
            places, links = np.arange(len(used), dtype=np.int32), self._links.spelled(used)
        elif weights is self._tries[0]:
            distinct = Numbering.of()
            places = distinct.number(used, add=True)
            links = self._links.spelled(distinct.held)
        else:  # a stand-in has only a shape
            places, shapes = np.arange(len(used), dtype=np.int32), weights.shapes[used].tolist()
            spans = zip(owners.tolist(), starts.tolist(), stops.tolist(), strict=True)
            links = [link for owner, start, stop in spans for link in cut(block.pair(owner), shapes[start:stop])]
        return Found(block, links, places, owners, starts, stops, scores, posteriors)

    def _cause(self, block: Block, member: int, guesses: int) -> str:
        if guesses:
            return "its alignment has a link that training never saw"
        if self._links.ranges.fit(block.lengths[member]):
            return "no alignment under this table"
        return self._links.ranges.misfit(*block.lengths[member])


def every_alignment(graph: Hypergraph, place_of: Callable[[int], str]) -> Iterable[Iterable[semiring.Derivation]]:
    """Each pair's derivations. One pair with too many is refused; many pairs with many are listed one at a time."""
    counts = graph.count()
    limits.ENUMERATION.check(max(counts), f"{place_of(counts.index(max(counts)))}: listing its alignments")
    if sum(counts) <= limits.ENUMERATION.value:
        return graph.derivations()
    return (graph[member].derivations() for member in range(len(counts)))
