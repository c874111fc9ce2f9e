"""MIL's compressed weights, and its quantization of activations."""

import math
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidProgram
from pte.core.scalar_type import ScalarType
from pte.format.layout import checked_sizes
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.palettes import in_blocks, palettized_weight, per_block
from pte.graph.payloads import bits, layers
from pte.graph.payloads.coreml.constants import TensorType
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.graph.rewrites.folding import folded
from pte.graph.vocabulary import DEQUANTIZE, QUANTIZE
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.shapes import BYTE_RANGES

rows = Rows()

UINT8 = ScalarType.UINT8
# The nodes that dequantizing a palette takes.
_MOST_STEPS = 6


def _constant(emit: MilComposer, value: Value, steps: int = _MOST_STEPS) -> Constant:
    """Compression may be joint, so that a palette is itself quantized."""
    node = None if value.constant or not steps else emit.producer(value)
    if node and all(isinstance(operand, Value) for operand in node.reads()):
        node = node.copy()
        node.substitute({v: Value.of(_constant(emit, v, steps - 1)) for v in node.reads() if isinstance(v, Value)})
    if not (constant := value.constant or (node and node.output is value and folded(node))):
        raise Mismatch("an operand is not a constant")
    return constant


def _scalar(value: Value | None) -> Any:
    if value and not (value.constant and math.prod(value.bound) == 1):
        raise Mismatch
    return value.constant.array().item() if value and value.constant else 0


def _along(x: Value, axis: int | None, *parameters: Value | None) -> list[int]:
    """The blocks on each axis, for parameters that are numbers or have one for each place along `axis`."""
    varies = any(given and math.prod(given.bound) > 1 for given in parameters)
    return [size if varies and place == Checks.axis(axis or 0, x.rank) else 1 for place, size in enumerate(x.bound)]


def _spread(emit: MilComposer, parameter: Value | None, count: int) -> Any:
    """One number stands for all."""
    if parameter is None or math.prod(parameter.bound) == count:
        return parameter
    return emit.constant(np.full(count, _scalar(parameter)), parameter.scalar_type)


@rows.on("constexpr_affine_dequantize")
def _by_axis(
    emit: MilComposer, quantized_data: Value, scale: Value, zero_point: Value | None = None, axis: int | None = None
) -> Value:
    counts = _along(quantized_data, axis, scale, zero_point)
    scale, zero_point = (_spread(emit, parameter, math.prod(counts)) for parameter in (scale, zero_point))
    return layers.dequantized(emit, quantized_data, scale, zero_point, counts, scale.scalar_type)


@rows.on("constexpr_blockwise_shift_scale")
def _by_block(emit: MilComposer, data: Value, scale: Value, offset: Value | None = None) -> Value:
    return layers.dequantized(emit, data, scale, offset, scale.shape, scale.scalar_type)


@rows.on("dequantize")
def _dequantize(
    emit: MilComposer, input: Value, scale: Value, zero_point: Value | None = None, axis: int | None = None
) -> Value:
    if input.constant or scale.rank:
        return _by_axis(emit, input, scale, zero_point, axis)
    parameters = (_scalar(scale), _scalar(zero_point), *BYTE_RANGES[input.scalar_type], int(input.scalar_type))
    return emit(DEQUANTIZE, input, *parameters, to=scale.scalar_type)


@rows.on("quantize")
def _quantize(
    emit: MilComposer,
    input: Value,
    scale: Value,
    zero_point: Value | None = None,
    axis: int | None = None,
    *,
    results: list[TensorType],
) -> Value:
    to = results[0].scalar_type
    if not scale.rank:
        return emit(QUANTIZE, input, _scalar(scale), _scalar(zero_point), *BYTE_RANGES[to], int(to), to=to)
    zero_points = _spread(emit, zero_point or emit.constant(0, to), scale.bound[0])
    parameters = (emit.cast(scale, ScalarType.FLOAT32), emit.cast(zero_points, ScalarType.INT64), axis or 0)
    return emit("quantized_decomposed::quantize_per_channel.out", input, *parameters, *BYTE_RANGES[to], int(to), to=to)


@rows.on("constexpr_cast")
def _cast(emit: MilComposer, source_val: Value) -> Value:
    return source_val


def _unpacked(emit: MilComposer, packed: Value, width: int, shape: list[int]) -> Constant:
    """Before iOS 18, narrow integers are bytes beside a shape."""
    count = math.prod(checked_sizes(tuple(shape)))
    if packed.scalar_type is not UINT8 or not 0 < width <= 8 or math.prod(packed.bound) * 8 < count * width:
        raise Mismatch
    return Constant.computed(UINT8, shape, bits.unpacked, _constant(emit, packed), width, count)


