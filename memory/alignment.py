"""Where a method's buffers may begin."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pte.core.layout import round_up
from pte.memory.buffers import address_of

if TYPE_CHECKING:
    from pte.memory.allocators import BufferMemoryAllocator

# A cache line, and the widest vector.
ALIGNMENT = 64
# What the exporter gives the tensors of an arena.
FILE_ALIGNMENT = 16


def aligned(size: int) -> int:
    return round_up(size, ALIGNMENT)


def with_slack(size: int) -> int:
    """The bytes that hold an aligned buffer of this size, wherever they begin."""
    return size + ALIGNMENT - 1 if size else 0


def aligned_part(buffer: memoryview) -> memoryview:
    return buffer[-address_of(buffer) % ALIGNMENT :]


def take_aligned(allocator: BufferMemoryAllocator, size: int, purpose: str) -> memoryview:
    """Takes all the slack, so that whether a buffer is large enough never depends on its address."""
    return aligned_part(allocator.allocate(with_slack(size), 1, purpose=purpose))[:size]
