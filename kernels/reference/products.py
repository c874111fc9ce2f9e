"""Matrix products, through BLAS for every floating type."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced, require_product, require_room
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axes_of
from pte.kernels.reference.promotion import Scalar, widen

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


@family.define("aten::mm.out")
def mm(input: Array, mat2: Array) -> Array:
    return _product(input, mat2, (2, 2))


@family.define("aten::bmm.out")
def bmm(input: Array, mat2: Array) -> Array:
    return _product(input, mat2, (3, 3))


@family.define("aten::_int_mm.out")
def int_mm(input: Array, mat2: Array) -> Array:
    # Sums of 8-bit products are exact in float64, which has BLAS.
    return mm(input.astype(np.float64), mat2.astype(np.float64)).astype(np.int64)


@family.define("aten::addmm.out")
def addmm(input: Array, mat1: Array, mat2: Array, beta: Scalar, alpha: Scalar) -> Array:
    return _blend(input, mm(mat1, mat2), beta, alpha)


@family.define("aten::addmv.out")
def addmv(input: Array, mat: Array, vec: Array, beta: Scalar, alpha: Scalar) -> Array:
    return _blend(input, _product(mat, vec, (2, 1)), beta, alpha)


@family.define("aten::baddbmm.out")
def baddbmm(input: Array, batch1: Array, batch2: Array, beta: Scalar, alpha: Scalar) -> Array:
    return _blend(input, bmm(batch1, batch2), beta, alpha)


@family.define("aten::addbmm.out")
def addbmm(input: Array, batch1: Array, batch2: Array, beta: Scalar, alpha: Scalar) -> Array:
    products = bmm(batch1, batch2)
    total = _blend(input, products[:1].sum(0, products.dtype), beta, alpha)
    for product in paced(products[1:]):
        # PyTorch rounds to the result's type after each matrix, which shows in half precision.
        total = _blend(widen(total, input.dtype), product, 1, alpha)
    return total


@family.define("aten::linear.out")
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
