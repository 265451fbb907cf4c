"""Telling the user why a first run is slow."""

import logging
import threading
from collections.abc import Callable

from numba.core import event

logger = logging.getLogger(__name__)


class _FirstCompilation(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self._action, self._claim = action, threading.Lock()

    def on_start(self, _: event.Event) -> None:
        if self._claim.acquire(blocking=False):  # never released, so only the first of any thread gets it
            self._action()

    def on_end(self, _: event.Event) -> None:
        """numba requires this method; there is nothing to do at the end."""


def at_first_compilation(action: Callable[[], None]) -> None:
    """numba sends this event only for a function that is not in its cache."""
    event.register("numba:compile", _FirstCompilation(action))


def announce_compilation() -> None:
    message = "Compiling kernels for this CPU. Later runs skip this, if the kernels can be kept on disk."
    at_first_compilation(lambda: logger.info(message))
