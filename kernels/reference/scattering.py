"""Writing or accumulating into the elements that indices or masks name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, cast
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import require_broadcast, require_room
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.reference.dims import along, axis_of, checked_indices
from pte.kernels.reference.indexing import advanced_subscript, gathered_shape, indexed_shape, subscript_along
from pte.kernels.reference.promotion import Operand, widen
from pte.kernels.shapes import Shaped
from pte.kernels.symbolic import Shape, at_most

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


def _put_in_place_shapes(checks: Checks, input: Shaped, indices: list[Shaped | None], values: Shaped) -> list[Shape]:
    checks.expands(values.shape, indexed_shape(checks, input, indices))
    return []


@family.define("aten::index_put_", writes=["input"], shape=_put_in_place_shapes)
def index_put_in_place(input: Array, indices: Sequence[Array | None], values: Array, accumulate: bool) -> Array:
    subscript = advanced_subscript(input.shape, indices)
    values = cast(values, input.dtype)
    if accumulate:
        np.add.at(input, subscript, np.broadcast_to(values, input[subscript].shape))
    else:
        input[subscript] = values
    return input


def _put_shape(checks: Checks, input: Shaped, indices: list[Shaped | None], values: Shaped) -> Shape:
    """How many elements a mask picks is for the kernel to check."""
    if not any(tensor and tensor.scalar_type is ScalarType.BOOL for tensor in indices):
        picked = indexed_shape(checks, input, indices)
        checks.expands(values.shape, (*[1] * (values.rank - len(picked)), *picked))
    return input.shape


@family.define("aten::index_put.out", shape=_put_shape)
def index_put(input: Array, indices: Sequence[Array | None], values: Array, accumulate: bool) -> Array:
    return index_put_in_place(input.copy(), indices, values, accumulate)


@family.define("aten::put.out")
def put(input: Array, index: Array, source: Array, accumulate: bool) -> Array:
    if index.size != source.size:
        raise InvalidArgument(f"there are {index.size} indices for {source.size} values")
    return index_put_in_place(input.flatten(), [index.ravel()], source.ravel(), accumulate).reshape(input.shape)


@family.define("aten::masked_scatter.out")
def masked_scatter(input: Array, mask: Array, source: Array) -> Array:
    require_broadcast(input, mask)
    input, mask = np.broadcast_arrays(input, mask.astype(np.bool_, copy=False))
    count = np.count_nonzero(mask)
    if count > source.size:
        raise InvalidArgument(f"the mask selects {count} elements, but source has {source.size}")
    result = input.copy()
    result[mask] = source.reshape(-1)[:count]
    return result


def _scattered_shape(checks: Checks, input: Shaped, dim: int, index: Shaped, src: Shaped) -> Shape:
    checks.require(src.rank == index.rank)
    for wanted, size in zip(gathered_shape(checks, input, dim, index), src.shape):
        checks.require(at_most(wanted, size), "the index has size {} where the source has only {}", wanted, size)
    return input.shape


@family.define("aten::scatter.src_out", shape=_scattered_shape)
def scatter(input: Array, dim: int, index: Array, src: Array) -> Array:
    return _scatter(input, dim, index, src, None)


@family.define("aten::scatter.value_out")
def scatter_value(input: Array, dim: int, index: Array, value: Operand) -> Array:
    return _scatter(input, dim, index, np.broadcast_to(value, index.shape), None)


@family.define("aten::scatter.reduce_out")
def scatter_combining(input: Array, dim: int, index: Array, src: Array, reduce: str) -> Array:
    return _scatter(input, dim, index, src, reduce)


@family.define("aten::scatter.value_reduce_out")
def scatter_value_combining(input: Array, dim: int, index: Array, value: Operand, reduce: str) -> Array:
    return _scatter(input, dim, index, np.broadcast_to(value, index.shape), reduce)


@family.define("aten::scatter_add.out")
def scatter_add(input: Array, dim: int, index: Array, src: Array) -> Array:
    return _scatter(input, dim, index, src, "sum")


@family.define("aten::scatter_reduce.two_out")
def scatter_reduce(input: Array, dim: int, index: Array, src: Array, reduce: str, include_self: bool) -> Array:
    return _scatter(input, dim, index, src, reduce, include_self)


@family.define("aten::index_reduce.out")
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
