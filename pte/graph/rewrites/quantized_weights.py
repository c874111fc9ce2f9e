"""A weight that a program dequantizes, in any of its spellings, as its integers and their parameters."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, decode, encode
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value, are_float32
from pte.graph.rewrites.affine import grouped_weight, scaled_weight
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.factors import LARGEST_FACTOR, per_channel_values
from pte.graph.vocabulary import CASTS, DEQUANTIZE, DEQUANTIZE_CHANNELS, MULTIPLY, PERMUTE, RESHAPE
from pte.kernels.shapes import BYTE_RANGES, FLOAT_TYPES, are_floats

FLOAT32, INT8, UINT8 = ScalarType.FLOAT32, ScalarType.INT8, ScalarType.UINT8
DEQUANTIZE_NIBBLES = "pte::dequantize_int4"
# These hold any byte, and any difference of two.
_WIDER_THAN_BYTES = (ScalarType.INT16, ScalarType.INT32, ScalarType.INT64, *FLOAT_TYPES)
# Smaller groups have about as many bytes of parameters as of weights.
_LEAST_GROUP = 8
# A product of integers wants groups of int4 that are multiples of this.
_BLOCK_DEPTH = 32
# More reshapes and casts than the exporter puts on a constant.
_MAX_MOVES = 6
_ZERO, _ONE = Constant.of(0, FLOAT32), Constant.of(1, FLOAT32)

# Integers, scales and zero points, of which the last two broadcast to the first.
Terms = tuple[Constant, Constant, Constant | None]


@record(frozen=True)
class QuantizedWeight:
    """(integers - zero_points) * scales. The integers are int8 [outputs, ...].

    The scales are float32 and the zero points int8, both [outputs, groups]. Groups are equal runs of an output's
    integers. Zero points that are all 0 are None.
    """

    integers: Constant
    scales: Constant
    zero_points: Constant | None

    @property
    def groups(self) -> int:
        return self.scales.shape[1]

    @property
    def channel_scales(self) -> Constant | None:
        """[outputs], if there are no other parameters."""
        return _reshaped(self.scales, self.scales.shape[:1]) if self.groups == 1 and not self.zero_points else None

    def fits_four_bits(self) -> bool:
        """Files hold int4 in bytes, and most do not say so. One row tells that a weight has all eight bits."""
        integers = self.integers.array()
        fits = all(rows.min() >= -8 and rows.max() <= 7 for rows in (integers[:1], integers))
        self.integers.release()
        return fits

    def floats(self) -> Constant:
        """A recipe from which a backend can take the parts again."""
        bits = 4 if len(self.integers.shape) == 2 and self.fits_four_bits() else 8
        if bits == 8 and (scales := self.channel_scales):
            return scaled_weight(self.integers, scales)
        return grouped_weight(bits, self.integers, self.scales, self.zero_points)

    def nibbles(self) -> tuple[Constant, Constant] | None:
        """The operands of `pte::dequantize_int4`, if they suit a product of integers."""
        (outputs, depth), scales, narrow = self.integers.shape, self.scales, ScalarType.BFLOAT16
        if self.zero_points or (self.groups > 1 and depth // self.groups % _BLOCK_DEPTH) or not self.fits_four_bits():
            return None
        if np.array_equal(values := scales.array(), decode(encode(values, narrow), narrow)):
            scales = Constant.computed(narrow, scales.shape, np.asarray, scales)
        return Constant.computed(UINT8, (outputs, (depth + 1) // 2), _packed, self.integers), scales

    def table_of_nibbles(self) -> Constant | None:
        """The integers as `embedding_4bit` takes them, if they fit."""
        outputs, depth = self.integers.shape
        is_even = depth // self.groups % 2 == 0 and self.fits_four_bits()
        return Constant.computed(UINT8, (outputs, depth // 2), _packed_high_first, self.integers) if is_even else None


def quantized_weight(editor: Editor, value: Value, is_transposed: bool = False) -> QuantizedWeight | None:
    """`value` has its outputs along its first axis, or is the transpose of such a matrix."""
    if value.constant or value.is_dynamic or not value.rank or 0 in value.shape:
        return None
    if value.rank == 2 and (turn := editor.producer(value, PERMUTE)) and turn.arg("dims")[0] % 2 == 1:
        value, is_transposed = turn.input, not is_transposed
    reshape = editor.producer(value, RESHAPE)
    terms = _terms_of(editor, reshape.input if reshape else value)
    return _by_group(*terms, value.bound, is_transposed) if terms else None


def bytes_of(editor: Editor, value: Value) -> Constant | None:
    """The constant bytes that the value has been widened from, or is."""
    constant = _constant(editor, value)
    return constant if constant and constant.scalar_type in BYTE_RANGES else None


def may_overflow(scales: Constant | float | None) -> bool:
    """An integer layer scales its sums, not their terms. That is harmless for tiny scales, as dead channels have."""
    values = per_channel_values(scales) if isinstance(scales, Constant) else scales
    return values is not None and not np.all(np.abs(values) <= LARGEST_FACTOR)


def _terms_of(editor: Editor, value: Value) -> Terms | None:
    if not are_float32(value) or value.is_dynamic:
        return None
    if node := editor.producer(value, DEQUANTIZE, DEQUANTIZE_CHANNELS):
        return _dequantized_terms(editor, node)
    if node := editor.producer(value, DEQUANTIZE_NIBBLES):
        return _nibble_terms(editor, node)
    if node := editor.producer(value, MULTIPLY):
        left, right = node.input, node.arg("other")
        return _product_terms(editor, value, left, right) or _product_terms(editor, value, right, left)
    return _centred(editor, value, _ONE, value)


def _dequantized_terms(editor: Editor, node: Node) -> Terms | None:
    scale, zero = map(node.arg, ("scale", "zero_point") if node.name == DEQUANTIZE else ("scales", "zero_points"))
    integers, scales = bytes_of(editor, node.input), _constant(editor, scale)
    zero_points = _constant(editor, zero) if zero else _ZERO
    if not (integers and scales and zero_points):
        return None
    if node.name == DEQUANTIZE:
        return integers, scales, zero_points
    axis = node.arg("axis") % len(integers.shape)
    shape = (integers.shape[axis], *[1] * len(integers.shape[axis + 1 :]))
    return integers, _reshaped(scales, shape), _reshaped(zero_points, shape) if zero else None


def _nibble_terms(editor: Editor, node: Node) -> Terms | None:
    packed, scales = _constant(editor, node.arg("packed")), _constant(editor, node.arg("scales"))
    if not (packed and scales):
        return None
    (rows, groups), columns = scales.shape, node.arg("columns")
    integers = Constant.computed(INT8, (rows, groups, columns // groups), _unpacked, packed, columns)
    return integers, _reshaped(scales, (rows, groups, 1)), None


def _product_terms(editor: Editor, product: Value, centred: Any, factor: Any) -> Terms | None:
    """A product of two integers could wrap."""
    is_float = any(isinstance(operand, Value) and are_floats(operand) for operand in (centred, factor))
    scales = _constant(editor, factor) if is_float else None
    return _centred(editor, centred, scales, product) if scales else None


def _centred(editor: Editor, value: Any, scales: Constant, product: Value) -> Terms | None:
    """The terms of `product`, which is `value` times the scales, if that is bytes or bytes less their zero points."""
    cast = editor.producer(value, *CASTS)
    difference = editor.producer(cast.input if cast and are_float32(value) else value, "aten::sub.out")
    zero_points = None
    if difference:
        value, zero_points = difference.input, _constant(editor, difference.arg("other"))
        is_wide = value.scalar_type in _WIDER_THAN_BYTES and difference.output.scalar_type in _WIDER_THAN_BYTES
        if not (is_wide and zero_points and difference.arg("alpha") == 1):
            return None
    integers = bytes_of(editor, value) if isinstance(value, Value) and value.shape == product.shape else None
    return (integers, scales, zero_points) if integers else None


def _constant(editor: Editor, arg: Any, moves: int = _MAX_MOVES) -> Constant | None:
    """A number, or a constant that has only been rearranged and widened. It keeps the type that it had."""
    if not isinstance(arg, Value):
        return Constant.of(float(arg), ScalarType.FLOAT64) if isinstance(arg, int | float) else None
    node = moves and not arg.is_dynamic and editor.producer(arg, RESHAPE, PERMUTE, *CASTS)
    if not node:
        return arg.constant if arg.scalar_type in (*BYTE_RANGES, *_WIDER_THAN_BYTES) else None
    source = _constant(editor, node.input, moves - 1)
    if source is None:
        return None
    exact = _WIDER_THAN_BYTES if source.scalar_type in BYTE_RANGES else (FLOAT32, ScalarType.FLOAT64)
    if arg.scalar_type not in (source.scalar_type, *exact):
        return None
    return _permuted(source, node.arg("dims")) if node.name == PERMUTE else _reshaped(source, arg.bound)


def _by_group(
    integers: Constant, scales: Constant, zero_points: Constant | None, shape: tuple[int, ...], is_transposed: bool
) -> QuantizedWeight | None:
    """The terms are those of a weight of that shape, before it was reshaped."""
    sizes, axes = integers.shape, list(range(len(integers.shape)))
    if is_transposed:
        if sizes[-1:] != shape[-1:]:
            return None
        shape, axes = shape[::-1], [axes[-1], *axes[:-1]]
    offset = 128 if integers.scalar_type is UINT8 else 0
    centres = per_channel_values(zero_points) if zero_points else np.zeros(1)
    if centres is None or may_overflow(scales):
        return None
    centres = centres.astype(np.float64) - offset
    if not np.array_equal(centres, np.clip(np.rint(centres), -128, 127)):
        return None
    zero_points = (zero_points or _ZERO) if centres.any() else None
    varying = {axis for given in (scales, zero_points) if given for axis in _long_axes(given.shape, len(sizes))}
    outer = max((place + 1 for place, axis in enumerate(axes) if axis in varying), default=0)
    run, depth = math.prod(sizes[axis] for axis in axes[outer:]), math.prod(shape[1:])
    if run % depth and (depth % run or run < _LEAST_GROUP):
        return None
    grid, layout = (shape[0], max(depth // run, 1)), (sizes, tuple(axes), outer, max(run // depth, 1))
    integers = _reshaped(_permuted(integers, axes), shape)
    return QuantizedWeight(
        Constant.computed(INT8, shape, _signed, integers) if offset else integers,
        Constant.computed(FLOAT32, grid, _for_groups, scales, *layout, 0),
        zero_points and Constant.computed(INT8, grid, _for_groups, zero_points, *layout, offset),
    )


def _long_axes(shape: tuple[int, ...], rank: int) -> list[int]:
    return [axis for axis, size in enumerate(shape, rank - len(shape)) if size != 1]


def _reshaped(constant: Constant, shape: Sequence[int]) -> Constant:
    """Still the file's own bytes if possible, as an embedding's table is read where it lies."""
    if constant.shape == tuple(shape):
        return constant
    if constant.extent and list(constant.dim_order) == sorted(constant.dim_order):
        return Constant.stored(constant.extent, constant.scalar_type, shape)
    return Constant.computed(constant.scalar_type, shape, np.asarray, constant)


def _permuted(constant: Constant, dims: Sequence[int]) -> Constant:
    axes = tuple(dim % len(dims) for dim in dims)
    if list(axes) == sorted(axes):
        return constant
    return Constant.computed(
        constant.scalar_type, [constant.shape[axis] for axis in axes], np.transpose, constant, axes
    )


def _for_groups(
    parameter: Array, sizes: tuple[int, ...], axes: tuple[int, ...], outer: int, repeats: int, offset: int
) -> Array:
    """One for each place along the first `outer` of the axes, each `repeats` times."""
    index: Any = (..., *[0] * (len(axes) - outer))
    firsts = np.broadcast_to(parameter, sizes).transpose(axes)[index]
    return np.repeat(firsts.astype(np.float32) - offset, repeats)


def _signed(integers: Array) -> Array:
    return np.asarray(integers ^ 128).view(np.int8)


def _packed(integers: Array) -> Array:
    nibbles = np.pad(integers, [(0, 0), (0, integers.shape[1] % 2)]).view(np.uint8) + 8
    return np.asarray(nibbles[:, ::2] & 15 | nibbles[:, 1::2] << 4)


def _packed_high_first(integers: Array) -> Array:
    nibbles = integers.view(np.uint8) + 8
    return np.asarray(nibbles[:, ::2] << 4 | nibbles[:, 1::2] & 15)


def _unpacked(packed: Array, columns: int) -> Array:
    return np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1)[:, :columns].view(np.int8) - 8
