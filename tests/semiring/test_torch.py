import gc
import math
import subprocess
import sys
import weakref

import numpy as np
import pytest

import grammars
import semiring
from semiring import Hypergraph, Packed, SemiringError

torch = pytest.importorskip("torch")
from semiring.torch import differentiable  # noqa: E402

chains, trees = differentiable(grammars.tag_sequences), differentiable(grammars.dependency_trees)
explicit = differentiable(Hypergraph.from_arrays)


@semiring.builder(weight="kinds", kind="batch n", skip="", output=semiring.Listing("weight", value=0))
def kept_or_skipped(g, weight, kind, skip):
    n = kind.shape[0]
    state = g.items("state", n + 1)
    g.rule(state[0])
    for t in g.steps(n):
        g.rule(state[t + 1], state[t], weight[kind[t]])
        g.rule(state[t + 1], state[t], skip)
    return state[n]


def forbidding(arc):
    """Some arcs of the first member, and all of the second's."""
    forbidden = torch.zeros(arc.shape, dtype=torch.bool)
    forbidden[0, 1, 2] = forbidden[1] = True
    return trees(arc.masked_fill(forbidden, -math.inf))


MODELS = {
    "chains": (lambda emit, transition: chains(emit, transition, torch.tensor([3, 0, 2])), [(3, 3, 2), (2, 2)]),
    "packed": (lambda emit, transition: chains(Packed(emit, torch.tensor([1, 3])), transition), [(4, 2), (2, 2, 2)]),
    "all shared": (lambda emit, transition: chains(emit, transition, [3, 2]), [(3, 2), (2, 2)]),
    "one tree": (trees, [(4, 4)]),
    "forbidden": (forbidding, [(2, 4, 4)]),
    "ctc": (lambda emit: differentiable(grammars.ctc)(emit, torch.tensor([[1, 1], [2, 1]])), [(2, 4, 3)]),
    "lookups": (lambda w, skip: differentiable(kept_or_skipped)(w, [[0, 0, 1], [1, -1, 0]], skip), [(2,), ()]),
    "goals": (lambda weight: explicit([0, 0, 1, 1], [[-1, -1], [-1, -1], [0, 0], [0, -1]], weight, [0, 1]), [(4,)]),
    "cycles": (lambda weight: explicit([0, 0, 0], [[0, 0], [0, -1], [-1, -1]], weight - 2, 0), [(2, 3)]),
}


def inputs(shapes, dtype=torch.float64):
    rng = np.random.default_rng(0)
    return [torch.tensor(rng.uniform(-1, 1, shape), dtype=dtype, requires_grad=True) for shape in shapes]


def finite(tensor):
    return torch.where(tensor > -math.inf, tensor, 0)


def name_and_values(graph):
    name, weights = next(iter(graph.graph.inputs.items()))
    return {name: np.cos(np.arange(weights.size)).reshape(weights.shape)}


QUERIES = {
    "log_partition": lambda graph: finite(graph.log_partition()),
    "marginals": lambda graph: tuple(graph.marginals().values()),
    "entropy": lambda graph: graph.entropy(),
    "expectation": lambda graph: graph.expectation(**name_and_values(graph)),
    "best_score": lambda graph: finite(graph.best_score()),
}


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("model", MODELS)
def test_gradcheck(model, query):
    build, shapes = MODELS[model]
    assert torch.autograd.gradcheck(lambda *tensors: QUERIES[query](build(*tensors)), inputs(shapes))


@pytest.mark.parametrize("model", MODELS)
def test_the_log_partition_has_second_derivatives(model):
    build, shapes = MODELS[model]
    assert torch.autograd.gradgradcheck(lambda *tensors: finite(build(*tensors).log_partition()), inputs(shapes))


@pytest.mark.parametrize("model", MODELS)
def test_log_probability(model):
    build, shapes = MODELS[model]
    graph = build(*inputs(shapes))
    if graph.graph.is_batch:
        output = [found[-1].output if found else None for found in graph.graph.kbest(2)]
    else:
        output = graph.graph.kbest(2)[-1].output
    np.testing.assert_allclose(graph.log_probability(output).detach(), graph.graph.log_probability(output), atol=1e-12)
    assert torch.autograd.gradcheck(lambda *tensors: finite(build(*tensors).log_probability(output)), inputs(shapes))


@pytest.mark.parametrize("model", MODELS)
def test_divergences_are_differentiable_on_both_sides(model):
    build, shapes = MODELS[model]

    def divergences(*tensors):
        p, q = build(*tensors[: len(shapes)]), build(*tensors[len(shapes) :])
        return p.kl_divergence(q), p.cross_entropy(q)

    assert torch.autograd.gradcheck(divergences, inputs(shapes * 2))


