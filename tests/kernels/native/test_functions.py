"""The engine's approximations keep the error bounds that its headers state, against float64."""

import math

import numpy as np
import pytest

from tests.accel.tracing import ISAS, Net, assert_native, load_native, needs_engine

pytestmark = [needs_engine, pytest.mark.parametrize("isa", ISAS)]

_MAGNITUDES = np.concatenate(
    [np.linspace(0, 12, 40_001), np.linspace(12, 110, 20_001), np.geomspace(1e-37, 3e38, 9001)]
)
SWEEP = np.concatenate([_MAGNITUDES, -_MAGNITUDES]).astype(np.float32)
X = SWEEP.astype(np.float64)
SMALLEST_NORMAL, SMALLEST = 2.0**-126, 2.0**-149
# Also subnormals, the neighbours of 1, the zeros of sines and cosines, ties, and the end of the fractions.
_EDGES = np.concatenate(
    [
        np.geomspace(SMALLEST, SMALLEST_NORMAL, 99),
        1 + np.arange(-999, 999) * 2.0**-24,
        np.arange(70_000) * math.pi / 2,
        np.arange(99) / 2,
        2**23 + np.arange(-9, 9) / 2,
        [np.inf, np.nan],
    ]
)
HARD = np.concatenate([SWEEP, _EDGES, -_EDGES]).astype(np.float32)


def computed(isa, name, *arguments, of=SWEEP):
    net = Net()
    model = load_native(net.program(net.call(name, net.input(of.shape), *arguments)), isa)
    assert_native(model)
    return model(of)[0].astype(np.float64)


def exact(function, x):
    return np.array([function(item) for item in x.tolist()])


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def test_exp_from_the_subnormals_to_infinity(isa):
    expected = np.exp(np.minimum(X, 100))
    expected[expected > np.finfo(np.float32).max] = np.inf
    np.testing.assert_allclose(computed(isa, "exp"), expected, rtol=3e-7, atol=SMALLEST)


def test_tanh_is_accurate_relative_to_its_size(isa):
    np.testing.assert_allclose(computed(isa, "tanh"), np.tanh(X), rtol=1e-6)


def test_sigmoid_is_accurate_down_to_the_smallest_normal_number(isa):
    np.testing.assert_allclose(computed(isa, "sigmoid"), sigmoid(X), rtol=1e-6, atol=SMALLEST_NORMAL)


def test_erf(isa):
    result, expected = computed(isa, "erf"), exact(math.erf, X)
    np.testing.assert_allclose(result, expected, rtol=0, atol=6e-7)
    np.testing.assert_allclose(result, expected, rtol=3e-6)


def test_gelu_is_as_accurate_as_its_erfc(isa):
    error = computed(isa, "gelu", "none") - X * exact(math.erfc, -X / math.sqrt(2)) / 2
    assert (np.abs(error) <= 4e-7 * np.abs(X)).all()


def test_gelu_by_tanh(isa):
    error = computed(isa, "gelu", "tanh") - X * sigmoid(2 * math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))
    assert (np.abs(error) <= 4e-7 * np.abs(X)).all()


def test_elu_does_not_cancel_near_zero(isa):
    expected = np.where(X > 0, X, np.expm1(np.minimum(X, 0)))
    np.testing.assert_allclose(computed(isa, "elu", 1.0, 1, 1), expected, rtol=3e-7)


@pytest.mark.parametrize("name", ["log", "log2", "log10", "log1p", "expm1", "sin", "cos"])
def test_elementary_functions_are_accurate_relative_to_their_size(isa, name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(HARD.astype(np.float64))
    expected[expected > np.finfo(np.float32).max] = np.inf
    np.testing.assert_allclose(computed(isa, name, of=HARD), expected, rtol=3e-7 if name == "expm1" else 2e-7)


@pytest.mark.parametrize(("name", "base", "exponents"), [("log2", 2, range(-149, 128)), ("log10", 10, range(11))])
def test_the_logarithm_of_a_power_of_its_base_is_exact(isa, name, base, exponents):
    powers = np.array([float(base) ** exponent for exponent in exponents], np.float32)
    assert computed(isa, name, of=powers).tolist() == list(exponents)


@pytest.mark.parametrize("name", ["round", "floor", "ceil", "trunc"])
def test_rounding_is_exact_and_keeps_the_sign(isa, name):
    result, expected = computed(isa, name, of=HARD), getattr(np, name)(HARD)
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(np.signbit(result), np.signbit(expected))


def test_softplus_and_mish(isa):
    softplus = np.logaddexp(0, X)
    np.testing.assert_allclose(computed(isa, "softplus", 1, 20), softplus, rtol=1e-6, atol=SMALLEST)
    np.testing.assert_allclose(computed(isa, "mish"), X * np.tanh(softplus), rtol=1e-6, atol=100 * SMALLEST_NORMAL)


@pytest.mark.parametrize("name", ["tanh", "erf", "sin", "expm1", "log1p"])
def test_odd_functions_keep_the_sign_of_zero(isa, name):
    assert np.signbit(computed(isa, name)[SWEEP == 0]).tolist() == [False, True]
