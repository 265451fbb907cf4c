"""Brown clustering: greedy merges that keep the most mutual information between the classes of adjacent words.

Words enter a window of `size` clusters by falling frequency, and after each the best pair merges. With f(x) = x ln x,
pair counts n[a, b] within the window, and word counts m[a], the objective is the sum of f(n[a, b]) less the sum of
n[a, b] (ln m[a] + ln m[b]). What each merge would gain is kept up to date, at O(size) for each count that changes.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from semiring import LimitError, SemiringError, compiled
from tasks.dmv.text import Sentence, Text

MAX_CLUSTERS = 5_000
_TABULATED = 1 << 16


def brown_clusters(sentences: Iterable[Sentence], size: int = 100) -> dict[str, str]:
    """Each lower-cased word's path of bits in the tree of clusters. A token is a word, or a (word, tag) pair."""
    return cluster(Text.of(sentences, untagged=True), size)


def cluster(text: Text, size: int) -> dict[str, str]:
    if size < 2:
        raise SemiringError(f"the number of clusters must be 2 or more, not {size}")
    if size > MAX_CLUSTERS:
        raise LimitError(f"{size:,} clusters are too many; the limit is {MAX_CLUSTERS:,}")
    if not len(text.tokens):
        raise SemiringError("there are no words to cluster")
    spellings = list(dict.fromkeys(word.lower() for word, _ in text.types))
    number = {spelling: index for index, spelling in enumerate(spellings)}
    tokens = np.array([number[word.lower()] for word, _ in text.types], np.int32)[text.tokens]
    frequency = np.bincount(tokens)
    by_frequency = np.argsort(-frequency, kind="stable")
    rank = np.argsort(by_frequency)[tokens]

    continues = np.ones(len(rank) + 1, bool)
    continues[text.token_starts] = False
    first, second = rank[:-1][continues[1:-1]], rank[1:][continues[1:-1]]
    # A pair of words enters the window with the rarer of the two.
    keys = (np.maximum(first, second) * len(spellings) + np.minimum(first, second)) * 2 + (first > second)
    keys, counts = np.unique(keys, return_counts=True)
    rarer, commoner = np.divmod(keys // 2, len(spellings))
    starts = np.searchsorted(rarer, np.arange(len(spellings) + 1))
    size = min(size, len(spellings))
    logs = np.log(np.maximum(np.arange(_TABULATED), 1))
    merges = _merge_all(frequency[by_frequency], starts, commoner, keys % 2, counts, size, logs)
    return dict(zip((spellings[index] for index in by_frequency), _paths(merges.tolist(), size), strict=True))


def path_of(word: str, clusters: Mapping[str, str]) -> str | None:
    return clusters.get(word) or clusters.get(word.lower())


def _paths(merges: list[list[int]], size: int) -> list[str]:
    """Undo the merges. A cluster is named by its commonest word, and only the last size - 1 merges add a bit."""
    paths = ["" if size > 1 else "0"] * (len(merges) + 1)
    for undone, (kept, absorbed) in enumerate(reversed(merges)):
        paths[absorbed] = paths[kept]
        if undone < size - 1:
            paths[kept] += "0"
            paths[absorbed] += "1"
    return paths


@compiled
def _merge_all(frequency: Any, starts: Any, other: Any, comes_first: Any, counts: Any, size: int, logs: Any) -> Any:
    """(kept, absorbed) for every merge, down to one cluster."""
    words, slots = len(frequency), size + 1
    pairs = np.zeros((2, slots, slots), np.int64)  # n, and its transpose
    shared = np.zeros((slots, slots))  # what a merge gains through third clusters
    gain = np.full((slots, slots), -np.inf)
    mass = np.zeros(slots, np.int64)
    degree = np.zeros(slots, np.int64)  # the sum of a cluster's row and column in n
    stale = np.zeros(slots, np.bool_)
    name = np.zeros(slots, np.int64)
    slot_of = np.zeros(words, np.int64)  # for the words that name a cluster
    leader = np.arange(words)
    entering = np.zeros((2, slots), np.int64)
    merges = np.zeros((words - 1, 2), np.int64)
    free = 0
    for word in range(words + size - 1):
        if word < words:
            mass[free], name[free], slot_of[word], stale[free] = frequency[word], word, free, True
            for pair in range(starts[word], starts[word + 1]):
                entering[comes_first[pair], slot_of[_find(leader, other[pair])]] += counts[pair]
            for slot in range(slots):
                _add(slot, free, entering[0, slot], pairs, shared, degree, stale, logs)
                _add(free, slot, entering[1, slot], pairs, shared, degree, stale, logs)
                entering[0, slot] = entering[1, slot] = 0
        if word < size:
            free += 1
            continue

        _refresh(gain, pairs[0], shared, mass, degree, stale, logs)
        kept, free = _best_pair(gain)
        if name[free] < name[kept]:
            kept, free = free, kept
        for slot in range(slots):
            target = kept if slot == free else slot
            outgoing = pairs[0, free, slot]
            _add(free, slot, -outgoing, pairs, shared, degree, stale, logs)
            _add(kept, target, outgoing, pairs, shared, degree, stale, logs)
            incoming = pairs[0, slot, free]
            _add(slot, free, -incoming, pairs, shared, degree, stale, logs)
            _add(target, kept, incoming, pairs, shared, degree, stale, logs)
        for slot in range(slots):
            shared[free, slot] = shared[slot, free] = 0.0  # already zero but for rounding
        mass[kept] += mass[free]
        mass[free] = 0
        stale[kept] = stale[free] = True
        leader[name[free]] = name[kept]
        merges[word - size, 0], merges[word - size, 1] = name[kept], name[free]
    return merges


@compiled
def _find(leader: Any, word: int) -> int:
    while leader[word] != word:
        leader[word] = leader[leader[word]]
        word = leader[word]
    return word


@compiled
def _add(a: int, b: int, change: int, pairs: Any, shared: Any, degree: Any, stale: Any, logs: Any) -> None:
    """n[a, b] += change. Only clusters that also have a count with the third one feel it."""
    if change == 0:
        return
    old = pairs[0, a, b]
    new = old + change
    pairs[0, a, b] = pairs[1, b, a] = new
    degree[a] += change
    degree[b] += change
    stale[a] = stale[b] = True
    if a == b:
        return
    alone = _f(new, logs) - _f(old, logs)
    for side, member, third in ((1, a, b), (0, b, a)):
        for partner in range(len(degree)):
            count = pairs[side, third, partner]
            if count and partner != a and partner != b:
                shared[member, partner] += _f(new + count, logs) - _f(old + count, logs) - alone
                shared[partner, member] = shared[member, partner]


@compiled
def _refresh(gain: Any, n: Any, shared: Any, mass: Any, degree: Any, stale: Any, logs: Any) -> None:
    for a in range(len(mass)):
        if not stale[a]:
            continue
        stale[a] = False
        for b in range(len(mass)):
            value = -np.inf
            if a != b and mass[a] and mass[b]:
                value = shared[a, b] + _f(n[a, a] + n[a, b] + n[b, a] + n[b, b], logs)
                value -= _f(n[a, a], logs) + _f(n[a, b], logs) + _f(n[b, a], logs) + _f(n[b, b], logs)
                value += degree[a] * _log(mass[a], logs) + degree[b] * _log(mass[b], logs)
                value -= (degree[a] + degree[b]) * _log(mass[a] + mass[b], logs)
            gain[a, b] = gain[b, a] = value


@compiled
def _best_pair(gain: Any) -> tuple[int, int]:
    best, first, second = -np.inf, 0, 0
    for a in range(len(gain)):
        for b in range(a):
            if gain[a, b] > best:
                best, first, second = gain[a, b], a, b
    return first, second


@compiled
def _log(count: int, logs: Any) -> float:
    return logs[count] if count < _TABULATED else np.log(count)


@compiled
def _f(count: int, logs: Any) -> float:
    return count * _log(count, logs)
