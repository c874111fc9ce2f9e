"""The fields of an XNNPACK payload's flatbuffer, which XN00 and XN01 share."""

from collections.abc import Sequence

from pte.format.flatbuffer import (
    BYTES,
    F32,
    I16,
    I32,
    STRING,
    U32,
    U64,
    UNUSED,
    FlatBuffer,
    Reference,
    Span,
    Table,
    Union,
    Unused,
    Vector,
)


class _Floats(Reference):
    """Where a vector of float32 lies, with none of it read."""

    default = Span(0, 0)

    def read(self, buffer: FlatBuffer, places: Sequence[int]) -> list[Span]:
        return [Span(at + 4, 4 * count) for at, count in zip(places, buffer.counts(places, 4))]


def _unsigned(name: str, fields: str) -> Table:
    return Table(name, **dict.fromkeys(fields.split(), U32))


_LIST, FLOATS = Vector(U32, "MAX_LIST_LENGTH"), _Floats()
_ENDS = {"input": U32, "output": U32, "flags": U32}

_TENSOR = Table(
    "Tensor",
    datatype=I16,
    rank=U32,
    dims=_LIST,
    constant=U32,
    position=U32,
    flags=U32,
    id=U32,
    dynamic_datatype=I16,
)
_QUANTIZATION = Union(
    "kind of quantization",
    PerChannel=Table("PerChannel", scales=FLOATS, axis=I32, constant=U32),
    PerTensor=Table("PerTensor", scale=F32, zero_point=I32),
    Dynamic=Table("Dynamic", nonbatch_dims=I32),
    PerGroup=Table("PerGroup", scales=FLOATS, axis=I32, group_size=I32, retired=UNUSED, constant=U32),
)
_VALUE = Union("kind of value", Plain=_TENSOR, Quantized=Table("Quantized", tensor=_TENSOR, parameters=_QUANTIZATION))

_UNARY = Table("Unary", **_ENDS)
_BINARY = _unsigned("Binary", "input other output flags")
_WITH_FACTOR = Table("WithFactor", factor=F32, **_ENDS)
_CONCATENATE = _unsigned("Concatenate", "axis input second third fourth output flags fifth")
_WINDOW = "top right bottom left height width"
_STEPS = "stride_y stride_x dilation_y dilation_x"
_POOLING = _unsigned("Pooling", f"{_WINDOW} {_STEPS} input output flags")
_CONVOLUTION = _unsigned(
    "Convolution",
    f"{_WINDOW} {_STEPS} group_inputs group_outputs groups extra_y extra_x input filter bias output flags",
)
NODE_KINDS = {
    "Add": _BINARY,
    "FullyConnected": _unsigned("FullyConnected", "input filter bias output flags"),
    "Softmax": _UNARY,
    "Sigmoid": _UNARY,
    "StaticTranspose": Table("Transpose", rank=U32, axes=_LIST, **_ENDS),
    "Clamp": _UNARY,
    "Conv2d": _CONVOLUTION,
    "Div": _BINARY,
    "StaticResizeBilinear2D": _unsigned("Resize", "height width input output flags"),
    "StaticConstantPad": Table("Pad", before=_LIST, after=_LIST, fill=F32, **_ENDS),
    "AvgPooling2d": _POOLING,
    "Minimum": _BINARY,
    "DepthwiseConv2d": _CONVOLUTION,
    "MaxPooling2d": _POOLING,
    "Multiply": _BINARY,
    "Subtract": _BINARY,
    "Floor": _UNARY,
    "Convert": _UNARY,
    "GlobalAvgPooling2d": _UNARY,
    "StaticReshape": Table("Reshape", rank=U32, sizes=_LIST, **_ENDS),
    "ArgMaxPooling2d": _unsigned("ArgMaxPooling", f"{_WINDOW} input output indices flags"),
    "SquareRoot": _UNARY,
    "Ceiling": _UNARY,
    "Hardswish": _UNARY,
    "LeakyReLU": _WITH_FACTOR,
    "Maximum": _BINARY,
    "Negate": _UNARY,
    "Square": _UNARY,
    "ELU": _WITH_FACTOR,
    "Abs": _UNARY,
    "PReLU": _BINARY,
    "Concatenate2": _CONCATENATE,
    "Concatenate3": _CONCATENATE,
    "Concatenate4": _CONCATENATE,
    "StaticSlice": Table("Slice", rank=U32, offsets=_LIST, sizes=_LIST, **_ENDS),
    "ScaledDotProductAttention": _unsigned("Attention", "input keys values scale mask output flags"),
    "BatchMatrixMultiply": _BINARY,
    "Concatenate5": _CONCATENATE,
    "ConvTranspose2d": _CONVOLUTION,
    **dict.fromkeys(("ReciprocalSquareRoot", "Log", "Gelu", "Tanh", "Exp", "Sin", "Copy", "Cos", "ApproxGelu"), _UNARY),
}
_NODE = Table(
    "Node",
    content=Union("kind of node", **NODE_KINDS),
    debug_handle=UNUSED,
    bounds=Table("Bounds", low=F32, high=F32),
)

GRAPH = Table(
    "Graph",
    version=Unused(STRING),
    nodes=Vector(_NODE, "MAX_INSTRUCTIONS", "nodes"),
    values=Vector(Table("Value", content=_VALUE), "MAX_VALUES", "values"),
    external_count=UNUSED,
    inputs=Unused(_LIST),
    outputs=Unused(_LIST),
    inline_constants=Vector(Table("InlineConstant", span=BYTES)),
    buffer_sizes=UNUSED,
    constants=Vector(Table("Constant", offset=U64, size=U64, key=STRING)),
)
