"""XNNPACK's nodes on images, which are channels-last and may be padded unevenly, as ATen's."""

import math
from collections.abc import Sequence
from typing import Any

from pte.core.errors import NotSupported
from pte.core.scalar_type import ScalarType
from pte.format.payload import PayloadNode
from pte.graph.ir import Value
from pte.graph.payloads.xnnpack.reading import PerChannel
from pte.graph.payloads.xnnpack.values import XnnpackValues
from pte.graph.vocabulary import CONVOLUTION, TO_CHANNELS_FIRST, TO_CHANNELS_LAST
from pte.kernels.checks import Mismatch
from pte.kernels.reference.windows import Window, checked_windows
from pte.kernels.symbolic import Dim

_TENSORFLOW, _ALIGN_CORNERS, _KEEP_DIMS = 0x4, 0x8, 0x40

Padding = list[tuple[int, int]]


def convolution(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    stored = values.stored(fields.input, TO_CHANNELS_FIRST)
    windows = _windows(fields)
    even, rest = _split(stored, windows, _padding(fields, stored, windows))
    # The integers are padded, so that a quantized layer keeps its form.
    input = values.real(fields.input, stored=values.pad(stored, rest, values.zero(fields.input)))
    weight = values.real(fields.filter, (3, 0, 1, 2) if node.kind == "DepthwiseConv2d" else TO_CHANNELS_FIRST)
    strides, dilations = _steps(windows)
    args = (values.optional(fields.bias), strides, even, dilations, False, [0, 0], fields.groups)
    values.write(node, values.emit(CONVOLUTION, input, weight, *args), TO_CHANNELS_LAST)


def transposed_convolution(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    if fields.flags & _TENSORFLOW:
        raise NotSupported("a transposed convolution has TensorFlow's SAME padding; export it with explicit padding")
    input, weight = values.real(fields.input, TO_CHANNELS_FIRST), _transposed_filter(values, fields)
    crops = [(fields.top, fields.bottom), (fields.left, fields.right)]
    even = [min(pair) for pair in crops]
    strides, dilations = _steps(_windows(fields))
    args = (values.optional(fields.bias), strides, even, dilations, True, [fields.extra_y, fields.extra_x])
    result = values.emit(CONVOLUTION, input, weight, *args, fields.groups)
    rest = [(shared - before, shared - after) for shared, (before, after) in zip(even, crops)]
    values.write(node, values.pad(result, rest, 0), TO_CHANNELS_LAST)


def max_pool(values: XnnpackValues, node: PayloadNode) -> None:
    input, windows = values.real(node.fields.input, TO_CHANNELS_FIRST), _windows(node.fields)
    padding = _padding(node.fields, input, windows)
    axes = list(zip(input.shape[2:], windows, padding))
    ceil = any(before < after for before, after in padding) and all(_is_ceil_mode(*axis) for axis in axes)
    even, rest = _split_for_pool(input, windows, [(before, before) for before, _ in padding] if ceil else padding)
    if ceil and any(map(any, rest)):
        ceil, even, rest = False, [0, 0], padding
    values.write(node, _maxima(values, values.pad(input, rest, -math.inf), windows, even, ceil), TO_CHANNELS_LAST)


def argmax_pool(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    input = values.real(fields.input, TO_CHANNELS_FIRST)
    windows = checked_windows(2, [fields.height, fields.width], [], [0], [1])
    input = values.pad(input, _padding(fields, input, windows), -math.inf)
    indices = values.emit("pte::window_argmax", input, fields.height, fields.width, to=ScalarType.INT32)
    values.store(fields.indices, values.permute(indices, TO_CHANNELS_LAST))
    values.write(node, _maxima(values, input, windows, [0, 0], False), TO_CHANNELS_LAST)


def average_pool(values: XnnpackValues, node: PayloadNode) -> None:
    input, windows = values.real(node.fields.input, TO_CHANNELS_FIRST), _windows(node.fields)
    even, rest = _split_for_pool(input, windows, _padding(node.fields, input, windows))

    def averages(image: Value) -> Value:
        args = ([window.size for window in windows], _steps(windows)[0], even, False, False, None)
        return values.emit("aten::avg_pool2d.out", values.pad(image, rest, 0), *args)

    result = averages(input)
    if any(map(any, rest)):
        # Padding must not count, so divide by the share of each window that is real.
        result = values.emit("aten::div.out", result, averages(values.emit("aten::full_like.out", input, 1, None)))
    values.write(node, result, TO_CHANNELS_LAST)


def global_average_pool(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    keep = bool(fields.flags & _KEEP_DIMS)
    if values.rank_of(fields.input) != 4:
        values.write(node, values.emit("aten::mean.out", values.real(fields.input), [-2, -3], keep, None))
        return
    # Early exporters set no flag, and relied on the declared sizes.
    keep = keep or len(values.record(fields.output).dims) == 4
    means = values.emit("aten::mean.out", values.real(fields.input, TO_CHANNELS_FIRST), [-1, -2], keep, None)
    values.write(node, means, TO_CHANNELS_LAST if keep else None)


def resize(values: XnnpackValues, node: PayloadNode) -> None:
    fields = node.fields
    if fields.flags & _TENSORFLOW:
        raise NotSupported("an image is resized in TensorFlow's legacy way; export it with half-pixel centres")
    args = ([fields.height, fields.width], bool(fields.flags & _ALIGN_CORNERS), None)
    resized = values.emit("aten::upsample_bilinear2d.vec_out", values.real(fields.input, TO_CHANNELS_FIRST), *args)
    values.write(node, resized, TO_CHANNELS_LAST)


def _transposed_filter(values: XnnpackValues, fields: Any) -> Value:
    """From [O, H, W, I / groups] to [I, O / groups, H, W]."""
    if fields.groups == 1:
        return values.real(fields.filter, (3, 0, 1, 2))

    def regrouped(filter: Value) -> Value:
        if filter.rank != 4 or filter.is_dynamic or not fields.groups:
            raise Mismatch
        outputs, height, width, inputs = filter.bound
        grouped = values.reshape(filter, [fields.groups, outputs // fields.groups, height, width, inputs])
        sizes = [fields.groups * inputs, outputs // fields.groups, height, width]
        return values.reshape(values.permute(grouped, (0, 4, 1, 2, 3)), sizes)

    if isinstance(values.record(fields.filter).quantization, PerChannel):
        return regrouped(values.real(fields.filter))  # In ATen's layout no single axis has the output channels.
    return values.real(fields.filter, stored=regrouped(values.stored(fields.filter)))


def _maxima(values: XnnpackValues, input: Value, windows: Sequence[Window], padding: list[int], ceil: bool) -> Value:
    strides, dilations = _steps(windows)
    args = (input, [window.size for window in windows], strides, padding, dilations, ceil)
    return values.emit_many("aten::max_pool2d_with_indices.out", args, [input.scalar_type, ScalarType.INT64])[0]


def _windows(fields: Any) -> list[Window]:
    """An average's dilation is written as 0."""
    dilations = [fields.dilation_y or 1, fields.dilation_x or 1]
    return checked_windows(2, [fields.height, fields.width], [fields.stride_y, fields.stride_x], [0], dilations)


def _steps(windows: Sequence[Window]) -> tuple[list[int], list[int]]:
    return [window.stride for window in windows], [window.dilation for window in windows]


def _padding(fields: Any, image: Value, windows: Sequence[Window]) -> Padding:
    if image.rank != 4:
        raise Mismatch
    if not fields.flags & _TENSORFLOW:
        return [(fields.top, fields.bottom), (fields.left, fields.right)]
    padding = []
    for size, window in zip(image.shape[2:], windows):
        if not isinstance(size, int):
            raise NotSupported(
                "an image of dynamic size has TensorFlow's SAME padding; export it with explicit padding"
            )
        total = max((size - 1) // window.stride * window.stride + window.span - size, 0)
        padding.append((total // 2, total - total // 2))
    return padding


def _count(size: int, window: Window, padding: int) -> int:
    return (size + padding - window.span) // window.stride + 1


def _split(image: Value, windows: Sequence[Window], padding: Padding) -> tuple[list[int], Padding]:
    """The padding that ATen's operator can apply to both sides, and the rest, which costs a copy of the image."""
    even, rest = [], []
    for size, window, (before, after) in zip(image.shape[2:], windows, padding):
        if isinstance(size, int) and _count(size, window, before + after) == _count(size, window, 2 * before):
            after = before
        even.append(min(before, after))
        rest.append((before - even[-1], after - even[-1]))
    return even, rest


def _split_for_pool(image: Value, windows: Sequence[Window], padding: Padding) -> tuple[list[int], Padding]:
    """ATen's pools pad by at most half a window."""
    even, rest = _split(image, windows, padding)
    return (even, rest) if all(2 * n <= window.size for n, window in zip(even, windows)) else ([0, 0], padding)


def _is_ceil_mode(size: Dim, window: Window, padding: tuple[int, int]) -> bool:
    """Whether rounding up gives the windows that this padding does."""
    if not isinstance(size, int):
        return False
    count = _count(size, window, 2 * padding[0] + window.stride - 1)
    return count - ((count - 1) * window.stride >= size + padding[0]) == _count(size, window, sum(padding))
