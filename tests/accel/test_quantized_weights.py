"""Layers whose weights a program dequantizes keep them narrow, in each spelling, and equal the reference kernels."""

import numpy as np
import pytest

from tests.accel import quantized
from tests.accel.quantized import (
    Coding,
    cast,
    channel_scales,
    dequantized_weight,
    fitted_by_torchao,
    torchao_weight,
    weight_bytes,
)
from tests.accel.tracing import TAILS, Net, engine_steps, needs_engine, programs

pytestmark = needs_engine

TOLERANCE = 2e-5
BYTES = (-128, 128)


def product(net, input, weight):
    """A linear layer in any of the exporter's spellings."""
    bias = net.pick(None, net.weight(weight.shape[0]))
    if net.flag():
        return net.call("linear", input, weight, bias)
    columns = net.call("permute_copy", weight, [1, 0])
    return net.call("addmm", bias, input, columns, 1, 1) if bias else net.call("mm", input, columns)


def scaled_afterwards(net, input, outputs):
    """torchao's `Int8WeightOnlyConfig`."""
    depth = input.shape[1]
    columns = net.call("permute_copy", net.constant(net.elements([outputs, depth], "int8", BYTES)), [1, 0])
    sums = net.call("mm", input, cast(net, columns, "float32"))
    return net.call("mul", sums, net.constant(channel_scales(net, [outputs], depth)))


def by_channel(net, input, outputs):
    depth, dtype = input.shape[1], net.pick("int8", "uint8")
    least = np.iinfo(dtype).min
    integers, zero_points = (
        net.elements(shape, dtype, (least, least + 256)) for shape in ([outputs, depth], [outputs])
    )
    scales = channel_scales(net, [outputs], depth) * net.pick(1, -1)
    return product(net, input, dequantized_weight(net, integers, scales, zero_points=zero_points.astype(np.int64)))


def by_tensor(net, input, outputs):
    integers = net.constant(net.elements([outputs, input.shape[1]], "int8", BYTES))
    return product(net, input, Coding(0.001, net.pick(0, -7)).dequantize(net, integers))


