"""Each lowering of floats against the reference backend, with operands in every layout."""

import math

import numpy as np
import pytest

from pte.graph.vocabulary import QUANTIZE
from tests.accel.halves import both_types, check_on_device
from tests.accel.nnapi.comparison import check, shape
from tests.accel.parts import FUSED, run_on_device
from tests.accel.tracing import Net, needs_engine, programs
from tests.kernels.samples import WITH_PARTS

UNARY = {
    **dict.fromkeys(["abs", "neg", "exp", "log", "sqrt", "rsqrt", "sigmoid", "tanh", "reciprocal", "relu"], ((),)),
    "clamp": [(0, 6), (-1, 1), (None, 0.5), (-0.25, None), (0.5, -0.5)],
    "hardtanh": [(-0.5, 0.75)],
    "leaky_relu": [(0.1,), (-2,)],
    "elu": [(1, 1, 1), (1.5, 1.1, 0.7)],
    "gelu": [("none",), ("tanh",)],
    "pow.Tensor_Scalar_out": [(2,), (3,), (0.5,), (-0.5,), (1.7,), (-2,)],
    "add.Scalar_out": [(2, 3)],
    "sub.Scalar_out": [(0.5, 1)],
    "rsub.Scalar_out": [(2, 3)],
    "mul.Scalar_out": [(1,), (-3,)],
    "div.Scalar_out": [(7,)],
}


@programs(3)
def test_functions_of_one_tensor(net):
    x = net.operand(shape(net, 0))
    check(net, *(net.call(name, x, *options) for name, variants in UNARY.items() for options in variants))


def test_gelu_without_erf_is_as_close_as_float32():
    net = Net()
    x = net.call(
        "add", net.call("mul.Scalar_out", net.input([1]), 0), net.constant(np.linspace(-8, 8, 4001, dtype="f")), 1
    )
    huge = net.call("mul.Scalar_out", x, 1e20)
    check(net, *(net.call("gelu", item, kind) for item in (x, huge) for kind in ("none", "tanh")), tolerance=2e-7)


@pytest.mark.parametrize(("level", "count"), [("29", 0), ("30", 1)])
def test_hardswish_is_spelt_out_where_the_level_lacks_it(monkeypatch, stand_in, level, count):
    monkeypatch.setenv("STAND_IN_LEVEL", level)
    net = Net()
    x = net.call("mul.Scalar_out", net.input([50]), 3)
    gate = net.call("clamp", net.call("add.Scalar_out", x, 3, 1), 0, 6)
    check(net, net.call("div.Scalar_out", net.call("mul", x, gate), 6), net.call("mul", x, net.call("sigmoid", x)))
    assert stand_in.take_runs()["HARD_SWISH"] == count


@programs(15)
def test_broadcasting(net):
    sizes = shape(net, 0)
    x = net.operand(net.broadcastable(sizes))
    y = net.operand(net.broadcastable(sizes)) if net.flag() else net.weight(*net.broadcastable(sizes))
    x, y = net.pick((x, y), (y, x))
    results = [net.call(name, x, y) for name in ("mul", "div", "maximum", "minimum", "pow.Tensor_Tensor_out")]
    check(net, *results, *(net.call(name, x, y, net.pick(1, 2.5)) for name in ("add", "sub")))


@programs(50)
def test_convolution(net):
    axes, groups, is_transposed = net.pick(1, 2, 2), net.pick(1, 1, 2, 3), net.flag()
    takes, gives = net.pick(1, 1, 3), net.pick(1, 2)
    size, stride, dilation = ([net.number(1, 3) for _ in range(axes)] for _ in range(3))
    padding = [net.number(0, 2) for _ in range(axes)]
    extra = [net.number(0, max(pair) - 1) * is_transposed for pair in zip(stride, dilation)]
    x = net.operand([net.pick(1, 2), groups * takes, *(net.number(7, 9) for _ in range(axes))])
    weight = net.weight(*((groups * takes, gives) if is_transposed else (groups * gives, takes)), *size)
    bias = net.weight(groups * gives) if net.flag() else None
    y = net.call("convolution", x, weight, bias, stride, padding, dilation, is_transposed, extra, groups)
    check(net, net.pick(lambda: y, lambda: net.call("relu", y))())


