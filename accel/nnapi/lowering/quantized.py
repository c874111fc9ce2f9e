"""Quantizing, dequantizing, and int8 layers.

The graph's integer layers give floats, and NNAPI's give bytes. So each is lowered to floats, with an `as_bytes` that
the `quantize` after it calls. Whichever of the two nothing reads is never emitted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import Fuse, Operation, Type
from pte.accel.nnapi.lowering.arithmetic import bounded
from pte.accel.nnapi.lowering.convolutions import as_image, convolved, image_shape, image_windows
from pte.accel.nnapi.lowering.products import biases, fully_connected
from pte.accel.nnapi.operands import SymmPerChannelQuantParams
from pte.accel.nnapi.tensors import ElementType, Tensor, View
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import constant_of, require_float32
from pte.graph.vocabulary import DEQUANTIZE, QUANTIZE
from pte.kernels.reference.integer_layers import dequantize_weight
from pte.kernels.reference.windows import Window

lowerings = Handlers()

_MAX_SUM = 2**31 - 1


@lowerings.on(QUANTIZE)
def quantize(builder: ModelBuilder, input: Value, scale: float, zero: int, low: int, high: int, dtype: Any) -> View:
    view, element_type = builder.floats(input), ElementType.of_bytes(builder.node.output.scalar_type, scale, zero)
    floats = view.tensor
    result = floats.quantized(element_type) or builder.operation(
        Operation.QUANTIZE, floats.shape, floats, element_type=element_type
    )
    if low > element_type.range[0]:
        result = bounded(builder, Operation.MAXIMUM, result, low)
    if high < element_type.range[-1]:
        result = bounded(builder, Operation.MINIMUM, result, high)
    return view.holding(result)


@lowerings.on(DEQUANTIZE)
def dequantize(builder: ModelBuilder, input: Value, scale: float, zero: int) -> View:
    view = _quantized(builder, input, scale, zero)
    return view.holding(builder.dequantized(view.tensor))


@lowerings.on("pte::quantized_convolution")
def convolution(
    builder: ModelBuilder,
    input: Value,
    weight: Value,
    bias: Value | None,
    weight_scales: Value,
    scale: float,
    zero: int,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> View:
    image, shape = as_image(builder, _quantized(builder, input, scale, zero)), image_shape(builder.shape)
    geometry = (image_windows(weight, stride, padding, dilation), groups, shape)

    def on_bytes(filters: View, shifts: Tensor, element_type: ElementType) -> Tensor:
        return convolved(builder, image, as_image(builder, filters), shifts, *geometry, element_type).tensor

    floats = image.holding(builder.dequantized(image.tensor))
    filters = as_image(builder, _float_weights(builder, weight, weight_scales))
    result = convolved(builder, floats, filters, biases(builder, bias, shape[1]), *geometry)
    _offer_bytes(builder, result.tensor, image.tensor.element_type, weight, weight_scales, bias, on_bytes)
    return builder.reshaped(result, builder.shape)


@lowerings.on("pte::quantized_linear")
def linear(
    builder: ModelBuilder,
    input: Value,
    weight: Value,
    bias: Value | None,
    weight_scales: Value,
    scale: float,
    zero: int,
) -> View:
    view, (count, depth) = _quantized(builder, input, scale, zero), weight.bound

    def on_bytes(filters: View, shifts: Tensor, element_type: ElementType) -> Tensor:
        rows, _ = builder.rows(view, view.rank - 1)
        length = rows.shape[0]
        if not filters.tensor.element_type.channels:
            return builder.operation(
                Operation.FULLY_CONNECTED,
                (length, count),
                rows,
                filters.tensor,
                shifts,
                Fuse.NONE,
                element_type=element_type,
            )
        # Only a convolution can have a scale for each output.
        image = View(rows, (1, depth, length, 1), (0, 2, 3, 1))
        filters = builder.reshaped(filters, (count, depth, 1, 1))
        return convolved(
            builder, image, filters, shifts, [Window(1)] * 2, 1, (1, count, length, 1), element_type
        ).tensor

    floats = view.holding(builder.dequantized(view.tensor))
    result = fully_connected(
        builder, floats, _float_weights(builder, weight, weight_scales), biases(builder, bias, count)
    )
    _offer_bytes(builder, result.tensor, view.tensor.element_type, weight, weight_scales, bias, on_bytes)
    return result


def _quantized(builder: ModelBuilder, input: Value, scale: float, zero: int) -> View:
    view = builder.view(input)
    return view.holding(builder.retyped(view.tensor, ElementType.of_bytes(input.scalar_type, scale, zero)))


def _float_weights(builder: ModelBuilder, weight: Value, scales: Value) -> View:
    parts = (constant_of(weight, "weight"), constant_of(scales, "weight's scale"))
    return View.of(
        builder.leaf(Constant.computed(ScalarType.FLOAT32, weight.bound, dequantize_weight, *parts), weight.bound)
    )


def _offer_bytes(
    builder: ModelBuilder,
    floats: Tensor,
    source: ElementType,
    weight: Value,
    weight_scales: Value,
    bias: Value | None,
    on_bytes: Callable[[View, Tensor, ElementType], Tensor],
) -> None:
    """Unless the scales or the bias are beyond NNAPI's integers."""
    require_float32(bias)
    filters, count, node = constant_of(weight, "weight"), weight.bound[0], builder.node
    scales = np.broadcast_to(constant_of(weight_scales, "weight's scale").array().reshape(-1), count).astype(np.float32)
    with np.errstate(all="ignore"):
        units = scales * np.float32(source.scale)
        steps = np.rint((constant_of(bias, "bias").array() if bias else 0) / units.astype(np.float64))
    room = _MAX_SUM - 255 * 128 * (filters.nbytes // count)
    if not (np.isfinite(units).all() and (units > 0).all() and (np.abs(steps) <= room).all()):
        return
    if source.type is Type.TENSOR_QUANT8_ASYMM_SIGNED and (scales == scales[0]).all():
        weights, sums = ElementType(source.type, float(scales[0])), ElementType(Type.TENSOR_INT32, float(units[0]))
    else:
        channels = SymmPerChannelQuantParams(scales.tolist(), 0)
        weights, sums = (
            ElementType(Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, channels=channels),
            ElementType(Type.TENSOR_INT32),
        )
    shifts = builder.leaf(Constant.of(steps.astype(np.int32), ScalarType.INT32), (count,), sums)

    def as_bytes(element_type: ElementType) -> Tensor | None:
        if element_type.type is not source.type:
            return None
        result = on_bytes(View.of(builder.leaf(filters, weight.bound, weights)), shifts, element_type)
        result.nodes += (node,)
        return result

    floats.as_bytes = as_bytes
