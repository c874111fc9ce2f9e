"""Instructions over mutable slots to a graph of values and basic blocks."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from types import NoneType
from typing import Any

import numpy as np

from pte.core.layout import inverse
from pte.core.limits import require_within
from pte.core.record import replace
from pte.core.scalar_type import ShapeDynamism
from pte.format.records import (
    Allocation,
    BoolList,
    DoubleList,
    JumpFalseCall,
    MethodRecord,
    MoveCall,
    TensorRecord,
)
from pte.graph.calls import SLOT_LISTS, Call, Resolved, slots_in
from pte.graph.constant import Constant
from pte.graph.ir import Block, Graph, Node, ScalarValue, Unliftable, Value, substituted
from pte.graph.names import inner_names, out_names
from pte.graph.storage import State, constant_of
from pte.graph.subgraph import Choice, Subgraph
from pte.graph.vocabulary import PERMUTE, RESHAPE, VIEW
from pte.kernels.table import operator_named

_LITERALS, _LITERAL_LISTS = {int, float, bool, NoneType}, (DoubleList, BoolList)


def lift(method: MethodRecord, instructions: Sequence[Resolved], state: Sequence[State], traced: bool = False) -> Graph:
    _require_sound_places(state)
    return _Lifter(method, instructions, state).lift(traced)


def _require_sound_places(state: Sequence[State]) -> None:
    """State alone keeps the file's address in a graph, whose backends take it for aligned and apart from all else."""
    planned = [(entry.record.allocation, entry.record) for entry in state if entry.record.nbytes]
    spans = sorted((at.arena, at.offset, record.nbytes, record.scalar_type.itemsize) for at, record in planned if at)
    if any(offset % min(itemsize, 8) for _, offset, _, itemsize in spans):
        raise Unliftable("a state tensor is not aligned")
    for (arena, offset, size, _), following in pairwise(spans):
        if (arena, offset + size) > following[:2]:
            raise Unliftable("two state tensors overlap")


