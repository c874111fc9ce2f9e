"""Operators that read or write the elements that indices in a tensor name. The engine checks each index."""

from collections.abc import Sequence

from pte.accel.cpu.builder import Builder, require_walkable
from pte.accel.cpu.formula import converted, movable, typed
from pte.accel.cpu.target import FLOAT_TYPES, conversion, limit, type_name
from pte.accel.cpu.view import View
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.checks import Checks
from pte.kernels.reference.indexing import has_mask, indexed_shape, kept_axes
from pte.kernels.shapes import are_floats, are_real, with_size
from pte.kernels.symbolic import Shape
from pte.plan.plan import Failure

lowerings = Handlers()

# The engine's function for each of PyTorch's names, and its identity.
_REDUCTIONS: dict[str | None, tuple[str, int | None]] = {
    **dict.fromkeys(("sum", "add"), ("sum", 0)),
    **dict.fromkeys(("prod", "multiply"), ("product", 1)),
    "amax": ("maximum", None),
    "amin": ("minimum", None),
}


@lowerings.on("embedding")
def embedding(builder: Builder, weight: Value, indices: Value) -> View:
    return _picked(builder, weight, [builder.view(indices)], wraps=False)


@lowerings.on("index_select")
def index_select(builder: Builder, input: Value, dim: int, index: Value) -> View:
    if not input.rank:
        return _gathered(builder, input, 0, builder.reshaped(builder.view(index), ()))
    flat = builder.reshaped(builder.view(index), [builder.output.shape[dim]])
    return _picked(builder, input, [*[None] * (dim % input.rank), flat], wraps=False)


@lowerings.on("index.Tensor_out")
def index(builder: Builder, input: Value, indices: list[Value | None]) -> View:
    return _picked(builder, input, _index_views(builder, indices), wraps=True)


@lowerings.on("gather")
def gather(builder: Builder, input: Value, dim: int, index: Value, sparse_grad: bool) -> View:
    if 0 in index.shape:
        return builder.allocate(index.shape, builder.output.scalar_type)
    return _gathered(builder, input, dim, builder.view(index))


@lowerings.on("index_put")
def index_put(builder: Builder, input: Value, indices: list[Value | None], values: Value, accumulate: bool) -> View:
    out = _copy_to_change(builder, input, accumulate)
    _put(builder, out, input, indices, values, accumulate)
    return _as_output(builder, out, input)


@lowerings.on("aten::index_put_")
def index_put_in_place(
    builder: Builder, input: Value, indices: list[Value | None], values: Value, accumulate: bool
) -> None:
    if any(operand is input for operand in (*indices, values)):
        raise Refusal("it reads what it writes")
    state = builder.view(input)
    out = converted(builder, state, _combining_type(input)) if accumulate else state
    _put(builder, out, input, indices, values, accumulate)
    if out is not state:
        builder.copy(state, converted(builder, out, input.scalar_type))


@lowerings.on("scatter.src_out scatter_reduce.two_out")
def scatter(
    builder: Builder,
    input: Value,
    dim: int,
    index: Value,
    src: Value,
    *,
    reduce: str | None = None,
    include_self: bool = True,
) -> View:
    if 0 in index.shape:
        return _as_output(builder, builder.view(input), input)
    if reduce is not None and reduce not in _REDUCTIONS:
        raise Refusal(f"it reduces by {reduce!r}")
    out, places = _copy_to_change(builder, input, combines=reduce is not None), _with_axis(builder.view(index))
    values = _with_axis(converted(builder, converted(builder, builder.view(src), input.scalar_type), out.scalar_type))
    values = replace(values, shape=places.shape)
    function, identity = _REDUCTIONS.get(reduce, (None, None))
    if not include_self:
        # A maximum or a minimum has no identity, but may start from any of its own values.
        start = values if identity is None else builder.constant(Constant.of(identity, out.scalar_type))
        _along(builder, start.expanded(places.shape), out, dim, places, scatter=True)
    _along(builder, values, out, dim, places, scatter=True, combine=function)
    return _as_output(builder, out, input)


