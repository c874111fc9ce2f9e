"""Random graphs of views, layers, reference steps, state and jumps give the reference backend's results."""

from functools import partial

import numpy as np

from tests.accel.quantized import Coding, int8_linear, int8_weight
from tests.accel.tracing import Net, needs_engine, programs

pytestmark = needs_engine


class Graph:
    """Tensors of three dimensions that all have one size, so that any of them can follow any other."""

    def __init__(self, net):
        self.net, self.size = net, net.pick(2, 3, 9)
        self.cube = [self.size] * 3
        self.states = [net.state(net.elements(self.cube), dim_order=net.permutation(3)) for _ in range(2)]
        self.tensors = [*self.states, net.weight(*self.cube), net.operand(self.cube), net.operand(self.cube)]

    def any(self):
        return self.net.pick(self.tensors[-1], self.net.pick(*self.tensors))

    def call(self, name, *args, dtype=None):
        order = self.net.permutation(3) if self.net.number(0, 3) == 1 else None
        self.tensors.append(self.net.call(name, *args, dtype=dtype, dim_order=order))

    def view(self):
        net, input = self.net, self.any()
        flat = net.call("view_copy", input, [-1, self.size])
        self.call(*net.pick(["permute_copy", input, net.permutation(3)], ["view_copy", flat, self.cube]))

    def copy(self):
        self.call("clone", self.any(), None)

    def rotate(self):
        axis, cut = self.net.axis(3), self.net.number(0, self.size)
        parts = self.net.call("split_with_sizes_copy", self.any(), [cut, self.size - cut], axis, outs=None)
        self.call("cat", parts[::-1], axis)

    def broadcast(self):
        net, axis = self.net, self.net.axis(3)
        smaller = net.pick(
            lambda: net.call("select_copy.int_out", self.any(), axis, net.axis(self.size)),
            lambda: net.call("mean", self.any(), [axis], net.flag(), None, dtype="float32"),
            lambda: net.weight(self.size),
        )()
        self.call(*net.pick(["add", self.any(), smaller, 1], ["expand_copy", smaller, self.cube, False]))

    def native(self):
        a, b = self.any(), self.any()
        self.call(*self.net.pick(["relu", a], ["add", a, b, 1], ["maximum", a, b], ["_softmax", a, 1, False]))

    def layer(self):
        net, input, size = self.net, self.any(), self.size
        convolution = ["convolution", input, net.weight(size, size, 3), None, [1], [1], [1], False, [0], 1]
        self.call(*net.pick(["linear", input, net.weight(size, size), net.weight(size)], convolution))

    def normed_layer(self):
        self.tensors.append(normed(self.net, convolved(self.net, self.any(), self.size, self.net.weight)))

    def quantized_layer(self):
        """On bytes that are inputs: those of a computed tensor could round either way."""
        net = self.net
        input = Coding.random(net).operand(net, self.cube)
        weight = partial(int8_weight, net)
        layer = int8_linear(net, input, self.size) if net.flag() else convolved(net, input, self.size, weight)
        self.call("add", layer, self.any(), 1)

    def branch(self):
        condition = self.net.input([1], "bool")
        self.tensors.append(self.net.choose(condition, self.block, self.block))

    def loop(self):
        self.tensors.append(self.net.repeat(self.net.number(1, 3), self.block, self.any()))

    def block(self, *carry):
        """A few moves, whose tensors nothing outside may read."""
        outer = self.tensors
        self.tensors = [*outer, *carry]
        for _ in range(self.net.number(1, 3)):
            getattr(self, self.net.pick(*MOVES, self.net.pick("branch", "loop", "view")))()
        result, self.tensors = self.net.call("tanh", self.any()), outer
        return result

    def reference(self):
        call = self.net.pick(["special_i0e", self.any()], ["flip", self.any(), [self.net.axis(3)]])
        self.call(*call, dtype="float32")

    def store(self):
        self.net.write("aten::copy_", self.net.pick(*self.states), self.net.call("tanh", self.any()), False)

    def overwrite(self):
        self.net.write("aten::copy_", self.net.pick(*self.states), self.any(), False)

    def update(self):
        net, state = self.net, self.net.pick(*self.states)
        row = net.call("slice_copy.Tensor_out", self.any(), 1, 0, 1, 1)
        self.call("index_put", state, [None, net.input([1], "int64", within=(0, self.size))], row, False)
        updated = self.tensors[-1]
        if net.flag():
            self.native()
        net.write("aten::copy_", state, updated, False)


MOVES = ("view", "copy", "rotate", "broadcast", "native", "layer", "reference", "store", "overwrite", "update")
MOVES += ("normed_layer", "quantized_layer")


