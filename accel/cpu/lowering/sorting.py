"""Sorting and order statistics, in the input's own layout, and searching."""

import math

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted, dense_as, typed
from pte.accel.cpu.lines import lines_of, streamed, widened, without_axes
from pte.accel.cpu.lowering.elementwise import ANY, Operand, operand_view, promoted
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.checks import Checks
from pte.kernels.shapes import FLOAT_TYPES, HALF_TYPES
from pte.kernels.symbolic import Dim, product, upper

lowerings = Handlers()

INT64 = ScalarType.INT64
_STATISTICS = {
    "aten::kthvalue.values": "kth",
    "aten::median.dim_values": "median",
    "aten::nanmedian.dim_values": "nanmedian",
    "aten::mode.values": "mode",
}


@lowerings.on("sort.values sort.values_stable")
def sort(builder: Builder, input: Value, *, dim: int, descending: bool) -> list[View | None]:
    return _ranked(builder, "all", input, dim, input.shape[dim] if input.rank else 1, descending)


@lowerings.on("topk.values")
def top(builder: Builder, input: Value, k: Dim, dim: int, largest: bool) -> list[View | None]:
    return _ranked(builder, "top", input, dim, builder.output.shape[dim] if input.rank else 1, largest)


@lowerings.on(*_STATISTICS)
def order_statistic(builder: Builder, input: Value, *, dim: int, k: Dim = 1) -> list[View | None]:
    return _ranked(builder, _STATISTICS[builder.node.name], input, dim, k, descending=False)


def _ranked(builder: Builder, ranks: str, input: Value, dim: int, k: Dim, descending: bool) -> list[View | None]:
    view, axes = streamed(builder, widened(builder, builder.view(input))), Checks.reduced(dim, input.rank)
    count = k if ranks in ("all", "top") else 1
    shape = [count if axis in axes else size for axis, size in enumerate(view.shape)]
    out = builder.allocate(shape, view.scalar_type, view.order)
    indices = builder.node.outputs[1] and builder.allocate(shape, INT64, view.order)
    lines = lines_of(view, out, dim)
    builder.emit(
        "sort",
        ranks=ranks,
        k=k,
        descending=descending,
        out=out,
        indices=indices,
        input=typed(view),
        one_line=math.prod(map(upper, lines["sizes"])) <= 1,
        lines=lines,
    )
    return [
        result and converted(builder, without_axes(result, axes, value.rank), value.scalar_type)
        for result, value in zip((out, indices), builder.node.outputs)
    ]


@lowerings.on("searchsorted.Tensor_out")
def search(
    builder: Builder, sorted_sequence: Value, input: Operand, *, right: bool, side: str | None, sorter: Value | None
) -> View:
    if sorter:
        raise Refusal("it has a sorter")
    common = promoted([sorted_sequence, input], (*ANY, *HALF_TYPES))
    sequences, values = (
        widened(builder, converted(builder, operand_view(builder, operand, common), common))
        for operand in (sorted_sequence, input)
    )
    compared = sequences.scalar_type if common in FLOAT_TYPES else INT64
    out = builder.allocate(values.shape, INT64)
    builder.emit(
        "search",
        out=out,
        sequences=typed(dense_as(builder, sequences, compared)),
        values=dense_as(builder, values, compared),
        right=right or side == "right",
        length=sequences.shape[-1],
        per_sequence=product(values.shape[sequences.rank - 1 :]),
        count=product(values.shape),
    )
    return converted(builder, out, builder.output.scalar_type)
