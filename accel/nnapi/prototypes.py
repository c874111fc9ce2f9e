"""The C side of NNAPI: its two structs, and the prototype of each function that the binding calls."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

from pte.core.record import record

PREFIX = "ANeuralNetworks"


class OperandTypeStruct(Structure):
    _fields_ = (
        ("type", c_int32),
        ("dimensionCount", c_uint32),
        ("dimensions", POINTER(c_uint32)),
        ("scale", c_float),
        ("zeroPoint", c_int32),
    )


class SymmPerChannelQuantParamsStruct(Structure):
    _fields_ = (("channelDim", c_uint32), ("scaleCount", c_uint32), ("scales", POINTER(c_float)))


@record(frozen=True)
class Prototype:
    """`api` is the first Android API level that has the function. A `result` of `c_int` is a result code."""

    api: int
    arguments: tuple[Any, ...]
    result: Any = c_int


_HANDLE, _HANDLES = c_void_p, POINTER(c_void_p)
_UINTS, _TYPE = POINTER(c_uint32), POINTER(OperandTypeStruct)

PROTOTYPES = {
    "_getRuntimeFeatureLevel": Prototype(31, (), c_int64),
    "_getDeviceCount": Prototype(29, (_UINTS,)),
    "_getDevice": Prototype(29, (c_uint32, _HANDLES)),
    "Device_getName": Prototype(29, (_HANDLE, POINTER(c_char_p))),
    "Device_getType": Prototype(29, (_HANDLE, POINTER(c_int32))),
    "Device_getVersion": Prototype(29, (_HANDLE, POINTER(c_char_p))),
    "Device_getFeatureLevel": Prototype(29, (_HANDLE, POINTER(c_int64))),
    "Device_wait": Prototype(30, (_HANDLE,)),
    "Memory_createFromFd": Prototype(27, (c_size_t, c_int, c_int, c_size_t, _HANDLES)),
    "Memory_createFromAHardwareBuffer": Prototype(29, (_HANDLE, _HANDLES)),
    "Memory_free": Prototype(27, (_HANDLE,), None),
    "Model_create": Prototype(27, (_HANDLES,)),
    "Model_addOperand": Prototype(27, (_HANDLE, _TYPE)),
    "Model_setOperandSymmPerChannelQuantParams": Prototype(
        29, (_HANDLE, c_int32, POINTER(SymmPerChannelQuantParamsStruct))
    ),
    "Model_setOperandValue": Prototype(27, (_HANDLE, c_int32, c_void_p, c_size_t)),
    "Model_setOperandValueFromMemory": Prototype(27, (_HANDLE, c_int32, _HANDLE, c_size_t, c_size_t)),
    "Model_addOperation": Prototype(27, (_HANDLE, c_int32, c_uint32, _UINTS, c_uint32, _UINTS)),
    "Model_identifyInputsAndOutputs": Prototype(27, (_HANDLE, c_uint32, _UINTS, c_uint32, _UINTS)),
    "Model_relaxComputationFloat32toFloat16": Prototype(28, (_HANDLE, c_bool)),
    "Model_finish": Prototype(27, (_HANDLE,)),
    "Model_getSupportedOperationsForDevices": Prototype(29, (_HANDLE, _HANDLES, c_uint32, POINTER(c_bool))),
    "Model_free": Prototype(27, (_HANDLE,), None),
    "Compilation_create": Prototype(27, (_HANDLE, _HANDLES)),
    "Compilation_createForDevices": Prototype(29, (_HANDLE, _HANDLES, c_uint32, _HANDLES)),
    "Compilation_setPreference": Prototype(27, (_HANDLE, c_int32)),
    "Compilation_setPriority": Prototype(30, (_HANDLE, c_int)),
    "Compilation_setCaching": Prototype(29, (_HANDLE, c_char_p, POINTER(c_uint8))),
    "Compilation_finish": Prototype(27, (_HANDLE,)),
    "Compilation_getPreferredMemoryAlignmentForInput": Prototype(31, (_HANDLE, c_uint32, _UINTS)),
    "Compilation_getPreferredMemoryPaddingForInput": Prototype(31, (_HANDLE, c_uint32, _UINTS)),
    "Compilation_getPreferredMemoryAlignmentForOutput": Prototype(31, (_HANDLE, c_uint32, _UINTS)),
    "Compilation_getPreferredMemoryPaddingForOutput": Prototype(31, (_HANDLE, c_uint32, _UINTS)),
    "Compilation_free": Prototype(27, (_HANDLE,), None),
    "Execution_create": Prototype(27, (_HANDLE, _HANDLES)),
    "Execution_setInput": Prototype(27, (_HANDLE, c_int32, _TYPE, c_void_p, c_size_t)),
    "Execution_setOutput": Prototype(27, (_HANDLE, c_int32, _TYPE, c_void_p, c_size_t)),
    "Execution_setInputFromMemory": Prototype(27, (_HANDLE, c_int32, _TYPE, _HANDLE, c_size_t, c_size_t)),
    "Execution_setOutputFromMemory": Prototype(27, (_HANDLE, c_int32, _TYPE, _HANDLE, c_size_t, c_size_t)),
    "Execution_enableInputAndOutputPadding": Prototype(31, (_HANDLE, c_bool)),
    "Execution_setReusable": Prototype(31, (_HANDLE, c_bool)),
    "Execution_setMeasureTiming": Prototype(29, (_HANDLE, c_bool)),
    "Execution_compute": Prototype(29, (_HANDLE,)),
    "Execution_startCompute": Prototype(27, (_HANDLE, _HANDLES)),
    "Execution_startComputeWithDependencies": Prototype(30, (_HANDLE, _HANDLES, c_uint32, c_uint64, _HANDLES)),
    "Execution_getOutputOperandRank": Prototype(29, (_HANDLE, c_int32, _UINTS)),
    "Execution_getOutputOperandDimensions": Prototype(29, (_HANDLE, c_int32, _UINTS)),
    "Execution_getDuration": Prototype(29, (_HANDLE, c_int32, POINTER(c_uint64))),
    "Execution_free": Prototype(27, (_HANDLE,), None),
    "Event_createFromSyncFenceFd": Prototype(30, (c_int, _HANDLES)),
    "Event_getSyncFenceFd": Prototype(30, (_HANDLE, POINTER(c_int))),
    "Event_wait": Prototype(27, (_HANDLE,)),
    "Event_free": Prototype(27, (_HANDLE,), None),
}
