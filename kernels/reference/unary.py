"""Elementwise functions of one operand: signs, rounding, exponentials and trigonometry."""

from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen, widen_to_float

family = Family("Signs, rounding, exponentials and trigonometry", elementwise=True)


def _define_floating(name: str, function: np.ufunc) -> None:
    @family.define(f"aten::{name}.out")
    def kernel(input: Array) -> Any:
        return function(widen_to_float(input))


def _define_rounding(name: str, function: np.ufunc) -> None:
    @family.define(f"aten::{name}.out")
    def kernel(input: Array) -> Any:
        return input if input.dtype.kind in "biu" else function(widen(input))


for _name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "reciprocal"):
    _define_floating(_name, getattr(np, _name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _define_floating(_name, getattr(np, _name))
    _define_floating(f"a{_name}", getattr(np, f"arc{_name}"))
_define_rounding("ceil", np.ceil)
_define_rounding("floor", np.floor)
_define_rounding("trunc", np.trunc)
_define_rounding("round", np.rint)


@family.define("aten::round.decimals_out")
def round_decimals(input: Array, decimals: int) -> Any:
    if input.dtype.kind in "biu":
        return input
    x = widen(input)
    scale = x.dtype.type(np.float64(10) ** abs(decimals))
    return np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale


@family.define("aten::rsqrt.out")
def rsqrt(input: Array) -> Any:
    return np.reciprocal(np.sqrt(widen_to_float(input)))


@family.define("aten::abs.out")
def absolute(input: Array) -> Any:
    return np.abs(input)


@family.define("aten::neg.out")
def neg(input: Array) -> Any:
    return np.negative(input)


@family.define("aten::sign.out")
def sign(input: Array) -> Any:
    # Not np.sign: PyTorch gives NaN the sign 0.
    return (input > 0).astype(np.int8) - (input < 0)


@family.define("aten::signbit.out", results=(ScalarType.BOOL,))
def signbit(input: Array) -> Any:
    return np.signbit(input) if input.dtype.kind == "f" else input < 0


@family.define("aten::angle.out")
def angle(input: Array) -> Any:
    if input.dtype.kind == "c":
        return np.angle(input)
    return np.where(np.isnan(input), np.nan, np.where(input < 0, np.pi, 0.0))


@family.define("aten::_conj_physical.out", "aten::conj_physical.out", "aten::_conj_copy.out")
def conjugate(input: Array) -> Array:
    return input.conj()


@family.define("aten::frexp.Tensor_out", results=(None, ScalarType.INT32))
def frexp(input: Array) -> tuple[Array, Array]:
    mantissa, exponent = np.frexp(widen(input))
    # C leaves the exponent of infinity and NaN to the platform.
    return mantissa, np.where(np.isfinite(input), exponent, 0)
