"""Training a tagger of any kind, and loading one."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from semiring import SemiringError, limits
from semiring.training import Checkpoint, CheckpointLike, Client, History
from tasks.files.model_file import load_model
from tasks.files.text import FilePath, refuse_path
from tasks.tagging.attributes import FeatureFunction
from tasks.tagging.corpus import Corpus, Tagged
from tasks.tagging.crf import ChainTagger
from tasks.tagging.evaluation import accuracy
from tasks.tagging.hmm import HiddenMarkovTagger
from tasks.tagging.memm import MaximumEntropyTagger
from tasks.tagging.options import ModelName, Options
from tasks.tagging.tagger import TrainedTagger

_COUNTING = ("baseline", "hmm")
_LONGEST = 500  # a longer sentence would be too much of a batch or a fold

logger = logging.getLogger(__name__)


def train(
    sentences: Iterable[Tagged],
    model: ModelName = "crf",
    *,
    dev: Iterable[Tagged] | None = None,
    features: FeatureFunction | None = None,
    client: Client | None = None,
    checkpoint: CheckpointLike = None,
    **options: Any,
) -> TrainedTagger:
    """Train on lists of (word, tag). `options` are the fields of `Options`.

    With `dev`, a few values of the smoothing or the penalty are tried, and the model that tags it best is kept.
    `features(words, position)` adds attributes of your own to a memm, a crf or a perceptron.
    """
    for given in (sentences, dev):
        refuse_path(given, "tagged sentences", "tagging.read")
    settings = Options(model=model, **options)
    if features is not None and model in _COUNTING:
        raise SemiringError(f"features are for memm, crf and perceptron, not for {model}")
    held_out = None if dev is None else list(dev)
    if held_out is not None and not any(map(len, held_out)):
        raise SemiringError("the dev set has no tagged words")
    corpus = Corpus.of(sentences)
    limits.SEQUENCE.check(int(corpus.text.lengths.max()), "a sentence")
    text = corpus.text
    identity = text.words, text.tokens, text.lengths, corpus.tags, corpus.gold, settings, features
    checkpoint = Checkpoint.of(checkpoint, *identity)

    def fit(chosen: Options) -> TrainedTagger:
        if model in _COUNTING:
            return HiddenMarkovTagger.train(corpus, chosen)
        return (MaximumEntropyTagger if model == "memm" else ChainTagger).train(
            corpus.cut(_LONGEST), chosen, features, client, checkpoint
        )

    best = fit(settings)
    if held_out is not None:
        highest = accuracy(best, held_out)
        logger.info("As given: %.2f%% on the dev set", highest)
        for name, value in _alternatives(settings):
            trial = fit(replace(best.options, **{name: value}))
            score = accuracy(trial, held_out)
            logger.info("%s %g: %.2f%% on the dev set%s", name, value, score, "; kept" * (score > highest))
            if score > highest:
                best, highest = trial, score
    return best


def _alternatives(options: Options) -> Iterator[tuple[str, Any]]:
    if options.model == "hmm":
        yield from (("smoothing", options.smoothing * factor) for factor in (0.25, 0.5, 2, 4))
        yield from (("lexicalised", round(options.lexicalised * factor)) for factor in (0, 0.3, 3))
    elif options.model != "baseline":
        yield from (("l2", (options.l2 or Options.l2) * factor) for factor in (0.1, 4, 16))
        yield from (("l1", options.l1 * factor) for factor in (0.3, 3) if options.l1)


def load(path: FilePath, *, features: FeatureFunction | None = None) -> TrainedTagger:
    """A saved tagger. One that was trained with `features` needs the same function again."""
    saved = load_model(path, "tagging")
    tags, vocabulary = saved.field("tags", list[str]), saved.field("vocabulary", list[str])
    options, history = saved.field("options", Options), saved.field("history", History | None)
    saved.require(tags, "it has no tags")
    if options.model in _COUNTING:
        saved.require(features is None, "it takes no features")
        return HiddenMarkovTagger.load(saved, tags, vocabulary, options)
    kind = MaximumEntropyTagger if options.model == "memm" else ChainTagger
    return kind.load(saved, features, tags, options, vocabulary=vocabulary, history=history)
