"""Resizing, in whatever layout the input has, and reading it at the points of a grid."""

import math
from collections.abc import Mapping
from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted
from pte.accel.cpu.product import channels_last
from pte.accel.cpu.target import limit
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.graph.vocabulary import CONVOLUTION
from pte.kernels.reference.resampling import taps_by_axis
from pte.kernels.shapes import HALF_TYPES, with_size
from pte.kernels.symbolic import Dim, product, upper
from pte.kernels.table import full_name
from pte.plan.plan import Failure

lowerings = Handlers()

# The engine's `resized_axis` for each axis that changes, less its sizes.
Axes = Mapping[int, dict[str, Any]]

_OPERATORS = {
    "nearest": "upsample_nearest1d upsample_nearest2d upsample_nearest2d.vec_out upsample_nearest3d",
    "nearest_exact": "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
    "linear": "upsample_linear1d upsample_bilinear2d upsample_bilinear2d.vec_out upsample_trilinear3d",
    "cubic": "upsample_bicubic2d",
    "antialiased_linear": "_upsample_bilinear2d_aa",
    "antialiased_cubic": "_upsample_bicubic2d_aa",
    "antialiased_lanczos": "_upsample_lanczos2d_aa",
}
_FILTERS = {full_name(name): filter for filter, names in _OPERATORS.items() for name in names.split()}
# Only indexing gives positions.
_BAD_POSITION = Failure("aten::index.Tensor_out: index {} is out of range for a dimension of size {}")
# From this many on, a pixel's channels are a row that is worth mixing as a whole.
_LONG_PIXEL = 64
# From this many on, sampling a pixel's channels together repays a transposition.
_MANY_CHANNELS = 8


