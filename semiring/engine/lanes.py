"""Vector lanes of floats in LLVM, for kernels to be written in."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from semiring.engine.control import Code, Int, splat
from semiring.engine.formulas import Formula
from semiring.engine.records import CALL, position

_INT, _INT32, _FLOAT, _SINGLE = ir.IntType(64), ir.IntType(32), ir.DoubleType(), ir.FloatType()
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
CPU_FEATURES = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
_AVX512 = "+avx512f" in CPU_FEATURES
LANES, REGISTERS = (8, 32) if _AVX512 else (4, 16)
"""How many floats a vector register holds, and how many such registers there are."""
HALVINGS = (1, 2, 4)[: LANES // 4 + 1]
"""The powers of two below LANES."""


class _KnownLanes(Int):
    """A mask that is known as the code is emitted. Its floats move in whole pieces, which a processor can pass from
    a store to the next load; a masked store holds up any load that is near it."""

    def __init__(self, builder: Any, width: int, count: int) -> None:
        super().__init__(builder, ir.Constant(ir.VectorType(ir.IntType(1), width), [k < count for k in range(width)]))
        self.pieces = [range(count & -2 * size, count & -size) for size in HALVINGS[::-1] if count & size]


class Emitter(Code):
    """Emits one kernel, whose floats are all `width` lanes wide. A mask of None is all lanes."""

    def __init__(self, function: Any, width: int) -> None:
        super().__init__(function)
        self._set_width(width)

    def widened(self, width: int) -> "Emitter":
        """One that goes on with the same kernel."""
        twin = copy.copy(self)
        twin._set_width(width)
        return twin

    def _set_width(self, width: int) -> None:
        self.width = width
        self.floats, self.ints = ir.VectorType(_FLOAT, width), ir.VectorType(_INT, width)
        self.lane_numbers = Int(self.builder, ir.Constant(self.ints, list(range(width))))

    def constant(self, value: float) -> Any:
        return ir.Constant(self.floats, [float(value)] * self.width)

    def variable(self, initial: Any) -> Any:
        slot = cgutils.alloca_once(self.builder, self.floats)
        self.builder.store(initial, slot)
        return slot

    def read(self, variable: Any) -> Any:
        return self.builder.load(variable)

    def write(self, variable: Any, value: Any, mask: Int | None = None) -> None:
        self.builder.store(self.builder.select(mask.value, value, self.read(variable)) if mask else value, variable)

    # Lanes

    def first_lanes(self, count: Int) -> Int:
        return self.lane_numbers.less(count)

    def known_lanes(self, count: int) -> Int | None:
        return _KnownLanes(self.builder, self.width, count) if count < self.width else None

    def _shuffled(self, a: Any, b: Any, order: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT32, len(order)), list(order)))

    def swapped(self, vector: Any, distance: int) -> Any:
        """Each lane exchanged with the one `distance` away."""
        return self._shuffled(vector, vector, [lane ^ distance for lane in range(self.width)])

    def transposed(self, rows: list[Any]) -> list[Any]:
        """Of as many vectors as there are lanes, by exchanging ever larger blocks. A lone vector stays as it is."""
        rows, lanes = list(rows), range(self.width)
        for size in HALVINGS[: len(rows) // 2]:
            for low in (row for row in lanes if not row & size):
                pair = rows[low], rows[low + size]
                rows[low] = self._shuffled(*pair, [self.width + k - size if k & size else k for k in lanes])
                rows[low + size] = self._shuffled(*pair, [self.width + k if k & size else k + size for k in lanes])
        return rows

    # Memory

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), arguments)

    def _masked(self, operation: str, place: Any, mask: Int | None, vector: Any) -> Any:
        """An LLVM masked load or store; `vector` is what lanes that are off get, or what is stored."""
        lanes = splat(self.builder, mask.value if mask else ir.IntType(1)(1), self.width)
        name = f"llvm.masked.{operation}.v{self.width}{vector.type.element.intrinsic_name}.p0"
        if operation == "load":
            return self._call(name, vector.type, place, _INT32(1), lanes, vector)
        return self._call(name, ir.VoidType(), vector, place, _INT32(1), lanes)

    def _run(self, base: Int, index: Int | int, kind: Any) -> Any:
        return self.builder.bitcast(base.pointer(kind.element, index), kind.as_pointer())

    def _pointers(self, base: Int, offsets: Int, mask: Int | None, element: Any) -> list[Any]:
        """One for each lane; those that are off point to a dump. Many processors' own gathers are much slower."""
        addresses = offsets * (8 if element == _FLOAT else element.width // 8) + base
        if mask:
            dump = self.builder.ptrtoint(cgutils.alloca_once(self.builder, self.ints), _INT)
            addresses = self.choose(mask, addresses, self.lane_numbers * 8 + Int(self.builder, dump))
        return [addresses.lane(lane).pointer(element, 0) for lane in range(self.width)]

    def _loaded(self, pointers: list[Any], blank: Any) -> Any:
        for lane, pointer in enumerate(pointers):
            blank = self.builder.insert_element(blank, self.builder.load(pointer), _INT32(lane))
        return blank

    def _stored(self, values: Any, pointers: list[Any], combine: Callable[[Any, Any], Any] | None) -> None:
        """Store each lane in turn, or what `combine` makes of it and the float that is there."""
        for lane, pointer in enumerate(pointers):
            value = self.builder.extract_element(values, _INT32(lane))
            self.builder.store(combine(self.builder.load(pointer), value) if combine else value, pointer)

    def _gathered(self, base: Int, offsets: Int, mask: Int | None, blank: Any) -> Any:
        return self.where(mask, self._loaded(self._pointers(base, offsets, mask, blank.type.element), blank), blank)

    def gather(self, base: Int, offsets: Int, mask: Int | None, blank: float = 0.0) -> Any:
        return self._gathered(base, offsets, mask, self.constant(blank))

    def scatter(
        self, values: Any, base: Int, offsets: Int, mask: Int | None, combine: Callable[[Any, Any], Any] | None = None
    ) -> None:
        self._stored(values, self._pointers(base, offsets, mask, _FLOAT), combine)

    def picked(self, base: Int, offsets: Sequence[Int | int]) -> Any:
        """As `gather`, from an integer for each lane."""
        return self._loaded([base.pointer(_FLOAT, offset) for offset in offsets], self.constant(0))

    def placed(
        self, values: Any, base: Int, offsets: Sequence[Int | int], combine: Callable[[Any, Any], Any] | None = None
    ) -> None:
        """As `scatter`, to an integer for each lane."""
        self._stored(values, [base.pointer(_FLOAT, offset) for offset in offsets], combine)

    def load(self, base: Int, index: Int | int, stride: Int | int, mask: Int | None = None, blank: float = 0.0) -> Any:
        """Floats `stride` apart; a stride of 0 gives every lane the same one."""
        if isinstance(stride, int) and stride > 1 and not mask:
            return self.picked(base + index * 8, range(0, stride * self.width, stride))
        if isinstance(stride, Int) or stride > 1:
            return self.gather(base + index * 8, self.lane_numbers * stride, mask, blank)
        if stride == 0:
            return splat(self.builder, self.builder.load(base.pointer(_FLOAT, index)), self.width)
        if isinstance(mask, _KnownLanes):
            return self._load_pieces(base + index * 8, mask.pieces, blank)
        place = self._run(base, index, self.floats)
        return self._masked("load", place, mask, self.constant(blank)) if mask else self.builder.load(place, align=8)

    def _load_pieces(self, base: Int, pieces: list[range], blank: float) -> Any:
        value, lanes = self.constant(blank), range(self.width)
        for piece in pieces:
            if len(piece) == 1:  # LLVM can abort at a vector of one lane that is cut from a wider one
                part = self.load(base, piece.start, 0)
            else:
                part = self.builder.load(self._run(base, piece.start, ir.VectorType(_FLOAT, len(piece))), align=8)
                part = self._shuffled(part, part, [lane % len(piece) for lane in lanes])
            value = self._shuffled(value, part, [lane + self.width * (lane in piece) for lane in lanes])
        return value

    def store(self, value: Any, base: Int, index: Int | int, stride: Int | int, mask: Int | None = None) -> None:
        """As `load`; a stride of 0 stores the first lane alone."""
        if isinstance(stride, int) and stride > 1 and not mask:
            self.placed(value, base + index * 8, range(0, stride * self.width, stride))
        elif isinstance(stride, Int) or stride > 1:
            self.scatter(value, base + index * 8, self.lane_numbers * stride, mask)
        elif stride == 0:
            self.builder.store(self.builder.extract_element(value, _INT32(0)), base.pointer(_FLOAT, index))
        elif not mask:
            if value.type == self.floats:  # of a choice that may keep what is there, LLVM would make a masked store
                value = self.fenced(value)
            self.builder.store(value, self._run(base, index, value.type), align=1)
        elif isinstance(mask, _KnownLanes):
            self._store_pieces(value, base + index * 8, mask.pieces)
        elif _AVX512:
            self._masked("store", self._run(base, index, value.type), mask, value)
        else:  # a masked store takes many cycles there
            with self.either((~mask).any()) as (some, every):
                with some:
                    self._masked("store", self._run(base, index, value.type), mask, value)
                with every:
                    self.store(value, base, index, 1)

    def _store_pieces(self, value: Any, base: Int, pieces: list[range]) -> None:
        for piece in pieces:
            if len(piece) == 1:
                part = self.builder.extract_element(value, _INT32(piece.start))
            else:
                part = self._shuffled(value, value, piece)
            self.builder.store(part, self.builder.bitcast(base.pointer(_FLOAT, piece.start), part.type.as_pointer()), 8)

    def precisions(self, tagged: Int) -> Iterator[tuple[bool, Int]]:
        """(whether an array is float32, its address), in a branch for each. See `records.tagged_address`."""
        with self.either(tagged.less(0)) as branches:
            for single, branch in zip((True, False), branches, strict=True):
                with branch:
                    yield single, tagged * -1 if single else tagged

    def load_run(self, single: bool, base: Int, index: Int, mask: Int | None, blank: float = 0.0) -> Any:
        """Consecutive floats, which are widened if they are float32."""
        blanks = ir.Constant(ir.VectorType(_SINGLE if single else _FLOAT, self.width), [blank] * self.width)
        return self.builder.fpext(self._masked("load", self._run(base, index, blanks.type), mask, blanks), self.floats)

    def as_singles(self, values: Any) -> Any:
        return self.builder.fptrunc(values, ir.VectorType(_SINGLE, self.width))

    def load_ints(self, base: Int, index: Int | int, mask: Int | None = None, stride: int = 1) -> Int:
        return Int(self.builder, self.builder.bitcast(self.load(base, index, stride, mask), self.ints))

    def store_ints(self, values: Int, base: Int, index: Int | int, mask: Int | None = None, stride: int = 1) -> None:
        self.store(self.builder.bitcast(values.value, self.floats), base, index, stride, mask)

    def gather_ints(self, base: Int, offsets: Int, mask: Int, bits: int = 64) -> Int:
        zeros = ir.Constant(ir.VectorType(ir.IntType(bits), self.width), None)
        return Int(self.builder, self.builder.sext(self._gathered(base, offsets, mask, zeros), self.ints))

    def marked(self, address: Int, count: int) -> Int:
        """Whether each of so many bytes is set."""
        kind = ir.VectorType(ir.IntType(8), count) if count > 1 else ir.IntType(8)
        marks = self.builder.load(address.pointer(kind, 0), align=1)
        return Int(self.builder, self.builder.icmp_unsigned("!=", marks, ir.Constant(kind, None)))

    def check_bounds(self, index: Int, stride: Int | int, mask: Int | None, low: Int, high: Int) -> None:
        """Under NUMBA_BOUNDSCHECK, which cannot see these loads and stores, stop the process at a stray one."""
        if numba.config.BOUNDSCHECK:
            stray = ~(self.lane_numbers * stride + index - low).below(high - low)
            with self.when((stray & mask if mask else stray).any(), likely=False):
                self._call("llvm.trap", ir.VoidType())

    # Arithmetic

    def fenced(self, value: Any) -> Any:
        """The same, but LLVM cannot merge the step that made it with the next."""
        return self._call(f"llvm.arithmetic.fence.v{self.width}f64", self.floats, value)

    def as_floats(self, number: Int) -> Any:
        return splat(self.builder, self.builder.sitofp(number.value, _FLOAT), self.width)

    def bits_of(self, values: Any) -> Int:
        """Of the first lane."""
        return Int(self.builder, self.builder.bitcast(values, self.ints)).lane(0)

    def below_infinity(self, values: Any) -> Int:
        return Int(self.builder, self.builder.fcmp_ordered("<", values, self.constant(float("inf"))))

    def equal(self, a: Any, b: Any) -> Int:
        return Int(self.builder, self.builder.fcmp_ordered("==", a, b))

    def greater(self, a: Any, b: Any) -> Int:
        return Int(self.builder, self.builder.fcmp_ordered(">", a, b))

    def added(self, a: Any, b: Any) -> Any:
        return self.builder.fadd(a, b)

    def multiplied(self, a: Any, b: Any) -> Any:
        return self.builder.fmul(a, b)

    def where(self, truth: Int | None, if_true: Any, if_false: Any) -> Any:
        return self.builder.select(truth.value, if_true, if_false) if truth else if_true

    def blended(self, truth: Int, if_true: Any, if_false: Any) -> Any:
        """As `where`, by comparing floats. Of a lone truth LLVM would make a branch, however hard to predict."""
        number = self.as_floats(self.choose(truth, 1, 0).opaque())
        return self.where(self.greater(number, self.constant(0)), if_true, if_false)

    def larger(self, a: Any, b: Any) -> Any:
        return self.where(self.greater(a, b), a, b)

    def smaller(self, a: Any, b: Any) -> Any:
        return self.where(self.greater(b, a), a, b)

    def replay(self, formula: Formula, *arguments: Sequence[Any]) -> list[Any]:
        return self.replay_each(formula, [arguments])[0]

    def replay_each(self, formula: Formula, calls: Sequence[Sequence[Sequence[Any]]]) -> list[list[Any]]:
        """For several sets of arguments, step by step, so that the processor has other work while a step is slow."""
        leaves = [[leaf for argument in arguments for leaf in argument] for arguments in calls]
        values: list[list[Any]] = [[] for _ in calls]
        for operation, *operands in formula.steps:
            for own, own_leaves in zip(values, leaves, strict=True):
                if operation == "argument":
                    own.append(own_leaves[operands[0]])
                elif operation == "constant":
                    own.append(self.constant(float.fromhex(operands[0])))
                else:
                    own.append(self._operate(operation, [own[operand] for operand in operands]))
        return [[self._as_float(own[result]) for result in formula.results] for own in values]

    def _as_float(self, value: Any) -> Any:
        return value if value.type == self.floats else self.builder.uitofp(value, self.floats)

    def _as_truth(self, value: Any) -> Any:
        return self.builder.fcmp_unordered("!=", value, self.constant(0)) if value.type == self.floats else value

    def _operate(self, operation: str, operands: list[Any]) -> Any:
        builder = self.builder
        if operation == "parameter":
            with builder.goto_entry_block():  # outside every loop
                return self.as_floats(self.call[position(CALL, "parameter")])
        if operation == "select":
            return builder.select(self._as_truth(operands[0]), *map(self._as_float, operands[1:]))
        if operation in ("and", "or"):
            return getattr(builder, operation + "_")(*map(self._as_truth, operands))
        operands = [self._as_float(operand) for operand in operands]
        if operation in _ARITHMETIC:  # full fastmath would assume that there is no infinity
            return getattr(builder, _ARITHMETIC[operation])(*operands, flags=["contract"])
        if operation in ("<", "<=", "=="):
            return builder.fcmp_ordered(operation, *operands)
        if operation == "!=":
            return builder.fcmp_unordered(operation, *operands)
        if operation == "negative":
            return builder.fneg(*operands)
        if operation == "scaled" and _AVX512 and self.width == LANES:
            all_lanes, usual_rounding = ir.IntType(8)(-1), _INT32(4)
            name = "llvm.x86.avx512.mask.scalef.pd.512"
            return self._call(name, self.floats, *operands, operands[0], all_lanes, usual_rounding)
        # Adding 2^52 leaves a whole number in a float's low bits, and 52 bits up is the exponent's field.
        shift, bias = ir.Constant(self.ints, [52] * self.width), self.constant(2.0**52 + 1023)
        if operation == "scaled":  # by two powers, each with half of the exponent
            both = builder.bitcast(builder.fadd(operands[1], self.constant(2.0**52 + 2046)), self.ints)
            half = builder.lshr(both, ir.Constant(self.ints, [1] * self.width))
            powers = (
                builder.bitcast(builder.shl(bits, shift), self.floats) for bits in (half, builder.sub(both, half))
            )
            return functools.reduce(builder.fmul, powers, operands[0])
        if operation == "power_of_two":
            biased = builder.bitcast(builder.fadd(operands[0], bias), self.ints)
            return builder.bitcast(builder.shl(biased, shift), self.floats)
        if operation == "exponent_of":
            field = builder.lshr(builder.bitcast(operands[0], self.ints), shift)
            biased = builder.or_(field, builder.bitcast(self.constant(2.0**52), self.ints))
            return builder.fsub(builder.bitcast(biased, self.floats), bias)
        return self._call(f"llvm.{operation}.v{self.width}f64", self.floats, *operands)
