"""ExecuTorch's operators for language models: caches, attention, and a few transforms.

Unless said otherwise, tensors are [batch, sequence, heads, head size]. `drpout_p` is the schemas' spelling.
"""

import math

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, NotSupported
from pte.kernels.allowance import paced, require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import checked_indices
from pte.kernels.reference.normalization import softmax
from pte.kernels.reference.promotion import widen
from pte.kernels.reference.quantized import dequantize, dequantized_parts
from pte.kernels.shapes import FLOAT_TYPES, INDEX_TYPES, Shaped, require_shape
from pte.kernels.symbolic import Dim, Shape, at_most, equal, less, maximum, product

family = Family("Language models")

# The permutation that swaps sequence and heads.
HEADS_FIRST = (0, 2, 1, 3)


def _check_entries(value: Array, cache: Array) -> None:
    if value.ndim != 4 or (value.shape[:1], value.shape[2:]) != (cache.shape[:1], cache.shape[2:]):
        raise InvalidArgument(f"values of shape {list(value.shape)} do not fit a cache of shape {list(cache.shape)}")


def _span(start_pos: int, count: int, length: int) -> slice:
    if not 0 <= start_pos <= length - count:
        raise InvalidArgument(f"positions {start_pos} to {start_pos + count - 1} do not fit a cache of length {length}")
    return slice(start_pos, start_pos + count)


def _require_positions(checks: Checks, start_pos: Dim, rows: Shaped, cache: Shaped) -> None:
    count, length = rows.shape[1], cache.shape[1]
    fits = at_most(0, start_pos) * at_most(start_pos, length - count)
    checks.require(fits, "{} positions from {} do not fit a cache of length {}", count, start_pos, length)


def _require_entries(checks: Checks, value: Shaped, cache: Shaped) -> None:
    checks.require(value.rank == cache.rank == 4)
    checks.same((value.shape[0], *value.shape[2:]), (cache.shape[0], *cache.shape[2:]))


def _update_shapes(checks: Checks, value: Shaped, cache: Shaped, start_pos: Dim) -> list[Shape | None]:
    _require_entries(checks, value, cache)
    _require_positions(checks, start_pos, value, cache)
    return [None]


@family.define("llama::update_cache.out", writes=["cache"], shape=_update_shapes)
def update_cache(value: Array, cache: Array, start_pos: int) -> None:
    _check_entries(value, cache)
    cache[:, _span(start_pos, value.shape[1], cache.shape[1])] = value


def _indexed_update_shapes(checks: Checks, value: Shaped, cache: Shaped, *, indices: Shaped) -> list[Shape | None]:
    _require_entries(checks, value, cache)
    checks.require(indices.scalar_type in INDEX_TYPES)
    checks.same(indices.shape, value.shape[:2])
    return [None]


@family.define("llama::update_cache_with_indices.out", writes=["cache"], shape=_indexed_update_shapes)
def update_cache_with_indices(value: Array, cache: Array, start_pos: int, indices: Array) -> None:
    _check_entries(value, cache)
    if indices.shape != value.shape[:2]:
        raise InvalidArgument(f"indices must have shape {list(value.shape[:2])}, got {list(indices.shape)}")
    cache[np.arange(len(cache))[:, None], checked_indices(indices, cache.shape[1])] = value


def _visible_keys(query: Array, key: Array, start_pos: int, mask: Array | None, dropout: float, causal: bool) -> slice:
    """Checks an attention's arguments, and says which part of the cache it reads."""
    fits = query.ndim == key.ndim == 4 and query.shape[::3] == key.shape[::3] and query.shape[2] % key.shape[2] == 0
    if not fits:
        raise InvalidArgument(f"queries of shape {list(query.shape)} do not fit keys of shape {list(key.shape)}")
    if dropout:
        raise NotSupported(f"attention with a dropout of {dropout} is not supported")
    if mask is None:
        return slice(_span(start_pos, query.shape[1], key.shape[1]).stop)
    if causal:
        raise InvalidArgument("attention takes a mask or is_causal, not both")
    if mask.shape != (query.shape[1], key.shape[1]):
        raise InvalidArgument(f"the mask must have shape {[query.shape[1], key.shape[1]]}, got {list(mask.shape)}")
    return slice(None)


