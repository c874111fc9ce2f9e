"""Writing or accumulating into the elements that indices or masks name."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pte.core.dtypes import Array, cast
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import along, axis_of, checked_indices
from pte.kernels.reference.indexing import (
    advanced_subscript,
    gathered_shape,
    has_mask,
    indexed_shape,
    mask_coordinates,
    subscript_along,
    without_masks,
)
from pte.kernels.reference.promotion import Operand, widen
from pte.kernels.shapes import INDEX_TYPES, Shaped, are_floats, with_size
from pte.kernels.symbolic import Expr, Shape, at_most, product

family = Family("Scattering")

_REDUCTIONS: dict[str, np.ufunc] = {
    "sum": np.add,
    "add": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "multiply": np.multiply,
    "amax": np.maximum,
    "amin": np.minimum,
}


Indices = list[Shaped | None]


def _put_shape(checks: Checks, input: Shaped, indices: Indices, values: Shaped, accumulate: bool) -> Shape:
    """What depends on a mask is for the parts to check."""
    if not has_mask(indices):
        picked = indexed_shape(checks, input, indices)
        checks.expands(values.shape, picked if accumulate else (*[1] * (values.rank - len(picked)), *picked))
    return input.shape


def _put_in_place_shapes(
    checks: Checks, input: Shaped, indices: Indices, values: Shaped, accumulate: bool
) -> list[Shape]:
    _put_shape(checks, input, indices, values, accumulate)
    return []


def _filled_by_mask(emit: Emitter, input: Shaped, indices: Indices, values: Shaped) -> Shaped | None:
    """If one mask is the only index, and all its places get the same, nothing need be counted."""
    given = [(axis, tensor) for axis, tensor in enumerate(indices) if tensor]
    first, mask = given[0]
    rest = input.shape[first + mask.rank :]
    common = values.shape[: max(values.rank - len(rest), 0)]
    if len(given) > 1 or not mask.rank or len(indices) + mask.rank - 1 > input.rank or set(common) - {1}:
        return None
    emit.same(mask.shape, input.shape[first : first + mask.rank])
    values = emit.reshape(emit.cast(values, input.scalar_type), values.shape[len(common) :])
    emit.expands(values.shape, rest)
    condition = emit.reshape(emit.cast(mask, ScalarType.BOOL), (*mask.shape, *[1] * len(rest)))
    return emit("where.self_out", condition, values, input, to=input.scalar_type)


def _put_in_place_parts(
    emit: Emitter, input: Shaped, indices: Indices, values: Shaped, accumulate: bool
) -> list[Shaped] | None:
    if not has_mask(indices):
        return None
    if not accumulate and (filled := _filled_by_mask(emit, input, indices, values)):
        return emit.many("aten::copy_", input, filled, False)
    indices = without_masks(emit, input, indices, partial(mask_coordinates, emit))
    return emit.many("aten::index_put_", input, indices, values, accumulate)


@family.define("aten::index_put_", writes=["input"], shape=_put_in_place_shapes, decomposition=_put_in_place_parts)
def index_put_in_place(input: Array, indices: Sequence[Array | None], values: Array, accumulate: bool) -> Array:
    subscript = advanced_subscript(input.shape, indices)
    values = cast(values, input.dtype)
    if accumulate:
        np.add.at(input, subscript, np.broadcast_to(values, input[subscript].shape))
    else:
        input[subscript] = values
    return input


def _put_parts(emit: Emitter, input: Shaped, indices: Indices, values: Shaped, accumulate: bool) -> Shaped | None:
    if not has_mask(indices):
        return None
    if not accumulate and (filled := _filled_by_mask(emit, input, indices, values)):
        return filled
    indices = without_masks(emit, input, indices, partial(mask_coordinates, emit))
    return emit("index_put", input, indices, values, accumulate, to=input.scalar_type)


@family.define("aten::index_put.out", shape=_put_shape, decomposition=_put_parts, moves=True)
def index_put(input: Array, indices: Sequence[Array | None], values: Array, accumulate: bool) -> Array:
    return index_put_in_place(input.copy(), indices, values, accumulate)


def _flat_put_parts(emit: Emitter, input: Shaped, index: Shaped, source: Shaped, accumulate: bool) -> Shaped:
    emit.require(index.scalar_type in INDEX_TYPES)
    emit.equal(product(index.shape), product(source.shape), "there are {} indices for {} values")
    flat, places, values = (emit.reshape(tensor, [product(tensor.shape)]) for tensor in (input, index, source))
    return emit.reshape(emit("index_put", flat, [places], values, accumulate, to=input.scalar_type), input.shape)


@family.define("aten::put.out", decomposition=_flat_put_parts)
def put(input: Array, index: Array, source: Array, accumulate: bool) -> Array:
    if index.size != source.size:
        raise InvalidArgument(f"there are {index.size} indices for {source.size} values")
    return index_put_in_place(input.flatten(), [index.ravel()], source.ravel(), accumulate).reshape(input.shape)


def _scattered_shape(checks: Checks, input: Shaped, dim: int, index: Shaped, src: Shaped) -> Shape:
    if 0 in gathered_shape(checks, input, dim, index):
        return input.shape
    checks.require(max(src.rank, 1) == max(index.rank, 1))
    for wanted, size in zip(index.shape or (1,), src.shape or (1,)):
        checks.require(at_most(wanted, size), "the index has size {} where the source has only {}", wanted, size)
    return input.shape


@family.define("aten::scatter.src_out", shape=_scattered_shape)
def scatter(input: Array, dim: int, index: Array, src: Array) -> Array:
    return _scatter(input, dim, index, src, None)


def _scatter_parts(
    emit: Emitter, input: Shaped, dim: int, index: Shaped, src: Shaped | float | Expr, *, reduce: str | None = None
) -> Shaped:
    if not isinstance(src, Shaped):
        src = emit("full", list(index.shape), src, to=input.scalar_type)
    if reduce is None:
        return emit("scatter.src_out", input, dim, index, src, to=input.scalar_type)
    return emit("scatter_reduce.two_out", input, dim, index, src, reduce, True, to=input.scalar_type)


@family.define("aten::scatter.value_out", decomposition=_scatter_parts)
def scatter_value(input: Array, dim: int, index: Array, value: Operand) -> Array:
    return _scatter(input, dim, index, np.broadcast_to(value, index.shape), None)


@family.define("aten::scatter.reduce_out", decomposition=_scatter_parts)
def scatter_combining(input: Array, dim: int, index: Array, src: Array, reduce: str) -> Array:
    return _scatter(input, dim, index, src, reduce)


@family.define("aten::scatter.value_reduce_out", decomposition=_scatter_parts)
def scatter_value_combining(input: Array, dim: int, index: Array, value: Operand, reduce: str) -> Array:
    return _scatter(input, dim, index, np.broadcast_to(value, index.shape), reduce)


def _scatter_add_parts(emit: Emitter, input: Shaped, dim: int, index: Shaped, src: Shaped) -> Shaped:
    return _scatter_parts(emit, input, dim, index, src, reduce="sum")


@family.define("aten::scatter_add.out", decomposition=_scatter_add_parts)
def scatter_add(input: Array, dim: int, index: Array, src: Array) -> Array:
    return _scatter(input, dim, index, src, "sum")


def _mean_parts(
    emit: Emitter, input: Shaped, dim: int, index: Shaped, src: Shaped, reduce: str, include_self: bool
) -> Shaped | None:
    if reduce != "mean":
        return None
    terms = emit.cast(src, input.scalar_type)
    start, terms = map(emit.floats, (input, terms)) if are_floats(input) else (input, terms)
    sums = emit("scatter_reduce.two_out", start, dim, index, terms, "sum", include_self, to=start.scalar_type)
    own, ones = (emit("full", list(like.shape), 1, to=ScalarType.INT64) for like in (input, index))
    counts = emit("scatter_reduce.two_out", own, dim, index, ones, "sum", include_self)
    if are_floats(input):
        return emit("div", sums, counts)
    return emit("div.out_mode", emit.cast(sums, ScalarType.INT64), counts, "floor")


@family.define("aten::scatter_reduce.two_out", shape=_scattered_shape, decomposition=_mean_parts)
def scatter_reduce(input: Array, dim: int, index: Array, src: Array, reduce: str, include_self: bool) -> Array:
    return _scatter(input, dim, index, src, reduce, include_self)


def _index_reduce_parts(
    emit: Emitter, input: Shaped, dim: int, index: Shaped, source: Shaped, reduce: str, include_self: bool
) -> Shaped:
    sizes, count = input.shape or (1,), product(index.shape)
    axis = emit.axis(dim, len(sizes))
    shape = emit.same(source.shape or (1,), with_size(sizes, axis, count))
    spread = emit("expand_copy", emit.reshape(index, with_size((1,) * len(sizes), axis, count)), list(shape), False)
    return emit("scatter_reduce.two_out", input, dim, spread, source, reduce, include_self, to=input.scalar_type)


@family.define("aten::index_reduce.out", decomposition=_index_reduce_parts)
def index_reduce(input: Array, dim: int, index: Array, source: Array, reduce: str, include_self: bool) -> Array:
    axis = axis_of(dim, input.ndim)
    require_room(*input.shape[:axis], index.size, *input.shape[axis + 1 :])
    subscript = along(axis, checked_indices(index.reshape(-1), np.atleast_1d(input).shape[axis]))
    return _combine(input, subscript, np.atleast_1d(source), reduce, include_self)


def _scatter(input: Array, dim: int, index: Array, src: Array, reduce: str | None, include_self: bool = True) -> Array:
    axis = axis_of(dim, input.ndim)
    if index.size == 0:
        return input
    index, src = np.atleast_1d(index, src)
    if src.ndim != index.ndim or any(have < need for have, need in zip(src.shape, index.shape)):
        raise InvalidArgument(f"an index of shape {list(index.shape)} does not fit src of shape {list(src.shape)}")
    subscript = subscript_along(input.shape or (1,), axis, index)
    return _combine(input, subscript, src[tuple(map(slice, index.shape))], reduce, include_self)


def _combine(input: Array, subscript: tuple[Any, ...], values: Array, reduce: str | None, include_self: bool) -> Array:
    """A copy of `input` with the values reduced into the subscript's elements, or else assigned to them."""
    result, values = np.array(widen(input), ndmin=1), widen(values, input.dtype)
    if reduce is None:
        result[subscript] = values
        return result.reshape(input.shape)
    if reduce not in _REDUCTIONS:
        raise InvalidArgument(f"reduce must be one of {', '.join(_REDUCTIONS)}, got {reduce!r}")
    reduction = _REDUCTIONS[reduce]
    if not include_self:
        # A maximum or minimum has no identity, but may start from any of its own values.
        result[subscript] = values if reduction.identity is None else reduction.identity
    reduction.at(result, subscript, values)
    if reduce == "mean":
        counts = np.full(result.shape, include_self, np.intp)
        np.add.at(counts, subscript, 1)
        result = (np.divide if result.dtype.kind in "fc" else np.floor_divide)(result, np.maximum(counts, 1))
    return result.reshape(input.shape)
