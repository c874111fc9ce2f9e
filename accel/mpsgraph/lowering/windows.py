"""Convolution, pooling and resizing, on channels-first images."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from pte.accel.mpsgraph import descriptors
from pte.accel.mpsgraph.builder import GraphBuilder, refuse_unless
from pte.accel.mpsgraph.enums import Layout, ResizeMode
from pte.accel.mpsgraph.tensors import Tensor
from pte.accel.mpsgraph.window_rules import AXES
from pte.core.dtypes import Array
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.kernels.reference.windows import Window, even_windows, windows_of

lowerings = Handlers()

# PyTorch keeps convolutions with more channels than this away from MPSGraph (pytorch/pytorch#142515).
_MAX_CONVOLVED_SIZE = 2**16
# Users of the framework report wrong results from this size on.
_BROKEN_KERNEL = 256


@lowerings.on("convolution")
def convolution(
    builder: GraphBuilder,
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    graph, output = builder.graph, builder.output
    refuse_unless(input.rank <= 5 - is_transposed, "it has too many spatial dimensions")
    refuse_unless(max(*input.bound, *output.bound) <= _MAX_CONVOLVED_SIZE, f"a size is above {_MAX_CONVOLVED_SIZE:,}")
    windows = windows_of(input.rank - 2, weight.bound[2:], stride, padding, dilation)
    image, filters = (builder.reshaped(builder.floats(value), _with_rows(value)) for value in (input, weight))
    options = _sliding([Window(1), *windows] if input.rank == 3 else windows)
    if input.rank == 5:
        layouts: Any = {"data_layout": Layout.NCDHW, "weights_layout": Layout.OIDHW}
        volume = builder.keep(descriptors.Convolution3DDescriptor(groups=groups, **options | layouts))
        return builder.shifted(graph.convolution3d(image, filters, volume), bias, 3)
    if groups > 1 and weight.bound[:2] == (groups, 1) and not is_transposed:
        planes = builder.keep(descriptors.DepthwiseConvolution2DDescriptor(weights_layout=Layout.OIHW, **options))
        result = graph.depthwise_convolution2d(
            image, graph.reshape(filters, (1, groups, *_with_rows(weight)[2:])), planes
        )
        return builder.shifted(result, bias, 2)
    descriptor = builder.keep(descriptors.Convolution2DDescriptor(groups=groups, weights_layout=Layout.OIHW, **options))
    if is_transposed:
        # This too is reported to give wrong results.
        grows = any(extra > window.padding for extra, window in zip(cycle(output_padding), windows))
        refuse_unless(
            not (grows and 1 < groups == input.shape[1]), "it is depthwise, and its output padding exceeds its padding"
        )
        return builder.shifted(graph.convolution_transpose2d(image, filters, _with_rows(output), descriptor), bias, 2)
    return builder.shifted(graph.convolution2d(image, filters, descriptor), bias, 2)


@lowerings.on("max_pool2d_with_indices")
def max_pool(
    builder: GraphBuilder,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil: bool,
) -> Tensor:
    return builder.graph.max_pooling2d(*_pooling(builder, input, windows_of(2, size, stride, padding, dilation)))


@lowerings.on("avg_pool2d")
def average_pool(
    builder: GraphBuilder,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    """The framework divides by the whole window, and a constant corrects that where PyTorch counts otherwise."""
    refuse_unless(divisor != 0, "its divisor is zero")
    windows = windows_of(2, size, stride, padding, [1])
    means = builder.graph.average_pooling2d(*_pooling(builder, input, windows))
    counts = [_counts(*axis, counts_padding) for axis in zip(windows, input.bound[-2:], builder.output.bound[-2:])]
    factors = np.atleast_2d(windows[0].size * windows[1].size / (divisor or np.outer(*counts)))
    return (
        means
        if (factors == 1).all()
        else builder.graph.multiplication(means, builder.constant(factors.astype(np.float32)))
    )


@lowerings.on("_adaptive_avg_pool2d")
def adaptive_pool(builder: GraphBuilder, input: Value, size: list[int]) -> Tensor:
    windows = even_windows(input.bound[-2:], size) or []
    refuse_unless(windows, "its windows differ in size")
    return builder.graph.average_pooling2d(*_pooling(builder, input, windows))


@lowerings.on("upsample_nearest2d.vec_out")
def resize_nearest(builder: GraphBuilder, input: Value, size: list[int] | None, scales: list[float] | None) -> Tensor:
    """By the reference kernel's own indices, since a device that rounded otherwise would pick another pixel."""
    tensor = builder.tensor(input)
    for axis, positions in enumerate(np.indices(input.bound[2:], np.float32)):
        picked = builder.node.operator.function(positions[None, None], size, scales)[0, 0]
        indices = builder.constant((picked[0] if axis else picked[:, 0]).astype(np.int32))
        tensor = builder.graph.gather(tensor, indices, 2 + axis)
    return tensor


@lowerings.on("upsample_bilinear2d.vec_out")
def resize_bilinear(
    builder: GraphBuilder, input: Value, size: list[int] | None, align_corners: bool, scales: list[float] | None
) -> Tensor:
    sizes = builder.output.bound[2:]
    if align_corners:
        refuse_unless(min(sizes) > 1, "one pixel has no corners to align")
    else:
        is_ratio = all(n * scale == count for n, scale, count in zip(input.bound[2:], scales or (), sizes))
        refuse_unless(is_ratio, "its scale is not the ratio of its sizes")
    return builder.graph.resize(builder.floats(input), sizes, ResizeMode.BILINEAR, True, align_corners, Layout.NCHW)


def _with_rows(value: Value) -> tuple[int, ...]:
    """A sequence is an image of one row."""
    return (*value.bound[:2], 1, value.bound[2]) if value.rank == 3 else value.bound


def _sliding(windows: Sequence[Window]) -> dict[str, Any]:
    refuse_unless(all(window.size < _BROKEN_KERNEL for window in windows), f"its kernel is {_BROKEN_KERNEL} or more")
    options: dict[str, Any] = {"data_layout": Layout.NCHW}
    for window, (name, before, after) in zip(reversed(windows), reversed(AXES.values())):
        options |= {f"stride_in_{name}": window.stride, f"dilation_rate_in_{name}": window.dilation}
        options |= {f"padding_{before}": window.padding, f"padding_{after}": window.padding}
    return options


def _pooling(
    builder: GraphBuilder, input: Value, windows: list[Window]
) -> tuple[Tensor, descriptors.Pooling2DDescriptor]:
    """A count of windows that was rounded up becomes more padding at the far end."""
    options = _sliding(windows)
    for end, window, size, count in zip(("bottom", "right"), windows, input.bound[-2:], builder.output.bound[-2:]):
        options[f"padding_{end}"] = max(window.padding, window.overhang(size, count))
    descriptor = descriptors.Pooling2DDescriptor(
        windows[1].size, windows[0].size, include_zero_pad_to_average=True, **options
    )
    builder.keep(descriptor)
    return builder.reshaped(builder.floats(input), (1, *input.bound)[-4:]), descriptor


def _counts(window: Window, size: int, count: int, counts_padding: bool) -> Array:
    """How many elements each window along an axis averages."""
    margin = window.padding if counts_padding else 0
    starts = np.arange(count) * window.stride - window.padding
    return np.asarray(np.minimum(starts + window.size, size + margin) - np.maximum(starts, -margin))
