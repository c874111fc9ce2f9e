"""MIL's matrix products and attention."""

from pte.graph.ir import Value
from pte.graph.payloads import layers
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.kernels.symbolic import product

rows = Rows()


@rows.on("linear")
def _linear(emit: MilComposer, x: Value, weight: Value, bias: Value | None = None) -> Value:
    return emit("linear", x, weight, bias)


@rows.on("matmul")
def _matmul(emit: MilComposer, x: Value, y: Value, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    x = layers.transposed(emit, x) if transpose_x and x.rank > 1 else x
    if y.rank == 2 and emit.is_weight(y):
        return emit("linear", x, y if transpose_y else layers.transposed(emit, y), None)
    y = layers.transposed(emit, y) if transpose_y and y.rank > 1 else y
    batch = x.shape[:-2]
    if not batch or batch != y.shape[:-2]:
        return emit("matmul", x, y)
    # As the portable exporter has it, which is how the rewrites know attention.
    flat = emit("bmm", *(emit.reshape(operand, (product(batch), *operand.shape[-2:])) for operand in (x, y)))
    return emit.reshape(flat, (*batch, *flat.shape[1:]))


@rows.on("einsum")
def _einsum(emit: MilComposer, values: list[Value]) -> Value:
    """Its one equation is nchw,nwhu->nchu, perhaps without n."""
    rank = values[0].rank
    order = [*range(rank - 3), rank - 2, rank - 3, rank - 1]
    left, right = (emit.permute(value, order) for value in values)
    return emit.permute(emit("matmul", left, right), order)


@rows.on("scaled_dot_product_attention")
def _attention(emit: MilComposer, query: Value, key: Value, value: Value, attn_mask: Value | None = None) -> Value:
    return layers.attention(emit, query, key, value, attn_mask)
