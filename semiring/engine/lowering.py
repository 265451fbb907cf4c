"""From a traced recurrence to stored tables and the bundles over them. They serve any lengths that pass its guards."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from semiring.engine.bands import narrow_tables, split_loops
from semiring.engine.records import ABSENT, GOAL, ITEMS, MEMBER, ONE, PART, PEAK, SHARED, TOTAL
from semiring.language.affine import Affine, Role, Variable
from semiring.language.cells import MAX_RANK, Cell, Rule, Site, Table
from semiring.language.rules import Recurrence, Steps

_SUMMED_AGAIN = 6  # so few terms are quicker to add twice than to keep


class Stream(NamedTuple):
    """How a table's cell finds a cell of an input: on each axis, one of the table's coordinates (or -1) plus an offset.

    A table's first stream is its weights. Each other is a key, whose value is added on the weights' `indexed_axis`.
    """

    input: str
    indexed_axis: int
    coordinates: tuple[int, ...]
    offsets: tuple[int, ...]


@dataclass(eq=False)
class Store:
    """A table as it lies in memory."""

    name: str
    kind: int
    shape: tuple[Affine, ...]
    streams: tuple[Stream, ...] = ()
    skew: np.ndarray | None = None
    """The integer matrix that takes a cell's indices to its coordinates, if the two differ."""
    shifted: bool = False
    slope: int = 0
    """Of its diagonal, if it holds only a band; see `bands`."""

    @property
    def sizes(self) -> list[Affine | None]:
        """Of each coordinate that is one of the indices; None for one that is made of several."""
        rows = np.eye(len(self.shape), dtype=int) if self.skew is None else np.abs(self.skew)
        return [self.shape[row.argmax()] if row.sum() == 1 else None for row in rows]

    @property
    def span_ends(self) -> Affine | None:
        """In a table of spans, whose first coordinate plus its last is an index, the size of that index."""
        if self.skew is None or self.slope:
            return None
        end = self.skew[0] + self.skew[-1]
        return self.shape[end.argmax()] if sorted(end) == [0] * (len(self.shape) - 1) + [1] else None

    def coordinates(self, indices: Sequence[Affine]) -> tuple[Affine, ...]:
        if self.skew is None:
            return tuple(indices)
        rows = self.skew.tolist()
        return tuple(sum((i * c for i, c in zip(indices, row, strict=True) if c), Affine({})) for row in rows)


@dataclass(eq=False)
class Reference:
    store: Store
    coordinates: tuple[Affine, ...]

    def __post_init__(self) -> None:
        self.move_to(self.coordinates)

    def move_to(self, coordinates: tuple[Affine, ...]) -> None:
        self.coordinates, self.variables = coordinates, set[Variable]().union(*(own.variables for own in coordinates))

    @property
    def upright(self) -> tuple[Affine, ...]:
        """Its coordinates as they would be if its table were no band."""
        if not self.store.slope:
            return self.coordinates
        down, across, *others = self.coordinates
        return down, across + down * self.store.slope, *others

    def tells_apart(self, variables: Collection[Variable]) -> bool:
        """Whether each choice of values for these has a cell of its own."""
        slopes = [[coordinate.terms.get(variable, 0) for variable in variables] for coordinate in self.coordinates]
        return not variables or (bool(slopes) and np.linalg.matrix_rank(slopes) == len(variables))

    def is_contiguous(self, variable: Variable) -> bool:
        *outer, last = self.coordinates or (Affine({}),)
        return last.terms.get(variable) == 1 and not any(variable in coordinate.variables for coordinate in outer)


