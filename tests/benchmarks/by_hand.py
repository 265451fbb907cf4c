"""Dynamic programs as a specialist writes them in numba: one sentence at a time, on plain probabilities.

They check nothing and do not guard against underflow, which the engine must. Each takes log weights, as it does.
"""

import numba
import numpy as np

fast = numba.njit(fastmath=True, error_model="numpy", cache=True)


def tree_marginals(arc, lengths=None, mirrored=False):
    """Arc marginals of projective trees with any number of roots."""
    marginals = np.zeros_like(arc)
    lengths = np.full(len(arc), arc.shape[1] - 1) if lengths is None else lengths
    (_eisner_mirrored if mirrored else _eisner)(np.exp(arc - arc.max(axis=1, keepdims=True)), lengths, marginals)
    return marginals


@numba.njit(inline="always")
def eisner_inside(arc, n, right, left, to_right, to_left, halves):
    for width in range(1, n):
        for start in range(n - width):
            i, j, one = np.uint64(start), np.uint64(start + width), np.uint64(1)
            facing = rightward = leftward = 0.0
            for k in range(i, j):
                facing += right[i, k] * left[k + one, j]
            halves[i, j], to_right[i, j], to_left[i, j] = facing, facing * arc[i, j], facing * arc[j, i]
            for k in range(i, j):
                rightward += to_right[i, k + one] * right[k + one, j]
                leftward += left[i, k] * to_left[k, j]
            right[i, j], left[i, j] = rightward, leftward


@fast
def _eisner(weights, lengths, marginals):
    size = weights.shape[1]
    charts = np.empty((9, size, size | 1))
    for b in range(len(weights)):
        arc, out, n = weights[b], marginals[b], lengths[b] + 1
        charts[:, :n] = 0
        right, left, to_right, to_left, halves, d_right, d_left, d_to_right, d_to_left = charts
        for i in range(n):
            right[i, i] = left[i, i] = 1.0
        eisner_inside(arc, n, right, left, to_right, to_left, halves)
        d_right[0, n - 1] = 1 / right[0, n - 1]
        for width in range(n - 1, 0, -1):
            for start in range(n - width):
                i, j, one = np.uint64(start), np.uint64(start + width), np.uint64(1)
                above_right, above_left = d_right[i, j], d_left[i, j]
                for k in range(i, j):
                    d_to_right[i, k + one] += above_right * right[k + one, j]
                    d_right[k + one, j] += above_right * to_right[i, k + one]
                    d_left[i, k] += above_left * to_left[k, j]
                    d_to_left[k, j] += above_left * left[i, k]
                out[i, j], out[j, i] = d_to_right[i, j] * to_right[i, j], d_to_left[i, j] * to_left[i, j]
                above = d_to_right[i, j] * arc[i, j] + d_to_left[i, j] * arc[j, i]
                for k in range(i, j):
                    d_right[i, k] += above * left[k + one, j]
                    d_left[k + one, j] += above * right[i, k]


