"""The Python state that a function can reach, noted so that a change to it is quick to find.

A trace stands for every later call, and one pass through a loop for every step, only while that state stays the same.
"""

import functools
import inspect
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from types import CellType, CodeType, FrameType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from semiring.language.bytecode import names_in

_UNSET = object()
_ATOMS = int, float, str, bytes, range, type(None), np.generic
_HIDE_THEIR_STATE = Iterator, random.Random, np.random.Generator, np.random.RandomState
_WRAPPED = "func", "args", "keywords", "fget", "__func__", "__self__", "__wrapped__"
_CALLED_UNNAMED = "__call__", "__init__", "__getitem__", "__iter__", "__contains__"

Check = tuple[Callable[[], Any], Any, str]
"""(how to read a value, the very object that it was, the name by which it was reached)."""


class Snapshot:
    def __init__(self, checks: list[Check]) -> None:
        self._checks = [check for check in checks if check[1] is not _UNSET]
        self._unset = [read for read, value, _ in checks if value is _UNSET]

    @staticmethod
    def of_call(function: Callable[..., Any], options: Mapping[str, Any]) -> "Snapshot":
        """An option that is a frozen dataclass, such as a large grammar, is taken at its word."""
        roots = [(value, name) for name, value in options.items() if not _is_frozen(value)]
        return Snapshot(_Search(function.__module__).checks_from([(function, function.__name__), *roots]))

    @staticmethod
    def of_frame(frame: FrameType, variables: Iterable[str]) -> "Snapshot":
        search = _Search(frame.f_globals.get("__name__"))
        search.read_code(frame.f_code, frame.f_globals)
        for name in variables:
            search.note(functools.partial(_local, frame, name), name)
        return Snapshot(search.checks_from([]))

    def changed(self) -> str | None:
        """The name of something that had a value, and now has another."""
        for read, value, name in self._checks:
            if read() is not value:
                return name
        return None

    def has_new_names(self) -> bool:
        return any(read() is not _UNSET for read in self._unset)

    def forget_changed(self) -> None:
        self._checks = [check for check in self._checks if check[0]() is check[1]]


class _Search:
    """Follows containers, the functions that are no library's, and the attributes that those functions name."""

    def __init__(self, module: str | None) -> None:
        self._package = str(module).partition(".")[0]
        self._checks: list[Check] = []
        self._pending: list[tuple[Any, str]] = []
        self._attributes, self._methods, self._optional = set(_WRAPPED), set(_CALLED_UNNAMED), set[str]()
        self._owners: list[tuple[Any, str, set[str]]] = []
        """Each with its name, and the attributes that have been noted."""

    def checks_from(self, roots: list[tuple[Any, str]]) -> list[Check]:
        seen: dict[int, Any] = {}
        self._pending += roots
        while self._pending:
            while self._pending:
                value, name = self._pending.pop()
                if not isinstance(value, _ATOMS) and value is not _UNSET and id(value) not in seen:
                    seen[id(value)] = value
                    self._enter(value, name)
            for owner, name, noted in self._owners:
                for attribute in (self._attributes | self._methods) - noted:
                    if self._note_attribute(owner, attribute, f"{name}.{attribute}"):
                        noted.add(attribute)
        return self._checks

    def note(self, read: Callable[[], Any], name: str) -> None:
        self._checks.append((read, value := read(), name))
        self._pending.append((value, name))

    def read_code(self, code: CodeType, space: dict[str, Any]) -> None:
        names = names_in(code)
        self._attributes |= names.attributes
        self._methods |= names.methods
        self._optional |= names.optional
        for name in names.globals:
            self.note(functools.partial(space.get, name, _UNSET), name)

    def _enter(self, value: Any, name: str) -> None:
        if isinstance(value, np.ndarray):
            if value.flags.writeable or not value.flags.owndata:
                content = value.tobytes()
                self._checks.append((lambda: value.tobytes() == content, True, name))
        elif isinstance(value, _HIDE_THEIR_STATE):
            self._checks.append((object, None, name))  # never the same
        elif isinstance(value, FunctionType):
            self._owners.append((value, name, set()))
            if not self._is_library(value.__globals__.get("__name__")):
                self.read_code(value.__code__, value.__globals__)
                self._pending += [(value.__defaults__, name), (value.__kwdefaults__, name)]
                for cell, variable in zip(value.__closure__ or (), value.__code__.co_freevars, strict=True):
                    self.note(functools.partial(_content, cell), variable)
        elif isinstance(value, ModuleType | type):
            if not self._is_library(value.__module__ if isinstance(value, type) else value.__name__):
                self._owners.append((value, name, set()))
        elif not type(value).__module__.startswith("semiring.language."):
            if isinstance(value, tuple | frozenset | list | set | deque | bytearray | dict):
                for members in (value, value.values()) if isinstance(value, dict) else (value,):
                    self._pending += ((member, name) for member in members)
                    if not isinstance(value, tuple | frozenset):
                        self._checks.append((functools.partial(_still_holds, members, tuple(members)), True, name))
            if type(value) not in (tuple, list, dict, set):
                self._owners.append((value, name, set()))

    def _note_attribute(self, owner: Any, attribute: str, name: str) -> bool:
        """Runs no property, but follows its code. A method's name, such as `steps`, is not taken for a field's."""
        found = inspect.getattr_static(owner, attribute, _UNSET)
        is_field = isinstance(found, MemberDescriptorType) or attribute == "__self__"
        is_own = not isinstance(owner, type) and attribute in getattr(owner, "__dict__", ())
        if hasattr(type(found), "__get__") and not is_field and not is_own:
            self._pending.append((found, name))
        elif found is _UNSET:
            if attribute not in self._optional:
                return False
            self.note(functools.partial(hasattr, owner, attribute), name)
        else:
            if attribute not in self._attributes and not callable(getattr(owner, attribute, None)):
                return False
            self.note(functools.partial(getattr, owner, attribute, _UNSET), name)
        return True

    def _is_library(self, module: str | None) -> bool:
        package, file = str(module).partition(".")[0], getattr(sys.modules.get(str(module)), "__file__", None)
        is_installed = package in sys.stdlib_module_names or package == "semiring" or "-packages" in str(file)
        return is_installed and package != self._package


def _is_frozen(value: Any) -> bool:
    return getattr(getattr(value, "__dataclass_params__", None), "frozen", False)


def _local(frame: FrameType, name: str) -> Any:
    return frame.f_locals.get(name, _UNSET)


def _content(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNSET


def _still_holds(members: Collection[Any], before: tuple[Any, ...]) -> bool:
    return len(members) == len(before) and all(map(operator.is_, members, before))
