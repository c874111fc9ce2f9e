"""Tensor views, and what counts as a tensor input."""

import array

import numpy as np
import pytest

from pte.core.dtypes import BFLOAT16, scalar_type_of
from pte.core.errors import InvalidArgument, InvalidState, NotSupported
from pte.core.scalar_type import ScalarType
from pte.core.tensor import Tensor, as_array


def test_a_tensor_describes_its_memory():
    tensor = Tensor(np.zeros((2, 4, 5, 3), np.int16).transpose(0, 3, 1, 2))
    assert (tensor.sizes, tensor.strides, tensor.dim_order) == ((2, 3, 4, 5), (60, 1, 15, 3), (0, 2, 3, 1))
    assert (tensor.scalar_type, tensor.dim, tensor.numel, tensor.nbytes) == (ScalarType.INT16, 4, 120, 240)


def test_indexing_reads_and_writes_the_array():
    data = np.zeros((2, 3), np.float32)
    tensor = Tensor(data)
    tensor[0, 1], tensor[1] = 0.5, [1, 2, 3]
    assert data.tolist() == [[0, 0.5, 0], [1, 2, 3]]
    assert (tensor[0, 1], type(tensor[0, 1]), tensor[:, 2].tolist()) == (0.5, float, [0, 3])


def test_a_tensor_of_rank_zero_has_one_element():
    tensor = Tensor(np.array(7))
    tensor[()] = 8
    assert (tensor[()], tensor.sizes, tensor.dim_order, np.asarray(tensor).shape) == (8, (), (), ())


@pytest.mark.parametrize("index", [2, (0, 3), (0, 0, 0), "row"])
def test_a_bad_index_names_the_sizes(index):
    tensor = Tensor(np.zeros((2, 3)))
    with pytest.raises(InvalidArgument, match=r"sizes \[2, 3\]"):
        tensor[index]
    with pytest.raises(InvalidArgument, match=r"sizes \[2, 3\]"):
        tensor[index] = 1


def test_a_read_only_view_refuses_writes_and_sees_the_owners():
    tensor = Tensor(np.zeros(2))
    view = tensor.read_only()
    with pytest.raises(InvalidState, match="read-only"):
        view[0] = 1
    tensor[0] = 2
    assert (view[0], view.writable, view.as_array().flags.writeable) == (2, False, False)


@pytest.mark.parametrize("read", [np.asarray, np.from_dlpack, as_array, Tensor.as_array])
def test_numpy_reads_a_tensor_without_a_copy(read):
    data = np.arange(6.0).reshape(2, 3).T
    result = read(Tensor(data))
    assert np.shares_memory(result, data) and result.tolist() == data.tolist()


def test_a_requested_copy_is_one():
    data = np.arange(3.0)
    assert not np.shares_memory(np.array(Tensor(data)), data)
    assert np.asarray(Tensor(data), np.int8).tolist() == [0, 1, 2]


def test_bfloat16_is_stored_as_bits_and_read_as_float32():
    bits = np.array([0x3F80, 0xC000], np.uint16)
    tensor = Tensor(bits, ScalarType.BFLOAT16)
    for values in (np.asarray(tensor), np.from_dlpack(tensor), tensor[:]):
        assert (values.dtype, values.dtype.metadata, values.tolist()) == (np.float32, None, [1, -2])
    tensor[0] = 3.14159
    assert (bits[0], tensor[0], tensor.nbytes) == (0x4049, 3.140625, 4)
    assert scalar_type_of(as_array(tensor).dtype) is ScalarType.BFLOAT16
    with pytest.raises(InvalidArgument, match="without a copy"):
        tensor.__array__(copy=False)


def test_an_ml_dtypes_array_is_a_bfloat16_tensor():
    data = np.array([1, 2], pytest.importorskip("ml_dtypes").bfloat16)
    tensor = Tensor(data)
    tensor[1] = 0.5
    assert (tensor.scalar_type, data.tolist()) == (ScalarType.BFLOAT16, [1, 0.5])


def test_widened_values_are_a_tensor_of_the_wider_type():
    tensor = Tensor(np.ones(2, BFLOAT16))
    assert (tensor.scalar_type, tensor.sizes, tensor[1]) == (ScalarType.FLOAT32, (2,), 1)


def test_elements_that_a_tensor_cannot_view_are_refused():
    with pytest.raises(InvalidArgument, match="bfloat16 tensor is stored as uint16, got an array of float32"):
        Tensor(np.zeros(2, np.float32), ScalarType.BFLOAT16)
    with pytest.raises(InvalidArgument, match="byte order"):
        Tensor(np.zeros(2, np.dtype(np.float32).newbyteorder()))
    with pytest.raises(NotSupported, match="object"):
        Tensor(np.array([None]))


class Wrapped:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return self.data


class WithDLPack:
    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


class Refusing:
    def __dlpack__(self, **options):
        raise BufferError("it is on another device")


class WrappedAndRefusing(Wrapped, Refusing):
    pass


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, WithDLPack, Wrapped, WrappedAndRefusing])
def test_every_protocol_is_read_without_a_copy(wrap):
    data = np.arange(12, dtype=np.int32).reshape(3, 4)[:, ::2]
    result = as_array(wrap(data))
    assert np.shares_memory(result, data)
    assert (type(result), result.dtype, result.tolist()) == (np.ndarray, np.int32, [[0, 2], [4, 6], [8, 10]])


@pytest.mark.parametrize(
    ("value", "dtype", "values"),
    [(np.float32(2), np.float32, 2), (b"\1\2", np.uint8, [1, 2]), (array.array("d", [0.5]), np.float64, [0.5])],
)
def test_scalars_and_buffers_keep_their_type(value, dtype, values):
    assert (as_array(value).dtype, as_array(value).tolist()) == (dtype, values)


@pytest.mark.parametrize("value", [None, 1.5, [1.0], "text", {}])
def test_other_values_are_not_tensors(value):
    with pytest.raises(InvalidArgument, match=f"got {type(value).__name__}"):
        as_array(value)


def test_a_refused_export_gives_its_reason():
    with pytest.raises(InvalidArgument, match="it is on another device"):
        as_array(Refusing())
