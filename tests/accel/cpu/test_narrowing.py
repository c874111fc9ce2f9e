"""Float32 weights are packed in 16 bits only where that changes none of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pte
from tests.accel.tracing import needs_engine
from tests.builder import MethodBuilder, program_bytes

pytestmark = needs_engine

SIZE = 256
PATTERNS = np.arange(SIZE * SIZE, dtype=np.uint32).reshape(SIZE, SIZE)
# Every finite value of each type, but for bfloat16's subnormals, which some processors take for zero.
EVERY = {
    "float16": np.nan_to_num(PATTERNS.astype(np.uint16).view(np.float16), posinf=0, neginf=0).astype(np.float32),
    "bfloat16": np.where(
        PATTERNS >> 7 & 0xFF > 0, np.nan_to_num((PATTERNS << 16).view(np.float32), posinf=0, neginf=0), 0
    ),
}


def is_narrowed(weight, rows, transposed=False):
    """Also checks that the layer gives back these rows of its weights exactly."""
    b = MethodBuilder()
    x, out = b.input("float32", (len(rows), SIZE)), b.tensor("float32", (len(rows), SIZE))
    b.output(
        b.call("aten::mm.out", x, weight, out=out)
        if transposed
        else b.call("aten::linear.out", x, weight.T, None, out=out)
    )
    program = program_bytes(b)
    (result,) = pte.load(program, backend="native")(np.eye(SIZE, dtype=np.float32)[rows])
    np.testing.assert_array_equal(result, weight[rows])
    return pte.Program.load(program).memory_requirements("forward", backend="native").weights < 0.6 * weight.nbytes


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("format", EVERY)
def test_every_value_of_sixteen_bits_is_kept(format, transposed):
    assert is_narrowed(EVERY[format], range(SIZE), transposed)
    assert is_narrowed(EVERY[format], [1, 130], transposed)


@settings(max_examples=20)
@given(
    row=st.integers(0, SIZE - 1),
    column=st.integers(0, SIZE - 1),
    misfit=st.sampled_from([0.1, 1 + 2**-11, 65536.0, -65536.0, 2**-25, 3 * 2**-25, 2**-14 - 2**-25]),
)
def test_one_weight_that_does_not_fit_keeps_all_in_float32(row, column, misfit):
    weight = EVERY["float16"].copy()
    weight[row, column] = misfit
    assert not is_narrowed(weight, [row])
