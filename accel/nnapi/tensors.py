"""A region as NNAPI will see it: tensors, each with the operation that makes it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.accel.nnapi.codes import Operation, Type
from pte.accel.nnapi.operands import SymmPerChannelQuantParams
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value
from pte.graph.refusal import Refusal

Sizes = tuple[int, ...]
MAX_RANK = 4
BYTE_TYPES = {ScalarType.INT8: Type.TENSOR_QUANT8_ASYMM_SIGNED, ScalarType.UINT8: Type.TENSOR_QUANT8_ASYMM}


@record(frozen=True)
class ElementType:
    """What a tensor's elements mean. NNAPI fixes this for each operand, where the graph has it on the nodes."""

    type: Type
    scale: float = 0.0
    zero: int = 0
    channels: SymmPerChannelQuantParams | None = None

    @classmethod
    def of_bytes(cls, scalar_type: ScalarType, scale: float, zero: int) -> "ElementType":
        if scalar_type not in BYTE_TYPES:
            raise Refusal(f"it has no {scalar_type.name.lower()} tensors")
        element_type = cls(BYTE_TYPES[scalar_type], float(np.float32(scale)) if 1e-38 < scale < 1e38 else 0, zero)
        if not element_type.scale or zero not in element_type.range:
            raise Refusal("its scale or zero point is out of range")
        return element_type

    @property
    def range(self) -> range:
        return range(256) if self.type is Type.TENSOR_QUANT8_ASYMM else range(-128, 128)

    @property
    def scalar_type(self) -> ScalarType:
        return {code: kind for kind, code in BYTE_TYPES.items()}.get(self.type, ScalarType.FLOAT32)


FLOATS = ElementType(Type.TENSOR_FLOAT32)


@record(eq=False)
class Tensor:
    """An input (`source` is a `Value`), a constant, or an operation's result.

    An argument is a tensor; a bool, int or float for a scalar; or a tuple, maybe of tuples, for constant integers.
    `nodes` are those to refuse if the device lacks the operation. `as_bytes` gives these floats quantized, by
    integer operations alone, or None.
    """

    shape: Sizes
    element_type: ElementType
    source: Value | Constant | Operation
    arguments: tuple[Any, ...] = ()
    nodes: tuple[Node, ...] = ()
    as_bytes: "Callable[[ElementType], Tensor | None] | None" = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def quantized(self, element_type: ElementType) -> "Tensor | None":
        return self.as_bytes(element_type) if self.as_bytes else None

    @property
    def dequantized_from(self) -> "Tensor | None":
        return self.arguments[0] if self.source is Operation.DEQUANTIZE else None


@record(frozen=True)
class View:
    """A value of the graph, with its reshapes and transposes put off, since the next ones often undo them.

    The tensor, whatever its own shape, has the value's elements with the axes running in `order`.
    """

    tensor: Tensor
    shape: Sizes
    order: Sizes

    @classmethod
    def of(cls, tensor: Tensor, shape: Sizes | None = None) -> "View":
        shape = tensor.shape if shape is None else shape
        return cls(tensor, shape, tuple(range(len(shape))))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return isinstance(self.tensor.source, Constant)

    def holding(self, tensor: Tensor) -> "View":
        return View(tensor, self.shape, self.order)

    def permuted(self, axes: Sizes) -> "View":
        return View(self.tensor, in_order(self.shape, axes), tuple(map(axes.index, self.order)))

    def with_rank(self, rank: int) -> "View":
        """With leading axes of size 1."""
        added = rank - self.rank
        return View(self.tensor, (1,) * added + self.shape, (*range(added), *(axis + added for axis in self.order)))


def in_order(items: Any, order: Sizes) -> tuple[Any, ...]:
    return tuple(items[axis] for axis in order)


def operand_shape(shape: Sizes) -> Sizes:
    """NNAPI has no tensors of rank 0, and few operations above rank 4."""
    return shape if 0 < len(shape) <= MAX_RANK else (math.prod(shape),)
