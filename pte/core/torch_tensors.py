"""To and from PyTorch's tensors, for a caller who has imported it. We never do."""

import sys
from typing import Any

import numpy as np

from pte.core.scalar_type import ScalarType


def loaded_torch() -> Any:
    return sys.modules.get("torch")


def is_torch_tensor(value: Any) -> bool:
    return isinstance(value, getattr(loaded_torch(), "Tensor", ()))


def from_torch(value: Any) -> Any:
    """A tensor as an array, bfloat16 as float32. Anything else is given back."""
    if not is_torch_tensor(value):
        return value
    return (value.float() if value.dtype == loaded_torch().bfloat16 else value).numpy(force=True)


def to_torch(value: Any, scalar_type: ScalarType | None) -> Any:
    """An array as a tensor that shares its memory, unless it stands for bfloat16. Anything else is given back."""
    if not isinstance(value, np.ndarray):
        return value
    tensor = loaded_torch().from_numpy(value)
    return tensor.bfloat16() if scalar_type is ScalarType.BFLOAT16 else tensor
