"""The descriptors of operations and of compiling. A field's name gives its setter, and its annotation the encoding."""

import typing
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar, TypeAlias

from pte.accel.mpsgraph import enums
from pte.accel.mpsgraph.arguments import checked, require
from pte.accel.mpsgraph.enums import DataType, Layout, PaddingMode, PaddingStyle
from pte.accel.mpsgraph.foundation import send_boxed
from pte.accel.mpsgraph.objc import Message, Object, pool, send

Three: TypeAlias = tuple[int, int, int]
Four: TypeAlias = tuple[int, int, int, int]
Six: TypeAlias = tuple[int, int, int, int, int, int]
Eight: TypeAlias = tuple[int, int, int, int, int, int, int, int]

_CODES: dict[Any, str] = {bool: "B", float: "f", DataType: "I", PaddingMode: "q", tuple: "@"}
_SIGNED = ("channel_dimension_index", "offsets")
_POSITIVE = ("stride", "dilation", "kernel", "groups")


class Descriptor(Object):
    """Its fields are fixed when it is made, so the checks and the framework always see the same."""

    OWNER: ClassVar[str]

    def __post_init__(self) -> None:
        kind: Any = type(self)
        new, setters = messages_of(kind)
        for name, (hint, _) in setters.items():
            value = vars(self)[name] = checked(getattr(self, name), hint, name)
            least = 1 if name.startswith(_POSITIVE) else -(2**31) if name in _SIGNED else 0
            for number in value if isinstance(value, tuple) else [value] if hint is int else []:
                require(least <= number < 2**31, f"{name} must be from {least} to {2**31 - 1}, got {value}")
        with pool():
            descriptor = send(None, new)
            for name, (_, setter) in setters.items():
                send_boxed(descriptor, setter, getattr(self, name))
            self._hold(descriptor)


@cache
def messages_of(kind: Any) -> tuple[Message, dict[str, tuple[Any, Message]]]:
    """The message that makes one, and each field's annotation and setter."""
    setters = {}
    for field in fields(kind):
        name, hint = field.name, field.type
        code = _CODES.get(typing.get_origin(hint) or hint, "q" if name in _SIGNED else "Q")
        setters[name] = hint, Message(kind.OWNER, f"-set{name.title().replace('_', '')}:", "v", code)
    return Message(kind.OWNER, "+new", "@"), setters


@dataclass(frozen=True, eq=False, kw_only=True)
class Sliding(Descriptor):
    """How a window moves over an image."""

    stride_in_x: int = 1
    stride_in_y: int = 1
    dilation_rate_in_x: int = 1
    dilation_rate_in_y: int = 1
    padding_left: int = 0
    padding_right: int = 0
    padding_top: int = 0
    padding_bottom: int = 0
    data_layout: Layout = Layout.NHWC


@dataclass(frozen=True, eq=False, kw_only=True)
class DepthwiseConvolution2DDescriptor(Sliding):
    OWNER = "MPSGraphDepthwiseConvolution2DOpDescriptor"
    padding_style: PaddingStyle = PaddingStyle.EXPLICIT
    weights_layout: Layout = Layout.HWIO


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution2DDescriptor(Sliding):
    OWNER = "MPSGraphConvolution2DOpDescriptor"
    groups: int = 1
    padding_style: PaddingStyle = PaddingStyle.EXPLICIT
    weights_layout: Layout = Layout.HWIO


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution3DDescriptor(Sliding):
    OWNER = "MPSGraphConvolution3DOpDescriptor"
    stride_in_z: int = 1
    dilation_rate_in_z: int = 1
    padding_front: int = 0
    padding_back: int = 0
    groups: int = 1
    padding_style: PaddingStyle = PaddingStyle.EXPLICIT
    data_layout: Layout = Layout.NDHWC
    weights_layout: Layout = Layout.DHWIO


@dataclass(frozen=True, eq=False)
class Pooling2DDescriptor(Sliding):
    OWNER = "MPSGraphPooling2DOpDescriptor"
    kernel_width: int
    kernel_height: int
    padding_style: PaddingStyle = PaddingStyle.EXPLICIT
    include_zero_pad_to_average: bool = False


@dataclass(frozen=True, eq=False)
class ImToColDescriptor(Sliding):
    OWNER = "MPSGraphImToColOpDescriptor"
    kernel_width: int = 1
    kernel_height: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class DepthwiseConvolution3DDescriptor(Descriptor):
    OWNER = "MPSGraphDepthwiseConvolution3DOpDescriptor"
    strides: Three = (1, 1, 1)
    dilation_rates: Three = (1, 1, 1)
    padding_values: Six = (0, 0, 0, 0, 0, 0)
    padding_style: PaddingStyle = PaddingStyle.EXPLICIT
    channel_dimension_index: int = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Pooling4DDescriptor(Descriptor):
    OWNER = "MPSGraphPooling4DOpDescriptor"
    kernel_sizes: Four = (1, 1, 1, 1)
    strides: Four = (1, 1, 1, 1)
    dilation_rates: Four = (1, 1, 1, 1)
    padding_values: Eight = (0, 0, 0, 0, 0, 0, 0, 0)
    padding_style: PaddingStyle = PaddingStyle.EXPLICIT
    ceil_mode: bool = False
    include_zero_pad_to_average: bool = False
    return_indices_mode: enums.PoolingReturnIndicesMode = enums.PoolingReturnIndicesMode.NONE
    return_indices_data_type: DataType = DataType.INT32


@dataclass(frozen=True, eq=False, kw_only=True)
class StencilDescriptor(Descriptor):
    OWNER = "MPSGraphStencilOpDescriptor"
    reduction_mode: enums.ReductionMode = enums.ReductionMode.SUM
    offsets: Four = (0, 0, 0, 0)
    strides: Four = (1, 1, 1, 1)
    dilation_rates: Four = (1, 1, 1, 1)
    explicit_padding: Eight = (0, 0, 0, 0, 0, 0, 0, 0)
    boundary_mode: PaddingMode = PaddingMode.ZERO
    padding_style: PaddingStyle = PaddingStyle.EXPLICIT
    padding_constant: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class FftDescriptor(Descriptor):
    OWNER = "MPSGraphFFTDescriptor"
    inverse: bool = False
    scaling_mode: enums.FftScalingMode = enums.FftScalingMode.NONE
    round_to_odd_hermitean: bool = False


@dataclass(frozen=True, eq=False)
class CreateSparseDescriptor(Descriptor):
    OWNER = "MPSGraphCreateSparseOpDescriptor"
    sparse_storage_type: enums.SparseStorageType
    data_type: DataType


@dataclass(frozen=True, eq=False, kw_only=True)
class CompilationDescriptor(Descriptor):
    OWNER = "MPSGraphCompilationDescriptor"
    optimization_level: enums.Optimization = enums.Optimization.LEVEL1
    wait_for_compilation_completion: bool = False
