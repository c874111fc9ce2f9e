"""Lazy constants: bytes of a file, or a recipe over other constants, computed only when they are placed."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, decode, encode, storage_dtype
from pte.core.layout import strides_of
from pte.core.limits import require_within
from pte.core.scalar_type import ScalarType
from pte.format.records import Extent

_AMBIGUOUS, _NESTED = {bool, float, np.float64}, {list, tuple}


class Constant:
    """Constants with equal recipes are equal, so that a program computes each once for all its methods."""

    __slots__ = (
        "_hash",
        "_key",
        "args",
        "depth",
        "dim_order",
        "extent",
        "function",
        "recipe_size",
        "scalar_type",
        "shape",
    )

    def __init__(
        self,
        scalar_type: ScalarType,
        shape: tuple[int, ...],
        dim_order: tuple[int, ...],
        extent: Extent | None = None,
        function: Callable[..., Any] | None = None,
        args: tuple[Any, ...] = (),
    ) -> None:
        self.scalar_type, self.shape, self.dim_order = scalar_type, shape, dim_order
        self.extent, self.function, self.args = extent, function, args
        sources = list(_constants_in(args))
        self.recipe_size: int = 1 + sum([source.recipe_size for source in sources])
        # Computing and comparing recipes recurse.
        self.depth: int = 1 + max([source.depth for source in sources], default=-1)
        require_within("MAX_RECIPE_DEPTH", self.depth, "operators on one weight")
        self._key: Hashable = (scalar_type, shape, dim_order, extent, function, key_of(args))
        self._hash = hash(self._key)

    @classmethod
    def stored(
        cls, extent: Extent, scalar_type: ScalarType, shape: Sequence[int], dim_order: Sequence[int] | None = None
    ) -> Constant:
        """The caller has checked that the extent holds that many elements."""
        return cls(scalar_type, tuple(shape), tuple(dim_order or range(len(shape))), extent)

    @classmethod
    def computed(
        cls, scalar_type: ScalarType, shape: Sequence[int], function: Callable[..., Any], *args: Any
    ) -> Constant:
        """`function(*args)`, with an array for each constant. Pass a module's function, not a new closure."""
        return cls(scalar_type, tuple(shape), tuple(range(len(shape))), None, function, args)

    @classmethod
    def of(cls, values: Any, scalar_type: ScalarType) -> Constant:
        """A number, or a small array that is already at hand."""
        stored = encode(values, scalar_type)
        return cls.computed(scalar_type, stored.shape, _from_bytes, stored.tobytes(), scalar_type, stored.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.scalar_type.itemsize

    def elements(self) -> Array:
        """The stored elements, of any strides: a view of the file where the recipe allows."""
        dtype = storage_dtype(self.scalar_type)
        if self.extent is not None:
            strides = [stride * dtype.itemsize for stride in strides_of(self.shape, self.dim_order)]
            return np.ndarray(self.shape, dtype, self.extent.read(), strides=strides)
        assert self.function is not None
        with np.errstate(all="ignore"):
            return encode(self.function(*map(_computed, self.args)), self.scalar_type).reshape(self.shape)

    def array(self) -> Array:
        """The elements as kernels see them."""
        return decode(self.elements(), self.scalar_type)

    def extents(self) -> Iterator[Extent]:
        """The bytes of the file that this is made from."""
        if self.extent is not None:
            yield self.extent
        for source in _constants_in(self.args):
            yield from source.extents()

    def release(self) -> None:
        """Give back the file's pages once this has been copied, so that memory holds one copy of each weight."""
        for extent in self.extents():
            extent.release()

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key


def _from_bytes(data: bytes, scalar_type: ScalarType, shape: tuple[int, ...]) -> Array:
    return decode(np.frombuffer(data, storage_dtype(scalar_type)).reshape(shape), scalar_type)


def _computed(arg: Any) -> Any:
    if isinstance(arg, list):
        return [_computed(item) for item in arg]
    return arg.array() if isinstance(arg, Constant) else arg


def _constants_in(args: Sequence[Any]) -> Iterator[Constant]:
    for arg in args:
        if isinstance(arg, Constant):
            yield arg
        elif isinstance(arg, list):
            yield from _constants_in(arg)


def key_of(args: Sequence[Any]) -> tuple[Any, ...]:
    """The same for equal arguments only. 1, 1.0 and True compare equal, as do 0.0 and -0.0, yet differ in effect."""
    return tuple([repr(a) if type(a) in _AMBIGUOUS else key_of(a) if type(a) in _NESTED else a for a in args])
