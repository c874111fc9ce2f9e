"""The stand-in's convolutions, pools and resampling: a loop over the taps of a window."""

import numpy as np

from tests.accel.mpsgraph.standin.graph import descriptor, operation
from tests.accel.mpsgraph.standin.operations import alike, padded
from tests.accel.mpsgraph.standin.runtime import expect

LAYOUTS = ("NCHW", "NHWC", "OIHW", "HWIO", "CHW", "HWC", "HW", "NCDHW", "NDHWC", "OIDHW", "DHWIO")
PLANE = "strideInX strideInY dilationRateInX dilationRateInY paddingLeft paddingRight paddingTop paddingBottom"
DEPTH = "strideInZ dilationRateInZ paddingFront paddingBack"
FILTERS = {"Layout": "dataLayout weightsLayout", "Style": "paddingStyle"}
KERNEL = {"U": f"{PLANE} kernelWidth kernelHeight", "Layout": "dataLayout"}

descriptor("Convolution2DOpDescriptor", 11, U=f"{PLANE} groups", **FILTERS)
descriptor("Convolution3DOpDescriptor", 13.2, U=f"{PLANE} {DEPTH} groups", **FILTERS)
descriptor("DepthwiseConvolution2DOpDescriptor", 11, U=PLANE, **FILTERS)
descriptor("Pooling2DOpDescriptor", 11, Style="paddingStyle", BOOL="includeZeroPadToAverage@12", **KERNEL)
descriptor("ImToColOpDescriptor", 14, **KERNEL)
descriptor(
    "DepthwiseConvolution3DOpDescriptor",
    12,
    S="strides dilationRates paddingValues",
    Style="paddingStyle",
    I="channelDimensionIndex",
)
descriptor(
    "Pooling4DOpDescriptor",
    12,
    S="kernelSizes strides dilationRates paddingValues",
    Style="paddingStyle",
    BOOL="ceilMode includeZeroPadToAverage",
    MPSGraphPoolingReturnIndicesMode="returnIndicesMode@12.2",
    Type="returnIndicesDataType@12.2",
)
descriptor(
    "StencilOpDescriptor",
    12,
    S="offsets strides dilationRates explicitPadding",
    Style="paddingStyle",
    MPSGraphReductionMode="reductionMode",
    MPSGraphPaddingMode="boundaryMode",
    float="paddingConstant",
)


def ordered(x, layout):
    """With the batch or the filters first, then the channels, then space."""
    letters = LAYOUTS[layout]
    return x.transpose([letters.index(letter) for letter in "NOCIDHW" if letter in letters])


def restored(x, layout):
    letters = [letter for letter in "NCDHW" if letter in LAYOUTS[layout]]
    return x.transpose([letters.index(letter) for letter in LAYOUTS[layout]])


