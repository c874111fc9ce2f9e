"""`pte.testing`."""

import numpy as np
import pytest
from hypothesis import find, given
from hypothesis import strategies as st

import pte
from pte.testing import assert_matches, inputs
from tests.builder import MethodBuilder
from tests.cases import case_names, read_case
from tests.runtime.programs import doubling, floats, load, loaded


def masked():
    b = MethodBuilder()
    x, mask = b.input("float32", (4, 100), dynamic=True), b.input("int64", (4, 90), dynamic=True)
    b.scalar_input(3)
    b.output(b.call("aten::mul.out", x, mask, out=b.tensor("float32", (4, 90), dynamic=True)))
    return load(b)


META = masked().method_meta()
SHAPES = {0: ("batch", "length"), 1: ("batch", "length")}


@given(inputs(META, shapes=SHAPES, dims={"batch": (2, 3)}, values={0: (0.5, 1.5), 1: (7, 9)}))
def test_drawn_inputs_keep_to_their_constraints(example):
    x, mask, number = example
    assert (x.dtype, mask.dtype, number, x.shape) == (np.float32, np.int64, 3, mask.shape)
    assert x.shape[0] in (2, 3) and 1 <= x.shape[1] <= 90
    assert 0.5 <= x.min() <= x.max() <= 1.5 and set(mask.flat) <= {7, 8, 9}


def test_sizes_vary_only_where_they_are_named():
    assert find(inputs(META), lambda example: True)[0].shape == (4, 100)
    chosen = inputs(META, shapes=SHAPES, dims={"batch": (1, 1), "length": st.sampled_from([95, 52])})
    assert find(chosen, lambda example: True)[0].shape == (1, 52)


@pytest.mark.parametrize("name", [n for n in case_names() if read_case(n).calls[0].method == "forward"])
def test_the_default_inputs_are_accepted_by_every_kind_of_method(name):
    model, _ = loaded(name, "auto")
    other, _ = loaded(name, "reference")

    def afresh(*example):
        other.reset()
        return other(*example)

    assert_matches(model, afresh, max_examples=2, rtol=0.05, atol=0.05)


def test_a_function_that_differs_anywhere_is_caught():
    model, examples = masked(), inputs(META, shapes=SHAPES, dims={"batch": (1, 1), "length": (1, 4)})
    assert_matches(model, lambda x, mask, _: {"product": x * mask}, examples)
    with pytest.raises(AssertionError, match="forward: output 0"):
        assert_matches(model, lambda x, mask, _: x * mask + (x.shape[1] > 1), examples)


@pytest.mark.parametrize(
    ("function", "words"), [(lambda x: (x, x), "gave 1 outputs, and the function 2"), (lambda x: 2 * x[0], "has shape")]
)
def test_one_call_can_be_compared(function, words):
    with pytest.raises(AssertionError, match=words):
        assert_matches(load(doubling()), function, [floats(2, 3)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shapes": {2: ()}}, "no tensor input 2"),
        ({"shapes": {0: ("n",)}}, "has 2 axes"),
        ({"shapes": {0: (5, None)}}, "at most"),
        ({"dims": {"n": (1, 2)}}, "no axis"),
        ({"shapes": SHAPES, "dims": {"length": (1, 95)}}, "within 0 and 90"),
        ({"values": {0: (3, 1)}}, "the least and the greatest"),
    ],
)
def test_a_constraint_that_cannot_hold_is_explained(options, words):
    with pytest.raises(pte.InvalidArgument, match=words):
        inputs(META, **options)


def test_an_array_is_not_taken_for_a_call():
    with pytest.raises(pte.InvalidArgument, match="a tuple of inputs; got ndarray"):
        assert_matches(loaded("add", "reference")[0], np.add, np.ones(1, np.float32))
