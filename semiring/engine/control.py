"""Integers, addresses and control flow in LLVM, for kernels to be written in."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from semiring.engine.records import position

_INT, _INT32 = ir.IntType(64), ir.IntType(32)
KERNEL_TYPE = ir.FunctionType(ir.VoidType(), [_INT] * 4)
"""A kernel is a C function `(row, numbers, step, call)`, whose three arrays of 64-bit integers come as addresses."""


def splat(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, width), ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT32, width), None))


def emit_prefetch(builder: Any, pointer: Any) -> None:
    """Start to fetch a cache line. It never faults, wherever that is."""
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
    for_reading, to_nearest_cache, data = _INT32(0), _INT32(3), _INT32(1)
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [pointer, for_reading, to_nearest_cache, data])


class Int:
    """An integer or a truth in the code being emitted, or one for each lane. A lone one spreads to all lanes."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, _INT(value) if isinstance(value, int) else value

    def _with(self, instruction: Callable[..., Any], *others: "Int | int") -> "Int":
        values = [self.value, *(other.value if isinstance(other, Int) else _INT(other) for other in others)]
        for width in {value.type.count for value in values if isinstance(value.type, ir.VectorType)}:
            values = [splat(self.builder, value, width) for value in values]
        return Int(self.builder, instruction(*values))

    def __add__(self, other: "Int | int") -> "Int":
        return self if other == 0 else self._with(self.builder.add, other)

    def __sub__(self, other: "Int | int") -> "Int":
        return self._with(self.builder.sub, other)

    def __mul__(self, other: "Int | int") -> "Int":
        return self if other == 1 else self._with(self.builder.mul, other)

    def __floordiv__(self, other: "Int | int") -> "Int":
        """Rounds toward zero."""
        return self if other == 1 else self._with(self.builder.sdiv, other)

    def __and__(self, other: "Int") -> "Int":
        return self._with(self.builder.and_, other)

    def __or__(self, other: "Int") -> "Int":
        return self._with(self.builder.or_, other)

    def __xor__(self, other: "Int") -> "Int":
        return self._with(self.builder.xor, other)

    def __rshift__(self, bits: int) -> "Int":
        """Fills with zeros."""
        return self._with(self.builder.lshr, bits)

    def __invert__(self) -> "Int":
        return self._with(self.builder.not_)

    def below(self, other: "Int | int") -> "Int":
        """0 <= self < other."""
        return self._with(functools.partial(self.builder.icmp_unsigned, "<"), other)

    def less(self, other: "Int | int") -> "Int":
        return self._with(functools.partial(self.builder.icmp_signed, "<"), other)

    def equals(self, other: "Int | int") -> "Int":
        return self._with(functools.partial(self.builder.icmp_signed, "=="), other)

    def is_zero(self) -> "Int":
        return self.below(1)

    def any(self) -> "Int":
        bits = ir.IntType(getattr(self.value.type, "count", 1))
        return Int(self.builder, self.builder.icmp_unsigned("!=", self.builder.bitcast(self.value, bits), bits(0)))

    def lane(self, lane: int) -> "Int":
        return Int(self.builder, self.builder.extract_element(self.value, _INT32(lane)))

    def opaque(self) -> "Int":
        """The same, but unrelated to all else. LLVM would reach a tile's rows from one another, in a slow chain."""
        return Int(self.builder, self.builder.asm(ir.FunctionType(_INT, [_INT]), "", "=r,0", [self.value], False))

    def pointer(self, element: Any, index: "Int | int") -> Any:
        """To `index` in the array whose address this is."""
        offset = index.value if isinstance(index, Int) else _INT(index)
        return self.builder.gep(self.builder.inttoptr(self.value, element.as_pointer()), [offset])

    def __getitem__(self, index: "Int | int") -> "Int":
        return Int(self.builder, self.builder.load(self.pointer(_INT, index)))

    def __setitem__(self, index: "Int | int", value: "Int | int") -> None:
        self.builder.store(value.value if isinstance(value, Int) else _INT(value), self.pointer(_INT, index))

    def prefetch(self) -> None:
        emit_prefetch(self.builder, self.pointer(_INT, 0))

    def int32(self, index: "Int | int") -> "Int":
        return Int(self.builder, self.builder.sext(self.builder.load(self.pointer(_INT32, index)), _INT))

    def set_int32(self, index: "Int | int", value: "Int") -> None:
        self.builder.store(self.builder.trunc(value.value, _INT32), self.pointer(_INT32, index))


