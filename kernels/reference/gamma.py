"""The gamma function's logarithm and derivatives, its incomplete forms, and the zeta function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced
from pte.kernels.operator import Family
from pte.kernels.reference.error_function import erfc
from pte.kernels.reference.promotion import Operand, promote, widen_to_double, widen_to_float

family = Family("Gamma and zeta functions", elementwise=True)

# The Bernoulli numbers of even index. After a shift of the argument by _SHIFT, the asymptotic series that
# they make reach double precision.
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6, 16: -3617 / 510}
_SHIFT = 10
# The incomplete gamma function's expansions take about 8 * sqrt(a) terms. Past this `a`, they round worse
# than the normal approximation errs (5e-9).
_NEARLY_NORMAL = 1e6


@family.define("aten::lgamma.out")
def lgamma(input: Array) -> Array:
    x = widen_to_double(input)
    size = np.abs(x)
    z = size + _SHIFT
    stirling = (z - 0.5) * np.log(z) - z + 0.5 * math.log(2 * math.pi)
    stirling += sum(b / (n * (n - 1) * z ** (n - 1)) for n, b in _BERNOULLI.items())
    positive = stirling - sum(np.log(size + k) for k in range(_SHIFT))
    reflected = math.log(math.pi) - np.log(size) - np.log(np.abs(np.sin(_half_turns(x)))) - positive
    return np.select([np.isinf(x), (x == 1) | (x == 2), x < 0], [np.inf, 0.0, reflected], positive)


@family.define("aten::digamma.out")
def digamma(input: Array) -> Array:
    x = widen_to_double(input)
    positive = np.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    result = np.log(z) - 0.5 / z - sum(b / (n * z**n) for n, b in _BERNOULLI.items())
    result -= sum(1 / (positive + k) for k in range(_SHIFT))
    reflected = np.where(x == np.rint(x), np.nan, result - math.pi / np.tan(_half_turns(x)))
    return np.select([x == 0, x < 0], [-1 / x, reflected], result)


@family.define("aten::polygamma.out")
def polygamma(n: int, input: Array) -> Any:
    if n < 0:
        raise InvalidArgument(f"n must not be negative, got {n}")
    if n == 0:
        return digamma(input)
    x = widen_to_double(input)
    if n == 1:
        # PyTorch rounds the reflection's angle in the input's precision, so its poles below 0 are large but finite.
        rounded = widen_to_float(input)
        sine = np.sin(widen_to_double(rounded * rounded.dtype.type(math.pi)))
        positive = _zeta_series(widen_to_double(2), np.maximum(x, 1 - x))
        return np.where(x < 0.5, (math.pi / sine) ** 2 - positive, positive)
    factorial = np.exp(np.float64(math.lgamma(n + 1)))
    return (-1) ** (n + 1) * factorial * _hurwitz_zeta(widen_to_double(n + 1), x)


@family.define("aten::special_zeta.out", "aten::special_zeta.self_scalar_out", "aten::special_zeta.other_scalar_out")
def zeta(input: Operand, other: Operand) -> Array:
    return _hurwitz_zeta(*_doubles(input, other))


@family.define("aten::igamma.out")
def igamma(input: Array, other: Array) -> Array:
    return _incomplete_gamma(*_doubles(input, other))[0]


@family.define("aten::igammac.out")
def igammac(input: Array, other: Array) -> Array:
    return _incomplete_gamma(*_doubles(input, other))[1]


def _doubles(*operands: Operand) -> list[Array]:
    return list(np.broadcast_arrays(*map(widen_to_double, promote(*operands, to_float=True))))


def _half_turns(x: Array) -> Any:
    """pi * x, less the multiple of pi that would cost its digits."""
    return math.pi * (x - np.rint(x))


def _hurwitz_zeta(s: Array, q: Array) -> Array:
    # A negative q is defined for whole s only. Its terms before zero are those of a series that runs the other way.
    fraction = q - np.floor(q)
    before_zero = (-1.0) ** s * (_zeta_series(s, 1 - fraction) - _zeta_series(s, 1 - q))
    return np.select(
        [s == 1, s < 1, (q <= 0) & (q == np.floor(q)), q < 0],
        [np.inf, np.nan, np.inf, _zeta_series(s, fraction) + before_zero],
        _zeta_series(s, q),
    )


def _zeta_series(s: Array, q: Array) -> Any:
    """The first terms as they are, and the rest by the Euler-Maclaurin formula."""
    z = q + _SHIFT
    total = sum((q + k) ** -s for k in range(_SHIFT)) + z ** (1 - s) / (s - 1) + z**-s / 2
    derivative = s * z ** (-s - 1)
    for n, b in _BERNOULLI.items():
        total = total + b / math.factorial(n) * derivative
        derivative = derivative * (s + n - 1) / z * (s + n) / z
    return total


def _incomplete_gamma(a: Array, x: Array) -> tuple[Array, Array]:
    """The regularised lower and upper functions. Only the smaller is computed, so that it keeps its digits."""
    is_lower = x < a + 1
    smaller = np.zeros(a.shape)
    regular = (a > 0) & (x > 0) & np.isfinite(a) & np.isfinite(x)
    expansions: list[tuple[Array, Callable[[Array, Array], Any]]] = [
        (regular & (a > _NEARLY_NORMAL), _normal_tail),
        (regular & (a <= _NEARLY_NORMAL) & is_lower, _lower_series),
        (regular & (a <= _NEARLY_NORMAL) & ~is_lower, _upper_fraction),
    ]
    for chosen, expansion in expansions:
        if chosen.any():
            smaller[chosen] = expansion(a[chosen], x[chosen])
    smaller[~((a >= 0) & (x >= 0)) | ((a == x) & ~regular)] = np.nan
    is_lower = is_lower & (a != 0)
    return np.where(is_lower, smaller, 1 - smaller), np.where(is_lower, 1 - smaller, smaller)


def _term_numbers(a: Array) -> range:
    return range(100 + int(9 * math.sqrt(a.max())), 0, -1)


def _leading_factor(a: Array, x: Array) -> Any:
    return np.exp(a * np.log(x) - x - lgamma(a))


def _lower_series(a: Array, x: Array) -> Any:
    total = np.ones_like(x)
    for n in paced(_term_numbers(a)):
        total = 1 + total * x / (a + n)
    return _leading_factor(a, x) * total / a


def _upper_fraction(a: Array, x: Array) -> Any:
    tail = np.zeros_like(x)
    for n in paced(_term_numbers(a)):
        tail = n * (a - n) / (x - a + 2 * n + 1 + tail)
    return _leading_factor(a, x) / (x - a + 1 + tail)


def _normal_tail(a: Array, x: Array) -> Any:
    """Wilson and Hilferty's approximation: the cube root of a gamma variate is nearly normal."""
    deviation = (np.cbrt(x / a) - 1 + 1 / (9 * a)) * np.sqrt(4.5 * a)
    return erfc(np.where(x < a + 1, -deviation, deviation)) / 2
