"""Text files in and out. `-` names standard input or standard output."""

import codecs
import contextlib
import errno
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import TextIO, cast

from semiring import SemiringError
from semiring.storage import FilePath, whole_file

__all__ = ["FilePath", "InputError", "check_output", "place", "read_lines", "read_text", "refuse_path", "write_text"]

_NOT_TEXT = {
    b"\x1f\x8b": "a gzip file, not text; unpack it first, or pipe `zcat FILE` to - in its place",
    b"PK\x03\x04": "a zip file or a spreadsheet, not text; unpack it, or save it as text",
    (2125659606).to_bytes(4, "little"): "OpenFst's binary format; turn it into text with fstprint",
    b"semiring 1 ": "a saved model, not text; are the arguments in the right order?",
}
_USED_UP: list[TextIO] = []  # a second reader would find nothing, or take lines from the first


def place(source: FilePath, line: int | None = None) -> str:
    """`FILE, line N`, as messages give it."""
    name = "standard input" if os.fspath(source) == "-" else os.fspath(source)
    return name if line is None else f"{name}, line {line}"


class InputError(SemiringError):
    """A file holds something that its format does not allow."""

    def __init__(self, source: FilePath, line: int | None, cause: str) -> None:
        super().__init__(source, line, cause)
        self.source, self.line, self.cause = source, line, cause

    def __str__(self) -> str:
        return f"{place(self.source, self.line)}: {self.cause}"


def refuse_path(given: object, things: str, reader: str | None = None) -> None:
    """A string can be gone through like a list, so one that names a file would fail far from the cause."""
    if isinstance(given, str | os.PathLike):
        advice = f"; for those of a file, pass {reader}(path)" if reader else ""
        raise SemiringError(f"expected a list of {things}, not one string or path{advice}")


def read_lines(source: FilePath, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Stream (number from 1, line without its end). Only LF, CRLF and CR end a line; a byte-order mark is dropped."""
    number = 0
    with _open(source, encoding) as file:
        try:
            for number, line in enumerate(file, 1):
                yield number, line.removesuffix("\n").removeprefix("\ufeff")  # joined files have a mark each
        except UnicodeError as error:
            raise _not_text(source, number, encoding, error) from None


def read_text(source: FilePath, encoding: str = "utf-8") -> str:
    """A whole file, with LF for every line end and no byte-order mark."""
    with _open(source, encoding) as file:
        try:
            return file.read().removeprefix("\ufeff")
        except UnicodeError as error:
            raise _not_text(source, 0, encoding, error) from None


def _open(source: FilePath, encoding: str) -> TextIO:
    if os.fspath(source) == "-":
        if sys.stdin in _USED_UP:
            raise SemiringError("standard input can be read only once; give a file for one of its uses")
        if not sys.stdin.isatty():
            _USED_UP.append(sys.stdin)
        return open(sys.stdin.fileno(), encoding=encoding, closefd=False)
    return open(source, encoding=encoding)


def _not_text(source: FilePath, lines_read: int, encoding: str, error: UnicodeError) -> InputError:
    line = lines_read + 1
    if isinstance(error, UnicodeDecodeError):  # a block is decoded at once, ahead of the lines that were read
        for start, kind in _NOT_TEXT.items():
            if not lines_read and error.object.startswith(start):
                return InputError(source, None, f"this is {kind}")
        line += len((error.object[: error.start] + b".").splitlines()) - 1
    cause = f"this is not {encoding.upper()} text; name its encoding with --encoding, such as cp1252 or utf-16"
    return InputError(source, line, cause)


@contextlib.contextmanager
def write_text(path: FilePath, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file that is written whole or not at all."""
    if os.fspath(path) == "-":
        yield sys.stdout
        return
    with whole_file(path) as file:
        yield cast(TextIO, codecs.getwriter(encoding)(file))


def check_output(path: FilePath, *inputs: FilePath | None) -> None:
    """Before any work is done, refuse an output that is one of the inputs or that cannot be written."""
    if os.fspath(path) == "-":
        return
    if os.path.isfile(path):
        for source in inputs:
            if source is not None and os.path.samestat(os.stat(path), _status(source)):
                raise SemiringError(f"{path} is also an input, and would be lost; choose another output")
    try:
        if os.path.isdir(path) or not os.path.basename(path):
            raise OSError(errno.EISDIR, "it names a folder")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        with contextlib.suppress(FileNotFoundError):
            os.stat(path)  # finds a name that is too long
        if os.path.isfile(path) or not os.path.exists(path):
            with tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path)), buffering=0) as trial:
                trial.write(b"\0")
    except OSError as error:
        cause = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        raise SemiringError(f"{path} cannot be written: {cause}") from None


def _status(source: FilePath) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if os.fspath(source) == "-" else os.stat(source)
