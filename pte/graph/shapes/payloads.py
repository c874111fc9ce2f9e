"""Shape rules for quantization, and for the other operators that mostly come from payloads."""

from typing import Any

from pte.core.scalar_type import ScalarType
from pte.graph.checks import Checks, axis_of
from pte.graph.handlers import Handlers
from pte.graph.ir import Value, are_real
from pte.graph.shapes import rearranging
from pte.graph.symbolic import Shape, at_most, product
from pte.graph.vocabulary import DEQUANTIZE, DEQUANTIZE_CHANNELS, QUANTIZE

rules = Handlers()


@rules.on(QUANTIZE, DEQUANTIZE)
def per_tensor(checks: Checks, input: Value, scale: float, zero_point: int, low: int, high: int, *rest: Any) -> Shape:
    checks.require(low <= high)
    return input.shape


@rules.on("quantized_decomposed::quantize_per_channel.out", DEQUANTIZE_CHANNELS)
def per_channel(
    checks: Checks, input: Value, scales: Value, zero_points: Value | None, axis: int, low: int, high: int, *rest: Any
) -> Shape:
    checks.require(low <= high and are_real(scales, zero_points))
    for parameter in filter(None, (scales, zero_points)):
        checks.equal(input.shape[axis_of(axis, input.rank)], product(parameter.shape), "{} channels have {} scales")
    return input.shape


@rules.on("pte::round_to_int8")
def round_to_int8(checks: Checks, input: Value, nonbatch_dims: int) -> Shape:
    checks.require(0 <= nonbatch_dims <= input.rank)
    return input.shape


@rules.on("pte::dequantize_int4")
def dequantize_int4(checks: Checks, packed: Value, scales: Value, columns: int) -> Shape:
    checks.require(packed.scalar_type is ScalarType.UINT8 and scales.rank == 2 and not scales.is_dynamic)
    rows, groups = scales.bound
    checks.require(groups > 0 and columns % groups == 0)
    checks.same(packed.shape, (rows, (columns + 1) // 2))
    return (rows, columns)


@rules.on("pte::matmul")
def matmul(checks: Checks, left: Value, right: Value) -> Shape:
    checks.require(min(left.rank, right.rank) >= 2)
    checks.equal(left.shape[-1], right.shape[-2], "rows of {} elements cannot multiply columns of {}")
    return (*checks.broadcast(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])


@rules.on("pte::window_argmax")
def window_argmax(checks: Checks, input: Value, height: int, width: int) -> Shape:
    checks.require(input.rank >= 2 and min(height, width) > 0)
    return (*input.shape[:-2], input.shape[-2] // height, input.shape[-1] // width)


@rules.on("exp2")
def exp2(checks: Checks, input: Value) -> Shape:
    return input.shape


@rules.on("pixel_shuffle")
def pixel_shuffle(checks: Checks, input: Value, factor: int) -> Shape:
    checks.require(input.rank >= 3 and factor > 0)
    *batch, channels, height, width = input.shape
    planes = channels // factor**2
    checks.equal(channels, planes * factor**2, "{} channels cannot be shuffled as {}")
    return (*batch, planes, height * factor, width * factor)


@rules.on("scatter.src_out")
def scatter(checks: Checks, input: Value, dim: int, index: Value, source: Value) -> Shape:
    checks.require(source.rank == index.rank)
    for wanted, size in zip(rearranging.gather(checks, input, dim, index, False), source.shape):
        checks.require(at_most(wanted, size), "the index has size {} where the source has only {}", wanted, size)
    return input.shape
