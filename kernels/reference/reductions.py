"""Reductions over some or all dims: sums, products, moments, extremes and truth."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, DType, numpy_dtype
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axes_of, axis_of, reduced_axes
from pte.kernels.reference.promotion import widen
from pte.kernels.shapes import WITH_INDICES, Shaped, are_floats, picked_shape, reduced_shape
from pte.kernels.symbolic import Shape, maximum, product

family = Family("Reductions")

Dims = int | Sequence[int] | None


def accumulator(dtype: DType) -> DType:
    """The type to sum in. Along an outer axis NumPy adds one element at a time, which float32 cannot bear."""
    return np.promote_types(dtype.name, np.float64) if dtype.kind in "fc" else dtype


def summands(input: Array, dtype: int | None) -> Array:
    """The input in the type of its sum or product: `dtype` if given, else int64 for every integer."""
    if dtype is not None:
        return widen(input, numpy_dtype(dtype))
    return widen(input) if input.dtype.kind in "fc" else input.astype(np.int64, copy=False)


def average(values: Array, axes: tuple[int, ...], keepdim: bool, correction: float = 0) -> Array:
    """The sum, in the accumulator's type, divided by the count less `correction`."""
    count = math.prod(values.shape[axis] for axis in axes)
    return np.asarray(values.sum(axes, accumulator(values.dtype), keepdims=keepdim) / max(count - correction, 0))


def drop_axis(results: Sequence[Array], input: Array, axis: int, keepdim: bool) -> list[Array]:
    """Results of size 1 along an axis of `np.atleast_1d(input)`, shaped as reductions of `input`."""
    return [result if keepdim and input.ndim else result.squeeze(axis) for result in results]


def require_elements(input: Array, axes: Sequence[int]) -> None:
    """For reductions that pick an element, and so have no result where there is none."""
    if any(input.shape[axis] == 0 for axis in axes):
        raise InvalidArgument(f"cannot pick an element along an empty dim of a tensor of shape {list(input.shape)}")


@family.define("aten::sum.IntList_out", shape=reduced_shape)
def sum_over(input: Array, dim: Dims, keepdim: bool, dtype: int | None) -> Array:
    values = summands(input, dtype)
    return np.asarray(values.sum(reduced_axes(dim, input.ndim), accumulator(values.dtype), keepdims=keepdim))


def _over_all_axes(name: str) -> Callable[..., Shaped]:
    """The decomposition of a reduction with no dims to the one that has them."""

    def parts(emit: Emitter, input: Shaped, *, dtype: int | None = None) -> Shaped:
        return emit(name, input, None, False, *([] if dtype is None else [dtype]), to=emit.result_type)

    return parts


@family.define("aten::sum.out", decomposition=_over_all_axes("sum.IntList_out"))
def sum_all(input: Array, dtype: int | None) -> Array:
    return sum_over(input, None, False, dtype)


@family.define("aten::prod.int_out", shape=reduced_shape)
def prod_over(input: Array, dim: Dims, keepdim: bool, dtype: int | None) -> Array:
    values = summands(input, dtype)
    return np.asarray(values.prod(reduced_axes(dim, input.ndim), values.dtype, keepdims=keepdim))


@family.define("aten::prod.out", decomposition=_over_all_axes("prod.int_out"))
def prod_all(input: Array, dtype: int | None) -> Array:
    return prod_over(input, None, False, dtype)


@family.define("aten::mean.out", shape=reduced_shape)
def mean_over(input: Array, dim: Dims, keepdim: bool, dtype: int | None) -> Array:
    # Unlike a sum's, a mean's input is not first rounded to a narrower float.
    values = widen(input) if input.dtype.kind == "f" else summands(input, dtype)
    return average(values, reduced_axes(dim, input.ndim), keepdim)


@family.define("aten::mean.dtype_out", decomposition=_over_all_axes("mean"))
def mean_all(input: Array, dtype: int | None) -> Array:
    return mean_over(input, None, False, dtype)


def _var_mean_parts(
    emit: Emitter, input: Shaped, dim: list[int] | None, correction: float | None, keepdim: bool
) -> list[Shaped] | None:
    correction = 1 if correction is None else correction
    if not (are_floats(input) and abs(correction) < 2**31):
        return None
    x = emit.floats(input)
    mean = emit("mean", x, dim, keepdim=True)
    deviations = emit("sub", x, mean)
    squares = emit("sum.IntList_out", emit("mul", deviations, deviations), dim, keepdim)
    count = product(x.shape[axis] for axis in emit.reduced(dim, x.rank))
    if float(correction).is_integer():
        return [emit("div", squares, maximum(count - int(correction), 0)), mean]
    freedom = emit("sub", emit("scalar_tensor", count, to=x.scalar_type), correction)
    return [emit("div", squares, emit("relu", freedom)), mean]


@family.define(
    "aten::var_mean.correction_out", shape=reduced_shape, decomposition=_var_mean_parts, results=(None, None)
)
def var_mean(input: Array, dim: Dims, correction: float | None, keepdim: bool) -> tuple[Array, Array]:
    axes = reduced_axes(dim, input.ndim)
    values = input.astype(accumulator(input.dtype))
    mean = average(values, axes, keepdim=True)
    variance = average(np.square(np.abs(values - mean)), axes, keepdim, 1 if correction is None else correction)
    return variance, mean.reshape(variance.shape)


def _var_parts(emit: Emitter, input: Shaped, dim: list[int] | None, correction: float | None, keepdim: bool) -> Shaped:
    return emit("var_mean.correction_out", input, dim, correction, keepdim)


