"""A short cut for prediction: the keys of tokens' attributes, with no name put together.

It takes only the usual types and names no fault. `read_items` takes every type, and defines the names.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Sequence
from itertools import compress, count
from typing import Any

import numpy as np

from semiring import SemiringError, compiled
from semiring.loglinear import Array
from tasks.tagging.crfsuite.items import Item
from tasks.tagging.words import SEED, encoded, extended, mix

_COLON = np.uint64(ord(":"))
_DEEPEST = 100  # a dict may hold itself
_NESTED = frozenset({dict, list, set})
_LISTS = frozenset({list, set, tuple})
_NEGATED = bytes.maketrans(b"\0\1", b"\1\0")

Keyed = tuple[Array, Array, Array | None]


def hashed_items(items: Sequence[Item]) -> Keyed | None:
    """The starts, keys and values of a row for each token; or None if something in them is unusual.

    The keys are those that `Words` gives the attributes' names.
    """
    try:
        return _hashed(items)
    except (TypeError, OverflowError, SemiringError):
        return None


def _hashed(items: Sequence[Item]) -> Keyed | None:
    """Reads the dicts a depth at a time, and then the lists.

    The parent of each is the place of the name that it is under, or else its token's place from the end, below 0.
    """
    names: list[str] = []
    texts: list[str] = []
    lists: list[tuple[int, Any]] = []
    level: Iterable[tuple[int, Any]] = enumerate(items, -len(items))
    parents, stops, are_text, numbers = array("q"), array("q"), bytearray(), array("d")
    for _ in range(_DEEPEST):
        values: list[Any] = []
        for parent, item in level:
            if isinstance(item, dict):
                values += dict.values(item)
                names += dict.keys(item)
                parents.append(parent)
                stops.append(len(names))
            else:
                lists.append((parent, item))
        is_text = bytearray(map(str.__instancecheck__, values))
        others = list(compress(values, is_other := is_text.translate(_NEGATED)))
        are_text += is_text
        texts += compress(values, is_text)
        try:
            numbers.fromlist(others)
            break
        except TypeError:
            nested = list(map(_NESTED.__contains__, map(type, others)))
            numbers.fromlist([0.0 if inner else value for inner, value in zip(nested, others, strict=True)])
            level = compress(zip(compress(count(len(names) - len(values)), is_other), others, strict=True), nested)
    else:
        return None
    for parent, item in lists:
        if type(item) not in _LISTS:
            return None
        names += sorted(item) if type(item) is set else item
        parents.append(parent)
        stops.append(len(names))
    if not math.isfinite(sum(numbers)):
        return None
    arrays = map(np.asarray, (parents, stops, are_text, numbers))
    starts, keys, amounts, weighted = _rows(*encoded([names, texts]), len(items), len(names), *arrays)
    return starts, keys, amounts if weighted else None


@compiled
def _rows(
    codes: Array, marks: Array, tokens: int, names: int, parents: Array, stops: Array, are_text: Array, numbers: Array
) -> tuple[Array, Array, Array, bool]:
    """Leaves out what is worth 0. Also tells whether any value is other than 1."""
    keys, rows, amounts = np.empty(names, np.uint64), np.empty(names, np.int64), np.ones(names)
    name, first = 0, np.int64(0)
    for group, parent in enumerate(parents):
        prefix, row = (SEED, tokens + parent) if parent < 0 else (mix(keys[parent], _COLON), rows[parent])
        while name < stops[group]:
            keys[name], first = extended(prefix, codes, marks, first)
            rows[name] = row
            name += 1
    number, weighted = 0, False
    for name, is_text in enumerate(are_text):
        if is_text:
            keys[name], first = extended(mix(keys[name], _COLON), codes, marks, first)
        else:
            amounts[name] = amount = numbers[number]
            number, weighted = number + 1, weighted or (amount != 0 and amount != 1)
    starts = np.zeros(tokens + 2, np.int64)  # a counting sort by token
    for name in range(names):
        starts[rows[name] + 2] += amounts[name] != 0
    for token in range(tokens):
        starts[token + 2] += starts[token + 1]
    sorted_keys, sorted_amounts = np.empty(starts[-1], np.uint64), np.empty(starts[-1])
    for name in range(names):
        if amounts[name]:
            place = starts[rows[name] + 1]
            sorted_keys[place], sorted_amounts[place], starts[rows[name] + 1] = ~keys[name], amounts[name], place + 1
    return starts[:-1], sorted_keys, sorted_amounts, weighted
