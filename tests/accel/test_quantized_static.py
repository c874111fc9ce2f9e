"""Native steps on bytes with fixed scales give the reference kernels' results, at most one step apart."""

import numpy as np
import pytest

import pte
from tests.accel import quantized
from tests.accel.quantized import FULLY_CONNECTED, QCINT8, QINT8, Coding, dequantized_weight, int8_weight
from tests.accel.tracing import TAILS, Net, assert_close, assert_native, native_models, needs_engine, programs
from tests.payload_writer import Xnnpack, per_channel, per_tensor

pytestmark = needs_engine

CLAMPS = ([], [], ["relu"], ["hardtanh", -0.5, 1.0], ["clamp", None, 0.3], ["clamp", 100.0, 200.0])


def assert_same_bytes(got, expected, label):
    """Another order of rounding moves only the rare result that is almost a tie."""
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), label
    distance = np.abs(got.astype(np.int32) - expected)
    assert distance.max(initial=0) <= 1, label
    assert distance.sum() <= 2 + distance.size // 100, label


def compare(program, calls, threads):
    """Returns the steps."""
    models, reference = native_models(program, threads), pte.load(program, backend="reference")
    for inputs in calls:
        (expected,) = reference(*inputs)
        for label, model in models.items():
            (got,) = model(*inputs)
            if expected.dtype.kind == "f":
                assert_close(got, expected, 2e-5, label)
            else:
                assert_same_bytes(got, expected, label)
    for model in models.values():
        assert_native(model)
    return model.explain()


def names(step):
    return {name.partition("::")[2].partition(".")[0] for name in step.operators}


def check_layer(net, result, clamps=CLAMPS, threads=None):
    """The layer may be clamped, and gives floats or bytes. Bytes must come from the layer's own step."""
    if clamp := net.pick(*clamps):
        result = net.call(clamp[0], result, *clamp[1:])
    gives_bytes = net.number(0, 3) > 0
    result = Coding.random(net).quantize(net, result) if gives_bytes else result
    steps = compare(net.program(result), net.calls(), threads or [net.pick(1, 3)])
    if gives_bytes:
        assert any({"quantize_per_tensor", "dequantize_per_tensor"} <= names(step) for step in steps), steps


def convolution(net, groups, depth, channels, room=(0, 1, 4, 9), rank=None):
    rank = rank or net.pick(2, 2, 1)
    window, stride, padding, dilation = (
        [net.pick(*options) for _ in range(rank)] for options in ((3, 1, 2, 5), (1, 2, 3), (0, 1, 2, 4), (1, 1, 2))
    )
    smallest = [max(d * (k - 1) + 1 - 2 * p, 1) for k, p, d in zip(window, padding, dilation)]
    image = [net.size(*(least + more for more in room), least=least) for least in smallest]
    input = Coding.random(net).operand(net, [net.size(1, 2), groups * depth, *image])
    weight, bias = int8_weight(net, groups * channels, depth, *window), net.pick(net.weight(groups * channels), None)
    return net.call("convolution", input, weight, bias, stride, padding, dilation, False, [0] * rank, groups)


