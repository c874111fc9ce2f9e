"""Operators that move elements. Most are views, and cost no step."""

import itertools
from functools import reduce
from typing import Any

from pte.accel.cpu.builder import Builder, require_walkable
from pte.accel.cpu.formula import converted, movable, typed
from pte.accel.cpu.lowering.elementwise import Result, cast_floats, operand_view
from pte.accel.cpu.target import FLOAT_TYPES
from pte.accel.cpu.view import View
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.reference.rearranging import joined, paddings
from pte.kernels.reference.views import from_start, slice_range
from pte.kernels.shapes import PART_TYPES, whole_number
from pte.kernels.symbolic import Dim, Expr, Shape, less, lower, maximum, minimum, product, upper

lowerings = Handlers()


@lowerings.on(trait="copies")
def copy(builder: Builder, input: Value) -> Result:
    types = {input.scalar_type, builder.output.scalar_type}
    return cast_floats(builder, input) if len(types) == 2 and types <= set(FLOAT_TYPES) else _typed(builder, input)


@lowerings.on("aten::copy_")
def copy_in_place(builder: Builder, input: Value, source: Value, non_blocking: bool) -> None:
    builder.copy(builder.view(input), movable(builder, builder.view(source), input.scalar_type).expanded(input.shape))


@lowerings.on(trait="reshapes")
def reshape(builder: Builder, input: Value) -> View:
    return builder.reshaped(_typed(builder, input), builder.output.shape)


@lowerings.on("permute_copy")
def permute(builder: Builder, input: Value, dims: list[int]) -> View:
    return _typed(builder, input).permuted(dims)


@lowerings.on("expand_copy")
def expand(builder: Builder, input: Value) -> View:
    return _typed(builder, input).expanded(builder.output.shape)


@lowerings.on("slice_copy.Tensor_out")
def slice_along(builder: Builder, input: Value, dim: int, start: Dim | None, end: Dim | None, step: int) -> View:
    first, _ = slice_range(input.shape[dim], start, end)
    size = builder.output.shape[dim]
    return _typed(builder, input).narrowed(dim, first, size, _bounded(step, input, dim))


@lowerings.on("select_copy.int_out")
def select(builder: Builder, input: Value, dim: int, index: Dim) -> View:
    row = _typed(builder, input).narrowed(dim, from_start(index, input.shape[dim]), 1)
    return row.permuted([axis for axis in range(input.rank) if axis != dim % input.rank])


@lowerings.on("diagonal_copy")
def diagonal(builder: Builder, input: Value, offset: int, dim1: int, dim2: int) -> View:
    return _diagonal_of(_typed(builder, input), offset, dim1, dim2, builder.output.shape)


@lowerings.on("unfold_copy")
def unfold(builder: Builder, input: Value, dimension: int, size: Dim, step: int) -> View:
    view, shape = _typed(builder, input), builder.output.shape
    if not input.rank:
        return view.expanded(shape)
    starts = view.narrowed(dimension, 0, shape[:-1][dimension], _bounded(step, input, dimension))
    return replace(starts, shape=shape, strides=(*starts.strides, view.strides[dimension]))


@lowerings.on("as_strided_copy")
def strided(builder: Builder, input: Value, size: list[Dim], stride: list[Dim], offset: Dim | None) -> View:
    """Strides that are never taken may be anything, and are left out."""
    storage, shape = builder.dense(_typed(builder, input), input.order), builder.output.shape
    has_elements = less(0, product(shape))
    strides = tuple(step * less(1, length) * has_elements for length, step in zip(shape, stride))
    return replace(storage, shape=shape, strides=strides, offset=storage.offset + (offset or 0) * has_elements)


@lowerings.on("view_as_real_copy")
def view_as_real(builder: Builder, input: Value) -> View:
    if input.scalar_type not in PART_TYPES:
        raise Refusal("its input is not complex")
    require_walkable(input.rank + 1)
    return converted(builder, builder.view(input).pairs(), builder.output.scalar_type)


