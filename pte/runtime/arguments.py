"""Checking what a caller passes against what a method takes."""

import math
from typing import Any

import numpy as np

from pte.core.dtypes import Array, encode, is_widened, numpy_dtype, scalar_type_of, storage_dtype
from pte.core.errors import Error, InvalidArgument
from pte.core.evalue import EValue
from pte.core.record import record
from pte.core.scalar_type import ScalarType, ShapeDynamism
from pte.core.tensor import as_array
from pte.format.records import TensorRecord, ValueRecord
from pte.graph.symbolic import Expr, Shape


class TensorSpec:
    """The arrays that fit a tensor. `fixed` says which of `sizes` are exact; the rest are upper bounds."""

    def __init__(self, label: str, scalar_type: ScalarType, sizes: tuple[float, ...], fixed: tuple[bool, ...]) -> None:
        self.label, self.scalar_type, self.sizes, self.fixed = label, scalar_type, sizes, fixed
        self._dtype, self._widened = storage_dtype(scalar_type), is_widened(scalar_type)

    @classmethod
    def of(cls, label: str, record: TensorRecord, known: Shape | None = None) -> "TensorSpec":
        rank = len(record.sizes)
        if record.dynamism is ShapeDynamism.DYNAMIC_UNBOUND:
            return cls(label, record.scalar_type, (math.inf,) * rank, (False,) * rank)
        if known is None:
            return cls(label, record.scalar_type, record.sizes, (record.dynamism is ShapeDynamism.STATIC,) * rank)
        sizes = tuple(dim.upper if isinstance(dim, Expr) else dim for dim in known)
        return cls(label, record.scalar_type, sizes, tuple(not isinstance(dim, Expr) for dim in known))

    def stored(self, value: Any) -> Array:
        """The value as an array of the tensor's storage dtype, with no copy unless its elements must change."""
        array = value if type(value) is np.ndarray else self._as_array(value)
        if array.shape != self.sizes:
            self._require_shape(array)
        if array.dtype == self._dtype and not self._widened:
            return array
        if not self._has_my_type(array):
            raise self._mismatch(array, f"; convert it with .astype('{numpy_dtype(self.scalar_type)}')")
        return encode(array.astype(numpy_dtype(self.scalar_type)), self.scalar_type)

    def admits(self, shape: tuple[int, ...]) -> bool:
        fits = (size == most if fixed else size <= most for size, most, fixed in zip(shape, self.sizes, self.fixed))
        return len(shape) == len(self.sizes) and all(fits)

    def _as_array(self, value: Any) -> Array:
        if isinstance(value, EValue):
            value = value.value
        if isinstance(value, bool | int | float) and not self.sizes:
            return self._from_number(value)
        try:
            return as_array(value)
        except Error as error:
            advice = f"; make one with np.array(..., '{numpy_dtype(self.scalar_type)}')"
            raise InvalidArgument(
                f"{self.label} must be a {self._wanted} array, got {type(value).__name__}{advice}"
            ) from error

    def _from_number(self, number: float) -> Array:
        dtype = numpy_dtype(self.scalar_type)
        with np.errstate(all="ignore"):
            array = np.asarray(number)
            converted = array.astype(dtype) if array.dtype.kind != "O" else array
        return converted if dtype.kind in "fc" or converted == array else array

    def _has_my_type(self, array: Array) -> bool:
        try:
            held = scalar_type_of(array.dtype)
        except Error:
            return False
        return held is self.scalar_type or array.dtype.newbyteorder("=") == numpy_dtype(self.scalar_type)

    def _require_shape(self, array: Array) -> None:
        if array.ndim != len(self.sizes):
            raise self._mismatch(array)
        for axis, (size, most, fixed) in enumerate(zip(array.shape, self.sizes, self.fixed)):
            if size > most and not all(self.fixed):
                raise self._mismatch(array, f": dimension {axis} is {size}, past its bound of {most}")
            if fixed and size != most:
                raise self._mismatch(array)

    @property
    def _wanted(self) -> str:
        sizes = (f"{size}" if fixed else f"<={size}" for size, fixed in zip(self.sizes, self.fixed))
        return f"{self.scalar_type} [{', '.join(sizes)}]"

    def _mismatch(self, array: Array, more: str = "") -> InvalidArgument:
        return InvalidArgument(f"{self.label} must be {self._wanted}, got {array.dtype.name} {list(array.shape)}{more}")


@record(frozen=True)
class ScalarSpec:
    """An input that is not a tensor. The export baked its value into the program, so no other can be served."""

    label: str
    traced: ValueRecord

    def require(self, value: Any) -> None:
        if isinstance(value, EValue):
            value = value.value
        if isinstance(value, np.generic):
            value = value.item()
        traced = self.traced
        if isinstance(traced, float) and type(value) in (int, float):
            both_nan = math.isnan(traced) and math.isnan(value)
            same = both_nan or value == traced or math.isclose(value, traced, rel_tol=1e-5, abs_tol=1e-4)
        else:
            same = type(value) is type(traced) and value == traced
        if not same:
            given = repr(value) if isinstance(value, bool | int | float | str | None) else type(value).__name__
            raise InvalidArgument(f"{self.label} must be {traced!r}, the value that it was exported with; got {given}")


def writable_output(value: Any, label: str, scalar_type: ScalarType) -> Array:
    """The caller's array for an output, checked for all but its shape."""
    try:
        array = as_array(value.value if isinstance(value, EValue) else value)
    except Error as error:
        raise error.within(label) from None
    dtype = numpy_dtype(scalar_type)
    if not array.dtype.isnative or (array.dtype != dtype and array.dtype.name != str(scalar_type)):
        raise InvalidArgument(f"{label} must go into a {dtype} array, got {array.dtype}")
    if not array.flags.writeable or (is_widened(scalar_type) and array.dtype.metadata):
        raise InvalidArgument(f"{label} must go into a writable array, but this {type(value).__name__} is not one")
    return array
