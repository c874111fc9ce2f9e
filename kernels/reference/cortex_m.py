"""The operators of ExecuTorch's Cortex-M backend, bit for bit as CMSIS-NN computes them.

Sums of products are taken in float64, where they are exact. An offset is a zero point with its sign changed.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from pte.core.dtypes import Array, DType
from pte.core.errors import InvalidArgument
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference import convolution, fixed_point, products, quantized, rearranging, views
from pte.kernels.reference.dims import axis_of
from pte.kernels.reference.fixed_point import requantized
from pte.kernels.shapes import Shaped
from pte.kernels.table import operator_named

family = Family("Cortex-M")

# Addends are shifted this far, so that their scales can be made equal without loss.
_ADDEND_SHIFT = 20
# The whole bits of softmax's sum.
_SUM_BITS = 12
_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def _centred(integers: Array, offset: int, dtype: Any = np.int64) -> Array:
    if integers.dtype != np.int8:
        raise InvalidArgument(f"its operands must be int8, got {integers.dtype}")
    return np.asarray(integers.astype(dtype) + int(np.int32(offset)))


def _bytes(sums: Any, multiplier: Any, shift: Any, offset: int, least: int = -128, most: int = 127) -> Array:
    return np.asarray(
        np.minimum(np.maximum(requantized(sums, multiplier, shift) + offset, least), most).astype(np.int8)
    )


def _like(name: str) -> Callable[..., Shaped]:
    """The decomposition of an operator that is another by a new name."""

    def parts(emit: Emitter, *args: Any) -> Shaped:
        return emit(name, *args, to=emit.result_type)

    return parts


@family.define(
    "cortex_m::quantize_per_tensor.out",
    decomposition=_like("quantized_decomposed::quantize_per_tensor.out"),
    quantizes=True,
)
def quantize(input: Array, scale: float, zero_point: int, quant_min: int, quant_max: int, dtype: int) -> Any:
    return quantized.quantize_per_tensor(input, scale, zero_point, quant_min, quant_max, dtype)


@family.define(
    "cortex_m::dequantize_per_tensor.out", decomposition=_like("quantized_decomposed::dequantize_per_tensor.out")
)
def dequantize(input: Array, scale: float, zero_point: int, quant_min: int, quant_max: int, dtype: int) -> Array:
    return quantized.dequantize(input, scale, zero_point)


@family.define("cortex_m::minimum.out", decomposition=_like("minimum"), elementwise=True)
def minimum(input: Array, other: Array) -> Any:
    return np.minimum(input, other)


@family.define("cortex_m::maximum.out", decomposition=_like("maximum"), elementwise=True)
def maximum(input: Array, other: Array) -> Any:
    return np.maximum(input, other)


@family.define("cortex_m::transpose.out", decomposition=_like("permute_copy"), moves=True)
def transpose(input: Array, perm: list[int]) -> Array:
    return views.permute(input, perm)


@family.define("cortex_m::pad.out", reads_layout=True)
def pad(input: Array, pre_pad: list[int], post_pad: list[int], pad_value: int) -> Any:
    """There are amounts for four axes, in the order that they have in memory. In doubt, that is channels last."""
    amounts = list(zip(pre_pad, post_pad, strict=True))
    if len(amounts) != 4 or not 0 < input.ndim <= 4:
        raise InvalidArgument("it needs amounts for four axes, and a tensor of one to four")
    if input.ndim == 4 and input.transpose(_TO_CHANNELS_LAST).flags.c_contiguous:
        amounts = [amounts[axis] for axis in _TO_CHANNELS_FIRST]
    flat = [amount for pair in reversed(amounts[-input.ndim :]) for amount in pair]
    return rearranging.constant_pad(input, flat, pad_value)


@family.define("cortex_m::quantized_add.out", elementwise=True)
def add(
    input: Array,
    zero_point: int,
    multiplier: int,
    shift: int,
    other: Array,
    other_zero_point: int,
    other_multiplier: int,
    other_shift: int,
    output_zero_point: int,
    output_multiplier: int,
    output_shift: int,
    activation_min: int,
    activation_max: int,
) -> Array:
    first = requantized(_centred(input, -zero_point) << _ADDEND_SHIFT, multiplier, shift)
    second = requantized(_centred(other, -other_zero_point) << _ADDEND_SHIFT, other_multiplier, other_shift)
    return _bytes(first + second, output_multiplier, output_shift, output_zero_point, activation_min, activation_max)


@family.define("cortex_m::quantized_mul.out", elementwise=True)
def multiply(
    input: Array,
    zero_point: int,
    other: Array,
    other_zero_point: int,
    output_zero_point: int,
    output_multiplier: int,
    output_shift: int,
) -> Array:
    product = _centred(input, -zero_point) * _centred(other, -other_zero_point)
    return _bytes(product, output_multiplier, output_shift, output_zero_point)


@family.define("cortex_m::quantized_div.out", elementwise=True)
def divide(
    input: Array,
    zero_point: int,
    other: Array,
    other_zero_point: int,
    output_zero_point: int,
    output_scale: float,
    *,
    out_dtype: DType,
) -> Any:
    """In float32, with halves rounded away from zero. A quotient by zero is zero."""
    dividends, divisors = input.astype(np.float32) - zero_point, other.astype(np.float32) - other_zero_point
    steps = (np.where(divisors == 0, np.float32(0), dividends / divisors) * np.float32(output_scale)).astype(np.float64)
    limits = np.iinfo(out_dtype)
    return np.clip(np.trunc(steps + np.copysign(0.5, steps)) + output_zero_point, limits.min, limits.max)


@family.define("cortex_m::quantized_activation.out")
def activation(input: Array, lut: Array) -> Any:
    if lut.size != 256:
        raise InvalidArgument(f"the table must have 256 entries, got {lut.size}")
    return lut.reshape(-1)[_centred(input, 128)]


@family.define("cortex_m::softmax.out")
def softmax(
    input: Array,
    dim: int,
    input_zero_point: int,
    output_zero_point: int,
    input_multiplier: int,
    input_shift: int,
    diff_min: int,
) -> Array:
    """The result has the scale 1/256 and the zero point -128."""
    axis, numbers = axis_of(dim, input.ndim), _centred(input, 0)
    if not 0 <= input_shift <= 31:
        raise InvalidArgument("the shift must be from 0 to 31")
    gaps = numbers - numbers.max(axis, keepdims=True, initial=-128)
    scaled = fixed_point.times(fixed_point.wrapped(gaps << input_shift), fixed_point.wrapped(input_multiplier))
    powers = np.where(gaps >= diff_min, fixed_point.exp_of_negative(scaled), 0)
    sums = np.maximum(fixed_point.halved(powers, _SUM_BITS).sum(axis, keepdims=True), 1)
    length = np.minimum(np.frexp(sums)[1].astype(np.int64), 32)
    inverses = fixed_point.inverse_of_one_plus((sums << 32 - length) % 2**31)
    shares = fixed_point.halved(fixed_point.times(inverses, powers), np.maximum(length + _SUM_BITS - 9, 0))
    return np.asarray(np.clip(shares - 128, -128, 127))


@family.define("cortex_m::quantized_linear.out")
def linear(
    input: Array,
    weights: Array,
    bias: Array | None,
    kernel_sum: Array | None,
    input_offset: int,
    filter_offset: int,
    output_offset: int,
    requantize_multipliers: list[int],
    requantize_shifts: list[int],
    activation_max: int,
    activation_min: int,
) -> Array:
    """For cores with Helium, `kernel_sum` has the bias and all that the input's offset adds."""
    rows = _centred(input, input_offset if kernel_sum is None else 0, np.float64)
    added = bias if kernel_sum is None else kernel_sum
    sums = products.linear(rows, _centred(weights, filter_offset, np.float64), _doubles(added))
    return _bytes(sums, requantize_multipliers[0], requantize_shifts[0], output_offset, activation_min, activation_max)


