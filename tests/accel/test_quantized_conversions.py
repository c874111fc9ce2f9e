"""Quantizing and dequantizing with any parameters, to any width, and choosing ranges, equal the reference kernels."""

import numpy as np
import pytest

from tests.accel import quantized
from tests.accel.quantized import FLOAT32, INT8, Coding, call
from tests.accel.tracing import TAILS, Net, needs_engine, programs

pytestmark = needs_engine


def coding_of(net):
    dtype = net.pick("int16", "uint16", "int8", "uint8")
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    scale = net.pick(5, -5, 0.3) / (high - low)
    return Coding(scale, net.pick(0, (low + high) // 2, high), low + net.pick(0, 1), high, dtype)


@programs(15)
def test_a_whole_tensor_to_any_width_and_with_either_sign(net):
    net.maybe_specials()
    coding = coding_of(net)
    integers = coding.quantize(net, net.operand(net.shape()))
    net.check(integers, coding.dequantize(net, integers))


@programs(10)
def test_parameters_for_each_channel_or_token(net):
    net.maybe_specials()
    coding, shape = coding_of(net), [net.pick(1, 3), net.pick(2, 5), net.pick(*TAILS)]
    name, axes = net.pick(("channel", [net.axis(3)]), ("token", []))
    sizes = [shape[axes[0]]] if axes else [*shape[:-1], 1]
    scales = net.constant(net.elements(sizes, "float64") * coding.scale)
    arguments = (scales, net.input(sizes, "int64", (coding.low, coding.high)), *axes, *coding.arguments[2:])
    integers = call(net, f"quantize_per_{name}", net.operand(shape), *arguments)
    net.check(integers, call(net, f"dequantize_per_{name}", integers, *arguments, FLOAT32, dtype="float32"))


@programs(10)
def test_choosing_ranges(net):
    net.maybe_specials()
    input = net.call("mul", net.operand(net.shape(1)), net.pick(1.0, 1e-5, 1e-42, 1e30))
    limits = net.pick((-128, 127), (0, 255), (-(2**15), 2**15 - 1), (-8, 7))
    whole = call(net, "choose_qparams.Tensor_out", input, *limits, 1e-7, INT8, outs=2)
    net.check(*whole, *call(net, "choose_qparams_per_token_asymmetric", input, INT8, outs=2))


def test_choosing_ranges_that_threads_share():
    net = Net()
    net.check(*call(net, "choose_qparams_per_token_asymmetric", net.input([net.varying(700), 65]), INT8, outs=2))


@pytest.mark.parametrize("fit", [quantized.fitted_per_token, quantized.fitted_by_torchao])
@programs(5)
def test_a_nan_spoils_its_whole_token(net, fit):
    net.specials = (np.nan,)
    net.check(fit(net, net.operand([net.size(5, 9), net.pick(*TAILS)])))


def test_a_negative_scale_turns_a_maximum_into_a_minimum():
    net, coding = Net(), Coding(-0.05, 3)
    pooled, _ = net.call(
        "max_pool2d_with_indices", coding.operand(net, [1, 9, 6, 6]), [2, 2], [], [0, 0], [1, 1], False, outs=2
    )
    net.check(coding.quantize(net, pooled))


@programs(4)
def test_layers_on_activations_that_no_integer_product_takes(net):
    coding, image = net.pick(coding_of(net), Coding(-0.02, 3)), net.input([1, 3, 5, 6])
    filters = quantized.int8_weight(net, 4, 3, 3, 3)
    convolved = net.call("convolution", coding.rounded(net, image), filters, None, [1], [1], [1], False, [0], 1)
    net.check(convolved, quantized.int8_linear(net, coding.rounded(net, image), 7), tolerance=1e-5)
