"""Affine quantization, rounded as ExecuTorch's own kernels round it.

The schemas' `out_dtype` is called `output_dtype` here: to the operator table the first name means the out's dtype.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array, numpy_dtype
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import require_broadcast, require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of, checked_indices
from pte.kernels.reference.products import linear, mm
from pte.kernels.reference.promotion import widen
from pte.kernels.shapes import BYTE_RANGES, INDEX_TYPES, Shaped, are_floats, are_real, require_shape
from pte.kernels.symbolic import Shape, product

family = Family("Quantization")

FLOAT32, FLOAT64 = ScalarType.FLOAT32, ScalarType.FLOAT64
_RANGE_TYPES = (FLOAT64, ScalarType.INT64)
_STORED_TYPES = (*BYTE_RANGES, ScalarType.INT16, ScalarType.UINT16, ScalarType.INT32)

Parameter = Array | float

_SMALLEST_SCALE = float(np.float32(6.1e-5))
_LARGEST_EXACT_IN_FLOAT32 = 1 << 24


def dequantize(input: Array, scale: Parameter, zero_point: Parameter | None) -> Array:
    """`(input - zero_point) * scale` in float32. The parameters broadcast."""
    if zero_point is None:
        values = input.astype(np.float32)
    else:
        require_broadcast(input, zero_point)
        exact = np.float32 if input.itemsize <= 2 else np.float64
        values = np.asarray(input.astype(exact) - np.asarray(zero_point, exact), np.float32)
    values *= np.asarray(scale, np.float32)
    return values


def _quantize(input: Array, scale: Parameter, zero_point: Parameter, low: int, high: int) -> Array:
    """Whole numbers, still as floats. A NaN becomes `low`."""
    if low > high:
        raise InvalidArgument(f"quant_min {low} is above quant_max {high}")
    steps = np.rint(np.asarray(widen(input) * (np.float32(1) / np.asarray(scale, np.float32)), np.float32))
    exact = np.float32 if max(-low, high) <= _LARGEST_EXACT_IN_FLOAT32 else np.float64
    return np.asarray(np.minimum(np.fmax(steps.astype(exact) + np.asarray(zero_point, exact), low), high))


def _single(parameter: Parameter) -> Array:
    return np.asarray(parameter).reshape(())


def _per_channel(parameter: Array, input: Array, axis: int) -> Array:
    axis = axis_of(axis, input.ndim)
    if parameter.size != input.shape[axis]:
        raise InvalidArgument(f"{input.shape[axis]} channels need as many scales and zero points, got {parameter.size}")
    return parameter.reshape(parameter.size, *[1] * (input.ndim - 1 - axis))


def _per_token(parameter: Array, input: Array) -> Array:
    return parameter.reshape(*input.shape[:-1], 1)


def _per_tensor_shape(
    checks: Checks, input: Shaped, scale: float, zero_point: int, quant_min: int, quant_max: int
) -> Shape:
    checks.require(quant_min <= quant_max)
    return input.shape


def _per_channel_shape(
    checks: Checks, input: Shaped, scales: Shaped, zero_points: Shaped | None, axis: int, quant_min: int, quant_max: int
) -> Shape:
    checks.require(quant_min <= quant_max and are_real(scales, zero_points))
    channels = input.shape[checks.axis(axis, input.rank)]
    for parameter in filter(None, (scales, zero_points)):
        checks.equal(channels, product(parameter.shape), "{} channels have {} scales")
    return input.shape


def _fitted_shape(checks: Checks, input: Shaped, scales: Shaped, zero_points: Shaped) -> Shape:
    for parameter in (scales, zero_points):
        checks.equal(product(parameter.shape), 1, "a tensor has {} scales or zero points, and needs {}")
    return input.shape


def _tokens_shape(checks: Checks, input: Shaped, scales: Shaped, zero_points: Shaped) -> Shape:
    checks.require(input.rank > 0)
    for parameter in (scales, zero_points):
        checks.equal(product(input.shape[:-1]), product(parameter.shape), "{} tokens have {} scales or zero points")
    return input.shape


def dequantized_parts(emit: Emitter, input: Shaped, scale: Shaped, zero_point: Shaped | None) -> Shaped:
    """As `dequantize` computes it."""
    emit.require(are_real(input, scale, zero_point))
    if zero_point is not None:
        exact = FLOAT32 if input.scalar_type.itemsize <= 2 else FLOAT64
        input = emit("sub", emit.cast(input, exact), emit.cast(zero_point, exact))
    return emit("mul", emit.cast(input, FLOAT32), emit.cast(scale, FLOAT32))


def dequantized_tensor(emit: Emitter, input: Shaped, scale: float, zero_point: int) -> Shaped:
    """One part, which a backend may have a step for."""
    parameters = (scale, zero_point, *BYTE_RANGES.get(input.scalar_type, (0, 0)), int(input.scalar_type))
    return emit("quantized_decomposed::dequantize_per_tensor.out", input, *parameters, to=FLOAT32)


def _quantized_parts(
    emit: Emitter, input: Shaped, scale: Shaped, zero_point: Shaped, low: int, high: int, dtype: int
) -> Shaped | None:
    """As `_quantize` computes it."""
    if emit.result_type != dtype or emit.result_type not in _STORED_TYPES or not are_floats(input):
        return None
    limits = np.iinfo(numpy_dtype(dtype))
    emit.require(limits.min <= low <= high <= limits.max and are_real(scale, zero_point))
    steps = emit("mul", emit.floats(input), emit("reciprocal", emit.cast(scale, FLOAT32)))
    exact = FLOAT32 if max(-low, high) <= _LARGEST_EXACT_IN_FLOAT32 else FLOAT64
    steps = emit("add", emit.cast(emit("round", emit.cast(steps, FLOAT32)), exact), emit.cast(zero_point, exact))
    # A comparison with NaN is false.
    return emit(
        "where.self_out", emit("gt.Scalar_out", steps, low), emit("clamp", steps, max=high), emit.constant(low, exact)
    )


def _spread(emit: Emitter, input: Shaped, parameter: Any, axis: int | None, per_token: bool) -> Any:
    """Scales or zero points in a shape that broadcasts to the input's."""
    if not isinstance(parameter, Shaped):
        return parameter if parameter is None else emit.constant(parameter, FLOAT64)
    if per_token:
        return emit.reshape(parameter, (*input.shape[:-1], 1))
    if axis is None:
        return emit.reshape(parameter, ())
    axis = emit.axis(axis, input.rank)
    return emit.reshape(parameter, (input.shape[axis], *[1] * (input.rank - 1 - axis)))


