"""Reading the features of tokens in the forms that python-crfsuite takes."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, repeat
from operator import is_
from typing import Any, TypeAlias

import numpy as np

from semiring import SemiringError
from semiring.loglinear import Array, NameIndex, Rows, score_keys
from tasks.tagging.words import joined_keys

Item: TypeAlias = Mapping[str, Any] | Iterable[str]
_Keyed: TypeAlias = tuple[Array, Array, Array | None]  # the starts, keys and values of rows

_TEXT = str, bytes
_PIECE = 1024  # tokens whose features stay in the cache
_NEGATED = bytes.maketrans(b"\0\1", b"\1\0")
_NO_KEYS = np.zeros(0, np.uint64)


def listed(sequence: Iterable[Item]) -> Sequence[Item]:
    if isinstance(sequence, str | dict):
        raise SemiringError("expected a list of sequences, each a list with the features of each token")
    return sequence if isinstance(sequence, list) else list(sequence)


def read_items(items: Iterable[Item], index: NameIndex, *, grow: bool = False) -> Rows:
    """A row for each token. A key with a string is the attribute `key:string`; with a number, it is `key`."""
    amounts = array("d")

    def named() -> Iterator[list[str]]:
        for item in items:
            names: list[str] = []
            _flatten(item, "", names, amounts)
            yield names

    rows, values = index.rows(named(), grow=grow), np.asarray(amounts)
    return Rows(rows.starts, rows.columns, None if (values == 1).all() else values)


def item_scores(items: Sequence[Item], model: tuple[Any, ...]) -> Array:
    """scores[token, label] under a `keyed_model` whose keys are those that `Words` gives its attributes' names."""
    if len(items) > _PIECE:
        return np.vstack([item_scores(items[first : first + _PIECE], model) for first in range(0, len(items), _PIECE)])
    try:
        first, *nested = _of_lists(items) if items and type(items[0]) is list else _of_dicts(items)
    except (TypeError, OverflowError, SemiringError):  # those two take only the usual types, and name no fault
        first, nested = _of_any(items), []
    return sum((score_keys(model, *part) for part in nested), score_keys(model, *first))


def _of_lists(items: Sequence[Any], prefixes: Array = _NO_KEYS) -> list[_Keyed]:
    """`prefixes` are the keys of the names that the items are nested under, if they are."""
    names: list[str] = []
    starts = array("q", [0])
    for item in items:
        names += sorted(item) if type(item) is set else list.copy(item)
        starts.append(len(names))
    return [(rows := np.asarray(starts), _keys(names, _of_each(prefixes, rows)), None)]


def _of_dicts(items: Sequence[Any], prefixes: Array = _NO_KEYS) -> list[_Keyed]:
    """With no name put together. What is nested in them comes in further parts, which have the same rows."""
    names: list[str] = []
    values: list[Any] = []
    starts = array("q", [0])
    for item in items:
        values += dict.values(item)
        names += dict.keys(item)
        starts.append(len(names))
    is_text, rows, nested = bytearray(map(str.__instancecheck__, values)), np.asarray(starts), list[_Keyed]()
    others, paired = list(compress(values, is_text.translate(_NEGATED))), np.frombuffer(is_text, bool)
    keys, amounts = joined_keys(names, ":", list(compress(values, is_text)), paired, _of_each(prefixes, rows)), None
    try:
        numbers = array("d", others)
    except TypeError:
        readers, places = list(map(_READERS.get, map(type, others))), (~paired).nonzero()[0]
        numbers = array("d", [0.0 if read else value for read, value in zip(readers, others, strict=True)])
        for read in filter(readers.__contains__, (_of_dicts, _of_lists)):
            own = places[np.frombuffer(chosen := bytes(map(is_, readers, repeat(read))), bool)]
            parts = read(list(compress(others, chosen)), keys[own])
            nested += [(part[0][own.searchsorted(rows)], *part[1:]) for part in parts]
    if numbers.count(1.0) < len(numbers):
        if not math.isfinite(sum(numbers)):
            raise OverflowError
        amounts = np.ones(len(values))
        amounts[~paired] = numbers
    return [(rows, keys, amounts), *nested]


_READERS: dict[type, Any] = {dict: _of_dicts, list: _of_lists, set: _of_lists}


def _of_each(prefixes: Array, starts: Array) -> Array:
    return prefixes.repeat(starts[1:] - starts[:-1]) if len(prefixes) else prefixes


def _of_any(items: Sequence[Item]) -> _Keyed:
    names: list[str] = []
    starts, amounts = array("q", [0]), array("d")
    for item in items:
        _flatten(item, "", names, amounts)
        starts.append(len(names))
    return np.asarray(starts), _keys(names, _NO_KEYS), np.asarray(amounts)


def _keys(names: list[str], prefixes: Array) -> Array:
    return joined_keys(names, ":", [], np.zeros(len(names), bool), prefixes)


def _flatten(item: Any, prefix: str, names: list[str], amounts: array[float]) -> None:
    if isinstance(item, dict) or (not isinstance(item, list) and isinstance(item, Mapping)):
        for key, value in item.items():
            name = prefix + (key if type(key) is str else _text(key))
            if isinstance(value, _TEXT):
                names.append(f"{name}:{value if type(value) is str else _text(value)}")
                amounts.append(1.0)
            elif not isinstance(value, int | float) and isinstance(value, Mapping | list | set):
                _flatten(value, name + ":", names, amounts)
            else:
                names.append(name)
                amounts.append(_amount(name, value))
    elif isinstance(item, _TEXT) or not isinstance(item, Iterable):
        raise SemiringError(f"a token's features must be a dict or a list of strings, not {item!r}")
    else:
        own = sorted(item) if isinstance(item, set) else list(item)
        names += own if not prefix and set(map(type, own)) == {str} else [prefix + _text(name) for name in own]
        amounts.extend(repeat(1.0, len(own)))


def _amount(name: str, value: Any) -> float:
    try:
        if math.isfinite(value):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise SemiringError(f"the feature {name!r} must be a string, finite number, list or dict, not {value!r}")


def _text(name: Any) -> str:
    if not isinstance(name, _TEXT):
        raise SemiringError(f"a feature's name must be a string, not {name!r}")
    return name.decode() if isinstance(name, bytes) else str.__str__(name)
