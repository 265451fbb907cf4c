"""Awkward inputs

The engine away from its best case, beside the same hand-written numba. Tiny calls are mostly fixed cost in Python.
"""

import itertools
import runpy
from functools import partial
from pathlib import Path

import numpy as np

import grammars
import semiring
from tests.benchmarks import by_hand, hand_grids
from tests.benchmarks.bench_engine import race_chains, race_trees
from tests.benchmarks.bench_models import normal
from tests.benchmarks.harness import Row, benchmark, duration, seconds, side_by_side, speed_row


@benchmark
def every_length_differs():
    lengths = np.random.default_rng(0).permutation(np.arange(3, 67))
    yield race_trees("Tree marginals, one each of 3 to 66 words", normal(64, 67, 67), 1, lengths)
    for tags in (17, 50):
        what = f"Chain marginals, one each of 3 to 66 words, {tags} tags"
        yield race_chains(what, normal(64, 66, tags), normal(tags, tags), 1, lengths)
    lengths = np.random.default_rng(0).integers(5, 41, 32)
    yield race_trees("Tree marginals, 32 of 5 to 40 words", normal(32, 41, 41), 1, lengths)
    yield race_chains("Chain marginals, 32 of 5 to 40 words, 17 tags", normal(32, 40, 17), normal(17, 17), 1, lengths)


@benchmark
def odd_shapes():
    for batch, n, tags in [(3, 5000, 4), (1, 5000, 2), (1, 5000, 4), (1, 5000, 50), (16, 500, 50), (16, 50, 257)]:
        yield race_chains(
            f"Chain marginals, {batch} × {n:,} words, {tags} tags", normal(batch, n, tags), normal(tags, tags), 1
        )
    yield race_trees("Tree marginals, 8 × 300 words", normal(8, 301, 301), 1)


@benchmark
def odd_scores():
    emit, transition = normal(32, 25, 45), normal(45, 45)
    sparse = np.where((emit > 1.3) | (emit == emit.max(axis=2, keepdims=True)), emit, -np.inf)
    yield race_chains("Chain marginals, 32 × 25 words, 45 tags, nine in ten -inf", sparse, transition, 1)
    emit, transition = 1000 * emit, 1000 * transition

    def ours():
        return grammars.tag_sequences(emit, transition).marginals()["emit"]

    def theirs():
        return by_hand.chain_marginals_in_logs(emit, transition)[0]

    np.testing.assert_allclose(ours(), theirs(), atol=1e-8)
    what = "The same with scores over ±3,000, so that the exact fallback runs"
    yield speed_row(what, *side_by_side(ours, theirs), "hand-written log space", 1)


@benchmark
def best_derivations():
    cases = [
        (
            f"{b} × {n} words",
            lambda arc: grammars.dependency_trees(arc, single_root=False),
            by_hand.best_heads,
            [(b, n + 1, n + 1)],
        )
        for b, n in [(64, 10), (64, 30), (1, 100)]
    ]
    cases += [
        (f"{b} × {n:,} words, {k} tags", grammars.tag_sequences, by_hand.best_tags, [(b, n, k), (k, k)])
        for b, n, k in [(64, 25, 17), (64, 25, 50), (3, 5000, 4), (1, 5000, 2), (8, 20_000, 17)]
    ]
    for what, builder, yardstick, shapes in cases:
        inputs = [normal(*shape) for shape in shapes]
        pair = (lambda f=builder, a=inputs: f(*a).best().output), (lambda f=yardstick, a=inputs: f(*a))
        assert pair[0]() == pair[1]()
        yield speed_row(
            f"Best {'tags' if len(inputs) > 1 else 'tree'} as lists, {what}", *side_by_side(*pair), "hand-written", 1
        )


def outputs(lists):
    return [[derivation.output for derivation in own] for own in lists]