def _doubles(bias: Array | None) -> Array | None:
    return None if bias is None else bias.astype(np.float64).reshape(-1)


@family.define("cortex_m::quantized_batch_matmul.out")
def batch_product(
    lhs: Array,
    lhs_offset: int,
    rhs_transposed: Array,
    rhs_offset: int,
    output_zero_point: int,
    output_multiplier: int,
    output_shift: int,
    scratch: Array,
) -> Array:
    right = _centred(rhs_transposed, rhs_offset, np.float64).swapaxes(-1, -2)
    return _bytes(
        products.matmul(_centred(lhs, lhs_offset, np.float64), right),
        output_multiplier,
        output_shift,
        output_zero_point,
    )


def _with_channels_last_form(name: str, **fields: Any) -> Callable[[Any], Any]:
    """Defines the operator, and the one whose images have their channels as their last axis."""

    def define(kernel: Callable[..., Array]) -> Callable[..., Array]:
        def channels_last(input: Array, *args: Any) -> Array:
            return kernel(views.permute(input, _TO_CHANNELS_FIRST), *args).transpose(_TO_CHANNELS_LAST)

        family.define(f"cortex_m::{name}.out", **fields)(kernel)
        family.define(f"cortex_m::{name}_nhwc.out")(wraps(kernel)(channels_last))
        return kernel

    return define


