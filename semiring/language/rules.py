"""What a builder writes with: `g`, which makes tables of items, indices, steps and rules."""

import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from semiring.errors import BuilderError
from semiring.language.affine import Affine, Condition, Role, Variable
from semiring.language.bytecode import carried_by_loop
from semiring.language.cells import MAX_RANK, Cell, Rule, Site, Table
from semiring.language.scans import along_rows
from semiring.language.snapshots import Snapshot
from semiring.language.steps import Branches, StepRange, Steps


class Loop(NamedTuple):
    """A `for` statement over `g.steps`."""

    code: CodeType
    offset: int
    site: Site


@dataclass
class Listed:
    """A list of integers that is part of a model's structure."""

    values: Any

    def __getitem__(self, index: Any) -> Any:
        index = Affine.of(index)
        if index.is_size:
            return int(self.values[int(index)])
        (variable, stride), *others = index.terms.items()
        if others or index.listed or variable.extent is None or not variable.extent.is_size:
            raise BuilderError("a list is indexed by one g.index of a fixed size")
        positions = index.constant + stride * np.arange(int(variable.extent))
        if len(positions) and not 0 <= positions.min() <= positions.max() < len(self.values):
            raise BuilderError(f"the index runs past the {len(self.values)} entries of its list")
        return Affine({}, 0, (variable, self.values[positions]))


