"""Native reductions and running totals equal the reference kernels."""

import numpy as np
import pytest

import pte
from pte.core.scalar_type import ScalarType
from tests.accel.tracing import INTEGERS, ISAS, Net, engine_steps, load_native, native_models, needs_engine, programs

pytestmark = needs_engine

TYPES = ("float32", "float32", "float32", "float64", "bool", *INTEGERS)


def some_axes(net, rank):
    return [axis - net.pick(0, rank) for axis in net.permutation(rank)[: net.number(0, rank)]] or net.pick([], [-1])


def with_ties(net, shape, dtype):
    """Half of the float32 tensors have only a few values."""
    net.maybe_specials()
    input = net.operand(shape, dtype)
    return net.call("floor", input) if dtype == "float32" and net.flag() else input


def total_type(input):
    return input.example.dtype if input.example.dtype.kind == "f" else "int64"


@programs(50)
def test_sum_and_mean(net):
    net.maybe_specials()
    input = net.operand(net.shape(), net.pick(*TYPES))
    axes = net.pick(some_axes(net, input.rank), None)
    name = net.pick("sum.IntList_out", "mean") if input.example.dtype.kind == "f" else "sum.IntList_out"
    net.check(net.call(name, input, axes, net.flag(), None, dtype=total_type(input)), tolerance=1e-5)


@programs(15)
def test_product(net):
    input = net.operand([net.size(2, 3, 7, 0, 1) for _ in range(net.number(0, 3))], net.pick(*TYPES))
    axis = net.axis(input.rank or 1)
    net.check(net.call("prod.int_out", input, axis, net.flag(), None, dtype=total_type(input)), tolerance=1e-5)


@programs(30)
def test_the_terms_are_first_converted_to_dtype(net):
    source, target = net.pick("float32", "bool", "int8", "int64"), net.pick(*TYPES)
    input, dtype = net.operand([net.size(3, 9), 5], source, within=(-100, 100)), int(ScalarType[target.upper()])
    results = [net.call("sum.IntList_out", input, [0], False, dtype, dtype=target)]
    results += [net.call("sum", input, dtype, dtype=target)]
    results += [net.call(name, input, 1, dtype, dtype=target) for name in ("cumsum", "cumprod")]
    if target.startswith("float"):
        results += [net.call("mean.dtype_out", input, dtype, dtype=target)]
    net.check(*results, tolerance=1e-5)


@programs(40)
def test_extremes_pass_nan_on(net):
    input = with_ties(net, net.shape(empty=False), net.pick(*TYPES))
    whole = net.call(net.pick("max.unary_out", "min.unary_out"), input, dtype=input.example.dtype)
    axes = some_axes(net, input.rank)
    net.check(whole, net.call(net.pick("amax", "amin"), input, axes, net.flag(), dtype=input.example.dtype))


@programs(70)
def test_an_extreme_is_found_at_the_first_nan_or_else_the_first_of_equals(net):
    input = with_ties(net, net.shape(empty=False), net.pick(*TYPES))
    axis = net.axis(input.rank or 1)
    both = net.call(net.pick("max.dim_max", "min.dim_min"), input, axis, net.flag(), outs=2)
    index = net.call(net.pick("argmax", "argmin"), input, net.pick(axis, axis, None), net.flag())
    net.check(index, *net.pick(both, both[:1], both[1:]))


@pytest.mark.parametrize("axis", [0, 1])
def test_the_extremes_of_infinities_and_of_zeros_of_both_signs(axis):
    rows = np.repeat(np.float32([[-np.inf, -np.inf], [np.inf, np.inf], [-0.0, 0.0], [0.0, -0.0]]), [1, 20], 1)
    net, rows = Net(), rows if axis else rows.T.copy()
    input = net.input(rows.shape)
    results = [r for name in ("max.dim_max", "min.dim_min") for r in net.call(name, input, axis, False, outs=2)]
    for model in native_models(net.program(*results)).values():
        largest, first, smallest, second = model(rows)
        assert largest.tobytes() == smallest.tobytes() == np.float32([-np.inf, np.inf, -0.0, 0.0]).tobytes()
        assert not first.any() and not second.any()


def test_an_axis_that_turns_out_empty_has_no_extreme():
    net = Net()
    model = load_native(net.program(net.call("argmax", net.input([2, net.varying(5)]), 1, False)), ISAS[-1])
    with pytest.raises(pte.InvalidArgument, match="an empty dimension has no extreme"):
        model(np.zeros((2, 0), np.float32))


