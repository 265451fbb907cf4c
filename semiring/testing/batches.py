"""A batch against its members alone."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from semiring.builders import Builder
from semiring.errors import BuilderError
from semiring.hypergraph import Hypergraph
from semiring.testing.enumeration import frozen
from semiring.testing.failures import expect

_ALIKE = 9  # members of one length: more than fill a vector, so that they share the kernels of large batches


def batch_like(graph: Hypergraph) -> Hypergraph | None:
    """Members with other weights, some shorter and padded with NaN; None if its builder has no batches."""
    builder, batch, random = graph._make, graph._batch, np.random.default_rng(0)
    if isinstance(builder, Builder):
        batched = [name for name in batch.arrays if builder.axes and builder.axes[name].may_be_batched]
        cut = [name for name in batched if any(size.name in builder.length_names for size in builder.axes[name].sizes)]
        batched, whole = cut or batched, batch.layout.member_plans[0].lengths
    else:
        batched, whole = ["weight"], ()
    if not batched:
        return None
    others = {name: batch.of_member(name, array, 0) for name, array in batch.arrays.items()}

    def allowed(shorter: list[int]) -> Sequence[int]:
        """A builder need not take every length."""
        try:
            if whole:
                builder(**{**graph._arguments, **others, "lengths": shorter if shorter[1:] else shorter[0]})
        except BuilderError:
            return whole
        return shorter

    half, empty, less = map(allowed, ([n // 2 for n in whole], [0] * len(whole), [max(n - 1, 0) for n in whole]))
    lengths = np.array([half, *[whole] * _ALIKE, empty, less])
    arrays = {}
    for name in batched:
        own = batch.of_member(name, batch.arrays[name], 0)
        arrays[name] = np.stack([own] * len(lengths))
        if name in batch.weights:
            size = np.abs(own[np.isfinite(own)]).max(initial=0.0)
            arrays[name][2:] += size * random.integers(-1, 2, arrays[name][2:].shape)
    added = {"lengths": lengths[:, 0] if len(whole) == 1 else lengths} if whole else {}
    shapes = builder(**{**graph._arguments, **others, **arrays, **added})._batch
    for name, array in arrays.items():
        padded = np.full_like(array, np.nan if name in batch.weights else -7)
        for member in range(len(lengths)):
            shapes.of_member(name, padded, member)[...] = shapes.of_member(name, array, member)
        arrays[name] = padded
    return builder(**{**graph._arguments, **others, **arrays, **added})


def check_batch(batch: Hypergraph, tolerance: float) -> None:
    members = [batch[member] for member in range(batch.size)]

    def compare(what: str, together: Sequence[Any], alone: Iterable[Any], tolerance: float = 0.0) -> None:
        for number, (found, wanted) in enumerate(zip(together, alone, strict=True)):
            expect(f"{what} of member {number} of a batch", found, wanted, tolerance, "that member alone")

    def described(score: float, cells: Any, output: Any) -> Any:
        return float(score), frozen(cells), frozen(output)

    def listed(derivations: Iterable[Any]) -> list[Any]:
        return [described(found.score, found.cells, found.output) for found in derivations]

    for query in ("log_partition", "entropy", "count"):
        compare(f"{query}()", getattr(batch, query)(), (getattr(member, query)() for member in members), tolerance)
    best = batch.best()
    compare("best()", list(map(described, best.score, best.cells, best.output)), listed(m.best() for m in members))
    compare("kbest(3)", list(map(listed, batch.kbest(3))), (listed(member.kbest(3)) for member in members))
    scores = batch.score(best.output)[:3]
    compare("score()", scores, map(Hypergraph.score, members[:3], best.output), tolerance)
    totals = {name: np.zeros(array.shape) for name, array in batch.inputs.items()}
    for number, member in enumerate(members):
        for name, marginals in member.marginals().items():
            if name in totals:  # a member too short to look anything up takes its integer inputs for weights
                batch._batch.of_member(name, totals[name], number // batch._batch.layout.goal_count)[...] += marginals
    expect("marginals() of a batch", batch.marginals(), totals, tolerance, "each member alone")
