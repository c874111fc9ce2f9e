"""Random operators have the right distributions. They draw fresh entropy, so the tests seed the generator."""

import numpy as np
import pytest

from pte.core.dtypes import BFLOAT16, cast
from pte.kernels.reference import random
from tests.kernels.reference.replay import run

SIZE = [200, 100]
ONES = np.ones(SIZE, np.float32)
UNIFORM = 12**-0.5


@pytest.fixture
def seeded(monkeypatch):
    generator = np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda: generator)


@pytest.mark.parametrize(
    ("name", "arguments", "mean", "deviation"),
    [
        ("aten::rand.out", (SIZE,), 0.5, UNIFORM),
        ("aten::rand_like.out", (ONES, None), 0.5, UNIFORM),
        ("aten::uniform.out", (ONES, -2.0, 4.0, None), 1, 6 * UNIFORM),
        ("aten::randn.out", (SIZE,), 0, 1),
        ("aten::randn_like.out", (ONES, None), 0, 1),
        ("aten::randint.out", (2, SIZE), 0.5, 0.5),
        ("aten::randint.low_out", (-3, -1, SIZE), -2.5, 0.5),
        ("aten::randint_like.out", (ONES, 2, None), 0.5, 0.5),
        ("aten::randint_like.low_dtype_out", (ONES, 4, 6, None), 4.5, 0.5),
        ("aten::normal.float_float_out", (3.0, 2.0, SIZE, None), 3, 2),
        ("aten::normal.Tensor_Tensor_out", (ONES[0], ONES * 2, None), 1, 2),
        ("aten::normal.Tensor_float_out", (ONES, 3.0, None), 1, 3),
        ("aten::normal.float_Tensor_out", (-1.0, ONES, None), -1, 1),
        ("aten::bernoulli.out", (ONES * 0.2, None), 0.2, 0.4),
        ("aten::multinomial.out", (np.tile([4.0, 1.0], (200, 1)), 100, True, None), 0.2, 0.4),
    ],
)
def test_draws_have_the_mean_and_deviation(seeded, name, arguments, mean, deviation):
    drawn = run(name, *arguments, out_dtype=ONES.dtype)
    assert list(drawn.shape) == SIZE
    assert (drawn.mean(), drawn.std()) == pytest.approx((mean, deviation), abs=0.03 * deviation)


@pytest.mark.parametrize("dtype", [BFLOAT16, np.dtype(np.float16)])
def test_rand_stays_below_one_after_rounding(seeded, dtype):
    drawn = cast(run("aten::rand.out", SIZE, out_dtype=dtype), dtype)
    assert 0 <= drawn.min() < 0.01 and 0.99 < drawn.max() < 1


def test_complex_normal_has_unit_variance(seeded):
    drawn = run("aten::randn.out", SIZE, out_dtype=np.dtype(np.complex64))
    assert (drawn.real.var(), drawn.imag.var()) == pytest.approx((0.5, 0.5), abs=0.02)


def test_each_call_draws_another_permutation():
    first, second = (run("aten::randperm.out", 50).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second


def test_multinomial_without_replacement_follows_the_weights_and_never_repeats(seeded):
    drawn = run("aten::multinomial.out", np.tile([3.0, 0.0, 1.0], (5000, 1)), 2, False, None)
    assert (np.sort(drawn) == [0, 2]).all()
    assert (drawn[:, 0] == 0).mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    ("p", "train", "share", "scale"),
    [(0.75, True, 0.25, 4), (0.5, None, 0.5, 2), (1.0, True, 0, 0), (0.9, False, 1, 1)],
)
def test_dropout_scales_what_it_keeps(seeded, p, train, share, scale):
    output, kept = run("aten::native_dropout.out", ONES, p, train)
    assert kept.mean() == pytest.approx(share, abs=0.01)
    np.testing.assert_array_equal(output, kept * scale)


def test_random_operators_are_marked_so_that_they_are_not_folded():
    assert all(operator.random for operator in random.family.operators.values())
