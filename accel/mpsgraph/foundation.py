"""Python's values as Foundation's objects, and back. All of it needs an enclosing pool."""

import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np

from pte.accel.mpsgraph import messages
from pte.accel.mpsgraph.objc import Message, Object, send


def send_boxed(receiver: Object | int | None, message: Message, *args: Any) -> Any:
    """As `send`, with an object made of each string, tuple, dictionary and array of bytes."""
    message.check(args)
    return send(receiver, message, *(arg if isinstance(arg, int | float) else _boxed(arg) for arg in args))


def items(array: int | None) -> list[int]:
    """Nil has none."""
    count = send(array, messages.ARRAY_COUNT) if array else 0
    return [send(array, messages.ARRAY_ITEM, index) for index in range(count)]


def numbers(array: int) -> tuple[int, ...]:
    return tuple(send(number, messages.NUMBER_VALUE) for number in items(array))


def text(string: int) -> str:
    encoded: bytes = send(string, messages.STRING_BYTES)
    return encoded.decode(errors="replace")


def _boxed(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, Object):
        return value.pointer
    if isinstance(value, int):
        return send(None, messages.NUMBER, value)
    if isinstance(value, str):
        return send(None, messages.STRING, value.encode(errors="replace"))
    if isinstance(value, np.ndarray):
        return send(None, messages.DATA, value.ctypes.data, value.nbytes)
    if isinstance(value, dict):
        return send(None, messages.DICTIONARY, _pointers(value.values()), _pointers(value), len(value))
    return send(None, messages.ARRAY, _pointers(value), len(value))


def _pointers(values: Iterable[Any]) -> Any:
    pointers = [*map(_boxed, values)]
    return (ctypes.c_void_p * len(pointers))(*pointers)
