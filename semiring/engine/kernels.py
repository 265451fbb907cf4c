"""The loop nests that do the arithmetic, written once for every semiring, for inside and outside alike.

A kernel serves every bundle of one pattern. Its row, fixed for a builder, says where in a plan's `numbers` to find
that bundle's extents, addresses and strides, which vary with the shape. A value of several floats lies in as many
planes of its space.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from semiring.engine.control import Int
from semiring.engine.formulas import Formula
from semiring.engine.lanes import HALVINGS, LANES, Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import BASE, CALL, HIGH, LOW, PLANE, SPACE_FIELDS, position

ROW_HEADER = 8
"""The columns of a row that belong to the driver."""
STEPS_AT_ONCE = 48
"""Few enough that their rows stay in the cache while every tile goes over them."""
STILL, UNIT, STRIDED = range(3)
"""How an operand moves along an axis."""

Value = list[Any]
Known = dict[Any, Any]
"""Addresses, loads and products that the code in hand has already."""


class Arithmetic(NamedTuple):
    """A semiring, recorded."""

    zero: tuple[float, ...]
    plus: Formula
    times: Formula
    normal_form: Formula


class Axis(NamedTuple):
    tiles: tuple[int, ...] = (1,)
    """How many indices to take at a time: the first size while it fits, then the next."""
    lanes: bool = False
    listed: bool = False
    backward: bool = False
    steps: bool = False
    """Whether it is the steps from this one on, of which a call takes no more than STEPS_AT_ONCE."""
    last: int = 0
    """If it has the lanes and a constant extent, how many indices are left after the tiles, which need no mask then."""


class Operand(NamedTuple):
    planes: int
    moves: tuple[int, ...]
    members: bool = False
    """Whether each of its cells is a full set of lanes, one for each member of a block. A kernel that has no lanes
    takes that of the guest in hand."""


class Share(NamedTuple):
    """One of several heads that a kernel adds to: each gets the product of all the sources but one."""

    head: Operand
    spared: int
    assigns: bool


class Pattern(NamedTuple):
    """`head += product of sources` in a semiring, or `head = formula(sources)`.

    Its row has, for each axis, where its extent is; then for the head and each source, its space, where its address
    is, and where its stride is on each STRIDED axis. Extents and addresses are (at step 0, per step).
    """

    work: Arithmetic | Formula
    width: int
    axes: tuple[Axis, ...]
    """Outermost first. Those from `head_axes` on are summed over."""
    head_axes: int
    head: Operand
    sources: tuple[Operand, ...]
    summed: int = 0
    """How many sources, from the first, are multiplied inside the sum; the rest multiply its result."""
    assigns: bool = False
    """Whether this is the first sum to reach its heads, which then need not be zeroed, nor read."""
    shares: tuple[Share, ...] = ()
    """If there are any, they stand in the head's place; the first is the head, and the rest follow the sources."""
    carried: int | None = None
    """In a scan along the only axis, the source that is the head before. It stays in registers."""


class Space:
    def __init__(self, emitter: Emitter, number: Int) -> None:
        self.emitter = emitter
        self.base, self.plane, self.low, self.high = (
            emitter.call[number * SPACE_FIELDS + field] for field in (BASE, PLANE, LOW, HIGH)
        )

    def load(
        self, planes: int, anchor: Int, index: Int, stride: Int | int, mask: Int | None = None, blank: float = 0.0
    ) -> Value:
        """`index` counts floats from the address `anchor`."""
        self.check(anchor, index, stride, mask)
        return [self.emitter.load(anchor, index + self.plane * plane, stride, mask, blank) for plane in range(planes)]

    def store(self, value: Value, anchor: Int, index: Int, stride: Int | int, mask: Int | None = None) -> None:
        self.check(anchor, index, stride, mask)
        for plane, part in enumerate(value):
            self.emitter.store(part, anchor, index + self.plane * plane, stride, mask)

    def check(self, anchor: Int, index: Int, stride: Int | int, mask: Int | None) -> None:
        self.emitter.check_bounds(anchor - self.base + index * 8, stride * 8, mask, self.low * 8, self.high * 8)


class _Place(NamedTuple):
    """One index of one axis within a tile."""

    counter: Int
    offset: int
    mask: Int | None


Point = tuple[_Place, ...]


