"""int8 on NNAPI against the reference backend. The two may round a tie differently, so one step is allowed."""

import pytest

from pte.accel.nnapi import Operation
from tests.accel.nnapi.comparison import check, shape
from tests.accel.quantized import Coding, int8_linear, int8_weight
from tests.accel.tracing import Net, programs

PLAIN, OTHER = Coding(0.02, 3), Coding(0.031, -7)


def dequantized_input(net, coding, sizes):
    least = coding.low // 128 * 128 if coding.dtype == "int8" else 0
    return coding.dequantize(net, net.input(sizes, coding.dtype, (least, least + 256)))


def activated(net, x):
    bounds = net.pick(None, (0, None), (0, 6), (-0.3, 0.9))
    return net.call("clamp", x, *bounds) if bounds else x


def convolution(net, x, groups=1, gives=4):
    axes = x.rank - 2
    size, stride, dilation, padding = ([net.number(low, 2) for _ in range(axes)] for low in (1, 1, 1, 0))
    weight = int8_weight(net, gives, x.shape[1] // groups, *size)
    return net.call(
        "convolution", x, weight, net.pick(None, net.weight(gives)), stride, padding, dilation, False, [0], groups
    )


@programs(10)
def test_there_and_back(net):
    coding = Coding.random(net)
    check(net, coding.quantize(net, net.operand(shape(net, 0))), dequantized_input(net, coding, shape(net)))


@programs(30)
def test_convolutions_stay_in_bytes(net, built_stand_in):
    source = Coding.random(net)
    x = dequantized_input(net, source, [net.pick(1, 2), 4, *[6] * net.pick(1, 2, 2)])
    y = activated(net, convolution(net, x, net.pick(1, 2, 4), net.pick(4, 8)))
    check(net, Coding.random(net, source.dtype).quantize(net, y), steps=1)
    assert not built_stand_in.take_runs().keys() & {"QUANTIZE", "DEQUANTIZE"}


@programs(15)
def test_linear_layers_stay_in_bytes(net, built_stand_in):
    source = Coding.random(net)
    y = int8_linear(net, dequantized_input(net, source, [*shape(net, 0, 2), 9]), net.pick(1, 5))
    check(net, Coding.random(net, source.dtype).quantize(net, activated(net, y)), steps=1)
    assert not built_stand_in.take_runs().keys() & {"QUANTIZE", "DEQUANTIZE"}


@programs(10)
def test_arithmetic_pooling_and_joins_stay_in_bytes(net, built_stand_in):
    first = Coding.random(net)
    second, out = (Coding.random(net, first.dtype) for _ in range(2))
    x, y = dequantized_input(net, first, [2, 3, 5, 4]), dequantized_input(net, second, [3, 1, 4])
    sums = [net.call("add", x, y, 1), net.call("sub", x, y, 1), net.call("mul", x, y)]
    kept = [
        net.call("max_pool2d_with_indices", x, [3, 2], [2, 1], [1, 0], [1, 1], False, outs=2)[0],
        net.call("avg_pool2d", x, [3, 3], [2, 2], [1, 1], False, net.flag(), None),
        net.call("mean", x, [2, 3], True, None, dtype="float32"),
        net.call("cat", [x, x], 1),
    ]
    results = [out.quantize(net, activated(net, item)) for item in sums] + [first.quantize(net, item) for item in kept]
    check(net, *results, steps=1)
    assert not built_stand_in.take_runs().keys() & {"QUANTIZE", "DEQUANTIZE"}


@programs(5)
def test_a_layer_whose_floats_are_read(net):
    check(net, convolution(net, dequantized_input(net, PLAIN, [1, 4, 6, 6])))


def test_a_bias_beyond_32_bits_is_added_in_floats(stand_in):
    net = Net()
    bias = net.constant(net.elements([3]) * 1e7)
    y = net.call("linear", dequantized_input(net, PLAIN, [2, 4]), int8_weight(net, 3, 4), bias)
    check(net, Coding(1e6, 0).quantize(net, y), steps=1)
    assert stand_in.take_runs()["DEQUANTIZE"] == 1


def test_an_input_may_be_read_with_two_scales():
    net = Net()
    x = net.call("slice_copy.Tensor_out", net.input([4, 6], "int8"), 1, 1, None, 2)
    check(net, PLAIN.dequantize(net, x), OTHER.dequantize(net, x), x)


def test_a_result_read_with_another_scale_is_left_to_the_cpu():
    net = Net()
    check(net, OTHER.dequantize(net, PLAIN.quantize(net, net.input([9]))), refusal="another scale")


@pytest.mark.parametrize(
    ("variable", "value", "refusal"),
    [("STAND_IN_LEVEL", 29, "needs feature level 4"), ("STAND_IN_UNSUPPORTED", Operation.QUANTIZE.value, "QUANTIZE")],
)
def test_a_device_without_all_of_int8(monkeypatch, variable, value, refusal):
    monkeypatch.setenv(variable, str(value))
    net = Net()
    x = PLAIN.rounded(net, net.input([1, 4, 6, 6]))
    check(net, OTHER.quantize(net, convolution(net, x)), steps=1, refusal=refusal)
