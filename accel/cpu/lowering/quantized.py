"""Quantizing and dequantizing, and layers with int8 or int4 weights."""

import math
from typing import Any

from pte.accel.cpu import integer_depthwise, integer_packing
from pte.accel.cpu.builder import Builder, Deferred
from pte.accel.cpu.epilogue import absorb_epilogue, absorb_integer_epilogue
from pte.accel.cpu.formula import converted, typed
from pte.accel.cpu.integer_packing import ACTIVATION_BLOCK_BYTES
from pte.accel.cpu.lowering.windows import depthwise, geometry_of, has_narrow_groups, is_depthwise, with_row_taps
from pte.accel.cpu.packing import BLOCK_DEPTH
from pte.accel.cpu.product import Geometry, Pixels, channels_last, emit_product
from pte.accel.cpu.quantization import Quantization, Stored, dequantized, requantize, stored, stored_bytes
from pte.accel.cpu.view import View
from pte.core.layout import round_up
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, constant_of, require_float32
from pte.graph.vocabulary import DEQUANTIZE, QUANTIZE
from pte.kernels.reference.integer_layers import dequantize_weight
from pte.kernels.symbolic import Dim, product, upper

lowerings = Handlers()

# Past this depth, a sum of products of 255 and -128 would overflow 32 bits.
_MAX_DEPTH = 2**16


@lowerings.on(QUANTIZE)
def quantize(builder: Builder, input: Value, scale: float, zero: int, low: int, high: int, dtype: Any) -> View:
    require_float32(input)
    quantization = Quantization.of_bytes(builder.output.scalar_type, scale, zero, low, high)
    if quantization is None:
        raise Refusal("it does not quantize to bytes")
    return requantize(builder, stored(builder, input), None, quantization)


@lowerings.on(DEQUANTIZE)
def dequantize(builder: Builder, input: Value, scale: float, zero: int) -> Deferred | View:
    require_float32(builder.output)
    source = stored_bytes(builder, input, scale, zero)
    # Bytes are a quarter as much to rearrange.
    if builder.is_result(builder.output):
        source = Stored(builder.dense(source.view, builder.output.order), source.quantization)
    floats = dequantized(builder, source)
    return floats.make() if input.variable else floats


@lowerings.on("quantized_decomposed::choose_qparams.Tensor_out")
def choose_range(builder: Builder, input: Value, least: int, most: int) -> list[View]:
    if not -(2**31) <= least < most < 2**32:
        raise Refusal("its integers have more than 32 bits")
    return _chosen_ranges(builder, input, product(input.shape), least, most)


@lowerings.on("quantized_decomposed::choose_qparams_per_token_asymmetric.out")
def choose_token_ranges(builder: Builder, input: Value) -> list[View]:
    return _chosen_ranges(builder, input, input.shape[-1], -128, 127)


@lowerings.on("pte::round_to_int8")
def round_dynamically(builder: Builder, input: Value, nonbatch_dims: int, method: str, least_scale: float) -> View:
    require_float32(input, builder.output)
    view, first = builder.view(input), input.rank - nonbatch_dims
    order = [*range(first), *(axis for axis in view.order if axis >= first)]
    out, length = builder.allocate(input.shape, order=order), product(input.shape[first:])
    builder.emit(
        "quantize",
        out=out,
        input=builder.dense(view, order),
        count=product(input.shape[:first]),
        rows_per_range=1,
        length=length,
        out_bytes=length * 4,
        format="float32",
        method=method,
        least_scale=least_scale,
    )
    return out


