"""The bump allocator, and the allocator that resolves the places of a file's memory plan."""

from collections.abc import Iterable
from typing import Any

from pte.core.errors import InvalidArgument, MemoryAllocationFailed
from pte.core.layout import as_integer
from pte.memory.buffers import address_of, aligned_part, with_slack, writable_bytes


class BufferMemoryAllocator:
    """Hands out consecutive pieces of one writable, contiguous buffer. Pieces are not zeroed."""

    def __init__(self, buffer: Any) -> None:
        self._bytes = writable_bytes(buffer, "an allocator's buffer")
        self._address = address_of(self._bytes)
        self._used = 0

    @property
    def size(self) -> int:
        """Bytes in the buffer."""
        return len(self._bytes)

    @property
    def used(self) -> int:
        """Bytes handed out, padding included."""
        return self._used

    def allocate(self, size: int, alignment: int = 16, *, purpose: str = "allocations") -> memoryview:
        """`size` bytes whose address is a multiple of `alignment`. `purpose`, a plural, names them in an error."""
        size, alignment = as_integer(size, "size"), as_integer(alignment, "alignment")
        if size < 0:
            raise InvalidArgument(f"size must not be negative, got {size:,}")
        if alignment <= 0 or alignment & (alignment - 1):
            raise InvalidArgument(f"alignment must be a power of two, got {alignment}")
        if size == 0:
            return self._bytes[:0]
        padding = -(self._address + self._used) % alignment
        free = self.size - self._used
        if (short := padding + size - free) > 0:
            # Where the bytes alone would fit, the message would otherwise contradict itself.
            aligning = f" and {padding:,} more for alignment" if size <= free else ""
            raise MemoryAllocationFailed(
                f"{purpose} need {size:,} bytes{aligning}; {free:,} of {self.size:,} are free: {short:,} short"
            )
        self._used += padding + size
        return self._bytes[self._used - size : self._used]

    def rewind(self, used: int) -> None:
        """Take back what was handed out since `used` had this value."""
        if not 0 <= used <= self._used:
            raise InvalidArgument(f"cannot rewind to {used:,} bytes: {self._used:,} are in use")
        self._used = used

    def reset(self) -> None:
        """Take everything back. Later pieces share memory with earlier ones."""
        self._used = 0

    def __repr__(self) -> str:
        return f"<BufferMemoryAllocator: {self._used:,} of {self.size:,} bytes used>"


class HierarchicalAllocator:
    """A buffer for each arena of a method's memory plan."""

    def __init__(self, buffers: Iterable[Any]) -> None:
        if not isinstance(buffers, Iterable) or isinstance(buffers, bytes | bytearray | memoryview):
            raise InvalidArgument(
                f"planned memory must be a list with a buffer per arena, got {type(buffers).__name__}"
            )
        self.buffers = tuple(writable_bytes(buffer, f"planned buffer {i}") for i, buffer in enumerate(buffers))

    def get_offset_address(self, arena: int, offset: int, size: int) -> memoryview:
        """`size` bytes at `offset` in an arena. Arenas count from 0."""
        arena, offset, size = as_integer(arena, "arena"), as_integer(offset, "offset"), as_integer(size, "size")
        if not 0 <= arena < len(self.buffers):
            raise InvalidArgument(f"planned buffer {arena} is out of range: {len(self.buffers)} given")
        if offset < 0 or size < 0:
            raise InvalidArgument(f"offset and size must not be negative, got {offset:,} and {size:,}")
        buffer = self.buffers[arena]
        if offset + size > len(buffer):
            raise MemoryAllocationFailed(
                f"planned buffer {arena} needs {offset + size:,} bytes; it has {len(buffer):,}"
            )
        return buffer[offset : offset + size]

    def __repr__(self) -> str:
        return f"<HierarchicalAllocator: buffers of {[len(buffer) for buffer in self.buffers]} bytes>"


def take_aligned(allocator: BufferMemoryAllocator, size: int, purpose: str) -> memoryview:
    """Takes all the slack, so that whether a buffer is large enough never depends on its address."""
    return aligned_part(allocator.allocate(with_slack(size), 1, purpose=purpose))[:size]
