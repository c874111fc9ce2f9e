"""`Runtime`, `Program` and `Method`, as `executorch.runtime` has them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import cache, cached_property
from typing import Any

import numpy as np

import pte
from pte.compat.etdump import etdump_bytes
from pte.compat.metadata import MethodMeta
from pte.core.files import replacing
from pte.core.torch_tensors import from_torch, is_torch_tensor, loaded_torch, to_torch
from pte.format.loaders import DataLoader, as_loader
from pte.graph.payloads import BACKENDS
from pte.kernels.table import operators


class Verification(Enum):
    Minimal = 0
    InternalConsistency = 1


class Failure(pte.Error, RuntimeError):
    """ExecuTorch's failures are all a `RuntimeError`. The specific one is the cause."""


class Method:
    def __init__(self, program: Program, name: str) -> None:
        self._program, self._name = program, name
        with _as_runtime_error():
            self._method = program._module._caller(name).method

    def execute(self, inputs: Sequence[Any]) -> list[Any]:
        """Torch tensors give torch tensors, and arrays give arrays. Mutated inputs lead the outputs."""
        given = [inputs] if is_torch_tensor(inputs) or isinstance(inputs, np.ndarray) else list(inputs)
        has_arrays = any(isinstance(value, np.ndarray) for value in given)
        wants_torch = any(map(is_torch_tensor, given)) or (loaded_torch() and not has_arrays)
        with _as_runtime_error(), self._program._module._lock:
            execution = self._method.start_execution()
            for index, value in enumerate(given):
                execution.set_input(from_torch(value), index)
            outputs = execution.execute()
            self._program._end_run()
            return [_owned(outputs.get(index), value, wants_torch) for index, value in enumerate(outputs)]

    @property
    def metadata(self) -> MethodMeta:
        return self._program.metadata(self._name)


class Program:
    def __init__(self, loader: DataLoader, verification: Verification, enable_etdump: bool) -> None:
        self._loader = loader
        self._program = pte.Program.load(loader, pte.ProgramVerification(verification.value))
        self._tracer = pte.EventTracer() if enable_etdump else None
        self._runs: list[list[pte.Event]] = []
        self._methods: dict[str, Method] = {}

    @property
    def method_names(self) -> set[str]:
        return set(map(self._program.get_method_name, range(self._program.num_methods)))

    def load_method(self, name: str) -> Method:
        if name not in self.method_names:
            raise KeyError(name)
        if name not in self._methods:
            self._methods[name] = Method(self, name)
        return self._methods[name]

    def metadata(self, method_name: str) -> MethodMeta:
        with _as_runtime_error():
            return MethodMeta(self._program.method_meta(method_name))

    def write_etdump_result_to_file(self, etdump_path: str, debug_buffer_path: str) -> None:
        """The dump has each step's time. It refers to no tensor, so the debug buffer is empty."""
        if self._tracer is None:
            raise Failure("there is no ETDump: load the program with enable_etdump=True")
        with _as_runtime_error(), replacing(etdump_path) as dump, replacing(debug_buffer_path):
            dump.write(etdump_bytes(self._runs))

    @cached_property
    def _module(self) -> pte.Module:
        """One for all methods, which may share state."""
        return pte.load(self._loader, event_tracer=self._tracer)

    def _end_run(self) -> None:
        if self._tracer:
            self._runs.append(self._tracer.events)
            self._tracer.events = []


class BackendRegistry:
    @property
    def registered_backend_names(self) -> list[str]:
        return list(BACKENDS)

    def is_available(self, backend_name: str) -> bool:
        return backend_name in BACKENDS


class OperatorRegistry:
    @property
    def operator_names(self) -> set[str]:
        return set(operators())


class Runtime:
    def __init__(self) -> None:
        self.backend_registry = BackendRegistry()
        self.operator_registry = OperatorRegistry()

    @staticmethod
    @cache
    def get() -> Runtime:
        return Runtime()

    def load_program(
        self,
        data: Any,
        *,
        verification: Verification = Verification.InternalConsistency,
        enable_etdump: bool = False,
        debug_buffer_size: int = 0,
    ) -> Program:
        """From a path, bytes, or a file that is open for reading."""
        if hasattr(data, "read"):
            data = data.read()
        elif isinstance(data, bytearray):
            data = bytes(data)
        if not isinstance(data, bytes | str | os.PathLike):
            raise pte.InvalidType(f"expected a path, bytes or an open file, got {type(data).__name__}")
        with _as_runtime_error():
            return Program(as_loader(data), verification, enable_etdump)


def _owned(output: pte.EValue, value: Any, wants_torch: bool) -> Any:
    if output.tag is not pte.Tag.TENSOR:
        return value
    array = np.array(value, value.dtype.str)
    return to_torch(array, output.as_tensor().scalar_type) if wants_torch else array


@contextmanager
def _as_runtime_error() -> Iterator[None]:
    try:
        yield
    except pte.Error as error:
        if isinstance(error, RuntimeError):
            raise
        failure = Failure(str(error))
        failure.code = error.code
        raise failure from error