def by_groups_of_rows(net, input, outputs):
    """The weight is stored transposed, and its integers are centred before they become floats."""
    depth = input.shape[1]
    shape = [depth // 8, 1, outputs]
    integers = cast(net, net.constant(net.elements([depth // 8, 8, outputs], "int8", BYTES)), "int32")
    centred = cast(net, net.call("sub", integers, net.constant(net.elements(shape, "int32", BYTES)), 1), "float32")
    weight = net.call("mul", net.constant(channel_scales(net, shape, depth)), centred)
    return net.call("mm", input, net.call("view_copy", weight, [depth, outputs]))


def mixed_linear(net, input, outputs):
    depth = input.shape[1]
    operands = net.elements([outputs, depth], "int8", BYTES), channel_scales(net, [outputs], depth)
    return quantized.call(net, "mixed_linear", input, *map(net.constant, operands), None, None)


SPELLINGS = [scaled_afterwards, by_channel, by_tensor, by_groups_of_rows, mixed_linear]


@pytest.mark.parametrize("layer", SPELLINGS)
@programs(4)
def test_int8_weights_of_a_float_layer(net, layer):
    result = layer(net, net.operand([net.size(*TAILS), 8 * net.number(1, 9)]), net.pick(*TAILS))
    net.check(result, tolerance=TOLERANCE)


@pytest.mark.parametrize("layer", SPELLINGS)
def test_int8_weights_stay_bytes(layer):
    net = Net()
    program = net.program(layer(net, net.input([3, 512]), 128))
    parameters = 5 / 8 if layer is by_groups_of_rows else 0
    assert engine_steps(program) == ["convolution"]
    assert max(weight_bytes(program)) < 128 * 512 * (1.1 + parameters)


@pytest.mark.parametrize("is_dynamic", [False, True])
@programs(12)
def test_torchaos_groups(net, is_dynamic):
    groups, group_depth, outputs = net.pick(1, 2, 3), net.pick(32, 32, 64, 8, 20), net.pick(*TAILS)
    options = (net.pick(True, True, False), net.pick("float32", "bfloat16"))
    weight = torchao_weight(net, net.pick(4, 4, 8), outputs, groups, group_depth, *options)
    input = net.operand([net.size(*TAILS), groups * group_depth])
    result = product(net, fitted_by_torchao(net, input) if is_dynamic else input, weight)
    net.check(net.call("mul", result, net.weight(outputs)) if net.flag() else result, tolerance=TOLERANCE)


@pytest.mark.parametrize(
    ("is_dynamic", "scale_type", "bits"), [(False, "float32", 5), (True, "float32", 5.5), (True, "bfloat16", 4.5)]
)
def test_int4_weights_are_packed_though_the_file_has_a_byte_for_each(is_dynamic, scale_type, bits):
    net = Net()
    input, weight = net.input([3, 512]), torchao_weight(net, 4, 128, 16, 32, scale_type=scale_type)
    program = net.program(product(net, fitted_by_torchao(net, input) if is_dynamic else input, weight))
    assert engine_steps(program) == ["quantize"] * is_dynamic + ["convolution"]
    assert weight_bytes(program) == [pytest.approx(128 * 512 * bits / 8, abs=2600)] * len(weight_bytes(program))


@pytest.mark.parametrize("last", [-9, 8])
def test_one_integer_beyond_four_bits_keeps_all_eight(last):
    net = Net()
    integers = net.elements([5, 16], "int8", (-8, 8))
    integers[-1, -1] = last
    net.check(product(net, net.input([2, 16]), dequantized_weight(net, integers, np.ones(5))), tolerance=TOLERANCE)


@pytest.mark.parametrize(
    ("dtype", "zero_points", "scales"),
    [
        ("float32", np.float32(0.5), np.float32(0.1)),
        ("float32", np.float32(200), np.float32(0.1)),
        ("int8", np.int8([100]), np.float32([0.1])),
        ("float32", np.float32(0), np.float32([np.inf, *range(15)])[:, None]),
        ("float32", np.float32(0), np.float32(range(16))),
        ("float32", np.float32(range(16)), np.float32(range(16))[:, None]),
        ("uint8", np.float32(0), np.float32(0.1)),
    ],
    ids=["a fraction", "a far zero point", "wrapping", "infinite", "scaled columns", "shifted columns", "lossy cast"],
)
def test_weights_that_only_look_quantized(dtype, zero_points, scales):
    net = Net()
    integers = cast(net, net.constant(net.elements([16, 16], "int8", BYTES)), dtype)
    weight = net.call("mul", net.call("sub", integers, net.constant(zero_points), 1), net.constant(scales))
    net.check(product(net, net.input([3, 16]), weight), tolerance=TOLERANCE)


@programs(5)
def test_int8_filters_of_a_float_convolution(net):
    groups, outputs = net.pick(1, 1, 2), 2 * net.number(1, 9)
    shape = [outputs, net.pick(1, 3, 17), net.pick(1, 3), 3]
    zero_points = net.pick(None, net.elements([outputs], "int64", BYTES))
    weight = dequantized_weight(
        net, net.elements(shape, "int8", BYTES), channel_scales(net, [outputs], 99), 0, zero_points
    )
    image = net.operand([1, shape[1] * groups, net.size(5, 9), 6])
    result = net.call("convolution", image, weight, net.weight(outputs), [1], [1], [1], False, [0], groups)
    net.check(net.call("mul", result, net.weight(outputs, 1, 1)), tolerance=TOLERANCE)


@programs(4)
def test_a_product_of_bytes_that_is_scaled_afterwards(net):
    depth, outputs = net.pick(*TAILS), net.pick(*TAILS)
    columns = net.call("permute_copy", net.constant(net.elements([outputs, depth], "int8", BYTES)), [1, 0])
    sums = net.call("_int_mm", net.operand([net.size(*TAILS), depth], "int8", BYTES), columns, dtype="int32")
    net.check(cast(net, sums, "float32"))


@programs(4)
def test_a_table_is_dequantized_a_row_at_a_time(net):
    table = torchao_weight(net, net.pick(4, 8), 100, net.pick(1, 3), 32, net.flag())
    result = net.call("embedding", table, net.operand(net.shape(1, 2), "int64", (0, 100)), -1, False, False)
    net.check(result)
    assert max(weight_bytes(net.program(result))) < 1.4 * table.example.size
