"""Sampling and beam search as a specialist writes them in numba. See `by_hand`."""

import numpy as np

from tests.benchmarks.by_hand import eisner_inside, fast


def sampled_heads(arc, count):
    """Of projective trees with any number of roots."""
    return _sample_trees(np.exp(arc - arc.max(axis=1, keepdims=True)), np.random.default_rng(0), count).tolist()


@fast
def _sample_trees(arcs, random, count):
    batch, n, _ = arcs.shape
    heads, stack = np.empty((batch, count, n - 1), np.int64), np.empty((4 * n, 3), np.int64)
    chart = np.ones((5, n, n | 1))
    right, left, to_right, to_left, halves = chart
    for b in range(batch):
        eisner_inside(arcs[b], n, right, left, to_right, to_left, halves)
        for sample in range(count):
            stack[0], depth = (0, 0, n - 1), 1
            while depth:
                depth -= 1
                kind, low, high = stack[depth, 0], stack[depth, 1], stack[depth, 2]
                if low == high:
                    continue
                first, second, gap = (2, 0, 0) if kind == 0 else (1, 3, 0) if kind == 1 else (0, 1, 1)
                split, rest = low + (kind == 0), random.random() * chart[4 if gap else kind, low, high]
                for _ in range(high - low - 1):
                    rest -= chart[first, low, split] * chart[second, split + gap, high]
                    if rest < 0:
                        break
                    split += 1
                if gap:
                    heads[b, sample, (high if kind == 2 else low) - 1] = low if kind == 2 else high
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = first, low, split
                stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = second, split + gap, high
                depth += 2
    return heads


def sampled_matches(match, gap, count):
    """For each sample of each pair's global alignment, the positions in its second sequence that are matched."""
    matched, firsts = _sample_alignments(np.exp(match), np.exp(gap), np.random.default_rng(0), count)
    return [
        [own[first:] for own, first in zip(*pair, strict=True)]
        for pair in zip(matched.tolist(), firsts.tolist(), strict=True)
    ]


@fast
def _sample_alignments(weights, gap, random, count):
    batch, n, m = weights.shape
    forward, matched = np.empty((n + 1, m + 1)), np.zeros((batch, count, m), np.int64)
    firsts = np.empty((batch, count), np.int64)
    for b in range(batch):
        match = weights[b]
        for j in range(m + 1):
            forward[0, j] = gap**j
        for i in range(n):
            forward[i + 1, 0] = left = forward[i, 0] * gap
            for j in range(m):
                forward[i + 1, j + 1] = left = left * gap + (forward[i, j] * match[i, j] + forward[i, j + 1] * gap)
        for sample in range(count):
            i, j, first = n, m, m
            while i and j:
                rest = random.random() * forward[i, j] - forward[i - 1, j - 1] * match[i - 1, j - 1]
                if rest < 0:
                    i, j, first = i - 1, j - 1, first - 1
                    matched[b, sample, first] = j
                elif rest < forward[i - 1, j] * gap:
                    i -= 1
                else:
                    j -= 1
            firsts[b, sample] = first
    return matched, firsts


def beam_tags(emit, transition, width):
    """Each position keeps its `width` best tags, and each tag its best way in from those before."""
    return _beam(emit, transition, min(width, len(transition))).tolist()


@fast
def _beam(emit, transition, width):
    batch, n, tags = emit.shape
    paths, now = np.empty((batch, n), np.int64), np.empty(tags)
    kept, scores = np.empty((n, width), np.int64), np.empty((n, width))
    for b in range(batch):
        for t in range(n):
            now[:] = -1e300 if t else 0.0
            for k in range(width if t else 0):
                before, row = scores[t - 1, k], transition[kept[t - 1, k]]
                for j in range(tags):
                    now[j] = max(now[j], before + row[j])
            scores[t, :] = -1e300
            least = -1e300
            for j in range(tags):
                score = now[j] + emit[b, t, j]
                if score > least:
                    at = width - 1
                    while at and scores[t, at - 1] < score:
                        scores[t, at], kept[t, at], at = scores[t, at - 1], kept[t, at - 1], at - 1
                    scores[t, at], kept[t, at] = score, j
                    least = scores[t, width - 1]
        tag = paths[b, n - 1] = kept[n - 1, 0]
        for t in range(n - 2, -1, -1):
            chosen, highest = 0, -1e300
            for k in range(width):
                if scores[t, k] + transition[kept[t, k], tag] > highest:
                    chosen, highest = kept[t, k], scores[t, k] + transition[kept[t, k], tag]
            tag = paths[b, t] = chosen
    return paths
