"""What the linear algebra families share. All of it works on batches of matrices, in double precision."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced, require_product, require_room
from pte.kernels.reference.reductions import accumulator


def matrices(input: Array, *, square: bool = False) -> Array:
    """A copy in double precision, free to be changed."""
    if input.ndim < 2 or (square and input.shape[-1] != input.shape[-2]):
        raise InvalidArgument(f"expected {'square ' * square}matrices, got shape {list(input.shape)}")
    return input.astype(accumulator(input.dtype))


def transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def multiplied(a: Array, b: Array) -> Array:
    require_product(a, b)
    return np.asarray(a @ b)


def adjoint_of(a: Array) -> Array:
    return transposed(a).conj()


def diagonal_of(a: Array) -> Array:
    return a.diagonal(0, -2, -1)


def identity_like(a: Array) -> Array:
    """An identity for each matrix, with as many rows as it has."""
    require_room(*a.shape[:-1], a.shape[-2])
    return np.broadcast_to(np.eye(a.shape[-2], dtype=a.dtype), (*a.shape[:-1], a.shape[-2])).copy()


def first_failure(failed: Array) -> Array:
    """LAPACK's `info`: the place of the first True along the last axis, counted from 1, or else 0."""
    return np.asarray(np.insert(failed, 0, False, -1).argmax(-1))


def require_success(info: Array, problem: str) -> None:
    if info.any():
        raise InvalidArgument(f"the matrix is {problem} (found at row {info[info != 0][0]})")


def substitute(a: Array, b: Array, *, upper: bool, unit: bool = False) -> Array:
    """The x with `a @ x == b`, reading one triangle of `a`. A zero on the diagonal gives infinities."""
    size = a.shape[-1]
    if b.ndim < 2 or a.shape[-2:] != (b.shape[-2],) * 2:
        raise InvalidArgument(f"right-hand sides of shape {list(b.shape)} do not fit matrices {list(a.shape)}")
    require_product(a, b)
    x = np.empty((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]), np.result_type(a, b))
    for i in paced(reversed(range(size)) if upper else range(size)):
        row, known = slice(i, i + 1), slice(i + 1, None) if upper else slice(i)
        rest = b[..., row, :] - a[..., row, known] @ x[..., known, :]
        x[..., row, :] = rest if unit else rest / a[..., row, row]
    return x
