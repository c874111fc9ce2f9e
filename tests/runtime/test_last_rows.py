"""Asking for only the last rows of a result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pte
from tests.builder import MethodBuilder, program_bytes

WEIGHT = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
ENDINGS = {
    "scale": ("aten::mul.out", WEIGHT[:, 0].copy()),
    "tanh": ("aten::tanh.out",),
    "copy": ("aten::clone.out", None),
    "running sum": ("aten::cumsum.out", -2, None),
}


def logits(endings=(), batch=(1,), dynamic=True, also_output=False):
    b = MethodBuilder()
    x = b.input("float32", (*batch, 5, 4), dynamic=dynamic)
    results = [b.call("aten::linear.out", x, WEIGHT, None, out=b.tensor("float32", (*batch, 5, 6), dynamic=dynamic))]
    for operator, *others in map(ENDINGS.get, endings):
        results.append(b.call(operator, results[-1], *others, out=b.tensor("float32", (*batch, 5, 6), dynamic=dynamic)))
    b.output(results[-1], *results[:also_output])
    return program_bytes(b)


@settings(max_examples=60)
@given(
    endings=st.lists(st.sampled_from(sorted(ENDINGS)), max_size=3),
    batch=st.sampled_from([(), (1,), (2,)]),
    length=st.integers(0, 5),
    count=st.integers(1, 6),
    also_output=st.booleans(),
    backend=st.sampled_from(["reference", "auto"]),
)
def test_they_are_the_end_of_the_whole_result(endings, batch, length, count, also_output, backend):
    program = logits(endings, batch, length < 5, also_output)
    x = np.random.default_rng(1).normal(size=(*batch, length, 4)).astype(np.float32)
    model, (whole, *others) = pte.load(program, backend=backend), pte.load(program, backend="reference")(x)
    for results, wanted in ((model(x, last_rows=count), whole[..., -count:, :]), (model(x), whole)):
        for result, expected in zip(results, [wanted, *others], strict=True):
            assert result.shape == expected.shape
            np.testing.assert_allclose(result, expected, atol=1e-5)


def test_the_other_rows_are_not_computed(backend):
    tracer = pte.EventTracer()
    pte.load(logits(["scale", "tanh"]), backend=backend, event_tracer=tracer)(
        np.ones((1, 4, 4), np.float32), last_rows=1
    )
    (event,) = (event for event in tracer.events if "aten::linear.out" in event.step.operators)
    assert event.multiply_adds == (4 if backend == "reference" else 1) * WEIGHT.size


@pytest.mark.parametrize("dynamic", [False, True])
def test_they_go_into_an_array_of_their_own_size(dynamic):
    out, x = np.empty((1, 2, 6), np.float32), np.arange(20, dtype=np.float32).reshape(1, 5, 4)
    assert pte.load(logits(dynamic=dynamic))(x, last_rows=2, out=out)[0] is out
    np.testing.assert_allclose(out, x[:, -2:] @ WEIGHT.T, rtol=1e-5)


def test_a_wrong_count_or_a_result_with_no_rows_is_refused():
    with pytest.raises(pte.InvalidArgument, match="at least 1, got 0"):
        pte.load(logits())(np.ones((1, 4, 4), np.float32), last_rows=0)
    b = MethodBuilder()
    b.output(b.input("float32", (3,)))
    with pytest.raises(pte.InvalidArgument, match="at least 2 dimensions"):
        pte.load(program_bytes(b))(np.ones(3, np.float32), last_rows=1)
