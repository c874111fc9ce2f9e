"""ExecuTorch's Python interfaces, `executorch.runtime` and `portable_lib`, so that code moves by changing an import."""

from pte.compat.metadata import MethodMeta, TensorInfo
from pte.compat.module import (
    ExecuTorchModule,
    _get_operator_names,
    _get_registered_backend_names,
    _load_for_executorch,
    _load_for_executorch_from_buffer,
    _threadpool_get_thread_count,
    _unsafe_reset_threadpool,
)
from pte.compat.runtime import BackendRegistry, Method, OperatorRegistry, Program, Runtime, Verification

__all__ = [
    "BackendRegistry",
    "ExecuTorchModule",
    "Method",
    "MethodMeta",
    "OperatorRegistry",
    "Program",
    "Runtime",
    "TensorInfo",
    "Verification",
    "_get_operator_names",
    "_get_registered_backend_names",
    "_load_for_executorch",
    "_load_for_executorch_from_buffer",
    "_threadpool_get_thread_count",
    "_unsafe_reset_threadpool",
]
