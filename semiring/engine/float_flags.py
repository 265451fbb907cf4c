"""The processor's own record of underflow and overflow, which tells at no cost whether plain reals were enough."""

import ctypes
import functools
import sys
from typing import NamedTuple


class Flags(NamedTuple):
    """The addresses of C's `fetestexcept` and `feclearexcept`, and their bits for either way out, and for overflow."""

    test: int
    clear: int
    out_of_range: int
    overflow: int


@functools.cache
def float_flags() -> Flags | None:
    """None where the flags are not kept, as under some emulators. The bits vary with the processor, so try them."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)

    def raised_by(a: float, b: float) -> int:
        library.feclearexcept(0xFF)
        _ = a * b
        return library.fetestexcept(0xFF)

    inexact = raised_by(0.1, 0.3)
    underflow, overflow = raised_by(1e-200, 1e-200) & ~inexact, raised_by(1e200, 1e200) & ~inexact
    library.feclearexcept(0xFF)
    if not (underflow and overflow):
        return None
    test, clear = (ctypes.cast(f, ctypes.c_void_p).value or 0 for f in (library.fetestexcept, library.feclearexcept))
    return Flags(test, clear, underflow | overflow, overflow)
