"""Convolution in any number of dimensions, its transpose and its gradients, as matrix products."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced, require_room
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen
from pte.kernels.reference.windows import Slide, per_axis, slides_of, trailing

family = Family("Convolution")

# Unfolding multiplies an image's size by the kernel's, so it is done in bands of about this many elements.
_BAND_ELEMENTS = 1 << 21


def _interior(slides: list[Slide], sizes: Sequence[int]) -> tuple[slice, ...]:
    """Where an image of these sizes lies within its padding."""
    return (slice(None), slice(None), *(slice(slide.padding, slide.padding + n) for slide, n in zip(slides, sizes)))


def _patches(image: Array, slides: list[Slide], counts: Sequence[int]) -> Array:
    """The windows of a zero-padded image, as a view of shape [batch, channel, *kernel, *counts]."""
    rank, sizes = len(slides), image.shape[2:]
    if any(slide.padding for slide in slides):
        padded_sizes = [n + 2 * slide.padding for slide, n in zip(slides, sizes)]
        require_room(*image.shape[:2], *padded_sizes)
        padded = np.zeros((*image.shape[:2], *padded_sizes), image.dtype)
        padded[_interior(slides, sizes)] = image
        image = padded
    spatial = tuple(range(2, 2 + rank))
    windows = sliding_window_view(image, tuple(slide.extent for slide in slides), spatial)
    places = (slice(0, count * slide.stride, slide.stride) for slide, count in zip(slides, counts))
    taps = (slice(None, None, slide.dilation) for slide in slides)
    return np.asarray(np.moveaxis(windows[trailing(*places, *taps)], spatial, range(-rank, 0)))


def _matrices(array: Array, groups: int, rank: int) -> Array:
    """[batch, channel, ..., *spatial] as a matrix per image and group, with a column per place."""
    require_room(*array.shape)
    rows = math.prod(array.shape[1:-rank]) // groups
    return np.ascontiguousarray(array).reshape(len(array), groups, rows, math.prod(array.shape[-rank:]))


def _filters(weight: Array, groups: int) -> Array:
    return np.ascontiguousarray(weight).reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _gather(image: Array, weight: Array, slides: list[Slide], groups: int, counts: Sequence[int]) -> Array:
    """Ordinary convolution. A 1x1 kernel unfolds without a copy; a depthwise one is a row times a matrix."""
    rank, patches, filters = len(slides), _patches(image, slides, counts), _filters(weight, groups)
    row = math.prod(counts[1:])
    require_room(len(image), len(weight), *counts)
    result = np.empty((len(image), *filters.shape[:2], counts[0] * row), image.dtype)
    band = max(_BAND_ELEMENTS * counts[0] // max(patches.size, 1), 1)
    for top in paced(range(0, counts[0], band)):
        columns = _matrices(patches[trailing(slice(top, top + band), *[slice(None)] * (rank - 1))], groups, rank)
        np.matmul(filters, columns, out=result[..., top * row : (top + band) * row])
    return result.reshape(len(image), len(weight), *counts)


def _scatter(image: Array, weight: Array, slides: list[Slide], groups: int, sizes: Sequence[int]) -> Array:
    """Transposed convolution: each of the kernel's taps adds a shifted, spread image to the result.

    As in PyTorch, each share and each sum is rounded to the image's type.
    """
    dtype, image = image.dtype, widen(image)
    weight = widen(weight, image.dtype)
    counts, channels = image.shape[2:], weight.shape[1] * groups
    canvas_sizes = [max((m - 1) * s.stride + s.extent, s.padding + n) for s, m, n in zip(slides, counts, sizes)]
    require_room(len(image), channels, *canvas_sizes)
    canvas = np.zeros((len(image), channels, *canvas_sizes), image.dtype)
    columns = _matrices(image, groups, len(slides))
    for tap in paced(np.ndindex(weight.shape[2:])):
        places = (
            slice(t * s.dilation, t * s.dilation + m * s.stride, s.stride) for s, m, t in zip(slides, counts, tap)
        )
        share = _filters(weight[trailing(*tap)], groups).swapaxes(1, 2) @ columns
        covered = canvas[trailing(*places)]
        covered += widen(share.reshape(covered.shape), dtype)
        covered[...] = widen(covered, dtype)
    return canvas[_interior(slides, sizes)]


def _checked_slides(
    input: Array,
    weight: Array,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    groups: int,
) -> list[Slide]:
    fits = input.ndim == weight.ndim > 2 and groups > 0 and len(weight) % groups == 0
    if not fits or input.shape[1] != (len(weight) if transposed else weight.shape[1] * groups):
        raise InvalidArgument(
            f"an input of shape {list(input.shape)} does not fit weights {list(weight.shape)} with groups={groups}"
        )
    return slides_of(input.ndim - 2, weight.shape[2:], stride or [1], padding, dilation)


@family.define("aten::convolution.out")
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
    slides = _checked_slides(input, weight, stride, padding, dilation, transposed, groups)
    sizes = input.shape[2:]
    if transposed:
        extras = per_axis("output_padding", output_padding or [0], len(slides))
        grown = [(n - 1) * s.stride + s.extent - 2 * s.padding + extra for s, n, extra in zip(slides, sizes, extras)]
        if min(grown) < 0:
            raise InvalidArgument(f"padding {list(padding)} leaves no output for an input of shape {list(input.shape)}")
        result = _scatter(input, weight, slides, groups, grown)
    else:
        image, counts = widen(input), [slide.count(n) for slide, n in zip(slides, sizes)]
        result = _gather(image, widen(weight, image.dtype), slides, groups, counts)
    if bias is not None:
        result += widen(bias, result.dtype).reshape(result.shape[1], *[1] * len(slides))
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
    slides = _checked_slides(input, weight, stride, padding, dilation, transposed, groups)
    gradient, image, rank = widen(grad_output), widen(input), len(slides)

    def for_input() -> Array:
        return (_gather if transposed else _scatter)(gradient, widen(weight), slides, groups, input.shape[2:])

    def for_weight() -> Array:
        windowed, placed = (gradient, image) if transposed else (image, gradient)
        columns = _matrices(_patches(windowed, slides, placed.shape[2:]), groups, rank)
        require_room(max(len(placed), len(columns)), placed.shape[1], columns.shape[2])
        return np.reshape((_matrices(placed, groups, rank) @ columns.swapaxes(2, 3)).sum(0), weight.shape)

    def for_bias() -> Array:
        return np.asarray(gradient.sum((0, *range(2, gradient.ndim))))

    return [compute() if wanted else None for compute, wanted in zip((for_input, for_weight, for_bias), output_mask)]
