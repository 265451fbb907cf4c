"""Lets a span-like rule serve several steps in one sweep over the chart, whose bandwidth is its limit.

At width w such a rule reads spans of every smaller width, and in the outside pass it writes to them all. But a span
much narrower than w was complete many steps ago, and its outside value is not read for many steps yet. So a run of
steps takes the splits that have only such spans together, at its lowest step, and sums over the run in registers.
Only the few other splits are left to each step.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from semiring.engine.lowering import Bundle, Lowered, Part, Reference
from semiring.engine.records import ITEMS
from semiring.language.affine import Affine, Role, Variable

RUN = 4
"""Steps in a run; a power of two."""
LONG = 36
"""The length from which this pays."""
_LEAST_EXTENT = 8
_WITHIN = Variable(Role.INDEX, -1)
"""A step's place in its run."""


def _deferrals(lowered: Lowered) -> Iterator[tuple[Bundle, Reference, list[Part]]]:
    for written in lowered.written:
        for bundle in (written, *written.factored[:1]) if not (written.listed or written.scanned) else ():
            if spans := _Spans.of(lowered, bundle):
                if not written.rescaling and (parts := spans.inside()):
                    yield bundle, bundle.head, parts
                for operand in () if bundle.factored else bundle.operands:
                    if parts := spans.outside(operand):
                        yield bundle, operand, parts


def can_defer(lowered: Lowered) -> bool:
    return any(_deferrals(lowered))


def defer(lowered: Lowered) -> None:
    for bundle, reference, parts in _deferrals(lowered):
        bundle.deferrals[reference] = parts


def _alone(variable: Variable) -> Affine:
    return Affine({variable: 1})


def _put(expression: Affine, values: Mapping[Variable, Affine]) -> Affine:
    terms = (values.get(variable, _alone(variable)) * factor for variable, factor in expression.terms.items())
    return sum(terms, Affine({}, expression.constant))


