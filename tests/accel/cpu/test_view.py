"""A view picks the elements that NumPy's does."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.buffers import Buffer
from pte.kernels.symbolic import evaluate, symbol
from tests.accel.tracing import EFFORT


def dense(shape):
    return View.dense(Buffer(0), ScalarType.INT64, shape, range(len(shape)))


def offsets(view, size=None):
    """Where each element is, with `size` as the value of every symbol."""
    shape, strides, (start,) = (
        [evaluate(dim, lambda _: size) for dim in dims] for dims in (view.shape, view.strides, [view.offset])
    )
    return sum((index * stride for index, stride in zip(np.indices(shape), strides)), np.full(shape, start))


@st.composite
def views(draw):
    """A view, and the array of its offsets that NumPy makes by the same moves."""
    shape = draw(st.lists(st.sampled_from([2, 3, 4, 6, 1]), min_size=1, max_size=4))
    view, array = dense(shape), np.arange(math.prod(shape)).reshape(shape)
    for move in draw(st.lists(st.sampled_from(["permute", "narrow", "expand"]), max_size=3)):
        if move == "permute":
            axes = draw(st.permutations(range(array.ndim)))
            view, array = view.permuted(axes), array.transpose(axes)
        elif move == "narrow":
            axis, step = draw(st.integers(0, array.ndim - 1)), draw(st.integers(1, 2))
            start = draw(st.integers(0, array.shape[axis] - 1))
            array = array[(*[slice(None)] * axis, slice(start, None, step))]
            view = view.narrowed(axis, start, array.shape[axis], step)
        else:
            array = np.broadcast_to(array, (2, *(3 if size == 1 else size for size in array.shape)))
            view = view.expanded(array.shape)
    return view, array


@st.composite
def factors(draw, count):
    shape = []
    for _ in range(draw(st.integers(0, 4))):
        shape.append(draw(st.sampled_from([n for n in range(1, count + 1) if count % n == 0])))
        count //= shape[-1]
    return (*shape, count)


@settings(max_examples=math.ceil(150 * EFFORT))
@given(views(), st.data())
def test_a_reshape_is_a_view_exactly_where_numpys_is(pair, data):
    view, array = pair
    np.testing.assert_array_equal(offsets(view), array)
    shape = data.draw(factors(array.size))
    result, expected = view.reshaped(shape), array.reshape(shape)
    assert (result is not None) == np.shares_memory(expected, array)
    if result is not None:
        np.testing.assert_array_equal(offsets(result), expected)


def test_heads_are_split_without_a_copy_at_every_length():
    length = symbol(0, 5)
    heads = dense((length, 12)).narrowed(1, 6, 6).reshaped((length, 2, 3))
    for size in range(6):
        expected = np.arange(size * 12).reshape(size, 12)[:, 6:].reshape(size, 2, 3)
        np.testing.assert_array_equal(offsets(heads, size), expected)


def test_a_reshape_that_holds_for_only_some_lengths_is_refused():
    length = symbol(0, 5)
    assert dense((length, 3)).permuted([1, 0]).reshaped((3 * length,)) is None


def test_a_dynamic_size_repeats_only_while_it_is_one():
    view = dense((symbol(0, 4),)).expanded((4,))
    assert offsets(view, 1).tolist() == [0, 0, 0, 0]
    assert offsets(view, 4).tolist() == [0, 1, 2, 3]
