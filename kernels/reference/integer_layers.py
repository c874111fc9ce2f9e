"""The graph's operators on quantized operands. Each gives floats, and means what the nodes that it replaces mean."""

import math
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference import quantized
from pte.kernels.reference.convolution import convolution, convolution_cost, convolution_shape
from pte.kernels.reference.products import linear, linear_shape, product_cost
from pte.kernels.shapes import Shaped
from pte.kernels.symbolic import Shape

family = Family("Integer layers", results=(ScalarType.FLOAT32,), internal=True)

# The two signed elements of each byte, low nibble first, as one 8-byte item so that a lookup moves both.
_BYTES = np.arange(256)
_PAIRS = (np.stack([_BYTES % 16, _BYTES // 16], axis=1) - 8).astype(np.float32).view(np.uint64).reshape(256)


def _rounded_shape(checks: Checks, input: Shaped, nonbatch_dims: int) -> Shape:
    checks.require(0 <= nonbatch_dims <= input.rank)
    return input.shape


@family.define("pte::round_to_int8", shape=_rounded_shape, quantizes=True)
def round_to_int8(input: Array, nonbatch_dims: int, method: str, least_scale: float) -> Array:
    """What is left after quantizing to int8 and back. The last axes share a range, which holds them and 0.

    The `method` is that of "executorch", of "xnnpack" or of "torchao", which alone has a `least_scale`.
    """
    if method == "executorch":
        batch = input.shape[: input.ndim - nonbatch_dims]
        rows = input.reshape(*batch, math.prod(input.shape[len(batch) :]))
        scales, zero_points = quantized.choose_qparams_per_token(rows, ScalarType.INT8)
        integers = quantized.quantize_per_token(rows, scales, zero_points, -128, 127, ScalarType.INT8)
        return quantized.dequantize(integers, scales, zero_points).reshape(input.shape)
    input = input.astype(np.float32, copy=False)
    axes = tuple(range(input.ndim - nonbatch_dims, input.ndim))
    low, high = input.min(axes, keepdims=True, initial=0), input.max(axes, keepdims=True, initial=0)
    least, most, one = np.float32(-128), np.float32(127), np.float32(1)
    span = high - low
    if method == "torchao":
        scale = np.maximum(span / (most - least), np.float32(least_scale))
        zero_point = np.clip(least - np.rint(low / scale), least, most)
        return np.asarray((np.clip(np.rint(input * (one / scale)) + zero_point, least, most) - zero_point) * scale)
    steps = (most - least) / np.where(span == 0, most - least, span)
    low, high = low * steps, high * steps
    zero_point = np.rint(np.clip(np.where((least + low) + (most + high) > 0, least - low, most - high), least, most))
    return np.asarray(np.clip(np.rint(input * steps), least - zero_point, most - zero_point) * (one / steps))


def _unpacked_shape(checks: Checks, packed: Shaped, scales: Shaped, columns: int) -> Shape:
    checks.require(packed.scalar_type is ScalarType.UINT8 and scales.rank == 2 and not scales.is_dynamic)
    rows, groups = scales.bound
    checks.require(groups > 0 and columns % groups == 0)
    checks.same(packed.shape, (rows, (columns + 1) // 2))
    return (rows, columns)


@family.define("pte::dequantize_int4", shape=_unpacked_shape, dequantizes=True)
def dequantize_int4(packed: Array, scales: Array, columns: int) -> Array:
    """A nibble is an element plus 8, the even column in the low one. A row's scales cover equal parts of it."""
    rows, groups = scales.shape
    elements = _PAIRS.take(packed).view(np.float32)[:, :columns].reshape(rows, groups, columns // groups)
    elements *= scales.astype(np.float32)[:, :, None]
    return elements.reshape(rows, columns)


def dequantize_weight(weight: Array, scales: Array) -> Array:
    """int8 with a scale for each output channel."""
    return quantized.dequantize(weight, scales.reshape(-1, *[1] * (weight.ndim - 1)), None)


def _weight_parts(emit: Emitter, weight: Shaped, scales: Shaped) -> Shaped:
    return quantized.dequantized_parts(
        emit, weight, emit.reshape(scales, (weight.shape[0], *[1] * (weight.rank - 1))), None
    )


def _convolution_parts(
    emit: Emitter,
    input: Shaped,
    weight: Shaped,
    bias: Shaped | None,
    weight_scales: Shaped,
    scale: float,
    zero_point: int,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Shaped:
    image, filters = (
        quantized.dequantized_tensor(emit, input, scale, zero_point),
        _weight_parts(emit, weight, weight_scales),
    )
    return emit("convolution", image, filters, bias, stride, padding, dilation, False, [0], groups)


@family.define(
    "pte::quantized_convolution",
    shape=convolution_shape,
    decomposition=_convolution_parts,
    cost=convolution_cost,
    quantizes=True,
)
def quantized_convolution(
    input: Array,
    weight: Array,
    bias: Array | None,
    weight_scales: Array,
    scale: float,
    zero_point: int,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Array:
    image, filters = quantized.dequantize(input, scale, zero_point), dequantize_weight(weight, weight_scales)
    return convolution(image, filters, bias, stride, padding, dilation, False, [0], groups)


def _linear_parts(
    emit: Emitter, input: Shaped, weight: Shaped, bias: Shaped | None, scales: Shaped, scale: float, zero_point: int
) -> Shaped:
    return emit(
        "linear",
        quantized.dequantized_tensor(emit, input, scale, zero_point),
        _weight_parts(emit, weight, scales),
        bias,
    )


@family.define(
    "pte::quantized_linear", shape=linear_shape, decomposition=_linear_parts, cost=product_cost, quantizes=True
)
def quantized_linear(
    input: Array, weight: Array, bias: Array | None, weight_scales: Array, scale: float, zero_point: int
) -> Array:
    return linear(quantized.dequantize(input, scale, zero_point), dequantize_weight(weight, weight_scales), bias)


def _dynamic_linear_shape(
    checks: Checks, input: Shaped, weight: Shaped, bias: Shaped | None, weight_scales: Shaped, nonbatch_dims: int
) -> Shape:
    checks.require(0 < nonbatch_dims <= input.rank)
    if weight.scalar_type is ScalarType.UINT8:
        weight = Shaped(ScalarType.FLOAT32, _unpacked_shape(checks, weight, weight_scales, input.bound[-1]))
    return linear_shape(checks, input, weight, bias)


def _dynamic_linear_parts(
    emit: Emitter, input: Shaped, weight: Shaped, bias: Shaped | None, scales: Shaped, *rounding: Any
) -> Shaped:
    if weight.scalar_type is ScalarType.UINT8:
        floats = emit("pte::dequantize_int4", weight, scales, input.bound[-1])
    else:
        floats = _weight_parts(emit, weight, scales)
    return emit("linear", emit("pte::round_to_int8", input, *rounding), floats, bias)


@family.define(
    "pte::dynamic_linear",
    shape=_dynamic_linear_shape,
    decomposition=_dynamic_linear_parts,
    cost=product_cost,
    quantizes=True,
)
def dynamic_linear(
    input: Array,
    weight: Array,
    bias: Array | None,
    weight_scales: Array,
    nonbatch_dims: int,
    method: str,
    least_scale: float,
) -> Array:
    """The weight is int8, or uint8 as `pte::dequantize_int4` takes it."""
    rounded = round_to_int8(input, nonbatch_dims, method, least_scale)
    if weight.dtype == np.uint8:
        return linear(rounded, dequantize_int4(weight, weight_scales, input.shape[-1]), bias)
    return linear(rounded, dequantize_weight(weight, weight_scales), bias)
