"""Reductions, softmax and norms. The framework reduces only a tensor's last four axes, so others are merged first."""

import math
from itertools import groupby
from typing import Any

from pte.accel.mpsgraph.builder import Builder, data_type, refuse_unless
from pte.accel.mpsgraph.enums import DataType
from pte.accel.mpsgraph.tensors import Tensor
from pte.graph.checks import axes_of
from pte.graph.handlers import Handlers
from pte.graph.ir import Value

lowerings = Handlers()

_REDUCTIONS = {
    "aten::sum.IntList_out": "reduction_sum",
    "aten::mean.out": "mean",
    "aten::amax.out": "reduction_maximum_with_nan",
    "aten::amin.out": "reduction_minimum_with_nan",
}


@lowerings.on(*_REDUCTIONS)
def reduce(builder: Builder, input: Value, dims: list[int] | None, *rest: Any) -> Tensor:
    tensor, axes = _merged(builder, input, axes_of(dims, input.rank))
    result: Tensor = getattr(builder.graph, _REDUCTIONS[builder.node.name])(tensor, axes) if axes else tensor
    return result


@lowerings.on("_softmax _log_softmax")
def softmax(builder: Builder, input: Value, dim: int, half_to_float: bool) -> Tensor:
    graph = builder.graph
    tensor, axes = _merged(builder, input, [dim % input.rank])
    if "log" not in builder.node.name:
        return graph.softmax(tensor, *axes)
    shifted = graph.subtraction(tensor, graph.reduction_maximum_with_nan(tensor, axes))
    return graph.subtraction(shifted, graph.logarithm(graph.reduction_sum(graph.exponent(shifted), axes)))


@lowerings.on("cumsum")
def cumulative_sum(builder: Builder, input: Value, dim: int, dtype: Any) -> Tensor:
    tensor, axes = _merged(builder, input, [dim % input.rank])
    return builder.graph.cumulative_sum(tensor, *axes)


@lowerings.on("native_layer_norm")
def layer_norm(
    builder: Builder, input: Value, normalized: list[int], weight: Value | None, bias: Value | None, eps: float
) -> list[Tensor]:
    result, *statistics = _normalized(builder, input, math.prod(normalized), eps)
    return [builder.affine(result, weight, bias), *statistics]


@lowerings.on("native_group_norm")
def group_norm(
    builder: Builder,
    input: Value,
    weight: Value | None,
    bias: Value | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    eps: float,
) -> list[Tensor]:
    result, *statistics = _normalized(builder, input, math.prod(input.bound[1:]) // groups, eps)
    return [builder.affine(result, weight, bias, input.rank - 2), *statistics]


@lowerings.on("pte::rms_norm")
def rms_norm(builder: Builder, input: Value, weight: Value | None, eps: float) -> Tensor:
    graph, x = builder.graph, builder.floats(input)
    factor = _inverse_root(builder, graph.mean(graph.square(x), [input.rank - 1]), eps)
    return builder.affine(graph.multiplication(x, factor), weight, None)


@lowerings.on("_native_batch_norm_legit_no_training")
def batch_norm(
    builder: Builder,
    input: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    eps: float,
) -> Tensor:
    shape = (1, input.bound[1], *[1] * (input.rank - 2))
    parameters = [value and builder.reshaped(builder.floats(value), shape) for value in (mean, variance, weight, bias)]
    return builder.graph.normalize(builder.floats(input), *parameters, eps)


def _merged(builder: Builder, input: Value, axes: list[int]) -> tuple[Tensor, list[int]]:
    """The input with each run of reduced or of kept axes as one, and which of those are reduced."""
    is_narrowed = data_type(builder.output) not in (DataType.FLOAT32, data_type(input))
    refuse_unless(not is_narrowed, "its input is rounded to a narrower type first")
    runs = [(is_reduced, [*run]) for is_reduced, run in groupby(range(input.rank), axes.__contains__)]
    shape = [math.prod(input.bound[axis] for axis in run) for _, run in runs] or [1]
    return builder.reshaped(builder.floats(input), shape), [at for at, (is_reduced, _) in enumerate(runs) if is_reduced]


def _normalized(builder: Builder, input: Value, length: int, eps: float) -> list[Tensor]:
    """Each run of that many elements: the result in the input's shape, the means, and the inverse deviations."""
    graph = builder.graph
    rows = graph.reshape(builder.floats(input), (-1, length))
    means = graph.mean(rows, [1])
    centered = graph.subtraction(rows, means)
    factors = _inverse_root(builder, graph.mean(graph.square(centered), [1]), eps)
    return [graph.reshape(graph.multiplication(centered, factors), input.bound), means, factors]


def _inverse_root(builder: Builder, variance: Tensor, eps: float) -> Tensor:
    return builder.graph.reciprocal(builder.graph.square_root(builder.graph.addition(variance, builder.floats(eps))))
