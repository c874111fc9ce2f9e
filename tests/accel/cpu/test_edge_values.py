"""Native elementwise operators equal the reference kernels on every pair of the values where rules are special."""

import numpy as np
import pytest

import pte
from tests.accel.tracing import INTEGERS, Net, assert_native, native_models, needs_engine

pytestmark = needs_engine

FLOAT_EDGES = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, -0.5, 0.1, 2.5, -3, 7.5, 1e-30, -1e-30, 1e30, -1e30)
OF_ONE_FLOAT = [
    *([name] for name in ("exp2", "erfc", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")),
    *([name] for name in ("sign", "signbit", "isnan", "isinf", "logical_not", "neg", "abs", "reciprocal", "sqrt")),
    *([name] for name in ("rsqrt", "round", "floor", "ceil", "trunc", "exp", "expm1", "log", "log2", "log10", "log1p")),
    *([name] for name in ("sin", "cos", "tanh", "sigmoid", "angle")),
    ["logit", None],
    ["logit", 0.125],
    ["round.decimals_out", 1],
    ["round.decimals_out", -1],
    ["elu", 1.5, 2.0, 0.5],
    ["leaky_relu", 0.25],
    ["softplus", 2, 10],
]
DIVISIONS = [["div.out_mode", "floor"], ["div.out_mode", "trunc"], ["remainder.Tensor_out"], ["fmod.Tensor_out"]]
OF_TWO_NUMBERS = [
    ["pow.Tensor_Tensor_out"],
    *([f"logical_{name}"] for name in ("and", "or", "xor")),
    *([f"{name}.Tensor_out"] for name in ("eq", "ne", "lt", "le", "gt", "ge")),
]
OF_TWO_FLOATS = [*OF_TWO_NUMBERS, *DIVISIONS, ["atan2"], ["hypot"], ["copysign"], ["logaddexp"], ["mul"], ["div"]]
OF_TWO_INTEGERS = [*OF_TWO_NUMBERS, ["bitwise_left_shift.Tensor_out"], ["bitwise_right_shift.Tensor_out"]]


def check_pairs(firsts, seconds, calls, operands=2, zeros_have_signs=True):
    """Each element to its own precision, since they differ widely in size."""
    net, arrays = Net(), [firsts[:, None], seconds]
    inputs = [net.input(array.shape, array.dtype, within=(1, 2)) for array in arrays]
    # These kernels give doubles, and leave rounding them to their outputs.
    dtypes = dict.fromkeys(("erfc", "angle"), firsts.dtype)
    program = net.program(*(net.call(name, *inputs[:operands], *rest, dtype=dtypes.get(name)) for name, *rest in calls))
    expected = pte.load(program, backend="reference")(*arrays)
    for label, model in native_models(program, [1]).items():
        assert_native(model)
        for call, got, wanted in zip(calls, model(*arrays), expected, strict=True):
            got, wanted, message = np.asarray(got), np.asarray(wanted), f"{call}, {label}"
            if wanted.dtype.kind != "f":
                np.testing.assert_array_equal(got, wanted, message)
                continue
            np.testing.assert_allclose(got, wanted, 8 * np.finfo(wanted.dtype).eps, err_msg=message)
            if zeros_have_signs:
                np.testing.assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]), message)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats(dtype):
    edges = np.array(FLOAT_EDGES, dtype)
    check_pairs(edges, edges, OF_ONE_FLOAT, operands=1)
    check_pairs(edges, edges, OF_TWO_FLOATS)
    # Which of two zeros is the greater differs between PyTorch's own kernels.
    check_pairs(edges, edges, [["maximum"], ["minimum"], ["fmax"], ["fmin"]], zeros_have_signs=False)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    least, most, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits
    numbers = (least, least + 1, -7, -2, -1, 0, 1, 2, 3, bits - 1, bits, 64, most - 1, most)
    edges = np.array([number for number in numbers if number >= least], dtype)
    check_pairs(edges, edges, OF_TWO_INTEGERS)
    check_pairs(edges, edges[edges != 0], DIVISIONS)


@pytest.mark.parametrize("call", DIVISIONS, ids=str)
def test_an_integer_divided_by_zero_is_an_error_and_the_method_stays_usable(call):
    net, twos = Net(), np.full(30_000, 2, np.int32)
    inputs = [net.input(twos.shape, "int32", within=(1, 2)) for _ in range(2)]
    for model in native_models(net.program(net.call(call[0], *inputs, *call[1:])), [3]).values():
        assert_native(model)
        with pytest.raises(pte.InvalidArgument, match="integer division by zero"):
            model(twos, np.where(np.arange(twos.size) == 20_001, 0, twos))
        np.testing.assert_array_equal(model(twos + 5, twos)[0], 3 if call[0] == "div.out_mode" else 1)


def test_a_double_becomes_a_half_by_way_of_float32():
    """PyTorch 2.13 gives 1 on x86-64, though the double is nearer to the next half."""
    net, doubles = Net(), np.array([1 + 2**-11 + 2**-40])
    program = net.program(net.call("_to_copy", net.input([1], "float64"), False, None, dtype="float16"))
    for model in (pte.load(program, backend="reference"), *native_models(program, [1]).values()):
        np.testing.assert_array_equal(model(doubles)[0], [1])
