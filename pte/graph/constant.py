"""Lazy constants: bytes of a file, or a recipe over other constants, computed only when they are placed."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, decode, encode, storage_dtype
from pte.core.layout import strides_of
from pte.core.limits import MAX_RECIPE_DEPTH, require_within
from pte.core.scalar_type import ScalarType
from pte.format.records import Extent

_AMBIGUOUS, _NESTED = {bool, float, np.float64}, {list, tuple}
_SPECIAL = _AMBIGUOUS | _NESTED
# Most recipes give one of these, and need no conversion.
_PLAIN_DTYPES = {given: storage_dtype(given) for given in (ScalarType.FLOAT32, ScalarType.INT8, ScalarType.UINT8)}


class Constant:
    """Constants with equal recipes are equal, so that a program computes each once for all its methods."""

    __slots__ = (
        "_hash",
        "_key",
        "_sources",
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
        self._sources = sources = _constants_in(args) if args else []
        self.recipe_size: int = 1
        self.depth: int = 0
        for source in sources:
            self.recipe_size += source.recipe_size
            self.depth = max(self.depth, source.depth + 1)
        # Computing and comparing recipes recurse.
        if self.depth > MAX_RECIPE_DEPTH:
            require_within("MAX_RECIPE_DEPTH", self.depth, "operators on one weight")
        self._key: Hashable = (scalar_type, shape, dim_order, extent, function, args and key_of(args))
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
        if self.extent is not None:
            return self._stored(self.extent)
        with np.errstate(all="ignore"):
            return self._evaluated()

    def _stored(self, extent: Extent) -> Array:
        dtype = storage_dtype(self.scalar_type)
        if len(self.shape) < 2:
            return np.ndarray(self.shape, dtype, extent.read())
        strides = [stride * dtype.itemsize for stride in strides_of(self.shape, self.dim_order)]
        return np.ndarray(self.shape, dtype, extent.read(), strides=strides)

    def _evaluated(self) -> Array:
        assert self.function is not None
        result = self.function(*_computed(self.args))
        is_encoded = type(result) is np.ndarray and result.dtype is _PLAIN_DTYPES.get(self.scalar_type)
        return (result if is_encoded else encode(result, self.scalar_type)).reshape(self.shape)

    def array(self) -> Array:
        """The elements as kernels see them."""
        return decode(self.elements(), self.scalar_type)

    def extents(self) -> list[Extent]:
        """The bytes of the file that this is made from."""
        found, pending = [], [self]
        for constant in pending:
            pending += constant._sources
            if constant.extent is not None:
                found.append(constant.extent)
        return found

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


def _computed(args: Sequence[Any]) -> list[Any]:
    """With an array for each constant. The caller has silenced floating-point warnings."""
    result = []
    for arg in args:
        if type(arg) is Constant:
            arg = decode(arg._evaluated() if arg.extent is None else arg._stored(arg.extent), arg.scalar_type)
        elif type(arg) is list:
            arg = _computed(arg)
        result.append(arg)
    return result


def _constants_in(args: Sequence[Any]) -> list[Constant]:
    found = []
    for arg in args:
        if type(arg) is Constant:
            found.append(arg)
        elif type(arg) is list:
            found += _constants_in(arg)
    return found


def key_of(args: Sequence[Any]) -> tuple[Any, ...]:
    """The same for equal arguments only. 1, 1.0 and True compare equal, as do 0.0 and -0.0, yet differ in effect."""
    if _SPECIAL.isdisjoint(map(type, args)):
        return tuple(args)
    return tuple([repr(a) if type(a) in _AMBIGUOUS else key_of(a) if type(a) in _NESTED else a for a in args])
