"""Sums and variances of many nearly equal numbers keep float32's precision. Expected values are computed in float64."""

import numpy as np
import pytest

from tests.accel.tracing import Net, native_models, needs_engine

pytestmark = needs_engine

CHANNELS_LAST = (0, 2, 3, 1)


def assert_precise(program, input, expected, atol=0.0):
    for label, model in native_models(program, [3]).items():
        np.testing.assert_allclose(model(input)[0], expected, 2e-6, atol, err_msg=label)


def nearly_flat(*shape):
    return np.float32(0.1) + np.random.default_rng(0).standard_normal(shape, np.float32) * np.float32(1e-6)


def standardized(rows, eps):
    centered = rows - rows.mean(-1, np.float64, keepdims=True)
    return centered / np.sqrt(np.square(centered).mean(-1, keepdims=True) + eps)


def group_norm(shape, groups, **layout):
    net = Net()
    sizes = (shape[0], shape[1], shape[2] * shape[3], groups)
    return net.program(net.call("native_group_norm", net.input(shape, **layout), None, None, *sizes, 1e-5, outs=3)[0])


@pytest.mark.parametrize("dim_order", [CHANNELS_LAST, None], ids=["channels last", "channels first"])
def test_group_norm_of_a_flat_image_with_the_border_that_padding_leaves(dim_order):
    image = nearly_flat(1, 2, 1024, 1024)
    image[..., [0, -1], :] -= 2.7
    image[..., [0, -1]] -= 2.7
    expected = standardized(image.reshape(2, -1), 1e-5).reshape(image.shape)
    assert_precise(group_norm(image.shape, 2, dim_order=dim_order), image, expected, 1e-6)


@pytest.mark.parametrize("dim_order", [CHANNELS_LAST, None], ids=["channels last", "channels first"])
def test_group_norm_of_a_flat_image_is_zero(dim_order):
    image = np.full((1, 6, 50, 47), 17.3, np.float32)
    assert_precise(group_norm(image.shape, 2, dim_order=dim_order), image, np.zeros(image.shape), 1e-9)


@pytest.mark.parametrize("length", [4096, 250_001])
@pytest.mark.parametrize("place", [0, 1, -1])
def test_layer_norm_of_a_flat_row_with_one_outlier(length, place):
    net, row = Net(), nearly_flat(1, length)
    row[0, place] = 777.7
    program = net.program(net.call("native_layer_norm", net.input(row.shape), [length], None, None, 1e-5, outs=3)[0])
    assert_precise(program, row, standardized(row, 1e-5), 1e-6)


@pytest.mark.parametrize("name", ["_softmax", "_log_softmax"])
def test_softmax_over_a_large_vocabulary(name):
    net, row = Net(), nearly_flat(1, 250_001)
    row[0, 5] = 2
    weights = np.exp(row.astype(np.float64))
    weights /= weights.sum()
    program = net.program(net.call(name, net.input(row.shape), 1, False))
    assert_precise(program, row, weights if name == "_softmax" else np.log(weights))


@pytest.mark.parametrize("size", [(500, 500), (1, 100_001), (100_001, 1)])
def test_an_average_pool_over_a_whole_image(size):
    net, image = Net(), nearly_flat(1, 3, *size)
    program = net.program(net.call("_adaptive_avg_pool2d", net.input(image.shape), [1, 1]))
    assert_precise(program, image, image.mean((2, 3), np.float64, keepdims=True))


@pytest.mark.parametrize("columns", [1, 2])
def test_a_mean(columns):
    net, tenths = Net(), np.full((1_000_000, columns), 0.1, np.float32)
    assert_precise(
        net.program(net.call("mean", net.input(tenths.shape), [0], False, None, dtype="float32")), tenths, 0.1
    )


def test_a_cumulative_sum():
    net, row = Net(), nearly_flat(250_001)
    program = net.program(net.call("cumsum", net.input(row.shape), 0, None, dtype="float32"))
    assert_precise(program, row, row.cumsum(dtype=np.float64))
