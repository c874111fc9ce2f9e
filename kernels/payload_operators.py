"""The graph's operators for what an XNNPACK or MPS payload can say and ATen cannot."""

import numpy as np

from pte.core.dtypes import Array
from pte.kernels.allowance import require_product
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen

family = Family("Payloads")

# The two signed elements of each byte, low nibble first, as one 8-byte item so that a lookup moves both.
_BYTES = np.arange(256)
_PAIRS = (np.stack([_BYTES % 16, _BYTES // 16], axis=1) - 8).astype(np.float32).view(np.uint64).reshape(256)


@family.define("pte::round_to_int8")
def round_to_int8(input: Array, nonbatch_dims: int) -> Array:
    """What is left after quantizing to int8 and back. The last axes share a range, which holds them and 0."""
    input = input.astype(np.float32, copy=False)
    axes = tuple(range(input.ndim - nonbatch_dims, input.ndim))
    low, high = input.min(axes, keepdims=True, initial=0), input.max(axes, keepdims=True, initial=0)
    least, most, one = np.float32(-128), np.float32(127), np.float32(1)
    span = high - low
    steps = (most - least) / np.where(span == 0, most - least, span)
    low, high = low * steps, high * steps
    zero_point = np.rint(np.clip(np.where((least + low) + (most + high) > 0, least - low, most - high), least, most))
    return np.asarray(np.clip(np.rint(input * steps), least - zero_point, most - zero_point) * (one / steps))


@family.define("pte::dequantize_int4")
def dequantize_int4(packed: Array, scales: Array, columns: int) -> Array:
    """A nibble is an element plus 8, the even column in the low one. A row's scales cover equal parts of it."""
    rows, groups = scales.shape
    elements = _PAIRS.take(packed).view(np.float32)[:, :columns].reshape(rows, groups, columns // groups)
    elements *= scales.astype(np.float32)[:, :, None]
    return elements.reshape(rows, columns)


@family.define("pte::matmul")
def matmul(left: Array, right: Array) -> Array:
    """A product whose batch axes broadcast."""
    require_product(left, right)
    return np.asarray(widen(left) @ widen(right))


@family.define("pte::window_argmax")
def window_argmax(input: Array, height: int, width: int) -> Array:
    """Where the maximum is in each tile of the last two axes, counted down one column after another."""
    *planes, rows, columns = input.shape
    rows, columns = rows // height, columns // width
    tiles = input[..., : rows * height, : columns * width].reshape(*planes, rows, height, columns, width)
    return np.asarray(np.moveaxis(tiles, -3, -1).reshape(*planes, rows, columns, width * height).argmax(-1))
