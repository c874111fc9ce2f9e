"""Vulkan's quantized operators, as the dequantizing, float and quantizing nodes that the exporter fused.

Its weights' rows, their scales and the biases are padded, so the true sizes are those of the input and the result.
"""

from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads.aten import torchao
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.rows import Rows
from pte.graph.vocabulary import DEQUANTIZE, DEQUANTIZE_CHANNELS, QUANTIZE
from pte.kernels.checks import Mismatch
from pte.kernels.symbolic import Dim
from pte.plan.interface import TensorBounds

rows = Rows()

FLOAT32, INT8 = ScalarType.FLOAT32, ScalarType.INT8
_BYTES = (-128, 127, int(INT8))


def _real(emit: Composer, integers: Value, scale: float, zero_point: int) -> Value:
    return emit(DEQUANTIZE, integers, scale, zero_point, *_BYTES, to=FLOAT32)


def _rounded(emit: Composer, floats: Value, scale: float, zero_point: int, activation: str = "none") -> Value:
    if activation not in ("none", "relu"):
        raise Mismatch(f"unknown activation {activation!r}")
    return emit(QUANTIZE, emit("relu", floats) if activation == "relu" else floats, scale, zero_point, *_BYTES, to=INT8)


def _unpadded(emit: Composer, padded: Value, *sizes: int) -> Value:
    if len(sizes) != padded.rank or any(size > most for size, most in zip(sizes, padded.bound)):
        raise Mismatch(f"a parameter has sizes {list(padded.shape)}, and needs {list(sizes)}")
    if padded.constant and sizes != padded.shape:
        return Value.of(Constant.computed(padded.scalar_type, sizes, _corner, padded.constant, sizes))
    for axis, size in enumerate(sizes):
        padded = padded if size == padded.shape[axis] else emit("slice_copy.Tensor_out", padded, axis, 0, size)
    return padded


def _corner(elements: Array, sizes: tuple[int, ...]) -> Any:
    return elements[tuple(map(slice, sizes))]


def _vector(emit: Composer, padded: Value | None, size: int, to: ScalarType = FLOAT32) -> Any:
    return padded and emit.cast(_unpadded(emit, emit.reshape(padded, [-1]), size), to)


def _by_channel(emit: Composer, integers: Value, scales: Value, axis: int = 0, to: ScalarType = FLOAT32) -> Value:
    return emit(DEQUANTIZE_CHANNELS, integers, _vector(emit, scales, integers.bound[axis]), None, axis, *_BYTES, to=to)


def _turned(emit: Composer, packed: Value) -> Value:
    """With each byte's nibbles exchanged."""
    if packed.constant is None or packed.scalar_type is not ScalarType.UINT8:
        raise Mismatch("its weights are not constant bytes")
    return Value.of(Constant.computed(packed.scalar_type, packed.bound, _exchanged, packed.constant))


def _exchanged(packed: Array) -> Any:
    return packed << np.uint8(4) | packed >> np.uint8(4)


