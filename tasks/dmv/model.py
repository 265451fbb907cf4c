"""A trained model, and its file."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semiring.training import History
from tasks.dmv.charts import Scores, by_length, log_likelihood
from tasks.dmv.classes import Classes
from tasks.dmv.decoding import Decoder, Parse
from tasks.dmv.factors import Factors
from tasks.dmv.grammar import Grammar, Tables
from tasks.dmv.text import Sentence, Text, in_batches
from tasks.files.conll import TagColumn
from tasks.files.model_file import load_model, save_model
from tasks.files.text import FilePath

_TASK = "dmv"

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Sentences are lists of tags, or of (word, tag) pairs. Heads count tokens from 1, with 0 for the root."""

    classes: Classes
    grammar: Grammar
    factors: Factors
    prior: str
    history: History
    column: TagColumn = "upos"
    """Where the command finds this model's tags in a CoNLL file."""

    def __repr__(self) -> str:
        return f"<DMV of {len(self.classes)} word classes, prior {self.prior}; {self.history}>"

    def parse(self, sentences: Iterable[Sentence], decoder: str = "viterbi") -> list[list[int]]:
        """One tree a sentence: the likeliest, or by `minimum-risk` the one with the most expected correct heads."""
        return [heads for part in self._decoders(sentences) for heads in part.heads(decoder)]

    def kbest(self, sentences: Iterable[Sentence], k: int) -> list[list[Parse]]:
        """Up to k trees a sentence, best first."""
        return [parses for part in self._decoders(sentences) for parses in part.kbest(k)]

    def confidences(self, sentences: Iterable[Sentence], heads: Iterable[Sequence[int]]) -> list[list[float | None]]:
        """The posterior probability of each given head; None for punctuation, which is attached by rule."""
        text = self._text(sentences)
        return self._decoder(text).confidences(text.flat_heads(heads))

    def log_likelihood(self, sentences: Iterable[Sentence]) -> float:
        """The log probability of the sentences' word classes under the grammar alone, with no prior factors."""
        batches = (
            part.encoded[cells] for part in self._decoders(sentences) for _, cells in by_length(part.text.lengths)
        )
        return log_likelihood(self.grammar.with_unknown(), batches)

    def save(self, path: FilePath) -> None:
        contents = {
            "classes": self.classes,
            "prior": self.prior,
            "history": self.history,
            "column": self.column,
            "owner": self.grammar.owner.astype(np.int32),
            "uses": self.grammar.uses,
            **self.grammar.probabilities._asdict(),
            "root_scores": self.factors.root,
            "attach_scores": self.factors.attach,
            "distance_score": self.factors.distance,
            "punctuation_score": self.factors.punctuation,
        }
        save_model(path, _TASK, contents)

    @cached_property
    def _scores(self) -> Scores:
        return Scores.of(self.grammar.with_unknown(), self.factors.with_unknown())

    def _text(self, sentences: Iterable[Sentence], first: int = 0) -> Text:
        text = Text.of(sentences, untagged=self.classes.clusters is not None)
        text.check_lengths(first=first)
        return text

    def _decoder(self, text: Text) -> Decoder:
        encoded = self.classes.of(text)
        unknown = encoded == len(self.classes)
        if np.count_nonzero(unknown) > max(len(encoded) / 2, 2):
            tag = text.types[text.words[unknown.argmax()]][1]
            logger.warning("Most of these tags, such as %r, are new to the model; it knows %s.", tag, self._some_tags)
        return Decoder(text, encoded, self._scores, self.factors.punctuation)

    @property
    def _some_tags(self) -> str:
        return ", ".join(list(dict.fromkeys(member.tag for member in self.classes.members))[:5]) + " and the like"

    def _decoders(self, sentences: Iterable[Sentence]) -> Iterator[Decoder]:
        done = 0
        for batch in in_batches(sentences):
            yield self._decoder(self._text(batch, done))
            done += len(batch)


def load(path: FilePath) -> Model:
    saved = load_model(path, _TASK)
    classes: Classes = saved.field("classes", Classes)
    count = len(classes)
    bare = {member.tag for member in classes.members if not member.word and not member.in_compound}
    saved.require(count and len(set(classes.members)) == count, "its word classes are not distinct")
    saved.require(all(member.tag in bare for member in classes.members), "a word class has no tag")
    saved.require(not classes.nouns or classes.orders.get("compound-side") in (0, 1), "it has no order for compounds")
    saved.require(classes.clusters != {}, "its table of clusters is empty")

    owner = saved.indices("owner", np.int32, stop=count)
    saved.require((np.diff(owner) >= 0).all() and len(np.unique(owner)) == count, "its states do not cover its classes")
    states = len(owner)
    tables = Tables(
        saved.array("root", np.float64, (states,)),
        saved.array("attach", np.float64, (states, None, states)),
        saved.array("decide", np.float64, (states, 2, 2, 2)),
    )
    saved.require(tables.attach.shape[1] in (2, 4), "its heads have neither 2 nor 4 distributions of dependents")
    saved.require(
        all(table.min() > 0 and np.allclose(table.sum(-1), 1) for table in tables), "a distribution is broken"
    )
    uses = saved.array("uses", np.float64, (states,))
    saved.require(uses.min() >= 0, "a count is negative")

    factors = Factors(
        saved.array("root_scores", np.float64, (count,)),
        saved.array("attach_scores", np.float64, (count, 2, count)),
        saved.field("distance_score", float),
        saved.field("punctuation_score", float),
    )
    saved.require(all(np.isfinite(scores).all() for scores in vars(factors).values()), "a score is not finite")
    rest = saved.field("prior", str), saved.field("history", History), saved.field("column", TagColumn)
    return Model(classes, Grammar(tables, owner, uses), factors, *rest)
