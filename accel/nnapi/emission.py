"""From a region's nodes to tensors, and from those to a finished model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pte.accel.delegation.device import Piece
from pte.accel.nnapi.builder import ModelBuilder
from pte.accel.nnapi.codes import Operation, Type
from pte.accel.nnapi.lowering import LOWERINGS
from pte.accel.nnapi.model import Model
from pte.accel.nnapi.operands import OperandType
from pte.accel.nnapi.tensors import Tensor, View
from pte.core.record import record
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value
from pte.graph.refusal import Refusal

_SCALARS = ((bool, Type.BOOL, np.bool_), (int, Type.INT32, np.int32), (float, Type.FLOAT32, np.float32))


@record(frozen=True)
class Plan:
    """`tensors` are in an order in which they can be made. With `refusals`, it is not fit to emit."""

    tensors: Sequence[Tensor]
    outputs: Sequence[Tensor]
    refusals: dict[Node, str]

    @property
    def inputs(self) -> list[Tensor]:
        """Only those that are read. A value that is read with two scales is two inputs."""
        return [tensor for tensor in self.tensors if isinstance(tensor.source, Value)]

    @property
    def operations(self) -> list[tuple[Operation, Tensor]]:
        return [(tensor.source, tensor) for tensor in self.tensors if isinstance(tensor.source, Operation)]


def lower(piece: Piece, level: int) -> Plan:
    leaving = set(piece.outputs)
    reads = Counter(value for node in piece.nodes for value in node.reads() if isinstance(value, Value))
    builder = ModelBuilder(level, leaving | {value for value, count in reads.items() if count > 1})
    outputs: dict[Value, Tensor] = {}
    refusals = {}
    for node in piece.nodes:
        builder.node = node
        try:
            for value, view in _results(builder, node):
                builder.define(value, view)
                if value in leaving:
                    outputs[value] = _output(builder, view, list(outputs.values()))
        except Refusal as refusal:
            refusals[node] = str(refusal)
    if refusals:
        return Plan((), (), refusals)
    results = [outputs[value] for value in piece.outputs]
    plan = Plan(_needed_for(results), results, {})
    return plan if plan.inputs else Plan((), (), dict.fromkeys(piece.nodes, "a model needs an input and an output"))


def emit(plan: Plan, model: Model) -> None:
    indices: dict[Tensor, int] = {}
    for tensor in plan.tensors:
        element_type, source = tensor.element_type, tensor.source
        operand = OperandType(
            element_type.type, tensor.shape, element_type.scale, element_type.zero, element_type.channels
        )
        index = indices[tensor] = model.add_operand(operand)
        if isinstance(source, Constant):
            model.set_operand_value(index, np.require(source.elements(), requirements=["C", "A"]))
        elif isinstance(source, Operation):
            inputs = [indices[item] if isinstance(item, Tensor) else _option(model, item) for item in tensor.arguments]
            model.add_operation(source, inputs, [index])
    model.identify_inputs_and_outputs(*([indices[tensor] for tensor in ends] for ends in (plan.inputs, plan.outputs)))
    model.finish()


def _results(builder: ModelBuilder, node: Node) -> Iterator[tuple[Value, View]]:
    lowering = LOWERINGS.find(node.operator)
    if lowering is None:
        raise Refusal("it has no such operation")
    if not lowering.accepts(node.args):
        raise Refusal("it does not take these arguments")
    result = lowering.call(builder, node.args)
    views = result if isinstance(result, list) else [result]
    if any(node.outputs[len(views) :]):
        raise Refusal("it gives only the first of the operator's results")
    return ((value, view) for value, view in zip(node.outputs, views) if value is not None)


def _output(builder: ModelBuilder, view: View, others: Sequence[Tensor]) -> Tensor:
    """An output must be an operation's result, and no other output."""
    tensor = builder.ordered(view, range(view.rank))
    while tensor in others or not isinstance(tensor.source, Operation):
        tensor = builder.operation(Operation.RESHAPE, tensor.shape, tensor, tensor.shape)
    return tensor


def _needed_for(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Without recursion, since a region may be thousands of operations deep."""
    done: dict[Tensor, None] = {}
    pending = list(reversed(outputs))
    while pending:
        missing = [item for item in pending[-1].arguments if isinstance(item, Tensor) and item not in done]
        if missing:
            pending += reversed(missing)
        else:
            done[pending.pop()] = None
    return list(done)


def _option(model: Model, value: Any) -> int:
    kind, dtype = next((row[1:] for row in _SCALARS if isinstance(value, row[0])), (Type.TENSOR_INT32, np.int32))
    with np.errstate(over="ignore"):
        array = np.array(value, dtype)
    index = model.add_operand(OperandType(kind, array.shape))
    model.set_operand_value(index, array)
    return index
