"""Tensors as lines along one axis, for the steps that reduce, scan or sort them where they lie."""

import math
from collections.abc import Sequence
from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.kernels.symbolic import upper


def lines_of(input: View, out: View, dim: int) -> dict[str, Any]:
    """The engine's `lines`. The two views differ in size only along `dim`. One of rank 0 is a line of one element."""
    if not input.rank:
        input, out = input.expanded((1,)), out.expanded((1,))
    axis = dim % input.rank
    others = [other for other in input.order if other != axis]
    return {
        "length": input.shape[axis],
        "in_stride": input.strides[axis],
        "out_stride": out.strides[axis],
        "rank": len(others),
        "sizes": [input.shape[other] for other in others],
        "in_strides": [input.strides[other] for other in others],
        "out_strides": [out.strides[other] for other in others],
    }


def streamed(builder: Builder, view: View) -> View:
    """The view if vectors can read it, or else a copy. Its buffer's size bounds the work on it."""
    strides = [stride for size, stride in zip(view.shape, view.strides) if size != 1]
    if view.repeats or math.prod(map(upper, view.shape)) > view.buffer.size:
        return builder.dense(view)
    return view if 1 in strides else builder.dense(view, view.order)


def widened(builder: Builder, view: View) -> View:
    is_narrow = view.scalar_type in (ScalarType.FLOAT16, ScalarType.BFLOAT16)
    return converted(builder, view, ScalarType.FLOAT32) if is_narrow else view


def without_axes(view: View, axes: Sequence[int], rank: int) -> View:
    """A reduction's result, which has size 1 along those axes, and drops them unless it is to have its own `rank`."""
    return view if view.rank == rank else view.permuted([axis for axis in range(view.rank) if axis not in axes])
