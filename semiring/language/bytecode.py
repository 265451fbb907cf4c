"""What a function's bytecode tells of the names that it uses. The source may not be at hand, as at a prompt."""

import dis
import functools
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_NEVER_FALL_THROUGH = ("JUMP_FORWARD", "JUMP_BACKWARD", "RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")


class Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]
    methods: frozenset[str]
    """Attributes that are called at once."""
    optional: frozenset[str]
    """Attributes that an object may lack as yet: those that are set, or named to `getattr` or `hasattr`."""


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    """With those of the functions that it defines."""
    own = globals_, attributes, methods, optional = [set[str]() for _ in Names._fields]
    names_by_string = not {"getattr", "hasattr"}.isdisjoint(code.co_names)
    for instruction in dis.get_instructions(code):
        kind, name = instruction.opname, instruction.argval
        if isinstance(name, CodeType):
            for names, inner in zip(own, names_in(name), strict=True):
                names |= inner
        elif kind.endswith("_GLOBAL"):
            globals_.add(name)
        elif kind in ("LOAD_METHOD", "LOAD_ATTR"):
            (methods if kind == "LOAD_METHOD" or "NULL" in instruction.argrepr else attributes).add(name)
        elif kind == "STORE_ATTR" or (kind == "LOAD_CONST" and isinstance(name, str) and names_by_string):
            attributes.add(name)
            optional.add(name)
    return Names(*map(frozenset, own))


@functools.lru_cache(maxsize=1024)
def carried_by_loop(code: CodeType, offset: int) -> frozenset[str] | None:
    """The variables whose values, at the head of a `for` statement, a later step or what follows it may read.

    It is None unless the instruction at `offset` begins such a statement, in a function that is no generator: in
    `zip`, `enumerate` or a comprehension, state lies where no variable shows it.
    """
    bytecode: Any = dis.Bytecode(code)
    instructions = list(bytecode)
    numbers = {instruction.offset: number for number, instruction in enumerate(instructions)}
    if offset not in numbers or code.co_flags & _SUSPENDS or not code.co_flags & inspect.CO_OPTIMIZED:
        return None
    start = numbers[offset]
    before, *kinds = (each.opname for each in instructions[start - 1 :] if each.opname != "EXTENDED_ARG")
    if kinds[:2] != ["GET_ITER", "FOR_ITER"] or before == "SWAP":  # an inlined comprehension swaps its list under
        return None

    def successors(number: int) -> Iterator[int]:
        instruction = instructions[number]
        if not instruction.opname.startswith(_NEVER_FALL_THROUGH) and number + 1 < len(instructions):
            yield number + 1
        if instruction.opcode in dis.hasjrel:
            yield numbers[instruction.argval]
        yield from (numbers[e.target] for e in bytecode.exception_entries if e.start <= instruction.offset < e.end)

    def is_read(name: str) -> bool:
        pending, seen = [start], {start}
        while pending:
            access = _first_access(instructions[number := pending.pop()], name)
            if access and access != "STORE":
                return True
            if not access:
                pending += (following := set(successors(number)) - seen)
                seen |= following
        return False

    return frozenset([*filter(is_read, {*code.co_varnames, *code.co_cellvars}), *code.co_freevars])


def _first_access(instruction: dis.Instruction, name: str) -> str | None:
    """Such as "LOAD" or "STORE". One instruction may name two variables, as STORE_FAST_LOAD_FAST does."""
    if instruction.opcode not in (*dis.haslocal, *dis.hasfree):
        return None
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    accesses = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE", "DELETE")]
    return next((access for access, own in zip(accesses, names, strict=False) if own == name), None)
