"""What the two ways of running a method have in common: a plan's instance, and the interpreter."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pte.core.call_limits import CallLimits
from pte.core.dtypes import Array
from pte.core.errors import Error
from pte.core.record import record
from pte.plan.code import INT64_MAX
from pte.plan.interface import MethodInterface, ScalarInput, TensorInput
from pte.plan.plan import Arena
from pte.runtime.slot import TensorSlot

if TYPE_CHECKING:
    from typing import Protocol

    from pte.runtime.observation import Observer
    from pte.runtime.steps import Step

    class Weights(Protocol):
        """A method's constants. Sizes count those that are not used as the file has them."""

        def size(self) -> int: ...

        def unplaced_size(self) -> int:
            """Without those that the program already holds for another method or instance."""

        def place(self) -> list[memoryview]: ...


@record(frozen=True)
class Memory:
    """The bytes that a method was given, with the pieces of all its arenas in order."""

    pieces: Sequence[memoryview]
    method: memoryview
    temp: memoryview
    weights: Sequence[memoryview]
    limits: CallLimits


class PreparedMethod(ABC):
    """A method that is sized, and has touched no memory yet. It can be bound any number of times."""

    def __init__(
        self, interface: MethodInterface, arenas: Sequence[Arena], method_bytes: int, temp_bytes: int, weights: Weights
    ) -> None:
        self.interface, self.arenas, self.weights = interface, arenas, weights
        self.method_bytes, self.temp_bytes = method_bytes, temp_bytes

    @abstractmethod
    def explain(self) -> list[Step]: ...

    @abstractmethod
    def bind(self, memory: Memory, observer: Observer | None) -> Executable: ...


class Executable(ABC):
    """A method that has its memory. One thread at a time uses it.

    An input's entry in `ready` is its slot while an array of that slot's shape and dtype only has to be copied there.
    `movable` has the inputs and outputs that `run_in` can read or write in a caller's own arrays.
    """

    movable: Sequence[TensorSlot] = ()

    def __init__(
        self, interface: MethodInterface, memory: Memory, inputs: list[TensorSlot | None], state: list[TensorSlot]
    ) -> None:
        self.interface, self.name, self.memory, self.limits = interface, interface.name, memory, memory.limits
        self.inputs, self.state = inputs, state
        self.ready = [
            slot if _is_plain(given, slot) and slot and slot.static else None
            for given, slot in zip(interface.inputs, inputs)
        ]
        # A call whose inputs are all ready needs none, and so does not import them.
        self._checks = None if all(self.ready) else self._input_checks()

    def _input_checks(self) -> list[Callable[[Any], Array | None]]:
        from pte.runtime.arguments import check_for

        return [check_for(given, self.label(index)) for index, given in enumerate(self.interface.inputs)]

    def label(self, index: int) -> str:
        return f"{self.name}: input {index}"

    def accept(self, value: Any, index: int) -> Array | None:
        """Check a caller's value for an input. That of a tensor comes back as an array of its storage dtype."""
        self._checks = self._checks or self._input_checks()
        return self._checks[index](value)

    def set_input(self, stored: Array | None, index: int) -> None:
        """With what `accept` gave."""
        given, slot = self.interface.inputs[index], self.inputs[index]
        if isinstance(given, TensorInput) and slot and stored is not None:
            # If this is cut short, the slot's shape may not be the one that the steps would use.
            self.ready[index] = None
            self._store_input(index, given, slot, stored)
            if _is_plain(given, slot):
                self.ready[index] = slot

    def execute(self, last_rows: int = INT64_MAX) -> Sequence[Any]:
        """`run`, with the method's name on its errors."""
        try:
            return self.run(last_rows)
        except Error as error:
            raise error.within(self.name) from error.__cause__

    def run_in(self, arrays: Mapping[TensorSlot, Array]) -> Sequence[Any]:
        """`run`, with these aligned, contiguous arrays in place of some `movable` slots."""
        raise NotImplementedError

    def resize_state(self, index: int, shape: tuple[int, ...]) -> None:
        self.state[index].resize(shape)

    def copy_state(self, source: Executable) -> None:
        for index, (slot, original) in enumerate(zip(self.state, source.state)):
            self.resize_state(index, original.shape)
            slot.array[...] = original.array

    def close(self) -> None:  # noqa: B027
        """Let go of devices. Memory and threads go with the last reference."""

    @abstractmethod
    def run(self, last_rows: int = INT64_MAX) -> Sequence[Any]:
        """The outputs, with a slot for each tensor. The first result may lack the rows before its `last_rows`."""

    @abstractmethod
    def explain(self) -> list[Step]: ...

    @abstractmethod
    def _store_input(self, index: int, given: TensorInput, slot: TensorSlot, stored: Array) -> None: ...


def _is_plain(given: TensorInput | ScalarInput, slot: TensorSlot | None) -> bool:
    return bool(isinstance(given, TensorInput) and given.is_planned and slot and not (given.is_written or slot.widened))


def reset_state(methods: Iterable[Executable], is_zero: bool = False) -> None:
    """All zeros go first, since of methods that share a tensor only one may have its first value.

    Memory that `is_zero` already is not written, so that a large cache takes no pages until it is used.
    """
    state = [(method, index, tensor) for method in methods for index, tensor in enumerate(method.interface.state)]
    for method, index, tensor in () if is_zero else state:
        method.resize_state(index, tensor.sizes)
        method.state[index].array[...] = 0
    for method, index, tensor in state:
        if tensor.first_value is not None:
            first = np.frombuffer(method.memory.weights[tensor.first_value], np.uint8)
            np.frombuffer(method.state[index].memory, np.uint8, len(first))[:] = first
