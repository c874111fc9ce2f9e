"""MIL's operations that make tensors, and that reshape, join, cut and pad them."""

from collections.abc import Sequence
from typing import Any

from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads.coreml.constants import TensorType
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.symbolic import Dim, Expr, less, lower, maximum, upper

rows = Rows()


@rows.on("shape")
def _shape(emit: MilComposer, x: Value) -> Value:
    return emit.tensor_of(x.shape)


@rows.on("fill")
def _fill(emit: MilComposer, shape: list[Dim], value: float = 0, *, results: list[TensorType]) -> Value:
    return emit.bounded("full", shape, value, to=results[0].scalar_type)


@rows.on("fill_like")
def _fill_like(emit: MilComposer, ref_tensor: Value, value: float = 0, *, results: list[TensorType]) -> Value:
    return emit("full", list(ref_tensor.shape), value, to=results[0].scalar_type)


@rows.on("range_1d")
def _range(emit: MilComposer, start: Dim | float, end: Dim | float, step: float, *, results: list[TensorType]) -> Value:
    to, (count,) = results[0].scalar_type, results[0].sizes
    if float not in map(type, (start, end)) and float(step).is_integer():
        return emit.bounded("arange.start_out", start, end, int(step), to=to)
    steps = emit("arange.start_out", 0, count, 1, to=ScalarType.FLOAT32)
    return emit("add", emit("mul", steps, step), start)


@rows.on("reshape")
def _reshape(emit: MilComposer, x: Value, shape: list[Dim]) -> Value:
    """A 0 keeps the size that the input has there, counting from the last axis."""
    if 0 in shape and 0 not in x.shape:
        shape = [x.shape[axis] if size == 0 else size for axis, size in enumerate(shape, -len(shape))]
    return emit.bounded("view_copy", x, shape, to=x.scalar_type) if Expr in map(type, shape) else emit.reshape(x, shape)


@rows.on("transpose")
def _transpose(emit: MilComposer, x: Value, perm: list[int]) -> Value:
    return emit.permute(x, [Checks.axis(axis, x.rank) for axis in perm])


@rows.on("expand_dims")
def _expand_dims(emit: MilComposer, x: Value, axes: list[int]) -> Value:
    rank, sizes = x.rank + len(axes), iter(x.shape)
    added = Checks.axes(axes, rank) if axes else []
    return emit.reshape(x, [1 if axis in added else next(sizes) for axis in range(rank)])


@rows.on("squeeze")
def _squeeze(emit: MilComposer, x: Value, axes: list[int] | None = None, *, results: list[TensorType]) -> Value:
    """An axis that it names stays if it is longer than 1. Where a size varies, the result's rank says which it is."""
    named = Checks.axes(axes, x.rank)
    dropped = [axis for axis in named if x.shape[axis] == 1]
    if x.rank - len(dropped) > len(results[0].sizes):
        dropped += [axis for axis in named if isinstance(x.shape[axis], Expr)]
    return emit.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@rows.on("tile")
def _tile(emit: MilComposer, x: Value, reps: list[Dim]) -> Value:
    if all(1 in pair for pair in zip(x.shape, reps, strict=True)):
        return emit.bounded("expand_copy", x, [size * count for size, count in zip(x.shape, reps)], to=x.scalar_type)
    return emit.bounded("repeat", x, reps, to=x.scalar_type)


@rows.on("reverse")
def _reverse(emit: MilComposer, x: Value, axes: list[int] | None = None) -> Value:
    return emit("flip", x, Checks.axes(axes, x.rank))


@rows.on("concat")
def _concatenate(emit: MilComposer, values: list[Value], axis: int, interleave: bool = False) -> Value:
    values = [value if value.rank else emit.reshape(value, [1]) for value in values]
    axis, shape = Checks.axis(axis, values[0].rank), values[0].shape
    if not interleave:
        return emit("cat", values, axis)
    return emit.reshape(emit("stack", values, axis + 1), (*shape[:axis], shape[axis] * len(values), *shape[axis + 1 :]))


@rows.on("stack")
def _stack(emit: MilComposer, values: list[Value], axis: int) -> Value:
    return emit("stack", values, axis)


