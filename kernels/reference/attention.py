"""The graph's own operators for attention, which the exporter writes as many small ones."""

import numpy as np

from pte.core.dtypes import Array
from pte.kernels.allowance import require_product
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.products import product_shape
from pte.kernels.shapes import Shaped
from pte.kernels.symbolic import Dim, Shape, lower, product

family = Family("Attention", internal=True)

_LOWEST = -3.4028234663852886e38


def _attention_shape(checks: Checks, query: Shaped, keys: Shaped, values: Shaped, mask: Shaped | None) -> Shape:
    scores = product_shape(checks, query.shape, keys.shape)
    if mask is not None:
        checks.expands(mask.shape, scores)
    return product_shape(checks, scores, values.shape)


def _attention_parts(
    emit: Emitter, query: Shaped, keys: Shaped, values: Shaped, mask: Shaped | None, scale: float, safe: bool
) -> Shaped | None:
    scores = emit("matmul", emit("mul", emit.floats(query), scale), emit.floats(keys))
    if mask is not None:
        scores = emit("add", scores, emit.floats(mask))
    if not safe:
        return emit("matmul", emit("_softmax", scores, -1), emit.floats(values))
    if not lower(keys.shape[-1]):
        return None
    # 1 for a row that is all -inf, and 0 for any other. In arithmetic alone, since a device may have no bools.
    peaks = emit("amax", scores, [-1], True)
    is_hidden = emit("clamp", emit("add", emit("mul", peaks, -0.25), _LOWEST / 2), 0, 1)
    weights = emit("_softmax", emit("maximum", scores, emit("log", is_hidden)), -1)
    return emit("mul", emit("matmul", weights, emit.floats(values)), emit("rsub.Scalar_out", is_hidden, 1))


def _attention_cost(result: Shape, query: Shape, keys: Shape) -> Dim:
    (depth, length), (*rows, width) = keys[-2:], result
    return product((*rows, length, depth + width))


@family.define(
    "pte::attention",
    shape=_attention_shape,
    decomposition=_attention_parts,
    cost=_attention_cost,
    reads_narrow=("keys", "values"),
)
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


def _rotary_parts(emit: Emitter, input: Shaped, cos: Shaped, sin: Shaped) -> Shaped:
    emit.require(input.rank > 0)
    x, half = emit.floats(input), input.shape[-1] // 2
    first, second = emit.many("split_with_sizes_copy", x, [half, half], -1)
    turned = emit("cat", [emit("neg", second), first], -1)
    return emit("add", emit("mul", x, emit.floats(cos)), emit("mul", turned, emit.floats(sin)))


@family.define("pte::rotary", decomposition=_rotary_parts)
def rotary(input: Array, cos: Array, sin: Array) -> Array:
    """Rotary position embedding, in the form that pairs a row's two halves."""
    first, second = np.split(input, 2, -1)
    return np.asarray(input * cos + np.concatenate([-second, first], -1) * sin)
