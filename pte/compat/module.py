"""What `executorch.extension.pybindings.portable_lib` has for running a program, under its names."""

from __future__ import annotations

from typing import Any

from pte.compat.calls import OpenProgram
from pte.compat.metadata import MethodMeta
from pte.compat.options import thread_pool
from pte.compat.runtime import Runtime, Verification
from pte.format.loaders import Source
from pte.kernels.native import default_threads


class ExecuTorchModule:
    """A program whose methods load on first use. Outputs are the caller's own, whatever `clone_outputs` says."""

    def __init__(self, program: OpenProgram) -> None:
        self._program = program
        self._latest_inputs: dict[str, Any] = {}

    def run_method(self, method_name: str, inputs: Any = (), clone_outputs: bool = True) -> list[Any]:
        outputs = self._program.method(method_name).call(inputs)
        self._latest_inputs[method_name] = inputs
        return outputs

    def forward(self, inputs: Any = (), clone_outputs: bool = True) -> list[Any]:
        return self.run_method("forward", inputs)

    __call__ = forward

    def plan_execute(self, method_name: str, clone_outputs: bool = True) -> list[Any]:
        """Run a method again, on the inputs that it was last given."""
        return self.run_method(method_name, self._latest_inputs.get(method_name, ()))

    def method_names(self) -> list[str]:
        return list(self._program.method_names)

    def method_meta(self, method_name: str) -> MethodMeta:
        return self._program.metadata(method_name)

    def has_etdump(self) -> bool:
        return self._program.tracer is not None

    def write_etdump_result_to_file(self, path: str, debug_buffer_path: str | None = None) -> None:
        self._program.write_etdump(path, debug_buffer_path)


def _load_for_executorch(
    program_path: Source,
    data_path: Source | None = None,
    enable_etdump: bool = False,
    debug_buffer_size: int = 0,
    program_verification: Verification = Verification.InternalConsistency,
) -> ExecuTorchModule:
    return ExecuTorchModule(OpenProgram(program_path, data_path, program_verification.value, enable_etdump))


def _load_for_executorch_from_buffer(
    buffer: bytes,
    data_map_buffer: bytes | None = None,
    enable_etdump: bool = False,
    debug_buffer_size: int = 0,
    program_verification: Verification = Verification.InternalConsistency,
) -> ExecuTorchModule:
    return _load_for_executorch(buffer, data_map_buffer, enable_etdump, debug_buffer_size, program_verification)


def _get_operator_names() -> list[str]:
    return sorted(Runtime.get().operator_registry.operator_names)


def _get_registered_backend_names() -> list[str]:
    return Runtime.get().backend_registry.registered_backend_names


def _unsafe_reset_threadpool(num_threads: int) -> None:
    """For programs that have not yet loaded a method."""
    thread_pool.resize(num_threads)


def _threadpool_get_thread_count() -> int:
    return thread_pool.size or default_threads()
