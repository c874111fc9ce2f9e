"""Maximum and average pooling, with fixed, adaptive or fractional windows, and the gradients.

A window is a box, so every pool is done one axis at a time.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import paced, require_broadcast, require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import along, checked_indices
from pte.kernels.reference.promotion import widen
from pte.kernels.reference.windows import MAX_PARAMETER, Window, checked_windows, per_axis, trailing, windows_of
from pte.kernels.shapes import Shaped, are_floats
from pte.kernels.symbolic import Shape, less, product

family = Family("Pooling")

Located = tuple[Array, Array]


@record(frozen=True)
class _Taps:
    """The windows along one axis. Both tables are [tap, window]."""

    positions: Array
    real: Array  # False for padding, and past the end of a short window.
    area: Array  # What each window's average divides by.


def _spatial(input: Array, rank: int) -> tuple[int, ...]:
    if input.ndim not in (rank + 1, rank + 2) or 0 in input.shape[-rank:]:
        raise InvalidArgument(f"expected [batch,] channels and {rank} non-empty dims, got shape {list(input.shape)}")
    return input.shape[-rank:]


def _sliding(input: Array, windows: list[Window], ceil_mode: bool, count_padding: bool = False) -> list[_Taps]:
    axes = []
    for size, window in zip(_spatial(input, len(windows)), windows):
        require_room(window.count(size, ceil_mode), window.size)
        starts = np.arange(window.count(size, ceil_mode)) * window.stride - window.padding
        positions = starts + np.arange(window.size)[:, None] * window.dilation
        real = (positions >= 0) & (positions < size)
        axes.append(_Taps(positions, real, (positions < size + window.padding if count_padding else real).sum(0)))
    return axes


def _adaptive(input: Array, output_size: Sequence[int], rank: int) -> list[_Taps]:
    axes = []
    for size, count in zip(_spatial(input, rank), per_axis("output_size", output_size, rank)):
        require_room(2 * count + size)
        edges = np.arange(count + 1, dtype=np.int64) * size
        starts, stops = edges[:-1] // count, -(-edges[1:] // count)
        positions = starts + np.arange((stops - starts).max(initial=1))[:, None]
        axes.append(_Taps(positions.astype(np.intp), positions < stops, stops - starts))
    return axes


def _taps(values: Array, table: _Taps, axis: int, padding: float) -> Array:
    """`values` with the (negative) axis replaced by two: tap and window."""
    require_room(values.size // values.shape[axis], table.positions.size)
    taps = values.take(table.positions, axis, mode="clip")
    taps[trailing(~table.real, *[slice(None)] * (-1 - axis))] = padding
    return taps


def _maxima(input: Array, axes: list[_Taps]) -> Located:
    """Each window's maximum and its flat spatial index: that of the last NaN, or else the first of equals."""
    values, sizes = widen(input), input.shape[-len(axes) :]
    lowest = -np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min
    nowhere = math.prod(sizes)
    indices = np.arange(nowhere, dtype=np.min_scalar_type(nowhere)).reshape(sizes)
    for axis in range(-len(axes), 0):
        taps, places = _taps(values, axes[axis], axis, lowest), _taps(indices, axes[axis], axis, nowhere)
        values = taps.max(axis - 1)
        beaten = taps != np.expand_dims(values, axis - 1)
        indices = np.maximum(places, beaten * places.dtype.type(nowhere)).min(axis - 1)
        if (undefined := np.isnan(values)).any():
            indices = np.where(undefined, (places * np.isnan(taps)).max(axis - 1), indices)
    return values, indices.astype(np.int64)


def _divisors(axes: list[_Taps], override: int | None) -> Array:
    if override == 0:
        raise InvalidArgument("divisor_override must not be 0")
    require_room(*(len(table.area) for table in axes))
    return np.asarray(override or reduce(np.multiply.outer, (table.area for table in axes)))


