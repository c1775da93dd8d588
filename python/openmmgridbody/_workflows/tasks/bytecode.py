"""Reads a function's bytecode: its instructions without source positions, and the names that it uses."""

import bisect
import dis
from collections.abc import Iterator
from itertools import takewhile
from types import CodeType
from typing import Any, NamedTuple

# These depend on the layout of the source, or on the number of constants.
_IGNORED_OPERATIONS = {"NOP", "EXTENDED_ARG"}
_JUMP_OPCODES = {*dis.hasjrel, *dis.hasjabs}
_NAME_OPCODES = {*dis.hasname, *dis.haslocal, *dis.hasfree}


def _listInstructions(code: CodeType) -> list[dis.Instruction]:
    return [entry for entry in dis.get_instructions(code) if entry.opname not in _IGNORED_OPERATIONS]


def normalizeCode(code: CodeType) -> tuple[Any, ...]:
    """Return the signature, operations and handlers of `code`, without line numbers or its docstring."""
    instructions = _listInstructions(code)
    offsets = [instruction.offset for instruction in instructions]
    operations: list[tuple[str, Any]] = []
    for instruction in instructions:
        operand: Any = instruction.arg
        if instruction.opcode in dis.hasconst:
            operand = code.co_consts[operand]
        elif instruction.opcode in _JUMP_OPCODES:
            operand = bisect.bisect_left(offsets, instruction.argval)
        elif instruction.opcode in _NAME_OPCODES:
            operand = instruction.argval
        if instruction.opname == "STORE_NAME" and operand in ("__firstlineno__", "__doc__"):
            operations.pop()
        operations.append((instruction.opname, operand))
    handlers = [
        [bisect.bisect_left(offsets, offset) for offset in (entry.start, entry.end, entry.target)]
        for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    ]
    signature = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_varnames
    return signature, operations, handlers


def _walkCode(code: CodeType) -> Iterator[list[dis.Instruction]]:
    yield _listInstructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walkCode(constant)


def findGlobalReferences(code: CodeType) -> list[tuple[str, ...]]:
    """Return each global that `code` reads, with its attribute chain, as in ("np", "linalg", "norm")."""
    references = set()
    for instructions in _walkCode(code):
        for index, instruction in enumerate(instructions):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                following = map(instructions.__getitem__, range(index + 1, len(instructions)))
                attributes = takewhile(lambda entry: entry.opname in ("LOAD_ATTR", "LOAD_METHOD"), following)
                references.add((instruction.argval, *(attribute.argval for attribute in attributes)))
    return sorted(references)


class Import(NamedTuple):
    moduleName: str
    """The name of the module, with leading dots for a relative import."""
    attributeNames: tuple[str, ...]


def findImports(code: CodeType) -> Iterator[Import]:
    """Yield the import statements inside `code`."""
    for instructions in _walkCode(code):
        for index, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                level, names = (entry.argval for entry in instructions[index - 2 : index])
                yield Import("." * level + instruction.argval, names or ())
