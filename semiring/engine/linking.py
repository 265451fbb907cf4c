"""Where emitted kernels meet numba: calling them, and reading memory by address."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from semiring.engine.control import KERNEL_TYPE, emit_prefetch

ANY_SIZE = 2**40
"""For an array at an address, where its size is not at hand."""
signed: Any = np.int64
"""Widens an integer, or a literal, so that a compiled function is not compiled again for its type."""
truth: Any = np.bool_
"""The same for True or False."""
_INT, _INT32 = ir.IntType(64), ir.IntType(32)


def run_kernel(address: int, *arguments: int) -> None:
    """Call a kernel from Python."""
    ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(address)(*arguments)


@intrinsic
def call_kernel(_: Any, address: Any, row: Any, numbers: Any, step: Any, call: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.call(builder.inttoptr(arguments[0], KERNEL_TYPE.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 5), generate


@intrinsic
def call_int_function(_: Any, address: Any, argument: Any) -> Any:
    """Call the C function `int f(int)` at this address."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function = builder.inttoptr(arguments[0], ir.FunctionType(_INT32, [_INT32]).as_pointer())
        return builder.call(function, [arguments[1]])

    return types.int32(types.int64, types.int32), generate


@intrinsic
def array_at(_: Any, address: Any, shape: Any, element: Any) -> Any:
    """An array over memory that the caller keeps alive: `shape` is a size or a pair, and `element` a numpy type."""
    is_matrix = isinstance(shape, types.BaseTuple)
    array_type = types.Array(element.dtype, 1 + is_matrix, "C")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        item_size = _INT(context.get_abi_sizeof(context.get_data_type(array_type.dtype)))
        data = builder.inttoptr(arguments[0], array.data.type)
        sizes = cgutils.unpack_tuple(builder, arguments[1]) if is_matrix else [arguments[1]]
        strides = [*(builder.mul(size, item_size) for size in sizes[1:]), item_size]
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=item_size, meminfo=None)
        return array._getvalue()

    return array_type(types.int64, types.UniTuple(types.int64, 2) if is_matrix else types.int64, element), generate


@intrinsic
def prefetch(_: Any, array: Any, byte: Any) -> Any:
    """Start to fetch the cache line at this offset in an array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        start = builder.bitcast(context.make_array(array)(context, builder, arguments[0]).data, cgutils.voidptr_t)
        emit_prefetch(builder, builder.gep(start, [arguments[1]]))

    return types.void(array, types.int64), generate
