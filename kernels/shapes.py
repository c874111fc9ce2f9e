"""A tensor as shape rules and decompositions see it, and the usual rule for each kind of operator."""

import math
from typing import Any

from pte.core.scalar_type import ScalarType
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.symbolic import Dim, Expr, Shape, less, upper

INDEX_TYPES = (ScalarType.INT64, ScalarType.INT32)
MASK_TYPES = (ScalarType.BOOL, ScalarType.UINT8)
HALF_TYPES = (ScalarType.FLOAT16, ScalarType.BFLOAT16)
FLOAT_TYPES = (*HALF_TYPES, ScalarType.FLOAT32, ScalarType.FLOAT64)
COMPLEX_TYPES = (ScalarType.COMPLEX32, ScalarType.COMPLEX64, ScalarType.COMPLEX128)
# The `results` of an operator that gives elements, and where it found them.
WITH_INDICES = (None, ScalarType.INT64)
# The type of a complex number's real and imaginary parts.
PART_TYPES = dict(zip(COMPLEX_TYPES, (ScalarType.FLOAT16, ScalarType.FLOAT32, ScalarType.FLOAT64)))
BYTE_RANGES = {ScalarType.INT8: (-128, 127), ScalarType.UINT8: (0, 255)}


class Shaped:
    """A tensor's type and shape, without its elements."""

    __slots__ = ("scalar_type", "shape")

    def __init__(self, scalar_type: ScalarType, shape: Shape) -> None:
        self.scalar_type, self.shape = scalar_type, shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def bound(self) -> tuple[int, ...]:
        shape: Any = self.shape
        return tuple(map(upper, shape)) if Expr in map(type, shape) else shape

    @property
    def is_dynamic(self) -> bool:
        return Expr in map(type, self.shape)


def broadcast_shape(checks: Checks, *args: Any) -> Shape:
    """An `elementwise` operator has this rule unless it names another."""
    return checks.broadcast(*[arg.shape for arg in args if isinstance(arg, Shaped)])


def same_shape(checks: Checks, input: Shaped) -> Shape:
    return input.shape


def same_shape_along(checks: Checks, input: Shaped, *, dim: int) -> Shape:
    """For an operator that works along `dim`, as softmax does."""
    checks.reduced(dim, input.rank)
    return input.shape


def reduced_shape(checks: Checks, input: Shaped, *, dim: int | list[int] | None = None, keepdim: bool = False) -> Shape:
    axes = checks.reduced(dim, input.rank)
    return tuple(1 if axis in axes else size for axis, size in enumerate(input.shape) if keepdim or axis not in axes)


def picked_shape(checks: Checks, input: Shaped, *, dim: int | list[int] | None = None, keepdim: bool = False) -> Shape:
    """For a reduction that picks an element, and so has no result where there is none."""
    for axis in checks.reduced(dim, input.rank):
        checks.require(less(0, input.shape[axis]), "an empty dimension has no extreme")
    return reduced_shape(checks, input, dim=dim, keepdim=keepdim)


def given_shape(checks: Checks, *, size: list[Dim]) -> Shape:
    return tuple(size)


def nonzero_count(checks: Checks, tensor: Shaped) -> Dim:
    most = math.prod(tensor.bound)
    return most and checks.measure("pte::count_nonzero", tensor, most)


def with_size(shape: Shape, axis: int, size: Dim) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def whole_number(number: Dim | float) -> Dim:
    """Models count in steps of 1.0 too."""
    if isinstance(number, float) and not (number.is_integer() and abs(number) < 2**31):
        raise Mismatch
    return int(number) if isinstance(number, float) else number


def require_shape(checks: Checks, shape: Shape, *tensors: Shaped | None) -> None:
    """Of each tensor that is given."""
    for tensor in tensors:
        if tensor is not None:
            checks.same(shape, tensor.shape)


def are_real(*tensors: Shaped | None) -> bool:
    """Parameters that are folded into weights must be, since NumPy only warns as it drops an imaginary part."""
    return all(tensor is None or tensor.scalar_type not in COMPLEX_TYPES for tensor in tensors)


def are_floats(*tensors: Shaped | None) -> bool:
    return all(tensor is None or tensor.scalar_type in FLOAT_TYPES for tensor in tensors)
