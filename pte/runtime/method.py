"""A loaded method, one execution of it, and that execution's outputs."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from pte.core.dtypes import Array, decode
from pte.core.errors import Error, InvalidArgument, InvalidState, NotFound
from pte.core.evalue import EValue
from pte.core.scalar_type import ShapeDynamism
from pte.core.tensor import Tensor
from pte.format.records import TensorRecord
from pte.graph.storage import constant_of
from pte.runtime.arguments import ScalarSpec, TensorSpec, writable_output
from pte.runtime.cell import Cell
from pte.runtime.executable import Memory, Prepared, Step
from pte.runtime.listing import Listing
from pte.runtime.meta import item_at

if TYPE_CHECKING:
    from typing_extensions import Self

    from pte.runtime.observation import Observer


class Method:
    """A method with its memory. `Program.load_method` makes one."""

    def __init__(self, listing: Listing, prepared: Prepared, memory: Memory, observer: Observer | None = None) -> None:
        record = self._record = listing.record
        self._steps = prepared.steps
        self._executable = prepared.bind(memory, observer)
        self._watch, self._closed = memory.watch, False
        self._state = list(zip(listing.state, self._executable.state))
        self._memory = [np.frombuffer(part, np.uint8) for part in (*memory.arenas, memory.method) if len(part)]
        self._specs: list[TensorSpec | ScalarSpec] = []
        for index, slot in enumerate(record.inputs):
            value, label = record.values[slot], f"{record.name}: input {index}"
            if isinstance(value, TensorRecord):
                self._specs.append(TensorSpec.of(label, value, prepared.input_shape(index)))
            else:
                self._specs.append(ScalarSpec(label, value))
        self._running = threading.Lock()
        self._latest: Execution | None = None
        reset_state([self])
        _methods.add(self)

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
        with self._turn():
            self._latest = execution = Execution(self)
        return execution

    def cancel(self) -> None:
        """Stop the execution that is running, if one is. It raises `Interrupted`."""
        self._watch.cancel()

    def close(self) -> None:
        """Let go of the method's memory, threads and devices. Outputs and views keep their own bytes alive."""
        if not self._closed:
            with self._turn():
                self._closed = True
                self._executable.close()
                self._state, self._memory = [], []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_attribute(self, name: str) -> Tensor:
        """A named tensor: state as a writable view, a constant as a read-only one."""
        self._require_open()
        for entry, cell in self._state:
            if name and entry.record.name == name:
                return Tensor(cell.array, cell.scalar_type)
        named = {value.name: value for value in self._record.values if isinstance(value, TensorRecord) and value.name}
        if name not in named or named[name].data is None:
            known = ", ".join(map(repr, named)) or "none"
            raise NotFound(f"{self.name} has no attribute {name!r}; it has {known}")
        return Tensor(constant_of(named[name]).elements(), named[name].scalar_type)

    def explain(self) -> list[Step]:
        """The steps of a call, in order."""
        return list(self._steps)

    def _require_open(self) -> None:
        if self._closed:
            raise InvalidState(f"{self.name} is closed")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Sizes live in registers that the engine trusts, so nothing may touch the method while it runs."""
        if not self._running.acquire(blocking=False):
            raise InvalidState(f"{self.name} is running in another thread")
        try:
            self._require_open()
            yield
        finally:
            self._running.release()

    def _set_input(self, value: Any, index: int) -> None:
        spec = self._specs[index]
        if isinstance(spec, TensorSpec):
            self._executable.set_input(index, spec.stored(value))
        else:
            spec.require(value)

    def _run(self) -> Sequence[Any]:
        try:
            return self._executable.run()
        except Error as error:
            raise error.within(self.name) from error.__cause__

    def _destination(self, value: Any, index: int, shown_as: int) -> Array:
        """The caller's array for an output, with everything checked that can be before the call."""
        label = f"{self.name}: output {shown_as}"
        record = self._record.values[item_at(self._record.outputs, index, self.name, "output")]
        if not isinstance(record, TensorRecord):
            raise InvalidArgument(f"{label} is not a tensor, so it cannot go into an array")
        array = writable_output(value, label, record.scalar_type)
        exact = record.dynamism is ShapeDynamism.STATIC
        if array.ndim != len(record.sizes) or (exact and array.shape != record.sizes):
            raise InvalidArgument(f"{label} has shape {list(record.sizes)}, but its array has {list(array.shape)}")
        return array

    def _deliver(self, outputs: Sequence[Any], destinations: dict[int, Array]) -> dict[int, Array]:
        """Copy outputs into the caller's arrays, all or none. An array may be larger than a dynamic output."""
        parts = {}
        for index, array in destinations.items():
            shape = outputs[index].shape
            corner: Any = (*map(slice, shape), ...)
            parts[index] = array[corner]
            if parts[index].shape != shape:
                raise InvalidArgument(
                    f"{self.name}: output {index} has shape {list(shape)}, but its array has only {list(array.shape)}"
                )
        values = {index: decode(outputs[index].array, outputs[index].scalar_type) for index in parts}
        # An output that is an unplanned input lies in a caller's array, which may be a destination too.
        for index, array in values.items():
            if any(np.may_share_memory(array, part) for other, part in parts.items() if other != index):
                values[index] = array.copy()
        for index, part in parts.items():
            part[...] = values[index]
        return {i: array if array.shape == parts[i].shape else parts[i] for i, array in destinations.items()}