@family.define("aten::var.correction_out", shape=reduced_shape, decomposition=_var_parts)
def var(input: Array, dim: Dims, correction: float | None, keepdim: bool) -> Array:
    return var_mean(input, dim, correction, keepdim)[0]


def _unbiased_var_parts(emit: Emitter, input: Shaped, dim: list[int] | None, unbiased: bool, keepdim: bool) -> Shaped:
    return emit("var.correction_out", input, dim, int(unbiased), keepdim)


@family.define("aten::var.out", shape=reduced_shape, decomposition=_unbiased_var_parts)
def var_unbiased(input: Array, dim: Dims, unbiased: bool, keepdim: bool) -> Array:
    return var(input, dim, int(unbiased), keepdim)


def _extreme(pick: np.ufunc, input: Array, dim: Dims, keepdim: bool) -> Array:
    axes = reduced_axes(dim, input.ndim)
    require_elements(input, axes)
    return np.asarray(pick.reduce(input, axes, keepdims=keepdim))


@family.define("aten::amax.out", shape=picked_shape)
def amax(input: Array, dim: Dims, keepdim: bool) -> Array:
    return _extreme(np.maximum, input, dim, keepdim)


@family.define("aten::amin.out", shape=picked_shape)
def amin(input: Array, dim: Dims, keepdim: bool) -> Array:
    return _extreme(np.minimum, input, dim, keepdim)


@family.define("aten::max.unary_out", decomposition=_over_all_axes("amax"))
def max_all(input: Array) -> Array:
    return amax(input, None, False)


@family.define("aten::min.unary_out", decomposition=_over_all_axes("amin"))
def min_all(input: Array) -> Array:
    return amin(input, None, False)


def _located_extreme(locate: Callable[..., Any], input: Array, dim: int | None, keepdim: bool) -> list[Array]:
    """Values and indices. Like PyTorch, NumPy finds the first NaN, or else the first of equals."""
    if dim is None:
        shape = (1,) * input.ndim if keepdim else ()
        return [result.reshape(shape) for result in _located_extreme(locate, input.reshape(-1), 0, True)]
    axis, values = axis_of(dim, input.ndim), np.atleast_1d(input)
    require_elements(values, [axis])
    indices = locate(values, axis, keepdims=True)
    return drop_axis([np.take_along_axis(values, indices, axis), indices], input, axis, keepdim)


@family.define("aten::max.dim_max", shape=picked_shape, results=WITH_INDICES)
def max_with_indices(input: Array, dim: int, keepdim: bool) -> list[Array]:
    return _located_extreme(np.argmax, input, dim, keepdim)


@family.define("aten::min.dim_min", shape=picked_shape, results=WITH_INDICES)
def min_with_indices(input: Array, dim: int, keepdim: bool) -> list[Array]:
    return _located_extreme(np.argmin, input, dim, keepdim)


@family.define("aten::argmax.out", shape=picked_shape, results=(ScalarType.INT64,))
def argmax(input: Array, dim: int | None, keepdim: bool) -> Array:
    return _located_extreme(np.argmax, input, dim, keepdim)[1]


@family.define("aten::argmin.out", shape=picked_shape, results=(ScalarType.INT64,))
def argmin(input: Array, dim: int | None, keepdim: bool) -> Array:
    return _located_extreme(np.argmin, input, dim, keepdim)[1]


def _truth_axes(dim: Dims, rank: int) -> tuple[int, ...]:
    """For `any` and `all` alone, an empty list of dims means no axis."""
    return axes_of(dim, rank) if isinstance(dim, Sequence) else reduced_axes(dim, rank)


def _truth_shape(checks: Checks, input: Shaped, dim: int | list[int] | None, keepdim: bool) -> Shape:
    return input.shape if dim == [] else reduced_shape(checks, input, dim=dim, keepdim=keepdim)


@family.define("aten::any.out", "aten::any.dims_out", shape=_truth_shape, results=(ScalarType.BOOL,))
def any_over(input: Array, dim: Dims, keepdim: bool) -> Array:
    return np.asarray(input.astype(bool, copy=False).any(_truth_axes(dim, input.ndim), keepdims=keepdim))


@family.define("aten::any.all_out", decomposition=_over_all_axes("any"))
def any_at_all(input: Array) -> Array:
    return any_over(input, None, False)


@family.define("aten::all.out", "aten::all.dims_out", shape=_truth_shape, results=(ScalarType.BOOL,))
def all_over(input: Array, dim: Dims, keepdim: bool) -> Array:
    return np.asarray(input.astype(bool, copy=False).all(_truth_axes(dim, input.ndim), keepdims=keepdim))


@family.define("aten::all.all_out", decomposition=_over_all_axes("all"))
def all_of_all(input: Array) -> Array:
    return all_over(input, None, False)


@family.define("aten::hash_tensor.out", depends_on_type=True)
def hash_tensor(input: Array, dim: Dims, keepdim: bool, mode: int) -> Array:
    """The exclusive or of the elements' bits, as float64 or int64."""
    if mode:
        raise InvalidArgument(f"the only hash mode is 0, got {mode}")
    bits = input.astype(np.float64 if input.dtype.kind == "f" else np.int64).view(np.uint64)
    combine: np.ufunc = np.bitwise_xor
    return np.asarray(combine.reduce(bits, reduced_axes(dim, input.ndim), keepdims=keepdim))
