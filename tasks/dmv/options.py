"""How a grammar is trained."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

from semiring import SemiringError
from tasks.dmv.prior import Prior
from tasks.dmv.starts import STARTS
from tasks.files.model_file import check_types
from tasks.files.text import FilePath

_LEAST = {
    "max_length": 1,
    "iterations": 0,
    "restarts": 1,
    "seed": 0,
    "annealing_steps": 1,
    "stage_iterations": 1,
    "splits": 0,
    "tolerance": 0,
    "smoothing": 0,
    "temperature": 1,
    "locality": 0,
    "l2": 0,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """`None` leaves a setting to the recipe that suits the prior. docs/dmv.md describes each method."""

    prior: Prior | FilePath | None = "auto"
    """auto, none (or None), universal, penn, generic, or a file."""
    init: str | None = None
    max_length: int | None = None
    """Train on sentences of at most this many words."""
    iterations: int | None = None
    """The most iterations after any schedule."""
    tolerance: float = 1e-5
    restarts: int = 1
    """The number of runs. All but the first start at random, and the likeliest is kept."""
    seed: int = 0
    smoothing: float | None = None
    """Added to every count."""
    viterbi: bool = False
    """Count only each sentence's best tree."""
    temperature: float = 1.0
    """Deterministic annealing cools from here to 1."""
    locality: float = 0.0
    """Structural annealing lowers this cost, for each word that an arc passes over, to 0."""
    annealing_steps: int = 10
    baby_steps: bool = False
    """Train on sentences of one word, then of up to two, and so on."""
    stage_iterations: int = 10
    """The most iterations for each step of a schedule."""
    features: bool = False
    """Use the log-linear M-step, with the penalty `l2`."""
    l2: float = 1.0
    clusters: int | Mapping[str, str] | None = None
    """Use word clusters for tags: how many to induce, or each word's cluster."""
    extended_valence: bool | None = None
    """Give a head's first dependent on each side a distribution of its own."""
    splits: int = 0
    """Rounds of splitting and merging latent subclasses."""

    def __post_init__(self) -> None:
        if self.init not in (None, *STARTS):
            raise SemiringError(f"there is no start {self.init!r}; choose from {', '.join(STARTS)}")
        check_types(self)
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise SemiringError(f"{name} must be {least} or more, not {value!r}")
        if not isinstance(self.prior, Prior | str | os.PathLike | None):
            raise SemiringError(f"prior must be a name or a path, not {self.prior!r}")
        if isinstance(self.clusters, Mapping) and self.clusters:
            for word, name in self.clusters.items():
                if not (isinstance(word, str) and isinstance(name, str)):
                    raise SemiringError(f"a word and its cluster must be strings, not {word!r} and {name!r}")
        elif not isinstance(self.clusters, Integral | None):
            raise SemiringError(f"clusters must be a number, or a table of each word's cluster, not {self.clusters!r}")
