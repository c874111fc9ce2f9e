"""Native matrix products, and the operators that they absorb, equal the reference kernels."""

import pytest

from tests.accel.cpu import layers
from tests.accel.tracing import TAILS, Net, needs_engine, programs

pytestmark = needs_engine

CLAMPS = (["relu"], ["hardtanh", 0.0, 6.0], ["clamp", -1, None], ["clamp", 2.0, 1.0])
ACTIVATIONS = (
    *(["gelu", "none"], ["gelu", "tanh"], ["sigmoid"], ["tanh"], ["erf"], ["mish"], ["sin"]),
    *(["leaky_relu", 0.1], ["elu", 0.7, 1, 2], ["softplus", 2, 1.5]),
)


def product_sizes(net):
    return [net.size(*TAILS, 0, 97, least=0) for _ in range(3)]


def fused(steps, *names):
    """Whether one step does all these operators."""
    return any({f"aten::{name}.out" for name in names} <= set(step.operators) for step in steps)


@programs(30)
def test_linear_with_constant_weights(net):
    net.maybe_specials()
    net.check(layers.linear(net), tolerance=1e-5)


@programs(15)
def test_linear_with_weights_that_change(net):
    _, depth, columns = product_sizes(net)
    input, weight = net.operand([*net.shape(0, 2), depth]), net.operand([columns, depth])
    net.check(net.call("linear", input, weight, net.operand([columns]) if net.flag() else None), tolerance=1e-5)


@programs(30)
def test_mm_and_bmm(net):
    net.maybe_specials()
    rows, depth, columns = product_sizes(net)
    batch = net.pick([], [net.size(1, 3, 0)])
    left, right = net.operand([*batch, rows, depth]), net.operand([*batch, depth, columns])
    net.check(net.call("bmm" if batch else "mm", left, right), tolerance=1e-5)


@programs(20)
def test_addmm(net):
    net.maybe_specials()
    rows, depth, columns = net.size(*TAILS), net.pick(*TAILS, 0), net.pick(*TAILS, 0)
    right = net.weight(depth, columns) if net.flag() else net.operand([depth, columns])
    bias = net.weight(columns) if net.flag() else net.operand(net.broadcastable([rows, columns]))
    net.check(net.call("addmm", bias, net.operand([rows, depth]), right, net.pick(1, 0, 0.5), 1), tolerance=1e-5)


@programs(6)
def test_products_cut_into_blocks(net):
    rows, depth, columns = net.size(1, 13, 97, 211), net.pick(130, 1501), net.pick(65, 333)
    changing = net.call("mm", net.operand([rows, depth]), net.operand([depth, columns]))
    net.check(layers.linear(net, [rows], depth, columns), changing, tolerance=1e-5)


@programs(35)
def test_a_layer_absorbs_a_clamp_and_an_activation(net):
    net.maybe_specials()
    result = layers.any_layer(net)
    calls = net.pick([net.pick(*CLAMPS)], [net.pick(*ACTIVATIONS)], [net.pick(*CLAMPS), net.pick(*ACTIVATIONS)])
    for name, *arguments in calls:
        result = net.call(name, result, *arguments)
    assert fused(net.check(result, tolerance=1e-4), *(name for name, *_ in calls))


@pytest.mark.parametrize("groups", [1, 19])
@pytest.mark.parametrize("order", [1, -1])
def test_a_convolution_absorbs_a_residual(groups, order):
    net = Net()
    input = net.input([net.varying(2), 19, 23, 21], dim_order=(0, 2, 3, 1))
    weight = net.weight(19, 19 // groups, 3, 3)
    first = net.call("convolution", input, weight, None, [1], [1], [1], False, [0], groups)
    second = net.call("convolution", first, weight, net.weight(19), [1], [1], [1], False, [0], groups)
    result = net.call("tanh", net.call("relu", net.call("add", *[second, first][::order], 1)))
    assert fused(net.check(result, tolerance=1e-4), "convolution", "add", "relu")


@programs(10)
def test_a_linear_layer_absorbs_a_residual(net):
    width = net.pick(*TAILS)
    input = net.input([net.pick(1, 2), net.pick(*TAILS), width])
    result = net.call("add", net.call("linear", input, net.weight(width, width), None), input, 1)
    assert fused(net.check(result, tolerance=1e-5), "linear", "add")


@programs(30)
def test_what_a_layer_must_not_absorb_stays_right(net):
    input = net.operand([net.size(3, 7), 9])
    early = net.call("neg", input)
    layer = net.call("linear", input, net.weight(9, 9), None)
    outputs = net.pick(
        lambda: [layer, net.call("relu", layer)],
        lambda: [net.call("relu", layer), net.call("tanh", layer)],
        lambda: [net.call("add", layer, layer, 1)],
        lambda: [net.call("add", layer, early, 2)],
        lambda: [net.call("add", layer, net.call("abs", input), 1)],
        lambda: [net.call("add", layer, net.operand([9]), 1)],
        lambda: [net.call("add", layer, net.call("gt.Scalar_out", early, 0), 1)],
        lambda: [net.call("add", net.call("relu", layer), early, 1)],
        lambda: [net.call("relu", net.call("tanh", layer))],
    )()
    net.check(*outputs, tolerance=1e-5)


def test_a_residual_is_read_after_the_write_that_precedes_its_add():
    net = Net()
    input, state = net.input([3, 9]), net.state(net.elements([3, 9]))
    layer = net.call("linear", input, net.weight(9, 9), None)
    net.write("aten::copy_", state, input, False)
    net.check(net.call("add", layer, state, 1), tolerance=1e-5)
