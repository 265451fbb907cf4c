"""The kernel of a stencil; see `stencils`.

A point is (down, across): the first and the last coordinate of a cell, each negated if the kernel goes against it.
Each term reaches a rectangle of points. The *interior* has every wide term and no narrow one, and is run in tiles.
The *border* around it is run cell by cell, with a test for each term.

Its row has 1 to clear the border and do no more; then for each term where its rule is, and the space and the
reference of its head and of each factor; and then the reference of each obstacle.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from semiring.engine.control import Fields, Int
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
    constant: int | None
    """If it is one cell for all points, a number that it shares with other such factors that are that cell."""


class Term(NamedTuple):
    """One rule's part of a cell's sum."""

    layer: int
    rank: int
    axis: int | None
    """Which of its rule's axes takes it across."""
    signs: tuple[int, int]
    """How a point moves with the step, and with that axis."""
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


class _Range(NamedTuple):
    start: Int
    stop: Int

    def moved(self, by: Int, sign: int) -> "_Range":
        """The values of `by + sign * index`."""
        return _Range(by + self.start, by + self.stop) if sign > 0 else _Range(by - self.stop + 1, by - self.start + 1)

    def holds(self, index: Int) -> Int:
        return ~index.less(self.start) & index.less(self.stop)

    @property
    def has_any(self) -> Int:
        return self.start.less(self.stop)


class _View(NamedTuple):
    """Where a source or a layer has its cell for each point."""

    space: Space
    origin: Int
    down: Int | int
    across: Int | int
    members: bool

    @property
    def floats(self) -> int:
        return LANES if self.members else 1

    def row(self, down: Int) -> Int:
        return self.space.base + (self.origin + down * self.down) * (8 * self.floats)

    def access(self, row: Int, across: Int) -> tuple[Int, Int, int]:
        return row, across * self.across * self.floats, int(self.members)