def geometry(shape, kernel, d):
    """Each axis's padding, and for each tap the slices that it reads from the padded tensor."""
    if hasattr(d, "strides"):
        ends = getattr(d, "paddingValues", None) or d.explicitPadding
        axes = [*zip(d.strides, d.dilationRates, ends[::2], ends[1::2], strict=True)]
    else:
        axes = [(d.strideInZ, d.dilationRateInZ, d.paddingFront, d.paddingBack)] if len(kernel) == 3 else []
        axes.append((d.strideInY, d.dilationRateInY, d.paddingTop, d.paddingBottom))
        axes.append((d.strideInX, d.dilationRateInX, d.paddingLeft, d.paddingRight))
    amounts, reads = [(0, 0)] * (len(shape) - len(kernel)), []
    for size, taps, (stride, rate, before, after) in zip(shape[-len(kernel) :], kernel, axes, strict=True):
        span = (taps - 1) * rate + 1
        total = max((size - 1) // stride * stride + span - size, 0)
        styles = {
            0: (before, after),
            1: (0, 0),
            2: (total // 2, total - total // 2),
            4: (total - total // 2, total // 2),
        }
        before, after = styles[getattr(d, "paddingStyle", 0)]
        after += -(size + before + after - span) % stride if getattr(d, "ceilMode", False) else 0
        room = size + before + after - span
        expect(room >= 0, "the window is larger than the image")
        amounts.append((before, after))
        reads.append([slice(tap * rate, tap * rate + room + 1, stride) for tap in range(taps)])
    return amounts, {tap: (..., *(read[at] for read, at in zip(reads, tap))) for tap in np.ndindex(*kernel)}


def windows(x, kernel, d, value=0, mode=0):
    amounts, reads = geometry(x.shape, kernel, d)
    wide = padded(x, mode, amounts, value)
    return {tap: wide[read] for tap, read in reads.items()}


def convolve(x, weights, d, groups):
    """Both are in order."""
    alike(x, weights)
    expect(x.ndim == weights.ndim and x.shape[1] == weights.shape[1] * groups, "the weights do not suit the source")
    total = 0
    for tap, part in windows(x, weights.shape[2:], d).items():
        matrices = np.ascontiguousarray(weights[(..., *tap)]).reshape(groups, -1, weights.shape[1])
        columns = np.ascontiguousarray(part).reshape(len(x), groups, weights.shape[1], -1)
        total = total + (matrices * columns if weights.shape[1] == 1 else matrices @ columns)
    return restored(total.reshape(len(x), -1, *part.shape[2:]), d.dataLayout)


def convolution(x, weights, d):
    return convolve(ordered(x, d.dataLayout), ordered(weights, d.weightsLayout), d, d.groups)


for rank, since in ((2, 11), (3, 13.2)):
    selector = f"convolution{rank}DWithSourceTensor:weightsTensor:descriptor:name:"
    operation(selector, f"T T MPSGraphConvolution{rank}DOpDescriptor", since)(convolution)


@operation(
    "depthwiseConvolution2DWithSourceTensor:weightsTensor:descriptor:name:",
    "T T MPSGraphDepthwiseConvolution2DOpDescriptor",
)
def depthwise2d(x, weights, d):
    by_channel = ordered(weights, d.weightsLayout).swapaxes(0, 1)
    return convolve(ordered(x, d.dataLayout), by_channel.reshape(-1, 1, *by_channel.shape[2:]), d, len(by_channel))


@operation(
    "depthwiseConvolution3DWithSourceTensor:weightsTensor:descriptor:name:",
    "T T MPSGraphDepthwiseConvolution3DOpDescriptor",
    12,
)
def depthwise3d(x, weights, d):
    x, weights = (np.moveaxis(array, d.channelDimensionIndex, -4) for array in alike(x, weights))
    parts = windows(x, weights.shape[1:], d).items()
    total = sum(part * weights[(..., *tap)].reshape(-1, 1, 1, 1) for tap, part in parts)
    return np.moveaxis(total, -4, d.channelDimensionIndex)


@operation(
    "convolutionTranspose2DWithSourceTensor:weightsTensor:outputShape:descriptor:name:",
    "T T S MPSGraphConvolution2DOpDescriptor",
)
def transposed(x, weights, shape, d):
    """The gradient of the convolution that goes the other way."""
    x, weights = alike(ordered(x, d.dataLayout), ordered(weights, d.weightsLayout))
    shape = ordered(np.empty(shape, bool), d.dataLayout).shape
    amounts, reads = geometry(shape, weights.shape[2:], d)
    wide = np.pad(np.zeros(shape, x.dtype), amounts)
    for tap, read in reads.items():
        expect(wide[read].shape[2:] == x.shape[2:], "the output shape does not convolve back to the source")
        matrices = weights[(..., *tap)].reshape(d.groups, -1, weights.shape[1]).swapaxes(1, 2)
        wide[read] += (matrices @ x.reshape(len(x), d.groups, len(weights) // d.groups, -1)).reshape(wide[read].shape)
    return restored(
        wide[tuple(slice(before, before + size) for (before, _), size in zip(amounts, shape))], d.dataLayout
    )


def stacked(x, d, value):
    expect(x.ndim == 4, "the source must have four axes")
    return np.stack([*windows(ordered(x, d.dataLayout), (d.kernelHeight, d.kernelWidth), d, value).values()])


@operation("maxPooling2DWithSourceTensor:descriptor:name:", "T MPSGraphPooling2DOpDescriptor")
def max_pool(x, d):
    return restored(stacked(x, d, -np.inf).max(0), d.dataLayout)


@operation("avgPooling2DWithSourceTensor:descriptor:name:", "T MPSGraphPooling2DOpDescriptor")
def average_pool(x, d):
    counts = stacked(np.ones_like(x), d, d.includeZeroPadToAverage).sum(0)
    return restored(stacked(x, d, 0).sum(0) / counts, d.dataLayout)


@operation("imToColWithSourceTensor:descriptor:name:", "T MPSGraphImToColOpDescriptor")
def im_to_col(x, d):
    """The headers do not give the result's layout. Here each channel's taps become channels."""
    taps = np.moveaxis(stacked(x, d, 0), 0, 2)
    return restored(taps.reshape(len(taps), -1, *taps.shape[3:]), d.dataLayout)


@operation("maxPooling4DWithSourceTensor:descriptor:name:", "T MPSGraphPooling4DOpDescriptor", 12)
def max_pool4d(x, d):
    return np.max([*windows(x, d.kernelSizes, d, -np.inf).values()], 0)


@operation("maxPooling4DReturnIndicesWithSourceTensor:descriptor:name:", "T MPSGraphPooling4DOpDescriptor", 12.2, 2)
def max_pool4d_with_indices(x, d):
    expect(1 <= d.returnIndicesMode <= 4, "the stand-in returns only global indices")
    tile = x.shape[-d.returnIndicesMode :]
    positions = np.broadcast_to(np.arange(np.prod(tile)).reshape(tile), x.shape)
    best = np.argmax([*windows(x, d.kernelSizes, d, -np.inf).values()], 0)
    indices = np.take_along_axis(np.stack([*windows(positions, d.kernelSizes, d).values()]), best[None], 0)[0]
    return max_pool4d(x, d), indices.astype(d.returnIndicesDataType)


@operation("stencilWithSourceTensor:weightsTensor:descriptor:name:", "T T MPSGraphStencilOpDescriptor", 12)
def stencil(x, weights, d):
    parts = [
        part * weights[tap] for tap, part in windows(x, weights.shape, d, d.paddingConstant, d.boundaryMode).items()
    ]
    return (np.min, np.max, np.sum, np.prod)[d.reductionMode](parts, 0)


def resample(x, size, centered, aligned, layout, rounding):
    """Bilinear if there is no rounding."""
    for letter, count in zip("HW", size, strict=True):
        axis = LAYOUTS[layout].index(letter)
        length, steps = x.shape[axis], np.arange(count)
        at = steps * (length - 1) / (count - 1) if aligned else (steps + centered / 2) * length / count - centered / 2
        at = at.clip(0, length - 1)
        if rounding:
            x = x.take(rounding(at).astype(int), axis)
        else:
            share = (at % 1).astype(x.dtype).reshape(-1, *[1] * (x.ndim - 1 - axis))
            x = x.take(at.astype(int), axis) * (1 - share) + x.take(at.astype(int) + 1, axis, mode="clip") * share
    return x


ROUNDINGS = (lambda at: np.floor(at + 0.5), lambda at: np.ceil(at - 0.5), np.ceil, np.floor, np.rint)


@operation("resizeTensor:size:mode:centerResult:alignCorners:layout:name:", "T S MPSGraphResizeMode BOOL BOOL Layout")
def resize(x, size, mode, centered, aligned, layout):
    return resample(x, size, centered, aligned, layout, None if mode else ROUNDINGS[0])


@operation(
    "resizeNearestWithTensor:sizeTensor:nearestRoundingMode:centerResult:alignCorners:layout:name:",
    "T T MPSGraphResizeNearestRoundingMode BOOL BOOL Layout",
    13,
)
def resize_nearest(x, size, rounding, centered, aligned, layout):
    return resample(x, size.tolist(), centered, aligned, layout, ROUNDINGS[rounding])


@operation(
    "sampleGridWithSourceTensor:coordinateTensor:layout:normalizeCoordinates:relativeCoordinates:alignCorners:"
    "paddingMode:samplingMode:constantValue:name:",
    "T T Layout BOOL BOOL BOOL MPSGraphPaddingMode MPSGraphResizeMode double",
    13.1,
)
def sample_grid(x, grid, layout, normalized, relative, aligned, padding, bilinear, value):
    expect(not (relative or bilinear), "the stand-in samples only the nearest pixel, at absolute coordinates")
    x = ordered(x, layout)
    sizes = np.array(x.shape[:1:-1])
    if normalized:
        grid = (grid + 1) / 2 * (sizes - 1) if aligned else ((grid + 1) * sizes - 1) / 2
    margin = int(np.abs(grid).max()) + 2
    columns, rows = np.moveaxis(ROUNDINGS[0](grid).astype(int) + margin, -1, 0)
    wide = padded(x, padding, [(0, 0), (0, 0), (margin, margin), (margin, margin)], value)
    return restored(np.stack([image[:, down, across] for image, down, across in zip(wide, rows, columns)]), layout)
