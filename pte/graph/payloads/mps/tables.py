"""The fields of an MPS payload's flatbuffer."""

from pte.format.flatbuffer import (
    BOOL,
    BYTES,
    F32,
    I16,
    I32,
    I64,
    STRING,
    U64,
    UNUSED,
    Kind,
    Table,
    Union,
    Unused,
    Vector,
)


def _integers(fields: str) -> dict[str, Kind]:
    return dict.fromkeys(fields.split(), I32)


def _each(kinds: str, table: Table) -> dict[str, Table]:
    return dict.fromkeys(kinds.split(), table)


_LIST = Vector(I32, "MAX_LIST_LENGTH")
_ONE, _TWO, _THREE = map(_integers, ("input output", "input other output", "input second third output"))

_UNARY = Table("Unary", **_ONE)
_BINARY = Table("Binary", **_TWO)
_PADDING = "left right top bottom"
_POOLING = Table(
    "Pooling",
    **_integers(f"input height width stride_y stride_x {_PADDING} dilation_y dilation_x"),
    ceil=BOOL,
    count_padding=BOOL,
    **_integers("divisor output indices"),
)
_CONVOLUTION = Table(
    "Convolution", **_integers(f"input weight bias output stride_x stride_y dilation_x dilation_y groups {_PADDING}")
)
_STATISTICS = _integers("mean_output output deviation_output")

NODE_KINDS = {
    "HardTanh": Table("HardTanh", **_ONE, low=F32, high=F32),
    "ReLU": _BINARY,
    "GELU": Table("GELU", **_ONE, approximate=STRING),
    "LeakyReLU": Table("LeakyReLU", **_ONE, slope=F32),
    **_each("Softmax LogSoftmax", Table("Softmax", **_ONE, dim=I32)),
    **_each("Add Sub", Table("Sum", **_TWO, alpha=F32)),
    "Mul": _BINARY,
    **_each("Div Fmod Remainder", Table("Division", **_TWO, rounding=STRING)),
    **_each("Min Max Pow Atan2 BitwiseAnd BitwiseOr BitwiseXor Minimum", _BINARY),
    **_each("Exp Exp2 Reciprocal Sqrt Neg Log Log10 Log2 Erf Floor Ceil Rsqrt Sigmoid Sin Sign Cos Tan Abs", _UNARY),
    **_each("Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh BitwiseNot Isnan Isinf Round LogicalNot", _UNARY),
    "MatMul": _BINARY,
    "Addmm": Table("Addmm", **_THREE, beta=F32, alpha=F32),
    **_each("Full FullLike", Table("Full", **_ONE, sizes=_LIST, fill=F32)),
    "Clamp": _UNARY,
    "Where": Table("Where", **_THREE),
    "IndexSelect": Table("IndexSelect", **_ONE, dim=I32, index=I32),
    "Embedding": _BINARY,
    "IndexTensor": Table("Index", input=I32, indices=_LIST, output=I32),
    "IndexPut": Table("IndexPut", input=I32, indices=_LIST, values_sizes=Unused(_LIST), values=I32, output=I32),
    "Scatter": Table("Scatter", **_ONE, dim=I64, index=I32, values=I32),
    "Mean": Table("Mean", **_ONE, rank=UNUSED, dims=_LIST, keep=BOOL),
    "Permute": Table("Permute", **_ONE, rank=UNUSED, axes=_LIST),
    **_each("View Expand", Table("View", **_ONE, rank=UNUSED, sizes=_LIST)),
    "Cat": Table("Cat", inputs=_LIST, output=I32, dim=I32),
    "Squeeze": Table("Squeeze", **_ONE, dims=_LIST),
    "Unsqueeze": Table("Unsqueeze", **_ONE, dim=I32),
    "Select": Table("Select", **_ONE, dim=I32, position=I32),
    "Slice": Table("Slice", **_ONE, dim=I64, start=I64, end=I64, step=I64),
    "PixelShuffle": Table("PixelShuffle", **_ONE, factor=I32),
    "SplitWithSizes": Table("Split", input=I32, outputs=_LIST, sizes=_LIST, dim=I32),
    "Cast": Table("Cast", **_ONE, datatype=I16),
    **_each("Conv2D DepthwiseConv2D", _CONVOLUTION),
    **_each("Eq Ne Ge Gt Le Lt", _BINARY),
    "BatchNorm": Table(
        "BatchNorm", **_integers("input mean variance weight bias"), momentum=F32, eps=F32, **_STATISTICS
    ),
    "LayerNorm": Table("LayerNorm", input=I32, sizes=_LIST, weight=I32, bias=I32, eps=F32, **_STATISTICS),
    **_each("MaxPool2DWithIndices AvgPool2D", _POOLING),
    "ConstantPadND": Table("Pad", **_ONE, amounts=_LIST, fill=F32),
    "Arange": Table("Arange", output=I32, start=F32, end=F32, step=F32),
    "DequantizePerChannelGroup": Table("Dequantize", **_ONE, scales=I32, zero_points=I32),
}
_NODE = Table("Node", content=Union("kind of node", **NODE_KINDS), bounds=Table("Bounds", low=F32, high=F32))
_TENSOR = Table(
    "Tensor",
    datatype=I16,
    rank=UNUSED,
    dims=_LIST,
    size=U64,
    inline=Table("InlineConstant", span=BYTES),
    offset=U64,
)

GRAPH = Table(
    "Graph",
    version=Unused(STRING),
    nodes=Vector(_NODE, "MAX_INSTRUCTIONS", "nodes"),
    values=Vector(_TENSOR, "MAX_VALUES", "values"),
    inputs=_LIST,
    outputs=_LIST,
    constants=_LIST,
)
