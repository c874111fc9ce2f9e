"""Running sums, products and extremes along a dim."""

import numpy as np

from pte.core.dtypes import Array
from pte.kernels.allowance import paced
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of
from pte.kernels.reference.reductions import accumulator, summands
from pte.kernels.shapes import WITH_INDICES, same_shape_along

family = Family("Cumulative", shape=same_shape_along)


def _running(combine: np.ufunc, values: Array, dim: int) -> Array:
    result = combine.accumulate(np.atleast_1d(values), axis_of(dim, values.ndim), accumulator(values.dtype))
    return result.reshape(values.shape)


@family.define("aten::cumsum.out")
def cumsum(input: Array, dim: int, dtype: int | None) -> Array:
    return _running(np.add, summands(input, dtype), dim)


@family.define("aten::cumprod.out")
def cumprod(input: Array, dim: int, dtype: int | None) -> Array:
    return _running(np.multiply, summands(input, dtype), dim)


@family.define("aten::logcumsumexp.out", "aten::_logcumsumexp.out")
def logcumsumexp(input: Array, dim: int) -> Array:
    if input.dtype.kind != "c":
        return _running(np.logaddexp, input, dim)
    # NumPy's logaddexp is real. The branch of the logarithm depends on the order, so go element by element.
    axis = axis_of(dim, input.ndim)
    result = np.atleast_1d(input).astype(np.complex128)
    steps = np.moveaxis(result, axis, 0)
    for i in paced(range(1, len(steps))):
        grows = steps[i].real >= steps[i - 1].real
        high, low = np.where(grows, steps[i], steps[i - 1]), np.where(grows, steps[i - 1], steps[i])
        steps[i] = np.where(low.real == -np.inf, high, high + np.log1p(np.exp(low - high)))
    return result.reshape(input.shape)


def _running_extreme(pick: np.ufunc, input: Array, dim: int) -> tuple[Array, Array]:
    """Values and indices. The latest of equals wins, and a NaN beats any number."""
    axis = axis_of(dim, input.ndim)
    rows = np.atleast_1d(input).swapaxes(axis, -1)
    best = pick.accumulate(rows, -1)
    leads = (rows == best) | np.isnan(rows)
    indices = np.maximum.accumulate(np.where(leads, np.arange(rows.shape[-1]), 0), -1)
    return best.swapaxes(axis, -1).reshape(input.shape), indices.swapaxes(axis, -1).reshape(input.shape)


@family.define("aten::cummax.out", results=WITH_INDICES)
def cummax(input: Array, dim: int) -> tuple[Array, Array]:
    return _running_extreme(np.maximum, input, dim)


@family.define("aten::cummin.out", results=WITH_INDICES)
def cummin(input: Array, dim: int) -> tuple[Array, Array]:
    return _running_extreme(np.minimum, input, dim)
