"""Turns runs of an array into Python lists, by the interpreter's own functions. A slice of a list takes longer to make
than a short derivation takes to find."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types

from semiring.compilation import brief, inner

_OBJECT = types.intp
_new_list, _new_tuple, _new_int = (
    types.ExternalFunction(name, _OBJECT(types.int64)) for name in ("PyList_New", "PyTuple_New", "PyLong_FromLongLong")
)
_put_in_list, _put_in_tuple = (
    types.ExternalFunction(name, types.int32(_OBJECT, types.intp, _OBJECT))
    for name in ("PyList_SetItem", "PyTuple_SetItem")
)
_FEW_OBJECTS, _AS_USUAL = 500, contextlib.nullcontext()
u = np.uint64


def in_bulk(objects: int) -> contextlib.AbstractContextManager[None]:
    """For making so many objects, none of them garbage. Collections on the way would take longer than the making."""
    return _uncollected() if objects > _FEW_OBJECTS and gc.isenabled() else _AS_USUAL


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def lists_of(rows: np.ndarray, starts: np.ndarray, columns: np.ndarray) -> list[list[Any]]:
    """Those columns of the rows between each start and the next: as tuples, or as integers if there is one."""
    lists: list[Any] = [None] * (len(starts) - 1)
    with in_bulk(len(lists) if len(columns) == 1 else len(rows)):
        _fill(id(lists), rows, starts, columns)
    return lists


@inner
def _made(address: int) -> int:
    if not address:
        raise MemoryError
    return address


@brief
def _fill(lists: int, rows: Any, starts: Any, columns: Any) -> None:
    """It holds the GIL. Each new object is at once given to its container, which so frees all if memory runs out."""
    for run in range(len(starts) - 1):
        start, size = starts[run], starts[run + 1] - starts[run]
        own = _made(_new_list(size))
        _put_in_list(lists, run, own)
        if len(columns) == 1:
            column = u(columns[0])
            for k in range(size):
                _put_in_list(own, k, _made(_new_int(rows[u(start + k), column])))
            continue
        for k in range(size):
            entry = _made(_new_tuple(len(columns)))
            _put_in_list(own, k, entry)
            for place in range(len(columns)):
                _put_in_tuple(entry, place, _made(_new_int(rows[u(start + k), u(columns[place])])))
