"""Learning the table: by EM from pairs, or by counting from pairs that are already aligned."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from semiring import SemiringError
from semiring.training import CheckpointLike, Client, em
from tasks.alignment.corpus import Corpus, Shard
from tasks.alignment.lattices import Weights, table_size
from tasks.alignment.links import Links
from tasks.alignment.model import Aligner, Normalisation, exponents, from_links
from tasks.alignment.notation import given_shapes
from tasks.alignment.pairs import Link, Pair, check_pair, cut
from tasks.alignment.ranges import Range, Ranges
from tasks.alignment.search import every_alignment
from tasks.alignment.trace import Trace, TraceWriter
from tasks.files.text import refuse_path

Method = Literal["forward-backward", "enumerate"]
Array = NDArray[np.float64]

ITERATIONS = 50
TOLERANCE = 1e-5
_LEAST_COUNT = 1e-15


def train(
    pairs: Iterable[Pair],
    *,
    source: Range = (1, 1),
    target: Range = (1, 3),
    normalisation: Normalisation | None = None,
    length_penalty: bool | None = None,
    iterations: int = ITERATIONS,
    tolerance: float = TOLERANCE,
    method: Method = "forward-backward",
    trace: Trace | None = None,
    client: Client | None = None,
    checkpoint: CheckpointLike = None,
) -> Aligner:
    """Learn by EM, from a uniform table. `source` and `target` are the shortest and longest chunk on each side.

    Where source chunks vary in length, alignments vary in their number of links, and plain EM prefers few and long
    ones. The defaults are then a joint table with a length penalty; otherwise, a conditional table with none.
    """
    ranges = Ranges(source, target)
    varies = ranges.source[0] != ranges.source[1]
    normalisation = normalisation or ("joint" if varies else "conditional")
    length_penalty = varies if length_penalty is None else bool(length_penalty)
    _check_choice("normalisation", normalisation, Normalisation)
    _check_choice("method", method, Method)

    corpus = Corpus.of(pairs, ranges)
    links = corpus.links
    steps = _Steps(
        links, _groups(links.sources, normalisation), exponents(links, length_penalty), np.arange(len(links.keys))
    )
    start = Aligner(links, _normalised(np.ones(len(steps.group)), steps.group), normalisation, length_penalty)
    trained = em(
        start.log_probability,
        corpus.shards,
        enumerated_counts if method == "enumerate" else expected_counts,
        steps.maximise,
        iterations=iterations,
        tolerance=tolerance,
        prepare=steps.weigh,
        on_iteration=None if trace is None else TraceWriter(trace, corpus, start, steps.weigh),
        description="Aligning",
        client=client,
        checkpoint=checkpoint,
    )
    kept = np.flatnonzero(trained.parameters > -np.inf)
    return dataclasses.replace(
        start,
        links=links.only(kept),
        log_probability=trained.parameters[kept],
        history=trained.history,
        skipped=corpus.skipped,
    )


def estimate(aligned: Iterable[Pair], *, normalisation: Normalisation = "conditional") -> Aligner:
    """The relative frequencies of the links in (source, target, alignment) triples."""
    _check_choice("normalisation", normalisation, Normalisation)
    refuse_path(aligned, "aligned pairs", "alignment.read_pairs")
    counts: Counter[Link] = Counter()
    for number, pair in enumerate(aligned, 1):
        check_pair(pair, number)
        counts.update(cut(pair, given_shapes(pair, number)))
    if not counts:
        raise SemiringError("there are no pairs to estimate from")
    counted = from_links(counts, normalisation)
    group = _groups(counted.links.sources, normalisation)
    return dataclasses.replace(counted, log_probability=_normalised(np.fromiter(counts.values(), float), group))


def expected_counts(weights: Weights, shard: Shard) -> tuple[float, Array]:
    sums = shard.lattices(weights).inside_outside()
    return float(sums.log_partition.sum()), sums.marginals["weight"]


def enumerated_counts(weights: Weights, shard: Shard) -> tuple[float, Array]:
    """The same as `expected_counts`, by visiting every alignment."""
    objective, counts = 0.0, [0.0] * len(weights.log_weight)
    for derivations in every_alignment(shard.lattices(weights), shard.place_of):
        alignments = [(derivation.score, derivation.output) for derivation in derivations]
        best = alignments[0][0]
        total = math.fsum(math.exp(score - best) for score, _ in alignments)
        objective += best + math.log(total)
        for score, links in alignments:
            posterior = math.exp(score - best) / total
            for link in links:
                counts[link] += posterior
    return objective, np.array(counts)


@dataclass
class _Steps:
    """A link weighs p^exponent, so EM's bound is highest where p follows exponent times count."""

    links: Links
    group: NDArray[np.int64]
    exponent: Array
    numbered: NDArray[np.int64]  # which of the corpus's links `links` holds

    def weigh(self, log_probability: Array, iteration: int) -> Weights:
        """The links that are left are numbered anew once they fit a smaller table, which stays in the cache."""
        left, ranges = np.flatnonzero(log_probability[self.numbered] > -np.inf), self.links.ranges
        if table_size(ranges, len(left)) < table_size(ranges, len(self.numbered)):
            self.links, self.numbered = self.links.only(left), self.numbered[left]
        return Weights.of(self.links, self.exponent[self.numbered] * log_probability[self.numbered])

    def maximise(self, log_probability: Array, counts: Array) -> Array:
        # EM squeezes a losing link towards zero without end. Dropping it keeps the sums within a float's range.
        enough = np.flatnonzero(counts >= _LEAST_COUNT)
        kept = self.numbered[enough]
        updated = np.full(len(log_probability), -np.inf)
        updated[kept] = _normalised(self.exponent[kept] * counts[enough], self.group[kept])
        return updated


def _groups(sources: NDArray[np.int64], normalisation: Normalisation) -> NDArray[np.int64]:
    """Links of one group share a distribution."""
    return np.zeros_like(sources) if normalisation == "joint" else sources


def _normalised(counts: Array, group: NDArray[np.int64]) -> Array:
    """Log shares of each group. A group with no count has no links left."""
    totals = np.bincount(group, counts)
    with np.errstate(divide="ignore"):
        return np.log(counts / np.where(totals > 0, totals, 1.0)[group])


def _check_choice(name: str, choice: str, choices: object) -> None:
    if choice not in get_args(choices):
        raise SemiringError(f"{name} must be {' or '.join(map(repr, get_args(choices)))}, not {choice!r}")
