"""The Cortex-M operators that no recording from CMSIS-NN has (see tests/data/record_cortex_m.py)."""

import numpy as np
import pytest

import pte
from tests.builder import MethodBuilder, program_bytes
from tests.kernels.reference.replay import run

IMAGE = np.arange(-6, 6, dtype=np.int8).reshape(1, 2, 2, 3)


def results(name, input, expected, *args, **options):
    b = MethodBuilder()
    args = [b.constant(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    out = b.tensor(expected.dtype.name, expected.shape, **options)
    b.call(name, b.input(input.dtype.name, input.shape, **options), *args, out=out)
    b.output(out)
    return [pte.load(program_bytes(b), backend=backend)(input)[0] for backend in ("reference", "auto")]


@pytest.mark.parametrize(
    ("name", "input", "args", "expected"),
    [
        (
            "cortex_m::quantize_per_tensor.out",
            np.float32([0.25, 0.75, -99]),
            (0.5, 3, -128, 127, 1),
            np.int8([3, 5, -128]),
        ),
        ("cortex_m::dequantize_per_tensor.out", np.int8([3, -128]), (0.5, 3, -128, 127, 1), np.float32([0, -65.5])),
        ("cortex_m::minimum.out", IMAGE, (np.int8([0, -9, 4]),), np.minimum(IMAGE, np.int8([0, -9, 4]))),
        ("cortex_m::maximum.out", IMAGE, (np.int8([0, -9, 4]),), np.maximum(IMAGE, np.int8([0, -9, 4]))),
        ("cortex_m::transpose.out", IMAGE, ([3, 0, 2, 1],), IMAGE.transpose(3, 0, 2, 1)),
        (
            "cortex_m::quantized_activation.out",
            np.int8([-128, 0, 127]),
            (np.arange(127, -129, -1, dtype=np.int8),),
            np.int8([127, -1, -128]),
        ),
        (
            "cortex_m::quantized_div.out",
            np.int8([6, -4, 9, 100]),
            (1, np.int8([4, 4, 2, 3]), 2, 10, 5.0),
            np.int8([23, -3, 10, 127]),
        ),
        (
            "cortex_m::pad.out",
            IMAGE[0, 0],
            ([0, 0, 1, 0], [0, 0, 0, 2], 7),
            np.pad(IMAGE[0, 0], [(1, 0), (0, 2)], constant_values=7),
        ),
    ],
)
def test_an_operator_gives_these_bytes(name, input, args, expected):
    for result in results(name, input, expected, *args):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(("order", "axis"), [((0, 1, 2, 3), 1), ((0, 2, 3, 1), 2)])
def test_padding_is_listed_in_the_order_of_memory(order, axis):
    expected = np.pad(IMAGE, [(int(place == axis), 0) for place in range(4)])
    for result in results("cortex_m::pad.out", IMAGE, expected, [0, 1, 0, 0], [0] * 4, 0, dim_order=order):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("ceil_mode", [(), (False,)], ids=["ExecuTorch 1.4", "ExecuTorch 1.6"])
def test_an_average_takes_the_arguments_of_either_exporter(ceil_mode):
    args = [2, 2], [1, 1], [0, 0], *ceil_mode, 0, 2**30, 1, np.zeros(4, np.uint8)
    expected = np.int8([[[[-4, -3]], [[2, 3]]]])
    for result in results("cortex_m::quantized_avg_pool2d.out", IMAGE, expected, *args):
        np.testing.assert_array_equal(result, expected)


def test_floats_and_a_wild_shift_are_refused():
    with pytest.raises(pte.InvalidArgument, match="must be int8, got float32"):
        run("cortex_m::quantized_mul.out", np.float32([1]), 0, np.int8([1]), 0, 0, 2**30, 0)
    with pytest.raises(pte.InvalidArgument, match="shift must be from -31 to 31"):
        run("cortex_m::quantized_mul.out", np.int8([1]), 0, np.int8([1]), 0, 0, 2**30, 40)
