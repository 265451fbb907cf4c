"""The kernel of a stencil; see `stencils`.

A point is (down, across): the first and the last coordinate of a cell, each negated if the kernel goes against it.
Each term reaches a rectangle of points, or in a band a trapezoid, whose columns are told as they would be in row 0.
The *interior* has every wide term and no narrow one, and is run in tiles. The *border* around it is run cell by cell,
with a test for each term. An edge that slants has no border; the ends of the tiles take in what overhangs it.
An edge's *slant* and a term's *drift* are both in points across for each row down.

Its row has 1 to clear the border and do no more; then for each term where its rule is, and the space and the
reference of its head and of each factor; and then the reference of each obstacle.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from semiring.engine.borrowing import Watch
from semiring.engine.control import Fields, Int, Slot
from semiring.engine.edges import table_at
from semiring.engine.kernels import ROW_HEADER, Arithmetic, Space, Value
from semiring.engine.lanes import LANES, Emitter
from semiring.engine.machine_code import compile_kernel
from semiring.engine.placing import FAR
from semiring.engine.records import REFERENCE, RULE

DOWN, ACROSS = range(2)


class Neighbour(NamedTuple):
    """A cell that the stencil derives, so many points behind the head."""

    layer: int
    down: int
    across: int


class Factor(NamedTuple):
    """Any other source."""

    moves_down: bool
    stride: int | None
    """Along its rule's axis, if that is known."""
    members: bool
    number: int
    """Factors with the same number are the same cell at each point."""
    watched: bool
    """Whether it may be a score that nothing has checked; see `borrowing`."""


class Term(NamedTuple):
    """One rule's part of a cell's sum."""

    layer: int
    rank: int
    slope: int
    """Of its head's table, which is stored as a band unless this is 0; see `bands`."""
    axis: int | None
    """Which of its rule's axes takes it across."""
    signs: tuple[int, int]
    """How a point moves with the step, and with that axis."""
    drift: int
    """How far across the point with index 0 on that axis moves from one row to the next."""
    overhangs: tuple[int, int]
    """How many points it reaches before a row of the interior, and after it, at an edge that slants."""
    narrow_side: int | None
    sources: tuple[Factor | Neighbour, ...]


class Grid(NamedTuple):
    work: Arithmetic
    members: bool
    ways: tuple[int, int]
    tile: tuple[int, int]
    assigns: tuple[bool, ...]
    """For each layer of cells, whether those of the interior start with nothing, and so are not cleared or read."""
    terms: tuple[Term, ...]
    """By layer, and those in the order in which a point's cells are derived."""
    obstacles: tuple[int, ...]
    """The side of each row or column that must be in the border, because an earlier rule added to it."""
    slants: tuple[int, int]
    """How far each row starts after the one above, and how far it stops after it."""


class _Range(NamedTuple):
    start: Int
    stop: Int

    def moved(self, by: Int, sign: int) -> "_Range":
        """The values of `by + sign * index`."""
        return _Range(by + self.start, by + self.stop) if sign > 0 else _Range(by - self.stop + 1, by - self.start + 1)

    def in_row(self, down: Int, slants: Sequence[Int | int]) -> "_Range":
        return _Range(self.start + down * slants[0], self.stop + down * slants[1])

    def holds(self, index: Int) -> Int:
        return ~index.less(self.start) & index.less(self.stop)

    @property
    def has_any(self) -> Int:
        return self.start.less(self.stop)


class _Point(NamedTuple):
    """In a tile."""

    row: int
    column: int
    outside: tuple[int, int]
    """How far it is before its row of the interior, and after it."""


class _View(NamedTuple):
    """Where a source or a layer has its cell for each point."""

    space: Space
    origin: Int
    down: Int | int
    across: Int | int
    members: bool
    watched: bool = False

    @property
    def floats(self) -> int:
        return LANES if self.members else 1

    def row(self, down: Int) -> Int:
        return self.space.base + (self.origin + down * self.down) * (8 * self.floats)

    def access(self, row: Int, across: Int) -> tuple[Int, Int, int]:
        return row, across * self.across * self.floats, int(self.members)


_Source = tuple[_View, int, int]
"""With how many points it is behind, down and across."""


