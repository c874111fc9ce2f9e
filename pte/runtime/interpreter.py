"""The reference backend: the file's instructions as they stand, at the file's offsets, on NumPy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidProgram
from pte.core.record import replace
from pte.format.records import (
    BoolList,
    DoubleList,
    IntList,
    JumpFalseCall,
    MoveCall,
    TensorList,
    TensorRecord,
)
from pte.graph.calls import VIEW, Call, slots_in
from pte.graph.constant import Constant
from pte.graph.storage import constant_of
from pte.kernels.invoke import invoke
from pte.runtime.alignment import aligned
from pte.runtime.cell import Cell
from pte.runtime.executable import Memory, Step
from pte.runtime.kernel_call import call_kernel, is_true
from pte.runtime.listing import Listing

if TYPE_CHECKING:
    from pte.runtime.observation import ObservedCall, Observer


class Instructions:
    """A method, sized for the interpreter. `reason` says why, if a faster backend was asked for."""

    temp_bytes = 0
    weights: Sequence[Constant] = ()

    def __init__(self, listing: Listing, reason: str | None = None) -> None:
        method, state = listing.record, listing.state
        self.method, self.instructions, self.state = method, listing.instructions, state
        calls = [call for call in listing.instructions if isinstance(call, Call)]
        self.steps: Sequence[Step] = [Step((call.operator.name,), "reference", reason) for call in calls]
        mutated = {slot for call in calls for slot in slots_in(method, call.mutated)}
        self.written = mutated | {slot for call in calls if call.operator.name != VIEW for slot in call.outs}
        self.unplanned: dict[int, int] = {}
        self.method_bytes = 0
        for slot in sorted((self.written | {entry.slot for entry in state}) - set(method.inputs)):
            record = method.values[slot]
            if isinstance(record, TensorRecord) and record.allocation is None:
                self.unplanned[slot] = self.method_bytes
                self.method_bytes += aligned(record.nbytes)

    def input_shape(self, index: int) -> None:
        return None

    def bind(self, memory: Memory, observer: "Observer | None" = None) -> "Interpreter":
        return Interpreter(self, memory, observer)


class Interpreter:
    def __init__(self, prepared: Instructions, memory: Memory, observer: "Observer | None") -> None:
        self._prepared, self._watch = prepared, memory.watch
        method = prepared.method
        self._initial: list[Any] = [
            self._cell(slot, value, memory) if isinstance(value, TensorRecord) else value
            for slot, value in enumerate(method.values)
        ]
        self._slots = list(self._initial)
        self.inputs = [self._initial[slot] for slot in method.inputs]
        self.state: list[Cell] = [self._initial[entry.slot] for entry in prepared.state]
        self._observed: dict[int, ObservedCall] = {}
        if observer:
            from pte.runtime import observation

            calls = [(at, call) for at, call in enumerate(prepared.instructions) if isinstance(call, Call)]
            for index, (at, call) in enumerate(calls):
                self._observed[at] = observation.ObservedCall(observer, index, prepared.steps[index], at, call)

    def set_input(self, index: int, stored: Array) -> None:
        slot = self._prepared.method.inputs[index]
        record, cell = self._prepared.method.values[slot], self.inputs[index]
        assert isinstance(record, TensorRecord)
        if record.allocation is None:
            cell.adopt(stored, will_write=slot in self._prepared.written)
        else:
            cell.resize(stored.shape)
            cell.array[...] = stored

    def run(self) -> Sequence[Any]:
        # Afresh, since a failed call can leave a loop's counter halfway.
        slots = self._slots = list(self._initial)
        instructions = self._prepared.instructions
        position = 0
        with np.errstate(all="ignore"):
            while position < len(instructions):
                instruction = instructions[position]
                position += 1
                self._watch.check(1)
                if isinstance(instruction, Call):
                    self._call(instruction, self._observed.get(position - 1))
                elif isinstance(instruction, MoveCall):
                    self._move(instruction)
                elif isinstance(instruction, JumpFalseCall) and not is_true(slots[instruction.condition]):
                    position = instruction.destination
        return [self._argument(slot) for slot in self._prepared.method.outputs]

    def close(self) -> None:
        vars(self).clear()

    def _cell(self, slot: int, record: TensorRecord, memory: Memory) -> Cell:
        cell = Cell.of(record)
        cell.watch = memory.watch
        if record.allocation is not None:
            start = record.allocation.offset
            cell.place(memory.arenas[record.allocation.arena][start : start + record.nbytes], record.sizes)
        elif slot in self._prepared.unplanned:
            start = self._prepared.unplanned[slot]
            cell.place(memory.method[start : start + record.nbytes], record.sizes)
        elif record.data is not None:
            cell.place(memory.weights.bytes_of(constant_of(record)), record.sizes)
        elif record.nbytes == 0:
            cell.place(bytearray(), record.sizes)
        return cell

    def _argument(self, slot: int | None) -> Any:
        value = None if slot is None else self._slots[slot]
        if isinstance(value, IntList | TensorList):
            return [self._argument(item) for item in value.items]
        return list(value.items) if isinstance(value, DoubleList | BoolList) else value

    def _call(self, call: Call, observed: "ObservedCall | None") -> None:
        args = [self._argument(slot) for slot in call.inputs]
        outs = [self._slots[slot] for slot in call.outs]
        if observed:
            observed.run(partial(self._perform, call, args, outs), args, outs)
        else:
            self._perform(call, args, outs)

    def _perform(self, call: Call, args: list[Any], outs: list[Any], see: Callable[..., None] | None = None) -> None:
        slots, operator = self._slots, call.operator
        if see and call.subgraph:
            operator = replace(operator, function=partial(call.subgraph.evaluate, see=see))
        if call.operator.name == VIEW:
            self._view(call, args, outs)
            return
        for slot, out, result in zip(call.outs, outs, call_kernel(operator, args, outs, call.many, self._watch)):
            if not isinstance(out, Cell):
                slots[slot] = result
        if call.alias is not None:
            slots[call.alias] = args[0]

    def _view(self, call: Call, args: list[Any], outs: list[Any]) -> None:
        source, view = args[0], outs[0]
        if not (isinstance(source, Cell) and isinstance(view, Cell)):
            raise InvalidProgram(f"{VIEW} takes a tensor")
        (reshaped,) = invoke(call.operator, [source.array, args[1]], None, outs[:1], many=False)
        view.require_fits(reshaped.shape)
        view.place(source.memory, reshaped.shape)

    def _move(self, move: MoveCall) -> None:
        source, target = self._slots[move.source], self._initial[move.target]
        record = self._prepared.method.values[move.target]
        if isinstance(record, TensorRecord) and record.allocation is not None and isinstance(source, Cell):
            # A view of the target has no instruction, and reads the target's own bytes.
            target.store(source.read())
            source = target
        self._slots[move.target] = source
