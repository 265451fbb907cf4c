"""Scratch memory that a thread keeps from call to call."""

import contextlib
import mmap
import threading

import numpy as np

from semiring import limits
from semiring.engine.records import LINE, address

_KEPT_BYTES = 2**28  # that a thread holds on to, because fresh pages cost more than most passes
_HUGE_PAGE = 2**18  # words


def _aligned(words: np.ndarray, boundary: int) -> np.ndarray:
    return words[-address(words) // 8 % boundary :][: len(words) - boundary]


def _in_huge_pages(size: int) -> np.ndarray:
    """Where the system has them. A chart's rows lie in more small pages than the processor keeps track of."""
    pages = mmap.mmap(-1, 8 * _HUGE_PAGE * (size // _HUGE_PAGE + 2), access=mmap.ACCESS_COPY)
    with contextlib.suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return _aligned(np.frombuffer(pages, np.int64), _HUGE_PAGE)


class Memory(threading.local):
    """Room that each thread uses again and again."""

    kept = np.empty(0, np.int64), 0

    def at_least(self, size: int, what: str) -> tuple[np.ndarray, int]:
        """(8-byte words that start on a cache line, their address)."""
        if size <= len(self.kept[0]):
            return self.kept
        limits.CHART_BYTES.check(8 * size, what)
        aligned = _in_huge_pages(size) if size > _HUGE_PAGE // 16 else _aligned(np.empty(size + LINE, np.int64), LINE)
        if 8 * size <= _KEPT_BYTES:
            self.kept = aligned, address(aligned)
        return aligned, address(aligned)
