"""Attention as the exporter takes it apart, with each choice that exporters and models make."""

import math

import numpy as np

from tests.accel.tracing import TAILS


def batched_product(net, left, right):
    """`matmul`: the batch axes are flattened around a `bmm`."""
    if left.rank == 3:
        return net.call("bmm", left, right)
    (*batch, rows, depth), (*_, columns) = net.sizes(left), net.sizes(right)
    count = math.prod(left.shape[:-2])
    flat = [net.call("view_copy", left, [count, rows, depth]), net.call("view_copy", right, [count, depth, columns])]
    return net.call("view_copy", net.call("bmm", *flat), [*batch, rows, columns])


def operands(net, rows=(1, 2, 5, 6, 7, 25, 50), lengths=TAILS):
    batch = net.pick([2, 3], [1, 1], [2], [1])
    rows, length, depth, value_depth = net.size(*rows), net.size(*lengths), net.pick(*TAILS), net.pick(*TAILS, 130)
    query, keys = net.operand([*batch, rows, depth]), net.operand([*batch, length, depth])
    keys = net.call("permute_copy", keys, [*range(len(batch)), -1, -2])
    return query, keys, net.operand([*batch, length, value_depth]), [*batch, rows, length]


def scaled_scores(net, query, keys):
    scale = query.shape[-1] ** -0.5
    place = net.pick("operands", "scores", "divisor", "tensor")
    if place == "operands":
        return batched_product(net, *(net.call("mul.Scalar_out", x, scale**0.5) for x in (query, keys)))
    scores = batched_product(net, query, keys)
    if place == "tensor":
        return net.call("mul", scores, net.constant(np.float32(scale)))
    return net.call(
        *(["mul.Scalar_out", scores, scale] if place == "scores" else ["div.Scalar_out", scores, 1 / scale])
    )


def masked(net, scores, shape):
    """The mask hides about half the keys, so a short row is often hidden altogether."""
    hidden = net.operand(net.broadcastable(shape), "bool")
    mask = net.call("where.self_out", hidden, net.constant(np.float32(-np.inf)), net.operand([]))
    # A dynamic batch might be 1 and broadcast to the mask's, so it cannot be proved the same.
    if mask.dynamic or (scores.dynamic and math.prod(mask.shape[:-1]) > 1):
        mask = net.call("expand_copy", mask, net.sizes(scores), False)
    return net.call("add", scores, mask, 1)


def guarded(net, scores, weights, fill=0, limit=-np.inf, axis=-1):
    """Zeros for a row that is hidden altogether."""
    visible = net.call("logical_not", net.call("eq.Scalar_out", scores, limit))
    hidden = net.call("logical_not", net.call("any", visible, axis, True))
    return net.call("where.self_out", hidden, net.call("full_like", weights, fill, None, dtype="float32"), weights)


def attention(net, **sizes):
    query, keys, values, shape = operands(net, **sizes)
    scores = scaled_scores(net, query, keys)
    if net.flag():
        scores = masked(net, scores, shape)
    weights = net.call("_softmax", scores, -1, False)
    return batched_product(net, guarded(net, scores, weights) if net.flag() else weights, values)


def is_fused(steps):
    return any("aten::_softmax.out" in step.operators and "aten::bmm.out" in step.operators for step in steps)
