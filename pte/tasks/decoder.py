"""What every model that gives a token at a time has: methods that read tokens, limits, and constant methods."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import Array, numpy_dtype
from pte.core.errors import InvalidArgument
from pte.core.tag import Tag
from pte.runtime.meta import TensorInfo
from pte.runtime.module import Module


class Decoder(ABC):
    """`vocabulary` counts its logits, and `context_length` is the most tokens of a text."""

    vocabulary: int
    context_length: int
    has_cache = True

    def __init__(self, module: Module) -> None:
        self.module = module

    @abstractmethod
    def chunk_length(self, start: int, count: int) -> int:
        """How many of `count` tokens, of which the first has position `start`, one call should read."""

    @abstractmethod
    def read(self, tokens: Sequence[int], start: int) -> Array:
        """One call. Gives the scores of the token that follows."""

    def constant(self, name: str, default: int) -> int:
        return next(iter(self.constants(name)), default)

    def constants(self, name: str) -> list[int]:
        outputs = self.module.execute(name) if name in self.module.method_names else []
        values = [value for output in outputs for value in np.ravel(output).tolist()]
        if not all(isinstance(value, int) for value in values):
            raise InvalidArgument(f"{name} must give integers, got {values}")
        return [int(value) for value in values]


def signature(module: Module, name: str) -> tuple[str, list[TensorInfo]]:
    """A method's inputs and then its first output: NumPy's letter for the kind of each, and their descriptions.

    Both are empty unless the method exists and all are tensors.
    """
    if name not in module.method_names or not (meta := module.method_meta(name)).num_outputs:
        return "", []
    if {meta.output_tag(0), *map(meta.input_tag, range(meta.num_inputs))} != {Tag.TENSOR}:
        return "", []
    tensors = [*map(meta.input_tensor_meta, range(meta.num_inputs)), meta.output_tensor_meta(0)]
    return "".join(numpy_dtype(tensor.scalar_type).kind for tensor in tensors), tensors


def token_array(declared: TensorInfo, tokens: Sequence[int]) -> Array:
    return np.array([tokens], numpy_dtype(declared.scalar_type))


def position_array(declared: TensorInfo, start: int, count: int) -> Array:
    """The position of each token, or of the first if the input holds one number."""
    count = 1 if math.prod(declared.sizes) == 1 else count
    shape = (*declared.sizes[:-1], count) if declared.sizes else ()
    return np.arange(start, start + count, dtype=numpy_dtype(declared.scalar_type)).reshape(shape)
