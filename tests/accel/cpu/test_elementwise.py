"""Native elementwise operators and conversions equal the reference kernels."""

import numpy as np
import pytest

from tests.accel.tracing import INTEGERS, SPECIALS, Net, needs_engine, programs

pytestmark = needs_engine

COMPUTED = ("float32", *INTEGERS, "bool")
UNARY = [
    *([name] for name in ("sigmoid", "tanh", "exp", "erf", "reciprocal", "sqrt", "rsqrt", "log", "sin", "cos")),
    *([name] for name in ("floor", "ceil", "relu", "neg", "abs", "round", "trunc")),
    *([name] for name in ("expm1", "log2", "log10", "log1p", "mish")),
    ["softplus", 1, 20],
    ["softplus", -2.5, 1],
    ["elu", 0.7, 1, 0.5],
    ["gelu", "none"],
    ["gelu", "tanh"],
    ["leaky_relu", 0.1],
    ["elu", 0.7, 1, 1],
    ["hardtanh", -0.5, 1],
    ["clamp", None, 0.5],
    ["clamp", -1, None],
    ["clamp", 1.0, -1.0],
    *(["pow.Tensor_Scalar_out", exponent] for exponent in (1, 2, 0.5, -0.5, -1, 3, 0, 1.5)),
]


def operands(net, *dtypes):
    shape = net.shape()
    return [net.operand(net.broadcastable(shape), dtype) for dtype in dtypes]


@pytest.mark.parametrize("call", UNARY, ids=str)
@programs(3)
def test_functions_of_one_float(net, call):
    net.maybe_specials()
    net.check(net.call(call[0], net.operand(net.shape()), *call[1:]), tolerance=2e-6)


@pytest.mark.parametrize("call", UNARY, ids=str)
def test_functions_of_nan_infinities_and_zeros(call):
    net = Net()
    net.specials = SPECIALS
    inputs = [net.input([3]) for _ in range(8)]
    net.check(*(net.call(call[0], input, *call[1:]) for input in inputs), tolerance=2e-6)


@programs(10)
def test_float_functions_of_integers(net):
    input = net.operand(net.shape(), net.pick(*INTEGERS, "bool"), within=(0, 9))
    net.check(net.call(net.pick("sigmoid", "tanh", "exp", "sqrt", "reciprocal", "log"), input), tolerance=2e-6)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "minimum", "maximum", "pow.Tensor_Tensor_out"])
@programs(6)
def test_floats_broadcast_with_any_type(net, name):
    net.maybe_specials()
    other = net.pick("float32", "float32", *INTEGERS, *([] if name == "sub" else ["bool"]))
    pair = operands(net, "float32", other)[:: net.pick(1, -1)]
    alpha = [net.pick(1, 2, -0.5)] if name in ("add", "sub") else []
    net.check(net.call(name, *pair, *alpha), tolerance=1e-6)


@pytest.mark.parametrize("name", ["add", "sub", "mul", *(f"bitwise_{n}.Tensor_out" for n in ("and", "or", "xor"))])
@programs(6)
def test_integers_promote_and_wrap(net, name):
    alpha = [net.pick(1, 3)] if name in ("add", "sub") else []
    net.check(net.call(name, *operands(net, net.pick(*INTEGERS), net.pick(*INTEGERS)), *alpha))


@programs(15)
def test_functions_of_one_integer(net):
    net.check(net.call(net.pick("neg", "abs", "bitwise_not", "logical_not"), *operands(net, net.pick(*INTEGERS))))


@programs(10)
def test_extremes_of_integers(net):
    dtype = net.pick(*INTEGERS, "bool")
    net.check(net.call(net.pick("minimum", "maximum"), *operands(net, dtype, dtype)))


@programs(15)
def test_logic_on_bools(net):
    left, right = operands(net, "bool", "bool")
    name = net.pick("logical_and", "logical_or", "logical_xor", "bitwise_xor.Tensor_out", "mul")
    net.check(net.call(name, left, right), net.call("add", left, right, 1), net.call("bitwise_not", left))


