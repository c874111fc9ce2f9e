"""Quantized layers and RMS norm are recognised, and they and their near misses give the file's own results."""

from dataclasses import replace

import numpy as np
import pytest

from tests.accel import quantized
from tests.accel.norms import rms_norm
from tests.accel.quantized import Coding, dequantized_weight, fitted_per_tensor, fitted_per_token, int8_weight
from tests.accel.tracing import Net
from tests.graph.rewriting import rewritten

CODING, BYTES = Coding(0.02, 7), (-128, 128)
QUANTIZE, DEQUANTIZE = "quantize_per_tensor", "dequantize_per_tensor"


@pytest.fixture
def plain():
    return Net()


def dequantized(net, *shape):
    return CODING.dequantize(net, net.input(shape, "int8", BYTES))


def square_weight(net, *window, **options):
    integers = net.elements([4, 4, *window], "int8", BYTES)
    return dequantized_weight(net, integers, quantized.channel_scales(net, [4], 4), **options)


def convolved(net, input, weight, transposed=False):
    return net.call("convolution", input, weight, None, [1], [1], [1], transposed, [0], 1)


class TestQuantizingAgain:
    def test_alike_changes_nothing(self, plain):
        assert rewritten(plain, CODING.quantize(plain, CODING.rounded(plain, plain.input([99])))) == [QUANTIZE]

    @pytest.mark.parametrize("change", [{"scale": 0.03}, {"zero": 8}, {"high": 50}])
    def test_otherwise_stays(self, plain, change):
        result = replace(CODING, **change).quantize(plain, CODING.rounded(plain, plain.input([99])))
        assert rewritten(plain, result) == [QUANTIZE, DEQUANTIZE, QUANTIZE]

    def test_bytes_that_may_be_outside_a_narrow_range_are_still_clamped(self, plain):
        narrow = replace(CODING, low=-50, high=50)
        result = narrow.quantize(plain, narrow.dequantize(plain, plain.input([99], "int8", BYTES)))
        assert rewritten(plain, result) == [DEQUANTIZE, QUANTIZE]

    @pytest.mark.parametrize("clamp", [["relu"], ["hardtanh", -0.333, 0.777], ["clamp", 5.0, None]])
    def test_a_clamp_in_between_comes_first(self, plain, clamp):
        clamped = plain.call(clamp[0], CODING.rounded(plain, plain.input([99])), *clamp[1:])
        assert rewritten(plain, CODING.quantize(plain, clamped)) == [clamp[0], QUANTIZE]

    def test_a_clamp_stays_behind_bytes_that_others_read(self, plain):
        first = CODING.quantize(plain, plain.input([99]))
        second = CODING.quantize(plain, plain.call("relu", CODING.dequantize(plain, first)))
        assert rewritten(plain, first, second) == [QUANTIZE, DEQUANTIZE, "relu", QUANTIZE]

    def test_views_move_bytes(self, plain):
        moved = plain.call("view_copy", plain.call("permute_copy", dequantized(plain, 2, 3), [1, 0]), [6])
        assert rewritten(plain, moved) == ["permute_copy", "view_copy", DEQUANTIZE]


class TestStaticLayers:
    @pytest.mark.parametrize("seed", range(16))
    def test_linear_in_each_spelling(self, seed):
        net = Net(seed)
        assert rewritten(net, quantized.int8_linear(net, dequantized(net, 3, 4), 4)) == ["quantized_linear"]

    def test_convolution(self, plain):
        result = convolved(plain, dequantized(plain, 1, 4, 5, 5), int8_weight(plain, 4, 4, 3, 3))
        assert rewritten(plain, result) == ["quantized_convolution"]

    def test_a_transposed_convolution_is_not_taken_for_a_plain_one(self, plain):
        result = convolved(plain, dequantized(plain, 1, 4, 5, 5), square_weight(plain, 3, 3), transposed=True)
        assert "quantized_convolution" not in rewritten(plain, result)

    @pytest.mark.parametrize(
        "weight",
        [
            lambda net: square_weight(net, axis=1),
            lambda net: square_weight(net, zero_points=np.int64([0, 0, 3, 0])),
            lambda net: dequantized_weight(net, np.eye(4, dtype=np.int8), np.ones(4), zero_points=np.full(4, 2)),
            lambda net: CODING.dequantize(net, net.constant(net.elements([4, 4], "int8"))),
            lambda net: Coding(0.1, 0, 0, 255, "uint8").dequantize(net, net.constant(np.full((4, 4), 200, np.uint8))),
            lambda net: net.weight(4, 4),
        ],
        ids=["scales along the depth", "one zero point", "equal zero points", "asymmetric", "unsigned", "floats"],
    )
    def test_other_weights_make_a_float_layer(self, plain, weight):
        result = plain.call("linear", dequantized(plain, 3, 4), weight(plain), None)
        assert rewritten(plain, result) == [DEQUANTIZE, "linear"]

    @pytest.mark.parametrize(("bias", "beta", "alpha"), [([4], 2, 1), ([4], 1, 2), ([3, 4], 1, 1)])
    def test_addmm_that_is_no_linear_layer(self, plain, bias, beta, alpha):
        operands = (plain.weight(*bias), dequantized(plain, 3, 4), square_weight(plain, axis=1))
        assert "quantized_linear" not in rewritten(plain, plain.call("addmm", *operands, beta, alpha))

    def test_a_zero_point_that_no_byte_holds(self, plain):
        input = Coding(0.02, 200).dequantize(plain, plain.input([1, 4, 5, 5], "int8", BYTES))
        assert rewritten(plain, convolved(plain, input, square_weight(plain, 3, 3))) == [DEQUANTIZE, "convolution"]

    def test_a_weight_that_changes_between_calls(self, plain):
        weight = Coding(0.01, 0).dequantize(plain, plain.input([4, 4], "int8", BYTES))
        assert rewritten(plain, plain.call("linear", dequantized(plain, 3, 4), weight, None)) == [
            DEQUANTIZE,
            DEQUANTIZE,
            "linear",
        ]


