"""Arithmetic and activations."""

import math
from collections.abc import Sequence
from functools import partial

from pte.accel.nnapi.builder import Builder
from pte.accel.nnapi.codes import FeatureLevel, Operation
from pte.accel.nnapi.lowering.arithmetic import add, binary, clamped, multiply, unary
from pte.accel.nnapi.tensors import View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.graph.vocabulary import ADD, DIVIDE, MULTIPLY, SUBTRACT

lowerings = Handlers()

_UNARY = {
    "abs": Operation.ABS,
    "exp": Operation.EXP,
    "log": Operation.LOG,
    "neg": Operation.NEG,
    "rsqrt": Operation.RSQRT,
    "sigmoid": Operation.LOGISTIC,
    "sqrt": Operation.SQRT,
    "tanh": Operation.TANH,
}
_BINARY = {
    Operation.ADD: ADD,
    Operation.SUB: SUBTRACT,
    Operation.MUL: MULTIPLY,
    Operation.DIV: DIVIDE,
    Operation.MAXIMUM: ("maximum",),
    Operation.MINIMUM: ("minimum",),
    Operation.POW: ("pow.Tensor_Tensor_out pow.Scalar_out",),
}
# NNAPI has no erf. The normal distribution is sigmoid(x P(x²)), to within 1e-7, for this P (highest power first).
_NORMAL = (3.51255834e-09, -2.64532673e-07, 7.92954763e-06, -0.00011061264, -6.5189475e-05, 0.0726661688, 1.59576988)
# By this square the sigmoid has reached 0 or 1, and the fit ends.
_NORMAL_REACH = 30.0
_TANH_GELU = (0.044715 * math.sqrt(8 / math.pi), math.sqrt(8 / math.pi))


def _unary(operation: Operation, builder: Builder, input: Value) -> View:
    return unary(builder, operation, builder.floats(input))


def _binary(
    operation: Operation, builder: Builder, left: Value | float, right: Value | float, alpha: float = 1
) -> View:
    scaled = multiply(builder, builder.floats(right), alpha) if isinstance(right, Value) else right * alpha
    return binary(builder, operation, builder.floats(left), scaled)


for _name, _operation in _UNARY.items():
    lowerings.on(_name)(partial(_unary, _operation))
for _operation, _names in _BINARY.items():
    lowerings.on(*_names)(partial(_binary, _operation))


@lowerings.on("rsub.Scalar_out")
def subtract_from(builder: Builder, input: Value, other: float, alpha: float) -> View:
    return _binary(Operation.SUB, builder, other, input, alpha)


@lowerings.on("reciprocal")
def reciprocal(builder: Builder, input: Value) -> View:
    return _binary(Operation.DIV, builder, 1, input)


@lowerings.on("pow.Tensor_Scalar_out")
def power(builder: Builder, input: Value, exponent: float) -> View:
    x = builder.floats(input)
    if exponent in (0.5, -0.5):
        return unary(builder, Operation.SQRT if exponent > 0 else Operation.RSQRT, x)
    # A GPU's POW is undefined for a negative base.
    if exponent in (2, 3):
        return multiply(builder, multiply(builder, x, x), x if exponent == 3 else 1)
    return binary(builder, Operation.POW, x, exponent)


@lowerings.on("relu clamp hardtanh")
def clamp(builder: Builder, input: Value, low: float | None = 0, high: float | None = None) -> View:
    x = builder.floats(input)
    bounds = (-math.inf if low is None else float(low), math.inf if high is None else float(high))
    if any(map(math.isnan, bounds)):
        raise Refusal("a bound is NaN")
    return x.holding(clamped(builder, x.tensor, *bounds))


@lowerings.on("leaky_relu")
def leaky_relu(builder: Builder, input: Value, slope: float) -> View:
    return unary(builder, Operation.PRELU, builder.floats(input), builder.number(slope))


@lowerings.on("elu")
def elu(builder: Builder, input: Value, alpha: float, scale: float, input_scale: float) -> View:
    if not input_scale > 0:
        raise Refusal("its input's scale is not positive")
    x = multiply(builder, builder.floats(input), input_scale)
    return multiply(builder, unary(builder, Operation.ELU, x, float(alpha * input_scale)), scale / input_scale)


@lowerings.on("pte::silu")
def silu(builder: Builder, input: Value) -> View:
    x = builder.floats(input)
    return multiply(builder, x, unary(builder, Operation.LOGISTIC, x))


@lowerings.on("pte::hardswish")
def hardswish(builder: Builder, input: Value) -> View:
    x = builder.floats(input)
    if builder.level >= FeatureLevel.LEVEL_4:
        return unary(builder, Operation.HARD_SWISH, x)
    gate = add(builder, x, 3)
    return multiply(builder, multiply(builder, x, gate.holding(clamped(builder, gate.tensor, 0, 6))), 1 / 6)


@lowerings.on("gelu")
def gelu(builder: Builder, input: Value, approximate: str) -> View:
    if approximate not in ("none", "tanh"):
        raise Refusal("its approximation is unknown")
    x = builder.floats(input)
    return multiply(builder, x, _sigmoid_of_odd(builder, x, _NORMAL if approximate == "none" else _TANH_GELU))


def _sigmoid_of_odd(builder: Builder, x: View, coefficients: Sequence[float]) -> View:
    square = binary(builder, Operation.MINIMUM, multiply(builder, x, x), _NORMAL_REACH)
    total = add(builder, multiply(builder, square, coefficients[0]), coefficients[1])
    for coefficient in coefficients[2:]:
        total = add(builder, multiply(builder, total, square), coefficient)
    return unary(builder, Operation.LOGISTIC, multiply(builder, total, x))