_methods: weakref.WeakSet[Method] = weakref.WeakSet()


def _unlock_methods() -> None:
    """A thread that was in a call at a fork does not exist in the child, and would hold its lock for ever."""
    for method in _methods:
        method._running = threading.Lock()
        method._watch.is_inside_step = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_methods)


class Execution:
    """One call: set every input, then execute."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self._set: set[int] = set()
        self._destinations: dict[int, Array] = {}
        self._runs = 0

    def set_input(self, value: Any, index: int) -> None:
        """A planned input is copied now. An unplanned one is read from `value` when the method runs."""
        with self._turn() as method:
            spec = item_at(method._specs, index, method.name, "input")
            if isinstance(spec, TensorSpec):
                method._executable.set_input(index, self._intact(spec.stored(value), spec.label, index))
            else:
                spec.require(value)
            self._set.add(index)

    def set_output(self, array: Any, index: int) -> None:
        """Have an output written into the caller's array."""
        with self._turn() as method:
            self._destinations[index] = method._destination(array, index, shown_as=index)

    def execute(self, timeout: float | None = None) -> Outputs:
        with self._turn() as method:
            unset = [str(index) for index in range(method.inputs_size) if index not in self._set]
            if unset:
                raise InvalidArgument(f"{method.name}: input {', '.join(unset)} of {method.inputs_size} was not set")
            method._watch.start(timeout)
            # A run reuses the inputs' bytes, so another needs them set again.
            self._set.clear()
            self._runs += 1
            outputs = method._run()
            delivered = method._deliver(outputs, self._destinations)
            return Outputs(self, [_viewed(delivered.get(index, output)) for index, output in enumerate(outputs)])

    @contextmanager
    def _turn(self) -> Iterator[Method]:
        method = self._method
        with method._turn():
            if method._latest is not self:
                raise InvalidState(f"{method.name}: a later execution has taken this one's memory")
            yield method

    def _intact(self, array: Array, label: str, index: int) -> Array:
        """An earlier output that is fed back lies where other inputs are copied to, and where the run writes."""
        method = self._method
        if not any(np.may_share_memory(array, part) for part in method._memory):
            return array
        for other in self._set - {index}:
            cell = method._executable.inputs[other]
            if isinstance(cell, Cell) and np.may_share_memory(array, cell.array):
                raise InvalidArgument(f"{label} is an earlier output that input {other} has overwritten; pass a copy")
        record = method._record.values[method._record.inputs[index]]
        return array if isinstance(record, TensorRecord) and record.allocation else array.copy()


class Outputs:
    """The results of an execution. Tensors are views of the method's memory, valid until its next execution."""

    def __init__(self, execution: Execution, values: list[Any]) -> None:
        self._execution, self._run, self._values = execution, execution._runs, values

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
        method = self._execution._method
        if method._latest is not self._execution or self._execution._runs != self._run:
            raise InvalidState(f"{method.name}: a later execution has taken these outputs' memory")
        return item_at(self._values, index, method.name, "output")


def reset_state(methods: Iterable[Method]) -> None:
    """All zeros go first, since of methods that share a tensor only one may have its first value."""
    state = [pair for method in methods for pair in method._state]
    for entry, cell in state:
        cell.resize(entry.record.sizes)
        cell.array[...] = 0
    for entry, cell in state:
        if entry.record.data is not None:
            cell.array[...] = constant_of(entry.record).elements()


def _viewed(output: Any) -> Any:
    if isinstance(output, list):
        return [_viewed(item) for item in output]
    if isinstance(output, Cell):
        return Tensor(output.array, output.scalar_type).read_only()
    return Tensor(output) if isinstance(output, np.ndarray) else output
