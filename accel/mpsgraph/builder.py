"""What a lowering works with: the graph under construction, and the tensor that each value has become."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pte.accel.mpsgraph.enums import FLOATS, DataType
from pte.accel.mpsgraph.graph import Graph
from pte.accel.mpsgraph.objc import Object
from pte.accel.mpsgraph.tensors import Tensor
from pte.core.dtypes import Array
from pte.core.errors import NotSupported
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Node, Value
from pte.graph.rewrites.folding import narrow_source

Kind = TypeVar("Kind", bound=Object)
Operand: TypeAlias = Value | float

_DATA_TYPES = {
    ScalarType[name]: DataType[name]
    for name in ("FLOAT32", "FLOAT16", "BOOL", "UINT8", "INT8", "INT16", "INT32", "INT64")
}


def refuse_unless(condition: object, reason: str) -> None:
    if not condition:
        raise NotSupported(reason)


def data_type(value: Value) -> DataType:
    refuse_unless(value.scalar_type in _DATA_TYPES, f"it has no {value.scalar_type}")
    return _DATA_TYPES[value.scalar_type]


def held_shape(value: Value) -> tuple[int, ...]:
    """A tensor of no axes is held with one, which every kernel of the framework takes."""
    return value.bound or (1,)


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    shape = tensor.shape
    assert shape is not None
    return shape


class GraphBuilder:
    """In a `rehearsal` every constant is a placeholder, so no weight is read. `scope` closes what it makes."""

    node: Node

    def __init__(self, scope: ExitStack, rehearsal: bool) -> None:
        self._scope, self._rehearsal = scope, rehearsal
        self.graph = self.keep(Graph())
        self._tensors: dict[Value, Tensor] = {}

    @property
    def output(self) -> Value:
        return self.node.output

    def keep(self, made: Kind) -> Kind:
        self._scope.callback(made.close)
        return made

    def tensor(self, value: Value) -> Tensor:
        """What no node has defined is a constant or an input."""
        if value not in self._tensors:
            kind = data_type(value)
            if value.constant is None or self._rehearsal:
                self._tensors[value] = self.graph.placeholder(held_shape(value), kind)
            else:
                # A float16 weight stays as small on the device.
                source = narrow_source(value.constant)
                held = source if source and source.scalar_type is ScalarType.FLOAT16 else value.constant
                tensor = self.constant(held.elements().reshape(held_shape(value)))
                self._tensors[value] = self.cast(tensor, data_type(value))
        return self._tensors[value]

    def constant(self, array: Array) -> Tensor:
        return self.graph.constant(np.ascontiguousarray(array))

    def floats(self, operand: Operand) -> Tensor:
        """In float32, which is how PyTorch computes on half precision too."""
        refuse_unless(data_type(self.output) in FLOATS, "it computes only on floats")
        if isinstance(operand, Value):
            return self.cast(self.tensor(operand), DataType.FLOAT32)
        return self.graph.constant_scalar_shaped(float(operand), [1], DataType.FLOAT32)

    def cast(self, tensor: Tensor, kind: DataType) -> Tensor:
        if tensor.data_type is kind:
            return tensor
        if kind is DataType.BOOL:
            return self.graph.not_equal(tensor, self.graph.constant_scalar_shaped(0, [1], tensor.data_type))
        return self.graph.cast(tensor, kind)

    def reshaped(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        return tensor if tensor.shape == tuple(shape) else self.graph.reshape(tensor, shape)

    def scaled(self, tensor: Tensor, factor: float) -> Tensor:
        return tensor if factor == 1 else self.graph.multiplication(tensor, self.floats(factor))

    def shifted(self, tensor: Tensor, bias: Value | None, trailing: int = 0) -> Tensor:
        """With that many of the tensor's axes after those that the bias covers."""
        if bias is None:
            return tensor
        return self.graph.addition(tensor, self.reshaped(self.floats(bias), (*held_shape(bias), *[1] * trailing)))

    def define(self, results: Any) -> None:
        """A lowering's results have the right elements in the right order. This gives them their types and shapes."""
        results = results if isinstance(results, list) else [results]
        refuse_unless(not any(self.node.outputs[len(results) :]), "one of its later results is read")
        for value, tensor in zip(self.node.outputs, results):
            if value is not None:
                self._tensors[value] = self.reshaped(self.cast(tensor, data_type(value)), held_shape(value))
