"""The allocators and the memory manager."""

import array
import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pte.core.errors import InvalidArgument, MemoryAllocationFailed
from pte.memory import BufferMemoryAllocator, HierarchicalAllocator, MemoryManager, MemoryRequirements


def address(buffer):
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def page(size=4096, skew=0):
    """Bytes that start `skew` past a page boundary."""
    return memoryview(mmap.mmap(-1, size + skew))[skew:]


@given(st.integers(0, 63), st.lists(st.tuples(st.integers(1, 400), st.sampled_from([1, 2, 16, 64, 256])), max_size=30))
def test_allocations_are_aligned_and_never_overlap(skew, requests):
    buffer = page(2048, skew)
    allocator = BufferMemoryAllocator(buffer)
    free_from, end = address(buffer), address(buffer) + len(buffer)
    for size, alignment in requests:
        first_aligned = next(at for at in range(free_from, free_from + alignment) if at % alignment == 0)
        if first_aligned + size > end:
            with pytest.raises(MemoryAllocationFailed):
                allocator.allocate(size, alignment)
        else:
            piece = allocator.allocate(size, alignment)
            assert (address(piece), len(piece)) == (first_aligned, size)
            free_from = first_aligned + size
        assert allocator.used == free_from - address(buffer)


@pytest.mark.parametrize(
    "buffer",
    [
        bytearray(24),
        array.array("h", [0] * 12),
        np.zeros((2, 3), "f"),
        np.zeros((2, 3), "f", "F"),
        (ctypes.c_int16 * 12)(),
    ],
    ids=["bytearray", "array", "rows", "columns", "ctypes"],
)
def test_any_writable_contiguous_buffer_serves(buffer):
    allocator = BufferMemoryAllocator(buffer)
    allocator.allocate(24, 1)[:] = b"\x07" * 24
    assert (allocator.size, allocator.used, bytes(buffer)) == (24, 24, b"\x07" * 24)


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (bytes(8), "must be writable, got read-only bytes"),
        (np.zeros(8)[::2], "must be contiguous"),
        (np.array([None]), "Python objects"),
        (4096, "such as a bytearray, got int"),
    ],
)
def test_an_unusable_buffer_is_refused(buffer, message):
    with pytest.raises(InvalidArgument, match=message):
        BufferMemoryAllocator(buffer)


def test_exhaustion_says_what_was_wanted_and_what_is_free():
    allocator = BufferMemoryAllocator(page())
    allocator.allocate(64)
    message = r"^packed weights need 1,048,576 bytes; 4,032 of 4,096 are free: 1,044,544 short$"
    with pytest.raises(MemoryAllocationFailed, match=message):
        allocator.allocate(1 << 20, purpose="packed weights")
    assert len(allocator.allocate(4032)) == 4032


def test_exhaustion_by_padding_says_so():
    with pytest.raises(MemoryAllocationFailed, match="need 64 bytes and 15 more for alignment; 64 of 64 are free"):
        BufferMemoryAllocator(page(64, skew=1)).allocate(64)


@pytest.mark.parametrize("buffer", [bytearray(), np.zeros((0, 3)), page(1, skew=1)])
def test_nothing_always_fits(buffer):
    allocator = BufferMemoryAllocator(buffer)
    assert (len(allocator.allocate(0, 4096)), allocator.used) == (0, 0)


@pytest.mark.parametrize(("size", "alignment"), [(-1, 16), (1.5, 16), (8, 0), (8, -8), (8, 24), (8, None)])
def test_a_bad_size_or_alignment_is_refused(size, alignment):
    with pytest.raises(InvalidArgument):
        BufferMemoryAllocator(bytearray(64)).allocate(size, alignment)


def test_rewind_and_reset_give_memory_back():
    allocator = BufferMemoryAllocator(page())
    first, mark, second = allocator.allocate(10), allocator.used, allocator.allocate(10)
    allocator.rewind(mark)
    with pytest.raises(InvalidArgument, match="cannot rewind to 11 bytes: 10 are in use"):
        allocator.rewind(11)
    assert address(allocator.allocate(10)) == address(second)
    allocator.reset()
    assert address(allocator.allocate(10)) == address(first)


def test_a_planned_place_is_a_view_of_its_arena():
    arenas = [bytearray(4), bytearray(6)]
    planned = HierarchicalAllocator(arenas)
    planned.get_offset_address(1, 4, 2)[:] = b"ab"
    assert arenas == [bytes(4), b"\0\0\0\0ab"]
    assert [len(buffer) for buffer in planned.buffers] == [4, 6]


@pytest.mark.parametrize(
    ("place", "error", "message"),
    [
        ((1, 0, 1), InvalidArgument, "planned buffer 1 is out of range: 1 given"),
        ((-1, 0, 1), InvalidArgument, "planned buffer -1 is out of range"),
        ((0, -2, 1), InvalidArgument, "must not be negative"),
        ((0, 4, 5), MemoryAllocationFailed, "planned buffer 0 needs 9 bytes; it has 8"),
    ],
)
def test_a_place_outside_the_arenas_is_refused(place, error, message):
    with pytest.raises(error, match=message):
        HierarchicalAllocator([bytearray(8)]).get_offset_address(*place)


def test_planned_memory_is_a_list_of_writable_buffers():
    with pytest.raises(InvalidArgument, match="a buffer per arena, got bytearray"):
        HierarchicalAllocator(bytearray(8))
    with pytest.raises(InvalidArgument, match="planned buffer 1 must be writable"):
        HierarchicalAllocator([bytearray(8), bytes(8)])


def test_the_manager_takes_only_allocators():
    allocator = BufferMemoryAllocator(bytearray(8))
    manager = MemoryManager(allocator)
    assert (manager.method_allocator, manager.planned_memory, manager.temp_allocator) == (allocator, None, None)
    with pytest.raises(InvalidArgument, match="method_allocator must be a BufferMemoryAllocator, got bytearray"):
        MemoryManager(bytearray(8))
    with pytest.raises(InvalidArgument, match="planned_memory must be a HierarchicalAllocator, got list"):
        MemoryManager(allocator, [bytearray(8)])
    with pytest.raises(InvalidArgument, match="temp_allocator must be"):
        MemoryManager(allocator, temp_allocator=8)


def test_the_total_counts_every_allocator():
    assert MemoryRequirements(planned=(1, 20), method=300, temp=4000, weights=50000).total == 54321
