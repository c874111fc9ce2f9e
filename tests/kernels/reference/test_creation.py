"""What no recording can settle: the contents of empty tensors, and ranges that PyTorch's releases disagree on."""

import numpy as np
import pytest

from tests.builder import MethodBuilder
from tests.kernels.reference.replay import run
from tests.runtime.programs import load


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("aten::empty.out", ([2, 3], None)),
        ("aten::empty_permuted.out", ([2, 3], [1, 0])),
        ("aten::empty_strided.out", ([2, 3], [1, 2])),
        ("aten::new_empty_strided.out", (np.ones(1), [2, 3], [1, 2])),
        ("dim_order_ops::_empty_dim_order.out", ([2, 3], [1, 0])),
    ],
)
def test_empty_tensors_are_zeroed_and_have_their_logical_shape(name, arguments):
    assert run(name, *arguments).tolist() == [[0, 0, 0], [0, 0, 0]]


def test_resize_zeroes_what_it_adds():
    assert run("aten::resize.out", np.array([1, 2, 3]), [2, 2], None).tolist() == [[1, 2], [3, 0]]


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize(
    ("numbers", "pytorch_2_13", "pytorch_2_15"),
    [
        ((-1.5, 5.2, 2), [-1, 1, 3], [-1, 1, 3, 5]),
        ((0, 5, 1.5), [0, 1, 2, 3, 4], [0, 1, 2, 3]),
        ((2.5,), [0, 1], [0, 1, 2]),
    ],
)
def test_an_int64_range_of_fractions_is_as_long_as_its_exporter_made_it(numbers, pytorch_2_13, pytorch_2_15, backend):
    b, name = MethodBuilder(), "aten::arange.start_out" if len(numbers) == 3 else "aten::arange.out"
    for expected in (pytorch_2_13, pytorch_2_15):
        b.output(b.call(name, *numbers, out=b.tensor("int64", (len(expected),))))
    b.output(b.call(name, *numbers, out=b.tensor("int64", (6,), dynamic=True)))
    assert [output.tolist() for output in load(b, backend=backend)()] == [pytorch_2_13, pytorch_2_15, pytorch_2_15]