def _convolved(
    image: Array,
    filters: Array,
    bias: Array | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> Array:
    """Four amounts of padding are those at the top, left, bottom and right."""
    if len(padding) == 4:
        top, left, bottom, right = padding
        image, padding = rearranging.constant_pad(image, [left, right, top, bottom], 0), [0, 0]
    groups = image.shape[1] // filters.shape[1]
    return convolution.convolution(
        image, _centred(filters, 0, np.float64), _doubles(bias), stride, padding, dilation, False, [0], groups
    )


def _by_channel(sums: Array, multipliers: Array, shifts: Array, offset: int, least: int, most: int) -> Array:
    if not multipliers.size == shifts.size == sums.shape[1]:
        raise InvalidArgument(f"it needs a multiplier and a shift for each of {sums.shape[1]} channels")
    return _bytes(sums, multipliers.reshape(-1, 1, 1), shifts.reshape(-1, 1, 1), offset, least, most)


@_with_channels_last_form("quantized_conv2d")
def convolve(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    input_offset: int,
    output_offset: int,
    requantize_multipliers: Array,
    requantize_shifts: Array,
    activation_min: int,
    activation_max: int,
    scratch: Array,
) -> Array:
    """The weight is [outputs, height, width, inputs]."""
    image, filters = _centred(input, input_offset, np.float64), views.permute(weight, _TO_CHANNELS_FIRST)
    sums = _convolved(image, filters, bias, stride, padding, dilation)
    return _by_channel(sums, requantize_multipliers, requantize_shifts, output_offset, activation_min, activation_max)


@_with_channels_last_form("quantized_depthwise_conv2d")
def convolve_depthwise(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    depth_multiplier: int,
    input_offset: int,
    output_offset: int,
    requantize_multipliers: Array,
    requantize_shifts: Array,
    activation_min: int,
    activation_max: int,
    scratch: Array,
) -> Array:
    """The weight is [1, height, width, outputs]."""
    image, filters = _centred(input, input_offset, np.float64), views.permute(weight, (3, 0, 1, 2))
    sums = _convolved(image, filters, bias, stride, padding, dilation)
    return _by_channel(sums, requantize_multipliers, requantize_shifts, output_offset, activation_min, activation_max)


@_with_channels_last_form("quantized_transpose_conv2d")
def convolve_transposed(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    dilation: list[int],
    input_offset: int,
    output_offset: int,
    requantize_multipliers: Array,
    requantize_shifts: Array,
    activation_min: int,
    activation_max: int,
    scratch: Array,
    output_scratch: Array,
) -> Array:
    """The weight is [outputs, height, width, inputs]."""
    image, filters = (
        _centred(input, input_offset, np.float64),
        _centred(views.permute(weight, (3, 0, 1, 2)), 0, np.float64),
    )
    sums = convolution.convolution(image, filters, _doubles(bias), stride, padding, dilation, True, output_padding, 1)
    return _by_channel(sums, requantize_multipliers, requantize_shifts, output_offset, activation_min, activation_max)


@_with_channels_last_form("quantized_avg_pool2d", older_form="cortex_m::quantized_avg_pool2d.older")
def average_pool(
    input: Array,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    zero_point: int,
    multiplier: int,
    shift: int,
    scratch: Array,
) -> Array:
    """The mean of the bytes that are not padding, with halves rounded away from zero."""
    image, pool = _centred(input, 0, np.float64), operator_named("avg_pool2d").function
    sums, counts = (
        pool(part, kernel_size, stride, padding, ceil_mode, True, 1) for part in (image, np.ones_like(image[:1, :1]))
    )
    return np.asarray(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))


@family.define("cortex_m::quantized_avg_pool2d.older", internal=True)
def older_average_pool(
    input: Array,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    zero_point: int,
    multiplier: int,
    shift: int,
    scratch: Array,
) -> Any:
    """As ExecuTorch 1.4 has it, with no `ceil_mode`."""
    return average_pool(input, kernel_size, stride, padding, False, zero_point, multiplier, shift, scratch)


@_with_channels_last_form("quantized_max_pool2d")
def max_pool(
    input: Array,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    input_zero_point: int,
    output_zero_point: int,
    activation_min: int,
    activation_max: int,
) -> Array:
    pool = operator_named("max_pool2d_with_indices").function
    largest, _ = pool(_centred(input, 0, np.float32), kernel_size, stride, padding, dilation, ceil_mode)
    return np.asarray(np.minimum(np.maximum(largest, activation_min), activation_max))
