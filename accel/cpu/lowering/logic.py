"""Comparisons, logical and bitwise operators, and choosing elements by a condition."""

import math

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import Formula
from pte.accel.cpu.lowering.elementwise import (
    ANY,
    BOOL,
    FLOATS,
    INTEGERS,
    Operand,
    Result,
    Term,
    apply,
    compose,
    promoted,
)
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal

lowerings = Handlers()

_TESTS = {
    **{f"aten::{name}.Tensor_out": name for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"aten::logical_{name}.out": f"logical_{name}" for name in ("not", "and", "or", "xor")},
}
_BITWISE = {f"aten::bitwise_{name}.Tensor_out": name for name in ("and", "or", "xor")}
_SHIFTS = {
    "aten::bitwise_left_shift.Tensor_out": "left_shift",
    "aten::__lshift__.Tensor_out": "left_shift",
    "aten::bitwise_right_shift.Tensor_out": "right_shift",
    "aten::__rshift__.Tensor_out": "right_shift",
}


@lowerings.on(*_TESTS)
def test(builder: Builder, input: Operand, other: Operand = 0) -> Result:
    function, operands = _TESTS[builder.node.name], builder.node.args
    return compose(builder, lambda *terms: Formula(function, terms), operands, promoted(operands, ANY), BOOL)


@lowerings.on("isnan")
def is_nan(builder: Builder, input: Value) -> Result:
    return compose(builder, lambda x: Formula("ne", (x, x)), [input], promoted([input], FLOATS), BOOL)


@lowerings.on("isinf")
def is_infinite(builder: Builder, input: Value) -> Result:
    def formula_of(x: Term, infinity: Term) -> Formula:
        return Formula("eq", (Formula("abs", (x,)), infinity))

    return compose(builder, formula_of, [input, math.inf], promoted([input], FLOATS), BOOL)


@lowerings.on(*_BITWISE)
def bitwise(builder: Builder, input: Operand, other: Operand) -> Result:
    types = (*INTEGERS, BOOL)
    kind = "logical" if promoted([input, other], types) is BOOL else "bit"
    return apply(builder, f"{kind}_{_BITWISE[builder.node.name]}", [input, other], types)


@lowerings.on("bitwise_not")
def invert(builder: Builder, input: Value) -> Result:
    if input.scalar_type is BOOL:
        return apply(builder, "logical_not", [input], ANY)
    return apply(builder, "bit_xor", [input, -1], INTEGERS)


@lowerings.on(*_SHIFTS)
def shift(builder: Builder, input: Operand, other: Operand) -> Result:
    return apply(builder, _SHIFTS[builder.node.name], [input, other], INTEGERS)


@lowerings.on("where.self_out")
def where(builder: Builder, condition: Value, input: Operand, other: Operand) -> Result:
    return _chosen(builder, condition, input, other, promoted([input, other], ANY))


@lowerings.on("masked_fill.Scalar_out")
def masked_fill(builder: Builder, input: Value, mask: Value, value: Operand) -> Result:
    if isinstance(value, Value) and value.rank:
        raise Refusal("its value is not one number")
    return _chosen(builder, mask, value, input, promoted([input], ANY))


def _chosen(builder: Builder, condition: Value, yes: Operand, no: Operand, common: ScalarType) -> Result:
    if condition.scalar_type not in (BOOL, ScalarType.UINT8):
        raise Refusal("its condition is not bool")
    return compose(builder, lambda *terms: Formula("where", terms), [condition, yes, no], common)