@fast
def _eisner_mirrored(weights, lengths, marginals):
    """Each chart is kept both by start and by end, so that every inner loop is contiguous and is vectorised."""
    size = weights.shape[1]
    charts = np.empty((12, size, size | 1))
    for b in range(len(weights)):
        arc, out, n = weights[b], marginals[b], lengths[b] + 1
        charts[6:, :n] = 0
        right, right_end, left, left_end, to_right, to_left_end = charts[:6]
        d_right, d_right_end, d_left, d_left_end, d_to_right, d_to_left_end = charts[6:]
        for i in range(n):
            right[i, i] = left[i, i] = right_end[i, i] = left_end[i, i] = 1.0
        for width in range(1, n):
            for start in range(n - width):
                i, j, one = np.uint64(start), np.uint64(start + width), np.uint64(1)
                facing = rightward = leftward = 0.0
                for k in range(i, j):
                    facing += right[i, k] * left_end[j, k + one]
                to_right[i, j], to_left_end[j, i] = facing * arc[i, j], facing * arc[j, i]
                for k in range(i, j):
                    rightward += to_right[i, k + one] * right_end[j, k + one]
                    leftward += left[i, k] * to_left_end[j, k]
                right[i, j] = right_end[j, i] = rightward
                left[i, j] = left_end[j, i] = leftward
        d_right[0, n - 1] = 1 / right[0, n - 1]
        for width in range(n - 1, 0, -1):
            for start in range(n - width):
                i, j, one = np.uint64(start), np.uint64(start + width), np.uint64(1)
                above_right, above_left = d_right[i, j] + d_right_end[j, i], d_left[i, j] + d_left_end[j, i]
                for k in range(i + one, j + one):
                    d_to_right[i, k] += above_right * right_end[j, k]
                    d_right_end[j, k] += above_right * to_right[i, k]
                for k in range(i, j):
                    d_left[i, k] += above_left * to_left_end[j, k]
                    d_to_left_end[j, k] += above_left * left[i, k]
                out[i, j], out[j, i] = d_to_right[i, j] * to_right[i, j], d_to_left_end[j, i] * to_left_end[j, i]
                above = d_to_right[i, j] * arc[i, j] + d_to_left_end[j, i] * arc[j, i]
                for k in range(i, j):
                    d_right[i, k] += above * left_end[j, k + one]
                    d_left_end[j, k + one] += above * right[i, k]


def chain_marginals(emit, transition, lengths=None):
    """(tag marginals, transition counts) by scaled forward-backward."""
    weights, steps = np.exp(emit), np.exp(transition)
    marginals, counts = np.zeros_like(emit), np.zeros_like(transition)
    lengths = np.full(len(emit), emit.shape[1]) if lengths is None else lengths
    _forward_backward(weights, np.ascontiguousarray(steps.T), lengths, marginals, counts)
    return marginals, counts.T * steps


@fast
def _forward_backward(weights, into, lengths, marginals, counts):
    """into[next, previous], so that each inner loop is contiguous."""
    tags = weights.shape[2]
    forward, scales = np.empty(weights.shape[1:]), np.empty(weights.shape[1])
    backward = np.empty(weights.shape[1:])
    for b in range(len(weights)):
        emit, out, n = weights[b], marginals[b], lengths[b]
        for t in range(n):
            total = 0.0
            for j in range(tags):
                arriving = 0.0 if t else 1.0
                if t:
                    for i in range(tags):
                        arriving += forward[t - 1, i] * into[j, i]
                forward[t, j] = arriving * emit[t, j]
                total += forward[t, j]
            scales[t] = 1 / total
            for j in range(tags):
                forward[t, j] *= scales[t]
        backward[: n - 1], backward[n - 1] = 0.0, 1.0
        for t in range(n - 1, 0, -1):
            for j in range(tags):
                leaving = backward[t, j] * emit[t, j] * scales[t]
                for i in range(tags):
                    backward[t - 1, i] += leaving * into[j, i]
                    counts[j, i] += leaving * forward[t - 1, i]
        for t in range(n):
            for j in range(tags):
                out[t, j] = forward[t, j] * backward[t, j]


def best_tags(emit, transition):
    return _viterbi(emit, transition).tolist()


@fast
def _viterbi(emit, transition):
    batch, n, tags = emit.shape
    paths, scores = np.empty((batch, n), np.int64), np.empty((n, tags))
    for b in range(batch):
        scores[0] = emit[b, 0]
        for t in range(1, n):
            now = scores[t]
            now[:] = -1e300
            for i in range(tags):
                before = scores[t - 1, i]
                for j in range(tags):
                    now[j] = max(now[j], before + transition[i, j])
            for j in range(tags):
                now[j] += emit[b, t, j]
        tag = paths[b, n - 1] = scores[n - 1].argmax()
        for t in range(n - 2, -1, -1):
            chosen, highest = 0, -1e300
            for i in range(tags):
                if scores[t, i] + transition[i, tag] > highest:
                    chosen, highest = i, scores[t, i] + transition[i, tag]
            tag = paths[b, t] = chosen
    return paths


def chain_entropy(emit, transition):
    return _entropy(np.exp(emit), emit, np.exp(transition), transition)


