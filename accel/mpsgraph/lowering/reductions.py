"""Reductions, softmax and batch norm. The framework reduces only the last four axes, so others are merged first."""

import math
from itertools import groupby

from pte.accel.mpsgraph.builder import GraphBuilder, data_type, refuse_unless
from pte.accel.mpsgraph.enums import DataType
from pte.accel.mpsgraph.tensors import Tensor
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.kernels.checks import Checks

lowerings = Handlers()

_REDUCTIONS = {
    "aten::sum.IntList_out": "reduction_sum",
    "aten::mean.out": "mean",
    "aten::amax.out": "reduction_maximum_with_nan",
    "aten::amin.out": "reduction_minimum_with_nan",
}


@lowerings.on(*_REDUCTIONS)
def reduce(builder: GraphBuilder, input: Value, dims: list[int] | None) -> Tensor:
    tensor, axes = _merged(builder, input, Checks.reduced(dims, input.rank))
    result: Tensor = getattr(builder.graph, _REDUCTIONS[builder.node.name])(tensor, axes) if axes else tensor
    return result


@lowerings.on("_softmax")
def softmax(builder: GraphBuilder, input: Value, dim: int) -> Tensor:
    tensor, axes = _merged(builder, input, Checks.reduced(dim, input.rank))
    return builder.graph.softmax(tensor, *(axes or [0]))


@lowerings.on("cumsum")
def cumulative_sum(builder: GraphBuilder, input: Value, dim: int) -> Tensor:
    tensor, axes = _merged(builder, input, Checks.reduced(dim, input.rank))
    return builder.graph.cumulative_sum(tensor, *(axes or [0]))


@lowerings.on("_native_batch_norm_legit_no_training")
def batch_norm(
    builder: GraphBuilder,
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


def _merged(builder: GraphBuilder, input: Value, axes: list[int]) -> tuple[Tensor, list[int]]:
    """The input with each run of reduced or of kept axes as one, and which of those are reduced."""
    is_narrowed = data_type(builder.output) not in (DataType.FLOAT32, data_type(input))
    refuse_unless(not is_narrowed, "its input is rounded to a narrower type first")
    runs = [(is_reduced, [*run]) for is_reduced, run in groupby(range(input.rank), axes.__contains__)]
    shape = [math.prod(input.bound[axis] for axis in run) for _, run in runs] or [1]
    return builder.reshaped(builder.floats(input), shape), [at for at, (is_reduced, _) in enumerate(runs) if is_reduced]
