"""int8 and int4 weights in the layouts that the integer kernels read, as lazy constants."""

import math

import numpy as np

from pte.accel.cpu.packing import FLOAT32, padded_rows, zeros
from pte.accel.cpu.product import PackedWeights
from pte.accel.cpu.quantization import Quantization
from pte.accel.cpu.target import Target
from pte.core.dtypes import Array, encode
from pte.core.layout import round_up
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant

BLOCK_DEPTH = 32
# A block's activations, and the 32-bit start of its sum.
ACTIVATION_BLOCK_BYTES = BLOCK_DEPTH + 4


def static_int8(
    target: Target,
    weight: Constant,
    scales: Constant,
    bias: Constant | None,
    quantizations: tuple[Quantization, Quantization],
    *shape: int,
) -> PackedWeights:
    """`shape` is the groups and the pixels in a tap. Both tensors' scales and zero points go into scales and bias."""
    source, out = quantizations
    groups, outputs = shape[0], weight.shape[0]
    panels = _int8_panels(target, weight, *shape)
    zero = source.zero - (128 if source.scalar_type is ScalarType.UINT8 else 0) + target.operand_offset
    factors = Constant.computed(FLOAT32, (outputs,), np.multiply, scales, source.scale / out.scale)
    shifts = Constant.computed(FLOAT32, (outputs,), _static_bias, weight, factors, bias, zero, out.scale, out.zero)
    depth = panels.shape[3] * target.dot_depth
    padding = Constant.computed(target.operand_type, (depth,), np.full, depth, zero)
    shifts, factors = (padded_rows(vector, groups, target.panel) for vector in (shifts, factors))
    return PackedWeights("int8", panels, outputs // groups, depth, shifts, factors, padding=padding)


def dynamic_int8(target: Target, weight: Constant, scales: Constant, bias: Constant | None) -> PackedWeights:
    outputs, panels = weight.shape[0], _int8_panels(target, weight, 1, 1)
    offsets = Constant.computed(FLOAT32, (outputs,), _negated_sums, weight)
    vectors = (bias or zeros(outputs), Constant.computed(FLOAT32, (outputs,), np.asarray, scales), offsets)
    by_panel = [padded_rows(vector, 1, target.panel) for vector in vectors]
    return PackedWeights("int8", panels, outputs, panels.shape[3] * target.dot_depth, *by_panel)


def fits_int4_blocks(scales: Constant, depth: int) -> bool:
    groups = scales.shape[1]
    return groups == 1 or (scales.scalar_type is ScalarType.BFLOAT16 and depth % (groups * BLOCK_DEPTH) == 0)


def dynamic_int4(
    target: Target, packed: Constant, scales: Constant, bias: Constant | None, depth: int
) -> PackedWeights:
    """One scale for a whole row is applied to the row's result, and keeps all its precision."""
    (outputs, groups), width = scales.shape, target.panel
    blocks = round_up(depth, BLOCK_DEPTH) // BLOCK_DEPTH
    ones = Constant.computed(FLOAT32, (outputs, 1), np.ones, (outputs, 1))
    of_blocks, of_rows = (
        (ones, Constant.computed(FLOAT32, (outputs,), np.asarray, scales)) if groups == 1 else (scales, ones)
    )
    shape = (1, round_up(outputs, width) // width, blocks, width * (BLOCK_DEPTH // 2 + 2))
    panels = Constant.computed(ScalarType.UINT8, shape, _nibble_blocks, packed, of_blocks, depth, target.lanes, width)
    offsets = Constant.computed(FLOAT32, (outputs,), _nibble_offsets, packed, of_blocks, depth)
    by_panel = [padded_rows(vector, 1, width) for vector in (bias or zeros(outputs), of_rows, offsets)]
    return PackedWeights("int4", panels, outputs, blocks * BLOCK_DEPTH, *by_panel)


def _int8_panels(target: Target, weight: Constant, groups: int, pixels_per_tap: int) -> Constant:
    """[outputs, channels, *window] as [group, panel, tap, depth / dot depth, panel width, dot depth]."""
    outputs, channels, *window = weight.shape
    width, dot = target.panel, target.dot_depth
    taps, steps = math.prod(window) // pixels_per_tap, round_up(channels * pixels_per_tap, dot) // dot
    shape = (groups, round_up(outputs // groups, width) // width, taps, steps, width, dot)
    return Constant.computed(ScalarType.INT8, shape, _interleaved, weight, shape)


def _interleaved(weight: Array, shape: tuple[int, ...]) -> Array:
    groups, panels, taps, steps, width, dot = shape
    rows = np.moveaxis(weight, 1, -1).reshape(groups, len(weight) // groups, taps, -1)
    padded = np.zeros((groups, panels * width, taps, steps * dot), np.int8)
    padded[:, : rows.shape[1], :, : rows.shape[3]] = rows
    # Moving each dot product's bytes as one item is several times faster.
    words = padded.view(f"u{dot}").reshape(groups, panels, width, taps, steps)
    return np.ascontiguousarray(words.transpose(0, 1, 3, 4, 2)).view(np.int8)


def _negated_sums(weight: Array) -> Array:
    return np.asarray(-weight.sum(tuple(range(1, weight.ndim)), np.int32))


def _static_bias(
    weight: Array, factors: Array, bias: Array | None, zero: int, out_scale: float, out_zero: int
) -> Array:
    shift = 0.0 if bias is None else bias.astype(np.float64) / out_scale
    return np.asarray(_negated_sums(weight) * factors.astype(np.float64) * zero + shift + out_zero)


def _whole_blocks(packed: Array, depth: int, rows: int) -> Array:
    """Padded with nibbles that stand for zero."""
    if depth % BLOCK_DEPTH == 0 and rows == len(packed):
        return np.ascontiguousarray(packed)
    padded = np.full((rows, round_up(depth, BLOCK_DEPTH) // 2), 0x88, np.uint8)
    padded[: len(packed), : packed.shape[1]] = packed
    if depth % 2:
        padded[:, depth // 2] = padded[:, depth // 2] & 0x0F | 0x80
    return padded


def _nibble_blocks(packed: Array, scales: Array, depth: int, lanes: int, width: int) -> Array:
    """The engine's `nibble_block`s."""
    rows = round_up(len(packed), width)
    words = _whole_blocks(packed, depth, rows).view(np.uint32).reshape(rows // width, width, -1, 4)
    panels, _, blocks, _ = words.shape
    result = np.empty((panels, blocks, 4 * width + width // 2), np.uint32)
    result[..., : 4 * width] = words.transpose(0, 2, 3, 1).reshape(panels, blocks, -1)
    halves = np.zeros((rows, blocks), np.uint32)
    halves[: len(scales)] = encode(scales, ScalarType.BFLOAT16).repeat(blocks // scales.shape[1], 1)
    low, high = halves.reshape(panels, -1, 2, lanes, blocks).transpose(2, 0, 4, 1, 3)
    result[..., 4 * width :] = (low | high << 16).reshape(panels, blocks, -1)
    return result.view(np.uint8)


def _nibble_offsets(packed: Array, scales: Array, depth: int) -> Array:
    """Minus the sum of each row's weights, in block scales. Nibbles are added eight bytes at a time."""
    words = _whole_blocks(packed, depth, len(packed)).view(np.uint64)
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
