"""Operators that pick elements by indices in a tensor. The engine checks each index."""

from collections.abc import Sequence

from pte.accel.cpu.builder import Builder, require_walkable
from pte.accel.cpu.formula import converted, movable, typed
from pte.accel.cpu.target import FLOAT_TYPES, conversion, limit
from pte.accel.cpu.view import View
from pte.core.record import replace
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.checks import Checks
from pte.kernels.reference.indexing import indexed_shape, kept_axes
from pte.kernels.shapes import INDEX_TYPES
from pte.kernels.symbolic import Shape
from pte.plan.plan import Failure

lowerings = Handlers()


@lowerings.on("embedding")
def embedding(builder: Builder, weight: Value, indices: Value) -> View:
    return _picked(builder, weight, [builder.view(indices)], wraps=False)


@lowerings.on("index_select")
def index_select(builder: Builder, input: Value, dim: int, index: Value) -> View:
    flat = builder.reshaped(builder.view(index), [builder.output.shape[dim]])
    return _picked(builder, input, [*[None] * (dim % input.rank), flat], wraps=False)


@lowerings.on("index.Tensor_out")
def index(builder: Builder, input: Value, indices: list[Value | None]) -> View:
    return _picked(builder, input, [tensor and builder.view(tensor) for tensor in indices], wraps=True)


@lowerings.on("gather")
def gather(builder: Builder, input: Value, dim: int, index: Value, sparse_grad: bool) -> View:
    source, out = builder.view(input), _allocate_picked(builder, input, index.shape)
    strides = tuple(0 if axis == dim % input.rank else stride for axis, stride in enumerate(source.strides))
    _emit(builder, out, source, strides, {dim: builder.view(index)}, wraps=False, scatter=False)
    return converted(builder, out, builder.output.scalar_type)


@lowerings.on("aten::index_put_")
def index_put(builder: Builder, input: Value, indices: list[Value | None], values: Value, accumulate: bool) -> None:
    if accumulate or any(operand is input for operand in (*indices, values)):
        raise Refusal("it accumulates, or reads what it writes")
    if any(tensor and tensor.scalar_type not in INDEX_TYPES for tensor in indices):
        raise Refusal("an index is a mask")
    places = indexed_shape(Checks(), input, indices)
    if values.rank > len(places):
        raise Refusal("its values have more dimensions than their places")
    source = movable(builder, builder.view(values), input.scalar_type).expanded(places)
    views = [tensor and builder.view(tensor) for tensor in indices]
    _index(builder, source, builder.view(input), views, wraps=True, scatter=True)


def _picked(builder: Builder, input: Value, indices: Sequence[View | None], wraps: bool) -> View:
    out = _allocate_picked(builder, input, builder.output.shape)
    _index(builder, out, builder.view(input), indices, wraps, scatter=False)
    return converted(builder, out, builder.output.scalar_type)


def _allocate_picked(builder: Builder, input: Value, shape: Shape) -> View:
    """In the output's type, if the step can convert to that."""
    types = (input.scalar_type, builder.output.scalar_type)
    return builder.allocate(shape, types[all(scalar_type in FLOAT_TYPES for scalar_type in types)])


def _index(
    builder: Builder, picked: View, source: View, indices: Sequence[View | None], wraps: bool, scatter: bool
) -> None:
    """NumPy's advanced indexing: `picked` has the kept axes around those of the broadcast indices."""
    before, after = kept_axes(indices, source.rank)
    common = picked.shape[len(before) : picked.rank - len(after)]
    strides = (*(source.strides[a] for a in before), *[0] * len(common), *(source.strides[a] for a in after))
    spread = {}
    for axis, view in enumerate(indices):
        if view is not None:
            inner = view.expanded(common).strides
            spread[axis] = replace(view, shape=picked.shape, strides=(*[0] * len(before), *inner, *[0] * len(after)))
    _emit(builder, picked, source, strides, spread, wraps, scatter)


def _emit(
    builder: Builder, picked: View, source: View, strides: Shape, indices: dict[int, View], wraps: bool, scatter: bool
) -> None:
    if len(indices) > (most := limit("MAX_INDICES")) or source.scalar_type.itemsize > 8:
        raise Refusal(f"it has more than {most} indices, or elements of more than 8 bytes")
    require_walkable(picked.rank)
    indexed = replace(source, strides=strides)
    out, input = (indexed, picked) if scatter else (picked, indexed)
    builder.emit(
        "gather",
        failure=Failure(f"{builder.node.operator.name}: index {{}} is out of range for a dimension of size {{}}"),
        out=out,
        input=input,
        itemsize=input.scalar_type.itemsize,
        conversion=conversion(input.scalar_type, out.scalar_type),
        scatter=scatter,
        wraps=wraps,
        rank=picked.rank,
        sizes=picked.shape,
        out_strides=out.strides,
        in_strides=input.strides,
        index_count=len(indices),
        indices=[
            {"elements": typed(view), "limit": source.shape[a], "step": source.strides[a], "strides": view.strides}
            for a, view in indices.items()
        ],
    )