@fast
def _entropy(weights, emit, steps, transition):
    """The log total less the mean score, by one scaled forward pass."""
    batch, n, tags = emit.shape
    entropy, scored_steps = np.empty(batch), steps * transition
    total, scored, next_total, next_scored = np.empty((4, tags))
    for b in range(batch):
        log_total = 0.0
        next_total[:], next_scored[:] = 1.0, 0.0
        for t in range(n):
            for j in range(tags):
                total[j] = next_total[j] * weights[b, t, j]
                scored[j] = next_scored[j] * weights[b, t, j] + total[j] * emit[b, t, j]
            scale = 1 / total.sum()
            log_total -= np.log(scale)
            next_total[:], next_scored[:] = 0.0, 0.0
            for i in range(tags if t < n - 1 else 0):
                p, r = total[i] * scale, scored[i] * scale
                for j in range(tags):
                    next_total[j] += p * steps[i, j]
                    next_scored[j] += r * steps[i, j] + p * scored_steps[i, j]
        entropy[b] = log_total - scored.sum() * scale
    return entropy


def sampled_tags(emit, transition, count):
    return _sample(np.exp(emit), np.exp(transition.T).copy(), np.random.default_rng(0), count).tolist()


@fast
def _sample(weights, into, random, count):
    batch, n, tags = weights.shape
    paths, forward, running = np.empty((batch, count, n), np.int64), np.empty((n, tags)), np.empty(tags)
    for b in range(batch):
        for t in range(n):
            for j in range(tags):
                arriving = 0.0 if t else 1.0
                for i in range(tags if t else 0):
                    arriving += forward[t - 1, i] * into[j, i]
                forward[t, j] = arriving * weights[b, t, j]
            forward[t] /= forward[t].sum()
        for path in paths[b]:
            for t in range(n - 1, -1, -1):
                total = 0.0
                for i in range(tags):
                    running[i] = total = total + forward[t, i] * (into[path[t + 1], i] if t < n - 1 else 1.0)
                path[t] = np.searchsorted(running, random.random() * total)
    return paths


def kbest_tags(emit, transition, k):
    return _list_viterbi(emit, transition, k).tolist()


@fast
def _list_viterbi(emit, transition, k):
    """Each state keeps its k best, merged from its predecessors' sorted lists."""
    batch, n, tags = emit.shape
    paths, scores = np.empty((batch, k, n), np.int64), np.full((n + 1, tags, k), -1e300)
    sources, taken, tops = np.empty((n + 1, tags, k, 2), np.int64), np.empty(tags, np.int64), np.empty(tags)
    for b in range(batch):
        scores[0, :, 0] = emit[b, 0]
        for t in range(1, n + 1):
            for j in range(tags if t < n else 1):
                for i in range(tags):
                    taken[i], tops[i] = 0, scores[t - 1, i, 0] + (transition[i, j] if t < n else 0.0)
                for rank in range(k):
                    i = tops.argmax()
                    scores[t, j, rank] = tops[i] + (emit[b, t, j] if t < n else 0.0)
                    sources[t, j, rank, 0], sources[t, j, rank, 1] = i, taken[i]
                    taken[i] = min(taken[i] + 1, k - 1)
                    tops[i] = scores[t - 1, i, taken[i]] + (transition[i, j] if t < n else 0.0)
        for path in range(k):
            tag, rank = 0, path
            for t in range(n, 0, -1):
                tag, rank = sources[t, tag, rank, 0], sources[t, tag, rank, 1]
                paths[b, path, t - 1] = tag
    return paths


def best_heads(arc):
    return _eisner_viterbi(arc).tolist()


