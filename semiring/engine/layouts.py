"""A batch's members, sorted by their lengths, and the plan of each."""

import functools
import math
from collections import Counter

import numpy as np

from semiring.engine.jobs import Job, jobs_of
from semiring.engine.lanes import LANES
from semiring.engine.plan import Plan
from semiring.engine.records import MEMBER, address
from semiring.engine.shelves import Shelf


class Layout:
    """All of a batch but its arrays. `own_plans` has the address of each member's plan, in `order`."""

    def __init__(
        self,
        longest: Plan,
        lengths: np.ndarray,
        is_batch: bool,
        order: np.ndarray,
        own_plans: np.ndarray,
        shelf: Shelf | None = None,
    ) -> None:
        """`lengths` is [member, which length]. Members with no shelf all have the `longest` plan."""
        self.longest, self.lengths, self.is_batch, self.shelf = longest, lengths, is_batch, shelf
        self.size, self.order, self.own_plans = len(order), order, own_plans
        self.known_plans = shelf.plans if shelf else {longest.address: longest}
        """By address: its own, and maybe others."""
        self.addresses = address(order), address(own_plans)
        self.template, self.goal_count = longest.template, longest.goal_count
        self.keys, self.looked_up = self.template.roles
        for template in {plan.template for plan in self.plans} if shelf and shelf.differs_in_roles else ():
            self.keys, self.looked_up = self.keys | template.keys, self.looked_up | template.looked_up
        ranks = self.template.input_ranks
        self.weights = {name: (number, ranks[name]) for number, name in enumerate(ranks) if name not in self.keys}
        """The number and the rank of each input of weights, given or not."""
        self._jobs: dict[tuple[int, bool, bool], list[Job]] = {}

    @functools.cached_property
    def plans(self) -> dict[Plan, int]:
        """With how many members have each."""
        if not self.shelf:
            return {self.longest: self.size}
        return {self.known_plans[plan]: count for plan, count in Counter(self.own_plans.tolist()).items()}

    @functools.cached_property
    def member_plans(self) -> list[Plan]:
        if not self.shelf:
            return [self.longest] * self.size
        return [self.known_plans[plan] for plan in self.own_plans[self.order.argsort()].tolist()]

    @functools.cached_property
    def lookups(self) -> dict[str, int]:
        """For each input that is only looked up, or copied to every member, how many cells that takes in all."""
        cells, direct = Counter[str](), set()
        for plan, count in self.plans.items() if self.keys else ():
            for store, size in zip(plan.template.stores, plan.tables["size"].tolist(), strict=True):
                is_copied_often = store.name not in plan.template.lowered.batched and not store.shifted
                if store.kind == MEMBER and (len(store.streams) > 1 or is_copied_often):
                    cells[store.name] += size * count
                elif store.streams:
                    direct.add(store.name)
        return {name: count for name, count in cells.items() if name not in direct}

    def jobs(self, least_cycles: int = 0, hosted: bool = True, in_lanes: bool = True) -> list[Job]:
        """Unless `hosted`, each member has a chart of its own lengths. Unless `in_lanes`, it runs alone."""
        if (jobs := self._jobs.get(key := (least_cycles, hosted, in_lanes))) is None:
            jobs = self._jobs[key] = jobs_of(self, self.shelf if hosted else None, least_cycles, in_lanes)
        return jobs


@functools.lru_cache(maxsize=256)
def layout_of_alike(plan: Plan, batch: int | None) -> Layout:
    size = 1 if batch is None else batch
    lengths = np.array([plan.lengths], np.int64).repeat(size, axis=0)
    return Layout(plan, lengths, batch is not None, np.arange(size), np.array([plan.address]).repeat(size))


def _by_nearness(lengths: np.ndarray) -> np.ndarray:
    """An order in which each block's members are near in all their lengths: by slabs of the last, then by the rest."""
    order, size = np.lexsort(lengths.T), len(lengths)
    if lengths.shape[1] == 1 or size < 4 * LANES:
        return order
    spread = lengths.item(order.item(-1), -1) - lengths.item(order.item(0), -1)
    if size > 4 * LANES * spread:  # then each of the last length's values has blocks to itself
        return order
    slabs = np.arange(-size, 0) // (LANES * round(math.sqrt(size / LANES)))
    return order[np.lexsort((*lengths.take(order, axis=0).T[::-1], slabs))]


def layout_by_lengths(shelf: Shelf, lengths: np.ndarray) -> Layout:
    own_plans = shelf.addresses(lengths, order := _by_nearness(lengths))
    longest = shelf.plans[own_plans.item(-1)]
    if own_plans.item(0) == longest.address and (own_plans == longest.address).all():
        return layout_of_alike(longest, len(order))
    return Layout(longest, lengths, True, order, own_plans, shelf)
