"""OpenFst's text format: `SOURCE TARGET INPUT [OUTPUT] [COST]` for an arc, and `STATE [COST]` for a final state."""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from semiring import SemiringError
from tasks.decoding.machine import Machine, number_symbols, start_first
from tasks.files.layouts import Spelled, laid_out
from tasks.files.text import FilePath, InputError, read_lines
from tasks.files.tokens import Tokens, tokenise

_EMPTY = "<eps>"
_EMPTY_NAMES = frozenset({_EMPTY, "<epsilon>", "<EPS>", "*e*", "@0@"})
_INTEGER = re.compile(r"[0-9]{1,18}")
_SPACE = re.compile(r"[\x00-\x20]")
_FRACTION = re.compile(r"[-+]?(?:[0-9]*\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")

SymbolTable = Mapping[str, int]


def parse_openfst(
    source: str,
    text: str,
    acceptor: bool | None = None,
    input_symbols: SymbolTable | None = None,
    output_symbols: SymbolTable | None = None,
) -> Machine:
    """A cost is minus the natural log of a weight. A table gives the names of a side's numeric labels."""
    tokens = tokenise(source, text, carmel=False)
    if not len(tokens.numbers):
        raise InputError(source, None, "there is no automaton in this file")
    starts = np.flatnonzero(np.diff(tokens.lines, prepend=0))
    fields = np.diff(starts, append=len(tokens.numbers))
    arcs, ends = starts[fields > 2], starts[fields <= 2]

    places = np.concatenate([[0], arcs, arcs + 1, ends])
    names, which = tokens.distinct(places)
    numbers = tokens.integers(names)
    for place in np.sort(places[numbers[which] < 0])[:1]:
        raise tokens.error(place, "{} is not a state's number (with no '(' after its first word, this is OpenFst text)")
    states = np.unique(numbers, return_inverse=True)[1].astype(np.int32)[which]
    states = start_first(states, states[0])
    final = np.full(states.max() + 1, -np.inf)
    final[states[1 + 2 * len(arcs) :]] = _log_weights(tokens, ends + 1, fields[fields <= 2] == 2)

    if acceptor is None:
        acceptor = _is_acceptor(tokens, starts, fields)
    unweighted = 3 if acceptor else 4
    for place in starts[(fields > unweighted + 1) | ((fields > 2) & (fields < unweighted))][:1]:
        kind = "an acceptor" if acceptor else "a transducer"
        raise tokens.error(place, f"an arc of {kind} has {unweighted} fields, and then perhaps a cost")
    log_weight = _log_weights(tokens, arcs + unweighted, fields[fields > 2] > unweighted)

    sides = [arcs + 2, arcs + unweighted - 1]
    tables = [input_symbols, input_symbols if acceptor else output_symbols]
    (inputs, input_of), (outputs, output_of) = (_labels(tokens, *side) for side in zip(sides, tables, strict=True))
    symbols, label = number_symbols(inputs + outputs)
    sources, targets = states[1 : 1 + 2 * len(arcs)].reshape(2, -1)
    return Machine(symbols, sources, targets, label[input_of], label[len(inputs) + output_of], log_weight, final)


def openfst_lines(machine: Machine) -> Iterator[str]:
    """Every arc has its cost, so that no line can be taken for an acceptor's."""
    names, final = _names(machine), machine.final_log_weight
    start_has_arcs = (machine.source == 0).any()
    if not start_has_arcs:  # the first line names the start
        yield f"0\t{_costs(final[:1])[0]}\n"
    yield from machine.arcs_text("{}\t{}\t{}\t{}\t{}\n", names, _costs)
    if "0" in names:  # an arc that cannot be taken shows that labels are names, and so that 0 is not the empty one
        yield f"0\t0\t{_EMPTY}\t{_EMPTY}\tInfinity\n"
    ends = np.flatnonzero(final > -np.inf)
    ends = ends[(ends > 0) | start_has_arcs]
    yield from laid_out("{}\t{}\n", ends, Spelled.of(final[ends], _costs))


def symbol_table_lines(machine: Machine) -> Iterator[str]:
    """One table for both sides, as `fstcompile --isymbols --osymbols` wants it."""
    return (f"{name}\t{number}\n" for number, name in enumerate(_names(machine)))


def read_symbol_table(file: FilePath, encoding: str = "utf-8") -> SymbolTable:
    table = {}
    for number, line in read_lines(file, encoding):
        match line.split():
            case [name, label] if _INTEGER.fullmatch(label):
                table[name] = int(label)
            case [_, *_]:
                raise InputError(file, number, "a line of a symbol table should be a symbol and its number")
    return table


def _is_acceptor(tokens: Tokens, starts: NDArray[np.int64], fields: NDArray[np.int64]) -> bool:
    """Four fields are an acceptor's arc with a cost, or a transducer's without; the other lines may tell which."""
    if (fields > 4).any() or (fields == 3).any():
        return bool(fields[(fields == 3) | (fields > 4)][0] == 3)
    fourth = tokens.spelled(tokens.distinct(starts[fields == 4] + 3)[0])
    return any(map(_FRACTION.fullmatch, fourth)) and not any(math.isnan(_log_weight(word)) for word in fourth)


def _labels(
    tokens: Tokens, places: NDArray[np.int64], table: SymbolTable | None
) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct symbols of one side, and which of them each arc has. Where all are numbers, 0 is the empty one."""
    distinct, which = tokens.distinct(places)
    names = tokens.spelled(distinct)
    numeric = all(map(_INTEGER.fullmatch, names))
    if table is None:
        empty = _EMPTY_NAMES | ({"0"} if numeric and _EMPTY.encode() not in tokens.text else set())
        return ["" if name in empty else name for name in names], which
    known = {str(label) if numeric else name: name if label else "" for name, label in table.items()}
    for unknown in (index for index, name in enumerate(names) if name not in known):
        raise tokens.error(places[which == unknown][0], "the label {} is not in the symbol table")
    return [known[name] for name in names], which


def _log_weights(tokens: Tokens, places: NDArray[np.int64], given: NDArray[np.bool_]) -> NDArray[np.float64]:
    names, which = tokens.distinct(places[given])
    log_weight = np.zeros(len(places))
    log_weight[given] = np.array([_log_weight(word) for word in tokens.spelled(names)])[which]
    for place in places[~(log_weight < np.inf)][:1]:
        raise tokens.error(place, "{} is not a cost, which is a number or Infinity")
    return log_weight


def _log_weight(cost: str) -> float:
    try:
        return 0.0 - float(cost)
    except ValueError:
        return math.nan


def _costs(log_weights: NDArray[np.float64]) -> list[str]:
    """In the fewest digits that read back exactly. orjson finds them ten times as fast as `repr`."""
    import orjson

    for stray in log_weights[~(log_weights < np.inf)][:1]:  # JSON would spell it as it does -inf
        raise SemiringError(f"the machine has a log weight of {stray}, but each must be finite, or -inf to forbid")
    listed = orjson.dumps(0.0 - log_weights, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
    return listed.replace("null", "Infinity").split(",")


def _names(machine: Machine) -> list[str]:
    symbols = machine.symbols[1:]
    if not _EMPTY_NAMES.isdisjoint(symbols) or _SPACE.search("".join(symbols)):
        symbol = next(symbol for symbol in symbols if symbol in _EMPTY_NAMES or _SPACE.search(symbol))
        raise SemiringError(f"OpenFst's text format cannot hold the symbol {symbol!r}")
    return [_EMPTY, *symbols]
