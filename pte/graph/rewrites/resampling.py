"""Rewrites that put together the resizing and padding which the exporter writes as indexing and arithmetic.

They follow what the arithmetic does with the indexed pixels, and not how the indices and weights were made. So one
set of rules serves every filter and scale, with static or dynamic sizes.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pte.graph.handlers import Handlers
from pte.graph.ir import Node, Value, are_float32, limits_of
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.folding import SMALL_BYTES
from pte.graph.vocabulary import ADD, INDEX, MULTIPLY, RESHAPE
from pte.kernels.reference.indexing import has_mask
from pte.kernels.reference.resampling import taps_by_axis
from pte.kernels.symbolic import Shape, product

rules = Handlers()

_RESAMPLE = "pte::resample"
# As many as Lanczos's filter has.
_MAX_TAPS = 6
# Resampling reads a dense input, and a copy of all of it would cost more than picking a part this many times smaller.
_SMALL_PART = 16

Taps = list[tuple[Value, Value | None]]
# An input, and the positions and weights for each axis that changes.
Resampling = tuple[Value, dict[int, Taps]]


@rules.on(INDEX)
def picked_pixels(editor: Editor, input: Value, indices: list[Value | None]) -> Value | None:
    """Indices that each run along axes of their own."""
    found = _of_index(editor.node)
    if found is None or _SMALL_PART * math.prod(editor.output.bound) < math.prod(input.bound):
        return None
    earlier = _resampling(editor, input, sole=True)
    if earlier and earlier[1].keys().isdisjoint(found[1]) and all(len(taps) == 1 for taps in earlier[1].values()):
        found = earlier[0], earlier[1] | found[1]
    return editor.reshaped(_emit(editor, *found), editor.output.shape)


@rules.on(ADD)
def mixed_pixels(editor: Editor, input: Value, other: Value, alpha: float) -> Value | None:
    if alpha != 1 or not are_float32(input, other, editor.output):
        return None
    for first, second in ((input, other), (other, input)):
        if found := _interpolation(editor, first, second):
            return found
    for a, axis, first_taps in _weighted(editor, input):
        for b, other_axis, other_taps in _weighted(editor, other):
            if axis == other_axis and len(first_taps + other_taps) <= _MAX_TAPS and _agree_beside(a, b, axis):
                return _emit(editor, a[0], a[1] | {axis: first_taps + other_taps})
    return None


def _interpolation(editor: Editor, start: Value, change: Value) -> Value | None:
    """start + (end - start) * fraction. Outside 0 to 1, the two weights would be large and cancel."""
    for difference, fraction in _factors(editor, change):
        node = editor.producer(difference, "aten::sub.out", sole=True)
        if not (node and node.arg("other") is start and node.arg("alpha") == 1):
            continue
        a, b = _resampling(editor, start), _resampling(editor, node.input)
        if not (a and b and start.shape == node.input.shape == editor.output.shape):
            continue
        for axis in _axes_for(editor, fraction, a):
            if _agree_beside(a, b, axis) and len(b[1][axis]) == 1 and _is_fraction(editor, fraction):
                rest = editor.emit("aten::rsub.Scalar_out", fraction, 1, 1, shape=fraction.shape)
                return _emit(editor, a[0], a[1] | {axis: [(a[1][axis][0][0], rest), (b[1][axis][0][0], fraction)]})
    return None


def _weighted(editor: Editor, value: Value) -> Iterator[tuple[Resampling, int, Taps]]:
    """Each way to see the value as a resampling whose taps along an axis have weights."""
    if value.shape != editor.output.shape:
        return
    if found := _resampling(editor, value, sole=True):
        yield from ((found, axis, taps) for axis, taps in found[1].items() if len(taps) > 1)
    for pixels, weight in _factors(editor, value):
        if pixels.shape == value.shape and (found := _resampling(editor, pixels)):
            for axis in _axes_for(editor, weight, found):
                yield found, axis, [(found[1][axis][0][0], weight)]


def _factors(editor: Editor, value: Value) -> list[tuple[Value, Value]]:
    node = editor.producer(value, MULTIPLY, sole=True)
    if not (node and isinstance(node.arg("other"), Value) and are_float32(*node.args)):
        return []
    return [(node.input, node.arg("other")), (node.arg("other"), node.input)]


def _axes_for(editor: Editor, weight: Value, resampling: Resampling) -> list[int]:
    """Those with one tap, if the weight has an element for each of their pixels and no more."""
    shape = editor.output.shape
    sizes = (*[1] * (len(shape) - weight.rank), *weight.shape)
    return [
        axis
        for axis, taps in resampling[1].items()
        if len(taps) == 1 and sizes == tuple(size if at == axis else 1 for at, size in enumerate(shape))
    ]


def _resampling(editor: Editor, value: Any, sole: bool = False) -> Resampling | None:
    node = editor.producer(value, _RESAMPLE, INDEX, sole=sole)
    if node and node.name == _RESAMPLE:
        return node.input, taps_by_axis(*map(node.arg, ("dims", "taps", "positions", "weights")))
    found = node and _of_index(node)
    return found if found and _shape_of(*found) == value.shape else None


def _of_index(node: Node) -> Resampling | None:
    input, indices = node.args
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if axes[0] == 0 or axes[-1] - axes[0] >= len(axes) or input.variable or has_mask(indices):
        return None
    if input.scalar_type is not node.output.scalar_type:
        return None
    # Counted from the end, as they broadcast.
    runs_along = [at - indices[a].rank for a in axes for at, size in enumerate(indices[a].shape) if size != 1]
    is_separable = runs_along == sorted(set(runs_along))
    return (input, {axis: [(indices[axis], None)] for axis in axes}) if is_separable else None


def _agree_beside(a: Resampling, b: Resampling, axis: int) -> bool:
    """Whether they do the same to one input, except along this axis."""
    if a[0] is not b[0] or a[1].keys() != b[1].keys():
        return False
    first, second = (
        [table for at in sorted(axes) if at != axis for tap in axes[at] for table in tap] for _, axes in (a, b)
    )
    return all(len(a[1][at]) == len(b[1][at]) for at in a[1] if at != axis) and all(map(_are_equal, first, second))


def _are_equal(a: Value | None, b: Value | None) -> bool:
    if a is b or (a and b and a.constant and a.constant == b.constant):
        return True
    first, second = _elements(a), _elements(b)
    return first is not None and second is not None and np.array_equal(first, second)


def _is_fraction(editor: Editor, value: Value) -> bool:
    while reshape := editor.producer(value, RESHAPE):
        value = reshape.input
    if clamp := editor.producer(value, "aten::clamp.out", "aten::hardtanh.out"):
        return limits_of(clamp) == (0, 1)
    elements = _elements(value)
    return elements is not None and bool(((elements >= 0) & (elements <= 1)).all())


def _elements(value: Value | None) -> Any:
    constant = value and value.constant
    return constant.array() if constant and constant.nbytes <= SMALL_BYTES else None


def _shape_of(input: Value, axes: dict[int, Taps]) -> Shape:
    return tuple(product(axes[axis][0][0].shape) if axis in axes else size for axis, size in enumerate(input.shape))


def _emit(editor: Editor, input: Value, axes: dict[int, Taps]) -> Value:
    dims = sorted(axes)
    positions, weights = ([tap[part] for axis in dims for tap in axes[axis] if tap[part]] for part in (0, 1))
    counts = [len(axes[axis]) for axis in dims]
    return editor.emit(_RESAMPLE, input, dims, counts, positions, weights, shape=_shape_of(input, axes))
