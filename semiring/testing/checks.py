"""The calls that check a builder or a hypergraph."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hypothesis import reject
from hypothesis.errors import Unsatisfiable
from hypothesis.strategies import SearchStrategy

from semiring.builders import Builder
from semiring.errors import LimitError, SemiringError
from semiring.hypergraph import Hypergraph
from semiring.requiring import Restricted
from semiring.semirings import Semiring, instance_of
from semiring.testing.batches import batch_like, check_batch
from semiring.testing.definition import check_outputs, check_promises
from semiring.testing.enumeration import MOST_DERIVATIONS, Forest, Place, forest_of, trees_of
from semiring.testing.failures import search
from semiring.testing.queries import QUERIES, Comparison
from semiring.testing.strategies import arguments

Semirings = Sequence[Semiring | type[Semiring]]


def check_builder(
    builder: Callable[..., Hypergraph],
    outputs: Callable[..., Iterable[Any]] | None = None,
    *,
    inputs: SearchStrategy[dict[str, Any]] | None = None,
    semirings: Semirings = (),
    examples: int = 50,
) -> None:
    """Raise CheckError, with the smallest example, unless the builder passes `check_hypergraph` on small inputs.

    `outputs` is a brute-force generator. It is called with the builder's arguments, and yields each output, or
    `Scored(output, score)`, once for each derivation that it should have. `inputs` is a strategy for the arguments of
    one member; by default it is `arguments(builder)`. With it, `builder` may be any function that returns a hypergraph.
    """
    strategy = arguments(builder) if inputs is None else inputs

    def small(example: dict[str, Any]) -> Hypergraph:
        graph = builder(**example)
        if graph.is_batch:
            raise SemiringError("check_builder takes the inputs of one member, and makes batches from them itself")
        try:
            forest_of(graph).derivations()
        except LimitError:
            reject()
        return graph

    def check_definition(example: dict[str, Any]) -> None:
        graph = small(example)
        forest = forest_of(graph)
        trees = list(trees_of(graph, forest))
        if outputs:
            check_outputs(trees, outputs(**example))
        check_promises(forest, trees)

    try:
        search(check_definition, strategy, 2 * examples)  # first, because it is quick and compiles no kernel
        search(lambda example: check_hypergraph(small(example), semirings=semirings), strategy, examples)
    except Unsatisfiable:
        raise LimitError(f"every example has over {MOST_DERIVATIONS:,} derivations; give smaller sizes") from None


def check_hypergraph(graph: Hypergraph, *, semirings: Semirings = ()) -> None:
    """Raise CheckError unless every query on this small, acyclic hypergraph equals enumeration.

    It also compares marginals with finite differences, and a batch with its members alone, tests the builder's
    promises, and checks the charts in each of `semirings`.
    """
    graph, tolerance = graph.as_edges() if isinstance(graph, Restricted) else graph, 0.0
    for member in (graph[number] for number in range(graph.size)) if graph.is_batch else [graph]:
        forest = forest_of(member)
        comparison = Comparison(member, trees_of(member, forest))
        check_promises(forest, comparison.trees)
        for query in QUERIES:
            query(comparison)
        for semiring in semirings:
            comparison.charts(instance_of(semiring), _item_names(member, forest))
        tolerance = max(tolerance, comparison.tolerance)
    if (batch := graph if graph.is_batch else batch_like(graph)) is not None:
        check_batch(batch, tolerance)


def _item_names(graph: Hypergraph, forest: Forest) -> dict[Place, Any]:
    """What a chart calls each item."""
    if isinstance(graph._make, Builder):
        return {item: (item.table, *item.indices) for item in forest.edges}
    numbers = graph._item_numbers or {item.indices[0]: item.indices[0] for item in forest.edges}
    return {Place("item", (number,), False): name for name, number in numbers.items()}
