"""The paths of a cascade of weighted transducers that yield one string on the last machine's output side.

The string is a lattice of one path. Each machine, from the last to the first, turns the lattice of its outputs into
the lattice of its inputs, whose states are (lattice state, machine state, closed):

    (l, q, open)   -> (l', q,  open)      the lattice takes an empty arc
    (l, q, either) -> (l,  q', closed)    the machine takes an arc with no output
    (l, q, either) -> (l', q', open)      both take an arc, and the machine's output is the lattice's label

Between two matches, the lattice's empty arcs therefore come before the machine's, so no path is built twice. Only
states that the start reaches are built, and only those that reach an end are kept. The last lattice is the
hypergraph: an item for each state, and an edge for each arc. Time and memory follow the arcs that are built.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import semiring
from grammars.numbering import find_slot
from semiring import limits
from semiring.runs import as_lists

EMPTY = 0

_FIRST_ROOM = 6000  # arcs; a composition that outgrows its arrays starts again in larger ones
_BYTES_PER_ARC = 64  # at worst, when each arc leads to a new state


class Transducer(NamedTuple):
    """A machine whose start is state 0. Labels are positive integers, or `EMPTY`. Make one with `of`."""

    first_arc: NDArray[np.int32]  # a state's arcs are first_arc[state] up to first_arc[state + 1], sorted by output
    target: NDArray[np.int32]
    input: NDArray[np.int32]
    output: NDArray[np.int32]
    log_weight: NDArray[np.float64]
    final_log_weight: NDArray[np.float64]
    ahead: NDArray[np.int64]  # for each state, a bit for each output that may come next; see `_bit`
    otherwise: int  # the state to which an output with no arc of its own leads, unchanged; or -1

    @classmethod
    def of(
        cls,
        source: ArrayLike,
        target: ArrayLike,
        input: ArrayLike,
        output: ArrayLike,
        log_weight: ArrayLike,
        final_log_weight: ArrayLike,
        *,
        otherwise: int = -1,
    ) -> Self:
        """The first five arrays have a cell for each arc, and the last has one for each state."""
        final = np.array(final_log_weight, np.float64)
        weight = np.asarray(log_weight, np.float64)
        arcs = np.array([source, target, input, output], np.int64).reshape(4, len(weight))
        if not len(final) or arcs.min(initial=0) < 0 or arcs[:2].max(initial=max(otherwise, 0)) >= len(final):
            raise semiring.SemiringError(f"an arc has a negative label, or a state that is not one of {len(final)}")
        if not (np.all(weight < np.inf) and np.all(final < np.inf)):
            raise semiring.SemiringError("a machine has a log weight of NaN or +inf")
        order = np.argsort(arcs[0] << 32 | arcs[3], kind="stable")
        order = order[weight[order] > -np.inf]
        sources, targets, inputs, outputs = (column[order].astype(np.int32) for column in arcs)
        first_arc = np.zeros(len(final) + 1, np.int32)
        np.cumsum(np.bincount(sources, minlength=len(final)), out=first_arc[1:])
        ahead = np.where(otherwise >= 0, -1, final > -np.inf).astype(np.int64)
        np.bitwise_or.at(ahead, sources, _bits(outputs))
        return cls(first_arc, targets, inputs, outputs, weight[order], final, ahead, otherwise)


class Lattice(NamedTuple):
    """Acceptors side by side: each has the states from its start up to the next start. Every arc leads to an end."""

    starts: NDArray[np.int32]
    first_arc: NDArray[np.int32]
    target: NDArray[np.int32]
    label: NDArray[np.int32]
    log_weight: NDArray[np.float64]
    final_log_weight: NDArray[np.float64]

    @classmethod
    def of_strings(cls, labels: ArrayLike, lengths: ArrayLike) -> Self:
        """From the strings' labels, joined. Composing short strings together spares the cost of a call for each."""
        label, states = np.array(labels, np.int32), np.array(lengths, np.int32) + 1
        stops = states.cumsum(dtype=np.int32)
        goes_on = np.ones(stops[-1], np.bool_)
        goes_on[stops - 1] = False
        first_arc = np.zeros(len(goes_on) + 1, np.int32)
        goes_on.cumsum(out=first_arc[1:])
        target = goes_on.nonzero()[0].astype(np.int32) + 1
        return cls(stops - states, first_arc, target, label, np.zeros(len(label)), np.where(goes_on, -np.inf, 0.0))

    def through(self, machine: Transducer) -> "Lattice":
        """The machine's paths whose outputs each acceptor accepts, labelled with their inputs."""
        most = max(min(limits.EDGES.value, limits.CHART_BYTES.value // _BYTES_PER_ARC, 1 << 30), 1)
        room = min(_FIRST_ROOM + 2 * len(self.target), most)
        while True:
            most_states = room + len(self.starts)
            slots = np.full(2 << most_states.bit_length(), -1, np.int32)
            built = _unfilled(len(self.starts), most_states, room)
            states = _compose(self, machine, slots, np.empty(most_states, np.int64), built)
            if states:
                states, arcs = _trim(built, states)
                sizes = (len(self.starts), states + 1, arcs, arcs, arcs, states)
                return Lattice(*(np.asarray(array)[:size] for array, size in zip(built, sizes, strict=True)))
            if room == most:
                limits.EDGES.check(room + 1, "composition")
                limits.CHART_BYTES.check((room + 1) * _BYTES_PER_ARC, "composition")
                raise semiring.LimitError(f"composition cannot number more than {most:,} arcs")
            room = min(4 * room, most)


def composition(machines: Sequence[Transducer], string: ArrayLike) -> semiring.Hypergraph:
    """Each machine's outputs are the next one's inputs. A derivation's output is what the first machine reads."""
    lattice = Lattice.of_strings(string, [np.size(string)])
    for machine in reversed(machines):
        lattice = lattice.through(machine)
    return paths([lattice])[0]


def paths(lattices: Sequence[Lattice]) -> semiring.Hypergraph:
    """A member for each acceptor, with a derivation for each path. Its output is the labels that are not empty."""
    starts, first_arc, target, label, log_weight, final = lattices[0] if len(lattices) == 1 else _joined(lattices)
    goals = len(final) + np.arange(len(starts))
    sources, ends = np.arange(len(final)).repeat(first_arc[1:] - first_arc[:-1]), (final > -np.inf).nonzero()[0]
    return semiring.Hypergraph.from_arrays(
        np.concatenate([target, starts, goals[starts.searchsorted(ends, side="right") - 1]]),
        np.concatenate([sources, np.full(len(starts), -1), ends]),
        np.concatenate([log_weight, np.zeros(len(starts)), final[ends]]),
        goals,
        output=_Labels(np.concatenate([label, np.full(len(starts) + len(ends), EMPTY, np.int32)])),
    )


@dataclass(frozen=True, eq=False)
class _Labels:
    of_edge: NDArray[np.int32]

    def __call__(self, cells: Mapping[str, Sequence[int]]) -> list[int]:
        return [label for label in map(self.of_edge.item, cells["weight"]) if label != EMPTY]

    def read_all(self, found: Any) -> list[list[int]]:
        """The same for many derivations at once."""
        starts, edges = found.uses("weight")
        labels = self.of_edge[edges[:, 0]]
        shown = labels.nonzero()[0]
        return as_lists(labels[shown], shown.searchsorted(starts))


def _joined(lattices: Sequence[Lattice]) -> Lattice:
    parts: list[tuple[Any, ...]] = []
    states = arcs = 0
    for starts, first_arc, target, *rest in lattices:
        parts.append((starts + states, first_arc[bool(parts) :] + arcs, target + states, *rest))
        states, arcs = states + len(first_arc) - 1, arcs + len(target)
    return Lattice(*map(np.concatenate, zip(*parts, strict=True)))


def _unfilled(acceptors: int, states: int, arcs: int) -> Lattice:
    return Lattice(
        np.empty(acceptors, np.int32),
        np.empty(states + 1, np.int32),
        np.empty(arcs, np.int32),
        np.empty(arcs, np.int32),
        np.empty(arcs),
        np.empty(states),
    )


def _bits(label: NDArray[np.int32]) -> NDArray[np.int64]:
    """Labels share bits 1 to 63, and bit 0 is for ending. After an empty label, anything may come."""
    return (np.int64(2) << label % 63) | (label == EMPTY) * np.int64(-1)


_bit: Any = semiring.compiled(_bits)


@semiring.compiled
def _compose(
    lattice: Lattice, machine: Transducer, slots: NDArray[np.int32], keys: NDArray[np.int64], built: Lattice
) -> int:
    """Fills `built`, breadth first. Returns its number of states, or 0 if it is too small."""
    starts, first_step, step_target, step_label, step_weight, lattice_final = lattice
    first_arc, arc_target, arc_input, arc_output, arc_weight, machine_final, machine_ahead, otherwise = machine
    new_starts, new_first, new_target, new_label, new_weight, new_final = built
    ahead = np.empty(len(lattice_final), np.int64)
    empty_arcs = np.zeros(len(ahead), np.int32)
    for here in range(len(ahead)):
        ahead[here] = lattice_final[here] > -np.inf
        for step in range(first_step[here], first_step[here + 1]):
            ahead[here] |= _bit(step_label[step])
            empty_arcs[here] += step_label[step] == EMPTY

    states = arcs = done = started = 0
    while done < states or started < len(starts):
        if done == states:
            keys[states] = np.int64(starts[started]) << 32
            slots[find_slot(slots, keys, keys[states])] = new_starts[started] = states
            states, started = states + 1, started + 1
        here, state, closed = keys[done] >> 32, keys[done] >> 1 & 0x7FFFFFFF, keys[done] & 1
        new_first[done] = arcs
        new_final[done] = lattice_final[here] + machine_final[state]
        done += 1
        first, last = first_step[here], first_step[here + 1]
        stop = first_arc[state + 1]
        # One step past the lattice's arcs, it stands still while the machine moves, unless nothing could follow that.
        may_stand = empty_arcs[here] < last - first or lattice_final[here] > -np.inf
        for step in range(first, last + may_stand):
            stands = step == last
            label = EMPTY if stands else step_label[step]
            alone = label == EMPTY and not stands
            if (alone and closed) or (label != EMPTY and not _bit(label) & machine_ahead[state]):
                continue
            low, high = first_arc[state], stop
            while label != EMPTY and low < high:
                middle = (low + high) >> 1
                if arc_output[middle] < label:
                    low = middle + 1
                else:
                    high = middle
            high = low
            while not alone and high < stop and arc_output[high] == label:
                high += 1
            copied = alone or (low == high and not stands and otherwise >= 0)
            there = here if stands else step_target[step]
            for arc in range(low, high + copied):
                following = state if alone else otherwise if copied else arc_target[arc]
                if not ahead[there] & machine_ahead[following]:
                    continue
                if arcs == len(new_target):
                    return 0
                key = there << 32 | following << 1 | (stands and empty_arcs[here] > 0)
                slot = find_slot(slots, keys, key)
                if slots[slot] < 0:
                    slots[slot] = states
                    keys[states] = key
                    states += 1
                new_target[arcs] = slots[slot]
                new_label[arcs] = label if copied else arc_input[arc]
                new_weight[arcs] = 0.0 if stands else step_weight[step]
                new_weight[arcs] += 0.0 if copied else arc_weight[arc]
                arcs += 1
    new_first[states] = arcs
    return states


@semiring.compiled
def _trim(lattice: Lattice, states: int) -> tuple[int, int]:
    """Drops, in place, what reaches no end, but never a start. Returns how many states and arcs are left."""
    arcs = lattice.first_arc[states]
    source, next_arc_in = np.empty(arcs, np.int32), np.empty(arcs, np.int32)
    first_arc_in = np.full(states, -1, np.int32)
    live, waiting, top = np.zeros(states, np.bool_), np.empty(states, np.int32), 0
    for state in range(states):
        for arc in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            source[arc], next_arc_in[arc] = state, first_arc_in[lattice.target[arc]]
            first_arc_in[lattice.target[arc]] = arc
        if lattice.final_log_weight[state] > -np.inf:
            live[state], waiting[top] = True, state
            top += 1
    while top:
        top -= 1
        arc = first_arc_in[waiting[top]]
        while arc >= 0:
            if not live[source[arc]]:
                live[source[arc]], waiting[top] = True, source[arc]
                top += 1
            arc = next_arc_in[arc]

    kept = live.copy()
    for start in lattice.starts:
        kept[start] = True
    number, kept_states, kept_arcs = np.empty(states, np.int32), 0, 0
    for state in range(states):
        number[state] = kept_states
        kept_states += kept[state]
    for acceptor in range(len(lattice.starts)):
        lattice.starts[acceptor] = number[lattice.starts[acceptor]]
    for state in range(states):
        if kept[state]:
            first, last = lattice.first_arc[state], lattice.first_arc[state + 1]
            lattice.first_arc[number[state]] = kept_arcs
            lattice.final_log_weight[number[state]] = lattice.final_log_weight[state]
            for arc in range(first, last):
                if live[lattice.target[arc]]:
                    lattice.target[kept_arcs] = number[lattice.target[arc]]
                    lattice.label[kept_arcs] = lattice.label[arc]
                    lattice.log_weight[kept_arcs] = lattice.log_weight[arc]
                    kept_arcs += 1
    lattice.first_arc[kept_states] = kept_arcs
    return kept_states, kept_arcs
