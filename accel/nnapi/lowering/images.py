"""Pooling and resizing, on channels-last images."""

from collections.abc import Sequence
from typing import Any

from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import FeatureLevel, Fuse, Operation
from pte.accel.nnapi.lowering.arithmetic import multiply
from pte.accel.nnapi.lowering.movement import padded
from pte.accel.nnapi.tensors import View, in_order
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.graph.vocabulary import TO_CHANNELS_LAST
from pte.kernels.reference.windows import Window, even_windows, windows_of

lowerings = Handlers()

Borders = Sequence[tuple[int, int]]


@lowerings.on("max_pool2d_with_indices")
def max_pool(
    builder: ModelBuilder,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil: bool,
) -> View:
    windows = windows_of(2, size, stride, padding, dilation)
    if any(window.span != window.size for window in windows):
        raise Refusal("it has no dilated pooling")
    return _pooled(builder, Operation.MAX_POOL_2D, builder.floats(input), windows, _borders(builder, input, windows))


@lowerings.on("avg_pool2d")
def average_pool(
    builder: ModelBuilder,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> View:
    """NNAPI divides by the count of real elements, so padding that counts is made real."""
    if divisor == 0:
        raise Refusal("its divisor is zero")
    windows = windows_of(2, size, stride, padding, [1])
    borders = _borders(builder, input, windows)
    real = (
        borders
        if divisor
        else [(before * counts_padding, min(before, after) * counts_padding) for before, after in borders]
    )
    image = padded(builder, builder.floats(input), [*[(0, 0)] * (input.rank - 2), *real])
    rest = [(whole[0] - part[0], whole[1] - part[1]) for whole, part in zip(borders, real)]
    result = _pooled(builder, Operation.AVERAGE_POOL_2D, image, windows, rest)
    return multiply(builder, result, windows[0].size * windows[1].size / divisor if divisor else 1)


@lowerings.on("_adaptive_avg_pool2d")
def adaptive_pool(builder: ModelBuilder, input: Value, size: list[int]) -> View:
    windows = even_windows(input.bound[-2:], size)
    if windows is None:
        raise Refusal("its windows may differ in size")
    return _pooled(builder, Operation.AVERAGE_POOL_2D, builder.floats(input), windows, [(0, 0)] * 2)


@lowerings.on("upsample_nearest2d.vec_out")
def resize_nearest(builder: ModelBuilder, input: Value, size: Any, scales: list[float] | None) -> View:
    return _resized(builder, Operation.RESIZE_NEAREST_NEIGHBOR, input, scales)


@lowerings.on("upsample_bilinear2d.vec_out")
def resize_bilinear(
    builder: ModelBuilder, input: Value, size: Any, align_corners: bool, scales: list[float] | None
) -> View:
    builder.require_level(FeatureLevel.LEVEL_4, "PyTorch's way of placing pixels")
    aligns = bool(align_corners)
    return _resized(builder, Operation.RESIZE_BILINEAR, input, None if aligns else scales, aligns, not aligns)


def _resized(
    builder: ModelBuilder, operation: Operation, input: Value, scales: list[float] | None, *options: bool
) -> View:
    shape = builder.shape
    if any(length * scale != out for length, scale, out in zip(input.bound[2:], scales or (), shape[2:])):
        raise Refusal("its scale is not the ratio of the sizes")
    image = builder.arranged(builder.floats(input), TO_CHANNELS_LAST)
    result = builder.preserving(
        operation, in_order(shape, TO_CHANNELS_LAST), image, shape[3], shape[2], False, *options
    )
    return View(result, shape, TO_CHANNELS_LAST)


def _borders(builder: ModelBuilder, input: Value, windows: Sequence[Window]) -> Borders:
    """How far the first and last windows reach outside the image."""
    return [
        (window.padding, max(window.overhang(length, count), 0))
        for window, length, count in zip(windows, input.bound[-2:], builder.shape[-2:])
    ]


def _pooled(
    builder: ModelBuilder, operation: Operation, view: View, windows: Sequence[Window], borders: Borders
) -> View:
    (down, across), shape = windows, (1, *builder.shape)[-4:]
    image = builder.arranged(view.with_rank(4), TO_CHANNELS_LAST)
    options = (*borders[1], *borders[0], across.stride, down.stride, across.size, down.size, Fuse.NONE)
    result = builder.preserving(operation, in_order(shape, TO_CHANNELS_LAST), image, *options)
    return builder.reshaped(View(result, shape, TO_CHANNELS_LAST), builder.shape)
