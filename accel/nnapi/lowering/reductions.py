"""Reductions and softmax."""

from collections.abc import Sequence

from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import Operation
from pte.accel.nnapi.lowering.arithmetic import unary
from pte.accel.nnapi.tensors import View, in_order
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.kernels.checks import Checks

lowerings = Handlers()

_REDUCTIONS = {
    "aten::mean.out": Operation.MEAN,
    "aten::sum.IntList_out": Operation.REDUCE_SUM,
    "aten::amax.out": Operation.REDUCE_MAX,
}


@lowerings.on(*_REDUCTIONS)
def reduction(builder: ModelBuilder, input: Value, dims: list[int] | None) -> View:
    result = _reduced(builder, _REDUCTIONS[builder.node.name], builder.floats(input), Checks.reduced(dims, input.rank))
    return builder.reshaped(result, builder.shape)


@lowerings.on("amin")
def least(builder: ModelBuilder, input: Value, dims: list[int], keepdim: bool) -> View:
    negated = unary(builder, Operation.NEG, builder.floats(input))
    result = _reduced(builder, Operation.REDUCE_MAX, negated, Checks.reduced(dims, input.rank))
    return builder.reshaped(unary(builder, Operation.NEG, result), builder.shape)


@lowerings.on("_softmax _log_softmax")
def softmax(builder: ModelBuilder, input: Value, dim: int, half_to_float: bool) -> View:
    operation = Operation.SOFTMAX if builder.node.name == "aten::_softmax.out" else Operation.LOG_SOFTMAX
    view = builder.floats(input).with_rank(max(input.rank, 1))
    return builder.reshaped(_softmax_along(builder, operation, view, dim % view.rank), builder.shape)


def _reduced(builder: ModelBuilder, operation: Operation, view: View, axes: Sequence[int]) -> View:
    """The axes stay, with size 1."""
    if not view.rank:
        return view
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(view.shape))
    options = (tuple(sorted(map(view.order.index, axes))), 1 if operation is Operation.MEAN else True)
    make = builder.operation if operation is Operation.REDUCE_SUM else builder.preserving
    return View(make(operation, in_order(shape, view.order), builder.arranged(view), *options), shape, view.order)


def _softmax_along(builder: ModelBuilder, operation: Operation, view: View, axis: int) -> View:
    """On the rows of a matrix, which is the form that every driver knows."""
    rows, order = builder.rows(view, axis)
    options = (1.0,) if operation is Operation.SOFTMAX else (1.0, 1)
    return View(builder.operation(operation, rows.shape, rows, *options), view.shape, order)
