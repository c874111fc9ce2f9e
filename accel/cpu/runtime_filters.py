"""Convolution whose filters are not constants. Each call copies them into the layouts that `packing` gives those."""

import math

from pte.accel.cpu import packing, transposed
from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_epilogue
from pte.accel.cpu.lowering.movement import padded
from pte.accel.cpu.lowering.windows import is_depthwise, slide, with_row_taps
from pte.accel.cpu.product import Geometry, PackedWeights, Pixels, channels_last, emit_product
from pte.accel.cpu.quantization import Stored
from pte.accel.cpu.view import View
from pte.core.record import replace
from pte.kernels.symbolic import upper


def convolve(builder: Builder, image: View, filters: View, bias: View | None, groups: int, geometry: Geometry) -> View:
    order, lanes = channels_last(image.rank), builder.target.lanes
    if is_depthwise(filters, groups):
        shifts = _taps_first(builder, bias or builder.constant(packing.zeros(groups)), lanes)
        fields = {"weights": _taps_first(builder, filters, lanes), "bias": shifts, "group_channels": 1}
        return slide(
            builder, "depthwise", Stored(image), order, geometry, **fields, epilogue=absorb_epilogue(builder, order)
        )
    image, geometry, pixels_per_tap = with_row_taps(builder, image, geometry, groups, 0)
    group_bytes = upper(filters.shape[1]) * 4
    pixels = Pixels(builder.dense(image, order), groups * group_bytes, group_bytes)
    weights = _float_weights(builder, filters, bias, groups, pixels_per_tap)
    out = builder.allocate(geometry.out, order=order)
    return emit_product(builder, out, pixels, weights, geometry, absorb_epilogue(builder, order))


def convolve_transposed(
    builder: Builder, image: View, filters: View, bias: View | None, groups: int, geometry: Geometry
) -> View:
    inputs, outputs, *window = map(upper, filters.shape)
    split = builder.reshaped(filters, (groups, inputs // groups, outputs, *window))

    def weights_for(part: transposed.Part, shape: tuple[int, ...]) -> PackedWeights:
        by_phase = builder.reshaped(_filters_by_phase(builder, split, part), shape)
        repeated = (groups, math.prod(run.count for run in part), outputs)
        shifts = bias and builder.reshaped(bias, (groups, 1, outputs)).expanded(repeated)
        return _float_weights(builder, by_phase, shifts, groups)

    return transposed.convolve_phases(builder, image, (inputs, groups * outputs), groups, geometry, weights_for)


def _filters_by_phase(builder: Builder, filters: View, part: transposed.Part) -> View:
    """From [group, inputs, outputs, *window], as `transposed` arranges constants.

    A phase's taps are evenly spaced, and each is one after that of the phase before.
    """
    groups, inputs, outputs = zip(filters.shape[:3], filters.strides)
    phases, taps, offset = [], [], filters.offset
    for run, stride in zip(part, filters.strides[3:]):
        first, *others = run.taps[0] if run.taps else (0,)
        phases.append((run.count, stride))
        taps.append((run.window.size, (others[0] - first) * stride if others else 0))
        offset += first * stride
    axes = [axis for axis in (groups, *phases, outputs, inputs, *taps) if axis[0] != 1] or [groups]
    view = replace(
        filters, shape=tuple(size for size, _ in axes), strides=tuple(step for _, step in axes), offset=offset
    )
    if not all(run.taps for run in part):
        view = builder.reshaped(builder.constant(packing.zeros(1)), ()).expanded(view.shape)
    return builder.dense(view)


def _float_weights(
    builder: Builder, filters: View, bias: View | None, groups: int, pixels_per_tap: int = 1
) -> PackedWeights:
    """`filters` is [outputs, channels, *window]."""
    (outputs, channels, *window), width = map(upper, filters.shape), builder.target.panel
    shape = (groups, outputs // groups, channels, math.prod(window))
    whole = _padded_to(builder, builder.reshaped(filters, shape), width)
    panels = builder.reshaped(whole, (groups, whole.shape[1] // width, width, *shape[2:])).permuted([0, 1, 4, 3, 2])
    shifts = bias and builder.dense(_padded_to(builder, builder.reshaped(bias, shape[:2]), width))
    depth = channels * pixels_per_tap
    return PackedWeights("float32", builder.dense(panels), shape[1], depth, shifts, padding=packing.zeros(depth))


def _taps_first(builder: Builder, filters: View, multiple: int) -> View:
    """[channels, ...] as [tap, channel], the channels padded to a multiple."""
    channels, *window = map(upper, filters.shape)
    turned = builder.reshaped(filters, (channels, math.prod(window))).permuted([1, 0])
    return builder.dense(_padded_to(builder, turned, multiple))


def _padded_to(builder: Builder, view: View, multiple: int) -> View:
    """With zeros, along its second axis."""
    missing = -upper(view.shape[1]) % multiple
    return padded(builder, view, [(0, 0), (0, missing), *[(0, 0)] * (view.rank - 2)], 0, None) if missing else view
