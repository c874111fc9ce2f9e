"""The types of operands."""

from collections.abc import Sequence
from ctypes import c_float
from dataclasses import dataclass, replace

from pte.accel.nnapi.codes import Type
from pte.accel.nnapi.library import c_array, int32, uint32s
from pte.accel.nnapi.prototypes import OperandTypeStruct, SymmPerChannelQuantParamsStruct
from pte.core.errors import InvalidArgument


@dataclass(frozen=True)
class SymmPerChannelQuantParams:
    scales: Sequence[float]
    channel_dim: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "scales", tuple(map(float, self.scales)))


@dataclass(frozen=True)
class OperandType:
    """A dimension of 0 is not known yet, and nor is the rank of a tensor with no dimensions."""

    type: Type
    dimensions: Sequence[int] = ()
    scale: float = 0.0
    zero_point: int = 0
    channel_quant: SymmPerChannelQuantParams | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "dimensions", tuple(self.dimensions))
        if self.channel_quant and self.type != Type.TENSOR_QUANT8_SYMM_PER_CHANNEL:
            raise InvalidArgument("only a TENSOR_QUANT8_SYMM_PER_CHANNEL operand has a scale for each channel")

    def with_dimensions(self, dimensions: Sequence[int]) -> "OperandType":
        return replace(self, dimensions=dimensions)


def type_struct(operand: OperandType) -> OperandTypeStruct:
    sizes = operand.dimensions
    return OperandTypeStruct(int32(operand.type), len(sizes), uint32s(sizes), operand.scale, int32(operand.zero_point))


def channels_struct(channels: SymmPerChannelQuantParams) -> SymmPerChannelQuantParamsStruct:
    scales = channels.scales
    return SymmPerChannelQuantParamsStruct(int32(channels.channel_dim), len(scales), c_array(c_float, scales))