def _quantizing(per_token: bool = False) -> Callable[..., Shaped | None]:
    def parts(
        emit: Emitter,
        input: Shaped,
        scale: Shaped | float,
        zero_point: Shaped | int,
        *,
        axis: int | None = None,
        quant_min: int,
        quant_max: int,
        dtype: int,
    ) -> Shaped | None:
        scales, zeros = (_spread(emit, input, given, axis, per_token) for given in (scale, zero_point))
        return _quantized_parts(emit, input, scales, zeros, quant_min, quant_max, dtype)

    return parts


def _dequantizing(per_token: bool = False) -> Callable[..., Shaped]:
    def parts(
        emit: Emitter, input: Shaped, scale: Shaped | float, zero_point: Shaped | int | None, *, axis: int | None = None
    ) -> Shaped:
        scales, zeros = (_spread(emit, input, given, axis, per_token) for given in (scale, zero_point or None))
        return dequantized_parts(emit, input, scales, zeros)

    return parts


_QUANTIZES: dict[str, Any] = {"decomposition": _quantizing(), "quantizes": True}
_DEQUANTIZES: dict[str, Any] = {"decomposition": _dequantizing(), "dequantizes": True}


@family.define("quantized_decomposed::quantize_per_tensor.out", shape=_per_tensor_shape, elementwise=True, **_QUANTIZES)
@family.define("quantized_decomposed::quantize_per_tensor.Tensor_out", shape=_fitted_shape, **_QUANTIZES)
def quantize_per_tensor(
    input: Array, scale: Parameter, zero_point: Parameter, quant_min: int, quant_max: int, dtype: int
) -> Array:
    return _quantize(input, _single(scale), _single(zero_point), quant_min, quant_max).astype(numpy_dtype(dtype))


