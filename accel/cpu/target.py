"""What the engine offers on one instruction set: its steps' fields, its limits, its enumerations and its tile sizes."""

import math
from functools import cache

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.kernels import native


@record(frozen=True)
class Target:
    lanes: int
    panel: int
    dot_depth: int
    operand_offset: int
    low_memory: bool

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
def step_layout(name: str) -> StepLayout:
    fields, size = {}, 0
    for word in _declarations("step")[name].replace(",", " ").split():
        field, *sizes = word.replace("]", "").split("[")
        fields[field] = (size, dimensions := tuple(map(int, sizes)))
        size += math.prod(dimensions)
    return StepLayout(list(_declarations("step")).index(name), fields, size)


@cache
def enumeration(name: str) -> dict[str, int]:
    return {word: number for number, word in enumerate(_declarations("enum")[name].split())}


@cache
def limit(name: str) -> int:
    return int(_declarations("limit")[name])


@cache
def _declarations(kind: str) -> dict[str, str]:
    """The engine's lines are "kind name: words"."""
    lines = (line.partition(":") for line in native.engine().declarations())
    return {head.split()[1]: words for head, _, words in lines if head.split()[0] == kind}
