"""Convolution and pooling, which the engine does on channels-last images."""

from typing import Any

from pte.accel.cpu import packing, transposed, winograd
from pte.accel.cpu.builder import Builder, Deferred
from pte.accel.cpu.epilogue import Epilogue, absorb_epilogue, absorb_quantize
from pte.accel.cpu.lowering.movement import padded
from pte.accel.cpu.product import Geometry, PackedWeights, Pixels, channels_last, emit_product
from pte.accel.cpu.quantization import Stored, stored
from pte.accel.cpu.view import View
from pte.core.record import record
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, constant_of, require_float32
from pte.graph.vocabulary import CONVOLUTION
from pte.kernels.reference.windows import Window, even_windows, windows_of
from pte.kernels.symbolic import upper

lowerings = Handlers()

# A tensor beyond this has left a core's second-level cache before its reader comes.
_CACHE_BYTES = 512 * 1024


@record(frozen=True)
class Expansion:
    """A 1x1 convolution that the depthwise one after it can do a row at a time, as in an inverted residual block."""

    image: View
    weights: PackedWeights
    epilogue: Epilogue

    def fields(self, builder: Builder) -> dict[str, Any]:
        return {"weights": self.weights.fields(builder), "epilogue": self.epilogue}


@lowerings.on("convolution")
def convolution(
    builder: Builder,
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    output_padding: list[int],
    groups: int,
) -> View | Deferred:
    require_float32(input, weight, bias, builder.output)
    filters, shifts = constant_of(weight, "weight"), bias and constant_of(bias, "bias")
    geometry = geometry_of(builder, input, filters, stride, padding, dilation)
    if is_transposed:
        return transposed.convolve(builder, builder.view(input), filters, shifts, groups, geometry)
    if winograd.suits(builder, filters, groups, geometry):
        return winograd.convolve(builder, builder.view(input), filters, shifts, geometry)
    if is_depthwise(filters, groups):
        if source := builder.source_of(input, Expansion):
            return depthwise(builder, Stored(source.image), filters, shifts, geometry, source.fields(builder))
        return depthwise(builder, stored(builder, input), filters, shifts, geometry)
    image, geometry, pixels_per_tap = with_row_taps(builder, builder.view(input), geometry, groups, 0)
    order, group_bytes = channels_last(input.rank), filters.shape[1] * 4
    pixels = Pixels(builder.dense(image, order), groups * group_bytes, group_bytes)
    weights = packing.float_weights(builder.target, filters, shifts, groups, pixels_per_tap)
    out = builder.allocate(builder.output.shape, order=order)
    epilogue = absorb_epilogue(builder, order)
    expansion = Expansion(pixels.view, weights, epilogue)
    result = Deferred(expansion, lambda: emit_product(builder, out, pixels, weights, geometry, epilogue))
    is_pointwise = groups == pixels_per_tap == 1 and all(window == Window(1) for window in geometry.windows)
    can_wait = is_pointwise and out.buffer.size > _CACHE_BYTES and not (epilogue.residual or input.variable)
    reader = builder.sole_reader()
    feeds_depthwise = reader is not None and reader.name == CONVOLUTION and reader.arg("groups") == filters.shape[0]
    return result if can_wait and feeds_depthwise else result.make()


@lowerings.on("max_pool2d_with_indices")
def max_pool(
    builder: Builder,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil: bool,
) -> View:
    if builder.node.outputs[1] is not None:
        raise Refusal("its indices are read")
    return _pool(builder, input, windows_of(2, size, stride, padding, dilation), average=False, counts_padding=False)


@lowerings.on("avg_pool2d")
def average_pool(
    builder: Builder,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> View:
    if divisor == 0:
        raise Refusal("its divisor is zero")
    windows = windows_of(2, size, stride, padding, [1])
    return _pool(builder, input, windows, average=True, divisor=divisor, counts_padding=counts_padding)


@lowerings.on("_adaptive_avg_pool2d")
def adaptive_pool(builder: Builder, input: Value, size: list[int]) -> View:
    windows = even_windows(input.bound[-2:], size)
    if windows is None or input.shape[-2:] != input.bound[-2:]:
        raise Refusal("its windows may differ in size")
    return _pool(builder, input, windows, average=True, counts_padding=False)


def geometry_of(
    builder: Builder, input: Value, filters: Constant, stride: list[int], padding: list[int], dilation: list[int]
) -> Geometry:
    if input.rank > 4:
        raise Refusal("it has more than two spatial dimensions")
    return Geometry(
        input.shape, builder.output.shape, windows_of(input.rank - 2, filters.shape[2:], stride, padding, dilation)
    )


def with_row_taps(
    builder: Builder, image: View, geometry: Geometry, groups: int, zero: int
) -> tuple[View, Geometry, int]:
    """`Geometry.with_row_taps`, with the image padded where that needs it."""
    merged, pixels_per_tap = geometry.with_row_taps(upper(image.shape[1]), groups)
    border = geometry.windows[-1].padding - merged.windows[-1].padding
    if border:
        image = padded(
            builder, image, [*[(0, 0)] * (image.rank - 1), (border, border)], zero, channels_last(image.rank)
        )
    return image, merged, pixels_per_tap


def is_depthwise(filters: Constant, groups: int) -> bool:
    return groups > 1 and filters.shape[:2] == (groups, 1)


def depthwise(
    builder: Builder,
    source: Stored,
    filters: Constant,
    bias: Constant | None,
    geometry: Geometry,
    expansion: dict[str, Any] | None = None,
) -> View:
    lanes, order = builder.target.lanes, channels_last(source.view.rank)
    weights = builder.constant(packing.taps_first(filters, lanes))
    shifts = builder.constant(packing.padded_rows(bias or packing.zeros(filters.shape[0]), 1, lanes))
    fields = {"expansion": expansion, "weights": weights, "bias": shifts, "epilogue": absorb_epilogue(builder, order)}
    return _slide(builder, "depthwise", source, order, geometry, **fields)


def _pool(builder: Builder, input: Value, windows: list[Window], **options: Any) -> View:
    require_float32(input, builder.output)
    geometry = Geometry((1, *input.shape)[-4:], (1, *builder.output.shape)[-4:], windows)
    order = channels_last(4) if input.rank == 4 else (1, 2, 0)
    return _slide(builder, "pool", stored(builder, input), order, geometry, **options)


def _slide(
    builder: Builder, step: str, source: Stored, order: tuple[int, ...], geometry: Geometry, **fields: Any
) -> View:
    """A step that slide.h runs, which reads and writes floats or bytes."""
    quantization = absorb_quantize(builder)
    out = builder.allocate(builder.output.shape, quantization.scalar_type, order)
    builder.emit(
        step,
        out=out,
        input=builder.dense(source.view, order),
        channels=geometry.out[1],
        in_coding=source.quantization,
        out_coding=quantization,
        window=geometry.fields,
        **fields,
    )
    return out