@family.define("quantized_decomposed::quantize_per_channel.out", shape=_per_channel_shape, **_QUANTIZES)
def quantize_per_channel(
    input: Array, scales: Array, zero_points: Array, axis: int, quant_min: int, quant_max: int, dtype: int
) -> Array:
    scales, zero_points = _per_channel(scales, input, axis), _per_channel(zero_points, input, axis)
    return _quantize(input, scales, zero_points, quant_min, quant_max).astype(numpy_dtype(dtype))


@family.define(
    "quantized_decomposed::quantize_per_token.out",
    shape=_tokens_shape,
    decomposition=_quantizing(per_token=True),
    quantizes=True,
)
def quantize_per_token(
    input: Array, scales: Array, zero_points: Array, quant_min: int, quant_max: int, dtype: int
) -> Array:
    scales, zero_points = _per_token(scales, input), _per_token(zero_points, input)
    return _quantize(input, scales, zero_points, quant_min, quant_max).astype(numpy_dtype(dtype))


@family.define(
    "quantized_decomposed::dequantize_per_tensor.out", shape=_per_tensor_shape, elementwise=True, **_DEQUANTIZES
)
@family.define("quantized_decomposed::dequantize_per_tensor.Tensor_out", shape=_fitted_shape, **_DEQUANTIZES)
def dequantize_per_tensor(
    input: Array,
    scale: Parameter,
    zero_point: Parameter,
    quant_min: int,
    quant_max: int,
    dtype: int,
    output_dtype: int | None,
) -> Array:
    return dequantize(input, _single(scale), _single(zero_point))


@family.define("quantized_decomposed::dequantize_per_channel.out", shape=_per_channel_shape, **_DEQUANTIZES)
def dequantize_per_channel(
    input: Array,
    scales: Array,
    zero_points: Array | None,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: int,
    output_dtype: int | None,
) -> Array:
    offsets = None if zero_points is None else _per_channel(zero_points, input, axis)
    return dequantize(input, _per_channel(scales, input, axis), offsets)


@family.define(
    "quantized_decomposed::dequantize_per_token.out",
    shape=_tokens_shape,
    decomposition=_dequantizing(per_token=True),
    dequantizes=True,
)
def dequantize_per_token(
    input: Array, scales: Array, zero_points: Array, quant_min: int, quant_max: int, dtype: int, output_dtype: int
) -> Array:
    return dequantize(input, _per_token(scales, input), _per_token(zero_points, input))


def _fit_rows(rows: Array, quant_min: int, quant_max: int) -> tuple[Array, Array]:
    """For each row, the scale and zero point whose range holds the row and represents 0 exactly.

    A row that is not finite gets such a scale too, and the zero point `quant_min`.
    """
    if quant_min >= quant_max:
        raise InvalidArgument(f"quant_min {quant_min} must be below quant_max {quant_max}")
    low = rows.min(-1, keepdims=True, initial=0).astype(np.float64)
    high = rows.max(-1, keepdims=True, initial=0).astype(np.float64)
    scale = (high - low) / (quant_max - quant_min)
    scale[np.isinf(1 / scale.astype(np.float32))] = 0.1
    below, above = -low / scale, high / scale
    zero_point = np.where(abs(quant_min) - below < abs(quant_max) - above, quant_min + below, quant_max - above)
    return np.maximum(scale, _SMALLEST_SCALE), np.rint(np.minimum(np.fmax(zero_point, quant_min), quant_max))


def _range_shape(checks: Checks, input: Shaped, quant_min: int, quant_max: int) -> Shape:
    checks.require(quant_min < quant_max)
    return (1,)


@family.define("quantized_decomposed::choose_qparams.Tensor_out", shape=_range_shape, results=_RANGE_TYPES)
def choose_qparams(input: Array, quant_min: int, quant_max: int, eps: float, dtype: int) -> tuple[Array, Array]:
    return _fit_rows(input.reshape(-1), quant_min, quant_max)