@lowerings.on(*_FILTERS)
def resize(
    builder: Builder,
    input: Value,
    *,
    align_corners: bool = False,
    scale_factors: list[float] | None = None,
    scales: float | None = None,
    scales_d: float | None = None,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> View:
    filter = _FILTERS[builder.node.name]
    factors = scale_factors or [scales_d, scales_h, scales or scales_w][2 - input.rank :]
    axes = {
        axis: {"filter": filter, "scale": float(factor or 0), "align_corners": align_corners}
        for axis, factor in enumerate(factors, 2)
    }
    if filter.startswith("nearest"):
        return _resized(builder, "pick_pixels", input, axes)
    if input.scalar_type is builder.output.scalar_type is ScalarType.UINT8:
        return _resized_bytes(builder, input, axes)
    require_float32(input, builder.output)
    return _resized(builder, "resize", input, axes)


@lowerings.on("pte::resample")
def resample(
    builder: Builder, input: Value, dims: list[int], taps: list[int], positions: list[Value], weights: list[Value]
) -> View:
    if max(taps) > (most := limit("MAX_GIVEN_TAPS")):
        raise Refusal(f"it mixes more than {most} pixels")

    def table(tensor: Value, scalar_type: ScalarType) -> View:
        return builder.dense(converted(builder, builder.view(tensor), scalar_type))

    axes = {}
    for axis, pairs in taps_by_axis(dims, taps, positions, weights).items():
        given = [
            {"positions": table(at, ScalarType.INT64), "weights": weight and table(weight, ScalarType.FLOAT32)}
            for at, weight in pairs
        ]
        axes[axis] = {"filter": "given", "given_taps": len(given), "given": given}
    if weights:
        require_float32(input, builder.output)
    return _resized(builder, "resize" if weights else "pick_pixels", input, axes)


@lowerings.on("grid_sampler_2d")
def grid_sample(
    builder: Builder, input: Value, grid: Value, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> View:
    require_float32(*(value for value in (input, grid, builder.output) if value.scalar_type not in HALF_TYPES))
    _require_small(math.prod(input.bound[1:]))
    image, points = (converted(builder, builder.view(value), ScalarType.FLOAT32) for value in (input, grid))
    order = channels_last(input.rank)
    reads_most = 4 * math.prod(grid.bound[1:-1]) >= math.prod(input.bound[2:])
    if not (image.is_dense(order) or (input.bound[1] >= _MANY_CHANNELS and reads_most)):
        order = tuple(range(input.rank))
    image, out = builder.dense(image, order), builder.allocate(builder.output.shape, order=order)
    builder.emit(
        "grid_sample",
        out=out,
        input=image,
        grid=builder.dense(points),
        batch=input.shape[0],
        points=product(grid.shape[1:-1]),
        channels=input.shape[1],
        is_planar=order[1] == 1,
        rank=input.rank - 2,
        sizes=input.shape[:1:-1],
        interpolation=("linear", "nearest", "cubic")[interpolation_mode],
        padding=("zeros", "border", "reflection")[padding_mode],
        align_corners=align_corners,
        grid_type=str(grid.scalar_type),
    )
    return converted(builder, out, builder.output.scalar_type)


def _resized(builder: Builder, step: str, input: Value, axes: Axes) -> View:
    """A step does two axes that are neighbours in memory. Those that shrink most go first."""
    view, order = _laid_out(builder, input)
    counts = builder.output.shape
    groups: list[list[int]] = []
    for axis in reversed(order):
        if axis in axes and groups and groups[-1] == list(order[order.index(axis) + 1 :][:1]):
            groups[-1].insert(0, axis)
        elif axis in axes:
            groups.append([axis])
    groups.sort(key=lambda group: math.prod(upper(counts[a]) / max(input.bound[a], 1) for a in group))
    for group in groups:
        batch, channels = _around(view, order, group)
        both = [_sized(axes[axis], view.shape[axis], counts[axis]) for axis in group]
        if len(group) == 1:
            both.insert(upper(channels) >= _LONG_PIXEL, {"filter": "none", "size": 1, "count": 1})
        if step == "pick_pixels":
            channels *= view.scalar_type.itemsize
        shape = [counts[axis] if axis in group else size for axis, size in enumerate(view.shape)]
        out = builder.allocate(shape, view.scalar_type, order)
        resizing = {"batch": batch, "down": both[0], "across": both[1], "channels": channels}
        builder.emit(step, failure=_BAD_POSITION, out=out, input=view, resizing=resizing)
        view = out
    return converted(builder, view, builder.output.scalar_type)


def _resized_bytes(builder: Builder, input: Value, axes: Axes) -> View:
    """Each axis rounds, so they go in PyTorch's order."""
    view, order = _laid_out(builder, input)
    for axis in sorted(axes, reverse=True):
        (batch, channels), count = _around(view, order, [axis]), builder.output.shape[axis]
        out = builder.allocate(with_size(view.shape, axis, count), view.scalar_type, order)
        sized = _sized(axes[axis], view.shape[axis], count)
        builder.emit("resize_bytes", out=out, input=view, batch=batch, axis=sized, channels=channels)
        view = out
    return view


def _laid_out(builder: Builder, input: Value) -> tuple[View, tuple[int, ...]]:
    """A dense input, and its order. If the result is larger and must have a certain layout, the input takes it."""
    view, output, reader = builder.view(input), builder.output, builder.sole_reader()
    planar = tuple(range(input.rank))
    last = channels_last(input.rank) if input.rank > 1 else planar
    if math.prod(output.bound) > math.prod(input.bound) and builder.is_result(output):
        order = output.order
    elif math.prod(output.bound) > math.prod(input.bound) and reader and reader.name == CONVOLUTION:
        order = last
    else:
        order = next(
            (order for order in (last, planar) if view.is_dense(order)), planar if view.repeats else view.order
        )
    return builder.dense(view, order), order


def _around(view: View, order: tuple[int, ...], axes: list[int]) -> tuple[Dim, Dim]:
    """How many elements the axes before these have in memory, and those after."""
    sizes = [view.shape[axis] for axis in order]
    return product(sizes[: order.index(axes[0])]), product(sizes[order.index(axes[-1]) + 1 :])


def _sized(axis: dict[str, Any], size: Dim, count: Dim) -> dict[str, Any]:
    _require_small(max(upper(size), upper(count)))
    return {**axis, "size": size, "count": count}


def _require_small(positions: int) -> None:
    if positions >= 2**31:
        raise Refusal("its positions do not fit in 32 bits")
