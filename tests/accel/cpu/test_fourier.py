"""Native Fourier transforms equal the reference kernels, which are NumPy's."""

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, native_models, needs_engine, programs

pytestmark = needs_engine

# Each radix, primes that take Bluestein's way, and twice those, which real transforms halve.
LENGTHS = (1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 16, 17, 26, 34, 45, 64, 77, 97, 120, 400)


def signals(net):
    """A shape, and some of its axes."""
    shape = [net.size(1, 2, 3, 5, 9, 17) for _ in range(net.number(1, 3))]
    dims = [axis - net.pick(0, len(shape)) for axis in net.permutation(len(shape))[: net.pick(1, 1, 2, 3)]]
    shape[dims[-1]] = net.size(*LENGTHS)
    return shape, dims


def spectrum(net, shape):
    return net.call("view_as_complex_copy", net.operand([*shape, 2]))


def check_complex(net, *results):
    net.check(*(net.call("view_as_real_copy", result) for result in results), tolerance=2e-6)


@programs(15)
def test_real_to_complex(net):
    shape, dims = signals(net)
    check_complex(net, net.call("_fft_r2c", net.operand(shape), dims, net.number(0, 2), net.pick(True, True, False)))


@programs(12)
def test_complex_to_complex(net):
    shape, dims = signals(net)
    check_complex(net, net.call("_fft_c2c", spectrum(net, shape), dims, net.number(0, 2), net.flag()))


@programs(15)
def test_complex_to_real_of_any_length(net):
    shape, dims = signals(net)
    length = net.pick(max(2 * shape[dims[-1]] - 2, 1), 2 * shape[dims[-1]] - 1, net.pick(*LENGTHS))
    net.check(net.call("_fft_c2r", spectrum(net, shape), dims, net.number(0, 2), length), tolerance=2e-6)


@pytest.mark.parametrize("shape", [(0, 8), (70, 512), (3, 10_007)], ids=str)
def test_no_lines_many_lines_and_long_ones(shape):
    net = Net()
    check_complex(net, net.call("_fft_r2c", net.input(shape), [1], 0, True))


def test_a_line_that_is_not_finite_leaves_the_others_alone():
    net = Net()
    input = net.input([9, 34])
    program = net.program(net.call("view_as_real_copy", net.call("_fft_r2c", input, [1], 0, True)))
    spoilt = input.example.copy()
    spoilt[2, 5], spoilt[7, 0] = np.nan, np.inf
    for model in native_models(program, [1]).values():
        clean, got = (np.asarray(model(lines)[0]) for lines in (input.example, spoilt))
        np.testing.assert_array_equal(np.delete(got, [2, 7], 0), np.delete(clean, [2, 7], 0))
        assert not np.isfinite(got[[2, 7]]).all(-1).any()


def test_an_empty_signal_is_an_error():
    net = Net()
    program = net.program(net.call("_fft_r2c", net.input([2, net.varying(8, least=0)]), [1], 0, True))
    for model in native_models(program, [1]).values():
        with pytest.raises(pte.InvalidArgument, match="an empty signal has no transform"):
            model(np.zeros((2, 0), np.float32))
