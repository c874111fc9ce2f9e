"""Each lowering against the reference backend, on random programs of static shapes."""

import math

import numpy as np
import pytest

import pte
from tests.accel.halves import both_types, check_on_device
from tests.accel.parts import FUSED, run_on_device
from tests.accel.tracing import Net, assert_close, needs_engine, programs
from tests.kernels.samples import WITH_PARTS


def check(net, *outputs, tolerance=1e-5, refusal=None):
    program = net.program(*outputs)
    inputs = next(net.calls())
    with pte.load(program, backend="mpsgraph") as model:
        for got, wanted in zip(model(*inputs), pte.load(program, backend="reference")(*inputs), strict=True):
            assert_close(got, wanted, tolerance)
        left = [step for step in model.explain() if step.backend != "mpsgraph"]
    assert any(refusal in (step.reason or "") for step in left) if refusal else not left, left


def sizes(net, least=0, most=4):
    return [net.number(1, 5) for _ in range(net.number(least, most))]


def some(net, count, low, high):
    return [net.number(low, high) for _ in range(count)]


PLAIN = "sigmoid tanh erf reciprocal sin cos floor ceil abs neg exp log round sqrt rsqrt relu"
UNARY = dict.fromkeys(PLAIN.split(), ())
UNARY |= {"hardtanh": (-0.5, 1), "clamp": (None, 0.5), "leaky_relu": (1.5,), "elu": (0.5, 2, 3)}


@programs(4)
def test_functions_of_one_tensor(net):
    net.maybe_specials()
    x = net.operand(sizes(net))
    results = [net.call(name, x, *rest) for name, rest in UNARY.items()]
    check(net, *results, *(net.call("pow.Tensor_Scalar_out", x, n) for n in (1, 2, 3, -1, -2)))


@programs(3)
def test_smooth_activations_and_roots(net):
    x = net.operand(sizes(net))
    gate = net.call("clamp", net.call("add.Scalar_out", x, 3, 1), 0, 6)
    check(
        net,
        *(net.call("gelu", x, kind) for kind in ("none", "tanh")),
        *(net.call("pow.Tensor_Scalar_out", x, n) for n in (0.5, -0.5)),
        net.call("mul", x, net.call("sigmoid", x)),
        net.call("div.Scalar_out", net.call("mul", x, gate), 6),
    )


@programs(8)
def test_arithmetic_broadcasts(net):
    net.maybe_specials()
    shape, dtype = sizes(net), net.pick("float32", "float32", "float16")
    x, y = net.operand(shape, dtype), net.operand(net.broadcastable(shape), dtype)
    check(
        net,
        *(net.call(name, x, y, net.pick(1, -2.5)) for name in ("add", "sub")),
        *(net.call(name, x, y) for name in ("mul", "div", "minimum", "maximum")),
        *(net.call(f"{name}.Scalar_out", x, 0.3, 2) for name in ("add", "sub", "rsub")),
        *(net.call(f"{name}.Scalar_out", x, 3) for name in ("mul", "div")),
        net.call("clamp.Tensor_out", x, y, None),
        tolerance=1e-5 if dtype == "float32" else 2e-3,
    )


@programs(5)
def test_comparisons_logic_and_selection(net):
    net.maybe_specials()
    shape, dtype = sizes(net), net.pick("float32", "float16", "int64", "int32", "uint8")
    x, y = net.operand(shape, dtype), net.operand(net.broadcastable(shape), dtype)
    orders = ("eq", "ne", "lt", "le", "gt", "ge")
    masks = [net.call(f"{name}.Tensor_out", x, y) for name in orders] + [
        net.call(f"{n}.Scalar_out", x, 1) for n in orders
    ]
    a, b = masks[2], masks[-1]
    check(
        net,
        *masks,
        *(net.call(f"logical_{name}", a, x) for name in ("and", "or", "xor")),
        *(net.call(f"bitwise_{name}.Tensor_out", a, b) for name in ("and", "or", "xor")),
        net.call("logical_not", x),
        net.call("bitwise_not", a),
        net.call("where.self_out", a, x, y, dtype=dtype),
        net.call("masked_fill.Scalar_out", x, b, 3),
        tolerance=0,
    )


