"""Rewrites that recognise layers on quantized operands, before folding can turn their weights into floats."""

from typing import Any

import numpy as np

from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Node, Value, are_float32
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.factors import is_moderate
from pte.graph.rewrites.quantized_weights import (
    DEQUANTIZE_NIBBLES,
    QuantizedWeight,
    bytes_of,
    may_overflow,
    quantized_weight,
)
from pte.graph.vocabulary import CASTS, CONVOLUTION, DEQUANTIZE, LINEAR, PERMUTE, QUANTIZE, RESHAPE
from pte.kernels.shapes import BYTE_RANGES

rules = Handlers()

FLOAT32 = ScalarType.FLOAT32
_CLAMPS = ("aten::clamp.out", "aten::hardtanh.out", "aten::relu.out")
_ROUNDING, _DYNAMIC = "pte::round_to_int8", "pte::dynamic_linear"
_FITTED_PER_TENSOR = "quantized_decomposed::dequantize_per_tensor.Tensor_out"
_FITTED_PER_TOKEN = "quantized_decomposed::dequantize_per_token.out"
# Dynamic quantization in portable files: what chooses the range, and quantizes with it, before each dequantization.
_FITTED_RANGES = {
    _FITTED_PER_TENSOR: (
        "quantized_decomposed::choose_qparams.Tensor_out",
        "quantized_decomposed::quantize_per_tensor.Tensor_out",
    ),
    _FITTED_PER_TOKEN: (
        "quantized_decomposed::choose_qparams_per_token_asymmetric.out",
        "quantized_decomposed::quantize_per_token.out",
    ),
}


@rules.on(QUANTIZE)
def quantized_again(editor: Editor, input: Value, scale: float) -> Value | None:
    """Quantizing twice alike changes nothing, and a clamp in between may as well come first."""
    clamp, parameters = editor.producer(input, *_CLAMPS), _parameters_of(editor.node)
    dequantize = editor.producer(clamp.input if clamp else input, DEQUANTIZE)
    if dequantize is None or _parameters_of(dequantize) != parameters or not (scale > 0 and is_moderate(scale)):
        return None
    integers: Value = dequantize.input
    first, byte_range = (
        editor.producer(integers, QUANTIZE, sole=clamp is not None),
        BYTE_RANGES.get(integers.scalar_type),
    )
    is_in_range = _parameters_of(first) == parameters if first else _range_of(dequantize) == byte_range
    if not is_in_range or integers.scalar_type is not editor.output.scalar_type or input.scalar_type is not FLOAT32:
        return None
    if clamp is None:
        return integers
    if first is None or first.input.scalar_type is not FLOAT32:
        return None
    clamped = editor.emit(clamp.name, *clamp.args_with(input=first.input), scalar_type=FLOAT32)
    return editor.emit(QUANTIZE, *editor.node.args_with(input=clamped))


@rules.on(RESHAPE, PERMUTE)
def dequantize_later(editor: Editor, input: Value) -> Value | None:
    node, dequantize = editor.node, editor.producer(input, DEQUANTIZE)
    if dequantize is None:
        return None
    moved = editor.emit(node.name, *node.args_with(input=dequantize.input), scalar_type=dequantize.input.scalar_type)
    return editor.emit(DEQUANTIZE, *dequantize.args_with(input=moved))


@rules.on(*_FITTED_RANGES)
def fitted_range(editor: Editor, integers: Value, scales: Value, zero_points: Value) -> Value | None:
    """dequantize(quantize(x, *range), *range), where range = choose_qparams(x)"""
    choose_name, quantize_name = _FITTED_RANGES[editor.node.name]
    choose, quantize = editor.producer(scales, choose_name), editor.producer(integers, quantize_name)
    if choose is None or quantize is None or choose.outputs[1] is not zero_points:
        return None
    input, is_per_token = choose.input, editor.node.name == _FITTED_PER_TOKEN
    is_int8 = all(_range_of(node) == (-128, 127) for node in ([quantize] if is_per_token else [quantize, choose]))
    given = map(quantize.arg, ("scales", "zero_points") if is_per_token else ("scale", "zero_point"))
    if (quantize.input, *given) != (input, scales, zero_points) or not is_int8:
        return None
    if not are_float32(input, editor.output) or integers.scalar_type is not ScalarType.INT8:
        return None
    return editor.emit(_ROUNDING, input, 1 if is_per_token else input.rank, "executorch", 0.0)


