"""Random layers with constant weights, for the tests of products, epilogues and rewrites."""

from tests.accel.tracing import TAILS


def linear(net, rows=None, depth=None, columns=None):
    depth, columns = depth or net.pick(*TAILS), columns or net.pick(*TAILS)
    input = net.operand([*(rows or net.shape(0, 3)), depth])
    return net.call("linear", input, net.weight(columns, depth), net.weight(columns) if net.flag() else None)


def convolution(net, groups=1, depth=None, channels=None, room=(0, 1, 4, 9, 14), rank=None, weight=None):
    """`depth` and `channels` are those of one group. `room` has how much larger than its window an image may be."""
    make = weight or net.weight
    depth, channels = depth or net.pick(1, 3, 4, 7, 8, 9, 17), channels or net.pick(*TAILS)
    rank = rank or net.pick(2, 2, 1)
    window, stride, padding, dilation = (
        [net.pick(*options) for _ in range(rank)] for options in ((3, 1, 2, 5), (1, 2, 3), (0, 1, 2, 4), (1, 1, 2))
    )
    smallest = [max(d * (k - 1) + 1 - 2 * p, 1) for k, p, d in zip(window, padding, dilation)]
    image = [net.size(*(least + more for more in room), least=least) for least in smallest]
    input = net.operand([net.size(1, 2, 3), groups * depth, *image])
    weight, bias = make(groups * channels, depth, *window), make(groups * channels)
    return net.call(
        "convolution", input, weight, net.pick(bias, None), stride, padding, dilation, False, [0] * rank, groups
    )


def depthwise(net, **options):
    return convolution(net, net.pick(*TAILS[1:]), 1, 1, **options)


def inverted_residual(net):
    """A 1x1 convolution whose result is too large for the cache, and a depthwise one."""
    inputs, channels, window = net.pick(3, 16), net.pick(40, 43), net.pick(3, 5)
    input = net.input([net.size(1, 2), inputs, net.size(36, least=3), net.size(101, least=3)], dim_order=(0, 2, 3, 1))
    bias = net.pick(None, net.weight(channels))
    wide = net.call("convolution", input, net.weight(channels, inputs, 1, 1), bias, [1], [0], [1], False, [0], 1)
    geometry = ([net.number(1, 2)], [window // 2], [1], False, [0], channels)
    activated = net.call(net.pick("relu", "sigmoid"), wide)
    return net.call("convolution", activated, net.weight(channels, 1, window, window), None, *geometry)


def transposed(net, rank=None, weight=None):
    make = weight or net.weight
    axes, groups = rank or net.number(1, 2), net.pick(1, 1, 2)
    size, stride, dilation = (
        [net.pick(*options) for _ in range(axes)] for options in ((1, 2, 3, 4), (1, 2, 3), (1, 1, 2))
    )
    padding = [net.number(0, d * (k - 1) // 2) for k, d in zip(size, dilation)]
    extra = [net.number(0, max(s, d) - 1) for s, d in zip(stride, dilation)]
    inputs, outputs = groups * net.pick(1, 3, 17), net.pick(1, 5, 19)
    input = net.operand([net.size(1, 2), inputs, *(net.size(1, 4, 7) for _ in range(axes))])
    weight, bias = make(inputs, outputs, *size), net.pick(None, make(outputs * groups))
    return net.call("convolution", input, weight, bias, stride, padding, dilation, True, extra, groups)


def any_layer(net):
    return net.pick(linear, convolution, depthwise)(net)
