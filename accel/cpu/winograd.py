"""When a convolution that is 3x3 across its last axes is faster by Winograd's method, and its filters in that form."""

import math

import numpy as np

from pte.accel.cpu import packing
from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_epilogue
from pte.accel.cpu.product import Geometry, channels_last
from pte.accel.cpu.target import limit
from pte.accel.cpu.view import View
from pte.core.dtypes import Array
from pte.core.layout import round_up
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.rewrites.affine import without_factors
from pte.kernels.symbolic import Dim, product, upper

# The filters grow fourfold. With fewer patches than this, reading them costs more than the multiplications save;
# with fewer channels, the transforms do.
_MIN_PATCHES, _MIN_CHANNELS = 12, 16
_POINTS = 36
# A filter's values at the points that winograd.h interpolates through.
_TRANSFORM = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def suits(builder: Builder, filters: Constant, groups: int, geometry: Geometry) -> bool:
    is_plain = groups == 1 and [(w.size, w.stride) for w in geometry.windows[-2:]] == [(3, 1)] * 2
    if not is_plain or _slices(filters) > limit("MAX_WINOGRAD_SLICES"):
        return False
    is_large = min(filters.shape[:2]) >= _MIN_CHANNELS and upper(_patches(geometry)) >= _MIN_PATCHES
    # Dilated far enough, most of a patch is outside the image.
    is_filled = all(
        w.dilation == 1 or upper(size) >= 8 * w.dilation for w, size in zip(geometry.windows[-2:], geometry.out[-2:])
    )
    is_float = packing.narrow_form(filters)[0].scalar_type is not ScalarType.INT8
    return is_large and is_filled and is_float and not builder.target.low_memory


def convolve(builder: Builder, image: View, filters: Constant, bias: Constant | None, geometry: Geometry) -> View:
    (channels, depth), width, order = filters.shape[:2], builder.target.panel, channels_last(image.rank)
    epilogue = absorb_epilogue(builder, order, activation=False)
    out = builder.allocate(geometry.out, order=order)
    unscaled, factors = without_factors(filters)
    factors = factors or Constant.computed(packing.FLOAT32, (channels,), np.ones, channels)
    format, direct = str(unscaled.scalar_type), None
    if unscaled.scalar_type is packing.FLOAT32:
        shape = (round_up(channels, width) // width, _POINTS, _slices(filters) * depth, width)
        weights = Constant.computed(packing.FLOAT32, shape, _transformed, filters, shape)
        direct = _uncopied(builder, unscaled)
    else:
        weights = packing.panels_of(builder.target, format, unscaled)
    builder.emit(
        "winograd",
        out=out,
        input=builder.dense(image, order),
        format=format,
        weights=builder.constant(weights),
        filters=direct,
        filter_strides=direct and (*direct.strides[:2], *direct.strides[-3:]),
        factors=builder.constant(packing.padded_rows(factors, 1, width)),
        bias=builder.constant(packing.padded_rows(bias or packing.zeros(channels), 1, width)),
        padding=builder.constant(packing.zeros(depth)),
        depth=depth,
        channels=channels,
        window=geometry.fields,
        epilogue=epilogue,
    )
    return out


def _uncopied(builder: Builder, filters: Constant) -> View:
    """Filters that are seldom read cost no memory as a view of the file, which a payload holds transposed."""
    if filters.function is np.transpose:
        source, axes = filters.args
        return _uncopied(builder, source).permuted(axes)
    return builder.constant(filters)


def _patches(geometry: Geometry) -> Dim:
    batch, _, *slices, height, width = geometry.out
    return product((batch, *slices, (height + 3) // 4, (width + 3) // 4))


def _slices(filters: Constant) -> int:
    return math.prod(filters.shape[2:-2])


def _transformed(filters: Array, shape: tuple[int, ...]) -> Array:
    panels, _, depth, width = shape
    by_slice = packing.as_panels(filters, (1, panels, math.prod(filters.shape[2:]), filters.shape[1]), width)
    taps = by_slice.reshape(panels, -1, 9, filters.shape[1] * width).swapaxes(1, 2).reshape(panels, 9, depth * width)
    return np.asarray(np.kron(_TRANSFORM, _TRANSFORM).astype(np.float32) @ taps)
