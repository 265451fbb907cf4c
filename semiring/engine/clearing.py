"""Finds the rules that set whole rows of a table, step by step. Those rows need not be zeroed first."""

from semiring.engine.lowering import Bundle, Lowered
from semiring.engine.records import ITEMS
from semiring.language.affine import Affine


def find_assignments(lowered: Lowered) -> None:
    interleaved = lowered.interleaved
    for store in lowered.stores:
        writers = [bundle for bundle in lowered.written if bundle.head.store is store]
        first = next((bundle for bundle in writers if bundle.steps), None)
        if (
            store.kind == ITEMS
            and len(store.shape) > 1
            and first
            and first.steps not in interleaved
            and _covers_a_row(first)
        ):
            before, after = writers[: writers.index(first)], writers[writers.index(first) + 1 :]
            runs_ahead = any(bundle.head in bundle.deferrals for bundle in after)
            first.assigns = (
                not runs_ahead
                and all(_is_behind(bundle, first) for bundle in before)
                and all(bundle.steps is not first.steps or _lead(bundle, first) == 0 for bundle in after)
            )
            for product in first.factored[1:]:
                product.assigns = first.assigns


def _lead(bundle: Bundle, first: Bundle) -> int | None:
    """How many rows one rule's head is past the other's at the same step, if that is fixed."""
    gap = bundle.head.coordinates[0] - first.head.coordinates[0]
    return None if gap.terms else gap.constant


def _is_behind(bundle: Bundle, first: Bundle) -> bool:
    """Whether a rule derives only a row that comes before any that `first` will reach."""
    assert first.steps
    row, step = first.head.coordinates[0], first.steps.step
    direction = row.terms[step]
    starts = [Affine({step: 1}) - least for least in first.step_bounds if least.terms.get(step) == 1]
    gaps = (
        (row + (start - Affine({step: 1})) * direction - bundle.head.coordinates[0]) * direction for start in starts
    )
    return any(not gap.terms and gap.constant > 0 for gap in gaps)


def _covers_a_row(bundle: Bundle) -> bool:
    """Whether each step reaches each cell of its own row, by one sum."""
    assert bundle.steps
    store, (row, *coordinates) = bundle.head.store, bundle.head.coordinates
    direction = row.terms.get(bundle.steps.step, 0)
    if bundle.listed or bundle.scanned or abs(direction) != 1 or len(row.variables) != 1:
        return False
    axes = list(bundle.axes)
    for number, (coordinate, size) in enumerate(zip(coordinates, store.sizes[1:], strict=True), 2):
        moving = [axis for axis in axes if axis in coordinate.variables]
        if len(moving) != 1 or coordinate.terms[moving[0]] != 1 or size is None:
            return False
        axes.remove(moving[0])
        low = coordinate - Affine({moving[0]: 1})
        lows, highs = [Affine({})], [size]
        if number == len(store.shape) and store.span_ends is not None:
            lows, highs = [*lows, -row], [*highs, store.span_ends - row]
        if not (any(map(low.is_same, lows)) and any(map((low + bundle.axes[moving[0]]).is_same, highs))):
            return False
    return True
