"""What each kind of MPS node means, in the graph's operators."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from pte.core.errors import InvalidProgram, NotSupported
from pte.core.scalar_type import ScalarType
from pte.format.payload import PayloadNode
from pte.format.records import Extent
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads.mps import windows
from pte.graph.payloads.mps.reading import read_mps, scalar_type_of
from pte.graph.payloads.mps.values import NO_VALUE, MpsValues
from pte.graph.payloads.site import CallSite
from pte.graph.subgraph import Subgraph
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.shapes import FLOAT_TYPES
from pte.kernels.table import full_name

# A row gives the node's `output`, or None if it has written all its outputs itself.
Row: TypeAlias = Callable[[MpsValues, PayloadNode], Value | None]


def lift(payload: Extent, site: CallSite) -> Subgraph:
    graph = read_mps(payload)
    values = MpsValues(site.args, graph)

    def lift_node(node: PayloadNode) -> None:
        if result := ROWS[node.kind](values, node):
            values.write(node.fields.output, result)

    values.lift_nodes("mps", graph.nodes, lift_node)
    values.finish()
    return values.subgraph()


def _input(values: MpsValues, node: PayloadNode) -> Value:
    return values.read(node.fields.input, node.fields.output)


def _unary(operator: str, parameters: str = "", *literals: Any) -> Row:
    """The operator on the node's input, then on the fields that `parameters` names, then on `literals`."""
    name = full_name(operator)

    def row(values: MpsValues, node: PayloadNode) -> Value:
        args = (getattr(node.fields, field) for field in parameters.split())
        listed = (list(arg) if isinstance(arg, tuple) else arg for arg in args)
        return values.emit(name, _input(values, node), *listed, *literals)

    return row


def _test(operator: str) -> Row:
    name = full_name(operator)
    return lambda values, node: values.emit(name, values.read(node.fields.input), to=ScalarType.BOOL)


def _operands(values: MpsValues, node: PayloadNode) -> tuple[Value, Value]:
    """A Python number has rank 0, as in a portable file."""
    fields = node.fields
    other = values.read(fields.other, fields.output)
    if other.constant is not None and other.shape == (1,):
        other = values.reshape(other, [])
    return _input(values, node), other


def _binary(operator: str) -> Row:
    name = full_name(operator)
    return lambda values, node: values.emit(name, *_operands(values, node))


def _sum(operator: str) -> Row:
    def row(values: MpsValues, node: PayloadNode) -> Value:
        alpha = node.fields.alpha
        return values.emit(operator, *_operands(values, node), int(alpha) if alpha.is_integer() else alpha)

    return row


def _divide(values: MpsValues, node: PayloadNode) -> Value:
    """`floor_divide` loses its rounding, but an integer result cannot be a true quotient."""
    input, other = _operands(values, node)
    is_exact = input.scalar_type in (*FLOAT_TYPES, ScalarType.COMPLEX32, ScalarType.COMPLEX64)
    rounding = node.fields.rounding or (None if is_exact else "floor")
    if rounding is None:
        return values.emit("aten::div.out", input, other)
    return values.emit("aten::div.out_mode", input, other, _one_of(rounding, "trunc", "floor"))


def _power(values: MpsValues, node: PayloadNode) -> Value:
    exponent = values.number(node.fields.other)
    if exponent is None:
        return values.emit("aten::pow.Tensor_Tensor_out", *_operands(values, node))
    return values.emit("aten::pow.Tensor_Scalar_out", _input(values, node), exponent)


def _comparison(name: str) -> Row:
    def row(values: MpsValues, node: PayloadNode) -> Value:
        input, number = values.read(node.fields.input), values.number(node.fields.other)
        if number is not None:
            return values.emit(f"aten::{name}.Scalar_out", input, number, to=ScalarType.BOOL)
        other = values.read(node.fields.other)
        if other.scalar_type in FLOAT_TYPES and input.scalar_type is ScalarType.FLOAT32:
            other = values.cast(other, ScalarType.FLOAT32)
        return values.emit(f"aten::{name}.Tensor_out", input, other, to=ScalarType.BOOL)

    return row


