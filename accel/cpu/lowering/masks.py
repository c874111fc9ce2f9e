"""Operators for which a mask, or a list of repeats, decides how many elements there are. The graph has counted them."""

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted, dense_as
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.checks import Checks
from pte.kernels.shapes import MASK_TYPES
from pte.kernels.symbolic import Dim, product
from pte.plan.plan import Failure

lowerings = Handlers()

INT64 = ScalarType.INT64


@lowerings.on("pte::count_nonzero")
def count_nonzero(builder: Builder, input: Value) -> None:
    mask = builder.shared(_as_mask, input)
    dense = builder.dense(mask, mask.order)
    builder.emit("count_nonzero", target=builder.result_register(), mask=dense, count=product(mask.shape))


@lowerings.on("nonzero nonzero_static")
def nonzero(builder: Builder, input: Value, *, fill_value: int = 0) -> View:
    mask, out = builder.dense(builder.shared(_as_mask, input)), builder.allocate(builder.output.shape, INT64)
    builder.emit(
        "nonzero",
        out=out,
        rows=out.shape[0],
        fill=fill_value,
        mask=mask,
        count=product(mask.shape),
        rank=mask.rank,
        sizes=mask.shape,
    )
    return converted(builder, out, builder.output.scalar_type)


@lowerings.on("masked_select")
def masked_select(builder: Builder, input: Value, mask: Value) -> View:
    whole = builder.dense(builder.view(input).expanded(Checks().broadcast(input.shape, mask.shape)))
    picked = builder.allocate(builder.output.shape, input.scalar_type)
    _masked_copy(builder, whole, picked, mask, scatter=False)
    return converted(builder, picked, builder.output.scalar_type)


@lowerings.on("masked_scatter")
def masked_scatter(builder: Builder, input: Value, mask: Value, source: Value) -> View:
    shape = builder.output.shape
    out = builder.copy(builder.allocate(shape, input.scalar_type), builder.view(input).expanded(shape))
    picked = builder.dense(converted(builder, builder.view(source), input.scalar_type))
    _masked_copy(builder, out, picked, mask, scatter=True)
    return converted(builder, out, builder.output.scalar_type)


@lowerings.on("pte::total_repeats")
def total_repeats(builder: Builder, repeats: Value) -> None:
    builder.emit(
        "total_repeats",
        failure=Failure("aten::repeat_interleave.Tensor_out: repeats must not be negative"),
        target=builder.result_register(),
        repeats=dense_as(builder, builder.view(repeats), INT64),
        count=product(repeats.shape),
    )


@lowerings.on("repeat_interleave.Tensor_out")
def repeat_interleave(builder: Builder, repeats: Value, output_size: Dim | None) -> View:
    out, counts = builder.allocate(builder.output.shape, INT64), dense_as(builder, builder.view(repeats), INT64)
    builder.emit("repeat_indices", out=out, size=out.shape[0], repeats=counts, count=product(repeats.shape))
    return converted(builder, out, builder.output.scalar_type)


def _as_mask(builder: Builder, value: Value) -> View:
    view = builder.view(value)
    return view if view.scalar_type in MASK_TYPES else converted(builder, view, ScalarType.BOOL)


def _masked_copy(builder: Builder, whole: View, picked: View, mask: Value, scatter: bool) -> None:
    if whole.scalar_type.itemsize > 8:
        raise Refusal(f"{whole.scalar_type} is not supported")
    builder.emit(
        "masked_copy",
        out=whole if scatter else picked,
        input=picked if scatter else whole,
        itemsize=whole.scalar_type.itemsize,
        scatter=scatter,
        picked=product(picked.shape),
        mask=builder.dense(builder.shared(_as_mask, mask).expanded(whole.shape)),
        count=product(whole.shape),
    )