class _Lifter:
    def __init__(self, method: MethodRecord, instructions: Sequence[Resolved], state: Sequence[State]) -> None:
        self.method, self.instructions, self.state = method, instructions, state
        self.blocks: list[Block] = []
        self.block = Block([])
        # What each slot holds now, and the tensor last written at each planned address.
        self.held: dict[int, Any] = {}
        self.latest: dict[Allocation, Value] = {}
        self.views: dict[tuple[int, Value], Value] = {}
        self.variables = self._variable_slots()
        self.state_places = {entry.record.allocation for entry in state if entry.record.nbytes} - {None}

    def lift(self, traced: bool) -> Graph:
        method, count = self.method, len(self.instructions)
        inputs = [self._input(slot) for slot in method.inputs]
        state = [self._define(entry.slot, self._new(entry.slot)) for entry in self.state]
        jumps = {at: jump for at, jump in enumerate(self.instructions) if isinstance(jump, JumpFalseCall)}
        starts = sorted({0, *(at + 1 for at in jumps), *(jump.destination for jump in jumps.values())})
        block_at: dict[int, int] = {}
        destinations: dict[Block, int] = {}
        names: dict[Any, str] = {}
        for start, stop in zip(starts, [*starts[1:], count]):
            block_at[start], self.views = self._begin_block(stop - start), {}
            for position, instruction in enumerate(self.instructions[start:stop], start):
                if isinstance(instruction, Call):
                    outputs = self._call(instruction)
                    if traced:
                        names.update(
                            [*zip(outputs, out_names(position, instruction)), *inner_names(position, instruction)]
                        )
                elif isinstance(instruction, MoveCall):
                    self._assign(instruction.target, self._read(instruction.source))
                elif isinstance(instruction, JumpFalseCall):
                    self.block.condition = self._read(instruction.condition)
                    destinations[self.block] = instruction.destination
        for block, destination in destinations.items():
            block.target = block_at[destination]
        return Graph(inputs, [self._read(slot, snapshot=False) for slot in method.outputs], self.blocks, state, names)

    def _begin_block(self, instructions: int = 0) -> int:
        """Gives its number."""
        self.block = Block([], instructions=instructions)
        self.blocks.append(self.block)
        return len(self.blocks) - 1

    def _variable_slots(self) -> set[int]:
        """The slots that no single definition can stand for."""
        calls = [call for call in self.instructions if isinstance(call, Call)]
        slots = {entry.slot for entry in self.state}
        slots |= {move.target for move in self.instructions if isinstance(move, MoveCall)}
        slots |= {slot for call in calls if call.operator.writes for slot in slots_in(self.method, call.mutated)}
        if any(isinstance(instruction, JumpFalseCall) for instruction in self.instructions):
            writes = Counter([*self.method.inputs, *(slot for call in calls for slot in call.outs)])
            slots |= {slot for slot, count in writes.items() if count > 1}
            slots |= {slot for call in calls for slot in call.outs if slot in call.inputs}
        return slots

    def _input(self, slot: int) -> Any:
        record = self.method.values[slot]
        if slot in self.held:
            raise Unliftable("two inputs are one value")
        return self._define(slot, self._new(slot)) if isinstance(record, TensorRecord) else record

    def _new(self, slot: int, temporary: bool = False) -> Any:
        record = self.method.values[slot]
        variable = slot in self.variables and not temporary
        if not isinstance(record, TensorRecord):
            return ScalarValue(variable, record)
        if record.dynamism is ShapeDynamism.DYNAMIC_UNBOUND:
            raise Unliftable("a tensor has no bound on its size")
        static = record.dynamism is ShapeDynamism.STATIC
        return Value(record.scalar_type, record.sizes, record.sizes, static, record.dim_order, variable=variable)

    def _define(self, slot: int, value: Any) -> Any:
        self.held[slot] = value
        record = self.method.values[slot]
        if isinstance(record, TensorRecord) and record.allocation is not None and 0 not in record.sizes:
            self.latest[record.allocation] = value
        return value

    def _read(self, slot: int | None, snapshot: bool = True) -> Any:
        if slot is None:
            return None
        record = self.method.values[slot]
        if type(record) in _LITERALS and slot not in self.held and slot not in self.variables:
            return record
        if isinstance(record, SLOT_LISTS):
            return [self._read(item, snapshot) for item in record.items]
        if isinstance(record, _LITERAL_LISTS):
            return list(record.items)
        if slot in self.variables and slot not in self.held:
            self._variable(slot, keep_elements=True)
        if slot not in self.held:
            return self._unwritten(slot, record) if isinstance(record, TensorRecord) else record
        value = self.held[slot]
        if snapshot and isinstance(value, Value) and value.variable and not value.static:
            # Shapes that derive from this read must outlast the variable's next shape.
            return self._emit("pte::snapshot", value, output=replace(value, variable=False))
        return value

    def _unwritten(self, slot: int, record: TensorRecord) -> Value:
        """A constant, or a view, which is no more than a second slot at another tensor's address."""
        if record.allocation is None and record.data is not None:
            return Value.of(constant_of(record))
        if record.nbytes == 0:
            return Value.of(Constant.of(np.zeros(record.sizes), record.scalar_type))
        source = self.latest.get(record.allocation) if record.allocation else None
        if source is None or source.scalar_type is not record.scalar_type or not source.static:
            raise Unliftable("a tensor is read that nothing has written")
        if source.variable or (slot, source) not in self.views:
            self.views[slot, source] = self._view(source, self._new(slot, temporary=True))
        return self.views[slot, source]

    def _view(self, source: Value, view: Value) -> Value:
        """The same bytes under other sizes, whatever the two layouts."""
        if math.prod(source.bound) != math.prod(view.bound):
            raise Unliftable("a view covers a part of another tensor")
        if source.order != tuple(range(source.rank)):
            source = self._emit(PERMUTE, source, list(source.order), output=Value(source.scalar_type))
        sizes = [view.shape[axis] for axis in view.order]
        if view.order == tuple(range(view.rank)):
            return self._emit(RESHAPE, source, sizes, output=view)
        physical = self._emit(RESHAPE, source, sizes, output=Value(view.scalar_type))
        return self._emit(PERMUTE, physical, list(inverse(view.order)), output=view)

    def _variable(self, slot: int, keep_elements: bool) -> Any:
        """The variable of a slot. One that begins as a view starts with the elements of what it views."""
        if slot in self.held:
            return self.held[slot]
        record = self.method.values[slot]
        self._require_not_state(slot)
        variable = self._new(slot)
        if keep_elements and isinstance(record, TensorRecord):
            self._emit("pte::assign", self._unwritten(slot, record), output=variable)
        return self._define(slot, variable)

    def _assign(self, slot: int, value: Any) -> None:
        variable = self._variable(slot, keep_elements=False)
        if isinstance(variable, Value) != isinstance(value, Value):
            raise Unliftable("a slot holds both tensors and numbers")
        self._emit("pte::assign", value, output=self._define(slot, variable))

    def _call(self, call: Call) -> list[Any]:
        operator = call.operator
        for slot in slots_in(self.method, call.mutated):
            self._define(slot, self._variable(slot, keep_elements=not operator.overwrites))
        args = [self._read(slot, snapshot=at not in operator.writes) for at, slot in enumerate(call.inputs)]
        outputs = [self._new(slot, temporary=True) for slot in call.outs]
        if call.subgraph is not None:
            outputs = self._inline(call.subgraph, args, outputs)
        else:
            if operator.name == VIEW and not operator.custom:
                self._require_contiguous(args[operator.positions["input"]], *outputs)
                operator = operator_named(RESHAPE)
            self.block.nodes.append(Node(operator, tuple(args), tuple(outputs), (call.operator.name,), call.many))
        for slot, output in zip(call.outs, outputs):
            self._store(slot, output)
        if call.alias is not None:
            self.held[call.alias] = self.held[call.inputs[0]]
        return outputs

    def _store(self, slot: int, output: Any) -> None:
        if slot in self.variables:
            self._assign(slot, output)
        else:
            self._require_not_state(slot)
            self._define(slot, output)

    def _require_not_state(self, slot: int) -> None:
        record = self.method.values[slot]
        if (
            isinstance(record, TensorRecord)
            and self.state_places
            and record.nbytes
            and record.allocation in self.state_places
        ):
            raise Unliftable("state is written through a view")

    def _inline(self, subgraph: Subgraph, args: list[Any], outputs: list[Any]) -> list[Any]:
        given = dict(zip(subgraph.operands, args))
        # Its nodes were held to their shape rules as they were made, which settles them if no size can vary.
        is_settled = subgraph.is_plain and all(
            type(arg) is Value and arg.static and (arg.declared, arg.scalar_type) == (own.shape, own.scalar_type)
            for own, arg in given.items()
        )
        results = self._inline_nodes(subgraph, given, is_settled)
        return [
            self._emit("aten::alias_copy.out", result, output=output) if isinstance(output, Value) else result
            for result, output in zip(results, outputs)
        ]

    def _inline_nodes(self, subgraph: Subgraph, given: dict[Any, Any], is_settled: bool = False) -> list[Any]:
        for node in map(Node.copy, subgraph.nodes):
            node.substitute(given)
            node.inferred = is_settled
            if isinstance(node.operator, Choice):
                self._inline_branches(node, *node.operator.branches, given=given)
            else:
                self.block.nodes.append(node)
        return substituted(given, subgraph.outputs.values())

    def _inline_branches(self, choice: Node, *branches: Subgraph, given: dict[Any, Any]) -> None:
        """The block before each branch jumps past it: the first unless the condition holds, and the second always."""
        variables = [replace(output, variable=True) for output in choice.outputs]
        jumping, (holds, *_) = [], choice.args
        for condition, branch in zip((holds, False), branches):
            self.block.condition = condition
            jumping.append(self.block)
            jumping[0].target = self._begin_block()
            for result, variable in zip(self._inline_nodes(branch, given), variables):
                self._emit("pte::assign", result, output=variable)
        jumping[1].target = self._begin_block()
        require_within("MAX_JUMPS", len(self.blocks) // 3, "branches")
        for variable, output in zip(variables, choice.outputs):
            self._emit("pte::snapshot", variable, output=output)

    @staticmethod
    def _require_contiguous(*values: Value) -> None:
        for value in values:
            axes = [axis for axis in value.order if value.shape[axis] != 1]
            if axes != sorted(axes):
                raise Unliftable("a dynamic view reinterprets a channels-last tensor")

    def _emit(self, name: str, *args: Any, output: Value) -> Value:
        self.block.nodes.append(Node(operator_named(name), args, (output,), ()))
        return output
