"""What lowerings build with: operations that a feature level has, and the layout that each wants its operands in."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pte.accel.nnapi.codes import FeatureLevel, Operation, Type
from pte.accel.nnapi.tensors import FLOATS, MAX_RANK, ElementType, Sizes, Tensor, View, in_order, operand_shape
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value
from pte.graph.refusal import Refusal, require_float32

# Operations are numbered in the order of their arrival: the last of each level, from the least that is used.
_LEVEL_ENDS = {
    Operation.RESIZE_NEAREST_NEIGHBOR: FeatureLevel.LEVEL_3,
    Operation.RANK: FeatureLevel.LEVEL_4,
    Operation.PACK: FeatureLevel.LEVEL_6,
}
# These move bytes without regard to what they mean.
_MOVES = (Operation.RESHAPE, Operation.TRANSPOSE, Operation.STRIDED_SLICE, Operation.CONCATENATION, Operation.PAD_V2)
_AVERAGES = (Operation.MEAN, Operation.AVERAGE_POOL_2D, Operation.RESIZE_BILINEAR)
_MAX_OPERAND_BYTES = 2**32 - 1


class ModelBuilder:
    """`node` is the one being lowered. `shared` has the values that several nodes read, or that leave the region."""

    node: Node

    def __init__(self, level: int, shared: set[Value]) -> None:
        self.level = level
        self._shared_values = shared
        self._shared_tensors: set[Tensor] = set()
        self._views: dict[Value, View] = {}
        self._made: dict[object, Tensor] = {}

    @property
    def shape(self) -> Sizes:
        """Of the node's first output."""
        return self.node.output.bound

    def view(self, value: Value) -> View:
        """What no node has defined is a constant or an input."""
        if value not in self._views:
            tensor = self.leaf(value.constant or value, operand_shape(value.bound), element_type_of(value))
            self._views[value] = View.of(tensor, value.bound)
        return self._views[value]

    def floats(self, operand: Value | float) -> View:
        if not isinstance(operand, Value):
            return View.of(self.number(operand), ())
        require_float32(operand)
        return self.view(operand)

    def define(self, value: Value, view: View) -> None:
        if view.tensor.element_type.type is not element_type_of(value).type:
            raise Refusal(f"it does not convert to {value.scalar_type.name.lower()}")
        self._views[value] = view
        if value in self._shared_values:
            self._shared_tensors.add(view.tensor)

    def is_shared(self, tensor: Tensor) -> bool:
        return tensor in self._shared_tensors

    def leaf(self, source: Value | Constant, shape: Sizes, element_type: ElementType = FLOATS) -> Tensor:
        return self._made.setdefault((source, shape, element_type), _sized(Tensor(shape, element_type, source)))

    def number(self, number: float, shape: Sizes = (1,), element_type: ElementType = FLOATS) -> Tensor:
        if isinstance(number, complex):
            raise Refusal("it has no complex numbers")
        return self.leaf(
            Constant.computed(element_type.scalar_type, shape, np.full, shape, float(number)), shape, element_type
        )

    def require_level(self, level: FeatureLevel, what: str) -> None:
        if self.level < level:
            raise Refusal(f"{what} needs feature level {level.name[-1]}, which the device lacks")

    def operation(
        self, operation: Operation, shape: Sizes, *arguments: Any, element_type: ElementType | None = None
    ) -> Tensor:
        """The result has the first argument's element type, unless `element_type` says otherwise."""
        result = _sized(Tensor(shape, element_type or arguments[0].element_type, operation, arguments, (self.node,)))
        self.require_level(next(level for last, level in _LEVEL_ENDS.items() if operation <= last), operation.name)
        for tensor in (result, *arguments):
            if isinstance(tensor, Tensor):
                if tensor.element_type.type is Type.TENSOR_QUANT8_ASYMM_SIGNED:
                    self.require_level(FeatureLevel.LEVEL_4, "int8")
                if len(tensor.shape) > MAX_RANK:
                    raise Refusal(f"it has no tensors of more than {MAX_RANK} dimensions")
        # 1, 1.0 and True compare equal, yet are operands of different types.
        key = tuple(argument if isinstance(argument, Tensor) else repr(argument) for argument in arguments)
        return self._made.setdefault((operation, shape, result.element_type, key), result)

    def dequantized(self, integers: Tensor) -> Tensor:
        floats = self.operation(Operation.DEQUANTIZE, integers.shape, integers, element_type=FLOATS)
        floats.as_bytes = lambda element_type: integers if element_type == integers.element_type else None
        return floats

    def preserving(self, operation: Operation, shape: Sizes, tensor: Tensor, *options: Any) -> Tensor:
        """An operation that serves bytes as well as floats, if both sides have one scale and zero point."""
        result = self.operation(operation, shape, tensor, *options)
        if tensor.as_bytes:
            result.as_bytes = partial(self._preserving_bytes, result)
        return result

    def moved(self, operation: Operation, shape: Sizes, tensor: Tensor, *options: Any) -> Tensor:
        """An operation that only moves elements. It moves bytes rather than their floats."""
        if integers := tensor.dequantized_from:
            return self.dequantized(self.moved(operation, shape, integers, *options))
        return self.preserving(operation, shape, tensor, *options)

    def retyped(self, tensor: Tensor, element_type: ElementType) -> Tensor:
        """The same bytes under another scale: an input's are unknown until something reads it."""
        if tensor.element_type == element_type:
            return tensor
        if not isinstance(tensor.source, Operation):
            return self.leaf(tensor.source, tensor.shape, element_type)
        if tensor.source not in _MOVES:
            raise Refusal("it reads bytes with another scale than they were written with")
        arguments = (
            self.retyped(item, element_type) if isinstance(item, Tensor) else item for item in tensor.arguments
        )
        return self.operation(tensor.source, tensor.shape, *arguments)

    def shaped(self, tensor: Tensor, shape: Sizes) -> Tensor:
        if tensor.source is Operation.RESHAPE and tensor.shape != shape:
            tensor = tensor.arguments[0]
        if tensor.shape == shape:
            return tensor
        if isinstance(tensor.source, Constant):
            return self.leaf(tensor.source, shape, tensor.element_type)
        return self.moved(Operation.RESHAPE, shape, tensor, shape)

    def ordered(self, view: View, order: Sequence[int]) -> Tensor:
        """A tensor, of any shape, whose elements run in that order."""
        tensor, (sizes, axes) = view.tensor, _simplest_transpose(view, order)
        if len(axes) < 2:
            return tensor
        if view.rank <= MAX_RANK:
            # These need no reshape on either side.
            sizes, axes = in_order(view.shape, view.order), tuple(map(view.order.index, order))
        shape = in_order(sizes, axes)
        if isinstance(source := tensor.source, Constant):
            turned = Constant.computed(source.scalar_type, shape, _transposed, source, sizes, axes)
            return self.leaf(turned, operand_shape(shape), tensor.element_type)
        return self.moved(Operation.TRANSPOSE, shape, self.shaped(tensor, sizes), axes)

    def arranged(self, view: View, order: Sizes | None = None) -> Tensor:
        """A tensor with the view's axes in that order, by default the one that they have."""
        order = view.order if order is None else order
        return self.shaped(self.ordered(view, order), in_order(view.shape, order) or (1,))

    def rows(self, view: View, axis: int) -> tuple[Tensor, Sizes]:
        """A matrix with that axis along its rows, and the order of axes that this gives."""
        order, length = (*(other for other in view.order if other != axis), axis), view.shape[axis]
        return self.shaped(self.ordered(view, order), (view.tensor.size // length, length)), order

    def reshaped(self, view: View, shape: Sizes) -> View:
        old, new = ([axis for axis, size in enumerate(sizes) if size > 1] for sizes in (view.shape, shape))
        if in_order(view.shape, tuple(old)) != in_order(shape, tuple(new)):
            return View.of(self.ordered(view, range(view.rank)), shape)
        # Only axes of size 1 come and go, so the layout can stay.
        moved = iter(new[old.index(axis)] for axis in view.order if axis in old)
        return View(view.tensor, shape, tuple(next(moved) if size > 1 else axis for axis, size in enumerate(shape)))

    def fused(self, tensor: Tensor, **changes: Any) -> Tensor:
        """A variant of an operation, which does the present node's work too."""
        return replace(tensor, nodes=(*tensor.nodes, self.node), **changes)

    def _preserving_bytes(self, floats: Tensor, element_type: ElementType) -> Tensor | None:
        assert isinstance(floats.source, Operation)
        source, *options = floats.arguments
        # Rounding before an average is not rounding after it.
        is_exact = source.dequantized_from or floats.source not in _AVERAGES
        integers = source.quantized(element_type) if is_exact else None
        return integers and self.operation(floats.source, floats.shape, integers, *options)


def element_type_of(value: Value) -> ElementType:
    return FLOATS if value.scalar_type is ScalarType.FLOAT32 else ElementType.of_bytes(value.scalar_type, 1, 0)


def _sized(tensor: Tensor) -> Tensor:
    if tensor.size * tensor.element_type.scalar_type.itemsize > _MAX_OPERAND_BYTES:
        raise Refusal("a tensor has 4 GiB or more")
    return tensor


def _simplest_transpose(view: View, order: Sequence[int]) -> tuple[Sizes, Sizes]:
    """Sizes and a permutation of them, with no axes of size 1, and with those that stay neighbours joined."""
    now, wanted = ([axis for axis in axes if view.shape[axis] > 1] for axes in (view.order, order))
    groups: list[list[int]] = []
    for axis in now:
        if groups and wanted.index(axis) == wanted.index(groups[-1][-1]) + 1:
            groups[-1].append(axis)
        else:
            groups.append([axis])
    sizes = tuple(math.prod(view.shape[axis] for axis in group) for group in groups)
    return sizes, tuple(sorted(range(len(groups)), key=lambda index: wanted.index(groups[index][0])))


def _transposed(array: Any, sizes: Sizes, axes: Sizes) -> Any:
    return array.reshape(sizes).transpose(axes)
