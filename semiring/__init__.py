"""Dynamic programming over weighted hypergraphs.

Names are imported on first use, so that a command that needs no engine does not wait for numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from semiring.compilation import compiled
from semiring.errors import BuilderError, CycleError, InexpressibleError, LimitError, SemiringError
from semiring.threads import parallel_map, thread_count

if TYPE_CHECKING:
    from semiring.builders import Builder, builder
    from semiring.chart import Chart
    from semiring.derivations import Best, Derivation, Uses
    from semiring.hypergraph import Hypergraph, Posterior
    from semiring.language.cells import Table
    from semiring.language.packing import Packed
    from semiring.language.rules import Recurrence
    from semiring.outputs import Listing, Output
    from semiring.semirings import (
        Boolean,
        Counting,
        Entropy,
        Expectation,
        Log,
        MaxMin,
        MinPlus,
        Product,
        Real,
        Semiring,
        Viterbi,
    )

__all__ = [
    "Best", "Boolean", "Builder", "BuilderError", "Chart", "Counting", "CycleError", "Derivation", "Entropy",
    "Expectation", "Hypergraph", "InexpressibleError", "LimitError", "Listing", "Log", "MaxMin", "MinPlus", "Output",
    "Packed", "Posterior", "Product", "Real", "Recurrence", "Semiring", "SemiringError", "Table", "Uses", "Viterbi",
    "builder", "compiled", "parallel_map", "thread_count",
]  # fmt: skip

_HOMES = (
    "language.rules",
    "language.packing",
    "derivations",
    "outputs",
    "semirings",
    "chart",
    "hypergraph",
    "builders",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        module = importlib.import_module(f"semiring.{home}")
        if hasattr(module, name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'semiring' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
