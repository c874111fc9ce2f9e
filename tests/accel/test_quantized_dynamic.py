"""Native layers that quantize their input at run time, and quantized embeddings, equal the reference kernels."""

import numpy as np
import pytest

import pte
from tests.accel import quantized
from tests.accel.quantized import channel_scales, dynamic_payload, fitted_per_tensor, fitted_per_token, weight_bytes
from tests.accel.tracing import TAILS, THREADS, Net, assert_close, assert_native, native_models, needs_engine, programs

pytestmark = needs_engine

# Far below one step of an activation, so the integers must be the same.
TOLERANCE = 2e-5


def fitted(net, input):
    return net.pick(fitted_per_tensor, fitted_per_token)(net, input)


def check_calls(program, inputs, threads=(1,), tolerance=TOLERANCE):
    models, reference = native_models(program, threads), pte.load(program, backend="reference")
    for input in inputs:
        (expected,) = reference(input)
        for label, model in models.items():
            assert_native(model)
            assert_close(model(input)[0], expected, tolerance, f"{label}, input {input.shape}")


def check_payload(net, bits, depth, groups=None, rows=None, columns=None, threads=(1,)):
    rows, columns = rows or [*net.pick([], [2]), net.pick(*TAILS[:14])], columns or net.pick(*TAILS)
    largest = 2 ** (bits - 1)
    elements = net.elements([columns, depth], "int32", (-largest, largest))
    scales = channel_scales(net, [columns, groups] if groups else [columns], depth, largest)
    options = (net.pick(None, net.elements([columns])), net.pick(1, 1, 2), net.pick(None, (-0.25, np.inf)))
    shapes = [(*rows[:-1], count, depth) for count in (rows[-1], net.number(1, rows[-1]), 1)]
    inputs = [net.elements(shape) + np.float32(net.pick(0, 0, 2, -2)) for shape in shapes]
    check_calls(dynamic_payload(shapes[0], elements, scales, bits, *options), inputs, threads)


def awkward_rows(net, depth):
    """Constant, of one sign, tiny, huge, and symmetric, which makes the zero point a tie."""
    row, ends = net.elements([depth]), np.float32([1, -1, *[0.3] * (depth - 2)])
    plain = [row * 0, row * 0 + 3, abs(row), -abs(row), row * 1e-4, row * 1e-30, row * 1e20]
    return np.float32([*plain, *(ends * size for size in net.elements([20]))])


@programs(15)
def test_rounding_to_a_fitted_range_is_exact(net):
    net.check(fitted(net, net.operand(net.shape(1, empty=False))))


@pytest.mark.parametrize("spelling", ["portable", "xnnpack"])
def test_awkward_rows_are_quantized_as_the_reference_does(spelling):
    net, identity = Net(), np.eye(11, dtype=np.int8)
    rows, ones = awkward_rows(net, 11), np.ones(11, np.float32)
    if spelling == "portable":
        weight = quantized.dequantized_weight(net, identity, ones)
        program = net.program(net.call("linear", fitted_per_token(net, net.input(rows.shape)), weight, None))
    else:
        program = dynamic_payload(rows.shape, identity, ones, 8)
    check_calls(program, [rows], tolerance=0)


@programs(25)
def test_portable_int8_linear(net):
    rows = net.pick([net.size(*TAILS)], net.shape(0, 3, empty=False))
    input = fitted(net, net.operand([*rows, net.pick(*TAILS)]))
    steps = net.check(quantized.int8_linear(net, input, net.pick(*TAILS)), tolerance=TOLERANCE)
    assert not any("quantize" in name for step in steps[:-1] for name in step.operators), steps


@programs(5)
def test_portable_layers_share_an_input_and_absorb_a_residual(net):
    width = net.pick(*TAILS)
    input = net.input([net.size(*TAILS), width])
    rounded = fitted(net, input)
    first, second = (quantized.int8_linear(net, rounded, width) for _ in "ab")
    net.check(net.call("add", first, input, 1), net.call("gelu", second, "none"), tolerance=TOLERANCE)


@programs(15)
def test_xnnpack_int8_linear(net):
    check_payload(net, 8, net.pick(*TAILS))


