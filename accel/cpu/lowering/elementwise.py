"""Arithmetic and functions, on operands that broadcast and are promoted to one type."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from pte.accel.cpu.activation import ACTIVATIONS, activation_of
from pte.accel.cpu.builder import Builder, Deferred
from pte.accel.cpu.epilogue import absorb_clamp, absorb_quantize, cast_back
from pte.accel.cpu.formula import Formula, compute_type, converted, evaluate, typed
from pte.accel.cpu.quantization import Stored, requantize, stored
from pte.accel.cpu.target import type_name
from pte.accel.cpu.view import View
from pte.core.dtypes import numpy_dtype, scalar_type_of
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Value, limits_of
from pte.graph.refusal import Refusal
from pte.graph.vocabulary import ADD, DIVIDE, MULTIPLY
from pte.kernels.reference.promotion import result_type
from pte.kernels.shapes import PART_TYPES
from pte.kernels.symbolic import Expr, maximum, minimum
from pte.plan.code import INT64_MAX, INT64_MIN

lowerings = Handlers()

Operand: TypeAlias = Value | float | Expr
Result: TypeAlias = View | Deferred
Term: TypeAlias = View | Formula

FLOAT32, INT64, BOOL = ScalarType.FLOAT32, ScalarType.INT64, ScalarType.BOOL
FLOATS = (FLOAT32, ScalarType.FLOAT64)
INTEGERS = (INT64, ScalarType.INT32, ScalarType.INT16, ScalarType.INT8, ScalarType.UINT8)
NUMBERS = (*FLOATS, *INTEGERS)
ANY = (*NUMBERS, BOOL)

_POWERS = {1: "identity", 2: "square", 3: "cube", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
_ROUNDINGS = ("round", "floor", "ceil", "trunc")
_DIVISIONS = {None: ("divide", FLOATS), "floor": ("floor_divide", NUMBERS), "trunc": ("trunc_divide", NUMBERS)}
# The operators whose arguments are just a function's operands, with the types that it takes.
_PLAIN = {
    "aten::neg.out": ("negate", NUMBERS),
    "aten::abs.out": ("abs", ANY),
    "aten::sign.out": ("sign", ANY),
    MULTIPLY: ("multiply", ANY),
    DIVIDE: _DIVISIONS[None],
    "aten::floor_divide.out": _DIVISIONS["floor"],
    "aten::remainder.Tensor_out": ("remainder", NUMBERS),
    "aten::fmod.Tensor_out": ("fmod", NUMBERS),
    "aten::pow.Tensor_Tensor_out": ("power", NUMBERS),
    "aten::minimum.out": ("minimum", ANY),
    "aten::maximum.out": ("maximum", ANY),
    "aten::atan2.out": ("atan2", FLOATS),
    "aten::hypot.out": ("hypot", FLOATS),
    "aten::copysign.out": ("copysign", FLOATS),
}


@lowerings.on(*_PLAIN)
def plain(builder: Builder, input: Operand, other: Operand = 0) -> Result:
    function, types = _PLAIN[builder.node.name]
    return apply(builder, function, builder.node.args, types)


@lowerings.on(*ACTIVATIONS)
def activation(builder: Builder, input: Value) -> Result:
    found = activation_of(builder.node)
    if found is None:
        raise Refusal("its parameters are not plain numbers")
    function, alpha, beta = found
    if function in _ROUNDINGS and input.scalar_type in (*INTEGERS, BOOL):
        return apply(builder, "identity", [input], ANY)
    return apply(builder, function, [input], FLOATS, alpha, beta)


@lowerings.on("clamp relu hardtanh")
def clamp(builder: Builder, input: Value) -> Result:
    if input.scalar_type in FLOATS and (found := activation_of(builder.node)):
        if (source := builder.source_of(input, Stored)) and builder.output.scalar_type is FLOAT32:
            return requantize(builder, source, None, absorb_quantize(builder), *found[1:])
        return apply(builder, "clamp", [input], FLOATS, *found[1:])
    limits = zip(("maximum", "minimum"), limits_of(builder.node) or ())
    given = {function: limit for function, limit in limits if limit is not None}
    common = promoted([input, *given.values()] if builder.node.name == "aten::clamp.out" else [input], ANY)

    def clamped(result: Term, *limits: Term) -> Formula:
        for function, limit in zip(given, limits):
            result = Formula(function, (result, limit))
        return result if isinstance(result, Formula) else Formula("identity", (result,))

    return compose(builder, clamped, [input, *(_saturated(limit, common) for limit in given.values())], common)


@lowerings.on("elu")
def elu(builder: Builder, input: Value, alpha: float, scale: float, input_scale: float) -> Result:
    if scale == 1:
        return activation(builder, input)

    def scaled(x: Term, factor: Term) -> Formula:
        return Formula("multiply", (Formula("elu", (x,), alpha, input_scale), factor))

    return compose(builder, scaled, [input, scale], promoted([input], FLOATS))


@lowerings.on("pow.Tensor_Scalar_out")
def power(builder: Builder, base: Value, exponent: float | Expr) -> Result:
    common = promoted([base, exponent], NUMBERS)
    if common in FLOATS and not isinstance(exponent, Expr) and exponent in _POWERS:
        return apply(builder, _POWERS[exponent], [base], FLOATS)
    if common in INTEGERS and (exponent.lower if isinstance(exponent, Expr) else exponent) < 0:
        raise Refusal("an integer's exponent may be negative")
    return apply(builder, "power", [base, exponent], NUMBERS)


@lowerings.on("div.out_mode")
def divide(builder: Builder, input: Value, other: Operand, rounding_mode: str | None) -> Result:
    if rounding_mode not in _DIVISIONS:
        raise Refusal("its rounding mode is unknown")
    function, types = _DIVISIONS[rounding_mode]
    return apply(builder, function, [input, other], types)


@lowerings.on("add sub rsub.Scalar_out")
def add(builder: Builder, input: Value, other: Operand, alpha: float) -> Result:
    name = builder.node.name
    operands = [other, input] if name == "aten::rsub.Scalar_out" else [input, other]
    if name == ADD and alpha == 1:
        if _are_bytes_like_output(builder, input, other):
            limits, addend = absorb_clamp(builder), builder.source_of(other, Stored)
            return requantize(builder, stored(builder, input), addend, absorb_quantize(builder), *limits)
        if input.scalar_type is BOOL and promoted(operands, ANY) is BOOL:
            return apply(builder, "logical_or", operands, ANY)
    if not (isinstance(alpha, int) and abs(alpha) < 2**31) and promoted(operands, NUMBERS) in INTEGERS:
        raise Refusal("alpha is not a small integer")
    return apply(builder, "add" if name == ADD else "subtract", operands, NUMBERS, alpha)


@lowerings.on("complex")
def join_parts(builder: Builder, real: Value, imaginary: Value) -> View:
    output = builder.output
    if not real.scalar_type is imaginary.scalar_type is PART_TYPES.get(output.scalar_type):
        raise Refusal("its parts have other types than its result's")
    parts = [builder.view(part).expanded(output.shape) for part in (real, imaginary)]
    out = builder.allocate(output.shape, output.scalar_type, None if parts[0].repeats else parts[0].order)
    for target, source in zip(out.parts(), parts):
        builder.copy(target, source)
    return out


def cast_floats(builder: Builder, input: Value) -> Result:
    """Between float32 and 16 bits, as a part of the formula before or after. A cast there and back only rounds."""
    function = "identity"
    if widening := cast_back(builder, builder.node):
        function = f"round_to_{builder.output.scalar_type}"
        builder.absorb(widening)
    gives = builder.output.scalar_type
    result = compose(builder, lambda x: Formula(function, (x,)), [input], FLOAT32, gives)
    return result.make() if isinstance(result, Deferred) and gives is not FLOAT32 else result


def promoted(operands: Sequence[Operand], types: Sequence[ScalarType]) -> ScalarType:
    """The operands' common type, which must be one of these. A function of `FLOATS` alone takes integers as float32."""
    tensors = {operand.scalar_type for operand in operands if isinstance(operand, Value)}
    common = FLOAT32 if tensors == {FLOAT32} else scalar_type_of(result_type(*map(_stand_in, operands)))
    if common in types:
        return common
    if types is FLOATS and common in ANY:
        return FLOAT32
    raise Refusal(f"{common} is not supported here")


