"""Bessel and Airy functions: their integrals near the origin, and Hankel's expansion far from it."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen_to_double

family = Family("Bessel and Airy functions", elementwise=True)

# From _FAR on, 20 terms of Hankel's expansion reach double precision; below _TINY, the leading term at 0 does.
_FAR = 25.0
_TINY = 1e-9
# exp(-_DECAY) is negligible, which ends the integrals that run to infinity.
_DECAY = 45.0


def _define_orders(name: str, function: Callable[[int, Array], Any]) -> None:
    def define(order: int) -> None:
        @family.define(f"aten::{name.format(order)}.out")
        def kernel(input: Array) -> Any:
            return function(order, widen_to_double(input))

    define(0)
    define(1)


def _bessel_j(order: int, x: Array) -> Any:
    size = np.abs(x)
    return np.sign(x) ** order * np.where(size < _TINY, (size / 2) ** order, _hankel(order, size).real)


def _bessel_y(order: int, x: Array) -> Any:
    return np.where(x < _TINY, -2 / math.pi * _k_near_zero(order, x), _hankel(order, x).imag)


def _scaled_i(order: int, x: Array) -> Any:
    size = np.abs(x)
    series = np.ones_like(x)
    for n in range(45, 0, -1):
        series = 1 + series * x * x / (4 * n * (n + order))
    near = series * (size / 2) ** order * np.exp(-size)
    far = _expansion(order, -1 / size) / np.sqrt(2 * math.pi * size)
    return np.sign(x) ** order * np.where(size < _FAR, near, far)


def _scaled_k(order: float, x: Array) -> Any:
    near = _integral(lambda t: np.exp(x * (1 - np.cosh(t))) * np.cosh(order * t), np.arccosh(1 + _DECAY / x))
    far = _expansion(order, 1 / x) * np.sqrt(math.pi / (2 * x))
    return np.select([x < _TINY, x < _FAR], [_k_near_zero(order, x) * np.exp(x), near], far)


def _bessel_i(order: int, x: Array) -> Any:
    return _scaled_i(order, x) * np.exp(np.abs(x))


_define_orders("special_bessel_j{}", _bessel_j)
_define_orders("special_bessel_y{}", _bessel_y)
_define_orders("special_modified_bessel_i{}", _bessel_i)
_define_orders("special_i{}e", _scaled_i)
_define_orders("special_modified_bessel_k{}", lambda order, x: _scaled_k(order, x) * np.exp(-x))


@family.define("aten::special_scaled_modified_bessel_k0.out")
def scaled_k0(x: Array) -> Any:
    return _scaled_k(0, widen_to_double(x))


@family.define("aten::special_scaled_modified_bessel_k1.out")
def scaled_k1(x: Array) -> Any:
    return _scaled_k(1, widen_to_double(x))


@family.define("aten::i0.out")
def i0(input: Array) -> Any:
    return _bessel_i(0, widen_to_double(input))


@family.define("aten::special_i1.out")
def i1(input: Array) -> Any:
    return _bessel_i(1, widen_to_double(input))


@family.define("aten::special_spherical_bessel_j0.out")
def spherical_bessel_j0(x: Array) -> Array:
    x = widen_to_double(x)
    return np.select([x == 0, np.isinf(x)], [1.0, 0.0], np.sin(x) / x)


@family.define("aten::special_airy_ai.out")
def airy_ai(x: Array) -> Any:
    x = widen_to_double(x)
    root, phase = np.sqrt(np.abs(x)), 2 / 3 * np.abs(x) ** 1.5
    decaying = root / (math.pi * math.sqrt(3)) * _scaled_k(1 / 3, phase) * np.exp(-phase)
    hankel = _hankel(1 / 3, phase)
    oscillating = root / 2 * (hankel.real - hankel.imag / math.sqrt(3))
    taylor = 3 ** (-2 / 3) / math.gamma(2 / 3) - x * 3 ** (-1 / 3) / math.gamma(1 / 3)
    return np.select([np.abs(x) < 1e-5, x > 0], [taylor, decaying], oscillating)


def _k_near_zero(order: float, x: Array) -> Any:
    leading = math.gamma(order) / 2 * (2 / np.abs(x)) ** order if order else -np.log(x / 2) - np.euler_gamma
    return np.where(x < 0, np.nan, leading)


def _hankel(order: float, x: Array) -> Any:
    """J + iY, by Schlaefli's integrals."""
    turn = np.exp(-1j * math.pi * order)
    wave = _integral(lambda t: np.exp(1j * (x * np.sin(t) - order * t)), math.pi)
    end = np.arcsinh(_DECAY / x)
    decay = _integral(lambda t: (np.exp(order * t) + turn * np.exp(-order * t)) * np.exp(-x * np.sinh(t)), end)
    phase = np.exp(1j * x) * np.exp(-1j * math.pi * (order / 2 + 0.25))
    far = np.sqrt(2 / (math.pi * x)) * phase * _expansion(order, 1j * (1 / x))
    return np.where(x < _FAR, (wave - 1j * decay) / math.pi, far)


def _expansion(order: float, reciprocal: Array) -> Any:
    total = np.ones_like(reciprocal)
    for n in range(20, 0, -1):
        total = 1 + total * reciprocal * (4 * order**2 - (2 * n - 1) ** 2) / (8 * n)
    return total


def _integral(integrand: Callable[[Any], Any], end: Array | float) -> Any:
    """From 0 to `end`, by Gauss-Legendre quadrature."""
    return end / 2 * sum(weight * integrand((node + 1) * end / 2) for node, weight in _quadrature_rule())


@cache
def _quadrature_rule() -> list[tuple[float, float]]:
    return list(zip(*np.polynomial.legendre.leggauss(96)))
