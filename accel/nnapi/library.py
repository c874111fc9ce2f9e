"""The one path by which NNAPI is called: finding a symbol, checking the arguments, and raising its result code."""

import ctypes
from collections.abc import Collection, Iterable
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from pte.accel.delegation.forking import require_unforked
from pte.accel.delegation.libraries import library_path
from pte.accel.nnapi.codes import Result
from pte.accel.nnapi.prototypes import PREFIX, PROTOTYPES
from pte.core.dtypes import Array
from pte.core.errors import Error, InvalidArgument, NotSupported

_INTEGERS = (ctypes.c_int, ctypes.c_int32, ctypes.c_uint32, ctypes.c_uint64, ctypes.c_size_t)
_RESULTS = {int(result): result for result in Result}


class NnapiError(Error, RuntimeError):
    """A call that failed. `result` is a `Result`, or a plain number if it is newer than those."""

    def __init__(self, message: str, result: int = Result.OP_FAILED) -> None:
        super().__init__(message)
        self.result = result


class Library:
    def __init__(self, path: str | None) -> None:
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            raise NotSupported(f"NNAPI's library does not load: {error}") from None
        self._functions: dict[str, Any] = {}

    def call(self, name: str, *args: Any, accept: Collection[Result] = ()) -> Any:
        """Any result code raises, except NO_ERROR and those in `accept`."""
        require_unforked()
        function = self._functions.get(name) or self._resolve(name)
        args = tuple(_exact(kind, arg) if kind in _INTEGERS else arg for kind, arg in zip(function.argtypes, args))
        returned = function(*args)
        if function.restype is ctypes.c_int and returned and returned not in accept:
            result = _RESULTS.get(returned, returned)
            raise NnapiError(f"{PREFIX}{name} failed with {getattr(result, 'name', result)}", result)
        return returned

    def get(self, name: str, *args: Any, accept: Collection[Result] = ()) -> Any:
        """What the function writes through its last argument."""
        out = PROTOTYPES[name].arguments[-1]._type_()
        self.call(name, *args, out, accept=accept)
        return out.value

    def has(self, name: str) -> bool:
        return hasattr(self._library, PREFIX + name)

    def _resolve(self, name: str) -> Any:
        prototype = PROTOTYPES[name]
        try:
            function = self._library[PREFIX + name]
        except AttributeError:
            message = f"{PREFIX}{name} needs Android API level {prototype.api}: FEATURE_LEVEL_TOO_LOW"
            raise NnapiError(message, Result.FEATURE_LEVEL_TOO_LOW) from None
        function.argtypes, function.restype = prototype.arguments, prototype.result
        self._functions[name] = function
        return function


_library_at = cache(Library)


def current_library() -> Library:
    require_unforked()
    return _library_at(library_path("nnapi"))


def int32(number: int) -> int:
    return _exact(ctypes.c_int32, number)


def uint32s(numbers: Iterable[int]) -> Any:
    return c_array(ctypes.c_uint32, [_exact(ctypes.c_uint32, number) for number in numbers])


def c_array(kind: Any, items: Collection[Any]) -> Any:
    """NNAPI wants a null pointer wherever a count is zero."""
    return (kind * len(items))(*items) if items else None


def pinned(buffer: Any, writable: bool = False) -> Array:
    """A buffer's bytes, which cannot move or be freed while the result lives."""
    try:
        array = np.frombuffer(buffer, np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise InvalidArgument(f"NNAPI needs a C-contiguous buffer: {error}") from None
    if writable and not array.flags.writeable:
        raise InvalidArgument("NNAPI needs a writable buffer for an output")
    return array


def span(array: Array | None) -> tuple[int | None, int]:
    """The address and the length. Those of None are how an optional operand is left out."""
    return (array.ctypes.data, array.size) if array is not None and array.size else (None, 0)


def _exact(kind: Any, number: Any) -> int:
    """ctypes would drop the high bits silently."""
    if not isinstance(number, Integral) or kind(int(number)).value != number:
        sign = "a signed" if kind(-1).value < 0 else "an unsigned"
        raise InvalidArgument(f"NNAPI needs {sign} {8 * ctypes.sizeof(kind)}-bit integer, got {number!r}")
    return int(number)
