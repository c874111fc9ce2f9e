"""Rewrites that recognise linear layers, and fold batch norm, scales and shifts into weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Node, Value, are_float32
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.factors import is_moderate, per_channel_values
from pte.graph.rewrites.folding import may_combine, narrow_source
from pte.graph.vocabulary import CONVOLUTION, LINEAR, PERMUTE, RESHAPE
from pte.kernels.symbolic import lower

rules = Handlers()

_LINEARS = (LINEAR, "pte::quantized_linear", "pte::dynamic_linear")
# A shift near 2^23 rounds the layer's result to whole numbers, which a program may mean it to.
_LARGEST_SHIFT = 2.0**20


@rules.on("mm")
def product_with_weight(editor: Editor, input: Value, weight: Value) -> Value | None:
    return _as_linear(editor, input, weight, None)


def _as_linear(editor: Editor, input: Value, weight: Value, bias: Value | None) -> Value | None:
    if weight.constant is None or weight.rank != 2:
        return None
    rows = editor.emit(PERMUTE, weight, [1, 0], shape=weight.shape[::-1], scalar_type=weight.scalar_type)
    return editor.emit(LINEAR, input, rows, bias)


@rules.on("addmm")
def addmm(editor: Editor, bias: Value, input: Value, weight: Value, beta: float, alpha: float) -> Value | None:
    is_row = bias.shape in (weight.shape[1:], (1, *weight.shape[1:]))
    if weight.constant is None or not is_row or alpha != 1 or beta != 1:
        return None
    return _as_linear(editor, input, weight, editor.reshaped(bias, weight.shape[1:]))


@rules.on(RESHAPE)
def linear_of_any_rank(editor: Editor, input: Value) -> Value | None:
    """The exporter flattens a linear layer's input, which hides what follows the layer."""
    layer, shape = editor.producer(input, *_LINEARS, sole=True), editor.output.shape
    if layer is None or shape[-1:] != input.shape[-1:] or lower(shape[-1]) == 0:
        return None
    source, changes = layer.input, {}
    if layer.name == "pte::dynamic_linear" and layer.arg("nonbatch_dims") != 1:
        if layer.arg("nonbatch_dims") != source.rank:
            return None
        changes["nonbatch_dims"] = len(shape)
    rows = editor.reshaped(source, (*shape[:-1], source.shape[-1]))
    return editor.emit(layer.name, *layer.args_with(input=rows, **changes))


@rules.on("_native_batch_norm_legit_no_training")
def batch_norm(
    editor: Editor,
    input: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    eps: float,
) -> Value | None:
    parameters = (weight, bias, mean, variance)
    if not are_float32(input, editor.output) or any(given and given.constant is None for given in parameters):
        return None
    shape = (*mean.bound, *[1] * (input.rank - 2))
    scale = _computed(shape, _norm_scale, weight and weight.constant, variance.constant, eps)
    shift = _computed(shape, _norm_shift, bias and bias.constant, mean.constant, scale.constant)
    # The two rules below would end in the same layer, but only after making three more nodes.
    layer = _layer_before(editor, input, scale)
    if layer and (scaled := _scaled_parameters(layer, scale)) and _is_small(shift):
        return editor.emit(layer.name, *layer.args_with(weight=scaled[0], bias=_shifted_bias(layer, scaled[1], shift)))
    return editor.emit("aten::add.out", editor.emit("aten::mul.out", input, scale), shift, 1)


@rules.on("mul")
def scaled_layer(editor: Editor, input: Value, factor: Value) -> Value | None:
    layer = _layer_before(editor, input, factor)
    scaled = layer and _scaled_parameters(layer, factor)
    return editor.emit(layer.name, *layer.args_with(weight=scaled[0], bias=scaled[1])) if layer and scaled else None


@rules.on("add")
def shifted_layer(editor: Editor, input: Value, shift: Value, alpha: float) -> Value | None:
    layer = _layer_before(editor, input, shift)
    if layer is None or alpha != 1 or not _is_small(shift):
        return None
    return editor.emit(layer.name, *layer.args_with(bias=_shifted_bias(layer, layer.arg("bias"), shift)))


def scaled_weight(weight: Constant, factors: Constant, axis: int = 0) -> Constant:
    """In float32, with a factor for each output channel."""
    return Constant.computed(ScalarType.FLOAT32, weight.shape, _scaled, weight, factors, axis)