def apply(
    builder: Builder, function: str, operands: Sequence[Operand], types: Sequence[ScalarType], *parameters: float
) -> Result:
    """One of the engine's functions, which takes these types and gives the one that it is given."""
    return compose(builder, lambda *terms: Formula(function, terms, *parameters), operands, promoted(operands, types))


def compose(
    builder: Builder,
    formula_of: Callable[..., Formula],
    operands: Sequence[Operand],
    common: ScalarType,
    gives: ScalarType | None = None,
) -> Result:
    """A formula of the operands in their `common` type. Its result has that type too, unless it `gives` another.

    What only another elementwise node reads stays a formula, which becomes a part of that node's.
    """
    output, compute, gives = builder.output, compute_type(common), common if gives is None else gives

    def narrows(tensor: Value) -> bool:
        """Only one of no dimensions can be wider than the common type. Reading it as floats rounds it anyway."""
        return not tensor.rank and common not in FLOATS and tensor.scalar_type is not BOOL

    def term(operand: Operand, may_nest: bool) -> Term:
        if not isinstance(operand, Value):
            return operand_view(builder, operand, common)
        source = builder.source_of(operand, Formula)
        if may_nest and source and operand.shape == output.shape and not narrows(operand):
            return source
        return converted(builder, builder.view(operand), common) if narrows(operand) else builder.view(operand)

    formula = formula_of(*[term(operand, compute is FLOAT32) for operand in operands])
    if not formula.fits_one_step:
        formula = formula_of(*[term(operand, False) for operand in operands])
    if output.scalar_type is not gives:
        return converted(builder, evaluate(builder, formula, compute, output.shape, gives), output.scalar_type)
    result = Deferred(formula, lambda: evaluate(builder, formula, compute, output.shape, gives))
    reader = builder.sole_reader() if compute is FLOAT32 else None
    nests = reader and (reader.operator.elementwise or (reader.operator.copies and gives is FLOAT32))
    can_wait = nests and not any(arg.variable for arg in builder.node.reads())
    return result if can_wait else result.make()


