"""Outputs into arrays of the caller's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, decode, numpy_dtype
from pte.core.errors import Error, InvalidArgument
from pte.core.tensor import Tensor, as_array
from pte.plan.interface import TensorBounds
from pte.runtime.arguments import unwrapped


def destination(value: Any, bounds: TensorBounds | None, label: str) -> Array:
    """The caller's array for an output, with everything checked that can be before the call."""
    if bounds is None:
        raise InvalidArgument(f"{label} is not a tensor, so it cannot go into an array")
    try:
        array = as_array(unwrapped(value))
    except Error as error:
        raise error.within(label) from None
    scalar_type, dtype = bounds.scalar_type, numpy_dtype(bounds.scalar_type)
    if not array.dtype.isnative or (array.dtype != dtype and array.dtype.name != str(scalar_type)):
        raise InvalidArgument(f"{label} must go into a {dtype} array, got {array.dtype}")
    # An array with metadata is a converted copy of a `Tensor`, which would swallow the result.
    if not array.flags.writeable or array.dtype.metadata:
        raise InvalidArgument(f"{label} must go into a writable array, but this {type(value).__name__} is not one")
    if array.ndim != len(bounds.sizes) or (all(bounds.fixed) and array.shape != bounds.sizes):
        raise InvalidArgument(f"{label} has shape {list(bounds.sizes)}, but its array has {list(array.shape)}")
    return array


def deliver(method: str, outputs: Sequence[Any], destinations: dict[int, Array]) -> dict[int, Array]:
    """Copy outputs into the caller's arrays, all or none. An array may be larger than a dynamic output."""
    parts = {}
    for index, array in destinations.items():
        shape = outputs[index].shape
        corner: Any = (*map(slice, shape), ...)
        parts[index] = array[corner]
        if parts[index].shape != shape:
            raise InvalidArgument(
                f"{method}: output {index} has shape {list(shape)}, but its array has only {list(array.shape)}"
            )
    values = {index: decode(outputs[index].array, outputs[index].scalar_type) for index in parts}
    # An output that is an unplanned input lies in a caller's array, which may be a destination too.
    for index, array in values.items():
        if any(np.may_share_memory(array, part) for other, part in parts.items() if other != index):
            values[index] = array.copy()
    for index, part in parts.items():
        part[...] = values[index]
    return {i: array if array.shape == parts[i].shape else parts[i] for i, array in destinations.items()}


def write_back(given: Any, values: Array) -> None:
    """The new elements of an input that the method has changed."""
    given = unwrapped(given)
    if isinstance(given, Tensor):
        if given.writable:
            given[...] = values
    elif not isinstance(given, int | float) and (array := as_array(given)).flags.writeable:
        array[...] = values
