"""Elementwise operators, which the engine computes in float32 or in int64."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from pte.accel.cpu.activation import ACTIVATIONS, activation_of
from pte.accel.cpu.builder import Builder, Deferred
from pte.accel.cpu.epilogue import absorb_clamp, absorb_quantize
from pte.accel.cpu.formula import Formula, evaluate, typed
from pte.accel.cpu.quantization import Stored, requantize, stored
from pte.accel.cpu.target import FLOAT_TYPES
from pte.accel.cpu.view import View
from pte.core.dtypes import numpy_dtype
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.graph.vocabulary import ADD, DIVIDE, MULTIPLY
from pte.kernels.symbolic import Expr, lower, upper
from pte.plan.code import INT64_MAX, INT64_MIN

lowerings = Handlers()

Operand: TypeAlias = Value | float | Expr
Result: TypeAlias = View | Deferred
FLOAT32, INT64, BOOL = ScalarType.FLOAT32, ScalarType.INT64, ScalarType.BOOL
_FLOATS = (*FLOAT_TYPES, ScalarType.FLOAT64)
_POWERS = {1: "identity", 2: "square", 3: "cube", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
_COMPARISONS = {f"aten::{name}.Tensor_out": name for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_LOGICAL = {f"aten::logical_{name}.out": f"bit_{name}" for name in ("and", "or", "xor")}
_BITWISE = {f"aten::bitwise_{name}.Tensor_out": f"bit_{name}" for name in ("and", "or", "xor")}
_SIGN_CHANGES = {"aten::neg.out": "negate", "aten::abs.out": "abs"}
_EXTREMES = {"aten::minimum.out": "minimum", "aten::maximum.out": "maximum"}


@lowerings.on(*ACTIVATIONS)
def activation(builder: Builder, input: Value) -> Result:
    found = activation_of(builder.node)
    if found is None:
        raise Refusal("its parameters are not plain numbers")
    source = builder.source_of(input, Stored)
    if found[0] == "clamp" and source and builder.output.scalar_type is FLOAT32:
        return requantize(builder, source, None, absorb_quantize(builder), *found[1:])
    return _of_floats(builder, found[0], [input], *found[1:])


@lowerings.on("elu")
def elu(builder: Builder, input: Value, alpha: float, scale: float, input_scale: float) -> Result:
    if scale != 1:
        raise Refusal("it is scaled")
    return _of_floats(builder, "elu", [input], alpha, input_scale)


@lowerings.on("pow.Tensor_Scalar_out pow.Tensor_Tensor_out")
def power(builder: Builder, base: Operand, exponent: Operand) -> Result:
    if isinstance(exponent, int | float) and exponent in _POWERS:
        return _of_floats(builder, _POWERS[exponent], [base])
    return _of_floats(builder, "power", [base, exponent])


@lowerings.on(DIVIDE)
def divide(builder: Builder, input: Value, other: Operand) -> Result:
    return _of_floats(builder, "divide", [input, other])


@lowerings.on("add sub rsub.Scalar_out")
def add(builder: Builder, input: Value, other: Operand, alpha: float) -> Result:
    name = builder.node.name
    operands = [other, input] if name == "aten::rsub.Scalar_out" else [input, other]
    if builder.output.scalar_type is not FLOAT32 and not (isinstance(alpha, int) and abs(alpha) < 2**31):
        raise Refusal("alpha is not a small integer")
    if name == ADD and alpha == 1 and _are_bytes_like_output(builder, input, other):
        limits, addend = absorb_clamp(builder), builder.source_of(other, Stored)
        return requantize(builder, stored(builder, input), addend, absorb_quantize(builder), *limits)
    return _arithmetic(builder, "add" if name == ADD else "subtract", operands, alpha)


@lowerings.on(MULTIPLY)
def multiply(builder: Builder, input: Value, other: Operand) -> Result:
    return _arithmetic(builder, "multiply", [input, other])


@lowerings.on(*_SIGN_CHANGES)
def sign_change(builder: Builder, input: Value) -> Result:
    return _arithmetic(builder, _SIGN_CHANGES[builder.node.name], [input])


@lowerings.on(*_EXTREMES)
def extreme(builder: Builder, input: Value, other: Value) -> Result:
    _require_unwrapped([input, other])
    return _arithmetic(builder, _EXTREMES[builder.node.name], [input, other])


@lowerings.on(*_COMPARISONS)
def compare(builder: Builder, input: Value, other: Operand) -> Result:
    require_float32(*(operand for operand in (input, other) if isinstance(operand, Value) and _is_float(operand)))
    _require_unwrapped([input, other])
    compute = FLOAT32 if _is_float(input) or _is_float(other) else INT64
    return _apply(builder, _COMPARISONS[builder.node.name], compute, [input, other])


@lowerings.on(*_BITWISE)
def bitwise(builder: Builder, input: Operand, other: Operand) -> Result:
    return _of_integers(builder, _BITWISE[builder.node.name], [input, other])


@lowerings.on(*_LOGICAL)
def logical(builder: Builder, input: Value, other: Value) -> Result:
    if not input.scalar_type is other.scalar_type is BOOL:
        raise Refusal("an operand is not bool")
    return _of_integers(builder, _LOGICAL[builder.node.name], [input, other])


@lowerings.on("logical_not bitwise_not")
def invert(builder: Builder, input: Value) -> Result:
    if builder.node.name == "aten::logical_not.out" or input.scalar_type is BOOL:
        return _of_integers(builder, "logical_not", [input])
    return _of_integers(builder, "bit_xor", [input, -1])


@lowerings.on("where.self_out")
def where(builder: Builder, condition: Value, input: Operand, other: Operand) -> Result:
    return _arithmetic(builder, "where", [condition, input, other])


@lowerings.on("masked_fill.Scalar_out")
def masked_fill(builder: Builder, input: Value, mask: Value, value: Operand) -> Result:
    return where(builder, mask, value, input)


def operand_view(builder: Builder, operand: Any, scalar_type: ScalarType, exact: bool = False) -> View:
    """A tensor as it is, and a number as a tensor of no dimensions: of that type, or with `exact` surely so."""
    if isinstance(operand, Value):
        return builder.view(operand)
    if isinstance(operand, Expr):
        out = builder.allocate((), scalar_type if exact else INT64)
        builder.emit("arange", out=typed(out), count=1, start=operand, step=1)
        return out
    if not isinstance(operand, int | float) or (isinstance(operand, int) and not INT64_MIN <= operand <= INT64_MAX):
        raise Refusal("an operand is not a plain number")
    with np.errstate(all="ignore"):
        return builder.constant(Constant.of(operand, scalar_type))


def _apply(
    builder: Builder, function: str, compute: ScalarType, operands: Sequence[Operand], *parameters: float
) -> Result:
    """Floats that only another elementwise node reads stay a formula, which becomes a part of that node's."""
    output = builder.output

    def part(operand: Operand, may_nest: bool) -> View | Formula:
        nests = may_nest and isinstance(operand, Value) and operand.shape == output.shape
        return (builder.source_of(operand, Formula) if nests else None) or operand_view(builder, operand, compute)

    formula = Formula(function, tuple(part(operand, compute is FLOAT32) for operand in operands), *parameters)
    if not formula.fits_one_step:
        formula = Formula(function, tuple(part(operand, False) for operand in operands), *parameters)
    result = Deferred(formula, lambda: evaluate(builder, formula, compute, output.shape, output.scalar_type))
    reader = builder.sole_reader()
    can_wait = (
        reader is not None and lowerings.find(reader.operator) and not any(arg.variable for arg in builder.node.reads())
    )
    return result if can_wait and compute is output.scalar_type is FLOAT32 else result.make()


