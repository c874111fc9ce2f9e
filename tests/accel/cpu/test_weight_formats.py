"""Layers whose weights stay in 16, 8 or 4 bits equal the reference kernels on the same weights as float32.

The programs hold float32 weights that a format can store exactly, and the backend is handed them in that format.
"""

import math

import numpy as np
import pytest

import pte
from pte.accel.cpu import packing, winograd
from pte.accel.cpu.target import field_type
from pte.core.dtypes import cast, numpy_dtype
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from tests.accel.cpu import layers
from tests.accel.tracing import TAILS, Net, assert_close, native_models, needs_engine, programs

pytestmark = needs_engine

HALVES = ("float16", "bfloat16")
INTEGERS = ("weight_only_int8", "weight_only_int4")
every_format = pytest.mark.parametrize("format", [*HALVES, *INTEGERS])
sixteen_bits = pytest.mark.parametrize("format", HALVES)


class Stored:
    """While it is entered, the net's filters are packed in `format`. `group_depths` are the runs that share a scale."""

    def __init__(self, net, format, group_depths=(math.inf, 1, 3, 8, 32)):
        self.net, self.format, self.group_depths = net, format, group_depths
        self._patches, self._parts, self._packed = pytest.MonkeyPatch(), {}, set()
        self._vector, self._without_factors, self._panels_of = net.weight, packing.without_factors, packing.panels_of

    def __enter__(self):
        patch = self._patches.setattr
        patch(self.net, "weight", lambda *shape: self.weight(shape) if shape[1:] else self._vector(*shape))
        patch(packing, "panels_of", self._note_format)
        if self.format in HALVES:
            patch(packing, "without_factors", self._in_sixteen_bits)
            patch(winograd, "without_factors", self._in_sixteen_bits)
        else:
            patch(packing, "float_weights", self._as_integers)
        return self

    def __exit__(self, error, *_):
        self._patches.undo()
        assert error or self._packed == {self.format}

    def weight(self, shape):
        net, depth = self.net, math.prod(shape[1:])
        if self.format in HALVES:
            floats = np.random.default_rng(net.number(0, 99)).standard_normal(shape) / math.sqrt(depth)
            return self.constant(cast(floats, numpy_dtype(ScalarType[self.format.upper()])))
        top = 2 ** (int(self.format[-1]) - 1)
        count = max(math.ceil(depth / net.pick(*self.group_depths)), 1) if depth == shape[1] else 1
        integers = net.elements(shape, "int8", (-top, top))
        zero_points = net.pick(None, net.elements([shape[0], count], "int8", (-top, top)))
        scales = np.float32(net.elements([shape[0], count], "int8", (-99, 100)) / (99 * top * math.sqrt(depth)))
        group = np.arange(depth) // math.ceil(depth / count)
        offsets = 0 if zero_points is None else zero_points[:, group]
        floats = (np.float32(integers.reshape(-1, depth)) - offsets) * scales[:, group]
        self._parts[floats.tobytes()] = (integers, scales, zero_points)
        return self.constant(floats.reshape(shape))

    def constant(self, floats):
        return self.net.constant(np.float32(floats.tolist()), dim_order=self.net.permutation(floats.ndim))

    def _in_sixteen_bits(self, weight):
        unscaled, factors = self._without_factors(weight)
        return Constant.computed(ScalarType[self.format.upper()], unscaled.shape, np.asarray, unscaled), factors

    def _as_integers(self, target, weight, bias, *layout):
        types = (ScalarType.INT8, ScalarType.FLOAT32, ScalarType.INT8)
        parts = (None if a is None else Constant.of(a, t) for a, t in zip(self._parts[weight.array().tobytes()], types))
        return packing.weight_only(target, int(self.format[-1]), *parts, bias, *layout)

    def _note_format(self, target, format, *args):
        self._packed.add(format)
        return self._panels_of(target, format, *args)


def three_by_three(net, inputs, outputs, sizes):
    image, weight = net.operand([net.size(1, 2), inputs, *sizes]), net.weight(outputs, inputs, 3, 3)
    bias, padding = net.pick(None, net.weight(outputs)), net.number(0, 2)
    return net.call("convolution", image, weight, bias, [1], [padding], [1], False, [0], 1)


def maybe_scaled(net, result, channels):
    """As batch norm scales a convolution, which becomes a factor for each channel."""
    factors = np.float32(net.elements([channels, *[1] * (result.rank - 2)], "int8", (1, 9)) / 7)
    return net.call("mul", result, net.constant(factors)) if net.flag() else result


def test_python_and_the_engine_have_the_same_formats():
    assert list(packing.FORMATS) == list(field_type("weight_format").detail)