def _attend(query: Array, key: Array, value: Array, mask: Array | None, causal: bool, scale: float | None) -> Array:
    """Attention in which the last query is at the position of the last key."""
    batch, count, heads, size = query.shape
    length, key_heads = key.shape[1:3]
    if value.shape[:3] != key.shape[:3]:
        raise InvalidArgument(f"values of shape {list(value.shape)} do not fit keys of shape {list(key.shape)}")
    require_room(batch, heads, count, max(length, value.shape[3]))
    shared = heads // key_heads
    # The query heads that share a key head become rows of one matrix, so keys are never repeated.
    rows = widen(query).swapaxes(1, 2).reshape(batch, key_heads, shared * count, size)
    scores = (rows @ widen(key).transpose(0, 2, 3, 1)).reshape(batch, heads, count, length)
    scores *= 1 / math.sqrt(size) if scale is None else scale
    if mask is not None:
        scores += mask
    elif causal:
        np.copyto(scores, -np.inf, where=~np.tri(count, length, length - count, bool))
    weights = softmax(scores, -1, False).reshape(batch, key_heads, shared * count, length)
    return np.reshape(weights @ widen(value).swapaxes(1, 2), (batch, heads, count, value.shape[3])).swapaxes(1, 2)


def _sdpa_shape(
    checks: Checks,
    query: Shaped,
    key: Shaped,
    value: Shaped,
    start_pos: Dim,
    attn_mask: Shaped | None,
    drpout_p: float,
    is_causal: bool,
) -> Shape:
    checks.require(query.rank == key.rank == 4 and not (drpout_p or (attn_mask and is_causal) or key.is_dynamic))
    checks.same(value.shape, key.shape)
    checks.same(query.shape[::3], key.shape[::3])
    heads, key_heads = checks.equal(query.shape[2], query.bound[2]), key.bound[2]
    checks.require(key_heads > 0 and key.bound[3] > 0 and heads == heads // key_heads * key_heads)
    if attn_mask is None:
        _require_positions(checks, start_pos, query, key)
    else:
        checks.same(attn_mask.shape, (query.shape[1], key.shape[1]))
    return query.shape


@family.define("llama::custom_sdpa.out", shape=_sdpa_shape, reads_narrow=("key", "value"))
def custom_sdpa(
    query: Array,
    key: Array,
    value: Array,
    start_pos: int,
    attn_mask: Array | None,
    drpout_p: float,
    is_causal: bool,
    scale: float | None,
) -> Array:
    visible = _visible_keys(query, key, start_pos, attn_mask, drpout_p, is_causal)
    return _attend(query, key[:, visible], value[:, visible], attn_mask, is_causal, scale)


def _updating_sdpa_shape(
    checks: Checks,
    query: Shaped,
    key: Shaped,
    value: Shaped,
    key_cache: Shaped,
    value_cache: Shaped,
    start_pos: Dim,
    *,
    attn_mask: Shaped | None,
    drpout_p: float,
    is_causal: bool,
) -> Shape:
    _update_shapes(checks, key, key_cache, start_pos)
    _update_shapes(checks, value, value_cache, start_pos)
    return _sdpa_shape(checks, query, key_cache, value_cache, start_pos, attn_mask, drpout_p, is_causal)


@family.define(
    "llama::sdpa_with_kv_cache.out",
    writes=["key_cache", "value_cache"],
    shape=_updating_sdpa_shape,
    reads_narrow=("key_cache", "value_cache"),
)
def sdpa_with_kv_cache(
    query: Array,
    key: Array,
    value: Array,
    key_cache: Array,
    value_cache: Array,
    start_pos: int,
    seq_len: int,
    attn_mask: Array | None,
    drpout_p: float,
    is_causal: bool,
    scale: float | None,
) -> Array:
    visible = _visible_keys(query, key_cache, start_pos, attn_mask, drpout_p, is_causal)
    if (key.shape, key_cache.shape) != (value.shape, value_cache.shape):
        raise InvalidArgument("keys and values must have the same shape, and so must their caches")
    update_cache(key, key_cache, start_pos)
    update_cache(value, value_cache, start_pos)
    return _attend(query, key_cache[:, visible], value_cache[:, visible], attn_mask, is_causal, scale)


def _quantized_sdpa_shape(
    checks: Checks,
    query: Shaped,
    key: Shaped,
    value: Shaped,
    start_pos: Dim,
    attn_mask: Shaped | None,
    drpout_p: float,
    is_causal: bool,
    scale: float | None,
    q_zero_points: Shaped | None,
    q_scales: Shaped | None,
    k_zero_points: Shaped | None,
    k_scales: Shaped | None,
    v_zero_points: Shaped | None,
    v_scales: Shaped | None,
    is_seq_at_dim_2: bool,
) -> Shape:
    checks.require(query.rank == key.rank == value.rank == 4)
    axes = HEADS_FIRST if is_seq_at_dim_2 else range(4)
    first, second, third = (Shaped(x.scalar_type, tuple(x.shape[a] for a in axes)) for x in (query, key, value))
    _sdpa_shape(checks, first, second, third, start_pos, attn_mask, drpout_p, is_causal)
    for rows, *parameters in (
        (query, q_scales, q_zero_points),
        (key, k_scales, k_zero_points),
        (value, v_scales, v_zero_points),
    ):
        if rows.scalar_type not in FLOAT_TYPES:
            checks.require(all(parameters))
            require_shape(checks, (*rows.shape[:3], 1), *parameters)
    return query.shape


def _quantized_sdpa_parts(
    emit: Emitter,
    query: Shaped,
    key: Shaped,
    value: Shaped,
    start_pos: Dim,
    attn_mask: Shaped | None,
    drpout_p: float,
    is_causal: bool,
    scale: float | None,
    q_zero_points: Shaped | None,
    q_scales: Shaped | None,
    k_zero_points: Shaped | None,
    k_scales: Shaped | None,
    v_zero_points: Shaped | None,
    v_scales: Shaped | None,
    is_seq_at_dim_2: bool,
) -> Shaped:
    def reordered(tensor: Shaped) -> Shaped:
        return emit("permute_copy", tensor, list(HEADS_FIRST)) if is_seq_at_dim_2 else tensor

    def real(rows: Shaped, scales: Shaped | None, zero_points: Shaped | None) -> Shaped:
        if scales is None or rows.scalar_type in FLOAT_TYPES:
            return reordered(emit.floats(rows))
        return reordered(dequantized_parts(emit, rows, scales, zero_points))

    operands = (
        real(query, q_scales, q_zero_points),
        real(key, k_scales, k_zero_points),
        real(value, v_scales, v_zero_points),
    )
    return reordered(emit("llama::custom_sdpa.out", *operands, start_pos, attn_mask, drpout_p, is_causal, scale))


@family.define("llama::custom_quantized_sdpa.out", shape=_quantized_sdpa_shape, decomposition=_quantized_sdpa_parts)
def custom_quantized_sdpa(
    query: Array,
    key: Array,
    value: Array,
    start_pos: int,
    attn_mask: Array | None,
    drpout_p: float,
    is_causal: bool,
    scale: float | None,
    q_zero_points: Array | None,
    q_scales: Array | None,
    k_zero_points: Array | None,
    k_scales: Array | None,
    v_zero_points: Array | None,
    v_scales: Array | None,
    is_seq_at_dim_2: bool,
) -> Array:
    def reordered(array: Array) -> Array:
        return array.swapaxes(1, 2) if is_seq_at_dim_2 else array

    def real(array: Array, scales: Array | None, zero_points: Array | None, part: slice) -> Array:
        if array.dtype.kind == "f":
            return reordered(array)[:, part]
        if scales is None or zero_points is None:
            raise InvalidArgument("quantized queries, keys and values need scales and zero points")
        return dequantize(*(reordered(operand)[:, part] for operand in (array, scales, zero_points)))

    queries = real(query, q_scales, q_zero_points, slice(None))
    visible = _visible_keys(queries, reordered(key), start_pos, attn_mask, drpout_p, is_causal)
    keys, values = real(key, k_scales, k_zero_points, visible), real(value, v_scales, v_zero_points, visible)
    return reordered(_attend(queries, keys, values, attn_mask, is_causal, scale))


def _delta_rule_shapes(
    checks: Checks, query: Shaped, key: Shaped, value: Shaped, decay: Shaped, beta: Shaped, initial_state: Shaped
) -> list[Shape]:
    checks.require(query.rank == key.rank == value.rank == initial_state.rank == 4)
    batch, heads, size, width = checks.same((*key.shape[:2], key.shape[3], value.shape[3]), initial_state.shape)
    length = key.shape[2]
    require_shape(checks, (batch, heads, length, size)[: max(decay.rank, 3)], decay)
    require_shape(checks, (batch, heads, length), beta)
    require_shape(checks, (batch, heads, length, width), value)
    checks.same((query.shape[0], *query.shape[2:]), (batch, length, size))
    group = query.shape[1] // maximum(heads, 1)
    is_grouped = less(0, group) * equal(group * heads, query.shape[1])
    checks.require(is_grouped, "{} heads of queries do not fit {} of keys", query.shape[1], heads)
    return [(batch, query.shape[1], length, width), (batch, heads, size, width)]


@family.define(
    "llama::gated_delta_rule.out",
    "llama::channelwise_gated_delta_rule.out",
    shape=_delta_rule_shapes,
    results=(None, None),
)
def gated_delta_rule(
    query: Array, key: Array, value: Array, decay: Array, beta: Array, initial_state: Array
) -> tuple[Array, Array]:
    """Tensors are [batch, heads, sequence, size], and the state is [batch, heads, key size, value size].

    `decay` has a gate for each element of a key, or one for the whole key. Several query heads may read one state.
    """
    if not (key.ndim == value.ndim == 4 and key.shape[:3] == value.shape[:3] == beta.shape):
        raise InvalidArgument("keys, values and betas must agree in batch, heads and sequence")
    batch, heads, length, size = key.shape
    if decay.shape not in (key.shape, beta.shape):
        raise InvalidArgument(f"decays of shape {list(decay.shape)} do not fit keys of shape {list(key.shape)}")
    if query.shape[:1] + query.shape[2:] != (batch, length, size) or not heads or query.shape[1] % heads:
        raise InvalidArgument(f"queries of shape {list(query.shape)} do not fit keys of shape {list(key.shape)}")
    if initial_state.shape != (batch, heads, size, value.shape[3]):
        raise InvalidArgument(f"a state of shape {list(initial_state.shape)} does not fit its keys and values")
    require_room(*query.shape[:3], value.shape[3])
    decay = decay if decay.ndim == 4 else decay[..., None]
    queries = query.reshape(batch, heads, query.shape[1] // heads, length, size)
    state = widen(initial_state).copy()
    result = np.empty((*queries.shape[:4], value.shape[3]), state.dtype)
    for step in paced(range(length)):
        token = np.s_[:, :, step, None]
        state *= decay[token].swapaxes(2, 3)
        surprise = (value[token] - key[token] @ state) * beta[token][..., None]
        state += key[token].swapaxes(2, 3) * surprise
        result[..., step, :] = queries[..., step, :] @ state
    return result.reshape(*query.shape[:3], value.shape[3]), state


def _hadamard_28() -> Array:
    """Williamson's matrix of order 28, from the first rows of its four circulant blocks."""
    first_rows = ([1 if sign == "+" else -1 for sign in row] for row in ("+------", "++----+", "+-+--+-", "+--++--"))
    a, b, c, d = (np.array([np.roll(row, shift) for shift in range(7)], np.float32) for row in first_rows)
    return np.block([[a, b, c, d], [-b, a, -d, c], [-c, d, a, -b], [-d, -c, b, a]])


def _hadamard_parts(emit: Emitter, mat: Shaped) -> Shaped:
    """The matrix is a Kronecker product of small ones. Each multiplies the last axis, which then goes to the front."""
    emit.require(mat.rank > 0 and mat.bound[-1] > 0)
    total = mat.bound[-1]
    emit.equal(mat.shape[-1], total)
    length = total if total % 28 else total // 28
    emit.require(length & (length - 1) == 0)
    bits = length.bit_length() - 1
    matrices = [_sylvester(min(bits - done, 4)) for done in range(0, bits, 4)]
    x, rows = emit.floats(mat), product(mat.shape[:-1])
    for matrix in matrices if total % 28 else [*matrices, _hadamard_28()]:
        pieces = emit.reshape(x, (rows, total // len(matrix), len(matrix)))
        x = emit("permute_copy", emit("linear", pieces, emit.constant(matrix, x.scalar_type)), [0, 2, 1])
    return emit.reshape(x, mat.shape)


def _sylvester(bits: int) -> Array:
    """The normalized Hadamard matrix of order 2 ** bits."""
    indices = range(1 << bits)
    return np.array([[(-1) ** (i & j).bit_count() / 2 ** (bits / 2) for j in indices] for i in indices])


@family.define("llama::fast_hadamard_transform.out", decomposition=_hadamard_parts)
def fast_hadamard_transform(mat: Array) -> Array:
    """Along the last axis. The factor of 28 in a length, unlike the power of two, is not normalized."""
    if not mat.ndim or not mat.size:
        return mat
    blocks = 1 if mat.shape[-1] % 28 else 28
    length = mat.shape[-1] // blocks
    if length & (length - 1):
        raise InvalidArgument(f"the last dim must be a power of two, or 28 times one, got {mat.shape[-1]}")
    values = widen(mat)
    for level in range(length.bit_length() - 1):
        first, second = values.reshape(-1, 2, 1 << level).swapaxes(0, 1)
        values = np.stack([first + second, first - second], 1)
    values = values.reshape(-1, blocks, length) / math.sqrt(length)
    return np.reshape(_hadamard_28() @ values if blocks == 28 else values, mat.shape)


@family.define("llama::fallback.out", copies=True)
def fallback(input: Array) -> Array:
    """Only marks where the exporter split a model."""
    return input


def _tile_crop_parts(emit: Emitter, input: Shaped, tile_size: int) -> Shaped:
    emit.require(input.rank == 3 and tile_size > 0)
    channels, rows, columns = input.shape[0], input.shape[1] // tile_size, input.shape[2] // tile_size
    emit.same(input.shape[1:], (rows * tile_size, columns * tile_size))
    tiles = emit("permute_copy", emit.reshape(input, (channels, rows, tile_size, columns, tile_size)), [1, 3, 0, 2, 4])
    return emit.reshape(tiles, (rows * columns, channels, tile_size, tile_size))


@family.define("preprocess::tile_crop.out", decomposition=_tile_crop_parts)
def tile_crop(input: Array, tile_size: int) -> Array:
    """An image [channel, height, width] as [tile, channel, tile_size, tile_size], row by row."""
    if input.ndim != 3 or tile_size <= 0 or input.shape[1] % tile_size or input.shape[2] % tile_size:
        raise InvalidArgument(f"an image of shape {list(input.shape)} does not divide into tiles of {tile_size}")
    channels, rows, columns = len(input), input.shape[1] // tile_size, input.shape[2] // tile_size
    tiles = input.reshape(channels, rows, tile_size, columns, tile_size).transpose(1, 3, 0, 2, 4)
    return tiles.reshape(rows * columns, channels, tile_size, tile_size)