@pytest.mark.parametrize(
    "types", ["float32 float16", "float16 float32", "int64 float32", "bool int32", "float32 bool", "uint8 int16"]
)
@programs(2)
def test_casts(net, types):
    source, target = types.split()
    check(net, net.call("_to_copy", net.operand(sizes(net), source), False, None, dtype=target), tolerance=0)


@programs(8)
def test_movement(net):
    shape, dtype = sizes(net, 1, 5), net.pick("float32", "int64", "bool", "float16")
    x, dim = net.operand(shape, dtype), net.axis(len(shape))
    size = shape[dim]
    check(
        net,
        net.call("view_copy", x, [-1, size]),
        net.call("squeeze_copy.dims_out", net.call("unsqueeze_copy", x, dim), [0]),
        net.call("permute_copy", x, net.permutation(x.rank)),
        net.call("expand_copy", x, [2, *(3 if n == 1 else -1 for n in shape)], False),
        net.call("slice_copy.Tensor_out", x, dim, net.number(-size, size - 1), net.pick(None, 2**62), net.number(1, 3)),
        net.call("select_copy.int_out", x, dim, net.number(-size, size - 1)),
        *net.call(
            "split_with_sizes_copy",
            net.call("cat", [x, net.operand(shape, dtype)], dim),
            [1, 2 * size - 1],
            dim,
            outs=None,
        ),
        net.call("flip", x, [dim]),
        net.call("repeat", x, some(net, x.rank + net.flag(), 1, 2)),
        net.call("pixel_shuffle", net.operand([2, 8, 3, 2], dtype), 2),
        tolerance=0,
    )


@programs(8)
def test_padding(net):
    count = net.number(1, 2)
    x = net.operand(some(net, count + net.number(1, 2), 3, 5))
    check(
        net,
        net.call("constant_pad_nd", x, some(net, 2 * net.number(1, x.rank), -1, 2), net.pick(0, 1.5)),
        *(net.call(f"{kind}_pad{count}d", x, some(net, 2 * count, 0, 2)) for kind in ("reflection", "replication")),
        tolerance=0,
    )


@programs(8)
def test_products(net):
    batch, rows, depth, columns = some(net, 4, 1, 6)
    left, right = net.operand([rows, depth]), net.operand([depth, columns])
    bias = net.operand(net.broadcastable([rows, columns]))
    check(
        net,
        net.call("mm", left, right),
        net.call("addmm", bias, left, right, net.pick(1, 0, 0.5), net.pick(1, -2)),
        net.call("bmm", net.operand([batch, rows, depth]), net.weight(batch, depth, columns)),
        net.call(
            "linear", net.operand([*sizes(net), depth]), net.weight(columns, depth), net.pick(None, net.weight(columns))
        ),
    )


@programs(30)
def test_convolutions(net):
    transposed, groups = net.flag(), net.pick(1, 1, 2, 3)
    count, takes, gives = net.number(1, 3 - transposed), net.pick(1, 1, 3), net.pick(1, 1, 2)
    kernel, stride, dilation = some(net, count, 1, 3), some(net, count, 1, 3), some(net, count, 1, 2)
    x = net.operand([net.number(1, 2), groups * takes, *some(net, count, 5, 8)])
    weight = net.weight(*((groups * takes, gives) if transposed else (groups * gives, takes)), *kernel)
    extra = [net.number(0, step - 1) * transposed for step in stride]
    bias = net.pick(None, net.weight(groups * gives))
    check(
        net,
        net.call("convolution", x, weight, bias, stride, some(net, count, 0, 2), dilation, transposed, extra, groups),
    )


