"""A constant is folded or moved only where that changes no more than the rounding."""

import numpy as np
import pytest

import pte
from pte.core.scalar_type import ScalarType
from tests.accel.cpu import attention
from tests.accel.quantized import dynamic_payload
from tests.accel.tracing import Net
from tests.graph.rewriting import rewritten
from tests.payload_writer import NONE, Xnnpack

INF, NAN = np.inf, np.nan
INT8 = int(ScalarType.INT8)


@pytest.fixture
def net():
    return Net()


def floats(net, values):
    return net.constant(np.asarray(values, np.float32))


def linear(net, magnitude=1.0):
    return net.call("mm", net.input([4, 5]), floats(net, net.elements([5, 3]) * np.float32(magnitude)))


def convolution(net, is_transposed=False):
    arguments = (net.weight(3, 3, 2, 2), net.weight(3), [1], [0], [1], is_transposed, [0], 1)
    return net.call("convolution", net.input([1, 3, 4, 3]), *arguments)


def assert_auto_equals_reference(program, *inputs):
    """Element by element, so that tiny results count too."""
    got, expected = (pte.load(program, backend=backend)(*inputs)[0] for backend in ("auto", "reference"))
    np.testing.assert_allclose(got, expected, 1e-4)


@pytest.mark.parametrize("factor", [INF, -INF, [1, INF, 2], [NAN, 1, -INF]], ids=str)
@pytest.mark.parametrize("layer", ["linear", "convolution", "transposed"])
def test_a_factor_that_is_not_finite_stays_after_its_layer(net, layer, factor):
    result = linear(net) if layer == "linear" else convolution(net, layer == "transposed")
    factors = np.reshape(factor, (-1, *[1] * (result.rank - 2)))
    assert rewritten(net, net.call("mul", result, floats(net, factors)))[-1] == "mul"


@pytest.mark.parametrize(
    ("weights", "factors", "inputs"),
    [(1e10, [1e30], 1e-20), (1e-20, [1e-30], 1e30), (1, [1e9] * 5, 1e-30), (1, [1e-9, 1e-37], 1e30)],
    ids=["overflow", "underflow", "overflow by parts", "underflow by parts"],
)
def test_factors_that_would_take_the_weights_out_of_range(net, weights, factors, inputs):
    result = linear(net, weights)
    for factor in factors:
        result = net.call("mul", result, floats(net, factor))
    assert_auto_equals_reference(net.program(result), net.elements([4, 5]) * np.float32(inputs))


def test_factors_of_zero_fold(net):
    net.specials = (INF, NAN)
    result = net.call("mm", net.input([4, 5]), net.weight(5, 3))
    assert rewritten(net, net.call("mul", result, floats(net, [0, -2, 1e-6]))) == ["linear"]


def test_a_shift_that_rounds_the_result_stays(net):
    rounder = 1.5 * 2**23
    result = net.call("add", net.call("add", linear(net), floats(net, rounder), 1), floats(net, -rounder), 1)
    assert rewritten(net, result) == ["linear", "add", "add"]


@pytest.mark.parametrize(
    ("weight", "mean", "variance", "eps"), [(1, 0, 0, 0.0), (1, 1, 0, 0.0), (1, -1, 0, 1e-50), (1e30, 1e-9, 0, 1e-20)]
)
@pytest.mark.parametrize("after_a_layer", [False, True])
def test_batch_norm_with_no_variance(net, after_a_layer, weight, mean, variance, eps):
    input = convolution(net) if after_a_layer else net.input([1, 3, 4, 3])
    parameters = (floats(net, [1, value, 1]) for value in (weight, 0.5, mean, variance))
    rewritten(net, net.call("_native_batch_norm_legit_no_training", input, *parameters, 0.1, eps, outs=3)[0])


def test_an_infinite_factor_in_a_payload(net):
    payload, fully_connected, multiply = Xnnpack(), 2, 15
    input, result = payload.input((4, 5)), payload.value((4, 3))
    payload.node(fully_connected, input, payload.constant(net.elements([3, 5])), NONE, result)
    payload.node(multiply, result, payload.constant(np.float32([INF, 2, -INF])), payload.output((4, 3)))
    assert_auto_equals_reference(payload.program(), net.elements([4, 5]))


