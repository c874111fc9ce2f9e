"""Weights in the layouts that the kernels read, as lazy constants."""

import math

import numpy as np

from pte.accel.cpu.product import PackedWeights
from pte.core.dtypes import Array
from pte.core.layout import round_up
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant

FLOAT32 = ScalarType.FLOAT32


def float_weights(
    weight: Constant, bias: Constant | None, width: int, groups: int = 1, pixels_per_tap: int = 1
) -> PackedWeights:
    """[outputs, channels, *window] as [group, panel, *window, channels, width]."""
    outputs, channels, *window = weight.shape
    shape = (groups, round_up(outputs // groups, width) // width, math.prod(window), channels, width)
    panels, depth = Constant.computed(FLOAT32, shape, as_panels, weight, shape), channels * pixels_per_tap
    shifts = bias and padded_rows(bias, groups, width)
    return PackedWeights("float32", panels, outputs // groups, depth, shifts, padding=zeros(depth))


def padded_rows(vector: Constant, rows: int, multiple: int) -> Constant:
    """A vector cut into rows, each padded with zeros to a multiple."""
    shape = (rows, round_up(math.prod(vector.shape) // rows, multiple))
    return Constant.computed(vector.scalar_type, shape, _padded_rows, vector, shape)


def taps_first(weight: Constant, multiple: int) -> Constant:
    """A depthwise filter [channels, 1, *window] as [tap, channel], the channels padded to a multiple."""
    channels, taps = weight.shape[0], math.prod(weight.shape[1:])
    turned = Constant.computed(weight.scalar_type, (taps, channels), _turned, weight)
    return padded_rows(turned, taps, multiple)


def zeros(count: int) -> Constant:
    return Constant.computed(FLOAT32, (count,), np.zeros, count)


def as_panels(weight: Array, shape: tuple[int, ...]) -> Array:
    groups, count, taps, depth, width = shape
    grouped = weight.reshape(groups, -1, depth, taps)
    if grouped.shape[1] < count * width:
        grouped = np.pad(grouped, [(0, 0), (0, count * width - grouped.shape[1]), (0, 0), (0, 0)])
    return grouped.reshape(groups, count, width, depth, taps).transpose(0, 1, 4, 3, 2)


def _padded_rows(vector: Array, shape: tuple[int, int]) -> Array:
    rows, result = vector.reshape(shape[0], -1), np.zeros(shape, vector.dtype)
    result[:, : rows.shape[1]] = rows
    return result


def _turned(weight: Array) -> Array:
    return weight.reshape(len(weight), -1).T
