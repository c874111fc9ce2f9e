"""Checking what a caller passes against what a method takes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pte.core.dtypes import Array, encode, is_widened, numpy_dtype, scalar_type_of, storage_dtype
from pte.core.errors import Error, InvalidArgument
from pte.plan.interface import ScalarInput, TensorBounds, TensorInput


def check_for(given: TensorInput | ScalarInput, label: str) -> Callable[[Any], Array | None]:
    if isinstance(given, TensorInput):
        return TensorSpec(label, given.bounds).stored
    return partial(_require_traced, given.traced, label)


class TensorSpec:
    """Takes a caller's values for a tensor, which messages call `label`."""

    def __init__(self, label: str, bounds: TensorBounds) -> None:
        self.label, self.scalar_type, self.sizes, self.fixed = label, bounds.scalar_type, bounds.sizes, bounds.fixed
        self._dtype, self._widened = storage_dtype(self.scalar_type), is_widened(self.scalar_type)

    def stored(self, value: Any) -> Array:
        """The value as an array of the tensor's storage dtype, with no copy unless its elements must change."""
        array = value if type(value) is np.ndarray else self._as_array(value)
        if array.shape != self.sizes:
            self._require_shape(array)
        if array.dtype == self._dtype and not self._widened:
            return array
        if not self._has_my_type(array):
            from pte.core.torch_tensors import is_torch_tensor

            how = (
                f".to(torch.{self.scalar_type})"
                if is_torch_tensor(value)
                else f".astype('{numpy_dtype(self.scalar_type)}')"
            )
            raise self._mismatch(array, f"; convert it with {how}")
        return encode(array.astype(numpy_dtype(self.scalar_type)), self.scalar_type)

    def _as_array(self, value: Any) -> Array:
        from pte.core.tensor import as_array
        from pte.core.torch_tensors import is_torch_tensor

        value = unwrapped(value)
        if isinstance(value, bool | int | float) and not self.sizes:
            return self._from_number(value)
        try:
            return as_array(value)
        except Error as error:
            if is_torch_tensor(value):
                raise error.within(self.label) from error.__cause__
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


def _require_traced(traced: Any, label: str, value: Any) -> None:
    """For an input that is not a tensor."""
    value = unwrapped(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(traced, float) and type(value) in (int, float):
        both_nan = math.isnan(traced) and math.isnan(value)
        same = both_nan or value == traced or math.isclose(value, traced, rel_tol=1e-5, abs_tol=1e-4)
    else:
        same = type(value) is type(traced) and value == traced
    if not same:
        given = repr(value) if isinstance(value, bool | int | float | str | None) else type(value).__name__
        raise InvalidArgument(f"{label} must be {traced!r}, the value that it was exported with; got {given}")


def unwrapped(value: Any) -> Any:
    """A call with plain arrays never comes here, and so imports no tensor classes."""
    from pte.core.evalue import EValue

    return value.value if isinstance(value, EValue) else value
