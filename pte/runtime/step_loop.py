"""The engine's step loop in Python, for a machine that has no engine. A plan for one has only control steps."""

from __future__ import annotations

from array import array

from pte.core.call_limits import CallLimits
from pte.kernels.symbolic import SCALAR_FUNCTIONS
from pte.plan import code

_BY_NUMBER = list(SCALAR_FUNCTIONS.values())


class ControlLoop:
    def __init__(self, words: bytes, registers: array[int], limits: CallLimits) -> None:
        self._words, self._registers, self._limits = memoryview(words).cast("q"), registers, limits

    def run(self, position: int, end: int) -> tuple[int, ...] | None:
        """None if it came to `end`. Else why it did not: the status, the position, and a host call's number."""
        words, registers = self._words, self._registers
        while position != end:
            opcode, count, additions = words[position : (start := position + code.HEADER_WORDS)]
            fields, position = words[start : start + count].tolist(), start + count + 2 * additions
            for at in range(start + count, position, 2):
                fields[words[at]] += registers[words[at + 1]]
            if opcode == code.HOST:
                return code.HOST_CALL, position, fields[0]
            if opcode == code.SCALAR:
                function, target, a, b = fields
                try:
                    registers[target] = _BY_NUMBER[function](a, b)
                except ArithmeticError as error:
                    return code.OVERFLOW if isinstance(error, OverflowError) else code.DIVISION_BY_ZERO, position, 0
            elif opcode == code.CHECK and not fields[0]:
                return code.CHECK_FAILED, position, 0
            elif opcode == code.JUMP and not fields[0]:
                self._limits.check()
                position = fields[1]
        return None