@programs(25)
def test_arithmetic_with_a_number(net):
    net.maybe_specials()
    (input,) = operands(net, net.pick("float32", *INTEGERS))
    number = net.pick(2, 0, 100, 0.25, -np.inf)
    name, *alpha = net.pick(["add", 1], ["add", 2], ["sub", 3], ["rsub", 2], ["mul"], ["div"])
    net.check(net.call(f"{name}.Scalar_out", input, number, *alpha), tolerance=1e-6)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
@programs(6)
def test_comparisons(net, name):
    net.maybe_specials()
    dtype = net.pick(*COMPUTED)
    left, right = operands(net, dtype, net.pick(dtype, "float32"))
    number = net.pick(0, 1, 0.5, np.inf, np.nan)
    net.check(net.call(f"{name}.Tensor_out", left, right), net.call(f"{name}.Scalar_out", left, number))


@programs(30)
def test_mixed_types_are_right_wherever_they_run(net):
    net.maybe_specials()
    dtypes = (*COMPUTED, "float64", "float16")
    left, right = operands(net, net.pick(*dtypes), net.pick(*dtypes))
    number = net.pick(1, -1, 257, 2**31, 2**24 + 1, 0.1, True)
    net.check(
        *(net.call(name, left, right) for name in ("lt.Tensor_out", "eq.Tensor_out", "maximum", "mul", "logical_or")),
        *(net.call(f"{name}.Scalar_out", left, number) for name in ("eq", "ge", "mul")),
        all_native=False,
    )


@programs(20)
def test_where_and_masked_fill(net):
    net.maybe_specials()
    shape, dtype = net.shape(), net.pick(*COMPUTED)
    mask, other = (net.operand(net.broadcastable(shape), kind) for kind in ("bool", net.pick(dtype, *COMPUTED)))
    input = net.operand(shape, dtype)
    fill = -np.inf if dtype == "float32" else 1
    net.check(net.call("where.self_out", mask, input, other), net.call("masked_fill.Scalar_out", input, mask, fill))


@pytest.mark.parametrize("source", COMPUTED)
@programs(3)
def test_conversions(net, source):
    input = net.operand(net.shape(), source)
    if source == "float32":
        input = net.call("mul.Scalar_out", input, 200.0)
    net.check(*(net.call("_to_copy", input, False, None, dtype=dtype) for dtype in (*COMPUTED, "float64")))


@programs(5)
def test_doubles_become_floats(net):
    net.maybe_specials()
    net.check(net.call("_to_copy", net.operand(net.shape(), "float64"), False, None, dtype="float32"))


@programs(10)
def test_a_dynamic_size_of_one_broadcasts_at_run_time(net):
    columns = net.varying(net.pick(2, 9, 20))
    one = net.varying(columns)
    left, right = net.operand([3, columns]), net.input([3, one])
    first_column = net.call("slice_copy.Tensor_out", right, 1, 0, 1, 1, bound=(3, int(one)))
    net.check(net.call("sub", left, first_column, 1), net.call("div", first_column, left))


@programs(8)
def test_a_size_is_an_operand(net):
    input = net.operand([net.varying(9), 5], net.pick("float32", "int64", "int32"))
    rows, _ = net.sizes(input)
    net.check(net.call("mul.Scalar_out", input, rows), net.call("lt.Scalar_out", input, rows))


@programs(6)
def test_work_that_threads_share(net):
    shape = [net.size(3, 7), net.size(41, 64), net.size(513, 700, 1030)]
    dtype = net.pick("float32", "int32")
    net.check(net.call("mul", net.operand(shape, dtype), net.operand(net.broadcastable(shape), dtype)))


