"""Vulkan's own operators on floats, and the table of all that it has beyond ATen's."""

import numpy as np

from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads import layers
from pte.graph.payloads.aten import rows as aten
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.rows import Rows
from pte.graph.payloads.vulkan import quantized, training
from pte.kernels.symbolic import Dim
from pte.plan.interface import TensorBounds

rows = Rows(aten.rows | quantized.rows | training.rows)

_LARGEST = float(np.finfo(np.float32).max)


@rows.on("et_vk::prepack")
def _prepack(emit: Composer, input: Value) -> Value:
    return input


@rows.on("et_vk::select_as_symint")
def _select(emit: Composer, input: Value | Dim, dim: int, index: int) -> Dim:
    return emit.element(emit("select_copy.int_out", input, dim, index)) if isinstance(input, Value) else input


@rows.on("et_vk::conv_with_clamp")
def _clamped_convolution(
    emit: Composer,
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    low: float | None,
    high: float | None,
) -> Value:
    result = emit("convolution", input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)
    # ReLU's upper bound is the largest double.
    low, high = (None if bound is None or abs(bound) > _LARGEST else bound for bound in (low, high))
    return result if low is high is None else emit("clamp", result, low, high)


@rows.on("et_vk::swiglu")
def _swiglu(emit: Composer, gate: Value, up: Value) -> Value:
    return emit("mul", emit("silu", gate), up)


@rows.on("et_vk::rms_norm")
def _rms_norm(emit: Composer, input: Value, weight: Value, eps: float) -> Value:
    return emit("aten::rms_norm", input, [input.bound[-1]], emit.reshape(weight, [-1]), eps)


@rows.on("et_vk::sdpa")
def _attention(
    emit: Composer, query: Value, keys: Value, values: Value, mask: Value | None, scale: float | None
) -> Value:
    return layers.attention(emit, query, keys, values, mask, scale)


@rows.on("llama::sdpa_with_kv_cache")
def _cached_attention(
    emit: Composer,
    query: Value,
    keys: Value,
    values: Value,
    key_cache: Value,
    value_cache: Value,
    start: Dim,
    length: Dim,
    mask: Value | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
) -> Value:
    """The exporter writes 1 for the length, whatever the query has."""
    operands = (query, keys, values, key_cache, value_cache)
    return emit("llama::sdpa_with_kv_cache.out", *operands, start, query.shape[1], mask, dropout, is_causal, scale)


@rows.on("et_vk::apply_rotary_emb")
def _rotary_pairs(emit: Composer, query: Value, keys: Value, cos: Value, sin: Value) -> list[Value]:
    cos, sin = (emit("unsqueeze_copy", table, 1) if table.rank == 2 else table for table in (cos, sin))
    return [layers.rotated(emit, input, cos, sin, is_interleaved=True) for input in (query, keys)]


@rows.on("et_vk::apply_rotary_emb_hf")
def _rotary_halves(emit: Composer, query: Value, keys: Value, cos: Value, sin: Value, start: Dim | None) -> list[Value]:
    tables = (emit("narrow_copy", table, 0, start or 0, query.shape[1]) for table in (cos, sin))
    cos, sin = (emit("unsqueeze_copy", table, 1) for table in tables)
    return [layers.rotated(emit, input, cos, sin, is_interleaved=False) for input in (query, keys)]


@rows.on("et_vk::apply_rotary_emb_interleaved")
def _rotary_complex(emit: Composer, input: Value, turns: Value) -> Value:
    pairs = emit.reshape(turns, (input.shape[-2], input.bound[-1] // 2, 2))
    cos, sin = (emit("select_copy.int_out", pairs, -1, part) for part in (0, 1))
    return layers.rotated(emit, input, cos, sin, is_interleaved=True)


@rows.on("et_vk::grid_priors")
def _grid_priors(emit: Composer, input: Value, stride: int, offset: float, *, result: TensorBounds) -> Value:
    """The x and y of each pixel's centre."""
    size = list(input.shape[-2:])
    down, across = (
        emit("mul", emit("add", emit.converted(layers.positions(emit, count), ScalarType.FLOAT32), offset), stride)
        for count in size
    )
    planes = [emit("expand_copy", plane, size) for plane in (across, emit("unsqueeze_copy", down, 1))]
    return emit.reshape(emit("stack", planes, -1), (size[0] * size[1], 2))