@programs(15)
def test_pools(net):
    x, kernel = net.operand([*sizes(net, 1, 2), *some(net, 2, 5, 9)]), some(net, 2, 1, 3)
    window = kernel, net.pick([], some(net, 2, 1, 3)), [net.number(0, size // 2) for size in kernel]
    check(
        net,
        net.call("max_pool2d_with_indices", x, *window, some(net, 2, 1, 2), net.flag(), outs=2)[0],
        net.call("avg_pool2d", x, *window, net.flag(), net.flag(), net.pick(None, None, 5)),
        net.call("_adaptive_avg_pool2d", x, [net.pick(1, size) for size in x.shape[-2:]]),
    )


@programs(5)
def test_resizing(net):
    x, size = net.operand(sizes(net, 4, 4)), some(net, 2, 2, 11)
    check(
        net,
        net.call("upsample_nearest2d.vec_out", x, size, None),
        net.call("upsample_nearest2d.vec_out", x, None, [1.7, 3.0]),
        net.call("upsample_bilinear2d.vec_out", x, size, net.flag(), None),
        net.call("upsample_bilinear2d.vec_out", x, None, net.flag(), [2.0, 3.0]),
    )


@programs(8)
def test_reductions_and_softmax(net):
    net.maybe_specials(np.nan, -np.inf)
    x = net.operand(sizes(net, 1, 5))
    dims, dim = net.permutation(x.rank)[: net.pick(0, 1, x.rank - 1)], net.axis(x.rank)
    # Five axes that are reduced and kept in turn cannot be merged.
    dims = [] if x.rank == 5 and sorted(dims) == [0, 2, 4] else dims
    check(
        net,
        *(net.call(name, x, dims, net.flag(), None, dtype="float32") for name in ("mean", "sum.IntList_out")),
        *(net.call(name, x, dims, net.flag()) for name in ("amax", "amin")),
        *(net.call(name, x, dim, False) for name in ("_softmax", "_log_softmax")),
        net.call("cumsum", x, dim, None, dtype="float32"),
    )


@programs(8)
def test_norms(net):
    groups, channels = net.pick((1, 4), (2, 6), (3, 9))
    x = net.operand([net.number(1, 3), channels, *some(net, net.number(0, 3), 3, 4)])
    tail = list(x.shape[net.number(1, x.rank - 1) :])
    weight, bias = (net.pick(None, net.weight(channels)) for _ in range(2))
    variance = net.constant(np.linspace(0.5, 2, channels, dtype=np.float32))
    pixels = math.prod(x.shape[2:])
    check(
        net,
        *net.call("native_layer_norm", x, tail, net.pick(None, net.weight(*tail)), net.weight(*tail), 1e-3, outs=3),
        *net.call("native_group_norm", x, weight, bias, x.shape[0], channels, pixels, groups, 1e-3, outs=3),
        net.call(
            "_native_batch_norm_legit_no_training", x, weight, bias, net.weight(channels), variance, 0.1, 1e-3, outs=3
        )[0],
        tolerance=1e-4,
    )


@pytest.mark.parametrize(
    ("build", "refusal"),
    [
        (lambda net: net.call("neg", net.input([2], "int32")), "only on floats"),
        (lambda net: net.call("lt.Scalar_out", net.input([2], "int8"), 0.5), "0.5 is no int8"),
        (lambda net: net.call("_to_copy", net.input([2], "int64"), False, None, dtype="int8"), "would not wrap"),
        (lambda net: net.call("mean", net.input([2] * 5), [0, 2, 4], False, None, dtype="float32"), "last 4 axes"),
        (lambda net: net.call("constant_pad_nd", net.input([2] * 5), [1, 1], 0), "1 to 4 axes"),
        (lambda net: net.call("pow.Tensor_Scalar_out", net.input([2]), 5), "no power of 5"),
        (
            lambda net: net.call("max_pool2d_with_indices", net.input([1, 4, 4]), [2], [], [0], [1], False, outs=2)[1],
            "later results",
        ),
        (
            lambda net: net.call(
                "convolution", net.input([1, 1, 70000]), net.weight(1, 1, 1), None, [1], [0], [1], False, [0], 1
            ),
            "65,536",
        ),
        (
            lambda net: net.call("upsample_bilinear2d.vec_out", net.input([1, 1, 3, 3]), None, False, [1.5, 1.5]),
            "ratio",
        ),
    ],
)
def test_what_it_cannot_do_right_stays_on_the_cpu(build, refusal):
    net = Net()
    check(net, build(net), refusal=refusal)


def attend(net, depth, length):
    scores = net.call("bmm", net.input([1, 2, depth]), net.input([1, depth, length]))
    weights = net.call("_softmax", net.call("mul.Scalar_out", scores, 1e-3), -1, False)
    return net.call("bmm", weights, net.input([1, length, 2]))


def convolve(net, kernel, groups=1, is_transposed=False, padding=0, output_padding=0):
    input, weight = net.input([1, 2, *kernel]), net.weight(2, 2 // groups, *kernel)
    return net.call("convolution", input, weight, None, [3], [padding], [1], is_transposed, [output_padding], groups)


PRODUCTS = {
    "linear": lambda net, depth: net.call("linear", net.input([2, depth]), net.weight(2, depth), None),
    "mm": lambda net, depth: net.call("mm", net.input([2, depth]), net.input([depth, 2])),
    "addmm": lambda net, depth: net.call("addmm", net.weight(2), net.input([2, depth]), net.input([depth, 2]), 2, 1),
    "bmm": lambda net, depth: net.call("bmm", net.input([2, 1, depth]), net.input([2, depth, 2])),
    "attention's scores": lambda net, depth: attend(net, depth, 3),
    "attention's values": lambda net, depth: attend(net, 3, depth),
}
KERNELS = {
    "1-D": lambda net, size: convolve(net, [size]),
    "tall": lambda net, size: convolve(net, [size, 1]),
    "3-D": lambda net, size: convolve(net, [size, 1, 1]),
    "depthwise": lambda net, size: convolve(net, [1, size], groups=2),
    "transposed": lambda net, size: convolve(net, [size], is_transposed=True),
    "pool": lambda net, size: net.call("_adaptive_avg_pool2d", net.input([1, 2, 1, size]), [1, 1]),
}


@pytest.mark.parametrize(("depth", "refusal"), [(32766, None), (32767, "depth is 32,767 or more")])
@pytest.mark.parametrize("product", PRODUCTS)
def test_a_very_deep_product_stays_on_the_cpu(product, depth, refusal):
    net = Net()
    check(net, PRODUCTS[product](net, depth), tolerance=1e-4, refusal=refusal)


@pytest.mark.parametrize(("size", "refusal"), [(255, None), (256, "kernel is 256 or more")])
@pytest.mark.parametrize("layer", KERNELS)
def test_a_very_long_kernel_stays_on_the_cpu(layer, size, refusal):
    net = Net()
    check(net, KERNELS[layer](net, size), refusal=refusal)


@pytest.mark.parametrize("kernel", [[3], [3, 3]])
@pytest.mark.parametrize(("groups", "padding", "refusal"), [(2, 1, "output padding"), (2, 2, None), (1, 1, None)])
def test_a_depthwise_transposed_convolution_may_not_grow_past_its_padding(kernel, groups, padding, refusal):
    net = Net()
    check(net, convolve(net, kernel, groups, True, padding, output_padding=2), refusal=refusal)


@programs(5)
def test_a_product_broadcasts_its_batch(net):
    batch = sizes(net, 1, 4)
    check(net, net.call("matmul", net.input([*batch, 2, 6]), net.input([*net.broadcastable(batch), 6, 3])))


@pytest.mark.parametrize("name", WITH_PARTS)
def test_an_operator_that_it_lacks_runs_as_its_parts(name):
    assert run_on_device("mpsgraph", name) or name not in (*FUSED, "aten::_log_softmax.out", "aten::gelu.out")


@needs_engine
@both_types
def test_a_model_in_sixteen_bits_runs_widened(half):
    check_on_device("mpsgraph", half)