def _averages(input: Array, axes: list[_Taps], divisor_override: int | None = None) -> Array:
    sums, divisors = widen(input), _divisors(axes, divisor_override)
    for axis in range(-len(axes), 0):
        sums = _taps(sums, axes[axis], axis, 0).sum(axis - 1)
    if sums.dtype.kind in "iu":
        return np.asarray((sums - np.fmod(sums, divisors)) // divisors)
    return np.asarray(sums / divisors.astype(sums.dtype))


def _average_gradient(grad_output: Array, input: Array, axes: list[_Taps], override: int | None = None) -> Array:
    divisors = _divisors(axes, override)
    require_broadcast(grad_output, divisors)
    shares = widen(grad_output) / divisors
    for axis, table in enumerate(axes, input.ndim - len(axes)):
        require_room(*shares.shape[:axis], input.shape[axis] + table.positions.size, *shares.shape[axis + 1 :])
        spread = np.zeros((*input.shape[: axis + 1], *shares.shape[axis + 1 :]), shares.dtype)
        np.add.at(spread, along(axis, table.positions[table.real]), shares.take(table.real.nonzero()[1], axis))
        shares = spread
    return np.asarray(shares)


def _maximum_gradient(grad_output: Array, input: Array, indices: Array, rank: int) -> Array:
    if grad_output.shape != indices.shape or indices.shape[:-rank] != input.shape[:-rank]:
        shapes = [list(array.shape) for array in (grad_output, indices, input)]
        raise InvalidArgument("a gradient {} and indices {} do not fit an input {}".format(*shapes))
    planes, area = input.shape[:-rank], math.prod(_spatial(input, rank))
    origins = np.arange(math.prod(planes)).reshape(*planes, *[1] * rank) * area
    targets = origins + checked_indices(indices, area)
    return np.bincount(targets.reshape(-1), grad_output.reshape(-1), input.size).reshape(input.shape)


def _fractional_starts(size: int, kernel: int, count: int, sample: Array) -> Array:
    step = sample.dtype.type(size - kernel) / sample.dtype.type(max(count - 1, 1))
    starts = ((np.arange(count, dtype=sample.dtype) + sample) * step).astype(np.intp) - int(sample * step)
    starts[-1:] = size - kernel
    if count + kernel - 1 > size or ((starts < 0) | (starts > size - kernel)).any():
        raise InvalidArgument(f"cannot place {count} windows of {kernel} in {size} elements from a sample of {sample}")
    return np.asarray(starts)


def _define_pools(rank: int) -> None:
    def pooled_shape(
        checks: Checks,
        input: Shaped,
        kernel_size: list[int],
        stride: list[int],
        padding: list[int],
        *,
        dilation: Sequence[int] = (),
        ceil_mode: bool,
    ) -> Shape:
        windows = checked_windows(rank, kernel_size, stride, padding, dilation)
        checks.require(input.rank - rank in (1, 2) and all(2 * window.padding <= window.size for window in windows))
        counts = (window.checked_count(checks, n, ceil_mode) for n, window in zip(input.shape[-rank:], windows))
        return (*input.shape[:-rank], *counts)

    def adaptive_shape(checks: Checks, input: Shaped, output_size: list[int]) -> Shape:
        checks.require(input.rank - rank in (1, 2) and len(output_size) == rank and max(output_size) <= MAX_PARAMETER)
        for size in input.shape[-rank:]:
            checks.require(less(0, size), "an empty image cannot be pooled")
        return (*input.shape[:-rank], *output_size)

    @family.define(f"aten::max_pool{rank}d_with_indices.out", shape=pooled_shape, results=(None, ScalarType.INT64))
    def max_pool(
        input: Array,
        kernel_size: list[int],
        stride: list[int],
        padding: list[int],
        dilation: list[int],
        ceil_mode: bool,
    ) -> Located:
        return _maxima(input, _sliding(input, windows_of(rank, kernel_size, stride, padding, dilation), ceil_mode))

    def maximum_gradient_parts(emit: Emitter, grad_output: Shaped, input: Shaped, *, indices: Shaped) -> Shaped:
        emit.require(are_floats(grad_output) and input.rank - rank in (1, 2) and indices.rank == input.rank)
        emit.same(grad_output.shape, indices.shape)
        planes = product(emit.same(input.shape[:-rank], indices.shape[:-rank]))
        gradient = emit.floats(grad_output)
        flat = (emit.reshape(x, (planes, product(indices.shape[-rank:]))) for x in (indices, gradient))
        zeros = emit("full", [planes, product(input.shape[-rank:])], 0, to=gradient.scalar_type)
        return emit.reshape(emit("scatter_add", zeros, 1, *flat), input.shape)

    @family.define(f"aten::max_pool{rank}d_with_indices_backward.grad_input", decomposition=maximum_gradient_parts)
    def max_pool_backward(
        grad_output: Array,
        input: Array,
        kernel_size: list[int],
        stride: list[int],
        padding: list[int],
        dilation: list[int],
        ceil_mode: bool,
        indices: Array,
    ) -> Array:
        return _maximum_gradient(grad_output, input, indices, rank)

    @family.define(f"aten::avg_pool{rank}d.out", shape=pooled_shape)
    def avg_pool(
        input: Array,
        kernel_size: list[int],
        stride: list[int],
        padding: list[int],
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> Array:
        axes = _sliding(input, windows_of(rank, kernel_size, stride, padding, []), ceil_mode, count_include_pad)
        return _averages(input, axes, divisor_override)

    @family.define(f"aten::avg_pool{rank}d_backward.grad_input")
    def avg_pool_backward(
        grad_output: Array,
        input: Array,
        kernel_size: list[int],
        stride: list[int],
        padding: list[int],
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> Array:
        axes = _sliding(input, windows_of(rank, kernel_size, stride, padding, []), ceil_mode, count_include_pad)
        return _average_gradient(grad_output, input, axes, divisor_override)

    @family.define(f"aten::adaptive_max_pool{rank}d.out", shape=adaptive_shape, results=(None, ScalarType.INT64))
    def adaptive_max_pool(input: Array, output_size: list[int]) -> Located:
        return _maxima(input, _adaptive(input, output_size, rank))

    @family.define(f"aten::adaptive_max_pool{rank}d_backward.grad_input", decomposition=maximum_gradient_parts)
    def adaptive_max_pool_backward(grad_output: Array, input: Array, indices: Array) -> Array:
        return _maximum_gradient(grad_output, input, indices, rank)

    @family.define(f"aten::_adaptive_avg_pool{rank}d.out", shape=adaptive_shape)
    def adaptive_avg_pool(input: Array, output_size: list[int]) -> Array:
        return _averages(input, _adaptive(input, output_size, rank))

    @family.define(f"aten::_adaptive_avg_pool{rank}d_backward.out")
    def adaptive_avg_pool_backward(grad_output: Array, input: Array) -> Array:
        return _average_gradient(grad_output, input, _adaptive(input, grad_output.shape[-rank:], rank))

    @family.define(f"aten::fractional_max_pool{rank}d.output")
    def fractional_max_pool(
        input: Array, kernel_size: list[int], output_size: list[int], random_samples: Array
    ) -> Located:
        sizes, planes = _spatial(input, rank), input.shape[:-rank]
        kernels, counts = per_axis("kernel_size", kernel_size, rank), per_axis("output_size", output_size, rank)
        samples = random_samples if len(planes) == 2 else random_samples[0]
        if rank == 2:
            samples = samples[..., ::-1]  # In two dimensions, and not in three, the width's sample comes first.
        require_room(*planes, *counts)
        values, indices = np.empty((*planes, *counts), input.dtype), np.empty((*planes, *counts), np.int64)
        for plane in paced(np.ndindex(planes)):
            starts = map(_fractional_starts, sizes, kernels, counts, samples[plane])
            require_room(max(kernel * count for kernel, count in zip(kernels, counts)))
            tables = [first + np.arange(kernel)[:, None] for first, kernel in zip(starts, kernels)]
            axes = [_Taps(table, np.ones(table.shape, bool), np.asarray(len(table))) for table in tables]
            values[plane], indices[plane] = _maxima(input[plane], axes)
        return values, indices


_define_pools(2)
_define_pools(3)


def _tiled_shape(checks: Checks, input: Shaped, height: int, width: int) -> Shape:
    checks.require(input.rank >= 2 and min(height, width) > 0)
    return (*input.shape[:-2], input.shape[-2] // height, input.shape[-1] // width)


@family.define("pte::window_argmax", shape=_tiled_shape, results=(ScalarType.INT32,), internal=True)
def window_argmax(input: Array, height: int, width: int) -> Array:
    """Where the maximum is in each tile of the last two axes, counted down one column after another."""
    *planes, rows, columns = input.shape
    rows, columns = rows // height, columns // width
    tiles = input[..., : rows * height, : columns * width].reshape(*planes, rows, height, columns, width)
    return np.asarray(np.moveaxis(tiles, -3, -1).reshape(*planes, rows, columns, width * height).argmax(-1))