@benchmark
def other_queries():
    cases = [((64, 25, 17), 10, 20), ((16, 40, 45), 100, 1), ((2, 2000, 4), 2, 100), ((1000, 5, 5), 3, 10)]
    for (batch, n, tags), k, samples in cases:
        inputs = normal(batch, n, tags), normal(tags, tags)
        graph = partial(grammars.tag_sequences, *inputs)
        races = {
            "Entropy": (lambda g=graph: g().entropy(), partial(by_hand.chain_entropy, *inputs)),
            f"{k} best tags as lists": (
                lambda g=graph, k=k: outputs(g().kbest(k)),
                partial(by_hand.kbest_tags, *inputs, k),
            ),
            f"Samples as lists, {samples} each": (
                lambda g=graph, n=samples: outputs(g().sample(n, 0)),
                partial(by_hand.sampled_tags, *inputs, samples),
            ),
        }
        for what, pair in races.items():
            if "Samples" not in what:
                np.testing.assert_allclose(pair[0](), pair[1](), rtol=1e-9)
            yield speed_row(f"{what}, {batch:,} × {n:,} words, {tags} tags", *side_by_side(*pair), "hand-written", 1)


@semiring.builder(match="batch n m", gap="", lengths="n m", output=semiring.Listing("match", 1))
def global_alignments(g, match, gap):
    """A user's own builder, as the textbook has it."""
    n, m = match.shape
    aligned = g.items("aligned", n + 1, m + 1)
    g.rule(aligned[0, 0])
    for i in g.steps(n + 1):
        for j in g.steps(m + 1):
            g.rule(aligned[i, j], aligned[i - 1, j - 1], match[i - 1, j - 1], where=(i > 0) & (j > 0))
            g.rule(aligned[i, j], aligned[i - 1, j], gap, where=i > 0)
            g.rule(aligned[i, j], aligned[i, j - 1], gap, where=j > 0)
    return aligned[n, m]


@benchmark
def user_grids():
    sizes = [(256, 20, 20), (1, 300, 300), (16, 300, 300), (1, 700, 10)]
    cases = {f"{b} × {n:,} by {m}": np.tile((n, m), (b, 1)) for b, n, m in sizes}
    for batch, least, most in [(64, 10, 40), (32, 100, 150)]:
        lengths = np.random.default_rng(0).integers(least, most + 1, (batch, 2))
        cases[f"{batch} of {least} to {most} by the same"] = lengths
    for what, lengths in cases.items():
        inputs = normal(len(lengths), *lengths.max(axis=0)) - 1, np.array(-1.0), lengths
        graph = partial(global_alignments, *inputs)
        sums = (lambda g=graph: tuple(g().marginals().values())), partial(hand_grids.match_marginals, *inputs)
        bests = (lambda g=graph: g().best().output), partial(hand_grids.best_matches, *inputs)
        for own, other in zip(sums[0](), sums[1](), strict=True):
            np.testing.assert_allclose(own, other, rtol=1e-9, atol=1e-12)
        assert bests[0]() == bests[1]()
        yield speed_row(f"A user's grid: marginals, {what}", *side_by_side(*sums), "hand-written", 1)
        yield speed_row(f"A user's grid: best alignment as lists, {what}", *side_by_side(*bests), "hand-written", 1)
    random, inputs = np.random.default_rng(0), (normal(16, 500, 500) - 1, np.array(-1.0))
    times = side_by_side(
        lambda: global_alignments(*inputs, random.integers(100, 501, (16, 2))).best().output,
        lambda: hand_grids.best_matches(*inputs, random.integers(100, 501, (16, 2))),
    )
    yield speed_row("The same, 16 of 100 to 500, with new lengths at each call", *times, "hand-written", 1)
    inputs = normal(32, 40, 40) - 1, np.array(-1.0)
    matched = global_alignments(*inputs).best().output
    pair = (
        lambda: global_alignments(*inputs).log_probability(matched),
        partial(hand_grids.matches_log_probability, *inputs, matched),
    )
    np.testing.assert_allclose(pair[0](), pair[1](), rtol=1e-9)
    what = "A user's grid: the log probability of its matches, without the gaps, 32 × 40 by 40"
    yield speed_row(what, *side_by_side(*pair), "hand-written", 1)


