"""Vector norms and the distances that they measure."""

import math

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import paced, require_broadcast, require_product
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import reduced_axes
from pte.kernels.reference.promotion import result_type, widen
from pte.kernels.reference.reductions import require_elements
from pte.kernels.shapes import Shaped, are_floats, reduced_shape
from pte.kernels.symbolic import Shape

family = Family("Distances")


def norm(values: Array, p: float, axes: int | tuple[int, ...], keepdim: bool = False) -> Array:
    """The p-norm, in float64. For p = 0 it counts the elements that are not zero."""
    sizes = np.abs(widen(values)).astype(np.float64)
    if p == math.inf:
        return np.asarray(sizes.max(axes, keepdims=keepdim, initial=0))
    if p == -math.inf:
        return np.asarray(sizes.min(axes, keepdims=keepdim, initial=math.inf))
    if p == 0:
        return np.asarray((sizes != 0).sum(axes, np.float64, keepdims=keepdim))
    return np.asarray((sizes**p).sum(axes, keepdims=keepdim) ** (1 / p))


def _vector_norm_parts(emit: Emitter, input: Shaped, ord: float, dim: list[int] | None, keepdim: bool) -> Shaped | None:
    if not are_floats(input) or (emit.result_type is ScalarType.FLOAT64 and input.scalar_type is not emit.result_type):
        return None
    x = emit.floats(input)
    if ord == 0:
        return emit(
            "sum.IntList_out", emit("ne.Scalar_out", x, 0, to=ScalarType.BOOL), dim, keepdim, to=ScalarType.INT64
        )
    if ord == 2:
        return emit("sqrt", emit("sum.IntList_out", emit("mul", x, x), dim, keepdim))
    sizes = emit("abs", x)
    if math.isinf(ord):
        return emit("amax" if ord > 0 else "amin", sizes, dim, keepdim)
    total = emit("sum.IntList_out", emit("pow.Tensor_Scalar_out", sizes, ord), dim, keepdim)
    return emit("pow.Tensor_Scalar_out", total, 1 / ord)


@family.define("aten::linalg_vector_norm.out", shape=reduced_shape, decomposition=_vector_norm_parts)
def vector_norm(input: Array, ord: float, dim: list[int] | None, keepdim: bool, dtype: int | None) -> Array:
    axes = reduced_axes(dim, input.ndim)
    if math.isinf(ord):
        require_elements(input, axes)
    return norm(input, ord, axes, keepdim)


def _dist_parts(emit: Emitter, input: Shaped, other: Shaped, p: float) -> Shaped | None:
    if not (are_floats(input) and input.scalar_type is other.scalar_type):
        return None
    return emit("linalg_vector_norm", emit("sub", input, other), p, None, False)


@family.define("aten::dist.out", decomposition=_dist_parts)
def dist(input: Array, other: Array, p: float) -> Array:
    require_broadcast(input, other)
    dtype = result_type(input, other)
    return vector_norm(widen(widen(input, dtype) - widen(other, dtype), dtype), p, None, False, None)


def _cdist_shape(checks: Checks, x1: Shaped, x2: Shaped, p: float) -> Shape:
    checks.require(min(x1.rank, x2.rank) >= 2 and p >= 0)
    checks.equal(x1.shape[-1], x2.shape[-1], "rows of {} elements have no distance to rows of {}")
    return (*checks.broadcast(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2])


@family.define("aten::_cdist_forward.out", shape=_cdist_shape)
def cdist(x1: Array, x2: Array, p: float, compute_mode: int | None) -> Array:
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise InvalidArgument(f"shapes {list(x1.shape)} and {list(x2.shape)} are not rows of the same length")
    first, second = widen(x1), widen(x2)
    require_product(first, second.swapaxes(-1, -2))
    require_broadcast(first[..., :1, :], second)
    result = np.empty((*np.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2]), first.dtype)
    # A row at a time: all differences at once would be the result's size times the rows' length.
    for row in paced(range(x1.shape[-2])):
        result[..., row, :] = norm(first[..., row, None, :] - second, p, -1)
    return result


def _pdist_shape(checks: Checks, input: Shaped, p: float) -> Shape:
    checks.require(input.rank == 2 and p >= 0)
    return (input.shape[0] * (input.shape[0] - 1) // 2,)


@family.define("aten::_pdist_forward.out", shape=_pdist_shape)
def pdist(input: Array, p: float) -> Array:
    return np.asarray(cdist(input, input, p, None)[np.triu_indices(len(input), 1)])
