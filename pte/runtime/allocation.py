"""Giving a sized method its memory, from the caller's allocators or from the system."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pte.core.call_limits import CallLimits
from pte.core.errors import Error, InvalidArgument, MemoryAllocationFailed
from pte.memory.buffers import FILE_ALIGNMENT, address_of, aligned_part, anonymous, with_slack
from pte.plan.interface import SHARED_ARENA
from pte.plan.plan import Arena
from pte.runtime.executable import Executable, Memory, PreparedMethod

if TYPE_CHECKING:
    from pte.memory import BufferMemoryAllocator, MemoryManager, MemoryRequirements
    from pte.runtime.observation import Observer

# The widest element. Kernels need no more of a caller's arena.
_ARENA_ALIGNMENT = 8


def requirements(method: PreparedMethod) -> MemoryRequirements:
    from pte.memory import MemoryRequirements

    planned = tuple(arena.size for arena in method.arenas)
    return MemoryRequirements(
        planned, with_slack(method.method_bytes), with_slack(method.temp_bytes), method.weights.size()
    )


def instantiate(
    method: PreparedMethod,
    limits: CallLimits,
    observer: Observer | None,
    manager: MemoryManager | None = None,
    shared_arena: memoryview | None = None,
    held: tuple[int, ...] = (),
) -> Executable:
    """What the manager does not give comes from the system, and is zero. The state is not reset."""
    name, budget = method.interface.name, limits.budget
    owner = id(limits), name, held
    try:
        if budget.max_memory is not None:
            sizes = (
                *(arena.size for arena in method.arenas),
                *map(with_slack, (method.method_bytes, method.temp_bytes)),
            )
            budget.charge(owner, sum(sizes) + method.weights.unplaced_size())
        return method.bind(_memory(method, limits, manager, shared_arena), observer)
    except Error as error:
        budget.charge(owner, 0)
        raise error.within(name) from error.__cause__


def needs_interpreter(method: PreparedMethod, manager: MemoryManager | None) -> bool:
    """Whether an arena is misaligned and has no room to be aligned in, while all have the file's sizes."""
    pairs = list(zip(method.arenas, manager.planned_memory.buffers)) if manager and manager.planned_memory else []
    is_stuck = any(arena.size == arena.file_size and _is_misaligned(buffer) for arena, buffer in pairs)
    return is_stuck and all(len(buffer) >= arena.file_size for arena, buffer in pairs)


def _memory(
    method: PreparedMethod, limits: CallLimits, manager: MemoryManager | None, shared_arena: memoryview | None
) -> Memory:
    allocator = manager.method_allocator if manager else None
    if manager and manager.planned_memory:
        buffers = _checked(method.arenas, manager.planned_memory.buffers)
    else:
        buffers = [_take(allocator, "method", arena.size, "planned tensors", FILE_ALIGNMENT) for arena in method.arenas]
    if shared_arena is not None:
        buffers[SHARED_ARENA] = shared_arena
    pieces = [piece for arena, buffer in zip(method.arenas, buffers) for piece in _pieces(arena, buffer)]
    own = _take(allocator, "method", method.method_bytes, "tensors outside the file's plan")
    temp_allocator, temp_owner = (
        (manager.temp_allocator, "temp") if manager and manager.temp_allocator else (allocator, "method")
    )
    temp = _take(temp_allocator, temp_owner, method.temp_bytes, "scratch buffers")
    return Memory(pieces, own, temp, method.weights.place(), limits)


def _pieces(arena: Arena, buffer: memoryview) -> list[memoryview]:
    """State keeps the file's address wherever the buffer allows that."""
    if arena.size == arena.file_size or (len(buffer) >= arena.file_size and not _is_misaligned(buffer)):
        return [buffer[start : start + size] for start, _, size in arena.pieces]
    buffer = aligned_part(buffer)
    return [buffer[start : start + size] for _, start, size in arena.pieces]


def _is_misaligned(buffer: memoryview) -> bool:
    return bool(len(buffer) and address_of(buffer) % _ARENA_ALIGNMENT)


def _take(
    allocator: BufferMemoryAllocator | None, owner: str, size: int, purpose: str, alignment: int | None = None
) -> memoryview:
    if allocator is None:
        return anonymous(size)
    from pte.memory.allocators import take_aligned

    try:
        if alignment:
            return allocator.allocate(size, alignment, purpose=purpose)
        return take_aligned(allocator, size, purpose)
    except Error as error:
        raise error.within(f"{owner} allocator") from None


def _checked(arenas: Sequence[Arena], buffers: Sequence[memoryview]) -> list[memoryview]:
    if len(buffers) < len(arenas):
        raise InvalidArgument(f"the method plans {len(arenas)} buffers, but planned memory has {len(buffers)}")
    for index, (arena, buffer) in enumerate(zip(arenas, buffers)):
        if (short := arena.size - len(buffer)) > 0:
            raise MemoryAllocationFailed(
                f"planned buffer {index} needs {arena.size:,} bytes, but has {len(buffer):,}: {short:,} short"
            )
    # Where any arena has gaps the method is a plan, which cannot do without alignment.
    if any(arena.size < arena.file_size for arena in arenas):
        for index, (arena, buffer) in enumerate(zip(arenas, buffers)):
            if arena.size == arena.file_size and _is_misaligned(buffer):
                raise InvalidArgument(f"planned buffer {index} must be aligned to {_ARENA_ALIGNMENT} bytes")
    return list(buffers[: len(arenas)])
