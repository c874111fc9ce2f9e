"""The stand-in's operations on tensors, as Apple's headers describe them. They promote no type."""

import math

import numpy as np

from tests.accel.mpsgraph.standin.graph import array_of, descriptor, operation
from tests.accel.mpsgraph.standin.runtime import expect


def alike(*arrays):
    expect(len({array.dtype for array in arrays if array is not None}) == 1, "the operands differ in data type")
    return arrays


def minor(x, axes):
    expect(all(axis % x.ndim >= x.ndim - 4 for axis in axes), "a kernel reaches only the last four axes")
    return tuple(axes)


def erf(x):
    """Abramowitz and Stegun's 7.1.26, which is within 1.5e-7."""
    t = 1 / (1 + 0.3275911 * np.abs(x, dtype=float))
    series = np.polyval([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0], t)
    return np.copysign(1 - series * np.exp(-np.square(x, dtype=float)), x).astype(x.dtype)


UNARY = {"identity": np.copy, "absolute": np.abs, "exponent": np.exp, "logarithm": np.log, "squareRoot": np.sqrt}
UNARY |= {
    name: getattr(np, name)
    for name in ("negative", "square", "tanh", "reciprocal", "sin", "cos", "floor", "ceil", "rint")
}
UNARY |= {"not": np.logical_not, "erf": erf, "reLU": lambda x: np.fmax(x, np.zeros_like(x))}
UNARY["sigmoid"] = lambda x: np.reciprocal(np.exp(-x) + np.ones_like(x))
BINARY = {"addition": np.add, "subtraction": np.subtract, "multiplication": np.multiply, "division": np.divide}
BINARY |= {"equal": np.equal, "notEqual": np.not_equal, "lessThan": np.less, "lessThanOrEqualTo": np.less_equal}
BINARY |= {"greaterThan": np.greater, "greaterThanOrEqualTo": np.greater_equal, "matrixMultiplication": np.matmul}
BINARY |= {"logicalAND": np.logical_and, "logicalOR": np.logical_or, "logicalXOR": np.logical_xor}
BINARY |= {"minimumWithNaNPropagation": np.minimum, "maximumWithNaNPropagation": np.maximum}
REDUCTIONS = {"Sum": np.add, "Maximum": np.fmax, "Minimum": np.fmin}
REDUCTIONS |= {"MaximumPropagateNaN": np.maximum, "MinimumPropagateNaN": np.minimum}

for stem, function in UNARY.items():
    operation(f"{stem}WithTensor:name:", "T")(function)
for stem, function in BINARY.items():
    add = operation(f"{stem}WithPrimaryTensor:secondaryTensor:name:", "T T", 12 if "NaN" in stem else 11)
    add(lambda a, b, function=function: function(*alike(a, b)))
for stem, function in REDUCTIONS.items():
    add = operation(f"reduction{stem}WithTensor:axes:name:", "T S?")
    add(lambda x, axes, function=function: function.reduce(x, minor(x, axes), x.dtype, keepdims=True))

operation("constantWithData:shape:dataType:", "NSData S Type")(array_of)
operation("constantWithScalar:dataType:", "double Type")(lambda value, dtype: np.full(1, value).astype(dtype))
operation("constantWithScalar:shape:dataType:", "double S Type")(
    lambda x, shape, dtype: np.full(shape, x).astype(dtype)
)
operation("readVariable:name:", "T")(np.copy)
operation("castTensor:toType:name:", "T Type", 12)(np.ndarray.astype)
operation("meanOfTensor:axes:name:", "T S")(
    lambda x, axes: x.mean(minor(x, axes), float, keepdims=True).astype(x.dtype)
)
operation("inverseOfTensor:name:", "T", 13)(np.linalg.inv)
operation("reshapeTensor:withShape:name:", "T S")(np.reshape)
operation("transposeTensor:permutation:name:", "T S", 13)(np.transpose)
operation("broadcastTensor:toShape:name:", "T S", 12)(np.broadcast_to)
operation("concatTensors:dimension:name:", "[MPSGraphTensor] I")(
    lambda parts, axis: np.concatenate(alike(*parts), axis)
)
operation("tileTensor:withMultiplier:name:", "T S")(np.tile)
operation("reverseTensor:axes:name:", "T S", 12)(np.flip)
operation("nonZeroIndicesOfTensor:name:", "T", 14)(lambda x: np.argwhere(x).astype(np.int32))
operation("oneHotWithIndicesTensor:depth:dataType:name:", "T U Type")(
    lambda x, n, t: (x[..., None] == np.arange(n)).astype(t)
)
operation("selectWithPredicateTensor:truePredicateTensor:falsePredicateTensor:name:", "T T T")(
    lambda predicate, a, b: np.where(predicate, *alike(a, b))
)
operation("stochasticGradientDescentWithLearningRateTensor:valuesTensor:gradientTensor:name:", "T T T")(
    lambda rate, values, gradient: values - rate * gradient
)