@rows.on("split")
def _split(
    emit: MilComposer, x: Value, axis: int, split_sizes: list[Dim] | None = None, *, results: list[TensorType]
) -> list[Value]:
    size = x.shape[Checks.axis(axis, x.rank)]
    return emit.many("split_with_sizes_copy", x, split_sizes or [size // len(results)] * len(results), axis)


@rows.on("pad")
def _pad(emit: MilComposer, x: Value, pad: list[Dim], mode: str = "constant", constant_val: float = 0) -> Value:
    pairs = list(zip(pad[::2], pad[1::2], strict=True))
    while pairs and pairs[0] == (0, 0):
        del pairs[0]
    if mode == "constant" or not pairs or 0 in x.shape[: -len(pairs)]:
        return emit.pad(x, pairs, constant_val)
    name = {"reflect": "reflection", "replicate": "replication"}[mode]
    flat = emit.reshape(x, (1, -1, *x.shape[-len(pairs) :])) if x.rank - len(pairs) not in (1, 2) else x
    padded = emit(f"{name}_pad{len(pairs)}d", flat, [amount for pair in reversed(pairs) for amount in pair])
    return emit.reshape(padded, (*x.shape[: -len(pairs)], *padded.shape[-len(pairs) :]))


@rows.on("crop")
def _crop(emit: MilComposer, x: Value, crop_height: list[int], crop_width: list[int]) -> Value:
    for axis, (before, after) in ((-2, crop_height), (-1, crop_width)):
        x = emit("slice_copy.Tensor_out", x, axis, before, -after or None)
    return x


@rows.on("band_part")
def _band(emit: MilComposer, x: Value, lower: int = -1, upper: int = -1) -> Value:
    x = x if lower < 0 else emit("triu", x, -lower)
    return x if upper < 0 else emit("tril", x, upper)


def _sliced(emit: MilComposer, x: Value, axis: int, start: Dim | None, stop: Dim | None, step: int) -> Value:
    """As Python slices."""
    if step < 0:
        start, stop = (None if place is None else -1 - place for place in (start, stop))
        x, step = emit("flip", x, [axis]), -step
    if start in (0, None) and step == 1 and (stop is None or lower(stop - x.shape[axis]) >= 0):
        return x
    # A window at a position that is an input keeps its length, where clamping would make that vary.
    if (
        isinstance(start, Expr)
        and stop is not None
        and step == 1
        and 0 <= lower(stop - start) <= upper(stop - start) <= x.bound[axis] < upper(start)
    ):
        return emit("narrow_copy", x, axis, start, stop - start)
    return emit("slice_copy.Tensor_out", x, axis, start, stop, step)


def _per_axis(x: Value, *lists: Sequence[Any] | None) -> list[tuple[Any, ...]]:
    """An absent list has None for each axis."""
    return list(zip(range(x.rank), *(given or [None] * x.rank for given in lists), strict=True))


@rows.on("slice_by_index")
def _slice_by_index(
    emit: MilComposer,
    x: Value,
    begin: list[Dim],
    end: list[Dim],
    stride: list[int] | None = None,
    begin_mask: list[bool] | None = None,
    end_mask: list[bool] | None = None,
    squeeze_mask: list[bool] | None = None,
) -> Value:
    axes = _per_axis(x, begin, end, stride, begin_mask, end_mask, squeeze_mask)
    for axis, start, stop, step, from_first, to_last, is_dropped in reversed(axes):
        if is_dropped:
            x = emit("select_copy.int_out", x, axis, 0 if from_first else start)
        else:
            x = _sliced(
                emit, x, axis, None if from_first else start, None if to_last else stop, 1 if step is None else step
            )
    return x


@rows.on("slice_by_size")
def _slice_by_size(emit: MilComposer, x: Value, begin: list[Dim], size: list[Dim]) -> Value:
    for axis, start, length in _per_axis(x, begin, size):
        start = start + less(start, 0) * x.shape[axis]
        x = _sliced(emit, x, axis, start, None if length == -1 else start + length, 1)
    return x


@rows.on("slice_update")
def _slice_update(
    emit: MilComposer,
    x: Value,
    update: Value,
    begin: list[Dim],
    stride: list[int] | None = None,
    begin_mask: list[bool] | None = None,
    squeeze_mask: list[bool] | None = None,
) -> Value:
    """As `index_put`, which can change state in place. The update's own sizes say where it ends."""
    for axis, is_dropped in _per_axis(x, squeeze_mask):
        update = emit("unsqueeze_copy", update, axis) if is_dropped and update.rank < x.rank else update
    if update.rank != x.rank:
        raise Mismatch
    places = {}
    for axis, start, step, from_first in _per_axis(x, begin, stride, begin_mask):
        size, count, step = x.shape[axis], update.shape[axis], 1 if step is None else step
        start = (0 if step > 0 else size - 1) if from_first else maximum(start + less(start, 0) * size, 0)
        places[axis] = (start, count, step)
    partial = [axis for axis, place in places.items() if place != (0, x.shape[axis], 1)]
    if not partial:
        return update
    indices: list[Value | None] = [None] * partial[0]
    for axis in range(partial[0], partial[-1] + 1):
        start, count, step = places[axis]
        index = emit("arange.start_out", start, start + count * step, step, to=ScalarType.INT64)
        indices.append(emit.reshape(index, (count, *[1] * (partial[-1] - axis))))
    return emit("index_put", x, indices, update, False)
