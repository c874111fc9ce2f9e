"""Native softmax and norms equal the reference kernels."""

import numpy as np
import pytest

from tests.accel.tracing import Net, engine_steps, native_models, needs_engine, programs

pytestmark = needs_engine

CHANNELS_LAST = (0, 2, 3, 1)
FROM_THE_BATCH = "_native_batch_norm_legit.no_stats_out"


def optional(net, shape):
    return net.pick(lambda: net.weight(*shape), lambda: net.operand(shape), lambda: None)()


@programs(30)
def test_softmax(net):
    net.maybe_specials()
    input = net.call("mul.Scalar_out", net.operand(net.shape()), net.pick(1.0, 64.0))
    net.check(net.call(net.pick("_softmax", "_log_softmax"), input, net.axis(input.rank or 1), False), tolerance=2e-6)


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


@programs(6)
def test_long_lines_that_threads_share(net):
    length = net.pick(1100, 4200, 9001)
    input = net.operand([net.size(30, 37), length])
    net.check(
        net.call(net.pick("_softmax", "_log_softmax"), input, net.axis(2), False),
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


@programs(25)
def test_batch_norm_from_the_batchs_statistics(net):
    net.maybe_specials()
    channels = net.pick(1, 3, 17)
    input = net.operand([net.size(1, 3), channels, *net.shape(0, 2)])
    results = net.call(FROM_THE_BATCH, input, *(optional(net, [channels]) for _ in range(2)), True, 0.1, 1e-2, outs=3)
    net.check(*results[: net.pick(1, 1, 3)], tolerance=1e-5)


@programs(15)
def test_batch_norm_with_running_statistics(net):
    channels, training = net.pick(1, 3, 17), net.flag()
    input = net.operand([net.size(3, 4, least=2), channels, *net.shape(0, 2, empty=False)])
    running = [net.state(np.abs(net.elements([channels]))) for _ in range(2)]
    name, affine = net.pick("_native_batch_norm_legit", "native_batch_norm"), [optional(net, [channels]), None]
    result, *_ = net.call(name, input, *affine, *running, training, 0.25, 1e-2, outs=3)
    net.check(result, *(net.call("clone", state, None) for state in running), tolerance=1e-5)


def instance_norm(net, images, weight, bias):
    """As the exporter writes it."""
    batch, channels, *spatial = net.sizes(images)
    merged = net.integer("executorch_prim::mul.Scalar", batch, channels) if images.dynamic else batch * channels
    affine = [
        net.call("repeat", given, [batch]) if given and given.shape == images.shape[1:2] else given
        for given in (weight, bias)
    ]
    image = net.call("view_copy", images, [1, merged, *spatial])
    result, *_ = net.call(FROM_THE_BATCH, image, *affine, True, 0.1, 1e-5, outs=3)
    return net.call("view_copy", result, net.sizes(images), dim_order=CHANNELS_LAST)


@programs(12)
def test_instance_norm_of_channels_last_images_is_one_step_with_its_activation(net):
    channels = net.pick(3, 20)
    images = net.input([net.pick(1, 2, 3), channels, 9, net.pick(4, 31)], dim_order=CHANNELS_LAST)
    result = instance_norm(net, images, *(net.pick(None, net.weight(channels)) for _ in range(2)))
    result = net.call("relu", result, dim_order=CHANNELS_LAST)
    net.check(result, tolerance=1e-5)
    assert engine_steps(net.program(result)) == ["group_norm"]


@pytest.mark.parametrize("differ", [False, True])
def test_instance_norm_of_a_dynamic_batch_or_with_weights_that_differ_between_images(differ):
    net = Net()
    images = net.input([3 if differ else net.varying(3), 4, 5, 6], dim_order=CHANNELS_LAST)
    net.check(instance_norm(net, images, net.weight(12 if differ else 4), net.weight(4)), tolerance=1e-5)
