"""Raw memory: its address, a byte view of it, and fresh pages from the system."""

import ctypes
import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from pte.core.errors import InvalidArgument, MemoryAllocationFailed

# Huge pages are faster to fill and to address. From this size, what the last one wastes is a small part.
_HUGE_ENOUGH = 4 << 20


def address_of(buffer: Any) -> int:
    """The address of the first byte of a contiguous buffer."""
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


def anonymous(size: int) -> memoryview:
    """Zeroed, page-aligned memory. The mapping is private, so a forked child has its own copy."""
    if size < 0:
        raise InvalidArgument(f"size must not be negative, got {size:,}")
    try:
        pages = mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)
    except (OSError, OverflowError) as error:
        raise MemoryAllocationFailed(f"the system cannot provide {size:,} bytes of memory") from error
    if size >= _HUGE_ENOUGH and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # The kernel may be built without them.
            pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)[:size]


def trim_heap() -> None:
    """Have glibc return what has been freed. It would keep twice the largest temporary for later use."""
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # Another C library.
            ctypes.CDLL(None).malloc_trim(0)


def writable_bytes(buffer: Any, name: str) -> memoryview:
    """The bytes of a caller's buffer, which messages call `name`."""
    kind = type(buffer).__name__
    try:
        view = memoryview(buffer)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"{name} must be a writable buffer such as a bytearray, got {kind}") from error
    if view.readonly:
        raise InvalidArgument(f"{name} must be writable, got read-only {kind}; use a bytearray")
    if not view.contiguous:
        raise InvalidArgument(f"{name} must be contiguous, got {kind} with strides {list(view.strides or ())}")
    if isinstance(buffer, np.ndarray) and buffer.dtype.hasobject:
        raise InvalidArgument(f"{name} must hold plain bytes, got an array of Python objects")
    if not view.nbytes:
        return memoryview(bytearray())
    return (view if view.c_contiguous else np.asarray(view).T.data).cast("B")
