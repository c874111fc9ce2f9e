"""Embedding bags, which read their table where it lies and in its own type."""

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted, dense_as, typed
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.graph.rewrites.folding import narrow_source
from pte.kernels.reference.segments import BAG_MODES
from pte.plan.plan import Failure

lowerings = Handlers()


@lowerings.on("_embedding_bag")
def embedding_bag(
    builder: Builder,
    weight: Value,
    indices: Value,
    offsets: Value,
    *,
    mode: int,
    per_sample_weights: Value | None,
    padding_idx: int,
) -> View:
    if weight.scalar_type is ScalarType.FLOAT64 or any(builder.node.outputs[1:]):
        raise Refusal("it is of float64, or what serves the gradient is read")
    name, out, narrow = (
        builder.node.operator.name,
        builder.allocate(builder.output.shape),
        narrow_source(weight.constant),
    )
    table = builder.constant(narrow) if narrow else builder.view(weight)
    chosen, starts = (dense_as(builder, builder.view(value), ScalarType.INT64) for value in (indices, offsets))
    failure = Failure(f"{name}: offsets must not decrease, and must be from 0 to {{1}}")
    builder.emit("check_offsets", failure=failure, offsets=starts, count=starts.shape[0], limit=chosen.shape[0])
    builder.emit(
        "embedding_bag",
        failure=Failure(f"{name}: index {{}} is out of range for a dimension of size {{}}"),
        mode=BAG_MODES[mode],
        out=out,
        bags=out.shape[0],
        table=typed(table),
        rows=table.shape[0],
        width=out.shape[1],
        row_stride=table.strides[0],
        column_stride=table.strides[1],
        indices=chosen,
        index_count=chosen.shape[0],
        offsets=starts,
        offset_count=starts.shape[0],
        scales=per_sample_weights and dense_as(builder, builder.view(per_sample_weights), ScalarType.FLOAT32),
        padding=padding_idx,
    )
    return converted(builder, out, builder.output.scalar_type)
