"""Weights in GGUF's k-quant blocks, as integers with a scale, and perhaps an offset, for each group."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidProgram, NotSupported
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads import layers
from pte.graph.payloads.composer import Composer

_BLOCK = 256


class KQuants:
    """A matrix that is integers * scales - offsets. A layer takes the two terms apart, so the integers stay narrow."""

    def __init__(self, emit: Composer, key: str, codec: str, sizes: tuple[int, ...]) -> None:
        if codec not in _CODECS:
            raise NotSupported(f"the weights {key!r} are packed as {codec!r}; pte reads {', '.join(_CODECS)}")
        if len(sizes) != 2 or sizes[1] % _BLOCK:
            raise InvalidProgram(f"the weights {key!r} are not a matrix with rows of whole blocks")
        form, count = _CODECS[codec], math.prod(sizes) // _BLOCK
        blocks = Constant.stored(emit.site.named(key, count * form.size), ScalarType.UINT8, (count, form.size))
        self._emit, self._grid, self._group = emit, (sizes[0], sizes[1] // form.group), form.group
        self._integers = Value.of(Constant.computed(ScalarType.INT8, sizes, form.integers, blocks))
        self._scales = Value.of(Constant.computed(ScalarType.FLOAT32, self._grid, form.scales, blocks))
        self._offsets = form.offsets and Value.of(
            Constant.computed(ScalarType.FLOAT32, self._grid, form.offsets, blocks)
        )

    def dense(self) -> Value:
        return self._less_offsets(self._scaled(), self._offsets)

    def linear(self, input: Value, bias: Value | None) -> Value:
        emit = self._emit
        input, bias = emit.converted(input, ScalarType.FLOAT32), bias and emit.converted(bias, ScalarType.FLOAT32)
        result = emit("linear", input, self._scaled(), bias)
        if not self._offsets:
            return result
        sums = emit(
            "sum.IntList_out", emit.reshape(input, (*input.shape[:-1], self._grid[1], self._group)), [-1], False
        )
        return emit("sub", result, emit("linear", sums, self._offsets))

    def embedding(self, indices: Value) -> Value:
        offsets = self._offsets and self._emit("embedding", self._offsets, indices)
        return self._less_offsets(self._emit("embedding", self._scaled(), indices), offsets)

    def _scaled(self) -> Value:
        return layers.dequantized(self._emit, self._integers, self._scales, None, self._grid, ScalarType.FLOAT32)

    def _less_offsets(self, rows: Value, offsets: Value | None) -> Value:
        if offsets is None:
            return rows
        emit = self._emit
        groups = emit.reshape(rows, (*offsets.shape, self._group))
        return emit.reshape(emit("sub", groups, emit.reshape(offsets, (*offsets.shape, 1))), rows.shape)


def _half(blocks: Array, start: int) -> Array:
    return blocks[:, start : start + 2].copy().view("<f2").astype(np.float32)


def _fields(bytes: Array, bits: int, run: int) -> Array:
    """Each run of bytes holds runs of elements: the first in its lowest bits, and so on."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    return np.asarray(bytes.reshape(len(bytes), -1, 1, run) >> shifts & np.uint8(2**bits - 1)).reshape(len(bytes), -1)


def _six_bits(blocks: Array, which: int) -> Array:
    """A block's eight scales, or its eight minimums, which share twelve bytes."""
    first, rest = blocks[:, 4 + 4 * which : 8 + 4 * which], blocks[:, 12:16] >> 4 * which & 15
    return np.asarray(_half(blocks, 2 * which) * np.concatenate([first & 63, rest | first >> 6 << 4], 1))


def _scales(blocks: Array) -> Array:
    return _six_bits(blocks, 0)


def _centred_nibbles(blocks: Array) -> Array:
    return _fields(blocks[:, 16:], 4, 32).view(np.int8) - np.int8(8)


def _centred_offsets(blocks: Array) -> Array:
    return np.asarray(_six_bits(blocks, 1) - 8 * _scales(blocks))


def _five_bit_integers(blocks: Array) -> Any:
    return _fields(blocks[:, 48:], 4, 32) | _fields(blocks[:, 16:48], 1, 32) << 4


def _minimums(blocks: Array) -> Array:
    return _six_bits(blocks, 1)


def _six_bit_integers(blocks: Array) -> Any:
    return (_fields(blocks[:, :128], 4, 64) | _fields(blocks[:, 128:192], 2, 32) << 4).view(np.int8) - np.int8(32)


def _byte_scales(blocks: Array) -> Array:
    return np.asarray(_half(blocks, 208) * blocks[:, 192:208].view(np.int8))


@record(frozen=True)
class _Codec:
    """The bytes of a block, the elements that share a scale, and what takes each term from a block's bytes."""

    size: int
    group: int
    integers: Callable[[Array], Array]
    scales: Callable[[Array], Array]
    offsets: Callable[[Array], Array] | None


_CODECS = {
    "gguf:q4_k": _Codec(144, 32, _centred_nibbles, _scales, _centred_offsets),
    "gguf:q5_k": _Codec(176, 32, _five_bit_integers, _scales, _minimums),
    "gguf:q6_k": _Codec(210, 16, _six_bit_integers, _byte_scales, None),
}
