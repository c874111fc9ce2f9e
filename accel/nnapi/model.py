"""A graph of operands and operations."""

from collections.abc import Sequence
from ctypes import c_bool
from typing import Any

from pte.accel.nnapi.codes import MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES, Operation, Result
from pte.accel.nnapi.discovery import Device, device_list
from pte.accel.nnapi.handle import Handle, held
from pte.accel.nnapi.library import NnapiError, current_library, pinned, span, uint32s
from pte.accel.nnapi.memory import Memory
from pte.accel.nnapi.operands import OperandType, channels_struct, type_struct


class Model(Handle):
    """Once NNAPI has refused a step of building it, it is not valid and cannot be finished."""

    _KIND = "Model"

    def __init__(self) -> None:
        library = current_library()
        self._own(library, library.get("Model_create"))
        self._operands = self._operations = 0
        self._is_whole, self._is_finished, self._is_relaxed = True, False, False

    @property
    def is_valid(self) -> bool:
        return self._is_whole and super().is_valid

    @property
    def is_relaxed(self) -> bool:
        return self._is_relaxed

    def add_operand(self, type: OperandType) -> int:
        """Returns its index."""
        index, channels = self._operands, type.channel_quant and channels_struct(type.channel_quant)
        self._build("addOperand", type_struct(type))
        self._operands += 1
        if channels is not None:
            self._build("setOperandSymmPerChannelQuantParams", index, channels)
        return index

    def set_operand_value(self, index: int, buffer: Any) -> None:
        """None leaves an optional operand out. A buffer of over 128 bytes is not copied, and must not change."""
        array = None if buffer is None else pinned(buffer)
        self._build("setOperandValue", index, *span(array))
        if array is not None and array.size > MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES:
            self._shared.buffers.append(array)

    def set_operand_value_from_memory(self, index: int, memory: Memory, offset: int, length: int) -> None:
        with self._held(), held(memory, Memory) as address:
            self._build("setOperandValueFromMemory", index, address, offset, length)
            self._depend_on(memory)

    def add_operation(self, operation: Operation, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self._build("addOperation", operation, len(inputs), uint32s(inputs), len(outputs), uint32s(outputs))
        self._operations += 1

    def identify_inputs_and_outputs(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self._build("identifyInputsAndOutputs", len(inputs), uint32s(inputs), len(outputs), uint32s(outputs))

    def relax_computation_float32_to_float16(self, relax: bool) -> None:
        self._call("relaxComputationFloat32toFloat16", relax)
        self._is_relaxed = bool(relax)

    def finish(self) -> None:
        if not self._is_whole:
            raise NnapiError(
                "a model cannot be finished after a step of building it failed: BAD_STATE", Result.BAD_STATE
            )
        self._build("finish")
        self._is_finished = True

    def get_supported_operations(self, devices: Sequence[Device]) -> list[bool]:
        """For each operation of a finished model, in the order of adding, whether any of the devices runs it."""
        supported = (c_bool * self._operations)()
        self._call("getSupportedOperationsForDevices", *device_list(devices), supported)
        return list(supported)

    def _build(self, function: str, *args: Any) -> None:
        try:
            self._call(function, *args)
        except NnapiError:
            self._is_whole = self._is_finished
            raise
