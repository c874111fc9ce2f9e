"""A loaded method, one execution of it, and that execution's outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pte.core.cleanup import Closable, run_then
from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, InvalidState, NotFound
from pte.core.evalue import EValue
from pte.core.forks import mend_after_fork
from pte.core.tensor import Tensor
from pte.format.records import MethodRecord, TensorRecord
from pte.graph.storage import constant_of
from pte.runtime.executable import Executable
from pte.runtime.meta import item_at
from pte.runtime.outputs import deliver, destination
from pte.runtime.slot import TensorSlot

if TYPE_CHECKING:
    from pte.runtime.steps import Step

Result = TypeVar("Result")


class Turns:
    """A method's memory, which one thread at a time may use, for the execution that is `latest`."""

    def __init__(self, executable: Executable) -> None:
        self.name, self.latest = executable.name, object()
        self.executable: Executable | None = executable
        self.after_fork()
        mend_after_fork(self)

    def after_fork(self) -> None:
        self._holder: dict[None, object] = {}

    def opened(self) -> Executable:
        if self.executable is None:
            raise InvalidState(f"{self.name} is closed")
        return self.executable

    def take(self, action: Callable[[], Result]) -> Result:
        """Sizes live in registers that the engine trusts, so nothing may touch the method while it runs."""
        holder, claim = self._holder, object()

        def act() -> Result:
            if holder.setdefault(None, claim) is not claim:
                raise InvalidState(f"{self.name} is running in another thread")
            return action()

        return run_then(act, lambda: holder.get(None) is claim and holder.pop(None))


class Method(Closable):
    """A method with its memory. `Program.load_method` makes one."""

    def __init__(self, record: MethodRecord, executable: Executable) -> None:
        self._record, self._limits, self._turns = record, executable.limits, Turns(executable)
        self._last_steps: list[Step] = []

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def inputs_size(self) -> int:
        return len(self._record.inputs)

    @property
    def outputs_size(self) -> int:
        return len(self._record.outputs)

    def start_execution(self) -> Execution:
        """Begin a call. This ends the previous execution, whose outputs' memory is now reused."""
        return self._turns.take(lambda: Execution(self._turns))

    def cancel(self) -> None:
        """Stop the execution that is running, if one is. It raises `Interrupted`."""
        self._limits.cancel()

    def close(self) -> None:
        """Let go of the method's memory, threads and devices. Outputs and views keep their own bytes alive."""

        def release() -> None:
            if executable := self._turns.executable:
                self._last_steps = executable.explain()
                self._turns.executable = None
                executable.close()

        if self._turns.executable:
            self._turns.take(release)

    def get_attribute(self, name: str) -> Tensor:
        """A named tensor: state as a writable view, a constant as a read-only one."""
        executable = self._turns.opened()
        for tensor, slot in zip(executable.interface.state, executable.state):
            if name and tensor.name == name:
                return Tensor(slot.array, slot.scalar_type)
        named = {value.name: value for value in self._record.values if isinstance(value, TensorRecord) and value.name}
        if name not in named or named[name].data is None:
            known = ", ".join(map(repr, named)) or "none"
            raise NotFound(f"{self.name} has no attribute {name!r}; it has {known}")
        return Tensor(constant_of(named[name]).elements(), named[name].scalar_type)

    def explain(self) -> list[Step]:
        """The steps of a call, in order."""
        executable = self._turns.executable
        return executable.explain() if executable else list(self._last_steps)


class Execution:
    """One call: set every input, then execute."""

    def __init__(self, turns: Turns) -> None:
        turns.opened()
        self._turns = turns
        self._set: set[int] = set()
        self._destinations: dict[int, Array] = {}
        # It changes with each run, so that outputs can tell when their memory has been taken.
        self._mark = turns.latest = object()

    def set_input(self, value: Any, index: int) -> None:
        """A planned input is copied now. An unplanned one is read from `value` when the method runs."""

        def store(method: Executable) -> None:
            item_at(method.inputs, index, method.name, "input")
            stored = method.accept(value, index)
            stored = stored if stored is None else self._intact(method, stored, index)
            self._set.discard(index)
            method.set_input(stored, index)
            self._set.add(index)

        self._in_turn(store)

    def set_output(self, array: Any, index: int) -> None:
        """Have an output written into the caller's array."""

        def note(method: Executable) -> None:
            bounds = item_at(method.interface.outputs, index, method.name, "output")
            self._destinations[index] = destination(array, bounds, f"{method.name}: output {index}")

        self._in_turn(note)

    def execute(self, timeout: float | None = None) -> Outputs:
        def run(method: Executable) -> Outputs:
            count = len(method.inputs)
            if unset := [str(index) for index in range(count) if index not in self._set]:
                raise InvalidArgument(f"{method.name}: input {', '.join(unset)} of {count} was not set")
            method.limits.start(timeout)
            # A run reuses the inputs' bytes, so another needs them set again.
            self._set.clear()
            self._mark = self._turns.latest = object()
            outputs = method.execute()
            delivered = deliver(method.name, outputs, self._destinations)
            return Outputs(self._turns, [_viewed(delivered.get(index, output)) for index, output in enumerate(outputs)])

        return self._in_turn(run)

    def _in_turn(self, action: Callable[[Executable], Result]) -> Result:
        def act() -> Result:
            method = self._turns.opened()
            if self._turns.latest is not self._mark:
                raise InvalidState(f"{method.name}: a later execution has taken this one's memory")
            return action(method)

        return self._turns.take(act)

    def _intact(self, method: Executable, array: Array, index: int) -> Array:
        """An earlier output that is fed back lies where other inputs are copied to, and where the run writes."""
        memory = (np.frombuffer(part, np.uint8) for part in (*method.memory.pieces, method.memory.method) if part)
        if not any(np.may_share_memory(array, part) for part in memory):
            return array
        for other in self._set - {index}:
            if (slot := method.inputs[other]) and np.may_share_memory(array, slot.array):
                raise InvalidArgument(
                    f"{method.label(index)} is an earlier output that input {other} has overwritten; pass a copy"
                )
        return array if getattr(method.interface.inputs[index], "is_planned", False) else array.copy()


class Outputs:
    """The results of an execution. Tensors are views of the method's memory, valid until its next execution."""

    def __init__(self, turns: Turns, values: list[Any]) -> None:
        self._turns, self._mark, self._values = turns, turns.latest, values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: int) -> Any:
        """An array, or a Python scalar."""
        value = self._value(index + len(self) if isinstance(index, int) and -len(self) <= index < 0 else index)
        return value.as_array() if isinstance(value, Tensor) else value

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def get(self, index: int) -> EValue:
        return EValue(self._value(index))

    def _value(self, index: int) -> Any:
        name = self._turns.name
        if self._turns.latest is not self._mark:
            raise InvalidState(f"{name}: a later execution has taken these outputs' memory")
        return item_at(self._values, index, name, "output")


def _viewed(output: Any) -> Any:
    if isinstance(output, list):
        return [_viewed(item) for item in output]
    if isinstance(output, TensorSlot):
        return Tensor(output.array, output.scalar_type).read_only()
    return Tensor(output) if isinstance(output, np.ndarray) else output
