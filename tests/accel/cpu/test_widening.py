"""A program in float16 or bfloat16 runs on the engine as its float32 twin does, and rounds where the file must."""

import numpy as np
import pytest

import pte
from tests.accel.cpu import attention, layers
from tests.accel.halves import FLOAT32, ONE_ROUNDING, both_types, rounded, twins
from tests.accel.norms import rms_norm
from tests.accel.tracing import (
    ISAS,
    Net,
    assert_close,
    assert_native,
    engine_steps,
    load_native,
    needs_engine,
    programs,
)

pytestmark = needs_engine


def check_against_twin(net, half, *outputs):
    """The results are the twin's, rounded once. Returns the engine's steps for the twin and for the program."""
    wide, narrow = twins(net, half, *outputs)
    model, reference = load_native(narrow, net.pick(*ISAS), net.pick(1, 3)), pte.load(wide, backend="reference")
    assert_native(model)
    for inputs in net.calls():
        inputs = [rounded(array, half) for array in inputs]
        expected = reference(*(np.float32(a) if a.dtype == np.float16 else a for a in inputs))
        for got, wanted in zip(model(*inputs), expected, strict=True):
            assert_close(got, rounded(np.float32(got), half), 0)
            assert_close(np.float32(got), wanted, ONE_ROUNDING[half])
    return engine_steps(wide), engine_steps(narrow)


def check_against_reference(net, half, *outputs, but=(), calls=None, all_native=True):
    """To the last bit. Returns the model."""
    _, narrow = twins(net, half, *outputs, but=but)
    model, reference = load_native(narrow, ISAS[-1]), pte.load(narrow, backend="reference")
    for inputs in calls or net.calls():
        inputs = [a if meta.scalar_type is FLOAT32 else rounded(a, half) for a, meta in zip(inputs, input_metas(model))]
        for got, wanted in zip(model(*inputs), reference(*inputs), strict=True):
            assert_close(got, wanted, 0)
    if all_native:
        assert_native(model)
    return model


def input_metas(model):
    meta = model.method_meta("forward")
    return map(meta.input_tensor_meta, range(meta.num_inputs))


def cast(net, input):
    return net.call("_to_copy", input, False, None, dtype="float32")


def normalized_convolution(net):
    layer = net.pick(layers.convolution, layers.depthwise, layers.transposed)(net)
    channels = layer.shape[1]
    statistics = (net.weight(channels), net.constant(np.linspace(0.5, 2, channels, dtype=np.float32)), 0.1, 1e-3)
    parameters = (net.weight(channels), net.weight(channels), *statistics)
    return net.call("relu", net.call("_native_batch_norm_legit_no_training", layer, *parameters, outs=3)[0])


def gated_layer(net):
    x, weight = net.operand([net.size(1, 20), 33]), net.call("permute_copy", net.weight(17, 33), [1, 0])
    hidden = net.call("addmm", net.weight(17), x, weight, 1, 1)
    return net.call("mul", hidden, net.call("sigmoid", hidden))


def scaled_rms_norm(net):
    return net.call("mul", rms_norm(net, net.operand([net.size(3), 40]), eps=2.0**-10), net.weight(40))


def rotary(net):
    x, cos, sin = (net.input([5, 16]) for _ in range(3))
    first, second = (net.call("slice_copy.Tensor_out", x, -1, start, start + 8, 1) for start in (0, 8))
    turned = net.call("mul", net.call("cat", [net.call("neg", second), first], -1), sin)
    return net.call("add", net.call("mul", x, cos), turned, 1)


def typed_sum(net):
    return net.call(
        "sum.IntList_out", net.call("exp", net.operand([3, net.size(70)])), [1], False, None, dtype="float32"
    )


@both_types
@pytest.mark.parametrize(
    "build", [normalized_convolution, gated_layer, scaled_rms_norm, rotary, typed_sum, attention.attention]
)
@programs(3)
def test_the_same_kernels_run_as_in_float32(net, half, build):
    wide, narrow = check_against_twin(net, half, build(net))
    assert [step for step in narrow if step not in ("copy", "elementwise")] == [
        step for step in wide if step not in ("copy", "elementwise")
    ]


@both_types
@programs(4)
def test_casts_are_a_part_of_an_elementwise_step(net, half):
    x, y = net.input([70]), net.input([70])
    _, steps = check_against_twin(net, half, net.call("mul", net.call("tanh", x), net.call("neg", y)))
    assert steps == ["elementwise"]


@both_types
@pytest.mark.parametrize("build", [layers.linear, layers.convolution, layers.depthwise])
@programs(2)
def test_a_layer_rounds_the_activation_that_the_exporter_casts_back(net, half, build):
    widened = cast(net, build(net))
    activated = net.call("tanh", widened)
    result = cast(net, cast(net, activated))
    wide, narrow = twins(net, half, result, but=[widened, activated, result])
    inputs = [rounded(array, half) for array in next(net.calls())]
    (got,) = load_native(narrow, net.pick(*ISAS))(*inputs)
    assert_close(got, np.float32(rounded(got, half)), 0)
    assert_close(got, pte.load(wide, backend="reference")(*map(np.float32, inputs))[0], ONE_ROUNDING[half])
    assert engine_steps(narrow).count("elementwise") == 1