@dataclass(eq=False)
class Recurrence:
    """The `g` that a builder is given. It records the rules in the order in which they are to run."""

    is_unrolled: Callable[[Loop], bool]
    """Whether a loop is to run as `range` does, with plain numbers."""
    may_interleave: bool = False
    """See `scans`."""
    tables: list[Table] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    promises: list[tuple[Table, int]] = field(default_factory=list)
    _open: list[tuple[Loop, Steps]] = field(default_factory=list)
    """The loop that is being traced, and then the one within it."""
    _leaky: list[Loop] = field(default_factory=list)
    """Loops that set a variable which is read after them."""
    _ended: set[Variable] = field(default_factory=set)
    _refused: Loop | None = None
    _made: Iterator[int] = field(default_factory=itertools.count)

    def items(self, name: str, *shape: Any) -> Table:
        """A new table of items. One that no rule derives has no derivation, so tables may be padded."""
        if self._open:
            self._refuse(self._open[0][0], "each step makes a table")
        if any(table.name == name for table in self.tables):
            raise BuilderError(f"there is already a table of items named {name!r}")
        if len(shape) > MAX_RANK or not all(Affine.of(size).is_size for size in shape):
            raise BuilderError(f"a table has up to {MAX_RANK} axes, whose sizes do not depend on a step or an index")
        self.tables.append(Table(name, shape, is_input=False))
        return self.tables[-1]

    def index(self, start: Any, stop: Any = None, stride: int = 1) -> Affine:
        """All the values of `range(start, stop, stride)` at once. Bounds may depend on lengths and steps."""
        start, stop = _bounds(start, stop)
        extent = (stop - start) * stride if abs(stride) == 1 else Affine.of(-((start - stop) // stride))
        return start + Affine({self._index(extent): int(stride)})

    def _index(self, extent: Affine) -> Variable:
        if indices := [variable for variable in extent.variables if variable.role is Role.INDEX]:
            if all(index.holds for index in indices):
                raise BuilderError("the size of an index depends on the inner step")
            raise BuilderError("the size of an index may depend on lengths and steps, but not on another index")
        return Variable(Role.INDEX, next(self._made), extent)

    def steps(self, start: Any, stop: Any = None, stride: int = 1) -> StepRange:
        """Means what `range` does, but is traced once if it can be. A step may read what earlier steps derived."""
        return StepRange(*_bounds(start, stop), int(stride), self._loop)

    def _loop(self, span: StepRange, frame: FrameType) -> Iterator[Any]:
        loop = Loop(frame.f_code, frame.f_lasti, Site(frame.f_code.co_filename, frame.f_lineno))
        if abs(span.stride) != 1 or self.is_unrolled(loop):
            return iter(span.numbers)
        if (carried := carried_by_loop(loop.code, loop.offset)) is None:
            self._refuse(loop, "they are not the whole iterable of a plain for statement")
        return self._passes(span, loop, Snapshot.of_frame(frame, carried))

    def _passes(self, span: StepRange, loop: Loop, state: Snapshot) -> Iterator[Affine]:
        """One pass stands for all the steps of its branch, provided that it leaves Python's state as it found it."""
        start, stop, is_scan = span.start * span.stride, span.stop * span.stride, bool(self._open)
        if len(self._open) > 1:
            raise BuilderError("there are two levels of steps within them")
        if not is_scan and not (start.is_size and stop.is_size):
            raise BuilderError("the bounds of steps may depend on lengths and outer steps, but not on an index")
        step = self._index(stop - start) if is_scan else Variable(Role.STEP, next(self._made))
        self._open.append((loop, steps := Steps(step, start, stop)))
        branches, first_rule = Branches(Steps(step, Affine({}), stop - start) if is_scan else steps), len(self.rules)
        step.holds = branches.holds
        for branch, conditions in enumerate(branches):
            first = len(self.rules)
            yield (Affine({step: 1}) + (start if is_scan else 0)) * span.stride
            if self._open[-1][1] is not steps:
                self._refuse(self._open[-1][0], "the loop is left early")
            if name := state.changed():
                self._refuse(loop, f"{name} is carried from one step to the next")
            if (conditions or not (stop - start).is_size) and state.has_new_names():
                self._refuse(loop, "a variable that only some steps set is read later")
            for rule in self.rules[first:]:
                rule.conditions, rule.branch = (*rule.conditions, *conditions), branch
        step.holds = None
        if is_scan:
            self.rules[first_rule:] = along_rows(self.rules[first_rule:], step, self.may_interleave)
        self._open.pop()
        self._ended.add(step)
        self._leaky += [loop] * state.has_new_names()

    def _refuse(self, loop: Loop, cause: str) -> NoReturn:
        self._refused = loop
        raise BuilderError(cause)

    @property
    def loop_at_fault(self) -> Loop | None:
        """After an error, a loop with whose plain numbers it might not have come."""
        return self._refused or next(iter([loop for loop, _ in self._open] + self._leaky), None)

    def listed(self, values: ArrayLike) -> Listed:
        """A list of integers that may index items: with `r = g.index(len(parent))`, `span[g.listed(parent)[r]]`."""
        array = np.asarray(values)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise BuilderError("g.listed takes a flat list of integers")
        return Listed(array.astype(np.int64))

    def rule(self, head: Cell | Table, *operands: Cell | Table, where: Condition | bool = True) -> None:
        """Derive `head` from `operands`, which are items and cells of inputs, at the steps `where` allows.

        There is one edge for each value of the indices that the rule mentions.
        """
        caller = sys._getframe(1)
        head, *tails = (as_cell(part) for part in (head, *operands))
        if head.table.is_input:
            raise BuilderError(f"the head of a rule is an item, but {head.table.name} is an input")
        expressions = [expression for cell in (head, *tails) for expression in cell.expressions]
        steps, scan = [*(steps for _, steps in self._open), None, None][:2]
        conditions = Condition.of(where).at_least_zero
        indices = self._indices(expressions, conditions, scan)
        listed = {expression.listed[0] for expression in expressions if expression.listed}
        if len(listed) > 1:
            raise BuilderError("a rule may have one listed index")
        ordered = sorted(indices, key=lambda index: (index not in listed, index.order))
        site = Site(caller.f_code.co_filename, caller.f_lineno)
        axes = {index: Affine.of(index.extent) for index in ordered}
        self.rules.append(Rule(head, tuple(tails), axes, steps, conditions, site, next(self._made), bool(listed)))

    def _indices(self, expressions: list[Affine], conditions: tuple[Affine, ...], scan: Steps | None) -> set[Variable]:
        used = set().union(*(expression.variables for expression in expressions), [scan.step] if scan else [])
        indices = {variable for variable in used if variable.role is Role.INDEX}
        tested = set().union(*(condition.variables for condition in conditions))
        if any(variable.role is Role.INDEX and not (scan and variable is scan.step) for variable in tested):
            raise BuilderError("where= may compare steps and lengths; bound an index with g.index(start, stop)")
        used |= tested.union(*(Affine.of(index.extent).variables for index in indices))
        if used & self._ended:
            raise BuilderError("a step is used after its loop")
        if len(indices) > MAX_RANK - 1:
            raise BuilderError(f"a rule may have up to {MAX_RANK - 1} indices")
        return indices

    def exactly_one(self, table: Table, axis: int) -> None:
        """Promise that, for each index on `axis` that rules use, every derivation uses exactly one such cell.

        Results do not change, but long inputs and large scores then stay on the fast path.
        `semiring.testing.check_builder` tests the promise.
        """
        if not 0 <= axis < len(table.shape):
            raise BuilderError(f"{table.name} has no axis {axis}")
        self.promises.append((table, axis))

    def finish(self, goal: Cell, site: Site) -> Table:
        """Copy the goal to a table of its own, so that the engine finds it in one place."""
        if loop := self._refused or (self._open and self._open[-1][0]):  # the builder may have caught a refusal
            self._refuse(loop, "the loop is left early")
        if not all(index.is_size for index in goal.expressions):
            raise BuilderError("the goal is one item, whose indices may depend on lengths alone")
        self.tables.append(Table("", (), is_input=False))
        self.rules.append(Rule(self.tables[-1][()], (goal,), {}, None, (), site, next(self._made)))
        return self.tables[-1]


def _bounds(start: Any, stop: Any) -> tuple[Affine, Affine]:
    return (Affine.of(0), Affine.of(start)) if stop is None else (Affine.of(start), Affine.of(stop))


def as_cell(part: Any) -> Cell:
    """A table with no axes stands for its one cell."""
    if isinstance(part, Table):
        return part[()]
    if not isinstance(part, Cell):
        hint = "; for a log weight, make it an input of the builder" if isinstance(part, float | np.number) else ""
        raise BuilderError(f"expected an item or a cell of an input, such as span[i, j], but got {part!r}{hint}")
    return part
