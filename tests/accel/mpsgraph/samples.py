"""A call of each of a graph's operations with what it must give, and calls that must be refused.

An array among the arguments stands for a constant tensor, and a `Made` for a descriptor.
"""

import math
from functools import partial as Made

import numpy as np

from pte.accel import mpsgraph as mps
from pte.accel.mpsgraph import DataType, Layout, PaddingMode, PaddingStyle, ResizeMode, ScatterMode


def f(values):
    return np.array(values, np.float32)


def i(values):
    return np.array(values, np.int32)


def zeros(*shape):
    return np.zeros(shape, np.float32)


def each(function, values=(0.25, 2.5)):
    return [f(values)], f([*map(function, values)])


T, F = True, False
M, ROW, NAN = f([[1, 2], [3, 4]]), f([2, 3]), f([[np.nan, 1], [2, 3]])
TRUTHS = [np.array([F, F, T, T]), np.array([F, T, F, T])]
ORDERED = [f([1, 2, 3]), f([2])]
IMAGE = np.arange(1, 7, dtype=np.float32).reshape(1, 1, 2, 3)
PLANAR = {"data_layout": Layout.NCHW}
FILTERED = {**PLANAR, "weights_layout": Layout.OIHW}
GLOBAL = mps.PoolingReturnIndicesMode.GLOBAL_FLATTEN_2D
BOXES = f([[[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6], [8, 8, 9, 9]]])
CORNERS = mps.NonMaximumSuppressionCoordinateMode.CORNERS_HEIGHT_FIRST
CSR = Made(mps.CreateSparseDescriptor, mps.SparseStorageType.CSR, DataType.FLOAT32)
FLOOR = mps.ResizeNearestRoundingMode.FLOOR