@lowerings.on("view_as_complex_copy")
def view_as_complex(builder: Builder, input: Value) -> View:
    """It copies, as floats need not be aligned as their pairs must be."""
    view = builder.view(input)
    if PART_TYPES.get(builder.output.scalar_type) is not input.scalar_type:
        raise Refusal("its input has another type than its result's parts")
    out = _allocate_like(builder, replace(view.permuted(range(input.rank - 1)), scalar_type=builder.output.scalar_type))
    builder.copy(out.pairs(), view)
    return out


@lowerings.on("split_with_sizes_copy")
def split(builder: Builder, input: Value, sizes: list[Dim], dim: int) -> list[View]:
    if any(out is not None and out.scalar_type is not input.scalar_type for out in builder.node.outputs):
        raise Refusal("the parts have another type than the whole")
    whole, parts = builder.view(input), []
    start: Dim = 0
    for size in sizes:
        parts.append(whole.narrowed(dim, start, size))
        start += size
    return parts


@lowerings.on("cat")
def concatenate(builder: Builder, tensors: list[Value], dim: int) -> View:
    parts = [_typed(builder, tensor) for tensor in joined(tensors)]
    widest = max(parts, key=lambda part: (not part.repeats, sum(size != 1 for size in part.shape)))
    out = _allocate_like(builder, widest)
    start: Dim = 0
    for part in parts:
        builder.copy(out.narrowed(dim, start, part.shape[dim]), part)
        start += part.shape[dim]
    return out


@lowerings.on("constant_pad_nd")
def pad(builder: Builder, input: Value, pad: list[Dim], value: float) -> View:
    view = _typed(builder, input)
    amounts = paddings(pad, input.rank)
    for axis, (size, total, (before, after)) in enumerate(zip(input.shape, builder.output.shape, amounts)):
        if lower(before) < 0 or lower(after) < 0:
            kept = maximum(size + minimum(before, 0) + minimum(after, 0), 0)
            view = view.narrowed(axis, minimum(maximum(-before, 0), size), kept)
            start = minimum(maximum(before, 0), total)
            amounts[axis] = start, maximum(total - start - kept, 0)
    return _fill_around(builder, _allocate_like(builder, view), view, amounts, value)


@lowerings.on("replication_pad1d reflection_pad1d")
def pad_from_inside(builder: Builder, input: Value, pad: list[int]) -> View:
    """An axis at a time, each border from what is already there, which takes in the corners."""
    view, amounts = _typed(builder, input), paddings(pad, input.rank)
    out = _allocate_like(builder, view)

    def padded_up_to(last_axis: int) -> View:
        part = out
        for axis in range(last_axis + 1, out.rank):
            part = part.narrowed(axis, amounts[axis][0], view.shape[axis])
        return part

    builder.copy(padded_up_to(-1), view)
    for axis, (size, (before, after)) in enumerate(zip(view.shape, amounts)):
        part, end = padded_up_to(axis), before + size
        for start, amount, edge, mirrored in ((0, before, before, before + 1), (end, after, end - 1, end - 1 - after)):
            source = part.narrowed(axis, edge, amount, 0)
            if builder.node.name == "aten::reflection_pad1d.out":
                source = part.narrowed(axis, mirrored, amount).reversed(axis)
            if amount != 0:
                builder.copy(part.narrowed(axis, start, amount), source)
    return out


@lowerings.on("flip")
def flip(builder: Builder, input: Value, dims: list[int]) -> View:
    view = _typed(builder, input)
    return builder.copy(_allocate_like(builder, view), reduce(View.reversed, dims, view))


@lowerings.on("repeat")
def repeat(builder: Builder, input: Value, repeats: list[Dim]) -> View:
    view = _typed(builder, input).expanded((*[1] * (len(repeats) - input.rank), *input.shape))
    axes = [axis for pair in zip(zip(repeats, itertools.repeat(0)), zip(view.shape, view.strides)) for axis in pair]
    kept = [(size, stride) for size, stride in axes if size != 1]
    tiles = replace(view, shape=tuple(size for size, _ in kept), strides=tuple(stride for _, stride in kept))
    # The result's bounds may be far below those of the counts times those of the input.
    out = builder.allocate(builder.output.shape, view.scalar_type)
    builder.copy(builder.reshaped(out, tiles.shape), tiles)
    return out