@dataclass(eq=False)
class Bundle:
    """A rule's edges, over stores."""

    head: Reference
    operands: tuple[Reference, ...]
    axes: dict[Variable, Affine]
    steps: Steps | None = None
    conditions: tuple[Affine, ...] = ()
    rule: Rule | None = None
    factored: tuple["Bundle", ...] = ()
    """The same edges as a sum and then a product, so that the outside pass need not sum again."""
    rescaling: "Rescaling | None" = None
    """What follows this bundle within its step."""
    deferrals: dict[Reference, list["Part"]] = field(default_factory=dict)
    """For the head's inside values, or an operand's outside values, the same edges in parts; see `deferral`.
    The first part's steps are those at which runs start."""
    assigns: bool = False
    """Whether it is the first to reach its heads, which are not zeroed."""

    @property
    def references(self) -> tuple[Reference, ...]:
        return (self.head, *self.operands)

    @property
    def step_bounds(self) -> list[Affine]:
        """Each is 0 or more at the steps that its loop and its conditions allow."""
        if not self.steps:
            return list(self.conditions)
        step = Affine({self.steps.step: 1})
        return [step - self.steps.start, self.steps.stop - 1 - step, *self.conditions]

    @property
    def step_conditions(self) -> list[Affine]:
        """Each is 0 or more at the steps at which it has edges."""
        return [*self.step_bounds, *(extent - 1 for extent in self.axes.values())]

    @property
    def listed(self) -> bool:
        return bool(self.rule and self.rule.listed)

    @property
    def scanned(self) -> bool:
        return bool(self.rule and self.rule.scanned)

    @property
    def interleaved(self) -> bool:
        return bool(self.rule and self.rule.interleaved)


class Part(NamedTuple):
    phase: int
    """Its place in a run of steps."""
    bundle: Bundle
    is_first: bool = False
    """Whether no other part has reached its heads."""


class Rescaling(NamedTuple):
    """Cells of which every derivation uses exactly one: `measure` takes their size, and `apply` divides it out."""

    measure: Bundle
    apply: Bundle


@dataclass
class Lowered:
    stores: list[Store]
    written: list[Bundle]
    """One for each rule, in the order in which they run."""
    one: Reference
    batched: Collection[str] = ()
    """The inputs of which each member has its own cells."""
    shifts: list[Rescaling] = field(default_factory=list)

    @property
    def interleaved(self) -> set[Steps | None]:
        """The loops that can run only as stencils."""
        return {bundle.steps for bundle in self.written if bundle.interleaved}

    @property
    def bundles(self) -> list[Bundle]:
        rescalings = self.shifts + [bundle.rescaling for bundle in self.written if bundle.rescaling]
        derived = [part for bundle in self.written for part in bundle.factored]
        derived += [p.bundle for whole in self.written + derived for parts in whole.deferrals.values() for p in parts]
        return self.written + derived + [bundle for rescaling in rescalings for bundle in rescaling]


def lower(recurrence: Recurrence, goal: Table, batched: Collection[str], absent: Collection[str]) -> Lowered:
    """`batched` names the inputs of which each member has its own, and `absent` those that were not given."""
    stores: dict[object, Store] = {}
    naming: dict[Table, list[Rule]] = defaultdict(list)
    for rule in recurrence.rules:
        for table in {cell.table for cell in (rule.head, *rule.operands)}:
            naming[table].append(rule)
    for table in recurrence.tables:
        kind = GOAL if table is goal else ITEMS
        stores[table] = Store(table.name, kind, _shape(table), skew=_skew(table, naming[table]))

    def refer(cell: Cell, site: Site) -> Reference:
        if not cell.table.is_input:
            return Reference(stores[cell.table], stores[cell.table].coordinates(cell.indices))
        streams, coordinates, shape = _streams(cell)
        if len(shape) > MAX_RANK:
            raise site.error(f"a lookup may have up to {MAX_RANK} different indices")
        if any(key.table.name in absent for key in cell.keys):
            raise site.error(f"a lookup in {cell.table.name} needs an integer input that was not given")
        name = cell.table.name
        is_own = name in batched or cell.keys or any(size.terms for size in shape)  # a member's lengths may cut it
        kind = ABSENT if name in absent else MEMBER if is_own else SHARED
        return Reference(stores.setdefault(streams, Store(name, kind, shape, streams)), coordinates)

    one = Store("one", ONE, ())
    lowered = Lowered([one], [], Reference(one, ()), batched)
    for rule in recurrence.rules:
        head, *operands = (refer(cell, rule.site) for cell in (rule.head, *rule.operands))
        lowered.written.append(Bundle(head, tuple(operands), rule.axes, rule.steps, rule.conditions, rule))
    lowered.stores += stores.values()
    promised = {table.name for table, _ in recurrence.promises}
    split_loops(lowered.written, promised)
    narrow_tables(lowered.written, promised)
    for bundle in lowered.written:
        _factor(bundle, lowered.stores)
    for table, axis in recurrence.promises:
        if table.is_input:
            _shift(lowered, table, axis)
        else:
            _rescale(lowered, stores[table], axis)
    lowered.stores.sort(key=lambda store: (store.kind, store.shifted))
    return lowered


