"""MIL's gathers and scatters. An index may be negative."""

from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads import layers
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.kernels.checks import Checks
from pte.kernels.symbolic import Dim, product

rows = Rows()

_REDUCTIONS = {"add": "sum", "sub": "sum", "mul": "prod", "div": "prod", "max": "amax", "min": "amin"}


def _from_start(emit: MilComposer, indices: Value, size: Dim) -> Value:
    indices = emit.converted(indices, ScalarType.INT64)
    return emit("where.self_out", emit("lt.Scalar_out", indices, 0), emit("add", indices, size), indices)


def _batch_indices(emit: MilComposer, x: Value, batch_dims: int, rank: int) -> list[Value]:
    """For the leading axes that a tensor shares with indices of that rank."""
    sizes = enumerate(x.shape[: max(batch_dims, 0)], 1)
    return [emit.reshape(layers.positions(emit, size), (size, *[1] * (rank - place))) for place, size in sizes]


def _columns(emit: MilComposer, indices: Value) -> list[Value]:
    return emit.many("unbind_copy.int_out", emit.converted(indices, ScalarType.INT64), -1)


@rows.on("gather")
def _gather(emit: MilComposer, x: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Value:
    axis, indices = Checks.axis(axis, x.rank), emit.converted(indices, ScalarType.INT64)
    if x.rank == 2 and axis == 0 and emit.is_weight(x):
        return emit("embedding", x, _from_start(emit, indices, x.shape[0]))
    if not batch_dims:
        return emit("index.Tensor_out", x, [*[None] * axis, indices])
    between = range(batch_dims, axis)
    moved = emit.permute(x, [*range(batch_dims), axis, *between, *range(axis + 1, x.rank)])
    picked = emit("index.Tensor_out", moved, [*_batch_indices(emit, x, batch_dims, indices.rank), indices])
    own, after = range(batch_dims, indices.rank), indices.rank + len(between)
    return emit.permute(picked, [*range(batch_dims), *range(indices.rank, after), *own, *range(after, picked.rank)])


@rows.on("gather_along_axis")
def _gather_along_axis(emit: MilComposer, x: Value, indices: Value, axis: int = 0) -> Value:
    return emit("gather", x, axis, _from_start(emit, indices, x.shape[axis]), False)


@rows.on("gather_nd")
def _gather_nd(emit: MilComposer, x: Value, indices: Value, batch_dims: int = 0) -> Value:
    return emit(
        "index.Tensor_out", x, [*_batch_indices(emit, x, batch_dims, indices.rank - 1), *_columns(emit, indices)]
    )


def _operand(emit: MilComposer, updates: Value, mode: str) -> Value:
    """Subtracting is adding, and dividing is multiplying."""
    return emit("neg", updates) if mode == "sub" else emit("reciprocal", updates) if mode == "div" else updates


@rows.on("scatter")
def _scatter(emit: MilComposer, data: Value, indices: Value, updates: Value, axis: int = 0, mode: str = "add") -> Value:
    axis, updates = Checks.axis(axis, data.rank), _operand(emit, updates, mode)
    if mode == "update" or _REDUCTIONS[mode] == "sum":
        return emit(
            "index_put", data, [*[None] * axis, emit.converted(indices, ScalarType.INT64)], updates, mode != "update"
        )
    return emit(
        "index_reduce", data, axis, _from_start(emit, indices, data.shape[axis]), updates, _REDUCTIONS[mode], True
    )


@rows.on("scatter_along_axis")
def _scatter_along_axis(
    emit: MilComposer, data: Value, indices: Value, updates: Value, axis: int = 0, mode: str = "add"
) -> Value:
    args = (data, axis, _from_start(emit, indices, data.shape[axis]), _operand(emit, updates, mode))
    return (
        emit("scatter.src_out", *args)
        if mode == "update"
        else emit("scatter_reduce.two_out", *args, _REDUCTIONS[mode], True)
    )


@rows.on("scatter_nd")
def _scatter_nd(emit: MilComposer, data: Value, indices: Value, updates: Value, mode: str = "add") -> Value:
    if not data.rank:
        firsts = emit("full", [*indices.shape[:-1], 1], 0, to=ScalarType.INT64)
        return emit.reshape(_scatter_nd(emit, emit.reshape(data, [1]), firsts, updates, mode), [])
    columns = _columns(emit, indices)
    if mode == "update" or _REDUCTIONS[mode] == "sum":
        return emit("index_put", data, columns, _operand(emit, updates, mode), mode != "update")
    places = emit.constant(0, ScalarType.INT64)
    for column, size in zip(columns, data.shape):
        places = emit("add", emit("mul", places, size), _from_start(emit, column, size))
    row = data.shape[len(columns) :]
    flat = (emit.reshape(data, (product(data.shape[: len(columns)]), *row)), emit.reshape(places, [-1]))
    return emit.reshape(_scatter(emit, *flat, emit.reshape(updates, (-1, *row)), 0, mode), data.shape)


@rows.on("non_zero")
def _nonzero(emit: MilComposer, x: Value) -> Value:
    return emit("nonzero", x, to=ScalarType.INT64)


@rows.on("one_hot")
def _one_hot(
    emit: MilComposer,
    indices: Value,
    one_hot_vector_size: Dim,
    axis: int = -1,
    on_value: Value | None = None,
    off_value: Value | None = None,
) -> Value:
    axis = Checks.axis(axis, indices.rank + 1)
    classes = emit.bounded("arange.start_out", 0, one_hot_vector_size, 1, to=ScalarType.INT64)
    classes = emit.reshape(classes, (-1, *[1] * (indices.rank - axis)))
    is_on = emit("eq.Tensor_out", emit("unsqueeze_copy", indices, axis), classes)
    return emit("where.self_out", is_on, on_value, off_value) if on_value and off_value else is_on
