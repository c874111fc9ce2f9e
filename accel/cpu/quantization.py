"""Real numbers stored as floats or as bytes, and the step that turns one form into another."""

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
class Quantization:
    """A byte stands for (byte - zero) * scale, and is written within `low` and `high`."""

    scalar_type: ScalarType = ScalarType.FLOAT32
    scale: float = 1.0
    zero: int = 0
    low: int = 0
    high: int = 0

    @classmethod
    def of_bytes(cls, scalar_type: ScalarType, scale: float, zero: int, *limits: int) -> "Quantization | None":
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


UNQUANTIZED = Quantization()


@record(frozen=True)
class Stored:
    """Real numbers, as a view of floats or of the bytes that stand for them."""

    view: View
    quantization: Quantization = UNQUANTIZED


def stored_bytes(builder: Builder, value: Value, scale: float, zero: int) -> Stored:
    quantization = Quantization.of_bytes(value.scalar_type, scale, zero)
    if quantization is None:
        raise Refusal("its input is not quantized to bytes")
    return Stored(builder.view(value), quantization)


def dequantized(builder: Builder, source: Stored) -> Deferred:
    """Floats that are made only if a reader cannot take the bytes."""
    return Deferred(source, lambda: requantize(builder, source, None, UNQUANTIZED))


def stored(builder: Builder, value: Value) -> Stored:
    """A float32 value, as bytes if it is only their dequantization."""
    return builder.source_of(value, Stored) or Stored(builder.view(value))


def requantize(
    builder: Builder,
    a: Stored,
    b: Stored | None,
    quantization: Quantization,
    low: float = -math.inf,
    high: float = math.inf,
) -> View:
    """clamp(a + b), for operands of one shape."""
    order = range(a.view.rank) if a.view.repeats else a.view.order
    out = builder.allocate(a.view.shape, quantization.scalar_type, order)
    builder.emit(
        "recode",
        out=out,
        a=builder.dense(a.view, order),
        b=b and builder.dense(b.view, order),
        count=product(out.shape),
        a_coding=a.quantization,
        b_coding=(b or a).quantization,
        out_coding=quantization,
        low=low,
        high=high,
    )
    return out
