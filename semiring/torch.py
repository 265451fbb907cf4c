"""Any builder as a differentiable function of tensors.

The engine runs on the CPU in float64, and autograd sees one node for each query. Gradients come from the engine's own
queries: marginals for the log partition, and the expectation semiring for marginals, expectations and entropy.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from semiring.derivations import Best
from semiring.engine.records import address
from semiring.errors import SemiringError
from semiring.hypergraph import Arrays, Hypergraph, Posterior
from semiring.language.packing import Packed
from semiring.observed.scoring import scored
from semiring.scaling import scaled_marginals

__all__ = ["TensorHypergraph", "differentiable"]

Tensors = dict[str, torch.Tensor]
_NUMPY_TYPES = {torch.float32: np.float32, torch.float64: np.float64}


def differentiable(builder: Callable[..., Hypergraph]) -> Callable[..., "TensorHypergraph"]:
    """The same builder, or `Hypergraph.from_arrays`, taking tensors wherever it takes arrays."""

    @functools.wraps(builder, updated=())
    def build(*arguments: Any, **keywords: Any) -> TensorHypergraph:
        pairs: list[tuple[torch.Tensor, np.ndarray]] = []
        plain = functools.partial(_plain, pairs)
        graph = builder(*map(plain, arguments), **{name: plain(value) for name, value in keywords.items()})
        return TensorHypergraph(graph, pairs)

    return build


def _plain(pairs: list[tuple[torch.Tensor, np.ndarray]], value: Any) -> Any:
    """An argument with arrays for its tensors, which are added to `pairs`."""
    if isinstance(value, Packed):
        return Packed(_plain(pairs, value.values), _plain(pairs, value.lengths), value.shapes)
    if isinstance(value, torch.Tensor):
        pairs.append((value, _array(value)))
        return pairs[-1][1]
    return value


def _array(tensor: torch.Tensor) -> np.ndarray:
    """Contiguous, and float32 or float64 if real. It shares memory only where a change is unusual, and can be told."""
    is_real = tensor.is_floating_point()
    dtype = torch.float32 if is_real and tensor.dtype != torch.float64 else tensor.dtype
    copy = not is_real or tensor.is_inference() or isinstance(tensor, torch.nn.Parameter)
    return tensor.detach().to("cpu", dtype, copy=copy).contiguous().numpy()


def _is_reshaped(array: np.ndarray, other: Any) -> bool:
    return isinstance(other, np.ndarray) and (address(array), array.size) == (address(other), other.size)


def _tensor(array: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    with np.errstate(over="ignore"):  # torch would take far longer to convert a small array
        tensor = torch.from_numpy(np.asarray(array, _NUMPY_TYPES.get(dtype)))
    return tensor if tensor.dtype is dtype and device.type == "cpu" else tensor.to(dtype).to(device)


class TensorHypergraph:
    """Queries give tensors, with the inputs' device and dtype. `graph` answers the rest, in arrays."""

    def __init__(self, graph: Hypergraph, pairs: Sequence[tuple[torch.Tensor, np.ndarray]]) -> None:
        """`pairs` has each tensor, and the array that the builder got for it."""
        self._graph, self._posterior = graph, Posterior(None, {})
        self._versions = [(t, t._version) for t, array in pairs if array.size and address(array) == t.data_ptr()]
        self._tensors: Tensors = {}
        """The inputs that need a gradient."""
        inputs = {name: Packed.values_of(graph._arguments[name]) for name in graph._batch.weights}
        for tensor, array in (pair for pair in pairs if pair[0].requires_grad):
            names = [name for name, held in inputs.items() if held is array]
            names = names or [name for name, held in inputs.items() if _is_reshaped(array, held)]
            for name in names:
                shape = graph._batch.arrays[name].shape
                self._tensors[name] = tensor if tensor.shape == shape else tensor.reshape(shape)
            if array.size and not names:
                raise SemiringError(
                    f"a tensor of shape {array.shape} requires a gradient, but is not itself an input of log weights; "
                    "compute such inputs in torch, outside the function that is made differentiable"
                )
        reals = [tensor for tensor, _ in pairs if tensor.is_floating_point()]
        self.dtype = functools.reduce(torch.promote_types, [t.dtype for t in reals] or [torch.get_default_dtype()])
        self.device = next((tensor.device for tensor in (*reals, *(t for t, _ in pairs))), torch.device("cpu"))

    @property
    def graph(self) -> Hypergraph:
        if any(tensor._version != version for tensor, version in self._versions):
            raise SemiringError(
                "a tensor was changed in place after this graph was built from it; build the graph again"
            )
        return self._graph

    def __repr__(self) -> str:
        return f"<Tensor{repr(self._graph)[1:-1]}; {self.dtype}, {self.device}>"

    def _result(self, array: Any) -> torch.Tensor:
        return _tensor(array, self.dtype, self.device)

    def _inside_outside(self, names: Sequence[str]) -> Posterior:
        """One pass serves the log partition and the backward pass."""
        if self._posterior.log_partition is None or not self._posterior.marginals.keys() >= set(names):
            names, graph = [*names, *self._posterior.marginals, *self._learned()], self.graph
            narrow = graph._twin(_batch=graph._batch.with_single_marginals())
            self._posterior = narrow.inside_outside(*names) if names else Posterior(graph.log_partition(), {})
        return self._posterior

    def _scaled_marginals(self, names: Sequence[str], factors: np.ndarray, keep: bool = True) -> Arrays:
        """Arrays for the caller to own. Unless they are to be kept, that saves a copy."""
        known = self._inside_outside(names).marginals
        return scaled_marginals(
            self.graph, {name: known[name].copy() if keep else known.pop(name) for name in names}, factors
        )

    def _marginal_tensors(
        self, names: Sequence[str], factors: np.ndarray, keep: bool = True
    ) -> tuple[torch.Tensor, ...]:
        marginals = self._scaled_marginals(names, factors, keep)
        return tuple(self._result(marginals[name]) for name in names)

    def _learned(self) -> list[str]:
        return list(self._tensors) if torch.is_grad_enabled() else []

    def _attached(self, value: Any, gradients: Callable[[np.ndarray], Arrays], more: Tensors | None = None) -> Any:
        """A result for each member. `gradients(factors)` are those of its sum under these factors, by name."""
        tensors = self._tensors | (more or {})
        return _Query.apply(self, value, gradients, list(tensors), *tensors.values())

    def log_partition(self) -> torch.Tensor:
        """It can be differentiated twice."""
        value = self._inside_outside(self._learned()).log_partition
        return _LogPartition.apply(self, np.array(value), *self._tensors.values())

    def marginals(self, *names: str) -> Tensors:
        """Of the named inputs, or of all."""
        names = self.graph._wanted(names)
        self._inside_outside(names)
        ones = torch.ones(self.graph.size)
        return dict(zip(names, _Marginals.apply(self, names, ones, *self._tensors.values()), strict=True))

    def entropy(self) -> torch.Tensor:
        return self._attached(self.graph.entropy(), lambda factors: self.graph.entropy_gradient(factors=factors))

    def expectation(self, **values: Any) -> torch.Tensor:
        """Such as an expected risk. `values` broadcast to their inputs' shapes, and may need gradients too."""
        tensors = {}
        for name in self.graph._wanted(tuple(values)) if values else ():
            value = Packed.values_of(values[name])
            value = value if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value, float))
            try:
                tensors[name] = value.broadcast_to(shape := self.graph._batch.arrays[name].shape)
            except RuntimeError:
                raise SemiringError(f"the values for {name} must have its shape, {shape}") from None
        arrays = {name: _array(tensor).copy() for name, tensor in tensors.items()}
        learned = [name for name, tensor in tensors.items() if tensor.requires_grad]

        def gradients(factors: np.ndarray) -> Arrays:
            own = self.graph.expectation_gradient(arrays, factors=factors) if self._tensors else {}
            return own | {f"values {name}": uses for name, uses in self._scaled_marginals(learned, factors).items()}

        more = {f"values {name}": tensors[name] for name in learned}
        return self._attached(self.graph.expectation(**arrays), gradients, more)

    def kl_divergence(self, other: "TensorHypergraph") -> torch.Tensor:
        """KL(self || other), differentiable in both. Where it is infinite, its gradient is 0."""
        value = self.graph.kl_divergence(other.graph)

        def gradients(factors: np.ndarray) -> Arrays:
            factors = np.where(np.isfinite(value) & (self._inside_outside([]).log_partition > -np.inf), factors, 0.0)
            mine, theirs, names = self.graph.inputs, other.graph.inputs, list(other._tensors)
            with np.errstate(invalid="ignore"):
                gaps = {name: np.where(theirs[name] > -np.inf, mine[name] - theirs[name], 0.0) for name in mine}
            own = self.graph.expectation_gradient(gaps, factors=factors) if self._tensors else {}
            p, q = self._scaled_marginals(names, factors), other._scaled_marginals(names, factors)
            return own | {f"other {name}": q[name] - p[name] for name in names}

        return self._attached(
            np.array(value), gradients, {f"other {name}": tensor for name, tensor in other._tensors.items()}
        )

    def cross_entropy(self, other: "TensorHypergraph") -> torch.Tensor:
        return self.entropy() + self.kl_divergence(other)

    def score(self, output: Any) -> torch.Tensor:
        """Of an output, or a list of them for a batch; -inf, with no gradient, for one that cannot be derived."""
        names, shapes = self._learned(), self.graph._batch.arrays
        observed = scored(self.graph, _plain_output(output), names)

        def gradients(factors: np.ndarray) -> Arrays:
            return observed.add_gradient(
                {name: np.zeros(shapes[name].shape, shapes[name].dtype) for name in names}, factors
            )

        return self._attached(self.graph._result(observed.scores.copy()), gradients)

    def log_probability(self, output: Any) -> torch.Tensor:
        """Minus this is the loss of a CRF."""
        names = self._learned()
        totals, observed = self._inside_outside(names).log_partition, scored(self.graph, _plain_output(output), names)
        possible = observed.scores > -math.inf

        def gradients(factors: np.ndarray) -> Arrays:
            return observed.add_gradient(self._scaled_marginals(names, -factors * possible, keep=False), factors)

        return self._attached(
            self.graph._result(np.minimum(observed.scores - np.where(possible, totals, 0), 0)), gradients
        )

    def best(self) -> Best:
        """In arrays and lists. `best_score` and `argmax` give tensors."""
        return self.graph.best()

    def best_score(self) -> torch.Tensor:
        """Its gradient is `argmax`, as a perceptron or a max-margin loss needs."""
        best = self.graph.best()
        return self._attached(best.score, lambda factors: self.graph.tally(best, *self._tensors, factors=factors))

    def argmax(self, *names: str) -> Tensors:
        """How often the best derivation uses each cell, shaped like `marginals`."""
        return {name: self._result(array) for name, array in self.graph.tally(self.graph.best(), *names).items()}


