"""How long the two chunks of a link may be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grammars.alignments import Range as Range
from grammars.alignments import link_shapes
from semiring import SemiringError

Shape = tuple[int, int]

LONGEST_CHUNK = 16


@dataclass(frozen=True)
class Ranges:
    """The shortest and the longest chunk on each side. A link is never empty on both."""

    source: Range = (1, 1)
    target: Range = (1, 3)

    def __post_init__(self) -> None:
        for side in ("source", "target"):
            given = getattr(self, side)
            match given:
                case [int(shortest), int(longest)] if 0 <= shortest <= longest and 1 <= longest <= LONGEST_CHUNK:
                    object.__setattr__(self, side, (shortest, longest))
                case _:
                    raise SemiringError(
                        f"the {side} range must be a shortest and a longest length, with the longest from 1 to "
                        f"{LONGEST_CHUNK}, not {given!r}"
                    )

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """Each link's possible (source length, target length), shortest first."""
        return link_shapes(self.source, self.target)

    def fit(self, lengths: ArrayLike) -> NDArray[np.bool_]:
        """Whether some number of links covers both lengths exactly. The last axis is (source, target)."""
        shortest, longest = np.array([self.source, self.target]).T
        links = (-(-np.asarray(lengths) // longest)).max(axis=-1, keepdims=True)
        return (links * shortest <= lengths).all(axis=-1)

    def segments(self, lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        """The size of each pair's `segment` table."""
        return (lengths[:, 0] + 1) * (lengths[:, 1] + 1) * len(self.shapes)

    def bound_on_alignments(self, lengths: NDArray[np.int64], most: int) -> NDArray[np.int64]:
        """No pair has more alignments than this, or else it is `most`."""
        links = lengths[:, 0] if self.source[0] else lengths.sum(axis=1)
        return np.minimum(float(len(self.shapes)) ** np.minimum(links, 64), most).astype(np.int64)

    def misfit(self, source_length: int, target_length: int) -> str:
        return "no alignment joins {} source and {} target symbols by links of {}-{} and {}-{}".format(
            source_length, target_length, *self.source, *self.target
        )
