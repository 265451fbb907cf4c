"""What training does before any EM: it chooses the classes, the prior, and the settings that were left open."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grammars.dmv import LEFT
from semiring import SemiringError, limits
from tasks.dmv.brown import cluster
from tasks.dmv.charts import Batch, by_length
from tasks.dmv.classes import Classes
from tasks.dmv.factors import Factors
from tasks.dmv.options import Options
from tasks.dmv.prior import ANY, CLOSED, COMPOUND, ROOT, Prior, read_prior, suitable_prior
from tasks.dmv.tagsets import NO_TAG, PENN, UNIVERSAL
from tasks.dmv.text import Sentence, Text

_CLUSTERS = 50
_SHORT = 15
_TABLE_COPIES = 16  # of [state, side, state], that training holds at once

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Recipe:
    text: Text
    classes: Classes
    encoded: NDArray[np.int32]
    prior: Prior
    factors: Factors
    init: str
    max_length: int
    iterations: int
    smoothing: float
    extended_valence: bool

    @staticmethod
    def choose(sentences: Iterable[Sentence], options: Options) -> "Recipe":
        text = Text.of(sentences, untagged=options.clusters is not None)
        if not len(text.words):
            raise SemiringError("there is nothing to train on: no sentence has a word that is not punctuation")
        clusters = options.clusters
        if clusters is None and all(word and tag == NO_TAG for word, tag in text.types):
            logger.info("The text has no tags, so %d Brown clusters stand in for them.", _CLUSTERS)
            clusters = _CLUSTERS
        if not isinstance(clusters, Mapping | None):
            clusters = cluster(text, int(clusters))

        prior, chosen = options.prior, str(options.prior).lower() == "auto"
        if chosen:
            prior = suitable_prior(text) if clusters is None else "generic"
        if not isinstance(prior, Prior):
            prior = read_prior(prior or "none")
        classes = Classes.induce(text, prior, clusters)
        _check_size(len(classes), options.splits)
        if not chosen:
            _check_fit(prior, classes)
        encoded = classes.of(text)

        textbook = prior.name == "none"
        lengths = text.lengths[text.lengths > 0]
        max_length = options.max_length or int(lengths.max() if textbook else max(_SHORT, np.median(lengths)))
        if max_length < lengths.min():
            raise SemiringError(f"no sentence has at most {max_length} words; the shortest has {lengths.min()}")
        text.check_lengths(max_length)
        iterations = 100 if textbook else 20
        if options.features:  # the penalty on their weights smooths
            smoothing = 0.0
        elif textbook:
            smoothing = 1.0 if options.baby_steps else 0.0
        else:
            smoothing = 0.1
        return Recipe(
            text,
            classes,
            encoded,
            prior,
            Factors.of(prior, classes, text, encoded),
            options.init or ("harmonic" if textbook and not options.baby_steps else "uniform"),
            max_length,
            iterations if options.iterations is None else options.iterations,
            smoothing if options.smoothing is None else options.smoothing,
            not textbook if options.extended_valence is None else options.extended_valence,
        )

    def batches(self, max_length: int | None = None) -> list[Batch]:
        return [self.encoded[cells] for _, cells in by_length(self.text.lengths, max_length or self.max_length)]

    def __str__(self) -> str:
        lengths = self.text.lengths
        used = int(((lengths > 0) & (lengths <= self.max_length)).sum())
        summary = (
            f"Prior: {self.prior.name}. Start: {self.init}. {len(self.classes):,} word classes. "
            f"Training on {used:,} of {len(lengths):,} sentences, those of up to {self.max_length} words."
        )
        if not self.prior.roles.nouns or not self.classes.orders:
            return summary
        order = {name: "before" if side == LEFT else "after" for name, side in self.classes.orders.items()}
        return (
            f"{summary}\nIn this text, objects come {order['object-side']} their verb, "
            f"adjectives {order['adjective-side']} their noun, and noun modifiers {order['modifier-side']} it."
        )


def _check_size(states: int, splits: int) -> None:
    """Each round doubles the states, and then merges half of the pairs."""
    for done in range(splits + 1):
        peak = states if done == splits else 2 * states
        limits.CHART_BYTES.check(_TABLE_COPIES * 16 * peak**2, f"a grammar of {peak:,} word classes")
        states = 2 * states - states // 2


def _check_fit(prior: Prior, classes: Classes) -> None:
    named = prior.named - {ANY, CLOSED, COMPOUND, ROOT}
    absent = named - {member.tag.upper() for member in classes.members}
    if named and absent == named:
        raise SemiringError(
            f"the prior {prior.name} names none of this text's tags, such as {classes.members[0].tag!r}"
        )
    if strange := absent - UNIVERSAL - PENN:
        logger.warning("In %s, these are neither sets nor tags of the text: %s", prior.name, " ".join(sorted(strange)))
