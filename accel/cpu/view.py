"""Strided views of buffers, whose sizes may be known only at run time. Making one costs no step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.buffers import Buffer
from pte.kernels.shapes import PART_TYPES
from pte.kernels.symbolic import Dim, Shape, equal, product, upper


@record(frozen=True)
class View:
    """`offset` and `strides` are in elements. The stride of an axis of size 1 means nothing."""

    buffer: Buffer
    scalar_type: ScalarType
    shape: Shape
    strides: Shape
    offset: Dim = 0

    @classmethod
    def dense(cls, buffer: Buffer, scalar_type: ScalarType, shape: Sequence[Dim], order: Sequence[int]) -> View:
        return cls(buffer, scalar_type, tuple(shape), _dense_strides(shape, order))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def order(self) -> tuple[int, ...]:
        """The axes from the widest stride to the narrowest."""
        widths = list(map(upper, self.strides))
        return tuple(sorted(range(len(widths)), key=widths.__getitem__, reverse=True))

    @property
    def repeats(self) -> bool:
        return any(stride == 0 and size != 1 for size, stride in zip(self.shape, self.strides))

    def is_dense(self, order: Sequence[int]) -> bool:
        wanted = _dense_strides(self.shape, order)
        return self.strides == wanted or all(
            size == 1 or stride == dense for size, stride, dense in zip(self.shape, self.strides, wanted)
        )

    def has_dense_rows(self) -> bool:
        return self.shape[-1] == 1 or self.strides[-1] == 1

    def permuted(self, axes: Sequence[int]) -> View:
        return self._with(map(self.shape.__getitem__, axes), map(self.strides.__getitem__, axes))

    def narrowed(self, axis: int, start: Dim, size: Dim, step: int = 1) -> View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = size, strides[axis] * step
        return View(
            self.buffer, self.scalar_type, tuple(shape), tuple(strides), self.offset + start * self.strides[axis]
        )

    def reversed(self, axis: int) -> View:
        """Only for a copy's source: the other steps take no negative strides."""
        return self.narrowed(axis, self.shape[axis] - 1, self.shape[axis], -1)

    def pairs(self) -> View:
        """Complex numbers as real ones, with a last axis for the two parts."""
        strides = (*(2 * stride for stride in self.strides), 1)
        return View(self.buffer, PART_TYPES[self.scalar_type], (*self.shape, 2), strides, 2 * self.offset)

    def parts(self) -> tuple[View, View]:
        """The real and the imaginary parts of complex numbers."""
        pairs = self.pairs()
        return pairs.permuted(range(self.rank)), pairs.narrowed(-1, 1, 1).permuted(range(self.rank))

    def expanded(self, shape: Shape) -> View:
        """Broadcast. Whether a dynamic size is 1, and so repeats, is decided at run time."""
        added = len(shape) - self.rank
        strides = (
            stride if size == wanted else stride * (1 - equal(size, 1))
            for size, stride, wanted in zip(self.shape, self.strides, shape[added:])
        )
        return self._with(shape, (*[0] * added, *strides))

    def reshaped(self, shape: Sequence[Dim]) -> View | None:
        """The same elements under `shape`, or None if these strides cannot be shown to allow it."""
        if self.is_dense(range(self.rank)):
            return self._with(shape, _dense_strides(shape, range(len(shape))))
        strides: list[Dim] = [0] * len(shape)
        axis = len(shape)
        for size, stride in reversed(self._runs()):
            covered: Dim = 1
            while covered != size:
                if axis == 0:
                    return None
                axis -= 1
                strides[axis] = stride * covered
                covered *= shape[axis]
        return self._with(shape, strides) if product(shape[:axis]) == 1 else None

    def _with(self, shape: Iterable[Dim], strides: Iterable[Dim]) -> View:
        return View(self.buffer, self.scalar_type, tuple(shape), tuple(strides), self.offset)

    def _runs(self) -> list[tuple[Dim, Dim]]:
        """The size and stride of each run of axes that acts as one."""
        runs: list[tuple[Dim, Dim]] = []
        for size, stride in zip(self.shape, self.strides):
            if size == 1:
                continue
            merges = bool(runs) and runs[-1][1] == stride * size
            runs.append((runs.pop()[0] * size if merges else size, stride))
        return runs


def _dense_strides(shape: Sequence[Dim], order: Sequence[int]) -> Shape:
    strides: list[Dim] = [1] * len(shape)
    step: Dim = 1
    for axis in reversed(order):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)
