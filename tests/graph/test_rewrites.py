"""Each rewrite fires on its pattern, and it and its near misses give the results of the file's own instructions.

The rewritten graph runs on NumPy, and on the engine too where there is one.
"""

import numpy as np
import pytest

from tests.accel.cpu import attention, layers
from tests.accel.tracing import Net, programs
from tests.graph.rewriting import rewritten

TO_LAST, TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


@pytest.fixture
def plain():
    return Net()


def number(net, value):
    return net.constant(np.float32(value))


class TestViews:
    def test_copies_and_whole_slices_go(self, plain):
        x = plain.call("clone", plain.input([2, 3]), None)
        x = plain.call("expand_copy", plain.call("slice_copy.Tensor_out", x, 1, 0, 99, 1), [2, 3], False)
        x = plain.call("constant_pad_nd", plain.call("permute_copy", x, [0, -1]), [0, 0], 1)
        assert rewritten(plain, plain.call("neg", x)) == ["neg"]

    def test_a_copy_that_converts_and_a_pad_that_shifts_stay(self, plain):
        x = plain.call("constant_pad_nd", plain.input([2, 3]), [1, -1], 5)
        x = plain.call("_to_copy", plain.call("_to_copy", x, False, None, dtype="int32"), False, None, dtype="float32")
        assert rewritten(plain, x) == ["constant_pad_nd", "_to_copy", "_to_copy"]

    def test_reshapes_join(self, plain):
        x = plain.call("unsqueeze_copy", plain.call("view_copy", plain.input([2, 3, 4]), [6, 4]), 0)
        assert rewritten(plain, plain.call("view_copy", x, [4, 6])) == ["view_copy"]

    def test_a_result_keeps_its_layout_for_as_strided(self, plain):
        turned = plain.call("clone", plain.input([2, 3]), None, dim_order=(1, 0))
        assert "alias_copy" in rewritten(plain, plain.call("as_strided_copy", turned, [4], [1], 0))

    def test_full_like_does_not_read_its_input(self, plain):
        x = plain.call("exp", plain.input([plain.varying(4), 3]))
        assert rewritten(plain, plain.call("full_like", x, 2.5, None)) == ["expand_copy"]


@programs(10)
def test_permutes_join(net):
    x = net.input([2, net.size(3), 4, 2])
    for _ in range(3):
        x = net.call("permute_copy", x, [axis - net.pick(0, 4) for axis in net.permutation(4)])
    assert rewritten(net, x) in ([], ["permute_copy"])


class TestRepeatsAndConstants:
    def test_a_repeat_runs_once_and_unread_work_never(self, plain):
        x = plain.input([3])
        plain.call("sin", x)
        assert rewritten(plain, plain.call("mul", plain.call("exp", x), plain.call("exp", x))) == ["exp", "mul"]

    def test_numbers_that_only_compare_equal_are_not_repeats(self, plain):
        x = plain.input([3])
        assert rewritten(plain, *(plain.call("div.Scalar_out", x, zero) for zero in (0.0, -0.0))) == ["div", "div"]

    def test_reads_of_state_around_a_write_are_not_repeats(self, plain):
        state = plain.state(np.ones(3, np.float32))
        before = plain.call("neg", state)
        plain.write("aten::copy_", state, plain.input([3]), False)
        assert rewritten(plain, before, plain.call("neg", state)) == ["neg", "copy_", "neg"]

    def test_constants_fold(self, plain):
        table = plain.call("cos", plain.call("permute_copy", plain.weight(3, 2), [1, 0]))
        assert rewritten(plain, plain.call("add", plain.input([2, 3]), table, 1)) == ["add"]

    def test_a_constant_that_would_grow_large_does_not_fold(self, plain):
        assert rewritten(plain, plain.call("expand_copy", plain.weight(600), [600, 600], False)) == ["expand_copy"]

    def test_a_chain_that_shares_its_parts_is_cut_into_short_recipes(self, plain):
        x = plain.weight(3)
        for _ in range(60):
            x = plain.call("maximum", x, x)
        assert 0 < len(rewritten(plain, x)) < 60


def hardswish(net, x, shift=3, high=6, divisor=6, alpha=1, gated=None):
    gate = net.call("add", x, number(net, shift), alpha)
    gate = net.call("clamp", net.call("clamp", gate, 0, None), None, high)
    return net.call("div", net.call("mul", gated or x, gate), number(net, divisor))