SAMPLES = {
    "constant_bytes": ([b"\1\2", [2], DataType.UINT8], np.array([1, 2], np.uint8)),
    "constant_scalar": ([2.5, DataType.FLOAT32], f([2.5])),
    "constant_scalar_shaped": ([7, [1, 2], DataType.INT32], i([[7, 7]])),
    "variable_bytes": ([M.tobytes(), [4], DataType.FLOAT32], f([1, 2, 3, 4])),
    "identity": ([M], M),
    "absolute": each(abs, (-1, 2)),
    "negative": each(lambda x: -x),
    "square": each(lambda x: x * x),
    "relu": ([f([-1, 2])], f([0, 2])),
    "sigmoid": each(lambda x: (1 + math.tanh(x / 2)) / 2),
    "exponent": each(math.exp),
    "logarithm": each(math.log),
    "square_root": each(math.sqrt),
    "reciprocal": each(lambda x: 1 / x),
    "rint": each(round),
    **{name: each(getattr(math, name)) for name in ("tanh", "erf", "sin", "cos", "floor", "ceil")},
    "logical_not": (TRUTHS[:1], np.array([T, T, F, F])),
    "cast": ([M, DataType.INT32], i(M)),
    "quantize": ([ROW, 0.5, -1, DataType.INT8], np.array([3, 5], np.int8)),
    "dequantize": ([np.array([3, 5], np.int8), 0.5, -1, DataType.FLOAT32], ROW),
    "addition": ([M, ROW], f([[3, 5], [5, 7]])),
    "subtraction": ([M, ROW], f([[-1, -1], [1, 1]])),
    "multiplication": ([M, ROW], f([[2, 6], [6, 12]])),
    "division": ([M, ROW], f([[0.5, 2 / 3], [1.5, 4 / 3]])),
    "minimum_with_nan": ([NAN, ROW], NAN),
    "maximum_with_nan": ([NAN, ROW], f([[np.nan, 3], [2, 3]])),
    "equal": (ORDERED, np.array([F, T, F])),
    "not_equal": (ORDERED, np.array([T, F, T])),
    "less_than": (ORDERED, np.array([T, F, F])),
    "less_than_or_equal": (ORDERED, np.array([T, T, F])),
    "greater_than": (ORDERED, np.array([F, F, T])),
    "greater_than_or_equal": (ORDERED, np.array([F, T, T])),
    "logical_and": (TRUTHS, np.array([F, F, F, T])),
    "logical_or": (TRUTHS, np.array([F, T, T, T])),
    "logical_xor": (TRUTHS, np.array([F, T, T, F])),
    "select": ([np.array([T, F]), M, ROW], f([[1, 3], [3, 3]])),
    "matrix_multiplication": ([M, f([[2], [3]])], f([[8], [18]])),
    "matrix_inverse": ([M], f([[-2, 1], [1.5, -0.5]])),
    "band_part": ([M, 0, -1], f([[1, 2], [0, 4]])),
    "fast_fourier_transform": (
        [f([0, 4, 0, 0]), [0], Made(mps.FftDescriptor, inverse=True, scaling_mode=mps.FftScalingMode.SIZE)],
        np.array([1, 1j, -1, -1j], np.complex64),
    ),
    "sparse_tensor_with_descriptor": ([CSR, [ROW, i([2, 0]), i([0, 1, 2])], [2, 3]], f([[0, 0, 2], [3, 0, 0]])),
    "reduction_sum": ([M, [0]], f([[4, 6]])),
    "reduction_maximum": ([M, [1]], f([[2], [4]])),
    "reduction_minimum": ([M, [0, 1]], f([[1]])),
    "reduction_maximum_with_nan": ([NAN, [0]], f([[np.nan, 3]])),
    "reduction_minimum_with_nan": ([NAN, [0]], f([[np.nan, 1]])),
    "mean": ([M, [-1]], f([[1.5], [3.5]])),
    "softmax": ([f([0, math.log(3)]), -1], f([0.25, 0.75])),
    "cumulative_sum": ([f([1, 2, 4]), 0, True, False], f([0, 1, 3])),
    "sort": ([f([2, 3, 1]), 0, True], f([3, 2, 1])),
    "arg_sort": ([f([2, 3, 1]), 0, False], i([2, 0, 1])),
    "normalize": ([M, f([1]), f([3.5]), ROW, None, 0.5], f([[0, 1.5], [2, 4.5]])),
    "reshape": ([M, [-1, 1]], f([[1], [2], [3], [4]])),
    "transpose": ([M, [1, 0]], f([[1, 3], [2, 4]])),
    "slice": ([M, 1, -1, 1], f([[2], [4]])),
    "strided_slice": ([f([1, 2, 3, 4]), [1], [4], [2]], f([2, 4])),
    "broadcast": ([ROW, [2, 2]], f([[2, 3], [2, 3]])),
    "concatenate": ([[ROW, f([7])], -1], f([2, 3, 7])),
    "tile": ([ROW, [2]], f([2, 3, 2, 3])),
    "reverse": ([M, [0]], f([[3, 4], [1, 2]])),
    "pad": ([ROW, PaddingMode.CONSTANT, [1], [2], 0.5], f([0.5, 2, 3, 0.5, 0.5])),
    "gather": ([M, i([1, 0]), 1, 1], f([2, 3])),
    "scatter": ([ROW, i([2, 2]), [3], 0, ScatterMode.ADD], f([0, 0, 5])),
    "scatter_nd": ([ROW, i([[0, 1], [1, 0]]), [2, 2], 0, ScatterMode.SET], f([[0, 2], [3, 0]])),
    "scatter_along_axis": ([-1, M, i([[2, 0], [1, 1]]), [2, 3], ScatterMode.ADD], f([[2, 0, 1], [0, 7, 0]])),
    "one_hot": ([i([2, 0]), 3, DataType.FLOAT32], f([[0, 0, 1], [1, 0, 0]])),
    "non_zero_indices": ([f([[1, 0, 3], [0, 10, 0]])], i([[0, 0], [0, 2], [1, 1]])),
    "convolution2d": (
        [IMAGE, f([[[[1, 10]]]]), Made(mps.Convolution2DDescriptor, stride_in_x=2, padding_left=1, **FILTERED)],
        f([[[[10, 32], [40, 65]]]]),
    ),
    "convolution3d": (
        [
            ROW.reshape(1, 2, 1, 1, 1),
            f([1, 10]).reshape(2, 1, 1, 1, 1),
            Made(mps.Convolution3DDescriptor, padding_back=1),
        ],
        f([32, 3]).reshape(1, 2, 1, 1, 1),
    ),
    "depthwise_convolution2d": (
        [ROW.reshape(1, 1, 1, 2), M.reshape(1, 1, 2, 2), Made(mps.DepthwiseConvolution2DDescriptor)],
        f([[[[2, 4, 9, 12]]]]),
    ),
    "depthwise_convolution3d": (
        [M.reshape(1, 1, 2, 2), M.reshape(1, 1, 2, 2), Made(mps.DepthwiseConvolution3DDescriptor)],
        f([[[[10, 20]]]]),
    ),
    "stencil": (
        [
            IMAGE,
            f([[[[1, 10]]]]),
            Made(
                mps.StencilDescriptor,
                explicit_padding=(0, 0, 0, 0, 0, 0, 0, 1),
                boundary_mode=PaddingMode.CONSTANT,
                padding_constant=0.5,
            ),
        ],
        f([[[[21, 32, 8], [54, 65, 11]]]]),
    ),
    "convolution_transpose2d": (
        [f([[[[2, 3]]]]), f([[[[1, 10]]]]), [1, 1, 1, 5], Made(mps.Convolution2DDescriptor, stride_in_x=2, **FILTERED)],
        f([[[[2, 20, 3, 30, 0]]]]),
    ),
    "max_pooling2d": (
        [IMAGE, Made(mps.Pooling2DDescriptor, 2, 1, stride_in_x=2, padding_style=PaddingStyle.TF_SAME, **PLANAR)],
        f([[[[2, 3], [5, 6]]]]),
    ),
    "average_pooling2d": ([IMAGE, Made(mps.Pooling2DDescriptor, 1, 2, **PLANAR)], f([[[[2.5, 3.5, 4.5]]]])),
    "max_pooling4d": (
        [IMAGE, Made(mps.Pooling4DDescriptor, kernel_sizes=(1, 1, 2, 2), strides=(1, 1, 2, 2), ceil_mode=True)],
        f([[[[5, 6]]]]),
    ),
    "max_pooling4d_return_indices": (
        [IMAGE, Made(mps.Pooling4DDescriptor, kernel_sizes=(1, 1, 2, 2), return_indices_mode=GLOBAL)],
        (f([[[[5, 6]]]]), i([[[[4, 5]]]])),
    ),
    "im_to_col": ([IMAGE, Made(mps.ImToColDescriptor, 2, 2, **PLANAR)], f([[[[1, 2]], [[2, 3]], [[4, 5]], [[5, 6]]]])),
    "resize": ([f([[0, 4]]), [1, 4], ResizeMode.BILINEAR, True, False, Layout.HW], f([[0, 1, 3, 4]])),
    "resize_nearest": ([f([[0, 4]]), i([1, 4]), FLOOR, False, False, Layout.HW], f([[0, 0, 4, 4]])),
    "sample_grid": (
        [
            IMAGE,
            f([[[[1, -1], [3, 0]]]]),
            Layout.NCHW,
            True,
            False,
            True,
            PaddingMode.CONSTANT,
            ResizeMode.NEAREST,
            9.5,
        ],
        f([[[[3, 9.5]]]]),
    ),
    "non_maximum_suppression": (
        [BOXES, f([[[0.8], [0.9], [0.3], [0.1]]]), 0.5, 0.2, False, CORNERS],
        i([[1, 2, -1, -1]]),
    ),
    "softmax_cross_entropy": ([zeros(2, 2), f([[1, 0], [0, 1]]), 1, mps.LossReductionType.SUM], f([[math.log(4)]])),
    "stochastic_gradient_descent": ([f([0.5]), ROW, f([2, 8])], f([1, -1])),
    "top_k_gradient": ([f([7, 9]), f([2, 1, 3]), 2], f([9, 0, 7])),
}