def whole_input(table: Table, kind: int) -> Store:
    rank = len(table.shape)
    return Store(table.name, kind, _shape(table), (Stream(table.name, -1, tuple(range(rank)), (0,) * rank),))


def _shape(table: Table) -> tuple[Affine, ...]:
    return tuple(map(Affine.of, table.shape))


def _streams(cell: Cell) -> tuple[tuple[Stream, ...], tuple[Affine, ...], tuple[Affine, ...]]:
    """(streams, coordinates, shape) of the store that holds this cell of an input.

    A lookup gets a store with one axis for each of its indices that differs from the rest by more than a constant.
    """
    if not cell.keys:
        store = whole_input(cell.table, MEMBER)
        return store.streams, cell.indices, store.shape
    coordinates: list[Affine] = []
    shape: list[Affine] = []

    def place(index: Affine | Cell, size: Affine) -> tuple[int, int]:
        if isinstance(index, Cell):
            return -1, 0
        if not index.variables or (not size.terms and size.constant == 1):
            return -1, 0 if index.variables else index.constant
        for number, coordinate in enumerate(coordinates):
            if coordinate.same_terms(index):
                return number, index.constant - coordinate.constant
        coordinates.append(index)
        shape.append(size)
        return len(coordinates) - 1, 0

    def stream(part: Cell, indexed_axis: int) -> Stream:
        places = list(map(place, part.indices, _shape(part.table)))
        return Stream(part.table.name, indexed_axis, tuple(p[0] for p in places), tuple(p[1] for p in places))

    keys = [stream(index, axis) for axis, index in enumerate(cell.indices) if isinstance(index, Cell)]
    return (stream(cell, -1), *keys), tuple(coordinates), tuple(shape)


def typical(size: Affine) -> int:
    """A size's value for choosing among layouts and loops: lengths of 32, halfway through their steps."""
    return max(1, size.constant + sum(c * (32 if v.role is Role.LENGTH else 16) for v, c in size.terms.items()))


def _skew(table: Table, rules: list[Rule]) -> np.ndarray | None:
    """Lay a table out so that the index along which most work can be vectorised is contiguous.

    For spans that index moves both ends at once, which gives [width, start]. Axes that move with the step go first.
    """
    votes: Counter[tuple[int, ...]] = Counter()
    moves = ([i.terms.get(r.steps.step, 0) for i in r.head.indices] for r in rules if r.head.table is table and r.steps)
    stepping = np.array(next(filter(any, moves), [0] * len(table.shape)), np.int64)
    for rule in rules:
        work = math.prod(map(typical, rule.axes.values())) * (16 if rule.steps else 1)
        for cell in (cell for cell in (rule.head, *rule.operands) if cell.table is table):
            for variable, extent in list(rule.axes.items())[rule.listed or rule.scanned :]:
                along = tuple(index.terms.get(variable, 0) for index in cell.indices)
                # Such as a grid's first column, which must not turn the whole table on its side.
                is_border = not rule.steps and (np.abs(along) == np.abs(stepping)).all()
                if any(variable in index.terms for index in rule.head.indices) and not is_border:
                    votes[along] += work * min(typical(extent), 16)
    direction = next((d for d, _ in sorted(votes.items(), key=lambda v: (-v[1], v[0])) if 1 in d), None)
    if direction is None:
        return None
    pivot, identity = direction.index(1), np.eye(len(direction), dtype=np.int64)
    rows = [identity[a] - direction[a] * identity[pivot] for a in range(len(direction)) if a != pivot]
    skew = np.array([*sorted(rows, key=lambda row: row @ stepping == 0), identity[pivot]])
    return None if (skew == identity).all() else skew


