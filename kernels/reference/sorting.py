"""Sorting, order statistics, searching and distinct elements. NaN is the largest value, and every sort is stable."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced, require_broadcast
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of, checked_indices
from pte.kernels.reference.promotion import Operand, promote
from pte.kernels.reference.reductions import drop_axis, require_elements
from pte.kernels.reference.selection import kth_index, top_indices
from pte.kernels.shapes import (
    WITH_INDICES,
    Shaped,
    are_floats,
    picked_shape,
    reduced_shape,
    require_shape,
    same_shape_along,
    with_size,
)
from pte.kernels.symbolic import Dim, Expr, Shape, at_most, equal, product

family = Family("Sorting and searching")

Distinct = tuple[Array, Array, Array]


def _sorted(input: Array, dim: int, descending: bool = False) -> tuple[Array, Array, int]:
    """The sorted values and their indices, of rank 1 or more, and the axis."""
    axis, values = axis_of(dim, input.ndim), np.atleast_1d(input)
    if descending:
        order = values.shape[axis] - 1 - np.flip(np.flip(values, axis).argsort(axis, kind="stable"), axis)
    else:
        order = values.argsort(axis, kind="stable")
    return np.take_along_axis(values, order, axis), order, axis


@family.define("aten::sort.values", shape=same_shape_along, results=WITH_INDICES)
def sort(input: Array, dim: int, descending: bool) -> list[Array]:
    return [result.reshape(input.shape) for result in _sorted(input, dim, descending)[:2]]


@family.define("aten::sort.values_stable", shape=same_shape_along, results=WITH_INDICES)
def sort_stably(input: Array, stable: bool | None, dim: int, descending: bool) -> list[Array]:
    return sort(input, dim, descending)


def _ranked(
    input: Array, dim: int, descending: bool, ranks: slice, break_ties: Callable[[Array], object]
) -> tuple[list[Array], int]:
    """The values and indices at some ranks, and the axis. `break_ties` has the indices for a row with a choice."""
    values, order, axis = _sorted(input, dim, descending)
    if not 0 <= ranks.start <= ranks.stop <= values.shape[axis]:
        raise InvalidArgument(f"k = {ranks.stop} is out of range for a dimension of size {values.shape[axis]}")
    values, order, rows = (np.moveaxis(array, axis, -1) for array in (values, order, np.atleast_1d(input)))
    near = values[..., max(ranks.start - 1, 0) : ranks.stop + 1]
    ties = (near[..., 1:] == near[..., :-1]) | (np.isnan(near[..., 1:]) & np.isnan(near[..., :-1]))
    for row in paced(map(tuple, np.argwhere(ties.any(-1)))):
        order[row][ranks] = break_ties(rows[row])
    return [np.moveaxis(result[..., ranks], -1, axis) for result in (values, order)], axis


def _require_rank(checks: Checks, input: Shaped, dim: int, k: Dim, least: int) -> None:
    size = product(input.shape[axis] for axis in checks.reduced(dim, input.rank))
    checks.require(at_most(least, k) * at_most(k, size), "k = {} is out of range for a dimension of size {}", k, size)


def _top_shape(checks: Checks, input: Shaped, k: Dim, dim: int) -> Shape:
    _require_rank(checks, input, dim, k, 0)
    return with_size(input.shape, dim % input.rank, k) if input.rank else ()


@family.define("aten::topk.values", shape=_top_shape, results=WITH_INDICES)
def topk(input: Array, k: int, dim: int, largest: bool, sorted: bool) -> list[Array]:
    results, _ = _ranked(input, dim, largest, slice(0, k), lambda row: top_indices(row, k, largest))
    return results if input.ndim else [input, np.zeros((), np.int64)]


def _kth_shape(checks: Checks, input: Shaped, k: Dim, dim: int, keepdim: bool) -> Shape:
    _require_rank(checks, input, dim, k, 1)
    return reduced_shape(checks, input, dim=dim, keepdim=keepdim)


@family.define("aten::kthvalue.values", shape=_kth_shape, results=WITH_INDICES)
def kthvalue(input: Array, k: int, dim: int, keepdim: bool) -> list[Array]:
    results, axis = _ranked(input, dim, False, slice(k - 1, k), lambda row: kth_index(row, k))
    return drop_axis(results, input, axis, keepdim)


def _median(input: Array, dim: int, keepdim: bool, skip_nan: bool) -> list[Array]:
    """The lower of the two middle elements."""
    values, order, axis = _sorted(input, dim)
    require_elements(values, [axis])
    size = values.shape[axis]
    numbers = size - np.isnan(values).sum(axis, keepdims=True)
    if skip_nan:
        rank = (np.where(numbers, numbers, size) - 1) // 2
    else:
        rank = np.where(numbers < size, numbers, (size - 1) // 2)
    return drop_axis([np.take_along_axis(result, rank, axis) for result in (values, order)], input, axis, keepdim)


def _median_of_all(input: Array, skip_nan: bool) -> Array:
    return _median(input.reshape(-1), 0, False, skip_nan)[0] if input.size else np.asarray(np.nan)


@family.define("aten::median.dim_values", shape=picked_shape, results=WITH_INDICES)
def median(input: Array, dim: int, keepdim: bool) -> list[Array]:
    return _median(input, dim, keepdim, skip_nan=False)


@family.define("aten::nanmedian.dim_values", shape=picked_shape, results=WITH_INDICES)
def nanmedian(input: Array, dim: int, keepdim: bool) -> list[Array]:
    return _median(input, dim, keepdim, skip_nan=True)


def _over_all_elements(name: str) -> Callable[[Emitter, Shaped], Shaped | None]:
    def parts(emit: Emitter, input: Shaped) -> Shaped | None:
        flat = emit.reshape(input, [product(input.shape)])
        is_empty = equal(flat.shape[0], 0)
        if is_empty == 0:
            return emit(name, flat, 0, False)
        return (
            emit(name, emit("constant_pad_nd", flat, [0, is_empty], math.nan), 0, False) if are_floats(flat) else None
        )

    return parts


@family.define("aten::median.out", decomposition=_over_all_elements("median.dim_values"))
def median_all(input: Array) -> Array:
    return _median_of_all(input, skip_nan=False)


@family.define("aten::nanmedian.out", decomposition=_over_all_elements("nanmedian.dim_values"))
def nanmedian_all(input: Array) -> Array:
    return _median_of_all(input, skip_nan=True)


@family.define("aten::mode.values", shape=picked_shape, results=WITH_INDICES, discontinuous=True)
def mode(input: Array, dim: int, keepdim: bool) -> list[Array]:
    """The smallest of the most frequent values, and its last place."""
    values, order, axis = _sorted(input, dim)
    require_elements(values, [axis])
    places: Array = np.indices(values.shape, sparse=True)[axis]
    run_starts = np.maximum.accumulate(np.where(values != np.roll(values, 1, axis), places, 0), axis)
    rank = (places - run_starts).argmax(axis, keepdims=True)
    return drop_axis([np.take_along_axis(result, rank, axis) for result in (values, order)], input, axis, keepdim)


def _searched_shape(
    checks: Checks, sorted_sequence: Shaped, input: Shaped | float | Expr, *, sorter: Shaped | None
) -> Shape:
    shape = input.shape if isinstance(input, Shaped) else ()
    checks.require(sorted_sequence.rank > 0)
    require_shape(checks, sorted_sequence.shape, sorter)
    if sorted_sequence.rank > 1:
        checks.same(sorted_sequence.shape[:-1], shape[:-1])
    return shape


def _search_parts(
    emit: Emitter, sequence: Shaped, input: Any, out_int32: bool, right: bool, side: str | None, sorter: Shaped
) -> Shaped:
    ordered = emit("gather", sequence, -1, sorter, False, to=sequence.scalar_type)
    return emit("searchsorted.Tensor_out", ordered, input, out_int32, right, side, to=emit.result_type)


@family.define(
    "aten::searchsorted.Tensor_out",
    "aten::searchsorted.Scalar_out",
    shape=_searched_shape,
    decomposition=_search_parts,
    depends_on_type=True,
)
def searchsorted(
    sorted_sequence: Array, input: Operand, out_int32: bool, right: bool, side: str | None, sorter: Array | None
) -> Array:
    sequences, wanted = promote(sorted_sequence, input)
    length = sequences.shape[-1]
    if sequences.ndim > 1 and sequences.shape[:-1] != wanted.shape[:-1]:
        raise InvalidArgument(f"values of shape {list(wanted.shape)} do not fit sequences of {list(sequences.shape)}")
    if sorter is not None:
        require_broadcast(sequences, sorter)
        sequences = np.take_along_axis(sequences, checked_indices(sorter, length), -1)
    goes_left = np.greater if right or side == "right" else np.greater_equal
    # Every row is bisected at once, with PyTorch's probes, so that NaN and unsorted rows end where they do there.
    values = wanted if sequences.ndim > 1 else wanted.reshape(-1)
    low, high = np.zeros(values.shape, np.intp), np.full(values.shape, length, np.intp)
    for _ in range(length.bit_length()):
        middle = (low + high) // 2
        is_left = goes_left(np.take_along_axis(sequences, np.minimum(middle, length - 1), -1), values) | (low == high)
        low, high = np.where(is_left, low, middle + 1), np.where(is_left, middle, high)
    return low.reshape(wanted.shape)


def _bucketize_parts(emit: Emitter, input: Any, boundaries: Shaped, out_int32: bool, right: bool) -> Shaped:
    return emit("searchsorted.Tensor_out", boundaries, input, out_int32, right, to=emit.result_type)


@family.define(
    "aten::bucketize.Tensor_out", "aten::bucketize.Scalar_out", decomposition=_bucketize_parts, depends_on_type=True
)
def bucketize(input: Operand, boundaries: Array, out_int32: bool, right: bool) -> Array:
    return searchsorted(boundaries, input, out_int32, right, None, None)


def _distinct_slices(input: Array, axis: int, consecutive: bool) -> Distinct:
    """The distinct slices along an axis, which of them each slice is, and how often each occurs."""
    count = input.shape[axis]
    rows = np.moveaxis(input, axis, 0).reshape(count, math.prod(input.shape) // max(count, 1))
    order = np.arange(count) if consecutive or not rows.size else np.lexsort(rows.T[::-1])
    rows = rows[order]
    is_first = np.ones(count, bool)
    is_first[1:] = (rows[1:] != rows[:-1]).any(1)
    inverse = np.empty(count, np.intp)
    inverse[order] = is_first.cumsum() - 1
    return input.take(order[is_first], axis), inverse, np.bincount(inverse)


def _distinct_elements(input: Array, return_inverse: bool, return_counts: bool, consecutive: bool) -> Distinct:
    values, inverse, counts = _distinct_slices(input.reshape(-1), 0, consecutive)
    return (
        values,
        inverse.reshape(input.shape) if return_inverse else inverse[:0],
        counts if return_counts else counts[:0],
    )


@family.define("aten::_unique2.out")
def unique_with_counts(input: Array, sorted: bool, return_inverse: bool, return_counts: bool) -> Distinct:
    return _distinct_elements(input, return_inverse, return_counts, consecutive=False)


@family.define("aten::_unique.out")
def unique(input: Array, sorted: bool, return_inverse: bool) -> tuple[Array, Array]:
    return unique_with_counts(input, sorted, return_inverse, False)[:2]


@family.define("aten::unique_dim.out")
def unique_dim(input: Array, dim: int, sorted: bool, return_inverse: bool, return_counts: bool) -> Distinct:
    return _distinct_slices(input, axis_of(dim, input.ndim), consecutive=False)


@family.define("aten::unique_dim_consecutive.out")
def unique_dim_consecutive(input: Array, dim: int, return_inverse: bool, return_counts: bool) -> Distinct:
    return _distinct_slices(input, axis_of(dim, input.ndim), consecutive=True)


@family.define("aten::unique_consecutive.out")
def unique_consecutive(input: Array, return_inverse: bool, return_counts: bool, dim: int | None) -> Distinct:
    if dim is None or (dim == 0 and input.ndim == 1):
        return _distinct_elements(input, return_inverse, return_counts, consecutive=True)
    return unique_dim_consecutive(input, dim, return_inverse, return_counts)
