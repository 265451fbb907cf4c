"""A hypergraph by Graphviz: a box for each item, and for each edge lines from its tails that join in an arrow."""

import contextlib
from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal

import numpy as np

from semiring.drawing.pictures import FAINT, INK, Diagram, import_graphviz, label_of
from semiring.errors import SemiringError

if TYPE_CHECKING:
    from semiring.hypergraph import Hypergraph

_MOST_LISTED = 200_000  # edges, with those that are forbidden and so not drawn
_NOTEBOOK_EDGES = 60


def hypergraph(
    graph: "Hypergraph",
    show: Literal["best", "marginals"] | None = None,
    *,
    member: int = 0,
    most_edges: int = 500,
) -> Diagram:
    """The edges that some derivation uses, with their log weights; or with the best derivation or the marginals."""
    from semiring.cycles.components import live_edges
    from semiring.explicit import ExplicitHypergraph
    from semiring.interchange import edges_of

    if show not in (None, "best", "marginals"):
        raise SemiringError(f'show must be "best", "marginals" or None, not {show!r}')
    alone = graph[member] if graph.is_batch and 0 <= member < graph.size else graph
    if (count := _edge_count(alone)) > max(most_edges, _MOST_LISTED):
        raise SemiringError(f"{count:,} edges are too many to draw; try a shorter input")
    edges, goal = edges_of(graph, member)
    flat = graph.from_edges([edge[:3] for edge in edges], goal)
    assert isinstance(flat, ExplicitHypergraph)
    drawn = live_edges(flat._edges, flat.inputs["weight"])
    if len(drawn) > most_edges:
        raise SemiringError(f"{len(drawn):,} edges are too many to draw; prune the hypergraph, or raise most_edges")
    uses = np.zeros(len(edges))
    if show == "best":
        uses[flat.best().uses("weight").indices[:, 0]] = 1
    elif show == "marginals":
        uses = flat.marginals()["weight"]
    item_uses: dict[Hashable, float] = {goal: 0.0}
    for number in drawn:
        item_uses[edges[number].head] = item_uses.get(edges[number].head, 0.0) + uses[number]
    font = {"fontname": "Helvetica", "fontsize": "10"}
    dot = import_graphviz().Digraph(
        graph_attr={"rankdir": "BT", "ranksep": "0.22", "nodesep": "0.2"},
        node_attr=font | {"height": "0", "width": "0"},
        edge_attr={"arrowsize": "0.6"},
    )
    ids = {item: f"item{number}" for number, item in enumerate(item_uses)}
    for item, amount in item_uses.items():
        name = (
            item if isinstance(graph, ExplicitHypergraph) or not isinstance(item, tuple) else _cell(item[0], item[1:])
        )
        fill, borders = _blend("#ffffff", "#b7d3f2", amount), str(1 + (item == goal))
        dot.node(ids[item], _escaped(name), shape="box", style="rounded,filled", fillcolor=fill, peripheries=borders)
    for number in drawn:
        edge, amount, joint = edges[number], uses[number], f"edge{number}"
        colour = "#555555" if show is None else _blend(FAINT, INK, amount)
        line = {"color": colour, "penwidth": f"{0.8 + 1.6 * min(amount, 1):.2f}"}
        figure = amount if show == "marginals" else edge.log_weight if edge.cells or edge.log_weight else None
        lines = [_cell(*cell) for cell in edge.cells] + ([] if figure is None else [f"{figure:.3g}"])
        if lines:
            text = "#333333" if show is None else _blend("#808080", INK, amount)
            dot.node(joint, _escaped("\n".join(lines)), shape="plaintext", margin="0.02", fontsize="8", fontcolor=text)
        else:
            dot.node(joint, "", shape="point", width="0.04", color=colour)
        for tail in edge.tails:
            dot.edge(ids[tail], joint, arrowhead="none", **line)
        dot.edge(joint, ids[edge.head], **line)
    return Diagram(dot.source)


def notebook_picture(graph: "Hypergraph") -> str | None:
    """SVG with the best derivation; or None, so that the repr shows, if it is large or Graphviz is missing."""
    if not graph.is_batch and _edge_count(graph) <= 10 * _NOTEBOOK_EDGES:
        for show in ("best", None):  # a cycle may gain
            with contextlib.suppress(SemiringError):
                return hypergraph(graph, show, most_edges=_NOTEBOOK_EDGES)._repr_svg_()
    return None


def _edge_count(graph: "Hypergraph") -> int:
    return graph._batch.layout.longest.edge_count


def _cell(name: str, indices: tuple[int, ...]) -> str:
    return f"{name}{list(indices)}" if indices else name


def _escaped(thing: object) -> str:
    """DOT reads backslashes, a label within <> as HTML, and HTML's entities even in plain labels."""
    graphviz = import_graphviz()
    return graphviz.nohtml(label_of(thing).replace("\\", "\\\\").replace("&", "&amp;").replace("\n", "\\n"))


def _blend(start: str, end: str, amount: float) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * min(amount, 1)) for a, b in pairs).hex()
