"""Convolution by Winograd's method equals the reference kernel, also where its transforms cannot."""

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, assert_close, engine_steps, native_models, needs_engine, programs
from tests.payload_writer import NONE, Xnnpack

pytestmark = needs_engine


def convolution(net, input, weight, bias=None, padding=1):
    return net.call("convolution", input, weight, bias, [1], [padding], [1], False, [0], 1)


def three_by_three(net, height, width, padding):
    inputs, outputs = net.pick(16, 19, 40), net.pick(16, 25, 70)
    input = net.operand([net.size(1, 2), inputs, height, width])
    return convolution(net, input, net.weight(outputs, inputs, 3, 3), net.pick(None, net.weight(outputs)), padding)


def with_epilogue(net, result):
    if not result.dynamic and net.flag():
        result = net.call("add", result, net.input(result.shape, dim_order=(0, 2, 3, 1)), 1)
    return net.call(net.pick("relu", "tanh", "neg"), result)


def pruned(net, outputs, inputs):
    """Filters with taps of zero, and taps too small to be recovered from their transform."""
    shape = (outputs, inputs, 3, 3)
    return net.elements(shape) / inputs * np.float32([1, 1, 0, 1e-12])[net.elements(shape, "int8", (0, 4))]


@programs(12)
def test_winograd_convolution(net):
    result = three_by_three(net, net.size(15, 18, least=3), net.size(15, 17, 29, least=3), net.number(0, 2))
    net.check(with_epilogue(net, result), tolerance=5e-5)


@programs(16)
def test_nan_and_infinities_stay_inside_their_windows(net):
    inputs, outputs = net.pick(16, 19, 40), net.pick(16, 25, 70)
    weight = net.constant(pruned(net, outputs, inputs), dim_order=net.permutation(4))
    net.specials = net.pick((np.inf,), (np.inf, -np.inf), (np.nan, np.inf))
    input = net.operand([net.size(1, 2), inputs, net.size(15, 18, least=3), net.size(15, 29, least=3)])
    result = convolution(net, input, weight, net.pick(None, net.weight(outputs)), net.number(0, 2))
    if net.flag():
        result = net.call("mul", result, net.weight(*net.pick([], [outputs, 1, 1])))
    net.check(with_epilogue(net, result), tolerance=5e-5)


@programs(4)
def test_a_volumes_slices_are_taps_of_the_products(net):
    slices, dilation, inputs = net.pick(3, 3, 1, 2), net.pick(1, 1, 2), net.pick(16, 19)
    weight, span = net.weight(net.pick(16, 25), inputs, slices, 3, 3), dilation * (slices - 1) + 1
    net.maybe_specials()
    input = net.operand([net.size(1, 2), inputs, net.size(span + 2, least=span), net.size(10, least=3), 11])
    geometry = ([net.pick(1, 1, 2), 1, 1], [net.number(0, 2), 1, net.number(0, 1)], [dilation, 1, 1], False, [0], 1)
    result = net.call("convolution", input, weight, None, *geometry)
    assert "winograd" in engine_steps(net.program(result))
    net.check(result, tolerance=5e-5)


@programs(3)
def test_dilated_patches_interleave(net):
    dilation, weight = net.pick([2, 2], [3, 1], [1, 4]), net.weight(net.pick(16, 25), 16, 3, 3)
    net.maybe_specials()
    input = net.operand([net.size(1, 2), 16, *(net.size(10 * d + net.number(0, 9), least=2 * d + 1) for d in dilation)])
    result = net.call("convolution", input, weight, None, [1], [net.number(0, 3)], dilation, False, [0], 1)
    assert "winograd" in engine_steps(net.program(result))
    net.check(with_epilogue(net, result), tolerance=5e-5)


def test_filters_deeper_than_the_scratch_are_applied_directly_in_slices():
    net = Net()
    net.specials = (np.inf, -np.inf)
    net.check(convolution(net, net.input([1, 700, 13, 13]), net.weight(16, 700, 3, 3)), tolerance=5e-5)


@programs(4)
def test_weights_that_are_not_finite(net):
    net.specials = (np.nan, np.inf, -np.inf)
    weight = net.constant(net.elements([40, 16, 3, 3]) / 12)
    net.specials = ()
    net.check(convolution(net, net.input([1, 16, 15, 17]), weight, padding=net.number(0, 1)), tolerance=5e-5)


@pytest.mark.parametrize("huge", [np.s_[0, 3, 5, 6], np.s_[0, 3]], ids=["pixel", "plane"])
def test_a_finite_input_that_overflows_the_transforms(huge):
    net = Net()
    program = net.program(convolution(net, net.input([1, 16, 16, 16]), net.constant(pruned(net, 24, 16) / 4)))
    image = net.elements([1, 16, 16, 16])
    image[huge] = 3e38
    (expected,) = pte.load(program, backend="reference")(image)
    assert np.isfinite(expected).all()
    for label, model in native_models(program).items():
        np.testing.assert_allclose(model(image)[0], expected, 1e-3, 1e-4, err_msg=label)


def portable(filters):
    net = Net()
    return net.program(convolution(net, net.input([1, 64, 16, 16]), net.constant(filters)))


def scaled(filters):
    net = Net()
    result = convolution(net, net.input([1, 64, 16, 16]), net.constant(filters))
    return net.program(net.call("mul", result, net.weight(64, 1, 1)))


def in_a_payload(filters):
    payload, conv2d = Xnnpack(), 7
    input, weight = payload.input((1, 16, 16, 64)), payload.constant(filters.transpose(0, 2, 3, 1))
    geometry = (1, 1, 1, 1, 3, 3, 1, 1, 1, 1, 64, 64, 1, 0, 0)
    payload.node(conv2d, *geometry, input, weight, NONE, payload.output((1, 16, 16, 64)))
    return payload.program()


@pytest.mark.parametrize("form", [portable, scaled, in_a_payload])
def test_filters_take_four_times_their_size_and_with_low_memory_only_their_own(form):
    filters = pruned(Net(), 64, 64)
    program = pte.Program.load(form(filters))
    for low_memory, growth in ((False, 4), (True, 1)):
        needed = program.memory_requirements(backend="native", low_memory=low_memory).weights
        assert needed == pytest.approx(growth * filters.nbytes, abs=2048)


def test_an_infinity_into_a_payload():
    net = Net()
    program, image = in_a_payload(pruned(net, 64, 64)), net.elements([1, 16, 16, 64])
    image[0, 7, 8, 9] = np.inf
    (expected,) = pte.load(program, backend="reference")(image)
    for label, model in native_models(program).items():
        assert_close(model(image)[0], expected, 5e-5, label)