@operation("softMaxWithTensor:axis:name:", "T I")
def softmax(x, axis):
    powers = np.exp(x - x.max(minor(x, [axis]), keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@operation(
    "softMaxCrossEntropyWithSourceTensor:labelsTensor:axis:reductionType:name:", "T T I MPSGraphLossReductionType"
)
def cross_entropy(x, labels, axis, reduction):
    losses = -(labels * np.log(softmax(x, axis))).sum(axis, keepdims=True)
    return (losses, losses.sum(keepdims=True), losses.mean(keepdims=True))[reduction]


@operation(
    "normalizationWithTensor:meanTensor:varianceTensor:gammaTensor:betaTensor:epsilon:name:", "T T T T? T? float"
)
def normalize(x, mean, variance, gamma, beta, epsilon):
    alike(x, mean, variance, gamma, beta)
    scaled = (x - mean) / np.sqrt(variance + epsilon) * (1 if gamma is None else gamma)
    return scaled if beta is None else scaled + beta


@operation("sliceTensor:dimension:start:length:name:", "T U I I")
def slice_along(x, axis, start, length):
    return x.take(np.arange(length) + start % x.shape[axis], axis)


@operation("sliceTensor:starts:ends:strides:name:", "T S S S")
def strided_slice(x, starts, ends, strides):
    return x[tuple(slice(*bounds) for _, *bounds in zip(x.shape, starts, ends, strides, strict=True))]


def padded(x, mode, amounts, value):
    name = ("constant", "reflect", "symmetric", "edge", "constant", "wrap")[mode]
    return np.pad(x, amounts, name, **{"constant_values": value} if mode == 0 else {})


@operation("padTensor:withPaddingMode:leftPadding:rightPadding:constantValue:name:", "T MPSGraphPaddingMode S S double")
def pad(x, mode, left, right, value):
    return padded(x, mode, [*zip(left, right, strict=True)], value)


@operation("gatherWithUpdatesTensor:indicesTensor:axis:batchDimensions:name:", "T T U U")
def gather(x, indices, axis, batch):
    if batch:
        return np.stack([gather(*pair, axis - 1, batch - 1) for pair in zip(x, indices, strict=True)])
    return x.take(indices, axis)


@operation("cumulativeSumWithTensor:axis:exclusive:reverse:name:", "T I BOOL BOOL", 13)
def cumulative_sum(x, axis, exclusive, reverse):
    axes = minor(x, [axis]) if reverse else minor(x, [axis])[:0]
    sums = np.flip(np.flip(x, axes).cumsum(axis, x.dtype), axes)
    return sums - x if exclusive else sums


@operation("argSortWithTensor:axis:descending:name:", "T I BOOL", 13)
def arg_sort(x, axis, descending):
    return np.argsort(-x.astype(float) if descending else x, *minor(x, [axis]), "stable").astype(np.int32)


@operation("sortWithTensor:axis:descending:name:", "T I BOOL", 13)
def sort(x, axis, descending):
    return np.take_along_axis(x, arg_sort(x, axis, descending), axis)


@operation("topKWithGradientTensor:source:k:name:", "T T U")
def top_k_gradient(gradient, x, k):
    result = np.zeros_like(x)
    np.put_along_axis(result, arg_sort(x, -1, True)[..., :k], gradient, -1)
    return result


@operation("bandPartWithTensor:numLower:numUpper:name:", "T I I", 12.3)
def band_part(x, lower, upper):
    x = x if lower < 0 else np.triu(x, -lower)
    return x if upper < 0 else np.tril(x, upper)


@operation("quantizeTensor:scale:zeroPoint:dataType:name:", "T double double Type", 13.1)
def quantize(x, scale, zero_point, dtype):
    return np.clip(np.rint(x / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@operation("dequantizeTensor:scale:zeroPoint:dataType:name:", "T double double Type", 13.1)
def dequantize(x, scale, zero_point, dtype):
    return ((x.astype(float) - zero_point) * scale).astype(dtype)


def scattered(updates, where, shape, mode):
    expect(mode in (0, 1, 6), "the stand-in scatters only by adding, subtracting and setting")
    result = np.zeros(shape, updates.dtype)
    if mode == 6:
        result[where] = updates
    else:
        (np.add, np.subtract)[mode].at(result, where, updates)
    return result


@operation("scatterNDWithUpdatesTensor:indicesTensor:shape:batchDimensions:mode:name:", "T T S U MPSGraphScatterMode")
def scatter_nd(updates, indices, shape, batch, mode):
    return scattered(updates, (*np.indices(indices.shape[:-1])[:batch], *np.moveaxis(indices, -1, 0)), shape, mode)


@operation("scatterWithUpdatesTensor:indicesTensor:shape:axis:mode:name:", "T T S I MPSGraphScatterMode", 12)
def scatter(updates, indices, shape, axis, mode):
    return scattered(updates, (*[slice(None)] * (axis % len(shape)), indices), shape, mode)


@operation("scatterAlongAxis:withUpdatesTensor:indicesTensor:shape:mode:name:", "I T T S MPSGraphScatterMode", 12.3)
def scatter_along_axis(axis, updates, indices, shape, mode):
    where = list(np.indices(indices.shape))
    where[axis] = indices
    return scattered(updates, tuple(where), shape, mode)


descriptor("FFTDescriptor", 14, BOOL="inverse roundToOddHermitean", MPSGraphFFTScalingMode="scalingMode")
descriptor("CreateSparseOpDescriptor", 12, MPSGraphSparseStorageType="sparseStorageType", Type="dataType")


@operation("fastFourierTransformWithTensor:axes:descriptor:name:", "T S MPSGraphFFTDescriptor", 14)
def fourier_transform(x, axes, options):
    size = math.prod(x.shape[axis] for axis in axes)
    sums = np.fft.ifftn(x, axes=axes) * size if options.inverse else np.fft.fftn(x, axes=axes)
    return (sums / (1, size, math.sqrt(size))[options.scalingMode]).astype(np.complex64)


@operation("sparseTensorWithDescriptor:tensors:shape:name:", "MPSGraphCreateSparseOpDescriptor [MPSGraphTensor] S", 12)
def sparse(options, tensors, shape):
    values, first, second = tensors
    if options.sparseStorageType:
        second = np.repeat(np.arange(len(second) - 1), np.diff(second))
    where = (second, first) if options.sparseStorageType == 2 else (first, second)
    return scattered(values.astype(options.dataType), where, shape, 0)


@operation(
    "nonMaximumSuppressionWithBoxesTensor:scoresTensor:IOUThreshold:scoreThreshold:perClassSuppression:"
    "coordinateMode:name:",
    "T T float float BOOL MPSGraphNonMaximumSuppressionCoordinateMode",
    14,
)
def suppress(boxes, scores, most_overlap, least_score, per_class, mode):
    """The headers do not say what the result holds. Here it has the indices that are kept, and then -1."""
    result = np.full(boxes.shape[:2], -1, np.int32)
    for row, box, score in zip(result, boxes, scores):
        low, high = (box[:, :2], box[:, 2:]) if mode < 2 else (box[:, :2] - box[:, 2:] / 2, box[:, :2] + box[:, 2:] / 2)
        shared = (np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])).clip(0).prod(-1)
        clashes = shared / (shared.diagonal() + shared.diagonal()[:, None] - shared) > most_overlap
        clashes &= (score.argmax(1) == score.argmax(1)[:, None]) | (not per_class)
        kept = []
        for index in np.argsort(-score.max(1)):
            kept += [index] * bool(score[index].max() > least_score and not clashes[index, kept].any())
        row[: len(kept)] = kept
    return result
