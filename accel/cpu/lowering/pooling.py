"""Pooling. An image's plain pools slide down it, and can read and write bytes. The rest take one box at a time."""

import math
from collections.abc import Sequence
from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted
from pte.accel.cpu.lowering.windows import slide
from pte.accel.cpu.product import Geometry, channels_last, window_axis
from pte.accel.cpu.quantization import UNQUANTIZED, Stored, stored
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.kernels.reference.windows import Window, even_windows, windows_of

lowerings = Handlers()

_ADAPTIVE = Window(0)
_IN_VOLUMES = ("aten::max_pool3d_with_indices.out", "aten::avg_pool3d.out")


@lowerings.on("max_pool2d_with_indices max_pool3d_with_indices")
def max_pool(
    builder: Builder, input: Value, size: list[int], stride: list[int], padding: list[int], dilation: list[int]
) -> list[View]:
    return _pool(builder, input, windows_of(_axes(builder), size, stride, padding, dilation), average=False)


@lowerings.on("avg_pool2d avg_pool3d")
def average_pool(
    builder: Builder,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> list[View]:
    if divisor == 0:
        raise Refusal("its divisor is zero")
    windows = windows_of(_axes(builder), size, stride, padding, [1])
    return _pool(builder, input, windows, average=True, divisor=divisor, counts_padding=counts_padding)


@lowerings.on("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_average_pool(builder: Builder, input: Value, size: list[int]) -> list[View]:
    return _pool(builder, input, _adaptive_windows(input, size), average=True)


@lowerings.on("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(builder: Builder, input: Value, size: list[int]) -> list[View]:
    return _pool(builder, input, _adaptive_windows(input, size), average=False)


def average_of_bytes(builder: Builder, input: Value) -> View | None:
    """A quantized image's mean, along its rows and then down them. As floats it would fill a small arena."""
    source = builder.source_of(input, Stored)
    if not (source and input.rank == 4 and input.shape == input.bound and all(input.bound)):
        return None
    batch, channels, height, width = input.bound
    for shape, windows in (((height, 1), (1, width)), ((1, 1), (height, 1))):
        out = builder.allocate((batch, channels, *shape), order=channels_last(4))
        builder.emit(
            "pool",
            out=out,
            input=builder.dense(source.view, channels_last(4)),
            in_coding=source.quantization,
            out_coding=UNQUANTIZED,
            channels=channels,
            window=Geometry(source.view.shape, out.shape, list(map(Window, windows))).fields,
            average=True,
        )
        source = Stored(out)
    return builder.reshaped(out, builder.output.shape)


def _axes(builder: Builder) -> int:
    return 3 if builder.node.name in _IN_VOLUMES else 2


def _adaptive_windows(input: Value, size: list[int]) -> list[Window]:
    lengths = input.bound[-len(size) :]
    return (input.shape[-len(size) :] == lengths and even_windows(lengths, size)) or [_ADAPTIVE] * len(size)


def _pool(builder: Builder, input: Value, windows: Sequence[Window], **options: Any) -> list[View]:
    values, *others = builder.node.outputs
    indices: Any = others[0] if others else None
    require_float32(input, values)
    shape, channel_axis = (values or indices).shape, input.rank - len(windows) - 1
    order = (*range(channel_axis), *range(channel_axis + 1, input.rank), channel_axis)
    if len(windows) == 2 and indices is None and _ADAPTIVE not in windows:
        geometry = Geometry((1, *input.shape)[-4:], (1, *shape)[-4:], windows)
        return [slide(builder, "pool", stored(builder, input), order, geometry, **options)]
    if math.prod(input.bound[-len(windows) :]) >= 2**31:
        raise Refusal("its indices do not fit in 32 bits")
    out, places = builder.allocate(shape, order=order), indices and builder.allocate(shape, ScalarType.INT64, order)
    axes = map(window_axis, windows, input.shape[-len(windows) :], shape[-len(windows) :])
    builder.emit(
        "box_pool",
        out=out,
        indices=places,
        input=builder.dense(builder.view(input), order),
        batch=input.shape[0] if channel_axis else 1,
        axes=[window_axis(Window(1), 1, 1), *axes][-3:],
        channels=input.shape[channel_axis],
        **options,
    )
    return [out, converted(builder, places, indices.scalar_type)] if places else [out]