class TestActivations:
    @pytest.mark.parametrize("order", [1, -1])
    def test_silu(self, plain, order):
        x = plain.input([5, 9])
        assert rewritten(plain, plain.call("mul", *[x, plain.call("sigmoid", x)][::order])) == ["silu"]

    def test_a_gate_on_another_tensor_or_one_that_is_read_again_is_not_silu(self, plain):
        x, y, integers = plain.input([9]), plain.input([9]), plain.input([9], "int8", within=(-4, 4))
        gate = plain.call("sigmoid", x)
        others = [plain.call("mul", a, plain.call("sigmoid", b)) for a, b in ((x, y), (integers, integers))]
        assert "silu" not in rewritten(plain, gate, plain.call("mul", x, gate), *others)

    @pytest.mark.parametrize(("half", "fires"), [(0.5, True), (0.49, False)])
    @pytest.mark.parametrize("form", ["erf", "tanh"])
    def test_gelu_spelled_out(self, plain, form, half, fires):
        x = plain.call("add", plain.input([5, 9]), plain.input([9]), 1)
        inner = plain.call("div.Scalar_out", x, 2**0.5)
        if form == "tanh":
            cube = plain.call("mul.Scalar_out", plain.call("pow.Tensor_Scalar_out", x, 3), 0.044715)
            inner = plain.call("mul", plain.call("add", x, cube, 1), number(plain, (2 / np.pi) ** 0.5))
        gate = plain.call("add.Scalar_out", plain.call(form, inner), 1, 1)
        steps = rewritten(plain, plain.call("mul", plain.call("mul", x, number(plain, half)), gate))
        assert steps == ["add", "gelu"] if fires else "gelu" not in steps

    @staticmethod
    def softplus(net, x, beta=1, threshold=20, divisor=None, linear=None):
        scaled = x if beta == 1 else net.call("mul", x, number(net, beta))
        curve = net.call("log1p", net.call("exp", scaled))
        curve = curve if (divisor or beta) == 1 else net.call("div", curve, number(net, divisor or beta))
        return net.call("where.self_out", net.call("gt.Scalar_out", scaled, threshold), linear or x, curve)

    @pytest.mark.parametrize(("beta", "threshold"), [(1, 20), (3, 0.2), (-0.5, 0)])
    def test_softplus(self, plain, beta, threshold):
        assert rewritten(plain, self.softplus(plain, plain.input([5, 9]), beta, threshold)) == ["softplus"]

    def test_another_divisor_or_another_linear_part_is_not_softplus(self, plain):
        x, y, z = (plain.input([5, 9]) for _ in range(3))
        near = [self.softplus(plain, x, 2, 0.5, divisor=3), self.softplus(plain, y, 1, 0.5, linear=z)]
        assert "softplus" not in rewritten(plain, *near)

    @pytest.mark.parametrize("order", [1, -1])
    @pytest.mark.parametrize(("beta", "threshold", "fires"), [(1, 20, True), (2, 20, False), (1, 0.5, False)])
    def test_mish(self, plain, order, beta, threshold, fires):
        x = plain.input([5, 9])
        gate = plain.call("tanh", self.softplus(plain, x, beta, threshold))
        steps = rewritten(plain, plain.call("mul", *[x, gate][::order]))
        assert steps == (["mish"] if fires else ["softplus", "tanh", "mul"])

    def test_hardswish(self, plain):
        plain.specials = (np.nan, np.inf, -np.inf, 3, -3, 7, -7)
        assert rewritten(plain, hardswish(plain, plain.input([5, 9]))) == ["hardswish"]

    @pytest.mark.parametrize("change", [{"shift": 2}, {"high": 3}, {"divisor": 5}, {"alpha": 2}, {"divisor": [6, 5]}])
    def test_other_numbers_are_not_hardswish(self, plain, change):
        assert "hardswish" not in rewritten(plain, hardswish(plain, plain.input([9, 2]), **change))

    def test_a_gate_on_another_tensor_is_not_hardswish(self, plain):
        assert "hardswish" not in rewritten(plain, hardswish(plain, plain.input([9]), gated=plain.input([9])))

    @pytest.mark.parametrize(("first", "count"), [((-0.5, None), 1), ((0.9, None), 1), ((-0.5, 0.1), 2)])
    def test_a_floor_and_a_ceiling_join(self, plain, first, count):
        x = plain.call("clamp", plain.call("clamp", plain.input([40]), *first), None, 0.5)
        assert rewritten(plain, x) == ["clamp"] * count