def _per_token_shape(checks: Checks, input: Shaped) -> Shape:
    checks.require(input.rank > 0)
    return (*input.shape[:-1], 1)


@family.define(
    "quantized_decomposed::choose_qparams_per_token_asymmetric.out", shape=_per_token_shape, results=_RANGE_TYPES
)
def choose_qparams_per_token(input: Array, dtype: int) -> tuple[Array, Array]:
    return _fit_rows(input, -128, 127)


def _add_parts(
    emit: Emitter,
    a: Shaped,
    a_scale: float,
    a_zero_point: int,
    *,
    b: Shaped,
    b_scale: float,
    b_zero_point: int,
    out_scale: float,
    out_zero_point: int,
    out_quant_min: int,
    out_quant_max: int,
) -> Shaped:
    terms = dequantized_tensor(emit, a, a_scale, a_zero_point), dequantized_tensor(emit, b, b_scale, b_zero_point)
    parameters = (out_scale, out_zero_point, out_quant_min, out_quant_max, int(emit.result_type))
    return emit("quantized_decomposed::quantize_per_tensor.out", emit("add", *terms), *parameters, to=emit.result_type)


@family.define("quantized_decomposed::add.out", decomposition=_add_parts, quantizes=True)
def add(
    a: Array,
    a_scale: float,
    a_zero_point: int,
    a_quant_min: int,
    a_quant_max: int,
    b: Array,
    b_scale: float,
    b_zero_point: int,
    b_quant_min: int,
    b_quant_max: int,
    out_scale: float,
    out_zero_point: int,
    out_quant_min: int,
    out_quant_max: int,
) -> Array:
    require_broadcast(a, b)
    total = np.asarray(dequantize(a, a_scale, a_zero_point) + dequantize(b, b_scale, b_zero_point))
    return _quantize(total, out_scale, out_zero_point, out_quant_min, out_quant_max)


