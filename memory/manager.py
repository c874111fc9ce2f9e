"""The allocators that a method is loaded with, and how large they must be."""

from dataclasses import dataclass

from pte.core.errors import require_instance
from pte.memory.allocators import BufferMemoryAllocator, HierarchicalAllocator


@dataclass(frozen=True, slots=True)
class MemoryManager:
    """`planned_memory` holds the file's arenas, `temp_allocator` scratch, and `method_allocator` the rest."""

    method_allocator: BufferMemoryAllocator
    planned_memory: HierarchicalAllocator | None = None
    temp_allocator: BufferMemoryAllocator | None = None

    def __post_init__(self) -> None:
        require_instance("method_allocator", self.method_allocator, BufferMemoryAllocator)
        require_instance("planned_memory", self.planned_memory, HierarchicalAllocator, optional=True)
        require_instance("temp_allocator", self.temp_allocator, BufferMemoryAllocator, optional=True)


@dataclass(frozen=True, slots=True)
class MemoryRequirements:
    """Bytes that each allocator needs for one method, alignment included."""

    planned: tuple[int, ...]
    method: int
    temp: int
    weights: int

    @property
    def total(self) -> int:
        return sum(self.planned) + self.method + self.temp + self.weights
