"""MIL's reductions, norms and orderings."""

import math

from pte.core.layout import inverse
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.kernels.checks import Checks
from pte.kernels.symbolic import Dim, product

rows = Rows()


def _add_reduction(kind: str, name: str, *before: int) -> None:
    @rows.on(kind)
    def row(emit: MilComposer, x: Value, axes: list[int] | None = None, keep_dims: bool = False) -> Value:
        return emit(name, x, *before, Checks.reduced(axes, x.rank), keep_dims)


def _add_search(kind: str, name: str) -> None:
    @rows.on(kind)
    def row(emit: MilComposer, x: Value, axis: int = -1, keep_dims: bool = False) -> Value:
        return emit(name, x, axis, keep_dims, to=ScalarType.INT64)


_add_reduction("reduce_sum", "sum.IntList_out")
_add_reduction("reduce_mean", "mean")
_add_reduction("reduce_max", "amax")
_add_reduction("reduce_min", "amin")
_add_reduction("reduce_l2_norm", "linalg_vector_norm", 2)
_add_search("reduce_argmax", "argmax")
_add_search("reduce_argmin", "argmin")


@rows.on("reduce_prod")
def _product(emit: MilComposer, x: Value, axes: list[int] | None = None, keep_dims: bool = False) -> Value:
    for axis in reversed(Checks.reduced(axes, x.rank)):
        x = emit("prod.int_out", x, axis, keep_dims)
    return x


@rows.on("reduce_log_sum_exp")
def _log_sum_exp(emit: MilComposer, x: Value, axes: list[int] | None = None, keep_dims: bool = False) -> Value:
    axes = Checks.reduced(axes, x.rank)
    peaks = emit("amax", x, axes, True)
    peaks = emit("masked_fill.Scalar_out", peaks, emit("isinf", peaks), 0)
    logs = emit("log", emit("sum.IntList_out", emit("exp", emit("sub", x, peaks)), axes, keep_dims))
    return emit("add", logs, emit.reshape(peaks, logs.shape))


@rows.on("cumsum")
def _running_sum(emit: MilComposer, x: Value, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Value:
    axis = Checks.axis(axis, x.rank)
    sums = emit("cumsum", emit("flip", x, [axis]) if reverse else x, axis)
    if exclusive:
        sums = emit("slice_copy.Tensor_out", emit.pad(sums, [(1, 0), *[(0, 0)] * (x.rank - 1 - axis)], 0), axis, 0, -1)
    return emit("flip", sums, [axis]) if reverse else sums


@rows.on("softmax")
def _softmax(emit: MilComposer, x: Value, axis: int = -1) -> Value:
    return emit("_softmax", x, axis)


@rows.on("layer_norm")
def _layer_norm(
    emit: MilComposer,
    x: Value,
    axes: list[int] | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    epsilon: float = 1e-5,
) -> Value:
    axes = Checks.axes(axes, x.rank)
    order = [*(axis for axis in range(x.rank) if axis not in axes), *axes]
    sizes = [x.shape[axis] for axis in axes]
    return emit.permute(emit("native_layer_norm", emit.permute(x, order), sizes, gamma, beta, epsilon), inverse(order))


@rows.on("batch_norm")
def _batch_norm(
    emit: MilComposer,
    x: Value,
    mean: Value,
    variance: Value,
    gamma: Value | None = None,
    beta: Value | None = None,
    epsilon: float = 1e-5,
) -> Value:
    return emit("_native_batch_norm_legit_no_training", x, gamma, beta, mean, variance, 0.0, epsilon)


@rows.on("instance_norm")
def _instance_norm(
    emit: MilComposer, x: Value, gamma: Value | None = None, beta: Value | None = None, epsilon: float = 1e-5
) -> Value:
    batch, channels, *spatial = x.shape
    return emit("native_group_norm", x, gamma, beta, batch, channels, product(spatial), channels, epsilon)


@rows.on("argsort")
def _argsort(emit: MilComposer, x: Value, axis: int = -1, ascending: bool = False) -> Value:
    return emit.many("sort.values_stable", x, True, axis, not ascending)[1]


@rows.on("topk")
def _top(emit: MilComposer, x: Value, k: Dim = 1, axis: int = -1, ascending: bool = False) -> list[Value]:
    return emit.many("topk.values", x, k, axis, not ascending, True)


@rows.on("non_maximum_suppression")
def _suppression(
    emit: MilComposer,
    boxes: Value,
    scores: Value,
    iou_threshold: float,
    max_boxes: int,
    score_threshold: float | None = None,
    per_class_suppression: bool = False,
) -> list[Value]:
    """Since iOS 17 there is no threshold for scores, and the boxes run along the last axis."""
    order = [0, 2, 1] if score_threshold is None else [0, 1, 2]
    boxes, scores = emit.permute(boxes, order), emit.permute(scores, order)
    limits = (iou_threshold, -math.inf if score_threshold is None else score_threshold, max_boxes)
    kept = emit("pte::suppress_overlaps", boxes, scores, *limits, per_class_suppression)
    places = emit("unsqueeze_copy", kept, 2)
    is_padding = emit("lt.Scalar_out", places, 0)
    results = []
    for table in (boxes, scores):
        index = emit("expand_copy", emit("clamp", places, 0, None), [-1, -1, table.shape[2]])
        results.append(
            emit.permute(emit("masked_fill.Scalar_out", emit("gather", table, 1, index, False), is_padding, 0), order)
        )
    return [*results, kept, emit("sum.IntList_out", emit("ge.Scalar_out", kept, 0), [1], False, to=ScalarType.INT64)]