def pool(net, channels, room):
    window, stride, dilation = ([net.pick(*options) for _ in "yx"] for options in ((2, 3, 1, 5), (1, 2, 3), (1, 1, 2)))
    padding = [net.number(0, size // 2) for size in window]
    image = [net.size(d * k + net.pick(*room), least=d * k) for k, d in zip(window, dilation)]
    input = Coding.random(net).operand(net, [*net.pick([net.size(1, 2)], []), channels, *image])
    if net.flag():
        return net.call("avg_pool2d", input, window, stride, padding, net.flag(), net.flag(), None)
    return net.call("max_pool2d_with_indices", input, window, stride, padding, dilation, net.flag(), outs=2)[0]


@programs(15)
def test_quantize_is_exact_and_saturates(net):
    net.maybe_specials(np.nan, np.inf, -np.inf, 1e30, -3e9)
    net.check(Coding.random(net).quantize(net, net.operand(net.shape())))


def test_quantize_rounds_ties_to_even_before_adding_the_zero_point():
    net = Net()
    for model in native_models(net.program(Coding(0.5, 3).quantize(net, net.input([5]))), [1]).values():
        assert model(np.float32([-0.75, -0.25, 0.25, 0.75, 1.25]))[0].tolist() == [1, 3, 3, 5, 5]


@programs(10)
def test_dequantize_is_exact(net):
    net.check(Coding.random(net).operand(net, net.shape()))


@programs(10)
def test_requantize_is_exact(net):
    net.check(Coding.random(net).quantize(net, Coding.random(net).operand(net, net.shape())))


@programs(20)
def test_convolution(net):
    check_layer(net, convolution(net, 1, net.pick(8, 9, 10, 11, 17, 32), net.pick(*TAILS)))


@programs(15)
def test_convolution_of_few_channels(net):
    check_layer(net, convolution(net, 1, net.number(1, 7), net.pick(*TAILS)))


@programs(12)
def test_grouped_convolution(net):
    check_layer(net, convolution(net, net.number(2, 3), net.pick(1, 2, 3, 5, 8), net.pick(*TAILS[1:])))


@programs(20)
def test_depthwise_convolution(net):
    check_layer(net, convolution(net, net.pick(*TAILS[1:]), 1, 1))


@programs(30)
def test_depthwise_convolution_of_whole_vectors_and_more(net):
    check_layer(net, convolution(net, net.pick(32, 33, 48, 71), 1, 1, room=(0, 1, 4, 37), rank=2))


@programs(20)
def test_groups_that_share_a_vector(net):
    width = net.pick(2, 4, 8, 16)
    check_layer(net, convolution(net, net.pick(32, 48, 80) // width, width, width, room=(0, 1, 4, 37), rank=2))


@programs(5)
def test_convolution_of_a_volume(net):
    check_layer(net, convolution(net, *net.pick((1, 3, 19), (2, 9, 5), (19, 1, 1), (8, 1, 1)), room=(0, 1, 4), rank=3))


@programs(25)
def test_linear(net):
    rows = net.pick([net.size(*TAILS, 0, least=0)], net.shape(0, 3))
    input = Coding.random(net).operand(net, [*rows, net.pick(*TAILS)])
    check_layer(net, quantized.int8_linear(net, input, net.pick(*TAILS)))


@programs(15)
def test_add(net):
    shape = [int(size) for size in net.shape(1)]
    check_layer(net, net.call("add", *(Coding.random(net).operand(net, shape) for _ in "ab"), 1))


@programs(8)
def test_an_add_that_broadcasts_or_scales(net):
    shape = net.shape(1)
    a, b = (Coding.random(net).operand(net, sizes) for sizes in (shape, net.broadcastable(shape)))
    compare(net.program(Coding.random(net).quantize(net, net.call("add", a, b, net.pick(1, 2)))), net.calls(), [1])


@programs(20)
def test_pool(net):
    check_layer(net, pool(net, net.size(*TAILS), (0, 1, 5)), clamps=[[]])


@pytest.mark.parametrize(
    "layer",
    [
        lambda net: convolution(net, net.number(1, 2), net.pick(3, 21), net.pick(24, 70), room=[30]),
        lambda net: convolution(net, 67, 1, 1, room=[50]),
        lambda net: pool(net, 67, [50]),
        lambda net: quantized.int8_linear(net, Coding.random(net).operand(net, [net.size(1, 113), 701]), 133),
        lambda net: net.call("add", *(Coding.random(net).operand(net, [301, 299]) for _ in "ab"), 1),
    ],
    ids=["convolution", "depthwise", "pool", "linear", "add"],
)
@programs(2)
def test_layers_that_threads_share(net, layer):
    check_layer(net, layer(net), clamps=[[]], threads=(1, 3))


@programs(4)
def test_tensors_stay_bytes_through_a_residual_block(net):
    """Scales that are powers of two and even zero points make every result exact, so no error can grow."""
    dtype, channels = net.pick("int8", "uint8"), net.pick(5, 16, 19)
    low = int(np.iinfo(dtype).min)

    def rounded(floats):
        return Coding(2.0 ** -net.number(4, 5), low + 2 * net.number(40, 80), low, low + 255, dtype).rounded(
            net, floats
        )

    def convolved(input, size, groups):
        integers = net.elements([channels, channels // groups, size, size], "int8", (-128, 128))
        weight = dequantized_weight(net, integers, np.full(channels, 2.0**-8, np.float32))
        return net.call("convolution", input, weight, None, [1], [size // 2], [1], False, [0], groups)

    input = rounded(net.input([1, channels, net.size(6, 9, least=2), 7], dim_order=(0, 2, 3, 1)))
    inner = rounded(net.call("relu", convolved(input, 1, 1)))
    inner = rounded(net.call("hardtanh", convolved(inner, 3, channels), 0.0, 6.0))
    total = rounded(net.call("add", rounded(convolved(inner, 1, 1)), input, 1))
    steps = net.check(rounded(net.call("avg_pool2d", total, [2], [2], [0], False, True, None)))
    layers = [names(step) for step in steps if names(step) & {"convolution", "add", "avg_pool2d"}]
    assert len(layers) == 5
    assert all({"dequantize_per_tensor", "quantize_per_tensor"} <= layer for layer in layers)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_the_largest_products_add_up_without_saturating(dtype):
    net, depth, low = Net(), 1001, int(np.iinfo(dtype).min)
    weights, rows = np.int8([[-128], [127]]).repeat(depth, 1), np.array([[low], [low + 255]], dtype).repeat(depth, 1)
    input = Coding(1.0, low + 100, low, low + 255, dtype).dequantize(net, net.input(rows.shape, dtype))
    program = net.program(net.call("linear", input, dequantized_weight(net, weights, np.ones(2, np.float32)), None))
    for label, model in native_models(program, [1]).items():
        assert_close(model(rows)[0], np.float32(np.outer([-100, 155], [-128, 127]) * depth), 1e-6, label)


def test_a_layer_whose_sums_could_overflow_computes_in_floats():
    net, depth = Net(), 70_000
    input = Coding(1.0, 0).dequantize(net, net.input([1, depth], "int8", (127, 128)))
    weight = dequantized_weight(net, np.full((1, depth), -128, np.int8), np.ones(1, np.float32))
    net.check(net.call("linear", input, weight, None))


@programs(8)
def test_xnnpacks_linear_with_an_integer_bias(net):
    qcint32, (rows, depth, columns) = 7, (net.pick(*TAILS) for _ in range(3))
    source, out = Coding.random(net, "int8"), Coding.random(net, "int8")
    scales, p = quantized.channel_scales(net, [columns], depth), Xnnpack()
    p.node(
        FULLY_CONNECTED,
        p.input((rows, depth), QINT8, per_tensor(source.scale, source.zero), "int8"),
        p.constant(net.elements([columns, depth], "int8", (-128, 128)), QCINT8, per_channel(scales, 0)),
        p.constant(net.elements([columns], "int32", (-9000, 9000)), qcint32, per_channel(scales * source.scale, 0)),
        p.output((rows, columns), QINT8, per_tensor(out.scale, out.zero), "int8"),
        bounds=net.pick(None, (0, 1.5)),
    )
    compare(p.program(), [[net.elements([rows, depth], "int8", (-128, 128))]], [1])


@pytest.mark.parametrize("window", [(), (3, 3)])
def test_weights_stay_one_byte_each(window):
    net = Net()
    input, weight = Coding(0.1, 5).operand(net, [1, 256, *window]), int8_weight(net, 64, 256, *window)
    arguments = ([1], [1], [1], False, [0], 1) if window else ()
    program = net.program(net.call("convolution" if window else "linear", input, weight, None, *arguments))
    for size in quantized.weight_bytes(program):
        assert 1 <= size / weight.example.size < 1.1
