"""Log-linear models: p(y | x) is proportional to exp(v · f(x, y)). One trainer serves them all."""

from semiring.loglinear.batches import Batch, Choices, Decisions, Deferred, grouped_log_softmax, log_softmax
from semiring.loglinear.classifier import Classifier
from semiring.loglinear.crf import CRF
from semiring.loglinear.keyed import keyed_model, normalise, score_keys
from semiring.loglinear.keys import KeyIndex, find_keys
from semiring.loglinear.layout import Layout
from semiring.loglinear.names import Features, NameIndex
from semiring.loglinear.objective import Objective
from semiring.loglinear.options import Options
from semiring.loglinear.rows import Array, Rows
from semiring.loglinear.structures import Structures
from semiring.loglinear.trainer import Fit, train

__all__ = [
    "CRF",
    "Array",
    "Batch",
    "Choices",
    "Classifier",
    "Decisions",
    "Deferred",
    "Features",
    "Fit",
    "KeyIndex",
    "Layout",
    "NameIndex",
    "Objective",
    "Options",
    "Rows",
    "Structures",
    "find_keys",
    "grouped_log_softmax",
    "keyed_model",
    "log_softmax",
    "normalise",
    "score_keys",
    "train",
]