def grouped_weight(bits: int, integers: Constant, scales: Constant, zero_points: Constant | None) -> Constant:
    """(integers - zero_points) * scales, with parameters [outputs, groups]. The integers are int8 that fit `bits`."""
    return Constant.computed(ScalarType.FLOAT32, integers.shape, _dequantized, bits, integers, scales, zero_points)


def grouped_parts(weight: Constant) -> tuple[int, Constant, Constant, Constant | None] | None:
    """What `grouped_weight` was given, if it made this."""
    return weight.args if weight.function is _dequantized else None


def without_factors(weight: Constant) -> tuple[Constant, Constant | None]:
    """A layer's weight in the file's type and before any scale was folded in, and each channel's factor if one was."""
    if weight.function is not _scaled:
        return narrow_source(weight) or weight, None
    unscaled, factors, _ = weight.args
    return unscaled, factors


def _layer_before(editor: Editor, input: Value, operand: Value) -> Node | None:
    """The layer with constant weights that gives `input`, if `operand` has one number per channel, or one in all."""
    layer = editor.producer(input, LINEAR, CONVOLUTION, sole=True) if operand.constant else None
    if layer is None or input.shape != editor.output.shape or not are_float32(input, operand, editor.output):
        return None
    given = [value for value in (operand, layer.arg("weight"), layer.arg("bias")) if value]
    constants = [value.constant for value in given if value.constant]
    if not are_float32(*given) or len(constants) < len(given) or not may_combine(constants):
        return None
    varying = [axis for axis, size in enumerate(operand.shape, input.rank - operand.rank) if size != 1]
    return layer if varying in ([], [_channel_axis(layer)]) else None


def _scaled_parameters(layer: Node, factor: Value) -> tuple[Value, Value | None] | None:
    """The layer's weight and bias times the factor, if it may be moved there."""
    weight, bias = layer.arg("weight"), layer.arg("bias")
    is_transposed = layer.name == CONVOLUTION and layer.arg("transposed")
    if is_transposed and layer.arg("groups") != 1:
        return None
    unscaled, earlier = without_factors(weight.constant)
    channels = layer.output.bound[_channel_axis(layer)]
    factors = Constant.computed(ScalarType.FLOAT32, (channels,), _joined_factors, earlier, factor.constant, channels)
    for constant in (factor.constant, earlier and factors):
        if constant and ((values := per_channel_values(constant)) is None or not is_moderate(values)):
            return None
    weight = Value.of(scaled_weight(unscaled, factors, int(is_transposed)))
    return weight, bias and _computed(bias.bound, _scaled, bias.constant, factor.constant, 0)


def _is_small(shift: Value) -> bool:
    values = per_channel_values(shift.constant)
    return values is not None and bool((np.abs(values) <= _LARGEST_SHIFT).all())


def _shifted_bias(layer: Node, bias: Value | None, shift: Value) -> Value:
    channels = layer.output.bound[_channel_axis(layer)]
    return _computed((channels,), _shifted, bias and bias.constant, shift.constant, channels)


def _channel_axis(layer: Node) -> int:
    return 1 if layer.name == CONVOLUTION else layer.output.rank - 1


def _computed(shape: tuple[int, ...], function: Callable[..., Any], *args: Any) -> Value:
    return Value.of(Constant.computed(ScalarType.FLOAT32, shape, function, *args))


def _scaled(weight: Array, factor: Array, axis: int) -> Array:
    return weight * factor.reshape(-1, *[1] * (weight.ndim - 1 - axis))


def _dequantized(bits: int, integers: Array, scales: Array, zero_points: Array | None) -> Array:
    groups = integers.reshape(*scales.shape, -1).astype(np.float32)
    if zero_points is not None:
        groups -= zero_points[..., None]
    groups *= scales[..., None]
    return groups


def _joined_factors(earlier: Array | None, factor: Array, channels: int) -> Array:
    return (np.ones(channels, np.float32) if earlier is None else earlier) * factor.reshape(-1)


def _shifted(bias: Array | None, shift: Array, channels: int) -> Array:
    return (np.zeros(channels, np.float32) if bias is None else bias) + shift.reshape(-1)


def _norm_scale(weight: Array | None, variance: Array, eps: float) -> Any:
    """In the operator's own float32 steps, so that they overflow, and divide by zero, where it does."""
    return 1 / np.sqrt(variance.astype(np.float32) + np.float32(eps)) * (1.0 if weight is None else weight)


def _norm_shift(bias: Array | None, mean: Array, scale: Array) -> Any:
    return (0.0 if bias is None else bias) - mean * scale.reshape(mean.shape)
