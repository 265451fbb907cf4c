"""The engine

Arrays of standard normal log weights in, arrays out, with building included and kernels warm. Each row first checks
that the two sides agree. The yardsticks are in `tests/benchmarks/by_hand.py`: numba on plain probabilities, with
`fastmath` and no guard against underflow. *Hand-written* is the textbook loops, tuned. *Mirrored* goes further, and
keeps each chart twice so that every inner loop vectorises. torch-struct runs in float32, and we run in float64.
"""

import numpy as np

import grammars
import semiring
from tests.benchmarks import by_hand
from tests.benchmarks.bench_models import agree, normal, peers
from tests.benchmarks.harness import Row, benchmark, duration, side_by_side, speed_row, threads


def race_trees(what, arc, target, lengths=None):
    def ours():
        return grammars.dependency_trees(arc, lengths, single_root=False).marginals()["arc"]

    yardsticks = [lambda m=mirrored: by_hand.tree_marginals(arc, lengths, m) for mirrored in (False, True)]
    for yardstick in yardsticks:
        np.testing.assert_allclose(ours(), yardstick(), atol=1e-12)
    own, plain, mirrored = side_by_side(ours, *yardsticks)
    row = speed_row(what, own, plain, "hand-written", target)
    return Row(what, f"{row.figure}; {mirrored / own:.2f}× mirrored", row.target, row.met)


def race_chains(what, emit, transition, target, lengths=None):
    def ours():
        return grammars.tag_sequences(emit, transition, lengths).marginals()

    def theirs():
        return by_hand.chain_marginals(emit, transition, lengths)

    for own, other in zip(ours().values(), theirs(), strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-9, atol=1e-12)
    return speed_row(what, *side_by_side(ours, theirs), "hand-written", target)


@benchmark
def tree_marginals():
    for batch, n, target in [
        (64, 10, 2),
        (64, 15, 2),
        (64, 30, 3),
        (64, 50, 3),
        (32, 100, 3),
        (1, 100, 2),
        (1, 300, 2),
    ]:
        yield race_trees(f"Tree marginals, {batch} × {n} words", normal(batch, n + 1, n + 1), target)


@benchmark
def tree_marginals_beside_torch_struct():
    torch, struct = peers()
    for batch, n in [(64, 30), (32, 50), (16, 100)]:
        arc = normal(batch, n + 1, n + 1)
        square = torch.tensor(arc[:, 1:, 1:], dtype=torch.float32)  # its root arcs are on the diagonal
        square.diagonal(dim1=1, dim2=2).copy_(torch.tensor(arc[:, 0, 1:]))

        def ours(arc=arc):
            return grammars.dependency_trees(arc, single_root=False).marginals()["arc"]

        def theirs(square=square):
            return struct.DependencyCRF(square.clone().requires_grad_().clone(), multiroot=True).marginals

        agree(ours()[:, 0, 1:], theirs().diagonal(dim1=1, dim2=2))
        times = side_by_side(ours, theirs, rounds=3)
        yield speed_row(f"Tree marginals, {batch} × {n} words", *times, "torch-struct", 20)


@benchmark
def chain_marginals():
    for tags in (17, 32, 45, 50):
        what = f"Chain marginals and transition counts, 128 × 25 words, {tags} tags"
        yield race_chains(what, normal(128, 25, tags), normal(tags, tags), 2)


@benchmark
def two_threads():
    jobs = {
        "Tree marginals, 1,024 × 50 words": grammars.dependency_trees(normal(1024, 51, 51)),
        "Chain marginals, 4,096 × 25 words, 50 tags": grammars.tag_sequences(normal(4096, 25, 50), normal(50, 50)),
    }
    for what, graph in jobs.items():

        def on(count, graph=graph):
            with threads(count):
                return graph.marginals()

        assert all(map(np.array_equal, on(1).values(), on(2).values()))
        yield speed_row(
            f"{what}, two threads", *side_by_side(lambda: on(2), lambda: on(1), rounds=20), "one, same bits", 1.7
        )


def layered_edges(items, fan_in=10):
    """Each edge has a recent item as a tail, and half have an early one too."""
    random, heads = np.random.default_rng(0), np.repeat(np.arange(items), fan_in)
    early = np.where(random.random(len(heads)) < 0.5, -1, random.integers(0, 50, len(heads)))
    tails = np.stack([heads - random.integers(1, 1000, len(heads)), early], axis=1)
    tails[heads < 1000] = -1
    return heads, tails, random.normal(size=len(heads)) - np.log(fan_in) - 0.5


@benchmark
def explicit_edges():
    for items in (10**4, 10**5, 10**6):
        heads, tails, weight = layered_edges(items)
        graph = semiring.Hypergraph.from_arrays(heads, tails, weight, items - 1)

        def whole(arrays=(heads, tails, weight, items - 1)):
            return semiring.Hypergraph.from_arrays(*arrays).marginals()["weight"]

        def loop(arrays=(heads, tails, weight, items)):
            return by_hand.edge_marginals(*arrays)

        np.testing.assert_allclose(whole(), loop(), rtol=1e-9, atol=1e-300)
        own, again, theirs = side_by_side(whole, graph.marginals, loop, rounds=3)
        row = speed_row(
            f"`from_arrays` and marginals, {len(heads):,} sorted edges", own, theirs, "a plain numba loop", 1
        )
        alone = f"{own / len(heads) * 1e9:.0f} ns an edge; marginals alone {theirs / again:.2f}×"
        yield Row(row.what, f"{row.figure}; {alone}", row.target, row.met)


@benchmark
def share_of_the_processor():
    """Multiply-adds of the inside and outside passes, over the whole call's time, beside a large matrix product."""
    matrix, emit, transition, arc = normal(768, 768), normal(128, 25, 50), normal(50, 50), normal(32, 101, 101)
    peak, chain, tree = side_by_side(
        lambda: matrix @ matrix,
        lambda: grammars.tag_sequences(emit, transition).marginals(),
        lambda: grammars.dependency_trees(arc).marginals(),
    )
    peak_rate = 768**3 / peak
    rates = {
        "Chains of 50 tags": 128 * 3 * 24 * 50**2 / chain,
        "Trees of 100 words": 32 * 9 * (100**3 - 100) / 6 / tree,
    }
    for what, rate in rates.items():
        figure = (
            f"{rate / 1e9:.1f} billion a second, {rate / peak_rate:.0%} of numpy's matrix product ({duration(peak)})"
        )
        yield Row(f"{what}: multiply-adds", figure)
