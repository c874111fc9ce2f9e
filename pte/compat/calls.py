"""Calling a program's methods as ExecuTorch does: flat inputs, and mutated inputs as the leading outputs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

import pte
from pte.compat.etdump import RunTracer
from pte.compat.failures import Failure, as_runtime_error
from pte.compat.metadata import MethodMeta
from pte.compat.options import thread_pool
from pte.core.files import replacing
from pte.core.tensor import as_array
from pte.core.torch_tensors import from_torch, is_torch_tensor, loaded_torch, to_torch
from pte.format.containers import mutated_inputs
from pte.format.loaders import Source, as_loader
from pte.format.program import ProgramFile


class OpenProgram:
    """A checked file and its weights. Nothing is compiled until a method is asked for."""

    def __init__(self, source: Source, data: Source | None, verification: int, enable_etdump: bool) -> None:
        with as_runtime_error():
            self._file = ProgramFile(as_loader(source))
            self._program = pte.Program.load(self._file.loader, pte.ProgramVerification(verification))
            self._data = None if data is None else pte.FlatTensorDataMap.load(data)
        self.method_names = self._file.method_names
        self.tracer = RunTracer() if enable_etdump else None
        # Both are filled so that, of threads that race to load, all use the first one's result.
        self._modules: list[pte.Module] = []
        self._methods: dict[str, LoadedMethod] = {}

    def metadata(self, name: str) -> MethodMeta:
        with as_runtime_error():
            return MethodMeta(self._program.method_meta(name))

    def method(self, name: str) -> LoadedMethod:
        if name not in self._methods:
            with as_runtime_error():
                mutated, module = mutated_inputs(self._file.method(name)), self._module()
                module.explain(name)  # Compiles it, so that what it lacks is reported now.
            self._methods.setdefault(name, LoadedMethod(module, name, mutated, self.tracer))
        return self._methods[name]

    def write_etdump(self, path: str, debug_buffer_path: str | None) -> None:
        """The dump has each step's time. It refers to no tensor, so the debug buffer is empty."""
        if self.tracer is None:
            raise Failure("there is no ETDump: load the program with enable_etdump=True")
        with as_runtime_error(), ExitStack() as files:
            files.enter_context(replacing(path)).write(self.tracer.etdump_bytes())
            if debug_buffer_path is not None:
                files.enter_context(replacing(debug_buffer_path))

    def _module(self) -> pte.Module:
        """One for all methods, which may share state."""
        if not self._modules:
            module = pte.load(self._file.loader, data=self._data, threads=thread_pool.size, event_tracer=self.tracer)
            self._modules.append(module)
            del self._modules[1:]
        return self._modules[0]


class LoadedMethod:
    def __init__(self, module: pte.Module, name: str, mutated: Sequence[int], tracer: RunTracer | None) -> None:
        self._module, self._name, self._mutated, self._tracer = module, name, mutated, tracer
        self._meta = meta = module.method_meta(name)
        self._output_types = [
            meta.output_tensor_meta(index).scalar_type if meta.output_tag(index) is pte.Tag.TENSOR else None
            for index in range(meta.num_outputs)
        ]

    def call(self, inputs: Any) -> list[Any]:
        """Torch tensors give torch tensors, and arrays give arrays. A lone tensor needs no list."""
        is_lone = is_torch_tensor(inputs) or isinstance(inputs, np.ndarray | memoryview)
        given = [inputs] if is_lone else list(inputs)
        has_arrays = any(isinstance(value, np.ndarray) for value in given)
        wants_torch = any(map(is_torch_tensor, given)) or (loaded_torch() and not has_arrays)
        with as_runtime_error():
            outputs = self._run(list(map(from_torch, given)))
        return list(map(to_torch, outputs, self._output_types)) if wants_torch else outputs

    def _run(self, inputs: list[Any]) -> list[Any]:
        count = self._meta.num_inputs
        if unset := ", ".join(map(str, range(len(inputs), count))):
            raise pte.InvalidArgument(f"{self._name}: input {unset} of {count} was not set")
        for index in self._mutated:
            inputs[index] = self._array_to_mutate(index, inputs[index])
        if self._tracer:
            self._tracer.start_run()
        outputs = self._module.execute(self._name, *inputs)
        return [*(np.array(inputs[index]) for index in self._mutated), *outputs]

    def _array_to_mutate(self, index: int, value: Any) -> Any:
        """A module writes into the array that it is given. ExecuTorch does so only if the input is unplanned."""
        array = as_array(value)
        is_shared = array.flags.writeable and not self._meta.input_tensor_meta(index).is_memory_planned
        return array if is_shared else np.array(array)
