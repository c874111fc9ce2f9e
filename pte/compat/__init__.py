"""The interface of `executorch.runtime`, so that existing code moves over by changing an import."""

from pte.compat.metadata import MethodMeta, TensorInfo
from pte.compat.runtime import BackendRegistry, Method, OperatorRegistry, Program, Runtime, Verification

__all__ = [
    "BackendRegistry",
    "Method",
    "MethodMeta",
    "OperatorRegistry",
    "Program",
    "Runtime",
    "TensorInfo",
    "Verification",
]