def operand_view(builder: Builder, operand: Any, scalar_type: ScalarType, exact: bool = False) -> View:
    """A tensor as it is, and a number as a tensor of that type and no dimensions."""
    if isinstance(operand, Value):
        return builder.view(operand)
    if isinstance(operand, Expr):
        out = builder.allocate((), scalar_type)
        builder.emit("arange", out=typed(out), count=1, start=operand, step=1)
        return out
    if not isinstance(operand, int | float) or (isinstance(operand, int) and not INT64_MIN <= operand <= INT64_MAX):
        raise Refusal("an operand is not a plain number")
    with np.errstate(all="ignore"):
        return builder.constant(Constant.of(operand, scalar_type))


def _stand_in(operand: Operand) -> Any:
    """All that promotion looks at."""
    if isinstance(operand, Value):
        type_name(operand.scalar_type)
        return np.zeros((0,) * operand.rank, numpy_dtype(operand.scalar_type))
    if not isinstance(operand, int | float | Expr):
        raise Refusal("an operand is not a plain number")
    return 0 if isinstance(operand, Expr) else type(operand)()


def _saturated(limit: Operand, common: ScalarType) -> Operand:
    """A clamp's limit does not wrap into a type of integers."""
    if common not in INTEGERS or isinstance(limit, Value):
        return limit
    extremes = np.iinfo(numpy_dtype(common))
    if isinstance(limit, Expr):
        return minimum(maximum(limit, extremes.min), extremes.max)
    if not isinstance(limit, int | float):
        raise Refusal("an operand is not a plain number")
    return min(max(limit, extremes.min), extremes.max)


def _are_bytes_like_output(builder: Builder, *operands: Operand) -> bool:
    output = builder.output
    are_bytes = all(isinstance(x, Value) and x.shape == output.shape and builder.source_of(x, Stored) for x in operands)
    return are_bytes and output.scalar_type is FLOAT32
