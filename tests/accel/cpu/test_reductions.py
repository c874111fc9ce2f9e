"""Native reductions, softmax and norms equal the reference kernels."""

import numpy as np

from tests.accel.tracing import Net, native_models, needs_engine, programs

pytestmark = needs_engine


def some_axes(net, rank):
    return [axis - net.pick(0, rank) for axis in net.permutation(rank)[: net.number(0, rank)]]


def optional(net, shape):
    return net.pick(lambda: net.weight(*shape), lambda: net.operand(shape), lambda: None)()


@programs(35)
def test_sum_and_mean(net):
    net.maybe_specials()
    input = net.operand(net.shape())
    axes = net.pick(some_axes(net, input.rank), None)
    name = net.pick("sum.IntList_out", "mean")
    net.check(net.call(name, input, axes, net.flag(), None, dtype="float32"), tolerance=1e-5)


@programs(25)
def test_extremes_pass_nan_on(net):
    net.maybe_specials()
    input = net.operand(net.shape(empty=False))
    net.check(net.call(net.pick("amax", "amin"), input, some_axes(net, input.rank), net.flag()))


@programs(15)
def test_any(net):
    rare = net.call("gt.Scalar_out", net.operand(net.shape(1)), net.pick(0.0, 1.5))
    net.check(net.call("any", rare, net.axis(rare.rank), net.flag()))


@programs(30)
def test_softmax(net):
    net.maybe_specials()
    input = net.call("mul.Scalar_out", net.operand(net.shape(1)), net.pick(1.0, 64.0))
    net.check(net.call(net.pick("_softmax", "_log_softmax"), input, net.axis(input.rank), False), tolerance=2e-6)


@programs(25)
def test_layer_norm_and_its_statistics(net):
    net.maybe_specials()
    normalized = [net.pick(3, 8, 17, 70, 1) for _ in range(net.number(1, 2))]
    input = net.operand([*net.shape(0, 2), *normalized])
    affine = [optional(net, normalized) for _ in range(2)]
    results = net.call("native_layer_norm", input, normalized, *affine, 1e-2, outs=3)
    net.check(*results[net.number(0, 1) :: net.number(1, 3)], tolerance=1e-5)


@programs(15)
def test_group_norm_and_its_statistics(net):
    groups = net.number(1, 3)
    channels, spatial = groups * net.pick(1, 2, 5), [net.pick(3, 1, 8) for _ in range(net.number(0, 2))]
    input = net.operand([net.size(1, 3), channels, *spatial])
    affine = [optional(net, [channels]) for _ in range(2)]
    sizes = (net.sizes(input)[0], channels, int(np.prod(spatial)), groups)
    results = net.call("native_group_norm", input, *affine, *sizes, 1e-2, outs=3)
    net.check(*results[: net.number(1, 3)], tolerance=1e-5)


@programs(4)
def test_long_rows_that_threads_share(net):
    length = net.pick(1100, 4200, 9001)
    input, axis = net.operand([net.size(30, 37), length]), net.axis(2)
    net.check(
        net.call("sum.IntList_out", input, [axis], False, None, dtype="float32"),
        net.call("amax", input, [axis], True),
        net.call("_log_softmax", input, axis, False),
        net.call("native_layer_norm", input, [length], None, None, 1e-5, outs=3)[0],
        tolerance=1e-5,
    )


def test_layer_norm_keeps_a_small_variance_beside_a_large_mean():
    net = Net()
    program = net.program(net.call("native_layer_norm", net.input([1, 64]), [64], None, None, 0.0, outs=3)[0])
    signs = np.tile(np.float32([1, -1]), (1, 32))
    for model in native_models(program).values():
        np.testing.assert_allclose(model(signs + np.float32(10_000))[0], signs, rtol=1e-6)


def test_layer_norm_of_a_flat_row_is_zero():
    net = Net()
    program = net.program(net.call("native_layer_norm", net.input([1, 9001]), [9001], None, None, 1e-5, outs=3)[0])
    for model in native_models(program).values():
        assert not model(np.full((1, 9001), 1.7, np.float32))[0].any()


@programs(15)
def test_group_norm_of_channels_last_images(net):
    groups = net.pick(1, 2, 8)
    channels, height, width = groups * net.pick(1, 3, 9), net.pick(2, 9, 50), net.pick(3, 47)
    input = net.input([2, channels, height, width], dim_order=(0, 2, 3, 1))
    weight, bias = (net.pick(None, net.weight(channels)) for _ in range(2))
    result, *_ = net.call("native_group_norm", input, weight, bias, 2, channels, height * width, groups, 1e-5, outs=3)
    assert len(net.check(net.call(net.pick("relu", "sigmoid"), result), tolerance=1e-5)) == 1


@programs(15)
def test_cumulative_sum(net):
    input = net.operand(net.shape(min_rank=1), net.pick("float32", "int64", "int32", "bool"))
    dtype = "float32" if input.example.dtype.kind == "f" else "int64"
    net.check(net.call("cumsum", input, net.axis(input.rank), None, dtype=dtype), tolerance=1e-6)
