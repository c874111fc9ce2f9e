"""Giving a sized method its memory, from the caller's allocators or from the system."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pte.core.errors import Error, InvalidArgument, MemoryAllocationFailed
from pte.core.watch import Watch
from pte.memory import BufferMemoryAllocator, MemoryManager, MemoryRequirements
from pte.memory.buffers import address_of, anonymous
from pte.runtime.alignment import FILE_ALIGNMENT, take_aligned, with_slack
from pte.runtime.executable import Memory, Prepared
from pte.runtime.interpreter import Instructions
from pte.runtime.listing import Listing
from pte.runtime.weights import WeightStore, bytes_for

# The widest element. Kernels need no more of a caller's arena.
_ARENA_ALIGNMENT = 8


def requirements(listing: Listing, prepared: Prepared) -> MemoryRequirements:
    method, temp = with_slack(_method_bytes(listing, prepared)), with_slack(prepared.temp_bytes)
    return MemoryRequirements(listing.record.arena_sizes, method, temp, bytes_for(prepared.weights))


def _method_bytes(listing: Listing | None, prepared: Prepared) -> int:
    """Enough for the interpreter too, which takes over from misaligned arenas."""
    return max(prepared.method_bytes, Instructions(listing).method_bytes if listing else 0)


def has_misaligned_arena(manager: MemoryManager | None) -> bool:
    arenas = manager.planned_memory.buffers if manager and manager.planned_memory else ()
    return any(len(arena) and address_of(arena) % _ARENA_ALIGNMENT for arena in arenas)


@contextmanager
def provided(
    listing: Listing | None, prepared: Prepared, manager: MemoryManager | None, weights: WeightStore, watch: Watch
) -> Iterator[Memory]:
    """The method's memory. If loading fails, the caller's allocators get back what was taken."""
    arena_sizes = listing.record.arena_sizes if listing else ()
    method_bytes = _method_bytes(listing, prepared)
    method_allocator = manager.method_allocator if manager else None
    temp_allocator = (manager.temp_allocator or method_allocator) if manager else None
    marks = [(allocator, allocator.used) for allocator in (method_allocator, temp_allocator) if allocator]
    total = sum(arena_sizes) + with_slack(method_bytes) + with_slack(prepared.temp_bytes)
    total += weights.bytes_to_place(prepared.weights)
    watch.charge(total)
    try:
        if manager and manager.planned_memory:
            arenas = _checked_arenas(arena_sizes, manager.planned_memory.buffers)
        else:
            arenas = [
                _take(method_allocator, "method", size, "planned tensors", FILE_ALIGNMENT) for size in arena_sizes
            ]
        method = _take(method_allocator, "method", method_bytes, "tensors outside the file's plan")
        temp_owner = "temp" if manager and manager.temp_allocator else "method"
        temp = _take(temp_allocator, temp_owner, prepared.temp_bytes, "scratch buffers")
        with weights.placing(prepared.weights):
            yield Memory(arenas, method, temp, weights, watch)
    except BaseException:
        watch.charge(-total)
        for allocator, used in marks:
            allocator.rewind(used)
        raise


def _take(
    allocator: BufferMemoryAllocator | None, owner: str, size: int, purpose: str, alignment: int | None = None
) -> memoryview:
    if allocator is None:
        return anonymous(size)
    try:
        return (
            allocator.allocate(size, alignment, purpose=purpose)
            if alignment
            else take_aligned(allocator, size, purpose)
        )
    except Error as error:
        raise error.within(f"{owner} allocator") from None


def _checked_arenas(sizes: Sequence[int], buffers: Sequence[memoryview]) -> list[memoryview]:
    if len(buffers) < len(sizes):
        raise InvalidArgument(f"the method plans {len(sizes)} buffers, but planned memory has {len(buffers)}")
    for index, (size, buffer) in enumerate(zip(sizes, buffers)):
        if len(buffer) < size:
            raise MemoryAllocationFailed(
                f"planned buffer {index} needs {size:,} bytes, but has {len(buffer):,}: {size - len(buffer):,} short"
            )
    return [buffer[:size] for size, buffer in zip(sizes, buffers)]
