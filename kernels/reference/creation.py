"""Tensors made from numbers and sizes, and copies. The out tensor fixes the dtype and the layout."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, DType, cast
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import out_bound, require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import Operand, Scalar
from pte.kernels.shapes import Shaped, given_shape, same_shape, whole_number
from pte.kernels.symbolic import Dim, Shape, at_most

family = Family("Creation, casts and copies")


@family.define("aten::full.out", shape=given_shape)
def full(size: Sequence[int], fill_value: Operand) -> Array:
    if any(length < 0 for length in size):
        raise InvalidArgument(f"sizes must not be negative, got {list(size)}")
    require_room(*size)
    return np.broadcast_to(fill_value, tuple(size))


@family.define("aten::full_like.out", shape=same_shape)
def full_like(input: Array, fill_value: Scalar, memory_format: int | None) -> Array:
    return full(input.shape, fill_value)


def _fill_parts(emit: Emitter, input: Shaped, value: Shaped | Dim | float) -> Shaped:
    element = value if isinstance(value, Shaped) else emit("scalar_tensor", value)
    return emit("expand_copy", emit.cast(element, emit.result_type), list(input.shape))


@family.define("aten::fill.Scalar_out", "aten::fill.Tensor_out", shape=same_shape, decomposition=_fill_parts)
def fill(input: Array, value: Operand) -> Array:
    return full(input.shape, value)


@family.define("aten::scalar_tensor.out", shape=lambda checks: ())
def scalar_tensor(s: Scalar) -> Array:
    return np.asarray(s)


@family.define("pte::float_tensor", shape=lambda checks: (), internal=True)
def float_tensor(bits: int) -> Array:
    """`scalar_tensor` of a float that a register holds."""
    return np.asarray(bits, np.int64).view(np.float64)


def _zeros_parts(emit: Emitter, *, size: list[Dim]) -> Shaped:
    return emit("full", size, 0)


def _ones_parts(emit: Emitter, size: list[Dim]) -> Shaped:
    return emit("full", size, 1)


@family.define("aten::zeros.out", decomposition=_zeros_parts)
def zeros(size: Sequence[int]) -> Array:
    return full(size, False)


@family.define("aten::ones.out", decomposition=_ones_parts)
def ones(size: Sequence[int]) -> Array:
    return full(size, True)


# Empty tensors are zeroed, so that no result depends on what memory held before.
@family.define("aten::empty.out", decomposition=_zeros_parts)
def empty(size: Sequence[int], memory_format: int | None) -> Array:
    return zeros(size)


@family.define("dim_order_ops::_empty_dim_order.out", decomposition=_zeros_parts)
def empty_dim_order(size: Sequence[int], dim_order: Sequence[int] | None) -> Array:
    return zeros(size)


@family.define("aten::empty_permuted.out", decomposition=_zeros_parts)
def empty_permuted(size: Sequence[int], physical_layout: Sequence[int]) -> Array:
    return zeros(size)


@family.define("aten::empty_strided.out", decomposition=_zeros_parts)
def empty_strided(size: Sequence[int], stride: Sequence[int]) -> Array:
    return zeros(size)


@family.define("aten::new_empty_strided.out", decomposition=_zeros_parts)
def new_empty_strided(input: Array, size: Sequence[int], stride: Sequence[int]) -> Array:
    return zeros(size)


def _arange_to_parts(emit: Emitter, end: Dim) -> Shaped:
    return emit("arange.start_out", 0, end, 1)


@family.define("aten::arange.out", decomposition=_arange_to_parts)
def arange_to(end: float, *, out_dtype: DType) -> Any:
    return arange(0, end, 1, out_dtype=out_dtype)


def _range_shape(checks: Checks, start: Dim | float, end: Dim | float, step: float) -> Shape:
    first, last, stride = map(whole_number, (start, end, step))
    checks.require(stride != 0)
    distance, stride = (last - first, stride) if step > 0 else (first - last, -stride)
    checks.require(at_most(0, distance), "a range cannot start at {} and end at {}", first, last)
    return ((distance - 1) // stride + 1,)


@family.define("aten::arange.start_out", shape=_range_shape)
def arange(start: float, end: float, step: float, *, out_dtype: DType) -> Any:
    if out_dtype == np.int64 and all(map(math.isfinite, (start, end, step))) and int(step):
        # For this type PyTorch 2.13 truncates the numbers before it counts the steps, and 2.15 does not.
        # Only the size of the out tells which of them exported the program.
        truncated_count = -((int(start) - int(end)) // int(step))
        if out_bound() == (truncated_count,):
            start, end, step = int(start), int(end), int(step)
    if not step or not math.isfinite(steps := (end - start) / step) or steps < 0:
        raise InvalidArgument(f"steps of {step} do not lead from {start} to {end}")
    is_exact = all(isinstance(number, int) for number in (start, end, step))
    count = int(-((start - end) // step)) if is_exact else math.ceil(steps)
    require_room(count)
    if out_dtype.kind in "iu":
        return np.arange(count, dtype=np.int64) * int(step) + int(start)
    return np.arange(count, dtype=np.float64) * step + start


@family.define("aten::tril_indices.out")
def tril_indices(row: int, col: int, offset: int) -> Array:
    require_room(row, col)
    return np.stack(np.tril_indices(row, offset, col))


@family.define("aten::triu_indices.out")
def triu_indices(row: int, col: int, offset: int) -> Array:
    require_room(row, col)
    return np.stack(np.triu_indices(row, offset, col))


@family.define(
    "aten::alias_copy.out",
    "aten::detach_copy.out",
    "aten::lift_fresh_copy.out",
    "et_copy::_d2h_copy.out",
    "et_copy::_h2d_copy.out",
    copies=True,
)
def identity(input: Array) -> Array:
    return input


def _given_sizes(checks: Checks, input: Shaped, sizes: list[int]) -> Shape:
    checks.require(len(sizes) == input.rank)
    return checks.same(input.shape, [own if size == -1 else size for own, size in zip(input.shape, sizes)])


@family.define("pte::with_sizes", shape=_given_sizes, copies=True, internal=True)
def with_sizes(input: Array, sizes: Sequence[int]) -> Array:
    """The input, which must have each of these sizes that is not -1."""
    for own, size in zip(input.shape, sizes):
        if size not in (-1, own):
            raise InvalidArgument(f"sizes {own} and {size} must be equal")
    return input


@family.define("aten::clone.out", copies=True)
def clone(input: Array, memory_format: int | None) -> Array:
    return input


@family.define("aten::_to_copy.out", copies=True)
def to_copy(input: Array, non_blocking: bool = False, memory_format: int | None = None) -> Array:
    return input


@family.define("dim_order_ops::_to_dim_order_copy.out", "dim_order_ops::_clone_dim_order.out", copies=True)
def to_dim_order_copy(input: Array, non_blocking: bool, dim_order: Sequence[int] | None) -> Array:
    return input


@family.define("aten::resize.out")
def resize(input: Array, size: Sequence[int], memory_format: int | None) -> Array:
    result = zeros(size).astype(input.dtype, order="C")
    kept = min(result.size, input.size)
    result.reshape(-1)[:kept] = input.reshape(-1)[:kept]
    return result


def _copy_parts(emit: Emitter, input: Shaped, src: Shaped) -> Shaped:
    return emit("expand_copy", emit.cast(src, emit.result_type), list(input.shape))


@family.define("aten::copy.out", decomposition=_copy_parts, moves=True)
def copy(input: Array, src: Array, non_blocking: bool) -> Array:
    return np.broadcast_to(src, input.shape)


def _copy_in_place_shapes(checks: Checks, input: Shaped, src: Shaped) -> list[Shape]:
    checks.expands(src.shape, input.shape)
    return []


@family.define("aten::copy_", writes=["input"], shape=_copy_in_place_shapes, overwrites=True)
def copy_in_place(input: Array, src: Array, non_blocking: bool) -> Array:
    input[...] = cast(src, input.dtype)
    return input
