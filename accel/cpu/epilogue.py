"""The nodes after a step that it can do itself, while its results are still in registers or in cache."""

import math
from collections.abc import Sequence

import numpy as np

from pte.accel.cpu.activation import activation_of
from pte.accel.cpu.builder import Builder
from pte.accel.cpu.quantization import UNQUANTIZED, Quantization
from pte.accel.cpu.view import View
from pte.core.record import record, replace
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Node, Value
from pte.graph.rewrites.factors import is_moderate
from pte.graph.vocabulary import QUANTIZE
from pte.kernels.shapes import HALF_TYPES


@record(frozen=True)
class Epilogue:
    """A residual add, a clamp and an activation with its two parameters, in that order.

    Only an activation's result may have a `rounding`.
    """

    residual: View | None = None
    low: float = -math.inf
    high: float = math.inf
    activation: str = "identity"
    alpha: float = 0.0
    beta: float = 0.0
    rounding: str = "identity"

    @property
    def only_clamps(self) -> bool:
        return self.residual is None and self.activation == "identity"


def absorb_epilogue(builder: Builder, order: Sequence[int] | None, activation: bool = True) -> Epilogue:
    """For an output that is dense in `order`. With None for that, the step can take no residual."""
    residual = None
    if order is not None and (node := _next_node(builder)) and (residual := _residual(builder, node, order)):
        builder.absorb(node)
    low, high = absorb_clamp(builder)
    if activation and (node := _next_node(builder)) and (found := activation_of(node)) and found[0] != "clamp":
        builder.absorb(node)
        return Epilogue(residual, low, high, *found, absorb_rounding(builder))
    return Epilogue(residual, low, high)


def absorb_integer_epilogue(builder: Builder, order: Sequence[int] | None) -> tuple[Epilogue, Quantization]:
    """With None for `order`, the step only clamps. With bytes out, the clamp is in their units too."""
    epilogue = absorb_epilogue(builder, order, activation=order is not None)
    quantization = absorb_quantize(builder) if epilogue.only_clamps else UNQUANTIZED
    if quantization.is_float:
        return epilogue, quantization
    with np.errstate(over="ignore"):
        steps = np.rint(
            np.array([epilogue.low, epilogue.high], np.float32) * (np.float32(1) / np.float32(quantization.scale))
        )
    low, high = np.clip(steps + quantization.zero, quantization.low, quantization.high).tolist()
    return replace(epilogue, low=low, high=high), quantization


def absorb_clamp(builder: Builder) -> tuple[float, float]:
    if (node := _next_node(builder)) and (found := activation_of(node)) and found[0] == "clamp":
        builder.absorb(node)
        return found[1:]
    return -math.inf, math.inf


def absorb_rounding(builder: Builder) -> str:
    """The engine's function for a cast to 16 bits and back, which is how the exporter ends an activation in them."""
    cast = builder.sole_reader()
    if cast is None or not (widening := cast_back(builder, cast)):
        return "identity"
    builder.absorb(cast)
    builder.absorb(widening)
    return f"round_to_{cast.output.scalar_type}"


def cast_back(builder: Builder, cast: Node) -> Node | None:
    """The cast to float32 that alone reads this node, if this is a cast to 16 bits."""
    if not cast.operator.copies or cast.output.scalar_type not in HALF_TYPES:
        return None
    reader = builder.sole_reader(cast.output)
    return reader if reader and reader.operator.copies and _is_like(reader.output, builder.output) else None


def absorb_quantize(builder: Builder) -> Quantization:
    """How the step is to store its output."""
    node = builder.sole_reader()
    parameters = ("scale", "zero_point", "quant_min", "quant_max")
    quantization = (
        node and node.name == QUANTIZE and Quantization.of_bytes(node.output.scalar_type, *map(node.arg, parameters))
    )
    # A shape of another form has a check of its own, which comes after this step.
    if not (node and quantization) or node.output.shape != builder.output.shape:
        return UNQUANTIZED
    # An integer layer divides its own scales by this one.
    if not is_moderate(quantization.scale):
        return UNQUANTIZED
    builder.absorb(node)
    return quantization


def _next_node(builder: Builder) -> Node | None:
    node = builder.sole_reader()
    if node is None or len(node.outputs) != 1 or not isinstance(node.output, Value):
        return None
    return node if _is_like(node.output, builder.output) else None


def _residual(builder: Builder, node: Node, order: Sequence[int]) -> View | None:
    if node.name != "aten::add.out" or node.arg("alpha") != 1:
        return None
    other = node.arg("other" if node.input is builder.output else "input")
    if not (isinstance(other, Value) and _is_like(other, builder.output) and builder.is_ready(other)):
        return None
    view = builder.view(other)
    return view if view.is_dense(order) else None


def _is_like(value: Value, output: Value) -> bool:
    return value.scalar_type is ScalarType.FLOAT32 and value.shape == output.shape
