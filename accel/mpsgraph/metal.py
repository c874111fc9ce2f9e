"""As much of Metal as running a graph takes: a device, its queues, buffers and events."""

import ctypes

import numpy as np

from pte.accel.mpsgraph import messages
from pte.accel.mpsgraph.arguments import checked, require
from pte.accel.mpsgraph.enums import ResourceOptions
from pte.accel.mpsgraph.foundation import text
from pte.accel.mpsgraph.objc import AUTORELEASE, Object, pool, runtime, send
from pte.core.dtypes import Array
from pte.core.errors import MemoryAllocationFailed, NotSupported


class CommandQueue(Object):
    """From `MetalDevice.new_command_queue`."""


class SharedEvent(Object):
    """From `MetalDevice.new_shared_event`, or `from_pointer` for an `id<MTLSharedEvent>` made elsewhere."""

    @property
    def signaled_value(self) -> int:
        return int(self._ask(messages.EVENT_VALUE))

    @signaled_value.setter
    def signaled_value(self, value: int) -> None:
        self._ask(messages.SET_EVENT_VALUE, checked(value, int, "value"))


class Buffer(Object):
    """Memory that the processor and the device share."""

    @property
    def length(self) -> int:
        return int(self._ask(messages.BUFFER_LENGTH))

    def contents(self) -> Array:
        """Its bytes, with no copy. The array has a reference of its own, so it outlasts `close`."""
        memory = (ctypes.c_char * self.length).from_address(self._ask(messages.BUFFER_CONTENTS))
        vars(memory)["owner"] = self.as_object()
        return np.frombuffer(memoryview(memory), np.uint8)


class MetalDevice(Object):
    """The system's default device."""

    def __init__(self) -> None:
        with pool():
            device = runtime().functions["MTLCreateSystemDefaultDevice"]()
            if not device:
                raise NotSupported("this system has no Metal device")
            send(device, AUTORELEASE)
            if not runtime().functions["MPSSupportsMTLDevice"](device):
                raise NotSupported("Metal Performance Shaders do not support this system's device")
            self._hold(device)

    @property
    def name(self) -> str:
        with pool():
            return text(send(self, messages.DEVICE_NAME))

    def new_command_queue(self) -> CommandQueue:
        with pool():
            return CommandQueue.from_pointer(send(self, messages.NEW_QUEUE))

    def new_shared_event(self) -> SharedEvent:
        with pool():
            return SharedEvent.from_pointer(send(self, messages.NEW_EVENT))

    def new_buffer(self, length: int) -> Buffer:
        length = checked(length, int, "length")
        require(length > 0, f"length must be positive, got {length}")
        with pool():
            fits = length <= send(self, messages.DEVICE_MAX_BUFFER)
            buffer = fits and send(self, messages.NEW_BUFFER, length, ResourceOptions.STORAGE_MODE_SHARED)
            if not buffer:
                raise MemoryAllocationFailed(f"the Metal device has no room for a buffer of {length:,} bytes")
            return Buffer.from_pointer(buffer)
