"""Raw memory: its address and alignment, a byte view of it, and fresh pages from the system."""

from __future__ import annotations

import ctypes
import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from pte.core.errors import InvalidArgument, MemoryAllocationFailed
from pte.core.layout import round_up

# A cache line, and the widest vector.
ALIGNMENT = 64
# What the exporter gives the tensors of an arena.
FILE_ALIGNMENT = 16
HUGE_PAGE_BYTES = 2 << 20


def address_of(buffer: Any) -> int:
    """The address of the first byte of a contiguous buffer."""
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


def aligned(size: int) -> int:
    return round_up(size, ALIGNMENT)


def with_slack(size: int) -> int:
    """The bytes that hold an aligned buffer of this size, wherever they begin."""
    return size + ALIGNMENT - 1 if size else 0


def aligned_part(buffer: memoryview) -> memoryview:
    return buffer[-address_of(buffer) % ALIGNMENT :]


def anonymous(size: int) -> memoryview:
    """Zeroed, page-aligned memory. The mapping is private, so a forked child has its own copy."""
    if size < 0:
        raise InvalidArgument(f"size must not be negative, got {size:,}")
    try:
        pages = mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)
    except (OSError, OverflowError) as error:
        raise MemoryAllocationFailed(f"the system cannot provide {size:,} bytes of memory") from error
    prefer_huge_pages(pages, size)
    return memoryview(pages)[:size]


def prefer_huge_pages(pages: mmap.mmap, size: int) -> None:
    """They are faster to fill and to address. From two on, what the last one wastes is a small part."""
    if size >= 2 * HUGE_PAGE_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # The kernel may be built without them.
            pages.madvise(mmap.MADV_HUGEPAGE, 0, size)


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