def test_a_reduction_over_the_channels_of_a_slice_makes_no_copy():
    net = Net()
    image = net.input([1, 30, 64, 64], dim_order=(0, 2, 3, 1))
    classes = net.call("slice_copy.Tensor_out", image, 1, 4, 25, 1)
    program = net.program(net.call("argmax", classes, 1, False))
    assert engine_steps(program) == ["extreme"]


@programs(30)
def test_any_and_all(net):
    input = net.operand(net.shape(), net.pick(*TYPES[2:3], *TYPES[4:]))
    if net.flag():
        input = net.call(net.pick("gt.Scalar_out", "le.Scalar_out"), net.operand(net.shape()), 1.5)
    name = net.pick("any", "all")
    net.check(
        net.call(name, input, net.axis(input.rank or 1), net.flag()),
        net.call(f"{name}.dims_out", input, net.pick(None, some_axes(net, input.rank)), net.flag()),
        net.call(f"{name}.all_out", input),
    )


@programs(20)
def test_variance_with_any_correction(net):
    input = net.operand(net.shape())
    arguments = some_axes(net, input.rank), net.pick(None, 0, 1, 0.5, 2.5), net.flag()
    net.check(net.call("var.correction_out", input, *arguments, dtype="float32"), tolerance=1e-5)


@programs(20)
def test_vector_norms(net):
    net.maybe_specials()
    input, order = net.operand(net.shape(empty=False)), net.pick(2, 1, 0, np.inf, -np.inf, 3, 0.5, -1.5)
    norm = net.call("linalg_vector_norm", input, order, some_axes(net, input.rank), net.flag(), None, dtype="float32")
    net.check(norm, tolerance=1e-5)


@programs(8)
def test_long_lines_that_threads_share(net):
    input = with_ties(net, [net.size(30, 37), net.pick(1100, 4200, 9001)], net.pick("float32", "float32", "int32"))
    axis = net.axis(2)
    net.check(
        net.call("sum.IntList_out", input, [axis], False, None, dtype=total_type(input)),
        net.call("cumsum", input, axis, None, dtype=total_type(input)),
        net.call("amax", input, [axis], True),
        net.call("argmin", input, axis, True),
        tolerance=1e-5,
    )


@programs(30)
def test_running_sums_and_products(net):
    net.maybe_specials()
    input, name = net.operand(net.shape(), net.pick(*TYPES)), net.pick("cumsum", "cumprod")
    net.check(net.call(name, input, net.axis(input.rank or 1), None, dtype=total_type(input)), tolerance=1e-6)


@programs(10)
def test_running_logarithm_of_a_sum_of_exponentials(net):
    net.maybe_specials()
    input = net.operand(net.shape())
    net.check(net.call("logcumsumexp", input, net.axis(input.rank or 1), dtype="float32"), tolerance=1e-6)


@programs(30)
def test_a_running_extreme_is_at_the_latest_of_equals(net):
    input = with_ties(net, net.shape(), net.pick(*TYPES))
    net.check(*net.call(net.pick("cummax", "cummin"), input, net.axis(input.rank or 1), outs=2)[: net.number(1, 2)])


@programs(15)
def test_a_rising_function_moves_after_an_extreme_unless_its_indices_are_read(net):
    net.maybe_specials()
    input, function = net.input([5, 9]), net.pick("sigmoid", "tanh", "exp", "cos")
    results = net.call(net.pick("max.dim_max", "min.dim_min"), net.call(function, input), net.axis(2), False, outs=2)
    read = results[: net.number(1, 2)]
    steps = net.check(*read, tolerance=1e-6)
    is_moved = f"aten::{function}.out" in steps[-1].operators
    assert is_moved == (function != "cos" and len(read) == 1)


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_an_empty_axis_has_no_infinity_norm_as_in_pytorch(backend):
    net = Net()
    program = net.program(net.call("linalg_vector_norm", net.input([net.varying(5)]), np.inf, None, False, None))
    with pytest.raises(pte.InvalidArgument, match="empty dim"):
        pte.load(program, backend=backend)(np.zeros(0, np.float32))


@programs(12)
def test_many_short_rows(net):
    net.maybe_specials()
    length = net.pick(1, 2, 3, 4, 5, 7, 21, 24)
    padded = net.input([net.size(32, 70), length + net.number(0, 1)])
    rows = net.call("round", padded) if net.flag() else padded
    rows = net.call("slice_copy.Tensor_out", rows, 1, 0, length, 1)
    located = net.call(net.pick("max.dim_max", "min.dim_min"), rows, 1, False, outs=2)
    softmax = net.call(net.pick("_softmax", "_log_softmax"), rows, 1, False)
    net.check(*located, net.call("amax", rows, [1], False), softmax, tolerance=1e-6)
