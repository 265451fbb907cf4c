"""A batch as one list of edges, in which each cell of an input is a leaf. Its items can then be split and dropped."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from semiring import limits
from semiring.engine.batch import Batch
from semiring.engine.expansion import Expansion, expand
from semiring.engine.explicit import Edges, binarised
from semiring.engine.finding import cells_by_input
from semiring.engine.plan import Plan
from semiring.explicit import hypergraph_of
from semiring.hypergraph import Hypergraph
from semiring.language.cells import MAX_RANK
from semiring.runs import starts_of

INPUT, MEMBER, INDICES = range(3)
"""The columns of a leaf."""
BYTES_AN_EDGE = 250  # for each operand, at the peak of splitting


class Unfolded(NamedTuple):
    edges: Edges
    """There is a goal for each member, and the weighted edges are the leaves."""
    leaves: np.ndarray

    @staticmethod
    def of(graph: Hypergraph) -> "Unfolded":
        """Cells that are forbidden are left out for good."""
        layout = graph._batch.layout
        edges = sum(plan.edge_count * count for plan, count in layout.plans.items()) * layout.goal_count
        limits.CHART_BYTES.check(BYTES_AN_EDGE * edges * layout.template.outline.width, "listing the edges")
        expansions = {plan: expand(plan) for plan in layout.plans}
        parts = [_of_owner(graph._batch, owner, expansions) for owner in range(graph.size)]
        return Unfolded.joined(parts, layout.goal_count).trimmed()

    @staticmethod
    def empty() -> "Unfolded":
        """Of a member with no derivation."""
        none = np.zeros((0, INDICES + MAX_RANK), int)
        return Unfolded(Edges(none[:, 0], none[:, :1], 0, 1, np.zeros(1, int)), none)

    @staticmethod
    def joined(parts: Sequence["Unfolded"], goal_count: int) -> "Unfolded":
        """Each has one goal, and so many in a row are of one member."""
        starts, width = starts_of([edges.items for edges, _ in parts]), max(edges.tails.shape[1] for edges, _ in parts)
        of_leaves, others = [], []
        for (edges, _), start in zip(parts, starts, strict=False):
            rows = np.full((len(edges.heads), 1 + width), -1, np.int32)
            rows[:, 0] = edges.heads + start
            rows[:, -edges.tails.shape[1] :] = edges.tails + start * (edges.tails >= 0)
            of_leaves.append(rows[: edges.weighted])
            others.append(rows[edges.weighted :])
        rows, leaves = np.concatenate(of_leaves + others), np.concatenate([leaves for _, leaves in parts])
        leaves[:, MEMBER] = np.repeat(np.arange(len(parts)) // goal_count, list(map(len, of_leaves)))
        goals = np.concatenate([edges.goals for edges, _ in parts]) + starts[:-1]
        return Unfolded(Edges(rows[:, 0], rows[:, 1:], len(leaves), int(starts[-1]), goals), leaves)

    def requiring(self, marked: np.ndarray, members: np.ndarray) -> "Unfolded":
        """The marked members' derivations must use a marked leaf: each item gets a twin that has used one."""
        heads, tails, count, items, goals = self.edges
        twinned = np.indices((2,) * tails.shape[1]).reshape(tails.shape[1], -1).T
        possible = ((tails[count:, None] >= 0) | (twinned == 0)).all(axis=2)
        heads = np.append(heads[:count] + items * marked, (heads[count:, None] + items * twinned.max(axis=1))[possible])
        tails = np.vstack([tails[:count], (tails[count:, None] + items * twinned)[possible]])
        return Unfolded(Edges(heads, tails, count, 2 * items, goals + items * members), self.leaves).trimmed()

    def trimmed(self) -> "Unfolded":
        """Without what no derivation uses."""
        heads, tails, count, items, goals = self.edges
        every_edge = hypergraph_of(self.edges._replace(weighted=len(heads)), True, np.zeros(len(heads)))
        kept = every_edge.max_marginals()["weight"] > -np.inf
        used = np.zeros(items, bool)
        used[heads[kept]] = used[goals] = True
        numbers = np.append(used.cumsum() - 1, -1).astype(np.int32)  # the last is for no tail
        edges = Edges(
            numbers[heads[kept]], numbers[tails[kept]], int(kept[:count].sum()), int(used.sum()), numbers[goals]
        )
        return Unfolded(edges, self.leaves[kept[:count]])

    def of_member(self, member: int) -> "Unfolded":
        edges, leaves = self._replace(edges=self.edges._replace(goals=self.edges.goals[[member]])).trimmed()
        leaves[:, MEMBER] = 0
        return Unfolded(edges, leaves)


def _of_owner(batch: Batch, owner: int, expansions: Mapping[Plan, Expansion]) -> Unfolded:
    member, goal = divmod(owner, batch.layout.goal_count)
    plan = batch.layout.member_plans[member]
    (heads, operands), one, items = expansions[plan], plan.input_cells, int(plan.header["goal_end"])
    is_allowed, leaves, leaf_items = np.arange(items) >= one, [np.zeros((0, INDICES + MAX_RANK), int)], [heads[:0]]
    used = np.flatnonzero(np.bincount(operands[operands < one]))
    for name, (cells, indices) in cells_by_input(batch, plan, member, used).items():
        kept = np.flatnonzero((indices >= 0).all(axis=1))
        kept = kept[batch.arrays[name].take(batch.offsets(name, np.full(len(kept), member), indices[kept])) > -np.inf]
        leaves.append(rows := np.zeros((len(kept), INDICES + MAX_RANK), int))
        rows[:, INPUT], rows[:, INDICES : INDICES + indices.shape[1]] = batch.layout.weights[name][0], indices[kept]
        leaf_items.append(cells[kept])
        is_allowed[cells[kept]] = True
    is_live = np.logical_and.reduce(is_allowed[operands.T])
    heads, operands = heads[is_live], operands.compress(is_live, axis=0)
    count, is_tail = sum(map(len, leaves)), operands != one
    arities, goals = np.append(np.zeros(count, int), is_tail.sum(axis=1)), np.array([plan.header["goal"] + goal])
    edges = binarised(np.concatenate([*leaf_items, heads]), arities, operands[is_tail], items, goals)
    return Unfolded(edges._replace(weighted=count), np.concatenate(leaves))
