"""LU and Cholesky factors, and the determinants, inverses and solutions that come from them.

NumPy's LAPACK returns neither factors nor pivots, and fails a whole batch for one singular matrix. So the
elimination is done here, a column at a time for all matrices at once. Pivots count from 1, as LAPACK's do.
"""

import numpy as np

from pte.core.dtypes import Array
from pte.kernels.allowance import paced, require_broadcast, require_product
from pte.kernels.operator import Family
from pte.kernels.reference.dims import checked_indices
from pte.kernels.reference.matrices import (
    adjoint_of,
    diagonal_of,
    first_failure,
    identity_like,
    matrices,
    require_success,
    substitute,
    transposed,
)

family = Family("Linear systems")


def _swap_rows(a: Array, row: int, others: Array) -> None:
    """Exchanges, in each matrix, one row with that matrix's row in `others`."""
    require_broadcast(a[..., :1, :], others[..., None, None])
    places = others[..., None, None]
    fetched = np.take_along_axis(a, places, -2)
    np.put_along_axis(a, places, a[..., row, None, :].copy(), -2)
    a[..., row, None, :] = fetched


def _permutation(lu: Array, pivots: Array) -> Array:
    """The matrices P with `A == P @ L @ U`."""
    rows, swaps = identity_like(lu), checked_indices(pivots - 1, lu.shape[-2])
    for row in paced(range(pivots.shape[-1])):
        _swap_rows(rows, row, swaps[..., row])
    return transposed(rows)


@family.define("aten::linalg_lu_factor_ex.out")
def lu_factor(A: Array, pivot: bool, check_errors: bool) -> tuple[Array, Array, Array]:
    lu = matrices(A)
    swaps = np.empty((*A.shape[:-2], min(A.shape[-2:])), np.intp)
    for k in paced(range(swaps.shape[-1])):
        column = lu[..., k:, k]
        swaps[..., k] = k + (np.abs(column.real) + np.abs(column.imag)).argmax(-1) * pivot
        _swap_rows(lu, k, swaps[..., k])
        head = lu[..., k, k, None]
        lu[..., k + 1 :, k] /= np.where(head == 0, 1, head)
        lu[..., k + 1 :, k + 1 :] -= lu[..., k + 1 :, k, None] * lu[..., k, None, k + 1 :]
    info = first_failure(diagonal_of(lu) == 0)
    if check_errors:
        require_success(info, "singular")
    return lu, swaps + 1, info


@family.define("aten::lu_unpack.out")
def lu_unpack(LU_data: Array, LU_pivots: Array, unpack_data: bool, unpack_pivots: bool) -> tuple[Array, Array, Array]:
    lu, absent = matrices(LU_data), np.empty(0)
    permutation = _permutation(lu, LU_pivots) if unpack_pivots else absent
    if not unpack_data:
        return permutation, absent, absent
    steps = min(lu.shape[-2:])
    return permutation, np.tril(lu[..., :steps], -1) + np.eye(lu.shape[-2], steps), np.triu(lu[..., :steps, :])


@family.define("aten::linalg_lu.out")
def lu(A: Array, pivot: bool) -> tuple[Array, Array, Array]:
    return lu_unpack(*lu_factor(A, pivot, False)[:2], True, pivot)


@family.define("aten::linalg_lu_solve.out")
def lu_solve(LU: Array, pivots: Array, B: Array, left: bool, adjoint: bool) -> Array:
    if not left:
        return adjoint_of(lu_solve(LU, pivots, adjoint_of(B), True, not adjoint))
    factors, b = matrices(LU, square=True), matrices(B)
    permutation = _permutation(factors, pivots)
    require_product(permutation, b)
    if adjoint:
        factors = adjoint_of(factors)
        return np.asarray(permutation @ substitute(factors, substitute(factors, b, upper=False), upper=True, unit=True))
    return substitute(factors, substitute(factors, transposed(permutation) @ b, upper=False, unit=True), upper=True)


