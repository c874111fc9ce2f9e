"""Interpolation filters: the weight of a sample at a given distance."""

from collections.abc import Callable

import numpy as np

from pte.core.dtypes import Array
from pte.core.record import record


@record(frozen=True)
class Filter:
    """`weight` takes non-negative distances, and is 0 from `radius` on."""

    radius: int
    weight: Callable[[Array], Array]

    def around(self, coordinates: Array) -> tuple[Array, Array]:
        """The whole positions within reach of each coordinate, as floats, and their weights, on a new first axis."""
        below = np.floor(coordinates)
        offsets = np.arange(1 - self.radius, 1 + self.radius, dtype=below.dtype).reshape(-1, *[1] * below.ndim)
        return below + offsets, self.weight(np.abs(offsets - (coordinates - below)))


def cubic(a: float = -0.75, rounded: Callable[[Array], Array] = np.asarray) -> Filter:
    """Keys's filter, with slope `a` at distance 1. `rounded` is applied after each arithmetic step."""

    def polynomial(x: Array, *coefficients: float) -> Array:
        total = np.zeros_like(x)
        for coefficient in coefficients:
            total = rounded(rounded(total * x) + coefficient)
        return total

    def weight(distance: Array) -> Array:
        x = rounded(distance)
        return np.where(
            distance <= 1, polynomial(x, a + 2, -(a + 3), 0, 1), polynomial(x, a, -5 * a, 8 * a, -4 * a) * (x < 2)
        )

    return Filter(2, weight)


LINEAR = Filter(1, lambda x: np.maximum(1 - x, 0))
CUBIC = cubic()
CATMULL_ROM = cubic(-0.5)
LANCZOS = Filter(3, lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3))