def _factor(bundle: Bundle, stores: list[Store]) -> None:
    summed = bundle.axes.keys() - bundle.head.variables
    operands = [operand for operand in bundle.operands if operand.store.kind != ABSENT]
    varying = tuple(operand for operand in operands if operand.variables & summed)
    fixed = tuple(operand for operand in operands if not operand.variables & summed)
    if len(varying) < 2 or not fixed or bundle.listed or bundle.scanned:
        return
    terms = [bundle.axes[variable] for variable in summed]
    if not any(size.terms for size in terms) and math.prod(size.constant for size in terms) <= _SUMMED_AGAIN:
        return
    kept = {variable: extent for variable, extent in bundle.axes.items() if variable not in summed}
    if not bundle.head.tells_apart([*kept, *([bundle.steps.step] if bundle.steps else [])]):
        return  # two of the sums would share a cell
    stores.append(replace(bundle.head.store, kind=PART))
    part = Reference(stores[-1], bundle.head.coordinates)
    nonempty = (*bundle.conditions, *(bundle.axes[variable] - 1 for variable in summed))
    bundle.factored = (
        Bundle(part, varying, bundle.axes, bundle.steps, bundle.conditions, assigns=True),
        Bundle(bundle.head, (part, *fixed), kept, bundle.steps, nonempty),
    )


def _rescaling(
    lowered: Lowered, store: Store, kind: int, axis: int, at: Affine | None, steps: Steps | None
) -> Rescaling:
    axes = {Variable(Role.INDEX, a): size for a, size in enumerate(store.shape) if at is None or a != axis}
    indices = [Affine({variable: 1}) for variable in axes]
    if at is not None:
        indices.insert(axis, at)
    lowered.stores.append(Store(store.name, kind, (store.shape[axis],)))
    size, cells = Reference(lowered.stores[-1], (indices[axis],)), Reference(store, store.coordinates(indices))
    inside = () if at is None else (at, store.shape[axis] - 1 - at)
    return Rescaling(Bundle(size, (cells,), axes, steps, inside), Bundle(cells, (cells, size), axes, steps, inside))


def _shift(lowered: Lowered, table: Table, axis: int) -> None:
    """Take each group's greatest score out of an input."""
    stores = [store for store in lowered.stores if store.streams and store.name == table.name]
    if len(stores) == 1 and (store := stores[0]).kind == MEMBER and len(store.streams) == 1 and not store.shifted:
        store.shifted = True
        lowered.shifts.append(_rescaling(lowered, store, PEAK, axis, None, None))


def _rescale(lowered: Lowered, store: Store, axis: int) -> None:
    """Rescale items within the last loop that derives them, if each step derives one slice from earlier slices."""
    writers = [bundle for bundle in lowered.written if bundle.head.store is store]
    if not writers or not writers[-1].steps or writers[-1].rescaling or writers[-1].steps in lowered.interleaved:
        return
    last, steps = writers[-1], writers[-1].steps
    assert last.rule
    at = last.rule.head.indices[axis]
    direction = at.terms.get(steps.step, 0)
    if not direction or any(variable.role is Role.INDEX for variable in at.variables):
        return
    first = at + (steps.start - Affine({steps.step: 1})) * direction
    loop_end = max(number for number, bundle in enumerate(lowered.written) if bundle.steps is steps)
    for number, bundle in enumerate(lowered.written[: loop_end + 1]):
        assert bundle.rule
        for reference, cell in zip(bundle.references, (bundle.rule.head, *bundle.rule.operands), strict=True):
            is_head, in_loop = reference is bundle.head, bundle.steps is steps
            if reference.store is not store or (is_head and not in_loop):
                continue
            # A slice must not be read before it is rescaled: not by an earlier loop, nor by an earlier step.
            latest, index = at if in_loop else first, cell.indices[axis]
            lag, least = (latest.constant - index.constant) * direction, number <= lowered.written.index(last)
            if not index.same_terms(latest) or (lag != 0 if is_head else lag < least):
                return
    last.rescaling = _rescaling(lowered, store, TOTAL, axis, at, steps)
