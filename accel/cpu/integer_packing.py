"""int8 and int4 weights with the scales, offsets and bias that the integer kernels want, as lazy constants."""

import numpy as np

from pte.accel.cpu.packing import BLOCK_DEPTH, FLOAT32, as_panels, padded_rows, panels_of, whole_blocks, zeros
from pte.accel.cpu.product import PackedWeights
from pte.accel.cpu.quantization import Quantization
from pte.accel.cpu.target import Target
from pte.core.dtypes import Array
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.rewrites.folding import narrow_source

# A block's activations, and the 32-bit start of its sum.
ACTIVATION_BLOCK_BYTES = BLOCK_DEPTH + 4


def static_int8(
    target: Target,
    weight: Constant,
    scales: Constant,
    bias: Constant | None,
    quantizations: tuple[Quantization, Quantization],
    groups: int = 1,
    pixels_per_tap: int = 1,
) -> PackedWeights:
    """Both tensors' scales and zero points go into scales and bias."""
    source, out = quantizations
    outputs = weight.shape[0]
    panels = panels_of(target, "int8", weight, groups, pixels_per_tap)
    zero = source.zero - (128 if source.scalar_type is ScalarType.UINT8 else 0) + target.operand_offset
    factors = Constant.computed(FLOAT32, (outputs,), np.multiply, scales, source.scale / out.scale)
    shifts = Constant.computed(FLOAT32, (outputs,), _static_bias, weight, factors, bias, zero, out.scale, out.zero)
    depth = panels.shape[3] * target.dot_depth
    padding = Constant.computed(target.operand_type, (depth,), np.full, depth, zero)
    shifts, factors = (padded_rows(vector, groups, target.panel) for vector in (shifts, factors))
    return PackedWeights("int8", panels, outputs // groups, depth, shifts, factors, padding=padding)


def dynamic_int8(target: Target, weight: Constant, scales: Constant, bias: Constant | None) -> PackedWeights:
    outputs, panels = weight.shape[0], panels_of(target, "int8", weight)
    offsets = Constant.computed(FLOAT32, (outputs,), _negated_sums, weight)
    vectors = (bias or zeros(outputs), Constant.computed(FLOAT32, (outputs,), np.asarray, scales), offsets)
    shifts, factors, sums = [padded_rows(vector, 1, target.panel) for vector in vectors]
    return PackedWeights("int8", panels, outputs, panels.shape[3] * target.dot_depth, shifts, factors, sums)


def fits_int4_blocks(scales: Constant, depth: int) -> bool:
    groups = scales.shape[1]
    return groups == 1 or depth % (groups * BLOCK_DEPTH) == 0


def dynamic_int4(
    target: Target, packed: Constant, scales: Constant, bias: Constant | None, depth: int
) -> PackedWeights:
    """One scale for a whole row is applied to the row's result, and keeps all its precision.

    A block has room for a bfloat16 scale. Groups' scales of another type are kept beside the blocks.
    """
    scales = narrow_source(scales) or scales
    (outputs, groups), width = scales.shape, target.panel
    ones = Constant.computed(FLOAT32, (outputs, 1), np.ones, (outputs, 1))
    of_blocks, of_rows = (
        (ones, Constant.computed(FLOAT32, (outputs,), np.asarray, scales)) if groups == 1 else (scales, ones)
    )
    panels = panels_of(target, "int4", packed, depth=depth, extras=(of_blocks, depth, target.lanes))
    offsets = Constant.computed(FLOAT32, (outputs,), _nibble_offsets, packed, of_blocks, depth)
    shifts, factors, sums = [padded_rows(vector, 1, width) for vector in (bias or zeros(outputs), of_rows, offsets)]
    weights = PackedWeights("int4", panels, outputs, panels.shape[3] * BLOCK_DEPTH, shifts, factors, sums)
    if groups == 1 or scales.scalar_type is ScalarType.BFLOAT16:
        return weights
    shape = (*panels.shape[:4], width)
    return replace(weights, block_scales=Constant.computed(FLOAT32, shape, _block_scales, scales, shape))


def _block_scales(scales: Array, shape: tuple[int, ...]) -> Array:
    return as_panels(scales.repeat(shape[3] // scales.shape[1], 1), shape, shape[4])


def _negated_sums(weight: Array) -> Array:
    return np.asarray(-weight.sum(tuple(range(1, weight.ndim)), np.int32))


def _static_bias(
    weight: Array, factors: Array, bias: Array | None, zero: int, out_scale: float, out_zero: int
) -> Array:
    shift = 0.0 if bias is None else bias.astype(np.float64) / out_scale
    return np.asarray(_negated_sums(weight) * factors.astype(np.float64) * zero + shift + out_zero)


def _nibble_offsets(packed: Array, scales: Array, depth: int) -> Array:
    """Minus the sum of each row's weights, in block scales. Nibbles are added eight bytes at a time."""
    words = whole_blocks(packed, depth, len(packed)).view(np.uint64)
    mask = np.uint64(0x0F0F0F0F0F0F0F0F)
    sums, high = words & mask, words >> np.uint64(4)
    high &= mask
    sums += high
    sums *= np.uint64(0x0101010101010101)
    # The top byte of each product is the sum of its word's sixteen nibbles.
    totals = sums.view(np.uint8)[:, 7::8].astype(np.float32) - 8 * 16
    groups = scales.shape[1]
    by_group = totals.reshape(len(packed) * groups, -1) @ np.ones(totals.shape[1] // groups, np.float32)
    return np.asarray(-(by_group.reshape(scales.shape) * scales).sum(1))