@lowerings.on("pte::quantized_convolution")
def convolution(
    builder: Builder,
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
    filters, scales, shifts = _parameters(weight, weight_scales, bias)
    source = stored_bytes(builder, input, scale, zero)
    geometry = geometry_of(builder, input, filters, stride, padding, dilation)
    if has_narrow_groups(builder, filters, groups) and integer_depthwise.suits(builder.target, filters, geometry):
        return integer_depthwise.convolve(builder, source, filters, scales, shifts, geometry)
    if is_depthwise(filters, groups):
        floats = Constant.computed(ScalarType.FLOAT32, filters.shape, dequantize_weight, filters, scales)
        return depthwise(builder, source, floats, shifts, geometry)
    image, geometry, pixels_per_tap = with_row_taps(builder, source.view, geometry, groups, zero)
    order = channels_last(input.rank)
    epilogue, quantization = absorb_integer_epilogue(builder, order)
    quantizations = (source.quantization, quantization)
    weights = integer_packing.static_int8(
        builder.target, filters, scales, shifts, quantizations, groups, pixels_per_tap
    )
    operands = _operands(builder, Stored(image, source.quantization), order, filters.shape[1], groups)
    out = builder.allocate(builder.output.shape, quantization.scalar_type, order)
    return emit_product(builder, out, operands, weights, geometry, epilogue)


@lowerings.on("pte::quantized_linear")
def linear(
    builder: Builder, input: Value, weight: Value, bias: Value | None, weight_scales: Value, scale: float, zero: int
) -> View:
    filters, scales, shifts = _parameters(weight, weight_scales, bias)
    source, order = stored_bytes(builder, input, scale, zero), tuple(range(input.rank))
    epilogue, quantization = absorb_integer_epilogue(builder, order)
    weights = integer_packing.static_int8(builder.target, filters, scales, shifts, (source.quantization, quantization))
    operands = _operands(builder, source, order, filters.shape[1], 1)
    out = builder.allocate(builder.output.shape, quantization.scalar_type)
    return emit_product(builder, out, operands, weights, Geometry.of_rows(product(input.shape[:-1])), epilogue)


@lowerings.on("pte::dynamic_linear")
def dynamic_linear(
    builder: Builder,
    input: Value,
    weight: Value,
    bias: Value | None,
    weight_scales: Value,
    nonbatch_dims: int,
    method: str,
    least_scale: float,
) -> View:
    filters, scales, shifts = _parameters(weight, weight_scales, bias)
    if weight.scalar_type is ScalarType.INT8:
        depth, weights = filters.shape[1], integer_packing.dynamic_int8(builder.target, filters, scales, shifts)
    else:
        depth = upper(input.shape[-1])
        if input.shape[-1] != depth or not integer_packing.fits_int4_blocks(scales, depth):
            raise Refusal(f"its groups are not multiples of {BLOCK_DEPTH}")
        weights = integer_packing.dynamic_int4(builder.target, filters, scales, shifts, depth)
    rows = builder.shared(_quantized_rows, input, depth, nonbatch_dims, method, least_scale, weights.format)
    epilogue = absorb_epilogue(builder, range(input.rank))
    out = builder.allocate(builder.output.shape)
    return emit_product(builder, out, rows, weights, Geometry.of_rows(product(input.shape[:-1])), epilogue)


def _chosen_ranges(builder: Builder, input: Value, length: Dim, least: int, most: int) -> list[View]:
    require_float32(input)
    shape, floats = builder.output.shape, builder.dense(builder.view(input))
    scales, zero_points = builder.allocate(shape, ScalarType.FLOAT64), builder.allocate(shape, ScalarType.INT64)
    builder.emit(
        "choose_ranges",
        scales=scales,
        zero_points=zero_points,
        input=floats,
        rows=product(shape),
        length=length,
        least=float(least),
        most=float(most),
    )
    results = zip((scales, zero_points), builder.node.outputs)
    return [converted(builder, view, output.scalar_type) if output else view for view, output in results]


def _parameters(weight: Value, scales: Value, bias: Value | None) -> tuple[Constant, Constant, Constant | None]:
    filters = constant_of(weight, "weight")
    if not 0 < math.prod(filters.shape[1:]) < _MAX_DEPTH or not filters.shape[0]:
        raise Refusal("its weight is empty, or so deep that a sum could overflow")
    return filters, constant_of(scales, "weight's scale"), bias and constant_of(bias, "bias")


def _operands(builder: Builder, source: Stored, order: tuple[int, ...], depth: int, groups: int) -> Pixels:
    operand_size = builder.target.operand_type.itemsize
    is_ready = source.view.scalar_type is builder.target.operand_type and depth % builder.target.dot_depth == 0
    operands = builder.dense(source.view, order) if is_ready else builder.shared(_widened, source.view, order)
    return Pixels(operands, depth * groups * operand_size, depth * operand_size)


def _widened(builder: Builder, view: View, order: tuple[int, ...]) -> View:
    """With room after the end, since the last dot product may read past it, against weights of zero."""
    count = product(view.shape)
    out = builder.allocate((count + builder.target.dot_depth,), builder.target.operand_type)
    builder.emit("widen", out=out, input=typed(builder.dense(view, order)), count=count)
    return out


def _quantized_rows(
    builder: Builder, input: Value, depth: int, nonbatch_dims: int, method: str, least_scale: float, format: str
) -> Pixels:
    target, first = builder.target, input.rank - nonbatch_dims
    row_bytes = round_up(depth, max(target.lanes, target.dot_depth)) * target.operand_type.itemsize
    if format == "int4":
        row_bytes = round_up(depth, BLOCK_DEPTH) // BLOCK_DEPTH * ACTIVATION_BLOCK_BYTES
    rows = product(input.shape[:-1])
    out, ranges = builder.allocate((rows, row_bytes), ScalarType.UINT8), builder.allocate((rows, 2))
    builder.emit(
        "quantize",
        out=out,
        ranges=ranges,
        input=builder.dense(builder.view(input)),
        count=product(input.shape[:first]),
        rows_per_range=product(input.shape[first:-1]),
        length=depth,
        out_bytes=row_bytes,
        format=format,
        method=method,
        least_scale=least_scale,
    )
    return Pixels(out, row_bytes, row_bytes, ranges)
