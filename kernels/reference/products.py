"""Matrix products, through BLAS for every floating type."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels import symbolic
from pte.kernels.allowance import paced, require_product, require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axes_of
from pte.kernels.reference.promotion import Scalar, widen
from pte.kernels.shapes import Shaped, are_floats, require_shape
from pte.kernels.symbolic import Dim, Shape

family = Family("Matrix products")


def _product(left: Array, right: Array, ranks: tuple[int, int]) -> Array:
    """A product that, unlike NumPy's, broadcasts nothing."""
    batch = max(ranks[1] - 2, 0)
    fits = (left.ndim, right.ndim) == ranks and (*left.shape[:batch], left.shape[-1]) == right.shape[: batch + 1]
    if not fits:
        raise InvalidArgument(f"shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied")
    require_product(left, right)
    return np.asarray(widen(left) @ widen(right))


def _blend(input: Array, product: Array, beta: Scalar, alpha: Scalar) -> Array:
    """`beta * input + alpha * product`, in the product's memory. With a beta of 0, a NaN in `input` is ignored."""
    if alpha != 1:
        product *= widen(alpha, product.dtype)
    if beta != 0:
        addend = widen(input, product.dtype)
        product += addend if beta == 1 else addend * widen(beta, product.dtype)
    return product


def _blend_parts(emit: Emitter, input: Shaped, product: Shaped, beta: float, alpha: float) -> Shaped:
    emit.expands(input.shape, product.shape)
    # A layer's weights can take in a factor that is a tensor.
    scaled = product if alpha == 1 else emit("mul", product, emit.constant(alpha, product.scalar_type))
    if not beta:
        return scaled
    return emit("add", scaled, emit.floats(input) if beta == 1 else emit("mul", emit.floats(input), beta))


def _float_product(emit: Emitter, name: str, left: Shaped, right: Shaped) -> Shaped:
    emit.require(are_floats(left, right))
    return emit(name, emit.floats(left), emit.floats(right))


def product_shape(checks: Checks, left: Shape, right: Shape) -> Shape:
    """Of two batches of matrices, which do not broadcast."""
    checks.require(len(left) == len(right) >= 2)
    checks.equal(left[-1], right[-2], "rows of {} elements cannot multiply columns of {}")
    return (*checks.same(left[:-2], right[:-2]), left[-2], right[-1])


def product_cost(result: Shape, input: Shape) -> Dim:
    return symbolic.product((*result, *input[-1:]))


def _blended_cost(result: Shape, input: Shape, left: Shape) -> Dim:
    return product_cost(result, left)


def _mm_shape(checks: Checks, input: Shaped, mat2: Shaped) -> Shape:
    checks.require(input.rank == 2)
    return product_shape(checks, input.shape, mat2.shape)


@family.define("aten::mm.out", shape=_mm_shape, cost=product_cost)
def mm(input: Array, mat2: Array) -> Array:
    return _product(input, mat2, (2, 2))


def _bmm_shape(checks: Checks, input: Shaped, mat2: Shaped) -> Shape:
    checks.require(input.rank == 3)
    return product_shape(checks, input.shape, mat2.shape)


@family.define("aten::bmm.out", shape=_bmm_shape, cost=product_cost)
def bmm(input: Array, mat2: Array) -> Array:
    return _product(input, mat2, (3, 3))


def _matmul_shape(checks: Checks, input: Shaped, other: Shaped) -> Shape:
    checks.require(min(input.rank, other.rank) >= 2)
    matrix = product_shape(checks, input.shape[-2:], other.shape[-2:])
    return (*checks.broadcast(input.shape[:-2], other.shape[:-2]), *matrix)


@family.define("aten::matmul.out", shape=_matmul_shape, cost=product_cost)
def matmul(input: Array, other: Array) -> Array:
    require_product(input, other)
    return np.asarray(widen(input) @ widen(other))


def _int_mm_shape(checks: Checks, input: Shaped, mat2: Shaped) -> Shape:
    checks.require(input.rank == mat2.rank == 2)
    checks.equal(input.shape[1], mat2.shape[0])
    return (input.shape[0], mat2.shape[1])


@family.define("aten::_int_mm.out", shape=_int_mm_shape, cost=product_cost, results=(ScalarType.INT32,))
def int_mm(input: Array, mat2: Array) -> Array:
    # Sums of 8-bit products are exact in float64, which has BLAS.
    return mm(input.astype(np.float64), mat2.astype(np.float64)).astype(np.int64)