class _Nest:
    """Emits a pattern. A tile is the product of the places that each enclosing loop has in hand."""

    def __init__(self, pattern: Pattern, emitter: Emitter) -> None:
        self.pattern, self.emitter = pattern, emitter
        self.operands = (pattern.head, *pattern.sources, *(share.head for share in pattern.shares[1:]))
        self.sources = range(1, 1 + len(pattern.sources))
        self.carry: list[Any] = []
        self.lanes_axis = next((a for a, axis in enumerate(pattern.axes) if axis.lanes), None)
        columns = (emitter.row[column] for column in itertools.count(ROW_HEADER))
        numbers = emitter.numbers

        def at_this_step(at: Int) -> Int:
            return numbers[at] + numbers[at + 1] * emitter.step

        def steps_left(at: Int) -> Int:
            return emitter.least(numbers[at] - emitter.step, STEPS_AT_ONCE)

        self.extents = [(steps_left if axis.steps else at_this_step)(next(columns)) for axis in pattern.axes]
        self.spaces, self.origins, self.strides = [], [], list[dict[int, Any]]()
        for operand in self.operands:
            self.spaces.append(Space(emitter, next(columns)))
            self.origins.append(at_this_step(next(columns)))
            moves = enumerate(operand.moves)
            self.strides.append({a: 1 if how == UNIT else numbers[next(columns)] for a, how in moves if how != STILL})

    def emit(self) -> None:
        if (carried := self.pattern.carried) is not None:
            first = self.extents[0] - 1 if self.pattern.axes[0].backward else self.emitter.integer(0)
            self.carry = list(map(self.emitter.variable, self._source(1 + carried, (_Place(first, 0, None),), {})))
        self._loops(0, self.pattern.head_axes, [()], {}, self._heads)

    def _loops(self, a: int, stop: int, tile: list[Point], known: Known, body: Callable[..., None]) -> None:
        """Open the loops of axes `a` to `stop`, and load each source as soon as its axes are in hand."""
        for source in self.sources:
            if not any(self.operands[source].moves[a:]) and source - 1 != self.pattern.carried:
                for point in tile:
                    self._source(source, point, known)
        if a == stop:
            body(tile, known)
            return
        emitter, axis, extent = self.emitter, self.pattern.axes[a], self.extents[a]
        unit = LANES if axis.lanes else 1
        if a == len(self.pattern.axes) - 1:
            for operand, point in itertools.product(range(len(self.operands)), tile):
                if a in self.strides[operand]:
                    self._anchor(operand, point, known)
        starts = [emitter.integer(0)]

        def go_in(places: list[_Place]) -> None:
            self._loops(a + 1, stop, [(*point, place) for point in tile for place in places], dict(known), body)

        for size in axis.tiles:
            with emitter.loop(starts[-1], extent - axis.last - (size - 1) * unit, size * unit, starts) as counter:
                first, way = (extent - counter - 1, -unit) if axis.backward else (counter, unit)
                places = [_Place(first, k * way, None) for k in range(size)]
                if axis.lanes and not axis.last:
                    places[-1] = places[-1]._replace(mask=emitter.first_lanes(extent - counter - places[-1].offset))
                go_in(places)
        if axis.last:
            go_in([_Place(starts[-1], k, emitter.known_lanes(axis.last - k)) for k in range(0, axis.last, LANES)])

    def _distance(self, operand: int, a: int, index: Int) -> Int:
        """In floats."""
        stride = self.strides[operand][a]
        cells = self.emitter.numbers[stride + index] if self.pattern.axes[a].listed else index * stride
        return cells * (LANES if self.operands[operand].members else 1)

    def _anchor(self, operand: int, point: Point, known: Known) -> Int:
        """An address for the innermost loop to count from. Points a constant distance apart share one."""
        outer = [a for a in self.strides[operand] if a < len(self.pattern.axes) - 1]
        offsets = [0 if self.operands[operand].moves[a] == UNIT else point[a].offset for a in outer]
        key = ("anchor", operand, *(id(point[a].counter) for a in outer), *offsets)
        if key not in known:
            index = self.origins[operand] * (LANES if self.operands[operand].members else 1)
            if self.operands[operand].members and self.pattern.width == 1:
                index += self.emitter.call[position(CALL, "lane")]
            for a, offset in zip(outer, offsets, strict=True):
                index += self._distance(operand, a, point[a].counter + offset)
            known[key] = (self.spaces[operand].base + index * 8).opaque()
        return known[key]

    def _access(self, operand: int, point: Point, known: Known) -> tuple[Int, Int, Int | int, Int | None]:
        """(anchor, index, stride between lanes, mask)."""
        index, strides, lanes = self.emitter.integer(0), self.strides[operand], self.lanes_axis
        for a in strides:
            if a == len(self.pattern.axes) - 1:
                index += self._distance(operand, a, point[a].counter + point[a].offset)
            elif self.operands[operand].moves[a] == UNIT:
                index += self._distance(operand, a, self.emitter.integer(point[a].offset))
        anchor = self._anchor(operand, point, known)
        if lanes is None or lanes not in strides:
            return anchor, index, int(self.operands[operand].members), None
        mask = point[lanes].mask
        if mask and operand in range(1, 1 + self.pattern.summed) and len(strides) > 1:  # loaded too often for pieces
            mask = Int(mask.builder, mask.value)
        return anchor, index, strides[lanes], mask

    def _source(self, operand: int, point: Point, known: Known) -> Value:
        if self.carry and operand - 1 == self.pattern.carried:
            return known.setdefault(("carry", point[0].offset), list(map(self.emitter.read, self.carry)))
        key = (operand, *((id(point[a].counter), point[a].offset) for a in self.strides[operand]))
        if key not in known:
            blank = math.nan if isinstance(self.pattern.work, Formula) else 0.0  # idle lanes must not underflow
            known[key] = self.spaces[operand].load(
                self.operands[operand].planes, *self._access(operand, point, known), blank=blank
            )
        return known[key]

    def _product(self, total: Value | None, sources: Sequence[int], point: Point, known: Known) -> Value:
        """Multiply from the left, sharing the partial products that points of a tile have in common."""
        assert isinstance(self.pattern.work, Arithmetic)
        for source in sources:
            factor = self._source(source, point, known)
            key = ("times", id(total), id(factor))
            if key not in known:
                known[key] = factor if total is None else self.emitter.replay(self.pattern.work.times, total, factor)
            total = known[key]
        assert total is not None
        return total

    def _heads(self, tile: list[Point], known: Known) -> None:
        emitter, pattern, work = self.emitter, self.pattern, self.pattern.work
        if isinstance(work, Formula):
            calls = [[self._source(source, point, known) for source in self.sources] for point in tile]
            for point, value in zip(tile, emitter.replay_each(work, calls), strict=True):
                self.spaces[0].store(value, *self._access(0, point, known))
            return
        for point, total in zip(tile, self._sums(work, tile, known), strict=True):
            for head, share in zip((0, *range(self.sources.stop, len(self.operands))), pattern.shares, strict=False):
                others = [source for source in self.sources if source != 1 + share.spared]
                self._add(head, self._product(None, others, point, known), share.assigns, point, known)
            if not pattern.shares:
                total = self._product(total, self.sources[pattern.summed :], point, known)
                total, stored = self._add(0, total, pattern.assigns, point, known)
                # The normal form is slow, so the next sum waits for it only once a tile.
                for variable, part in zip(self.carry, stored if point is tile[-1] else total, strict=False):
                    emitter.write(variable, part)

    def _add(self, head: int, total: Value, assigns: bool, point: Point, known: Known) -> tuple[Value, Value]:
        """Returns the head's new value, and its normal form."""
        emitter, work, access = self.emitter, self.pattern.work, self._access(head, point, known)
        assert isinstance(work, Arithmetic)
        if access[2] == 0:  # the lanes all belong to one cell
            for distance in HALVINGS[::-1] if self.pattern.width > 1 else ():
                total = emitter.replay(work.plus, total, [emitter.swapped(part, distance) for part in total])
        if not assigns:
            total = emitter.replay(work.plus, total, self.spaces[head].load(self.operands[head].planes, *access))
        self.spaces[head].store(stored := emitter.replay(work.normal_form, total), *access)
        return total, stored

    def _sums(self, work: Arithmetic, tile: list[Point], known: Known) -> Sequence[Value | None]:
        emitter, pattern = self.emitter, self.pattern
        if not pattern.summed:
            return [None] * len(tile)
        zero = [emitter.constant(part) for part in work.zero]
        totals = [[emitter.variable(part) for part in zero] for _ in tile]

        def add_terms(points: list[Point], known: Known) -> None:
            for number, point in enumerate(points):
                total = totals[number * len(tile) // len(points)]
                before = [emitter.read(variable) for variable in total]
                after = emitter.replay(
                    work.plus, self._product(None, range(1, 1 + pattern.summed), point, known), before
                )
                summed_lanes = self.lanes_axis is not None and self.lanes_axis >= pattern.head_axes
                mask = point[self.lanes_axis or 0].mask if summed_lanes else None
                for variable, part in zip(total, after, strict=True):
                    emitter.write(variable, part, mask)

        self._loops(pattern.head_axes, len(pattern.axes), tile, known, add_terms)
        return [[emitter.read(variable) for variable in total] for total in totals]


@functools.cache
def bundle_kernel(pattern: Pattern) -> int:
    return compile_kernel(repr(pattern), pattern.width, lambda emitter: _Nest(pattern, emitter).emit())
