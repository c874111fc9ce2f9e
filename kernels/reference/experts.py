"""ExecuTorch's mixture-of-experts layer, whose weights are in torchao's "universal" packing.

An expert's matrix is a header and then blocks of 8 rows. For each group of columns a block has the integers, in tiles
of 16 columns, and then each row's float32 scale and int32 sum. The bytes are the same on every machine.
"""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, NotSupported
from pte.kernels.allowance import paced, require_room
from pte.kernels.operator import Family
from pte.kernels.reference.activations import sigmoid, silu
from pte.kernels.reference.normalization import softmax
from pte.kernels.reference.promotion import widen

family = Family("Mixture of experts")

_HEADER_BYTES, _MAGIC = 64, 6712
_UNIVERSAL, _KLEIDI_AI = 1, 3
# A tile has the first half of each of its rows, and then the second halves.
_TILE_ROWS, _TILE_COLUMNS, _TILE_HALVES = 8, 16, 2
_SCALE_BYTES = _SUM_BYTES = 4


class _PackedMatrices:
    """A matrix [rows, columns] for each expert. All are checked, and only those that tokens choose are unpacked."""

    def __init__(self, name: str, packed: Array, rows: int, columns: int, group_size: int, bits: int) -> None:
        if min(rows, columns, group_size) < 1 or columns % group_size or group_size % _TILE_COLUMNS:
            raise InvalidArgument(
                f"{name}: {columns} columns must divide into groups of {group_size}, a multiple of {_TILE_COLUMNS}"
            )
        if packed.dtype != np.uint8 or packed.shape[1] < _HEADER_BYTES:
            raise InvalidArgument(f"{name} must have packed bytes, got {packed.dtype} {list(packed.shape)}")
        for header in np.unique(packed[:, :_HEADER_BYTES].copy().view("<i4"), axis=0).tolist():
            _check_header(name, header, bits)
        self._columns, self._bits = columns, bits
        self._integer_bytes = _TILE_ROWS * group_size * bits // 8
        blocks, groups = rows // _TILE_ROWS, columns // group_size
        group_bytes = self._integer_bytes + _TILE_ROWS * (_SCALE_BYTES + _SUM_BYTES)
        end = _HEADER_BYTES + blocks * groups * group_bytes
        if packed.shape[1] < end:
            raise InvalidArgument(f"{name} needs {end:,} bytes for each expert, but has {packed.shape[1]:,}")
        self._groups = packed[:, _HEADER_BYTES:end].reshape(len(packed), blocks, groups, group_bytes)

    def unpack(self, expert: int) -> Array:
        stored, rest = np.split(self._groups[expert], [self._integer_bytes], -1)
        blocks, groups = stored.shape[:2]
        scales = rest[..., : _TILE_ROWS * _SCALE_BYTES].copy().view("<f4")
        if self._bits == 4:
            # 16 bytes hold 32 integers, each plus 8: the first 16 in the low halves.
            runs = stored.reshape(blocks, groups, -1, 16)
            stored = np.stack([runs & 15, runs >> 4], -2) - 8
        tiles = stored.view(np.int8).reshape(blocks, groups, -1, _TILE_ROWS, _TILE_COLUMNS // _TILE_HALVES)
        integers = np.moveaxis(tiles, 3, 1).reshape(blocks, _TILE_ROWS, groups, -1)
        weights: Array = integers * scales.swapaxes(1, 2)[..., None]
        return weights.reshape(-1, self._columns)


def _check_header(name: str, header: list[int], bits: int) -> None:
    magic, packing, stored_bits, has_zero_points, has_bias, *tile = header[:8]
    if magic != _MAGIC:
        raise InvalidArgument(f"{name} was not packed by torchao: its header is missing")
    if packing == _KLEIDI_AI:
        raise NotSupported(
            f"{name} is packed for KleidiAI, whose layout is specific to the Arm processor that packed it; "
            "pack it with target='universal'"
        )
    if [packing, *tile] != [_UNIVERSAL, _TILE_ROWS, _TILE_COLUMNS, _TILE_HALVES] or has_zero_points or has_bias:
        raise NotSupported(f"{name} must be packed with target='universal', and with no zero points or bias")
    if stored_bits != bits or bits not in (4, 8):
        raise InvalidArgument(f"{name} has {stored_bits} bits and weight_nbit is {bits}; both must be 4 or both 8")


def _route(logits: Array, bias: Array, count: int, score_func: str, route_scale: float) -> tuple[Array, Array]:
    """Each token's experts, and their shares of its result. Ties go to the earlier expert."""
    if score_func not in ("sigmoid", "softmax"):
        raise InvalidArgument(f"score_func must be 'sigmoid' or 'softmax', got {score_func!r}")
    if not 0 < count <= logits.shape[1]:
        raise InvalidArgument(f"a token cannot choose {count} of {logits.shape[1]} experts")
    if bias.size and (score_func != "sigmoid" or bias.shape != logits.shape[1:]):
        raise InvalidArgument("expert_bias must be empty, or with sigmoid scores have a number for each expert")
    scores = sigmoid(logits) if score_func == "sigmoid" else logits
    # The bias steers the choice, and has no part in the shares.
    chosen = np.argsort(-(scores + bias if bias.size else scores), axis=1, kind="stable")[:, :count]
    scores = np.take_along_axis(scores, chosen, 1)
    if score_func == "softmax":
        return chosen, softmax(scores, 1, False)
    return chosen, scores / np.maximum(scores.sum(1, keepdims=True), np.finfo(np.float32).tiny) * route_scale


@family.define("llama::quantized_moe_ffn.out")
def quantized_moe_ffn(
    x: Array,
    gate_weight: Array,
    expert_bias: Array,
    packed_w13: Array,
    packed_w2: Array,
    num_activated_experts: int,
    num_experts: int,
    hidden_dim: int,
    dim: int,
    group_size: int,
    weight_nbit: int,
    score_func: str,
    route_scale: float,
) -> Array:
    """`x` is [tokens, dim]. An expert gives `w2 @ (silu(w1 @ x) * (w3 @ x))`, and `w13` is `w1` above `w3`."""
    if x.shape[1:] != (dim,) or gate_weight.shape != (num_experts, dim):
        raise InvalidArgument(
            f"tokens {list(x.shape)} and a gate {list(gate_weight.shape)} do not fit {num_experts} experts of {dim}"
        )
    if not packed_w13.shape[:-1] == packed_w2.shape[:-1] == (num_experts,):
        raise InvalidArgument(f"the packed weights must have a row for each of {num_experts} experts")
    up = _PackedMatrices("packed_w13", packed_w13, 2 * hidden_dim, dim, group_size, weight_nbit)
    down = _PackedMatrices("packed_w2", packed_w2, dim, hidden_dim, group_size, weight_nbit)
    require_room(len(x), max(num_experts, 2 * hidden_dim))
    x = widen(x)
    chosen, shares = _route(x @ widen(gate_weight).T, expert_bias, num_activated_experts, score_func, route_scale)
    result = np.zeros_like(x)
    for expert in paced(np.unique(chosen).tolist()):
        tokens, ranks = np.nonzero(chosen == expert)
        gate, value = np.split(x[tokens] @ up.unpack(expert).T, 2, 1)
        result[tokens] += shares[tokens, ranks, None] * ((silu(gate) * value) @ down.unpack(expert).T)
    return result
