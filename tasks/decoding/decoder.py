"""The best inputs of a cascade of machines, given its output."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat, starmap

import numpy as np

import semiring
from grammars.composition import Lattice, Transducer, paths
from semiring import SemiringError, limits
from tasks.alignment import Aligner
from tasks.decoding.files import read_machine
from tasks.decoding.machine import Machine
from tasks.decoding.search import Paths, best_paths, best_strings
from tasks.files.text import FilePath, refuse_path

Named = tuple[str, Sequence[str]]


_FIRST_GROUP, _GROUP = 16, 512  # inputs, for one job of a thread
_COMPOSED_ARCS = 1_000  # short inputs are composed together, up to about this size
_SEARCHED_ARCS = 100_000  # and lattices are searched together, up to this one
_UNKNOWN = np.iinfo(np.int32).max  # a label that no arc has

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Decoded:
    """What the first machine reads on one path, and that path's weight."""

    symbols: list[str]
    log_probability: float

    @property
    def probability(self) -> float:
        return float(np.exp(self.log_probability))


class Decoder:
    """Each machine's outputs are the next one's inputs. Made by `load`."""

    def __init__(self, machines: Sequence[Machine]) -> None:
        if not machines:
            raise SemiringError("decoding needs at least one machine")
        self._symbols = machines[0].symbols
        self._transducers = []
        labels = {symbol: label for label, symbol in enumerate(self._symbols)}
        for number, machine in enumerate(machines, 1):
            # A machine's inputs take the numbers that the machine before it gives its outputs.
            inputs = np.fromiter(map(labels.get, machine.symbols, repeat(-1)), np.int32)[machine.input]
            if machine.input.any() and inputs.max() <= 0:
                logger.warning(
                    "Machine %d reads nothing that machine %d writes; are they in order?", number, number - 1
                )
            log_weight = np.where(inputs < 0, -np.inf, machine.log_weight)
            arcs = (machine.source, machine.target, np.maximum(inputs, 0), machine.output, log_weight)
            self._transducers.append(Transducer.of(*arcs, machine.final_log_weight))
            written = np.flatnonzero(np.bincount(machine.output)).tolist()
            labels = {"": 0} | {machine.symbols[label]: label for label in written}
        self._outputs = labels

    def decode(self, inputs: Iterable[Sequence[str]], k: int = 1, *, distinct: bool = False) -> list[list[Decoded]]:
        """For each input, its `k` best paths, or as many as it has. With `distinct`, each string's best path only."""
        refuse_path(inputs, "inputs, each a list of symbols")
        if isinstance(inputs, list) and len(inputs) == 1:  # spares the fixed costs of streaming
            return [self._decoded(*self._search(_checked(k), distinct, [("input 1", inputs[0])])[0])]
        return list(self.stream(((f"input {number}", given) for number, given in enumerate(inputs, 1)), k, distinct))

    def stream(self, inputs: Iterable[Named], k: int, distinct: bool) -> Iterator[list[Decoded]]:
        """Like `decode`, but lazy, and each input comes after the name that messages give it."""
        searched = semiring.parallel_map(partial(self._search, _checked(k), distinct), _groups(iter(inputs), k))
        return starmap(self._decoded, chain.from_iterable(searched))

    def graph(self, symbols: Sequence[str]) -> semiring.Hypergraph:
        """One input's paths, for any other query. A derivation's output is a list of labels; see `spell`."""
        return paths([self._compose([symbols])[0]])[0]

    def spell(self, labels: Iterable[int]) -> list[str]:
        return list(map(self._symbols.__getitem__, labels))

    def _decoded(self, named: Named, found: Paths) -> list[Decoded]:
        if not found:
            name, symbols = named
            unknown = [symbol for symbol in symbols if symbol not in self._outputs]
            logger.warning("%s: no path%s", name, f"; the last machine never writes {unknown[0]!r}" if unknown else "")
        return [Decoded(self.spell(labels), score) for labels, score in found]

    def _compose(self, inputs: Sequence[Sequence[str]]) -> tuple[Lattice, int]:
        """An acceptor for each input, and the most arcs that they had along the way."""
        for symbols in inputs:
            if isinstance(symbols, str) and " " in symbols:
                cause = f"a string stands for its letters, but {symbols!r} has a space; give a list of symbols"
                raise SemiringError(cause)
        lengths = list(map(len, inputs))
        limits.SEQUENCE.check(max(lengths), "its length")
        labels = list(map(self._outputs.get, chain.from_iterable(inputs), repeat(_UNKNOWN)))
        lattice, most = Lattice.of_strings(labels, lengths), len(labels)
        for transducer in reversed(self._transducers):
            lattice = lattice.through(transducer)
            most = max(most, len(lattice.target))
        return lattice, most

    def _search(self, k: int, distinct: bool, group: list[Named]) -> list[tuple[Named, Paths]]:
        found: list[Paths] = []
        lattices: list[Lattice] = []
        done, together, arcs = 0, 1, 0
        try:
            while done < len(group):
                lattice, most = self._compose([symbols for _, symbols in group[done : done + together]])
                lattices.append(lattice)
                done, arcs = done + together, arcs + len(lattice.target)
                if not distinct:  # which needs each input's lattice by itself
                    together = max(1, min(together * _COMPOSED_ARCS // max(most, 1), 4 * together))
                if done >= len(group) or arcs > _SEARCHED_ARCS:
                    found += best_strings(lattices, k) if distinct else best_paths(lattices, k)
                    lattices, arcs = [], 0
        except SemiringError as error:
            if len(group) > 1:  # to find out which input it was
                return [result for named in group for result in self._search(k, distinct, [named])]
            raise type(error)(f"{group[0][0]}: {error}") from None
        return list(zip(group, found, strict=True))


def load(*machines: FilePath | Aligner | Machine, encoding: str = "utf-8") -> Decoder:
    """A cascade. A machine is a path (see `read_machine`), a trained aligner or a `Machine`."""

    def as_machine(machine: FilePath | Aligner | Machine) -> Machine:
        if isinstance(machine, Aligner):
            return Machine.from_aligner(machine)
        if isinstance(machine, str | os.PathLike):
            return read_machine(machine, encoding)
        if not isinstance(machine, Machine):
            raise SemiringError(f"each argument is a path, an aligner or a Machine, not a {type(machine).__name__}")
        return machine

    return Decoder(list(semiring.parallel_map(as_machine, machines)))


def _checked(k: int) -> int:
    if k < 1:
        raise SemiringError(f"k must be 1 or more, not {k}")
    limits.ENUMERATION.check(k, "k")
    return k


def _groups(inputs: Iterator[Named], k: int) -> Iterator[list[Named]]:
    """The first are small, so that output starts early and a short file still keeps the threads busy."""
    size, done = _FIRST_GROUP, 0
    while group := list(islice(inputs, size)):
        yield group
        done += size
        size = max(_FIRST_GROUP, min(done // 8, _GROUP // k))
