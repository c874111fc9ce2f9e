"""Discrete Fourier transforms."""

import math
from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import require_room
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axes_of
from pte.kernels.reference.promotion import widen
from pte.kernels.shapes import Shaped, with_size
from pte.kernels.symbolic import Dim, Shape, less

family = Family("Fourier transforms")


def _normalized(unscaled: Array, sizes: Sequence[int], normalization: int) -> Array:
    """Modes 0, 1 and 2 divide by 1, by the root of the signal's size, and by its size."""
    if normalization not in (0, 1, 2):
        raise InvalidArgument(f"normalization must be 0, 1 or 2, got {normalization}")
    return np.asarray(unscaled / math.prod(sizes) ** (normalization / 2))


def _transformed_shape(checks: Checks, input: Shaped, dim: list[int], normalization: int) -> Shape:
    checks.require(bool(dim) and normalization in (0, 1, 2))
    for axis in checks.axes(dim, input.rank):
        checks.require(less(0, input.shape[axis]), "an empty signal has no transform")
    return input.shape


def _spectrum_shape(checks: Checks, input: Shaped, dim: list[int], normalization: int, onesided: bool) -> Shape:
    shape = _transformed_shape(checks, input, dim, normalization)
    return with_size(shape, dim[-1] % input.rank, shape[dim[-1]] // 2 + 1) if onesided else shape


def _signal_shape(checks: Checks, input: Shaped, dim: list[int], normalization: int, last_dim_size: Dim) -> Shape:
    shape = _transformed_shape(checks, input, dim, normalization)
    checks.require(less(0, last_dim_size), "a signal cannot have {} points", last_dim_size)
    return with_size(shape, dim[-1] % input.rank, last_dim_size)


@family.define("aten::_fft_c2c.out", shape=_transformed_shape)
def complex_to_complex(input: Array, dim: list[int], normalization: int, forward: bool) -> Array:
    axes, values = axes_of(dim, input.ndim), widen(input)
    unscaled = np.fft.fftn(values, axes=axes) if forward else np.fft.ifftn(values, axes=axes, norm="forward")
    return _normalized(unscaled, [input.shape[axis] for axis in axes], normalization)


@family.define("aten::_fft_r2c.out", shape=_spectrum_shape)
def real_to_complex(input: Array, dim: list[int], normalization: int, onesided: bool) -> Array:
    if not onesided:
        return complex_to_complex(input, dim, normalization, True)
    axes = axes_of(dim, input.ndim)
    return _normalized(np.fft.rfftn(widen(input), axes=axes), [input.shape[axis] for axis in axes], normalization)


@family.define("aten::_fft_c2r.out", shape=_signal_shape)
def complex_to_real(input: Array, dim: list[int], normalization: int, last_dim_size: int) -> Array:
    axes = axes_of(dim, input.ndim)
    sizes = [*(input.shape[axis] for axis in axes[:-1]), last_dim_size]
    require_room(*(last_dim_size if axis in axes[-1:] else size for axis, size in enumerate(input.shape)))
    return _normalized(np.fft.irfftn(widen(input), sizes, axes, norm="forward"), sizes, normalization)
