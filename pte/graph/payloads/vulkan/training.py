"""Vulkan's operators for training on a device."""

from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads import layers
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.rows import Rows
from pte.graph.payloads.vulkan.quantized import four_bit_weight
from pte.plan.interface import TensorBounds

rows = Rows()


@rows.on("et_vk::linear_dW")
def _weight_gradient(emit: Composer, gradient: Value, input: Value) -> Value:
    gradient, input = (emit.reshape(rows, (-1, rows.shape[-1])) for rows in (gradient, input))
    return emit("mm", layers.transposed(emit, gradient), input)


@rows.on("et_vk::linear_q4gsw_backward")
def _input_gradient(
    emit: Composer, gradient: Value, packed: Value, scales: Value, group: int, *, result: TensorBounds
) -> Value:
    size = (gradient.bound[-1], int(result.sizes[-1]))
    return emit("matmul", gradient, four_bit_weight(emit, packed, scales, group, size, gradient.scalar_type))


@rows.on("et_vk::fused_ce")
def _cross_entropy(emit: Composer, logits: Value, labels: Value, count: float) -> list[Value]:
    """The loss and its gradient. A row with a negative label counts for nothing."""
    labels, logs = emit("unsqueeze_copy", emit.converted(labels, ScalarType.INT64), 1), emit("_log_softmax", logits, -1)
    is_label, is_ignored = (
        emit("eq.Tensor_out", labels, layers.positions(emit, logits.shape[1])),
        emit("lt.Scalar_out", labels, 0),
    )
    loss = emit("sum", emit("masked_fill.Scalar_out", logs, emit("logical_not", is_label), 0))
    gradient = emit("sub", emit("exp", logs), emit.converted(is_label, logits.scalar_type))
    return [emit("div", loss, -count), emit("div", emit("masked_fill.Scalar_out", gradient, is_ignored, 0), count)]


@rows.on("et_vk::adamw_step")
def _adamw(
    emit: Composer,
    weight: Value,
    mean: Value,
    variance: Value,
    gradient: Value,
    rate: float,
    mean_decay: float,
    variance_decay: float,
    eps: float,
    weight_decay: float,
    mean_correction: float,
    variance_correction: float,
) -> list[Value]:
    new_mean = emit("add", emit("mul", mean, mean_decay), gradient, 1 - mean_decay)
    new_variance = emit(
        "add", emit("mul", variance, variance_decay), emit("mul", gradient, gradient), 1 - variance_decay
    )
    deviation = emit("add", emit("sqrt", emit("div", new_variance, variance_correction)), eps)
    step = emit("div", emit("div", new_mean, mean_correction), deviation)
    results = [emit("add", emit("mul", weight, 1 - rate * weight_decay), step, -rate), new_mean, new_variance]
    for target, result in zip((weight, mean, variance), results):
        if emit.is_lasting(target):
            emit.update(target, result)
    return results