@rules.on("convolution")
def convolution(
    editor: Editor,
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Value | None:
    filters = not transposed and are_float32(input, bias, editor.output) and quantized_weight(editor, weight)
    if not filters or filters.groups > 1:
        return None
    layer = _static_layer(editor, "pte::quantized_convolution", input, filters, bias, stride, padding, dilation, groups)
    return layer or editor.emit(CONVOLUTION, *editor.node.args_with(weight=Value.of(filters.floats())))


@rules.on("linear")
def linear(editor: Editor, input: Value, weight: Value, bias: Value | None) -> Value | None:
    nibbles = editor.producer(weight, DEQUANTIZE_NIBBLES)
    if nibbles and are_float32(input, weight, bias, editor.output):
        packed, scales = nibbles.arg("packed"), nibbles.arg("scales")
        is_safe = scales.shape[1:] != (1,) or not may_overflow(scales.constant)
        if is_safe and (rounding := _rounded_rows(editor, input)):
            return _dynamic(editor, rounding, packed, scales, bias)
    return _linear(editor, input, weight, bias, is_transposed=False)


@rules.on("mm")
def mm(editor: Editor, input: Value, weight: Value) -> Value | None:
    return _linear(editor, input, weight, None, is_transposed=True)


@rules.on("addmm")
def addmm(editor: Editor, bias: Value, input: Value, weight: Value, beta: float, alpha: float) -> Value | None:
    is_linear = bias.shape == weight.shape[1:] and alpha == beta == 1
    return _linear(editor, input, weight, bias, is_transposed=True) if is_linear else None


@rules.on(*CASTS)
def integer_product(editor: Editor, input: Value) -> Value | None:
    """torchao's dynamic int8 layer multiplies the bytes, and scales the sums afterwards."""
    product = editor.producer(input, "aten::_int_mm.out")
    if product is None or input.scalar_type is not ScalarType.INT32 or not are_float32(editor.output):
        return None
    rows, columns = product.args
    if not (rows.scalar_type is columns.scalar_type is ScalarType.INT8 and bytes_of(editor, columns)):
        return None
    weight = editor.emit(PERMUTE, columns, [1, 0], shape=columns.shape[::-1], scalar_type=ScalarType.INT8)
    ones = Constant.computed(FLOAT32, weight.bound[:1], np.ones, weight.bound[0])
    return editor.emit("pte::quantized_linear", rows, weight, None, Value.of(ones), 1.0, 0)


@rules.on("embedding")
def embedding(editor: Editor, weight: Value, indices: Value) -> Value | None:
    """Only the rows that are looked up are dequantized."""
    table = weight.rank == 2 and are_float32(editor.output) and quantized_weight(editor, weight)
    if not table:
        return None
    # Bytes of the file are read where they lie. Others have been unpacked, and would take twice their room.
    pairs = None if table.integers.extent else table.table_of_nibbles()
    operands = (
        constant and Value.of(constant) for constant in (pairs or table.integers, table.scales, table.zero_points)
    )
    if pairs:
        return editor.emit("quantized_decomposed::embedding_4bit.out", *operands, -8, 7, indices)
    return editor.emit("quantized_decomposed::embedding_byte.out", *operands, -128, 127, indices)


def _linear(editor: Editor, input: Value, weight: Value, bias: Value | None, is_transposed: bool) -> Value | None:
    """A layer on integers if its input is quantized too, and else one whose weight a backend can keep narrow."""
    is_plain = weight.rank == 2 and are_float32(input, weight, bias, editor.output)
    found = is_plain and quantized_weight(editor, weight, is_transposed)
    if not found:
        return None
    layer = _static_layer(editor, "pte::quantized_linear", input, found, bias)
    if layer is None and (rounding := _rounded_rows(editor, input)):
        integers, scales = found.nibbles() or (found.integers, found.channel_scales)
        if scales:
            return _dynamic(editor, rounding, Value.of(integers), Value.of(scales), bias)
    return layer or editor.emit(LINEAR, input, Value.of(found.floats()), bias)


def _static_layer(
    editor: Editor, name: str, input: Value, weight: QuantizedWeight, bias: Value | None, *window: Any
) -> Value | None:
    source = _dequantized(editor, input)
    if not (source and (scales := weight.channel_scales) and editor.may_emit(name)):
        return None
    operands = (source.input, Value.of(weight.integers), bias, Value.of(scales))
    return editor.emit(name, *operands, source.arg("scale"), source.arg("zero_point"), *window)


def _rounded_rows(editor: Editor, input: Value) -> list[Any] | None:
    """The arguments with which rounding gives `input`, though the file may have reshaped it afterwards."""
    flattening = editor.producer(input, RESHAPE)
    rounding = editor.producer(flattening.input if flattening else input, _ROUNDING)
    if rounding is None or not editor.may_emit(_DYNAMIC):
        return None
    floats, nonbatch_dims = rounding.input, rounding.arg("nonbatch_dims")
    if nonbatch_dims == floats.rank:
        nonbatch_dims = input.rank
    elif flattening and (nonbatch_dims != 1 or floats.shape[-1] != input.shape[-1]):
        return None
    if nonbatch_dims < 1 or not are_float32(floats):
        return None
    return rounding.args_with(input=editor.reshaped(floats, input.shape), nonbatch_dims=nonbatch_dims)


def _dynamic(editor: Editor, rounding: list[Any], weight: Value, scales: Value, bias: Value | None) -> Value:
    return editor.emit(_DYNAMIC, rounding[0], weight, bias, scales, *rounding[1:])


def _parameters_of(node: Node) -> tuple[Any, ...]:
    """Of a node that quantizes or dequantizes a whole tensor alike."""
    return node.arg("scale"), node.arg("zero_point"), _range_of(node), node.arg("dtype")


def _range_of(node: Node) -> tuple[Any, Any]:
    return node.arg("quant_min"), node.arg("quant_max")


def _dequantized(editor: Editor, value: Value) -> Node | None:
    node = editor.producer(value, DEQUANTIZE)
    limits = node and BYTE_RANGES.get(node.input.scalar_type)
    if not (node and limits and limits[0] <= node.arg("zero_point") <= limits[1] and are_float32(value)):
        return None
    return None if may_overflow(node.arg("scale")) else node
