"""Reading an image or a volume at the coordinates in a grid."""

import itertools
from enum import IntEnum

import numpy as np

from pte.core.dtypes import Array, DType
from pte.core.errors import InvalidArgument
from pte.core.record import record
from pte.kernels.allowance import require_room
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.reference.interpolation import LINEAR, cubic
from pte.kernels.reference.promotion import widen
from pte.kernels.shapes import Shaped
from pte.kernels.symbolic import Shape, less

family = Family("Grid sampling")


class _Interpolation(IntEnum):
    LINEAR = 0
    NEAREST = 1
    CUBIC = 2


class _Padding(IntEnum):
    ZEROS = 0
    BORDER = 1
    REFLECTION = 2


@record(frozen=True)
class _Axis:
    """One axis of the image. PyTorch computes coordinates in the grid's own type, where half can miss by a pixel."""

    size: int
    padding: _Padding
    align_corners: bool
    dtype: DType

    def taps(self, grid: Array, interpolation: _Interpolation) -> list[tuple[Array, Array]]:
        """Pairs of positions and weights. Whatever lies outside the image is at position `size`."""
        centers = self._in_pixels(grid)
        if interpolation is _Interpolation.CUBIC:
            positions, weights = cubic(rounded=self._rounded).around(centers)
            positions = self._folded_in(positions)
        elif interpolation is _Interpolation.LINEAR:
            positions, weights = LINEAR.around(self._folded_in(centers))
        else:
            positions = np.rint(self._folded_in(centers))[None]
            weights = np.ones_like(positions)
        inside = (positions >= 0) & (positions < self.size)
        return list(zip(np.where(inside, positions, self.size).astype(np.intp), weights))

    def _rounded(self, values: Array) -> Array:
        return widen(values, self.dtype)

    def _in_pixels(self, grid: Array) -> Array:
        scaled = self._rounded(self._rounded(grid + 1) * ((self.size - self.align_corners) / 2))
        return scaled if self.align_corners else self._rounded(scaled - 0.5)

    def _folded_in(self, coordinates: Array) -> Array:
        """Coordinates moved to the pixels that the padding repeats."""
        if self.padding is _Padding.ZEROS:
            return coordinates
        if self.padding is _Padding.REFLECTION:
            margin, period = 0 if self.align_corners else 0.5, 2 * (self.size - self.align_corners)
            phase = np.abs(self._rounded(coordinates + margin)) % period
            coordinates = self._rounded(np.minimum(phase, self._rounded(period - phase)) - margin)
        return np.asarray(np.minimum(np.fmax(coordinates, 0), self.size - 1))


def _sampled_shape(checks: Checks, input: Shaped, grid: Shaped, interpolation_mode: int, padding_mode: int) -> Shape:
    checks.require(input.rank == grid.rank and input.rank in (4, 5) and padding_mode in list(_Padding))
    checks.require(interpolation_mode in list(_Interpolation))
    checks.require(input.rank == 4 or interpolation_mode != _Interpolation.CUBIC)
    checks.equal(grid.shape[-1], input.rank - 2, "a grid has {} coordinates for {} dimensions")
    for size in input.shape[2:]:
        checks.require(less(0, size), "an empty image cannot be sampled")
    return (checks.equal(input.shape[0], grid.shape[0]), input.shape[1], *grid.shape[1:-1])


@family.define(
    "aten::grid_sampler_2d.out",
    "aten::_grid_sampler_2d_cpu_fallback.out",
    "aten::grid_sampler_3d.out",
    shape=_sampled_shape,
    depends_on_type=True,
)
def grid_sample(input: Array, grid: Array, interpolation_mode: int, padding_mode: int, align_corners: bool) -> Array:
    rank = input.ndim - 2
    if rank not in (2, 3) or grid.ndim != input.ndim or (len(grid), grid.shape[-1]) != (len(input), rank):
        raise InvalidArgument(f"a grid of shape {list(grid.shape)} does not fit an input of shape {list(input.shape)}")
    coordinates = np.moveaxis(widen(grid), -1, 0)[::-1]  # The grid lists the innermost axis first.
    axes = [
        _Axis(size, _Padding(padding_mode), align_corners, grid.dtype).taps(along, _Interpolation(interpolation_mode))
        for along, size in zip(coordinates, input.shape[2:])
    ]
    # Channels go last, so that a pixel is one run of memory; each axis gets a zero at its end.
    pixels = np.pad(np.moveaxis(widen(input), 1, -1), [(0, 0), *[(0, 1)] * rank, (0, 0)])
    images = np.arange(len(input)).reshape(-1, *[1] * rank)
    require_room(*grid.shape[:-1], input.shape[1])
    result = np.zeros((*grid.shape[:-1], input.shape[1]), pixels.dtype)
    for corner in itertools.product(*axes):
        positions, weights = zip(*corner)
        result += pixels[(images, *positions)] * np.prod(weights, 0)[..., None]
    return np.moveaxis(result, -1, 1)
