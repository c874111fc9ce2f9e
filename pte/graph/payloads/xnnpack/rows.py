"""What each kind of XNNPACK node means, in the graph's operators."""

from collections.abc import Callable
from typing import Any, TypeAlias

from pte.core.scalar_type import ScalarType
from pte.format.payload import PayloadNode
from pte.format.records import Extent
from pte.graph.payloads.site import CallSite
from pte.graph.payloads.xnnpack import windows
from pte.graph.payloads.xnnpack.reading import read_xnnpack
from pte.graph.payloads.xnnpack.values import XnnpackValues
from pte.graph.subgraph import Subgraph
from pte.graph.vocabulary import LINEAR
from pte.kernels.checks import Mismatch
from pte.kernels.table import full_name

Row: TypeAlias = Callable[[XnnpackValues, PayloadNode], None]

_TRANSPOSED = 0x1


def lift(payload: Extent, site: CallSite) -> Subgraph:
    graph = read_xnnpack(payload, site)
    values = XnnpackValues(site.args, graph.values)

    def lift_node(node: PayloadNode) -> None:
        values.begin(node)
        ROWS[node.kind](values, node)

    values.lift_nodes("xnnpack", graph.nodes, lift_node)
    values.finish()
    return values.subgraph()


def _elementwise(operator: str, *literals: Any) -> Row:
    """The operator on the node's one or two operands, then on its factor if it has one, then on `literals`."""
    name = full_name(operator)

    def row(values: XnnpackValues, node: PayloadNode) -> None:
        fields = node.fields
        args: list[Any] = [values.real(fields.input)]
        if hasattr(fields, "other"):
            args.append(values.real(fields.other))
        if hasattr(fields, "factor"):
            args.append(fields.factor)
        values.write(node, values.emit(name, *args, *literals))

    return row


def _convert(values: XnnpackValues, node: PayloadNode) -> None:
    """Reading and writing do all the work."""
    values.write(node, values.real(node.fields.input))


def _prelu(values: XnnpackValues, node: PayloadNode) -> None:
    input, slopes = values.real(node.fields.input), values.real(node.fields.other)
    positive = values.emit("aten::gt.Scalar_out", input, 0, to=ScalarType.BOOL)
    scaled = values.emit("aten::mul.out", input, slopes)
    values.write(node, values.emit("aten::where.self_out", positive, input, scaled, to=input.scalar_type))