def four_bit_weight(
    emit: Composer, packed: Value, scales: Value, group: int, size: tuple[int, int], to: ScalarType
) -> Value:
    """`scales` has a column for each row of the weight."""
    outputs, depth = size
    scales = emit.permute(_unpadded(emit, scales, max(depth // group, 1), outputs), [1, 0])
    return emit("pte::dequantize_int4", _unpadded(emit, packed, outputs, (depth + 1) // 2), scales, depth, to=to)


@rows.on("et_vk::linear_q4gsw")
def _four_bit_linear(
    emit: Composer,
    input: Value,
    packed: Value,
    scales: Value,
    group: int,
    bias: Value | None = None,
    *,
    result: TensorBounds,
) -> Value:
    outputs, floats = int(result.sizes[-1]), input.scalar_type
    weight = four_bit_weight(emit, packed, scales, group, (outputs, input.bound[-1]), floats)
    return emit("linear", input, weight, _vector(emit, bias, outputs, floats))


@rows.on("et_vk::linear_dq8ca_q4gsw")
def _dynamic_linear(
    emit: Composer,
    input: Value,
    input_scales: Value,
    zero_points: Value,
    packed: Value,
    sums: Value,
    scales: Value,
    group: int,
    bias: Value | None = None,
    *,
    result: TensorBounds,
) -> Value:
    block: list[Dim] = [*[1] * (input.rank - 1), input.bound[-1]]
    ranges = (block, input_scales, zero_points)
    integers = torchao.quantized(emit, input, *ranges, None, None, None, result=TensorBounds(INT8, (), ()))
    rounded = torchao.dequantized(emit, integers, *ranges, result=result)
    return _four_bit_linear(emit, rounded, packed, scales, group, bias, result=result)


@rows.on("et_vk::linear_qcs4w")
def _four_bits_by_channel(emit: Composer, input: Value, packed: Value, scales: Value, *, result: TensorBounds) -> Value:
    return _four_bit_linear(
        emit, input, _turned(emit, packed), emit.reshape(scales, [1, -1]), input.bound[-1], result=result
    )


@rows.on("et_vk::embedding_q4gsw")
def _four_bit_embedding(
    emit: Composer,
    packed: Value,
    scales: Value,
    group: int,
    indices: Value,
    is_shared: bool = False,
    *,
    result: TensorBounds,
) -> Value:
    """A table that a linear layer shares has its even columns in the low nibbles."""
    packed = _unpadded(emit, packed, packed.bound[0], int(result.sizes[-1]) // 2)
    table = (_turned(emit, packed) if is_shared else packed, emit.reshape(scales, [packed.shape[0], -1]), None, -8, 7)
    indices = emit.converted(indices, ScalarType.INT64)
    return emit(
        "quantized_decomposed::embedding_4bit.dtype_out",
        *table,
        indices,
        int(result.scalar_type),
        to=result.scalar_type,
    )


def _byte_linear(
    emit: Composer, input: Value, weight: Value, scales: Value, bias: Value | None, outputs: float
) -> Value:
    weight = _unpadded(emit, weight, int(outputs), input.bound[-1])
    return emit("linear", input, _by_channel(emit, weight, scales), _vector(emit, bias, int(outputs)))


@rows.on("et_vk::linear_q8ta_q8csw")
def _linear_on_floats(
    emit: Composer,
    input: Value,
    scale: float,
    zero_point: int,
    weight: Value,
    sums: Value,
    scales: Value,
    bias: Value | None = None,
    *,
    result: TensorBounds,
) -> Value:
    if input.scalar_type is not INT8:
        input = _rounded(emit, input, scale, zero_point)
    return _byte_linear(emit, _real(emit, input, scale, zero_point), weight, scales, bias, result.sizes[-1])


@rows.on("et_vk::q8ta_linear et_vk::q8ta_linear_gemv")
def _linear(
    emit: Composer,
    input: Value,
    scale: float,
    zero_point: int,
    weight: Value,
    sums: Value,
    scales: Value,
    result_scale: float,
    result_zero_point: int,
    bias: Value | None = None,
    activation: str = "none",
    *,
    result: TensorBounds,
) -> Value:
    floats = _byte_linear(emit, _real(emit, input, scale, zero_point), weight, scales, bias, result.sizes[-1])
    return _rounded(emit, floats, result_scale, result_zero_point, activation)


@rows.on("et_vk::q8ta_conv2d et_vk::q8ta_conv2d_pw et_vk::q8ta_conv2d_dw")
def _convolution(
    emit: Composer,
    input: Value,
    scale: float,
    zero_point: int,
    weight: Value,
    sums: Value,
    scales: Value,
    result_scale: float,
    result_zero_point: int,
    bias: Value | None,
    window: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    activation: str = "none",
    *,
    result: TensorBounds,
) -> Value:
    """A depthwise filter is [height, width, outputs], and any other [outputs, height * width * inputs]."""
    (height, width), outputs, inputs = window, int(result.sizes[1]), input.bound[1] // groups
    if weight.rank == 3:
        weight = emit.permute(_unpadded(emit, weight, height, width, outputs), [2, 0, 1])
    else:
        weight = _unpadded(emit, weight, outputs, height * width * inputs)
    filters = emit.permute(emit.reshape(weight, [outputs, height, width, inputs]), [0, 3, 1, 2])
    operands = (_real(emit, input, scale, zero_point), _by_channel(emit, filters, scales), _vector(emit, bias, outputs))
    floats = emit("convolution", *operands, stride, padding, dilation, False, [0], groups)
    return _rounded(emit, floats, result_scale, result_zero_point, activation)


@rows.on("et_vk::q8ta_conv2d_transposed")
def _transposed_convolution(
    emit: Composer,
    input: Value,
    scale: float,
    zero_point: int,
    weight: Value,
    sums: Value,
    scales: Value,
    result_scale: float,
    result_zero_point: int,
    bias: Value | None,
    window: list[int],
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    dilation: list[int],
    groups: int,
    activation: str = "none",
    *,
    result: TensorBounds,
) -> Value:
    (height, width), outputs, inputs = window, int(result.sizes[1]), input.bound[1] // groups
    weight = _unpadded(emit, weight, outputs, height * width * inputs)
    weight = emit.permute(emit.reshape(weight, [groups, outputs // groups, height, width, inputs]), [0, 4, 1, 2, 3])
    filters = _by_channel(emit, emit.reshape(weight, [groups * inputs, outputs // groups, height, width]), scales, 1)
    operands = (_real(emit, input, scale, zero_point), filters, _vector(emit, bias, outputs))
    floats = emit("convolution", *operands, stride, padding, dilation, True, output_padding, groups)
    return _rounded(emit, floats, result_scale, result_zero_point, activation)


@rows.on("et_vk::q8ta_add")
def _add(
    emit: Composer,
    input: Value,
    other: Value,
    scale: float,
    zero_point: int,
    other_scale: float,
    other_zero_point: int,
    result_scale: float,
    result_zero_point: int,
    alpha: float,
) -> Value:
    total = emit("add", _real(emit, input, scale, zero_point), _real(emit, other, other_scale, other_zero_point), alpha)
    return _rounded(emit, total, result_scale, result_zero_point)


@rows.on("et_vk::q8ta_relu")
def _relu(
    emit: Composer, input: Value, scale: float, zero_point: int, result_scale: float, result_zero_point: int
) -> Value:
    return _rounded(emit, _real(emit, input, scale, zero_point), result_scale, result_zero_point, "relu")


@rows.on("et_vk::q8ta_pixel_shuffle")
def _pixel_shuffle(
    emit: Composer,
    input: Value,
    scale: float,
    zero_point: int,
    inverse_scale: float,
    result_zero_point: int,
    factor: int,
) -> Value:
    shuffled = emit("pixel_shuffle", _real(emit, input, scale, zero_point), factor)
    return _rounded(emit, shuffled, 1 / inverse_scale, result_zero_point)