@family.define("aten::_linalg_solve_ex.result")
def solve(A: Array, B: Array, left: bool, check_errors: bool) -> tuple[Array, Array, Array, Array]:
    factors, pivots, info = lu_factor(A, True, check_errors)
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return lu_solve(factors, pivots, B[..., None], left, False)[..., 0], factors, pivots, info
    return lu_solve(factors, pivots, B, left, False), factors, pivots, info


@family.define("aten::linalg_inv_ex.inverse")
def inverse(A: Array, check_errors: bool) -> tuple[Array, Array]:
    factors, pivots, info = lu_factor(A, True, check_errors)
    return lu_solve(factors, pivots, identity_like(factors), True, False), info


def _determinant_factors(A: Array) -> tuple[Array, Array, Array]:
    """Numbers whose product is the determinant; then the LU factors and pivots."""
    factors, pivots, _ = lu_factor(matrices(A, square=True), True, False)
    diagonal = diagonal_of(factors)
    return np.where(pivots == np.arange(A.shape[-1]) + 1, diagonal, -diagonal), factors, pivots


@family.define("aten::_linalg_det.result")
def determinant(A: Array) -> tuple[Array, Array, Array]:
    terms, factors, pivots = _determinant_factors(A)
    return np.asarray(terms.prod(-1)), factors, pivots


@family.define("aten::_linalg_slogdet.sign")
def log_determinant(A: Array) -> tuple[Array, Array, Array, Array]:
    terms, factors, pivots = _determinant_factors(A)
    sizes = np.abs(terms)
    signs = terms / np.where(sizes == 0, 1, sizes)
    return np.asarray(signs.prod(-1)), np.asarray(np.log(sizes).sum(-1)), factors, pivots


@family.define("aten::linalg_solve_triangular.out")
def solve_triangular(input: Array, B: Array, upper: bool, left: bool, unitriangular: bool) -> Array:
    if left:
        return substitute(matrices(input), matrices(B), upper=upper, unit=unitriangular)
    return transposed(solve_triangular(transposed(input), transposed(B), not upper, True, unitriangular))


@family.define("aten::triangular_solve.X")
def triangular_solve(input: Array, A: Array, upper: bool, transpose: bool, unitriangular: bool) -> tuple[Array, Array]:
    x = solve_triangular(transposed(A) if transpose else A, input, upper != transpose, True, unitriangular)
    return x, np.broadcast_to(A, (*x.shape[:-2], *A.shape[-2:]))


@family.define("aten::linalg_cholesky_ex.L")
def cholesky_with_info(input: Array, upper: bool, check_errors: bool) -> tuple[Array, Array]:
    lower = np.tril(matrices(adjoint_of(input) if upper else input, square=True))
    for k in paced(range(input.shape[-1])):
        lower[..., k:, k, None] -= lower[..., k:, :k] @ adjoint_of(lower[..., k, None, :k])
        lower[..., k:, k] /= np.sqrt(lower[..., k, k, None].real)
    info = first_failure(~(diagonal_of(lower).real > 0))
    if check_errors:
        require_success(info, "not positive definite")
    return adjoint_of(lower) if upper else lower, info


@family.define("aten::cholesky.out")
def cholesky(input: Array, upper: bool) -> Array:
    return cholesky_with_info(input, upper, True)[0]


@family.define("aten::cholesky_solve.out")
def cholesky_solve(input: Array, input2: Array, upper: bool) -> Array:
    lower = matrices(adjoint_of(input2) if upper else input2)
    return substitute(adjoint_of(lower), substitute(lower, matrices(input), upper=False), upper=True)


@family.define("aten::cholesky_inverse.out")
def cholesky_inverse(input: Array, upper: bool) -> Array:
    require_success(first_failure(diagonal_of(input) == 0), "singular")
    return cholesky_solve(identity_like(input), input, upper)
