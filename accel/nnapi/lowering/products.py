"""Linear layers, matrix products and attention."""

import numpy as np

from pte.accel.nnapi.builder import Builder
from pte.accel.nnapi.codes import Fuse, Operation
from pte.accel.nnapi.lowering.arithmetic import add, binary, clamped, expanded, multiply
from pte.accel.nnapi.lowering.reductions import reduced, softmax_along
from pte.accel.nnapi.tensors import Tensor, View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.vocabulary import LINEAR

lowerings = Handlers()

_LOWEST = float(np.finfo(np.float32).min)


@lowerings.on(LINEAR)
def linear(builder: Builder, input: Value, weight: Value, bias: Value | None) -> View:
    return fully_connected(
        builder, builder.floats(input), builder.floats(weight), biases(builder, bias, weight.bound[0])
    )


@lowerings.on("mm bmm pte::matmul")
def matmul(builder: Builder, left: Value, right: Value) -> View:
    return _product(builder, builder.floats(left), builder.floats(right))


@lowerings.on("addmm")
def addmm(builder: Builder, bias: Value, left: Value, right: Value, beta: float, alpha: float) -> View:
    result = multiply(builder, matmul(builder, left, right), alpha)
    return add(builder, result, multiply(builder, builder.floats(bias), beta)) if beta else result


@lowerings.on("pte::attention")
def attention(
    builder: Builder, query: Value, keys: Value, values: Value, mask: Value | None, scale: float, safe: bool
) -> View:
    scores = _product(builder, multiply(builder, builder.floats(query), scale), builder.floats(keys))
    visible: View | float = 1
    if mask is not None:
        shifts = builder.floats(mask)
        if safe:
            shifts, visible = _without_hidden_rows(builder, shifts)
        scores = add(builder, scores, shifts)
    weights = softmax_along(builder, Operation.SOFTMAX, scores, scores.rank - 1)
    return multiply(builder, _product(builder, weights, builder.floats(values)), visible)


def biases(builder: Builder, bias: Value | None, count: int) -> Tensor:
    """NNAPI's layers cannot do without."""
    return builder.number(0, (count,)) if bias is None else builder.arranged(builder.floats(bias))


def fully_connected(builder: Builder, input: View, weight: View, bias: Tensor) -> View:
    rows, order = builder.rows(input, input.rank - 1)
    count, matrix = weight.shape[0], builder.arranged(weight, (0, 1))
    result = builder.operation(Operation.FULLY_CONNECTED, (rows.shape[0], count), rows, matrix, bias, Fuse.NONE)
    return View(result, (*input.shape[:-1], count), order)


def _product(builder: Builder, left: View, right: View) -> View:
    depth, columns = right.shape[-2:]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = (*batch, left.shape[-2], columns)
    if right.tensor.size == depth * columns:
        weight = builder.reshaped(right, (depth, columns)).permuted((1, 0))
        return fully_connected(builder, left, weight, biases(builder, None, columns)).with_rank(len(shape))
    # BATCH_MATMUL does not broadcast.
    first, second = (_stack(builder, expanded(builder, view, (*batch, *view.shape[-2:]))) for view in (left, right))
    return View.of(
        builder.operation(Operation.BATCH_MATMUL, (*first.shape[:2], columns), first, second, False, False), shape
    )


def _stack(builder: Builder, view: View) -> Tensor:
    rows, columns = view.shape[-2:]
    return builder.shaped(
        builder.ordered(view, range(view.rank)), (view.tensor.size // (rows * columns), rows, columns)
    )


def _without_hidden_rows(builder: Builder, mask: View) -> tuple[View, View]:
    """The mask with zeros for each row that is all -inf, whose softmax would be NaN; and 0 for those rows, else 1."""
    peaks = reduced(builder, Operation.REDUCE_MAX, mask, [mask.rank - 1])
    # Any finite peak ends far above 1.
    lifted = add(builder, multiply(builder, peaks, 0.25), -_LOWEST / 2)
    visible = lifted.holding(clamped(builder, lifted.tensor, 0, 1))
    floors = multiply(builder, multiply(builder, visible, _LOWEST), 2)
    return binary(builder, Operation.MAXIMUM, mask, floors), visible
