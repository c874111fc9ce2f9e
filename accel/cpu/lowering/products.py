"""Matrix products: with packed weights, of two tensors, and the two of attention."""

from typing import Any

from pte.accel.cpu import packing
from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_epilogue
from pte.accel.cpu.formula import Formula, evaluate, typed
from pte.accel.cpu.product import Geometry, Pixels, emit_product
from pte.accel.cpu.target import FLOAT_TYPES
from pte.accel.cpu.view import View
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.kernels.symbolic import Dim, product

lowerings = Handlers()

FLOAT32 = ScalarType.FLOAT32


@record(frozen=True)
class QuantizedRows:
    """Rows of int8 that stand for (element - zero point) * scale. Each has an int8 zero point and a float32 scale."""

    elements: View
    scales: View
    zero_points: View


@lowerings.on("linear")
def linear(builder: Builder, input: Value, weight: Value, bias: Value | None) -> View:
    require_float32(input, weight, bias, builder.output)
    shape, count = builder.output.shape, product(input.shape[:-1])
    rows = with_dense_rows(builder, builder.reshaped(builder.view(input), (count, weight.shape[1])))
    if weight.constant is None or (bias and bias.constant is None) or 0 in weight.shape:
        result = builder.reshaped(_product(builder, rows, builder.view(weight).permuted([1, 0])), shape)
        return _plus(builder, result, bias, 1.0)
    weights = packing.float_weights(builder.target, weight.constant, bias and bias.constant)
    pixels = Pixels(rows, rows.strides[0] * FLOAT32.itemsize, weights.depth * FLOAT32.itemsize)
    epilogue = absorb_epilogue(builder, range(len(shape)))
    return emit_product(builder, builder.allocate(shape), pixels, weights, Geometry.of_rows(count), epilogue)


@lowerings.on("mm bmm")
def matmul(builder: Builder, left: Value, right: Value) -> View:
    require_float32(left, right, builder.output)
    return _product(builder, builder.view(left), builder.view(right))


@lowerings.on("matmul")
def broadcast_matmul(builder: Builder, left: Value, right: Value) -> View:
    require_float32(left, right, builder.output)
    batch = builder.output.shape[:-2]
    return _product(builder, *(builder.view(value).expanded((*batch, *value.shape[-2:])) for value in (left, right)))


@lowerings.on("addmm")
def addmm(builder: Builder, bias: Value, left: Value, right: Value, beta: float, alpha: float) -> View:
    require_float32(bias)
    if alpha != 1:
        raise Refusal("its product is scaled")
    result = matmul(builder, left, right)
    return _plus(builder, result, bias if beta else None, beta)


@lowerings.on("pte::attention")
def attention(
    builder: Builder, query: Value, keys: Value, values: Value, mask: Value | None, scale: float, safe: bool
) -> View:
    require_float32(query, mask, builder.output)
    *outer, heads = (1, *query.shape[:-2])

    def by_head(view: View) -> View:
        return builder.reshaped(view, (product(outer), heads, *view.shape[-2:]))

    scores = (*query.shape[:-1], keys.shape[-1])
    result = emit_attention(
        builder,
        by_head(builder.view(query)),
        by_head(builder.view(keys)).permuted([0, 1, 3, 2]),
        by_head(builder.view(values)),
        mask and by_head(with_dense_rows(builder, builder.view(mask).expanded(scores))),
        scale=float(scale),
        safe=safe,
        causal=False,
        first_row=0,
    )
    return builder.reshaped(result, builder.output.shape)


def emit_attention(
    builder: Builder,
    query: View,
    keys: View | QuantizedRows,
    values: View | QuantizedRows,
    mask: View | None,
    **options: Any,
) -> View:
    """All are [batch, head, row, column]. The result has the query's layout, so that joining heads is a view.

    Keys and values may be of any of `FLOAT_TYPES`, or quantized. The rest are float32.
    """
    query = with_dense_rows(builder, query)
    key_view, value_view = (rows if isinstance(rows, View) else rows.elements for rows in (keys, values))
    batch, heads, rows, depth = query.shape
    length, value_depth = value_view.shape[2:]
    out = builder.allocate((batch, heads, rows, value_depth), order=[*(a for a in query.order if a != 3), 3])
    builder.emit(
        "attention",
        out=out,
        query=query,
        keys=_attended(keys, key_view),
        values=_attended(values, with_dense_rows(builder, value_view)),
        mask=mask,
        batch=batch,
        heads=heads,
        key_heads=key_view.shape[1],
        rows=rows,
        length=length,
        depth=depth,
        value_depth=value_depth,
        out_strides=out.strides[:3],
        query_strides=query.strides[:3],
        mask_strides=mask.strides[:3] if mask else (),
        **options,
    )
    return out


def with_dense_rows(builder: Builder, view: View) -> View:
    return view if view.has_dense_rows() else builder.dense(view)


def _attended(rows: View | QuantizedRows, elements: View) -> dict[str, Any]:
    """The engine's `attended`."""
    fields = {"elements": typed(elements), "strides": elements.strides}
    if elements.scalar_type not in (FLOAT_TYPES if isinstance(rows, View) else (ScalarType.INT8,)):
        raise Refusal(f"{elements.scalar_type} is not supported here")
    if isinstance(rows, View):
        return fields
    strides = {"scale_strides": rows.scales.strides[:3], "zero_point_strides": rows.zero_points.strides[:3]}
    return {**fields, "scales": rows.scales, "zero_points": rows.zero_points, **strides}


def _product(builder: Builder, left: View, right: View) -> View:
    *outer, rows, depth = left.shape
    batch: Dim = product(outer)
    columns = right.shape[-1]
    out = builder.allocate((*outer, rows, columns))
    left = with_dense_rows(builder, builder.reshaped(left, (batch, rows, depth)))
    right = builder.reshaped(right, (batch, *right.shape[-2:]))
    builder.emit(
        "matmul",
        out=out,
        left=left,
        right=right,
        batch=batch,
        rows=rows,
        depth=depth,
        columns=columns,
        left_strides=left.strides[:2],
        right_strides=right.strides,
    )
    return out


def _plus(builder: Builder, view: View, bias: Value | None, factor: float) -> View:
    if bias is None:
        return view
    return evaluate(builder, Formula("add", (view, builder.view(bias)), factor), FLOAT32, view.shape, FLOAT32)
