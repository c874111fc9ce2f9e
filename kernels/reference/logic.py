"""Comparisons, logical and bitwise operators, and choosing elements by a condition."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array, cast
from pte.core.scalar_type import ScalarType
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import Operand, promote

family = Family("Comparison, logic and bits", elementwise=True)


def _define_binary(
    function: Callable[[Array, Array], Any], name: str, *overloads: str, gives: ScalarType | None = None
) -> None:
    @family.define(*(f"aten::{name}.{overload}" for overload in overloads), results=(gives,))
    def kernel(input: Operand, other: Operand) -> Any:
        return function(*promote(input, other))


def _define_unary(function: np.ufunc, name: str, gives: ScalarType | None = None) -> None:
    @family.define(f"aten::{name}.out", results=(gives,))
    def kernel(input: Array) -> Any:
        return function(input)


def _shift(function: np.ufunc) -> Callable[[Array, Array], Any]:
    """A 32-bit NumPy looks only at the low half of an int64 count."""
    return lambda x, count: function(
        x, np.clip(count, -1, 64).astype(count.dtype) if count.dtype == np.int64 else count
    )


_COMPARISONS: dict[str, np.ufunc] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
for _name, _function in _COMPARISONS.items():
    _define_binary(_function, _name, "Tensor_out", "Scalar_out", gives=ScalarType.BOOL)
for _name in ("and", "or", "xor"):
    _define_binary(getattr(np, f"logical_{_name}"), f"logical_{_name}", "out", gives=ScalarType.BOOL)
    _define_binary(getattr(np, f"bitwise_{_name}"), f"bitwise_{_name}", "Tensor_out", "Scalar_out", "Scalar_Tensor_out")
for _name in ("left_shift", "right_shift"):
    _define_binary(
        _shift(getattr(np, _name)), f"bitwise_{_name}", "Tensor_out", "Tensor_Scalar_out", "Scalar_Tensor_out"
    )
_define_binary(_shift(np.left_shift), "__lshift__", "Tensor_out", "Scalar_out")
_define_binary(_shift(np.right_shift), "__rshift__", "Tensor_out", "Scalar_out")
_define_unary(np.logical_not, "logical_not", gives=ScalarType.BOOL)
_define_unary(np.invert, "bitwise_not")
_define_unary(np.isnan, "isnan", gives=ScalarType.BOOL)
_define_unary(np.isinf, "isinf", gives=ScalarType.BOOL)


@family.define("aten::where.self_out")
def where(condition: Array, input: Array, other: Array) -> Array:
    return np.where(condition, *promote(input, other))


@family.define("aten::masked_fill.Scalar_out", "aten::masked_fill.Tensor_out")
def masked_fill(input: Array, mask: Array, value: Operand) -> Array:
    return np.where(mask, cast(value, input.dtype), input)
