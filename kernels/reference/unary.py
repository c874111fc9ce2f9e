"""Elementwise functions of one operand: signs, rounding, exponentials and trigonometry."""

import sys
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen, widen_to_float
from pte.kernels.shapes import Shaped, are_floats, are_real

family = Family("Signs, rounding, exponentials and trigonometry", elementwise=True)


def _complex_exp_parts(emit: Emitter, input: Shaped) -> Shaped:
    real, imaginary = emit.split_complex(input)
    return emit("polar", emit("exp", real), imaginary, to=input.scalar_type)


def _define_floating(name: str, function: np.ufunc, **fields: Any) -> None:
    @family.define(f"aten::{name}.out", **fields)
    def kernel(input: Array) -> Any:
        return function(widen_to_float(input))


def _define_rounding(name: str, function: np.ufunc) -> None:
    @family.define(f"aten::{name}.out", discontinuous=True)
    def kernel(input: Array) -> Any:
        return input if input.dtype.kind in "biu" else function(widen(input))


_define_floating("exp", np.exp, decomposition=_complex_exp_parts)
for _name in ("exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "reciprocal"):
    _define_floating(_name, getattr(np, _name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _define_floating(_name, getattr(np, _name))
    _define_floating(f"a{_name}", getattr(np, f"arc{_name}"))
_define_rounding("ceil", np.ceil)
_define_rounding("floor", np.floor)
_define_rounding("trunc", np.trunc)
_define_rounding("round", np.rint)


def _round_decimals_parts(emit: Emitter, input: Shaped, decimals: int) -> Shaped:
    emit.require(are_floats(input) and abs(decimals) <= sys.float_info.max_10_exp)
    there, back = ("mul", "div") if decimals >= 0 else ("div", "mul")
    scale = 10.0 ** abs(decimals)
    return emit(back, emit("round", emit(there, emit.floats(input), scale)), scale)


@family.define("aten::round.decimals_out", decomposition=_round_decimals_parts, discontinuous=True)
def round_decimals(input: Array, decimals: int) -> Any:
    if input.dtype.kind in "biu":
        return input
    x = widen(input)
    scale = x.dtype.type(np.float64(10) ** abs(decimals))
    return np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale


@family.define("aten::rsqrt.out")
def rsqrt(input: Array) -> Any:
    return np.reciprocal(np.sqrt(widen_to_float(input)))


def _complex_abs_parts(emit: Emitter, input: Shaped) -> Shaped:
    return emit("hypot", *emit.split_complex(input))


@family.define("aten::abs.out", decomposition=_complex_abs_parts)
def absolute(input: Array) -> Any:
    return np.abs(input)


def _complex_neg_parts(emit: Emitter, input: Shaped) -> Shaped:
    return emit.join_complex(*(emit("neg", part) for part in emit.split_complex(input)))


@family.define("aten::neg.out", decomposition=_complex_neg_parts)
def neg(input: Array) -> Any:
    return np.negative(input)


@family.define("aten::sign.out", discontinuous=True)
def sign(input: Array) -> Any:
    # Not np.sign: PyTorch gives NaN the sign 0.
    return (input > 0).astype(np.int8) - (input < 0)


def _signbit_parts(emit: Emitter, input: Shaped) -> Shaped:
    x = emit.floats(input)
    return emit("lt.Scalar_out", emit("copysign", emit.constant(1, x.scalar_type), x), 0)


@family.define("aten::signbit.out", results=(ScalarType.BOOL,), decomposition=_signbit_parts)
def signbit(input: Array) -> Any:
    return np.signbit(input) if input.dtype.kind == "f" else input < 0


def _angle_parts(emit: Emitter, input: Shaped) -> Shaped:
    if not are_real(input):
        return emit("atan2", *reversed(emit.split_complex(input)))
    x = emit.floats(input)
    turn = emit("mul", emit.cast(emit("lt.Scalar_out", x, 0), x.scalar_type), np.pi)
    return emit("where.self_out", emit("isnan", x), x, turn)


@family.define("aten::angle.out", decomposition=_angle_parts)
def angle(input: Array) -> Any:
    if input.dtype.kind == "c":
        return np.angle(input)
    return np.where(np.isnan(input), np.nan, np.where(input < 0, np.pi, 0.0))


def _conjugate_parts(emit: Emitter, input: Shaped) -> Shaped:
    if are_real(input):
        return input
    real, imaginary = emit.split_complex(input)
    return emit.join_complex(real, emit("neg", imaginary))


@family.define(
    "aten::_conj_physical.out", "aten::conj_physical.out", "aten::_conj_copy.out", decomposition=_conjugate_parts
)
def conjugate(input: Array) -> Array:
    return input.conj()


@family.define("aten::frexp.Tensor_out", discontinuous=True, results=(None, ScalarType.INT32))
def frexp(input: Array) -> tuple[Array, Array]:
    mantissa, exponent = np.frexp(widen(input))
    # C leaves the exponent of infinity and NaN to the platform.
    return mantissa, np.where(np.isfinite(input), exponent, 0)
