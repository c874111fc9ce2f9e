"""Orthogonal polynomials, each from its three-term recurrence."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import NotSupported
from pte.core.limits import MAX_DEGREE
from pte.kernels.allowance import paced
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import Operand, promote

family = Family("Orthogonal polynomials", elementwise=True)

# Takes x, a degree k, and the values for degrees k and k - 1. Gives the value for degree k + 1.
Recurrence = Callable[[Array, int, Array, Array], Any]


def _define(name: str, linear: Callable[[Array], Any], recurrence: Recurrence, shifted: bool = False) -> None:
    @family.define(*(f"aten::special_{name}.{overload}" for overload in ("out", "x_scalar_out", "n_scalar_out")))
    def kernel(x: Operand, n: Operand) -> Any:
        x, n = np.broadcast_arrays(*promote(x, n, to_float=True))
        points = x.ravel() * 2 - 1 if shifted else x.ravel()
        return _evaluate(points, np.trunc(n.ravel()), linear, recurrence).reshape(x.shape)


def _evaluate(x: Array, degree: Array, linear: Callable[[Array], Any], recurrence: Recurrence) -> Any:
    # A degree that is negative or not finite gives 0.
    result = (degree == 0).astype(x.dtype)
    pending = np.flatnonzero((degree > 0) & np.isfinite(degree))
    current, previous = linear(x[pending]), np.ones_like(x[pending])
    for k in paced(itertools.count(1)):
        if not pending.size:
            break
        result[pending] = current
        go_on = (degree[pending] > k) & ~np.isnan(current)
        if k >= MAX_DEGREE and go_on.any():
            raise NotSupported(f"a degree is above the limit MAX_DEGREE = {MAX_DEGREE:,}")
        pending, current, previous = pending[go_on], current[go_on], previous[go_on]
        current, previous = recurrence(x[pending], k, current, previous), current
    return result


def _chebyshev(x: Array, k: int, current: Array, previous: Array) -> Any:
    return 2 * x * current - previous


_CHEBYSHEV_KINDS: dict[str, Callable[[Array], Any]] = {
    "t": lambda x: x,
    "u": lambda x: 2 * x,
    "v": lambda x: 2 * x - 1,
    "w": lambda x: 2 * x + 1,
}
for _kind, _linear in _CHEBYSHEV_KINDS.items():
    _define(f"chebyshev_polynomial_{_kind}", _linear, _chebyshev)
    _define(f"shifted_chebyshev_polynomial_{_kind}", _linear, _chebyshev, shifted=True)
_define("hermite_polynomial_h", lambda x: 2 * x, lambda x, k, p, q: 2 * x * p - 2 * k * q)
_define("hermite_polynomial_he", lambda x: x, lambda x, k, p, q: x * p - k * q)
_define("laguerre_polynomial_l", lambda x: 1 - x, lambda x, k, p, q: ((2 * k + (1 - x)) * p - k * q) / (k + 1))
_define("legendre_polynomial_p", lambda x: x, lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1))
