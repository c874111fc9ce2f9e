"""Joining, splitting, repeating, reordering and padding."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from pte.core.dtypes import Array, cast
from pte.core.errors import InvalidArgument
from pte.core.limits import require_within
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import along, axes_of, axis_of
from pte.kernels.reference.promotion import Scalar, result_type
from pte.kernels.shapes import Shaped, same_shape, with_size
from pte.kernels.symbolic import Dim, Shape, at_most, less, maximum, product, upper

family = Family("Joining, splitting, reordering and padding", moves=True)

Part = TypeVar("Part", bound=Shaped)

# A damaged size could otherwise make a decomposition of millions of nodes.
_MOST_PARTS = 1024


def joined(tensors: list[Part]) -> list[Part]:
    """PyTorch lets a tensor of shape [0] join any others."""
    return [tensor for tensor in tensors if tensor.shape != (0,)] or tensors


def _joined_shape(checks: Checks, tensors: list[Shaped], dim: int) -> Shape:
    shapes = [tensor.shape for tensor in joined(tensors)]
    checks.require(len({len(shape) for shape in shapes}) == 1)
    axis = checks.axis(dim, len(shapes[0]))
    common = with_size(shapes[0], axis, 0)
    for shape in shapes[1:]:
        common = checks.same(common, with_size(shape, axis, 0))
    return with_size(common, axis, sum(shape[axis] for shape in shapes))


@family.define("aten::cat.out", shape=_joined_shape)
def cat(tensors: Sequence[Array], dim: int) -> Array:
    if not tensors:
        raise InvalidArgument("there are no tensors to join")
    require_room(sum(tensor.size for tensor in tensors))
    dtype = result_type(*tensors)
    # A tensor of shape [0] goes with tensors of any shape.
    parts = [cast(tensor, dtype) for tensor in tensors if tensor.shape != (0,)]
    return np.concatenate(parts, axis_of(dim, parts[0].ndim)) if parts else tensors[0]


def _stack_parts(emit: Emitter, tensors: list[Shaped], dim: int) -> Shaped:
    emit.require(len({tensor.rank for tensor in tensors}) == 1)
    return emit("cat", [emit("unsqueeze_copy", tensor, dim) for tensor in tensors], dim, to=emit.result_type)


@family.define("aten::stack.out", decomposition=_stack_parts)
def stack(tensors: Sequence[Array], dim: int) -> Array:
    return cat([np.expand_dims(tensor, axis_of(dim, tensor.ndim + 1)) for tensor in tensors], dim)


def _split_shapes(checks: Checks, input: Shaped, split_sizes: list[Dim], dim: int) -> list[Shape]:
    axis = checks.axis(dim, input.rank)
    checks.equal(sum(split_sizes), input.shape[axis], "parts of {} in all cannot split a dimension of size {}")
    return [with_size(input.shape, axis, size) for size in split_sizes]


@family.define("aten::split_with_sizes_copy.out", shape=_split_shapes)
def split_with_sizes(input: Array, split_sizes: Sequence[int], dim: int) -> list[Array]:
    axis = axis_of(dim, input.ndim)
    if sum(split_sizes) != input.shape[axis] or any(size < 0 for size in split_sizes):
        raise InvalidArgument(f"sizes {list(split_sizes)} do not split a dimension of size {input.shape[axis]}")
    return [input[along(axis, slice(end - size, end))] for size, end in zip(split_sizes, accumulate(split_sizes))]


def _split_parts(emit: Emitter, input: Shaped, split_size: int, dim: int) -> list[Shaped]:
    """The file has an out for each part, so their number is that at the bound."""
    size = input.shape[emit.axis(dim, input.rank)]
    emit.require(split_size > 0 and 0 < upper(size) <= _MOST_PARTS * split_size)
    whole = (upper(size) - 1) // split_size
    emit.require(less(whole * split_size, size), f"a dimension of size {{}} does not make {whole + 1} parts", size)
    return emit.many("split_with_sizes_copy", input, [*[split_size] * whole, size - whole * split_size], dim)


@family.define("aten::split_copy.Tensor_out", decomposition=_split_parts)
def split(input: Array, split_size: int, dim: int) -> list[Array]:
    axis = axis_of(dim, input.ndim)
    if input.shape[axis] == 0:
        return [input]
    if split_size <= 0:
        raise InvalidArgument(f"split_size must be positive, got {split_size}")
    require_within("MAX_LIST_LENGTH", input.shape[axis] // split_size, "parts")
    return [input[along(axis, slice(start, start + split_size))] for start in range(0, input.shape[axis], split_size)]


def _unbind_parts(emit: Emitter, input: Shaped, dim: int) -> list[Shaped]:
    count = input.bound[emit.axis(dim, input.rank)]
    emit.require(0 < count <= _MOST_PARTS)
    emit.equal(input.shape[dim], count)
    return [emit("select_copy.int_out", input, dim, index) for index in range(count)]


@family.define("aten::unbind_copy.int_out", decomposition=_unbind_parts)
def unbind(input: Array, dim: int) -> list[Array]:
    axis = axis_of(dim, input.ndim)
    require_within("MAX_LIST_LENGTH", input.shape[axis], "parts")
    return [input[along(axis, index)] for index in range(input.shape[axis])]


def _repeated_shape(checks: Checks, input: Shaped, repeats: list[Dim]) -> Shape:
    checks.require(len(repeats) >= input.rank)
    for count in repeats:
        checks.require(at_most(0, count), "a tensor cannot be repeated {} times", count)
    return tuple(count * size for count, size in zip(repeats, (*[1] * (len(repeats) - input.rank), *input.shape)))


@family.define("aten::repeat.out", shape=_repeated_shape)
def repeat(input: Array, repeats: Sequence[int]) -> Array:
    if len(repeats) < input.ndim or any(count < 0 for count in repeats):
        raise InvalidArgument(f"shape {list(input.shape)} cannot be repeated {list(repeats)} times")
    require_room(*input.shape, *repeats)
    return np.tile(input, repeats)


def _flipped_shape(checks: Checks, input: Shaped, dims: list[int]) -> Shape:
    checks.axes(dims, input.rank)
    return input.shape


@family.define("aten::flip.out", shape=_flipped_shape)
def flip(input: Array, dims: Sequence[int]) -> Array:
    return np.flip(input, axes_of(dims, input.ndim))


def _roll_parts(emit: Emitter, input: Shaped, shifts: list[Dim], dims: list[int]) -> Shaped:
    emit.require(len(shifts) == max(len(dims), 1) <= _MOST_PARTS)
    x = input if dims else emit.reshape(input, [product(input.shape)])
    for shift, dim in zip(shifts, dims or [0]):
        size = maximum(x.shape[emit.axis(dim, x.rank)], 1)
        cut = -shift - (-shift // size) * size
        pieces = [emit("slice_copy.Tensor_out", x, dim, *ends) for ends in ((cut, None), (None, cut))]
        x = emit.reshape(emit("cat", pieces, dim), x.shape)
    return emit.reshape(x, input.shape)


@family.define("aten::roll.out", shape=same_shape, decomposition=_roll_parts)
def roll(input: Array, shifts: Sequence[int], dims: Sequence[int]) -> Array:
    if len(shifts) != max(len(dims), 1):
        raise InvalidArgument(f"shifts {list(shifts)} do not go with dims {list(dims)}")
    axes = [axis_of(dim, input.ndim) for dim in dims]
    return np.roll(input, shifts, axes or None) if input.size > 1 else input


def _triangle_parts(outside: str) -> Callable[..., Shaped]:
    def parts(emit: Emitter, input: Shaped, diagonal: Dim) -> Shaped:
        emit.require(input.rank >= 2)
        rows, columns = (emit("arange.start_out", 0, size, 1, to=ScalarType.INT64) for size in input.shape[-2:])
        is_outside = emit(outside, emit("sub", columns, emit("unsqueeze_copy", rows, 1)), diagonal)
        return emit("masked_fill.Scalar_out", input, is_outside, 0)

    return parts


@family.define("aten::tril.out", shape=same_shape, decomposition=_triangle_parts("gt.Scalar_out"))
def tril(input: Array, diagonal: int) -> Array:
    return np.where(_diagonal_numbers(input) <= diagonal, input, input.dtype.type(0))


@family.define("aten::triu.out", shape=same_shape, decomposition=_triangle_parts("lt.Scalar_out"))
def triu(input: Array, diagonal: int) -> Array:
    return np.where(_diagonal_numbers(input) >= diagonal, input, input.dtype.type(0))


def paddings(pad: Sequence[Dim], rank: int) -> list[tuple[Dim, Dim]]:
    """Before and after for every axis, from ATen's list, which begins at the last axis."""
    pairs = list(zip(pad[::2], pad[1::2]))
    return [*[(0, 0)] * (rank - len(pairs)), *reversed(pairs)]


