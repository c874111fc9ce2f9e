"""Arithmetic on fractions of 2^31, rounded as CMSIS-NN rounds. Arrays are int64, and hold what int32 would."""

from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument

ONE = 2**31 - 1
_HALF = 2**30
# exp(-1/8), and then exp(-1/4), exp(-1/2) and so on, each the square of the last.
_EXP_OF_AN_EIGHTH = 1895147668
_EXP_OF_POWERS = (1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)
_THIRD = 715827883
# The first guess at a reciprocal is 48/17 - 32/17 x, here in fractions of 2^29.
_GUESS, _SLOPE = 1515870810, -1010580540


def wrapped(numbers: Any) -> Array:
    return np.asarray(numbers).astype(np.int64).astype(np.int32).astype(np.int64)


def requantized(sums: Any, multiplier: Any, shift: Any) -> Array:
    """sums * multiplier / 2^31 * 2^shift, which is rounded twice."""
    shift = np.asarray(shift, np.int64)
    if np.abs(shift).max(initial=0) > 31:
        raise InvalidArgument("a shift must be from -31 to 31")
    scaled = wrapped(wrapped(sums) << np.maximum(shift, 0)) * wrapped(multiplier)
    return halved(wrapped(scaled + _HALF >> 31), np.maximum(-shift, 0))


def halved(numbers: Array, times: Any) -> Array:
    """Halves are rounded away from zero."""
    return np.asarray(np.sign(numbers) * (np.abs(numbers) + (np.left_shift(np.int64(1), times) >> 1) >> times))


def times(a: Any, b: Any) -> Array:
    """Halves are rounded up, and -1 times -1 is the largest fraction."""
    return np.asarray(np.minimum(a * b + _HALF >> 31, ONE))


def exp_of_negative(numbers: Array) -> Array:
    """Its argument is in fractions of 2^26. A polynomial covers the last quarter, and a factor each higher bit."""
    quarter = 2**24
    part = numbers % quarter - quarter
    x = (part << 5) + 2**28
    square = times(x, x)
    series = x + halved(times(halved(times(square, square), 2) + times(square, x), _THIRD) + square, 1)
    result = _EXP_OF_AN_EIGHTH + times(_EXP_OF_AN_EIGHTH, series)
    for bit, factor in enumerate(_EXP_OF_POWERS):
        result = np.where(part - numbers & quarter << bit, times(result, factor), result)
    return np.where(numbers == 0, ONE, result)


def inverse_of_one_plus(fractions: Array) -> Array:
    """By three of Newton's steps, for fractions from 0 to 1."""
    half = fractions + ONE + 1 >> 1
    x = _GUESS + times(half, _SLOPE)
    for _ in range(3):
        x = x + _doubled(times(x, 2**29 - times(half, x)), 2)
    return _doubled(x, 1)


def _doubled(numbers: Array, times: int) -> Array:
    return np.asarray(np.clip(numbers << times, -ONE - 1, ONE))
