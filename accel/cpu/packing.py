"""Weights in the layouts that the kernels read, as lazy constants."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.accel.cpu.narrowing import exact_form
from pte.accel.cpu.product import PackedWeights
from pte.accel.cpu.target import Target
from pte.core.dtypes import Array, encode
from pte.core.layout import round_up
from pte.core.record import record, replace
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.palettes import palette_parts
from pte.graph.rewrites.affine import grouped_parts, scaled_weight, without_factors

FLOAT32 = ScalarType.FLOAT32
# Of the weights of a product of integers in four bits.
BLOCK_DEPTH = 32
PALETTE_ENTRIES = 16
# The formats that keep a weight in the type that it has.
_OWN_FORMATS = {ScalarType.FLOAT16: "float16", ScalarType.BFLOAT16: "bfloat16", ScalarType.INT8: "weight_only_int8"}

Shape = tuple[int, ...]


@record(frozen=True)
class WeightFormat:
    """A panel is blocks of `block_depth` rows, or with None of as many as one dot product takes.

    A block has `bits` for each weight. `pack(weight, shape, width, *extras)` gives the panels, of that width, as
    [group, panel, tap, block, item] of `stored`.
    """

    block_depth: int | None
    bits: float
    stored: ScalarType
    pack: Callable[..., Array]


def float_weights(
    target: Target,
    weight: Constant,
    bias: Constant | None,
    groups: int = 1,
    pixels_per_tap: int = 1,
    factors: Constant | None = None,
) -> PackedWeights:
    """[outputs, channels, *window], for a product with float32. `factors` are those that `narrow_form` took out."""
    unscaled, folded = without_factors(weight)
    if parts := grouped_parts(unscaled):
        bits, integers, scales, zero_points = parts
        scales = scaled_weight(scales, folded) if folded else scales
        return weight_only(target, bits, integers, scales, zero_points, bias, groups, pixels_per_tap)
    palettized = None if factors or groups > 1 else palette_parts(unscaled)
    if palettized and (packed := _with_palettes(target, *palettized, folded, bias, pixels_per_tap)):
        return packed
    # A row at a time, a linear layer is bound by reading its weights.
    if not factors and len(weight.shape) == 2 and (exact := exact_form(unscaled)):
        return _for_floats(target, *exact, folded, None, bias, groups, pixels_per_tap)
    elements, factors = (weight, factors) if factors else narrow_form(weight)
    format = _OWN_FORMATS[elements.scalar_type] if factors else _OWN_FORMATS.get(elements.scalar_type, "float32")
    return _for_floats(target, format, elements, factors, None, bias, groups, pixels_per_tap)


def weight_only(
    target: Target,
    bits: int,
    integers: Constant,
    scales: Constant,
    zero_points: Constant | None,
    bias: Constant | None,
    groups: int = 1,
    pixels_per_tap: int = 1,
) -> PackedWeights:
    """As `float_weights`, for (integers - zero_points) * scales, where the integers are int8 that fit 8 or 4 bits.

    Scales, and zero points that fit int8, are [outputs]. With no window they may be [outputs, count]: each is then for
    a run of the channels, of which only the last may be shorter than the others.
    """
    return _for_floats(target, f"weight_only_int{bits}", integers, scales, zero_points, bias, groups, pixels_per_tap)


def _with_palettes(
    target: Target,
    indices: Constant,
    palettes: Constant,
    factors: Constant | None,
    bias: Constant | None,
    pixels_per_tap: int,
) -> PackedWeights | None:
    """If a vector's columns share one palette, which a register can hold, for runs of channels that are not short."""
    (outputs, channels, *window), (*grid, entries, length) = indices.shape, palettes.shape
    down, count = grid[:2]
    fills_vectors = down == 1 or outputs // down % target.lanes == 0
    has_long_runs = count == 1 or (math.prod(window) == 1 and channels // count >= PALETTE_ENTRIES)
    if (
        0 in indices.shape
        or entries > PALETTE_ENTRIES
        or math.prod((*grid[2:], length)) > 1
        or not (fills_vectors and has_long_runs)
    ):
        return None
    scales = Constant.computed(FLOAT32, (outputs, count), _for_each_run, factors, outputs, count)
    packed = _for_floats(target, "palette4", indices, scales, None, bias, 1, pixels_per_tap)
    shape = (-(-outputs // target.panel), count, target.panel // target.lanes, PALETTE_ENTRIES)
    tables = Constant.computed(FLOAT32, shape, _palette_panels, palettes, shape, outputs // down, target.lanes)
    return replace(packed, palettes=tables)


def _for_each_run(factors: Array | None, outputs: int, count: int) -> Array:
    return np.ones((outputs, count), np.float32) * (1 if factors is None else factors.reshape(-1, 1))


def _palette_panels(palettes: Array, shape: Shape, outputs_each: int, lanes: int) -> Array:
    """[panel, run of channels, vector, entry]. Vectors past the last output take the last palette."""
    panels, count, vectors, entries = shape
    tables = palettes.reshape(len(palettes), count, -1)
    chosen = tables[np.minimum(np.arange(panels * vectors) * lanes // outputs_each, len(tables) - 1)]
    padded = np.pad(chosen, [(0, 0), (0, 0), (0, entries - tables.shape[2])])
    return padded.reshape(panels, vectors, count, entries).swapaxes(1, 2)


def narrow_form(weight: Constant) -> tuple[Constant, Constant | None]:
    """A weight as float16, bfloat16 or int8, and any factors that were folded into it. Else the weight as it is."""
    unscaled, factors = without_factors(weight)
    return (unscaled, factors) if unscaled.scalar_type in _OWN_FORMATS else (weight, None)


def panels_of(
    target: Target,
    format: str,
    weight: Constant,
    groups: int = 1,
    pixels_per_tap: int = 1,
    depth: int | None = None,
    extras: tuple[Any, ...] = (),
) -> Constant:
    """[outputs, channels, *window] as [group, panel, tap, block, item]. `depth` is for channels that share a byte."""
    row, width = FORMATS[format], target.panel
    outputs, channels, *window = weight.shape
    block_depth = row.block_depth or target.dot_depth
    blocks = round_up(depth or channels * pixels_per_tap, block_depth) // block_depth
    items = int(block_depth * width * row.bits) // (8 * row.stored.itemsize)
    shape = (groups, round_up(outputs // groups, width) // width, math.prod(window) // pixels_per_tap, blocks, items)
    return Constant.computed(row.stored, shape, row.pack, weight, shape, width, *extras)


def padded_rows(vector: Constant, rows: int, multiple: int) -> Constant:
    """A vector as float32, cut into rows, each padded with zeros to a multiple."""
    shape = (rows, round_up(math.prod(vector.shape) // rows, multiple))
    return Constant.computed(FLOAT32, shape, _padded_rows, vector, shape)


def taps_first(weight: Constant, multiple: int) -> Constant:
    """[channels, group channels, *window] as float32 [turn, tap, channel], the channels padded to a multiple.

    The engine's depthwise.h says what a turn is.
    """
    channels, rows = weight.shape[0], math.prod(weight.shape[1:])
    turned = Constant.computed(weight.scalar_type, (rows, channels), _turned, weight)
    return padded_rows(turned, rows, multiple)


def zeros(count: int) -> Constant:
    return Constant.computed(FLOAT32, (count,), np.zeros, count)


def as_panels(weight: Array, shape: Shape, width: int) -> Array:
    """[group, panel, tap, depth, width], where a tap may be several pixels of the window."""
    groups, count, taps, depth = shape[:4]
    grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    if grouped.shape[1] < count * width:
        grouped = np.pad(grouped, [(0, 0), (0, count * width - grouped.shape[1]), (0, 0), (0, 0)])
    turned = grouped.reshape(groups, count, width, *grouped.shape[2:]).transpose(0, 1, 4, 3, 2)
    return turned.reshape(groups, count, taps, depth, width)


def whole_blocks(packed: Array, depth: int, rows: int) -> Array:
    """Padded with nibbles that stand for zero."""
    if depth % BLOCK_DEPTH == 0 and rows == len(packed):
        return np.ascontiguousarray(packed)
    padded = np.full((rows, round_up(depth, BLOCK_DEPTH) // 2), 0x88, np.uint8)
    padded[: len(packed), : packed.shape[1]] = packed
    if depth % 2:
        padded[:, depth // 2] = padded[:, depth // 2] & 0x0F | 0x80
    return padded


def _for_floats(
    target: Target,
    format: str,
    elements: Constant,
    scales: Constant | None,
    zero_points: Constant | None,
    bias: Constant | None,
    groups: int,
    pixels_per_tap: int,
) -> PackedWeights:
    panels = panels_of(target, format, elements, groups, pixels_per_tap)
    depth, count = panels.shape[3], math.prod(scales.shape[1:]) if scales else 1
    group_depth = -(-depth // count)
    assert count == 1 or (math.prod(elements.shape[2:]) == 1 and (count - 1) * group_depth < depth)

    def by_panel(parameters: Constant | None, scalar_type: ScalarType) -> Constant | None:
        shape = (*panels.shape[:2], 1, count, target.panel)
        return parameters and Constant.computed(scalar_type, shape, _parameter_panels, parameters, shape)

    return PackedWeights(
        format,
        panels,
        elements.shape[0] // groups,
        depth,
        bias and padded_rows(bias, groups, target.panel),
        by_panel(scales, FLOAT32),
        padding=zeros(depth),
        zero_points=by_panel(zero_points, ScalarType.INT8),
        group_depth=group_depth,
    )


def _parameter_panels(parameters: Array, shape: Shape) -> Array:
    return as_panels(parameters.reshape(-1, shape[3]), shape, shape[4])


def _padded_rows(vector: Array, shape: tuple[int, int]) -> Array:
    rows, result = vector.reshape(shape[0], -1), np.zeros(shape, vector.dtype)
    result[:, : rows.shape[1]] = rows
    return result


def _turned(weight: Array) -> Array:
    channels, depth = weight.shape[:2]
    inputs, turns = np.arange(channels), np.arange(depth)[:, None]
    return np.asarray(weight.reshape(channels, depth, -1)[inputs ^ turns, inputs % depth]).swapaxes(1, 2)


def _paired_bfloat16(weight: Array, shape: Shape, width: int) -> Array:
    """The weights come as float32 whose low halves are zero."""
    low, high = np.split(as_panels(weight.view(np.uint32), shape, width), 2, -1)
    pairs: Array = low >> 16
    pairs |= high
    return pairs


def _paired_nibbles(weight: Array, shape: Shape, width: int) -> Array:
    low, high = np.split(as_panels(weight.view(np.uint8), shape, width), 2, -1)
    return np.asarray((low + 8) & 15 | high << 4)


def _paired_indices(weight: Array, shape: Shape, width: int) -> Array:
    low, high = np.split(as_panels(weight, shape, width), 2, -1)
    return np.asarray(low | high << 4)


def _interleaved(weight: Array, shape: Shape, width: int) -> Array:
    """Each column's bytes for one dot product are side by side."""
    groups, panels, taps, steps, items = shape
    dot = items // width
    rows = np.moveaxis(weight, 1, -1).reshape(groups, len(weight) // groups, taps, -1)
    padded = np.zeros((groups, panels * width, taps, steps * dot), np.int8)
    padded[:, : rows.shape[1], :, : rows.shape[3]] = rows
    # Moving each dot product's bytes as one item is several times faster.
    words = padded.view(f"u{dot}").reshape(groups, panels, width, taps, steps)
    return np.ascontiguousarray(words.transpose(0, 1, 3, 4, 2)).view(np.int8)


def _nibble_blocks(packed: Array, shape: Shape, width: int, scales: Array, depth: int, lanes: int) -> Array:
    """The engine's `nibble_block`s."""
    rows = round_up(len(packed), width)
    words = whole_blocks(packed, depth, rows).view(np.uint32).reshape(rows // width, width, -1, 4)
    panels, _, blocks, _ = words.shape
    result = np.empty((panels, blocks, 4 * width + width // 2), np.uint32)
    result[..., : 4 * width] = words.transpose(0, 2, 3, 1).reshape(panels, blocks, -1)
    halves = np.zeros((rows, blocks), np.uint32)
    halves[: len(scales)] = encode(scales, ScalarType.BFLOAT16).repeat(blocks // scales.shape[1], 1)
    low, high = halves.reshape(panels, -1, 2, lanes, blocks).transpose(2, 0, 4, 1, 3)
    result[..., 4 * width :] = (low | high << 16).reshape(panels, blocks, -1)
    return result.view(np.uint8)


# The engine's formats.h has the same rows, with their kernels.
FORMATS = {
    "float32": WeightFormat(1, 32, FLOAT32, as_panels),
    "float16": WeightFormat(1, 16, ScalarType.FLOAT16, as_panels),
    "bfloat16": WeightFormat(1, 16, ScalarType.UINT32, _paired_bfloat16),
    "weight_only_int8": WeightFormat(1, 8, ScalarType.INT8, as_panels),
    "weight_only_int4": WeightFormat(1, 4, ScalarType.UINT8, _paired_nibbles),
    "palette4": WeightFormat(1, 4, ScalarType.UINT8, _paired_indices),
    "int8": WeightFormat(None, 8, ScalarType.INT8, _interleaved),
    "int4": WeightFormat(BLOCK_DEPTH, 4 + 16 / BLOCK_DEPTH, ScalarType.UINT8, _nibble_blocks),
}
