"""Convolution in any number of dimensions, its transpose and its gradients, as matrix products."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced, require_room
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen
from pte.kernels.reference.windows import Window, checked_windows, per_axis, trailing, windows_of
from pte.kernels.shapes import Shaped, require_shape
from pte.kernels.symbolic import Dim, Shape, less, product

family = Family("Convolution")

# Unfolding multiplies an image's size by the kernel's, so it is done in bands of about this many elements.
_BAND_ELEMENTS = 1 << 21


def _interior(windows: list[Window], sizes: Sequence[int]) -> tuple[slice, ...]:
    """Where an image of these sizes lies within its padding."""
    return (slice(None), slice(None), *(slice(window.padding, window.padding + n) for window, n in zip(windows, sizes)))


def _patches(image: Array, windows: list[Window], counts: Sequence[int]) -> Array:
    """The windows of a zero-padded image, as a view of shape [batch, channel, *kernel, *counts]."""
    rank, sizes = len(windows), image.shape[2:]
    if any(window.padding for window in windows):
        padded_sizes = [n + 2 * window.padding for window, n in zip(windows, sizes)]
        require_room(*image.shape[:2], *padded_sizes)
        padded = np.zeros((*image.shape[:2], *padded_sizes), image.dtype)
        padded[_interior(windows, sizes)] = image
        image = padded
    spatial = tuple(range(2, 2 + rank))
    everywhere = sliding_window_view(image, tuple(window.span for window in windows), spatial)
    places = (slice(0, count * window.stride, window.stride) for window, count in zip(windows, counts))
    taps = (slice(None, None, window.dilation) for window in windows)
    return np.asarray(np.moveaxis(everywhere[trailing(*places, *taps)], spatial, range(-rank, 0)))


def _matrices(array: Array, groups: int, rank: int) -> Array:
    """[batch, channel, ..., *spatial] as a matrix per image and group, with a column per place."""
    require_room(*array.shape)
    rows = math.prod(array.shape[1:-rank]) // groups
    return np.ascontiguousarray(array).reshape(len(array), groups, rows, math.prod(array.shape[-rank:]))


def _filters(weight: Array, groups: int) -> Array:
    return np.ascontiguousarray(weight).reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _gather(image: Array, weight: Array, windows: list[Window], groups: int, counts: Sequence[int]) -> Array:
    """Ordinary convolution. A 1x1 kernel unfolds without a copy; a depthwise one is a row times a matrix."""
    rank, patches, filters = len(windows), _patches(image, windows, counts), _filters(weight, groups)
    row = math.prod(counts[1:])
    require_room(len(image), len(weight), *counts)
    result = np.empty((len(image), *filters.shape[:2], counts[0] * row), image.dtype)
    band = max(_BAND_ELEMENTS * counts[0] // max(patches.size, 1), 1)
    for top in paced(range(0, counts[0], band)):
        columns = _matrices(patches[trailing(slice(top, top + band), *[slice(None)] * (rank - 1))], groups, rank)
        np.matmul(filters, columns, out=result[..., top * row : (top + band) * row])
    return result.reshape(len(image), len(weight), *counts)


def _scatter(image: Array, weight: Array, windows: list[Window], groups: int, sizes: Sequence[int]) -> Array:
    """Transposed convolution: each of the kernel's taps adds a shifted, spread image to the result.

    As in PyTorch, each share and each sum is rounded to the image's type.
    """
    dtype, image = image.dtype, widen(image)
    weight = widen(weight, image.dtype)
    counts, channels = image.shape[2:], weight.shape[1] * groups
    canvas_sizes = [max((m - 1) * w.stride + w.span, w.padding + n) for w, m, n in zip(windows, counts, sizes)]
    require_room(len(image), channels, *canvas_sizes)
    canvas = np.zeros((len(image), channels, *canvas_sizes), image.dtype)
    columns = _matrices(image, groups, len(windows))
    for tap in paced(np.ndindex(weight.shape[2:])):
        places = (
            slice(t * w.dilation, t * w.dilation + m * w.stride, w.stride) for w, m, t in zip(windows, counts, tap)
        )
        share = _filters(weight[trailing(*tap)], groups).swapaxes(1, 2) @ columns
        covered = canvas[trailing(*places)]
        covered += widen(share.reshape(covered.shape), dtype)
        covered[...] = widen(covered, dtype)
    return canvas[_interior(windows, sizes)]


def _fitting_windows(
    input: Array,
    weight: Array,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    groups: int,
) -> list[Window]:
    fits = input.ndim == weight.ndim > 2 and groups > 0 and len(weight) % groups == 0
    if not fits or input.shape[1] != (len(weight) if transposed else weight.shape[1] * groups):
        raise InvalidArgument(
            f"an input of shape {list(input.shape)} does not fit weights {list(weight.shape)} with groups={groups}"
        )
    return windows_of(input.ndim - 2, weight.shape[2:], stride or [1], padding, dilation)


def convolution_shape(
    checks: Checks,
    input: Shaped,
    weight: Shaped,
    bias: Shaped | None,
    *,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool = False,
    output_padding: Sequence[int] = (),
    groups: int,
) -> Shape:
    checks.require(input.rank == weight.rank >= 3 and groups > 0 and bool(stride) and not weight.is_dynamic)
    first, second, *size = weight.bound
    checks.require(first % groups == 0 and first * second > 0)
    takes, gives = (first, second * groups) if transposed else (second * groups, first)
    checks.equal(input.shape[1], takes, "the input has {} channels, and the weight takes {}")
    require_shape(checks, (gives,), bias)
    windows, lengths = checked_windows(len(size), size, stride, padding, dilation), input.shape[2:]
    if not transposed:
        return (input.shape[0], gives, *[window.checked_count(checks, n) for n, window in zip(lengths, windows)])
    extra = list(output_padding) * (len(windows) if len(output_padding) == 1 else 1)
    checks.require(
        len(extra) == len(windows) and all(0 <= n < max(w.stride, w.dilation) for n, w in zip(extra, windows))
    )
    sizes = [(n - 1) * w.stride - 2 * w.padding + w.span + more for n, w, more in zip(lengths, windows, extra)]
    for length, result in zip(lengths, sizes):
        checks.require(less(0, length) * less(0, result), "an input of size {} gives no output", length)
    return (input.shape[0], gives, *sizes)


def convolution_cost(result: Shape, input: Shape, weight: Shape, *, transposed: bool = False) -> Dim:
    return product((*(input if transposed else result), *weight[1:]))


@family.define("aten::convolution.out", shape=convolution_shape, cost=convolution_cost)
def convolution(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Array:
    windows = _fitting_windows(input, weight, stride, padding, dilation, transposed, groups)
    sizes = input.shape[2:]
    if transposed:
        extras = per_axis("output_padding", output_padding or [0], len(windows))
        grown = [(n - 1) * w.stride + w.span - 2 * w.padding + extra for w, n, extra in zip(windows, sizes, extras)]
        if min(grown) < 0:
            raise InvalidArgument(f"padding {list(padding)} leaves no output for an input of shape {list(input.shape)}")
        result = _scatter(input, weight, windows, groups, grown)
    else:
        image, counts = widen(input), [window.count(n) for window, n in zip(windows, sizes)]
        result = _gather(image, widen(weight, image.dtype), windows, groups, counts)
    if bias is not None:
        result += widen(bias, result.dtype).reshape(result.shape[1], *[1] * len(windows))
    return result


@family.define("aten::convolution_backward.out")
def convolution_backward(
    grad_output: Array,
    input: Array,
    weight: Array,
    bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    output_mask: list[bool],
) -> list[Array | None]:
    windows = _fitting_windows(input, weight, stride, padding, dilation, transposed, groups)
    gradient, image, rank = widen(grad_output), widen(input), len(windows)

    def for_input() -> Array:
        return (_gather if transposed else _scatter)(gradient, widen(weight), windows, groups, input.shape[2:])

    def for_weight() -> Array:
        windowed, placed = (gradient, image) if transposed else (image, gradient)
        columns = _matrices(_patches(windowed, windows, placed.shape[2:]), groups, rank)
        require_room(max(len(placed), len(columns)), placed.shape[1], columns.shape[2])
        return np.reshape((_matrices(placed, groups, rank) @ columns.swapaxes(2, 3)).sum(0), weight.shape)

    def for_bias() -> Array:
        return np.asarray(gradient.sum((0, *range(2, gradient.ndim))))

    return [compute() if wanted else None for compute, wanted in zip((for_input, for_weight, for_bias), output_mask)]
