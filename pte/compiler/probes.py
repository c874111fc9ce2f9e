"""What an observed plan tells Python about each of its steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pte.compiler.places import Places
from pte.core.scalar_type import ScalarType
from pte.graph.assembly import Assembler, Strided
from pte.graph.ir import Node, Value
from pte.plan.host_calls import StepEnd, TracedTensor


def step_end(
    assembler: Assembler,
    row: int,
    nodes: Sequence[Node],
    results: Sequence[tuple[Value, Strided]],
    names: Mapping[Any, str],
    file_types: Mapping[str, ScalarType],
) -> Callable[[Places], StepEnd]:
    own = {out for node in nodes for out in node.outputs}
    read = dict.fromkeys(value for node in nodes for value in node.reads() if isinstance(value, Value))
    inputs = tuple(assembler.operands(value.shape) for value in read if value not in own)
    outputs = tuple(assembler.operands(value.shape) for value, _ in results)
    counts = (n.operator.multiply_adds(n.args, n.outputs, lambda value: value.shape) for n in nodes if n.inferred)
    multiply_adds = assembler.operand(sum(counts))
    traced = [
        (value, view, assembler.operand(view.offset), assembler.operands(view.shape), assembler.operands(view.strides))
        for value, view in results
        if value in names
    ]

    def link(places: Places) -> StepEnd:
        tensors = (
            TracedTensor(
                names[value],
                file_types[names[value]],
                value.scalar_type,
                *places.location(view.buffer),
                start,
                sizes,
                strides,
            )
            for value, view, start, sizes, strides in traced
        )
        return StepEnd(row, inputs, outputs, multiply_adds, tuple(tensors))

    return link
