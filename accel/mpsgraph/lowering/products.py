"""Linear layers and matrix products."""

import math

from pte.accel.mpsgraph.builder import GraphBuilder, refuse_unless, shape_of
from pte.accel.mpsgraph.tensors import Tensor
from pte.graph.handlers import Handlers
from pte.graph.ir import Value

lowerings = Handlers()

# The framework's kernels have this many axes, so a longer batch is flattened.
_MAX_RANK = 4
# Users of the framework report wrong results from this depth on.
_BROKEN_DEPTH = 32767


@lowerings.on("linear")
def linear(builder: GraphBuilder, input: Value, weight: Value, bias: Value | None) -> Tensor:
    rows = builder.reshaped(builder.floats(input), (math.prod(input.bound[:-1]), input.bound[-1]))
    columns = builder.graph.transpose(builder.floats(weight), (1, 0))
    return builder.shifted(_matrix_product(builder, rows, columns), bias)


@lowerings.on("mm bmm matmul")
def product(builder: GraphBuilder, left: Value, right: Value) -> Tensor:
    return _multiplied(builder, builder.floats(left), builder.floats(right))


def _multiplied(builder: GraphBuilder, *operands: Tensor) -> Tensor:
    """The batch is that of the node's output."""
    graph, batch = builder.graph, builder.output.bound[:-2]
    if builder.output.rank <= _MAX_RANK:
        return _matrix_product(builder, *operands)
    sizes = [shape_of(operand)[-2:] for operand in operands]
    stacks = [
        graph.reshape(graph.broadcast(operand, (*batch, *size)), (-1, *size)) for operand, size in zip(operands, sizes)
    ]
    return graph.reshape(_matrix_product(builder, *stacks), (*batch, sizes[0][0], sizes[1][1]))


def _matrix_product(builder: GraphBuilder, left: Tensor, right: Tensor) -> Tensor:
    refuse_unless(shape_of(left)[-1] < _BROKEN_DEPTH, f"a product's depth is {_BROKEN_DEPTH:,} or more")
    return builder.graph.matrix_multiplication(left, right)
