"""The steps that load and store float16 and bfloat16 do so exactly, and round as PyTorch does."""

import numpy as np
import pytest

from pte.accel.cpu import activation
from pte.accel.cpu.formula import Formula, converted, evaluate
from pte.accel.cpu.lowering import language_models, products
from pte.core.dtypes import BFLOAT16, scalar_type_of
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from tests.accel.cpu.attention import batched_product, is_fused
from tests.accel.tracing import INTEGERS, TAILS, Net, assert_native, native_models, needs_engine, programs

pytestmark = needs_engine

FLOAT16, FLOAT32 = np.dtype("float16"), np.dtype("float32")
HALVES = {"float16": FLOAT16, "bfloat16": BFLOAT16}
FLOATS = (FLOAT32, *HALVES.values())
both_types = pytest.mark.parametrize("name", HALVES)


def every_number(name):
    """As float32, in the order of their bits."""
    bits = np.arange(2**16, dtype=np.uint32)
    return np.float32(bits.astype(np.uint16).view(np.float16)) if name == "float16" else (bits << 16).view(np.float32)


def roundings(name):
    """Each number of the type, the midpoint to the next and the floats around that, with what each must round to."""
    finite = np.float64(every_number(name)[: 0x7C00 if name == "float16" else 0x7F80])
    lower, upper = finite, np.append(finite[1:], np.inf)
    middle = np.float32(lower + np.append(np.diff(finite), finite[-1] - finite[-2]) / 2)
    tie = np.where(np.arange(len(finite)) % 2, upper, lower)
    around = [np.nextafter(middle, np.float32(0)), middle, np.nextafter(middle, np.float32(np.inf))]
    given = np.concatenate([lower, *around, [1e-45, np.finfo("f4").max, np.inf, np.nan]])
    expected = np.concatenate([lower, lower, tie, upper, [0, np.inf, np.inf, np.nan]])
    # The NaNs that would round to an infinity, or carry into the sign, if they were taken for numbers.
    nans = np.uint32([0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF]).view(np.float32)
    return np.concatenate([np.float32([*given, *-given]), nans]), np.float32([*expected, *-expected, *[np.nan] * 3])


def assert_gives(net, result, given, expected):
    for label, model in native_models(net.program(result), [1]).items():
        assert_native(model)
        got = np.float32(model(given)[0])
        np.testing.assert_array_equal(got, expected, label)
        assert (np.signbit(got) == np.signbit(expected))[~np.isnan(expected)].all(), label


def cast(net, input, dtype):
    return net.call("_to_copy", input, False, None, dtype=dtype)


@both_types
def test_every_number_is_loaded_exactly(name):
    net, numbers = Net(), every_number(name)
    given = np.arange(2**16, dtype=np.uint16).view(FLOAT16) if name == "float16" else numbers
    assert_gives(net, cast(net, net.input(given.shape, HALVES[name]), FLOAT32), given, numbers)


@both_types
def test_a_store_rounds_to_the_nearest_and_ties_to_even(name):
    net, (given, expected) = Net(), roundings(name)
    assert_gives(net, cast(net, net.input(given.shape), HALVES[name]), given, expected)


@both_types
def test_a_formula_can_round_without_storing(name, monkeypatch):
    monkeypatch.setitem(activation._FUNCTIONS, "aten::floor.out", (f"round_to_{name}",))
    net, (given, expected) = Net(), roundings(name)
    assert_gives(net, net.call("floor", net.input(given.shape)), given, expected)


@both_types
@programs(4)
def test_casts_of_any_layout(net, name):
    net.maybe_specials(np.nan, np.inf, -0.0, 1e-6, 7e4)
    shape = net.pick(net.shape(), [3, 700])
    with np.errstate(over="ignore"):
        narrowed = [cast(net, net.operand(shape, dtype), HALVES[name]) for dtype in (*FLOATS, net.pick(*INTEGERS))]
        net.check(*narrowed, *(cast(net, net.operand(shape, HALVES[name]), d) for d in ("float32", "float64", "bool")))


@both_types
@programs(2)
def test_casts_to_integers(net, name):
    input = cast(net, net.call("mul.Scalar_out", net.operand(net.shape()), 20.0), HALVES[name])
    net.check(*(cast(net, input, dtype) for dtype in INTEGERS))


@programs(8)
def test_a_copy_converts_on_its_way(net):
    net.maybe_specials()
    shape, (source, target) = [int(size) for size in net.pick(net.shape(), [2, 600])], net.permutation(3)[:2]
    state = net.state(np.zeros(shape, FLOATS[target]), saved=False, dim_order=net.permutation(len(shape)))
    net.write("aten::copy_", state, net.operand(net.broadcastable(shape), FLOATS[source]), False)
    net.check(net.call("clone", state, None, dtype=FLOATS[target]))


