"""Tensor data, which a graph is fed and gives back, and the types that describe it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.accel.mpsgraph import messages
from pte.accel.mpsgraph.arguments import Shape, Type, checked, filled_by, instance, require, type_of
from pte.accel.mpsgraph.enums import DataType, data_type_of, dtype_of
from pte.accel.mpsgraph.foundation import numbers, send_boxed
from pte.accel.mpsgraph.metal import Buffer, MetalDevice
from pte.accel.mpsgraph.objc import Object, pool, send
from pte.core.dtypes import Array
from pte.core.record import cached_property


class GraphType(Object):
    """The base of the framework's types."""


class ShapedType(GraphType):
    """A shape of None has no rank."""

    def __init__(self, shape: Sequence[int] | None, data_type: DataType) -> None:
        type = type_of(() if shape is None else shape, data_type)
        with pool():
            self._hold(send_boxed(None, messages.SHAPED_TYPE, None if shape is None else type.shape, type.data_type))

    @property
    def shape(self) -> Shape | None:
        with pool():
            sizes = send(self, messages.SHAPED_TYPE_SHAPE)
            return numbers(sizes) if sizes else None

    @property
    def data_type(self) -> DataType:
        return DataType(self._ask(messages.SHAPED_TYPE_TYPE))

    def as_graph_type(self) -> GraphType:
        return GraphType.from_pointer(self.pointer)


class TensorData(Object):
    """Row-major elements on a device. The constructor copies them from any buffer."""

    def __init__(self, device: MetalDevice, data: Any, shape: Sequence[int], data_type: DataType) -> None:
        data = checked(data, bytes, "data")
        type = filled_by(data, type_of(shape, data_type))
        instance(device, MetalDevice, "device")
        with pool():
            holder = send(None, messages.GRAPH_DEVICE, device)
            self._hold(send_boxed(None, messages.DATA_FROM_BYTES, holder, data, type.shape, type.data_type))

    @classmethod
    def from_array(cls, device: MetalDevice, array: Array) -> "TensorData":
        array = np.asarray(array)
        return cls(device, array, array.shape, data_type_of(array.dtype))

    @classmethod
    def from_buffer(cls, buffer: Buffer, shape: Sequence[int], data_type: DataType) -> "TensorData":
        """The start of the buffer, with no copy."""
        type, length = type_of(shape, data_type), instance(buffer, Buffer, "buffer").length
        require(type.nbytes <= length, f"{type} takes {type.nbytes} bytes, and the buffer has {length}")
        with pool():
            return cls.from_pointer(send_boxed(None, messages.DATA_FROM_BUFFER, buffer, type.shape, type.data_type))

    @property
    def shape(self) -> Shape:
        return self._type.shape

    @property
    def data_type(self) -> DataType:
        return self._type.data_type

    def to_array(self) -> Array:
        return self._read().view(dtype_of(self.data_type)).reshape(self.shape)

    def to_bytes(self) -> bytes:
        return self._read().tobytes()

    @cached_property
    def _type(self) -> Type:
        with pool():
            return Type(numbers(send(self, messages.DATA_SHAPE)), DataType(send(self, messages.DATA_TYPE)))

    def _read(self) -> Array:
        copy = np.empty(self._type.nbytes, np.uint8)
        with pool():
            if copy.size:
                send(send(self, messages.DATA_ARRAY), messages.READ_BYTES, copy.ctypes.data, None)
        return copy