def batch_norm(net, x, affine=True):
    channels = x.shape[1]
    weight, bias = (net.weight(channels) if affine else None for _ in range(2))
    variance = net.constant(np.linspace(0.5, 2, channels, dtype=np.float32))
    statistics = (net.weight(channels), variance, 0.1, 1e-3)
    return net.call("_native_batch_norm_legit_no_training", x, weight, bias, *statistics, outs=3)[0]


@programs(10)
def test_batch_norm_folds_into_a_convolution(net):
    layer = net.pick(layers.convolution, layers.depthwise)(net)
    assert rewritten(net, batch_norm(net, layer, net.flag()))[-1] == "convolution"


@programs(10)
def test_scales_and_shifts_fold_into_a_linear_layer(net):
    x = layers.linear(net)
    for _ in range(net.number(1, 3)):
        operand = net.weight(*net.pick([], [1], x.shape[-1:]))
        x = net.call(*net.pick(["mul", x, operand], ["add", x, operand, 1]))
    assert rewritten(net, x)[-1] == "linear"


class TestLayers:
    @pytest.mark.parametrize("bias_shape", [(5,), (1, 5)])
    def test_a_flattened_addmm_is_one_linear_layer(self, plain, bias_shape):
        flat = plain.call("view_copy", plain.input([2, 3, 4]), [6, 4])
        weight = plain.call("permute_copy", plain.weight(5, 4), [1, 0])
        result = plain.call("addmm", plain.weight(*bias_shape), flat, weight, 1, 1)
        assert rewritten(plain, plain.call("view_copy", result, [2, 3, 5])) == ["linear"]

    @pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "int8"])
    def test_mm_with_a_weight_is_a_linear_layer(self, plain, dtype):
        weight = plain.constant(plain.elements([4, 5], dtype))
        assert rewritten(plain, plain.call("mm", plain.input([3, 4], dtype), weight, dtype=dtype)) == ["linear"]

    @pytest.mark.parametrize(("bias_shape", "beta", "alpha"), [((5, 1), 1, 1), ((), 1, 1), ((5,), 2, 1), ((5,), 1, 2)])
    def test_other_forms_of_addmm_stay(self, plain, bias_shape, beta, alpha):
        result = plain.call("addmm", plain.weight(*bias_shape), plain.input([5, 4]), plain.weight(4, 5), beta, alpha)
        assert rewritten(plain, result) == ["addmm"]

    @pytest.mark.parametrize(("columns", "sizes"), [(4, [4, 6]), (0, [50, 0])])
    def test_a_view_that_changes_the_rows_stays_after_the_layer(self, plain, columns, sizes):
        result = plain.call("mm", plain.input([6, 3]), plain.weight(3, columns))
        assert rewritten(plain, plain.call("view_copy", result, sizes)) == ["linear", "view_copy"]

    @pytest.mark.parametrize(("groups", "left"), [(1, []), (2, ["mul", "add"])])
    def test_batch_norm_after_a_transposed_convolution(self, plain, groups, left):
        arguments = (plain.weight(4, 3, 2, 2), None, [2], [0], [1], True, [0], groups)
        layer = plain.call("convolution", plain.input([1, 4, 3, 3]), *arguments)
        assert rewritten(plain, batch_norm(plain, layer)) == ["convolution", *left]

    @pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 1, 1, 1), (1, 1, 1, 1, 1), (3, 3, 3)])
    def test_a_factor_along_another_axis_does_not_fold(self, plain, shape):
        arguments = (plain.weight(3, 3, 1, 1), None, [1], [0], [1], False, [0], 1)
        layer = plain.call("convolution", plain.input([3, 3, 3, 3]), *arguments)
        assert rewritten(plain, plain.call("mul", layer, plain.weight(*shape))) == ["convolution", "mul"]

    def test_a_scaled_shift_or_a_layer_that_is_read_again_does_not_fold(self, plain):
        first, second = (plain.call("mm", plain.input([2, 3]), plain.weight(3, 4)) for _ in range(2))
        results = [plain.call("add", first, plain.weight(4), 2), plain.call("mul", second, plain.weight(4)), second]
        assert rewritten(plain, *results) == ["linear", "linear", "add", "mul"]


@programs(12)
def test_attention_is_one_node(net):
    names = rewritten(net, attention.attention(net))
    assert "attention" in names and not {"bmm", "_softmax", "any"} & set(names)


