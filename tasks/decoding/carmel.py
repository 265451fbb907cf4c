"""carmel's format: the final state's name, and then `(SOURCE (TARGET INPUT OUTPUT WEIGHT) ...)` for each state."""

import math
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import semiring
from tasks.decoding.machine import Machine, number_symbols, start_first
from tasks.files.text import InputError
from tasks.files.tokens import CLOSE, OPEN, Tokens, tokenise

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_WEIGHT = re.compile(rf"(e\^|10\^)?({_NUMBER})(ln|log)?(?:![0-9]*)?")
_LIKE_A_WEIGHT = re.compile(r"[-+]?\.?[0-9]|e\^")
_LOCK = re.compile(r"![0-9]*")
_BARE = re.compile(r'(?!e\^)[^\W\d][^\s()"!\x00-\x20]*')
_ESCAPE = re.compile(r'\\(["\\])')
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"(?!\S)|\S+')

_SYNTAX = (
    "",
    "a state's arcs should open with '(', not with {}",
    "a state's name should come here, not {}",
    "an arc should open with '(', or its state's arcs close with ')', not with {}",
    "the arc should close with ')' before {}; it holds at most an input, an output and a weight",
    "this '(' is never closed",
)
_NO_GROUP, _NO_STATE, _NO_ARC, _LONG_ARC, _UNCLOSED = range(1, 6)


def parse_carmel(source: str, text: str) -> Machine:
    tokens = tokenise(source, text, carmel=True)
    if not len(tokens.numbers):
        raise InputError(source, None, "there is no automaton in this file")
    if tokens.numbers[0] < 0:
        raise tokens.error(0, "the file should start with the final state's name, not with {}")
    arcs, fault, place = _parse(tokens.numbers)
    if fault:
        raise tokens.error(place, _SYNTAX[fault])
    sources, targets, first, count = arcs.T

    named = np.flatnonzero(tokens.numbers[:-1] == OPEN) + 1
    if len(named) and tokens.numbers[0] not in tokens.numbers[named]:
        raise tokens.error(0, "the final state {} is in no arc")
    start = named[0] if len(named) else 0
    names, states = tokens.distinct(np.concatenate([[0, start], sources, targets]))
    states = start_first(states, states[1])
    final = np.full(len(names), -np.inf)
    final[states[0]] = 0.0

    log_weight, labels = _weights(tokens, first, count)
    labelled = np.flatnonzero(labels)
    names, which = tokens.distinct(np.concatenate([first[labelled], (first + labels - 1)[labelled]]))
    symbols, numbers = number_symbols(map(_symbol, tokens.spelled(names)))
    sides = np.zeros((2, len(arcs)), np.int32)
    sides[:, labelled] = numbers[which].reshape(2, -1)
    source_states, target_states = states[2:].reshape(2, -1)
    return Machine(symbols, source_states, target_states, sides[0], sides[1], log_weight, final)


def carmel_lines(machine: Machine) -> Iterator[str]:
    """carmel has one final state, with no weight, so any other machine gets a new one."""
    ends = np.flatnonzero(machine.final_log_weight > -np.inf).tolist()
    plain = len(ends) == 1 and machine.final_log_weight[ends[0]] == 0
    final = ends[0] if plain else len(machine.final_log_weight)
    yield f"{final}\n"
    if not (machine.source == 0).any():  # the first state named is the start
        yield "(0)\n"
    names = list(map(_spelled, machine.symbols))
    yield from machine.arcs_text("({} ({} {} {} {}))\n", names, lambda own: list(map(_weight_text, own.tolist())))
    for end in [] if plain else ends:
        yield f"({end} ({final} *e* *e* {_weight_text(float(machine.final_log_weight[end]))}))\n"
    if not ends or (plain and final and final not in machine.target):
        yield f"({final})\n"


def split_input(line: str) -> list[str]:
    """The symbols of a line to decode, which are spelled as in a machine."""
    if '"' not in line and "*" not in line:
        return line.split()
    return [symbol for symbol in map(_symbol, _TOKEN.findall(line)) if symbol]


def _symbol(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1]:
        if token[0] == '"':
            return _ESCAPE.sub(r"\1", token[1:-1]) if "\\" in token else token[1:-1]
        if token[0] == "*":
            return "" if token.lower() == "*e*" else token.lower()
    return token


