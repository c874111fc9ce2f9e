"""What shape rules require: settled at load where it can be, and else tested at run time."""

import math
from collections.abc import Sequence

from pte.core.limits import MAX_ELEMENTS, MAX_EMPTY_EXTENT
from pte.kernels import symbolic
from pte.kernels.symbolic import Dim, Expr, Shape


class Mismatch(Exception):
    """A rule does not cover these arguments, so the node's kernel must run it, or refuse it."""


class Checks:
    """The run-time conditions of one node, each with its message, and the differences that must be zero.

    `measures` has the sizes that must first be found from elements: each an operator, its tensor, and the symbol.
    """

    def __init__(self) -> None:
        self.conditions: list[tuple[Expr, str, list[Dim]]] = []
        self.zeros: list[Dim] = []
        self.measures: list[tuple[str, object, Expr]] = []

    def measure(self, operator: str, tensor: object, most: int) -> Dim:
        """A size that depends on a tensor's elements. The operator gives it, as a number from 0 to `most`."""
        size = symbolic.symbol(0, most)
        self.measures.append((operator, tensor, size))
        return size

    def require(self, condition: Dim, message: str = "", *details: Dim) -> None:
        if isinstance(condition, Expr):
            self.conditions.append((condition, message, list(details)))
        elif not condition:
            raise Mismatch

    def equal(self, a: Dim, b: Dim, message: str = "sizes {} and {} must be equal") -> Dim:
        """Require two sizes to be equal, and return the simpler."""
        if a != b:
            self.require(symbolic.equal(a, b), message, a, b)
            self.zeros.append(a - b)
        return b if isinstance(b, int) else a

    def same(self, a: Sequence[Dim], b: Sequence[Dim]) -> Shape:
        if a == b:
            return tuple(a)
        self.require(len(a) == len(b))
        return tuple(map(self.equal, a, b))

    def broadcast(self, *shapes: Shape) -> Shape:
        if len(set(shapes)) == 1:
            return shapes[0]
        rank = max(map(len, shapes), default=0)
        result: list[Dim] = [1] * rank
        for shape in shapes:
            for axis, size in enumerate(shape, rank - len(shape)):
                other = result[axis]
                if other == 1:
                    result[axis] = size
                elif size not in (1, other):
                    self.require(symbolic.compatible(other, size), "sizes {} and {} do not broadcast", other, size)
                    result[axis] = symbolic.broadcast(other, size)
        return tuple(result)

    def expands(self, shape: Shape, target: Shape) -> None:
        """Require that `shape` broadcasts to exactly `target`."""
        self.require(len(shape) <= len(target))
        for size, wanted in zip(reversed(shape), reversed(target)):
            if size != wanted and size != 1:
                fits = symbolic.either(symbolic.equal(size, wanted), symbolic.equal(size, 1))
                self.require(fits, "size {} does not expand to {}", size, wanted)

    def plannable(self, shape: Sequence[Dim]) -> Shape:
        """Require sizes that memory can be planned for. Their ranges in the result start at zero or above."""
        sizes, bound = list(shape), list(map(symbolic.upper, shape))
        for axis, size in enumerate(shape):
            if symbolic.lower(size) < 0:
                self.require(symbolic.at_most(0, size), "a size of {} is negative", size)
                sizes[axis] = symbolic.maximum(size, 0)
        self.require(math.prod(filter(None, bound)) <= (MAX_EMPTY_EXTENT if 0 in bound else MAX_ELEMENTS))
        return tuple(sizes)

    @staticmethod
    def axis(dim: int, rank: int) -> int:
        if not -rank <= dim < rank:
            raise Mismatch
        return dim % rank

    @staticmethod
    def axes(dims: int | Sequence[int] | None, rank: int) -> list[int]:
        """The axes of a reduction, in order. None and the empty list both mean all."""
        dims = [dims] if isinstance(dims, int) else dims
        axes = sorted({Checks.axis(dim, rank) for dim in dims or range(rank)})
        if dims and len(axes) != len(dims):
            raise Mismatch
        return axes

    @staticmethod
    def reduced(dims: int | Sequence[int] | None, rank: int) -> list[int]:
        """As `axes`, for an operator that lets a tensor of rank 0 have a dim, which is then no axis."""
        return Checks.axes(dims, max(rank, 1))[:rank]
