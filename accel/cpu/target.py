"""What the engine offers on one instruction set: its steps' fields, its limits, its enumerations and its tile sizes."""

import math
import re
from functools import cache

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.kernels import native


@record(frozen=True)
class Target:
    isa: str
    threads: int
    low_memory: bool
    lanes: int
    panel: int
    dot_depth: int
    operand_offset: int

    @classmethod
    def of(cls, isa: str, threads: int, low_memory: bool) -> "Target":
        return cls(isa, min(threads, limit("MAX_THREADS")), low_memory, *native.engine().instruction_sets()[isa])

    @property
    def operand_type(self) -> ScalarType:
        """How activations enter an int8 product: as many as fill 32 bits."""
        return ScalarType.INT16 if self.dot_depth == 2 else ScalarType.UINT8 if self.operand_offset else ScalarType.INT8


@record(frozen=True)
class StepLayout:
    """Each field's first position among a step's integers, and its dimensions if it is an array."""

    opcode: int
    fields: dict[str, tuple[int, tuple[int, ...]]]
    size: int


@cache
def step_layouts() -> dict[str, StepLayout]:
    layouts: dict[str, StepLayout] = {}
    for name, words in _declarations("step").items():
        fields, size = {}, 0
        for word in words:
            dimensions = tuple(map(int, re.findall(r"\[(\d+)]", word)))
            fields[word.partition("[")[0]] = (size, dimensions)
            size += math.prod(dimensions)
        layouts[name] = StepLayout(len(layouts), fields, size)
    return layouts


@cache
def enumeration(name: str) -> dict[str, int]:
    return {word: number for number, word in enumerate(_declarations("enum")[name])}


@cache
def limit(name: str) -> int:
    return int(_declarations("limit")[name][0])


def _declarations(kind: str) -> dict[str, list[str]]:
    lines = (re.split(r"[:,\s]+", line.strip()) for line in native.engine().declarations())
    return {name: words for found, name, *words in lines if found == kind}
