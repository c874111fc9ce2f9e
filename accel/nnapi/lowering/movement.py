"""Reshapes, transposes, slices, joins and padding."""

from collections.abc import Sequence
from itertools import accumulate

from pte.accel.nnapi.builder import ModelBuilder, element_type_of
from pte.accel.nnapi.codes import Operation
from pte.accel.nnapi.lowering.arithmetic import expanded
from pte.accel.nnapi.tensors import FLOATS, ElementType, Tensor, View, in_order
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.graph.vocabulary import PERMUTE
from pte.kernels.reference.rearranging import paddings
from pte.kernels.symbolic import upper

lowerings = Handlers()


@lowerings.on(trait="copies")
@lowerings.on(trait="reshapes")
def reshape(builder: ModelBuilder, input: Value) -> View:
    return builder.reshaped(builder.view(input), builder.shape)


@lowerings.on(PERMUTE)
def permute(builder: ModelBuilder, input: Value, dims: list[int]) -> View:
    return builder.view(input).permuted(tuple(dim % input.rank for dim in dims))


@lowerings.on("expand_copy")
def expand(builder: ModelBuilder, input: Value) -> View:
    return expanded(builder, builder.floats(input), builder.shape)


@lowerings.on("pixel_shuffle")
def pixel_shuffle(builder: ModelBuilder, input: Value, factor: int) -> View:
    """Two transposes, since one would need five dimensions."""
    height, width = input.bound[-2:]
    view = builder.view(input)
    planes = view.tensor.size // (factor * factor * height * width)
    rows = builder.reshaped(view, (planes * factor, factor, height * width)).permuted((0, 2, 1))
    image = builder.reshaped(rows, (planes, factor, height, width * factor)).permuted((0, 2, 1, 3))
    return builder.reshaped(image, builder.shape)


@lowerings.on("slice_copy.Tensor_out")
def slice_along(builder: ModelBuilder, input: Value, dim: int, start: int | None, end: int | None, step: int) -> View:
    view = _with_axes(builder, input)
    return sliced(builder, view, dim, range(view.shape[dim])[start:end:step])


@lowerings.on("select_copy.int_out")
def select(builder: ModelBuilder, input: Value, dim: int, index: int) -> View:
    view = _with_axes(builder, input)
    first = index % view.shape[dim]
    return builder.reshaped(sliced(builder, view, dim, range(first, first + 1)), builder.shape)


@lowerings.on("split_with_sizes_copy")
def split(builder: ModelBuilder, input: Value, sizes: list[int], dim: int) -> list[View]:
    if 0 in sizes:
        raise Refusal("a tensor is empty")
    view = _with_axes(builder, input)
    return [sliced(builder, view, dim, range(end - size, end)) for size, end in zip(sizes, accumulate(sizes))]


@lowerings.on("flip")
def flip(builder: ModelBuilder, input: Value, dims: list[int]) -> View:
    view = _with_axes(builder, input)
    for dim in dims:
        view = sliced(builder, view, dim, range(view.shape[dim])[::-1])
    return view


@lowerings.on("cat")
def concatenate(builder: ModelBuilder, tensors: list[Value], dim: int) -> View:
    if len({value.scalar_type for value in tensors}) > 1:
        raise Refusal("its operands differ in type")
    views, unknown = [_with_axes(builder, value) for value in tensors], element_type_of(tensors[0])
    element_type = next((view.tensor.element_type for view in views if view.tensor.element_type != unknown), unknown)
    return joined(builder, [view.holding(builder.retyped(view.tensor, element_type)) for view in views], dim)


