"""Counting elements into bins."""

import math
from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import require_room
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen

family = Family("Histograms", depends_on_type=True)


def _limits(values: Array, bins: int, given: Sequence[float] | None, margin: float) -> tuple[float, float]:
    """The outer edges: those given, or else the data's. A range of one point grows by `margin` each way."""
    low, high = given or ((float(values.min()), float(values.max())) if values.size else (0.0, 1.0))
    if bins < 1 or not -math.inf < low <= high < math.inf:
        raise InvalidArgument(f"cannot divide the range [{low}, {high}] into {bins} bins")
    require_room(bins)
    return (low, high) if low < high else (low - margin, high + margin)


def _even_edges(values: Array, bins: int, given: Sequence[float] | None) -> Array:
    """Like PyTorch's `linspace`, which steps in from both ends."""
    low, high = map(values.dtype.type, _limits(values, bins, given, 0.5))
    steps, width = np.arange(bins + 1, dtype=np.float64), float((high - low) / values.dtype.type(bins))
    edges = np.where(steps < (bins + 1) // 2, float(low) + width * steps, float(high) - width * steps[::-1])
    return edges.astype(values.dtype)


def _points(input: Array) -> Array:
    return widen(input).reshape(math.prod(input.shape[:-1]), input.shape[-1])


@family.define("aten::histc.out")
def histc(input: Array, bins: int, min: float, max: float) -> Array:
    values = widen(input).reshape(-1)
    low, high = widen(_limits(values, bins, None if min == max and values.size else (min, max), 1), input.dtype)

    def rounded(intermediate: Array) -> Array:
        # PyTorch finds the bin in the input's own precision, even if that is half.
        return widen(intermediate, input.dtype)

    offsets = rounded(values[(values >= low) & (values <= high)] - low)
    places = rounded(rounded(offsets * widen(bins, input.dtype)) / rounded(high - low))
    return np.bincount(np.fmin(places, bins - 1).astype(np.intp), minlength=bins)


@family.define("aten::_histogramdd_from_bin_tensors.out")
def histogramdd_with_edges(input: Array, bins: list[Array], weight: Array | None, density: bool) -> Array:
    require_room(*(edges.size + 1 for edges in bins))
    weights = None if weight is None else weight.reshape(-1)
    counts, _ = np.histogramdd(_points(input), [widen(edges) for edges in bins], density=density, weights=weights)
    return counts


@family.define("aten::_histogramdd_bin_edges.out")
def histogramdd_edges(
    input: Array, bins: list[int], range: list[float] | None, weight: Array | None, density: bool
) -> list[Array]:
    columns = _points(input).T
    if len(bins) != len(columns):
        raise InvalidArgument(f"points with {len(columns)} coordinates need as many bin counts, got {list(bins)}")
    require_room(sum(bins))
    return [_even_edges(column, bins[i], range and range[2 * i : 2 * i + 2]) for i, column in enumerate(columns)]


@family.define("aten::_histogramdd_from_bin_cts.out")
def histogramdd(input: Array, bins: list[int], range: list[float] | None, weight: Array | None, density: bool) -> Array:
    return histogramdd_with_edges(input, histogramdd_edges(input, bins, range, weight, density), weight, density)


@family.define("aten::histogram.bins_tensor_out")
def histogram_with_edges(input: Array, bins: Array, weight: Array | None, density: bool) -> tuple[Array, Array]:
    return histogramdd_with_edges(input.reshape(-1, 1), [bins], weight, density), bins


@family.define("aten::histogram.bin_ct_out")
def histogram(
    input: Array, bins: int, range: list[float] | None, weight: Array | None, density: bool
) -> tuple[Array, Array]:
    return histogram_with_edges(input, _even_edges(widen(input), bins, range), weight, density)


@family.define("aten::bincount.out")
def bincount(input: Array, weights: Array | None, minlength: int) -> Array:
    if input.size and input.min() < 0:
        raise InvalidArgument(f"only non-negative integers can be counted, got {input.min()}")
    require_room(max(input.max(initial=0), minlength))
    return np.bincount(input.astype(np.intp), weights, minlength)
