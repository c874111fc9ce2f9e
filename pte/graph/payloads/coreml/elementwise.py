"""MIL's arithmetic, comparisons and activations, and its random tensors."""

import math

import numpy as np

from pte.core.dtypes import numpy_dtype
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.payloads.coreml.constants import TensorType
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.kernels.shapes import FLOAT_TYPES
from pte.kernels.symbolic import Dim, Expr, Shape, upper
from pte.kernels.table import operator_named
from pte.plan.interface import TensorBounds

rows = Rows()

_UNARY = """abs acos asin atan atanh ceil cos cosh erf exp exp2 floor logical_not relu round sigmoid sign silu sin sinh
    softplus sqrt tan tanh"""
_BINARY = {name: name for name in ["add", "sub", "maximum", "minimum", "logical_and", "logical_or", "logical_xor"]} | {
    "floor_div": "floor_divide",
    "mod": "remainder.Tensor_out",
    "equal": "eq.Tensor_out",
    "not_equal": "ne.Tensor_out",
    "less": "lt.Tensor_out",
    "less_equal": "le.Tensor_out",
    "greater": "gt.Tensor_out",
    "greater_equal": "ge.Tensor_out",
}
# Each adds an epsilon to its operand. Up to MIL's default, rounded up to float16, that is none of the model's doing.
_GUARDED = {"log": ("log", 6e-8), "rsqrt": ("rsqrt", 6e-8), "inverse": ("reciprocal", 1.001e-4)}


def _add_unary(kind: str) -> None:
    @rows.on(kind)
    def row(emit: MilComposer, x: Value) -> Value:
        return emit(kind, x)


def _add_binary(kind: str, name: str) -> None:
    @rows.on(kind)
    def row(emit: MilComposer, x: Value, y: Value) -> Value:
        return emit(name, x, y)


def _add_guarded(kind: str, name: str, default: float) -> None:
    @rows.on(kind)
    def row(emit: MilComposer, x: Value, epsilon: float = 0) -> Value:
        return emit(name, x if 0 <= epsilon <= default else emit("add", x, epsilon))


for _kind in _UNARY.split():
    _add_unary(_kind)
for _kind, _name in _BINARY.items():
    _add_binary(_kind, _name)
for _kind, _guarded in _GUARDED.items():
    _add_guarded(_kind, *_guarded)


@rows.on("identity cast")
def _identity(emit: MilComposer, x: Value) -> Value:
    return x


@rows.on("mul")
def _multiply(emit: MilComposer, x: Value, y: Value) -> Value:
    """The converter writes hard swish as w * sigmoid_hard(w), where w is thresholded_relu(x, -3)."""
    gate, choice = emit.producer(y), emit.producer(x)
    if not (gate and gate.name == "aten::hardsigmoid.out" and gate.input is x):
        return emit("mul", x, y)
    test = choice and choice.name == "aten::masked_fill.Scalar_out" and emit.producer(choice.arg("mask"))
    is_cut = choice and test and test.name == "aten::lt.Tensor_out" and test.args == (choice.input, -3)
    return emit("hardswish", choice.input if choice and is_cut and choice.arg("value") == 0 else x)


@rows.on("real_div")
def _divide(emit: MilComposer, x: Value, y: Value) -> Value:
    return emit("div", x, y, to=x.scalar_type if x.scalar_type in FLOAT_TYPES else ScalarType.FLOAT32)


@rows.on("pow")
def _power(emit: MilComposer, x: Value, y: Value) -> Value:
    if y.constant and not y.rank:
        return emit("pow.Tensor_Scalar_out", x, y.constant.array().item())
    return emit("pow.Tensor_Tensor_out", x, y)


@rows.on("square")
def _square(emit: MilComposer, x: Value) -> Value:
    return emit("mul", x, x)


@rows.on("select")
def _select(emit: MilComposer, cond: Value, a: Value, b: Value) -> Value:
    return emit("where.self_out", emit.converted(cond, ScalarType.BOOL), a, b)


@rows.on("clip")
def _clip(emit: MilComposer, x: Value, alpha: float, beta: float) -> Value:
    """The converter writes the type's largest number for a bound that the model does not have."""
    largest = float(np.finfo(numpy_dtype(x.scalar_type)).max) if x.scalar_type in FLOAT_TYPES else math.inf
    return emit.clamp(x, (-math.inf if alpha <= -largest else alpha, math.inf if beta >= largest else beta))


