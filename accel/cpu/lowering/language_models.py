"""A language model's position embedding, its caches, its attention over them, and the delta rule."""

from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import movable
from pte.accel.cpu.lowering.products import emit_attention, with_dense_rows
from pte.accel.cpu.view import View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.kernels.symbolic import Dim, maximum, minimum

lowerings = Handlers()

_HEADS_FIRST = (0, 2, 1, 3)


@lowerings.on("pte::rotary")
def rotary(builder: Builder, *operands: Value) -> View:
    shape = builder.output.shape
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
    require_float32(query, mask, builder.output)
    batch, rows, heads, _ = query.shape
    length = keys.shape[1] if mask else maximum(minimum(start + rows, keys.shape[1]), 0)
    result = emit_attention(
        builder,
        builder.view(query).permuted(_HEADS_FIRST),
        builder.view(keys).narrowed(1, 0, length).permuted(_HEADS_FIRST),
        builder.view(values).narrowed(1, 0, length).permuted(_HEADS_FIRST),
        mask=mask and with_dense_rows(builder, builder.view(mask)).expanded((batch, heads, rows, length)),
        scale=keys.bound[3] ** -0.5 if scale is None else float(scale),
        safe=False,
        causal=causal,
        first_row=start,
    )
    return result.permuted(_HEADS_FIRST)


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
