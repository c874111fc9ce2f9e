"""Changing an image's resolution: by interpolation, one axis at a time, or by trading pixels for channels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pte.core.dtypes import Array, DType
from pte.core.errors import InvalidArgument
from pte.core.record import record
from pte.kernels.allowance import paced, require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import along
from pte.kernels.reference.interpolation import CATMULL_ROM, CUBIC, LANCZOS, LINEAR, Filter
from pte.kernels.reference.promotion import widen
from pte.kernels.reference.windows import MAX_PARAMETER
from pte.kernels.shapes import Shaped
from pte.kernels.symbolic import Dim, Shape, less

family = Family("Resizing")

Scale = float | None
# Source positions and their weights, each [tap, target position]. A position of -1 is no tap.
Taps = tuple[Array, Array]


@record(frozen=True)
class _Stretch:
    """The resizing of one axis. Coordinates are rounded to `dtype` wherever PyTorch rounds them."""

    axis: int
    size: int
    count: int
    scale: Scale
    align_corners: bool
    dtype: DType

    @property
    def step(self) -> Any:
        """The distance in the source between neighbours in the target."""
        real = self.dtype.type
        if self.align_corners:
            return real(self.size - 1) / real(self.count - 1) if self.count > 1 else real(0)
        return real(1 / self.scale) if self.scale and self.scale > 0 else real(self.size) / real(self.count)

    def coordinates(self, before: float, after: float = 0) -> Array:
        return ((np.arange(self.count) + before) * float(self.step) + after).astype(self.dtype)


def _stretches(input: Array, output_size: Sequence[int], scales: Sequence[Scale], align: bool) -> list[_Stretch]:
    """Last axis first, which is the order that 8-bit results depend on."""
    if not input.ndim - 2 == len(output_size) == len(scales) or min(*input.shape[2:], *output_size) < 1:
        raise InvalidArgument(f"an input of shape {list(input.shape)} cannot be resized to {list(output_size)}")
    # One axis is resized at a time.
    require_room(*input.shape[:2], *map(max, input.shape[2:], output_size))
    dtype = np.dtype(np.float64 if input.dtype in (np.float64, np.uint8) else np.float32)
    axes = zip(range(2, input.ndim), input.shape[2:], output_size, scales)
    return [_Stretch(*fields, align, dtype) for fields in axes][::-1]


def _nearest(input: Array, output_size: Sequence[int], scales: Sequence[Scale], offset: float) -> Array:
    for stretch in _stretches(input, output_size, scales, False):
        # Plain nearest ignores the scale of an axis that keeps or doubles its size.
        is_regular = not offset and stretch.count in (stretch.size, 2 * stretch.size)
        step = np.float32(stretch.size / stretch.count if is_regular else stretch.step)
        sources = (np.arange(stretch.count, dtype=np.float32) + np.float32(offset)) * step
        input = input.take(sources.astype(np.intp), stretch.axis, mode="clip")
    return input


def _point_taps(filter: Filter, stretch: _Stretch) -> Taps:
    """A filter of fixed width, with the border pixels repeated."""
    centers = stretch.coordinates(0) if stretch.align_corners else stretch.coordinates(0.5, -0.5)
    positions, weights = filter.around(np.maximum(centers, 0) if filter is LINEAR else centers)
    return np.clip(positions, 0, stretch.size - 1).astype(np.intp), weights


_LINEAR, _CUBIC = partial(_point_taps, LINEAR), partial(_point_taps, CUBIC)


def _antialiased_taps(filter: Filter, stretch: _Stretch) -> Taps:
    """A filter that widens as the image shrinks, cut off at the borders."""
    spread = max(stretch.step, stretch.dtype.type(1))
    centers, support = stretch.coordinates(0.5), stretch.dtype.type(filter.radius) * spread
    starts = np.maximum((centers - support + 0.5).astype(np.intp), 0)
    stops = np.minimum((centers + support + 0.5).astype(np.intp), stretch.size)
    require_room((stops - starts).max(), stretch.count)
    positions = starts + np.arange(max((stops - starts).max(), 1))[:, None]
    weights = filter.weight(np.abs((positions.astype(stretch.dtype) - centers + 0.5) / spread)) * (positions < stops)
    totals = weights.sum(0)
    return np.where(positions < stops, positions, -1), weights / np.where(totals, totals, 1)


def _mix(values: Array, taps: Taps, axis: int) -> Array:
    def term(sources: Array, weights: Array) -> Array:
        picked = values.take(sources, axis)
        picked[along(axis, sources < 0)] = 0
        return np.asarray(picked * weights.reshape(-1, *[1] * (values.ndim - 1 - axis)))

    return np.asarray(sum(term(*tap) for tap in paced(zip(*taps))))


def _mix_bytes(values: Array, taps: Taps, axis: int) -> Array:
    """PyTorch's arithmetic for 8-bit images: weights in 16-bit fixed point, and rounding after each axis."""
    positions, weights = taps
    # Taps that land on the same border pixel are rounded as one.
    for tap in range(len(weights) - 1, 0, -1):
        repeated = weights[tap] * (positions[tap] == positions[tap - 1])
        weights[tap - 1] += repeated
        weights[tap] -= repeated
    bits = next((bits for bits in range(22) if int(0.5 + weights.max() * (2 << bits)) >= 1 << 15), 22)
    fixed = np.trunc(weights * (1 << bits) + np.copysign(0.5, weights)).astype(np.int32)
    return np.asarray(np.clip((_mix(values, (positions, fixed), axis) + (1 << bits >> 1)) >> bits, 0, 255))


