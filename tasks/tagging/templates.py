"""The built-in features of a token: conjunctions of what is known of it and of its neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semiring import compiled
from semiring.loglinear import Array
from tasks.tagging.lexicon import (
    CONFIDENCE,
    FOLDED_TAGS,
    LIKELIEST,
    LONGER_TAGS,
    PART_TAGS,
    SEEN,
    SIBLING_TAGS,
    STEM_TAGS,
    TAGS,
)
from tasks.tagging.spelling import (
    CAPITAL,
    FIRST_PART,
    FOLDED,
    INITIAL,
    LAST_PART,
    LENGTH,
    OUTLINE,
    PREFIX,
    SHAPE,
    SMALL,
    SUFFIX,
    WORD,
)
from tasks.tagging.weights import score_templates
from tasks.tagging.words import mix

Template = Sequence[tuple[int, int]]
"""Pairs of an offset from the token and a column of that word's keys."""

_STRIP = 64
_BLOCK = 1024  # rows whose keys fit the cache
_NONE = np.uint64(0)
_FIRST, _LAST, _STYLE = 100, 101, 102  # in place of an offset: things about the whole sentence


def _own(*columns: int) -> Template:
    return [(0, column) for column in columns]


_OF_WORD: list[Template] = [
    _own(SEEN),
    _own(SHAPE),
    _own(OUTLINE),
    _own(LENGTH, SHAPE),
    *[_own(SUFFIX + size) for size in range(5)],
    *[_own(PREFIX + size) for size in range(4)],
    _own(SUFFIX, SHAPE, SEEN),
    _own(SUFFIX + 1, SHAPE, SEEN),
    _own(SUFFIX + 2, SHAPE, SEEN),
    _own(FOLDED_TAGS, SHAPE),
    _own(STEM_TAGS),
    _own(LONGER_TAGS),
    _own(SIBLING_TAGS),
    _own(PART_TAGS),
    _own(FIRST_PART),
    _own(LAST_PART),
]

_OF_KNOWN_WORD = [*_OF_WORD, _own(WORD), _own(FOLDED), _own(TAGS), _own(CONFIDENCE)]

_IN_CONTEXT: list[Template] = [
    *[[(offset, FOLDED)] for offset in (-2, -1, 1, 2)],
    *[[(offset, TAGS)] for offset in (-1, 1, 2)],
    *[[(offset, SUFFIX + 2)] for offset in (-1, 1)],
    [(-1, FOLDED), (0, FOLDED)],
    [(0, FOLDED), (1, FOLDED)],
    [(-1, LIKELIEST), (0, FOLDED)],
    [(0, FOLDED), (1, LIKELIEST)],
    [(-1, FOLDED), (0, TAGS)],
    [(0, TAGS), (1, FOLDED)],
    [(-2, FOLDED), (0, TAGS)],
    [(-3, LIKELIEST), (0, TAGS)],
    [(-2, LIKELIEST), (-1, LIKELIEST)],
    [(-1, LIKELIEST), (1, LIKELIEST)],
    [(1, LIKELIEST), (2, LIKELIEST)],
    [(0, FOLDED), (1, LIKELIEST), (2, LIKELIEST)],
    *[[(offset, LIKELIEST), (0, SUFFIX + 1)] for offset in (-1, 1)],
    *[[(offset, FOLDED), (0, SHAPE)] for offset in (-1, 1)],
    *[[(left, FOLDED), (right, FOLDED)] for left, right in ((-2, -1), (-1, 1), (1, 2))],
    [(-1, SHAPE), (0, SHAPE), (1, SHAPE)],
    [(-1, SHAPE), (0, SHAPE), (0, SEEN)],
    [(_STYLE, SHAPE), (0, SHAPE), (0, SEEN)],
    [(_LAST, SHAPE), (_FIRST, LIKELIEST), (0, LIKELIEST)],
]


class Templates(NamedTuple):
    """Turns the keys of words into the keys of tokens' attributes."""

    offsets: Array
    parts: Array  # [part, 2]: a place among the offsets, and a column
    rows: Array  # for each template: a seed, a length, and that many parts

    @staticmethod
    def of(templates: Sequence[Template], first: int = 0) -> Templates:
        """Templates are numbered from `first`, so that two sets make different keys."""
        parts = sorted({part for template in templates for part in template})
        offsets = sorted({offset for offset, _ in parts})
        rows = np.zeros((len(templates), 2 + max(map(len, templates))), np.uint64)
        for number, template in enumerate(templates):
            row = (first + number + 1) << 40, len(template), *map(parts.index, template)
            rows[number, : len(row)] = row
        places = [(offsets.index(offset), column) for offset, column in parts]
        return Templates(np.array(offsets), np.array(places, np.uint64), rows)

    def keys(self, described: Array, tokens: Array, lengths: Array) -> Array:
        """keys[token, template] from described[word, column]."""
        return _conjoin(described, _views(tokens, lengths, described, self.offsets), self.parts, self.rows)

    def keys_of_words(self, described: Array) -> Array:
        """keys[word, template], for templates that look at nothing but the word itself."""
        return _conjoin_own(described, self.parts, self.rows)


