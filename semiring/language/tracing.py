"""Running a builder's function on symbols, to record its rules."""

import logging
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from semiring.errors import BuilderError
from semiring.language.cells import Site, Table
from semiring.language.rules import Loop, Recurrence, as_cell

logger = logging.getLogger(__name__)


def trace(function: Callable[..., Any], arguments: Mapping[str, Any], may_interleave: bool) -> tuple[Recurrence, Table]:
    """(its rules, its goal). A loop that cannot be traced once runs as `range`, so any error left is the builder's."""
    code, unrolled = function.__code__, set[Loop]()
    end = Site(code.co_filename, max(line or 0 for *_, line in code.co_lines()))
    while True:
        recurrence = Recurrence(unrolled.__contains__, may_interleave)
        try:
            returned = function(recurrence, **arguments)
            if returned is None:
                raise BuilderError("a builder must return its goal, such as span[0, n]")
            return recurrence, recurrence.finish(as_cell(returned), end)
        except Exception as error:
            if loop := recurrence.loop_at_fault:
                logger.info("%s:%d: these steps are traced one by one: %s", *loop.site, error)
                unrolled.add(loop)
            elif isinstance(error, BuilderError):
                raise (_site_of(error) or end).error(str(error)) from None
            else:
                raise


def _site_of(error: Exception) -> Site | None:
    """The last line on the way to it that is not this library's."""
    library, frames = Path(__file__).parents[1], traceback.extract_tb(error.__traceback__)
    sites = (Site(f.filename, f.lineno or 0) for f in reversed(frames) if library not in Path(f.filename).parents)
    return next(sites, None)