@every_format
@programs(6)
def test_linear(net, format):
    net.maybe_specials()
    with Stored(net, format):
        net.check(layers.linear(net, [net.size(*range(1, 15), 25, 0, least=0)]), tolerance=1e-5)


@every_format
@programs(2)
def test_products_cut_into_blocks_and_slices(net, format):
    rows, depth, columns = net.size(1, 4, 13, 97, 211), net.pick(130, 1056, 1501), net.pick(65, 333)
    with Stored(net, format, (math.inf, 32, 100, 700)):
        result = layers.linear(net, [rows], depth, columns)
        if not result.dynamic:
            result = net.call("add", result, net.input(result.shape), 1)
        net.check(net.call(net.pick("relu", "tanh"), result), tolerance=1e-5)


@every_format
def test_a_block_of_few_rows_in_a_sliced_product(format):
    net = Net()
    with Stored(net, format, [100]):
        net.check(layers.linear(net, [13], 1100, 5), tolerance=1e-5)


@every_format
def test_a_window_that_is_sliced_by_its_taps(format):
    net = Net()
    with Stored(net, format):
        image, weight = net.input([1, 600, 7, 9]), net.weight(19, 600, 3, 3)
        net.check(net.call("convolution", image, weight, net.weight(19), [2], [1], [1], False, [0], 1), tolerance=1e-5)


@every_format
@programs(4)
def test_convolution(net, format):
    net.maybe_specials()
    with Stored(net, format):
        # Too few channels for Winograd's method, and too many for a depthwise convolution.
        result = layers.convolution(net, net.pick(1, 1, 3), net.pick(1, 3, 8, 15), net.pick(*TAILS[1:]))
        net.check(maybe_scaled(net, result, result.shape[1]) if format in HALVES else result, tolerance=1e-5)


@every_format
@programs(1)
def test_an_expansion_inside_a_depthwise_convolution(net, format):
    with Stored(net, format):
        assert len(net.check(layers.inverted_residual(net), tolerance=1e-5)) == 1


@sixteen_bits
@programs(3)
def test_transposed_convolution(net, format):
    with Stored(net, format):
        result = layers.transposed(net)
        net.check(maybe_scaled(net, result, result.shape[1]), tolerance=1e-5)


@sixteen_bits
@programs(3)
def test_winograd_convolution_transforms_its_filters_as_it_goes(net, format):
    net.maybe_specials(np.inf, np.nan)
    outputs, sizes = net.pick(16, 25, 70), [net.size(15, 18, least=3), net.size(15, 29, least=3)]
    with Stored(net, format):
        net.check(maybe_scaled(net, three_by_three(net, net.pick(16, 19, 40), outputs, sizes), outputs), tolerance=5e-5)


@sixteen_bits
@programs(1)
def test_winograd_convolution_of_a_volume(net, format):
    net.maybe_specials(np.inf, np.nan)
    with Stored(net, format):
        volume, weight = net.operand([1, 17, 3, 7, 9]), net.weight(19, 17, 3, 3, 3)
        net.check(net.call("convolution", volume, weight, None, [1], [1], [1], False, [0], 1), tolerance=5e-5)


@sixteen_bits
@pytest.mark.parametrize("rows", [1, 13])
def test_every_weight_is_widened_exactly(format, rows):
    net, bits = Net(), np.arange(2**16, dtype=np.uint32)
    weights = np.float32(bits.astype(np.uint16).view(np.float16)) if format == "float16" else (bits << 16).view("f4")
    weights[np.isnan(weights)] = np.nan
    with Stored(net, format):
        program = net.program(net.call("linear", net.input([rows, 1]), net.constant(weights[:, None]), None))
        for label, model in native_models(program, [1]).items():
            assert_close(model(np.ones((rows, 1), np.float32))[0], np.tile(weights, (rows, 1)), 0, label)


@pytest.mark.parametrize(("format", "bits"), [*zip([*HALVES, *INTEGERS], (16, 16, 8, 4))])
def test_weights_take_their_own_width(format, bits):
    net = Net()
    with Stored(net, format, [math.inf]):
        program = pte.Program.load(net.program(layers.linear(net, [3], 512, 256)))
        assert program.memory_requirements(backend="native").weights == pytest.approx(512 * 256 * bits / 8, abs=5000)


@sixteen_bits
def test_winograd_filters_take_their_own_width(format):
    net = Net()
    with Stored(net, format):
        program = pte.Program.load(net.program(three_by_three(net, 64, 64, [20, 20])))
        assert program.memory_requirements(backend="native").weights == pytest.approx(64 * 64 * 9 * 2, abs=2048)
