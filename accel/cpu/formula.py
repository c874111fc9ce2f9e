"""Elementwise functions of views and of each other, which the engine computes in one pass."""

from __future__ import annotations

from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.target import FLOAT_TYPES, limit, type_name
from pte.accel.cpu.view import View
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.kernels.shapes import PART_TYPES
from pte.kernels.symbolic import Shape
from pte.plan.plan import Failure

_DIVISIONS = ("floor_divide", "trunc_divide", "remainder", "fmod")


@record(frozen=True)
class Formula:
    """The engine's `fields.h` lists the functions, and says what `alpha` and `beta` are to each."""

    function: str
    operands: tuple[View | Formula, ...]
    alpha: float = 0.0
    beta: float = 0.0

    @property
    def views(self) -> list[View]:
        nested = ([operand] if isinstance(operand, View) else operand.views for operand in self.operands)
        return list(dict.fromkeys(view for views in nested for view in views))

    @property
    def length(self) -> int:
        return 1 + sum(operand.length for operand in self.operands if isinstance(operand, Formula))

    @property
    def fits_one_step(self) -> bool:
        return len(self.views) <= limit("MAX_OPERANDS") and self.length <= limit("MAX_FORMULA")


def compute_type(scalar_type: ScalarType) -> ScalarType:
    """The type in which the engine computes on this one. Bools are floats, so that tests nest in formulas of floats."""
    if scalar_type is ScalarType.FLOAT64:
        return scalar_type
    return ScalarType.FLOAT32 if scalar_type in FLOAT_TYPES or scalar_type is ScalarType.BOOL else ScalarType.INT64


def evaluate(builder: Builder, formula: Formula, compute: ScalarType, shape: Shape, scalar_type: ScalarType) -> View:
    """The output takes the layout of the first operand that has all its elements."""
    sources = formula.views
    views = [view.expanded(shape) for view in sources]
    order = next((view.order for view in views if not view.repeats), tuple(range(len(shape))))
    out = builder.allocate(shape, scalar_type, order)
    first, *operands = (view.permuted(order) for view in (out, *views))
    program: list[dict[str, Any]] = []
    _slot_of(formula, sources, program)
    may_fail = compute is ScalarType.INT64 and formula.function in _DIVISIONS
    builder.emit(
        "elementwise",
        failure=Failure(f"{builder.node.operator.name}: integer division by zero") if may_fail else None,
        compute_type=type_name(compute),
        out=typed(first),
        operand_count=len(operands),
        operands=list(map(typed, operands)),
        rank=len(shape),
        sizes=first.shape,
        out_strides=first.strides,
        operand_strides=[view.strides for view in operands],
        length=len(program),
        program=program,
    )
    return out


def _slot_of(operand: View | Formula, sources: list[View], program: list[dict[str, Any]]) -> int:
    """Appends the instructions that give the operand. The views' slots come first, then each instruction's."""
    if isinstance(operand, View):
        return sources.index(operand)
    slots = [_slot_of(inner, sources, program) for inner in operand.operands]
    program.append({"function": operand.function, "alpha": operand.alpha, "beta": operand.beta, "slots": slots})
    return len(sources) + len(program) - 1


def converted(builder: Builder, view: View, scalar_type: ScalarType) -> View:
    if view.scalar_type is scalar_type:
        return view
    if view.scalar_type in PART_TYPES or scalar_type in PART_TYPES:
        return _complex_converted(builder, view, scalar_type)
    return evaluate(builder, Formula("identity", (view,)), compute_type(view.scalar_type), view.shape, scalar_type)


def _complex_converted(builder: Builder, view: View, scalar_type: ScalarType) -> View:
    if scalar_type not in PART_TYPES:
        real, imaginary = view.parts()
        if scalar_type is not ScalarType.BOOL:
            return converted(builder, real, scalar_type)
        return evaluate(builder, Formula("logical_or", (real, imaginary)), real.scalar_type, view.shape, scalar_type)
    zeros = builder.constant(Constant.of(0, PART_TYPES[scalar_type])).expanded(view.shape)
    out = builder.allocate(view.shape, scalar_type, None if view.repeats else view.order)
    for target, source in zip(out.parts(), view.parts() if view.scalar_type in PART_TYPES else (view, zeros)):
        builder.copy(target, converted(builder, source, target.scalar_type))
    return out


def movable(builder: Builder, view: View, scalar_type: ScalarType) -> View:
    """The view in a type that a copy or a gather can store as `scalar_type`."""
    are_floats = view.scalar_type in FLOAT_TYPES and scalar_type in FLOAT_TYPES
    return view if are_floats else converted(builder, view, scalar_type)


def dense_as(builder: Builder, view: View, scalar_type: ScalarType) -> View:
    return builder.dense(converted(builder, view, scalar_type))


def typed(view: View) -> dict[str, Any]:
    """The value for a field of `typed_input` or `typed_output`."""
    return {"data": view, "type": type_name(view.scalar_type)}
