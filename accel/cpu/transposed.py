"""Transposed convolution, as plain ones that give each phase of the stride its own channels.

Before cropping, output stride * q + r is a sum over the taps j with j * dilation = stride * t + r, of input q - t times
tap j. Phases r with the same values of t share a convolution. The others cannot join it with taps of zero, which would
turn an infinity outside their windows into NaN.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from pte.accel.cpu import packing
from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_epilogue
from pte.accel.cpu.product import Geometry, PackedWeights, Pixels, channels_last, emit_product
from pte.accel.cpu.view import View
from pte.core.dtypes import Array
from pte.core.record import record, replace
from pte.graph.constant import Constant
from pte.kernels.reference.windows import Window
from pte.kernels.symbolic import upper


@record(frozen=True)
class Phases:
    """Consecutive phases along one axis, their plain window, and each one's taps under it, if they have any."""

    first: int
    count: int
    window: Window
    taps: tuple[tuple[int, ...], ...] = ()


Part = tuple[Phases, ...]


def convolve(
    builder: Builder, image: View, filters: Constant, bias: Constant | None, groups: int, geometry: Geometry
) -> View:
    filters, factors = packing.narrow_form(filters)

    def weights_for(part: Part, shape: tuple[int, ...]) -> PackedWeights:
        by_phase = Constant.computed(filters.scalar_type, shape, _filters_by_phase, filters, groups, part, shape)
        phases = math.prod(run.count for run in part)
        shifts, scales = (
            vector and Constant.computed(packing.FLOAT32, shape[:1], _by_phase, vector, groups, phases)
            for vector in (bias, factors)
        )
        return packing.float_weights(builder.target, by_phase, shifts, groups, factors=scales)

    return convolve_phases(builder, image, (filters.shape[0], groups * filters.shape[1]), groups, geometry, weights_for)


def convolve_phases(
    builder: Builder,
    image: View,
    channels: tuple[int, int],
    groups: int,
    geometry: Geometry,
    weights_for: Callable[[Part, tuple[int, ...]], PackedWeights],
) -> View:
    """`channels` counts the inputs and the outputs.

    `weights_for` is given some phases of each axis, and the shape of their plain convolution's filters.
    """
    batch, _, *sizes = geometry.out
    inputs, outputs = channels
    windows, order = geometry.windows, channels_last(image.rank)
    axes = len(windows)
    counts = [(size + window.padding + window.stride - 1) // window.stride for size, window in zip(sizes, windows)]
    # With the batch as an axis of its own, a volume would have more than a copy can walk.
    places = [batch * counts[0], *counts[1:]]
    pixels = Pixels(builder.dense(image, order), inputs * 4, inputs // groups * 4)
    epilogue = absorb_epilogue(builder, None)

    def convolved(part: Part) -> View:
        """As [place, phase, ..., group, channel]."""
        plain, phases = [run.window for run in part], [run.count for run in part]
        shape = (outputs * math.prod(phases), inputs // groups, *(window.size for window in plain))
        weights, wide = weights_for(part, shape), builder.allocate((batch, shape[0], *counts), order=order)
        emit_product(builder, wide, pixels, weights, Geometry(image.shape, wide.shape, plain), epilogue)
        split = builder.reshaped(wide.permuted(order), (*places, groups, *phases, outputs // groups))
        pairs = [axis for index in range(axes) for axis in (index, index + axes + 1)]
        return split.permuted([*pairs, axes, split.rank - 1])

    parts = list(itertools.product(*(_runs_of_phases(window, upper(count)) for window, count in zip(windows, counts))))
    if len(parts) == 1:
        woven = builder.dense(convolved(parts[0]))
    else:
        spatial = [size for count, window in zip(places, windows) for size in (count, window.stride)]
        woven = builder.allocate((*spatial, groups, outputs // groups))
        for part in parts:
            place = woven
            for axis, run in enumerate(part):
                place = place.narrowed(2 * axis + 1, run.first, run.count)
            builder.copy(place, convolved(part))
    result = builder.reshaped(woven, (batch, *(count * w.stride for count, w in zip(counts, windows)), outputs))
    for axis, (size, window) in enumerate(zip(sizes, windows), 1):
        result = result.narrowed(axis, window.padding, size)
    return result.permuted([0, axes + 1, *range(1, axes + 1)])


def _runs_of_phases(window: Window, places: int) -> list[Phases]:
    """Phases that no tap reaches get a window that stays in the padding at all its `places`, and so only the bias."""
    taps_of: dict[int, list[int]] = defaultdict(list)
    for tap in reversed(range(window.size)):
        taps_of[tap * window.dilation % window.stride].append(tap)
    dilation = window.dilation // math.gcd(window.dilation, window.stride)
    runs: list[Phases] = []
    for phase, following in itertools.pairwise([*sorted(taps_of), window.stride]):
        taps = tuple(taps_of[phase])
        plain = Window(len(taps), padding=taps[0] * window.dilation // window.stride, dilation=dilation)
        if runs and runs[-1].taps and runs[-1].window == plain:
            runs[-1] = replace(runs[-1], count=runs[-1].count + 1, taps=(*runs[-1].taps, taps))
        else:
            runs.append(Phases(phase, 1, plain, (taps,)))
        if following > phase + 1:
            runs.append(Phases(phase + 1, following - phase - 1, Window(1, padding=places)))
    return runs


def _filters_by_phase(filters: Array, groups: int, part: Part, shape: tuple[int, ...]) -> Array:
    """[inputs, group outputs, *window] as [group, *phases, group outputs, group inputs, *taps]."""
    if not all(run.taps for run in part):
        return np.zeros(shape, filters.dtype)
    split = filters.reshape(groups, -1, *filters.shape[1:])
    for axis, run in enumerate(part):
        split = split.take(run.taps, 3 + 2 * axis)
    return split.transpose(0, *range(3, split.ndim, 2), 2, 1, *range(4, split.ndim, 2))


def _by_phase(vector: Array, groups: int, phases: int) -> Array:
    return vector.reshape(groups, 1, -1).repeat(phases, 1)
