"""Loops over `g.steps`: what one is, and how a pass through its body goes each way at a test of the step."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from semiring.errors import BuilderError
from semiring.language.affine import Affine, Variable

_MOST_BRANCHES = 64


@dataclass(eq=False)
class Steps:
    step: Variable
    start: Affine
    stop: Affine


@dataclass(frozen=True)
class StepRange:
    """What `g.steps` returns: a `range` whose bounds may be symbols."""

    start: Affine
    stop: Affine
    stride: int
    loop: Callable[["StepRange", FrameType], Iterator[Any]]

    def __iter__(self) -> Iterator[Any]:
        return self.loop(self, sys._getframe(1))

    def __reversed__(self) -> Any:
        if abs(self.stride) != 1:
            return reversed(self.numbers)
        return replace(self, start=self.stop - self.stride, stop=self.start - self.stride, stride=-self.stride)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        return self.numbers[index]

    @property
    def numbers(self) -> range:
        return range(self.start, self.stop, self.stride)


class Branches:
    """The ways through a loop's body, which is traced once for each. Every step takes exactly one of them.

    So `if t > 0`, `max(0, t - band)` and `abs(t - 2)` all work: each test cuts the steps in two.
    """

    def __init__(self, steps: Steps) -> None:
        self._step, step = steps.step, Affine({steps.step: 1})
        self._bounds = step - steps.start, steps.stop - 1 - step
        self._untried: list[list[bool]] = [[]]
        self._count = 0

    def __iter__(self) -> Iterator[list[Affine]]:
        """For each, a list that its pass fills with what is 0 or more at its steps."""
        while self._untried:
            if self._count == _MOST_BRANCHES:
                raise BuilderError(f"there are over {_MOST_BRANCHES} ways through the loop")
            self._count, self._outcomes, self._taken = self._count + 1, self._untried.pop(), list[Affine]()
            yield self._taken

    def holds(self, difference: Affine) -> bool:
        """Whether it is 0 or more, on this branch."""
        sides = {True: difference, False: -1 - difference}
        for known in (*self._bounds, *self._taken):
            for outcome, side in sides.items():
                if side.same_terms(known) and side.constant >= known.constant:
                    return outcome
        if len(self._taken) == len(self._outcomes):
            earlier = difference.terms[self._step] < 0  # earlier steps get earlier rules, which win ties
            self._untried.append([*self._outcomes, not earlier])
            self._outcomes.append(earlier)
        outcome = self._outcomes[len(self._taken)]
        self._taken.append(sides[outcome])
        return outcome