@programs(4)
def test_an_embedding_converts_on_its_way(net):
    net.maybe_specials()
    rows, (source, target) = net.number(1, 9), net.permutation(3)[:2]
    table, indices = net.operand([rows, net.pick(*TAILS, 600)], FLOATS[source]), net.operand([5], "int64", (0, rows))
    net.check(net.call("embedding", table, indices, -1, False, False, dtype=FLOATS[target]))


@programs(4)
def test_a_scatter_converts_on_its_way(net):
    width, (source, target) = net.pick(*TAILS), net.permutation(3)[:2]
    state = net.state(np.zeros([7, width], FLOATS[target]), saved=False, dim_order=net.permutation(2))
    where = [net.constant(np.int64(net.permutation(7)[:4]))]
    net.write("aten::index_put_", state, where, net.operand([4, width], FLOATS[source]), False)
    net.check(net.call("clone", state, None, dtype=FLOATS[target]))


class Cache:
    """Keys or values [batch, row, head, column] as float32, which a narrower type holds exactly."""

    def __init__(self, net, shape, dtype):
        stored = net.input(shape, dtype, dim_order=net.pick(None, None, net.permutation(4)))
        self.scalar_type, self.floats = scalar_type_of(np.dtype(dtype)), cast(net, stored, FLOAT32)
        if dtype == "int8":
            self.zero_points = net.elements([*shape[:3], 1], "int8", (-128, 128))
            self.scales = np.float32(0.5 ** net.elements([*shape[:3], 1], "int8", (6, 10)))
            # Scales that were all equal would become a part of the attention's own.
            self.scales[:, 0] = 0.5**10
            centered = net.call("sub", self.floats, net.constant(np.float32(self.zero_points)), 1)
            self.floats = net.call("mul", centered, net.constant(self.scales))

    def narrowed(self, builder, view):
        """`view` is [batch, head, row, column], with as many rows as are visible."""
        if self.scalar_type is not ScalarType.INT8:
            return converted(builder, view, self.scalar_type)
        scales, zero_points = (
            builder.constant(Constant.of(array, scalar_type_of(array.dtype)))
            .permuted([0, 2, 1, 3])
            .narrowed(2, 0, view.shape[2])
            for array in (self.scales, self.zero_points)
        )
        formula = Formula("add", (Formula("divide", (view, scales)), zero_points), 1.0)
        return products.QuantizedRows(
            evaluate(builder, formula, ScalarType.FLOAT32, view.shape, ScalarType.INT8), scales, zero_points
        )


def check_attention(net, result, caches):
    """The reference kernels get the keys and values as float32, and the attention step in their own types."""
    emit, calls = products.emit_attention, []

    def emit_narrowed(builder, query, *views, **options):
        calls.append(views)
        return emit(builder, query, *(c.narrowed(builder, v) for c, v in zip(caches, views)), *views[2:], **options)

    with pytest.MonkeyPatch.context() as patches:
        for module in (language_models, products):
            patches.setattr(module, "emit_attention", emit_narrowed)
        steps = net.check(result, tolerance=1e-5)
    assert calls
    return steps


every_cache = pytest.mark.parametrize("dtype", [*HALVES.values(), "int8"], ids=[*HALVES, "int8"])


@every_cache
@programs(6)
def test_attention_over_narrow_caches(net, dtype):
    batch, key_heads, length, size = net.pick(1, 2), net.pick(1, 3), net.pick(*TAILS[4:], 150), net.pick(*TAILS, 130)
    rows, masking = net.pick(1, 1, 2, 5, length), net.pick("causal", "mask", "none")
    caches = [Cache(net, [batch, length, key_heads, size], d) for d in (dtype, net.pick(dtype, dtype, dtype, FLOAT32))]
    query = net.operand([batch, rows, key_heads * net.pick(1, 3), size])
    start = net.integer("aten::_local_scalar_dense", net.input([1], "int64", (0, length - rows + 1)))
    options = (net.input([rows, length]) if masking == "mask" else None, 0.0, masking == "causal", None)
    check_attention(
        net, net.call("llama::custom_sdpa.out", query, *(c.floats for c in caches), start, *options), caches
    )


@every_cache
@programs(2)
def test_attention_over_narrow_keys_and_values_of_two_sizes(net, dtype):
    length, depth, value_depth = (net.pick(*TAILS[1:]) for _ in range(3))
    keys, values = (Cache(net, [1, length, 1, size], dtype) for size in (depth, value_depth))
    turned = net.call("permute_copy", keys.floats, [0, 2, 3, 1])
    weights = net.call("_softmax", batched_product(net, net.input([1, 1, net.pick(1, 7), depth]), turned), -1, False)
    result = batched_product(net, weights, net.call("permute_copy", values.floats, [0, 2, 1, 3]))
    assert is_fused(check_attention(net, result, [keys, values]))
