"""What a method takes, gives and keeps: all that a caller of it needs, whichever way it runs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from pte.core.record import record
from pte.core.scalar_type import ScalarType, ShapeDynamism

if TYPE_CHECKING:
    from pte.format.records import TensorRecord

# Where the exporter puts the buffers that methods share.
SHARED_ARENA = 1


@record(frozen=True)
class TensorBounds:
    """The arrays that fit a tensor. `fixed` says which of `sizes` are exact; the rest are upper bounds."""

    scalar_type: ScalarType
    sizes: tuple[float, ...]
    fixed: tuple[bool, ...]

    @classmethod
    def of(cls, tensor: TensorRecord) -> TensorBounds:
        rank = len(tensor.sizes)
        sizes = (math.inf,) * rank if tensor.dynamism is ShapeDynamism.DYNAMIC_UNBOUND else tensor.sizes
        return cls(tensor.scalar_type, sizes, (tensor.dynamism is ShapeDynamism.STATIC,) * rank)

    def admits(self, shape: tuple[int, ...]) -> bool:
        fits = (size == most if fixed else size <= most for size, most, fixed in zip(shape, self.sizes, self.fixed))
        return len(shape) == len(self.sizes) and all(fits)


@record(frozen=True)
class TensorInput:
    """One that is not planned is read where the caller has it."""

    bounds: TensorBounds
    is_planned: bool
    is_written: bool


@record(frozen=True)
class ScalarInput:
    """The export built its value into the program, so no other can be served."""

    traced: bool | int | float | str | None


@record(frozen=True)
class StateTensor:
    """`shared_offset` is its place if that is in the shared arena. `first_value` is the number of a weight."""

    name: str
    sizes: tuple[int, ...]
    shared_offset: int | None
    first_value: int | None


@record(frozen=True)
class MethodInterface:
    """An output that is not a tensor is None. The first outputs are the inputs numbered in `mutated_inputs`."""

    name: str
    inputs: tuple[TensorInput | ScalarInput, ...]
    outputs: tuple[TensorBounds | None, ...]
    state: tuple[StateTensor, ...]
    input_spec: str
    mutated_inputs: tuple[int, ...]
