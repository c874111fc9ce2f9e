"""Makes the nodes of a subgraph, and holds each to its shape rule, which is how a payload is verified."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pte.core.errors import InvalidProgram
from pte.core.scalar_type import ScalarType, ShapeDynamism
from pte.format.layout import checked_sizes
from pte.format.payload import PayloadNode
from pte.format.records import TensorRecord, ValueRecord
from pte.format.storage import pick
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value, leaves
from pte.graph.subgraph import Subgraph
from pte.graph.vocabulary import DEQUANTIZE, DEQUANTIZE_CHANNELS, PERMUTE, QUANTIZE, RESHAPE
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.emitter import result_shapes
from pte.kernels.operator import Operator
from pte.kernels.symbolic import Dim, Expr, Shape, symbol, upper
from pte.kernels.table import operator_named

CAST, CLAMP, PAD = "aten::_to_copy.out", "aten::clamp.out", "aten::constant_pad_nd.out"
# What surrounds the node that does a payload node's work.
_AUXILIARY = {CAST, CLAMP, PAD, PERMUTE, RESHAPE, QUANTIZE, DEQUANTIZE, DEQUANTIZE_CHANNELS, "pte::dequantize_int4"}


class SubgraphBuilder:
    """A value's shape here is provisional: a dynamic size is a symbol that must not become an argument."""

    def __init__(self, args: Sequence[ValueRecord]) -> None:
        self.args = args
        self._inputs: dict[int, Any] = {}
        self._nodes: list[Node] = []
        self._outputs: dict[int, Any] = {}

    def argument(self, position: int) -> TensorRecord:
        record = pick(self.args, position, "argument")
        if not isinstance(record, TensorRecord):
            raise InvalidProgram(f"argument {position} is not a tensor")
        return record

    def input(self, position: int) -> Value:
        record = self.argument(position)
        if position not in self._inputs:
            self._inputs[position] = Value(record.scalar_type, _shape_of(record))
        value: Value = self._inputs[position]
        return value

    def output(self, position: int, value: Value) -> None:
        """Payloads have no rank 0, and need not keep the argument's type."""
        record = self.argument(position)
        try:
            if not record.sizes:
                value = self.reshape(value, [])
            Checks().same(value.shape, _shape_of(record))
        except Mismatch:
            raise InvalidProgram(
                f"argument {position} has sizes {list(record.sizes)}, but the payload gives it {list(value.shape)}"
            ) from None
        self._outputs[position] = self.cast(value, record.scalar_type)

    def subgraph(self) -> Subgraph:
        return Subgraph(self._inputs, self._nodes, self._outputs)

    def lift_nodes(self, namespace: str, nodes: Sequence[PayloadNode], lift: Callable[[PayloadNode], None]) -> None:
        """Call `lift` on each, and name it as the origin of its main node."""
        for index, node in enumerate(nodes):
            start = len(self._nodes)
            try:
                lift(node)
            except (Mismatch, InvalidProgram) as error:
                problem = str(error) or "its parameters do not fit its operands"
                raise InvalidProgram(f"node {index} ({node.kind}): {problem}") from None
            made = self._nodes[start:]
            for main in ([new for new in made if new.name not in _AUXILIARY] or made)[-1:]:
                main.origins = (f"{namespace}::{node.kind}" if namespace else node.kind,)

    def emit(self, name: str, *args: Any, to: ScalarType | None = None) -> Value:
        """A node with one output, by default of its first tensor's type."""
        return self.emit_many(name, args, [_first_type(args) if to is None else to], many=False)[0]

    def emit_many(self, name: str, args: Sequence[Any], types: Sequence[ScalarType], many: bool = True) -> list[Value]:
        shapes = _shapes(name, args)
        if len(shapes) != len(types):
            raise Mismatch
        outputs = list(map(Value, types, shapes))
        self._nodes.append(Node(operator_named(name), tuple(args), tuple(outputs), (), many))
        return outputs

    def cast(self, value: Value, to: ScalarType) -> Value:
        if value.scalar_type is to:
            return value
        if value.constant is not None:
            return Value.of(Constant.computed(to, value.bound, np.asarray, value.constant))
        return self.emit(CAST, value, False, None, to=to)

    def permute(self, value: Value, axes: Sequence[int]) -> Value:
        if list(axes) == list(range(value.rank)):
            return value
        return self._rearranged(PERMUTE, np.transpose, value, list(axes))

    def reshape(self, value: Value, sizes: Sequence[Dim]) -> Value:
        return value if value.shape == tuple(sizes) else self._rearranged(RESHAPE, np.reshape, value, list(sizes))

    def clamp(self, value: Value, bounds: tuple[float, float] | None) -> Value:
        low, high = bounds or (-np.inf, np.inf)
        limits = (None if low == -np.inf else low, None if high == np.inf else high)
        return value if limits == (None, None) else self.emit(CLAMP, value, *limits)

    def pad(self, value: Value, amounts: Sequence[tuple[Dim, Dim]], fill: float) -> Value:
        """`amounts` has before and after for each of the last axes, outermost first."""
        flat = [amount for pair in reversed(amounts) for amount in pair]
        return self.emit(PAD, value, flat, fill) if any(flat) else value

    def _rearranged(self, name: str, function: Callable[..., Any], value: Value, arg: list[Any]) -> Value:
        """A constant stays one, so that a layer's weights are constant before any rewrite."""
        if value.constant is None or Expr in map(type, arg):
            return self.emit(name, value, arg)
        (shape,) = _shapes(name, (value, arg))
        return Value.of(Constant.computed(value.scalar_type, shape, function, value.constant, arg))


def _shape_of(record: TensorRecord) -> Shape:
    if record.dynamism is ShapeDynamism.STATIC:
        return record.sizes
    return tuple(symbol(0, size) if size > 1 else size for size in record.sizes)


def _first_type(args: Sequence[Any]) -> ScalarType:
    first, *_ = args
    value: Value = first[0] if type(first) is list else first
    return value.scalar_type


def shapes_by_rule(operator: Operator, args: Sequence[Any], result_type: ScalarType = ScalarType.FLOAT32) -> list[Any]:
    try:
        return result_shapes(operator, Checks(), args, result_type)
    except Mismatch:
        sizes = ", ".join(str(list(arg.shape)) for arg in leaves(args) if isinstance(arg, Value))
        raise Mismatch(f"{operator.name} cannot take its parameters with tensors of sizes {sizes or 'none'}") from None


def _shapes(name: str, args: Sequence[Any]) -> list[Any]:
    shapes = shapes_by_rule(operator_named(name), args)
    for shape in shapes:
        checked_sizes(
            tuple(max(upper(size), 0) if type(size) is Expr else size for size in shape)
            if Expr in map(type, shape)
            else shape
        )
    return shapes
