"""Sizes and indices that a pointer cannot hold are refused, not wrapped. `.ci/arm` runs these with 32 bits."""

import mmap
import sys

import numpy as np
import pytest

import pte
from pte.memory.buffers import address_of
from tests.builder import MethodBuilder, program_bytes
from tests.cases import read_case
from tests.graph.payloads.checking import PAYLOADS
from tests.kernels.reference.replay import run
from tests.runtime.programs import doubling, execute, floats, load

IS_32_BIT = sys.maxsize < 2**32
# A square of floats that no process has room for. With 32 bits, its size in bytes wraps to 0.
SIDE = 2**15 if IS_32_BIT else 2**24


@pytest.mark.parametrize("dynamic", [False, True])
def test_tensors_past_the_address_space_are_sized_and_then_refused(dynamic, backend):
    data = program_bytes(doubling(sizes=(SIDE, SIDE), dynamic=dynamic))
    assert pte.Program.load(data).memory_requirements(backend=backend).planned == (2 * 4 * SIDE**2,)
    with pytest.raises(pte.MemoryAllocationFailed, match=f"{2 * 4 * SIDE**2:,} bytes"):
        pte.load(data, backend=backend)


def test_a_result_with_no_bound_that_outgrows_the_address_space_is_refused(backend):
    b = MethodBuilder()
    out = b.tensor("float32", (1, 1), planned=False, dynamic=pte.ShapeDynamism.DYNAMIC_UNBOUND)
    b.output(b.call("aten::expand_copy.out", b.input("float32", (1, 1)), [SIDE, SIDE], False, out=out))
    with pytest.raises(pte.MemoryAllocationFailed):
        load(b, backend=backend)(floats(1, 1))


@pytest.mark.parametrize("index", [2**32, 2**32 + 1, -(2**32), 2**31])
@pytest.mark.parametrize("operator", ["index_select", "index", "gather"])
def test_an_index_is_checked_in_all_its_64_bits(operator, index, backend):
    b = MethodBuilder()
    x, indices = b.input("float32", (3,)), b.input("int64", (1,))
    name, *args = {
        "index_select": ("aten::index_select.out", x, 0, indices),
        "index": ("aten::index.Tensor_out", x, [indices]),
        "gather": ("aten::gather.out", x, 0, indices, False),
    }[operator]
    b.output(b.call(name, *args, out=b.tensor("float32", (1,))))
    with pytest.raises(pte.InvalidArgument, match=f"index {index} is out of range"):
        load(b, backend=backend)(floats(3), np.array([index], np.int64))


@pytest.mark.parametrize(("side", "expected"), [("left", [0, 0]), ("right", [-1, 0])])
def test_a_shift_count_is_taken_in_all_its_64_bits(side, expected):
    assert run(f"aten::bitwise_{side}_shift.Tensor_Scalar_out", np.int64([-100, 5]), 2**32 + 2).tolist() == expected


def test_a_label_is_checked_in_all_its_64_bits():
    with pytest.raises(pte.InvalidArgument, match=f"index {2**32 + 1} is out of range"):
        run("aten::_ctc_loss.out", floats(2, 1, 3), np.int64([[2**32 + 1]]), [2], [1], 0, False)


@pytest.mark.parametrize(("end", "step", "expected"), [(2**63 - 1, 1, [1, 2]), (2**32, 1, [1, 2]), (3, 2**32 + 1, [1])])
def test_a_slice_may_have_bounds_of_64_bits(end, step, expected, backend):
    b = MethodBuilder()
    x, out = b.input("int64", (3,)), b.tensor("int64", (len(expected),))
    b.output(b.call("aten::slice_copy.Tensor_out", x, 0, 1, end, step, out=out))
    assert load(b, backend=backend)(np.arange(3, dtype=np.int64))[0].tolist() == expected


@pytest.mark.parametrize("name", ["encoder-portable", "classifier-int8"])
def test_a_method_runs_from_addresses_that_would_be_negative_in_32_bits(name, backend):
    mappings = []
    while not mappings or address_of(mappings[-1]) < 2**31:
        mappings.append(mmap.mmap(-1, 64 << 20))
    allocator, case = pte.BufferMemoryAllocator(mappings[-1]), read_case(PAYLOADS / f"{name}.pte")
    data = allocator.allocate(case.path.stat().st_size)
    data[:] = case.path.read_bytes()
    program = pte.Program.load(data, weight_allocator=allocator)
    method = program.load_method("forward", pte.MemoryManager(allocator), backend=backend)
    case.check(list(execute(method, *case.calls[0].inputs)), case.calls[0])


@pytest.mark.skipif(sys.platform != "linux", reason="needs a sparse file")
def test_a_file_past_4_gib_can_be_read_even_where_it_cannot_be_mapped(tmp_path):
    path = tmp_path / "large"
    with path.open("wb") as file:
        file.seek(2**32 + 8)
        file.write(b"tail")
    with pte.FileDataLoader(path) as loader:
        assert loader.load(2**32 + 8, 4) == b"tail"
    if IS_32_BIT:
        with pytest.raises(pte.AccessFailed, match="try FileDataLoader"):
            pte.MmapDataLoader(path)