def _plain_output(output: Any) -> Any:
    if isinstance(output, list | tuple) and any(isinstance(part, torch.Tensor) for part in output):
        return list(map(_plain_output, output))
    return output.cpu().numpy() if isinstance(output, torch.Tensor) else output


def _factors(upstream: torch.Tensor) -> np.ndarray:
    return np.array(upstream.tolist(), float).reshape(-1)


class _Query(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, owner: TensorHypergraph, value: Any, gradients: Any, names: list[str], *tensors: Any) -> Any:
        ctx.gradients, ctx.targets = gradients, [(n, t.dtype, t.device) for n, t in zip(names, tensors, strict=True)]
        return owner._result(value)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: torch.Tensor) -> Any:
        arrays = ctx.gradients(_factors(upstream))
        return None, None, None, None, *(_tensor(arrays[name], dtype, device) for name, dtype, device in ctx.targets)


class _LogPartition(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, owner: TensorHypergraph, value: Any, *tensors: Any) -> Any:
        ctx.owner = owner
        return owner._result(value)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> Any:
        owner, tensors = ctx.owner, ctx.owner._tensors
        if torch.is_grad_enabled():  # for second derivatives
            marginals = _Marginals.apply(owner, tuple(tensors), upstream, *tensors.values())
        else:
            marginals = owner._marginal_tensors(list(tensors), _factors(upstream), keep=False)
        return None, None, *(m.to(t.device) for m, t in zip(marginals, tensors.values(), strict=True))


class _Marginals(torch.autograd.Function):
    """Each member's marginals times its factor. The Hessian is symmetric, so backward is an expectation's gradient."""

    @staticmethod
    def forward(ctx: Any, owner: TensorHypergraph, names: tuple[str, ...], factors: Any, *tensors: Any) -> Any:
        ctx.owner, ctx.names, ctx.factors, ctx.like = owner, names, _factors(factors), factors.detach()
        ctx.set_materialize_grads(False)
        return owner._marginal_tensors(names, ctx.factors)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: torch.Tensor | None) -> Any:
        graph, tensors = ctx.owner.graph, ctx.owner._tensors
        values = {name: _array(tensor) for name, tensor in zip(ctx.names, upstream, strict=True) if tensor is not None}
        of_factors = None
        if ctx.needs_input_grad[2]:
            of_factors = _tensor(graph.expectation(**values), ctx.like.dtype, ctx.like.device).reshape(ctx.like.shape)
        arrays = graph.expectation_gradient(values, factors=ctx.factors)
        return None, None, of_factors, *(_tensor(arrays[name], t.dtype, t.device) for name, t in tensors.items())
