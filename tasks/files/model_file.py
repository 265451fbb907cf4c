"""Saving a task's model, and reading it back with every type, shape and index checked.

save_model(path, "tagging", {"tags": tags, "options": options, "emit": emit, "features": function_or_none})

saved = load_model(path, "tagging")
tags = saved.field("tags", list[str])
emit = saved.array("emit", np.float64, (None, len(tags)))
"""

import contextlib
import dataclasses
import enum
import os
import re
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from semiring import SemiringError
from semiring.storage import Archive, ArchiveError, FilePath, read_archive, write_archive

Function = TypeVar("Function", bound=Callable[..., Any])
Shape = tuple[int | None, ...]

_NOUNS = {bool: "True or False", int: "a whole number", float: "a number"}


def save_model(path: FilePath, task: str, contents: Mapping[str, Any]) -> None:
    """Each value is an array, or is made of JSON's types, tuples, enums and dataclasses. A function leaves its name."""
    arrays = {name: value for name, value in contents.items() if isinstance(value, np.ndarray)}
    fields = {name: value for name, value in contents.items() if name not in arrays}
    write_archive(path, Archive(task, fields, arrays), _to_json)


def check_types(options: Any) -> None:
    """Refuses, before any training, a dataclass's number or flag that loading would refuse after it."""
    for name, annotation in typing.get_type_hints(type(options)).items():
        value, (kind, *others) = getattr(options, name), typing.get_args(annotation) or [annotation]
        if kind in _NOUNS and others in ([], [types.NoneType]):
            try:
                _from_json(value.item() if isinstance(value, np.generic) else value, annotation)
            except TypeError:
                raise SemiringError(f"{name} must be {_NOUNS[kind]}, not {value!r}") from None


def is_model(path: FilePath) -> bool:
    """Whether a file starts as a model does. A pipe is not looked into, because that would use it up."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return bool(re.match(rb"semiring \d", file.read(16)))


def load_model(path: FilePath, task: str) -> "SavedModel":
    archive = read_archive(path)
    if archive.kind != task:
        raise ArchiveError(f"{path}: this model is for the task {archive.kind!r}, not for {task!r}")
    return SavedModel(path, archive)


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """A model file's contents. Each reader raises an error that names the file if the value is not as stated."""

    path: FilePath
    archive: Archive

    def __contains__(self, name: str) -> bool:
        return name in self.archive.fields or name in self.archive.arrays

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise self._invalid(cause)

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """For building something that checks itself: its error then names the file."""
        try:
            yield
        except SemiringError as error:
            raise self._invalid(str(error)) from None

    def field(self, name: str, annotation: Any) -> Any:
        """A value of a type such as `int`, `list[tuple[str, ...]]`, `dict[str, float] | None` or a dataclass."""
        self.require(name in self.archive.fields, f"it has no {name!r}")
        try:
            return _from_json(self.archive.fields[name], annotation)
        except (TypeError, ValueError, OverflowError) as error:
            raise self._invalid(f"its {name!r} is not valid: {error}") from None

    def array(self, name: str, dtype: DTypeLike, shape: Shape = (None,)) -> NDArray[Any]:
        """An array with no NaN or +inf. `None` in the shape allows any extent."""
        self.require(name in self.archive.arrays, f"it has no array {name!r}")
        array = self.archive.arrays[name]
        self.require(array.dtype == dtype, f"its {name!r} holds {array.dtype}, not {np.dtype(dtype)}")
        fits = array.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, array.shape, strict=True)
        )
        self.require(fits, f"its {name!r} has shape {array.shape}, not {shape}")
        if array.dtype.kind == "f" and array.size:
            self.require(array.max() < np.inf, f"its {name!r} holds NaN or +inf")
        return array

    def indices(
        self, name: str, dtype: DTypeLike, shape: Shape = (None,), *, stop: int, start: int = 0
    ) -> NDArray[Any]:
        """An array of integers, each in `range(start, stop)`."""
        array = self.array(name, dtype, shape)
        fits = array.size == 0 or (start <= array.min() and array.max() < stop)
        self.require(fits, f"its {name!r} has an index outside {start} to {stop - 1}")
        return array

    def offsets(self, name: str, dtype: DTypeLike, *, rows: int, total: int) -> NDArray[Any]:
        """Where each of `rows` rows starts among `total` values, and then `total`, as in a CSR matrix."""
        array = self.array(name, dtype, (rows + 1,))
        ordered = array[0] == 0 and array[-1] == total and (array[:-1] <= array[1:]).all()
        self.require(ordered, f"its {name!r} does not rise from 0 to {total}")
        return array

    def function(self, name: str, given: Function | None) -> Function | None:
        """The user's function that was saved under `name`, which they must give again as `load(path, name=...)`."""
        saved = self.field(name, str | None)
        if saved is not None and given is None:
            raise ArchiveError(
                f"{self.path}: this model was trained with your function {saved}, and a model file holds no code; "
                f"load it from Python with load(path, {name}=...)"
            )
        if saved is None and given is not None:
            raise ArchiveError(f"{self.path}: this model was trained without `{name}`, so load it without")
        return given

    def _invalid(self, cause: str) -> ArchiveError:
        return ArchiveError(f"{self.path}: this is not a valid {self.archive.kind} model: {cause}")


def _to_json(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, np.generic):
        return value.item()
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    raise TypeError(f"a model file cannot hold a {type(value).__name__}")


def _from_json(value: Any, annotation: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any or type(value) is annotation or (origin is typing.Literal and value in arguments):
        return value
    if annotation is float and type(value) is int and abs(value) < 2**53:
        return value
    if origin in (types.UnionType, typing.Union):
        for choice in arguments:
            try:
                return _from_json(value, choice)
            except (TypeError, ValueError):
                continue
    elif origin is tuple and ... not in arguments and type(value) is list:
        return tuple(_from_json(*pair) for pair in zip(value, arguments, strict=True))
    elif origin in (list, tuple) and type(value) is list:
        plain = set(map(type, value)) <= {arguments[0]}  # a vocabulary is checked without a call for each word
        return origin(value if plain else [_from_json(member, arguments[0]) for member in value])
    elif origin is dict and type(value) is dict and arguments[0] is str:
        return {key: _from_json(member, arguments[1]) for key, member in value.items()}
    elif isinstance(annotation, enum.EnumType):
        return annotation(value)
    elif isinstance(annotation, type) and dataclasses.is_dataclass(annotation) and type(value) is dict:
        hints = typing.get_type_hints(annotation)
        return annotation(**{key: _from_json(member, hints.get(key, Any)) for key, member in value.items()})
    raise TypeError(f"expected {getattr(annotation, '__name__', annotation)}, but found {type(value).__name__}")
