"""A module reads large inputs where they are, and writes large outputs straight into the arrays that it returns."""

import tracemalloc

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, needs_engine

pytestmark = needs_engine

SHAPE = (200, 300)


def numbers(seed=0):
    return np.random.default_rng(seed).standard_normal(SHAPE, np.float32)


def misaligned(array):
    result = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    result[...] = array
    return result


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.fixture
def negate():
    net = Net()
    return pte.load(net.program(net.call("neg", net.input(SHAPE))), backend="native")


def test_neither_goes_through_the_methods_own_memory(negate):
    (result,) = negate(numbers())
    assert np.array_equal(result, -numbers()) and result.flags.owndata
    slots = negate._first.callers["forward"].method.slots
    assert len(slots) == 2 and not any(slot.array.any() for slot in slots)


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, misaligned, read_only, pte.Tensor, lambda x: x.astype(">f4"), lambda x: x[::-1].copy()[::-1]],
)
def test_any_form_of_an_input_may_follow_any_other(negate, form):
    results = [negate(given)[0] for given in (numbers(0), form(numbers(1)), numbers(2))]
    assert all(np.array_equal(result, -numbers(seed)) for seed, result in enumerate(results))


def test_a_later_call_leaves_an_earlier_ones_arrays_alone(negate):
    first, out = numbers(0), np.empty(SHAPE, np.float32)
    (result,) = negate(first)
    negate(numbers(1), out=out)
    assert np.array_equal(out, -numbers(1))
    assert np.array_equal(result, -numbers(0)) and np.array_equal(first, numbers(0))


def test_no_array_is_kept_after_the_call(negate):
    tracemalloc.start()
    negate(numbers())
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < numbers().nbytes / 2


def test_outputs_that_repeat_an_input_or_each_other_are_separate_arrays():
    net = Net()
    input = net.input(SHAPE)
    negated = net.call("neg", input)
    turned = net.call("neg", negated, dim_order=(1, 0))
    given = numbers()
    outputs = pte.load(net.program(input, negated, negated, turned, net.call("abs", negated)), backend="native")(given)
    assert all(map(np.array_equal, outputs, [given, -given, -given, given, abs(given)]))
    assert not any(np.shares_memory(a, b) for i, a in enumerate(outputs) for b in [given, *outputs[:i]])


def test_a_bad_index_is_still_named():
    net = Net()
    rows = net.call("index_select", net.input(SHAPE), 0, net.input([100], "int64", (0, 200)))
    model = pte.load(net.program(rows), backend="native")
    with pytest.raises(pte.InvalidArgument, match=r"forward.*777"):
        model(numbers(), np.full(100, 777, np.int64))
    assert np.array_equal(model(numbers(), np.arange(100, dtype=np.int64))[0], numbers()[:100])
