"""Which tagger to train, and how."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from semiring import SemiringError
from tasks.files.model_file import check_types

ModelName: TypeAlias = Literal["baseline", "hmm", "memm", "crf", "perceptron"]
UnknownName: TypeAlias = Literal["none", "classes", "suffixes", "loglinear"]
MethodName: TypeAlias = Literal["adagrad", "lbfgs"]

_LINEAR = ("memm", "crf", "perceptron")
_USERS = {
    "order": ("hmm", "memm"),
    "unknown": ("hmm",),
    "lexicalised": ("hmm",),
    "smoothing": ("hmm",),
    "seen_trigrams": ("baseline",),
    "method": ("memm", "crf"),
    "l1": _LINEAR,
    "l2": _LINEAR,
    "iterations": _LINEAR,
    "builtin_features": _LINEAR,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    model: ModelName = "crf"
    order: int = 3  # 2 for bigrams of tags, 3 for trigrams
    unknown: UnknownName = "loglinear"
    lexicalised: int = 500  # this many of the commonest words have states of their own
    smoothing: float = 6.0  # the weight of the shorter context, as a multiple of Witten and Bell's
    seen_trigrams: bool = False
    method: MethodName = "adagrad"
    l1: float = 0.0
    l2: float = 0.5
    iterations: int | None = None
    builtin_features: bool = True
    seed: int = 0
    column: Literal["upos", "xpos"] | None = None  # in a CoNLL file; by default upos if the tags are all UD's

    def __post_init__(self) -> None:
        check_types(self)
        choices = {
            "model": get_args(ModelName),
            "unknown": get_args(UnknownName),
            "method": get_args(MethodName),
            "order": (2, 3),
            "column": ("upos", "xpos", None),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise SemiringError(
                    f"{name} must be one of {', '.join(map(str, allowed))}, not {getattr(self, name)!r}"
                )
        for name in ("lexicalised", "l1", "l2", "iterations", "seed"):
            if not 0 <= (getattr(self, name) or 0) < float("inf"):
                raise SemiringError(f"{name} must be 0 or more, not {getattr(self, name)}")
        if not 0 < self.smoothing < float("inf"):
            raise SemiringError(f"smoothing must be above 0, not {self.smoothing}")
        for name, models in _USERS.items():
            if self.model not in models and getattr(self, name) != getattr(Options, name):
                raise SemiringError(f"{name} is an option of {' and '.join(models)}, not of {self.model}")
