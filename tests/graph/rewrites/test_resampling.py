"""Indexing and arithmetic that amount to resizing or padding become one node, and near misses keep their meaning."""

import numpy as np
import pytest

from tests.accel.tracing import Net, engine_steps, needs_engine, programs
from tests.cases import PROGRAMS
from tests.graph.rewriting import rewritten


def positions(net, size, *shape):
    return net.constant(net.elements(shape, "int64", (-size, size)))


def fractions(net, *shape):
    return net.constant(np.abs(net.elements(shape)) % 1)


def picked(net, image, rows, columns):
    return net.call("index.Tensor_out", image, [None, None, rows, columns])


def between(net, start, end, fraction):
    return net.call("add", start, net.call("mul", net.call("sub", end, start, 1), fraction), 1)


def image_of(net):
    return net.input([net.size(1, 2), net.size(1, 3, 17), 4, 5], dim_order=net.permutation(4))


@programs(2)
def test_picking_along_one_axis_and_then_another_is_one_node(net):
    wide = net.call("index.Tensor_out", image_of(net), [None, None, None, positions(net, 5, 9)])
    assert rewritten(net, net.call("index.Tensor_out", wide, [None, None, positions(net, 4, 6)])) == ["resample"]


@programs(2)
def test_interpolating_between_corners_is_one_node(net):
    image, across = image_of(net), fractions(net, 7)
    rows, columns = [positions(net, 4, 6, 1) for _ in "ab"], [positions(net, 5, 7) for _ in "ab"]
    lines = [between(net, *(picked(net, image, row, column) for column in columns), across) for row in rows]
    assert rewritten(net, between(net, *lines, fractions(net, 6, 1))) == ["resample"]


@programs(3)
def test_a_weighted_sum_of_pixels_is_one_node(net):
    image, rows = image_of(net), positions(net, 4, 6, 1)
    total, *terms = [
        net.call("mul", picked(net, image, rows, positions(net, 5, 7)), net.weight(7)) for _ in range(net.number(2, 4))
    ]
    for term in terms:
        total = net.call("add", total, term, 1)
    assert rewritten(net, total) == ["resample"]


@pytest.mark.parametrize("miss", ["image", "rows", "weights for each pixel", "weights beyond 1"])
def test_a_near_miss_keeps_its_arithmetic(miss):
    net = Net()
    image, rows = net.input([1, 3, 4, 5]), positions(net, 4, 6, 1)
    other = net.input(image.shape) if miss == "image" else image
    start = picked(net, image, rows, positions(net, 5, 7))
    end = picked(net, other, positions(net, 4, 6, 1) if miss == "rows" else rows, positions(net, 5, 7))
    weights = {"weights for each pixel": fractions(net, 6, 7), "weights beyond 1": net.constant(np.float32([9] * 7))}
    assert "add" in rewritten(net, between(net, start, end, weights.get(miss) or fractions(net, 7)))


def test_indices_that_run_along_one_axis_together_pick_points():
    net = Net()
    points = picked(net, net.input([1, 3, 4, 5]), positions(net, 4, 6), positions(net, 5, 6))
    assert rewritten(net, points) == ["index"]


@needs_engine
@pytest.mark.parametrize("name", ["resized-volume", "resized-dynamic-image"])
def test_the_exporters_resizing_needs_no_gather(name):
    steps = engine_steps((PROGRAMS / f"{name}.pte").read_bytes())
    assert "resize" in steps and "gather" not in steps
