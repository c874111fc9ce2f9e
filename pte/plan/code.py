"""The encoding of a plan's steps, as far as it holds with or without the engine.

A step is int64 words: its opcode, its number of fields and its number of additions; then the fields; then a
(field, register) pair for each addition. So a field is a constant, to which registers may be added. The engine declares
the fields, as its `step.h` explains, and its `steps.h` gives the opcodes after those of the control steps.
"""

from collections.abc import Iterator
from typing import TypeAlias

# A register and a constant, whose sum is a number that is known at run time.
Operand: TypeAlias = tuple[int, int]

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
HEADER_WORDS = 3

# Opcodes.
SCALAR, CHECK, JUMP, HOST = range(4)

# Why the step loop has returned before the end.
HOST_CALL, CHECK_FAILED, INDEX_OUT_OF_RANGE, OVERFLOW, DIVISION_BY_ZERO = range(1, 6)

# Registers that every plan has. The limit is one more than the file's instructions that a call may run.
ZERO, INSTRUCTION_LIMIT = range(2)
RESERVED_REGISTERS = 2


def steps_in(code: bytes) -> Iterator[list[int]]:
    """Each step's words."""
    words, start = memoryview(code).cast("q"), 0
    while start < len(words):
        end = start + HEADER_WORDS + words[start + 1] + 2 * words[start + 2]
        yield words[start:end].tolist()
        start = end