def _dequantize_rows(rows: Array, scales: Array, zero_points: Array | None) -> Array:
    """Parameters have one value per row, or one per group of columns; the last group may be short."""

    def per_column(parameter: Array) -> Array:
        if parameter.ndim == 1:
            return parameter[:, None]
        width = rows.shape[1]
        require_room(len(parameter), width, *parameter.shape[2:])
        return parameter.repeat(-(-width // parameter.shape[1]), 1)[:, :width]

    return dequantize(rows, per_column(scales), None if zero_points is None else per_column(zero_points))


def _unpack(rows: Array, bits: int) -> Array:
    """Signed values from bytes. Nibbles are stored high first, pairs of bits low first."""
    if bits == 8:
        return rows
    shifts = np.array([4, 0] if bits == 4 else [0, 2, 4, 6], np.uint8)
    fields = (rows.astype(np.uint8, copy=False)[..., None] >> shifts) & ((1 << bits) - 1)
    return np.reshape(fields.astype(np.int8) - (1 << (bits - 1)), (len(rows), rows.shape[1] * len(shifts)))


def _define_embedding(name: str, bits: int) -> None:
    def shape(checks: Checks, weight: Shaped, scales: Shaped, zeros: Shaped | None, *, indices: Shaped) -> Shape:
        checks.require(weight.rank == 2 and scales.rank in (1, 2) and indices.scalar_type in INDEX_TYPES)
        checks.equal(scales.shape[0], weight.shape[0])
        require_shape(checks, scales.shape, zeros)
        return (*indices.shape, weight.shape[1] * (8 // bits))

    def parts(emit: Emitter, weight: Shaped, scales: Shaped, zeros: Shaped | None, *, indices: Shaped) -> Shaped | None:
        """Plain lookups of the rows and their scales, and arithmetic on those rows alone."""
        width, groups = weight.bound[1] * (8 // bits), (*scales.bound, 1)[1]
        if (
            weight.scalar_type not in BYTE_RANGES
            or weight.is_dynamic
            or scales.is_dynamic
            or not groups
            or width % groups
        ):
            return None

        def by_group(parameter: Shaped) -> Shaped:
            table = emit.cast(emit.reshape(parameter, (parameter.shape[0], groups)), FLOAT32)
            return emit.reshape(emit("embedding", table, indices), (*indices.shape, groups, 1))

        rows = emit("embedding", weight, indices)
        if bits < 8:
            fields = emit.constant(_unpack(np.arange(256)[:, None], bits), FLOAT32)
            rows = emit("embedding", fields, emit("bitwise_and.Scalar_out", rows, 255, to=ScalarType.INT32))
        rows = emit.reshape(rows, (*indices.shape, groups, width // groups))
        if zeros is not None:
            rows = emit("sub", rows, by_group(zeros), to=FLOAT32)
        return emit("mul", rows, by_group(scales), to=FLOAT32)

    @family.define(f"quantized_decomposed::{name}.out", shape=shape, decomposition=parts)
    def embedding(
        weight: Array,
        weight_scales: Array,
        weight_zero_points: Array | None,
        weight_quant_min: int,
        weight_quant_max: int,
        indices: Array,
    ) -> Array:
        chosen = checked_indices(indices, len(weight)).reshape(-1)
        widest = max(
            math.prod(table.shape[1:]) for table in (weight, weight_scales, weight_zero_points) if table is not None
        )
        require_room(len(chosen), widest)
        zero_points = None if weight_zero_points is None else weight_zero_points[chosen]
        rows = _dequantize_rows(_unpack(weight[chosen], bits), weight_scales[chosen], zero_points)
        return rows.reshape(*indices.shape, rows.shape[1])

    @family.define(f"quantized_decomposed::{name}.dtype_out", shape=shape, decomposition=parts)
    def embedding_as(
        weight: Array,
        weight_scales: Array,
        weight_zero_points: Array | None,
        weight_quant_min: int,
        weight_quant_max: int,
        indices: Array,
        dtype: int | None,
    ) -> Array:
        return embedding(weight, weight_scales, weight_zero_points, weight_quant_min, weight_quant_max, indices)


_define_embedding("embedding_byte", 8)
_define_embedding("embedding_4bit", 4)
_define_embedding("embedding_2bit", 2)


def _rows_parts(emit: Emitter, rows: Shaped, scales: Shaped, zero_points: Shaped | None) -> Shaped:
    """As `_dequantize_rows` computes it, if no group is short."""
    emit.require(rows.rank == 2 and scales.rank in (1, 2) and not (rows.is_dynamic or scales.is_dynamic))
    require_shape(emit, scales.shape, zero_points)
    (count, width), groups = rows.bound, (*scales.bound, 1)[1]
    emit.require(groups > 0 and width % groups == 0)
    scales, zeros = (
        emit.reshape(scales, (count, groups, 1)),
        zero_points and emit.reshape(zero_points, (count, groups, 1)),
    )
    grouped = dequantized_parts(emit, emit.reshape(rows, (count, groups, width // groups)), scales, zeros)
    return emit.reshape(grouped, rows.shape)


def _mixed_mm_parts(emit: Emitter, input: Shaped, weight: Shaped, scales: Shaped, zeros: Shaped | None) -> Shaped:
    return emit("mm", emit.floats(input), _rows_parts(emit, weight, scales, zeros))


def _mixed_linear_parts(emit: Emitter, input: Shaped, weight: Shaped, scales: Shaped, zeros: Shaped | None) -> Shaped:
    return emit("linear", emit.floats(input), _rows_parts(emit, weight, scales, zeros))


@family.define("quantized_decomposed::mixed_mm.out", decomposition=_mixed_mm_parts)
def mixed_mm(input: Array, weight: Array, weight_scales: Array, weight_zero_points: Array | None) -> Array:
    return mm(input, _dequantize_rows(weight, weight_scales, weight_zero_points))


@family.define("quantized_decomposed::mixed_linear.out", decomposition=_mixed_linear_parts)
def mixed_linear(
    input: Array, weight: Array, weight_scales: Array, weight_zero_points: Array | None, dtype: int | None
) -> Array:
    return linear(input, _dequantize_rows(weight, weight_scales, weight_zero_points), None)
