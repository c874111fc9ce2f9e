"""Convolution, which the engine does on channels-last images and volumes."""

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
from pte.graph.refusal import Refusal, require_float32
from pte.graph.vocabulary import CONVOLUTION
from pte.kernels.reference.windows import Window, windows_of
from pte.kernels.symbolic import upper

lowerings = Handlers()

# A tensor beyond this has left a core's second-level cache before its reader comes.
_CACHE_BYTES = 512 * 1024
# A group of more channels is faster as a matrix product.
_WIDEST_GROUP = 8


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
    geometry = geometry_of(builder, input, weight, stride, padding, dilation)
    filters, shifts = weight.constant, bias and bias.constant
    if filters is None or (bias and shifts is None):
        from pte.accel.cpu import runtime_filters

        operands = (builder.view(input), builder.view(weight), bias and builder.view(bias), groups, geometry)
        return (runtime_filters.convolve_transposed if is_transposed else runtime_filters.convolve)(builder, *operands)
    if is_transposed:
        return transposed.convolve(builder, builder.view(input), filters, shifts, groups, geometry)
    if winograd.suits(builder, filters, groups, geometry):
        return winograd.convolve(builder, builder.view(input), filters, shifts, geometry)
    # A group that fills a vector wastes nothing as a product.
    if has_narrow_groups(builder, filters, groups) and filters.shape[1] < builder.target.lanes:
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
    # In a volume, each of the window's slices would expand a row again.
    can_wait = is_pointwise and input.rank < 5 and not (epilogue.residual or input.variable)
    reader = builder.sole_reader()
    feeds_depthwise = reader is not None and reader.name == CONVOLUTION and reader.arg("groups") == filters.shape[0]
    return result if can_wait and feeds_depthwise and out.buffer.size > _CACHE_BYTES else result.make()


def geometry_of(
    builder: Builder,
    input: Value,
    filters: Constant | Value,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> Geometry:
    if input.rank > 5:
        raise Refusal("it has more than three spatial dimensions")
    windows = windows_of(input.rank - 2, list(map(upper, filters.shape[2:])), stride, padding, dilation)
    return Geometry(input.shape, builder.output.shape, windows)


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


def is_depthwise(filters: Constant | View, groups: int) -> bool:
    return groups > 1 and filters.shape[:2] == (groups, 1)


def has_narrow_groups(builder: Builder, filters: Constant, groups: int) -> bool:
    """Whether a vector holds whole groups, each with as many outputs as inputs. Depthwise ones are the narrowest."""
    outputs, depth = filters.shape[:2]
    return groups > 1 and 0 < depth <= _WIDEST_GROUP and outputs == groups * depth and builder.target.lanes % depth == 0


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
    return slide(builder, "depthwise", source, order, geometry, group_channels=filters.shape[1], **fields)


def slide(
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