def _of_floats(builder: Builder, function: str, operands: Sequence[Operand], *parameters: float) -> Result:
    # With an operand in sixteen bits, the result may have to be rounded to them, whatever the output's type.
    require_float32(builder.output, *(x for x in operands if isinstance(x, Value) and x.scalar_type in FLOAT_TYPES))
    return _apply(builder, function, FLOAT32, operands, *parameters)


def _of_integers(builder: Builder, function: str, operands: Sequence[Operand], *parameters: float) -> Result:
    if any(map(_is_float, (*operands, builder.output))):
        raise Refusal("its operands mix floats and integers, or are float64")
    return _apply(builder, function, INT64, operands, *parameters)


def _arithmetic(builder: Builder, function: str, operands: Sequence[Operand], *parameters: float) -> Result:
    of_kind = _of_floats if builder.output.scalar_type in FLOAT_TYPES else _of_integers
    return of_kind(builder, function, operands, *parameters)


def _are_bytes_like_output(builder: Builder, *operands: Operand) -> bool:
    output = builder.output
    are_bytes = all(isinstance(x, Value) and x.shape == output.shape and builder.source_of(x, Stored) for x in operands)
    return are_bytes and output.scalar_type is FLOAT32


def _is_float(operand: Operand) -> bool:
    return operand.scalar_type in _FLOATS if isinstance(operand, Value) else isinstance(operand, float)


def _require_unwrapped(operands: Sequence[Operand]) -> None:
    """PyTorch wraps an integer into a narrower tensor's type before comparing. The engine compares in 64 bits."""
    tensors = [operand for operand in operands if isinstance(operand, Value)]
    if any(map(_is_float, operands)):
        return
    if len({tensor.scalar_type for tensor in tensors}) > 1 and not all(tensor.rank for tensor in tensors):
        raise Refusal("its integer operands differ in type")
    dtype = numpy_dtype(tensors[0].scalar_type)
    for number in operands:
        if isinstance(number, int | Expr) and dtype.kind in "iu":
            limits = np.iinfo(dtype)
            if lower(number) < limits.min or upper(number) > limits.max:
                raise Refusal(f"a number may be outside the range of {dtype}")
