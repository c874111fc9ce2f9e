"""Rewrites that recognise layers on quantized operands, before folding can turn their weights into floats."""

from typing import Any

import numpy as np

from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Node, Value, are_float32
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.factors import LARGEST_FACTOR, is_moderate, per_channel_values
from pte.graph.vocabulary import DEQUANTIZE, DEQUANTIZE_CHANNELS, PERMUTE, QUANTIZE, RESHAPE
from pte.kernels.shapes import BYTE_RANGES

rules = Handlers()

FLOAT32 = ScalarType.FLOAT32
_CLAMPS = ("aten::clamp.out", "aten::hardtanh.out", "aten::relu.out")
_ROUNDING = "pte::round_to_int8"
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
    return editor.emit(_ROUNDING, input, 1 if is_per_token else input.rank, True)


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
    source = _dequantized(editor, input)
    filters = source and not transposed and are_float32(weight, bias, editor.output) and _int8_weight(editor, weight, 0)
    if not (source and filters):
        return None
    integers, scale, zero_point = map(source.arg, ("input", "scale", "zero_point"))
    window = (stride, padding, dilation, groups)
    return editor.emit("pte::quantized_convolution", integers, filters[0], bias, filters[1], scale, zero_point, *window)


@rules.on("linear")
def linear(editor: Editor, input: Value, weight: Value, bias: Value | None) -> Value | None:
    if not are_float32(input, weight, bias, editor.output):
        return None
    nibbles = editor.producer(weight, "pte::dequantize_int4")
    if nibbles is None:
        return _linear(editor, input, _int8_weight(editor, weight, 0), bias)
    scales = nibbles.arg("scales")
    if scales.shape[1:] == (1,) and _may_overflow(scales):
        return None
    return _linear(editor, input, (nibbles.arg("packed"), scales), bias)


@rules.on("mm")
def mm(editor: Editor, input: Value, weight: Value) -> Value | None:
    return _product(editor, input, weight, None)


@rules.on("addmm")
def addmm(editor: Editor, bias: Value, input: Value, weight: Value, beta: float, alpha: float) -> Value | None:
    return _product(editor, input, weight, bias) if bias.shape == weight.shape[1:] and alpha == beta == 1 else None


def _product(editor: Editor, input: Value, weight: Value, bias: Value | None) -> Value | None:
    if not are_float32(input, weight, bias, editor.output) or weight.rank != 2:
        return None
    turned = editor.producer(weight, PERMUTE)
    if turned and turned.arg("dims")[0] % 2 == 1:
        return _linear(editor, input, _int8_weight(editor, turned.input, 0), bias)
    found = _int8_weight(editor, weight, 1)
    rows = found and editor.emit(PERMUTE, found[0], [1, 0], shape=weight.shape[::-1], scalar_type=ScalarType.INT8)
    return _linear(editor, input, found and rows and (rows, found[1]), bias)


def _linear(editor: Editor, input: Value, weight: Any, bias: Value | None) -> Value | None:
    if not weight:
        return None
    integers, scales = weight
    if (source := _dequantized(editor, input)) and integers.scalar_type is ScalarType.INT8:
        return editor.emit(
            "pte::quantized_linear", source.input, integers, bias, scales, *map(source.arg, ("scale", "zero_point"))
        )
    flattening = editor.producer(input, RESHAPE)
    rounding = editor.producer(flattening.input if flattening else input, _ROUNDING)
    if rounding is None:
        return None
    floats, nonbatch_dims = rounding.input, rounding.arg("nonbatch_dims")
    if nonbatch_dims == floats.rank:
        nonbatch_dims = input.rank
    elif flattening and (nonbatch_dims != 1 or floats.shape[-1] != input.shape[-1]):
        return None
    if nonbatch_dims < 1 or not are_float32(floats):
        return None
    rounding_args = (nonbatch_dims, rounding.arg("is_portable"))
    return editor.emit(
        "pte::dynamic_linear", editor.reshaped(floats, input.shape), integers, bias, scales, *rounding_args
    )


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
    return None if _may_overflow(node.arg("scale")) else node


def _int8_weight(editor: Editor, value: Value, axis: int) -> tuple[Value, Value] | None:
    """The integers, and a scale for each output along `axis`, of a weight with no zero point."""
    node = editor.producer(value, DEQUANTIZE, DEQUANTIZE_CHANNELS)
    if node is None or node.input.scalar_type is not ScalarType.INT8 or value.is_dynamic:
        return None
    names = ("scale", "zero_point") if node.name == DEQUANTIZE else ("scales", "zero_points")
    integers, scales, zero_points = map(node.arg, ("input", *names))
    if (zero_points is not None and editor.number(zero_points) != 0) or _may_overflow(scales):
        return None
    outputs = value.bound[axis]
    if node.name == DEQUANTIZE:
        return integers, Value.of(Constant.computed(FLOAT32, (outputs,), np.full, outputs, scales))
    return (integers, editor.reshaped(scales, (outputs,))) if node.arg("axis") % value.rank == axis else None


def _may_overflow(scales: Value | float) -> bool:
    """An integer layer scales its sums, not their terms. That is harmless for tiny scales, as dead channels have."""
    values = per_channel_values(scales.constant) if isinstance(scales, Value) else scales
    return values is not None and not np.all(np.abs(values) <= LARGEST_FACTOR)
