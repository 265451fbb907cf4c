"""Global sequence alignment as a specialist writes it in numba. See `by_hand`."""

import numpy as np

from tests.benchmarks.by_hand import fast


def match_marginals(match, gap, lengths):
    """(the chance of each match, the expected gaps in all)."""
    marginals = np.zeros_like(match)
    return marginals, _sum_over_alignments(np.exp(match), np.exp(gap), lengths, marginals)


@fast
def _sum_over_alignments(weights, gap, lengths, marginals):
    (forward, backward), gaps = np.zeros((2, weights.shape[1] + 2, weights.shape[2] + 2)), 0.0
    for b in range(len(weights)):
        (n, m), match, out = lengths[b], weights[b], marginals[b]
        for j in range(m + 1):
            forward[0, j], backward[n, m - j] = gap**j, gap**j
        for i in range(n):
            forward[i + 1, 0] = left = forward[i, 0] * gap
            for j in range(m):
                forward[i + 1, j + 1] = left = left * gap + (forward[i, j] * match[i, j] + forward[i, j + 1] * gap)
        scale, matches = 1 / forward[n, m], 0.0
        for i in range(n - 1, -1, -1):
            backward[i, m] = right = backward[i + 1, m] * gap
            for j in range(m - 1, -1, -1):
                through = match[i, j] * backward[i + 1, j + 1]
                backward[i, j] = right = right * gap + (through + backward[i + 1, j] * gap)
                out[i, j] = forward[i, j] * through * scale
                matches += out[i, j]
        gaps += n + m - 2 * matches
    return gaps


def matches_log_probability(match, gap, outputs):
    """Of each pair's matching just those positions in its second sequence."""
    is_matched = np.zeros(match.shape[::2])
    for row, output in zip(is_matched, outputs, strict=True):
        row[output] = 1
    return _log_ratios(np.exp(match), np.exp(gap), is_matched)


@fast
def _log_ratios(weights, gap, is_matched):
    batch, n, m = weights.shape
    ratios, every, given = np.empty(batch), np.empty(m + 1), np.empty(m + 1)
    for b in range(batch):
        every[0] = given[0] = 1.0
        match, matched, skipped = weights[b], is_matched[b], gap * (1 - is_matched[b])
        for j in range(m):
            every[j + 1], given[j + 1] = every[j] * gap, given[j] * skipped[j]
        for i in range(n):
            before, own_before = every[0], given[0]
            every[0] = given[0] = left = own_left = before * gap
            for j in range(m):
                above, own_above = every[j + 1], given[j + 1]
                every[j + 1] = left = left * gap + (before * match[i, j] + above * gap)
                through = own_before * match[i, j] * matched[j]
                given[j + 1] = own_left = own_left * skipped[j] + (through + own_above * gap)
                before, own_before = above, own_above
        ratios[b] = np.log(given[m] / every[m])
    return ratios


def best_matches(match, gap, lengths):
    """For each pair, the positions in its second sequence that are matched."""
    matched, firsts = _needleman_wunsch(match, float(gap), lengths)
    return [own[first:] for own, first in zip(matched.tolist(), firsts.tolist(), strict=True)]


@fast
def _needleman_wunsch(matches, gap, lengths):
    batch, rows, columns = matches.shape
    scores, matched, firsts = (
        np.empty((rows + 1, columns + 1)),
        np.zeros((batch, columns), np.int64),
        np.empty(batch, np.int64),
    )
    for b in range(batch):
        (n, m), match = lengths[b], matches[b]
        for j in range(m + 1):
            scores[0, j] = gap * j
        for i in range(n):
            scores[i + 1, 0] = left = gap * (i + 1)
            for j in range(m):
                scores[i + 1, j + 1] = left = max(left + gap, max(scores[i, j] + match[i, j], scores[i, j + 1] + gap))
        first = columns
        while n and m:
            diagonal, up, left = (
                scores[n - 1, m - 1] + match[n - 1, m - 1],
                scores[n - 1, m] + gap,
                scores[n, m - 1] + gap,
            )
            if diagonal >= max(up, left):
                n, m, first = n - 1, m - 1, first - 1
                matched[b, first] = m
            elif up >= left:
                n -= 1
            else:
                m -= 1
        firsts[b] = first
    return matched, firsts


def match_marginals_in_logs(match, gap):
    """Of one pair, so long that its total weight is no float."""
    return _sum_in_logs(match, float(gap))


@fast
def _log_sum(a, b, c):
    most = max(a, b, c)
    return most + np.log(np.exp(a - most) + np.exp(b - most) + np.exp(c - most))


@fast
def _sum_in_logs(match, gap):
    n, m = match.shape
    forward, backward, marginals = np.empty((n + 1, m + 1)), np.empty((2, m + 1)), np.empty((n, m))
    for j in range(m + 1):
        forward[0, j] = backward[n & 1, m - j] = gap * j
    for i in range(n):
        forward[i + 1, 0] = left = gap * (i + 1)
        for j in range(m):
            forward[i + 1, j + 1] = left = _log_sum(left + gap, forward[i, j] + match[i, j], forward[i, j + 1] + gap)
    for i in range(n - 1, -1, -1):
        row, below = backward[i & 1], backward[~i & 1]
        row[m] = right = gap * (n - i)
        for j in range(m - 1, -1, -1):
            through = match[i, j] + below[j + 1]
            row[j] = right = _log_sum(right + gap, through, below[j] + gap)
            marginals[i, j] = np.exp(forward[i, j] + through - forward[n, m])
    return marginals


@fast
def affine_gap_scores(matches, opening, going_on, band=10**9):
    """Gotoh's, with one row of each table."""
    batch, n, m = matches.shape
    scores, aligned, down = np.empty(batch), np.empty(m + 1), np.empty(m + 1)
    for b in range(batch):
        for j in range(m + 1):
            aligned[j], down[j] = 0.0 if not j else opening + going_on * (j - 1) if j <= band else -1e300, -1e300
        for i in range(n):
            first, stop = max(0, i - band), min(m, i + band + 1)
            own, own_down, match = aligned[first:], down[first:], matches[b, i, first:stop]
            diagonal, across = own[0], -1e300
            own[0] = left = opening + going_on * i if i < band else -1e300
            for j in range(len(match)):
                above = own[j + 1]
                own_down[j + 1] = max(above + opening, own_down[j + 1] + going_on)
                across = max(left + opening, across + going_on)
                own[j + 1] = left = max(across, max(diagonal + match[j], own_down[j + 1]))
                diagonal = above
        scores[b] = aligned[m]
    return scores


@fast
def warping_scores(matches, band):
    """With one row of the table."""
    batch, n, m = matches.shape
    scores, path = np.empty(batch), np.empty(m + 1)
    for b in range(batch):
        path[0], path[1:] = 0.0, -1e300
        for i in range(n):
            first = max(0, i - band)
            own, match = path[first:], matches[b, i, first : min(m, i + band + 1)]
            diagonal = own[0]
            own[0] = left = -1e300
            for j in range(len(match)):
                above = own[j + 1]
                own[j + 1] = left = max(left, max(diagonal, above)) + match[j]
                diagonal = above
        scores[b] = path[m]
    return scores