@dataclass
class _Spans:
    """A bundle in which, as the step grows, there are fewer starts and more splits. w is a run's lowest step."""

    lowered: Lowered
    bundle: Bundle
    step: Variable
    start: Variable
    split: Variable

    @staticmethod
    def of(lowered: Lowered, bundle: Bundle) -> "_Spans | None":
        if not bundle.steps:
            return None
        step = bundle.steps.step
        moving = sorted(
            (a for a in bundle.axes if step in bundle.axes[a].terms), key=lambda a: bundle.axes[a].terms[step]
        )
        if [bundle.axes[a].terms[step] for a in moving] != [-1, 1] or (bundle.axes[moving[1]] - _alone(step)).terms:
            return None
        return _Spans(lowered, bundle, step, *moving)

    def _extent(self, axis: Variable, phase: int) -> Affine:
        return _put(self.bundle.axes[axis], {self.step: _alone(self.step) + phase})

    def _derived(self, operand: Reference) -> Affine | None:
        """The step that derived an item, which is when the outside pass will read it; None if that is unclear."""
        times = []
        for writer in self.lowered.written if operand.store.kind == ITEMS and operand.coordinates else ():
            if writer.head.store is operand.store and writer.steps is self.bundle.steps:
                row = writer.head.coordinates[0]
                sign = row.terms.get(self.step, 0)
                if abs(sign) != 1 or writer.rescaling or not (row - Affine({self.step: sign})).is_size:
                    return None
                times.append((operand.coordinates[0] - row) * sign + _alone(self.step))
        if not times or not all(time.same_terms(times[0]) for time in times):
            return None
        return max(times, key=lambda time: time.constant)

    def _part(
        self,
        phase: int,
        start_at: Affine,
        split_at: Affine,
        starts: Affine,
        splits: Affine,
        shared: Affine,
        whole: bool = False,
    ) -> Bundle:
        """Edges of the step that is `phase` above w, or of the `whole` run. All are given in terms of w.

        A run is cut up only if it has enough of the splits that its steps will take together: `shared` of them.
        """
        bundle, w = self.bundle, _alone(self.step)
        own = bundle.step_conditions
        conditions = [*own, *(_put(condition, {self.step: w + RUN - 1}) for condition in own)]
        conditions += [shared - _LEAST_EXTENT, self._extent(self.start, RUN - 1) - _LEAST_EXTENT]
        at, back = w + (_alone(_WITHIN) if whole else phase), {self.step: w - phase}
        values = {self.step: at, self.start: start_at, self.split: split_at}
        head, *operands = (
            Reference(reference.store, tuple(_put(_put(c, values), back) for c in reference.coordinates))
            for reference in bundle.references
        )
        extents = bundle.axes | {self.start: starts, self.split: splits} | ({_WITHIN: Affine({}, RUN)} if whole else {})
        axes = {axis: _put(extent, back) for axis, extent in extents.items()}
        return Bundle(
            head, tuple(operands), axes, bundle.steps, tuple(_put(condition, back) for condition in conditions)
        )

    def inside(self) -> list[Part]:
        """The middle splits, whose operands were all derived before w, go together."""
        bundle, (w, i, k) = self.bundle, map(_alone, (self.step, self.start, self.split))
        low, high = 0, self._extent(self.split, 0)
        for operand in (operand for operand in bundle.operands if not operand.store.streams):
            derived = self._derived(operand)
            if derived is not None and not (derived - k).terms:
                high = w + min(high.constant, -derived.constant)
            elif derived is not None and not (derived - w + k).terms:
                low = max(low, RUN + derived.constant)
            else:
                return []
        if self.split in bundle.head.variables or not bundle.head.tells_apart([self.step, self.start]):
            return []
        middle, kept = high - low, self._extent(self.start, RUN - 1)
        parts = [Part(0, self._part(0, i, k + low, kept, middle, middle, whole=True), is_first=True)]
        for phase in range(RUN):
            starts, splits = self._extent(self.start, phase), self._extent(self.split, phase)
            parts += [
                Part(phase, self._part(phase, i + kept, k, starts - kept, splits, middle), is_first=True),
                Part(phase, self._part(phase, i, k, kept, Affine({}, low), middle)),
                Part(phase, self._part(phase, i, k + high, kept, splits - high, middle)),
            ]
        return _not_empty(parts)

    def outside(self, operand: Reference) -> list[Part]:
        """The splits at which this operand is too narrow for the run to read wait for its last step, which is w."""
        derived, (w, i, k, d) = self._derived(operand), map(_alone, (self.step, self.start, self.split, _WITHIN))
        if derived is None:
            return []

        def ordered(split: Affine, phase: Affine | int) -> Affine:
            """Splits in the order of their operands' steps."""
            return split if derived.terms.get(self.split) == 1 else self._extent(self.split, 0) + phase - 1 - split

        lag = _put(derived, {self.split: ordered(k, 0)}) - k
        if lag.terms:
            return []
        waiting = w + min(-lag.constant, self._extent(self.split, 0).constant)
        kept, position = self._extent(self.start, RUN - 1), self.bundle.operands.index(operand)
        for from_the_end in (0, 1):  # whichever keeps the operand's cell the same through a run
            whole = self._part(0, i + (RUN - 1 - d) * from_the_end, ordered(k, d), kept, waiting, waiting, whole=True)
            if _WITHIN in whole.operands[position].variables:
                continue
            parts = [Part(0, whole)]
            for phase in range(RUN):
                starts, soon = self._extent(self.start, phase), self._extent(self.split, phase) - waiting
                spare = i if from_the_end else i + kept
                parts += [
                    Part(phase, self._part(phase, i, ordered(k + waiting, phase), starts, soon, waiting)),
                    Part(phase, self._part(phase, spare, ordered(k, phase), starts - kept, waiting, waiting)),
                ]
            return _not_empty(parts)
        return []


def _not_empty(parts: list[Part]) -> list[Part]:
    return [part for part in parts if all(extent.terms or extent.constant > 0 for extent in part.bundle.axes.values())]