def _addmm_shape(checks: Checks, input: Shaped, mat1: Shaped, mat2: Shaped, beta: float, alpha: float) -> Shape:
    shape = _mm_shape(checks, mat1, mat2)
    checks.expands(input.shape, shape)
    return shape


def _addmm_parts(emit: Emitter, input: Shaped, mat1: Shaped, mat2: Shaped, beta: float, alpha: float) -> Shaped:
    return _blend_parts(emit, input, _float_product(emit, "mm", mat1, mat2), beta, alpha)


@family.define("aten::addmm.out", shape=_addmm_shape, decomposition=_addmm_parts, cost=_blended_cost)
def addmm(input: Array, mat1: Array, mat2: Array, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    return _blend(input, mm(mat1, mat2), beta, alpha)


def _addmv_parts(emit: Emitter, input: Shaped, mat: Shaped, vec: Shaped, beta: float, alpha: float) -> Shaped:
    column = _float_product(emit, "mm", mat, emit("unsqueeze_copy", vec, -1))
    return _blend_parts(emit, input, emit.reshape(column, mat.shape[:1]), beta, alpha)


@family.define("aten::addmv.out", decomposition=_addmv_parts, cost=_blended_cost)
def addmv(input: Array, mat: Array, vec: Array, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    return _blend(input, _product(mat, vec, (2, 1)), beta, alpha)


def _baddbmm_parts(emit: Emitter, input: Shaped, batch1: Shaped, batch2: Shaped, beta: float, alpha: float) -> Shaped:
    return _blend_parts(emit, input, _float_product(emit, "bmm", batch1, batch2), beta, alpha)


@family.define("aten::baddbmm.out", decomposition=_baddbmm_parts, cost=_blended_cost)
def baddbmm(input: Array, batch1: Array, batch2: Array, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    return _blend(input, bmm(batch1, batch2), beta, alpha)


def _addbmm_parts(emit: Emitter, input: Shaped, batch1: Shaped, batch2: Shaped, beta: float, alpha: float) -> Shaped:
    # In sixteen bits the kernel rounds after each matrix.
    emit.require(batch1.scalar_type.itemsize > 2)
    total = emit("sum.IntList_out", _float_product(emit, "bmm", batch1, batch2), [0], False)
    return _blend_parts(emit, input, total, beta, alpha)


@family.define("aten::addbmm.out", decomposition=_addbmm_parts)
def addbmm(input: Array, batch1: Array, batch2: Array, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    products = bmm(batch1, batch2)
    total = _blend(input, products[:1].sum(0, products.dtype), beta, alpha)
    for product in paced(products[1:]):
        # PyTorch rounds to the result's type after each matrix, which shows in half precision.
        total = _blend(widen(total, input.dtype), product, 1, alpha)
    return total


def linear_shape(checks: Checks, input: Shaped, weight: Shaped, bias: Shaped | None) -> Shape:
    checks.require(input.rank >= 1 and weight.rank == 2)
    checks.equal(input.shape[-1], weight.shape[1], "the input has {} features, and the weight {}")
    require_shape(checks, weight.shape[:1], bias)
    return (*input.shape[:-1], weight.shape[0])


@family.define("aten::linear.out", shape=linear_shape, cost=product_cost)
def linear(input: Array, weight: Array, bias: Array | None) -> Array:
    if not input.ndim or weight.ndim not in (1, 2) or input.shape[-1] != weight.shape[-1]:
        raise InvalidArgument(f"an input of shape {list(input.shape)} does not fit weights {list(weight.shape)}")
    # One large product, where matmul would make one per leading index.
    require_room(*input.shape[:-1], *weight.shape[:-1])
    product = np.tensordot(widen(input), widen(weight), (-1, -1))
    return product if bias is None else _blend(bias, product, 1, 1)


@family.define("aten::_trilinear.out")
def trilinear(
    i1: Array,
    i2: Array,
    i3: Array,
    expand1: list[int],
    expand2: list[int],
    expand3: list[int],
    sumdim: list[int],
    unroll_dim: int,
) -> Array:
    rank = i1.ndim + len(expand1)

    def axes_without(dims: list[int]) -> list[int]:
        return [axis for axis in range(rank) if axis not in axes_of(dims, rank)]

    terms = [(widen(factor), axes_without(absent)) for factor, absent in ((i1, expand1), (i2, expand2), (i3, expand3))]
    sizes = [(axis, size) for factor, axes in terms for axis, size in zip(axes, factor.shape)]
    require_room(*(max(size for other, size in sizes if other == axis) for axis in axes_without(sumdim)))
    return np.asarray(np.einsum(*terms[0], *terms[1], *terms[2], axes_without(sumdim), optimize=True))