def _palette_sizes(indices: tuple[int, ...], palettes: Constant, vector_axis: int | None) -> tuple[list[int], int]:
    """The sizes of the weight, and the axis along which each entry's elements lie."""
    *grid, _, length = palettes.shape
    layers.in_blocks(indices, grid)
    axis = Checks.axis(vector_axis or 0, len(indices))
    return list(
        checked_sizes(tuple(size * length if place == axis else size for place, size in enumerate(indices)))
    ), axis


@rows.on("constexpr_lut_to_dense")
def _from_palette(
    emit: MilComposer, indices: Value, lut: Value, vector_axis: int | None = None, shape: list[int] | None = None
) -> Value:
    palettes, numbers = _constant(emit, lut), _constant(emit, indices)
    if shape is not None:
        (entries,) = palettes.shape
        numbers = _unpacked(emit, indices, entries.bit_length() - 1, shape)
        palettes = Constant.computed(palettes.scalar_type, (*[1] * len(shape), entries, 1), np.asarray, palettes)
    _, axis = _palette_sizes(numbers.shape, palettes, vector_axis)
    _require_bytes(numbers)
    return Value.of(palettized_weight(numbers, palettes, axis))


def _require_bytes(*constants: Constant) -> None:
    if any(constant.scalar_type is not UINT8 for constant in constants):
        raise Mismatch("its indices or its mask are not unsigned")


def _scattered(mask: Array, elements: Array) -> Array:
    dense, places = np.zeros(mask.shape, elements.dtype), mask != 0
    if np.count_nonzero(places) != elements.size:
        raise InvalidProgram(f"a sparse weight has {elements.size} elements, and its mask another number")
    dense[places] = elements.reshape(-1)
    return dense


def _gathered(mask: Array, dense: Array) -> Array:
    return np.asarray(dense.reshape(mask.shape)[mask != 0])


def _dense(emit: MilComposer, mask: Constant, elements: Value) -> Constant:
    _require_bytes(mask)
    return Constant.computed(elements.scalar_type, mask.shape, _scattered, mask, _constant(emit, elements))


@rows.on("constexpr_sparse_to_dense")
def _from_sparse(emit: MilComposer, nonzero_data: Value, mask: Value, shape: list[int] | None = None) -> Value:
    return Value.of(
        _dense(emit, _constant(emit, mask) if shape is None else _unpacked(emit, mask, 1, shape), nonzero_data)
    )


@rows.on("constexpr_lut_to_sparse")
def _sparse_from_palette(
    emit: MilComposer, indices_mask: Value, indices_nonzero_data: Value, lut: Value, vector_axis: int | None = None
) -> list[Value]:
    mask, palettes = _constant(emit, indices_mask), _constant(emit, lut)
    dense = _constant(emit, _from_palette(emit, Value.of(_dense(emit, mask, indices_nonzero_data)), lut, vector_axis))
    (sizes, axis), length = _palette_sizes(mask.shape, palettes, vector_axis), palettes.shape[-1]
    mask = Constant.computed(UINT8, sizes, np.repeat, mask, length, axis)
    count = math.prod(indices_nonzero_data.bound) * length
    return [Value.of(mask), Value.of(Constant.computed(dense.scalar_type, [count], _gathered, mask, dense))]


def _shifted_and_scaled(data: Array, scales: Array, offsets: Array | None) -> Array:
    blocks = in_blocks(data, scales.shape).astype(np.float32)
    return np.asarray((blocks if offsets is None else blocks - per_block(offsets)) * per_block(scales))


@rows.on("constexpr_sparse_blockwise_shift_scale")
def _sparse_by_block(
    emit: MilComposer, data_mask: Value, nonzero_data: Value, scale: Value, offset: Value | None = None
) -> list[Value]:
    mask = _constant(emit, data_mask)
    layers.in_blocks(mask.shape, scale.shape)
    Checks().same(scale.shape, (offset or scale).shape)
    operands = (_dense(emit, mask, nonzero_data), _constant(emit, scale), offset and _constant(emit, offset))
    dense = Constant.computed(scale.scalar_type, mask.shape, _shifted_and_scaled, *operands)
    return [data_mask, Value.of(Constant.computed(scale.scalar_type, nonzero_data.bound, _gathered, mask, dense))]
