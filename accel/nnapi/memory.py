"""Memory that is shared with a driver."""

from pte.accel.nnapi.handle import Handle
from pte.accel.nnapi.library import current_library


class Memory(Handle):
    _KIND = "Memory"

    def __init__(self, size: int, protect: int, fd: int, offset: int = 0) -> None:
        """A part of a file, with `mmap`'s PROT_ flags. NNAPI duplicates the descriptor."""
        library = current_library()
        self._own(library, library.get("Memory_createFromFd", size, protect, fd, offset))

    @classmethod
    def from_hardware_buffer(cls, address: int, owner: object = None) -> "Memory":
        """`address` is an `AHardwareBuffer*`, which must outlive the memory. `owner` is kept for that long."""
        memory = cls.adopt(current_library().get("Memory_createFromAHardwareBuffer", address))
        memory._shared.buffers.append(owner)
        return memory

    @classmethod
    def adopt(cls, address: int) -> "Memory":
        """Takes over an `ANeuralNetworksMemory*` that other code has made."""
        memory = cls.__new__(cls)
        memory._own(current_library(), address)
        return memory