class _Stencil:
    def __init__(self, grid: Grid, code: Emitter) -> None:
        self.grid, self.code, self.planes = grid, code, len(grid.work.zero)
        self.columns = (code.row[column] for column in itertools.count(ROW_HEADER))
        self.only_clears = next(self.columns)
        self.layers: dict[int, tuple[_View, Fields]] = {}
        """With the record of each one's table."""
        self.factors: dict[int, _View] = {}
        self.areas: list[list[_Range]] = []
        self.sources: list[list[_Source]] = []
        """Of each term."""
        self.watch = Watch(code)
        factors = list(map(self._read_term, grid.terms))
        for term, own in zip(grid.terms, factors, strict=True):
            self.sources.append(
                [
                    (self.layers[s.layer][0], *s[1:]) if isinstance(s, Neighbour) else (next(own), 0, 0)
                    for s in term.sources
                ]
            )
        self.wide = [pair for pair in zip(grid.terms, self.sources, strict=True) if pair[0].narrow_side is None]
        self.overhangs = [max([0, *(term.overhangs[side] for term, _ in self.wide)]) for side in range(2)]
        self.whole = self._bounding_box()
        self.interior = self._find_interior()

    def _record(self, record: object) -> Fields:
        return Fields(record, self.code.numbers + next(self.columns) * 8)

    def _read_term(self, term: Term) -> Iterator[_View]:
        """Returns its factors."""
        code, grid, rule = self.code, self.grid, self._record(RULE)
        space, head = Space(code, next(self.columns)), self._record(REFERENCE)
        table, (row, column) = table_at(code, head["table"]), (head["origin", end] for end in (0, term.rank - 1))
        column += row * term.slope + table["lows", 1] if term.slope else 0
        first = row * grid.ways[DOWN], column * grid.ways[ACROSS]
        extent = code.integer(1) if term.axis is None else rule["extents", 2 * term.axis]
        widening = first[DOWN] * (grid.slants[1] - grid.slants[0])
        spans = _Range(rule["start"], rule["stop"]), _Range(code.integer(0), extent - widening)
        in_row_0 = first[DOWN], first[ACROSS] - first[DOWN] * term.drift
        self.areas.append(list(map(_Range.moved, spans, in_row_0, term.signs)))

        def view(space: Space, reference: Fields, moves_down: bool, across: Int | int, members: bool) -> _View:
            down = reference["cell_slope"] * term.signs[DOWN] - across * term.drift if moves_down else 0
            return _View(space, reference["cell"] - first[DOWN] * down - first[ACROSS] * across, down, across, members)

        if term.layer not in self.layers:
            self.layers[term.layer] = view(space, head, True, grid.ways[ACROSS], grid.members), table
        factors = []
        for factor in (source for source in term.sources if isinstance(source, Factor)):
            space, reference = Space(code, next(self.columns)), self._record(REFERENCE)
            stride = reference["strides", term.axis or 0] if factor.stride is None else factor.stride
            own = view(space, reference, factor.moves_down, stride * term.signs[ACROSS], factor.members)
            factors.append(self.factors.setdefault(factor.number, own._replace(watched=factor.watched)))
        return iter(factors)

    def _bounding_box(self) -> list[_Range]:
        code, box = self.code, [_Range(self.code.integer(FAR), self.code.integer(-FAR))] * 2
        for area in self.areas:
            counts = area[DOWN].has_any
            box = [
                _Range(
                    code.choose(counts, code.least(so_far.start, own.start), so_far.start),
                    code.choose(counts, code.greatest(so_far.stop, own.stop), so_far.stop),
                )
                for so_far, own in zip(box, area, strict=True)
            ]
        return box

    def _find_interior(self) -> list[_Range]:
        """If there is none, it starts and stops at the end of the whole."""
        code, grid, box, obstacles = self.code, self.grid, list(self.whole), []
        for term, area in zip(grid.terms, self.areas, strict=True):
            if term.narrow_side is None:
                pairs = zip(box, area, strict=True)
                box = [_Range(code.greatest(a.start, b.start), code.least(a.stop, b.stop)) for a, b in pairs]
            else:
                obstacles.append((term.narrow_side, area[term.narrow_side]))
        for side in grid.obstacles:
            at = self._record(REFERENCE)["origin", side] * grid.ways[side]
            obstacles.append((side, _Range(at, at + 1)))
        for side, obstacle in obstacles:  # keep what is on its larger side
            start, stop = box[side]
            cuts = obstacle.has_any & obstacle.start.less(stop) & start.less(obstacle.stop)
            is_early = (obstacle.start - start).less(stop - obstacle.stop)
            box[side] = _Range(
                code.choose(cuts & is_early, obstacle.stop, start), code.choose(cuts & ~is_early, obstacle.start, stop)
            )
        exists = box[DOWN].has_any if grid.slants[0] != grid.slants[1] else box[DOWN].has_any & box[ACROSS].has_any
        return [
            _Range(*(code.choose(exists, end, whole.stop) for end in own))
            for own, whole in zip(box, self.whole, strict=True)
        ]

    def emit(self) -> None:
        code, (rows, columns), (inner_rows, inner_columns) = self.code, self.whole, self.interior
        left, right = self.grid.slants
        with code.when(~self.only_clears.is_zero()):
            for layer in itertools.compress(self.layers, self.grid.assigns):
                self._clear_border(*self.layers[layer])
            code.leave()
        borders: list[tuple[Int | int, ...]] = [
            (rows.start, inner_rows.start, *columns, left, right),
            (0,) * 6 if left else (*inner_rows, columns.start, inner_columns.start, 0, 0),
            (0,) * 6 if right else (*inner_rows, inner_columns.stop, columns.stop, 0, 0),
            (inner_rows.stop, rows.stop, *columns, left, right),
        ]
        with code.loop(code.integer(0), code.integer(len(borders))) as number:
            with code.when(number.equals(2)):
                self._run_interior()
            bounds: list[Any] = list(borders[0])
            for later, own in enumerate(borders[1:], 1):
                bounds = [code.choose(number.equals(later), *pair) for pair in zip(own, bounds, strict=True)]
            with code.loop(*bounds[:2]) as down, code.loop(*_Range(*bounds[2:4]).in_row(down, bounds[4:])) as across:
                self._run_point(down, across)
        self.watch.report()

    def _clear_border(self, layer: _View, table: Fields) -> None:
        """That is all between one row of the interior and the next."""
        code, (rows, columns) = self.code, self.interior
        corner, down = layer.origin, code.integer(self.grid.slants[0]) * layer.across + layer.down
        for (start, stop), stride in zip(self.interior, (down, layer.across), strict=True):
            corner += code.least(start * stride, (stop - 1) * stride)
        count, pitch = rows.stop - rows.start, down * self.grid.ways[DOWN]
        with code.loop(code.integer(0), count + 1) as row:
            start = code.choose(row.is_zero(), table["base"], corner + (row - 1) * pitch + columns.stop - columns.start)
            stop = code.choose(row.equals(count), table["base"] + table["size"], corner + row * pitch)
            with code.loop(start, stop) as cell:
                zero = list(map(code.constant, self.grid.work.zero))
                layer.space.store(zero, layer.space.base, cell * layer.floats, int(layer.members))

    def _sum(self, factors: Sequence[Value], total: Value | None) -> Value:
        code, work = self.code, self.grid.work
        product = functools.reduce(functools.partial(code.replay, work.times), factors)
        return product if total is None else code.replay(work.plus, product, total)

    def _run_point(self, down: Int, across: Int) -> None:
        def load(view: _View, up: int = 0, back: int = 0) -> Value:
            row, index, stride = view.access(view.row(down - up), across - back)
            if view.watched:
                self.watch.note(row + index * 8, view.across, {0})
            return view.space.load(self.planes, row, index, stride)

        for term, (rows, columns), sources in zip(self.grid.terms, self.areas, self.sources, strict=True):
            with self.code.when(rows.holds(down) & columns.in_row(down, self.grid.slants).holds(across)):
                head = self.layers[term.layer][0]
                total = self._sum(list(itertools.starmap(load, sources)), load(head))
                stored = self.code.replay(self.grid.work.normal_form, total)
                head.space.store(stored, *head.access(head.row(down), across))

    def _run_interior(self) -> None:
        """In strips of a tile's height, or of one row where there is no room for that, or else point by point."""
        code, (rows, columns), slants = self.code, self.interior, self.grid.slants
        reached, again = Slot(code, rows.start), code.place(code.label())
        down = reached.get()
        own = columns.in_row(down, slants)
        for height in dict.fromkeys((self.grid.tile[DOWN], 1)):
            # Each row lags a point behind the one above, so that none waits for another. A wave has a point of each.
            starts, stops = ([row * (1 + slant) for row in range(height)] for slant in slants)
            waves = _Range(own.start + max(starts), own.stop + min(stops))
            with code.when((down + height - 1).less(rows.stop) & ~waves.stop.less(waves.start)):
                self._run_strip(down, waves, [lag - max(starts) for lag in starts], [lag - min(stops) for lag in stops])
                reached.set(down + height)
                code.jump(again)
        if any(self.overhangs):
            with code.when(down.less(rows.stop)):
                with code.loop(own.start - self.overhangs[0], own.stop + self.overhangs[1]) as across:
                    self._run_point(down, across)
                reached.set(down + 1)
                code.jump(again)

    def _run_strip(self, down: Int, waves: _Range, starts: list[int], stops: list[int]) -> None:
        """All its rows have the `waves`. Each starts and stops so many waves from where those do."""
        rows, (before, after) = range(len(starts)), self.overhangs
        views = [source for term, sources in self.wide for source in (*sources, (self.layers[term.layer][0], 0, 0))]
        anchors = {_row_key(view, row - up): view for view, up, _ in views for row in rows}
        run = functools.partial(self._run_tile, {key: v.row(down + key[1]).opaque() for key, v in anchors.items()})
        early = range(min(starts) - before, 0)
        run(waves.start, [_Point(row, wave - row, (starts[row] - wave, 0)) for wave in early for row in rows])
        reached = [waves.start]
        for count in dict.fromkeys((self.grid.tile[ACROSS], 1)):
            with self.code.loop(reached[-1], waves.stop - (count - 1), count, reached) as across:
                run(across, [_Point(row, wave - row, (0, 0)) for wave in range(count) for row in rows])
        late = range(max(stops) + after)
        run(waves.stop, [_Point(row, wave - row, (0, wave + 1 - stops[row])) for wave in late for row in rows])

    def _run_tile(self, anchors: dict[tuple[int, int], Int], across: Int, points: list[_Point]) -> None:
        known: dict[tuple[int, ...], Value] = {}

        def value(view: _View, row: int, column: int) -> Value:
            key = *_row_key(view, row), 0 if view.across == 0 else column
            if key not in known:
                known[key] = view.space.load(self.planes, *view.access(anchors[key[:2]], across + column))
            return known[key]

        for row, column, outside in points:
            reaching = (pair for pair in self.wide if all(map(operator.ge, pair[0].overhangs, outside)))
            for layer, own in itertools.groupby(reaching, lambda pair: pair[0].layer):
                head = self.layers[layer][0]
                total = None if self.grid.assigns[layer] and max(outside) <= 0 else value(head, row, column)
                for last, products in _by_last_source([sources for _, sources in own]):
                    inner = None
                    for sources in products:
                        inner = self._sum([value(view, row - up, column - back) for view, up, back in sources], inner)
                    assert inner
                    total = self._sum(
                        [inner, *(value(view, row - up, column - back) for view, up, back in last)], total
                    )
                assert total
                known[id(head), row, column] = total = self.code.replay(self.grid.work.normal_form, total)
                head.space.store(total, *head.access(anchors[id(head), row], across + column))
        for view, row in itertools.product(self.factors.values(), range(self.grid.tile[DOWN])):
            if view.watched and (columns := {key[2] for key in known if key[:2] == (id(view), row)}):
                first = anchors[id(view), row] + across * view.across * 8
                self.watch.note(first, view.across, columns)
                (
                    first + view.down * (8 * self.grid.tile[DOWN]) + view.across * (8 * max(columns))
                ).prefetch()  # a strip on


def _by_last_source(terms: list[list[_Source]]) -> Iterable[tuple[list[_Source], list[list[_Source]]]]:
    """(a source that ends several terms, the rest of each); or else (nothing, one term). So ac + bc is (a + b)c."""
    groups: dict[object, list[list[_Source]]] = {}
    for sources in terms:
        groups.setdefault((id(sources[-1][0]), *sources[-1][1:]) if sources[1:] else object(), []).append(sources)
    return [(own[0][-1:], [sources[:-1] for sources in own]) if own[1:] else ([], own) for own in groups.values()]


def _row_key(view: _View, row: int) -> tuple[int, int]:
    return id(view), 0 if view.down == 0 else row


@functools.cache
def stencil_kernel(grid: Grid) -> int:
    return compile_kernel(repr(grid), LANES if grid.members else 1, lambda code: _Stencil(grid, code).emit())
