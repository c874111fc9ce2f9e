"""Sizes, strides and dim orders. Strides count elements; a dim order lists axes from outermost to innermost."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from pte.core.errors import InvalidArgument


def as_integer(value: Any, name: str) -> int:
    """A caller's size, stride or offset as a Python integer, which cannot overflow."""
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidArgument(f"{name} must be an integer, got {type(value).__name__}") from None


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    """The permutation that undoes `order`."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def strides_of(sizes: Sequence[int], dim_order: Sequence[int]) -> tuple[int, ...]:
    """The strides of a dense tensor. As in PyTorch, an empty axis counts as one of size 1."""
    if sorted(dim_order) != list(range(len(sizes))):
        raise InvalidArgument(f"dim order {list(dim_order)} must name each axis of sizes {list(sizes)} once")
    strides = [0] * len(sizes)
    stride = 1
    for axis in reversed(dim_order):
        strides[axis] = stride
        stride *= max(sizes[axis], 1)
    return tuple(strides)


def dim_order_of(sizes: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """The dim order of a dense tensor: one that gives exactly these strides, if there is one.

    Any stride is legal on an axis of size 1 and in an empty tensor, since it addresses nothing.
    """
    if len(sizes) != len(strides):
        raise InvalidArgument(f"sizes {list(sizes)} need a stride each, got strides {list(strides)}")
    axes = range(len(sizes))
    by_stride = sorted(axes, key=lambda axis: (-strides[axis], sizes[axis] <= 1))
    if strides_of(sizes, by_stride) == tuple(strides):
        return tuple(by_stride)
    if 0 in sizes:
        return tuple(axes)
    long_axes = (axis for axis in by_stride if sizes[axis] != 1)
    order = tuple(axis if sizes[axis] == 1 else next(long_axes) for axis in axes)
    if any(size != 1 and given != dense for size, given, dense in zip(sizes, strides, strides_of(sizes, order))):
        raise InvalidArgument(
            f"strides {list(strides)} are not dense for sizes {list(sizes)}: "
            "the elements must fill their memory with no gap or overlap"
        )
    return order
