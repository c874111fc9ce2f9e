"""torchao's quantization by blocks, spelt as the exporter spells it in a portable program, which the rewrites know."""

from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import numpy_dtype
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads import layers
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.rows import Rows
from pte.kernels.checks import Mismatch
from pte.kernels.symbolic import Dim
from pte.plan.interface import TensorBounds

rows = Rows()


@rows.on("torchao::choose_qparams_affine")
def _choose(
    emit: Composer,
    input: Value,
    mapping: str,
    block: list[Dim],
    dtype: int | None,
    least: int | None,
    most: int | None,
    eps: float | None,
    *,
    result: TensorBounds,
) -> list[Value]:
    least, most = _range_of(ScalarType.INT8 if dtype is None else ScalarType(dtype), least, most)
    if eps is None:
        eps = 2.0**-14 if input.scalar_type is ScalarType.FLOAT16 else 2.0**-126
    input, counts = _counts(emit, input, block)
    split, grid = layers.in_blocks(input.shape, counts)
    axes = [axis for axis, (size, count) in enumerate(zip(split, grid)) if size != count] or [len(split) - 1]
    blocks, zero = emit.reshape(input, split), emit.constant(0, input.scalar_type)
    if grid == split:
        low = high = blocks
    else:
        low, high = emit("amin", blocks, axes, True), emit("amax", blocks, axes, True)
    low, high = emit("minimum", low, zero), emit("maximum", high, zero)
    if mapping == "ASYMMETRIC":
        scales = emit("clamp", emit("div", emit("sub", high, low), most - least), float(eps), None)
        shifted = emit("sub", emit.constant(least, input.scalar_type), emit("round", emit("div", low, scales)))
        zero_points = emit("clamp", shifted, least, most)
    else:
        if mapping == "SYMMETRIC":
            scales = emit("div", emit("maximum", emit("neg", low), high), (most - least) / 2)
        elif mapping == "SYMMETRIC_NO_CLIPPING_ERR":
            scales = emit("maximum", emit("div", low, least), emit("div", high, most))
        else:
            raise Mismatch(f"unknown mapping {mapping!r}")
        scales = emit("clamp", scales, float(eps), None)
        zero_points = emit("full_like", scales, int((most + least + 1) / 2))
    # Without `keepdim` the axes that are one block are dropped.
    is_kept = len(result.sizes) == input.rank
    shape = [count for count, size in zip(counts, block) if is_kept or count != 1 or size == 1]
    return [emit.reshape(parameters, shape) for parameters in (scales, zero_points)]


@rows.on("torchao::quantize_affine")
def quantized(
    emit: Composer,
    input: Value,
    block: list[Dim],
    scales: Value,
    zero_points: Value | None,
    dtype: int | None,
    least: int | None,
    most: int | None,
    *,
    result: TensorBounds,
) -> Value:
    input, counts = _counts(emit, input, block)
    split, grid = layers.in_blocks(input.shape, counts)
    inverses = emit("mul", emit("reciprocal", emit.reshape(scales, grid)), 1)
    steps = emit("round", emit("mul", emit.reshape(input, split), inverses))
    if zero_points is not None:
        steps = emit("add", steps, emit.converted(emit.reshape(zero_points, grid), steps.scalar_type))
    steps = emit("clamp", steps, *_range_of(result.scalar_type, least, most))
    return emit.converted(emit.reshape(steps, input.shape), result.scalar_type)


@rows.on("torchao::dequantize_affine")
def dequantized(
    emit: Composer, input: Value, block: list[Dim], scales: Value, zero_points: Value | None, *, result: TensorBounds
) -> Value:
    input, counts = _counts(emit, input, block)
    return layers.dequantized(emit, input, scales, zero_points, counts, result.scalar_type)


def _counts(emit: Composer, input: Value, block: Sequence[Dim]) -> tuple[Value, list[Dim]]:
    """How many blocks each axis has. An axis that has room for one block only is given its size."""
    if len(block) != input.rank:
        raise Mismatch
    input = emit.with_sizes(input, [most if size == most else None for size, most in zip(block, input.bound)])
    return input, [size // step for size, step in zip(input.shape, block)]


def _range_of(integers: ScalarType, least: int | None, most: int | None) -> tuple[int, int]:
    if least is not None and most is not None:
        return least, most
    limits = np.iinfo(numpy_dtype(integers))
    return int(limits.min) if least is None else least, int(limits.max) if most is None else most