def _spelled(symbol: str) -> str:
    if not symbol or _BARE.fullmatch(symbol):
        return symbol or "*e*"
    return '"' + symbol.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _weight_text(log_weight: float) -> str:
    return f"{math.exp(log_weight):.15g}" if abs(log_weight) < 700 or log_weight == -math.inf else f"{log_weight!r}ln"


def _log_weight(token: str) -> float:
    """NaN if the token is not spelled as a weight, and +inf if it is but cannot be one."""
    if not (parts := _WEIGHT.fullmatch(token)):
        return math.nan
    power, digits, logarithm = parts.groups()
    if power and logarithm:
        return math.nan
    if power or logarithm:
        return float(digits) * (1.0 if power == "e^" or logarithm == "ln" else math.log(10))
    if 1e-300 < (weight := float(digits)) < 1e300:
        return math.log(weight)
    mantissa, _, exponent = digits.lower().partition("e")
    if float(mantissa) <= 0:
        return -math.inf if float(mantissa) == 0 else math.inf
    return math.log(float(mantissa)) + float(exponent or 0) * math.log(10)


def _weights(
    tokens: Tokens, first: NDArray[np.int64], count: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each arc's log weight, and how many of its fields are labels."""
    count = count.copy()
    log_weight = np.full(len(first), np.nan)
    arcs = np.flatnonzero(count)
    while len(arcs):
        last = first[arcs] + count[arcs] - 1
        names, which = tokens.distinct(last)
        words = tokens.spelled(names)
        values = np.array([_log_weight(word) for word in words])
        locks, broken = np.zeros(len(words), np.bool_), values == np.inf
        for name in np.flatnonzero(np.isnan(values)).tolist():
            locks[name], broken[name] = bool(_LOCK.fullmatch(words[name])), bool(_LIKE_A_WEIGHT.match(words[name]))
        locked = locks[which] & (count[arcs] > 1)
        if locked.any():  # a lock that stands apart follows a weight or both labels; elsewhere `!` is a symbol
            before = [_log_weight(word) for word in tokens.spelled(tokens.numbers[last[locked] - 1])]
            locked[locked] = ~np.isnan(before) | (count[arcs[locked]] == 3)
        labels = count[arcs] - ~np.isnan(values[which])
        for place in last[broken[which] | ((labels == 3) & (count[arcs] == 3) & ~locked)][:1]:
            raise tokens.error(place, "{} is not a weight, such as 0.5, 1e-9, e^-20 or -20ln; a symbol may need quotes")
        for place in last[(count[arcs] > 3) & ~locked][:1]:
            raise tokens.error(place, _SYNTAX[_LONG_ARC])
        log_weight[arcs], count[arcs] = values[which], labels - locked
        arcs = arcs[locked]
    return np.where(np.isnan(log_weight), 0.0, log_weight), count


@semiring.compiled
def _parse(tokens: NDArray[np.int32]) -> tuple[NDArray[np.int64], int, int]:
    """For each arc, where its source, target and fields are, and how many fields; then any fault, and its place."""
    arcs = np.empty((len(tokens) // 2, 4), np.int64)
    opened = np.zeros(3, np.int64)  # where the state's, the target's and the labels' parentheses opened
    count = depth = fields = 0
    nested = False
    place = 1
    while place < len(tokens):
        token = tokens[place]
        if token == OPEN:
            if depth == 3 or fields:
                return arcs, _LONG_ARC, place
            opened[depth], nested = place, depth == 2
            depth += 1
            if depth < 3 and place + 1 < len(tokens):
                place += 1
                if tokens[place] < 0:
                    return arcs, _NO_STATE, place
        elif depth == 0:
            return arcs, _NO_GROUP, place
        elif token == CLOSE:
            if depth == 3 or (depth == 2 and not nested):
                arcs[count, 0], arcs[count, 1] = opened[0] + 1, opened[1] + 1
                arcs[count, 2], arcs[count, 3] = place - fields, fields
                count += 1
            depth, fields = depth - 1, 0
        elif depth == 1 or (depth == 2 and nested):
            return arcs, _NO_ARC, place
        elif fields == 4:
            return arcs, _LONG_ARC, place
        else:
            fields += 1
        place += 1
    return arcs[:count], _UNCLOSED if depth else 0, opened[max(depth - 1, 0)]
