"""Arithmetic and activations."""

import math
from collections.abc import Sequence

from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import Operation
from pte.accel.nnapi.lowering.arithmetic import add, binary, clamped, multiply, unary
from pte.accel.nnapi.tensors import View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal

lowerings = Handlers()

_UNARY = {
    "aten::abs.out": Operation.ABS,
    "aten::exp.out": Operation.EXP,
    "aten::log.out": Operation.LOG,
    "aten::neg.out": Operation.NEG,
    "aten::rsqrt.out": Operation.RSQRT,
    "aten::sigmoid.out": Operation.LOGISTIC,
    "aten::sqrt.out": Operation.SQRT,
    "aten::tanh.out": Operation.TANH,
}
_BINARY = {
    "aten::add.out": Operation.ADD,
    "aten::sub.out": Operation.SUB,
    "aten::mul.out": Operation.MUL,
    "aten::div.out": Operation.DIV,
    "aten::maximum.out": Operation.MAXIMUM,
    "aten::minimum.out": Operation.MINIMUM,
    "aten::pow.Tensor_Tensor_out": Operation.POW,
}
# NNAPI has no erf. The normal distribution is sigmoid(x P(x²)), to within 1e-7, for this P (highest power first).
_NORMAL = (3.51255834e-09, -2.64532673e-07, 7.92954763e-06, -0.00011061264, -6.5189475e-05, 0.0726661688, 1.59576988)
# By this square the sigmoid has reached 0 or 1, and the fit ends.
_NORMAL_REACH = 30.0
_TANH_GELU = (0.044715 * math.sqrt(8 / math.pi), math.sqrt(8 / math.pi))


@lowerings.on(*_UNARY)
def of_one_operand(builder: ModelBuilder, input: Value) -> View:
    return unary(builder, _UNARY[builder.node.name], builder.floats(input))


@lowerings.on(*_BINARY)
def of_two_operands(builder: ModelBuilder, left: Value | float, right: Value | float, alpha: float = 1) -> View:
    return _binary(_BINARY[builder.node.name], builder, left, right, alpha)


@lowerings.on("rsub.Scalar_out")
def subtract_from(builder: ModelBuilder, input: Value, other: Value | float, alpha: float) -> View:
    return _binary(Operation.SUB, builder, other, input, alpha)


@lowerings.on("reciprocal")
def reciprocal(builder: ModelBuilder, input: Value) -> View:
    return _binary(Operation.DIV, builder, 1, input)


@lowerings.on("pow.Tensor_Scalar_out")
def power(builder: ModelBuilder, input: Value, exponent: float) -> View:
    x = builder.floats(input)
    if exponent in (0.5, -0.5):
        return unary(builder, Operation.SQRT if exponent > 0 else Operation.RSQRT, x)
    # A GPU's POW is undefined for a negative base.
    if exponent in (2, 3):
        return multiply(builder, multiply(builder, x, x), x if exponent == 3 else 1)
    return binary(builder, Operation.POW, x, exponent)


@lowerings.on("relu clamp hardtanh")
def clamp(builder: ModelBuilder, input: Value, low: float | None = 0, high: float | None = None) -> View:
    x = builder.floats(input)
    bounds = (-math.inf if low is None else float(low), math.inf if high is None else float(high))
    if any(map(math.isnan, bounds)):
        raise Refusal("a bound is NaN")
    return x.holding(clamped(builder, x.tensor, *bounds))


@lowerings.on("leaky_relu")
def leaky_relu(builder: ModelBuilder, input: Value, slope: float) -> View:
    return unary(builder, Operation.PRELU, builder.floats(input), builder.number(slope))


@lowerings.on("elu")
def elu(builder: ModelBuilder, input: Value, alpha: float, scale: float, input_scale: float) -> View:
    if not input_scale > 0:
        raise Refusal("its input's scale is not positive")
    x = multiply(builder, builder.floats(input), input_scale)
    return multiply(builder, unary(builder, Operation.ELU, x, float(alpha * input_scale)), scale / input_scale)


@lowerings.on("hardswish")
def hardswish(builder: ModelBuilder, input: Value) -> View:
    return unary(builder, Operation.HARD_SWISH, builder.floats(input))


@lowerings.on("gelu")
def gelu(builder: ModelBuilder, input: Value, approximate: str) -> View:
    if approximate not in ("none", "tanh"):
        raise Refusal("its approximation is unknown")
    x = builder.floats(input)
    return multiply(builder, x, _sigmoid_of_odd(builder, x, _NORMAL if approximate == "none" else _TANH_GELU))


def _binary(
    operation: Operation, builder: ModelBuilder, left: Value | float, right: Value | float, alpha: float = 1
) -> View:
    scaled = multiply(builder, builder.floats(right), alpha) if isinstance(right, Value) else right * alpha
    return binary(builder, operation, builder.floats(left), scaled)


def _sigmoid_of_odd(builder: ModelBuilder, x: View, coefficients: Sequence[float]) -> View:
    square = binary(builder, Operation.MINIMUM, multiply(builder, x, x), _NORMAL_REACH)
    total = add(builder, multiply(builder, square, coefficients[0]), coefficients[1])
    for coefficient in coefficients[2:]:
        total = add(builder, multiply(builder, total, square), coefficient)
    return unary(builder, Operation.LOGISTIC, multiply(builder, total, x))
