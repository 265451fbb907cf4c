"""A weighted transducer with named symbols."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tasks.alignment import Aligner
from tasks.files.layouts import Spelled, Spelling, laid_out

Arc = tuple[int, int, str, str, float]

LEAST_PROBABILITY = 1e-6  # rarer links are what EM is still squeezing out, and would only slow composition


@dataclass(frozen=True, eq=False)
class Machine:
    """State 0 is the start. Inputs and outputs index `symbols`, whose first, "", is the empty symbol."""

    symbols: list[str]
    source: NDArray[np.integer]
    target: NDArray[np.integer]
    input: NDArray[np.integer]
    output: NDArray[np.integer]
    log_weight: NDArray[np.float64]
    final_log_weight: NDArray[np.float64]  # for each state; -inf where it is not final

    @classmethod
    def from_arcs(
        cls,
        arcs: Iterable[tuple[Hashable, Hashable, str, str, float]],
        start: Hashable,
        final: Mapping[Hashable, float],
    ) -> Self:
        """Each arc is (source, target, input, output, log weight); `final` gives the final states' log weights."""
        states, symbols = {start: 0}, {"": 0}
        numbers, log_weights = [], []
        for source, target, read, written, log_weight in arcs:
            numbers += [states.setdefault(state, len(states)) for state in (source, target)]
            numbers += [symbols.setdefault(symbol, len(symbols)) for symbol in (read, written)]
            log_weights.append(log_weight)
        sources, targets, inputs, outputs = np.array(numbers, np.int32).reshape(-1, 4).T
        finals = np.array([final.get(state, -np.inf) for state in states], np.float64)
        return cls(list(symbols), sources, targets, inputs, outputs, np.array(log_weights, np.float64), finals)

    @classmethod
    def from_aligner(cls, aligner: Aligner, threshold: float = LEAST_PROBABILITY) -> Self:
        """Sources in, targets out. Each link is a loop through the start, with its probability on the first arc."""
        arcs: list[tuple[Hashable, Hashable, str, str, float]] = []
        for link, log_probability in aligner.entries(threshold):
            steps = max(map(len, link))
            states = [0, *((link, step) for step in range(1, steps)), 0]
            for step in range(steps):
                read, written = (chunk[step] if step < len(chunk) else "" for chunk in link)
                arcs.append((states[step], states[step + 1], read, written, 0.0 if step else log_probability))
        return cls.from_arcs(arcs, 0, {0: 0.0})

    def arcs(self) -> Iterator[Arc]:
        """(source, target, input, output, log weight), by source."""
        order = np.argsort(self.source, kind="stable")
        inputs, outputs = (map(self.symbols.__getitem__, side[order].tolist()) for side in (self.input, self.output))
        sources, targets = self.source[order].tolist(), self.target[order].tolist()
        return zip(sources, targets, inputs, outputs, self.log_weight[order].tolist(), strict=True)

    def arcs_text(self, layout: str, names: list[str], spell_weights: Spelling) -> Iterator[str]:
        """The arcs by source, many lines at a time. `layout` has a `{}` for each of the five fields of `arcs`."""
        order = np.argsort(self.source, kind="stable")
        labels = Spelled(names, self.input[order]), Spelled(names, self.output[order])
        weights = Spelled.of(self.log_weight[order], spell_weights)
        return laid_out(layout, self.source[order], self.target[order], *labels, weights)


def number_symbols(names: Iterable[str]) -> tuple[list[str], NDArray[np.int32]]:
    """A machine's `symbols`, and the number of each name."""
    symbols = {"": 0}
    numbers = np.array([symbols.setdefault(name, len(symbols)) for name in names], np.int32)
    return list(symbols), numbers


def start_first(states: NDArray[np.int32], start: int) -> NDArray[np.int32]:
    """The states, with 0 and `start` swapped."""
    return np.where(states == start, 0, np.where(states == 0, start, states)).astype(np.int32)
