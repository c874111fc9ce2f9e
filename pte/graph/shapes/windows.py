"""Shape rules for convolution, pooling and resizing."""

from collections.abc import Sequence
from typing import Any

from pte.core.record import record
from pte.graph.checks import Checks, Mismatch
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.symbolic import Dim, Shape, at_most, less

rules = Handlers()

# Far above any real window, and small enough that products of these cannot overflow in a kernel.
_MAX_PARAMETER = 2**20


@record(frozen=True)
class Window:
    """How a window moves along one axis."""

    size: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return self.dilation * (self.size - 1) + 1

    def overhang(self, length: int, count: int) -> int:
        """How far the last of `count` windows reaches past the end of the axis. Negative if it stops short."""
        return (count - 1) * self.stride + self.span - self.padding - length


def even_windows(lengths: Sequence[int], counts: Sequence[int]) -> list[Window] | None:
    """The windows of an adaptive pool, if along each axis they are all of one size."""
    if not all(0 < count <= length and length % count == 0 for length, count in zip(lengths, counts)):
        return None
    return [Window(length // count, length // count) for length, count in zip(lengths, counts)]


def windows_of(
    count: int, size: Sequence[Dim], stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int]
) -> list[Window]:
    """A window per axis. A list of one serves every axis, and an empty stride is the size."""
    lists: list[Any] = [
        list(given) * (count if len(given) == 1 else 1) for given in (size, stride or size, padding, dilation)
    ]
    if any(
        len(given) != count or not all(isinstance(n, int) and 0 <= n <= _MAX_PARAMETER for n in given)
        for given in lists
    ):
        raise Mismatch
    windows = list(map(Window, *lists))
    if not all(window.size and window.stride and window.dilation for window in windows):
        raise Mismatch
    return windows


@rules.on("convolution")
def convolution(
    checks: Checks,
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Shape:
    checks.require(input.rank == weight.rank >= 3 and groups > 0 and bool(stride) and not weight.is_dynamic)
    first, second = weight.bound[:2]
    checks.require(first % groups == 0 and first * second > 0)
    takes, gives = (first, second * groups) if transposed else (second * groups, first)
    checks.equal(input.shape[1], takes, "the input has {} channels, and the weight takes {}")
    if bias is not None:
        checks.same(bias.shape, (gives,))
    windows = windows_of(input.rank - 2, weight.shape[2:], stride, padding, dilation)
    if not transposed:
        return (input.shape[0], gives, *(_positions(checks, n, window) for n, window in zip(input.shape[2:], windows)))
    extra = output_padding * len(windows) if len(output_padding) == 1 else output_padding
    checks.require(
        len(extra) == len(windows) and all(0 <= n < max(w.stride, w.dilation) for n, w in zip(extra, windows))
    )
    sizes = [(n - 1) * w.stride - 2 * w.padding + w.span + more for n, w, more in zip(input.shape[2:], windows, extra)]
    for size, result in zip(input.shape[2:], sizes):
        checks.require(less(0, size) * less(0, result), "an input of size {} gives no output", size)
    return (input.shape[0], gives, *sizes)


@rules.on("max_pool2d_with_indices")
def max_pool(
    checks: Checks,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil: bool,
) -> list[Shape]:
    return [_pooled(checks, input, windows_of(2, size, stride, padding, dilation), ceil)] * 2


@rules.on("avg_pool2d")
def average_pool(
    checks: Checks, input: Value, size: list[int], stride: list[int], padding: list[int], ceil: bool, *rest: Any
) -> Shape:
    return _pooled(checks, input, windows_of(2, size, stride, padding, [1]), ceil)


@rules.on("_adaptive_avg_pool2d")
def adaptive_pool(checks: Checks, input: Value, size: list[int]) -> Shape:
    checks.require(input.rank in (3, 4) and len(size) == 2)
    return (*input.shape[:-2], *size)


@rules.on("upsample_nearest2d.vec_out")
def resize_nearest(checks: Checks, input: Value, size: list[Dim] | None, scales: list[float] | None) -> Shape:
    checks.require(input.rank == 4 and len(size or scales or ()) == 2 and not (size and scales))
    if not size:
        assert scales is not None
        checks.require(all(0 < scale <= _MAX_PARAMETER for scale in scales))
        size = [_scaled(length, scale) for length, scale in zip(input.shape[2:], scales)]
    for length in (*input.shape[2:], *size):
        checks.require(less(0, length), "an empty image cannot be resized")
    return (*input.shape[:2], *size)


@rules.on("upsample_bilinear2d.vec_out")
def resize_bilinear(
    checks: Checks, input: Value, size: list[Dim] | None, align_corners: bool, scales: list[float] | None
) -> Shape:
    return resize_nearest(checks, input, size, scales)


def _scaled(length: Dim, scale: float) -> Dim:
    if isinstance(length, int):
        return int(length * scale)
    numerator, denominator = float(scale).as_integer_ratio()
    if denominator > _MAX_PARAMETER:
        raise Mismatch  # The product would be rounded.
    return length * numerator // denominator


def _pooled(checks: Checks, input: Value, windows: list[Window], ceil: bool) -> Shape:
    checks.require(input.rank in (3, 4) and all(2 * window.padding <= window.size for window in windows))
    return (*input.shape[:-2], *(_positions(checks, n, window, ceil) for n, window in zip(input.shape[-2:], windows)))


def _positions(checks: Checks, size: Dim, window: Window, ceil: bool = False) -> Dim:
    room = size + 2 * window.padding - window.span + (window.stride - 1 if ceil else 0)
    fits = at_most(0, room) * less(0, size)
    checks.require(fits, f"an input of size {{}} is too small for a window of {window.span}", size)
    count = room // window.stride + 1
    # Rounding up never adds a window that starts in the padding.
    return count - at_most(size + window.padding, (count - 1) * window.stride) if ceil else count
