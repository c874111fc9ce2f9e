"""`Runtime`, `Program` and `Method`, as `executorch.runtime` has them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import cache
from typing import Any

import pte
from pte.compat.calls import OpenProgram
from pte.compat.metadata import MethodMeta
from pte.compat.options import Options, check_backend_options, get_option, set_option
from pte.graph.payloads import BACKENDS
from pte.kernels.table import operators


class Verification(Enum):
    Minimal = 0
    InternalConsistency = 1


class Method:
    def __init__(self, program: OpenProgram, name: str) -> None:
        self._method, self._metadata = program.method(name), program.metadata(name)

    def execute(self, inputs: Sequence[Any], clone_outputs: bool = True) -> list[Any]:
        """The outputs are the caller's own, even where `clone_outputs=False` would let a later call change them."""
        return self._method.call(inputs)

    @property
    def metadata(self) -> MethodMeta:
        return self._metadata


class Program:
    def __init__(self, program: OpenProgram) -> None:
        self._program = program
        self._methods: dict[str, Method] = {}

    @property
    def method_names(self) -> set[str]:
        return set(self._program.method_names)

    def load_method(self, name: str) -> Method:
        if name not in self.method_names:
            raise KeyError(name)
        if name not in self._methods:
            self._methods[name] = Method(self._program, name)
        return self._methods[name]

    def metadata(self, method_name: str) -> MethodMeta:
        return self._program.metadata(method_name)

    def write_etdump_result_to_file(self, etdump_path: str, debug_buffer_path: str) -> None:
        self._program.write_etdump(etdump_path, debug_buffer_path)


class BackendRegistry:
    @property
    def registered_backend_names(self) -> list[str]:
        return list(BACKENDS)

    def is_available(self, backend_name: str) -> bool:
        return backend_name in BACKENDS

    set_option = staticmethod(set_option)
    get_option = staticmethod(get_option)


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
        data_path: str | os.PathLike[str] | None = None,
        backend_options: Mapping[str, Options] | None = None,
    ) -> Program:
        """From a path, bytes, or a file that is open for reading. `data_path` names a `.ptd` file."""
        if hasattr(data, "read"):
            data = data.read()
        elif isinstance(data, bytearray):
            data = bytes(data)
        if not isinstance(data, bytes | str | os.PathLike):
            raise pte.InvalidType(f"expected a path, bytes or an open file, got {type(data).__name__}")
        check_backend_options(backend_options or {})
        return Program(OpenProgram(data, data_path, verification.value, enable_etdump))
