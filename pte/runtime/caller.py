"""A module's way of calling a method: arguments as they were exported, and outputs that the caller owns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import is_widened
from pte.core.errors import Error
from pte.runtime.executable import Executable


class Caller:
    """`state_version` grows whenever the method's state may have changed."""

    def __init__(self, method: Executable) -> None:
        self.method = method
        self._ready, self._limits, self._run = method.ready, method.limits, method.run
        as_stored = all(bounds and not is_widened(bounds.scalar_type) for bounds in method.interface.outputs)
        self._is_plain = as_stored and not method.interface.mutated_inputs
        self._movable = method.movable
        self._has_state, self.state_version = bool(method.state), 0

    def note_state_change(self) -> None:
        self.state_version += self._has_state

    def call(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        """Usually arrays in and arrays out. For a small model this is most of a call's time, so it calls little."""
        if self._has_state:
            self.state_version += 1
        ready = self._ready
        if keywords or len(inputs) != len(ready) or self._limits.needs_start or not self._is_plain:
            return self._any_call(inputs, keywords)
        if self._movable:
            return self._call_in_place(inputs)
        for index, value in enumerate(inputs):
            if type(value) is not np.ndarray:
                return self._any_call(inputs, keywords)
            slot = ready[index]
            if slot is not None and value.shape == slot.shape and value.dtype == slot.dtype:
                slot.array[...] = value
            else:
                self.method.set_input(self.method.accept(value, index), index)
        try:
            outputs = self._run()
        except Error as error:
            raise error.within(self.method.name) from error.__cause__
        return [outputs[0].array.copy()] if len(outputs) == 1 else [output.array.copy() for output in outputs]

    def _call_in_place(self, inputs: Sequence[Any]) -> list[Any]:
        """Large inputs are read where they are, and large outputs are written straight into new arrays."""
        method = self.method
        arrays = {slot: np.empty(slot.shape, slot.dtype) for slot in self._movable if slot not in method.inputs}
        for index, value in enumerate(inputs):
            if type(value) is not np.ndarray:
                return self._any_call(inputs, {})
            slot = self._ready[index]
            if slot is None or value.shape != slot.shape or value.dtype != slot.dtype:
                method.set_input(method.accept(value, index), index)
            elif slot in self._movable and value.flags.c_contiguous and value.flags.aligned:
                arrays[slot] = value
            else:
                slot.array[...] = value
        try:
            outputs = method.run_in(arrays)
        except Error as error:
            raise error.within(method.name) from error.__cause__
        return [arrays[output] if output in arrays else output.array.copy() for output in outputs]

    def _any_call(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        from pte.runtime.structured_call import structured_call

        return structured_call(self.method, inputs, keywords)
