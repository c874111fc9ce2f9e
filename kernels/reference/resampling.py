"""Resizing by tables of positions and weights, which is what the exporter makes of most resizing and padding."""

import itertools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import require_room
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.reference.dims import checked_indices
from pte.kernels.shapes import INDEX_TYPES, Shaped, with_size
from pte.kernels.symbolic import Shape, product

family = Family("Resampling")

Table = TypeVar("Table")


def taps_by_axis(
    dims: Sequence[int], taps: Sequence[int], positions: Sequence[Table], weights: Sequence[Table]
) -> dict[int, list[tuple[Table, Table | None]]]:
    """Each axis has its number of `taps` from `positions`, and as many from `weights` unless that number is 1."""
    places, factors = iter(positions), iter(weights)
    return {
        axis: [(at, next(factors) if count > 1 else None) for at in itertools.islice(places, count)]
        for axis, count in zip(dims, taps)
    }


def _fits(rank: int, dims: list[int], taps: list[int], positions: int, weights: int) -> bool:
    are_axes = dims == [axis for axis in range(rank) if axis in dims] and len(taps) == len(dims)
    return are_axes and min(taps, default=0) > 0 and (positions, weights) == (sum(taps), sum(taps) - taps.count(1))


def _resampled_shape(
    checks: Checks, input: Shaped, dims: list[int], taps: list[int], positions: list[Shaped], weights: list[Shaped]
) -> Shape:
    checks.require(_fits(input.rank, dims, taps, len(positions), len(weights)))
    checks.require(all(table.scalar_type in INDEX_TYPES for table in positions))
    shape = input.shape
    for axis, pairs in taps_by_axis(dims, taps, positions, weights).items():
        count, *others = (product(table.shape) for pair in pairs for table in pair if table is not None)
        shape = with_size(shape, axis, count)
        for other in others:
            checks.equal(count, other)
    return shape


@family.define("pte::resample", shape=_resampled_shape, internal=True)
def resample(input: Array, dims: list[int], taps: list[int], positions: list[Array], weights: list[Array]) -> Array:
    """A table, of any shape, has an element for each pixel of its axis in the result."""
    if not _fits(input.ndim, dims, taps, len(positions), len(weights)):
        raise InvalidArgument(f"the tables do not give {taps} taps along axes {dims}")
    by_axis = taps_by_axis(dims, taps, positions, weights)
    for axis in sorted(dims, key=lambda axis: by_axis[axis][0][0].size / max(input.shape[axis], 1)):
        require_room(*input.shape[:axis], by_axis[axis][0][0].size, *input.shape[axis + 1 :])
        terms = []
        for at, weight in by_axis[axis]:
            picked = input.take(checked_indices(at.reshape(-1), input.shape[axis], negative=True), axis)
            terms.append(picked if weight is None else picked * weight.reshape(-1, *[1] * (input.ndim - 1 - axis)))
        input = np.asarray(sum(terms[1:], terms[0]))
    return input
