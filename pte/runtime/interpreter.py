"""The reference backend: the file's instructions as they stand, at the file's offsets, on NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from pte.core.call_limits import TOO_MANY_INSTRUCTIONS
from pte.core.dtypes import Array
from pte.core.errors import Interrupted, InvalidProgram
from pte.format.records import BoolList, DoubleList, IntList, JumpFalseCall, MoveCall, TensorList, TensorRecord
from pte.graph.calls import Call
from pte.graph.resolved import ResolvedMethod
from pte.graph.storage import constant_of
from pte.graph.vocabulary import VIEW
from pte.kernels.invoke import invoke
from pte.kernels.operator import Operator
from pte.kernels.reference.primitives import truth
from pte.plan.code import INT64_MAX
from pte.plan.interface import TensorInput
from pte.plan.plan import Arena
from pte.runtime.executable import Executable, Memory, PreparedMethod
from pte.runtime.kernel_call import call_kernel
from pte.runtime.slot import TensorSlot
from pte.runtime.steps import Step
from pte.runtime.weights import StoredWeights, WeightStore

if TYPE_CHECKING:
    from pte.runtime.observation import ObservedCall, Observer


class InterpretedMethod(PreparedMethod):
    """`reason` says why, if a faster backend was asked for."""

    def __init__(self, method: ResolvedMethod, store: WeightStore, reason: str | None = None) -> None:
        self.method, self._reason = method, reason
        tensors = {slot: value for slot, value in enumerate(method.record.values) if isinstance(value, TensorRecord)}
        self.constant_slots = [
            slot for slot, t in tensors.items() if t.data and not t.allocation and slot not in method.unplanned
        ]
        constants = [*method.first_values, *(constant_of(tensors[slot]) for slot in self.constant_slots)]
        arenas = tuple(map(Arena.whole, method.record.arena_sizes))
        super().__init__(method.interface(), arenas, sum(method.unplanned.values()), 0, StoredWeights(store, constants))

    def explain(self) -> list[Step]:
        calls = (call for call in self.method.instructions if isinstance(call, Call))
        return [Step((call.operator.name,), "reference", self._reason) for call in calls]

    def bind(self, memory: Memory, observer: Observer | None) -> Interpreter:
        return Interpreter(self, memory, observer)


class Interpreter(Executable):
    def __init__(self, prepared: InterpretedMethod, memory: Memory, observer: Observer | None) -> None:
        self._prepared = prepared
        self._method, self._instructions = method, instructions = prepared.method.record, prepared.method.instructions
        unplanned = prepared.method.unplanned
        own = {slot: memory.method[start:] for slot, start in zip(unplanned, accumulate(unplanned.values(), initial=0))}
        own |= zip(reversed(prepared.constant_slots), reversed(memory.weights))
        self._initial: list[Any] = [
            _slot_for(value, own.get(slot), memory) if isinstance(value, TensorRecord) else value
            for slot, value in enumerate(method.values)
        ]
        self._slots = list(self._initial)
        inputs = [
            slot if isinstance(slot, TensorSlot) else None for slot in map(self._initial.__getitem__, method.inputs)
        ]
        super().__init__(prepared.interface, memory, inputs, [self._initial[e.slot] for e in prepared.method.state])
        self._observed: dict[int, ObservedCall] = {}
        if observer:
            from pte.runtime import observation

            calls = [(at, call) for at, call in enumerate(instructions) if isinstance(call, Call)]
            for index, ((at, call), step) in enumerate(zip(calls, prepared.explain())):
                self._observed[at] = observation.ObservedCall(observer, index, step, at, call)

    def explain(self) -> list[Step]:
        return self._prepared.explain()

    def run(self, last_rows: int = INT64_MAX) -> Sequence[Any]:
        # Afresh, since a failed call can leave a loop's counter halfway.
        self._slots = list(self._initial)
        instructions, most = self._instructions, self.limits.max_instructions
        position = count = 0
        with np.errstate(all="ignore"):
            while position < len(instructions):
                instruction = instructions[position]
                position, count = position + 1, count + 1
                self.limits.check()
                if most is not None and count > most:
                    raise Interrupted(TOO_MANY_INSTRUCTIONS.format(most))
                if isinstance(instruction, Call):
                    self._call(instruction, self._observed.get(position - 1))
                elif isinstance(instruction, MoveCall):
                    self._move(instruction)
                elif isinstance(instruction, JumpFalseCall) and not self._holds(instruction.condition):
                    position = instruction.destination
        return [self._argument(slot) for slot in self._method.outputs]

    def _store_input(self, index: int, given: TensorInput, slot: TensorSlot, stored: Array) -> None:
        if given.is_planned:
            slot.resize(stored.shape)
            slot.array[...] = stored
        else:
            slot.adopt(stored, given.is_written)

    def _holds(self, slot: int) -> bool:
        condition = self._slots[slot]
        return truth(condition.array if isinstance(condition, TensorSlot) else condition)

    def _argument(self, slot: int | None) -> Any:
        value = None if slot is None else self._slots[slot]
        if isinstance(value, IntList | TensorList):
            return [self._argument(item) for item in value.items]
        return list(value.items) if isinstance(value, DoubleList | BoolList) else value

    def _call(self, call: Call, observed: ObservedCall | None) -> None:
        args = [self._argument(slot) for slot in call.inputs]
        outs = [self._slots[slot] for slot in call.outs]
        if observed:
            observed.run(partial(self._perform, call, args, outs), args, outs)
        else:
            self._perform(call, args, outs)

    def _perform(self, call: Call, args: list[Any], outs: list[Any], see: Callable[..., None] | None = None) -> None:
        slots, operator = self._slots, call.operator
        if see and call.subgraph:
            operator = Operator(operator.name, partial(call.subgraph.evaluate, see=see), operator.writes)
        if call.operator.name == VIEW:
            self._view(call, args, outs)
            return
        for slot, out, result in zip(call.outs, outs, call_kernel(operator, args, outs, call.many, self.limits)):
            if not isinstance(out, TensorSlot):
                slots[slot] = result
        if call.alias is not None:
            slots[call.alias] = args[0]

    def _view(self, call: Call, args: list[Any], outs: list[Any]) -> None:
        source, view = args[0], outs[0]
        if not (isinstance(source, TensorSlot) and isinstance(view, TensorSlot)):
            raise InvalidProgram(f"{VIEW} takes a tensor")
        (reshaped,) = invoke(call.operator, [source.array, args[1]], None, outs[:1], many=False)
        view.require_fits(reshaped.shape)
        view.place(source.memory, reshaped.shape)

    def _move(self, move: MoveCall) -> None:
        source, target = self._slots[move.source], self._initial[move.target]
        record = self._method.values[move.target]
        if isinstance(record, TensorRecord) and record.allocation is not None and isinstance(source, TensorSlot):
            # A view of the target has no instruction, and reads the target's own bytes.
            target.store(source.read())
            source = target
        self._slots[move.target] = source


def _slot_for(record: TensorRecord, own: memoryview | None, memory: Memory) -> TensorSlot:
    """`own` begins with the tensor's bytes, if it is a constant or the file has no place for it."""
    slot = TensorSlot.of(record)
    slot.budget = memory.limits.budget
    if record.allocation is not None:
        own = memory.pieces[record.allocation.arena][record.allocation.offset :]
    if own is not None:
        slot.place(own[: record.nbytes], record.sizes)
    elif record.nbytes == 0:
        slot.place(bytearray(), record.sizes)
    return slot