@fast
def _eisner_viterbi(arcs):
    batch, n, _ = arcs.shape
    heads, stack = np.empty((batch, n - 1), np.int64), np.empty((4 * n, 3), np.int64)
    scores, splits = np.zeros((4, n, n | 1)), np.zeros((4, n, n | 1), np.int64)
    right, left, to_right, to_left = scores
    for b in range(batch):
        for width in range(1, n):
            for i in range(n - width):
                j = i + width
                facing = rightward = leftward = -1e300
                for k in range(i, j):
                    if right[i, k] + left[k + 1, j] > facing:
                        facing, splits[2, i, j] = right[i, k] + left[k + 1, j], k
                to_right[i, j], to_left[i, j] = facing + arcs[b, i, j], facing + arcs[b, j, i]
                for k in range(i, j):
                    if to_right[i, k + 1] + right[k + 1, j] > rightward:
                        rightward, splits[0, i, j] = to_right[i, k + 1] + right[k + 1, j], k + 1
                    if left[i, k] + to_left[k, j] > leftward:
                        leftward, splits[1, i, j] = left[i, k] + to_left[k, j], k
                right[i, j], left[i, j] = rightward, leftward
        stack[0], depth = (0, 0, n - 1), 1
        while depth:
            depth -= 1
            kind, i, j = stack[depth]
            if i == j:
                continue
            k = splits[min(kind, 2), i, j]
            if kind < 2:
                stack[depth], stack[depth + 1] = (2 - kind, i, k), (3 * kind, k, j)
            else:
                heads[b, (j if kind == 2 else i) - 1] = i if kind == 2 else j
                stack[depth], stack[depth + 1] = (0, i, k), (1, k + 1, j)
            depth += 2
    return heads


def edge_marginals(heads, tails, weight, items):
    """Over edges that are sorted by head, with -1 for no tail. The goal is the last item."""
    return _edge_loop(heads, tails, np.exp(weight), items)


@fast
def _edge_loop(heads, tails, weights, items):
    inside, outside, marginals = np.zeros(items + 1), np.zeros(items + 1), np.empty(len(heads))
    inside[-1] = 1.0
    for e in range(len(heads)):
        inside[heads[e]] += inside[tails[e, 0]] * inside[tails[e, 1]] * weights[e]
    outside[items - 1] = 1 / inside[items - 1]
    for e in range(len(heads) - 1, -1, -1):
        above, a, b = outside[heads[e]] * weights[e], inside[tails[e, 0]], inside[tails[e, 1]]
        outside[tails[e, 0]] += above * b
        outside[tails[e, 1]] += above * a
        marginals[e] = above * a * b
    return marginals


@numba.njit(error_model="numpy", cache=True)
def chain_marginals_in_logs(emit, transition):
    """What it takes to be right at any scale."""
    batch, n, tags = emit.shape
    marginals, counts = np.empty_like(emit), np.zeros_like(transition)
    forward, backward, terms = np.empty((n, tags)), np.zeros((n, tags)), np.empty(tags)
    for b in range(batch):
        forward[0] = emit[b, 0]
        for t in range(1, n):
            for j in range(tags):
                for i in range(tags):
                    terms[i] = forward[t - 1, i] + transition[i, j]
                forward[t, j] = emit[b, t, j] + _log_sum(terms)
        total = _log_sum(forward[n - 1])
        for t in range(n - 1, 0, -1):
            for i in range(tags):
                for j in range(tags):
                    terms[j] = transition[i, j] + emit[b, t, j] + backward[t, j]
                    counts[i, j] += np.exp(forward[t - 1, i] + terms[j] - total)
                backward[t - 1, i] = _log_sum(terms)
        marginals[b] = np.exp(forward + backward - total)
    return marginals, counts


@numba.njit(error_model="numpy", cache=True)
def _log_sum(scores):
    peak, total = scores.max(), 0.0
    for score in scores:
        total += np.exp(score - peak)
    return peak + np.log(total)


@fast
def folding_scores(pairs):
    """Nussinov's best fold, with each pair serving a whole row so that the inner loop vectorises."""
    batch, n, _ = pairs.shape
    scores, span = np.empty(batch), np.zeros((n + 1, n + 1))
    for b in range(batch):
        for i in range(n - 1, -1, -1):
            for j in range(i + 1, n + 1):
                span[i, j] = span[i + 1, j]
            for k in range(i + 1, n):
                closed, row, rest = pairs[b, i, k] + span[i + 1, k], span[i, k + 1 :], span[k + 1, k + 1 :]
                for j in range(n - k):
                    row[j] = max(row[j], closed + rest[j])
        scores[b] = span[0, n]
    return scores
