"""Layers whose weights are indices into palettes equal the reference kernels, and keep four bits for each."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pte
from tests.accel.tracing import assert_close, native_models, needs_engine
from tests.mil_writer import Mil

pytestmark = needs_engine


def layer(rows, outputs, channels, window, grid, entries, dtype=np.float32, is_scaled=False, seed=0):
    """A program and its input. `grid` counts the palettes along the outputs and along the channels."""
    random, mil, shape = np.random.default_rng(seed), Mil(), (outputs, channels, *window)
    x = random.standard_normal((1, channels, rows + window[0] - 1) if window else (rows, channels)).astype(dtype)
    result = np.zeros((1, outputs, rows) if window else (rows, outputs), dtype)
    palettes = random.standard_normal((*grid, *[1] * len(window), entries, 1)).astype(dtype)
    indices = random.integers(0, entries, shape).astype(np.uint8)
    weight = mil.call("constexpr_lut_to_dense", np.zeros(shape, dtype), indices=indices, lut=palettes)
    bias = random.standard_normal(outputs).astype(dtype)
    y = mil.call("conv" if window else "linear", result, x=mil.input(x), weight=weight, bias=bias)
    factors = random.uniform(0.5, 2, (outputs, *[1] * len(window))).astype(dtype)
    mil.output(mil.call("mul", result, x=y, y=factors) if is_scaled else y)
    return mil.program(), x


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_a_layer_equals_the_reference(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    grid = pick(1, 1, 3, 5), pick(1, 1, 2, 17)
    sizes = grid[0] * pick(16, 32, 8, 4, 7), grid[1] * pick(16, 35, 3)
    options = pick(2, 8, 16, 16, 64), np.float32, pick(False, True), pick(*range(9))
    program, x = layer(pick(1, 2, 5, 12, 13, 40), *sizes, pick((), (), (1,), (3,)), grid, *options)
    (expected,) = pte.load(program, backend="reference")(x)
    for model in native_models(program).values():
        assert_close(model(x)[0], expected, 1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("window", "grid"), [((), (1, 1)), ((), (4, 2)), ((3,), (8, 1))])
def test_the_weights_take_about_four_bits_each(window, grid, dtype):
    program, _ = layer(4, 128, 256, window, grid, 16, dtype, is_scaled=True)
    assert pte.Program.load(program).memory_requirements().weights < 128 * 256 * np.prod(window) * 0.8


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_an_index_past_its_palette_is_refused(backend):
    mil, x = Mil(), np.ones((1, 2), np.float32)
    palette = np.ones((1, 1, 4, 1), np.float32)
    weight = mil.call(
        "constexpr_lut_to_dense", np.ones((2, 2), np.float32), indices=np.uint8([[0, 4], [1, 2]]), lut=palette
    )
    mil.output(mil.call("linear", x, x=mil.input(x), weight=weight))
    with pytest.raises(pte.InvalidProgram, match="4 entries, and its indices reach 4"):
        pte.load(mil.program(), backend=backend)(x)
