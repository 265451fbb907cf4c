"""Training the history-based parser. The four kinds of decision share no feature, and are fitted in one run."""

from __future__ import annotations

import dataclasses
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from semiring import compiled, loglinear
from semiring.loglinear import Array, Decisions, Deferred, KeyIndex, Layout, NameIndex, Rows
from semiring.progress import track
from semiring.training import Checkpoint, CheckpointLike, Client
from tasks.files.trees import Tree
from tasks.parsing.history.corpus import Derivations, read_corpus
from tasks.parsing.history.features import Plan, feature_keys, plan_of, word_rows
from tasks.parsing.history.forest import STAGE, first_states, follow, legal_actions
from tasks.parsing.history.inventory import Inventory, Tables
from tasks.parsing.history.model import HistoryOptions, HistoryParser
from tasks.parsing.history.templates import stage_templates
from tasks.parsing.history.transitions import State
from tasks.parsing.history.user_features import Described, FeatureFunction, describe
from tasks.tagging.lexicon_counts import HeldOut
from tasks.tagging.spelling import spell

_NEGLIGIBLE = 0.03
_BATCH_ACTIONS = {"adagrad": 256, "lbfgs": 4096}
_SURVEY_ACTIONS = 20_000  # how many are looked at in one go while features are collected
_SMALL_CORPUS = 10_000  # up to this many words, a feature that was seen once is kept

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Replay:
    """Turns derivations into features, which are too many to keep: each pass makes them again."""

    words: Array
    tables: Tables
    plan: Plan

    def states(self, part: Derivations) -> tuple[Array, Array, Array]:
        """The table of trees, and each action's state and legal rivals."""
        rows, firsts = first_states(self.words[part.tokens], part.lengths, None, self.tables)
        rows, states = follow(rows, firsts, part.actions, part.counts, self.tables)
        return rows, states, legal_actions(rows, states, self.tables)

    def keys(self, part: Derivations) -> tuple[Array, Array, Array]:
        """Where each action's keys start, the keys, and each action's legal rivals."""
        rows, states, legal = self.states(part)
        return *feature_keys(rows, states, legal, self.plan, False)[:2], legal


@dataclass(eq=False)
class _Batch:
    part: Derivations
    replay: _Replay
    index: KeyIndex
    extra: Described | None
    legal_bits: Array = dataclasses.field(init=False)  # found with the features, which scoring asks for first

    @property
    def features(self) -> Sequence[Rows]:
        starts, keys, legal = self.replay.keys(self.part)
        rows, self.legal_bits = Rows(starts, self.index.find(keys)), np.packbits(legal)
        return (rows,) if self.extra is None else (rows, self.extra.rows)

    def residuals(self, scores: Sequence[Array]) -> tuple[float, Sequence[Array]]:
        count, width = scores[0].shape
        legal = np.unpackbits(self.legal_bits, count=count * width).view(bool).reshape(count, width)
        decisions = Decisions(Rows.fixed(np.empty((count, 0))), self.part.actions, legal)
        if self.extra is None:
            return decisions.residuals(scores)
        total = scores[0].copy()
        total.reshape(-1)[self.extra.cells] += scores[1][:, 0]
        log_likelihood, (residual,) = decisions.residuals([total])
        own = np.zeros_like(scores[1])
        own[:, 0] = residual.reshape(-1)[self.extra.cells]
        return log_likelihood, (residual, own)


def train_history(
    trees: Iterable[Tree],
    options: HistoryOptions,
    features: FeatureFunction | None,
    client: Client | None,
    checkpoint: CheckpointLike,
) -> HistoryParser:
    if client is not None and options.method != "lbfgs":
        logger.warning("adagrad runs on this machine alone; to use the cluster, choose the method lbfgs")
    inventory, vocabulary, corpus = read_corpus(track(trees, "Reading trees"))
    held_out = HeldOut.of(spell(vocabulary), corpus.tokens, corpus.lengths, corpus.gold_tags(), len(inventory.tags))
    lexicon, words = held_out.lexicon, word_rows(held_out.described)
    corpus = dataclasses.replace(corpus, tokens=held_out.entries)
    spellings = [vocabulary[word] for word in held_out.words.tolist()]
    templates = stage_templates(options.attachment)
    replay = _Replay(words, inventory.tables, plan_of(templates))
    order = np.random.default_rng(options.seed).permutation(len(corpus.lengths))

    def survey(description: str) -> Iterator[Derivations]:
        return map(corpus.take, track(corpus.runs(order, _SURVEY_ACTIONS), description))

    index = _frequent_keys(survey, replay, len(corpus.tokens))
    pairs = _seen_pairs(survey("Pairing features with actions"), replay, index, inventory.width)

    runs, names = corpus.runs(order, _BATCH_ACTIONS[options.method]), NameIndex()
    extras: list[Described | None] = [None] * len(runs)
    if features is not None:
        for number, part in enumerate(map(corpus.take, track(runs, "Calling the feature function"))):
            _, states, legal = replay.states(part)
            public = list(_public_states(part, states, spellings, inventory))
            extras[number] = describe(features, names, public, legal, inventory, first_column=len(index), grow=True)
    pairs = np.concatenate([pairs, (len(index) + np.arange(len(names))) * inventory.width])
    layout = Layout.of_pairs(len(index) + len(names), inventory.width, *np.divmod(pairs, inventory.width))

    identity = corpus, vocabulary, inventory, options, names.names, extras
    fit = loglinear.train(
        Deferred(lambda number: _Batch(corpus.take(runs[number]), replay, index, extras[number]), range(len(runs))),
        layout,
        options.trainer(len(corpus.tokens)),
        client=client,
        checkpoint=Checkpoint.of(checkpoint, identity),
    )
    index, layout, weights = _pruned(index, layout, fit.weights.astype(np.float32))
    return HistoryParser(inventory, templates, lexicon, index, layout, weights, options, fit.history, names, features)


