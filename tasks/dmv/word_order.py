"""What tagged text shows of its language, without any trees: word order, and which tags are closed classes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grammars.dmv import LEFT, RIGHT
from tasks.dmv.text import Integers, Text

ORDERS = "object-side", "modifier-side", "adjective-side", "compound-side"

_VERB_FINAL_SHARE = 0.6
_INTERRUPTED_SHARE = 0.25
_CLOSED_NOVELTY = 0.7
_CLOSED_FINALITY = 0.25

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Roles:
    """The tags, in upper case, that play each part."""

    verbs: Collection[str] = ()
    nouns: Collection[str] = ()
    names: Collection[str] = ()
    adjectives: Collection[str] = ()
    adpositions: Collection[str] = ()


def infer_orders(text: Text, tags: Sequence[str], tag: Integers, roles: Roles) -> dict[str, int]:
    """For each of ORDERS, the side of the head where such dependents stand. Word i has the tag `tags[tag[i]]`."""

    def among(*groups: Collection[str]) -> Mask:
        return np.array([any(name.upper() in group for group in groups) for name in tags], bool)[tag]

    noun, adjective = among(roles.nouns), among(roles.adjectives)
    objects = _object_side(text, among(roles.verbs), among(roles.nouns, roles.names))
    # Where adpositions come first, so does the noun that their phrase modifies.
    lead = _lead(text)[among(roles.adpositions)].sum()
    modifiers = objects if lead == 0 else RIGHT if lead > 0 else LEFT
    adjectives = RIGHT if _runs(text, noun, adjective) > _runs(text, adjective, noun) else LEFT
    # If adjectives often come between two nouns, then adjacent nouns are two phrases (a genitive), not a compound.
    interrupted = _runs(text, noun, adjective, noun) > _INTERRUPTED_SHARE * _runs(text, noun, noun)
    compounds = modifiers if interrupted else adjectives
    return dict(zip(ORDERS, (objects, modifiers, adjectives, compounds), strict=True))


def usual_sides(text: Text, tag: Integers, tag_count: int, verbs_come_first: bool) -> Integers:
    """For each tag: LEFT of its head if it opens fragments more often than it closes them."""
    lead = np.bincount(tag, _lead(text), tag_count)
    return np.where((lead > 0) | ((lead == 0) & verbs_come_first), LEFT, RIGHT)


def closed_tags(text: Text, tag: Integers, tag_count: int) -> Mask:
    """For each tag, whether it seldom brings a new word; or, if the words are not given, seldom closes a fragment."""
    if any(word for word, _ in text.types):
        sign, share = np.bincount(text.words)[text.words] == 1, _CLOSED_NOVELTY
    else:
        sign, share = np.append(text.opens_fragment[1:], True), _CLOSED_FINALITY
    return np.bincount(tag, sign, tag_count) < share * sign.mean() * np.bincount(tag, minlength=tag_count)


def _lead(text: Text) -> Integers:
    """For each word: 1 if it opens a fragment, -1 if it closes one, and 0 if both or neither."""
    opens = text.opens_fragment.astype(np.int8)
    return opens - np.append(opens[1:], np.int8(1))


def _runs(text: Text, *kinds: Mask) -> int:
    """How often words of these kinds follow one another within a fragment."""
    stop = max(len(text.words) - len(kinds) + 1, 0)
    found = kinds[0][:stop]
    for step, kind in enumerate(kinds[1:], 1):
        found = found & (kind & ~text.opens_fragment)[step : step + stop]
    return int(found.sum())


def _object_side(text: Text, verb: Mask, nominal: Mask) -> int:
    """LEFT if, in most sentences that have both, no noun follows the last verb."""
    bounds = text.word_starts

    def last(kind: Mask) -> Integers:
        places = np.append(-1, np.flatnonzero(kind))
        return places[np.searchsorted(places, bounds[1:]) - 1]

    last_verb, last_nominal = last(verb), last(nominal)
    both = np.minimum(last_verb, last_nominal) >= bounds[:-1]
    return LEFT if (last_verb > last_nominal)[both].sum() > _VERB_FINAL_SHARE * both.sum() else RIGHT
