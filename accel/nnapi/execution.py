"""Running a compilation, and waiting for it."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from ctypes import c_uint32, c_void_p
from typing import Any

from pte.accel.nnapi.codes import Duration, Result
from pte.accel.nnapi.compilation import Compilation
from pte.accel.nnapi.handle import Handle, held
from pte.accel.nnapi.library import Library, NnapiError, c_array, current_library, pinned, span
from pte.accel.nnapi.memory import Memory
from pte.accel.nnapi.operands import OperandType, type_struct

_NOT_MEASURED = 2**64 - 1


class Event(Handle):
    """Closing one that an execution gave waits for that execution."""

    _KIND = "Event"

    def __init__(self, sync_fence_fd: int) -> None:
        library = current_library()
        self._own(library, library.get("Event_createFromSyncFenceFd", sync_fence_fd))

    def wait(self) -> None:
        """Raises the execution's failure, if any."""
        self._call("wait")

    def get_sync_fence_fd(self) -> int:
        """A new descriptor, for the caller to close."""
        return self._get("getSyncFenceFd")


class Execution(Handle):
    """It keeps its buffers. A `type` gives dimensions that the model left open; a buffer of None omits an operand."""

    _KIND = "Execution"

    def __init__(self, compilation: Compilation) -> None:
        with held(compilation, Compilation) as address:
            self._own(compilation._library, compilation._library.get("Execution_create", address))
            self._depend_on(compilation)

    def set_input(self, index: int, buffer: Any, type: OperandType | None = None) -> None:
        self._set_buffer("setInput", index, buffer, type, writable=False)

    def set_output(self, index: int, buffer: Any, type: OperandType | None = None) -> None:
        self._set_buffer("setOutput", index, buffer, type, writable=True)

    def set_input_from_memory(
        self, index: int, memory: Memory, offset: int, length: int, type: OperandType | None = None
    ) -> None:
        self._set_memory("setInputFromMemory", index, memory, offset, length, type)

    def set_output_from_memory(
        self, index: int, memory: Memory, offset: int, length: int, type: OperandType | None = None
    ) -> None:
        self._set_memory("setOutputFromMemory", index, memory, offset, length, type)

    def enable_input_and_output_padding(self, enable: bool) -> None:
        self._call("enableInputAndOutputPadding", enable)

    def set_reusable(self, reusable: bool) -> None:
        self._call("setReusable", reusable)

    def set_measure_timing(self, measure: bool) -> None:
        self._call("setMeasureTiming", measure)

    def compute(self) -> None:
        self._call("compute")

    def start_compute(self) -> Event:
        return self._start("startCompute", ())

    def start_compute_with_dependencies(self, dependencies: Sequence[Event], duration: int = 0) -> Event:
        """`duration` is the most nanoseconds that it may take once the events have come; 0 is no limit."""
        with ExitStack() as stack:
            events = [stack.enter_context(held(event, Event)) for event in dependencies]
            arguments = (c_array(c_void_p, events), len(events), duration)
            return self._start("startComputeWithDependencies", dependencies, *arguments)

    def get_output_operand_dimensions(self, index: int) -> tuple[int, ...]:
        """Also after OUTPUT_INSUFFICIENT_SIZE, when it tells how large a buffer the output needs."""
        accept = [Result.OUTPUT_INSUFFICIENT_SIZE]
        dimensions = (c_uint32 * self._get("getOutputOperandRank", index, accept=accept))()
        if len(dimensions):
            self._call("getOutputOperandDimensions", index, dimensions, accept=accept)
        return tuple(dimensions)

    def get_duration(self, duration: Duration) -> int | None:
        """Nanoseconds, or None if they were not measured."""
        nanoseconds = self._get("getDuration", duration)
        return None if nanoseconds == _NOT_MEASURED else nanoseconds

    def _set_buffer(self, function: str, index: int, buffer: Any, type: OperandType | None, writable: bool) -> None:
        array = None if buffer is None else pinned(buffer, writable)
        self._call(function, index, type and type_struct(type), *span(array))
        self._shared.buffers.append(array)

    def _set_memory(
        self, function: str, index: int, memory: Memory, offset: int, length: int, type: OperandType | None
    ) -> None:
        with self._held(), held(memory, Memory) as address:
            self._call(function, index, type and type_struct(type), address, offset, length)
            self._depend_on(memory)

    def _start(self, function: str, dependencies: Sequence[Event], *args: Any) -> Event:
        with self._held():
            event = Event.__new__(Event)
            event._own(self._library, self._get(function, *args))
            event._shared.before_free.callback(_outwait, self._library, event.handle)
            for other in (self, *dependencies):
                event._depend_on(other)
        return event


def _outwait(library: Library, event: int) -> None:
    """The device uses the execution's buffers until it is done, whether or not anyone wants the result."""
    with suppress(NnapiError):
        library.call("Event_wait", event)