@programs(20)
def test_int4_linear_with_a_scale_for_each_channel(net):
    check_payload(net, 4, net.pick(*TAILS, 95, 129))


@programs(20)
def test_int4_linear_with_a_scale_for_each_group(net):
    groups = net.number(1, 4)
    check_payload(net, 4, groups * net.pick(32, 64, 96), groups)


@pytest.mark.parametrize(("bits", "depth", "groups"), [(8, 701, None), (4, 701, None), (4, 704, 11)])
@programs(2)
def test_layers_that_threads_share(net, bits, depth, groups):
    check_payload(net, bits, depth, groups, [net.pick(50, 113)], 197, THREADS)


@pytest.mark.parametrize(("bits", "groups"), [(8, None), (4, None), (4, 2)])
def test_the_largest_products_add_up_without_saturating(bits, groups):
    """Every pattern of the two extremes, in four neighbouring weights and in four neighbouring activations."""
    depth, largest = 256, 2 ** (bits - 1)
    is_high = np.arange(16)[:, None] >> np.arange(depth) % 4 & 1
    is_high = np.concatenate([is_high, np.arange(16)[:, None] >> np.arange(depth) // 2 % 4 & 1])
    elements, rows = np.where(is_high, largest - 1, -largest), np.where(is_high, 127, -128)
    # These fix each row's range, so that its numbers are their own integers.
    rows[:, :2] = -128, 127
    program = dynamic_payload(rows.shape, elements, np.ones((32, groups) if groups else 32, np.float32), bits)
    for label, model in native_models(program, [1]).items():
        assert_native(model)
        assert_close(model(np.float32(rows))[0], np.float32(rows @ elements.T), 0, label)


@programs(3)
def test_int4_linear_with_groups_that_are_not_whole_blocks(net):
    check_payload(net, 4, 3 * net.pick(8, 16, 48), 3)


@pytest.mark.parametrize(("bits", "groups"), [(8, None), (4, None), (4, 16)])
def test_a_payloads_weights_stay_packed(bits, groups):
    elements, scales = np.full((64, 512), 2 ** (bits - 1) - 1), np.ones((64, groups) if groups else 64, np.float32)
    for size in weight_bytes(dynamic_payload((1, 512), elements, scales, bits)):
        assert 1 <= size / (elements.size * bits / 8) < 1.2


@pytest.mark.parametrize("fit", [fitted_per_tensor, fitted_per_token])
@programs(3)
def test_a_portable_files_weights_stay_packed(net, fit):
    for size in weight_bytes(net.program(quantized.int8_linear(net, fit(net, net.input([3, 512])), 64))):
        assert 1 <= size / (64 * 512) < 1.1


@pytest.mark.parametrize("bits", [8, 4, 2])
@programs(6)
def test_embedding(net, bits):
    rows = net.pick(1, 7, 40)
    indices = net.operand(net.shape(1, 2), "int64", (0, rows))
    net.check(quantized.embedding(net, bits, indices, rows, net.pick(None, 1, 3), net.pick(4, 12, 32)))


def test_an_embedding_with_a_short_last_group_runs_whole():
    net = Net()
    table, scales, indices = (
        net.constant(net.elements([7, 10], "int8")),
        net.weight(7, 3),
        net.input([5], "int64", (0, 7)),
    )
    result = quantized.call(net, "embedding_byte", table, scales, None, -128, 127, indices, dtype="float32")
    assert [step.backend for step in net.check(result, all_native=False)] == ["reference"]


@pytest.mark.parametrize("bits", [8, 4, 2])
def test_an_embedding_stays_packed_and_checks_its_indices(bits):
    net, rows, width = Net(), 1000, 256
    program = net.program(quantized.embedding(net, bits, net.input([2], "int64", (0, rows)), rows, None, width))
    assert max(weight_bytes(program)) < 1.3 * rows * width * bits / 8
    for model in native_models(program, [1]).values():
        for index in (rows, -1):
            with pytest.raises(pte.InvalidArgument, match=f"index {index} is out of range"):
                model(np.int64([0, index]))