@rows.on("threshold")
def _threshold(emit: MilComposer, x: Value, alpha: float) -> Value:
    return emit("clamp", x, alpha, None)


@rows.on("relu6")
def _relu6(emit: MilComposer, x: Value) -> Value:
    return emit("hardtanh", x, 0, 6)


@rows.on("thresholded_relu")
def _thresholded_relu(emit: MilComposer, x: Value, alpha: float) -> Value:
    return emit("masked_fill.Scalar_out", x, emit("lt.Scalar_out", x, alpha), 0)


@rows.on("leaky_relu")
def _leaky_relu(emit: MilComposer, x: Value, alpha: float) -> Value:
    return emit("leaky_relu", x, alpha)


@rows.on("elu")
def _elu(emit: MilComposer, x: Value, alpha: float) -> Value:
    return emit("elu", x, alpha, 1, 1)


@rows.on("linear_activation")
def _affine(emit: MilComposer, x: Value, alpha: float, beta: float = 0) -> Value:
    return emit("add", emit("mul", x, alpha), beta)


@rows.on("sigmoid_hard")
def _hard_sigmoid(emit: MilComposer, x: Value, alpha: float, beta: float) -> Value:
    if math.isclose(alpha, 1 / 6, rel_tol=2**-11) and beta == 0.5:
        return emit("hardsigmoid", x)
    return emit("clamp", _affine(emit, x, alpha, beta), 0, 1)


@rows.on("gelu")
def _gelu(emit: MilComposer, x: Value, mode: str = "EXACT") -> Value:
    if mode == "SIGMOID_APPROXIMATION":
        return emit("mul", x, emit("sigmoid", emit("mul", x, 1.702)))
    return emit("gelu", x, {"EXACT": "none", "TANH_APPROXIMATION": "tanh"}[mode])


@rows.on("softsign")
def _softsign(emit: MilComposer, x: Value) -> Value:
    return emit("div", x, emit("add", emit("abs", x), 1))


def _by_channel(emit: MilComposer, vector: Value, like: Value) -> Value:
    return emit.reshape(vector, [-1, *[1] * (like.rank - 2)])


@rows.on("prelu")
def _prelu(emit: MilComposer, x: Value, alpha: Value) -> Value:
    return emit("where.self_out", emit("gt.Scalar_out", x, 0), x, emit("mul", x, _by_channel(emit, alpha, x)))


@rows.on("softplus_parametric")
def _scaled_softplus(emit: MilComposer, x: Value, alpha: Value, beta: Value) -> Value:
    return emit("mul", emit("softplus", emit("mul", x, _by_channel(emit, beta, x))), _by_channel(emit, alpha, x))


def _random(emit: MilComposer, name: str, shape: Shape, to: ScalarType, *args: object) -> Value:
    bounds = TensorBounds(to, tuple(map(upper, shape)), tuple(not isinstance(size, Expr) for size in shape))
    result: Value = emit.declared(operator_named(name), args, [bounds])[0]
    return result


@rows.on("random_uniform")
def _uniform(
    emit: MilComposer, shape: list[Dim], low: float = 0, high: float = 1, *, results: list[TensorType]
) -> Value:
    return _affine(emit, _random(emit, "rand", tuple(shape), results[0].scalar_type, shape), high - low, low)


@rows.on("random_normal")
def _normal(
    emit: MilComposer, shape: list[Dim], mean: float = 0, stddev: float = 1, *, results: list[TensorType]
) -> Value:
    return _affine(emit, _random(emit, "randn", tuple(shape), results[0].scalar_type, shape), stddev, mean)


@rows.on("random_categorical")
def _categorical(emit: MilComposer, x: Value, mode: str = "logits", size: int = 1) -> Value:
    weights = emit.reshape(emit("_softmax", x, -1) if mode == "logits" else x, (-1, x.shape[-1]))
    drawn = _random(emit, "multinomial", (weights.shape[0], size), ScalarType.INT64, weights, size, True, None)
    return emit.reshape(drawn, (*x.shape[:-1], size))
