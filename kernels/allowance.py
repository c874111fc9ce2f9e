"""The memory and time that the running reference kernel may take.

NumPy allocates a result before anyone can compare it with the file's bounds, and cannot be interrupted. So a kernel
asks here before it makes an array that its arguments, or a product of their sizes, could make vast.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np

from pte.core.call_limits import CallLimits
from pte.core.errors import MemoryAllocationFailed
from pte.core.limits import FREE_ELEMENTS, MAX_GROWTH

Item = TypeVar("Item")

# A kernel's arguments, its outs, which have a `bound` if they are tensors, and the limits of the call.
running: ContextVar[tuple[Sequence[Any], Sequence[Any], CallLimits | None]] = ContextVar(
    "running", default=((), (), None)
)

# Room for padding and for a few rows of a window, which `max_memory` does not take away.
_LEAST_GROWTH = 4
_FLOAT_BYTES = 4


def require_room(*sizes: Any) -> None:
    """For an array of these sizes. As in NumPy's own loops, an empty axis does not make the others free."""
    count = 1.0
    for size in sizes:
        count *= float(size) if size > 1 else 1
    if count > FREE_ELEMENTS:
        _require_elements(count)


def require_broadcast(*operands: Any) -> None:
    """For the array that these broadcast to."""
    shapes = {operand.shape for operand in operands if type(operand) is np.ndarray and operand.ndim}
    if len(shapes) > 1:
        require_room(*_widest(shapes))


def require_product(left: Any, right: Any) -> None:
    """For the product of two batches of matrices."""
    require_room(*_widest([left.shape[:-2], right.shape[:-2]]), *left.shape[-2:-1], *right.shape[1:][-1:])


def require_bytes(size: int) -> None:
    """For the tensors inside a payload, which the reference backend makes as it goes."""
    limits = running.get()[2]
    if (
        limits
        and limits.budget.max_memory is not None
        and size > limits.budget.max_memory + FREE_ELEMENTS * _FLOAT_BYTES
    ):
        raise MemoryAllocationFailed(
            f"its tensors need {size:,} bytes, more than max_memory={limits.budget.max_memory:,}"
        )


def out_bound() -> tuple[int, ...] | None:
    """The sizes that the file allows the first out, if it is a tensor and has a bound."""
    return next((getattr(out, "bound", None) for out in running.get()[1]), None)


def paced(items: Iterable[Item]) -> Iterator[Item]:
    """For a kernel's loop in Python, which a timeout or `cancel` can then stop."""
    limits = running.get()[2]
    for item in items:
        if limits:
            limits.check()
        yield item


def _require_elements(count: float) -> None:
    args, outs, limits = running.get()
    bounds = [getattr(out, "bound", ()) for out in outs]
    elements = sum(map(_elements, args)) + sum(math.prod(bound) for bound in bounds if bound is not None)
    if args and None not in bounds and count > FREE_ELEMENTS + MAX_GROWTH * elements:
        raise MemoryAllocationFailed(
            f"its arguments ask for an array of {count:,.0f} elements, where its tensors have {elements:,}; "
            f"the limit is MAX_GROWTH = {MAX_GROWTH} times as many"
        )
    most = limits.budget.max_memory if limits else None
    if most is not None and count > FREE_ELEMENTS + max(most // _FLOAT_BYTES, _LEAST_GROWTH * elements):
        raise MemoryAllocationFailed(
            f"its arguments ask for an array of {count:,.0f} elements, past max_memory={most:,}"
        )


def _elements(arg: Any) -> int:
    """Of a list only the largest tensor counts, since it may name one many times."""
    if isinstance(arg, list):
        return max(map(_elements, arg), default=0)
    return arg.size if isinstance(arg, np.ndarray) else 0


def _widest(shapes: Iterable[Sequence[int]]) -> Iterator[int]:
    return map(max, zip_longest(*map(reversed, shapes), fillvalue=1))