def test_a_factor_that_is_made_from_a_whole_weight_is_not_read_to_size_a_method(net):
    class Loader(pte.BufferDataLoader):
        largest = 0

        def _read(self, offset, size):
            self.largest = max(self.largest, size)
            return super()._read(offset, size)

    weight = net.weight(600, 600)
    peaks = net.call("amax", weight, [0], False)
    loader = Loader(net.program(net.call("mul", net.call("mm", net.input([1, 600]), weight), peaks)))
    program = pte.Program.load(loader)
    loader.largest = 0
    program.memory_requirements()
    assert loader.largest < weight.example.nbytes


@pytest.mark.parametrize(
    ("name", "query", "keys", "scores", "magnitude"),
    [
        ("mul", 1e-20, 1e-20, 1.0, 1e20),
        ("mul", 1e25, 1e25, 1.0, 1e-25),
        ("div", 1e-25, 1e-25, 1.0, 1e-25),
        ("mul", 1e39, 1.0, 1e-39, 1.0),
    ],
)
def test_attention_leaves_extreme_scales_where_they_are(net, name, query, keys, scores, magnitude):
    def scaled(value, number):
        return net.call(f"{name}.Scalar_out", value, number)

    shape = [1, 2, 3, 3]
    raw = attention.batched_product(net, scaled(net.input(shape), query), scaled(net.input(shape), keys))
    weights = net.call("_softmax", scaled(raw, scores), -1, False)
    program = net.program(attention.batched_product(net, weights, net.input(shape)))
    assert_auto_equals_reference(program, *(net.elements(shape) * np.float32(m) for m in (magnitude, magnitude, 1)))


def test_factors_that_cancel_only_on_paper_are_not_gelu(net):
    x = net.input([9])
    gate = net.call("add.Scalar_out", net.call("erf", net.call("div.Scalar_out", x, 2**0.5)), 1, 1)
    half = net.call("mul.Scalar_out", net.call("mul.Scalar_out", x, 1e39), 0.5e-39)
    assert "gelu" not in rewritten(net, net.call("mul", half, gate))


def quantize(net, value, scale):
    return net.call("quantized_decomposed::quantize_per_tensor.out", value, scale, 3, -128, 127, INT8, dtype="int8")


def dequantize(net, value, scale):
    name = "quantized_decomposed::dequantize_per_tensor.out"
    return net.call(name, value, scale, 3, -128, 127, INT8, None, dtype="float32")


@pytest.mark.parametrize("scale", [INF, 1e38, 1e-42])
def test_quantizing_again_with_an_extreme_scale_changes_the_integers(net, scale):
    rewritten(net, quantize(net, dequantize(net, net.input([40], "int8"), scale), scale))


@pytest.mark.parametrize(
    ("input_scale", "weight_scale", "output_scale"), [(0.1, INF, None), (1e29, 5e8, None), (1e9, 1e3, 1e-29)]
)
def test_an_integer_layer_with_extreme_scales(net, input_scale, weight_scale, output_scale):
    integers, scales = net.constant(np.int8([[1, 2], [3, -1], [5, 4]])), floats(net, [weight_scale, 1, weight_scale])
    name = "quantized_decomposed::dequantize_per_channel.out"
    weight = net.call(name, integers, scales, None, 0, -128, 127, INT8, None, dtype="float32")
    result = net.call("linear", dequantize(net, net.input([2, 2], "int8"), input_scale), weight, None)
    program = net.program(quantize(net, result, output_scale) if output_scale else result)
    assert_auto_equals_reference(program, np.int8([[4, 5], [1, 2]]))


@pytest.mark.parametrize("bits", [8, 4])
def test_a_dynamically_quantized_layer_with_an_infinite_scale(bits):
    program = dynamic_payload((2, 2), np.int32([[1, 2], [3, -1]]), np.float32([1, INF]), bits)
    assert_auto_equals_reference(program, np.float32([[100, 155], [-55, -200]]))


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_is_read_without_a_warning(net):
    factor = net.constant(np.uint32([0x7F800001]).view(np.float32))
    assert rewritten(net, net.call("mul", linear(net), factor)) == ["linear", "mul"]