def _frequent_keys(survey: Callable[[str], Iterator[Derivations]], replay: _Replay, words: int) -> KeyIndex:
    """Keys are first counted in a table of bytes, so that rare ones are never held, but for a few that collide."""

    def keys(description: str) -> Iterator[Array]:
        return (replay.keys(part)[1] for part in survey(description))

    if words <= _SMALL_CORPUS:
        return KeyIndex.of_parts(keys("Choosing features"))
    least = max(2, int(math.log10(words)) - 3)
    counts = np.zeros(min(512 * words, 2**26 + 32 * words) + 1, np.uint8)
    for some in keys("Counting features"):
        _count_keys(some, counts, least)
    return KeyIndex.of_parts(_keys_counted(some, counts, least) for some in keys("Choosing features"))


@compiled
def _count_keys(keys: Array, counts: Array, most: int) -> None:
    for slot in keys % np.uint64(len(counts)):  # divided first, so that the cache misses overlap
        counts[slot] = min(counts[slot] + 1, most)


@compiled
def _keys_counted(keys: Array, counts: Array, times: int) -> Array:
    """Moves them to the front of `keys`."""
    slots, kept = keys % np.uint64(len(counts)), np.uint64(0)
    for i in range(len(keys)):
        slots[i] = counts[slots[i]]
    for i in range(len(keys)):
        keys[kept] = keys[i]
        kept += np.uint64(slots[i] == times)
    return keys[:kept]


def _seen_pairs(parts: Iterable[Derivations], replay: _Replay, index: KeyIndex, width: int) -> Array:
    """feature * width + action, in order, for each action that was taken where the feature held."""
    seen = np.zeros((len(index) + 1) * width // 8 + 1, np.uint8)
    for part in parts:
        starts, keys, _ = replay.keys(part)
        _mark_pairs(starts, index.find(keys), part.actions, width, seen)
    marked = np.flatnonzero(seen)
    bits = np.flatnonzero(np.unpackbits(seen[marked], bitorder="little"))
    pairs = 8 * marked[bits >> 3] + (bits & 7) - width
    return pairs[pairs >= 0]


@compiled
def _mark_pairs(starts: Array, features: Array, actions: Array, width: int, seen: Array) -> None:
    """One bit for each pair, starting with those of the feature -1."""
    for row in range(len(actions)):
        for entry in range(starts[row], starts[row + 1]):
            pair = (features[entry] + 1) * width + actions[row]
            seen[pair >> 3] |= 1 << (pair & 7)


def _pruned(index: KeyIndex, layout: Layout, weights: Array) -> tuple[KeyIndex, Layout, Array]:
    """Without the templates' negligible weights, and without the features that have no others."""
    feature, _ = layout.coordinates(np.arange(layout.size))
    kept = np.flatnonzero((np.abs(weights) >= _NEGLIGIBLE) | (feature >= len(index)))
    features, smaller = layout.only(kept)
    return KeyIndex(index.keys[features[features < len(index)]]), smaller, weights[kept]


def _public_states(part: Derivations, states: Array, spellings: list[str], inventory: Inventory) -> Iterator[State]:
    tokens, steps = iter(part.tokens.tolist()), zip(states[:, STAGE].tolist(), part.actions.tolist(), strict=True)
    for length, count in zip(part.lengths.tolist(), part.counts.tolist(), strict=True):
        state = State([spellings[next(tokens)] for _ in range(length)])
        for _ in range(count):
            yield state
            stage, action = next(steps)
            state = state.apply(inventory.actions[stage][action])
