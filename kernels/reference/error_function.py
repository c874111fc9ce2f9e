"""The error function, its complements and their inverses."""

import math
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen_to_double, widen_to_float

family = Family("Error function", elementwise=True)

_SQRT_PI = math.sqrt(math.pi)
# Here the series needs 32 terms and the continued fraction 60 to reach double precision.
_SERIES_END = 2.0
# A minimax fit of atanh(erf(x)) / x as a polynomial in x * x, for x up to 4, where erf rounds to 1 in float32.
# Evaluated in float32, it gives erf within a relative 3e-7.
_TANH_FIT = (1.4186677e-07, -5.66867128e-06, 8.76382331e-05, -6.19786416e-04, -1.91829418e-04, 0.102769055, 1.12837927)
# Few enough elements that all the polynomial's passes over them stay in the second-level cache.
_BLOCK = 32768


@family.define("aten::erf.out")
def erf(input: Array) -> Any:
    x = widen_to_float(input)
    if x.dtype == np.float32:
        return _erf_float32(x)
    return np.where(np.abs(x) < _SERIES_END, _erf_series(x), np.copysign(1 - _erfc_tail(np.abs(x)), x))


@family.define("aten::erfc.out")
def erfc(input: Array) -> Any:
    x = widen_to_double(input)
    tail = _erfc_tail(np.abs(x))
    return np.where(np.abs(x) < _SERIES_END, 1 - _erf_series(x), np.where(x < 0, 2 - tail, tail))


@family.define("aten::special_erfcx.out")
def erfcx(input: Array) -> Any:
    x = widen_to_double(input)
    return np.where(x < _SERIES_END, np.exp(x * x) * erfc(x), _erfcx_fraction(x))


@family.define("aten::erfinv.out")
def erfinv(input: Array) -> Array:
    y = widen_to_double(input)
    x = np.copysign(_erfc_inverse(1 - np.abs(y)), y)
    # Near 0, the subtraction from 1 lost digits. One Newton step on erf itself brings them back.
    x = np.where(np.abs(y) < 1e-8, y, x)
    return np.where(np.abs(y) < 0.5, x - (_erf_series(x) - y) * np.exp(x * x) * (_SQRT_PI / 2), x)


@family.define("aten::special_ndtri.out")
def ndtri(input: Array) -> Any:
    p = widen_to_double(input)
    return math.sqrt(2) * np.copysign(_erfc_inverse(2 * np.minimum(p, 1 - p)), p - 0.5)


def _erf_float32(x: Array) -> Array:
    elements = x.ravel()
    result = np.empty_like(elements)
    for start in range(0, x.size, _BLOCK):
        block, total = elements[start : start + _BLOCK], result[start : start + _BLOCK]
        square = np.minimum(block * block, 16)
        np.multiply(square, _TANH_FIT[0], out=total)
        for coefficient in _TANH_FIT[1:-1]:
            total += coefficient
            total *= square
        total += _TANH_FIT[-1]
        total *= block
        np.tanh(total, out=total)
    return result.reshape(x.shape)


def _erf_series(x: Array) -> Any:
    square, total = x * x, np.ones_like(x)
    for n in range(32, 0, -1):
        total = 1 + total * square / (n + 0.5)
    return 2 / _SQRT_PI * x * np.exp(-square) * total


def _erfcx_fraction(x: Array) -> Any:
    denominator = x
    for n in range(60, 0, -1):
        denominator = x + (n / 2) / denominator
    return 1 / (_SQRT_PI * denominator)


def _erfc_tail(x: Array) -> Any:
    return np.exp(-x * x) * _erfcx_fraction(x)


def _erfc_inverse(q: Array) -> Array:
    """For q from 0 to 1. log(erfc) is concave, so Newton's method descends to the root from this start above it."""
    x = np.sqrt(-np.log(q))
    for _ in range(6):
        scaled = erfcx(np.asarray(x))
        x = x + (np.log(scaled) - x * x - np.log(q)) * scaled * (_SQRT_PI / 2)
    return np.where(q == 0, np.inf, np.where(q > 1, np.nan, x))
