"""The geometry of a window that slides over a tensor's last axes, shared by convolution and pooling."""

from collections.abc import Sequence
from typing import Any

from pte.core.errors import InvalidArgument
from pte.core.record import record


@record(frozen=True)
class Slide:
    """How a window moves along one axis."""

    kernel: int
    stride: int
    padding: int
    dilation: int

    @property
    def extent(self) -> int:
        """The distance from the window's first element to just past its last."""
        return (self.kernel - 1) * self.dilation + 1

    def count(self, size: int, ceil_mode: bool = False) -> int:
        """How many places the window takes on an axis of this size."""
        room = size + 2 * self.padding - self.extent
        count = (room + (self.stride - 1) * ceil_mode) // self.stride + 1
        if ceil_mode and (count - 1) * self.stride >= size + self.padding:
            count -= 1  # The last window must not start in the padding.
        if count < 1:
            raise InvalidArgument(
                f"a window of {self.extent} does not fit a dimension of size {size} with padding {self.padding}"
            )
        return count


def trailing(*subscripts: Any) -> tuple[Any, ...]:
    """The subscript of a whole array that applies these to its last axes."""
    return (Ellipsis, *subscripts)


def per_axis(name: str, values: Sequence[int], rank: int) -> list[int]:
    """A parameter for each spatial axis, where one value stands for all."""
    if len(values) not in (1, rank):
        raise InvalidArgument(f"{name} must have 1 or {rank} values, got {list(values)}")
    return list(values) * (rank // len(values))


def slides_of(
    rank: int, kernel: Sequence[int], stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int]
) -> list[Slide]:
    """A slide for each spatial axis. No stride means the kernel's size."""
    named = {"kernel_size": kernel, "stride": stride or kernel, "padding": padding or [0], "dilation": dilation or [1]}
    for name, values in named.items():
        least = 0 if name == "padding" else 1
        if any(value < least for value in values):
            raise InvalidArgument(f"{name} must be at least {least}, got {list(values)}")
    return [Slide(*fields) for fields in zip(*(per_axis(name, values, rank) for name, values in named.items()))]