@lowerings.on("llama::update_cache_with_indices.out")
def update_cache_at(builder: Builder, value: Value, cache: Value, *, indices: Value) -> None:
    if value is cache:
        raise Refusal("it reads what it writes")
    rows = movable(builder, builder.view(value), cache.scalar_type)
    places = builder.reshaped(builder.view(indices), (*indices.shape, 1, 1)).expanded(rows.shape)
    _along(builder, rows, builder.view(cache), 1, places, scatter=True)


def _combining_type(value: Value) -> ScalarType:
    """That in which the step reduces. Narrower integers wrap alike afterwards."""
    if value.scalar_type in FLOAT_TYPES:
        return ScalarType.FLOAT32
    return ScalarType.INT64 if are_real(value) and not are_floats(value) else value.scalar_type


def _copy_to_change(builder: Builder, input: Value, combines: bool) -> View:
    view = builder.view(input)
    if combines and _combining_type(input) is not input.scalar_type:
        return converted(builder, view, _combining_type(input))
    return builder.copy(builder.allocate(view.shape, view.scalar_type, None if view.repeats else view.order), view)


def _as_output(builder: Builder, view: View, input: Value) -> View:
    return converted(builder, converted(builder, view, input.scalar_type), builder.output.scalar_type)


def _index_views(builder: Builder, indices: Sequence[Value | None]) -> list[View | None]:
    if has_mask(indices):
        raise Refusal("an index is a mask")
    return [tensor and builder.view(tensor) for tensor in indices]


def _put(
    builder: Builder, out: View, input: Value, indices: Sequence[Value | None], values: Value, accumulate: bool
) -> None:
    views, places = _index_views(builder, indices), indexed_shape(Checks(), input, indices)
    source = builder.view(values).permuted(range(max(values.rank - len(places), 0), values.rank))
    if accumulate:
        source = converted(builder, converted(builder, source, input.scalar_type), out.scalar_type)
    source = movable(builder, source, out.scalar_type).expanded(places)
    _index(builder, source, out, views, wraps=True, scatter=True, combine="sum" if accumulate else None)


def _with_axis(view: View) -> View:
    return view if view.rank else view.expanded((1,))


def _gathered(builder: Builder, input: Value, dim: int, index: View) -> View:
    out = _allocate_picked(builder, input, index.shape)
    _along(builder, _with_axis(out), builder.view(input), dim, _with_axis(index), scatter=False)
    return converted(builder, out, builder.output.scalar_type)


def _along(
    builder: Builder, picked: View, source: View, dim: int, index: View, scatter: bool, combine: str | None = None
) -> None:
    """One coordinate comes from the index, and the others from the place in the index."""
    source = _with_axis(source)
    strides = with_size(source.strides, dim % source.rank, 0)
    _emit(builder, picked, source, strides, {dim: index}, False, scatter, combine)


def _picked(builder: Builder, input: Value, indices: Sequence[View | None], wraps: bool) -> View:
    out = _allocate_picked(builder, input, builder.output.shape)
    _index(builder, out, builder.view(input), indices, wraps, scatter=False)
    return converted(builder, out, builder.output.scalar_type)


def _allocate_picked(builder: Builder, input: Value, shape: Shape) -> View:
    """In the output's type, if the step can convert to that."""
    types = (input.scalar_type, builder.output.scalar_type)
    return builder.allocate(shape, types[all(scalar_type in FLOAT_TYPES for scalar_type in types)])


def _index(
    builder: Builder,
    picked: View,
    source: View,
    indices: Sequence[View | None],
    wraps: bool,
    scatter: bool,
    combine: str | None = None,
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
    _emit(builder, picked, source, strides, spread, wraps, scatter, combine)


def _emit(
    builder: Builder,
    picked: View,
    source: View,
    strides: Shape,
    indices: dict[int, View],
    wraps: bool,
    scatter: bool,
    combine: str | None,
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
        combination=combine and {"combines": True, "function": combine, "type": type_name(out.scalar_type)},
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
