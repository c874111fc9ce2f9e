"""The geometry of a window that slides over a tensor's last axes, shared by convolution and pooling."""

from collections.abc import Sequence
from functools import lru_cache
from operator import index
from typing import Any

from pte.core.errors import InvalidArgument
from pte.core.record import record
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.symbolic import Dim, at_most, less

# Far above any real window, and small enough that products of these cannot overflow in a backend.
MAX_PARAMETER = 2**20


@record(frozen=True)
class Window:
    """How a window moves along one axis."""

    size: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        """The distance from the window's first element to just past its last."""
        return self.dilation * (self.size - 1) + 1

    def count(self, length: int, ceil_mode: bool = False) -> int:
        """How many places the window takes on an axis of this length."""
        count = self._places(length, ceil_mode)
        if not isinstance(count, int) or count < 1:
            raise InvalidArgument(
                f"a window of {self.span} does not fit a dimension of size {length} with padding {self.padding}"
            )
        return count

    def checked_count(self, checks: Checks, length: Dim, ceil_mode: bool = False) -> Dim:
        """As `count`, for a shape rule."""
        fits = at_most(0, self._room(length, ceil_mode)) * less(0, length)
        checks.require(fits, f"an input of size {{}} is too small for a window of {self.span}", length)
        return self._places(length, ceil_mode)

    def overhang(self, length: int, count: int) -> int:
        """How far the last of `count` windows reaches past the end of the axis. Negative if it stops short."""
        return (count - 1) * self.stride + self.span - self.padding - length

    def _room(self, length: Dim, ceil_mode: bool) -> Dim:
        return length + 2 * self.padding - self.span + (self.stride - 1 if ceil_mode else 0)

    def _places(self, length: Dim, ceil_mode: bool) -> Dim:
        count = self._room(length, ceil_mode) // self.stride + 1
        # Rounding up never adds a window that starts in the padding.
        return count - at_most(length + self.padding, (count - 1) * self.stride) if ceil_mode else count


def trailing(*subscripts: Any) -> tuple[Any, ...]:
    """The subscript of a whole array that applies these to its last axes."""
    return (Ellipsis, *subscripts)


def per_axis(name: str, values: Sequence[int], rank: int) -> list[int]:
    """A parameter for each spatial axis, where one value stands for all."""
    if len(values) not in (1, rank):
        raise InvalidArgument(f"{name} must have 1 or {rank} values, got {list(values)}")
    return list(values) * (rank // len(values))


def windows_of(
    rank: int, size: Sequence[int], stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int]
) -> list[Window]:
    """A window for each spatial axis. No stride means the window's size."""
    settings = (size, stride or size, padding or [0], dilation or [1])
    return list(_windows(rank, *[tuple(map(index, values)) for values in settings]))


@lru_cache(maxsize=256)
def _windows(rank: int, *settings: tuple[int, ...]) -> tuple[Window, ...]:
    """A model has few kinds of window, and asks for each several times in every layer."""
    given = dict(zip(("kernel_size", "stride", "padding", "dilation"), settings))
    for name, values in given.items():
        least = 0 if name == "padding" else 1
        if min(values, default=least) < least:
            raise InvalidArgument(f"{name} must be at least {least}, got {list(values)}")
    return tuple(map(Window, *[per_axis(name, values, rank) for name, values in given.items()]))


def checked_windows(
    rank: int, size: Sequence[int], stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int]
) -> list[Window]:
    """As `windows_of`, for a shape rule."""
    if max([0, *size, *stride, *padding, *dilation]) > MAX_PARAMETER:
        raise Mismatch
    try:
        return windows_of(rank, size, stride, padding, dilation)
    except InvalidArgument:
        raise Mismatch from None


def even_windows(lengths: Sequence[int], counts: Sequence[int]) -> list[Window] | None:
    """The windows of an adaptive pool, if along each axis they are all of one size."""
    if not all(0 < count <= length and length % count == 0 for length, count in zip(lengths, counts)):
        return None
    return [Window(length // count, length // count) for length, count in zip(lengths, counts)]