@semiring.builder(match="batch n m", opening="", going_on="", lengths="n m")
def affine_gaps(g, match, opening, going_on, band=None):
    n, m = match.shape
    aligned, across, down = (g.items(name, n + 1, m + 1) for name in ("aligned", "across", "down"))
    g.rule(aligned[0, 0])
    for i in g.steps(n + 1):
        for j in g.steps(max(0, i - band) if band else 0, min(m, i + band) + 1 if band else m + 1):
            g.rule(across[i, j], aligned[i, j - 1], opening, where=j > 0)
            g.rule(across[i, j], across[i, j - 1], going_on, where=j > 0)
            g.rule(down[i, j], aligned[i - 1, j], opening, where=i > 0)
            g.rule(down[i, j], down[i - 1, j], going_on, where=i > 0)
            g.rule(aligned[i, j], aligned[i - 1, j - 1], match[i - 1, j - 1], where=(i > 0) & (j > 0))
            g.rule(aligned[i, j], down[i, j])
            g.rule(aligned[i, j], across[i, j])
    return aligned[n, m]


@semiring.builder(match="batch n m", lengths="n m")
def warpings(g, match, band=2):
    n, m = match.shape
    path = g.items("path", n + 1, m + 1)
    g.rule(path[0, 0])
    for i in g.steps(n):
        for j in g.steps(max(0, i - band), min(m, i + band + 1)):
            for before in (path[i, j], path[i, j + 1], path[i + 1, j]):
                g.rule(path[i + 1, j + 1], before, match[i, j])
    return path[n, m]


@benchmark
def other_builders():
    folds = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "rna_folding.py"))["folds"]
    in_a_band = [(64, 100), (1, 2000)]
    for what, builder, yardstick, options, sizes in [
        ("Affine gaps", affine_gaps, hand_grids.affine_gap_scores, (-3.0, -1.0), [(256, 30), (32, 150), (1, 500)]),
        ("Affine gaps in a band of 20", affine_gaps, hand_grids.affine_gap_scores, (-3.0, -1.0, 20), in_a_band),
        ("Time warping in a band of 20", warpings, hand_grids.warping_scores, (20,), in_a_band),
        ("RNA folding", folds, by_hand.folding_scores, (), [(64, 30), (1, 300)]),
    ]:
        for batch, n in sizes:
            inputs = normal(batch, n, n), *options
            pair = (lambda f=builder, a=inputs: f(*a).best_score()), partial(yardstick, *inputs)
            np.testing.assert_allclose(pair[0](), pair[1](), rtol=1e-12)
            yield speed_row(f"{what}: the best score, {batch} × {n} by {n}", *side_by_side(*pair), "hand-written", 1)
    long = 3 * normal(1000, 1000), np.array(-3.0)
    pair = (lambda: global_alignments(*long).marginals()["match"]), partial(hand_grids.match_marginals_in_logs, *long)
    np.testing.assert_allclose(pair[0](), pair[1](), atol=1e-8)
    what = "A user's grid: marginals, 1 × 1,000 by 1,000, with a total that no float holds"
    yield speed_row(what, *side_by_side(*pair), "hand-written log space", 1)


@benchmark
def tiny_calls():
    arc, emit, transition = normal(6, 6), normal(5, 4), normal(4, 4)
    heads, weight = np.arange(20).repeat(2), normal(40)
    calls = {
        "Tree marginals of 5 words": lambda: grammars.dependency_trees(arc).marginals(),
        "Best tags of 5 words": lambda: grammars.tag_sequences(emit, transition).best().output,
        "`from_arrays` and `log_partition`, 40 edges": lambda: semiring.Hypergraph.from_arrays(
            heads, heads - 1, weight, 19
        ).log_partition(),
    }
    for what, elapsed in zip(calls, side_by_side(*calls.values()), strict=True):
        yield Row(f"{what}, one call", duration(elapsed))
    lengths = itertools.count(5)
    times = [
        seconds(lambda: grammars.tag_sequences(np.zeros((next(lengths), 4)), transition).marginals()) for _ in range(31)
    ]
    yield Row("Chain marginals, the first call on a new length", duration(float(np.median(times))))