@programs(15)
def test_products(net):
    rows, depth, columns, batch = shape(net, 4, 4)
    right = net.pick(net.weight, lambda *sizes: net.operand(sizes))
    bias = net.pick(None, right(columns))
    check(
        net,
        net.call("linear", net.operand([*shape(net, 0, 3), depth]), right(columns, depth), bias),
        net.call("mm", net.operand([rows, depth]), right(depth, columns)),
        net.call("bmm", net.operand([batch, rows, depth]), right(batch, depth, columns)),
        net.call(
            "addmm",
            right(*net.broadcastable([rows, columns])),
            net.operand([rows, depth]),
            right(depth, columns),
            *net.pick((1, 1), (0, 2), (0.5, -1)),
        ),
    )


@programs(25)
def test_pooling(net):
    x = net.operand([*shape(net, 1, 2), net.number(5, 9), net.number(5, 9)])
    size, stride = ([net.number(1, 4), net.number(1, 4)] for _ in range(2))
    window = (size, stride, [net.number(0, length // 2) for length in size])
    check(
        net,
        net.call("max_pool2d_with_indices", x, *window, [1, 1], net.flag(), outs=2)[0],
        net.call("avg_pool2d", x, *window, net.flag(), net.flag(), net.pick(None, None, 5)),
        net.call("_adaptive_avg_pool2d", net.operand([2, 3, 6, 4]), [net.pick(1, 2, 3), net.pick(1, 4)]),
    )


@programs(20)
def test_resizing(net):
    x = net.operand(shape(net, 4, 4))
    size, scales = net.pick(([net.number(1, 15), net.number(1, 15)], None), (None, [2.0, 3.0]))
    check(
        net,
        net.call("upsample_nearest2d.vec_out", x, size, scales),
        net.call("upsample_bilinear2d.vec_out", x, size, net.flag(), scales),
    )


@programs(15)
def test_reductions_and_softmax(net):
    x = net.operand(shape(net))
    axes, keeps = net.permutation(x.rank)[: net.number(1, x.rank)], net.flag()
    check(
        net,
        *(net.call(name, x, axes, keeps, None, dtype="float32") for name in ("mean", "sum.IntList_out")),
        *(net.call(name, x, axes, keeps) for name in ("amax", "amin")),
        *(net.call(name, x, net.axis(x.rank), False) for name in ("_softmax", "_log_softmax")),
    )


@programs(10)
def test_norms(net):
    batch, channels, *rest = sizes = [net.pick(1, 2), 6, *shape(net, 0, 2)]
    x, last = net.operand(sizes), sizes[net.number(1, len(sizes) - 1) :]

    def affine(*sizes):
        return [net.pick(None, net.weight(*sizes)) for _ in range(2)]

    statistics = net.weight(channels), net.constant(net.elements([channels]) ** 2)
    squares = net.call("mean", net.call("mul", x, x), [-1], True, None, dtype="float32")
    check(
        net,
        net.call("native_layer_norm", x, last, *affine(*last), 1e-2, outs=3)[0],
        net.call(
            "native_group_norm", x, *affine(channels), batch, channels, math.prod(rest), net.pick(1, 2), 1e-2, outs=3
        )[0],
        net.call("_native_batch_norm_legit_no_training", x, *affine(channels), *statistics, 0.1, 1e-2, outs=3)[0],
        net.call(
            "mul",
            net.call("mul", x, net.call("rsqrt", net.call("add.Scalar_out", squares, 1e-2, 1))),
            net.weight(sizes[-1]),
        ),
    )


def moved(net, x):
    axis, rank = net.axis(x.rank), x.rank
    size = x.shape[axis]
    cut = net.number(0, size - 1)
    moves = [
        lambda: net.call("permute_copy", x, net.permutation(rank)),
        lambda: net.call("view_copy", x, [x.shape[index] for index in net.permutation(rank)]),
        lambda: net.call("view_copy", x, [-1, size]),
        lambda: net.call("unsqueeze_copy", x, axis) if rank < 4 else net.call("select_copy.int_out", x, axis, -1),
        lambda: net.call("slice_copy.Tensor_out", x, axis, cut - size, None, net.number(1, 3)),
        lambda: net.call("split_with_sizes_copy", x, [cut, size - cut], axis, outs=2) if cut else x,
        lambda: net.call("cat", [x, net.operand(list(x.shape)), net.weight(*x.shape), x], axis),
        lambda: net.call("flip", x, net.permutation(rank)[:2]),
        lambda: net.call("constant_pad_nd", x, [net.number(1 - x.shape[-1], 2), net.number(0, 2)], net.pick(0, 1.5)),
        lambda: net.call("clone", x, None),
    ]
    result = net.pick(*moves)()
    return net.pick(*result) if isinstance(result, list) else result


@programs(40)
def test_chains_of_moves(net):
    results = [net.call("neg", net.operand(shape(net)))]
    for _ in range(4):
        results.append(moved(net, results[-1]))
    check(net, results[-1], net.pick(*results), tolerance=0)


@programs(8)
def test_padding_from_within_and_shuffling(net):
    x, amounts = net.operand([2, 4, 3, 4]), [net.number(0, 3), net.number(0, 3), net.number(0, 2), net.number(0, 2)]
    pads = [net.call(name, x, amounts) for name in ("reflection_pad2d", "replication_pad2d")]
    check(net, *pads, net.call("pixel_shuffle", x, 2), tolerance=0)


def test_activations_fuse_and_transposes_cancel(stand_in):
    net = Net()
    x = y = net.input([1, 4, 6, 5])
    for groups in (1, 4, 2):
        y = net.call(
            "convolution", y, net.weight(4, 4 // groups, 3, 3), None, [1, 1], [1, 1], [1, 1], False, [0, 0], groups
        )
        y = net.call("hardtanh", y, 0, 6)
    check(net, net.call("relu", net.call("add", y, x, 1)))
    assert stand_in.take_runs() == {
        "TRANSPOSE": 2,
        "CONV_2D": 1,
        "DEPTHWISE_CONV_2D": 1,
        "GROUPED_CONV_2D": 1,
        "ADD": 1,
    }


def test_a_result_with_two_readers_is_computed_once(stand_in):
    net = Net()
    y = net.call("linear", net.input([3, 4]), net.weight(5, 4), None)
    check(net, net.call("relu", y), y)
    assert stand_in.take_runs() == {"FULLY_CONNECTED": 1, "RELU": 1}


def test_five_dimensions_pass_where_four_can_stand_for_them():
    net = Net()
    x = net.call("permute_copy", net.input([2, 3, 4, 5, 2]), [0, 2, 1, 3, 4])
    check(net, net.call("_softmax", net.call("add", x, x, 1), 2, False))


@pytest.mark.parametrize(
    ("build", "refusal"),
    [
        (lambda net: net.call("permute_copy", net.input([2] * 5), [4, 3, 2, 1, 0]), "more than 4 dimensions"),
        (lambda net: net.call("neg", net.input([3], "float64")), "float64"),
        (lambda net: net.call("_to_copy", net.input([3], "int8"), False, None, dtype="float32"), "convert to float32"),
        (lambda net: net.call("sin", net.input([3])), "no such operation"),
        (lambda net: net.call("upsample_nearest2d.vec_out", net.input([1, 1, 5, 5]), None, [1.5, 1.5]), "ratio"),
        (
            lambda net: net.call("max_pool2d_with_indices", net.input([1, 4, 4]), [2], [], [0], [1], False, outs=2)[1],
            "only the first",
        ),
        (
            lambda net: net.call("max_pool2d_with_indices", net.input([1, 4, 4]), [2], [], [0], [2], False, outs=2)[0],
            "dilated",
        ),
    ],
)
def test_what_nnapi_lacks_runs_on_the_cpu(build, refusal):
    net = Net()
    check(net, build(net), refusal=refusal)


# NNAPI has QUANTIZE whole, with its own rule for ties, and test_quantized_layers.py checks it.
@pytest.mark.parametrize("name", [name for name in WITH_PARTS if name != QUANTIZE])
def test_an_operator_that_it_lacks_runs_as_its_parts(name):
    assert run_on_device("nnapi", name) or name not in FUSED


@needs_engine
@both_types
def test_a_model_in_sixteen_bits_runs_widened(half):
    check_on_device("nnapi", half)
