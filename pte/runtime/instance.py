"""A plan with registers and memory of its own, which is all that it takes to run one."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pte.core.dtypes import Array
from pte.core.errors import Error, Interrupted, InvalidArgument
from pte.kernels import native
from pte.memory.buffers import address_of
from pte.plan.code import CHECK_FAILED, DIVISION_BY_ZERO, HOST_CALL, INSTRUCTION_LIMIT, INT64_MAX, OVERFLOW, Operand
from pte.plan.interface import TensorInput
from pte.plan.plan import Plan, PlanTensor, Reference
from pte.runtime.backends import Backends
from pte.runtime.executable import Executable, Memory, PreparedMethod
from pte.runtime.slot import TensorSlot

if TYPE_CHECKING:
    from pte.accel.delegation.offer import DeviceRegion
    from pte.kernels.operator import Operator
    from pte.runtime.executable import Weights
    from pte.runtime.host_calls import HostCalls
    from pte.runtime.observation import Observer
    from pte.runtime.steps import Step


class PlannedMethod(PreparedMethod):
    """`custom` and `regions` are what the plan's host calls refer to."""

    def __init__(
        self,
        plan: Plan,
        weights: Weights,
        backends: Backends,
        custom: Mapping[str, Operator],
        regions: Sequence[DeviceRegion] = (),
    ) -> None:
        temp_bytes = plan.scratch_per_thread * backends.threads
        super().__init__(plan.interface, plan.arenas, plan.method_bytes, temp_bytes, weights)
        self.plan, self.backends, self.custom, self.regions = plan, backends, custom, regions

    def explain(self) -> list[Step]:
        from pte.runtime.steps import listed_steps

        return list(listed_steps(self.plan, {}).values())

    def bind(self, memory: Memory, observer: Observer | None) -> Instance:
        return Instance(self, memory, observer)


