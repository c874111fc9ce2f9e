"""Elementwise functions of views and of each other, which the engine computes in one pass."""

from __future__ import annotations

from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.target import FLOAT_TYPES, limit, type_name
from pte.accel.cpu.view import View
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.refusal import Refusal
from pte.kernels.symbolic import Shape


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


def evaluate(builder: Builder, formula: Formula, compute: ScalarType, shape: Shape, scalar_type: ScalarType) -> View:
    """The output takes the layout of the first operand that has all its elements."""
    sources = formula.views
    views = [view.expanded(shape) for view in sources]
    order = next((view.order for view in views if not view.repeats), tuple(range(len(shape))))
    out = builder.allocate(shape, scalar_type, order)
    first, *operands = (view.permuted(order) for view in (out, *views))
    program: list[dict[str, Any]] = []
    _slot_of(formula, sources, program)
    builder.emit(
        "elementwise",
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
    if view.scalar_type is ScalarType.FLOAT64 and scalar_type is not ScalarType.FLOAT32:
        raise Refusal("float64 is not supported here")
    is_float = view.scalar_type in (*FLOAT_TYPES, ScalarType.FLOAT64)
    compute = ScalarType.FLOAT32 if is_float else ScalarType.INT64
    return evaluate(builder, Formula("identity", (view,)), compute, view.shape, scalar_type)


def movable(builder: Builder, view: View, scalar_type: ScalarType) -> View:
    """The view in a type that a copy or a gather can store as `scalar_type`."""
    are_floats = view.scalar_type in FLOAT_TYPES and scalar_type in FLOAT_TYPES
    return view if are_floats else converted(builder, view, scalar_type)


def typed(view: View) -> dict[str, Any]:
    """The value for a field of `typed_input` or `typed_output`."""
    return {"data": view, "type": type_name(view.scalar_type)}
