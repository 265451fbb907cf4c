"""The kernels for an input that is indexed by keys: they gather its scores, and scatter its marginals."""

import functools
from collections.abc import Iterator
from typing import Any

from semiring.engine.control import Int
from semiring.engine.lanes import LANES
from semiring.engine.machine_code import compile_kernel
from semiring.engine.records import BAD_KEY, BAD_SCORE
from semiring.engine.transfer import Mover, Place, Stream, Transfer


class _Looker(Mover):
    def _offsets(self) -> Int:
        return self.inside.base + self._field("offsets_plane") * self.inside.plane * 8

    def look_up(self) -> None:
        """The offset at which each weight was found, or -1, is kept in a plane of its own for the way out."""
        emitter, members, found = self.emitter, self.members, self._offsets()

        def move(place: Place) -> None:
            cell, slot, left, indices = place
            within = None if members else emitter.first_lanes(left)
            used, done = self._used(cell, 1) if within is None else self._used(cell, LANES) & within, emitter.label()
            with emitter.when(~used.any()):
                emitter.store_ints(emitter.lane_numbers * 0 - 1, found, slot, within, self.stride)
                emitter.jump(done)
            with emitter.when(~(~used).any()):
                self._try_scalars(indices, found, slot, done)
            indices[-1] = indices[-1] if members else emitter.lane_numbers + indices[-1]
            offsets, allowed = self._resolved(indices, used)
            arguments = [
                emitter.gather(memory, offsets, allowed & ~memory.is_zero(), blank)
                for memory, blank in zip(self.memories, self.transfer.blanks, strict=True)
            ]
            self._check(arguments[0], offsets)
            self._put(arguments, slot, within)
            emitter.store_ints(emitter.choose(allowed, offsets, -1), found, slot, within, self.stride)
            emitter.place(done)

        self._loops(1 if members else LANES, move)

    def _within_member(self, stream: Stream, indices: list[Int]) -> Int:
        return sum((indices[axis] * stride for axis, stride in stream.strides.items()), self.emitter.integer(0))

    def _keyed_axes(self) -> Iterator[tuple[Stream, Int, Int]]:
        """Each key, with the size and the stride of the weights' axis that it indexes."""
        for stream, (axis, _) in zip(self.streams[1:], self.transfer.streams[1:], strict=True):
            yield stream, self.weights.own_sizes[axis], self.weights.own_strides[axis]

    def _resolved(self, indices: list[Int], used: Int) -> tuple[Int, Int]:
        """(the weights' offsets, which lanes no key forbids)."""
        emitter, zero = self.emitter, self.emitter.integer(0)
        offsets, allowed = self.weights.starts + self._within_member(self.weights, indices), used
        for stream, size, stride in self._keyed_axes():
            at = stream.starts + self._within_member(stream, indices)
            emitter.check_bounds(at, 0, used, zero, stream.size)
            keys = emitter.gather_ints(stream.memory, at, used, bits=32)
            self._report(used & ~(keys + 1).below(size + 1), BAD_KEY, stream, at)
            offsets, allowed = offsets + keys * stride, allowed & keys.below(size)
        emitter.check_bounds(offsets, 0, allowed, zero, self.weights.size)
        return offsets, allowed

    def _starts(self, stream: Stream, indices: list[Int]) -> list[Int]:
        """For each lane, where its cell is in a stream, but for any keys."""
        first = self._within_member(stream, indices)
        if self.members:
            return [start + first for start in stream.lane_starts]
        stride = stream.strides.get(len(indices) - 1, self.emitter.integer(0))
        return [stream.lane_starts[0] + first + stride * lane for lane in range(LANES)]

    def _try_scalars(self, indices: list[Int], found: Int, slot: Int, done: Any) -> None:
        """Where no lane's key forbids, plain integers need none of the masks, which cost more than the loads."""
        emitter, other, offsets = self.emitter, self.emitter.label(), self._starts(self.weights, indices)
        for stream, size, stride in self._keyed_axes():
            if self.members:  # the next block's keys usually follow, and processors do not foresee interleaved reads
                following = stream.lane_starts[-1] * 2 - stream.lane_starts[-2]
                (stream.memory + (following + self._within_member(stream, indices) * LANES) * 4).prefetch()
            for lane, start in enumerate(self._starts(stream, indices)):
                emitter.check_bounds(start, 0, None, emitter.integer(0), stream.size)
                key = stream.memory.int32(start)
                with emitter.when(~key.below(size), likely=False):
                    emitter.jump(other)
                offsets[lane] += key * stride
        for offset in offsets:
            emitter.check_bounds(offset, 0, None, emitter.integer(0), self.weights.size)
        (memory, *others), blanks = self.memories, self._blanks()
        values = [emitter.variable(blank) for blank in blanks[1:]]
        for value, plane in zip(values, others, strict=True):
            with emitter.when(~plane.is_zero()):
                emitter.write(value, emitter.picked(plane, offsets))
        scores = emitter.picked(memory, offsets)
        if self.transfer.blanks[0] < 0:
            with emitter.when((~emitter.below_infinity(scores)).any(), likely=False):
                emitter.jump(other)
        self._put([scores, *map(emitter.read, values)], slot, None)
        for lane, offset in enumerate(offsets):
            found[slot + lane * self.stride] = offset
        emitter.jump(done)
        emitter.place(other)

    def _check(self, scores: Any, offsets: Int) -> None:
        if self.transfer.blanks[0] < 0:
            self._report(~self.emitter.below_infinity(scores), BAD_SCORE, self.weights, offsets)

    def scatter(self) -> None:
        """One lane at a time, because several may have the same weight."""
        emitter, found = self.emitter, self._offsets()
        memories = [self.memories[0] + self.weights.size * (8 * k) for k in range(len(self.transfer.formula.results))]

        def move(place: Place) -> None:
            within = None if self.members else emitter.first_lanes(place.left)
            offsets = emitter.load_ints(found, place.slot, within, self.stride)
            real = ~offsets.less(0) & within if within else ~offsets.less(0)
            with emitter.when(real.any()):
                planes = list(zip(self._marginals(place.slot, within), memories, strict=True))
                with emitter.either((~real).any()) as (some, every):
                    with some:
                        for values, memory in planes:
                            emitter.scatter(values, memory, offsets, real, self._combined)
                    with every:
                        each = [found[place.slot + lane * self.stride] for lane in range(LANES)]
                        for values, memory in planes:
                            emitter.placed(values, memory, each, self._combined)

        self._loops(1 if self.members else LANES, move)


@functools.cache
def lookup_kernel(transfer: Transfer) -> int:
    method = _Looker.scatter if transfer.outward else _Looker.look_up
    return compile_kernel(repr(transfer), LANES, lambda emitter: method(_Looker(transfer, emitter)))
