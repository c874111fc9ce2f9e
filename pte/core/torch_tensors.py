"""To and from PyTorch's tensors, for a caller who has imported it. We never do."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType


class _WriteThroughCopy(np.ndarray[Any, Any]):
    """A copy of a tensor's elements. Assigning to it, or to a view of it, changes the tensor too."""

    source: tuple[Any, Array] | None

    def __array_finalize__(self, parent: Any) -> None:
        self.source = getattr(parent, "source", None)

    def __setitem__(self, index: Any, values: Any) -> None:
        super().__setitem__(index, values)
        if self.source:
            tensor, elements = self.source
            with _refusals_explained():
                tensor.detach().copy_(loaded_torch().from_numpy(elements))


def loaded_torch() -> Any:
    return sys.modules.get("torch")


def is_torch_tensor(value: Any) -> bool:
    return isinstance(value, getattr(loaded_torch(), "Tensor", ()))


def from_torch(value: Any) -> Any:
    """A tensor as an array, bfloat16 as float32. Anything else is given back."""
    if not is_torch_tensor(value):
        return value
    return (value.float() if value.dtype == loaded_torch().bfloat16 else value).numpy(force=True)


def elements_of(tensor: Any) -> Array:
    """As `from_torch`, but what is assigned to the array reaches the tensor, even where NumPy cannot share it."""
    with _refusals_explained():
        elements: Array = from_torch(tensor)
    if elements.ctypes.data == tensor.data_ptr():
        return elements
    copy = elements.view(_WriteThroughCopy)
    copy.source = tensor, elements
    return copy


def memory_of(tensor: Any) -> tuple[Array, ScalarType | None]:
    """A tensor's own memory, and its type if NumPy lacks that: bfloat16 is held as uint16."""
    with _refusals_explained():
        if tensor.dtype == loaded_torch().bfloat16:
            return tensor.detach().view(loaded_torch().int16).numpy().view(np.uint16), ScalarType.BFLOAT16
        return tensor.detach().numpy(), None


def to_torch(value: Any, scalar_type: ScalarType | None) -> Any:
    """An array as a tensor that shares its memory, unless it stands for bfloat16. Anything else is given back."""
    if not isinstance(value, np.ndarray):
        return value
    tensor = loaded_torch().from_numpy(value)
    return tensor.bfloat16() if scalar_type is ScalarType.BFLOAT16 else tensor


@contextmanager
def _refusals_explained() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError) as error:
        raise InvalidArgument(f"cannot use this torch tensor as an array: {error}") from error
