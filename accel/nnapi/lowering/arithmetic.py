"""Elementwise operations on views, from which the lowerings compose what NNAPI lacks."""

import math
from functools import partial
from typing import Any

import numpy as np

from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import Fuse, Operation
from pte.accel.nnapi.tensors import FLOATS, ElementType, Sizes, Tensor, View, in_order, operand_shape

_FUSING = (Operation.ADD, Operation.SUB, Operation.MUL, Operation.DIV)
_ACTIVATIONS = {
    (0.0, math.inf): (Fuse.RELU, Operation.RELU),
    (-1.0, 1.0): (Fuse.RELU1, Operation.RELU1),
    (0.0, 6.0): (Fuse.RELU6, Operation.RELU6),
}


def unary(builder: ModelBuilder, operation: Operation, view: View, *options: Any) -> View:
    return view.holding(builder.operation(operation, view.tensor.shape, view.tensor, *options))


def binary(builder: ModelBuilder, operation: Operation, left: View | float, right: View | float) -> View:
    """In the layout of the largest operand that is not a constant."""
    views = [item if isinstance(item, View) else builder.floats(item) for item in (left, right)]
    shape = np.broadcast_shapes(*(view.shape for view in views))
    views = [view.with_rank(len(shape)) for view in views]
    lead = max(views, key=lambda view: (not view.is_constant, view.tensor.size))
    if all(view.shape == shape or view.tensor.size == 1 for view in views):
        sizes = lead.tensor.shape if lead.shape == shape else operand_shape(in_order(shape, lead.order))
        tensors = [
            builder.shaped(builder.ordered(view, lead.order), sizes if view.shape == shape else (1,)) for view in views
        ]
    else:
        sizes, tensors = in_order(shape, lead.order), [builder.arranged(view, lead.order) for view in views]
    result = builder.operation(operation, sizes, *tensors, *[Fuse.NONE] * (operation in _FUSING))
    if operation in (Operation.ADD, Operation.SUB, Operation.MUL):
        result.as_bytes = partial(_on_bytes, builder, operation, result)
    return View(result, shape, lead.order)


def add(builder: ModelBuilder, left: View | float, right: View | float) -> View:
    return binary(builder, Operation.ADD, left, right)


def multiply(builder: ModelBuilder, left: View, right: View | float) -> View:
    return left if right == 1 else binary(builder, Operation.MUL, left, right)


def expanded(builder: ModelBuilder, view: View, shape: Sizes) -> View:
    view = view.with_rank(len(shape))
    if view.shape == shape:
        return view
    counts = tuple(size // present for size, present in zip(shape, view.shape))
    return multiply(builder, view, View.of(builder.number(1, operand_shape(counts)), counts))


def clamped(builder: ModelBuilder, tensor: Tensor, low: float, high: float) -> Tensor:
    """Floats or bytes, between real numbers. Where it can, the operation that made them does this too."""
    if (low, high) not in _ACTIVATIONS:
        result = tensor
        for operation, bound, idle in ((Operation.MAXIMUM, low, -math.inf), (Operation.MINIMUM, high, math.inf)):
            if bound != idle:
                result = bounded(builder, operation, result, _element(bound, tensor.element_type))
    else:
        fuse, operation = _ACTIVATIONS[low, high]
        if any(item is Fuse.NONE for item in tensor.arguments) and not builder.is_shared(tensor):
            arguments = tuple(fuse if item is Fuse.NONE else item for item in tensor.arguments)
            result = builder.fused(tensor, arguments=arguments, as_bytes=None)
        else:
            result = builder.operation(operation, tensor.shape, tensor)
    if tensor.as_bytes and result is not tensor:
        result.as_bytes = lambda element_type: (
            (integers := tensor.quantized(element_type)) and clamped(builder, integers, low, high)
        )
    return result


def bounded(builder: ModelBuilder, operation: Operation, tensor: Tensor, element: float) -> Tensor:
    return builder.operation(operation, tensor.shape, tensor, builder.number(element, element_type=tensor.element_type))


def _element(number: float, element_type: ElementType) -> float:
    if element_type == FLOATS:
        return number
    return float(
        np.clip(np.rint(number / element_type.scale) + element_type.zero, element_type.range[0], element_type.range[-1])
    )


def _on_bytes(builder: ModelBuilder, operation: Operation, floats: Tensor, element_type: ElementType) -> Tensor | None:
    left, right = (tensor.dequantized_from for tensor in floats.arguments[:2])
    if not (left and right and left.element_type.type is right.element_type.type is element_type.type):
        return None
    if operation is Operation.MUL and element_type.scale <= left.element_type.scale * right.element_type.scale:
        return None
    return builder.operation(operation, floats.shape, left, right, Fuse.NONE, element_type=element_type)