class Fields:
    """The record at an address. A field that is a vector takes an index too: `table["strides", 1]`."""

    def __init__(self, record: Any, address: Int) -> None:
        self.record, self.address = record, address

    def _position(self, key: str | tuple[str, int]) -> int:
        name, index = (key, 0) if isinstance(key, str) else key
        return position(self.record, name) + index

    def __getitem__(self, key: str | tuple[str, int]) -> Int:
        return self.address[self._position(key)]

    def __setitem__(self, key: str | tuple[str, int], value: Int | int) -> None:
        self.address[self._position(key)] = value

    def after(self, count: Int | int) -> "Fields":
        """A later record of the same array."""
        return Fields(self.record, self.address + count * self.record.itemsize)


class Slot:
    """An integer that changes."""

    def __init__(self, code: "Code", initial: Int | int = 0) -> None:
        self._builder, self._pointer = code.builder, cgutils.alloca_once(code.builder, _INT)
        self.set(initial)

    def get(self) -> Int:
        return Int(self._builder, self._builder.load(self._pointer))

    def set(self, value: Int | int) -> None:
        self._builder.store(value.value if isinstance(value, Int) else _INT(value), self._pointer)


class Code:
    """Emits one kernel."""

    def __init__(self, function: Any) -> None:
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.row, self.numbers, self.step, self.call = (Int(self.builder, value) for value in function.args)

    def integer(self, value: int) -> Int:
        return Int(self.builder, value)

    @contextlib.contextmanager
    def loop(self, start: Int, stop: Int, step: Int | int = 1, end: list[Int] | None = None) -> Iterator[Int]:
        """`for i in range(start, stop, step)`. The first value that it did not reach is appended to `end`."""
        builder, before = self.builder, self.builder.block
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        counter = builder.phi(_INT)
        builder.cbranch(builder.icmp_signed("<", counter, stop.value), body, after)
        builder.position_at_end(body)
        yield Int(builder, counter)
        counter.add_incoming(start.value, before)
        counter.add_incoming((Int(builder, counter) + step).value, builder.block)
        builder.branch(test).set_metadata("llvm.loop", self._left_as_written())
        builder.position_at_end(after)
        if end is not None:
            end.append(Int(builder, counter))

    def _left_as_written(self) -> Any:
        """Loop metadata. Kernels come unrolled and vectorised, so LLVM's own attempts only cost compile time."""
        module = self.builder.module
        hints = [module.add_metadata([hint]) for hint in ("llvm.loop.unroll.disable", "llvm.loop.disable_nonforced")]
        node = ir.MDValue(module, hints, name=str(len(module.metadata)))
        node.operands = (node, *hints)
        return node

    def when(self, truth: Int, likely: bool | None = None) -> Any:
        return self.builder.if_then(truth.value, likely)

    def either(self, truth: Int) -> Any:
        return self.builder.if_else(truth.value)

    def choose(self, truth: Int, if_true: Int | int, if_false: Int | int, predictable: bool = True) -> Int:
        """LLVM may make a branch of a choice that is `predictable`."""
        chosen = truth._with(self.builder.select, if_true, if_false)
        if not predictable:
            chosen.value.set_metadata("unpredictable", self.builder.module.add_metadata([]))
        return chosen

    def least(self, a: Int, b: Int | int) -> Int:
        return self.choose(a.less(b), a, b)

    def greatest(self, a: Int, b: Int | int) -> Int:
        return self.choose(a.less(b), b, a)

    def cases(self, number: Int, values: Sequence[int]) -> Iterator[int]:
        """Each value in turn, within its own branch. The number must be one of them."""
        branches, end = [self.label() for _ in values], self.label()
        switch = self.builder.switch(number.value, branches[-1] if branches else end)
        for case, branch in zip(values, branches, strict=True):
            switch.add_case(_INT(case), branch)
            self.builder.position_at_end(branch)
            yield case
            self.builder.branch(end)
        self.builder.position_at_end(end)

    def label(self) -> Any:
        """Something to `jump` to, which must be given a `place`."""
        return self.builder.append_basic_block()

    def place(self, label: Any) -> Any:
        self.builder.branch(label)
        self.builder.position_at_end(label)
        return label

    def jump(self, label: Any) -> None:
        self.builder.branch(label)
        self.builder.position_at_end(self.label())

    def leave(self) -> None:
        """Return from the kernel."""
        self.builder.ret_void()
        self.builder.position_at_end(self.label())
