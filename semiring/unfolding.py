"""A batch as one list of edges, in which each cell of an input is a leaf. Its items can then be split and dropped."""

from typing import Any, NamedTuple

import numpy as np

from semiring import limits
from semiring.engine.expansion import expand
from semiring.engine.explicit import Edges, binarised
from semiring.engine.finding import input_cells
from semiring.explicit import hypergraph_of
from semiring.hypergraph import Hypergraph
from semiring.language.cells import MAX_RANK

INPUT, MEMBER, INDICES = range(3)
"""The columns of a leaf."""
_BYTES_AN_EDGE = 250  # for each operand, at the peak of splitting


class Unfolded(NamedTuple):
    edges: Edges
    """There is a goal for each member, and the weighted edges are the leaves."""
    leaves: np.ndarray

    @staticmethod
    def of(graph: Hypergraph) -> "Unfolded":
        """Cells that are forbidden are left out for good."""
        batch, inputs, goal_count = graph._batch, graph.inputs, graph._batch.layout.goal_count
        plans = [batch.layout.member_plans[owner // goal_count] for owner in range(graph.size)]
        size = _BYTES_AN_EDGE * sum(plan.edge_count for plan in plans) * batch.layout.template.outline.width
        limits.CHART_BYTES.check(size, "listing the edges, to require a cell,")
        numbers, expansions = batch.layout.template.input_numbers, {plan: expand(plan) for plan in batch.layout.plans}
        leaves, leaf_heads, heads, arities, tails, goals, items = [], [], [], [], [], [], 0
        for owner, plan in enumerate(plans):
            (own_heads, operands), member = expansions[plan], owner // goal_count
            one = plan.header["members_end"]
            scores = {name: batch.of_member(name, array, member) for name, array in inputs.items()}
            cells = np.unique(operands[operands < one])
            for cell, (name, at) in zip(cells.tolist(), input_cells(batch, plan, member, cells), strict=True):
                if min(at, default=0) >= 0 and scores[name][at] > -np.inf:
                    leaves.append([numbers[name], member, *at, *[0] * (MAX_RANK - len(at))])
                    leaf_heads.append(items + cell)
            heads.append(items + own_heads)
            arities.append((operands != one).sum(axis=1))
            tails.append(items + operands[operands != one])
            goals.append(items + plan.header["goal"] + owner % goal_count)
            items += int(plan.header["goal_end"])
        lists: Any = ([leaf_heads, *heads], [[0] * len(leaves), *arities], [[], *tails])
        all_heads, all_arities, all_tails = (np.concatenate(parts).astype(np.int64) for parts in lists)
        edges = binarised(all_heads, all_arities, all_tails, items, np.array(goals, np.int64))
        return Unfolded(
            edges._replace(weighted=len(leaves)), np.array(leaves, np.int64).reshape(-1, INDICES + MAX_RANK)
        ).trimmed()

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
