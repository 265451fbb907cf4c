"""PyTorch

One training step on float32 tensors: build, sum the log partitions, and call `backward`. The rows marked "loss" take
the log-probability of a given output: we are handed a tensor of its indices, and torch-struct one of indicators.
Each row first checks that the two give the same loss and gradients.
"""

import grammars
from tests.benchmarks.bench_models import agree, normal, peers, race
from tests.benchmarks.harness import benchmark, speed_row


def rows(what, shapes, builder, distribution):
    torch, _ = peers()
    from semiring.torch import differentiable

    build = differentiable(builder)
    tensors = [torch.tensor(normal(*shape), dtype=torch.float32, requires_grad=True) for shape in shapes]
    output, parts = torch.tensor(build(*tensors).best().output), distribution(*tensors).argmax.detach()

    def step(loss):
        def run():
            total = loss().sum()
            return total, *torch.autograd.grad(total, tensors)

        return run

    for name, *losses in [
        ("log partition", lambda: build(*tensors).log_partition(), lambda: distribution(*tensors).partition),
        ("loss", lambda: build(*tensors).log_probability(output), lambda: distribution(*tensors).log_prob(parts)),
    ]:
        ours, theirs = map(step, losses)
        for mine, other in zip(ours(), theirs(), strict=True):
            agree(mine.detach().numpy(), other)
        yield speed_row(f"{what}: {name}", *race(ours, theirs), "torch-struct", 10)


@benchmark
def chain_crf():
    torch, struct = peers()

    def distribution(emit, transition):
        edges = emit[:, 1:, :, None] + transition.T
        return struct.LinearChainCRF(torch.cat([edges[:, :1] + emit[:, :1, None, :], edges[:, 1:]], dim=1))

    for batch, n, tags in [(32, 25, 9), (32, 25, 17)]:
        what = f"Chain CRF, {batch} × {n} words, {tags} tags"
        yield from rows(what, [(batch, n, tags), (tags, tags)], grammars.tag_sequences, distribution)


@benchmark
def dependency_crf():
    torch, struct = peers()

    def distribution(arc):
        words = torch.diagonal_scatter(arc[:, 1:, 1:], arc[:, 0, 1:], dim1=1, dim2=2)  # it has the root's arcs there
        return struct.DependencyCRF(words, multiroot=False)

    for batch, n in [(32, 20), (32, 40)]:
        what = f"Dependency tree CRF, {batch} × {n} words"
        yield from rows(what, [(batch, n + 1, n + 1)], grammars.dependency_trees, distribution)


@benchmark
def span_crf():
    _, struct = peers()
    for batch, n, labels in [(32, 20, 10), (32, 40, 25)]:
        what = f"Span tree CRF, {batch} × {n} words, {labels} labels"
        yield from rows(what, [(batch, n, n + 1, labels)], grammars.span_trees, lambda s: struct.TreeCRF(s[:, :, 1:]))
