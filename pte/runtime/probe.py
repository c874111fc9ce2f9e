"""Turning the marks in an observed plan into observations."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

import numpy as np

from pte.core.dtypes import Array, cast, decode, numpy_dtype, storage_dtype
from pte.plan.host_calls import StepEnd, TracedTensor
from pte.runtime.observation import Observation, Observer
from pte.runtime.steps import Step

if TYPE_CHECKING:
    from pte.runtime.instance import Instance


class Probe:
    def __init__(self, observer: Observer) -> None:
        self._observer, self._start_ns = observer, 0
        self._steps: Mapping[int, Step] = {}
        self._indices: dict[int, int] = {}

    def start(self) -> None:
        self._start_ns = perf_counter_ns()

    def end(self, mark: StepEnd, instance: Instance, steps: Mapping[int, Step]) -> None:
        """`steps` has the rows that `explain` lists."""
        times = self._start_ns, perf_counter_ns()
        if steps is not self._steps:
            self._steps, self._indices = steps, {row: index for index, row in enumerate(steps)}
        inputs, outputs = (
            tuple(tuple(map(instance.value, sizes)) for sizes in side)
            for side in (mark.input_shapes, mark.output_shapes)
        )
        tensors = {tensor.name: _in_file_type(tensor, _elements(tensor, instance)) for tensor in mark.tensors}
        count, row = instance.value(mark.multiply_adds), mark.row
        self._observer.observe(Observation(self._indices[row], steps[row], *times, inputs, outputs, count, tensors))


def _in_file_type(tensor: TracedTensor, elements: Array) -> Array:
    with np.errstate(over="ignore"):
        return cast(elements, numpy_dtype(tensor.file_type))


def _elements(tensor: TracedTensor, instance: Instance) -> Array:
    dtype, sizes = storage_dtype(tensor.scalar_type), list(map(instance.value, tensor.sizes))
    start, *strides = (instance.value(count) * dtype.itemsize for count in (tensor.start, *tensor.strides))
    if not all(sizes):
        return decode(np.empty(sizes, dtype), tensor.scalar_type)
    memory: Any
    if tensor.base is None:
        end = start + sum((size - 1) * stride for size, stride in zip(sizes, strides)) + dtype.itemsize
        memory = (ctypes.c_char * end).from_address(instance.registers[tensor.offset])
    else:
        memory = instance.bases[tensor.base][tensor.offset :]
    return decode(np.ndarray(sizes, dtype, memory, start, strides), tensor.scalar_type)
