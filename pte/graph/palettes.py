"""A weight that is indices into palettes, as a recipe from which a backend can take the parts again."""

import math

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidProgram
from pte.graph.constant import Constant


def palettized_weight(indices: Constant, palettes: Constant, axis: int) -> Constant:
    """The palettes are [*blocks along each axis, entries, length]. An entry's elements lie along `axis`."""
    *_, entries, length = palettes.shape
    sizes = [size * length if place == axis else size for place, size in enumerate(indices.shape)]
    checked = Constant.computed(indices.scalar_type, indices.shape, _checked, indices, entries)
    return Constant.computed(palettes.scalar_type, sizes, _looked_up, checked, palettes, axis)


def palette_parts(weight: Constant) -> tuple[Constant, Constant] | None:
    """The indices and the palettes, if `palettized_weight` made this."""
    if weight.function is not _looked_up:
        return None
    indices, palettes, _ = weight.args
    return indices, palettes


def in_blocks(elements: Array, grid: tuple[int, ...]) -> Array:
    return elements.reshape([part for size, count in zip(elements.shape, grid) for part in (count, size // count)])


def per_block(parameters: Array) -> Array:
    """To broadcast against `in_blocks`."""
    return parameters.reshape([part for count in parameters.shape for part in (count, 1)])


def _checked(indices: Array, entries: int) -> Array:
    if indices.max(initial=0) >= entries:
        raise InvalidProgram(f"a weight's palette has {entries} entries, and its indices reach {indices.max()}")
    return indices


def _looked_up(indices: Array, palettes: Array, axis: int) -> Array:
    *grid, entries, length = palettes.shape
    firsts = per_block(np.arange(math.prod(grid), dtype=np.int32).reshape(grid) * np.int32(entries))
    vectors = palettes.reshape(-1, length)[(in_blocks(indices, tuple(grid)) + firsts).reshape(indices.shape)]
    return np.asarray(np.moveaxis(vectors, -1, axis + 1))