def test_values_may_be_learned():
    def risk(emit, transition, cost):
        return chains(emit, transition, [3, 2]).expectation(emit=cost)

    assert torch.autograd.gradcheck(risk, inputs([(2, 3, 2), (2, 2), (2,)]))


def test_an_output_that_cannot_be_derived_gives_no_gradient():
    (arc,) = inputs([(2, 4, 4)])
    log_probability = trees(arc).log_probability(torch.tensor([[2, 0, 2], [2, 3, 1]]))
    log_probability.sum().backward()
    assert log_probability[1] == -math.inf and not arc.grad[1].any() and arc.grad[0].any()


def test_argmax_marks_the_best_derivation():
    graph = chains(*inputs([(2, 3, 4), (4, 4)]))
    marks = graph.argmax()
    assert marks["emit"].argmax(2).tolist() == graph.best().output and marks["transition"].sum() == 4


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_results_have_the_callers_dtype(dtype):
    (arc,) = inputs([(2, 4, 4)], dtype)
    graph = trees(arc.transpose(1, 2))
    results = [graph.log_partition(), graph.entropy(), graph.marginals()["arc"], graph.argmax()["arc"]]
    results[0].sum().backward()
    assert {(tensor.dtype, tensor.device) for tensor in [*results, arc.grad]} == {(dtype, arc.device)}
    assert torch.equal(arc.grad.transpose(1, 2), results[2])


def test_padding_may_be_nan():
    emit, transition = inputs([(2, 3, 2), (2, 2)])
    padded = torch.where(torch.tensor([[1, 1, 1], [1, 0, 0]]).bool()[..., None], emit, math.nan)
    padded.retain_grad()
    graph = chains(padded, transition, [3, 1])
    (graph.entropy() - graph.log_probability([[0, 1, 0], [1]])).sum().backward()
    assert padded.grad.isfinite().all() and transition.grad.isfinite().all() and not padded.grad[1, 1:].any()


def test_a_sum_or_mean_needs_one_pass(monkeypatch):
    passes, run = [], Hypergraph._sum
    monkeypatch.setattr(Hypergraph, "_sum", lambda *arguments: passes.append(1) or run(*arguments))
    chains(*inputs([(3, 4, 2), (2, 2)])).log_partition().mean().backward()
    (trees(*inputs([(3, 4, 4)])).log_partition() * torch.arange(3)).sum().backward()
    assert len(passes) == 2


def test_a_tensor_that_changes_under_a_graph_is_an_error():
    (arc,) = inputs([(4, 4)])
    entropy = trees(arc).entropy()
    arc.detach().zero_()
    with pytest.raises(SemiringError, match="changed in place"):
        entropy.backward()


def test_a_step_of_the_optimiser_leaves_a_graph_as_it_was():
    emit, transition = torch.zeros(3, 2), torch.nn.Parameter(torch.eye(2))
    graph = chains(emit, transition)
    graph.log_partition().backward()
    torch.optim.SGD([transition], lr=100).step()
    assert graph.best().output == [0, 0, 0]


@pytest.mark.parametrize("query", ["log_partition", "log_probability"])
def test_a_second_backward_pass_gives_the_same_gradient(query):
    arc = torch.randn(5, 4, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    graph = trees(arc)
    total = 3 * getattr(graph, query)(*[torch.tensor([[0, 1, 2]] * 5)] * (query == "log_probability")).sum()
    total.backward(retain_graph=True)
    first = arc.grad.clone()
    total.backward()
    assert first.abs().sum() > 1
    assert torch.allclose(arc.grad, 2 * first)


def test_a_step_frees_its_arrays_at_once():
    gc.disable()
    try:
        graph = trees(*inputs([(4, 4)]))
        copy = weakref.ref(graph.graph.inputs["arc"])
        graph.log_probability([0, 1, 2]).backward()
        del graph
        assert copy() is None
    finally:
        gc.enable()


def test_a_gradient_is_never_dropped_in_silence():
    with pytest.raises(SemiringError, match="requires a gradient"):
        differentiable(lambda arc: grammars.dependency_trees(2 * arc))(*inputs([(3, 3)]))


def test_importing_the_engine_does_not_import_torch():
    script = "import sys, grammars, semiring; semiring.Hypergraph; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_plain_builder_says_how_to_keep_a_gradient():
    arc = torch.zeros(3, 3, requires_grad=True)
    for call in (
        lambda: grammars.dependency_trees(arc),
        lambda: grammars.dependency_trees([arc]),
        lambda: Packed.of([arc]),
    ):
        with pytest.raises(SemiringError, match=r"semiring\.torch\.differentiable"):
            call()
