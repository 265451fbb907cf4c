"""Checkpoints: a folder with one file for each loop of a training run."""

import contextlib
import logging
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from semiring.storage import Archive, ArchiveError, FilePath, read_archive, write_archive
from semiring.training.fingerprint import fingerprint
from semiring.training.state import flatten, restore

State = TypeVar("State")

_SUFFIX = ".stage"
_LEAST_SECONDS = 0.2  # less work than this is not worth a write
_WORK_PER_SAVE = 50  # so that saving takes at most a fiftieth of the time

logger = logging.getLogger(__name__)


class Checkpoint:
    """The saved progress of one training run, in the folder `path`. With no path it does nothing.

    `identity` is the run's data and settings. A folder that was saved under another identity is refused.
    """

    def __init__(self, path: FilePath | None, *identity: Any) -> None:
        self.path = None if path is None else Path(path)
        self._identity = "" if path is None else fingerprint(identity)
        self._opened = time.monotonic()
        self._stages: Counter[str] = Counter()
        self._lock = threading.Lock()
        if self.path is not None and self.path.exists():
            saved = [file for file in self.path.iterdir() if file.suffix == _SUFFIX]
            if any(not file.name.startswith(self._identity[:20]) for file in saved):
                raise ArchiveError(
                    f"{path}: this checkpoint is of other data or settings; "
                    "resume with those that made it, or start afresh by deleting it (the command's --restart does so)"
                )
            if saved:
                logger.info("Resuming from %s", path)

    @classmethod
    def of(cls, checkpoint: "CheckpointLike", *identity: Any) -> "Checkpoint":
        """Open a path; pass on a checkpoint that an outer trainer has opened."""
        return checkpoint if isinstance(checkpoint, Checkpoint) else cls(checkpoint, *identity)

    def stage(self, *name: Any) -> "Stage":
        """The place of one loop. Loops of one name are told apart by their order, so parallel ones need their own."""
        if self.path is None:
            return Stage(None, self._opened)
        key = fingerprint(name)[:20]
        with self._lock:
            self._stages[key] += 1
            return Stage(self.path / f"{self._identity[:20]}-{key}-{self._stages[key]}{_SUFFIX}", self._opened)


CheckpointLike: TypeAlias = Checkpoint | FilePath | None


class Stage:
    """`state = stage.load(default=start)` before a loop, and `stage.save(state)` after each iteration.

    A state is made of arrays, numbers and strings, in lists, tuples, dicts and dataclasses.
    """

    def __init__(self, file: Path | None, run_started: float) -> None:
        self._file = file
        self._worth_saving = run_started + _LEAST_SECONDS
        self._due = time.monotonic() + _LEAST_SECONDS

    def load(self, default: State) -> State:
        """The saved state, or else `default`, which must hold each dataclass that a state can."""
        if self._file is None or not self._file.exists():
            return default
        archive = read_archive(self._file, "checkpoint")
        try:
            return restore(archive.fields["state"], dict(archive.arrays), default)
        except (KeyError, TypeError, ValueError) as error:
            raise ArchiveError(f"{self._file}: this is not a checkpoint of this trainer; delete it") from error

    def save(self, state: Any, *, final: bool = False) -> None:
        """Write `state`, unless hardly any work would be lost without it. `final` marks the loop's last state."""
        started = time.monotonic()
        if self._file is None or started < (self._worth_saving if final else self._due):
            return
        arrays: dict[str, Any] = {}
        fields = {"state": flatten(state, arrays)}
        self._file.parent.mkdir(parents=True, exist_ok=True)
        write_archive(self._file, Archive("checkpoint", fields, arrays))
        ended = time.monotonic()
        self._due = ended + max(_LEAST_SECONDS, _WORK_PER_SAVE * (ended - started))


def remove_checkpoint(path: FilePath) -> None:
    """Delete a checkpoint's own files, and then its folder if nothing else is in it."""
    folder = Path(path)
    for file in [*folder.glob(f"*{_SUFFIX}"), *folder.glob(".*.partial")]:
        file.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.rmdir()