def _padded_shape(checks: Checks, input: Shaped, pad: Sequence[Dim]) -> Shape:
    checks.require(len(pad) % 2 == 0 and len(pad) <= 2 * input.rank)
    return tuple(size + before + after for size, (before, after) in zip(input.shape, paddings(pad, input.rank)))


@family.define("aten::constant_pad_nd.out", shape=_padded_shape)
def constant_pad(input: Array, pad: Sequence[int], value: Scalar) -> Array:
    shape = list(input.shape)
    source, target = [slice(None)] * input.ndim, [slice(None)] * input.ndim
    for axis, before, after in _margins(input, pad):
        shape[axis] += before + after
        cut, start = max(-before, 0), max(before, 0)
        kept = max(input.shape[axis] - cut - max(-after, 0), 0)
        source[axis], target[axis] = slice(cut, cut + kept), slice(start, start + kept)
    require_room(*shape)
    result = np.full(shape, cast(value, input.dtype), input.dtype)
    result[tuple(target)] = input[tuple(source)]
    return result


def _replicated_shape(checks: Checks, input: Shaped, padding: list[int]) -> Shape:
    checks.require(input.rank - len(padding) // 2 in (1, 2) and min(padding, default=0) >= 0)
    for size in input.shape:
        checks.require(less(0, size), "an empty tensor has no edge to pad with")
    return _padded_shape(checks, input, padding)


def _reflected_shape(checks: Checks, input: Shaped, padding: list[int]) -> Shape:
    shape = _replicated_shape(checks, input, padding)
    for size, amounts in zip(input.shape, paddings(padding, input.rank)):
        checks.require(less(maximum(*amounts), size), "a dimension of size {} is too small to mirror that far", size)
    return shape


@family.define(*(f"aten::reflection_pad{rank}d.out" for rank in (1, 2, 3)), shape=_reflected_shape)
def reflection_pad(input: Array, padding: Sequence[int]) -> Array:
    if any(max(before, after) >= input.shape[axis] for axis, before, after in _margins(input, padding)):
        raise InvalidArgument(f"padding {list(padding)} must be less than the sizes of shape {list(input.shape)}")
    return _pad_from_inside(input, padding, lambda position, last: last - abs(last - abs(position)))


@family.define(*(f"aten::replication_pad{rank}d.out" for rank in (1, 2, 3)), shape=_replicated_shape)
def replication_pad(input: Array, padding: Sequence[int]) -> Array:
    return _pad_from_inside(input, padding, lambda position, last: position.clip(0, last))


def _diagonal_numbers(matrices: Array) -> Any:
    rows, columns = matrices.shape[-2:]
    return np.arange(columns) - np.arange(rows)[:, None]


def _margins(input: Array, padding: Sequence[int]) -> list[tuple[int, int, int]]:
    """Each padded axis with what it gains before and after. Negative padding crops."""
    margins = list(zip(reversed(range(input.ndim)), padding[::2], padding[1::2]))
    if 2 * len(margins) != len(padding) or any(input.shape[axis] + a + b < 0 for axis, a, b in margins):
        raise InvalidArgument(f"padding {list(padding)} does not fit shape {list(input.shape)}")
    return margins


def _pad_from_inside(input: Array, padding: Sequence[int], source_of: Callable[[Array, int], Array]) -> Array:
    for axis, before, after in _margins(input, padding):
        size = input.shape[axis]
        require_room(*input.shape[:axis], before + size + after, *input.shape[axis + 1 :])
        input = input.take(source_of(np.arange(-before, size + after), size - 1), axis)
    return input
