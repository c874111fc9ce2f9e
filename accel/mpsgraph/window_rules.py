"""The rules of operations on images: convolution, pooling, stencils, resizing and sampling."""

from collections.abc import Sequence
from typing import Any

from pte.accel.mpsgraph import descriptors, enums
from pte.accel.mpsgraph.arguments import Shape, Type, require, valid
from pte.accel.mpsgraph.enums import FLOATS, Layout, PaddingMode, PaddingStyle, ResizeMode
from pte.accel.mpsgraph.rules import INDICES, common

_IMAGES, _FILTERS = (Layout.NCHW, Layout.NHWC), (Layout.OIHW, Layout.HWIO)
_RESIZED = (*_IMAGES, Layout.CHW, Layout.HWC, Layout.HW)
# Each spatial axis's letter in a descriptor, and the names of its two ends.
AXES = {"D": ("z", "front", "back"), "H": ("y", "top", "bottom"), "W": ("x", "left", "right")}


def convolution2d(source: Type, weights: Type, descriptor: descriptors.Convolution2DDescriptor) -> Type:
    return _convolved(source, weights, descriptor, _IMAGES, _FILTERS)


def convolution3d(source: Type, weights: Type, descriptor: descriptors.Convolution3DDescriptor) -> Type:
    return _convolved(source, weights, descriptor, (Layout.NCDHW, Layout.NDHWC), (Layout.OIDHW, Layout.DHWIO))


def convolution_transpose2d(
    source: Type, weights: Type, output_shape: Shape, descriptor: descriptors.Convolution2DDescriptor
) -> Type:
    """The weights and the descriptor are those of the convolution that takes the result back to the source."""
    result = valid(Type(output_shape, common(source, weights)))
    back = convolution2d(result, weights, descriptor)
    require(back.shape == source.shape, f"convolving {result} gives {back}, which is not the source, {source}")
    return result


def depthwise2d(source: Type, weights: Type, descriptor: descriptors.DepthwiseConvolution2DDescriptor) -> Type:
    """The weights' O axis is the channel multiplier."""
    image, filters = (
        _named(source, descriptor.data_layout, _IMAGES),
        _named(weights, descriptor.weights_layout, _FILTERS),
    )
    require(image["C"] == filters["I"], f"the source has {image['C']} channels, and the weights {filters['I']}")
    sizes = image | _slid(image, filters, descriptor) | {"C": image["C"] * filters["O"]}
    return Type(tuple(sizes.values()), common(source, weights, among=FLOATS))


def depthwise3d(source: Type, weights: Type, descriptor: descriptors.DepthwiseConvolution3DDescriptor) -> Type:
    channel = descriptor.channel_dimension_index
    require(source.rank >= weights.rank == 4, f"{source} needs at least four axes, and {weights} four")
    require(-4 <= channel < 0, f"channel_dimension_index must be from -4 to -1, got {channel}")
    require(source.shape[channel] == weights.shape[channel], f"{source} and {weights} differ in channels")
    axes = [axis for axis in range(-4, 0) if axis != channel]
    kernel = [weights.shape[axis] for axis in axes]
    shape = _slid_along(source, axes, kernel, descriptor.padding_values, descriptor)
    return Type(shape, common(source, weights, among=FLOATS))


def pooling2d(source: Type, descriptor: descriptors.Pooling2DDescriptor) -> Type:
    return _pooled(source, descriptor)


def im_to_col(source: Type, descriptor: descriptors.ImToColDescriptor) -> None:
    _pooled(source, descriptor)


def pooling4d(source: Type, descriptor: descriptors.Pooling4DDescriptor) -> Type:
    require(source.rank >= 4, f"{source} needs at least four axes")
    shape = _slid_along(source, range(-4, 0), descriptor.kernel_sizes, descriptor.padding_values, descriptor)
    return Type(shape, common(source, among=FLOATS))


def pooling4d_with_indices(source: Type, descriptor: descriptors.Pooling4DDescriptor) -> tuple[Type, Type]:
    require(descriptor.return_indices_mode, "the descriptor's return_indices_mode is NONE")
    result = pooling4d(source, descriptor)
    indices = Type(result.shape, descriptor.return_indices_data_type)
    common(indices, among=enums.INTEGERS)
    return result, indices


def stencil(source: Type, weights: Type, descriptor: descriptors.StencilDescriptor) -> Type | None:
    require(source.rank >= weights.rank == 4, f"{source} needs at least four axes, and {weights} four")
    data_type = common(source, weights, among=FLOATS)
    if descriptor.padding_style is PaddingStyle.EXPLICIT_OFFSET:
        return None
    shape = _slid_along(source, range(-4, 0), weights.shape, descriptor.explicit_padding, descriptor)
    return Type(shape, data_type) if descriptor.reduction_mode < enums.ReductionMode.ARGUMENT_MIN else None


