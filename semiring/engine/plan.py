"""Plans: the numbers that a builder's bundles take at given lengths."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from semiring.engine import records
from semiring.engine.records import HEADER, REFERENCE, RULE, TABLE
from semiring.language.cells import MAX_RANK

if TYPE_CHECKING:
    from semiring.engine.template import Template

_BOUNDS = slice(records.position(HEADER, "shared_end"), records.position(HEADER, "chart_end") + 1)


@dataclass(eq=False)
class Plan:
    template: "Template"
    lengths: tuple[int, ...]
    numbers: np.ndarray
    held: list[np.ndarray] = field(default_factory=list)
    """Arrays whose addresses are among the numbers: of explicit edges, first the goals and then the `choices`."""
    used: Any = None
    """For each cell of an input, whether a rule uses it. If all are used, only the shared ones are kept."""

    def __post_init__(self) -> None:
        self.address = records.address(self.numbers)
        self.numbers[self.template.address_fields] = self.template.section_bytes + self.address

    header = functools.cached_property(lambda self: self.section(HEADER)[0])
    tables = functools.cached_property(lambda self: self.section(TABLE))
    rules = functools.cached_property(lambda self: self.section(RULE))
    references = functools.cached_property(lambda self: self.section(REFERENCE))

    def measure(self) -> "Plan":
        """Call this once its tables are placed."""
        self.shared_cells, self.input_cells, _, goal, goal_end, chart_end = self.numbers[_BOUNDS].tolist()
        self.chart_cells, self.goal_count = chart_end - self.shared_cells, goal_end - goal
        return self

    def section(self, record: np.dtype[Any]) -> np.ndarray:
        start, stop = self.template.sections[record]
        return self.numbers[start:stop].view(record) if record.names else self.numbers[start:stop].reshape(-1, MAX_RANK)

    @functools.cached_property
    def edge_count(self) -> int:
        """With the one that leads to each goal."""
        total = int(self.header["choices"][-1]) + self.goal_count * bool(self.template.edge_width)
        for rule in self.rules[: self.header["written_rules"]]:
            at_0, slopes = rule["extents"][: 2 * rule["axes"]].reshape(-1, 2).T
            total += int((at_0 + slopes * np.arange(rule["start"], rule["stop"])[:, None]).prod(axis=1).sum())
        return total
