"""The table of a graph's operations: each one's selector, the encoding of its arguments, and its rule."""

from collections.abc import Callable
from typing import Any

from pte.accel.mpsgraph import rules, window_rules
from pte.accel.mpsgraph.building import Builds, GraphBase
from pte.accel.mpsgraph.tensors import Operation, Tensor

_Op = Builds[Tensor]


def _unary(stem: str, rule: Callable[..., Any] = rules.of_floats) -> _Op:
    return _Op(f"{stem}WithTensor:name:", "@@", rule)


def _binary(stem: str, rule: Callable[..., Any]) -> _Op:
    return _Op(f"{stem}WithPrimaryTensor:secondaryTensor:name:", "@@@", rule)


def _reduction(stem: str, rule: Callable[..., Any]) -> _Op:
    return _Op(f"reduction{stem}WithTensor:axes:name:", "@@@", rule)


def _window(stem: str, rule: Callable[..., Any]) -> _Op:
    return _Op(f"{stem}WithSourceTensor:descriptor:name:", "@@@", rule)


def _filter(stem: str, rule: Callable[..., Any]) -> _Op:
    return _Op(f"{stem}WithSourceTensor:weightsTensor:descriptor:name:", "@@@@", rule)


class Operations(GraphBase):
    placeholder = _Op("placeholderWithShape:dataType:name:", "@I@", rules.placeholder)
    constant_bytes = _Op("constantWithData:shape:dataType:", "@@I", rules.constant)
    constant_scalar = _Op("constantWithScalar:dataType:", "dI", rules.scalar)
    constant_scalar_shaped = _Op("constantWithScalar:shape:dataType:", "d@I", rules.filled)
    variable_bytes = _Op("variableWithData:shape:dataType:name:", "@@I@", rules.variable)
    read_variable = _Op("readVariable:name:", "@@", rules.read_variable)
    assign_variable = Builds[Operation](
        "assignVariable:withValueOfTensor:name:", "@@@", rules.assign_variable, Operation
    )

    identity = _unary("identity", rules.same)
    absolute = _unary("absolute", rules.of_reals)
    negative = _unary("negative", rules.of_reals)
    square = _unary("square", rules.of_reals)
    relu = _unary("reLU")
    sigmoid = _unary("sigmoid")
    tanh = _unary("tanh")
    erf = _unary("erf")
    exponent = _unary("exponent")
    logarithm = _unary("logarithm")
    square_root = _unary("squareRoot")
    reciprocal = _unary("reciprocal")
    sin = _unary("sin")
    cos = _unary("cos")
    floor = _unary("floor")
    ceil = _unary("ceil")
    rint = _unary("rint")
    logical_not = _unary("not", rules.negation)
    cast = _Op("castTensor:toType:name:", "@I@", rules.cast)
    quantize = _Op("quantizeTensor:scale:zeroPoint:dataType:name:", "@ddI@", rules.quantize)
    dequantize = _Op("dequantizeTensor:scale:zeroPoint:dataType:name:", "@ddI@", rules.dequantize)

    addition = _binary("addition", rules.arithmetic)
    subtraction = _binary("subtraction", rules.arithmetic)
    multiplication = _binary("multiplication", rules.arithmetic)
    division = _binary("division", rules.arithmetic)
    minimum_with_nan = _binary("minimumWithNaNPropagation", rules.extreme)
    maximum_with_nan = _binary("maximumWithNaNPropagation", rules.extreme)
    equal = _binary("equal", rules.comparison)
    not_equal = _binary("notEqual", rules.comparison)
    less_than = _binary("lessThan", rules.comparison)
    less_than_or_equal = _binary("lessThanOrEqualTo", rules.comparison)
    greater_than = _binary("greaterThan", rules.comparison)
    greater_than_or_equal = _binary("greaterThanOrEqualTo", rules.comparison)
    logical_and = _binary("logicalAND", rules.logic)
    logical_or = _binary("logicalOR", rules.logic)
    logical_xor = _binary("logicalXOR", rules.logic)
    select = _Op("selectWithPredicateTensor:truePredicateTensor:falsePredicateTensor:name:", "@@@@", rules.select)

    matrix_multiplication = _binary("matrixMultiplication", rules.product)
    matrix_inverse = _Op("inverseOfTensor:name:", "@@", rules.inverse)
    band_part = _Op("bandPartWithTensor:numLower:numUpper:name:", "@qq@", rules.band_part)
    fast_fourier_transform = _Op(
        "fastFourierTransformWithTensor:axes:descriptor:name:", "@@@@", rules.fourier_transform
    )
    sparse_tensor_with_descriptor = _Op("sparseTensorWithDescriptor:tensors:shape:name:", "@@@@", rules.sparse)

    reduction_sum = _reduction("Sum", rules.reduction)
    reduction_maximum = _reduction("Maximum", rules.reduction)
    reduction_minimum = _reduction("Minimum", rules.reduction)
    reduction_maximum_with_nan = _reduction("MaximumPropagateNaN", rules.float_reduction)
    reduction_minimum_with_nan = _reduction("MinimumPropagateNaN", rules.float_reduction)
    mean = _Op("meanOfTensor:axes:name:", "@@@", rules.float_reduction)
    softmax = _Op("softMaxWithTensor:axis:name:", "@q@", rules.softmax)
    cumulative_sum = _Op("cumulativeSumWithTensor:axis:exclusive:reverse:name:", "@qBB@", rules.cumulative_sum)
    sort = _Op("sortWithTensor:axis:descending:name:", "@qB@", rules.sort)
    arg_sort = _Op("argSortWithTensor:axis:descending:name:", "@qB@", rules.arg_sort)
    normalize = _Op(
        "normalizationWithTensor:meanTensor:varianceTensor:gammaTensor:betaTensor:epsilon:name:",
        "@@@@@f@",
        rules.normalize,
    )

    reshape = _Op("reshapeTensor:withShape:name:", "@@@", rules.reshape)
    transpose = _Op("transposeTensor:permutation:name:", "@@@", rules.transpose)
    slice = _Op("sliceTensor:dimension:start:length:name:", "@Qqq@", rules.slice_along)
    strided_slice = _Op("sliceTensor:starts:ends:strides:name:", "@@@@@", rules.strided_slice)
    broadcast = _Op("broadcastTensor:toShape:name:", "@@@", rules.broadcast)
    concatenate = _Op("concatTensors:dimension:name:", "@q@", rules.concatenate)
    tile = _Op("tileTensor:withMultiplier:name:", "@@@", rules.tile)
    reverse = _Op("reverseTensor:axes:name:", "@@@", rules.reverse)
    pad = _Op("padTensor:withPaddingMode:leftPadding:rightPadding:constantValue:name:", "@q@@d@", rules.pad)
    gather = _Op("gatherWithUpdatesTensor:indicesTensor:axis:batchDimensions:name:", "@@QQ@", rules.gather)
    scatter = _Op("scatterWithUpdatesTensor:indicesTensor:shape:axis:mode:name:", "@@@qq@", rules.scatter)
    scatter_nd = _Op(
        "scatterNDWithUpdatesTensor:indicesTensor:shape:batchDimensions:mode:name:", "@@@Qq@", rules.scatter_nd
    )
    scatter_along_axis = _Op(
        "scatterAlongAxis:withUpdatesTensor:indicesTensor:shape:mode:name:", "q@@@q@", rules.scatter_along_axis
    )
    one_hot = _Op("oneHotWithIndicesTensor:depth:dataType:name:", "@QI@", rules.one_hot)
    non_zero_indices = _Op("nonZeroIndicesOfTensor:name:", "@@", rules.non_zero_indices)

    convolution2d = _filter("convolution2D", window_rules.convolution2d)
    convolution3d = _filter("convolution3D", window_rules.convolution3d)
    depthwise_convolution2d = _filter("depthwiseConvolution2D", window_rules.depthwise2d)
    depthwise_convolution3d = _filter("depthwiseConvolution3D", window_rules.depthwise3d)
    stencil = _filter("stencil", window_rules.stencil)
    convolution_transpose2d = _Op(
        "convolutionTranspose2DWithSourceTensor:weightsTensor:outputShape:descriptor:name:",
        "@@@@@",
        window_rules.convolution_transpose2d,
    )
    max_pooling2d = _window("maxPooling2D", window_rules.pooling2d)
    average_pooling2d = _window("avgPooling2D", window_rules.pooling2d)
    max_pooling4d = _window("maxPooling4D", window_rules.pooling4d)
    max_pooling4d_return_indices = Builds[tuple[Tensor, Tensor]](
        "maxPooling4DReturnIndicesWithSourceTensor:descriptor:name:", "@@@", window_rules.pooling4d_with_indices
    )
    im_to_col = _window("imToCol", window_rules.im_to_col)
    resize = _Op("resizeTensor:size:mode:centerResult:alignCorners:layout:name:", "@@QBBQ@", window_rules.resize)
    resize_nearest = _Op(
        "resizeNearestWithTensor:sizeTensor:nearestRoundingMode:centerResult:alignCorners:layout:name:",
        "@@QBBQ@",
        window_rules.resize_nearest,
    )
    sample_grid = _Op(
        "sampleGridWithSourceTensor:coordinateTensor:layout:normalizeCoordinates:relativeCoordinates:alignCorners:"
        "paddingMode:samplingMode:constantValue:name:",
        "@@QBBBqQd@",
        window_rules.sample_grid,
    )
    non_maximum_suppression = _Op(
        "nonMaximumSuppressionWithBoxesTensor:scoresTensor:IOUThreshold:scoreThreshold:perClassSuppression:"
        "coordinateMode:name:",
        "@@ffBQ@",
        rules.suppression,
    )

    softmax_cross_entropy = _Op(
        "softMaxCrossEntropyWithSourceTensor:labelsTensor:axis:reductionType:name:", "@@qQ@", rules.cross_entropy
    )
    stochastic_gradient_descent = _Op(
        "stochasticGradientDescentWithLearningRateTensor:valuesTensor:gradientTensor:name:",
        "@@@@",
        rules.gradient_descent,
    )
    top_k_gradient = _Op("topKWithGradientTensor:source:k:name:", "@@Q@", rules.top_k_gradient)