@lowerings.on("pixel_shuffle")
def pixel_shuffle(builder: Builder, input: Value, factor: int) -> View:
    *batch, _, height, width = input.shape
    shape = builder.output.shape
    split = builder.reshaped(_typed(builder, input), (product(batch), shape[-3], factor, factor, height, width))
    # Channels last, as the convolution that usually follows wants it.
    return builder.reshaped(builder.dense(split.permuted([0, 1, 4, 2, 5, 3]), (0, 2, 3, 4, 5, 1)), shape)


@lowerings.on("slice_scatter")
def slice_scatter(
    builder: Builder, input: Value, source: Value, dim: int, start: Dim | None, end: Dim | None, step: int
) -> View:
    view = _typed(builder, input)
    out, (first, _) = builder.copy(_allocate_like(builder, view), view), slice_range(input.shape[dim], start, end)
    builder.copy(out.narrowed(dim, first, source.shape[dim], _bounded(step, input, dim)), _typed(builder, source))
    return out


@lowerings.on("diagonal_scatter")
def diagonal_scatter(builder: Builder, input: Value, source: Value, offset: int, dim1: int, dim2: int) -> View:
    view = _typed(builder, input)
    out = builder.copy(_allocate_like(builder, view), view)
    builder.copy(_diagonal_of(out, offset, dim1, dim2, source.shape), _typed(builder, source))
    return out


@lowerings.on("full full_like")
def full(builder: Builder, like: Any, number: float | Expr) -> View:
    return scalar_tensor(builder, number)


@lowerings.on("scalar_tensor")
def scalar_tensor(builder: Builder, number: float | Expr) -> View:
    output = builder.output
    return operand_view(builder, number, output.scalar_type, exact=True).expanded(output.shape)


@lowerings.on("pte::float_tensor")
def float_tensor(builder: Builder, bits: Dim) -> View:
    double = replace(operand_view(builder, bits, ScalarType.INT64), scalar_type=ScalarType.FLOAT64)
    return converted(builder, double, builder.output.scalar_type)


@lowerings.on("arange.start_out")
def arange(builder: Builder, start: Dim | float, end: Dim | float, step: float) -> View:
    out = builder.allocate(builder.output.shape, builder.output.scalar_type)
    builder.emit("arange", out=typed(out), count=out.shape[0], start=whole_number(start), step=whole_number(step))
    return out


def padded(
    builder: Builder, view: View, amounts: list[tuple[Dim, Dim]], value: float, order: tuple[int, ...] | None
) -> View:
    """A dense copy with `value` before and after each axis. Only the borders are filled."""
    shape = [before + size + after for size, (before, after) in zip(view.shape, amounts)]
    return _fill_around(builder, builder.allocate(shape, view.scalar_type, order), view, amounts, value)


def _fill_around(builder: Builder, out: View, view: View, amounts: list[tuple[Dim, Dim]], value: float) -> View:
    inner, fill = out, operand_view(builder, value, view.scalar_type, exact=True)
    for axis, (size, (before, after)) in enumerate(zip(view.shape, amounts)):
        for start, amount in ((0, before), (before + size, after)):
            if amount != 0:
                border = inner.narrowed(axis, start, amount)
                builder.copy(border, fill.expanded(border.shape))
        inner = inner.narrowed(axis, before, size)
    builder.copy(inner, view)
    return out


def _diagonal_of(view: View, offset: int, dim1: int, dim2: int, shape: Shape) -> View:
    axis = dim2 if offset > 0 else dim1
    corner = view.narrowed(axis, min(abs(offset), upper(view.shape[axis])), shape[-1])
    others = [stride for at, stride in enumerate(view.strides) if at not in (dim1 % view.rank, dim2 % view.rank)]
    return replace(corner, shape=shape, strides=(*others, view.strides[dim1] + view.strides[dim2]))


def _allocate_like(builder: Builder, view: View) -> View:
    """The output, in the view's layout."""
    return builder.allocate(builder.output.shape, view.scalar_type, None if view.repeats else view.order)


def _typed(builder: Builder, value: Value) -> View:
    wanted: ScalarType = builder.output.scalar_type
    return converted(builder, builder.view(value), wanted)


def _bounded(step: int, input: Value, dim: int) -> int:
    """A longer step picks the same element, and its stride could overflow."""
    return min(step, max(input.bound[dim], 1))
