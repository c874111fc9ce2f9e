"""Convolutions, on channels-last images. One with a single spatial axis is an image of one row."""

from collections.abc import Sequence

import numpy as np

from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import Fuse, Operation
from pte.accel.nnapi.lowering.movement import joined, padded, sliced
from pte.accel.nnapi.lowering.products import biases
from pte.accel.nnapi.operands import SymmPerChannelQuantParams
from pte.accel.nnapi.tensors import ElementType, Sizes, Tensor, View, in_order
from pte.core.dtypes import Array
from pte.core.record import replace
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.graph.vocabulary import CONVOLUTION, TO_CHANNELS_LAST
from pte.kernels.reference.windows import Window, windows_of

lowerings = Handlers()

_OUTPUTS_LAST = (1, 2, 3, 0)
# A transposed convolution has no groups in NNAPI, so each is an operation.
_MAX_TRANSPOSED_GROUPS = 8


@lowerings.on(CONVOLUTION)
def convolution(
    builder: ModelBuilder,
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    output_padding: list[int],
    groups: int,
) -> View:
    image, filters = as_image(builder, builder.floats(input)), as_image(builder, builder.floats(weight))
    windows, shifts = image_windows(weight, stride, padding, dilation), biases(builder, bias, builder.shape[1])
    convolve = _transposed if is_transposed else convolved
    return builder.reshaped(
        convolve(builder, image, filters, shifts, windows, groups, image_shape(builder.shape)), builder.shape
    )


def image_shape(shape: Sizes) -> Sizes:
    if len(shape) > 4:
        raise Refusal("it has more than two spatial dimensions")
    return (*shape[:2], 1, *shape[2:]) if len(shape) == 3 else shape


def as_image(builder: ModelBuilder, view: View) -> View:
    return builder.reshaped(view, image_shape(view.shape))


def image_windows(weight: Value, stride: list[int], padding: list[int], dilation: list[int]) -> list[Window]:
    windows = [Window(1), *windows_of(weight.rank - 2, weight.bound[2:], stride, padding, dilation)][-2:]
    return [replace(window, dilation=1) if window.size == 1 else window for window in windows]


def convolved(
    builder: ModelBuilder,
    image: View,
    filters: View,
    bias: Tensor,
    windows: Sequence[Window],
    groups: int,
    shape: Sizes,
    element_type: ElementType | None = None,
) -> View:
    """Floats or bytes. Filters with a scale for each output have those along their first axis."""
    if any(window.padding >= window.span for window in windows):
        # NNAPI has no window that lies wholly in the padding.
        image = padded(builder, image, [(0, 0), (0, 0), *((window.padding, window.padding) for window in windows)])
        windows = [replace(window, padding=0) for window in windows]
    down, across = windows
    dilation = (False, across.dilation, down.dilation) if down.dilation * across.dilation > 1 else ()
    options: tuple[int, ...]
    if groups == 1:
        operation, options = Operation.CONV_2D, (Fuse.NONE, *dilation)
        weights = builder.arranged(filters, TO_CHANNELS_LAST)
    elif groups == image.shape[1]:
        operation, options = Operation.DEPTHWISE_CONV_2D, (shape[1] // groups, Fuse.NONE, *dilation)
        weights = builder.arranged(filters, _OUTPUTS_LAST)
        if channels := weights.element_type.channels:
            weights = builder.retyped(
                weights, replace(weights.element_type, channels=SymmPerChannelQuantParams(channels.scales, 3))
            )
    else:
        operation, options = Operation.GROUPED_CONV_2D, (groups, Fuse.NONE, False)
        weights = builder.arranged(_spread(builder, filters, windows, (0, 0)), TO_CHANNELS_LAST)
    geometry = (across.padding, across.padding, down.padding, down.padding, across.stride, down.stride)
    arguments = (builder.arranged(image, TO_CHANNELS_LAST), weights, bias, *geometry, *options)
    return View(
        builder.operation(operation, in_order(shape, TO_CHANNELS_LAST), *arguments, element_type=element_type),
        shape,
        TO_CHANNELS_LAST,
    )


def _transposed(
    builder: ModelBuilder,
    image: View,
    filters: View,
    bias: Tensor,
    windows: Sequence[Window],
    groups: int,
    shape: Sizes,
) -> View:
    if groups > _MAX_TRANSPOSED_GROUPS:
        raise Refusal(f"it is transposed, with more than {_MAX_TRANSPOSED_GROUPS} groups")
    down, across = windows
    # What is cut from the far ends. Output padding can make that negative, and then the filters grow instead.
    bottom, right = (window.overhang(out, size) for size, window, out in zip(image.shape[2:], windows, shape[2:]))
    filters = _spread(builder, filters, windows, (max(-bottom, 0), max(-right, 0)))
    geometry = (across.padding, max(right, 0), down.padding, max(bottom, 0), across.stride, down.stride)
    part_shape = (shape[0], shape[1] // groups, *shape[2:])

    def share(view: View, axis: int, group: int, order: Sizes) -> Tensor:
        size = view.shape[axis] // groups
        return builder.arranged(sliced(builder, view, axis, range(group * size, (group + 1) * size)), order)

    parts = []
    for group in range(groups):
        operands = (
            share(image, 1, group, TO_CHANNELS_LAST),
            share(filters, 0, group, _OUTPUTS_LAST),
            share(View.of(bias), 0, group, (0,)),
        )
        result = builder.operation(
            Operation.TRANSPOSE_CONV_2D, in_order(part_shape, TO_CHANNELS_LAST), *operands, *geometry, Fuse.NONE, False
        )
        parts.append(View(result, part_shape, TO_CHANNELS_LAST))
    return joined(builder, parts, 1)


def _spread(builder: ModelBuilder, filters: View, windows: Sequence[Window], extra: Sizes) -> View:
    """With zeros between the taps, for an operation that has no dilation, and `extra` zeros after them."""
    shape = (*filters.shape[:2], *(window.span + more for window, more in zip(windows, extra)))
    if shape == filters.shape:
        return filters
    taps = builder.arranged(filters, (0, 1, 2, 3))
    if not isinstance(taps.source, Constant):
        raise Refusal("the weight is not a constant")
    spread = Constant.computed(taps.source.scalar_type, shape, _with_zeros, taps.source, filters.shape, shape, *windows)
    return View.of(builder.leaf(spread, shape, taps.element_type))


def _with_zeros(taps: Array, old: Sizes, new: Sizes, down: Window, across: Window) -> Array:
    spread = np.zeros(new, taps.dtype)
    spread[..., : down.span : down.dilation, : across.span : across.dilation] = taps.reshape(old)
    return spread
