"""The files of a cache: a header, unchecked bytes such as weights, and then a key and an index under a checksum.

The index is a pickle that may name only a plan's own records. NumPy has imported `pickle` already, and its reader is in
C, so reading a model's plans takes a fraction of a millisecond.
"""

from __future__ import annotations

import io
import mmap
import os
import pickle
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from pte.core.scalar_type import ScalarType
from pte.memory.buffers import HUGE_PAGE_BYTES

# The checksum, and after it what it covers: the magic, where the key starts, and the key's length.
_CHECKSUM, _HEADER = struct.Struct("<I"), struct.Struct("<8sQQ36x")
_MAGIC = b"pte-plan"
HEADER_SIZE = _CHECKSUM.size + _HEADER.size
_RECORD_MODULES = ("pte.plan.plan", "pte.plan.interface", "pte.plan.host_calls")


def unseal(path: str, key: bytes) -> tuple[mmap.mmap, Any] | None:
    """The mapped file and its index. None if it is absent, cut or damaged, or was written with another key."""
    try:
        # Opening a pipe would otherwise wait for its writer.
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb", buffering=0) as file:
            data = memoryview(pages := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        header = data[_CHECKSUM.size : HEADER_SIZE]
        magic, start, length = _HEADER.unpack(header)
        if magic != _MAGIC or data[start : start + length] != key:
            return None
        if _CHECKSUM.unpack_from(data)[0] != zlib.crc32(data[start:], zlib.crc32(header)):
            return None
        return pages, _Unpickler(io.BytesIO(data[start + length :])).load()
    except (OSError, ValueError, OverflowError, struct.error, pickle.UnpicklingError):
        return None


def seal(path: str, key: bytes, write: Callable[[BinaryIO], Any], durable: bool = True) -> None:
    """`write` adds the unchecked bytes, and returns the index. The file appears whole or not at all.

    Without `durable`, a power cut may leave it damaged, which matters only for what the checksum does not cover.
    """
    draft = f"{path}.{os.urandom(8).hex()}.draft"
    try:
        with open(draft, "xb", buffering=HUGE_PAGE_BYTES) as file:
            file.write(bytes(HEADER_SIZE))
            index = io.BytesIO()
            _Pickler(index, protocol=4).dump(write(file))
            header, tail = _HEADER.pack(_MAGIC, file.tell(), len(key)), key + index.getvalue()
            file.write(tail)
            file.seek(0)
            file.write(_CHECKSUM.pack(zlib.crc32(tail, zlib.crc32(header))) + header)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        # Another process may have finished the same file meanwhile. Then the draft is gone, or, on Windows, that
        # process has the file mapped and it cannot be replaced.
        try:
            os.replace(draft, path)
        except FileNotFoundError:
            pass
        except PermissionError:
            if unseal(path, key) is None:
                raise
    finally:
        with suppress(OSError):
            os.unlink(draft)
    folder, name = os.path.split(path)
    remove_all(folder, f"{name}.")


def remove_all(folder: str, prefix: str) -> None:
    """Such as the drafts of writers that were killed."""
    for name in os.listdir(folder):
        if name.startswith(prefix):
            with suppress(OSError):
                os.unlink(os.path.join(folder, name))


class _Pickler(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """Python's versions do not agree on how an enumeration pickles."""
        return (ScalarType, (item.value,)) if type(item) is ScalarType else NotImplemented


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (ScalarType.__module__, ScalarType.__name__):
            return ScalarType
        found = super().find_class(module, name) if module in _RECORD_MODULES and name.isidentifier() else None
        if not (isinstance(found, type) and found.__module__ == module):
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a plan")
        return found
