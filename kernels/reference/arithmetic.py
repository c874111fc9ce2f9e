"""Elementwise arithmetic on two operands, which broadcast and are promoted to one type."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array, cast, decode, encode, scalar_type_of
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import Operand, Scalar, compute_type, floating, promote, result_type, widen
from pte.kernels.shapes import PART_TYPES, Shaped, are_real

family = Family("Arithmetic", elementwise=True)


def _complex_operands(emit: Emitter, *operands: Shaped | float) -> list[tuple[Shaped, Shaped]]:
    """Each one's real and imaginary part, for an operator whose result is complex."""
    emit.require(not are_real(*(operand for operand in operands if isinstance(operand, Shaped))))
    emit.require(emit.result_type in (ScalarType.COMPLEX64, ScalarType.COMPLEX128))
    part_type = PART_TYPES[emit.result_type]

    def parts(operand: Shaped | float) -> tuple[Shaped, Shaped]:
        if not isinstance(operand, Shaped):
            return emit.constant(operand, part_type), emit.constant(0, part_type)
        if are_real(operand):
            return emit.cast(operand, part_type), emit.constant(0, part_type)
        return emit.split_complex(emit.cast(operand, emit.result_type))

    return list(map(parts, operands))


def _complex_sum_parts(emit: Emitter, input: Shaped, other: Shaped | float, alpha: float) -> Shaped:
    return emit.join_complex(*(emit("add", a, b, alpha) for a, b in zip(*_complex_operands(emit, input, other))))


def _complex_difference_parts(emit: Emitter, input: Shaped, other: Shaped | float, alpha: float) -> Shaped:
    return _complex_sum_parts(emit, input, other, -alpha)


def _complex_product_parts(emit: Emitter, input: Shaped, other: Shaped | float) -> Shaped:
    (a, b), (c, d) = _complex_operands(emit, input, other)
    real = emit("sub", emit("mul", a, c), emit("mul", b, d))
    return emit.join_complex(real, emit("add", emit("mul", a, d), emit("mul", b, c)))


def _complex_quotient_parts(emit: Emitter, input: Shaped, other: Shaped | float) -> Shaped:
    emit.require(not isinstance(other, Shaped) or are_real(other))
    parts, (divisor, _) = _complex_operands(emit, input, other)
    return emit.join_complex(*(emit("div", part, divisor) for part in parts))


@family.define("aten::add.out", "aten::add.Scalar_out", decomposition=_complex_sum_parts)
def add(input: Array, other: Operand, alpha: Scalar = 1) -> Any:
    return np.add(*_scaled_terms(input, other, alpha))


@family.define("aten::sub.out", "aten::sub.Scalar_out", decomposition=_complex_difference_parts)
def sub(input: Array, other: Operand, alpha: Scalar = 1) -> Any:
    return np.subtract(*_scaled_terms(input, other, alpha))


@family.define("aten::rsub.Scalar_out", "aten::rsub.Tensor_out")
def rsub(input: Array, other: Operand, alpha: Scalar = 1) -> Any:
    return np.subtract(*_scaled_terms(other, input, alpha))


@family.define("aten::mul.out", "aten::mul.Scalar_out", decomposition=_complex_product_parts)
def mul(input: Array, other: Operand) -> Any:
    return np.multiply(*_factors(input, other))


@family.define("aten::div.out", "aten::div.Scalar_out", decomposition=_complex_quotient_parts)
def div(input: Array, other: Operand) -> Any:
    return np.divide(*_factors(input, other, to_float=True))


@family.define("aten::div.out_mode", "aten::div.Scalar_mode_out", discontinuous=True)
def div_rounded(input: Array, other: Operand, rounding_mode: str | None) -> Any:
    if rounding_mode is None:
        return div(input, other)
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode != "trunc":
        raise InvalidArgument(f"rounding_mode must be 'trunc', 'floor' or absent, got {rounding_mode!r}")
    dividend, divisor = _checked_division(*_factors(input, other))
    if dividend.dtype.kind != "f":
        return (dividend - np.fmod(dividend, divisor)) // divisor
    quotient = dividend / divisor
    return np.trunc(quotient if divisor.size == 1 else widen(quotient, result_type(input, other)))


@family.define("aten::floor_divide.out", "aten::floor_divide.Scalar_out", discontinuous=True)
def floor_divide(input: Array, other: Operand) -> Any:
    return np.floor_divide(*_checked_division(*_factors(input, other)))


@family.define("aten::fmod.Tensor_out", "aten::fmod.Scalar_out", discontinuous=True)
def fmod(input: Array, other: Operand) -> Any:
    return np.fmod(*_checked_division(*promote(input, other)))


@family.define(
    "aten::remainder.Tensor_out", "aten::remainder.Scalar_out", "aten::remainder.Scalar_Tensor_out", discontinuous=True
)
def remainder(input: Operand, other: Operand) -> Any:
    return np.remainder(*_checked_division(*promote(input, other)))


@family.define("aten::pow.Tensor_Tensor_out", "aten::pow.Scalar_out")
def power(input: Operand, exponent: Operand) -> Any:
    base, exponent = promote(input, exponent)
    if base.dtype.kind != "i":
        return np.power(base, exponent)
    # A negative power of an integer truncates to 0, unless the integer is 1 or -1.
    is_negative = exponent < 0
    magnitude = np.power(base, np.where(is_negative, exponent & base.dtype.type(1), exponent))
    return magnitude * (~is_negative | (np.abs(base) == 1))