OF_WORD, IN_CONTEXT = Templates.of(_OF_WORD), Templates.of(_IN_CONTEXT, first=len(_OF_KNOWN_WORD))
OF_KNOWN_WORD = Templates.of(_OF_KNOWN_WORD)
WITH_HISTORY = [_OF_KNOWN_WORD.index(_own(column)) for column in (FOLDED, TAGS, SHAPE)]  # an MEMM adds the previous tag


def builtin_scores(described: Array, tokens: Array, lengths: Array, model: tuple[Any, ...]) -> Array:
    """scores[token, tag], with what depends on the word alone added up once a word."""
    return _scores(described, tokens, lengths, model, *OF_KNOWN_WORD[1:], *IN_CONTEXT)


@compiled
def _scores(
    described: Array,
    tokens: Array,
    lengths: Array,
    model: tuple[Any, ...],
    word_parts: Array,
    word_rows: Array,
    offsets: Array,
    parts: Array,
    rows: Array,
) -> Array:
    of_words = score_templates(model, _conjoin_own(described, word_parts, word_rows))
    views, scores = _views(tokens, lengths, described, offsets), np.empty((len(tokens), of_words.shape[1]), np.float32)
    for first in range(0, len(tokens), _BLOCK):
        in_context = score_templates(model, _conjoin(described, views[first : first + _BLOCK], parts, rows))
        for i in range(len(in_context)):
            token, word = np.uint64(first + i), np.uint64(tokens[first + i])
            for tag in range(scores.shape[1]):
                scores[token, tag] = of_words[word, tag] + in_context[i, tag]
    return scores


@compiled
def _views(tokens: Array, lengths: Array, described: Array, offsets: Array) -> Array:
    """The word at each offset from each token. It is -1 past the sentence's edge, and a style is from -2 down."""
    views = np.empty((len(tokens), len(offsets)), np.int32)
    stop = 0
    for length in lengths:
        first, stop = stop, stop + length
        capitals = small = 0
        for word in tokens[first:stop]:
            capitals += described[word, INITIAL] == CAPITAL
            small += described[word, INITIAL] == SMALL
        style = 0 if capitals == 0 else 1 if small == 0 else 2 if capitals > small else 3
        style += style == 3 and described[tokens[first], INITIAL] == CAPITAL
        for token in range(first, stop):
            for view, offset in enumerate(offsets):
                seen = first if offset == _FIRST else stop - 1 if offset == _LAST else token + offset
                word = tokens[np.uint64(seen)] if first <= seen < stop else -1
                views[np.uint64(token), view] = -2 - style if offset == _STYLE else word
    return views


@compiled
def _conjoin_own(described: Array, parts: Array, templates: Array) -> Array:
    return _conjoin(described, np.arange(len(described), dtype=np.int32).reshape(-1, 1), parts, templates)


@compiled
def _conjoin(described: Array, views: Array, parts: Array, templates: Array) -> Array:
    """A strip of tokens at a time, so that each part is fetched once, and mixed in by a vector's loop."""
    keys = np.empty((len(views), len(templates)), np.uint64)
    values, strip = np.empty((len(parts), _STRIP), np.uint64), np.empty(_STRIP, np.uint64)
    for first in range(0, len(views), _STRIP):
        count = min(len(views) - first, _STRIP)
        for part in range(len(parts)):
            view, column = parts[part, 0], parts[part, 1]
            for i in range(count):
                word = views[np.uint64(first + i), view]
                values[part, i] = described[np.uint64(word), column] if word >= 0 else np.uint64(-word)
        for template in range(len(templates)):
            strip[:] = templates[template, 0]
            for place in range(2, 2 + np.int64(templates[template, 1])):
                part = templates[template, place]
                for i in range(count):
                    strip[i] = mix(strip[i], values[part, i]) if (strip[i] != 0) & (values[part, i] != 0) else _NONE
            for i in range(count):
                keys[np.uint64(first + i), template] = strip[i]
    return keys