@programs(30)
def test_near_misses_of_attention_stay_right(net):
    query, keys, values = (net.input([2, 3, 3, 3]) for _ in range(3))
    raw = attention.batched_product(net, query, keys)
    scores = net.pick(
        lambda: attention.masked(net, raw, [3, 3]),
        lambda: net.call("add", raw, net.input([3, 3]), 2),
        lambda: net.call("add", net.input([3, 3]), raw, 1),
        lambda: net.call("mul", raw, net.weight(3)),
        lambda: net.call("mul.Scalar_out", raw, net.pick(0.0, -2.0, np.inf)),
        lambda: net.call("mul.Scalar_out", attention.masked(net, raw, [3, 3]), 0.5),
        lambda: net.call("permute_copy", net.call("mul.Scalar_out", raw, 0.5), net.pick([0, 1, 3, 2], [0, 2, 1, 3])),
        lambda: net.call(
            "view_copy", net.call("add", net.call("view_copy", raw, [6, 9]), net.input([9]), 1), [2, 3, 3, 3]
        ),
    )()
    weights = net.call("_softmax", scores, net.pick(-1, 3, 2), False)
    if net.flag():
        change = net.pick({}, {"fill": 1}, {"limit": 0.0}, {"axis": 2})
        weights = attention.guarded(net, net.pick(scores, raw), weights, **change)
    rewritten(net, attention.batched_product(net, weights, values), *net.pick([], [weights], [scores], [raw]))


BETWEEN_LAYOUT_CHANGES = {
    "unary": lambda net, x: net.call("relu", x),
    "two images": lambda net, x: net.call("sub", x, net.call("tanh", x), 1),
    "constant row": lambda net, x: net.call("mul", x, net.weight(3)),
    "constant image": lambda net, x: net.call("mul", x, net.weight(2, 4, 5, 3)),
    "smaller input": lambda net, x: net.call("add", net.input([5, 1]), x, 1),
    "number": lambda net, x: net.call("mul", x, net.constant(np.float64(2))),
    "cast": lambda net, x: net.call("_to_copy", x, False, None, dtype="float16"),
    "cat": lambda net, x: net.call("cat", [x, net.weight(2, 4, 5, 1), x], -1),
    "slice": lambda net, x: net.call("slice_copy.Tensor_out", x, -2, 1, 5, 2),
    "pad": lambda net, x: net.call("constant_pad_nd", x, [1, 0, 0, 2, 3, 1], 0.5),
}


class TestLayoutChanges:
    @pytest.mark.parametrize("name", BETWEEN_LAYOUT_CHANGES)
    def test_a_change_and_the_change_back_cancel(self, plain, name):
        x = BETWEEN_LAYOUT_CHANGES[name](plain, plain.call("permute_copy", plain.input([2, 3, 4, 5]), TO_LAST))
        names = rewritten(plain, plain.call("permute_copy", x, TO_FIRST))
        assert names.count("permute_copy") == (name == "smaller input")

    @pytest.mark.parametrize("shape", [(2, 4, 5, 3), (2, 1, 1, 1, 3)])
    def test_an_operand_that_is_no_smaller_is_not_moved(self, plain, shape):
        x = plain.call("permute_copy", plain.input([2, 3, 4, 5]), TO_LAST)
        assert rewritten(plain, plain.call("mul", x, plain.input(shape))) == ["permute_copy", "mul"]


class TestState:
    @staticmethod
    def update(net, accumulate=False):
        cache = net.state(net.elements([4, 3]))
        position = net.input([1], "int64", within=(0, 4))
        return cache, net.call("index_put", cache, [position], net.input([1, 3]), accumulate)

    @pytest.mark.parametrize("accumulate", [False, True])
    def test_a_cache_is_updated_in_place(self, plain, accumulate):
        cache, updated = self.update(plain, accumulate)
        result = plain.call("neg", updated)
        plain.write("aten::copy_", cache, updated, False)
        assert rewritten(plain, result, updated) == ["index_put_", "neg"]

    @pytest.mark.parametrize("miss", ["old elements are read", "written again", "never stored"])
    def test_an_update_that_must_stay_a_copy(self, plain, miss):
        cache, updated = self.update(plain)
        read = plain.call("neg", cache if miss == "old elements are read" else updated)
        if miss != "never stored":
            plain.write("aten::copy_", cache, updated, False)
        if miss == "written again":
            plain.write("aten::copy_", cache, read, False)
        assert "index_put" in rewritten(plain, read, plain.call("abs", updated))
