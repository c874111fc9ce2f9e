"""Operators for which a mask, or a list of repeats, decides how many elements there are."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import require_broadcast, require_room
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.shapes import INDEX_TYPES, Shaped, nonzero_count
from pte.kernels.symbolic import Dim, Shape, at_most, maximum, product

family = Family("Masks and repeats")

# As PTE_HUGE in the engine. No tensor is so long.
_MOST_REPEATS = 2**61


@family.define("pte::count_nonzero", internal=True)
def count_nonzero(input: Array) -> int:
    return int(np.count_nonzero(input))


def _nonzero_shape(checks: Checks, input: Shaped) -> Shape:
    return (nonzero_count(checks, input), input.rank)


@family.define("aten::nonzero.out", shape=_nonzero_shape, results=(ScalarType.INT64,))
def nonzero(input: Array) -> Array:
    return np.argwhere(input)


def _static_nonzero_shape(checks: Checks, input: Shaped, size: Dim) -> Shape:
    return (size, input.rank)


@family.define("aten::nonzero_static.out", shape=_static_nonzero_shape, results=(ScalarType.INT64,))
def nonzero_static(input: Array, size: int, fill_value: int) -> Array:
    require_room(size, input.ndim)
    result = np.full((size, input.ndim), fill_value, np.int64)
    found = nonzero(input)[:size]
    result[: len(found)] = found
    return result


def _picked_count(checks: Checks, mask: Shaped, shape: Shape) -> Dim:
    """Once the mask is broadcast to that shape."""
    sizes = zip(shape, (*[1] * (len(shape) - mask.rank), *mask.shape))
    return nonzero_count(checks, mask) * product(size // maximum(own, 1) for size, own in sizes if size != own)


def _selected_shape(checks: Checks, input: Shaped, mask: Shaped) -> Shape:
    return (_picked_count(checks, mask, checks.plannable(checks.broadcast(input.shape, mask.shape))),)


@family.define("aten::masked_select.out", shape=_selected_shape)
def masked_select(input: Array, mask: Array) -> Array:
    require_broadcast(input, mask)
    input, mask = np.broadcast_arrays(input, mask.astype(np.bool_, copy=False))
    return np.asarray(input[mask])


def _scattered_shape(checks: Checks, input: Shaped, mask: Shaped, source: Shaped) -> Shape:
    shape = checks.broadcast(input.shape, mask.shape)
    count, available = _picked_count(checks, mask, shape), product(source.shape)
    checks.require(at_most(count, available), "the mask selects {} elements, but source has {}", count, available)
    return shape


@family.define("aten::masked_scatter.out", shape=_scattered_shape)
def masked_scatter(input: Array, mask: Array, source: Array) -> Array:
    require_broadcast(input, mask)
    input, mask = np.broadcast_arrays(input, mask.astype(np.bool_, copy=False))
    count = np.count_nonzero(mask)
    if count > source.size:
        raise InvalidArgument(f"the mask selects {count} elements, but source has {source.size}")
    result = input.copy()
    result[mask] = source.reshape(-1)[:count]
    return result


@family.define("pte::total_repeats", internal=True)
def total_repeats(repeats: Array) -> int:
    if (repeats < 0).any():
        raise InvalidArgument("repeats must not be negative")
    return _MOST_REPEATS if repeats.sum(dtype=np.float64) >= _MOST_REPEATS else int(repeats.sum(dtype=np.int64))


def _interleaved_shape(checks: Checks, repeats: Shaped, output_size: Dim | None) -> Shape:
    checks.require(repeats.rank <= 1 and repeats.scalar_type in INDEX_TYPES)
    total = checks.measure("pte::total_repeats", repeats, _MOST_REPEATS)
    if output_size is None:
        return (total,)
    checks.equal(total, output_size, "the repeats add up to {}, but output_size is {}")
    return (output_size,)


@family.define("aten::repeat_interleave.Tensor_out", shape=_interleaved_shape)
def repeat_interleave(repeats: Array, output_size: int | None) -> Array:
    total = total_repeats(repeats)
    require_room(total)
    if output_size not in (None, total):
        raise InvalidArgument(f"the repeats add up to {total}, but output_size is {output_size}")
    return np.repeat(np.arange(repeats.size), repeats.astype(np.intp))
