"""The framework's enumerations, and the NumPy dtype of each data type."""

from enum import IntEnum

import numpy as np

from pte.core.dtypes import DType
from pte.core.errors import InvalidArgument


class DataType(IntEnum):
    INVALID = 0
    FLOAT32 = 0x1000_0020
    FLOAT16 = 0x1000_0010
    COMPLEX_FLOAT32 = 0x1100_0040
    COMPLEX_FLOAT16 = 0x1100_0020
    INT8 = 0x2000_0008
    INT16 = 0x2000_0010
    INT32 = 0x2000_0020
    INT64 = 0x2000_0040
    UINT8 = 0x08
    UINT16 = 0x10
    UINT32 = 0x20
    UINT64 = 0x40
    BOOL = 0x8000_0008
    UNORM8 = 0x4000_0008


class Layout(IntEnum):
    """Each name spells the order of its axes."""

    NCHW, NHWC, OIHW, HWIO, CHW, HWC, HW, NCDHW, NDHWC, OIDHW, DHWIO = range(11)


class PaddingStyle(IntEnum):
    EXPLICIT, TF_VALID, TF_SAME, EXPLICIT_OFFSET, ONNX_SAME_LOWER = range(5)


class PaddingMode(IntEnum):
    CONSTANT, REFLECT, SYMMETRIC, CLAMP_TO_EDGE, ZERO, PERIODIC, ANTI_PERIODIC = range(7)


class ExecutionStage(IntEnum):
    COMPLETED = 0


class Optimization(IntEnum):
    LEVEL0, LEVEL1 = range(2)


class ReductionMode(IntEnum):
    MIN, MAX, SUM, PRODUCT, ARGUMENT_MIN, ARGUMENT_MAX = range(6)


class PoolingReturnIndicesMode(IntEnum):
    NONE = 0
    GLOBAL_FLATTEN_1D, GLOBAL_FLATTEN_2D, GLOBAL_FLATTEN_3D, GLOBAL_FLATTEN_4D = range(1, 5)
    LOCAL_FLATTEN_1D, LOCAL_FLATTEN_2D, LOCAL_FLATTEN_3D, LOCAL_FLATTEN_4D = range(5, 9)


class FftScalingMode(IntEnum):
    NONE, SIZE, UNITARY = range(3)


class LossReductionType(IntEnum):
    NONE, SUM, MEAN = range(3)
    AXIS = 0


class NonMaximumSuppressionCoordinateMode(IntEnum):
    CORNERS_HEIGHT_FIRST, CORNERS_WIDTH_FIRST, CENTERS_HEIGHT_FIRST, CENTERS_WIDTH_FIRST = range(4)


class ResizeMode(IntEnum):
    NEAREST, BILINEAR = range(2)


class ResizeNearestRoundingMode(IntEnum):
    ROUND_PREFER_CEIL, ROUND_PREFER_FLOOR, CEIL, FLOOR, ROUND_TO_EVEN, ROUND_TO_ODD = range(6)


class ScatterMode(IntEnum):
    ADD, SUB, MUL, DIV, MIN, MAX, SET = range(7)


class SparseStorageType(IntEnum):
    COO, CSC, CSR = range(3)


class ResourceOptions(IntEnum):
    STORAGE_MODE_SHARED = 0


class CommandBufferStatus(IntEnum):
    COMPLETED = 4


FLOATS = (DataType.FLOAT32, DataType.FLOAT16)
COMPLEXES = (DataType.COMPLEX_FLOAT32, DataType.COMPLEX_FLOAT16)
INTEGERS = tuple(kind for kind in DataType if "INT" in kind.name)
_DTYPES: dict[DataType, DType] = {kind: np.dtype(kind.name.lower()) for kind in (*FLOATS, *INTEGERS, DataType.BOOL)}
_DTYPES[DataType.COMPLEX_FLOAT32] = np.dtype(np.complex64)


def data_type_size(data_type: int) -> int | None:
    """The bytes in an element, or None for what is no data type. The low byte of a type counts its bits."""
    return (data_type & 0xFF) // 8 if data_type and data_type in list(DataType) else None


def data_type_of(dtype: DType) -> DataType:
    for kind, known in _DTYPES.items():
        if known == dtype:
            return kind
    raise InvalidArgument(f"MPSGraph has no data type for arrays of {dtype}; convert with .astype")


def dtype_of(data_type: DataType) -> DType:
    if data_type not in _DTYPES:
        raise InvalidArgument(f"NumPy has no dtype for {data_type.name}; use to_bytes")
    return _DTYPES[data_type]