@both_types
def test_gelu_is_recognised_by_its_rounded_coefficients(half):
    net = Net()
    x = layers.linear(net, [3], 8, 8)

    def times(y, factor):
        return net.call("mul", y, net.constant(np.float32(factor)))

    cubic = net.call("add", x, times(net.call("pow.Tensor_Scalar_out", x, 3), 0.044715), 1)
    gate = net.call("add.Scalar_out", net.call("tanh", times(cubic, np.sqrt(2 / np.pi))), 1, 1)
    _, narrow = twins(net, half, net.call("mul", times(x, 0.5), gate))
    model, inputs = load_native(narrow, ISAS[-1]), [rounded(array, half) for array in next(net.calls())]
    assert any({"aten::linear.out", "aten::tanh.out"} <= set(step.operators) for step in model.explain())
    assert_close(model(*inputs)[0], pte.load(narrow, backend="reference")(*inputs)[0], 6 * ONE_ROUNDING[half])


@both_types
@programs(3)
def test_branches_and_loops(net, half):
    x, y = net.input([4, 5]), net.call("neg", net.input([4, 5]))
    chosen = net.choose(net.input([1], "bool"), lambda: net.call("add", x, y, 1), lambda: net.call("mul", x, y))
    carried = net.repeat(3, lambda carry: net.call("mul", carry, y), chosen)
    check_against_reference(net, half, carried, net.call("maximum", x, y))


@both_types
def test_an_explicit_cast_rounds_and_overflows(half):
    net = Net()
    x = net.input([4])
    narrowed = cast(net, x)
    lost = net.call("sub", x, narrowed, 1)
    given = np.float32([0.1, 1 + 2**-12, 7e4, 3.4e38])
    model = check_against_reference(net, half, lost, but=[x, lost], calls=[[given]])
    assert model(given)[0][[1, 3]].tolist() == [2**-12, -np.inf]
    assert len(model.explain()) == 1


@both_types
@programs(3)
def test_state_is_rounded_in_each_call(net, half):
    total = net.state(np.zeros(40, np.float32))
    net.write("aten::copy_", total, net.call("add", total, net.input([40]), 1), False)
    check_against_reference(net, half, net.call("mul", total, total), calls=[[net.elements([40])] for _ in range(5)])


DECISIONS = {
    "tensor": lambda net, x: net.call("eq.Tensor_out", x, net.constant(x.example)),
    "number": lambda net, x: net.call("ge.Scalar_out", x, 100.1),
    "integers": lambda net, x: net.call("eq.Tensor_out", x, net.constant(np.int32(x.example))),
    "floor": lambda net, x: net.call("floor", x),
    "remainder": lambda net, x: net.call("remainder.Scalar_out", x, 0.7),
    "floor division": lambda net, x: net.call("floor_divide.Scalar_out", x, 1.1),
    "quotient": lambda net, x: net.call("div.out_mode", x, net.constant(np.full(x.shape, 1.1, "f4")), "trunc"),
    "cast": lambda net, x: net.call("_to_copy", x, False, None, dtype="int32"),
    "overflow": lambda net, x: net.call("isinf", net.call("mul.Scalar_out", x, 64)),
    "argmax": lambda net, x: net.call("argmax", net.call("tanh", x), 0, False),
}


@both_types
@pytest.mark.parametrize("name", DECISIONS)
def test_a_decision_sees_the_files_own_digits(half, name):
    net, given = Net(), rounded(np.linspace(0, 3000, 4001, dtype=np.float32) ** 2 / 3000, half)
    x = net.call("mul.Scalar_out", net.input(given.shape), 0.9)
    x = type(x)(x.slot, np.float32(rounded(np.float32(given) * np.float32(0.9), half)))
    check_against_reference(net, half, DECISIONS[name](net, x), calls=[[np.float32(given)]])


@both_types
def test_constants_are_computed_in_the_files_types(half):
    net = Net()
    steps = cast(net, net.call("arange.start_out", 0, 300, 1, dtype="int64"))
    positions = net.call("mul.Scalar_out", net.call("add.Scalar_out", steps, 0.5, 1), 0.7)
    fractions = net.call("sub", positions, net.call("floor", positions), 1)
    check_against_reference(net, half, net.call("mul", net.input([300]), fractions))


@both_types
def test_a_kernel_that_depends_on_the_type_gets_it(half):
    net = Net()
    x = net.call("mul.Scalar_out", net.input([9]), 0.9)
    check_against_reference(net, half, net.call("neg", net.call("nextafter", x, net.input([9]))), all_native=False)


@both_types
@programs(5)
def test_movement_is_not_widened(net, half):
    net.maybe_specials()
    joined = net.call("cat", [net.operand([3, 5]), net.call("flip", net.operand([2, 5]), [0])], 0)
    picked = net.call("index_select", joined, 0, net.input([4], "int64", (0, 5)))
    wide, narrow = check_against_twin(net, half, net.call("permute_copy", picked, [1, 0]))
    assert narrow == wide