REFUSED = [
    ("placeholder", [[2, 0], DataType.FLOAT32], "every size must be positive"),
    ("placeholder", [[1] * 17, DataType.FLOAT32], "at most 16 axes"),
    ("placeholder", [[2**16, 2**15], DataType.FLOAT32], "more than 2,147,483,647 elements"),
    ("placeholder", [[2], DataType.INVALID], "data_type must be a valid DataType"),
    ("placeholder", [[2.0], DataType.FLOAT32], "each item of shape must be an integer"),
    ("placeholder", [2, DataType.FLOAT32], "shape must be a sequence"),
    ("placeholder", [[2], DataType.FLOAT32, "a\0b"], "NUL"),
    ("placeholder", [[2]], "missing a required argument: 'data_type'"),
    ("constant_bytes", [b"123", [1], DataType.FLOAT32], "takes 4 bytes, got 3"),
    ("constant_bytes", ["1234", [1], DataType.FLOAT32], "data must be bytes"),
    ("constant_scalar", ["1", DataType.FLOAT32], "scalar must be a number"),
    ("read_variable", [M], "is not a variable"),
    ("relu", [None], "tensor must be a Tensor, got NoneType"),
    ("sigmoid", [i([1])], "it takes FLOAT32 or FLOAT16"),
    ("addition", [M, f([1, 2, 3])], r"\[2, 2\] and \[3\] do not broadcast"),
    ("addition", [M, i([1])], "differ in data type"),
    ("logical_and", [M, M], "it takes BOOL"),
    ("select", [M, M, M], "it takes BOOL"),
    ("matrix_multiplication", [zeros(2, 3), M], "cannot multiply"),
    ("matrix_inverse", [zeros(2, 3)], "not square"),
    ("band_part", [ROW, 0, 0], "not a matrix"),
    ("mean", [M, [2]], "has no axis 2"),
    ("mean", [M, [1, -1]], "must be distinct"),
    ("reduction_sum", [zeros(2, 1, 1, 1, 1), [0]], "last 4 axes"),
    ("sort", [zeros(2, 1, 1, 1, 1), 0], "last 4 axes"),
    ("sort", [M, 0, 1], "descending must be True or False"),
    ("normalize", [M, M, zeros(3), None, None, 0.1], "do not broadcast"),
    ("reshape", [M, [3, -1]], "cannot be viewed"),
    ("reshape", [M, [-2, -2]], "must be positive"),
    ("transpose", [M, [0, 0]], "does not order"),
    ("slice", [M, 0, 1, 2], "has no 2 elements from 1"),
    ("slice", [M, -1, 0, 1], "-1 is outside 0 to"),
    ("strided_slice", [ROW, [0], [3], [1]], "has no 0:3:1"),
    ("broadcast", [M, [2]], "does not broadcast"),
    ("concatenate", [[M, ROW], 0], "cannot be joined"),
    ("concatenate", [[], 0], "nothing to concatenate"),
    ("tile", [M, [1]], "needs a multiplier"),
    ("pad", [ROW, PaddingMode.REFLECT, [2], [0]], "cannot be padded"),
    ("pad", [ROW, Layout.NHWC, [1], [0]], "mode must be a valid PaddingMode"),
    ("gather", [M, ROW, 0], "it takes INT32 or INT64"),
    ("scatter", [ROW, i([0]), [3], 0, ScatterMode.ADD], "updates must have the shape"),
    ("scatter_nd", [ROW, i([[0, 1, 1]]), [2, 2], 0, ScatterMode.SET], "cannot index"),
    ("scatter_along_axis", [0, M, i([0]), [2, 2], ScatterMode.SET], "indices must have the shape"),
    ("one_hot", [i([0]), 0, DataType.FLOAT32], "must be positive"),
    ("top_k_gradient", [ROW, ROW, 3], "no top 3"),
    ("quantize", [M, 1, 0, DataType.INT32], "gives INT8 or UINT8"),
    ("dequantize", [M, 1, 0, DataType.FLOAT32], "takes INT8 or UINT8"),
    ("softmax_cross_entropy", [M, ROW, 0, 0], "labels must have the shape"),
    ("stochastic_gradient_descent", [f([1]), M, ROW], "gradient must have the shape"),
    ("sparse_tensor_with_descriptor", [CSR, [ROW, i([2, 0]), i([0, 1])], [2, 3]], "second indices must have"),
    ("non_maximum_suppression", [BOXES, zeros(1, 3, 1), 0.5, 0, False, CORNERS], "boxes must have the shape"),
    ("convolution2d", [IMAGE, zeros(1, 2, 1, 1), Made(mps.Convolution2DDescriptor, **FILTERED)], "do not suit"),
    ("convolution2d", [IMAGE, zeros(1, 1, 3, 1), Made(mps.Convolution2DDescriptor, **FILTERED)], "too small"),
    ("convolution2d", [IMAGE, IMAGE, Made(mps.Convolution2DDescriptor, data_layout=Layout.HW)], "layout must be"),
    ("convolution2d", [IMAGE, IMAGE, Made(mps.FftDescriptor)], "must be a Convolution2DDescriptor"),
    ("convolution3d", [IMAGE, IMAGE, Made(mps.Convolution3DDescriptor)], "cannot have the layout NDHWC"),
    (
        "convolution_transpose2d",
        [IMAGE, IMAGE, [1, 1, 9, 9], Made(mps.Convolution2DDescriptor, **FILTERED)],
        "not the source",
    ),
    ("depthwise_convolution2d", [IMAGE, IMAGE, Made(mps.DepthwiseConvolution2DDescriptor)], "3 channels"),
    ("depthwise_convolution3d", [IMAGE, zeros(1, 1, 1, 2), Made(mps.DepthwiseConvolution3DDescriptor)], "channels"),
    ("max_pooling4d", [M, Made(mps.Pooling4DDescriptor)], "four axes"),
    ("max_pooling4d_return_indices", [IMAGE, Made(mps.Pooling4DDescriptor)], "is NONE"),
    ("stencil", [IMAGE, M, Made(mps.StencilDescriptor)], "four"),
    ("im_to_col", [IMAGE, Made(mps.ImToColDescriptor, 9, 9)], "too small"),
    ("resize", [M, [4], ResizeMode.NEAREST, True, False, Layout.HW], "a height and a width"),
    ("resize_nearest", [M, i([1]), FLOOR, True, False, Layout.HW], "a height and a width"),
    ("sample_grid", [IMAGE, IMAGE, Layout.NCHW, True, False, True, 0, 0], "coordinates must be"),
]


def realised(graph, arg):
    if isinstance(arg, list):
        return [realised(graph, item) for item in arg]
    return graph.constant(arg) if isinstance(arg, np.ndarray) else arg() if isinstance(arg, Made) else arg


def check_sample(name):
    args, expected = SAMPLES[name]
    with mps.Graph() as graph:
        built = getattr(graph, name)(*realised(graph, args))
        tensors, expected = (built, expected) if isinstance(built, tuple) else ([built], [expected])
        for tensor, data, wanted in zip(tensors, graph.run([], tensors), expected, strict=True):
            got = data.to_array()
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            assert (tensor.shape, tensor.data_type) == (data.shape, data.data_type)
            np.testing.assert_allclose(got, wanted, 1e-6, 1e-6)