def convolved(net, input, channels, weight, stride=1):
    """Plain or depthwise, with padding that keeps the size."""
    groups, window, axes = net.pick(1, channels), net.pick(1, 3), input.rank - 2
    filters, bias = weight(channels, channels // groups, *[window] * axes), net.pick(None, net.weight(channels))
    return net.call("convolution", input, filters, bias, [stride], [window // 2], [1], False, [0], groups)


def normed(net, input):
    """With what a rewrite folds into the layer before, or a step absorbs."""
    channels = input.shape[1]
    variance = net.constant(np.abs(net.elements([channels])) + np.float32(0.5))
    affine = [net.pick(None, net.weight(channels)) for _ in range(2)]
    name = "_native_batch_norm_legit_no_training"
    result = net.call(name, input, *affine, net.weight(channels), variance, 0.1, 1e-5, outs=3)[0]
    if net.flag():
        result = net.call("mul", result, net.weight(channels, *[1] * (input.rank - 2)))
    return net.call("hardtanh", result, -1.0, 2.0) if net.flag() else result


@programs(60)
def test_static_graphs_with_state(net):
    graph = Graph(net)
    for _ in range(net.number(3, 12)):
        getattr(graph, net.pick(*MOVES))()
    outputs = [net.pick(*graph.tensors) for _ in range(net.number(0, 3))]
    net.check(graph.tensors[-1], *outputs, tolerance=1e-4, all_native=False)


@programs(20)
def test_control_flow_with_state(net):
    graph = Graph(net)
    for _ in range(net.number(1, 4)):
        getattr(graph, net.pick("branch", "loop"))()
        getattr(graph, net.pick(*MOVES))()
    net.check(graph.tensors[-1], net.pick(*graph.tensors), tolerance=1e-4, all_native=False)


@programs(20)
def test_convolutional_networks_on_images_of_any_size(net):
    channels = net.pick(2, 5, 16)
    shape = [net.size(1, 2), channels, net.size(3, 9, 14), net.size(4, 13)]
    is_quantized = net.flag()
    image = Coding.random(net).operand(net, shape) if is_quantized else net.operand(shape)
    image = convolved(net, image, channels, partial(int8_weight, net) if is_quantized else net.weight)

    def layer(input, stride=1):
        return normed(net, convolved(net, input, channels, net.weight, stride))

    moves = (
        lambda: layer(image, net.pick(1, 2)),
        lambda: net.call("add", layer(layer(image)), image, 1),
        lambda: net.call("avg_pool2d", image, [3], [net.pick(1, 2)], [1], False, net.flag(), None),
        lambda: net.call("upsample_nearest2d.vec_out", image, None, [2.0, 1.0]),
        lambda: net.choose(net.input([1], "bool"), lambda: layer(image), lambda: net.call("neg", image)),
        lambda: net.repeat(2, lambda carry: net.call("tanh", layer(carry)), image),
    )
    for _ in range(net.number(1, 4)):
        image = net.pick(*moves)()
    net.check(image, tolerance=1e-4, all_native=False)


@programs(30)
def test_dynamic_graphs(net):
    width = net.pick(2, 4, 10)
    shape = [net.varying(net.pick(2, 7), least=net.number(0, 1)), width]
    tensors = [net.operand(shape), net.operand(shape)]

    def any():
        return net.pick(tensors[-1], net.pick(*tensors))

    def turned(tensor):
        return net.call("permute_copy", tensor, [1, 0])

    def halved(tensor):
        return net.call("slice_copy.Tensor_out", tensor, 0, net.number(0, 1), None, 2, bound=tensor.shape)

    moves = (
        lambda: net.call("add", any(), any(), 1),
        lambda: net.call("special_i0e", any(), dtype="float32"),
        lambda: net.call("flip", any(), [0]),
        lambda: net.call("relu", net.call("mm", any(), net.weight(width, width))),
        lambda: net.call("view_copy", turned(any()), net.sizes(any())),
        lambda: halved(net.call("cat", [any(), any()], 0)),
        lambda: turned(net.call("_softmax", turned(any()), net.axis(2), False)),
        lambda: net.call("mm", net.call("tanh", net.call("mm", any(), turned(any()))), net.call("tanh", any())),
        lambda: net.call("sub", any(), net.call("mean", any(), [net.axis(2)], True, None, dtype="float32"), 1),
        lambda: net.call("clone", any(), None, dim_order=(1, 0)),
    )
    for _ in range(net.number(2, 8)):
        tensors.append(net.pick(*moves)())
    net.check(tensors[-1], any(), tolerance=1e-4, all_native=False)


def test_a_view_of_state_keeps_the_elements_from_before_a_write():
    net = Net()
    state = net.state(np.arange(9, dtype=np.float32).reshape(3, 3))
    turned = net.call("permute_copy", state, [1, 0])
    net.write("aten::copy_", state, turned, False)
    net.write("aten::copy_", state, net.call("add", state, net.input([3, 3]), 1), False)
    net.check(net.call("neg", turned))
