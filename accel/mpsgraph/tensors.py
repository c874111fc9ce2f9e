"""A graph's symbolic tensors and its operations."""

from collections.abc import Callable
from typing import Any

from pte.accel.mpsgraph import messages
from pte.accel.mpsgraph.arguments import Shape, Type
from pte.accel.mpsgraph.enums import DataType
from pte.accel.mpsgraph.foundation import numbers, text
from pte.accel.mpsgraph.objc import Object, class_named, pool, send
from pte.core.record import record


@record(eq=False)
class Origin:
    """How a tensor was made, so that checks which lacked a shape can be made when the graph is fed.

    `args` has an `Origin` for each tensor. `type` is None while a size is unknown. `serial` orders a graph's origins.
    """

    serial: int
    name: str
    rule: Callable[..., Any]
    args: tuple[Any, ...]
    index: int
    type: Type | None


class Part(Object):
    """What belongs to a graph, keeps it alive, and is closed with it."""

    _graph: Any
    _origin: Origin | None = None


class Operation(Part):
    @property
    def name(self) -> str:
        with pool():
            return text(send(self, messages.OPERATION_NAME))

    def as_variable(self) -> "VariableOp | None":
        is_variable = self._ask(messages.IS_KIND_OF, class_named("MPSGraphVariableOp"))
        found: VariableOp | None = self._graph._part(VariableOp, self.pointer) if is_variable else None
        return found


class VariableOp(Operation):
    @property
    def shape(self) -> Shape:
        with pool():
            return numbers(send(self, messages.VARIABLE_SHAPE))

    @property
    def data_type(self) -> DataType:
        return DataType(self._ask(messages.VARIABLE_TYPE))

    def as_operation(self) -> Operation:
        found: Operation = self._graph._part(Operation, self.pointer)
        return found


class Tensor(Part):
    _origin: Origin

    @property
    def shape(self) -> Shape | None:
        """None if it has no rank yet, and -1 for a size that is not known yet."""
        if self._origin.type is not None:
            return self._origin.type.shape
        with pool():
            sizes = send(self, messages.TENSOR_SHAPE)
            return numbers(sizes) if sizes else None

    @property
    def data_type(self) -> DataType:
        known = self._origin.type
        return known.data_type if known else DataType(self._ask(messages.TENSOR_TYPE))

    @property
    def operation(self) -> Operation:
        with pool():
            found: Operation = self._graph._part(Operation, send(self, messages.TENSOR_OPERATION), self._origin)
            return found
