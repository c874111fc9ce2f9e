"""PyTorch's tensors as inputs. A stand-in, which refuses what they refuse, takes their place."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import pte
from tests.builder import MethodBuilder, program_bytes
from tests.runtime.programs import doubling

VALUES = [1.5, -2.0, 256.0]
BITS = [0x3FC0, 0xC000, 0x4380]


class Tensor:
    """`array` has a bfloat16 tensor's bits, as int16."""

    def __init__(self, array, dtype=None, requires_grad=False, on_cpu=True):
        self.array, self.dtype = array, dtype or array.dtype.name
        self.requires_grad, self.on_cpu = requires_grad, on_cpu

    def numpy(self, force=False):
        if self.dtype in ("bfloat16", "float8") or not (self.on_cpu or force):
            raise TypeError(f"NumPy cannot share this {self.dtype} tensor")
        if self.requires_grad and not force:
            raise RuntimeError("it requires a gradient")
        return self.array if self.on_cpu else self.array.copy()

    def __array__(self, dtype=None, copy=None):
        return self.numpy()

    def data_ptr(self):
        return self.array.ctypes.data

    def detach(self):
        return Tensor(self.array, self.dtype, on_cpu=self.on_cpu)

    def view(self, dtype):
        return Tensor(self.array, dtype, on_cpu=self.on_cpu)

    def float(self):
        return Tensor((self.array.astype(np.int32) << 16).view(np.float32), requires_grad=self.requires_grad)

    def copy_(self, source):
        assert not self.requires_grad
        self.array[...] = source.array.view(np.int32) >> 16 if self.dtype == "bfloat16" else source.array

    def tolist(self):
        return (self.float() if self.dtype == "bfloat16" else self).array.tolist()


@pytest.fixture(autouse=True)
def torch(monkeypatch):
    module = SimpleNamespace(Tensor=Tensor, from_numpy=Tensor, bfloat16="bfloat16", int16="int16")
    monkeypatch.setitem(sys.modules, "torch", module)


def tensor(dtype, **options):
    return Tensor(np.uint16(BITS).view(np.int16) if dtype == "bfloat16" else np.float32(VALUES), dtype, **options)


kinds = pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("bfloat16", {}),
        ("bfloat16", {"requires_grad": True}),
        ("float32", {"requires_grad": True}),
        ("float32", {"on_cpu": False}),
    ],
)


@kinds
@pytest.mark.parametrize("planned", [True, False])
def test_a_tensor_is_an_input(dtype, options, planned):
    model = pte.load(program_bytes(doubling(dtype, (3,), planned=planned)))
    (result,) = model(tensor(dtype, **options))
    assert (type(result), result.tolist()) == (np.ndarray, [3, -4, 512])


@kinds
@pytest.mark.parametrize("planned", [True, False])
def test_a_tensor_that_the_model_changes_is_written_back(dtype, options, planned):
    b = MethodBuilder(output_spec="$")
    x = b.input(dtype, (3,), planned=planned)
    negated = b.call("aten::neg.out", x, out=b.tensor(dtype, (3,)))
    b.output(b.call("aten::copy_", x, negated, False), negated)
    given = tensor(dtype, **options)
    pte.load(program_bytes(b))(given)
    assert given.tolist() == [-1.5, 2, -256]


@kinds
def test_a_tensor_takes_an_output(dtype, options):
    out = tensor(dtype, **options)
    pte.load(program_bytes(doubling(dtype, (3,), dynamic=True)))(np.float32([1, 2]), out=out)
    assert out.tolist() == [2, 4, 256]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_view_of_a_tensor_has_its_type_and_its_memory(dtype):
    given = tensor(dtype, requires_grad=True)
    view = pte.EValue(given).as_tensor()
    assert (str(view.scalar_type), view.as_array().tolist()) == (dtype, VALUES)
    view[...] = pte.Tensor(np.zeros(3))
    assert given.tolist() == [0, 0, 0]
    view[...] = tensor(dtype, requires_grad=True)
    assert given.tolist() == VALUES


def test_what_cannot_be_read_or_shared_is_refused_with_the_reason():
    with pytest.raises(pte.InvalidArgument, match="NumPy cannot share this float32"):
        pte.Tensor(tensor("float32", on_cpu=False))
    with pytest.raises(pte.InvalidArgument, match="NumPy cannot share this float8"):
        pte.load(program_bytes(doubling(sizes=(3,))))(np.float32(VALUES), out=tensor("float8"))


def test_the_advice_for_another_type_works_on_a_tensor():
    with pytest.raises(pte.InvalidArgument, match=r"convert it with \.to\(torch\.float32\)"):
        pte.load(program_bytes(doubling(sizes=(3,))))(Tensor(np.float64(VALUES)))
