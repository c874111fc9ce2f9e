"""A program's constants in memory: each computed or packed once, for all its methods."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from pte.core.dtypes import storage_dtype
from pte.core.errors import Error
from pte.graph.constant import Constant
from pte.memory import BufferMemoryAllocator
from pte.memory.buffers import address_of, anonymous, trim_heap
from pte.runtime.alignment import aligned, take_aligned, with_slack

_WORTH_TRIMMING = 1 << 18


def bytes_for(constants: Iterable[Constant]) -> int:
    """What an allocator of any alignment needs to hold the constants that are not used as the file has them."""
    return with_slack(sum(aligned(constant.nbytes) for constant in set(constants) if constant.extent is None))


class WeightStore:
    def __init__(self, allocator: BufferMemoryAllocator | None) -> None:
        self._allocator = allocator
        self._placed: dict[Constant, memoryview] = {}
        self._lock = threading.Lock()

    @contextmanager
    def placing(self, constants: Iterable[Constant]) -> Iterator[None]:
        """Compute those that are not here yet. If that fails, or the body does, they go and free their bytes."""
        with self._lock:
            new = [c for c in dict.fromkeys(constants) if c.extent is None and c not in self._placed]
            used = self._allocator.used if self._allocator else 0
            try:
                self._place(new)
                yield
            except BaseException:
                for constant in new:
                    self._placed.pop(constant, None)
                if self._allocator:
                    self._allocator.rewind(used)
                raise

    def bytes_to_place(self, constants: Iterable[Constant]) -> int:
        return bytes_for(constant for constant in constants if constant not in self._placed)

    def clear(self) -> None:
        with self._lock:
            self._placed.clear()

    def bytes_of(self, constant: Constant) -> memoryview:
        """The bytes of a placed constant, or of one that the file holds."""
        if constant not in self._placed:
            assert constant.extent is not None
            memory = constant.extent.read()
            if constant.nbytes and address_of(memory) % min(constant.scalar_type.itemsize, 8):
                memory = np.frombuffer(memory, np.uint8).copy().data.toreadonly()
            self._placed.setdefault(constant, memory)
        return self._placed[constant]

    def _place(self, constants: list[Constant]) -> None:
        block = self._allocate(sum(aligned(constant.nbytes) for constant in constants))
        # Those with the largest sources first, whose temporaries then come and go while the block is mostly untouched.
        trimmed_at = len(block)
        handled = {c: max([c.nbytes, *(extent.size for extent in c.extents())]) for c in constants}
        for constant in sorted(constants, key=handled.__getitem__, reverse=True):
            if 2 * handled[constant] < trimmed_at > _WORTH_TRIMMING:
                trim_heap()
                trimmed_at = handled[constant]
            memory, block = block[: constant.nbytes], block[aligned(constant.nbytes) :]
            np.ndarray(constant.shape, storage_dtype(constant.scalar_type), memory)[...] = constant.elements()
            self._placed[constant] = memory.toreadonly()
            # So that memory holds one copy of each weight.
            for extent in constant.extents():
                extent.release()

    def _allocate(self, size: int) -> memoryview:
        if self._allocator is None:
            return anonymous(size)
        try:
            return take_aligned(self._allocator, size, "packed weights")
        except Error as error:
            raise error.within("weight allocator") from None
