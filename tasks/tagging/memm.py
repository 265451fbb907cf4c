"""The maximum-entropy Markov model: a classifier of each tag, given the words and the one or two tags before it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from grammars import candidate_trellis
from semiring import compiled, loglinear
from semiring.loglinear import Array, Decisions, normalise
from semiring.training import Checkpoint, Client
from tasks.files.model_file import SavedModel
from tasks.tagging.attributes import FeatureFunction
from tasks.tagging.corpus import Corpus, Text, earlier
from tasks.tagging.lattices import Trellis, likeliest
from tasks.tagging.linear import LinearTagger, batch_size, batches, damping, layout_for, trainer_options
from tasks.tagging.options import Options
from tasks.tagging.training_rows import TrainingRows
from tasks.tagging.weights import Weights, finite, score_templates
from tasks.tagging.words import mix

_LEAST_SHARE = 0.0009  # a tag is ruled out if, under an average history, it is this much less likely than the best
_MOST_CANDIDATES = 8
_DAMPING = 20_000
_FEW_TAGS = 8  # with no more tags than this, none is ruled out


@dataclass(frozen=True, eq=False, repr=False)
class MaximumEntropyTagger(LinearTagger):
    usual_history: Array  # each tag's score from the previous tag, averaged over the corpus

    @property
    def tokens_a_chunk(self) -> int:
        return max(2**16 // len(self.tags), 64)  # each of a token's histories has a score for every tag

    @staticmethod
    def train(
        corpus: Corpus,
        options: Options,
        features: FeatureFunction | None,
        client: Client | None,
        checkpoint: Checkpoint,
    ) -> MaximumEntropyTagger:
        text, boundary = corpus.text, len(corpus.tags)

        def history(tags: Array, lengths: Array, partners: Array) -> Array:
            before, previous = (earlier(tags, lengths, distance, boundary) for distance in (2, 1))
            return _history_keys(before, previous, partners, options.order)

        training = TrainingRows(corpus, options.builtin_features, features, history)
        layout = layout_for(corpus, training, options)
        count = min(-(-len(text.tokens) // batch_size(corpus, options, 256)), len(text.lengths))
        groups = np.array_split(np.random.default_rng(options.seed).permutation(len(text.lengths)), count)
        fit = loglinear.train(
            batches(corpus, lambda sentences: Decisions(*training.of(sentences)), groups),
            layout,
            trainer_options(corpus, options, client, rate=0.1),
            damping=damping(corpus, training, layout, _DAMPING),
            description="MEMM",
            client=client,
            checkpoint=checkpoint,
        )
        weights, tags = Weights.trained(training.index, layout, fit.weights), np.arange(boundary + 1)
        after_tags = weights.scores_of_keys(_history_keys(tags, tags, np.zeros((len(tags), 0), np.uint64), 2))
        previous = np.bincount(earlier(corpus.gold, text.lengths, 1, boundary), minlength=len(tags))
        usual = np.einsum("i,ij", previous / len(corpus.gold), after_tags)
        return MaximumEntropyTagger(
            corpus.tags, list(text.words), options, fit.history, training.attributes, weights, usual
        )

    def lattice(self, text: Text) -> Trellis:
        emit = self.attributes.scores(text, self.weights)
        usual = emit + self.usual_history
        least = _LEAST_SHARE if len(self.tags) > _FEW_TAGS else 0.0
        token, tag = likeliest(np.exp(usual - usual.max(axis=1, keepdims=True)), least, _MOST_CANDIDATES)
        counts = np.bincount(token, minlength=len(emit))
        edges = candidate_trellis(counts, text.lengths, self.options.order - 1)
        trellis = edges.heads, edges.tails, edges.previous, edges.current
        weight = _score_edges(
            *trellis, token, tag, emit, self.attributes.partners(text), self.options.order, self.weights.model
        )
        return Trellis(text, edges, weight, counts, tag, len(self.tags))

    def emission_scores(self, text: Text) -> Array:
        return self.attributes.scores(text, self.weights) + self.usual_history

    def transition_scores(self) -> Array:
        size = len(self.tags) + 1
        keys = _history_keys(
            *np.divmod(np.arange(size**2), size), np.zeros((size**2, 0), np.uint64), self.options.order
        )
        return np.pad(normalise(self.weights.scores_of_keys(keys)), ((0, 0), (0, 1))).reshape(size, size, size)

    def contents(self) -> dict[str, Any]:
        return super().contents() | {"usual_history": self.usual_history}

    @staticmethod
    def own_fields(saved: SavedModel, tag_count: int) -> dict[str, Array]:
        return {"usual_history": finite(saved, "usual_history", np.float64, (tag_count,))}


@compiled
def _history_keys(before: Array, previous: Array, partners: Array, order: int) -> Array:
    own, zero = 3 if order == 3 else 1, np.uint64(0)
    keys = np.empty((len(previous), own + partners.shape[1]), np.uint64)
    for row in range(len(keys)):
        keys[row, 0] = bigram = mix(mix(np.uint64(previous[row]), np.uint64(1 << 50)), zero)
        if order == 3:
            keys[row, 1] = mix(bigram, np.uint64(before[row] + 1))
            keys[row, 2] = mix(mix(np.uint64(before[row]), np.uint64(2 << 50)), zero)
        for partner in range(partners.shape[1]):
            keys[row, own + partner] = mix(partners[row, partner], bigram)
    return keys


@compiled
def _score_edges(
    heads: Array,
    tails: Array,
    previous: Array,
    current: Array,
    tokens: Array,
    tags: Array,
    emit: Array,
    partners: Array,
    order: int,
    model: tuple[Any, ...],
) -> Array:
    """`tokens` and `tags` are those of the candidates. Edges out of one item share its normaliser."""
    boundary = emit.shape[1]
    next_token, weight = np.full(len(current), -1), np.zeros(len(heads))
    for edge in range(len(heads)):
        if current[heads[edge]] >= 0:
            next_token[tails[edge]] = tokens[current[heads[edge]]]
    row_of, items = np.empty(len(current), np.int64), np.flatnonzero(next_token >= 0)
    history, own = np.empty((2, len(items)), np.int64), np.empty((len(items), partners.shape[1]), np.uint64)
    for row, item in enumerate(items):
        row_of[item] = row
        history[0, row] = tags[previous[item]] if previous[item] >= 0 else boundary
        history[1, row] = tags[current[item]] if current[item] >= 0 else boundary
        for partner in range(partners.shape[1]):
            own[row, partner] = partners[next_token[item], partner]
    local = score_templates(model, _history_keys(history[0], history[1], own, order))
    for row, item in enumerate(items):
        for tag in range(boundary):
            local[row, tag] += emit[next_token[item], tag]
    normalise(local)
    for edge in range(len(heads)):
        if current[heads[edge]] >= 0:
            weight[edge] = local[row_of[tails[edge]], tags[current[heads[edge]]]]
    return weight
