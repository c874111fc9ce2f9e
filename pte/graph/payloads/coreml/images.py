"""MIL's convolutions, pools, resizing and sampling."""

import math
from collections.abc import Sequence

from pte.core.errors import NotSupported
from pte.graph.ir import Value
from pte.graph.payloads.coreml.constants import TensorType
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.kernels.checks import Mismatch
from pte.kernels.symbolic import Dim, Shape, maximum

rows = Rows()

Pairs = list[tuple[Dim, Dim]]
_SAMPLING = {"bilinear": 0, "nearest": 1}
_BEYOND_EDGES = {"constant": 0, "border": 1, "reflection": 2, "symmetric": 2}


def _padding(pad_type: str, pad: list[int] | None, missing: Sequence[Dim]) -> Pairs:
    """Before and after, for each spatial axis. `missing` is what each needs in all for "same"."""
    if pad_type == "custom" and pad:
        return list(zip(pad[::2], pad[1::2], strict=True))
    if pad_type in ("valid", "custom"):
        return [(0, 0)] * len(missing)
    extra_first = {"same": 0, "same_lower": 1}[pad_type]
    return [((total + extra_first) // 2, total - (total + extra_first) // 2) for total in missing]


def _spans(window: Sequence[int], dilations: Sequence[int]) -> list[int]:
    return [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True)]


def _missing(sizes: Shape, spans: Sequence[int], strides: Sequence[int]) -> list[Dim]:
    """For a window at every stride from the first element on."""
    windows = zip(sizes, spans, strides, strict=True)
    return [maximum((size - 1) // stride * stride + span - size, 0) for size, span, stride in windows]


def _even(pairs: Pairs) -> list[int] | None:
    amounts = [before for before, after in pairs if isinstance(before, int) and before == after]
    return amounts if len(amounts) == len(pairs) else None


@rows.on("conv")
def _convolution(
    emit: MilComposer,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    strides: list[int] | None = None,
    pad_type: str = "valid",
    pad: list[int] | None = None,
    dilations: list[int] | None = None,
    groups: int = 1,
) -> Value:
    ones = [1] * (x.rank - 2)
    strides, dilations = strides or ones, dilations or ones
    pairs = _padding(pad_type, pad, _missing(x.shape[2:], _spans(weight.bound[2:], dilations), strides))
    even = _even(pairs)
    x = x if even else emit.pad(x, pairs, 0)
    return emit("convolution", x, weight, bias, strides, even or [0] * len(ones), dilations, False, [0], groups)


@rows.on("conv_transpose")
def _transposed_convolution(
    emit: MilComposer,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    pad: list[int] | None = None,
    output_shape: list[int] | None = None,
    pad_type: str = "valid",
    strides: list[int] | None = None,
    dilations: list[int] | None = None,
    groups: int = 1,
) -> Value:
    """Its padding is cut from the full result."""
    ones = [1] * (x.rank - 2)
    strides, dilations = strides or ones, dilations or ones
    spans = _spans(weight.bound[2:], dilations)
    cuts = _padding(pad_type, pad, [max(span - stride, 0) for span, stride in zip(spans, strides, strict=True)])
    if output_shape:
        full = [(size - 1) * stride + span for size, stride, span in zip(x.shape[2:], strides, spans)]
        cuts = [
            (cut[0], size - wanted - cut[0]) for cut, size, wanted in zip(cuts, full, output_shape[2:], strict=True)
        ]
    extras = [before - after for before, after in cuts]
    if all(isinstance(extra, int) and 0 <= extra < stride for extra, stride in zip(extras, strides)):
        return emit("convolution", x, weight, bias, strides, [cut[0] for cut in cuts], dilations, True, extras, groups)
    sums = emit("convolution", x, weight, None, strides, [0], dilations, True, [0], groups)
    result = emit.pad(sums, [(-before, -after) for before, after in cuts], 0)
    return emit("add", result, emit.reshape(bias, [-1, *ones])) if bias else result


def _pooled(
    emit: MilComposer, kind: str, x: Value, window: list[int], strides: list[int], padding: list[int], *rest: object
) -> Value:
    """A row is pooled as an image of one row."""
    name = "max_pool{}d_with_indices" if kind == "max" else "avg_pool{}d"
    if len(window) in (2, 3):
        return emit(name.format(len(window)), x, window, strides, padding, *rest)
    image = emit(name.format(2), emit("unsqueeze_copy", x, 2), [1, *window], [1, *strides], [0, *padding], *rest)
    return emit("select_copy.int_out", image, 2, 0)


def _pool_padding(
    x: Value, window: list[int], strides: list[int], pad_type: str, pad: list[int] | None
) -> tuple[Pairs, list[int] | None]:
    """Also as PyTorch's pools take it, if they can."""
    pairs = _padding(pad_type, pad, _missing(x.shape[2:], window, strides))
    even = _even(pairs)
    return pairs, even if even and all(2 * amount <= size for amount, size in zip(even, window)) else None


@rows.on("max_pool")
def _max_pool(
    emit: MilComposer,
    x: Value,
    kernel_sizes: list[int],
    pad_type: str,
    strides: list[int] | None = None,
    pad: list[int] | None = None,
    ceil_mode: bool = False,
) -> Value:
    strides = strides or [1] * len(kernel_sizes)
    pairs, even = _pool_padding(x, kernel_sizes, strides, pad_type, pad)
    x = x if even else emit.pad(x, pairs, -math.inf)
    return _pooled(emit, "max", x, kernel_sizes, strides, even or [0] * len(pairs), [1], ceil_mode)


@rows.on("avg_pool")
def _average_pool(
    emit: MilComposer,
    x: Value,
    kernel_sizes: list[int],
    pad_type: str,
    strides: list[int] | None = None,
    pad: list[int] | None = None,
    ceil_mode: bool = False,
    exclude_padding_from_average: bool = False,
) -> Value:
    strides = strides or [1] * len(kernel_sizes)
    pairs, even = _pool_padding(x, kernel_sizes, strides, pad_type, pad)
    if even:
        return _pooled(emit, "average", x, kernel_sizes, strides, even, ceil_mode, not exclude_padding_from_average)

    def padded_means(image: Value) -> Value:
        return _pooled(
            emit, "average", emit.pad(image, pairs, 0), kernel_sizes, strides, [0] * len(pairs), ceil_mode, True
        )

    if not exclude_padding_from_average:
        return padded_means(x)
    return emit("div", padded_means(x), padded_means(emit("full", [1, 1, *x.shape[2:]], 1, to=x.scalar_type)))


def _resized(emit: MilComposer, name: str, x: Value, factors: list[float], result: TensorType, *options: bool) -> Value:
    """Where the model gave sizes, the converter divides them by the input's, after adding a little."""
    images = emit.reshape(x, (1, -1, *x.shape[-2:])) if x.rank != 4 else x
    sizes = result.sizes[-2:]
    if None in sizes or not all(
        size and abs(own * factor - size) < 1e-3 for own, factor, size in zip(x.bound[-2:], factors, sizes)
    ):
        images = emit(f"{name}.vec_out", images, None, *options, list(map(float, factors)))
    else:
        images = emit(name, images, list(sizes), *options, None, None)
    return emit.reshape(images, (*x.shape[:-2], *images.shape[2:]))


@rows.on("upsample_nearest_neighbor")
def _nearest(
    emit: MilComposer,
    x: Value,
    scale_factor_height: float = 1,
    scale_factor_width: float = 1,
    *,
    results: list[TensorType],
) -> Value:
    return _resized(emit, "upsample_nearest2d", x, [scale_factor_height, scale_factor_width], results[0])


@rows.on("upsample_bilinear")
def _bilinear(
    emit: MilComposer,
    x: Value,
    scale_factor_height: float = 1,
    scale_factor_width: float = 1,
    align_corners: bool = True,
    half_pixel_centers: bool | None = None,
    *,
    results: list[TensorType],
) -> Value:
    if half_pixel_centers is align_corners:
        raise NotSupported("the Core ML payload resizes with TensorFlow's legacy coordinates")
    return _resized(
        emit, "upsample_bilinear2d", x, [scale_factor_height, scale_factor_width], results[0], align_corners
    )


@rows.on("pixel_shuffle")
def _pixel_shuffle(emit: MilComposer, x: Value, upscale_factor: int) -> Value:
    return emit("pixel_shuffle", x, upscale_factor)


@rows.on("pixel_unshuffle")
def _pixel_unshuffle(emit: MilComposer, x: Value, downscale_factor: int) -> Value:
    return emit("pixel_unshuffle", x, downscale_factor)


@rows.on("resample")
def _sample(
    emit: MilComposer,
    x: Value,
    coordinates: Value,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
) -> Value:
    if coordinates_mode != "normalized_minus_one_to_one" or (padding_mode == "constant" and padding_value):
        raise NotSupported("the Core ML payload samples an image with coordinates or padding that PyTorch has not")
    grid = emit.converted(coordinates, x.scalar_type)
    return emit("grid_sampler_2d", x, grid, _SAMPLING[sampling_mode], _BEYOND_EDGES[padding_mode], align_corners)


@rows.on("affine")
def _affine(
    emit: MilComposer,
    x: Value,
    transform_matrix: Value,
    output_height: int,
    output_width: int,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
) -> Value:
    if not align_corners:
        raise Mismatch
    matrices = emit.reshape(transform_matrix, [-1, 1, 1, 2, 3])
    across, down, shift = emit.many("unbind_copy.int_out", matrices, -1)
    for factor, count, shape in ((across, output_width, [-1, 1]), (down, output_height, [-1, 1, 1])):
        steps = emit("arange.start_out", 1 - count, count, 2, to=x.scalar_type)
        places = emit.reshape(emit("div", steps, max(count - 1, 1)), shape)
        shift = emit("add", shift, emit("mul", factor, places))
    grid = emit("expand_copy", shift, [x.shape[0], -1, -1, -1])
    return _sample(emit, x, grid, sampling_mode, padding_mode, padding_value, coordinates_mode, align_corners)
