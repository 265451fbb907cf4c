"""What a pass over a batch is to work out."""

import enum
from typing import NamedTuple

from semiring.engine.algebra import Algebra, algebra_of
from semiring.semirings import widened


class Outside(enum.IntEnum):
    NONE = enum.auto()
    MARGINALS = enum.auto()
    TOTALS = enum.auto()
    """Marginals that are not divided by the goal's value."""
    CHART = enum.auto()


class Pass(NamedTuple):
    algebra: Algebra
    relative: bool = False
    """Whether only ratios and the goal's log matter, so that values may be shifted, rescaled and reordered."""
    outside: Outside = Outside.NONE
    wanted: tuple[str, ...] = ()
    """The inputs whose marginals are wanted."""
    lifted: tuple[str, ...] = ()
    """The inputs that come as the semiring's values already."""
    borrows: bool = False
    """Whether a Viterbi chart may lack an input's cells; see `borrowing`."""
    derives: bool = True
    """If not, it only loads the inputs, and the rest of the chart is left to a search."""
    marked: str = ""
    """An input that comes as a list of cells; see `marking`."""

    def widened(self) -> "Pass":
        """The same in (mantissa, exponent) pairs."""
        return self._replace(algebra=algebra_of(widened(self.algebra.semiring)))
