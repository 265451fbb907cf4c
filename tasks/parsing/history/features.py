"""Templates applied to many states at once. Each feature becomes a 64-bit key."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semiring import SemiringError, compiled
from semiring.loglinear import Array, normalise, score_keys
from semiring.runs import starts_of
from tasks.parsing.history.forest import CURRENT, OPEN, SENTENCE, STAGE, TREE_COLUMNS, WORD
from tasks.parsing.history.inventory import DONE
from tasks.parsing.history.templates import WORD_COLUMNS

_PARTS = 6
_NEIGHBOURS = 32
_LINKS = frozenset({"below", "next", "head", "first", "last", "last_head", "verb", "object"})
_WORD_PLACES = {name: place for place, name in enumerate(WORD_COLUMNS)}
_ZERO, _ONE, _OPEN, _CURRENT, _FIRST_HOP = range(5)  # the values that every state starts with


class Plan(NamedTuple):
    """Templates for compiled code. Paths share their beginnings, so each value costs one hop."""

    hop_starts: Array  # [stage + 1]
    hops: Array  # [hop, 2]: an earlier value, which is a row, and the column to read there
    hop_factors: Array  # [hop]: to hash the values that templates use; 0 for the others
    template_starts: Array  # [stage + 1]
    parts: Array  # [template, 1 + _PARTS]: the value that must not be 0, then those that the key is made of
    factors: Array  # the same shape: a constant, then a factor for each part


def plan_of(templates: Sequence[Sequence[str]]) -> Plan:
    """From each stage's templates."""
    if len(templates) != DONE:
        raise SemiringError(f"expected templates for {DONE} stages")
    hops: list[dict[tuple[int, int], int]] = []
    parts, digests, used = [], [], list[bool]()
    for stage, texts in enumerate(templates):
        hops.append({})
        for text in texts:
            gate, _, paths = text.rpartition("?")
            values = [_value(path, hops[-1]) for path in paths.split()]
            if len(values) > _PARTS:
                raise SemiringError(f"the template {text!r} has more than {_PARTS} parts")
            parts.append([_value(gate, hops[-1]) if gate else _ONE, *values, *[_ZERO] * (_PARTS - len(values))])
            digests.append(hashlib.blake2b(f"{stage} {text}".encode(), digest_size=8 * (1 + _PARTS)).digest())
        values_used = {value for row in parts[len(parts) - len(texts) :] for value in row}
        used += [value in values_used for value in hops[-1].values()]
    hop_factors = np.frombuffer(hashlib.shake_128().digest(8 * len(used)), "<u8") | np.uint64(1)
    return Plan(
        starts_of([len(stage_hops) for stage_hops in hops]),
        np.array([hop for stage_hops in hops for hop in stage_hops], np.uint32).reshape(-1, 2),
        hop_factors * np.array(used, bool),
        starts_of([len(texts) for texts in templates]),
        np.array(parts, np.uint32).reshape(-1, 1 + _PARTS),
        np.frombuffer(b"".join(digests), "<u8").astype(np.uint64).reshape(-1, 1 + _PARTS),
    )


def _value(path: str, hops: dict[tuple[int, int], int]) -> int:
    origin, *names = path.split(".")
    ends_well = names and (names[-1] in TREE_COLUMNS or names[-1] in WORD_COLUMNS)
    if origin not in ("open", "current") or not ends_well or not _LINKS.issuperset(names[:-1]):
        raise SemiringError(f"there is no path {path!r}")
    value = _OPEN if origin == "open" else _CURRENT
    for name in names:
        for column in (WORD, _WORD_PLACES[name]) if name in WORD_COLUMNS else (TREE_COLUMNS[name],):
            value = hops.setdefault((value, column), _FIRST_HOP + len(hops))
    return value


def word_rows(described: Array) -> Array:
    """The rows of words in the forest's table, from the lexicon's keys. 32 bits tell a vocabulary apart."""
    keys = described[:, list(WORD_COLUMNS.values())]
    return (keys ^ keys >> np.uint64(32)).astype(np.int32)


@compiled
def feature_keys(rows: Array, states: Array, legal: Array, plan: Plan, merge: bool) -> tuple[Array, Array, Array]:
    """Where each context's keys start, the keys, and each state's context.

    A state with one legal action has nothing to decide, and no keys. States in a beam often differ only in what lies
    out of the features' sight; with `merge`, such neighbours share a context.
    """
    hop_starts, hops, hop_factors, template_starts, parts, factors = plan
    most = 0
    for stage in range(DONE):
        most = max(most, template_starts[stage + 1] - template_starts[stage])
    starts, context_of = np.zeros(len(states) + 1, np.int64), np.empty(len(states), np.int64)
    keys, hashes = np.empty(len(states) * most, np.uint64), np.empty(len(states), np.uint64)
    values = np.zeros(_FIRST_HOP + len(hops), np.uint32)
    values[_ONE] = 1
    count, first, contexts = np.uint64(0), 0, 0
    for state in range(len(states)):
        stage, choices = states[state, STAGE], 0
        seen = np.uint64(stage)
        for action in range(legal.shape[1]):
            choices += legal[state, action]
            seen = seen * np.uint64(5) + np.uint64(legal[state, action])
        if choices > 1:
            values[_OPEN], values[_CURRENT] = states[state, OPEN], states[state, CURRENT]
            value = np.uint64(_FIRST_HOP)
            for hop in range(np.uint64(hop_starts[stage]), np.uint64(hop_starts[stage + 1])):
                values[value] = found = np.uint32(rows[values[hops[hop, 0]], hops[hop, 1]])
                seen += hop_factors[hop] * found
                value += np.uint64(1)
        if not merge or states[state, SENTENCE] != states[state - 1, SENTENCE]:
            first = contexts
        context = max(first, contexts - _NEIGHBOURS)
        while context < contexts and hashes[context] != seen:
            context += 1
        context_of[state] = context
        if context < contexts:
            continue
        if choices > 1:
            for template in range(np.uint64(template_starts[stage]), np.uint64(template_starts[stage + 1])):
                key = factors[template, 0]
                for part in range(1, 1 + _PARTS):
                    key += factors[template, part] * values[parts[template, part]]
                keys[count] = key
                count += np.uint64(values[parts[template, 0]] != 0)
        contexts += 1
        hashes[context], starts[contexts] = seen, count
    return starts[: contexts + 1], keys[:count], context_of


@compiled
def action_scores(rows: Array, states: Array, legal: Array, plan: Plan, model: Any, merge: bool) -> tuple[Array, Array]:
    """log_probabilities[context, action] under the templates, and each state's context."""
    starts, keys, context_of = feature_keys(rows, states, legal, plan, merge)
    scores, done = score_keys(model, starts, keys, None), 0
    for state in range(len(states)):
        if context_of[state] == done:
            for action in range(legal.shape[1]):
                scores[done, action] = scores[done, action] if legal[state, action] else -np.inf
            done += 1
    return normalise(scores), context_of