def _interpolate(
    taps_of: Callable[[_Stretch], Taps], input: Array, output_size: Sequence[int], scales: Sequence[Scale], align: bool
) -> Array:
    values, mix = widen(input), _mix_bytes if input.dtype == np.uint8 else _mix
    for stretch in _stretches(input, output_size, scales, align):
        # An axis that keeps its size is left alone whatever its scale, except by plain bicubic on floats.
        if stretch.count != stretch.size or (taps_of is _CUBIC and mix is _mix):
            values = mix(values, taps_of(stretch), stretch.axis)
    return values


def _target(input: Array, output_size: list[int] | None, factors: list[float] | None) -> tuple[list[int], list[Scale]]:
    """The sizes and scales that the arguments of a `vec` overload mean."""
    if output_size and not factors:
        return output_size, [None] * len(output_size)
    if factors and not output_size:
        return [int(size * factor) for size, factor in zip(input.shape[2:], factors)], list(factors)
    raise InvalidArgument("exactly one of output_size and scale_factors must be given")


def _scaled_length(length: Dim, factor: float) -> Dim:
    if isinstance(length, int):
        return int(length * factor)
    numerator, denominator = float(factor).as_integer_ratio()
    if denominator <= MAX_PARAMETER:
        return length * numerator // denominator
    from pte.kernels.symbolic_floats import as_integer, combined

    return as_integer("truncate", combined("float_multiply", length, factor))


def _resized_shape(rank: int) -> Callable[..., Shape]:
    def rule(
        checks: Checks,
        input: Shaped,
        output_size: list[Dim] | None,
        *,
        scale_factors: list[float] | None = None,
        scales: Scale = None,
        scales_d: Scale = None,
        scales_h: Scale = None,
        scales_w: Scale = None,
    ) -> Shape:
        given = [sizes for sizes in (output_size, scale_factors) if sizes]
        checks.require(input.rank == 2 + rank and len(given) == 1 and len(given[0]) == rank)
        for factor in scale_factors or filter(None, (scales, scales_d, scales_h, scales_w)):
            checks.require(1 / MAX_PARAMETER <= factor <= MAX_PARAMETER)
        sizes = output_size or list(map(_scaled_length, input.shape[2:], scale_factors or ()))
        for length in (*input.shape[2:], *sizes):
            checks.require(less(0, length), "an empty image cannot be resized")
        return (*input.shape[:2], *sizes)

    return rule


def _define_nearest(name: str, offset: float) -> None:
    @family.define(f"aten::{name}1d.out", shape=_resized_shape(1))
    def nearest_1d(input: Array, output_size: list[int], scales: Scale) -> Array:
        return _nearest(input, output_size, [scales], offset)

    @family.define(f"aten::{name}2d.out", shape=_resized_shape(2))
    def nearest_2d(input: Array, output_size: list[int], scales_h: Scale, scales_w: Scale) -> Array:
        return _nearest(input, output_size, [scales_h, scales_w], offset)

    @family.define(f"aten::{name}3d.out", shape=_resized_shape(3))
    def nearest_3d(input: Array, output_size: list[int], scales_d: Scale, scales_h: Scale, scales_w: Scale) -> Array:
        return _nearest(input, output_size, [scales_d, scales_h, scales_w], offset)


