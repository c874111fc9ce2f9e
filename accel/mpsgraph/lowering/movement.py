"""Operators that move elements: reshapes, transposes, slices, joins and padding."""

from itertools import accumulate
from typing import Any

from pte.accel.mpsgraph.builder import GraphBuilder, data_type, held_shape, refuse_unless, shape_of
from pte.accel.mpsgraph.enums import PaddingMode
from pte.accel.mpsgraph.lowering.elementwise import exactly
from pte.accel.mpsgraph.tensors import Tensor
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.kernels.reference.rearranging import paddings

lowerings = Handlers()

# With more axes, the framework's padding overwrites the elements of a large tensor (pytorch/pytorch#194922).
_MAX_PADDED_RANK = 4


@lowerings.on(trait="reshapes")
def reshape(builder: GraphBuilder, input: Value) -> Tensor:
    return builder.tensor(input)


@lowerings.on("permute_copy")
def permute(builder: GraphBuilder, input: Value, dims: list[int]) -> Tensor:
    return builder.graph.transpose(builder.tensor(input), [dim % input.rank for dim in dims] or [0])


@lowerings.on("expand_copy")
def expand(builder: GraphBuilder, input: Value) -> Tensor:
    return builder.graph.broadcast(builder.tensor(input), held_shape(builder.output))


@lowerings.on("slice_copy.Tensor_out")
def slice_along(builder: GraphBuilder, input: Value, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    ranges = [range(size) for size in input.bound]
    ranges[dim] = ranges[dim][start:end:step]
    return _sliced(builder, builder.tensor(input), ranges)


@lowerings.on("select_copy.int_out")
def select(builder: GraphBuilder, input: Value, dim: int, index: int) -> Tensor:
    return builder.graph.slice(builder.tensor(input), dim % input.rank, index % input.bound[dim], 1)


@lowerings.on("split_with_sizes_copy")
def split(builder: GraphBuilder, input: Value, sizes: list[int], dim: int) -> list[Tensor]:
    starts = accumulate(sizes, initial=0)
    return [builder.graph.slice(builder.tensor(input), dim % input.rank, *part) for part in zip(starts, sizes)]


@lowerings.on("cat")
def concatenate(builder: GraphBuilder, tensors: list[Value], dim: int) -> Tensor:
    parts = [exactly(builder, value, data_type(builder.output)) for value in tensors]
    return builder.graph.concatenate(parts, dim % builder.output.rank)


@lowerings.on("flip")
def flip(builder: GraphBuilder, input: Value, dims: list[int]) -> Tensor:
    tensor = builder.tensor(input)
    return builder.graph.reverse(tensor, [dim % input.rank for dim in dims]) if dims else tensor


@lowerings.on("repeat")
def repeat(builder: GraphBuilder, input: Value, repeats: list[int]) -> Tensor:
    counts = repeats or [1]
    shape = (*[1] * (len(counts) - input.rank), *input.bound)
    return builder.graph.tile(builder.reshaped(builder.tensor(input), shape), counts)


@lowerings.on("pixel_shuffle")
def pixel_shuffle(builder: GraphBuilder, input: Value, factor: int) -> Tensor:
    planes = builder.graph.reshape(builder.tensor(input), (-1, factor, factor, *input.bound[-2:]))
    return builder.graph.transpose(planes, (0, 3, 1, 4, 2))


@lowerings.on("constant_pad_nd")
def pad_with_constant(builder: GraphBuilder, input: Value, pad: list[int], value: float) -> Tensor:
    return _padded(builder, input, pad, PaddingMode.CONSTANT, value)


@lowerings.on("replication_pad1d reflection_pad1d")
def pad_with_elements(builder: GraphBuilder, input: Value, pad: list[int]) -> Tensor:
    mode = PaddingMode.CLAMP_TO_EDGE if builder.node.name == "aten::replication_pad1d.out" else PaddingMode.REFLECT
    return _padded(builder, input, pad, mode, 0)


def _padded(builder: GraphBuilder, input: Value, pad: list[int], mode: PaddingMode, value: float) -> Tensor:
    """A negative amount crops."""
    refuse_unless(0 < input.rank <= _MAX_PADDED_RANK, f"it pads only tensors of 1 to {_MAX_PADDED_RANK} axes")
    amounts: Any = paddings(pad, input.rank)
    left, right = ([max(pair[side], 0) for pair in amounts] for side in (0, 1))
    padded = builder.graph.pad(builder.floats(input), mode, left, right, float(value))
    kept = [range(max(-before, 0), size + min(after, 0)) for size, (before, after) in zip(shape_of(padded), amounts)]
    return _sliced(builder, padded, kept)


def _sliced(builder: GraphBuilder, tensor: Tensor, ranges: list[range]) -> Tensor:
    if tuple(map(len, ranges)) == tensor.shape:
        return tensor
    # A step may be any integer where it is never taken.
    bounds = [(kept[0], kept[-1] + 1, kept.step if len(kept) > 1 else 1) for kept in ranges]
    return builder.graph.strided_slice(tensor, *zip(*bounds))