class _Stencil:
    def __init__(self, grid: Grid, code: Emitter) -> None:
        self.grid, self.code, self.planes = grid, code, len(grid.work.zero)
        self.columns = (code.row[column] for column in itertools.count(ROW_HEADER))
        self.only_clears = next(self.columns)
        self.layers: dict[int, tuple[_View, Fields]] = {}
        """With the record of each one's table."""
        self.constants: dict[int, _View] = {}
        self.areas: list[list[_Range]] = []
        self.sources: list[list[tuple[_View, int, int]]] = []
        """Of each term, with how many points each is behind."""
        factors = list(map(self._read_term, grid.terms))
        for term, own in zip(grid.terms, factors, strict=True):
            self.sources.append(
                [
                    (self.layers[s.layer][0], *s[1:]) if isinstance(s, Neighbour) else (next(own), 0, 0)
                    for s in term.sources
                ]
            )
        self.wide = [pair for pair in zip(grid.terms, self.sources, strict=True) if pair[0].narrow_side is None]
        self.whole = self._bounding_box()
        self.interior = self._find_interior()

    def _record(self, record: object) -> Fields:
        return Fields(record, self.code.numbers + next(self.columns) * 8)

    def _read_term(self, term: Term) -> Iterator[_View]:
        """Returns its factors."""
        code, grid, rule = self.code, self.grid, self._record(RULE)
        space, head = Space(code, next(self.columns)), self._record(REFERENCE)
        first = [head["origin", end] * way for end, way in zip((0, term.rank - 1), grid.ways, strict=True)]
        extent = code.integer(1) if term.axis is None else rule["extents", 2 * term.axis]
        spans = _Range(rule["start"], rule["stop"]), _Range(code.integer(0), extent)
        self.areas.append(list(map(_Range.moved, spans, first, term.signs)))

        def view(space: Space, reference: Fields, down: Int | int, across: Int | int, members: bool) -> _View:
            return _View(space, reference["cell"] - first[DOWN] * down - first[ACROSS] * across, down, across, members)

        if term.layer not in self.layers:
            own = view(space, head, head["cell_slope"] * term.signs[DOWN], grid.ways[ACROSS], grid.members)
            self.layers[term.layer] = own, table_at(code, head["table"])
        factors = []
        for factor in (source for source in term.sources if isinstance(source, Factor)):
            space, reference = Space(code, next(self.columns)), self._record(REFERENCE)
            down = reference["cell_slope"] * term.signs[DOWN] if factor.moves_down else 0
            stride = reference["strides", term.axis or 0] if factor.stride is None else factor.stride
            own = view(space, reference, down, stride * term.signs[ACROSS], factor.members)
            factors.append(own if factor.constant is None else self.constants.setdefault(factor.constant, own))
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
        code, grid, box, obstacles = self.code, self.grid, self.whole, []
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
        exists = box[DOWN].has_any & box[ACROSS].has_any
        return [
            _Range(*(code.choose(exists, end, whole.stop) for end in own))
            for own, whole in zip(box, self.whole, strict=True)
        ]

    def emit(self) -> None:
        code, (rows, columns), (inner_rows, inner_columns) = self.code, self.whole, self.interior
        with code.when(~self.only_clears.is_zero()):
            for layer in itertools.compress(self.layers, self.grid.assigns):
                self._clear_border(*self.layers[layer])
            code.leave()
        borders = [
            (rows.start, inner_rows.start, *columns),
            (*inner_rows, columns.start, inner_columns.start),
            (*inner_rows, inner_columns.stop, columns.stop),
            (inner_rows.stop, rows.stop, *columns),
        ]
        with code.loop(code.integer(0), code.integer(len(borders))) as number:
            with code.when(number.equals(2)):
                self._run_interior()
            bounds = list(borders[0])
            for later, own in enumerate(borders[1:], 1):
                bounds = [code.choose(number.equals(later), *pair) for pair in zip(own, bounds, strict=True)]
            with code.loop(bounds[0], bounds[1]) as down, code.loop(bounds[2], bounds[3]) as across:
                self._run_point(down, across)

    def _clear_border(self, layer: _View, table: Fields) -> None:
        """That is all between one row of the interior and the next."""
        code, (rows, columns) = self.code, self.interior
        corner = layer.origin
        for (start, stop), stride in zip(self.interior, (layer.down, layer.across), strict=True):
            corner += code.least(start * stride, (stop - 1) * stride)
        count, pitch = rows.stop - rows.start, table["strides", 0]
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
            return view.space.load(self.planes, *view.access(view.row(down - up), across - back))

        for term, (rows, columns), sources in zip(self.grid.terms, self.areas, self.sources, strict=True):
            with self.code.when(rows.holds(down) & columns.holds(across)):
                head = self.layers[term.layer][0]
                total = self._sum(list(itertools.starmap(load, sources)), load(head))
                stored = self.code.replay(self.grid.work.normal_form, total)
                head.space.store(stored, *head.access(head.row(down), across))

    def _run_interior(self) -> None:
        """Each row of a tile lags a point behind the one above, so that none waits for another."""
        code, (rows, columns), (height, width) = self.code, self.interior, self.grid.tile
        views = [source for term, sources in self.wide for source in (*sources, (self.layers[term.layer][0], 0, 0))]
        downs = [rows.start]
        for lag in dict.fromkeys((height - 1, 0)):
            stop = code.choose((columns.start + lag).less(columns.stop), rows.stop - lag, rows.start)
            with code.loop(downs[-1], stop, lag + 1, downs) as down:
                anchors = {_row_key(view, k - up): view for view, up, _ in views for k in range(lag + 1)}
                run = functools.partial(
                    self._run_tile, {key: v.row(down + key[1]).opaque() for key, v in anchors.items()}
                )
                acrosses = [columns.start + lag]
                run(acrosses[0], [(row, wave - row) for wave in range(-lag, 0) for row in range(wave + lag + 1)])
                for waves in dict.fromkeys((width, 1)):
                    with code.loop(acrosses[-1], columns.stop - (waves - 1), waves, acrosses) as across:
                        run(across, [(row, wave - row) for wave in range(waves) for row in range(lag + 1)])
                run(columns.stop, [(row, wave - row) for wave in range(lag) for row in range(wave + 1, lag + 1)])

    def _run_tile(self, anchors: dict[tuple[int, int], Int], across: Int, points: list[tuple[int, int]]) -> None:
        known: dict[tuple[int, ...], Value] = {}

        def value(view: _View, row: int, column: int) -> Value:
            key = *_row_key(view, row), 0 if view.across == 0 else column
            if key not in known:
                known[key] = view.space.load(self.planes, *view.access(anchors[key[:2]], across + column))
            return known[key]

        for row, column in points:
            for layer, own in itertools.groupby(self.wide, lambda pair: pair[0].layer):
                head = self.layers[layer][0]
                total = None if self.grid.assigns[layer] else value(head, row, column)
                for _, sources in own:
                    total = self._sum([value(view, row - up, column - back) for view, up, back in sources], total)
                assert total
                known[id(head), row, column] = total = self.code.replay(self.grid.work.normal_form, total)
                head.space.store(total, *head.access(anchors[id(head), row], across + column))


def _row_key(view: _View, row: int) -> tuple[int, int]:
    return id(view), 0 if view.down == 0 else row


@functools.cache
def stencil_kernel(grid: Grid) -> int:
    return compile_kernel(repr(grid), LANES if grid.members else 1, lambda code: _Stencil(grid, code).emit())
