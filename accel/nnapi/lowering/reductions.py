"""Reductions, softmax, and the norms, which NNAPI has only as their parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.accel.nnapi.builder import Builder
from pte.accel.nnapi.codes import Operation
from pte.accel.nnapi.lowering.arithmetic import add, binary, multiply, unary
from pte.accel.nnapi.tensors import View, in_order
from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.graph.checks import axes_of
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, constant_of, require_float32
from pte.graph.vocabulary import aten

lowerings = Handlers()

_REDUCTIONS = dict(zip(aten("mean sum.IntList_out amax"), (Operation.MEAN, Operation.REDUCE_SUM, Operation.REDUCE_MAX)))


@lowerings.on(*_REDUCTIONS)
def reduction(builder: Builder, input: Value, dims: list[int] | None, *rest: Any) -> View:
    result = reduced(builder, _REDUCTIONS[builder.node.name], builder.floats(input), axes_of(dims, input.rank))
    return builder.reshaped(result, builder.shape)


@lowerings.on("amin")
def least(builder: Builder, input: Value, dims: list[int], keepdim: bool) -> View:
    negated = unary(builder, Operation.NEG, builder.floats(input))
    result = reduced(builder, Operation.REDUCE_MAX, negated, axes_of(dims, input.rank))
    return builder.reshaped(unary(builder, Operation.NEG, result), builder.shape)


@lowerings.on("_softmax _log_softmax")
def softmax(builder: Builder, input: Value, dim: int, half_to_float: bool) -> View:
    operation = Operation.SOFTMAX if builder.node.name == "aten::_softmax.out" else Operation.LOG_SOFTMAX
    view = builder.floats(input).with_rank(max(input.rank, 1))
    return builder.reshaped(softmax_along(builder, operation, view, dim % view.rank), builder.shape)


@lowerings.on("native_layer_norm")
def layer_norm(
    builder: Builder, input: Value, normalized: list[int], weight: Value | None, bias: Value | None, eps: float
) -> View:
    result = _standardized(builder, builder.floats(input), range(input.rank - len(normalized), input.rank), eps)
    return _affine(builder, result, weight, bias, tuple(normalized))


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
) -> View:
    view = builder.floats(input)
    if view.tensor.size != batch * channels * pixels:
        raise Refusal("its sizes are not its input's")
    rows = builder.reshaped(view, (batch, groups, channels // groups * pixels))
    result = builder.reshaped(_standardized(builder, rows, [2], eps), input.bound)
    return _affine(builder, result, weight, bias, (channels, *[1] * (input.rank - 2)))


@lowerings.on("pte::rms_norm")
def rms_norm(builder: Builder, input: Value, weight: Value | None, eps: float) -> View:
    result = _over_root_mean_square(builder, builder.floats(input), [input.rank - 1], eps)
    return multiply(builder, result, builder.floats(weight) if weight else 1)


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
) -> View:
    require_float32(weight, variance)
    shape = (*mean.bound, *[1] * (input.rank - 2))
    statistics = (constant_of(variance, "variance"), weight and constant_of(weight, "weight"), eps)
    gains = builder.leaf(Constant.computed(ScalarType.FLOAT32, mean.bound, _gains, *statistics), mean.bound)
    centred = binary(builder, Operation.SUB, builder.floats(input), builder.reshaped(builder.floats(mean), shape))
    return _affine(builder, multiply(builder, centred, View.of(gains, shape)), None, bias, shape)


def reduced(builder: Builder, operation: Operation, view: View, axes: Sequence[int]) -> View:
    """The axes stay, with size 1."""
    if not view.rank:
        return view
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(view.shape))
    options = (tuple(sorted(map(view.order.index, axes))), 1 if operation is Operation.MEAN else True)
    make = builder.operation if operation is Operation.REDUCE_SUM else builder.preserving
    return View(make(operation, in_order(shape, view.order), builder.arranged(view), *options), shape, view.order)


def softmax_along(builder: Builder, operation: Operation, view: View, axis: int) -> View:
    """On the rows of a matrix, which is the form that every driver knows."""
    rows, order = builder.rows(view, axis)
    options = (1.0,) if operation is Operation.SOFTMAX else (1.0, 1)
    return View(builder.operation(operation, rows.shape, rows, *options), view.shape, order)


def _standardized(builder: Builder, view: View, axes: Sequence[int], eps: float) -> View:
    centred = binary(builder, Operation.SUB, view, reduced(builder, Operation.MEAN, view, axes))
    return _over_root_mean_square(builder, centred, axes, eps)


def _over_root_mean_square(builder: Builder, view: View, axes: Sequence[int], eps: float) -> View:
    squares = reduced(builder, Operation.MEAN, multiply(builder, view, view), axes)
    return multiply(builder, view, unary(builder, Operation.RSQRT, add(builder, squares, eps)))


def _affine(builder: Builder, view: View, weight: Value | None, bias: Value | None, shape: tuple[int, ...]) -> View:
    for operation, operand in ((Operation.MUL, weight), (Operation.ADD, bias)):
        if operand is not None:
            view = binary(builder, operation, view, builder.reshaped(builder.floats(operand), shape))
    return view


def _gains(variance: Array, weight: Array | None, eps: float) -> Array:
    return np.asarray((1 if weight is None else weight) / np.sqrt(variance + np.float32(eps)))
