"""Plans that compiled code can find by their lengths, so that a batch of many shapes needs no Python for each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from semiring.compilation import brief, inner
from semiring.engine.linking import signed
from semiring.engine.plan import Plan
from semiring.engine.planning import host_plan
from semiring.engine.template import Template
from semiring.threads import preparing

OWN = 0
"""A key is OWN for the plan that the builder gives, or for a host the `id` of its template; and then the lengths."""
NO_HOST = -1
"""Stands for the address of a host that cannot be."""


class Shelf:
    """It only grows. `slots` is a hash table, whose rows are a plan's address, or NO_HOST, or 0; and then its key."""

    def __init__(self, plan: Callable[[tuple[int, ...]], Plan], length_count: int) -> None:
        self._plan, self._by_key = plan, dict[tuple[int, ...], Plan | None]()
        self.slots = np.zeros((64, 2 + length_count), np.int64)
        self.plans: dict[int, Plan] = {}
        """By address."""
        self._templates: dict[int, Template] = {}
        self.differs_in_roles = False
        """Whether its templates disagree on those of their inputs."""

    def addresses(self, lengths: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Of the own plans of these members."""
        found, key, done = np.empty(len(order), np.int64), np.zeros(1 + lengths.shape[1], np.int64), 0
        while (done := _find_own(self.slots, lengths, order, key, found, done)) < len(order):
            self.add(key)
        return found

    def add(self, key: np.ndarray) -> None:
        owner, *lengths = words = tuple(key.tolist())
        with preparing:
            if owner == OWN:
                plan: Plan | None = self._plan(tuple(lengths))
            else:
                plan = host_plan(self._templates[owner], tuple(lengths), self._by_key.get((OWN, *lengths)))
            if plan := self._by_key.setdefault(words, plan):
                self._keep(plan)
            rows, slots = np.array([[plan.address if plan else NO_HOST, *words]]), self.slots
            if 2 * len(self._by_key) > len(slots):
                rows, slots = np.vstack([slots[slots[:, 0] != 0], rows]), np.zeros((4 * len(slots), len(rows[0])), int)
            _insert(slots, rows)
            self.slots = slots

    def _keep(self, plan: Plan) -> None:
        self.plans[plan.address], template = plan, plan.template
        if id(template) not in self._templates:
            self._templates[id(template)] = template
            self.differs_in_roles |= template.roles != next(iter(self._templates.values())).roles


@inner
def slot_of(slots: Any, key: Any) -> int:
    """The row that has this key, or else the empty one where it belongs."""
    slot, is_other = 0, True
    for k in range(len(key)):
        slot = (slot + key[k]) * 0x2545F4914F6CDD1D
    slot >>= 32
    while is_other:
        slot, is_other = (slot + 1) & (len(slots) - 1), False
        for k in range(len(key) if slots[slot, 0] else 0):
            is_other |= slots[slot, 1 + k] != key[k]
    return slot


@brief
def _insert(slots: Any, rows: Any) -> None:
    for row in range(len(rows)):
        slot = slot_of(slots, rows[row, 1:])
        for k in range(rows.shape[1]):
            slots[slot, k] = rows[row, k]


@brief
def _find_own(slots: Any, lengths: Any, order: Any, key: Any, found: Any, first: int) -> int:
    """Stops at a member whose plan is missing, and leaves its key."""
    for place in range(first, len(order)):
        for k in range(1, len(key)):
            key[k] = lengths[order[place], k - 1]
        found[place] = slots[slot_of(slots, key), 0]
        if not found[place]:
            return place
    return signed(len(order))
