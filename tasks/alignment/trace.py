"""A log of each EM iteration, for watching the algorithm work."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

import semiring
from semiring.training import Iteration
from tasks.alignment.corpus import Corpus, Shard
from tasks.alignment.lattices import Weights
from tasks.alignment.model import SHOWN, Aligner
from tasks.alignment.notation import alignment_text, symbols_text
from tasks.files.probabilities import format_probability

Array = NDArray[np.float64]

SMALL_CORPUS = 20  # pairs; a larger one has no table, and few changes, in its trace
_FEW_CHANGES = 5
_DIGITS = 12


@dataclass(frozen=True)
class Trace:
    file: TextIO
    alignments: bool = False  # also list every alignment of each pair


class TraceWriter:
    """The EM loop calls it after each iteration."""

    def __init__(self, trace: Trace, corpus: Corpus, start: Aligner, weigh: Callable[[Array, int], Weights]) -> None:
        """`weigh` is the E-step's, so that the lattices which the shards keep for it serve here too."""
        self._trace, self._corpus, self._start, self._weigh = trace, corpus, start, weigh
        self._firsts = np.cumsum([0, *(len(shard.places) for shard in corpus.shards)])
        self._order = np.argsort(np.concatenate([shard.places for shard in corpus.shards]), kind="stable")
        self._sources: dict[str, None] = {}
        self._previous: list[NDArray[np.int8]] | None = None

    def __call__(self, iteration: Iteration[Array]) -> None:
        for line in self._lines(iteration):
            print(line, file=self._trace.file)

    def _lines(self, iteration: Iteration[Array]) -> Iterator[str]:
        small = len(self._order) <= SMALL_CORPUS
        yield f"iteration {iteration.number} -----"
        if self._trace.alignments:
            yield from self._listing(dataclasses.replace(self._start, log_probability=iteration.before))

        weights = self._weigh(iteration.before, iteration.number).with_exact_ties
        best = list(semiring.parallel_map(lambda shard: _best_shapes(shard, weights), self._corpus.shards))
        old, self._previous = self._previous or best, best
        differs = np.concatenate([(then != now).any(axis=(1, 2)) for then, now in zip(old, best, strict=True)])
        changed = self._order[differs[self._order]]
        for index in changed if small else changed[:_FEW_CHANGES]:
            shard, member = self._locate(index)
            pair = self._corpus.pair(self._corpus.shards[shard], member)
            yield from map(symbols_text, pair)
            yield " --> ".join(self._text(shapes[shard][member]) for shapes in (old, best))
        yield f"corpus prob= {format_probability(iteration.objective, _DIGITS)}  changed = {len(changed)}"

        after = dataclasses.replace(self._start, log_probability=iteration.after)
        if small:
            yield from self._table(after)
        yield f"nonzero = {after.likely(SHOWN).sum()}"

    def _locate(self, index: int) -> tuple[int, int]:
        """The shard of a pair, and its place there."""
        shard = int(np.searchsorted(self._firsts, index, side="right")) - 1
        return shard, int(index - self._firsts[shard])

    def _text(self, shapes: NDArray[np.int8]) -> str:
        return alignment_text(tuple((a, b) for a, b in shapes.tolist() if a or b), self._start.links.ranges.source)

    def _listing(self, model: Aligner) -> Iterator[str]:
        for shard, member in map(self._locate, self._order):
            pair = self._corpus.pair(self._corpus.shards[shard], member)
            try:
                (alignments,) = model.nbest([pair])
            except semiring.LimitError as error:
                place = self._corpus.shards[shard].place_of(member)
                raise semiring.LimitError(str(error).replace("pair 1", place, 1)) from None
            yield from map(symbols_text, pair)
            for alignment in alignments:
                yield (
                    f"{alignment_text(alignment.shapes, model.links.ranges.source)}  "
                    f"prob= {format_probability(alignment.score, _DIGITS)}  "
                    f"normalised= {alignment.posterior:.{_DIGITS}g}"
                )

    def _table(self, model: Aligner) -> Iterator[str]:
        """Sources keep the order of the first table: the least decided first, and otherwise as in the corpus."""
        table = model.table()
        seen = {symbol: number for number, symbol in enumerate(["", *model.links.source.symbols])}
        self._sources |= dict.fromkeys(sorted(table, key=lambda s: (-len(table[s]), seen.get(s.split(" ")[0], 0))))
        for source in filter(table.__contains__, self._sources):
            entries = (f"{target or '*e*'}: {probability:.2f}" for target, probability in table[source].items())
            yield f"{(source or '*e*') + '|->':6} {'  '.join(entries)}"


def _best_shapes(shard: Shard, weights: Weights) -> NDArray[np.int8]:
    """[pair, link, side]: the shapes of each pair's best alignment, and then zeros. Links' numbers do not last."""
    starts, used = shard.lattices(weights).best().uses("weight")
    rows = np.zeros((len(shard.places), shard.batch.lengths.sum(axis=1).max(), 2), np.int8)
    rows[np.arange(rows.shape[1]) < np.diff(starts)[:, None]] = weights.shapes[used[:, 0]]
    return rows
