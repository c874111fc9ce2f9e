"""Operators whose sizes depend on elements run natively, and so does what reads those sizes."""

import math
from dataclasses import replace

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, assert_native, native_models, needs_engine, programs

pytestmark = needs_engine

ELEMENTS = ("float32", "int64", "int16", "bool")


def mask_of(net, shape):
    """It picks none, few, half, most or all."""
    return net.call("gt.Scalar_out", net.operand(shape), net.pick(9, 1.5, 0, 0, -1.5, -9))


def small_shape(net):
    return [net.size(2, 1, 3, 9) for _ in range(net.number(1, 4))]


@programs(10)
def test_nonzero(net):
    net.maybe_specials()
    shape = net.shape(0, 3)
    input = net.operand(shape, net.pick("float32", "int32", "uint8", "bool"))
    found = net.call("nonzero", input, bound=(math.prod(shape), len(shape)))
    net.check(found, net.call("nonzero_static", input, net.number(0, 20), -2))


@programs(10)
def test_masked_select_and_what_follows_it(net):
    shape = net.shape(0, 3)
    input, mask = net.operand(shape, net.pick(*ELEMENTS)), mask_of(net, net.broadcastable(shape))
    picked = net.call("masked_select", input, mask, bound=(math.prod(shape),))
    net.check(picked, net.call("cat", [picked, picked], 0, bound=(2 * math.prod(shape),)))


@programs(10)
def test_masked_scatter(net):
    shape, dtype = net.shape(0, 3), net.pick(*ELEMENTS)
    mask, source = mask_of(net, net.broadcastable(shape)), net.operand([2, math.prod(shape)], dtype)
    net.check(net.call("masked_scatter", net.operand(shape, dtype), mask, source))


@programs(16)
def test_a_mask_as_an_index(net):
    shape, dtype = small_shape(net), net.pick(*ELEMENTS)
    first = net.number(0, len(shape) - 1)
    end = net.number(first + 1, len(shape))
    where, bound = (
        [*[None] * first, mask_of(net, shape[first:end])],
        [*shape[:first], math.prod(shape[first:end]), *shape[end:]],
    )
    picked = net.call("index.Tensor_out", net.operand(shape, dtype), where, bound=tuple(map(int, bound)))
    values = net.pick(picked, net.operand(net.broadcastable(shape[end:]), dtype))
    net.check(picked, net.call("index_put", net.operand(shape, dtype), where, values, net.flag()))


def test_a_mask_of_columns_is_not_taken_for_their_positions():
    net = Net()
    net.check(net.call("index.Tensor_out", net.input([3, 8]), [None, net.input([8], "bool")], bound=(3, 8)))


@pytest.mark.parametrize("accumulate", [False, True])
def test_a_mask_into_state(accumulate):
    net = Net()
    state = net.state(np.zeros((9, 3), np.float32))
    net.write("aten::index_put_", state, [net.input([9], "bool")], net.input([3]), accumulate)
    net.check(net.call("clone", state, None))


def test_a_count_is_taken_anew_in_each_turn_of_a_loop():
    net = Net()

    def less_the_sum_of_the_positive(x):
        picked = net.call("masked_select", x, net.call("gt.Scalar_out", x, 0), bound=(7,))
        return net.call(
            "sub", net.call("sum.IntList_out", picked, [0], True, None), net.call("mul.Scalar_out", x, 3), 1
        )

    net.check(net.repeat(3, less_the_sum_of_the_positive, net.input([7], "int64", within=(-9, 9))))


@programs(8)
def test_repeat_interleave(net):
    count = net.size(0, 1, 5, 40, least=0)
    repeats = net.operand([count], net.pick("int64", "int32"), within=(0, 4))
    net.check(net.call("repeat_interleave.Tensor_out", repeats, None, bound=(3 * count,)))


REFUSALS = {
    "past its bound of 2": (lambda net, x: net.call("nonzero", x, bound=(2, 1)), [1, 1, 1]),
    "the mask selects 3 elements, but source has 2": (
        lambda net, x: net.call("masked_scatter", x, net.call("ne.Scalar_out", x, 0), net.constant(np.int64([1, 2]))),
        [1, 1, 1],
    ),
    "size 2 does not expand to 3": (
        lambda net, x: net.call(
            "index_put", x, [net.call("ne.Scalar_out", x, 0)], net.constant(np.int64([1, 2])), False
        ),
        [1, 1, 1],
    ),
    "must not be negative": (lambda net, x: net.call("repeat_interleave.Tensor_out", x, 2), [3, -1, 0]),
    "add up to 3, but output_size is 2": (lambda net, x: net.call("repeat_interleave.Tensor_out", x, 2), [1, 1, 1]),
    "add up to 2305843009213693952": (
        lambda net, x: net.call("repeat_interleave.Tensor_out", x, 2),
        [2**63 - 1, 2**63 - 1, 4],
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_elements_that_do_not_fit_are_refused_and_the_method_stays_usable(message):
    net, (build, bad), good = Net(), REFUSALS[message], np.int64([1, 0, 1])
    program = net.program(build(net, replace(net.input([3], "int64"), example=good)))
    (expected,) = pte.load(program, backend="reference")(good)
    for model in native_models(program, [1]).values():
        assert_native(model)
        with pytest.raises(pte.InvalidArgument, match=message):
            model(np.int64(bad))
        np.testing.assert_array_equal(model(good)[0], expected)