@lowerings.on("constant_pad_nd")
def pad(builder: ModelBuilder, input: Value, pad: list[int], value: float) -> View:
    view, amounts = builder.view(input), _amounts(pad, input.rank)
    for axis, (before, after) in enumerate(amounts):
        kept = range(max(-before, 0), view.shape[axis] + min(after, 0))
        if not kept:
            raise Refusal("it crops a whole axis away")
        view = sliced(builder, view, axis, kept)
    element_type = view.tensor.element_type
    if element_type != FLOATS and value not in element_type.range:
        raise Refusal("its value is not a byte")
    fill = (float(value) or None) if element_type == FLOATS else int(value)
    return padded(builder, view, [(max(before, 0), max(after, 0)) for before, after in amounts], fill)


@lowerings.on("replication_pad1d reflection_pad1d")
def pad_from_within(builder: ModelBuilder, input: Value, pad: list[int]) -> View:
    view = builder.view(input)
    for axis, (before, after) in enumerate(_amounts(pad, input.rank)):
        last = view.shape[axis] - 1
        if builder.node.name == "aten::reflection_pad1d.out":
            parts = [range(before, 0, -1), range(last + 1), range(last - 1, last - 1 - after, -1)]
        else:
            parts = [*[range(1)] * before, range(last + 1), *[range(last, last + 1)] * after]
        view = joined(builder, [sliced(builder, view, axis, part) for part in parts if part], axis)
    return view


def sliced(builder: ModelBuilder, view: View, dim: int, positions: range) -> View:
    axis, step = dim % view.rank, positions.step if len(positions) > 1 else 1
    if positions == range(view.shape[axis]):
        return view
    shape, at = _replaced(view.shape, axis, len(positions)), view.order.index(axis)
    tensor, stop = builder.arranged(view), positions[-1] + (1 if step > 0 else -1)
    starts, steps = _replaced((0,) * view.rank, at, positions[0]), _replaced((1,) * view.rank, at, step)
    # An end of -1 would count from the other side, so a mask says "to the very start".
    options = (starts, _replaced(tensor.shape, at, stop), steps, 0, (stop < 0) << at, 0)
    return View(
        builder.moved(Operation.STRIDED_SLICE, in_order(shape, view.order), tensor, *options), shape, view.order
    )


def joined(builder: ModelBuilder, views: Sequence[View], dim: int) -> View:
    lead = max(views, key=lambda view: (not view.is_constant, view.tensor.size))
    if len(views) == 1:
        return lead
    axis, order = dim % lead.rank, lead.order
    shape = _replaced(lead.shape, axis, sum(view.shape[axis] for view in views))
    tensors = [builder.arranged(view, order) for view in views]

    def join(parts: Sequence[Tensor]) -> Tensor:
        return builder.operation(Operation.CONCATENATION, in_order(shape, order), *parts, order.index(axis))

    def as_bytes(element_type: ElementType) -> Tensor | None:
        parts = [part for tensor in tensors if (part := tensor.dequantized_from) and part.element_type == element_type]
        return join(parts) if len(parts) == len(tensors) else None

    result = join(tensors)
    result.as_bytes = as_bytes
    return View(result, shape, order)


def padded(builder: ModelBuilder, view: View, amounts: Sequence[tuple[int, int]], fill: float | None = None) -> View:
    """With no `fill`, with what stands for zero."""
    if not any(map(any, amounts)):
        return view
    shape = tuple(size + sum(pair) for size, pair in zip(view.shape, amounts))
    arguments = (in_order(shape, view.order), builder.arranged(view), in_order(amounts, view.order))
    if fill is None:
        return View(builder.moved(Operation.PAD, *arguments), shape, view.order)
    return View(builder.operation(Operation.PAD_V2, *arguments, fill), shape, view.order)


def _with_axes(builder: ModelBuilder, input: Value) -> View:
    if not input.rank:
        raise Refusal("its operand has no dimensions")
    return builder.view(input)


def _amounts(pad: list[int], rank: int) -> list[tuple[int, int]]:
    return [(upper(before), upper(after)) for before, after in paddings(pad, rank)]


def _replaced(sizes: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*sizes[:axis], size, *sizes[axis + 1 :])
