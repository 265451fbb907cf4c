"""What a search must know of a builder before it is compiled. All else it reads from a plan as it goes.

Rules that differ only in their constants have one form, so a builder that unrolls a loop needs no more code for that.
One with few rules has a script as well, which spares the search much of its reading.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from semiring.engine.lowering import Bundle, Lowered, Reference, Store


class Source(NamedTuple):
    """A stream, less its offsets; see `lowering.Stream`."""

    input: int
    indexed_axis: int
    coordinates: tuple[int, ...]
    slope: int
    """Of its table."""


class Place(NamedTuple):
    """A reference. A rule's variables are its step, and then its axes."""

    kind: int
    slopes: tuple[tuple[int, ...], ...]
    """[coordinate, variable]."""
    sources: tuple[Source, ...]


class Form(NamedTuple):
    head: Place
    operands: tuple[Place, ...]
    varies: tuple[bool, ...]
    """For each variable, whether it can be anything but 0."""
    listed: bool
    """Whether the first axis goes through a list of offsets."""


class Script(NamedTuple):
    """Of a builder with few rules, each of which can have its own code. Records go by their positions in a plan."""

    tables: tuple[tuple[tuple[int, int, int], ...], ...]
    """For each table that has rules, in order, (the rule, its form, its head)."""
    numbers: tuple[tuple[int, int], ...]
    """(position, value) of some that are the same in every plan."""


class Outline(NamedTuple):
    forms: tuple[Form, ...]
    input_ranks: tuple[int, ...]
    input_tables: tuple[tuple[int, tuple[Source, ...]], ...]
    """Each distinct (rank, sources) of the tables that hold inputs."""
    item_rank: int
    edge_width: int
    """Of explicit edges, with the head; 0 for rules."""
    script: Script | None = None
    skips: bool = False
    """Whether some table has so many rules that a search passes over them in runs; see `skipping`."""

    @property
    def width(self) -> int:
        """The most operands that an edge has."""
        return max([1, self.edge_width - 1, *(len(form.operands) for form in self.forms)])


def outline_of(
    lowered: Lowered, input_ranks: Mapping[str, int], edge_width: int
) -> tuple[Outline, list[int], list[int]]:
    """With the number of each rule's form, and of each table's among `input_tables`."""
    input_numbers = {name: number for number, name in enumerate(input_ranks)}

    def sources(store: Store) -> tuple[Source, ...]:
        return tuple(Source(input_numbers[s.input], s.indexed_axis, s.coordinates, store.slope) for s in store.streams)

    def form(bundle: Bundle) -> Form:
        variables = [bundle.steps.step if bundle.steps else None, *bundle.axes]

        def place(reference: Reference) -> Place:
            slopes = tuple(tuple(c.terms.get(v, 0) if v else 0 for v in variables) for c in reference.coordinates)
            if bundle.listed:  # a coordinate that the list gives is marked by a slope on its axis
                slopes = tuple(
                    (s[0], int(bool(s[1] or c.listed)), *s[2:])
                    for s, c in zip(slopes, reference.coordinates, strict=True)
                )
            return Place(reference.store.kind, slopes, sources(reference.store))

        varies = (bool(extent.terms) or extent.constant != 1 for extent in bundle.axes.values())
        return Form(
            place(bundle.head), tuple(map(place, bundle.operands)), (bool(bundle.steps), *varies), bundle.listed
        )

    forms: dict[Form, int] = {}
    tables: dict[tuple[int, tuple[Source, ...]], int] = {}
    of_rules = [forms.setdefault(form(bundle), len(forms)) for bundle in lowered.written]
    of_tables = [tables.setdefault((len(s.shape), sources(s)), len(tables)) if s.streams else 0 for s in lowered.stores]
    item_rank = max([0, *(len(form.head.slopes) for form in forms)])
    return Outline(tuple(forms), tuple(input_ranks.values()), tuple(tables), item_rank, edge_width), of_rules, of_tables


def solutions(form: Form) -> tuple[dict[int, list[int]], int]:
    """The variables that a head's coordinates fix, each as whole multiples of those over one divisor."""
    rank, divisor = len(form.head.slopes), 1
    rows = {variable: np.zeros(rank) for variable, varies in enumerate(form.varies) if not varies}
    for axis, slopes in [*enumerate(form.head.slopes)] * len(form.varies):
        unknown = [variable for variable, slope in enumerate(slopes) if slope and variable not in rows]
        if len(unknown) == 1 and not (form.listed and slopes[1]):
            known = sum(slopes[variable] * row for variable, row in rows.items())
            rows[unknown[0]] = ((np.arange(rank) == axis) - known) / slopes[unknown[0]]
            divisor *= abs(slopes[unknown[0]])
    return {variable: np.rint(row * divisor).astype(int).tolist() for variable, row in rows.items()}, divisor
