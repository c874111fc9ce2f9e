"""A language model's position embedding, its caches, its attention over them, and the delta rule."""

from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import Formula, evaluate, movable
from pte.accel.cpu.lowering.products import QuantizedRows, emit_attention, with_dense_rows
from pte.accel.cpu.view import View
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.kernels.reference.language_models import HEADS_FIRST
from pte.kernels.symbolic import Dim, maximum, minimum, upper

lowerings = Handlers()


@lowerings.on("pte::rotary")
def rotary(builder: Builder, *operands: Value) -> View:
    require_float32(*operands, builder.output)
    shape = builder.output.shape
    if any(value.shape[-1:] != shape[-1:] for value in operands):
        raise Refusal("its tables are not as wide as its input")
    out = builder.allocate(shape)
    tensors = [out, *(with_dense_rows(builder, builder.view(value)).expanded(shape) for value in operands)]
    strides = [view.strides[:-1] for view in tensors]
    pointers: dict[str, Any] = dict(zip(("out", "input", "cos", "sin"), tensors))
    builder.emit("rotary", **pointers, length=shape[-1], rank=out.rank - 1, sizes=shape[:-1], strides=strides)
    return out


@lowerings.on("llama::update_cache.out")
def update_cache(builder: Builder, value: Value, cache: Value, start: Dim) -> None:
    if value is cache:
        raise Refusal("it reads what it writes")
    rows = builder.view(cache).narrowed(1, start, value.shape[1])
    builder.copy(rows, movable(builder, builder.view(value), cache.scalar_type))


@lowerings.on("llama::custom_sdpa.out")
def attention(
    builder: Builder,
    query: Value,
    keys: Value,
    values: Value,
    start: Dim,
    mask: Value | None,
    dropout: float,
    causal: bool,
    scale: float | None,
) -> View:
    require_float32(query)
    first, second, third = (builder.view(operand).permuted(HEADS_FIRST) for operand in (query, keys, values))
    return _attend(builder, first, second, third, start, mask, causal, scale).permuted(HEADS_FIRST)


@lowerings.on("llama::custom_quantized_sdpa.out")
def quantized_attention(
    builder: Builder,
    query: Value,
    keys: Value,
    values: Value,
    start: Dim,
    mask: Value | None,
    dropout: float,
    causal: bool,
    scale: float | None,
    query_zero_points: Value,
    query_scales: Value,
    key_zero_points: Value,
    key_scales: Value,
    value_zero_points: Value,
    value_scales: Value,
    is_heads_first: bool,
) -> View:
    """The caches are read as they are. Only the queries are dequantized beforehand."""
    axes = range(4) if is_heads_first else HEADS_FIRST

    def rows_of(elements: Value, scales: Value, zero_points: Value) -> QuantizedRows:
        require_float32(scales)
        if not elements.scalar_type is zero_points.scalar_type is ScalarType.INT8:
            raise Refusal("its elements and zero points are not int8")
        return QuantizedRows(*(builder.view(part).permuted(axes) for part in (elements, scales, zero_points)))

    rows, floats = rows_of(query, query_scales, query_zero_points), ScalarType.FLOAT32
    formula = Formula("multiply", (Formula("subtract", (rows.elements, rows.zero_points), 1.0), rows.scales))
    queries = evaluate(builder, formula, floats, rows.elements.shape, floats)
    caches = rows_of(keys, key_scales, key_zero_points), rows_of(values, value_scales, value_zero_points)
    return _attend(builder, queries, *caches, start, mask, causal, scale).permuted(axes)


@lowerings.on("llama::sdpa_with_kv_cache.out")
def attention_with_update(
    builder: Builder,
    query: Value,
    new_keys: Value,
    new_values: Value,
    keys: Value,
    values: Value,
    start: Dim,
    *,
    attn_mask: Value | None,
    drpout_p: float,
    is_causal: bool,
    scale: float | None,
) -> View:
    update_cache(builder, new_keys, keys, start)
    update_cache(builder, new_values, values, start)
    return attention(builder, query, keys, values, start, attn_mask, drpout_p, is_causal, scale)


@lowerings.on("llama::gated_delta_rule.out")
def delta_rule(
    builder: Builder, query: Value, key: Value, value: Value, decay: Value, beta: Value, state: Value
) -> list[View]:
    require_float32(*builder.node.args, *builder.node.outputs)
    batch, heads, key_size, value_size = state.shape
    operands = {"query": query, "key": key, "value": value, "decay": decay, "beta": beta, "state": state}
    views = {name: builder.view(operand) for name, operand in operands.items()}
    views |= {name: with_dense_rows(builder, views[name]) for name in ("value", "state")}
    # The last stride of a gate for a whole key is left at zero.
    tensors: dict[str, Any] = {name: {"data": view, "strides": view.strides} for name, view in views.items()}
    out, final = builder.allocate(builder.output.shape), builder.allocate(state.shape)
    builder.emit(
        "delta_rule",
        out=out,
        final_state=final,
        **tensors,
        batch=batch,
        heads=heads,
        group=query.shape[1] // maximum(heads, 1),
        length=key.shape[2],
        key_size=key_size,
        value_size=value_size,
    )
    return [out, final]


def _attend(
    builder: Builder,
    query: View,
    keys: View | QuantizedRows,
    values: View | QuantizedRows,
    start: Dim,
    mask: Value | None,
    causal: bool,
    scale: float | None,
) -> View:
    """All are [batch, head, position, column]. Without a mask, the caches are read up to the last query's position."""
    require_float32(mask, builder.output)
    batch, heads, rows, _ = query.shape
    capacity, depth = (keys if isinstance(keys, View) else keys.elements).shape[2:]
    length = capacity if mask else maximum(minimum(start + rows, capacity), 0)

    def filled(cache: View | QuantizedRows) -> View | QuantizedRows:
        if isinstance(cache, View):
            return cache.narrowed(2, 0, length)
        return replace(cache, elements=cache.elements.narrowed(2, 0, length))

    return emit_attention(
        builder,
        query,
        filled(keys),
        filled(values),
        mask=mask and with_dense_rows(builder, builder.view(mask)).expanded((batch, heads, rows, length)),
        scale=upper(depth) ** -0.5 if scale is None else float(scale),
        safe=False,
        causal=causal,
        first_row=start,
    )
