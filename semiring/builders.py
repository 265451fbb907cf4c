"""`@builder`: from a function that states rules to one that takes arrays and returns a Hypergraph."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from semiring.engine.agenda import has_its_stencils
from semiring.engine.batch import Batch
from semiring.engine.clearing import find_assignments
from semiring.engine.deferral import LONG, can_defer, defer
from semiring.engine.layouts import Layout, layout_by_lengths, layout_of_alike
from semiring.engine.lowering import lower
from semiring.engine.plan import Plan
from semiring.engine.planning import checked_plan
from semiring.engine.shelves import Shelf
from semiring.engine.template import Template
from semiring.errors import BuilderError, SemiringError
from semiring.hypergraph import Hypergraph
from semiring.language.affine import Affine, Guard, Role, Variable
from semiring.language.axes import Axes, Size, Sizes, as_array, match_shapes, read_lengths
from semiring.language.cells import Table
from semiring.language.packing import Packed, packed_lengths, packed_starts
from semiring.language.snapshots import Snapshot
from semiring.language.tracing import trace
from semiring.outputs import Listing, OutputReader
from semiring.threads import preparing

_RECENT_SHAPES, _MOST_PLANS = 256, 4096
_SOME_LENGTH = 8


class Builder:
    """Called as its function is, less `g`. `lengths=None` follows the positional parameters, unless it is written."""

    def __init__(
        self, function: Callable[..., Any], axes: Mapping[str, str], lengths: str | None, output: OutputReader | None
    ) -> None:
        functools.update_wrapper(self, function)
        self.function, self.output = function, output
        written = list(inspect.signature(function).parameters.values())[1:]
        parameters = [parameter for parameter in written if parameter.name != "lengths"]
        self._takes_lengths = len(parameters) < len(written)
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        if unknown := axes.keys() - {parameter.name for parameter in parameters}:
            raise BuilderError(
                f"{function.__name__} declares axes for {', '.join(sorted(unknown))}, but takes no such input"
            )
        self.inputs = [p.name for p in parameters if (p.name in axes if axes else p.name not in self.defaults)]
        self.axes = {name: Axes.parse(name, axes[name]) for name in self.inputs if axes}
        """Empty if none were declared: then there is no batch, and every size is fixed."""
        if isinstance(output, Listing) and axes:
            rank = len(self.axes[output.input].sizes) if output.input in self.axes else 0
            if not all(0 <= axis < rank for axis in output.value_axes + output.hidden_axes):
                raise BuilderError(f"{function.__name__} has no input with the axes of its output, {output}")
        names = {size.name for declared in self.axes.values() for size in declared.sizes}
        self.length_names = tuple(lengths.split()) if lengths is not None else ("n",) * ("n" in names)
        if not names.issuperset(self.length_names):
            raise BuilderError(f"{function.__name__} has lengths={lengths!r}, but no input has such an axis")
        added = [inspect.Parameter("lengths", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)]
        public = [p.replace(annotation=p.empty) if p.name in self.inputs else p for p in written]
        self.__signature__ = inspect.Signature(sorted(public + added * (not self._takes_lengths), key=lambda p: p.kind))
        self._bind = _binder(function.__name__, self.__signature__)
        self._options = [parameter.name for parameter in parameters if parameter.name not in self.inputs]
        self._recent: dict[object, tuple[Batch, Snapshot]] = {}
        self._match = functools.lru_cache(maxsize=1024)(self._match_shapes)
        self._family = functools.lru_cache(maxsize=32)(functools.partial(Family, self))

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def __repr__(self) -> str:
        return f"<builder {self.function.__name__}({', '.join(self.__signature__.parameters)})>"

    def __call__(self, *arguments: Any, **keywords: Any) -> Hypergraph:
        given = self._bind(*arguments, **keywords)
        arrays, packed, lengths = {}, {}, given["lengths"]
        key: list[Any] = [options := tuple([given[name] for name in self._options])]
        for name in self.inputs:
            if isinstance(value := given[name], Packed):
                packed[name], value = value, value.values
            if value is not None or name not in self.defaults:
                arrays[name] = value = as_array(name, value)
            key.append(value if value is None else value.shape)
        told = _alike(lengths, packed) if packed or lengths is not None else ()
        key.append(told)
        try:
            recent = self._recent.get(shapes := tuple(key))
        except TypeError:
            names = ", ".join(self._options)
            raise SemiringError(f"arguments with no declared axes ({names}) must be hashable") from None
        if told is None:
            batch, snapshot = self._batch(arrays, packed, lengths, options)
        elif recent and not (snapshot := recent[1]).changed():
            batch = recent[0].with_arrays(arrays)
        else:
            batch, snapshot = self._batch(arrays, packed, lengths, options)
            kept = self._recent if len(self._recent) < _RECENT_SHAPES else {}
            self._recent = {**kept, shapes: (batch.emptied(), snapshot)}
        graph = Hypergraph(batch, self, given, self.output)
        graph._snapshot = snapshot
        return graph

    def _with_lengths(self, arguments: dict[str, Any], lengths: Sequence[Any]) -> dict[str, Any]:
        """The function's arguments. One that takes `lengths` gets those of its one member."""
        own = lengths[0] if len(lengths) == 1 else tuple(lengths)
        return {**arguments, "lengths": own} if self._takes_lengths else arguments

    def _batch(
        self, arrays: dict[str, np.ndarray], packed: dict[str, Packed], lengths: Any, options: tuple[Any, ...]
    ) -> tuple[Batch, Snapshot]:
        axes, sizes = self._match(tuple([(name, own.shape) for name, own in arrays.items() if name not in packed]))
        named = dict(sizes.named)
        if packed:
            lengths = packed_lengths(packed, axes, self.length_names, lengths, named)
        table, is_batch = (None, False) if lengths is None else read_lengths(lengths, self.length_names, sizes)
        columns = dict(zip(self.length_names, table.T, strict=True)) if packed and table is not None else {}
        starts = {
            name: packed_starts(name, axes[name], arrays[name], packed[name].shapes, columns, named) for name in packed
        }
        fixed = tuple([pair for pair in named.items() if pair[0] not in self.length_names])
        family = self._family(tuple(axes.items()), fixed, sizes.batched.union(packed), tuple(arrays), options)
        if family.snapshot.changed():
            family.forget()
        if table is None:
            shape = tuple([named.get(name, 0) for name in self.length_names])
            layout = layout_of_alike(family.plan(shape), sizes.batch)
        elif len(table):
            layout = family.layout(table, is_batch)
        else:  # any lengths that the builder can take will do
            layout = layout_of_alike(family.plan(tuple(named.get(name, _SOME_LENGTH) for name in self.length_names)), 0)
        return Batch(layout, arrays, sizes.batched, starts), family.snapshot

    def _match_shapes(self, shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> tuple[dict[str, Axes], Sizes]:
        axes = self.axes or {name: Axes(False, tuple(Size("", size) for size in shape)) for name, shape in shapes}
        return axes, match_shapes(axes, dict(shapes))


class Family:
    """A builder with everything fixed but the lengths. It is traced again only for lengths that fail its guards."""

    def __init__(
        self,
        builder: Builder,
        axes: tuple[tuple[str, Axes], ...],
        fixed: tuple[tuple[str, int], ...],
        batched: frozenset[str],
        present: tuple[str, ...],
        options: tuple[Any, ...],
    ) -> None:
        self.builder, self.axes, self.fixed = builder, dict(axes), dict(fixed)
        self.batched, self.present = batched, present
        self.options = dict(zip(builder._options, options, strict=True))
        self.forget()

    def forget(self) -> None:
        self.snapshot = Snapshot([])
        """Of what the function reads besides its inputs, such as globals. Its traces hold while that is the same."""
        self._templates: list[tuple[list[Guard], Template]] = []
        self.plan = functools.lru_cache(maxsize=_MOST_PLANS)(self._plan)
        self._shelf: Shelf | None = None

    def layout(self, lengths: np.ndarray, is_batch: bool) -> Layout:
        if len(lengths) == 1:
            return layout_of_alike(self.plan(tuple(lengths[0].tolist())), 1 if is_batch else None)
        if not (shelf := self._shelf) or len(shelf.plans) > 2 * _MOST_PLANS:
            shelf = self._shelf = Shelf(self.plan, lengths.shape[1])
        return layout_by_lengths(shelf, lengths)

    def _plan(self, lengths: tuple[int, ...]) -> Plan:
        return checked_plan(self._template(lengths), lengths)

    def _template(self, lengths: tuple[int, ...]) -> Template:
        with preparing:
            for guards, template in self._templates:
                if all(guard.compare(guard.difference.at(lengths), 0) == guard.outcome for guard in guards):
                    return template
            self._templates = [self._trace(lengths), *self._templates[:255]]
            return self._templates[0][1]

    def _trace(self, lengths: tuple[int, ...], may_interleave: bool = True) -> tuple[list[Guard], Template]:
        guards: list[Guard] = []
        names, function = self.builder.length_names, self.builder.function
        sizes: dict[str, Any] = {"": 0, **self.fixed}
        for order, (name, length) in enumerate(zip(names, lengths, strict=True)):
            sizes[name] = Affine({Variable(Role.LENGTH, order, example=length, guards=guards): 1})
        inputs = {}
        for name in self.builder.inputs:
            if unknown := [size.name for size in self.axes[name].sizes if size.name not in sizes]:
                raise SemiringError(f"{name} was not given, and no other input tells the size of {unknown[0]}")
            inputs[name] = Table(name, tuple(sizes[size.name] + size.extra for size in self.axes[name].sizes), True)
        variables, snapshot = [sizes[name] for name in names], Snapshot.of_call(function, self.options)
        recurrence, goal = trace(function, self.builder._with_lengths(inputs | self.options, variables), may_interleave)
        snapshot.forget_changed()  # what the function itself writes, such as a cache
        self.snapshot = snapshot
        lowered = lower(recurrence, goal, self.batched, inputs.keys() - self.present)
        if can_defer(lowered) and any(length >= LONG for length in variables):  # a guard, like a builder's own
            defer(lowered)
        find_assignments(lowered)
        template, longer = Template(lowered, list(inputs.values()), len(names)), tuple(max(n, 2) for n in lengths)
        if lowered.interleaved and not has_its_stencils(template):
            return self._trace(lengths, may_interleave=False)
        if longer != lengths and inputs.keys() - template.keys - {
            store.name for store in lowered.stores if store.streams
        }:
            with contextlib.suppress(Exception):  # what an empty input's rules leave out may still be a key
                template.keys |= self._trace(longer)[1].keys
        return guards, template


def _alike(lengths: Any, packed: Mapping[str, Packed]) -> tuple[Any, ...] | None:
    """All that a call says of its lengths, if its members have the same. Those that differ are seldom met again."""
    told: list[Any] = [*packed]
    parts = [lengths]
    for each in packed.values():
        parts += each.lengths, each.shapes
    for part in parts:
        try:
            array = np.asarray(part)
        except ValueError:
            raise SemiringError("lengths is ragged, but must give as many lengths for each member") from None
        content = first = array.tobytes()
        if array.size > 2 and (first := content[: len(content) // len(array)]) * len(array) != content:
            return None
        told += array.dtype, array.shape, first
    return tuple(told)


def _binder(name: str, signature: inspect.Signature) -> Callable[..., dict[str, Any]]:
    """A function with this signature that returns its arguments by name. `Signature.bind` takes ten times as long."""
    parameters = signature.parameters.values()
    bare = inspect.Signature([p.replace(default=p.empty, annotation=p.empty) for p in parameters])
    bind = eval(f"lambda {str(bare)[1:-1]}: {{{', '.join(f'{p.name!r}: {p.name}' for p in parameters)}}}")
    optional = [p for p in parameters if p.default is not p.empty]
    bind.__defaults__ = tuple(p.default for p in optional if p.kind is not p.KEYWORD_ONLY)
    bind.__kwdefaults__, bind.__qualname__ = {p.name: p.default for p in optional if p.kind is p.KEYWORD_ONLY}, name
    return bind


@overload
def builder(function: Callable[..., Any], /) -> Builder: ...
@overload
def builder(
    *, lengths: str | None = None, output: OutputReader | None = None, **axes: str
) -> Callable[[Callable[..., Any]], Builder]: ...
def builder(function: Any = None, /, *, lengths: str | None = None, output: Any = None, **axes: str) -> Any:
    """Make a builder of `function(g, *inputs)`, which states rules through `g` and returns the goal.

    Each keyword gives an input's axes, such as `emit="batch n tags"`. `lengths` names those that vary within a batch;
    by default that is `n`. `output` turns a derivation's cells into what it means.
    """
    return Builder(function, axes, lengths, output) if function else lambda f: Builder(f, axes, lengths, output)