@programs(20)
def test_trees_of_elementwise_operators_of_any_size(net):
    shape = net.shape(min_rank=1)
    terms = [net.operand(net.pick(shape, shape, net.broadcastable(shape))) for _ in range(net.number(2, 9))]
    while len(terms) > 1:
        a, b = terms.pop(net.number(0, len(terms) - 1)), terms.pop()
        joined = net.call(*net.pick(("add", a, b, 2), ("mul", a, b), ("maximum", a, b)))
        terms.append(net.call(net.pick("tanh", "neg", "abs"), joined) if net.flag() else joined)
    net.check(*terms, tolerance=1e-5)


def test_a_chain_of_elementwise_operators_is_one_step():
    net = Net()
    a, b = net.input([4, 33]), net.input([33])
    result = net.call("add", net.call("mul", net.call("tanh", a), b), net.call("exp", a), 1)
    assert len(net.check(result, tolerance=1e-6)) == 1


@programs(12)
def test_divisions_of_any_two_types(net):
    net.maybe_specials()
    shape, dtypes = net.shape(), ("float32", "float64", *INTEGERS)
    dividend = net.operand(shape, net.pick(*dtypes), within=(0, 100))
    divisor = net.pick(net.operand(net.broadcastable(shape), net.pick(*dtypes), within=(1, 9)), 3, -2, 0.75)
    kind, mode = ("Scalar_out", "Scalar_mode_out") if isinstance(divisor, int | float) else ("Tensor_out", "out_mode")
    net.check(
        *(net.call(f"div.{mode}", dividend, divisor, rounding) for rounding in (None, "floor", "trunc")),
        *(net.call(f"{name}.{kind}", dividend, divisor) for name in ("remainder", "fmod")),
    )


@programs(12)
def test_tests_and_logic_of_any_types_nest(net):
    net.maybe_specials()
    a, b, c = operands(net, *(net.pick("float32", "float64", *COMPUTED) for _ in range(3)))
    test = net.call(net.pick("logical_and", "logical_or", "logical_xor"), net.call("lt.Tensor_out", a, b), c)
    odd = net.call("bitwise_or.Tensor_out", net.call("isnan", a), net.call("bitwise_not", net.call("isinf", b)))
    net.check(net.call("where.self_out", test, a, c), net.call("mul", odd, b), net.call("sign", c))


@programs(10)
def test_clamps_of_any_type_by_tensors_and_numbers(net):
    net.maybe_specials()
    dtypes = ("float32", "float64", *INTEGERS)
    input, low, high = operands(net, *(net.pick(*dtypes) for _ in range(3)))
    net.check(
        net.call("clamp.Tensor_out", input, *net.pick((low, high), (low, None), (None, high))),
        net.call("clamp", input, net.pick(None, -300, 1, 0.5), net.pick(2, 1000, np.nan)),
        net.call("hardtanh", input, 0, 6),
        net.call("relu", input),
    )


@programs(6)
def test_doubles_keep_their_digits(net):
    net.maybe_specials()
    a, b = operands(net, "float64", net.pick("float64", *COMPUTED))
    calls = [net.pick(*UNARY) for _ in range(6)]
    net.check(*(net.call(name, a, *rest) for name, *rest in calls), net.call("add", a, b, 0.1), tolerance=1e-14)


@programs(4)
def test_doubles_become_any_type(net):
    net.maybe_specials(0.0, -0.0, 1e-300)
    input = net.call("mul.Scalar_out", net.operand(net.shape(), "float64"), 20.0)
    net.check(*(net.call("_to_copy", input, False, None, dtype=dtype) for dtype in (*COMPUTED, "float16")))


@programs(8)
def test_complex_numbers(net):
    real, imaginary, other = operands(net, *[net.pick("float32", "float32", "float64")] * 3)
    z, w = net.call("complex", real, imaginary), net.call("polar", other, real)
    joined = net.call(*net.pick(("mul", z, w), ("add", z, w, 2), ("sub", other, z, 1), ("div", z, 3.0)))
    changed = net.call(net.pick("exp", "neg", "_conj_physical"), z)
    pairs = (net.call("view_as_real_copy", result) for result in (joined, changed))
    net.check(*pairs, net.call("abs", w), net.call("angle", z), tolerance=2e-6)
