"""Reading the features of tokens in the forms that python-crfsuite takes."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from semiring import SemiringError
from semiring.loglinear import NameIndex, Rows

Item: TypeAlias = Mapping[str, Any] | Iterable[str]

_TEXT = str, bytes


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
