"""Native convolution and pooling equal the reference kernels."""

import numpy as np

from tests.accel.cpu import layers
from tests.accel.tracing import TAILS, Net, native_models, needs_engine, programs

pytestmark = needs_engine


def pooling(net, dilations, channels=TAILS, room=(0, 1, 2, 5, 8), rank=2):
    """An image, and the window, stride, padding and dilation of a pool that fits it."""
    window, stride, dilation = (
        [net.pick(*options) for _ in range(rank)] for options in ((2, 3, 1, 5), (1, 2, 3), dilations)
    )
    padding = [net.number(0, size // 2) for size in window]
    smallest = [max(d * (k - 1) + 1 - 2 * p, 1) for k, p, d in zip(window, padding, dilation)]
    image = [net.size(*(least + more for more in room), least=least) for least in smallest]
    input = net.operand([*net.pick([net.size(1, 2)], []), net.size(*channels), *image])
    return input, window, net.pick(stride, stride, []), padding, dilation


@programs(40)
def test_convolution(net):
    net.maybe_specials()
    net.check(layers.convolution(net), tolerance=1e-5)


@programs(15)
def test_grouped_convolution(net):
    net.check(layers.convolution(net, groups=net.number(2, 3)), tolerance=1e-5)


@programs(30)
def test_depthwise_convolution(net):
    net.maybe_specials()
    net.check(layers.depthwise(net), tolerance=1e-5)


@programs(25)
def test_groups_that_share_a_vector(net):
    net.maybe_specials()
    width, rank = net.pick(2, 4, 8, 16), net.pick(2, 2, 2, 1, 3)
    room = (0, 1, 4) if rank == 3 else (0, 1, 4, 9, 14)
    net.check(layers.convolution(net, net.pick(2, 3, 5), width, width, room, rank), tolerance=1e-5)


@programs(10)
def test_depthwise_convolution_with_a_wide_window(net):
    channels, size = net.pick(*TAILS[1:]), net.pick(5, 7, 9)
    input = net.operand([1, channels, net.size(2, 8), net.size(3, 11, 16, 25)])
    window = ([1], [size // 2], [1], False, [0], channels)
    net.check(net.call("convolution", input, net.weight(channels, 1, size, size), None, *window), tolerance=1e-5)


@programs(8)
def test_convolution_of_a_volume(net):
    net.maybe_specials()
    options = {"rank": 3, "room": (0, 1, 4)}
    plain = layers.convolution(net, net.pick(1, 1, 2), channels=net.pick(1, 5, 19), **options)
    net.check(plain, layers.convolution(net, net.pick(3, 8, 19), 1, 1, **options), tolerance=1e-5)


@programs(4)
def test_transposed_convolution_of_a_volume(net):
    net.check(layers.transposed(net, rank=3), tolerance=1e-5)


@programs(14)
def test_filters_and_biases_that_are_not_constants(net):
    def weight(*shape):
        return net.weight(*shape) if net.number(0, 3) == 0 else net.operand(shape)

    layer = net.pick(layers.convolution, layers.depthwise, layers.transposed)
    room = {} if layer is layers.transposed else {"room": (0, 1, 5)}
    net.check(net.call("relu", layer(net, rank=net.pick(1, 2, 2, 3), weight=weight, **room)), tolerance=1e-5)


@programs(5)
def test_convolutions_that_threads_share(net):
    full = layers.convolution(net, net.number(1, 2), net.pick(3, 40), net.pick(24, 130), room=(23, 40))
    net.check(full, layers.depthwise(net, room=(40, 61)), tolerance=1e-5)


@programs(20)
def test_depthwise_3x3_on_whole_vectors_at_every_width(net):
    channels, stride, padding = net.pick(16, 48), net.number(1, 2), net.number(0, 2)
    input = net.operand([net.size(1, 2), channels, net.size(3, 6, least=3), net.size(*range(3, 20), least=3)])
    window = ([stride], [padding], [net.pick(1, 2) if padding else 1, 1], False, [0], channels)
    result = net.call("convolution", input, net.weight(channels, 1, 3, 3), net.weight(channels), *window)
    net.check(net.call("relu", result), tolerance=1e-5)


@programs(6)
def test_a_large_expansion_is_done_inside_the_depthwise_convolution_after_it(net):
    assert len(net.check(layers.inverted_residual(net), tolerance=1e-5)) == 1


@programs(6)
def test_a_deep_pointwise_convolution_adds_up_its_slices(net):
    depth, channels, width = net.pick(513, 1100, 1600), net.pick(5, 70), net.pick(3, 29)
    weight, bias = net.weight(channels, depth, 1, 1), net.weight(channels)
    result = net.call("convolution", net.operand([1, depth, 4, width]), weight, bias, [1], [0], [1], False, [0], 1)
    result = net.call("add", result, net.input(result.shape, dim_order=(0, 2, 3, 1)), 1)
    net.check(net.call(net.pick("relu", "tanh"), result), tolerance=1e-5)


@programs(6)
def test_a_deep_window_adds_up_its_taps_a_few_at_a_time(net):
    depth, channels, dilation = net.pick(100, 300, 600), net.pick(5, 70), net.pick(1, 4)
    window = ([2], [dilation], [dilation], False, [0], 1)
    input = net.operand([1, depth, 5, net.pick(3, 15)])
    result = net.call("convolution", input, net.weight(channels, depth, 3, 3), net.weight(channels), *window)
    result = net.call("add", result, net.input(result.shape, dim_order=(0, 2, 3, 1)), 1)
    net.check(net.call(net.pick("relu", "tanh"), result), tolerance=1e-5)


@programs(30)
def test_transposed_convolution(net):
    net.maybe_specials()
    result = layers.transposed(net)
    net.check(net.call("relu", result) if net.flag() else result, tolerance=1e-5)


def test_convolution_of_an_empty_batch():
    net = Net()
    input = net.input([net.varying(2, least=0), 3, 5, 5])
    results = [
        net.call("convolution", input, net.weight(3, 3 // groups, 3, 3), None, [1], [1], [1], False, [0], groups)
        for groups in (1, 3)
    ]
    net.check(*results, tolerance=1e-5)


@programs(30)
def test_max_pool_passes_nan_on(net):
    net.maybe_specials()
    net.check(net.call("max_pool2d_with_indices", *pooling(net, (1, 1, 2)), net.flag(), outs=2)[0])


@programs(30)
def test_average_pool(net):
    net.maybe_specials()
    *arguments, _ = pooling(net, [1])
    net.check(net.call("avg_pool2d", *arguments, net.flag(), net.flag(), net.pick(None, None, 3)), tolerance=2e-6)


@programs(10)
def test_average_pool_with_a_large_window(net):
    net.maybe_specials()
    window = net.pick([17, 17], [4, 71], [260, 1])
    input = net.operand([net.size(1, 2), net.size(*TAILS[:15]), *(size + net.number(0, 5) for size in window)])
    padding = [net.number(0, size // 2) for size in window]
    arguments = (window, [net.number(1, 3)], padding, net.flag(), net.flag(), net.pick(None, None, 3))
    net.check(net.call("avg_pool2d", input, *arguments), tolerance=2e-6)


@programs(3)
def test_pools_that_threads_share(net):
    *arguments, dilation = pooling(net, [1], channels=[67], room=[60])
    largest, _ = net.call("max_pool2d_with_indices", *arguments, dilation, False, outs=2)
    net.check(largest, net.call("avg_pool2d", *arguments, True, False, None), tolerance=2e-6)


@programs(12)
def test_max_pools_of_volumes_or_with_indices(net):
    net.maybe_specials()
    rank = net.pick(2, 3)
    arguments = pooling(net, (1, 1, 2), TAILS[:19], (0, 1, 4), rank)
    values, indices = net.call(f"max_pool{rank}d_with_indices", *arguments, net.flag(), outs=2)
    net.check(*net.pick([values], [values, indices], [indices]))


def test_the_index_is_that_of_the_last_nan_or_else_of_the_first_of_equals():
    net = Net()
    program = net.program(
        net.call("max_pool2d_with_indices", net.input([4, 1, 4]), [1, 4], [], [0], [1], False, outs=2)[1]
    )
    rows = np.float32([[1, 2, 2, 0], [np.nan, 9, np.nan, 1], [-np.inf] * 4, [-1, -0.0, 0, -1]])
    for label, model in native_models(program).items():
        assert model(rows[:, None])[0].ravel().tolist() == [1, 2, 0, 1], label


@programs(7)
def test_average_pool_of_a_volume(net):
    net.maybe_specials()
    *arguments, _ = pooling(net, [1], TAILS[:19], (0, 1, 4), rank=3)
    net.check(net.call("avg_pool3d", *arguments, net.flag(), net.flag(), net.pick(None, None, 3)), tolerance=2e-6)


@programs(10)
def test_adaptive_pools(net):
    net.maybe_specials()
    size = [net.number(1, 4) for _ in range(net.pick(2, 3))]
    image = [net.size(count, 2 * count, 3, 11) for count in size]
    input = net.operand([*net.pick([], [2]), net.pick(*TAILS[:19]), *image])
    largest = net.call(f"adaptive_max_pool{len(size)}d", input, size, outs=2)
    net.check(net.call(f"_adaptive_avg_pool{len(size)}d", input, size), *largest[: net.number(1, 2)], tolerance=2e-6)
