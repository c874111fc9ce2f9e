"""A float32 program's twin in float16 or bfloat16."""

import numpy as np
import pytest

import pte
from pte.core import dtypes
from pte.core.scalar_type import ScalarType
from tests.accel.tracing import Net, assert_close
from tests.builder import TensorValue

FLOAT32, FLOAT16, BFLOAT16 = ScalarType.FLOAT32, ScalarType.FLOAT16, ScalarType.BFLOAT16
# Half a unit in the last place, and a little for float32's own rounding.
ONE_ROUNDING = {FLOAT16: 2**-11 + 6e-5, BFLOAT16: 2**-8 + 6e-5}
both_types = pytest.mark.parametrize("half", ONE_ROUNDING, ids=str)


def rounded(array, half):
    """As a caller passes it."""
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        return np.array(dtypes.cast(array, dtypes.numpy_dtype(half)), "f2" if half is FLOAT16 else "f4")


def twins(net, half, *outputs, but=()):
    """The program with its constants rounded, and then with all its floats in 16 bits, `but` these."""
    kept = {traced.slot for traced in but}
    values = (value for slot, value in enumerate(net._method.values) if slot not in kept)
    tensors = [value for value in values if isinstance(value, TensorValue) and value.scalar_type is FLOAT32]
    stored = [tensor for tensor in tensors if tensor.data is not None]
    for tensor in stored:
        tensor.data = np.float32(rounded(np.frombuffer(tensor.data, np.float32), half)).tobytes()
    wide = net.program(*outputs)
    for tensor in stored:
        tensor.data = dtypes.encode(np.frombuffer(tensor.data, np.float32), half).tobytes()
    for tensor in tensors:
        tensor.scalar_type = half
    return wide, net.program(*outputs)


def check_on_device(delegate, half):
    """The device runs the layers, in float32."""
    net = Net()
    hidden = net.call("relu", net.call("linear", net.input([3, 8]), net.weight(5, 8), net.weight(5)))
    wide, narrow = twins(net, half, net.call("linear", hidden, net.weight(4, 5), None))
    input = rounded(net.elements([3, 8]), half)
    with pte.load(narrow, backend=delegate) as model:
        (expected,) = pte.load(wide, backend="reference")(np.float32(input))
        assert_close(np.float32(model(input)[0]), expected, ONE_ROUNDING[half])
        assert {step.backend for step in model.explain() if "aten::linear.out" in step.operators} == {delegate}
