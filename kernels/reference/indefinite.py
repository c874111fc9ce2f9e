"""The LDL factors of symmetric or Hermitian matrices, by Bunch and Kaufman's pivoting, in LAPACK's lower layout.

A positive pivot p at k: rows k and p - 1 were exchanged, and D has a 1x1 block. The same negative pivot -p at
k and k + 1: rows k + 1 and p - 1 were exchanged, and D has a 2x2 block.
"""

import math

import numpy as np

from pte.core.dtypes import Array
from pte.kernels.allowance import paced, require_product
from pte.kernels.operator import Family
from pte.kernels.reference.dims import checked_indices
from pte.kernels.reference.matrices import matrices, require_success

family = Family("Symmetric indefinite systems")

# The threshold that minimizes the bound on the elements' growth.
_ALPHA = (1 + math.sqrt(17)) / 8


def _mirror(a: Array, hermitian: bool) -> Array:
    return a.T.conj() if hermitian else a.T


def _from_lower(a: Array, hermitian: bool) -> Array:
    below = np.tril(a, -1)
    return np.asarray(below + _mirror(below, hermitian) + np.diag(a.diagonal().real if hermitian else a.diagonal()))


def _choose_pivot(rest: Array) -> tuple[int, int]:
    """The width of the next block of D, and the row to bring to that block's last place."""
    sizes = np.abs(rest.real) + np.abs(rest.imag)
    diagonal = sizes.diagonal().copy()
    np.fill_diagonal(sizes, 0)
    row = int(sizes[:, 0].argmax())
    column_peak, row_peak = sizes[row, 0], sizes[row].max()
    if not diagonal[0] * row_peak < _ALPHA * column_peak**2:
        return 1, 0
    return (1 if diagonal[row] >= _ALPHA * row_peak else 2), row


def _factor(a: Array, pivots: Array, hermitian: bool) -> int:
    """Turns one full matrix into its factors, fills in the pivots, and returns LAPACK's `info`."""
    info = k = 0
    while k < len(a):
        rest = a[k:, k:]
        width, row = _choose_pivot(rest)
        pair = [width - 1, row]
        rest[pair] = rest[pair[::-1]]
        rest[:, pair] = rest[:, pair[::-1]]
        pivots[k : k + width] = k + row + 1 if width == 1 else -(k + row + 1)
        if rest[:, 0].any():
            multipliers = rest[width:, :width] @ np.linalg.inv(rest[:width, :width])
            rest[width:, width:] -= multipliers @ rest[:width, width:]
            rest[width:, :width] = multipliers
        else:
            info = info or k + 1
        k += width
    return info


def _solve(factors: Array, pivots: Array, x: Array, hermitian: bool) -> None:
    """Turns one matrix of right-hand sides into the solutions."""
    rows, steps, k = checked_indices(np.abs(pivots) - 1, len(factors)), [], 0
    while k < len(factors):
        stop = k + (1 if pivots[k] > 0 else 2)
        block, pair = slice(k, stop), [stop - 1, int(rows[k])]
        x[pair] = x[pair[::-1]]
        x[stop:] -= factors[stop:, block] @ x[block]
        x[block] = np.linalg.solve(_from_lower(factors[block, block], hermitian), x[block])
        steps.append((block, pair))
        k = stop
    for block, pair in reversed(steps):
        x[block] -= _mirror(factors[block.stop :, block], hermitian) @ x[block.stop :]
        x[pair] = x[pair[::-1]]


@family.define("aten::linalg_ldl_factor_ex.out")
def ldl_factor(input: Array, hermitian: bool, check_errors: bool) -> tuple[Array, Array, Array]:
    factors = matrices(input, square=True)
    pivots, info = np.empty(input.shape[:-1], np.int32), np.empty(input.shape[:-2], np.int32)
    for index in paced(np.ndindex(info.shape)):
        factors[index] = _from_lower(factors[index], hermitian)
        info[index] = _factor(factors[index], pivots[index], hermitian)
    if check_errors:
        require_success(info, "singular")
    return np.tril(factors), pivots, info


@family.define("aten::linalg_ldl_solve.out")
def ldl_solve(LD: Array, pivots: Array, B: Array, hermitian: bool) -> Array:
    require_product(LD, B)
    batch = np.broadcast_shapes(LD.shape[:-2], B.shape[:-2])
    factors = np.broadcast_to(matrices(LD, square=True), (*batch, *LD.shape[-2:]))
    pivots = np.broadcast_to(pivots, factors.shape[:-1])
    x = matrices(np.broadcast_to(B, (*factors.shape[:-1], B.shape[-1])))
    for index in paced(np.ndindex(batch)):
        _solve(factors[index], pivots[index], x[index], hermitian)
    return x