@family.define("aten::pow.Tensor_Scalar_out")
def power_of_scalar(input: Array, exponent: Scalar) -> Any:
    base = widen(input, result_type(input, exponent))
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    if exponent == 0.5:
        return np.sqrt(base)
    if exponent == -0.5:
        return np.reciprocal(np.sqrt(base))
    if base.dtype.kind in "iu" and exponent.real < 0:
        raise InvalidArgument(f"an integer tensor cannot be raised to the negative power {exponent}")
    return power(input, exponent)


def _extreme_of_numbers(extreme: str) -> Callable[..., Shaped]:
    """A NaN counts only beside another."""

    def parts(emit: Emitter, input: Shaped, other: Shaped) -> Shaped:
        emit.require(input.scalar_type is other.scalar_type)
        pairs = ((input, other), (other, input))
        return emit(extreme, *(emit("where.self_out", emit("isnan", a), b, a) for a, b in pairs))

    return parts


def _define_binary(function: np.ufunc, *names: str, to_float: bool = False, **fields: Any) -> None:
    @family.define(*(f"aten::{name}" for name in names), **fields)
    def kernel(input: Array, other: Operand) -> Any:
        return function(*promote(input, other, to_float=to_float))


_define_binary(np.maximum, "maximum.out")
_define_binary(np.minimum, "minimum.out")
_define_binary(np.fmax, "fmax.out", decomposition=_extreme_of_numbers("maximum"))
_define_binary(np.fmin, "fmin.out", decomposition=_extreme_of_numbers("minimum"))
_define_binary(np.gcd, "gcd.out")
_define_binary(np.arctan2, "atan2.out", to_float=True)
_define_binary(np.hypot, "hypot.out", to_float=True)
_define_binary(np.copysign, "copysign.out", "copysign.Scalar_out", to_float=True)
_define_binary(np.logaddexp2, "logaddexp2.out", to_float=True)


def _logaddexp_parts(emit: Emitter, input: Shaped, other: Shaped) -> Shaped:
    emit.require(input.scalar_type is other.scalar_type)
    a, b = emit.floats(input), emit.floats(other)
    # Equal infinities have no difference.
    gap = emit("masked_fill.Scalar_out", emit("abs", emit("sub", a, b)), emit("eq.Tensor_out", a, b), 0)
    return emit("add", emit("maximum", a, b), emit("log1p", emit("exp", emit("neg", gap))))


@family.define("aten::logaddexp.out", decomposition=_logaddexp_parts)
def logaddexp(input: Array, other: Array) -> Any:
    first, second = promote(input, other, to_float=True)
    if first.dtype.kind != "c":
        return np.logaddexp(first, second)
    larger, smaller = np.maximum(first, second), np.minimum(first, second)
    return larger + np.log1p(np.exp(smaller - larger))


@family.define("aten::lcm.out")
def lcm(input: Array, other: Array) -> Any:
    first, second = promote(input, other)
    # Narrow integers overflow only after the absolute value is taken, as C's do.
    wide = np.promote_types(first.dtype, np.int32)
    return cast(np.abs(np.lcm(first.astype(wide), second.astype(wide))), first.dtype)


@family.define("aten::ldexp.out")
def ldexp(input: Array, other: Array) -> Any:
    if input.dtype.kind == "f" and other.dtype.kind in "iu":
        beyond_any_float = 4096
        exponent = np.clip(other.astype(np.float64), -beyond_any_float, beyond_any_float)
        return np.ldexp(widen(input), exponent.astype(np.intc))
    return mul(input, cast(power(2.0, other), floating(other.dtype)))


@family.define("aten::nextafter.out", depends_on_type=True)
def nextafter(input: Array, other: Array) -> Any:
    dtype = result_type(input, other)
    start, towards = cast(input, dtype), cast(other, dtype)
    neighbour = np.asarray(np.nextafter(start, towards))
    if scalar_type_of(dtype) is not ScalarType.BFLOAT16:
        return neighbour
    # The float32 neighbour tells the direction: round it on to the next bfloat16.
    outward = np.abs(neighbour) > np.abs(start)
    upper_half = np.asarray((neighbour.view(np.uint32) >> np.uint32(16)) + outward).astype(np.uint16)
    return decode(np.where(np.isnan(neighbour), encode(np.nan, ScalarType.BFLOAT16), upper_half), ScalarType.BFLOAT16)


@family.define("aten::complex.out")
def make_complex(real: Array, imag: Array) -> Array:
    # Not real + 1j * imag, which turns an infinite part into NaN.
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.promote_types(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


def _polar_parts(emit: Emitter, abs: Shaped, angle: Shaped) -> Shaped:
    emit.require(abs.scalar_type is angle.scalar_type)
    return emit.join_complex(
        *(emit("mul", emit.floats(abs), emit(name, emit.floats(angle))) for name in ("cos", "sin"))
    )


@family.define("aten::polar.out", decomposition=_polar_parts)
def polar(abs: Array, angle: Array) -> Array:
    abs, angle = promote(abs, angle)
    return make_complex(abs * np.cos(angle), abs * np.sin(angle))


def _scaled_terms(input: Operand, other: Operand, alpha: Scalar) -> tuple[Array, Array]:
    first, second = promote(input, other)
    return first, second if alpha == 1 else second * widen(alpha, result_type(input, other))


def _factors(input: Array, other: Operand, to_float: bool = False) -> tuple[Array, Array]:
    """As `promote`, but a lone second number is not rounded to half or bfloat16 first."""
    dtype = floating(result_type(input, other)) if to_float else result_type(input, other)
    return widen(input, dtype), widen(other, compute_type(dtype) if np.size(other) == 1 else dtype)


def _checked_division(dividend: Array, divisor: Array) -> tuple[Array, Array]:
    if divisor.dtype.kind in "biu" and dividend.size and not divisor.all():
        raise InvalidArgument("integer division by zero")
    return dividend, divisor
