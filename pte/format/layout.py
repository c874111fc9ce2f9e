"""A tensor's type, sizes and dim order, checked in one way for every kind of file."""

import math
from dataclasses import dataclass
from functools import lru_cache

from pte.core.errors import InvalidProgram
from pte.core.limits import MAX_ELEMENTS, MAX_EMPTY_EXTENT, MAX_RANK
from pte.core.record import cached_property
from pte.core.scalar_type import ScalarType


@dataclass(frozen=True)
class TensorLayout:
    """`sizes` are logical; `dim_order` lists the axes from outermost in memory to innermost."""

    scalar_type: ScalarType
    sizes: tuple[int, ...]
    dim_order: tuple[int, ...]

    @cached_property
    def nbytes(self) -> int:
        return math.prod(self.sizes) * self.scalar_type.itemsize


@lru_cache(maxsize=1024)  # A model has thousands of tensors, and few shapes.
def checked_layout(type_number: int, sizes: tuple[int, ...], dim_order: tuple[int, ...]) -> TensorLayout:
    """The layout that a file's fields describe, or `InvalidProgram`."""
    try:
        scalar_type = ScalarType(type_number)
    except ValueError:
        raise InvalidProgram(
            f"unknown scalar type {type_number}; the file is damaged, or newer than this runtime"
        ) from None
    checked_sizes(sizes)
    if sorted(dim_order) != list(range(len(sizes))):
        raise InvalidProgram(f"dim order {list(dim_order[: MAX_RANK + 1])} is not an order of {len(sizes)} axes")
    return TensorLayout(scalar_type, sizes, dim_order)


def checked_sizes(sizes: tuple[int, ...]) -> tuple[int, ...]:
    if len(sizes) > MAX_RANK:
        raise InvalidProgram(f"a tensor has rank {len(sizes)}; the limit is MAX_RANK = {MAX_RANK}")
    if min(sizes, default=0) < 0:
        raise InvalidProgram(f"sizes {list(sizes)} include a negative one")
    limit, most = ("MAX_EMPTY_EXTENT", MAX_EMPTY_EXTENT) if 0 in sizes else ("MAX_ELEMENTS", MAX_ELEMENTS)
    if math.prod(filter(None, sizes)) > most:
        raise InvalidProgram(f"sizes {list(sizes)} are too large; the limit is {limit} = {most:,}")
    return sizes