def _define_2d(name: str, taps_of: Callable[[_Stretch], Taps]) -> None:
    @family.define(f"aten::{name}.out", shape=_resized_shape(2))
    def resize(input: Array, output_size: list[int], align_corners: bool, scales_h: Scale, scales_w: Scale) -> Array:
        return _interpolate(taps_of, input, output_size, [scales_h, scales_w], align_corners)


_define_nearest("upsample_nearest", 0)
_define_nearest("_upsample_nearest_exact", 0.5)
_define_2d("upsample_bilinear2d", _LINEAR)
_define_2d("upsample_bicubic2d", _CUBIC)
_define_2d("_upsample_bilinear2d_aa", partial(_antialiased_taps, LINEAR))
_define_2d("_upsample_bicubic2d_aa", partial(_antialiased_taps, CATMULL_ROM))
_define_2d("_upsample_lanczos2d_aa", partial(_antialiased_taps, LANCZOS))


@family.define("aten::upsample_nearest2d.vec_out", shape=_resized_shape(2))
def nearest(input: Array, output_size: list[int] | None, scale_factors: list[float] | None) -> Array:
    return _nearest(input, *_target(input, output_size, scale_factors), 0)


@family.define("aten::upsample_bilinear2d.vec_out", shape=_resized_shape(2))
def bilinear(
    input: Array, output_size: list[int] | None, align_corners: bool, scale_factors: list[float] | None
) -> Array:
    return _interpolate(_LINEAR, input, *_target(input, output_size, scale_factors), align_corners)


@family.define("aten::upsample_linear1d.out", shape=_resized_shape(1))
def linear(input: Array, output_size: list[int], align_corners: bool, scales: Scale) -> Array:
    return _interpolate(_LINEAR, input, output_size, [scales], align_corners)


@family.define("aten::upsample_trilinear3d.out", shape=_resized_shape(3))
def trilinear(
    input: Array, output_size: list[int], align_corners: bool, scales_d: Scale, scales_h: Scale, scales_w: Scale
) -> Array:
    return _interpolate(_LINEAR, input, output_size, [scales_d, scales_h, scales_w], align_corners)


def _shuffled_shape(checks: Checks, input: Shaped, factor: int) -> Shape:
    checks.require(input.rank >= 3 and factor > 0)
    *batch, channels, height, width = input.shape
    planes = channels // factor**2
    checks.equal(channels, planes * factor**2, "{} channels cannot be shuffled as {}")
    return (*batch, planes, height * factor, width * factor)


@family.define("aten::pixel_shuffle.out", shape=_shuffled_shape)
def pixel_shuffle(input: Array, upscale_factor: int) -> Array:
    factor = upscale_factor
    if input.ndim < 3 or factor < 1 or input.shape[-3] % factor**2:
        raise InvalidArgument(f"the channels of shape {list(input.shape)} do not fill blocks of {factor}x{factor}")
    *batch, channels, height, width = input.shape
    blocks = input.reshape(*batch, channels // factor**2, factor, factor, height, width)
    return np.moveaxis(blocks, (-4, -3), (-3, -1)).reshape(*blocks.shape[:-4], height * factor, width * factor)


def _unshuffled_parts(emit: Emitter, input: Shaped, factor: int) -> Shaped:
    emit.require(input.rank >= 3 and factor > 0)
    *batch, channels, height, width = input.shape
    rows, columns = height // factor, width // factor
    for size, blocks in ((height, rows), (width, columns)):
        emit.equal(size, blocks * factor, "a size of {} cannot be unshuffled as {}")
    split = emit.reshape(input, (*batch, channels, rows, factor, columns, factor))
    axes = [*range(len(batch)), *(len(batch) + axis for axis in (0, 2, 4, 1, 3))]
    return emit.reshape(emit("permute_copy", split, axes), (*batch, channels * factor**2, rows, columns))


@family.define("aten::pixel_unshuffle.out", decomposition=_unshuffled_parts)
def pixel_unshuffle(input: Array, downscale_factor: int) -> Array:
    factor = downscale_factor
    if input.ndim < 3 or factor < 1 or input.shape[-2] % factor or input.shape[-1] % factor:
        raise InvalidArgument(f"an image of shape {list(input.shape)} does not divide into blocks of {factor}x{factor}")
    *batch, channels, height, width = input.shape
    blocks = input.reshape(*batch, channels, height // factor, factor, width // factor, factor)
    return np.moveaxis(blocks, (-3, -1), (-4, -3)).reshape(*batch, channels * factor**2, *blocks.shape[-4::2])
