"""Native sorting, selection and searching equal the reference kernels, in their choice among equals too."""

from dataclasses import replace

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, assert_native, native_models, needs_engine, programs

pytestmark = needs_engine

ELEMENTS = ("float32", "float32", "float32", "float64", "int64", "int32", "int8", "uint8", "bool")


def lines(net, least=1):
    """An operand, an axis, and the fewest elements that this has. The lengths are around each change of method."""
    net.maybe_specials()
    shape = [net.size(1, 2, 3) for _ in range(net.number(1, 3))]
    axis = net.axis(len(shape))
    length = net.pick(1, 2, 3, 4, 9, 17, 48, 49, 64, 129, 200, 700)
    shape[axis] = net.size(length, least=least and net.number(least, length))
    input = net.operand(shape, net.pick(*ELEMENTS))
    if input.example.dtype == "float32" and net.flag():
        input = net.call("round", input)
    return input, axis, getattr(shape[axis], "least", length)


@programs(12)
def test_sort(net):
    input, axis, _ = lines(net, least=0)
    values, places = net.call("sort.values_stable", input, True, axis, net.flag(), outs=2)
    net.check(*net.pick([values, places], [values], [places]))


@programs(20)
def test_topk(net):
    input, axis, length = lines(net)
    k = net.pick(net.number(0, length), min(net.number(1, 3), length))
    net.check(*net.call("topk.values", input, k, axis, net.flag(), True, outs=2))


@programs(16)
def test_order_statistics(net):
    input, axis, length = lines(net)
    kth = ["kthvalue.values", input, net.number(1, length)]
    call = net.pick(kth, kth, *([name, input] for name in ("median.dim_values", "nanmedian.dim_values", "mode.values")))
    net.check(*net.call(*call, axis, net.flag(), outs=2))


def test_threads_share_long_lines():
    net = Net()
    input = net.input([6, 3000], "int16")
    ranked = (("sort.values", input, 1, True), ("topk.values", input, 300, 1, True, True))
    net.check(*(result for call in ranked for result in net.call(*call, outs=2)))


def slowest_order(length):
    """One in which the median of three is always next to the least, so that each split takes off two elements."""
    places, values = list(range(length)), np.full(length, length, np.float32)
    for start in range(0, length - 4, 2):
        middle = (start + length) // 2
        values[places[start + 1]], values[places[middle]] = start, start + 1
        places[start], places[middle] = places[middle], places[start]
    return values


@pytest.mark.parametrize("k", [600, 2000])
def test_topk_is_right_for_an_order_that_defeats_partitioning(k):
    net, elements = Net(), slowest_order(2000)
    for model in native_models(
        net.program(*net.call("topk.values", net.input([2000]), k, 0, False, True, outs=2))
    ).values():
        values, places = model(elements)
        np.testing.assert_array_equal(values, np.sort(elements)[:k])
        np.testing.assert_array_equal(elements[places], values)


def test_a_k_past_a_dynamic_size_is_named():
    net = Net()
    program = net.program(*net.call("topk.values", net.input([net.varying(9)]), 5, 0, True, True, outs=2))
    for model in native_models(program).values():
        assert_native(model)
        with pytest.raises(pte.InvalidArgument, match="k = 5 is out of range for a dimension of size 4"):
            model(np.zeros(4, np.float32))


def test_the_median_of_no_elements_is_nan():
    net = Net()
    net.check(net.call("median", net.input([net.varying(5, least=0), 2])))


@programs(12)
def test_searchsorted(net):
    net.maybe_specials()
    batch, length = net.shape(0, 2), net.size(0, 1, 2, 7, 40, least=0)
    sequences = net.operand([*batch, length], net.pick("float32", "float32", "int64", "int8"), (-5, 5))
    ordered, sorter = net.call("sort.values", sequences, -1, False, outs=2)
    shape = [*batch, net.size(1, 5)] if batch else net.shape(0, 2)
    name, values = "searchsorted.Tensor_out", net.operand(shape, net.pick("float32", "int32"), (-5, 5))
    if not batch and net.flag():
        name, values = "searchsorted.Scalar_out", net.pick(0.5, 2)
    sequences, sorter = net.pick((ordered, None), (sequences, sorter), (sequences, None))
    net.check(net.call(name, sequences, values, False, net.flag(), None, sorter, dtype=net.pick("int64", "int32")))


def test_a_number_is_searched_for_as_float16_has_it():
    net = Net()
    boundaries = replace(net.input([2], "float16"), example=np.float16([0.1, 1]))
    program = net.program(net.call("bucketize.Scalar_out", 0.1, boundaries, False, False, dtype="int64"))
    for model in native_models(program, [1]).values():
        assert_native(model)
        assert model(boundaries.example)[0] == 0
