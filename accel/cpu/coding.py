"""Real numbers stored as floats or as bytes, and the step that turns one coding into another."""

import math

from pte.accel.cpu.builder import Builder, Deferred
from pte.accel.cpu.target import type_name
from pte.accel.cpu.view import View
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.shapes import BYTE_RANGES
from pte.kernels.symbolic import product


@record(frozen=True)
class Coding:
    """A byte stands for (byte - zero) * scale, and is written within `low` and `high`."""

    scalar_type: ScalarType = ScalarType.FLOAT32
    scale: float = 1.0
    zero: int = 0
    low: int = 0
    high: int = 0

    @classmethod
    def of_bytes(cls, scalar_type: ScalarType, scale: float, zero: int, *limits: int) -> "Coding | None":
        least, most = BYTE_RANGES.get(scalar_type, (1, 0))
        low, high = limits or (least, most)
        fits = least <= low <= high <= most and least <= zero <= most and 1e-30 < scale < 1e30
        return cls(scalar_type, float(scale), zero, low, high) if fits else None

    @property
    def is_float(self) -> bool:
        return self.scalar_type is ScalarType.FLOAT32

    @property
    def type(self) -> str:
        return type_name(self.scalar_type)


FLOATS = Coding()


@record(frozen=True)
class Coded:
    view: View
    coding: Coding = FLOATS


def coded_bytes(builder: Builder, value: Value, scale: float, zero: int) -> Coded:
    coding = Coding.of_bytes(value.scalar_type, scale, zero)
    if coding is None:
        raise Refusal("its input is not quantized to bytes")
    return Coded(builder.view(value), coding)


def dequantized(builder: Builder, source: Coded) -> Deferred:
    """Floats that are made only if a reader cannot take the bytes."""
    return Deferred(source, lambda: recode(builder, source, None, FLOATS))


def coded(builder: Builder, value: Value) -> Coded:
    """A float32 value, as bytes if it is only their dequantization."""
    source = builder.source_of(value)
    return source if isinstance(source, Coded) else Coded(builder.view(value))


def recode(
    builder: Builder, a: Coded, b: Coded | None, coding: Coding, low: float = -math.inf, high: float = math.inf
) -> View:
    """clamp(a + b), for operands of one shape."""
    order = range(a.view.rank) if a.view.repeats else a.view.order
    out = builder.allocate(a.view.shape, coding.scalar_type, order)
    builder.emit(
        "recode",
        out=out,
        a=builder.dense(a.view, order),
        b=b and builder.dense(b.view, order),
        count=product(out.shape),
        a_coding=a.coding,
        b_coding=(b or a).coding,
        out_coding=coding,
        low=low,
        high=high,
    )
    return out
