"""Allocators over memory that the caller can own. Their names are imported on first use, as those of `pte` are."""

from typing import TYPE_CHECKING

__all__ = ["BufferMemoryAllocator", "HierarchicalAllocator", "MemoryManager", "MemoryRequirements"]

if TYPE_CHECKING:
    from pte.memory.allocators import BufferMemoryAllocator, HierarchicalAllocator
    from pte.memory.manager import MemoryManager, MemoryRequirements
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'pte.memory' has no attribute {name!r}")
        from pte.memory import manager

        return getattr(manager, name)
