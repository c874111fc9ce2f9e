"""Operators that only the graph uses: no file can name them."""

from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, InvalidProgram
from pte.kernels import integer_operators, payload_operators
from pte.kernels.allowance import require_product
from pte.kernels.operator import Family

_family = Family("Internal")


@_family.define("pte::assign", "pte::snapshot", "pte::set_integer")
def assign(source: Any) -> Any:
    """A copy into a variable, or out of one."""
    return source


@_family.define("pte::truth")
def truth(condition: Any) -> bool:
    """Whether a jump's condition holds."""
    if isinstance(condition, np.ndarray) and condition.dtype == np.bool_:
        return bool(condition.all())
    if not isinstance(condition, bool):
        raise InvalidProgram("a jump's condition is neither a bool nor a bool tensor")
    return condition


@_family.define("pte::check")
def check(condition: int, message: str, details: list[Any]) -> None:
    if not condition:
        raise InvalidArgument(message.format(*details))


@_family.define("pte::silu")
def silu(input: Array) -> Array:
    return np.asarray(input / (1 + np.exp(-input)))


@_family.define("pte::hardswish")
def hardswish(input: Array) -> Array:
    return np.asarray(input * np.clip(input + 3, 0, 6) / 6)


@_family.define("pte::attention")
def attention(query: Array, keys: Array, values: Array, mask: Array | None, scale: float, safe: bool) -> Array:
    """`keys` is transposed. With `safe`, a query that the mask hides from every key gives zeros, not NaN."""
    require_product(query, keys)
    scores = (query * np.float32(scale)) @ keys
    if mask is not None:
        scores += mask
    peak = scores.max(axis=-1, keepdims=True, initial=-np.inf)
    scores -= peak
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=-1, keepdims=True)
    if safe:
        scores[peak[..., 0] == -np.inf] = 0
    return np.asarray(scores @ values)


@_family.define("pte::rms_norm")
def rms_norm(input: Array, weight: Array | None, eps: float) -> Array:
    squares = np.square(input).sum(-1, keepdims=True) / np.float32(input.shape[-1])
    normalized = input * (1 / np.sqrt(squares + np.float32(eps)))
    return np.asarray(normalized if weight is None else normalized * weight)


@_family.define("pte::rotary")
def rotary(input: Array, cos: Array, sin: Array) -> Array:
    first, second = np.split(input, 2, -1)
    return np.asarray(input * cos + np.concatenate([-second, first], -1) * sin)


_FAMILIES = (_family, integer_operators.family, payload_operators.family)
INTERNAL = {operator.name: operator for family in _FAMILIES for operator in family.operators}
