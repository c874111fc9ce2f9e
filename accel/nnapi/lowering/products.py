"""Linear layers and matrix products."""

import numpy as np

from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import Fuse, Operation
from pte.accel.nnapi.lowering.arithmetic import expanded
from pte.accel.nnapi.tensors import Tensor, View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.vocabulary import LINEAR

lowerings = Handlers()


@lowerings.on(LINEAR)
def linear(builder: ModelBuilder, input: Value, weight: Value, bias: Value | None) -> View:
    return fully_connected(
        builder, builder.floats(input), builder.floats(weight), biases(builder, bias, weight.bound[0])
    )


@lowerings.on("mm bmm matmul")
def matmul(builder: ModelBuilder, left: Value, right: Value) -> View:
    return _product(builder, builder.floats(left), builder.floats(right))


def biases(builder: ModelBuilder, bias: Value | None, count: int) -> Tensor:
    """NNAPI's layers cannot do without."""
    return builder.number(0, (count,)) if bias is None else builder.arranged(builder.floats(bias))


def fully_connected(builder: ModelBuilder, input: View, weight: View, bias: Tensor) -> View:
    rows, order = builder.rows(input, input.rank - 1)
    count, matrix = weight.shape[0], builder.arranged(weight, (0, 1))
    result = builder.operation(Operation.FULLY_CONNECTED, (rows.shape[0], count), rows, matrix, bias, Fuse.NONE)
    return View(result, (*input.shape[:-1], count), order)


def _product(builder: ModelBuilder, left: View, right: View) -> View:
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


def _stack(builder: ModelBuilder, view: View) -> Tensor:
    rows, columns = view.shape[-2:]
    return builder.shaped(
        builder.ordered(view, range(view.rank)), (view.tensor.size // (rows * columns), rows, columns)
    )
