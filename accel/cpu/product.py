"""The step that multiplies by packed weights, which convolutions and linear layers of every format share."""

from collections.abc import Sequence
from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import Epilogue
from pte.accel.cpu.view import View
from pte.core.record import record, replace
from pte.graph.constant import Constant
from pte.kernels.reference.windows import Window
from pte.kernels.symbolic import Dim

# Below this many channels, finding a tap costs more than multiplying it, and a padded copy of the input is cheaper.
_FEW_CHANNELS = 8


@record(frozen=True)
class Geometry:
    """Logical shapes, [batch, channels, *spatial], and a window for each of the one to three spatial axes."""

    image: Sequence[Dim]
    out: Sequence[Dim]
    windows: Sequence[Window]

    @classmethod
    def of_rows(cls, count: Dim) -> "Geometry":
        return cls((1, 1, count), (1, 1, count), [Window(1)])

    @property
    def fields(self) -> dict[str, Any]:
        """The engine's `window`."""
        down, across = [Window(1), *self.windows][-2:]
        (in_height, in_width), (out_height, out_width) = ((1, *shape[2:])[-2:] for shape in (self.image, self.out))
        return {
            "batch": self.image[0],
            "in_height": in_height,
            "in_width": in_width,
            "out_height": out_height,
            "out_width": out_width,
            "height": down.size,
            "width": across.size,
            "stride_y": down.stride,
            "stride_x": across.stride,
            "pad_top": down.padding,
            "pad_left": across.padding,
            "dilation_y": down.dilation,
            "dilation_x": across.dilation,
            "slices": window_axis(self.windows[0], self.image[2], self.out[2]) if len(self.windows) == 3 else None,
        }

    def with_row_taps(self, channels: int, groups: int) -> "tuple[Geometry, int]":
        """A row of the window is contiguous in the image, so it can be one tap, of that many pixels.

        Where this geometry has padding across and the result has none, the caller pads the image.
        """
        *down, across = self.windows
        if groups > 1 or across.dilation > 1 or (across.padding and channels >= _FEW_CHANNELS):
            return self, 1
        image = (*self.image[:-1], self.image[-1] + 2 * across.padding)
        return Geometry(image, self.out, [*down, replace(across, size=1, padding=0)]), across.size


@record(frozen=True)
class PackedWeights:
    """`panels` is [group, panel, ...]. The engine's `packed_weights` says what the rest are."""

    format: str
    panels: Constant | View
    channels: int
    depth: int
    bias: Constant | View | None
    scales: Constant | None = None
    offsets: Constant | None = None
    padding: Constant | None = None
    zero_points: Constant | None = None
    group_depth: int | None = None
    block_scales: Constant | None = None
    palettes: Constant | None = None

    def fields(self, builder: Builder) -> dict[str, Any]:
        """The engine's `packed_weights`."""
        names = ("panels", "bias", "scales", "offsets", "zero_points", "block_scales", "palettes")
        group_depth = self.group_depth or self.depth
        parts = {name: part for name in names if (part := getattr(self, name))}
        views = {name: part if isinstance(part, View) else builder.constant(part) for name, part in parts.items()}
        count = -(-self.depth // group_depth)
        return {"format": self.format, "depth": self.depth, "scale_count": count, "group_depth": group_depth, **views}


@record(frozen=True)
class Pixels:
    """A product's left operand: where it starts, and how many bytes apart its pixels and its groups are."""

    view: View
    pixel_bytes: Dim
    group_bytes: int
    ranges: View | None = None


def window_axis(window: Window, size: Dim, count: Dim) -> dict[str, Dim]:
    moves = {"stride": window.stride, "padding": window.padding, "dilation": window.dilation}
    return {"size": size, "count": count, "taps": window.size, **moves}


def channels_last(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


def emit_product(
    builder: Builder, out: View, left: Pixels, weights: PackedWeights, geometry: Geometry, epilogue: Epilogue
) -> View:
    builder.emit(
        "convolution",
        out=out,
        out_size=out.scalar_type.itemsize,
        input=left.view,
        ranges=left.ranges,
        pixel_bytes=left.pixel_bytes,
        group_bytes=left.group_bytes,
        weights=weights.fields(builder),
        padding=weights.padding and builder.constant(weights.padding),
        groups=weights.panels.shape[0],
        channels=weights.channels,
        window=geometry.fields,
        epilogue=epilogue,
    )
    return out
