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

Arrays = tuple[Any, ...]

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
        label, sizes = np.array(labels, np.int32), np.array(lengths, np.int64)
        starts, first_arc, target, log_weight, final = _strings(len(label), sizes)
        if len(target) != len(label):
            raise semiring.SemiringError(f"the lengths must be 0 or more, and add up to the {len(label)} labels")
        return cls(starts, first_arc, target, label, log_weight, final)

    def through(self, machine: Transducer) -> "Lattice":
        """The machine's paths whose outputs each acceptor accepts, labelled with their inputs."""
        most = max(min(limits.EDGES.value, limits.CHART_BYTES.value // _BYTES_PER_ARC, 1 << 30), 1)
        room = min(_FIRST_ROOM + 2 * len(self.target), most)
        while True:
            slots = 2 << (room + len(self.starts)).bit_length()
            lattice = Lattice._make(_through(tuple(self), tuple(machine), room, slots))
            if len(lattice.final_log_weight):
                return lattice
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
    heads, tails, log_weight, goals, label = _edges(*(lattices[0] if len(lattices) == 1 else _joined(lattices)))
    return semiring.Hypergraph.from_arrays(heads, tails, log_weight, goals, output=_Labels(label))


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
    parts: list[Arrays] = []
    states = arcs = 0
    for starts, first_arc, target, *rest in lattices:
        parts.append((starts + states, first_arc[bool(parts) :] + arcs, target + states, *rest))
        states, arcs = states + len(first_arc) - 1, arcs + len(target)
    return Lattice(*map(np.concatenate, zip(*parts, strict=True)))


def _bits(label: NDArray[np.int32]) -> NDArray[np.int64]:
    """Labels share bits 1 to 63, and bit 0 is for ending. After an empty label, anything may come."""
    return (np.int64(2) << label % 63) | (label == EMPTY) * np.int64(-1)


_bit: Any = semiring.compiled(_bits)


@semiring.compiled
def _strings(labels: int, lengths: NDArray[np.int64]) -> Arrays:
    """A `Lattice` without its labels; it has one arc too many if the lengths do not fit them."""
    starts, first_arc = np.empty(len(lengths), np.int32), np.empty(labels + len(lengths) + 1, np.int32)
    target, final = np.empty(labels + 1, np.int32), np.full(labels + len(lengths), -np.inf)
    arcs = 0
    for string, length in enumerate(lengths):
        if not 0 <= length <= labels - arcs:
            return starts, first_arc, target, final, final
        starts[string] = arcs + string
        for arc in range(arcs, arcs + length):
            first_arc[arc + string], target[arc] = arc, arc + string + 1
        arcs += length
        first_arc[arcs + string], final[arcs + string] = arcs, 0.0
    first_arc[-1] = arcs
    return starts, first_arc, target[:arcs], np.full(arcs, 0.0), final


@semiring.compiled
def _edges(*lattice: Any) -> Arrays:
    """An edge for each arc, then one into each start, then one from each end to its goal; with their labels."""
    starts, first_arc, target, label, log_weight, final = lattice
    most, goals = len(target) + len(starts) + len(final), np.empty(len(starts), np.int32)
    heads, tails = np.empty(most, np.int32), np.empty(most, np.int32)
    labels, weights = np.empty(most, np.int32), np.empty(most)
    edges = len(target) + len(starts)
    for acceptor, start in enumerate(starts):
        edge, goals[acceptor] = len(target) + acceptor, len(final) + acceptor
        heads[edge], tails[edge], weights[edge], labels[edge] = start, -1, 0.0, EMPTY
        for state in range(start, starts[acceptor + 1] if acceptor + 1 < len(starts) else len(final)):
            for arc in range(first_arc[state], first_arc[state + 1]):
                heads[arc], tails[arc], weights[arc], labels[arc] = target[arc], state, log_weight[arc], label[arc]
            if final[state] > -np.inf:
                heads[edges], tails[edges], weights[edges], labels[edges] = goals[acceptor], state, final[state], EMPTY
                edges += 1
    return heads[:edges], tails[:edges], weights[:edges], goals, labels[:edges]


@semiring.compiled
def _through(lattice: Arrays, machine: Arrays, room: int, slots: int) -> Arrays:
    """A `Lattice`, with no states if it needs more arcs than `room`. Plain tuples are quicker to pass than named."""
    acceptors = len(lattice[0])
    starts, first_arc = np.empty(acceptors, np.int32), np.empty(room + acceptors + 1, np.int32)
    target, label = np.empty(room, np.int32), np.empty(room, np.int32)
    log_weight, final = np.empty(room), np.empty(room + acceptors)
    built = Lattice(starts, first_arc, target, label, log_weight, final)
    states = _compose(lattice, machine, np.full(slots, -1, np.int32), np.empty(len(final), np.int64), built)
    states, arcs = _trim(built, states) if states else (0, 0)
    return starts, first_arc[: states + 1], target[:arcs], label[:arcs], log_weight[:arcs], final[:states]


@semiring.compiled
def _compose(
    lattice: Arrays, machine: Arrays, slots: NDArray[np.int32], keys: NDArray[np.int64], built: Lattice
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
