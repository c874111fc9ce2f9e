"""Who owns a call's outputs, and `out=`."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pte
from tests.builder import MethodBuilder
from tests.runtime.programs import doubling, floats, load, loaded


def test_outputs_outlive_later_calls_and_the_module(backend):
    model, case = loaded("dynamic-batch", backend)
    results = [model(*call.inputs) for call in case.calls]
    del model
    gc.collect()
    for outputs, call in zip(results, case.calls):
        case.check(outputs, call)
        assert outputs[0].flags.writeable


@pytest.mark.parametrize("planned", [True, False])
def test_an_output_may_be_an_input_a_repeat_a_constant_or_no_tensor(planned, backend):
    b = MethodBuilder()
    slot = b.input("float32", (2,), planned=planned)
    b.output(slot, slot, floats(2, seed=1), None, 3, [1, 2], [slot])
    x = floats(2)
    first, second, constant, *plain, (listed,) = load(b, backend=backend)(x)
    assert_array_equal([first, second, listed, constant], [x, x, x, floats(2, seed=1)])
    assert plain == [None, 3, [1, 2]]
    assert not np.shares_memory(first, x)
    assert not np.shares_memory(first, second)


@pytest.mark.parametrize("order", ["C", "F"])
def test_out_is_filled_and_returned(order, backend):
    model, out = load(doubling(), backend=backend), np.empty((2, 3), np.float32, order)
    assert model(floats(2, 3), out=out)[0] is out
    assert_array_equal(out, 2 * floats(2, 3))
    assert model.execute("forward", out, out=[out])[0] is out
    assert_array_equal(out, 4 * floats(2, 3))


def test_none_in_out_skips_an_output(backend):
    model, case = loaded("unplanned", backend)
    out = np.empty_like(case.calls[0].outputs[1])
    outputs = model(*case.calls[0].inputs, out=(None, out))
    assert outputs[1] is out
    case.check(outputs, case.calls[0])


def test_out_may_swap_unplanned_inputs(backend):
    b = MethodBuilder()
    b.output(*(b.input("float32", (2,), planned=False) for _ in range(2)))
    x, y = floats(2), floats(2, seed=1)
    load(b, backend=backend)(x, y, out=[y, x])
    assert_array_equal([y, x], [floats(2), floats(2, seed=1)])


def test_a_dynamic_output_fills_the_corner_of_a_larger_array(backend):
    model, out = load(doubling(sizes=(4, 3), dynamic=True), backend=backend), np.zeros((3, 3), np.float32)
    (part,) = model(floats(2, 3), out=out)
    assert part.shape == (2, 3)
    assert_array_equal(out, [*2 * floats(2, 3), [0, 0, 0]])
    with pytest.raises(pte.InvalidArgument, match=r"has shape \[4, 3\], but its array has only \[3, 3\]"):
        model(floats(4, 3), out=out)
    assert_array_equal(part, 2 * floats(2, 3))


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros(3), "output 0 must go into a float32 array, got float64"),
        (np.zeros(3, np.dtype("f").newbyteorder()), "output 0 must go into a float32 array"),
        (np.zeros(4, np.float32), r"output 0 has shape \[3\], but its array has \[4\]"),
        (np.broadcast_to(np.float32(0), 3), "writable"),
        ([None, None], "has 1 output, but out= has 2"),
        ("text", "expected a NumPy array"),
    ],
)
def test_a_wrong_out_is_refused_before_anything_runs(out, message, backend):
    model, case = loaded("state-named", backend)
    with pytest.raises(pte.InvalidArgument, match=message):
        model(floats(3), out=out)
    case.run(model)


def test_a_tensor_that_is_only_read_through_a_copy_takes_no_output(backend):
    halves = pte.Tensor(np.zeros((2, 3), np.uint16), pte.ScalarType.BFLOAT16)
    with pytest.raises(pte.InvalidArgument, match="writable"):
        load(doubling(), backend=backend)(floats(2, 3), out=halves)