def _fully_connected(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    input, weight = (
        values.real(fields.input),
        values.real(fields.filter, (1, 0) if fields.flags & _TRANSPOSED else None),
    )
    bias = values.optional(fields.bias)
    if bias is not None and bias.rank != 1:
        bias = values.reshape(bias, [-1])
    values.write(node, values.emit(LINEAR, input, weight, bias))


def _batch_product(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    axes = _last_two_swapped(values.stored(fields.other).rank) if fields.flags & _TRANSPOSED else None
    left, right = values.real(fields.input), values.real(fields.other, axes)
    is_plain = left.rank == right.rank == 3 and (left.shape[0] == 1) == (right.shape[0] == 1)
    values.write(node, values.emit("aten::bmm.out" if is_plain else "aten::matmul.out", left, right))


def _attention(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    ids = (fields.input, fields.scale, fields.mask, fields.keys, fields.values)
    query, scale, mask, *pair = (values.cast(values.real(id), ScalarType.FLOAT32) for id in ids)
    dims = values.record(fields.input).dims
    if len(dims) > 2 and pair[0].rank == query.rank - 1:
        # All heads share one set of keys and values.
        sizes = [*[-1] * (query.rank - 3), dims[-3], -1, -1]
        pair = [values.emit("aten::unsqueeze_copy.out", shared, -3) for shared in pair]
        pair = [values.emit("aten::expand_copy.out", shared, sizes, False) for shared in pair]
    keys = values.permute(pair[0], _last_two_swapped(pair[0].rank))
    query = values.emit("aten::mul.out", query, scale)
    values.write(node, values.emit("pte::attention", query, keys, pair[1], mask, 1.0, False))


def _last_two_swapped(rank: int) -> list[int]:
    return [*range(rank - 2), rank - 1, rank - 2]


def _concatenate(count: int) -> Row:
    def row(values: XnnpackValues, node: PayloadNode) -> None:
        fields = node.fields
        ids = (fields.input, fields.second, fields.third, fields.fourth, fields.fifth)[:count]
        values.write(node, values.emit("aten::cat.out", [values.real(id) for id in ids], fields.axis))

    return row


def _pad(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    input = values.real(fields.input)
    if not len(fields.before) == len(fields.after) == input.rank:
        raise Mismatch
    values.write(node, values.pad(input, list(zip(fields.before, fields.after)), fields.fill))


# These four move stored elements, whatever they mean.


def _copy(values: XnnpackValues, node: PayloadNode) -> None:
    values.store(node.fields.output, values.stored(node.fields.input))


def _transpose(values: XnnpackValues, node: PayloadNode) -> None:
    values.store(node.fields.output, values.permute(values.stored(node.fields.input), node.fields.axes or [0]))


def _reshape(values: XnnpackValues, node: PayloadNode) -> None:
    sizes = [size or -1 for size in node.fields.sizes] or [1]
    values.store(node.fields.output, values.reshape(values.stored(node.fields.input), sizes))


def _slice(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    value, declared = values.stored(fields.input), values.record(fields.input).dims
    if not len(fields.offsets) == len(fields.sizes) == len(declared) == value.rank:
        raise Mismatch
    for axis, (start, size) in enumerate(zip(fields.offsets, fields.sizes)):
        # An axis that is whole at the declared sizes is whole at any.
        if start or size not in (0, declared[axis]):
            value = values.emit("aten::slice_copy.Tensor_out", value, axis, start, start + size, 1)
    values.store(fields.output, value)


ROWS: dict[str, Row] = {
    "Abs": _elementwise("abs"),
    "Add": _elementwise("add", 1),
    "ApproxGelu": _elementwise("gelu", "tanh"),
    "ArgMaxPooling2d": windows.argmax_pool,
    "AvgPooling2d": windows.average_pool,
    "BatchMatrixMultiply": _batch_product,
    "Ceiling": _elementwise("ceil"),
    "Clamp": _convert,
    **{f"Concatenate{count}": _concatenate(count) for count in (2, 3, 4, 5)},
    "Conv2d": windows.convolution,
    "ConvTranspose2d": windows.transposed_convolution,
    "Convert": _convert,
    "Copy": _copy,
    "Cos": _elementwise("cos"),
    "DepthwiseConv2d": windows.convolution,
    "Div": _elementwise("div"),
    "ELU": _elementwise("elu", 1, 1),
    "Exp": _elementwise("exp"),
    "Floor": _elementwise("floor"),
    "FullyConnected": _fully_connected,
    "Gelu": _elementwise("gelu", "none"),
    "GlobalAvgPooling2d": windows.global_average_pool,
    "Hardswish": _elementwise("hardswish"),
    "LeakyReLU": _elementwise("leaky_relu"),
    "Log": _elementwise("log"),
    "MaxPooling2d": windows.max_pool,
    "Maximum": _elementwise("maximum"),
    "Minimum": _elementwise("minimum"),
    "Multiply": _elementwise("mul"),
    "Negate": _elementwise("neg"),
    "PReLU": _prelu,
    "ReciprocalSquareRoot": _elementwise("rsqrt"),
    "ScaledDotProductAttention": _attention,
    "Sigmoid": _elementwise("sigmoid"),
    "Sin": _elementwise("sin"),
    "Softmax": _elementwise("_softmax", -1, False),
    "Square": _elementwise("pow.Tensor_Scalar_out", 2),
    "SquareRoot": _elementwise("sqrt"),
    "StaticConstantPad": _pad,
    "StaticReshape": _reshape,
    "StaticResizeBilinear2D": windows.resize,
    "StaticSlice": _slice,
    "StaticTranspose": _transpose,
    "Subtract": _elementwise("sub", 1),
    "Tanh": _elementwise("tanh"),
}
