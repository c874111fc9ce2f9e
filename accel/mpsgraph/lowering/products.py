"""Linear layers, matrix products and attention."""

import math

from pte.accel.mpsgraph.builder import Builder, refuse_unless, shape_of
from pte.accel.mpsgraph.tensors import Tensor
from pte.graph.handlers import Handlers
from pte.graph.ir import Value

lowerings = Handlers()

# The framework's kernels have this many axes, so a longer batch is flattened.
_MAX_RANK = 4
# Users of the framework report wrong results from this depth on.
_BROKEN_DEPTH = 32767


@lowerings.on("linear")
def linear(builder: Builder, input: Value, weight: Value, bias: Value | None) -> Tensor:
    rows = builder.reshaped(builder.floats(input), (math.prod(input.bound[:-1]), input.bound[-1]))
    columns = builder.graph.transpose(builder.floats(weight), (1, 0))
    return builder.affine(_matrix_product(builder, rows, columns), None, bias)


@lowerings.on("mm bmm pte::matmul")
def product(builder: Builder, left: Value, right: Value) -> Tensor:
    return _multiplied(builder, builder.floats(left), builder.floats(right))


@lowerings.on("addmm")
def addmm(builder: Builder, bias: Value, left: Value, right: Value, beta: float, alpha: float) -> Tensor:
    result = builder.scaled(product(builder, left, right), alpha)
    # With a beta of zero, a NaN in the bias is ignored.
    return builder.graph.addition(result, builder.scaled(builder.floats(bias), beta)) if beta else result


@lowerings.on("pte::attention")
def attention(
    builder: Builder, query: Value, keys: Value, values: Value, mask: Value | None, scale: float, safe: bool
) -> Tensor:
    """Spelled out, since the framework's own needs macOS 15 and says nothing of a query that sees no key."""
    graph, last = builder.graph, query.rank - 1
    scores = _multiplied(builder, builder.scaled(builder.floats(query), scale), builder.floats(keys))
    scores = builder.affine(scores, None, mask)
    weights = graph.softmax(scores, last)
    if safe:
        is_blind = graph.equal(graph.reduction_maximum_with_nan(scores, [last]), builder.floats(-math.inf))
        weights = graph.select(is_blind, builder.floats(0), weights)
    return _multiplied(builder, weights, builder.floats(values))


def _multiplied(builder: Builder, *operands: Tensor) -> Tensor:
    """The batch is that of the node's output."""
    graph, batch = builder.graph, builder.output.bound[:-2]
    if builder.output.rank <= _MAX_RANK:
        return _matrix_product(builder, *operands)
    sizes = [shape_of(operand)[-2:] for operand in operands]
    stacks = [
        graph.reshape(graph.broadcast(operand, (*batch, *size)), (-1, *size)) for operand, size in zip(operands, sizes)
    ]
    return graph.reshape(_matrix_product(builder, *stacks), (*batch, sizes[0][0], sizes[1][1]))


def _matrix_product(builder: Builder, left: Tensor, right: Tensor) -> Tensor:
    refuse_unless(shape_of(left)[-1] < _BROKEN_DEPTH, f"a product's depth is {_BROKEN_DEPTH:,} or more")
    return builder.graph.matrix_multiplication(left, right)
