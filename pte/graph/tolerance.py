"""How far a result is from the expected one, and how far it may be."""

import math
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from pte.core.scalar_type import ScalarType
from pte.format.records import TensorRecord
from pte.graph.calls import Call
from pte.graph.ir import Value
from pte.graph.resolved import ResolvedMethod
from pte.kernels.operator import Operator

# Rounding to a narrower type turns a last-digit difference into a whole step of that type, in every layer.
_FLOAT32, _HALF, _QUANTIZED = 1e-3, 3e-2, 0.2


def usual_tolerance(method: ResolvedMethod) -> float:
    calls = [call for call in method.instructions if isinstance(call, Call)]
    nodes = [node for call in calls if call.subgraph for node in call.subgraph.nodes]
    values: Iterable[Any] = (*method.record.values, *(output for node in nodes for output in node.outputs))
    operators = [*(call.operator for call in calls), *(node.operator for node in nodes)]
    return tolerance_for(operators, {value.scalar_type for value in values if isinstance(value, TensorRecord | Value)})


def tolerance_for(operators: Iterable[Operator], types: Container[ScalarType]) -> float:
    if any(operator.quantizes for operator in operators):
        return _QUANTIZED
    return _HALF if ScalarType.FLOAT16 in types or ScalarType.BFLOAT16 in types else _FLOAT32


def difference(got: Any, expected: Any) -> float:
    """The largest error as a share of the largest expected magnitude. Bytes are taken as quantized numbers.

    It is infinite if shapes differ, or any other integer does, or a NaN or an infinity is in one only.
    """
    if isinstance(expected, list):
        return max(map(difference, got, expected), default=0.0) if len(got) == len(expected) else math.inf
    got, expected = np.asarray(got), np.asarray(expected)
    if got.shape != expected.shape:
        return math.inf
    if expected.dtype.kind in "iu" and expected.dtype.itemsize == 1:
        return int(np.abs(got.astype(np.int64) - expected).max(initial=0)) / 255
    if expected.dtype.kind not in "fc":
        return 0.0 if np.array_equal(got, expected) else math.inf
    finite = np.isfinite(expected) & np.isfinite(got)
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return math.inf
    wide = expected[finite].astype(np.promote_types(expected.dtype, np.float64))
    error, scale = np.abs(got[finite] - wide).max(initial=0), np.abs(wide).max(initial=0)
    # A result that should be zero is all rounding.
    return float(error / max(scale, 1e-3))
