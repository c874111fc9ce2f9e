"""Floats that are known only at run time, such as a size times a scale. They are doubles, and round as Python's do."""

import itertools
import math

from pte.core.record import record
from pte.kernels.symbolic import FLOAT_ARITHMETIC, ROUNDINGS, Dim, applied, bits_of, lower, upper

_LEAST, _MOST = -(2**63), 2**63 - 1


@record(frozen=True)
class Float:
    """A register holds its `bits`. If it may be NaN, its range is infinite."""

    bits: Dim
    lower: float = -math.inf
    upper: float = math.inf


def as_float(number: Float | Dim | float) -> Float:
    if isinstance(number, Float):
        return number
    if isinstance(number, int | float):
        return _within(bits_of(number), [float(number)])
    ends = [float(min(max(end, _LEAST), _MOST)) for end in (lower(number), upper(number))]
    return _within(applied("to_float", number, 0, _LEAST, _MOST), ends)


def combined(function: str, first: Float | Dim | float, second: Float | Dim | float) -> Float:
    """By one of `FLOAT_ARITHMETIC`. Rounding keeps the order of numbers, so the extremes are at the ranges' ends."""
    a, b = as_float(first), as_float(second)
    bits = applied(function, a.bits, b.bits, _LEAST, _MOST)
    if function == "float_divide" and b.lower <= 0 <= b.upper:
        return Float(bits)
    corners = itertools.product((a.lower, a.upper), (b.lower, b.upper))
    return _within(bits, list(itertools.starmap(FLOAT_ARITHMETIC[function], corners)))


def as_integer(rounding: str, number: Float) -> Dim:
    """By one of `ROUNDINGS`. The step fails if that does not fit in 64 bits."""
    if not _LEAST < number.lower <= number.upper < _MOST:
        return applied(rounding, number.bits, 0, _LEAST, _MOST)
    return applied(rounding, number.bits, 0, *map(ROUNDINGS[rounding], (number.lower, number.upper)))


def _within(bits: Dim, ends: list[float]) -> Float:
    return Float(bits, min(ends), max(ends)) if all(map(math.isfinite, ends)) else Float(bits)