class TestDynamicLayers:
    @pytest.mark.parametrize("fit", [fitted_per_tensor, fitted_per_token])
    def test_linear_behind_a_view_that_joins_rows(self, plain, fit):
        rows = plain.call("view_copy", fit(plain, plain.input([2, 3, 4])), [6, 4])
        assert rewritten(plain, plain.call("linear", rows, square_weight(plain), None))[-1] == "dynamic_linear"

    def test_a_view_that_cuts_tokens_keeps_their_ranges(self, plain):
        rows = plain.call("view_copy", fitted_per_token(plain, plain.input([3, 8])), [6, 4])
        result = plain.call("linear", rows, square_weight(plain), None)
        assert rewritten(plain, result) == ["round_to_int8", "view_copy", "linear"]

    @pytest.mark.parametrize(
        "fit",
        [
            lambda net, input: fitted_per_tensor(net, input, (-64, 63)),
            lambda net, input: fitted_per_token(net, input, (-127, 127)),
            lambda net, input: fitted_per_token(net, input, fitted_to=net.input(input.shape)),
        ],
        ids=["seven bits", "a narrow range", "another tensor's range"],
    )
    def test_other_ranges_stay_as_they_are(self, plain, fit):
        result = plain.call("linear", fit(plain, plain.input([3, 4])), square_weight(plain), None)
        assert not {"dynamic_linear", "round_to_int8"} & set(rewritten(plain, result))


class TestTorchao:
    @pytest.mark.parametrize("seed", range(4))
    def test_rounding_each_token(self, seed):
        net = Net(seed)
        result = quantized.fitted_by_torchao(net, net.input([net.varying(3), 4, 4]), net.pick(2.0**-126, 0.1))
        assert rewritten(net, result, net.call("linear", result, square_weight(net), None))[0] == "round_to_int8"

    @pytest.mark.parametrize(
        "change",
        [
            lambda net: {"steps": 254},
            lambda net: {"least": -127},
            lambda net: {"axis": 0},
            lambda net: {"least_scale": -1.0},
            lambda net: {"fitted_to": net.input([4, 4])},
        ],
    )
    def test_other_roundings_stay(self, plain, change):
        result = quantized.fitted_by_torchao(plain, plain.input([4, 4]), **change(plain))
        assert "amin" in rewritten(plain, plain.call("linear", result, square_weight(plain), None))

    @pytest.mark.parametrize(
        ("bits", "groups", "group_depth", "is_symmetric", "is_on_integers"),
        [
            (4, 2, 32, True, True),
            (4, 1, 9, True, True),
            (8, 1, 9, True, True),
            (8, 2, 32, True, False),
            (4, 2, 16, True, False),
            (4, 2, 32, False, False),
        ],
    )
    def test_which_dynamic_layers_multiply_integers(
        self, plain, bits, groups, group_depth, is_symmetric, is_on_integers
    ):
        input = quantized.fitted_by_torchao(plain, plain.input([3, groups * group_depth]))
        weight = quantized.torchao_weight(plain, bits, 5, groups, group_depth, is_symmetric)
        expected = ["dynamic_linear"] if is_on_integers else ["round_to_int8", "linear"]
        assert rewritten(plain, plain.call("linear", input, weight, None)) == expected


class TestRmsNorm:
    @pytest.mark.parametrize("seed", range(8))
    def test_in_each_spelling_with_its_weight(self, seed):
        net = Net(seed)
        result = net.call("mul", rms_norm(net, net.input([3, 5]), eps=0.5), net.weight(5))
        assert rewritten(net, result) == ["rms_norm"]

    @pytest.mark.parametrize(
        "change",
        [
            lambda net, x: {"axes": [0]},
            lambda net, x: {"axes": [0, 1]},
            lambda net, x: {"keepdim": False},
            lambda net, x: {"eps": 0.5, "alpha": 2},
            lambda net, x: {"eps": net.constant(np.float32([[1], [2], [3], [4]]))},
            lambda net, x: {"root": "sqrt"},
            lambda net, x: {"squared": net.call("pow.Tensor_Scalar_out", x, 4)},
            lambda net, x: {"squared": net.call("mul", *[net.input(x.shape)] * 2)},
        ],
    )
    def test_near_misses_stay(self, plain, change):
        input = plain.input([4, 4])
        assert "rms_norm" not in rewritten(plain, rms_norm(plain, input, **change(plain, input)))

    @pytest.mark.parametrize("shape", [(4, 1), (4, 4), (1,)])
    def test_a_factor_that_is_no_weight_stays_outside(self, plain, shape):
        result = plain.call("mul", rms_norm(plain, plain.input([4, 4])), plain.weight(*shape))
        assert rewritten(plain, result) == ["rms_norm", "mul"]

    def test_a_norm_that_others_read_keeps_its_weight_outside(self, plain):
        norm = rms_norm(plain, plain.input([4, 4]))
        assert rewritten(plain, norm, plain.call("mul", norm, plain.weight(4))) == ["rms_norm", "mul"]
