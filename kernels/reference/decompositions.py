"""Orthogonal and spectral decompositions through NumPy's LAPACK, and the matrix functions built on them.

The sign (or phase) of a singular vector or an eigenvector is LAPACK's choice, here as in PyTorch.
"""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced, require_broadcast, require_room
from pte.kernels.operator import Family
from pte.kernels.reference.matrices import adjoint_of, identity_like, matrices, multiplied, transposed

family = Family("Matrix decompositions")

Tolerance = Array | float | None

# For a norm of at most 1, the first term left out is below double precision: 1 / 19! < 1e-17.
_TAYLOR_TERMS = 18


def _finite(input: Array, *, square: bool = False) -> Array:
    """LAPACK's iterations may never end on anything else."""
    if not np.isfinite(input).all():
        raise InvalidArgument("the matrix must not hold NaN or infinity")
    return matrices(input, square=square)


@family.define("aten::_linalg_svd.U")
def svd(A: Array, full_matrices: bool, compute_uv: bool, driver: str | None) -> tuple[Array, ...]:
    if compute_uv:
        if full_matrices:
            require_room(*A.shape[:-2], *[max(A.shape[-2:])] * 2)
        return tuple(np.linalg.svd(_finite(A), full_matrices))
    return np.empty(0), np.linalg.svd(_finite(A), compute_uv=False), np.empty(0)


@family.define("aten::_linalg_eigh.eigenvalues")
def eigh(A: Array, UPLO: str, compute_v: bool) -> tuple[Array, Array]:
    upper = UPLO.upper() == "U"
    triangle = _finite(np.triu(A) if upper else np.tril(A), square=True)
    values, vectors = np.linalg.eigh(triangle, "U" if upper else "L")
    return values, vectors if compute_v else np.empty(0)


@family.define("aten::linalg_eig.out")
def eig(input: Array) -> tuple[Array, ...]:
    return tuple(np.linalg.eig(_finite(input, square=True)))


@family.define("aten::linalg_eigvals.out")
def eigvals(input: Array) -> Array:
    return eig(input)[0]


@family.define("aten::linalg_qr.out")
def qr(A: Array, mode: str) -> tuple[Array, Array]:
    if mode not in ("reduced", "complete", "r"):
        raise InvalidArgument(f"mode must be reduced, complete or r, got {mode!r}")
    if mode == "complete":
        require_room(*A.shape[:-1], *A.shape[-2:-1])
    q, r = np.linalg.qr(matrices(A), "complete" if mode == "complete" else "reduced")
    return np.empty(0) if mode == "r" else q, r


@family.define("aten::geqrf.a")
def geqrf(input: Array) -> tuple[Array, Array]:
    reflectors, tau = np.linalg.qr(matrices(input), "raw")
    return transposed(reflectors), tau


def _reflect(reflectors: Array, tau: Array, target: Array) -> Array:
    """`Q @ target`, in `target`, where Q is the product of the Householder reflections."""
    for k in paced(reversed(range(tau.shape[-1]))):
        normal = matrices(reflectors[..., k:, k, None])
        normal[..., 0, :] = 1
        require_broadcast(tau[..., :1, None], reflectors[..., :1], target)
        target[..., k:, :] -= tau[..., k, None, None] * normal * (adjoint_of(normal) @ target[..., k:, :])
    return target


@family.define("aten::linalg_householder_product.out")
def householder_product(input: Array, tau: Array) -> Array:
    return _reflect(input, tau, matrices(np.broadcast_to(np.eye(*input.shape[-2:], dtype=input.dtype), input.shape)))


@family.define("aten::ormqr.out")
def ormqr(input: Array, input2: Array, input3: Array, left: bool, transpose: bool) -> Array:
    q = _reflect(input, input2, identity_like(matrices(input)))
    if transpose:
        q = adjoint_of(q)
    return multiplied(q, input3) if left else multiplied(input3, q)


def _pseudo_inverse(a: Array, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> tuple[Array, Array, Array]:
    """The pseudo-inverse, the rank and the singular values."""
    if hermitian:
        values, u = eigh(a, "L", True)
        vh = adjoint_of(u)
    else:
        u, values, vh = svd(a, False, True, None)
    floor = np.asarray(0.0 if atol is None else atol)
    if rtol is None:
        rtol = np.where(floor > 0, 0, float(np.finfo(a.dtype).eps) * max(a.shape[-2:]))
    for factor in (u, vh):
        require_broadcast(factor, np.asarray(rtol)[..., None, None], floor[..., None, None])
    kept = np.abs(values) > np.maximum(floor, rtol * np.abs(values).max(-1, initial=0))[..., None]
    return (adjoint_of(vh) * np.where(kept, 1 / values, 0)[..., None, :]) @ adjoint_of(u), kept.sum(-1), values


@family.define("aten::linalg_pinv.atol_rtol_tensor_out", "aten::linalg_pinv.atol_rtol_float_out")
def pinv(input: Array, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Array:
    return _pseudo_inverse(input, atol, rtol, hermitian)[0]


@family.define("aten::linalg_lstsq.out")
def lstsq(input: Array, b: Array, rcond: float | None, driver: str | None) -> tuple[Array, Array, Array, Array]:
    """The solution of least norm. The driver only decides which of the other results are empty."""
    driver, absent = (driver or "gelsy").lower(), np.empty(0)
    is_vector = b.ndim == 1 or b.shape == input.shape[:-1]
    targets = matrices(b[..., None] if is_vector else b)
    inverse, rank, values = _pseudo_inverse(input, None, 0.0 if driver == "gels" else rcond, False)
    x = multiplied(inverse, targets)
    rows, columns = input.shape[-2:]
    has_residuals = rows > columns and driver != "gelsy" and (driver == "gels" or np.all(rank == columns))
    return (
        x[..., 0] if is_vector else x,
        np.square(np.abs(input @ x - targets)).sum(-2) if has_residuals else absent,
        absent if driver == "gels" else np.asarray(rank),
        values if driver in ("gelsd", "gelss") else absent,
    )


@family.define("aten::linalg_matrix_exp.out")
def matrix_exp(input: Array) -> Array:
    """A Taylor series of the matrix halved until it is small, and then squared as often."""
    a = matrices(input, square=True)
    if a.shape[-1] <= 1:
        return np.asarray(np.exp(a))
    norms = np.abs(a).sum(-2, keepdims=True).max(-1, keepdims=True)
    halvings = np.maximum(np.frexp(norms)[1], 0)
    a *= 0.5**halvings
    result = identity = identity_like(a)
    for term in range(_TAYLOR_TERMS, 0, -1):
        result = identity + a @ result / term
    for done in paced(range(halvings.max(initial=0))):
        result = np.where(done < halvings, result @ result, result)
    return result
