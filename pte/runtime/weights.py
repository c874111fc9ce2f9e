"""A program's constants in memory: each computed or packed once, for all its methods."""

from collections.abc import Iterable, Sequence

import numpy as np

from pte.core.dtypes import storage_dtype
from pte.core.errors import Error
from pte.core.record import record
from pte.graph.constant import Constant
from pte.memory.allocators import BufferMemoryAllocator, take_aligned
from pte.memory.buffers import address_of, aligned, anonymous, trim_heap, with_slack

_WORTH_TRIMMING = 1 << 18


class WeightStore:
    """One thread at a time uses it."""

    def __init__(self, allocator: BufferMemoryAllocator | None = None) -> None:
        self.allocator = allocator
        self._placed: dict[Constant, memoryview] = {}

    def __len__(self) -> int:
        return len(self._placed)

    def lacks(self, constant: Constant) -> bool:
        return constant not in self._placed

    def place(self, constants: Sequence[Constant]) -> list[memoryview]:
        """The bytes of each. Those that are not here yet are computed, and are kept only if all can be."""
        new = list(filter(self.lacks, dict.fromkeys(constants)))
        placed = {constant: _in_file(constant) for constant in new if constant.extent is not None}
        placed |= self._computed([constant for constant in new if constant.extent is None])
        self._placed |= placed
        return list(map(self._placed.__getitem__, constants))

    def keep_only(self, count: int) -> None:
        """Forget all but the first that were placed."""
        while len(self._placed) > count:
            self._placed.popitem()

    def _computed(self, constants: list[Constant]) -> dict[Constant, memoryview]:
        block, placed = self._allocate(sum(aligned(constant.nbytes) for constant in constants)), {}
        # Those with the largest sources first, whose temporaries then come and go while the block is mostly untouched.
        trimmed_at = len(block)
        handled = {c: max([c.nbytes, *(extent.size for extent in c.extents())]) for c in constants}
        for constant in sorted(constants, key=handled.__getitem__, reverse=True):
            if 2 * handled[constant] < trimmed_at > _WORTH_TRIMMING:
                trim_heap()
                trimmed_at = handled[constant]
            memory, block = block[: constant.nbytes], block[aligned(constant.nbytes) :]
            np.ndarray(constant.shape, storage_dtype(constant.scalar_type), memory)[...] = constant.elements()
            placed[constant] = memory.toreadonly()
            constant.release()
        return placed

    def _allocate(self, size: int) -> memoryview:
        if self.allocator is None:
            return anonymous(size)
        try:
            return take_aligned(self.allocator, size, "packed weights")
        except Error as error:
            raise error.within("weight allocator") from None


@record(frozen=True, eq=False)
class StoredWeights:
    """One method's weights, in its program's store."""

    store: WeightStore
    constants: Sequence[Constant]

    def size(self) -> int:
        return bytes_for(self.constants)

    def unplaced_size(self) -> int:
        return bytes_for(filter(self.store.lacks, self.constants))

    def place(self) -> list[memoryview]:
        return self.store.place(self.constants)


def bytes_for(constants: Iterable[Constant]) -> int:
    """What an allocator of any alignment needs to hold the constants that are not used as the file has them."""
    return with_slack(sum(aligned(constant.nbytes) for constant in set(constants) if constant.extent is None))


def _in_file(constant: Constant) -> memoryview:
    assert constant.extent is not None
    memory = constant.extent.read()
    if constant.nbytes and address_of(memory) % min(constant.scalar_type.itemsize, 8):
        return np.frombuffer(memory, np.uint8).copy().data.toreadonly()
    return memory
