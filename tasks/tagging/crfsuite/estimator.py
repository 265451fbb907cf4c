"""The estimator. It follows scikit-learn's protocol without importing it."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from semiring import SemiringError, loglinear
from semiring.loglinear import Array
from tasks.tagging.crfsuite.items import Item, listed
from tasks.tagging.crfsuite.metrics import flat_accuracy_score
from tasks.tagging.crfsuite.model import FeatureRules, NamedChain
from tasks.tagging.lattices import Chain
from tasks.tagging.tagger import chunks, decode

Sequences = Iterable[Sequence[Item]]
Labellings = Iterable[Sequence[str]]

_ONLINE = ("ap", "pa", "arow")


@dataclass(frozen=True)
class TrainingLog:
    """Each iteration's `num` and `loss`: the penalised negative log-likelihood."""

    iterations: list[dict[str, float]]

    @property
    def last_iteration(self) -> dict[str, float]:
        return self.iterations[-1]


@dataclass(eq=False, repr=False)
class CRF:
    """A first-order CRF on lists of feature dicts. The loss is -log-likelihood + c1 · Σ|w| + c2 · Σw².

    `l2sgd` minimises it by AdaGrad; `ap`, `pa` and `arow` all train an averaged perceptron. `epsilon`, the parameters
    from `linesearch` to `gamma`, and the last two steer CRFsuite's own machinery: they are accepted, and do nothing.
    """

    algorithm: str | None = None
    min_freq: float | None = None
    all_possible_states: bool | None = None
    all_possible_transitions: bool | None = None
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    num_memories: int | None = None
    epsilon: float | None = None
    period: int | None = None
    delta: float | None = None
    linesearch: str | None = None
    max_linesearch: int | None = None
    calibration_eta: float | None = None
    calibration_rate: float | None = None
    calibration_samples: int | None = None
    calibration_candidates: int | None = None
    calibration_max_trials: int | None = None
    pa_type: int | None = None
    c: float | None = None
    error_sensitive: bool | None = None
    averaging: bool | None = None
    variance: float | None = None
    gamma: float | None = None
    verbose: bool = False
    model_filename: str | None = None
    keep_tempfiles: bool = False
    trainer_cls: Any = None

    def fit(self, X: Sequences, y: Labellings, X_dev: Sequences | None = None, y_dev: Labellings | None = None) -> Self:
        if (X_dev is None) != (y_dev is None):
            raise SemiringError("give both X_dev and y_dev, or neither")
        rules = FeatureRules(self.min_freq, bool(self.all_possible_states), bool(self.all_possible_transitions))
        self.model_ = NamedChain.train(X, y, rules, self._options(), self.algorithm in _ONLINE)
        if self.model_filename is not None:
            self.model_.save(self.model_filename)
        if self.verbose:
            print(self.model_.history, file=sys.stderr)
            if X_dev is not None and y_dev is not None:
                print(f"Accuracy on the dev set: {self.score(X_dev, y_dev):.4f}", file=sys.stderr)
        return self

    def predict(self, X: Sequences) -> Array:
        """An array that holds a list of labels for each sequence."""
        labels = np.array(self._model.labels, object)
        found = (chain.text.split(labels[decode(chain, "viterbi")].tolist()) for chain in self._lattices(X))
        return np.fromiter((one for chunk in found for one in chunk), object)

    def predict_marginals(self, X: Sequences) -> Array:
        """An array that holds, for each sequence, a list with each token's {label: probability}."""
        labels, found = self._model.labels, []
        for chain in self._lattices(X):
            found += chain.text.split([dict(zip(labels, row, strict=True)) for row in chain.marginals().tolist()])
        return np.fromiter(found, object)

    def predict_single(self, xseq: Sequence[Item]) -> list[str]:
        return self._model.best_labels(listed(xseq))

    def predict_marginals_single(self, xseq: Sequence[Item]) -> list[dict[str, float]]:
        return self.predict_marginals([xseq])[0]

    def score(self, X: Sequences, y: Labellings) -> float:
        """The share of tokens that are labelled rightly."""
        return flat_accuracy_score(y, self.predict(X))

    @property
    def classes_(self) -> list[str] | None:
        return list(self._model.labels) if self.__sklearn_is_fitted__() else None

    @property
    def state_features_(self) -> dict[tuple[str, str], float] | None:
        return self._model.named_weights(transitions=False) if self.__sklearn_is_fitted__() else None

    @property
    def transition_features_(self) -> dict[tuple[str, str], float] | None:
        return self._model.named_weights(transitions=True) if self.__sklearn_is_fitted__() else None

    @property
    def attributes_(self) -> list[str] | None:
        """The attributes that have a weight."""
        weights = self.state_features_
        return None if weights is None else list(dict.fromkeys(attribute for attribute, _ in weights))

    @property
    def num_attributes_(self) -> int | None:
        attributes = self.attributes_
        return None if attributes is None else len(attributes)

    @property
    def size_(self) -> int | None:
        """The bytes that the weights take."""
        return self._model.weights.nbytes if self.__sklearn_is_fitted__() else None

    @property
    def training_log_(self) -> TrainingLog | None:
        if not self.__sklearn_is_fitted__():
            return None
        return TrainingLog([{"num": n, "loss": -value} for n, value in enumerate(self._model.history.objectives, 1)])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() - self.get_params().keys():
            raise SemiringError(f"CRF has no parameter {name!r}")
        vars(self).update(params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self) or (self.model_filename is not None and os.path.exists(self.model_filename))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=True))

    def __repr__(self) -> str:
        changed = {name: value for name, value in self.get_params().items() if value is not getattr(CRF, name)}
        return f"CRF({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    @property
    def _model(self) -> NamedChain:
        if "model_" not in vars(self):
            if self.model_filename is None:
                raise SemiringError("this CRF is not fitted yet; call fit first")
            self.model_ = NamedChain.load(self.model_filename)
        return self.model_

    def _lattices(self, X: Sequences) -> Iterator[Chain]:
        return map(self._model.lattice, chunks(map(listed, X)))

    def _options(self) -> loglinear.Options:
        l2 = 2 * (1.0 if self.c2 is None else self.c2)
        if self.algorithm in _ONLINE:
            return loglinear.Options(method="adagrad", iterations=self.max_iterations or 20)
        if self.algorithm == "l2sgd":
            return loglinear.Options(method="adagrad", l2=l2, iterations=self.max_iterations or 20)
        if self.algorithm not in (None, "lbfgs"):
            raise SemiringError(f"the algorithm must be lbfgs, l2sgd, ap, pa or arow, not {self.algorithm!r}")
        return loglinear.Options(
            l1=self.c1 or 0.0,
            l2=l2,
            iterations=self.max_iterations or 100_000,
            tolerance=(1e-5 if self.delta is None else self.delta) / (self.period or 10),
            memory=self.num_memories or 6,
        )
