"""Element types as NumPy holds them, with those that NumPy lacks widened for computing."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from pte.core.errors import NotSupported
from pte.core.scalar_type import ScalarType

Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

# Kernels see bfloat16 as float32 and complex32 as complex64. The mark in the dtype's metadata lets them
# promote and round as PyTorch does. It takes no part in `==`: ask `scalar_type_of`.
BFLOAT16: DType = np.dtype(np.float32, metadata={"scalar_type": ScalarType.BFLOAT16})
COMPLEX32: DType = np.dtype(np.complex64, metadata={"scalar_type": ScalarType.COMPLEX32})

_PLAIN: dict[ScalarType, DType] = {
    ScalarType[name.upper()]: np.dtype(name)
    for name in (
        *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
        *("float16", "float32", "float64", "complex64", "complex128"),
    )
}
_COMPUTED = _PLAIN | {
    ScalarType.BFLOAT16: BFLOAT16,
    ScalarType.COMPLEX32: COMPLEX32,
    ScalarType.QINT8: np.dtype(np.int8),
    ScalarType.QUINT8: np.dtype(np.uint8),
    ScalarType.QINT32: np.dtype(np.int32),
    ScalarType.BITS16: np.dtype(np.uint16),
}
_WIDENED: dict[ScalarType, DType] = {
    ScalarType.BFLOAT16: np.dtype(np.uint16),
    ScalarType.COMPLEX32: np.dtype(np.uint32),
}
_BY_KIND = {(dtype.kind, dtype.itemsize): scalar_type for scalar_type, dtype in _PLAIN.items()}


def numpy_dtype(scalar_type: int) -> DType:
    """The dtype in which kernels and callers see elements of this type."""
    for_computing = _COMPUTED.get(scalar_type)  # type: ignore[call-overload]
    if for_computing is None:
        known = {member.value: str(member) for member in ScalarType}
        raise NotSupported(f"tensors of type {known.get(scalar_type, scalar_type)} are not supported")
    return for_computing  # type: ignore[no-any-return]


def storage_dtype(scalar_type: ScalarType) -> DType:
    """The dtype that has this type's bytes."""
    return _WIDENED[scalar_type] if scalar_type in _WIDENED else numpy_dtype(scalar_type)


def is_widened(scalar_type: ScalarType) -> bool:
    """Whether computing on this type takes a converted copy."""
    return scalar_type in _WIDENED


def scalar_type_of(dtype: DType) -> ScalarType:
    """The element type of a dtype in either byte order, `ml_dtypes.bfloat16` included."""
    if dtype.metadata and dtype.kind in "fc" and "scalar_type" in dtype.metadata:
        return ScalarType(dtype.metadata["scalar_type"])
    found = _BY_KIND.get((dtype.kind, dtype.itemsize))
    if found is not None:
        return found
    if dtype.name == "bfloat16":
        return ScalarType.BFLOAT16
    raise NotSupported(f"arrays of dtype {dtype} are not supported")


def decode(stored: Array, scalar_type: ScalarType) -> Array:
    """Stored elements as kernels see them: the same array, unless the type is widened."""
    if scalar_type is ScalarType.BFLOAT16:
        bits = stored.astype(np.uint32)
        bits <<= np.uint32(16)
        return bits.view(BFLOAT16)
    if scalar_type is ScalarType.COMPLEX32:
        halves = np.ascontiguousarray(stored).reshape(-1).view(np.float16)
        return halves.astype(np.float32).view(COMPLEX32).reshape(stored.shape)
    return stored


def encode(values: Any, scalar_type: ScalarType) -> Array:
    """Values of any type, converted as PyTorch converts them, in the type's storage dtype."""
    array = np.asarray(values)
    if scalar_type is ScalarType.COMPLEX32:
        parts = np.ascontiguousarray(array, np.complex64).reshape(-1).view(np.float32)
        return parts.astype(np.float16).view(np.uint32).reshape(array.shape)
    dtype = numpy_dtype(scalar_type)
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        array = array.real
    if scalar_type is ScalarType.BFLOAT16:
        return _round_to_bfloat16(array.astype(np.float32, copy=False))
    if scalar_type is ScalarType.FLOAT16 and array.dtype == np.float64:
        # PyTorch rounds twice, which near a tie gives the other neighbour.
        array = array.astype(np.float32)
    if array.dtype.kind == "f" and dtype.kind in "iu" and dtype.itemsize < 4:
        # Through int64 an out-of-range number wraps, on every processor.
        array = array.astype(np.int64)
    converted = array.astype(dtype, copy=False)
    return converted.view(dtype) if converted.dtype.metadata else converted


def cast(values: Any, dtype: DType) -> Array:
    """`values` in `dtype`, rounded to its precision even where it is widened. May share memory with `values`."""
    scalar_type = scalar_type_of(dtype)
    return decode(encode(values, scalar_type), scalar_type)


def _round_to_bfloat16(values: Array) -> Array:
    bits = values.reshape(-1).view(np.uint32)
    nearest_even = (bits + (np.uint32(0x7FFF) + ((bits >> 16) & 1))) >> 16
    quiet_nan = np.uint32(0x7FC0)
    return np.where(np.isnan(values.reshape(-1)), quiet_nan, nearest_even).astype(np.uint16).reshape(values.shape)