def _gelu(values: MpsValues, node: PayloadNode) -> Value:
    return values.emit(
        "aten::gelu.out", _input(values, node), _one_of(node.fields.approximate or "none", "none", "tanh")
    )


def _softmax(operator: str) -> Row:
    def row(values: MpsValues, node: PayloadNode) -> Value:
        input = _input(values, node)
        return values.emit(operator, input if input.rank else values.reshape(input, [1]), node.fields.dim, False)

    return row


def _clamp(values: MpsValues, node: PayloadNode) -> Value:
    """Bounds are floats, which must not promote an integer tensor."""
    input, (low, high) = _input(values, node), node.bounds or (-math.inf, math.inf)
    if input.scalar_type not in FLOAT_TYPES:
        low, high = (int(bound) if bound.is_integer() and abs(bound) < 2**63 else bound for bound in (low, high))
    return values.clamp(input, (low, high))


def _where(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    condition = values.cast(values.read(fields.input), ScalarType.BOOL)
    choices = (values.read(id, fields.output) for id in (fields.second, fields.third))
    return values.emit("aten::where.self_out", condition, *choices, to=values.type_of(fields.output))


def _product(values: MpsValues, node: PayloadNode) -> Value:
    left, right = _input(values, node), values.read(node.fields.other, node.fields.output)
    names = {(2, 2): "aten::mm.out", (3, 3): "aten::bmm.out"}
    return values.emit(names.get((left.rank, right.rank), "aten::matmul.out"), left, right)


def _addmm(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    operands = (values.read(id, fields.output) for id in (fields.input, fields.second, fields.third))
    return values.emit("aten::addmm.out", *operands, fields.beta, fields.alpha)


def _full(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    return values.emit("aten::full.out", list(fields.sizes), _fill(values, node), to=values.type_of(fields.output))


def _full_like(values: MpsValues, node: PayloadNode) -> Value:
    like, to = values.read(node.fields.input), values.type_of(node.fields.output)
    return values.emit("aten::full_like.out", like, _fill(values, node), None, to=to)


def _fill(values: MpsValues, node: PayloadNode) -> float:
    """Rounding to float32 can push an integer just past its type's range."""
    fill: float = node.fields.fill
    scalar_type = values.type_of(node.fields.output)
    if scalar_type not in (ScalarType.INT32, ScalarType.INT64) or not math.isfinite(fill):
        return fill
    limit = 1 << 8 * scalar_type.itemsize - 1
    return max(-limit, min(int(fill), limit - 1))


def _arange(values: MpsValues, node: PayloadNode) -> Value:
    """The declared size is exact, where one computed from float32 limits need not be."""
    fields = node.fields
    count = math.prod(values.record(fields.output).dims)
    steps = values.emit("aten::arange.start_out", 0, count, 1, to=ScalarType.FLOAT64)
    numbers = values.emit(
        "aten::add.Scalar_out", values.emit("aten::mul.Scalar_out", steps, fields.step), fields.start, 1
    )
    return values.cast(numbers, values.type_of(fields.output))


def _index_select(values: MpsValues, node: PayloadNode) -> Value:
    return values.emit("aten::index_select.out", _input(values, node), node.fields.dim, values.index(node.fields.index))


def _embedding(values: MpsValues, node: PayloadNode) -> Value:
    return values.emit("aten::embedding.out", _input(values, node), values.index(node.fields.other), -1, False, False)


def _indices(values: MpsValues, node: PayloadNode) -> list[Value | None]:
    return [None if id == NO_VALUE else values.index(id) for id in node.fields.indices]


def _index(values: MpsValues, node: PayloadNode) -> Value:
    indices = _indices(values, node)
    if any(index and index.scalar_type is ScalarType.BOOL for index in indices):
        raise NotSupported("an MPS payload selects by a mask, so its sizes are unknown; export it with no partitioner")
    return values.emit("aten::index.Tensor_out", _input(values, node), indices)


def _index_put(values: MpsValues, node: PayloadNode) -> Value:
    updates = values.read(node.fields.values, node.fields.output)
    return values.emit("aten::index_put.out", _input(values, node), _indices(values, node), updates, False)


def _scatter(values: MpsValues, node: PayloadNode) -> Value:
    """The index counts through a slice's limits as they were written: from below 0, or on past the end."""
    fields = node.fields
    input, source, index = _input(values, node), values.read(fields.values, fields.output), values.index(fields.index)
    axis = Checks.axis(fields.dim, input.rank)
    if source.rank != input.rank or input.is_dynamic or source.is_dynamic:
        raise Mismatch
    index = values.emit("aten::slice_copy.Tensor_out", index, axis, 0, source.shape[axis], 1)
    index = values.emit("aten::remainder.Scalar_out", index, max(input.bound[axis], 1))
    return values.emit("aten::scatter.src_out", input, axis, index, source)


def _permute(values: MpsValues, node: PayloadNode) -> Value:
    input = _input(values, node)
    return values.permute(input, [Checks.axis(axis, input.rank) for axis in node.fields.axes] or range(input.rank))


def _view(values: MpsValues, node: PayloadNode) -> Value:
    return values.reshape(_input(values, node), node.fields.sizes)


def _expand(values: MpsValues, node: PayloadNode) -> Value:
    input, sizes = _input(values, node), list(node.fields.sizes)
    return values.emit("aten::expand_copy.out", input, sizes, False) if sizes else input


def _squeeze(values: MpsValues, node: PayloadNode) -> Value:
    input = _input(values, node)
    return values.emit("aten::squeeze_copy.dims_out", input, list(node.fields.dims)) if input.rank else input


def _mean(values: MpsValues, node: PayloadNode) -> Value:
    input, fields = _input(values, node), node.fields
    return values.emit("aten::mean.out", input, list(fields.dims), fields.keep, None) if input.rank else input


def _concatenate(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    tensors = [values.read(id, fields.output) for id in fields.inputs]
    return values.emit("aten::cat.out", tensors, fields.dim, to=values.type_of(fields.output))


def _split(values: MpsValues, node: PayloadNode) -> None:
    fields = node.fields
    input = values.read(fields.input, next(iter(fields.outputs), None))
    args, types = (input, list(fields.sizes), fields.dim), [input.scalar_type] * len(fields.outputs)
    if not types:
        raise Mismatch
    for id, part in zip(fields.outputs, values.emit_many("aten::split_with_sizes_copy.out", args, types)):
        values.write(id, part)


def _cast(values: MpsValues, node: PayloadNode) -> Value:
    """A cast of an id to itself only narrows a float32 model for the GPU, or widens its results again."""
    fields = node.fields
    input = values.read(fields.input)
    return input if fields.input == fields.output else values.cast(input, scalar_type_of(fields.datatype))


def _batch_norm(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    affine = (values.optional(id, fields.output) for id in (fields.weight, fields.bias))
    statistics = (values.read(id, fields.output) for id in (fields.mean, fields.variance))
    name, input = "aten::_native_batch_norm_legit_no_training.out", _input(values, node)
    return _norm(values, node, name, input, *affine, *statistics, fields.momentum, fields.eps)


def _layer_norm(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    affine = (values.optional(id, fields.output) for id in (fields.weight, fields.bias))
    return _norm(
        values, node, "aten::native_layer_norm.out", _input(values, node), list(fields.sizes), *affine, fields.eps
    )


def _norm(values: MpsValues, node: PayloadNode, name: str, input: Value, *rest: Any) -> Value:
    result, mean, deviation = values.emit_many(name, (input, *rest), [input.scalar_type] * 3)
    values.write(node.fields.mean_output, mean)
    values.write(node.fields.deviation_output, deviation)
    return result


def _dequantize(values: MpsValues, node: PayloadNode) -> Value:
    """A nibble is in two's complement, the even column in the low one. Flipping its top bit adds 8."""
    fields = node.fields
    packed, scales = values.read(fields.input).constant, values.cast(values.read(fields.scales), ScalarType.FLOAT32)
    if packed is None or not values.record(fields.input).packed:
        raise InvalidProgram("its weights are not a constant of 4-bit elements")
    biased = Value.of(Constant.computed(ScalarType.UINT8, packed.shape, np.bitwise_xor, packed, 0x88))
    by_row = values.reshape(scales, [packed.shape[0], -1])
    weights = values.emit("pte::dequantize_int4", biased, by_row, 2 * packed.shape[1], to=ScalarType.FLOAT32)
    return values.cast(weights, values.type_of(fields.output))


def _one_of(text: str, *choices: str) -> str:
    if text not in choices:
        raise InvalidProgram(f"the mode {text!r} is not one of {', '.join(choices)}")
    return text


_PLAIN = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Exp2 Floor Log Log10 Log2 Neg ReLU Reciprocal"
_PLAIN += " Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Tan Tanh"

ROWS: dict[str, Row] = {
    **{kind: _unary(kind.lower()) for kind in _PLAIN.split()},
    **{kind: _comparison(kind.lower()) for kind in ("Eq", "Ge", "Gt", "Le", "Lt", "Ne")},
    "Add": _sum("add"),
    "Addmm": _addmm,
    "Arange": _arange,
    "Atan2": _binary("atan2"),
    "AvgPool2D": windows.average_pool,
    "BatchNorm": _batch_norm,
    "BitwiseAnd": _binary("bitwise_and.Tensor_out"),
    "BitwiseNot": _unary("bitwise_not"),
    "BitwiseOr": _binary("bitwise_or.Tensor_out"),
    "BitwiseXor": _binary("bitwise_xor.Tensor_out"),
    "Cast": _cast,
    "Cat": _concatenate,
    "Clamp": _clamp,
    "ConstantPadND": _unary("constant_pad_nd", "amounts fill"),
    "Conv2D": windows.convolution,
    "DepthwiseConv2D": windows.convolution,
    "DequantizePerChannelGroup": _dequantize,
    "Div": _divide,
    "Embedding": _embedding,
    "Expand": _expand,
    "Fmod": _binary("fmod.Tensor_out"),
    "Full": _full,
    "FullLike": _full_like,
    "GELU": _gelu,
    "HardTanh": _unary("hardtanh", "low high"),
    "IndexPut": _index_put,
    "IndexSelect": _index_select,
    "IndexTensor": _index,
    "Isinf": _test("isinf"),
    "Isnan": _test("isnan"),
    "LayerNorm": _layer_norm,
    "LeakyReLU": _unary("leaky_relu", "slope"),
    "LogSoftmax": _softmax("_log_softmax"),
    "LogicalNot": _test("logical_not"),
    "MatMul": _product,
    "Max": _binary("maximum"),
    "MaxPool2DWithIndices": windows.max_pool,
    "Mean": _mean,
    "Min": _binary("minimum"),
    "Minimum": _binary("minimum"),
    "Mul": _binary("mul"),
    "Permute": _permute,
    "PixelShuffle": _unary("pixel_shuffle", "factor"),
    "Pow": _power,
    "Remainder": _binary("remainder.Tensor_out"),
    "Scatter": _scatter,
    "Select": _unary("select_copy.int_out", "dim position"),
    "Slice": _unary("slice_copy.Tensor_out", "dim start end step"),
    "Softmax": _softmax("_softmax"),
    "SplitWithSizes": _split,
    "Squeeze": _squeeze,
    "Sub": _sum("sub"),
    "Unsqueeze": _unary("unsqueeze_copy", "dim"),
    "View": _view,
    "Where": _where,
}
