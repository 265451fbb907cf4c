"""Training a set of configurations on one corpus, and measuring each in the same way."""

import time
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from semiring import SemiringError
from tasks.dmv.charts import log_likelihood
from tasks.dmv.classes import Classes
from tasks.dmv.evaluation import Evaluation, evaluate
from tasks.dmv.grammar import Grammar
from tasks.dmv.model import Model
from tasks.dmv.options import Options
from tasks.dmv.recipe import Recipe
from tasks.dmv.text import Sentence, Text
from tasks.dmv.training import fit
from tasks.files.clusters import read_clusters
from tasks.files.text import FilePath, InputError, read_text

_TEXTBOOK = {"prior": "none", "init": "harmonic"}

METHODS: Mapping[str, Mapping[str, Any]] = {
    "default": {},
    "prior alone": {"iterations": 0},
    "textbook": _TEXTBOOK,
    "uniform start": _TEXTBOOK | {"init": "uniform"},
    "Ad-hoc* start": _TEXTBOOK | {"init": "ad-hoc"},
    "Model 1 start": _TEXTBOOK | {"init": "model1"},
    "4 random starts": _TEXTBOOK | {"init": "random", "restarts": 4},
    "deterministic annealing": _TEXTBOOK | {"temperature": 3.0},
    "structural annealing": _TEXTBOOK | {"locality": 0.6},
    "Baby Steps": {"prior": "none", "baby_steps": True},
    "Viterbi EM": _TEXTBOOK | {"viterbi": True, "smoothing": 1.0},
    "add-one smoothing": _TEXTBOOK | {"smoothing": 1.0},
    "log-linear M-step": _TEXTBOOK | {"features": True},
    "extended valence": _TEXTBOOK | {"extended_valence": True},
    "split and merge": _TEXTBOOK | {"splits": 1},
    "generic prior": {"prior": "generic"},
}


@dataclass(frozen=True)
class Corpus:
    sentences: Sequence[Sentence]
    heads: Sequence[Sequence[int]] | None = None

    def up_to(self, words: int) -> list[Sentence]:
        return [s for s, n in zip(self.sentences, Text.of(self.sentences).lengths, strict=True) if n <= words]

    def score(self, model: Model) -> Evaluation | None:
        return None if self.heads is None else evaluate(self.sentences, self.heads, model.parse(self.sentences))


@dataclass(frozen=True, eq=False)
class Outcome:
    """Log-likelihoods are of the grammar alone, on the sentences that are short enough for the comparison."""

    name: str
    model: Model
    start: str
    seconds: float
    plain: bool
    """Whether its classes are the plain tags. The likelihood of other classes is that of other events."""
    curves: list[list[float]]
    """For each restart, the training log-likelihood after 0, 1, 2 ... iterations."""
    train_log_likelihood: float
    test_log_likelihood: float
    train: Evaluation | None
    test: Evaluation | None


@dataclass(frozen=True)
class Comparison:
    """Several runs on one corpus, and the ways to choose among them."""

    outcomes: Sequence[Outcome]

    @cached_property
    def peers(self) -> list[Outcome]:
        """The runs whose likelihoods can be compared: those on plain tags, or else those with the first's classes."""
        chosen = next((outcome for outcome in self.outcomes if outcome.plain), self.outcomes[0]).model.classes

        def is_peer(classes: Classes) -> bool:
            return classes.members == chosen.members and classes.clusters == chosen.clusters

        return [outcome for outcome in self.outcomes if is_peer(outcome.model.classes)]

    @property
    def likeliest(self) -> Outcome:
        return max(self.peers, key=lambda outcome: outcome.train_log_likelihood)

    @property
    def train_oracle(self) -> Outcome:
        return max(self.outcomes, key=lambda outcome: _accuracy(outcome.train))

    @property
    def test_oracle(self) -> Outcome:
        return max(self.outcomes, key=lambda outcome: _accuracy(outcome.test))


def _accuracy(evaluation: Evaluation | None) -> float:
    return 0.0 if evaluation is None else evaluation.no_punctuation.system or 0.0


def measure(name: str, options: Options, train: Corpus, test: Corpus, max_length: int) -> Outcome:
    """Train on the sentences alone, and only then score against the heads."""
    options = replace(options, max_length=options.max_length or max_length)
    grammars: defaultdict[int, list[Grammar]] = defaultdict(list)
    started = time.perf_counter()
    recipe = Recipe.choose(train.sentences, options)
    model = fit(recipe, options, observe=lambda restart, grammar: grammars[restart].append(grammar))
    seconds = time.perf_counter() - started

    batches = recipe.batches(max_length)
    return Outcome(
        name,
        model,
        recipe.init if options.restarts == 1 or recipe.init == "random" else f"{recipe.init}, then random",
        seconds,
        model.classes.clusters is None
        and not any(member.word or member.in_compound for member in model.classes.members),
        [[log_likelihood(grammar, batches) for grammar in grammars[restart]] for restart in sorted(grammars)],
        log_likelihood(model.grammar, batches),
        model.log_likelihood(test.up_to(max_length)),
        train.score(model),
        test.score(model),
    )


def read_configurations(source: FilePath, encoding: str = "utf-8") -> dict[str, dict[str, Any]]:
    """A TOML file with a table of `Options` for each run. `clusters` may name a paths file."""
    try:
        tables = tomllib.loads(read_text(source, encoding))
    except tomllib.TOMLDecodeError as error:
        raise InputError(source, None, f"this is not TOML: {error}") from None
    configurations = {}
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise InputError(source, None, f"{name} must stand under a run's name, such as [textbook]")
        keywords = configurations[name] = {key.replace("-", "_"): value for key, value in table.items()}
        if unknown := keywords.keys() - {field.name for field in fields(Options)}:
            raise InputError(source, None, f"in the run {name!r}, there is no option {min(unknown)!r}")
        if isinstance(keywords.get("clusters"), str):
            keywords["clusters"] = read_clusters(keywords["clusters"], encoding)
        try:
            Options(**keywords)
        except SemiringError as error:
            raise InputError(source, None, f"in the run {name!r}, {error}") from None
    return configurations
