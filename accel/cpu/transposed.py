"""Transposed convolution, as a plain one that gives each phase of the stride its own channels."""

import numpy as np

from pte.accel.cpu import packing
from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_epilogue
from pte.accel.cpu.product import Geometry, Pixels, channels_last, emit_product
from pte.accel.cpu.view import View
from pte.core.dtypes import Array
from pte.core.record import replace
from pte.graph.constant import Constant
from pte.graph.shapes.windows import Window


def convolve(
    builder: Builder, image: View, filters: Constant, bias: Constant | None, groups: int, geometry: Geometry
) -> View:
    """Before cropping, output stride * q + r is the sum over t of input q - t times tap stride * t + r."""
    batch, _, *sizes = geometry.out
    inputs, group_outputs = filters.shape[:2]
    outputs = groups * group_outputs
    windows, order = geometry.windows, channels_last(image.rank)
    strides = [window.stride for window in windows]
    phases = int(np.prod(strides))
    plain = [_plain_window(window) for window in windows]
    counts = [(size + window.padding + window.stride - 1) // window.stride for size, window in zip(sizes, windows)]

    shape = (outputs * phases, inputs // groups, *(window.size for window in plain))
    by_phase = Constant.computed(packing.FLOAT32, shape, _filters_by_phase, filters, groups, tuple(windows))
    shifts = bias and Constant.computed(packing.FLOAT32, shape[:1], _bias_by_phase, bias, groups, phases)
    weights = packing.float_weights(by_phase, shifts, builder.target.panel, groups)
    pixels = Pixels(builder.dense(image, order), inputs * 4, inputs // groups * 4)
    wide = builder.allocate((batch, shape[0], *counts), order=order)
    emit_product(
        builder, wide, pixels, weights, Geometry(image.shape, wide.shape, plain), absorb_epilogue(builder, None)
    )

    # [batch, *counts, group, *phases, channel] to [batch, count, phase, ..., group, channel]
    axes = len(windows)
    split = builder.reshaped(wide.permuted(order), (batch, *counts, groups, *strides, group_outputs))
    pairs = [axis for index in range(1, axes + 1) for axis in (index, index + axes + 1)]
    woven = builder.dense(split.permuted([0, *pairs, axes + 1, split.rank - 1]))
    result = builder.reshaped(woven, (batch, *(count * stride for count, stride in zip(counts, strides)), outputs))
    for axis, (size, window) in enumerate(zip(sizes, windows), 1):
        result = result.narrowed(axis, window.padding, size)
    return result.permuted([0, axes + 1, *range(1, axes + 1)])


def _plain_window(window: Window) -> Window:
    if window.stride == 1:
        return replace(window, padding=window.span - 1)
    taps = -(-window.span // window.stride)
    return Window(taps, padding=taps - 1)


def _filters_by_phase(filters: Array, groups: int, windows: tuple[Window, ...]) -> Array:
    """[inputs, group outputs, *window] as [group, *phases, group outputs, group inputs, *taps], taps reversed."""
    plain = [_plain_window(window) for window in windows]
    spread = np.zeros((*filters.shape[:2], *(p.size * w.stride for p, w in zip(plain, windows))), filters.dtype)
    spread[(..., *(slice(0, w.span, w.dilation) if w.stride > 1 else slice(None) for w in windows))] = filters
    split = spread.reshape(
        groups, -1, filters.shape[1], *(n for p, w in zip(plain, windows) for n in (p.size, w.stride))
    )
    taps, phases = range(3, split.ndim, 2), range(4, split.ndim, 2)
    return np.flip(split, tuple(taps)).transpose(0, *phases, 2, 1, *taps)


def _bias_by_phase(bias: Array, groups: int, phases: int) -> Array:
    return bias.reshape(groups, 1, -1).repeat(phases, 1)
