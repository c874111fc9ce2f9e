"""A module's way of calling a method: arguments as they were exported, and outputs that the caller owns."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from pte.core.dtypes import Array, decode
from pte.core.errors import Error, InvalidArgument, counted
from pte.core.evalue import EValue
from pte.core.tensor import Tensor, as_array
from pte.format.containers import flatten_inputs, parse_spec
from pte.format.records import MethodRecord, TensorRecord
from pte.runtime.cell import Cell
from pte.runtime.method import Method


class Caller:
    def __init__(self, method: Method) -> None:
        self.method = method
        record = method._record
        self._spec = parse_spec(record.input_spec)
        self._own_keywords = {key for part in self._spec.children[1:] for key in part.keys} if self._spec else set()
        self._watch = method._watch
        self._mutated = _mutated_inputs(record)
        self._run = method._executable.run
        # An array that is like the one in such a cell needs no check, and only has to be copied there.
        self._cells: list[Cell | None] = [
            cell if isinstance(value, TensorRecord) and value.allocation and not cell.widened else None
            for cell, value in zip(method._executable.inputs, map(record.values.__getitem__, record.inputs))
        ]
        outputs = map(record.values.__getitem__, record.outputs)
        as_stored = all(isinstance(value, TensorRecord) and not Cell.of(value).widened for value in outputs)
        self._is_plain = as_stored and not self._mutated

    def call(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        """Usually arrays in and arrays out. For a small model this is most of a call's time, so it calls little."""
        cells = self._cells
        if keywords or len(inputs) != len(cells) or self._watch.needs_start or not self._is_plain:
            return self._any_call(inputs, keywords)
        for index, value in enumerate(inputs):
            if type(value) is not np.ndarray:
                return self._any_call(inputs, keywords)
            cell = cells[index]
            if cell is not None and value.shape == cell.shape and value.dtype == cell.dtype:
                cell.array[...] = value
            else:
                self.method._set_input(value, index)
        try:
            return [output.array.copy() for output in self._run()]
        except Error as error:
            raise error.within(self.method.name) from error.__cause__

    def _any_call(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        method, first = self.method, len(self._mutated)
        out, timeout = (None if key in self._own_keywords else keywords.pop(key, None) for key in ("out", "timeout"))
        self._watch.start(timeout)
        destinations = self._destinations(out)
        inputs = self._flattened(inputs, keywords)
        for index, value in enumerate(inputs):
            method._set_input(value, index)
        outputs = method._run()
        # The caller's arrays change last, since an output may be an input that was never copied.
        owned = {i: copy_of(output) for i, output in enumerate(outputs) if i not in destinations}
        results = owned | method._deliver(outputs, destinations)
        for position, index in enumerate(self._mutated):
            _write_back(inputs[index], results[position])
        return [results[index] for index in range(first, len(outputs))]

    def _flattened(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        method = self.method
        try:
            flat = flatten_inputs(self._spec, inputs, keywords)
        except Error as error:
            raise error.within(method.name) from None
        if len(flat) != method.inputs_size:
            raise InvalidArgument(f"{method.name} takes {counted(method.inputs_size, 'input')}, got {len(flat)}")
        return flat

    def _destinations(self, out: Any) -> dict[int, Array]:
        """The arrays of `out=`, by their place among all the method's outputs."""
        if out is None:
            return {}
        method, first = self.method, len(self._mutated)
        arrays = out if isinstance(out, list | tuple) else [out]
        if len(arrays) != (count := method.outputs_size - first):
            raise InvalidArgument(
                f"{method.name} has {counted(count, 'output')}, but out= has {len(arrays)}; use None to skip one"
            )
        given = ((index, array) for index, array in enumerate(arrays) if array is not None)
        return {first + index: method._destination(array, first + index, shown_as=index) for index, array in given}


def copy_of(output: Any) -> Any:
    """An output or a state tensor, as a value that shares no memory with the method."""
    if not isinstance(output, Cell):
        return [copy_of(item) for item in output] if isinstance(output, list) else output
    values = decode(output.array, output.scalar_type)
    return values.view(values.dtype.str).copy()


def _mutated_inputs(record: MethodRecord) -> list[int]:
    """The exporter lists each input that a method changes before the outputs that the model returns."""
    returned = parse_spec(record.output_spec)
    surplus = max(len(record.outputs) - returned.num_leaves, 0) if returned else 0
    tensors = {slot: at for at, slot in enumerate(record.inputs) if isinstance(record.values[slot], TensorRecord)}
    return [tensors[slot] for slot in takewhile(tensors.__contains__, record.outputs[:surplus])]


def _write_back(given: Any, values: Array) -> None:
    if isinstance(given, EValue):
        given = given.value
    if isinstance(given, Tensor):
        if given.writable:
            given[...] = values
    elif not isinstance(given, int | float) and (array := as_array(given)).flags.writeable:
        array[...] = values
