"""A view of a tensor's memory, and the conversion of whatever a caller passes as a tensor."""

from typing import Any

import numpy as np

from pte.core.dtypes import Array, decode, encode, is_widened, scalar_type_of, storage_dtype
from pte.core.errors import InvalidArgument, InvalidState
from pte.core.layout import dim_order_of
from pte.core.scalar_type import ScalarType
from pte.core.torch_tensors import elements_of, is_torch_tensor, memory_of

_PROTOCOLS: tuple[tuple[str, Any], ...] = (
    ("__dlpack__", np.from_dlpack),
    ("__array__", np.asarray),
    ("__array_interface__", np.asarray),
)


class Tensor:
    """A view of `array`, which holds the stored elements: uint16 where `scalar_type` is bfloat16.

    It is writable if the array is.
    """

    __slots__ = ("_scalar_type", "_stored")

    def __init__(self, array: Any, scalar_type: ScalarType | None = None) -> None:
        if is_torch_tensor(array):
            array = Tensor(*memory_of(array))
        if isinstance(array, Tensor):
            scalar_type = array.scalar_type if scalar_type is None else scalar_type
            array = array.stored
        array = as_array(array)
        held = scalar_type_of(array.dtype)
        if held.itemsize != array.itemsize:
            # Widened for computing: the bytes are those of the wider type.
            held = scalar_type_of(np.dtype(array.dtype.str))
        self._scalar_type = held if scalar_type is None else scalar_type
        dtype = storage_dtype(self._scalar_type)
        if held is not self._scalar_type and array.dtype != dtype:
            raise InvalidArgument(f"a {self._scalar_type} tensor is stored as {dtype}, got an array of {array.dtype}")
        if not array.dtype.isnative:
            raise InvalidArgument(f"a tensor must be in this machine's byte order; convert it with astype('{dtype}')")
        self._stored: Array = array.view(dtype)

    @property
    def scalar_type(self) -> ScalarType:
        return self._scalar_type

    @property
    def stored(self) -> Array:
        """The elements as they lie in memory, never a copy."""
        return self._stored.view()

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self._stored.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, not bytes."""
        itemsize = self._stored.itemsize
        if any(stride % itemsize for stride in self._stored.strides):
            raise InvalidArgument(
                f"strides of {list(self._stored.strides)} bytes are not whole {self._scalar_type} elements"
            )
        return tuple(stride // itemsize for stride in self._stored.strides)

    @property
    def dim_order(self) -> tuple[int, ...]:
        """The axes from outermost to innermost. Only a dense tensor has one."""
        return dim_order_of(self.sizes, self.strides)

    @property
    def dim(self) -> int:
        return self._stored.ndim

    @property
    def numel(self) -> int:
        return self._stored.size

    @property
    def nbytes(self) -> int:
        return self._stored.nbytes

    @property
    def writable(self) -> bool:
        return self._stored.flags.writeable

    def read_only(self) -> "Tensor":
        """A view of the same memory that refuses writes."""
        view = self.stored
        view.flags.writeable = False
        return Tensor(view, self._scalar_type)

    def as_array(self) -> Array:
        """The same memory as a NumPy array; a float32 copy of bfloat16, which NumPy lacks."""
        return self._values(self._stored)

    def _values(self, stored: Array) -> Array:
        values = decode(stored, self._scalar_type)
        return values.view(values.dtype.str)

    def __getitem__(self, index: Any) -> Any:
        """A Python scalar for one element, else an array."""
        try:
            picked = self._stored[index]
        except (IndexError, TypeError, ValueError) as error:
            raise InvalidArgument(f"cannot index a tensor of sizes {list(self.sizes)}: {error}") from None
        values = self._values(np.asarray(picked))
        return values if isinstance(picked, np.ndarray) else values.item()

    def __setitem__(self, index: Any, values: Any) -> None:
        if not self.writable:
            raise InvalidState("the tensor is read-only; TensorPtr.copy_of makes a writable copy")
        try:
            self._stored[index] = convert(values, self._scalar_type)
        except (IndexError, TypeError, ValueError) as error:
            raise InvalidArgument(f"cannot assign to a tensor of sizes {list(self.sizes)}: {error}") from None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = self.as_array()
        wanted = values.dtype if dtype is None else np.dtype(dtype)
        if copy is False and (is_widened(self._scalar_type) or wanted != values.dtype):
            raise InvalidArgument(f"a {self._scalar_type} tensor cannot be read as {wanted} without a copy")
        return values.astype(wanted, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        if options.get("copy") is False and is_widened(self._scalar_type):
            raise BufferError(f"a {self._scalar_type} tensor cannot be exported without a copy")
        return self.as_array().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._stored.__dlpack_device__()

    def __repr__(self) -> str:
        prefix = f"{type(self).__name__}("
        values = np.array2string(self.as_array(), separator=", ", prefix=prefix)
        return f"{prefix}{values}, {self._scalar_type} {list(self.sizes)})"


def convert(values: Any, scalar_type: ScalarType) -> Array:
    """A caller's numbers as stored elements, converted as PyTorch converts them. May share their memory."""
    array = np.asarray(elements_of(values) if is_torch_tensor(values) else values)
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        raise InvalidArgument(f"a tensor holds numbers of up to 64 bits, got {array.dtype.name} values")
    with np.errstate(all="ignore"):
        return encode(array.astype(np.float32) if array.dtype.name == "bfloat16" else array, scalar_type)


def as_array(value: Any) -> Array:
    """The memory of an array, a tensor, or any object with DLPack, the buffer protocol or `__array__`.

    Only a tensor that NumPy cannot share is copied, into the dtype that `numpy_dtype` gives.
    """
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if isinstance(value, Tensor):
        return decode(value.stored, value.scalar_type)
    if is_torch_tensor(value):
        return elements_of(value)
    kind = type(value).__name__
    refusals = []
    # An object may offer a protocol and refuse it for one dtype, or because it is read-only.
    for read in (read for name, read in _PROTOCOLS if hasattr(type(value), name)):
        try:
            return np.asarray(read(value))
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            refusals.append(error)
    try:
        return np.asarray(memoryview(value))
    except (BufferError, TypeError, ValueError) as error:
        if refusals:
            raise InvalidArgument(f"cannot read this {kind} as an array: {refusals[0]}") from refusals[0]
        raise InvalidArgument(
            f"expected a NumPy array, a Tensor, or an object with DLPack or the buffer protocol, got {kind}"
        ) from error
