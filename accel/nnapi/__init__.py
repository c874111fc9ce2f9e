"""Android's Neural Networks API through ctypes. The library is loaded when it is first called."""

from pte.accel.nnapi.codes import (
    BYTE_SIZE_OF_CACHE_TOKEN,
    MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES,
    DeviceType,
    Duration,
    ExecutePreference,
    ExecutePriority,
    FeatureLevel,
    Fuse,
    Operation,
    Padding,
    Result,
    Type,
)
from pte.accel.nnapi.compilation import Compilation
from pte.accel.nnapi.discovery import Device, devices, runtime_feature_level
from pte.accel.nnapi.execution import Event, Execution
from pte.accel.nnapi.library import NnapiError
from pte.accel.nnapi.memory import Memory
from pte.accel.nnapi.model import Model
from pte.accel.nnapi.operands import OperandType, SymmPerChannelQuantParams

__all__ = [
    "BYTE_SIZE_OF_CACHE_TOKEN",
    "MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES",
    "Compilation",
    "Device",
    "DeviceType",
    "Duration",
    "Event",
    "ExecutePreference",
    "ExecutePriority",
    "Execution",
    "FeatureLevel",
    "Fuse",
    "Memory",
    "Model",
    "NnapiError",
    "OperandType",
    "Operation",
    "Padding",
    "Result",
    "SymmPerChannelQuantParams",
    "Type",
    "devices",
    "runtime_feature_level",
]