class Instance(Executable):
    def __init__(self, method: PlannedMethod, memory: Memory, observer: Observer | None) -> None:
        plan = self.plan = method.plan
        self.bases = [*memory.pieces, memory.method, *memory.weights]
        registers = self.registers = array("q", bytes(8 * plan.registers))
        registers.extend(map(address_of, self.bases))
        most = memory.limits.max_instructions
        registers[INSTRUCTION_LIMIT] = INT64_MAX if most is None else min(most + 1, INT64_MAX)
        for register, value in plan.presets:
            registers[register] = value
        self.slots = list(map(self._slot_for, plan.tensors))
        self.scalars = list(plan.scalars)
        inputs = [None if number is None else self.slots[number] for number in plan.inputs]
        super().__init__(plan.interface, memory, inputs, [self.slots[number] for number in plan.state])

        self._run_steps, self._end = self._step_loop(method.backends), len(plan.code) // 8
        self._dynamic_state = [Reference("tensor", number) for number in plan.state if not self.slots[number].static]
        varies = self._dynamic_state or plan.scalars or not all(map(self._is_fixed, plan.outputs))
        self._fixed_outputs: list[Any] | None = None if varies else self.resolved(plan.outputs)
        self._movable = {self.slots[number]: register for number, register in plan.movable}
        for slot, register in self._movable.items():
            registers[register] = slot.array.ctypes.data
        if not varies:
            self.movable = [slot for slot in self._movable if slot.array.flags.c_contiguous]
        self._host_calls: HostCalls | None = None
        if plan.host_calls:
            from pte.runtime.host_calls import HostCalls

            self._host_calls = HostCalls(method, observer)

    def run(self, last_rows: int = INT64_MAX) -> Sequence[Any]:
        if self._fixed_outputs is not None:
            if stop := self._run_steps(0, self._end):
                self._go_on(stop, self._end, observed=True)
            return self._fixed_outputs
        self.scalars = list(self.plan.scalars)
        if self.plan.row_limit:
            self.registers[self.plan.row_limit] = last_rows
        self.run_between(0, self._end, observed=True)
        self.resolved(self._dynamic_state)
        outputs: list[Any] = self.resolved(self.plan.outputs)
        return outputs

    def run_in(self, arrays: Mapping[TensorSlot, Array]) -> Sequence[Any]:
        """On a copy of the registers, so that no interruption or fork can leave an array's address behind."""
        assert self._fixed_outputs is not None
        registers = self.registers[:]
        for slot, stand_in in arrays.items():
            registers[self._movable[slot]] = stand_in.ctypes.data
        if stop := self._run_steps(0, self._end, registers.buffer_info()[0]):
            raise self._error(stop, registers)
        return self._fixed_outputs

    def run_between(self, start: int, end: int, observed: bool) -> None:
        self._go_on(self._run_steps(start, end), end, observed)

    def borrow_state(self, owner: Executable) -> None:
        """For a plan with held inputs, which has no state of its own."""
        for number, slot, original in zip(self.plan.state, self.state, owner.state):
            slot.place(original.memory, original.shape)
            self.registers[self.plan.tensors[number].offset] = slot.array.ctypes.data

    def set_refresh(self, must_refresh: bool) -> None:
        assert self.plan.refresh
        self.registers[self.plan.refresh] = must_refresh

    def value(self, operand: Operand) -> int:
        return self.registers[operand[0]] + operand[1]

    def resolved(self, argument: Any) -> Any:
        """An argument or an output as it is now, with a slot for each tensor."""
        if type(argument) is list:
            return list(map(self.resolved, argument))
        if type(argument) is not Reference:
            return argument
        if argument.kind != "tensor":
            is_scalar = argument.kind == "scalar"
            return self.scalars[argument.index] if is_scalar else self.registers[argument.index] + argument.offset
        slot, sizes = self.slots[argument.index], self.plan.tensors[argument.index].sizes
        if sizes is not None:
            slot.resize(tuple([self.registers[register] + offset for register, offset in sizes]))
        return slot

    def publish_sizes(self, number: int) -> None:
        """Tell the steps what shape Python has given a tensor."""
        shape = self.slots[number].shape
        for axis, register in self.plan.tensors[number].symbols:
            self.registers[register] = shape[axis]

    def resize_state(self, index: int, shape: tuple[int, ...]) -> None:
        super().resize_state(index, shape)
        self.publish_sizes(self.plan.state[index])

    def explain(self) -> list[Step]:
        from pte.runtime.steps import listed_steps

        return list((self._host_calls.steps if self._host_calls else listed_steps(self.plan, {})).values())

    def close(self) -> None:
        if self._host_calls:
            self._host_calls.close()

    def _store_input(self, index: int, given: TensorInput, slot: TensorSlot, stored: Array) -> None:
        number = self.plan.inputs[index]
        assert number is not None
        if given.is_planned:
            slot.fill(stored)
        else:
            slot.adopt(stored, given.is_written)
            self.registers[self.plan.tensors[number].offset] = slot.array.ctypes.data
        self.publish_sizes(number)

    def _slot_for(self, tensor: PlanTensor) -> TensorSlot:
        slot = TensorSlot(tensor.scalar_type, tensor.bound, tensor.dim_order, tensor.sizes is None)
        if tensor.base is not None:
            end = tensor.offset + math.prod(tensor.bound) * tensor.scalar_type.itemsize
            slot.place(self.bases[tensor.base][tensor.offset : end], tensor.bound)
        return slot

    def _is_fixed(self, output: Any) -> bool:
        if type(output) is list:
            return all(map(self._is_fixed, output))
        return type(output) is not Reference or (output.kind == "tensor" and self.slots[output.index].static)

    def _step_loop(self, backends: Backends) -> Callable[..., tuple[int, ...] | None]:
        plan, registers, temp = self.plan, self.registers, self.memory.temp
        if not backends.isa:
            from pte.runtime.step_loop import ControlLoop

            return ControlLoop(plan.code, registers, self.limits).run
        addresses = address_of(plan.code), registers.buffer_info()[0], address_of(temp)
        owners = plan.code, registers, temp, self.bases
        run: Callable[..., tuple[int, ...] | None] = (
            native.engine()
            .StepLoop(backends.isa, *addresses, plan.scratch_per_thread, backends.threads, self.limits, owners)
            .run
        )
        return run

    def _go_on(self, stop: tuple[int, ...] | None, end: int, observed: bool) -> None:
        """From where the step loop has returned, to `end`."""
        while stop:
            status, position, number, *_ = stop
            if status != HOST_CALL:
                raise self._error(stop, self.registers)
            assert self._host_calls is not None
            stop = self._run_steps(self._host_calls.perform(number, self, observed) or position, end)

    def _error(self, stop: tuple[int, ...], registers: Sequence[int]) -> Error:
        status, position, _, *bad_index = stop
        if status in (OVERFLOW, DIVISION_BY_ZERO):
            return InvalidArgument(
                "arithmetic on sizes overflows 64 bits" if status == OVERFLOW else "division by zero"
            )
        failure = self.plan.failures[position]
        details = [registers[at] + offset for at, offset in failure.details] if status == CHECK_FAILED else bad_index
        return (Interrupted if failure.is_limit else InvalidArgument)(failure.message.format(*details))