def scaled_convolution(net):
    layer = net.call(
        "convolution", net.input([1, 512, 2, 2]), net.weight(512, 512, 1, 1), None, [1], [0], [1], False, [0], 1
    )
    return net.call("mul", layer, net.weight(512, 1, 1))


WEIGHTS = {
    "linear": lambda net: net.call("mm", net.input([2, 512]), net.call("permute_copy", net.weight(512, 512), [1, 0])),
    "transposed": lambda net: net.call("mm", net.input([2, 512]), net.weight(512, 512)),
    "scaled": scaled_convolution,
    "table": lambda net: net.call(
        "tanh", net.call("embedding", net.weight(1024, 512), net.input([3], "int64", (0, 9)), -1, False, False)
    ),
}


@both_types
@pytest.mark.parametrize("name", WEIGHTS)
def test_weights_stay_in_sixteen_bits(half, name, monkeypatch):
    # The float32 twin's weights fit 16 bits, and would be packed in them too.
    monkeypatch.setattr("pte.accel.cpu.packing.exact_form", lambda weight: None)
    net = Net()
    wide, narrow = map(pte.Program.load, twins(net, half, WEIGHTS[name](net)))
    sizes = [program.memory_requirements(backend="native") for program in (wide, narrow)]
    assert sizes[1].weights + sizes[1].method <= (sizes[0].weights + sizes[0].method) / 2 + 8192


@both_types
def test_large_operands_are_widened_one_at_a_time(half):
    net = Net()
    x = net.input([2, 1, 400])
    for _ in range(3):
        x = net.call("mul.Scalar_out", net.call("bmm", x, net.weight(2, 400, 400)), 20.0)
    check_against_twin(net, half, x)
    sizes = pte.Program.load(net.program(x)).memory_requirements(backend="native")
    assert sizes.weights + sizes.method < 1.1 * 2 * 400 * 400 * 4


def attend_to_caches(net, way, length):
    """One position's attention. Keys and values are [1, length, 2, 16]."""
    query, *new = (net.input([1, 1, 2, 16]) for _ in "qkv")
    caches, position = [net.state(net.elements([1, length, 2, 16])) for _ in "kv"], net.input([1], "int64", (0, 9))
    start = net.integer("aten::_local_scalar_dense", position)
    if way == "one operator":
        return net.call("llama::sdpa_with_kv_cache.out", query, *new, *caches, start, 1, None, 0.0, True, None)
    if way == "custom":
        for rows, cache in zip(new, caches):
            net.call("llama::update_cache.out", rows, cache, start)
        return net.call("llama::custom_sdpa.out", query, *caches, start, None, 0.0, True, None)
    updated = [net.call("index_put", cache, [None, position], rows, False) for rows, cache in zip(new, caches)]
    query, keys, values = (
        net.call("permute_copy", x, axes)
        for x, axes in zip((query, *updated), ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
    )
    weights = net.call("_softmax", attention.scaled_scores(net, query, keys), -1, False)
    result = attention.batched_product(net, weights, values)
    for cache, elements in zip(caches, updated):
        net.write("aten::copy_", cache, elements, False)
    return result


@both_types
@pytest.mark.parametrize("way", ["one operator", "custom", "products"])
@programs(1)
def test_attention_reads_a_cache_in_sixteen_bits(net, half, way):
    length = 1000
    result = attend_to_caches(net, way, length)
    wide, narrow = check_against_twin(net, half, result)
    assert "attention" in narrow and len(narrow) <= len(wide) + 4
    # The caches, and for products a copy of each.
    room = 2 * length * 32 * 2 * (2 if way == "products" else 1)
    sizes = pte.Program.load(net.program(result)).memory_requirements(backend="native")
    assert sum(sizes.planned) + sizes.method < room + 4096


@both_types
def test_attention_reads_a_cast_of_a_cache_as_it_was_then(half):
    net = Net()
    cache, query, new = net.state(net.elements([1, 4, 1, 8])), net.input([1, 1, 1, 8]), net.input([1, 4, 1, 8])
    before = cast(net, cache)
    net.write("aten::copy_", cache, new, False)
    result = net.call("llama::custom_sdpa.out", query, before, before, 0, None, 0.0, True, None)
    check_against_reference(net, half, result, but=[before])


@both_types
def test_a_trace_has_the_files_types(half):
    net = Net()
    _, narrow = twins(net, half, net.call("_softmax", layers.linear(net, [3], 8, 8), -1, False))
    inputs = [rounded(array, half) for array in next(net.calls())]
    got, expected = (pte.load(narrow, backend=backend).trace(*inputs) for backend in ("native", "reference"))
    assert len(got) >= 2
    for name, array in got.items():
        assert_close(array, expected[name], 4 * ONE_ROUNDING[half])
        assert_close(array, rounded(np.float32(array), half), 0)
