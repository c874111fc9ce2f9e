"""Layers that several formats have as one node, in the graph's operators."""

import math
from collections.abc import Sequence

from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads.composer import Composer
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.symbolic import Dim, Shape


def attention(
    emit: Composer, query: Value, keys: Value, values: Value, mask: Value | None, scale: float | None = None
) -> Value:
    """As PyTorch's `scaled_dot_product_attention`. Heads may share their keys and values in groups."""
    if mask is not None and mask.scalar_type is ScalarType.BOOL:
        seen, hidden = (emit.constant(number, query.scalar_type) for number in (0, -math.inf))
        mask = emit("where.self_out", mask, seen, hidden)
    scale = query.bound[-1] ** -0.5 if scale is None else scale
    shape = (*query.shape[:-1], values.shape[-1])
    is_grouped = min(query.rank, keys.rank) > 2 and 1 < keys.bound[-3] < query.bound[-3]
    if is_grouped:
        groups = (keys.bound[-3], query.bound[-3] // keys.bound[-3])
        query = emit.reshape(query, (*query.shape[:-3], *groups, *query.shape[-2:]))
        keys, values = (emit("unsqueeze_copy", shared, -3) for shared in (keys, values))
        if mask is not None and mask.rank > 2:
            heads = (1, 1) if mask.shape[-3] == 1 else groups
            mask = emit.reshape(mask, (*mask.shape[:-3], *heads, *mask.shape[-2:]))
    batch = Checks().broadcast(*(operand.shape[:-2] for operand in (query, keys, values)))
    query, keys, values = (
        operand if operand.shape[:-2] == batch else emit("expand_copy", operand, [*batch, -1, -1])
        for operand in (query, keys, values)
    )
    result = emit("pte::attention", query, transposed(emit, keys), values, mask, scale, True)
    return emit.reshape(result, shape) if is_grouped else result


def transposed(emit: Composer, matrices: Value) -> Value:
    rank = matrices.rank
    return emit.permute(matrices, [*range(rank - 2), rank - 1, rank - 2])


def positions(emit: Composer, count: Dim) -> Value:
    return emit("arange.start_out", 0, count, 1, to=ScalarType.INT64)


def rotated(emit: Composer, input: Value, cos: Value, sin: Value, is_interleaved: bool) -> Value:
    """Rotary embedding of as many leading channels as the tables cover.

    Interleaved, neighbours are a pair and the tables have an entry for each pair. Otherwise the two halves are paired,
    and the tables have an entry for each channel.
    """
    width = cos.bound[-1] * (2 if is_interleaved else 1)
    is_whole = width == input.bound[-1]
    head = input if is_whole else emit("slice_copy.Tensor_out", input, -1, 0, width)
    if is_interleaved:
        pairs = emit.reshape(head, (*head.shape[:-1], width // 2, 2))
        real, imaginary = (emit("select_copy.int_out", pairs, -1, part) for part in (0, 1))
        parts = [
            emit("sub", emit("mul", real, cos), emit("mul", imaginary, sin)),
            emit("add", emit("mul", real, sin), emit("mul", imaginary, cos)),
        ]
        head = emit.reshape(emit("stack", parts, -1), head.shape)
    else:
        head = emit("pte::rotary", emit.with_sizes(head, [*[None] * (head.rank - 1), width]), cos, sin)
    return head if is_whole else emit("cat", [head, emit("slice_copy.Tensor_out", input, -1, width, None)], -1)


def in_blocks(shape: Shape, counts: Sequence[Dim]) -> tuple[Shape, Shape]:
    """For a tensor with that many blocks along each axis: shapes for it and for its blocks' parameters to broadcast."""
    split: list[Dim] = []
    grid: list[Dim] = []
    for size, count in zip(shape, counts, strict=True):
        if isinstance(size, int) and isinstance(count, int) and size % count:
            raise Mismatch(f"{size} elements do not divide into {count} blocks")
        split += [size] if count in (1, size) else [count, size // count]
        grid += [count] if count in (1, size) else [count, 1]
    return tuple(split), tuple(grid)


def dequantized(
    emit: Composer, integers: Value, scales: Value, zero_points: Value | None, counts: Sequence[Dim], to: ScalarType
) -> Value:
    """With `counts` blocks along the axes. It is spelt as the rewrites that keep a weight packed know it."""
    split, grid = in_blocks(integers.shape, counts)
    centred = emit.converted(emit.reshape(integers, split), to)
    if zero_points is not None:
        centred = emit("sub", centred, emit.converted(emit.reshape(zero_points, grid), to))
    return emit.reshape(emit("mul", centred, emit.reshape(scales, grid)), integers.shape)