def resize(
    images: Type, size: Shape, mode: ResizeMode, center_result: bool, align_corners: bool, layout: Layout
) -> Type:
    require(len(size) == 2, f"size must be a height and a width, got {list(size)}")
    sizes = _named(images, layout, _RESIZED) | dict(zip("HW", size))
    return Type(tuple(sizes.values()), common(images, among=FLOATS) if mode else images.data_type)


def resize_nearest(
    images: Type,
    size_tensor: Type,
    nearest_rounding_mode: enums.ResizeNearestRoundingMode,
    center_result: bool,
    align_corners: bool,
    layout: Layout,
) -> None:
    _named(images, layout, _RESIZED)
    common(size_tensor, among=INDICES)
    require(size_tensor.shape == (2,), f"size_tensor must hold a height and a width, got {size_tensor}")


def sample_grid(
    source: Type,
    coordinates: Type,
    layout: Layout,
    normalize_coordinates: bool,
    relative_coordinates: bool,
    align_corners: bool,
    padding_mode: PaddingMode,
    sampling_mode: ResizeMode,
    constant_value: float = 0.0,
) -> Type:
    image = _named(source, layout, _IMAGES)
    fits = coordinates.rank == 4 and coordinates.shape[::3] == (image["N"], 2)
    require(fits, f"coordinates must be [{image['N']}, height, width, 2], got {coordinates}")
    require(padding_mode <= PaddingMode.CLAMP_TO_EDGE, f"it cannot pad in the mode {padding_mode.name}")
    sizes = image | dict(zip("HW", coordinates.shape[1:]))
    return Type(tuple(sizes.values()), common(source, coordinates, among=FLOATS))


def _named(tensor: Type, layout: Layout, allowed: Sequence[Layout]) -> dict[str, int]:
    """Each size under its axis's letter, in the tensor's order."""
    require(layout in allowed, f"the layout must be {' or '.join(kind.name for kind in allowed)}, got {layout.name}")
    require(tensor.rank == len(layout.name), f"{tensor} cannot have the layout {layout.name}")
    return dict(zip(layout.name, tensor.shape))


def _convolved(source: Type, weights: Type, descriptor: Any, images: Sequence[Layout], kinds: Sequence[Layout]) -> Type:
    image, filters = _named(source, descriptor.data_layout, images), _named(weights, descriptor.weights_layout, kinds)
    groups = descriptor.groups
    fits = image["C"] == filters["I"] * groups and filters["O"] % groups == 0
    require(fits, f"{image['C']} channels in {groups} groups do not suit {filters['O']} filters of {filters['I']}")
    sizes = image | _slid(image, filters, descriptor) | {"C": filters["O"]}
    return Type(tuple(sizes.values()), common(source, weights, among=FLOATS))


def _pooled(source: Type, descriptor: Any) -> Type:
    image = _named(source, descriptor.data_layout, _IMAGES)
    sizes = image | _slid(image, {"H": descriptor.kernel_height, "W": descriptor.kernel_width}, descriptor)
    return Type(tuple(sizes.values()), common(source, among=FLOATS))


def _slid(image: dict[str, int], kernel: dict[str, int], descriptor: descriptors.Sliding) -> dict[str, int]:
    fields = vars(descriptor)
    return {
        letter: _positions(
            image[letter],
            fields[f"dilation_rate_in_{name}"] * (kernel[letter] - 1) + 1,
            fields[f"stride_in_{name}"],
            fields[f"padding_{before}"] + fields[f"padding_{after}"],
            descriptor,
        )
        for letter, (name, before, after) in AXES.items()
        if letter in image
    }


def _slid_along(source: Type, axes: Sequence[int], kernel: Sequence[int], padding: Shape, descriptor: Any) -> Shape:
    shape = list(source.shape)
    for at, (axis, size, stride, rate) in enumerate(zip(axes, kernel, descriptor.strides, descriptor.dilation_rates)):
        shape[axis] = _positions(shape[axis], rate * (size - 1) + 1, stride, sum(padding[2 * at :][:2]), descriptor)
    return tuple(shape)


def _positions(size: int, span: int, stride: int, padding: int, descriptor: Any) -> int:
    style = getattr(descriptor, "padding_style", PaddingStyle.EXPLICIT)
    require(style is not PaddingStyle.EXPLICIT_OFFSET, "only a stencil has the padding style EXPLICIT_OFFSET")
    if style in (PaddingStyle.TF_SAME, PaddingStyle.ONNX_SAME_LOWER):
        return -(-size // stride)
    room = size - span + (padding if style is PaddingStyle.EXPLICIT else 0)
    require(room >= 0, f"a dimension of size {size} is too small for a window of {span}")
    return (room + (stride - 1 if getattr(descriptor, "ceil_mode", False) else 0)) // stride + 1
