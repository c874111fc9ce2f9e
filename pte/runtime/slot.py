"""A tensor in its place: fixed memory, layout and bounds, and a shape that may change between calls."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pte.core.dtypes import Array, decode, encode, is_widened, storage_dtype
from pte.core.errors import InvalidArgument, InvalidProgram, MemoryAllocationFailed
from pte.core.layout import strides_of
from pte.core.scalar_type import ScalarType, ShapeDynamism

if TYPE_CHECKING:
    from pte.core.call_limits import MemoryBudget
    from pte.format.records import TensorRecord


class TensorSlot:
    """`array` has the stored elements at the current `shape`, dense in `dim_order`. None as `bound` is no bound."""

    __slots__ = (
        "_ordered",
        "array",
        "bound",
        "budget",
        "dim_order",
        "dtype",
        "memory",
        "scalar_type",
        "shape",
        "static",
        "widened",
    )

    def __init__(
        self, scalar_type: ScalarType, bound: tuple[int, ...] | None, dim_order: tuple[int, ...], static: bool
    ) -> None:
        self.scalar_type, self.bound, self.dim_order, self.static = scalar_type, bound, dim_order, static
        self.dtype = storage_dtype(scalar_type)
        self.widened = is_widened(scalar_type)
        self.memory: Any = b""
        # Is told as a tensor with no bound grows.
        self.budget: MemoryBudget | None = None
        self.shape: tuple[int, ...] = (0,) * max(len(dim_order), 1)
        self.array: Array = np.empty(self.shape, self.dtype)
        self._ordered = dim_order == tuple(range(len(dim_order)))

    @classmethod
    def of(cls, record: TensorRecord) -> TensorSlot:
        bound = None if record.dynamism is ShapeDynamism.DYNAMIC_UNBOUND else record.sizes
        return cls(record.scalar_type, bound, record.dim_order, record.dynamism is ShapeDynamism.STATIC)

    def place(self, memory: Any, shape: tuple[int, ...]) -> None:
        strides = None if self._ordered else [self.dtype.itemsize * s for s in strides_of(shape, self.dim_order)]
        try:
            array = np.ndarray(shape, self.dtype, memory, 0, strides)
        except (TypeError, ValueError):
            raise InvalidProgram(f"a {self.scalar_type} {list(shape)} tensor does not fit its memory") from None
        # In one statement, which Ctrl-C cannot split.
        self.array, self.memory, self.shape = array, memory, shape

    def adopt(self, stored: Array, will_write: bool) -> None:
        """Use the caller's array as this tensor's memory, or a copy if its layout does not allow that."""
        physical = stored if self._ordered else stored.transpose(self.dim_order)
        flags = physical.flags
        usable = flags.c_contiguous and flags.aligned and (flags.writeable or not will_write)
        self.place(physical if usable else physical.copy(), stored.shape)

    def fill(self, stored: Array) -> None:
        """Copy in elements whose shape is known to fit."""
        if stored.shape != self.shape:
            self.place(self.memory, stored.shape)
        self.array[...] = stored

    def resize(self, shape: tuple[int, ...]) -> None:
        if shape == self.shape:
            return
        self.require_fits(shape)
        self.place(self.memory if self.bound is not None else self._grown(shape), shape)

    def _grown(self, shape: tuple[int, ...]) -> Array:
        size = math.prod(shape) * self.dtype.itemsize
        if self.budget:
            self.budget.charge(id(self), size)
        try:
            grown = np.zeros(size, np.uint8)
        except (MemoryError, ValueError) as error:
            raise MemoryAllocationFailed(f"no memory for a {self.scalar_type} {list(shape)} tensor") from error
        kept = min(len(grown), self.array.nbytes)
        grown[:kept] = np.frombuffer(self.memory, np.uint8, kept)
        return grown

    def require_fits(self, shape: tuple[int, ...]) -> None:
        bound = shape if self.bound is None else self.bound
        if len(shape) != len(self.dim_order) or (self.static and shape != bound):
            raise InvalidArgument(f"a result has shape {list(shape)}, where the program has {list(bound)}")
        for axis, (size, most) in enumerate(zip(shape, bound)):
            if size > most:
                raise InvalidArgument(f"dimension {axis} of a result is {size}, past its bound of {most}")

    def read(self) -> Array:
        """The elements for a kernel, which cannot change them."""
        view = decode(self.array, self.scalar_type) if self.widened else self.array.view()
        view.flags.writeable = False
        return view

    def copy(self) -> Array:
        """The elements as a caller sees them, in memory of their own."""
        values = decode(self.array, self.scalar_type)
        return values.view(values.dtype.str).copy()

    def last_rows(self, count: int) -> TensorSlot:
        """A view, for reading."""
        view = TensorSlot(self.scalar_type, self.bound, self.dim_order, static=False)
        view.array = self.array[..., -count:, :]
        view.shape = view.array.shape
        return view

    def store(self, result: Any) -> None:
        if isinstance(result, np.ndarray):
            # Before it is converted, since a broadcast result takes no memory until then.
            self.resize(result.shape)
        try:
            stored = encode(result, self.scalar_type)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgument(f"a result cannot become {self.scalar_type}: {error}") from None
        self.resize(stored.shape)
        if not self.array.flags.writeable:
            raise InvalidProgram("the program writes to a constant")
        self.array[...] = stored
