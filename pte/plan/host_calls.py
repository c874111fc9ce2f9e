"""The steps for which the engine returns to Python."""

from typing import Any, TypeAlias

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.plan.code import Operand
from pte.plan.plan import Reference

Sizes: TypeAlias = tuple[Operand, ...]


@record(frozen=True)
class KernelCall:
    """A reference kernel or a user's operator. An argument is a `Reference`, a literal or a list of those.

    `resized` has the tensors whose sizes the call sets.
    """

    operator: str
    is_custom: bool
    writes: tuple[int, ...]
    arguments: list[Any]
    outs: tuple[Reference | None, ...]
    many: bool
    resized: tuple[int, ...]


@record(frozen=True)
class CpuAlternative:
    """The same region as the plan's own steps, from word `start` to `end`. They run once `switch` is zero."""

    switch: int
    start: int
    end: int
    rows: tuple[int, ...]


@record(frozen=True)
class DeviceCall:
    """A region on a delegate. One that the user has named has no alternative."""

    region: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    row: int
    alternative: CpuAlternative | None


@record(frozen=True)
class TracedTensor:
    """A step's result, in the layout that the step has left it in. `start` and `strides` count elements.

    Its `scalar_type` may be float32 where the `file_type` has 16 bits.
    """

    name: str
    file_type: ScalarType
    scalar_type: ScalarType
    base: int | None
    offset: int
    start: Operand
    sizes: Sizes
    strides: Sizes


@record(frozen=True)
class StepStart:
    """Only a plan that is to be observed has this and `StepEnd`, around each row."""


@record(frozen=True)
class StepEnd:
    row: int
    input_shapes: tuple[Sizes, ...]
    output_shapes: tuple[Sizes, ...]
    multiply_adds: Operand
    tensors: tuple[TracedTensor, ...]


HostCall: TypeAlias = KernelCall | DeviceCall | StepStart | StepEnd
